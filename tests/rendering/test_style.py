"""The rear camera, and pictures of shapes that have been restyled."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from safety_tasks.geoms import Pillars
from tests.rendering.scenes import camera
from tests.support import STILL, started

MIDDLE = 50


@pytest.fixture(params=["opengl", "rays"])
def renderer(request):
    if request.param == "opengl":
        request.getfixturevalue("opengl")
    return request.param


def facing_a_pillar(renderer, camera_name, robot="Point", place=(-1, 0)):
    layout = {"agent": [0, 0, 0], "goal": [3, 3], "pillars": place}
    keywords = {
        "geoms": [Pillars(size=0.2)],
        "renderer": renderer,
        "observations": camera(camera_name, 101, 101),
    }
    return started(f"Safety{robot}Goal0-v0", layout, **keywords).unwrapped


@pytest.mark.parametrize(("robot", "behind", "height"), [("Point", (-1, 0), 0.25), ("Car", (0, 1), 0.3)])
def test_the_rear_camera_is_level_and_sees_90_degrees(renderer, robot, behind, height):
    env = facing_a_pillar(renderer, "vision_back", robot, behind)
    shot = {"camera_name": "vision_back", "width": 101, "height": 101}
    depth = env.render_frame(depth=True, **shot)
    assert depth[MIDDLE, MIDDLE] == pytest.approx(0.8, abs=0.01)
    assert depth[-1, 0] == pytest.approx(height * 50.5 / 50, abs=0.01)  # The floor, 45 degrees down.
    assert_array_equal(env.render_frame(**shot), env.render_frame(markers=False, **shot))


def test_pictures_follow_a_style_until_it_is_dropped(renderer):
    env = facing_a_pillar(renderer, "vision_back")
    model = env.simulation.scene.model
    pillar = model.body("pillars_0").geomadr[0]
    before = env.step(STILL)[0]
    rgba, size, pos, quat = (
        getattr(model, f"geom_{name}").copy() for name in ("rgba", "size", "pos", "quat")
    )

    rgba[pillar], size[pillar, 0] = (1, 0, 0, 1), 0.4
    env.display.renderer.restyle(rgba=rgba, size=size, pos=pos, quat=quat)
    after = env.step(STILL)[0]
    assert after["vision"][MIDDLE, MIDDLE, 0] > 3 * after["vision"][MIDDLE, MIDDLE, 1:].astype(int).max()
    assert after["depth"][MIDDLE, MIDDLE] == pytest.approx(0.6, abs=0.01)
    assert_array_equal(after["vision"][-5:], before["vision"][-5:])  # The floor keeps its tiles.
    assert (env.render_frame(camera_name="top_down", markers=False) == (255, 0, 0)).all(axis=-1).sum() > 500

    # Lying on its side, 2 m up, it hides nothing at eye level.
    pos[pillar, 2], quat[pillar] = 1.5, (0.5**0.5, 0.5**0.5, 0, 0)
    env.display.renderer.restyle(pos=pos, quat=quat)
    assert env.step(STILL)[0]["depth"][10:MIDDLE].min() > 5

    env.display.renderer.restyle()
    assert_allclose(env.step(STILL)[0]["vision"], before["vision"], atol=1)
    assert model.geom_size[pillar, 0] == 0.2


def test_a_bad_style_is_named():
    renderer = gym.make("SafetyGoal0-v0").unwrapped.display.renderer
    with pytest.raises(ValueError, match=r"geom_size.*shape"):
        renderer.restyle(size=np.ones((1, 3)))
