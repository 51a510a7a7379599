"""Outlines against MuJoCo's own distances and rays."""

import mujoco
import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from safety_tasks.scene.outlines import outline_gap, ray_hit, relative, trace_outlines

SHAPES = [
    'type="sphere" size="0.1"',
    'type="box" size="0.3 0.1 0.2" pos="0.1 0 0"',
    'type="cylinder" size="0.2 0.3"',
    'type="capsule" size="0.05 0.3" euler="90 0 0"',
    'type="cylinder" size="0.1 0.3" euler="0 90 0"',
    'type="ellipsoid" size="0.3 0.1 0.2"',
    'type="mesh" mesh="wedge"',
]
shapes, places, yaws = st.sampled_from(SHAPES), st.floats(-1, 1), st.floats(-3.2, 3.2)


@numba.njit
def gap(outlines, a, b):
    return outline_gap(outlines, 1, 2, 2, 3, relative(a, b), np.inf)


@numba.njit
def hit(outlines, ray):
    return ray_hit(outlines, 1, ray)


def scene(first, second):
    model = mujoco.MjModel.from_xml_string(
        '<mujoco><asset><mesh name="wedge" vertex="0 0 -1 .4 0 -1 0 .2 -1 0 0 1 .4 0 1 0 .2 1"/></asset>'
        f'<worldbody><body mocap="true"><geom {first}/></body>'
        f'<body mocap="true"><geom {second}/></body></worldbody></mujoco>'
    )
    return model, mujoco.MjData(model), trace_outlines(model, [1, 2], solid_only=True)


@pytest.mark.slow
@given(first=shapes, second=shapes, x=places, y=places, yaw=yaws, other_yaw=yaws)
def test_a_gap_is_a_tight_lower_bound(first, second, x, y, yaw, other_yaw):
    model, data, outlines = scene(first, second)
    data.mocap_pos[1] = x, y, 0
    data.mocap_quat[:] = [[np.cos(angle / 2), 0, 0, np.sin(angle / 2)] for angle in (yaw, other_yaw)]
    mujoco.mj_kinematics(model, data)
    distance = max(mujoco.mj_geomDistance(model, data, 0, 1, 10, None), 0)
    found = max(
        gap(outlines, (0.0, 0.0, np.cos(yaw), np.sin(yaw)), (x, y, np.cos(other_yaw), np.sin(other_yaw))), 0
    )
    assert distance - 0.007 <= found <= distance + 1e-5


@pytest.mark.parametrize("shape", [SHAPES[i] for i in (0, 1, 2, 3, 6)])
def test_rays_end_where_mujocos_do(shape):
    model, data, outlines = scene(shape, 'size="0.1" pos="0 0 9"')
    mujoco.mj_kinematics(model, data)
    hits = 0
    for x, y, angle in np.random.default_rng(0).uniform([-0.5, -0.5, 0], [0.5, 0.5, 7], (300, 3)):
        direction = np.array([np.cos(angle), np.sin(angle), 0])
        distance = mujoco.mj_ray(
            model, data, np.array([x, y, 0]), direction, None, True, -1, np.zeros(1, np.int32)
        )
        assert hit(outlines, (x, y, *direction[:2])) == pytest.approx(
            distance if distance >= 0 else np.inf, abs=1e-5
        )
        hits += distance >= 0
    assert hits > 10
