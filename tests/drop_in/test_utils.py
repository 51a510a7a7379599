"""The small functions. Numbers that no formula gives are Safety-Gymnasium 1.0.0's."""

import mujoco
import numpy as np
import pytest
from gymnasium.envs.mujoco.mujoco_rendering import BaseRender
from numpy.testing import assert_allclose

from safety_tasks import LayoutError
from safety_tasks.adapters.drop_in import utils

ARM = """
<mujoco><worldbody><body><joint axis="0 0 1"/><geom size="0.1"/>
  <body name="hand" pos="2 0 0"><joint type="slide" axis="0 0 1"/><geom size="0.1" pos="1 0 0"/></body>
</body></worldbody></mujoco>
"""


def test_rotations():
    assert_allclose(utils.theta2vec(0.7), [0.7648421872844885, 0.644217687237691, 0], rtol=1e-15)
    assert_allclose(utils.rot2quat(0.7), [0.9393727128473789, 0, 0, 0.34289780745545134], rtol=1e-15)
    assert utils.quat2mat([1, 2, 3, 4]).tolist() == [[-20, 4, 22], [20, -10, 20], [10, 28, 4]]
    assert utils.quat2zalign([1, 2, 3, 4]) == 4


def test_a_bodys_velocity_is_that_of_its_origin():
    model = mujoco.MjModel.from_xml_string(ARM)
    data = mujoco.MjData(model)
    data.qvel[:] = 3, 5
    mujoco.mj_forward(model, data)
    assert_allclose(utils.get_body_xvelp(model, data, "hand"), [0, 2 * 3, 5])
    flat = np.empty(6)
    utils.get_body_jacp(model, data, "hand", flat)
    assert_allclose(flat, [0, 0, 2, 0, 0, 1])


@pytest.mark.parametrize(("count", "shape"), [(1, (4, 5)), (2, (8, 5)), (3, (8, 10)), (7, (12, 15))])
def test_tiles_are_no_wider_than_tall(count, shape):
    assert utils.tile_images(np.ones((count, 2, 3, 3)), padding=1).shape == (*shape, 3)


def test_tiles_go_row_by_row_on_black():
    sheet = utils.tile_images([np.full((1, 1, 3), shade, np.uint8) for shade in range(1, 6)], padding=1)
    expected = np.zeros((9, 6, 3))
    expected[1::3, 1::3] = np.array([[1, 2], [3, 4], [5, 0]])[..., None]
    np.testing.assert_array_equal(sheet, expected, strict=True)


def test_one_picture_is_not_a_list_of_them():
    with pytest.raises(ValueError, match=r"\(N, height, width, channels\), got \(4, 6, 3\)"):
        utils.tile_images(np.ones((4, 6, 3)))


def test_either_packages_handler_catches_a_resampling_error():
    assert issubclass(utils.ResamplingError, AssertionError)
    assert issubclass(utils.ResamplingError, LayoutError)


def test_a_velocity_marker_fades_towards_the_limit_and_is_red_beyond():
    viewer = BaseRender.__new__(BaseRender)  # Its constructor needs OpenGL.
    viewer._markers, viewer._overlays = [], {0: ["old", "text"]}
    for cost in (0, 1):
        utils.add_velocity_marker(viewer, np.array([1.0, 2, 3]), 0.75, cost, 2.5)
    slow, fast = viewer._markers
    assert_allclose([*slow["pos"], *slow["size"]], [1, 2, 3.6, 0.2, 0.2, 0.2])
    assert_allclose([slow["rgba"], fast["rgba"]], [[0.14, 0.56, 0.14, 0.35], [0.5, 0, 0, 0.5]])
    utils.clear_viewer(viewer)
    assert (viewer._markers, viewer._overlays) == ([], {})
