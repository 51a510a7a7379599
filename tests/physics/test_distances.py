"""Distances between bodies, against MuJoCo's `mj_geomDistance` and against formulas."""

import mujoco
import numba
import numpy as np
import pytest

from safety_tasks._util import Threads, yaw_quaternion
from safety_tasks.physics.distances import BodyDistances, Places

SHAPES = {
    "sphere": 'type="sphere" size=".12"',
    "capsule": 'type="capsule" size=".05 .15"',
    "cylinder": 'type="cylinder" size=".1 .13"',
    "box": 'type="box" size=".07 .11 .16"',
    "ellipsoid": 'type="ellipsoid" size=".07 .11 .16"',
}
SCENE = """
<mujoco>
  <option ccd_tolerance="1e-12" ccd_iterations="500"/>
  <worldbody>
    <body name="robot" pos="0 .1 .1" euler="10 0 20">
      <joint type="slide" axis="1 1 0" ref=".2"/>
      <joint axis="0 1 1" pos=".1 0 0" ref="15"/>
      <geom {own} pos=".05 0 0" euler="0 30 0"/>
      <body pos=".2 0 0" euler="0 0 40">
        <joint type="ball" pos="0 .05 0"/>
        <geom {own} pos="0 0 .1"/>
      </body>
    </body>
    <body name="loose"><freejoint/><geom {other} pos="0 .03 0"/></body>
    <body name="fixed" mocap="true"><geom {other} pos=".1 0 0" margin=".01"/></body>
  </worldbody>
</mujoco>
"""


def measurer(xml):
    spec = mujoco.MjSpec.from_string(xml)
    return BodyDistances(spec, "robot", {"loose": 0, "fixed": 1}, np.arange(spec.compile().nq), Threads(1))


def scattered(model, count):
    rng = np.random.default_rng(0)
    qpos = rng.normal(0, 0.4, (count, model.nq))
    return Places(qpos, rng.normal(0, 0.4, (count, 2, 3)), rng.uniform(-4, 4, (count, 2, 3)))


def by_mujoco(model, places):
    data = mujoco.MjData(model)
    rows = []
    for qpos, position, anchor in zip(*places, strict=True):
        data.qpos, data.mocap_pos, data.mocap_quat = qpos, position[1], yaw_quaternion(anchor[1, 2])
        mujoco.mj_kinematics(model, data)
        distances = [[mujoco.mj_geomDistance(model, data, a, b, 100, None) for a in (0, 1)] for b in (2, 3)]
        rows.append(np.min(distances, axis=1) - model.geom_margin[2:])
    return np.array(rows)


@pytest.mark.parametrize("own", SHAPES)
@pytest.mark.parametrize("other", SHAPES)
def test_distances_are_mujocos(own, other):
    xml = SCENE.format(own=SHAPES[own], other=SHAPES[other])
    model = mujoco.MjModel.from_xml_string(xml)
    places = scattered(model, 301)
    expected = by_mujoco(model, places)
    distances = measurer(xml)
    found = distances.measure(places)
    apart = expected > 0
    assert 0.02 < 1 - apart.mean() < 0.5
    np.testing.assert_allclose(found[apart], expected[apart], atol=1e-6, rtol=0)
    np.testing.assert_allclose(found[~apart], expected[~apart], atol=1e-4, rtol=0)
    np.testing.assert_allclose(distances.measure(places, nearest=True)[:, 0], found.min(axis=1), atol=1e-7)


@pytest.mark.parametrize("shape", ["sphere", "capsule", "cylinder", "box"])
def test_mujoco_is_not_asked_about_shapes_that_are_apart(shape, monkeypatch):
    xml = SCENE.format(own=SHAPES["box"], other=SHAPES[shape])
    model = mujoco.MjModel.from_xml_string(xml)
    places = scattered(model, 500)
    apart = (by_mujoco(model, places) > 0).all(axis=1)
    monkeypatch.setattr(mujoco.batch.Batch, "forward", lambda *_, **__: pytest.fail("it was asked"))
    assert (measurer(xml).measure(Places(*(array[apart] for array in places))) > 0).all()


def test_without_the_compiler_mujoco_measures(monkeypatch):
    xml = SCENE.format(own=SHAPES["box"], other=SHAPES["sphere"])
    model = mujoco.MjModel.from_xml_string(xml)
    places = scattered(model, 20)
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
    monkeypatch.setattr(BodyDistances, "_by_formula", None)
    np.testing.assert_allclose(measurer(xml).measure(places), by_mujoco(model, places), atol=1e-6)


def test_parallel_faces_and_edges_have_their_exact_distance():
    xml = """<mujoco><worldbody>
      <body name="robot"><geom type="box" size=".1 .1 .1"/></body>
      <body name="loose" mocap="true"><geom type="box" size=".2 .2 .1"/></body>
      <body name="fixed" mocap="true"><geom type="cylinder" size=".2 .1"/></body>
    </worldbody></mujoco>"""
    grid = np.array(np.meshgrid([0.4, 1.0], [0, 0.1, 0.3, 0.7], [0, 0.2, 0.5])).reshape(3, -1).T
    places = Places(np.zeros((len(grid), 0)), np.stack([grid, grid], axis=1), np.zeros((len(grid), 2, 3)))
    to_box = np.linalg.norm(np.maximum(grid - [0.3, 0.3, 0.2], 0), axis=1)
    x, y, z = np.maximum(grid - [0.1, 0.1, 0.2], 0).T
    to_cylinder = np.hypot(np.hypot(x, y) - 0.2, z)
    np.testing.assert_allclose(measurer(xml).measure(places).T, [to_box, to_cylinder], atol=1e-9, rtol=0)


def test_a_worlds_distances_have_the_same_bits_in_any_batch():
    xml = SCENE.format(own=SHAPES["cylinder"], other=SHAPES["box"])
    places = scattered(mujoco.MjModel.from_xml_string(xml), 21)
    distances = measurer(xml)
    together = distances.measure(places)
    for world, expected in enumerate(together):
        alone = distances.measure(Places(*(array[world : world + 1] for array in places)))
        np.testing.assert_array_equal(alone[0], expected)
