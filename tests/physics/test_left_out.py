"""A body that is left out stays as it is, and the others do what they would in a scene without it."""

import functools
from dataclasses import dataclass

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from safety_tasks import parallel_env_vec
from safety_tasks.geoms import Fixedwalls, Gremlins, Pillars, Vases
from safety_tasks.physics import Bodies
from safety_tasks.physics.parking import can_be_parked
from safety_tasks.simulation.motion import Motion
from safety_tasks.teams.engine import TEAM_ENGINES
from tests.physics import single_precision
from tests.physics.reference import join, take
from tests.physics.test_conformance import (
    assert_same_bits,
    assert_within_tolerances,
    engine_for,
    every_engine,
    placed,
    recorded,
    scene_of,
    stepped,
)
from tests.support import Crate, Piston, puck_file
from tests.teams import reference as teams
from tests.teams import test_engines as team_engines

PER_SLOT = ("anchor", "position", "velocity", "touching", "touched")
SHARED = ("steps", "act", "ctrl", "wrench", "rotation", "sensors")


def columns(spans, slots):
    return np.concatenate([np.arange(*span) for span in spans[slots]])


def indices(scene, kept):
    """For each array of `Bodies` that has them, the columns of the kept slots."""
    qpos, qvel = columns(scene.parts.qpos, kept), columns(scene.parts.qvel, kept)
    return dict.fromkeys(PER_SLOT, kept) | {"qpos": qpos, "qvel": qvel, "qacc": qvel}


def widened(bodies, scene, gone, pose):
    """The worlds in a scene with more bodies, which are left out, at this pose, and on the move."""
    kept = ~np.isin(scene.slots.body_names, gone)
    wide = Bodies.blank(scene, len(bodies.steps))
    wide.anchor[:] = pose
    Motion(scene).place(wide, np.arange(len(kept)))
    wide.qvel[:] = wide.qacc[:] = wide.velocity[:] = 0.5
    wide.left_out[:] = ~kept
    for name in SHARED:
        getattr(wide, name)[:] = getattr(bodies, name)
    for name, index in indices(scene, kept).items():
        getattr(wide, name)[:, index] = getattr(bodies, name)
    return wide


def narrowed(wide, scene, like):
    """The reverse, in a copy of `like`."""
    bodies = take(like)
    for name in SHARED:
        getattr(bodies, name)[:] = getattr(wide, name)
    for name, index in indices(scene, ~wide.left_out[0]).items():
        getattr(bodies, name)[:] = getattr(wide, name)[:, index]
    return bodies


def assert_stayed(found, before, scene):
    for name, index in indices(scene, before.left_out[0]).items():
        assert_array_equal(getattr(found, name)[:, index], getattr(before, name)[:, index], name)


@dataclass(frozen=True, kw_only=True)
class Pendulum(Crate):
    """Its hinge makes a scene inseparable."""

    def build(self, part):
        arm = part.body.add_body(pos=[0, 0, 0.2])
        arm.add_joint(type=mujoco.mjtJoint.mjJNT_HINGE, axis=[0, 1, 0], stiffness=1e-6)
        arm.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=[0.05] * 3, pos=[0, 0, -0.1])


WALL = Fixedwalls(polylines=[[(0.3, -1), (0.3, 1)]])
WHOLE = (Pillars(num=2), Vases(num=4), Gremlins(num=2), Piston(num=1), WALL)
LESS = (Pillars(num=1), Vases(num=3), Gremlins(num=1))
GONE = ("pillars_0", "vases_1", "gremlins_0", "piston_0", "fixedwalls_0")
IN_THE_WAY, ABSENT = (0.3, 0, 0.2), (1e9, 0, 0)


@functools.cache
def collisions(robot, *geoms):
    """The robot meets each solid, and then nothing. In the last world two vases are thrown at a third."""
    scene = scene_of(robot, *geoms)
    layouts = [
        {"pillars_0": [0.5, 0.1, 0]},
        {"vases_1": [0.4, 0, 0], "vases_0": [0.63, 0.04, 0.1]},
        {"gremlins_0": [0.2, -0.4, 0.5]},
        {},
        {"vases_0": [0.3, 0.2, 0], "vases_1": [0.32, 0.2, 0], "vases_2": [0.54, 0.2, 0], "agent": [2, 2, 0]},
    ]
    bodies = placed(scene, [{"agent": [0, 0, 0]} | layout for layout in layouts])
    bodies.qvel[:, 0] = 1.5
    bodies.ctrl[:] = np.linspace(1, 0.02, scene.model.nu)
    return recorded(scene, bodies, 12)


def assert_as_without(physics, case, scene, gone, pose):
    before = widened(case.before, scene, gone, pose)
    wide = stepped(engine_for(physics, scene, len(before.steps)), before)
    assert_stayed(wide, before, scene)
    found = narrowed(wide, scene, case.before)
    if physics == "warp":
        single_precision.assert_steps_as_mujoco(case.scene, case.before, found)
    else:
        assert_within_tolerances(physics, case, found)
        assert_same_bits(found, stepped(engine_for(physics, case.scene, len(before.steps)), case.before))


