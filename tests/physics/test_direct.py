"""The direct solver: that it does the work, and that its results are MuJoCo's."""

import io
import itertools
import os
import subprocess
import sys
from dataclasses import dataclass

import gymnasium as gym
import mujoco
import numba
import numpy as np
import pytest

from safety_tasks._util.jit import announcing_compilation
from safety_tasks.geoms import Vases
from safety_tasks.physics.direct import colliders, solver
from safety_tasks.physics.reduced_model import ReducedModel
from safety_tasks.robots import ROBOTS
from tests.physics.reference import Reference, join, take
from tests.physics.test_conformance import (
    ROVER,
    Case,
    assert_conforms,
    assert_same_bits,
    assert_same_contacts,
    engine_for,
    placed,
    recorded,
    scene_of,
    stepped,
)
from tests.support import Crate


@pytest.fixture
def given_to_mujoco(monkeypatch):
    """The indices of the worlds that `mujoco.batch` has stepped."""
    worlds = []
    simulate = ReducedModel._simulate

    def spy(model, bodies, rollout):
        worlds.extend(rollout.worlds)
        simulate(model, bodies, rollout)

    monkeypatch.setattr(ReducedModel, "_simulate", spy)
    return worlds


def under_way(scene, solid, count=4, steps=12):
    """Worlds in which the robot has landed, drives at random, and slides into a solid if one is named."""
    rng = np.random.default_rng(0)
    layouts = [{"agent": [0, 0, yaw]} | ({solid: [0.42, 0.03, 0.3]} if solid else {}) for yaw in range(count)]
    bodies = placed(scene, layouts)
    bodies.qvel[:, 0] = 1.5
    bodies.ctrl[:] = rng.uniform(-1, 1, bodies.ctrl.shape)
    bodies.wrench[:] = rng.normal(0, 1e-3, bodies.wrench.shape)
    case = recorded(scene, bodies, steps)
    return take(case.before, case.before.steps > 0)


def errors_of(found, expected, model):
    """The largest error in each world, of the robot's sensors and of the joints in a model."""
    errors = [
        (found.qpos - expected.qpos)[:, : model.nq],
        (found.qvel - expected.qvel)[:, : model.nv],
        found.sensors - expected.sensors,
    ]
    return np.abs(np.hstack(errors)).max(axis=1)


def assert_solved_directly(scene, before, given_to_mujoco, touches=True):
    model = scene.compile(np.ones(len(scene.slots), bool))
    model.opt.tolerance = 0  # So that MuJoCo too goes all the way to the solution.
    expected = Reference(scene, model).step(before)
    found = stepped(engine_for("fast", scene, len(before.steps)), before)
    direct = np.setdiff1d(np.arange(len(before.steps)), given_to_mujoco)
    assert len(direct) > 0.8 * len(before.steps)
    assert expected.touched[direct].any() == touches
    assert_same_contacts(found, expected)
    assert errors_of(found, expected, model)[direct].max() < 1e-8


def test_car_on_the_floor(given_to_mujoco):
    scene = scene_of("Car")
    assert_solved_directly(scene, under_way(scene, None, count=8), given_to_mujoco, touches=False)


@dataclass(frozen=True, kw_only=True)
class Thing(Crate):
    """A movable box, or another shape, with any of MuJoCo's settings."""

    settings: tuple = ()

    def build(self, part):
        part.body.pos[2] = 0.1
        part.body.add_freejoint()
        defaults = {"type": mujoco.mjtGeom.mjGEOM_BOX, "size": [0.1] * 3, "density": 0.5}
        part.body.add_geom(**defaults | dict(self.settings))


SETTINGS = {
    "plain": {},
    "sphere": {"type": mujoco.mjtGeom.mjGEOM_SPHERE},
    "capsule": {"type": mujoco.mjtGeom.mjGEOM_CAPSULE, "euler": (90, 0, 0)},
    "off centre": {"pos": (0.03, -0.02, 0), "euler": (0, 0, 20)},
    "friction": {"friction": (0.3, 0.02, 0.003), "priority": 1},
    "condim 3": {"condim": 3, "priority": 1},
    "condim 4": {"condim": 4, "priority": 1},
    "solref": {"solref": (0.001, 0.7)},
    "solimp": {"solimp": (0.7, 0.99, 0.004, 0.3, 2)},
}


@pytest.mark.parametrize("name", SETTINGS)
def test_point_pushes_a_body(name, given_to_mujoco):
    scene = scene_of("Point", Thing(num=1, settings=tuple(SETTINGS[name].items())))
    assert_solved_directly(scene, under_way(scene, "thing_0"), given_to_mujoco)


@pytest.mark.parametrize("robot", ["Point", "Car"])
def test_an_upright_capsule(robot):
    settings = {"type": mujoco.mjtGeom.mjGEOM_CAPSULE, "size": (0.05, 0.05, 0)}
    scene = scene_of(robot, Thing(num=1, settings=tuple(settings.items())))
    before = under_way(scene, "thing_0")
    assert_conforms("fast", Case(scene, before, Reference(scene).step(before)))


def test_a_users_robot(tmp_path, given_to_mujoco):
    (tmp_path / "rover.xml").write_text(ROVER.replace('friction="0.01"', 'friction="0.5"'))
    scene = scene_of(str(tmp_path / "rover.xml"), Thing(num=1))
    assert_solved_directly(scene, under_way(scene, "thing_0"), given_to_mujoco)