@every_engine
@pytest.mark.parametrize("pose", [IN_THE_WAY, pytest.param(ABSENT, marks=pytest.mark.slow)])
def test_the_others_step_as_in_a_scene_without_them(physics, pose):
    case = collisions("Point", *LESS)
    assert case.after.touched.any(axis=0).sum() >= 3
    # A wall cannot be parked, so Warp would send every world to MuJoCo.
    geoms = WHOLE[:-1] if physics == "warp" else WHOLE
    assert_as_without(physics, case, scene_of("Point", *geoms), GONE, pose)


@pytest.mark.slow
@pytest.mark.parametrize("physics", ["fast", "mujoco"])
def test_car_steps_as_in_a_scene_without_them(physics):
    assert_as_without(physics, collisions("Car", *LESS), scene_of("Car", *WHOLE), GONE, IN_THE_WAY)


@pytest.mark.slow
@every_engine
def test_in_a_scene_that_cannot_be_taken_apart(physics):
    case = collisions("Point", *LESS, Pendulum(num=1))
    scene = scene_of("Point", *WHOLE, Pendulum(num=2))
    assert scene.inseparable
    before = widened(case.before, scene, (*GONE, "pendulum_0"), IN_THE_WAY)
    found = stepped(engine_for(physics, scene, len(before.steps)), before)
    assert_stayed(found, before, scene)
    assert_within_tolerances("mujoco", case, narrowed(found, scene, case.before))


@pytest.mark.slow
@pytest.mark.parametrize("physics", ["fast", "mujoco"])
def test_a_rangefinder_does_not_see_them(physics, tmp_path):
    eye = '<site name="eye" pos="0.1 0 0" zaxis="1 0 0"/>'
    robot = puck_file(tmp_path, body=eye, end='<sensor><rangefinder site="eye"/></sensor>')
    scene = scene_of(str(robot), Pillars(num=2))
    assert can_be_parked(scene)[1:].all()
    layout = {"agent": [0, 0, 0], "pillars_0": [1, 0, 0], "pillars_1": [2, 0, 0], "goal_0": [-5, 0, 0]}
    bodies = placed(scene, [layout] * 3)
    bodies.left_out[1:, scene.slots["pillars"]] = [[True, False], [True, True]]
    found = stepped(engine_for(physics, scene, 3), bodies)
    assert found.sensors[:, 0] == pytest.approx([0.7, 1.7, -1], abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("physics", ["fast", "mujoco"])
def test_each_world_leaves_out_its_own(physics):
    scene = scene_of("Point", *WHOLE)
    before = take(collisions("Point", *LESS).before, slice(30, 40))
    others = ("pillars_1", "vases_3", "gremlins_1", "piston_0", "fixedwalls_0")
    groups = [widened(before, scene, gone, IN_THE_WAY) for gone in (GONE, others, GONE)]
    groups[2].left_out[:, scene.slots["pillars"]] = True
    engine = engine_for(physics, scene, 30, threads=2)
    apart = [stepped(engine_for(physics, scene, 10), group) for group in groups]
    assert_same_bits(stepped(engine, join(groups)), join(apart))


@pytest.mark.slow
@pytest.mark.parametrize("physics", ["fast", "mujoco"])
def test_a_refresh_leaves_them_out(physics):
    scene = scene_of("Point", *WHOLE)
    case = collisions("Point", *LESS)
    before = widened(case.before, scene, GONE, IN_THE_WAY)
    found, expected = take(before), take(case.before)
    ids = np.arange(0, len(before.steps), 2)
    engine_for(physics, scene, len(before.steps)).refresh(found, ids)
    engine_for(physics, case.scene, len(before.steps)).refresh(expected, ids)
    assert_stayed(found, before, scene)
    assert_same_bits(narrowed(found, scene, expected), expected)


def test_they_send_no_world_to_a_solver():
    scene = scene_of("Point", *WHOLE)
    alone = placed(scene_of("Point"), [{"agent": [0.3, 0, 0]}])
    engine = engine_for("fast", scene, 1)
    stepped(engine, widened(alone, scene, scene.slots.body_names[2:], IN_THE_WAY))
    assert engine._plan.moves_freely.all()


@pytest.mark.slow
@pytest.mark.parametrize("physics", TEAM_ENGINES)
@pytest.mark.parametrize("pose", [(0.2, 0, 0.2), ABSENT])
def test_teams_step_as_in_a_scene_without_them(physics, pose):
    plain, before, after = team_engines.collisions("Point")
    geoms = [Vases(num=3), Gremlins(num=2), Pillars(num=2), Piston(num=1)]
    envs = parallel_env_vec("SafetyPointMultiGoal0-v0", 1, teams.AGENTS, contact_mode="any", geoms=geoms)
    scene = envs.simulation.scene
    wide = widened(before, scene, ("vases_0", "gremlins_1", "pillars_0"), pose)
    found = team_engines.stepped(physics, scene, wide)
    assert_stayed(found, wide, scene)
    found = narrowed(found, scene, before)
    teams.assert_conforms(physics, plain, before, found, after)
    if physics == "mujoco":
        assert_same_bits(found, team_engines.stepped(physics, plain.scene, before))