def test_a_changed_car(tmp_path, given_to_mujoco):
    text = ROBOTS["Car"].file.read_text()
    for old, new in [('density="5"', 'density="9"'), ('damping="0.001"', 'damping="0.002" armature="1e-4"')]:
        assert old in text
        text = text.replace(old, new)
    (tmp_path / "car.xml").write_text(text)
    scene = scene_of(str(tmp_path / "car.xml"))
    assert_solved_directly(scene, under_way(scene, None), given_to_mujoco, touches=False)


def test_a_world_does_not_depend_on_its_lane_or_its_neighbours():
    scene = scene_of("Car", Vases(num=1))
    before = under_way(scene, "vases_0")
    count = len(before.steps)
    single = engine_for("fast", scene, 1)
    alone = join([stepped(single, take(before, [world])) for world in range(count)])
    order = np.random.default_rng(0).permutation(5 * count) % count
    bodies = take(before, order)
    broken = np.arange(len(order)) % 5 == 0
    bodies.qvel[broken, 7] = np.resize([np.nan, np.inf, 1e12], broken.sum())
    diverged = engine_for("fast", scene, len(order)).step(bodies, np.ones(len(order), bool))
    np.testing.assert_array_equal(diverged, broken)
    assert_same_bits(take(bodies, ~broken), take(alone, order[~broken]))


def steps_given_to_mujoco(given_to_mujoco):
    scene = scene_of("Car")
    before = under_way(scene, None, count=2, steps=4)
    found = stepped(engine_for("fast", scene, len(before.steps)), before)
    assert errors_of(found, Reference(scene).step(before), scene.model).max() < 1e-6
    return len(given_to_mujoco) / len(before.steps)


def test_a_solver_that_fails_its_trial_is_not_used(monkeypatch, given_to_mujoco):
    read_model = solver.read_model
    monkeypatch.setattr(solver, "read_model", lambda model: read_model(model)._replace(timestep=0.0041))
    assert steps_given_to_mujoco(given_to_mujoco) == 1


def test_a_mujoco_with_other_collision_functions_is_not_called_directly(monkeypatch, given_to_mujoco):
    monkeypatch.setattr(colliders, "_DECLARATIONS", ("int(*mjfCollision)(void);",))
    monkeypatch.setattr(colliders, "_table", colliders._table.__wrapped__)
    assert steps_given_to_mujoco(given_to_mujoco) == 1


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_compilation_is_announced_once_on_a_terminal(monkeypatch, is_terminal):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    function = numba.njit(lambda x: x + 1)
    for _ in range(2):
        with announcing_compilation("compiling"):
            function(1), function(1.0)
    assert stream.getvalue() == "compiling\n" * is_terminal


@pytest.mark.slow
def test_the_first_car_ever_says_that_it_compiles(tmp_path):
    script = (
        "import safety_tasks, sys; sys.stderr.isatty = lambda: True; safety_tasks.make('SafetyCarGoal0-v0')"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    for times in (1, 0):
        done = subprocess.run(
            [sys.executable, "-c", script], env=environment, capture_output=True, check=True
        )
        assert done.stderr.count(b"compiling the contact solver") == times


def car_rammer(envs):
    """Yields actions that drive each Car at one solid after another."""
    rng = np.random.default_rng(0)
    state, worlds = envs.state, np.arange(envs.num_envs)
    scene = envs.simulation.scene
    solids = np.flatnonzero(scene.parts.solid & ~scene.slots.scenery)[1:]
    while True:
        victims = rng.choice(solids, len(worlds))
        for _ in range(100):
            way = envs.simulation.worlds.bodies.position[worlds, victims] - state.robot_position
            bearing = np.arctan2(way[:, 1], way[:, 0]) - state.robot_yaw + np.pi / 2  # Its front is at -y.
            bearing = (bearing + np.pi) % (2 * np.pi) - np.pi
            ahead = np.cos(bearing) ** 3
            yield np.column_stack([ahead + 2 * bearing, ahead - 2 * bearing]) + rng.normal(
                0, 0.1, (len(way), 2)
            )


@pytest.mark.parametrize(("worlds", "steps"), [(8, 150), pytest.param(200, 1000, marks=pytest.mark.slow)])
def test_a_ramming_car_agrees_with_mujoco(worlds, steps, given_to_mujoco):
    envs, peers = (gym.make_vec("SafetyCarGoal1-v0", worlds, physics=name) for name in ("fast", "mujoco"))
    envs.reset(seed=0)
    ours, theirs = envs.simulation.worlds.bodies, peers.simulation.worlds.bodies
    errors, touched, direct = [], [], []
    for actions in itertools.islice(car_rammer(envs), steps):
        peers.set_state(envs.get_state())
        given_to_mujoco.clear()
        envs.step(actions)
        direct.append(~np.isin(np.arange(worlds), given_to_mujoco))
        peers.step(actions)
        assert_same_contacts(ours, theirs)
        errors.append(errors_of(ours, theirs, envs.simulation.scene.robot_model.model))
        touched.append(theirs.touched.any(axis=1))
    assert 0.1 < np.mean(touched) < 0.9
    assert np.mean(direct, where=~np.array(touched)) > 0.9
    assert np.mean(direct, where=np.array(touched)) > 0.1
    assert np.quantile(errors, 0.999) < 1e-9
    assert np.max(errors) < 1e-6
