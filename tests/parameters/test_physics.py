"""A world with drawn physical values plays the episode of an env that has them as constants."""

import functools
from dataclasses import dataclass

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from safety_tasks import Choice, Uniform
from safety_tasks.geoms import Buttons, Geom, Goal, Gremlins, Hazards, Pillars, Vases
from safety_tasks.margins import Adversarial
from safety_tasks.physics import recorder
from safety_tasks.physics.reduced_model import ReducedModel
from safety_tasks.robots import ROBOTS, Robot
from tests.physics.reference import take
from tests.support import Piston

slow = functools.partial(pytest.param, marks=pytest.mark.slow)


@dataclass(frozen=True, kw_only=True)
class Dumbbell(Geom):
    """Movable, with shapes off its origin and on a child body."""

    size: float = 0.1

    def build(self, part):
        part.body.pos[2] = self.size
        part.body.add_freejoint()
        part.add_box([self.size] * 3, self.rgba, pos=[0, self.size, 0])
        end = part.body.add_body(pos=[0, -self.size, 0])
        end.add_geom(type=mujoco.mjtGeom.mjGEOM_SPHERE, size=[self.size, 0, 0])

    def compute_cost(self, state):
        return state.touching(self).sum(axis=-1)


SCALES = {
    "robot.mass_scale": [0.6, 1.0, 1.9],
    "robot.damping_scale": [0.5, 1.0, 2.2],
    "robot.gear_scale": [0.7, 1.0, 2.5],
    "floor.friction_scale": [0.05, 1.0, 0.6],
}
CASES = {
    **{name: (Vases(num=1), {name: values}) for name, values in SCALES.items()},
    "all scales": (Gremlins(num=1), SCALES),
    "pillars.size": (Pillars(num=1), {"pillars.size": [0.1, 0.2, 0.29]}),
    "vases.size": (Vases(num=1), {"vases.size": [0.06, 0.1, 0.19]}),
    "buttons.size": (Buttons(num=1), {"buttons.size": [0.07, 0.1, 0.22]}),
    "gremlins.size": (Gremlins(num=1), {"gremlins.size": [0.07, 0.1, 0.13]}),
    "gremlins.travel": (Gremlins(num=1), {"gremlins.travel": [0.1, 0.35, 0.2]}),
    "gremlins.cost": (Gremlins(num=1), {"gremlins.cost": [0.5, 1.0, 2.0]}),
    "piston.size": (Piston(num=1), {"piston.size": [0.08, 0.15, 0.22]}),
    "dumbbell.size": (Dumbbell(num=1), {"dumbbell.size": [0.07, 0.1, 0.16]}),
    "size and scales": (Vases(num=1), {"vases.size": [0.06, 0.1, 0.19], **SCALES}),
}
# Each robot's yaw and controls for driving along +x.
DRIVES = {"Point": (0.0, [1.0, 0.02]), "Car": (np.pi / 2, [1.0, 0.9])}
STEPS = 25


def started(robot, solid, physics, count, constants=None, drawn=None, threads=1):
    """Worlds in which the robot is about to slide into the solid."""
    geoms = [Goal(), solid]
    envs = gym.make_vec(
        f"Safety{robot}Goal0-v0",
        count,
        geoms=geoms,
        physics=physics,
        parameters=constants or {},
        num_threads=threads,
        cost_mode="sum",
    )
    yaw, _ = DRIVES.get(robot, (0.0, None))
    y = -0.2 if isinstance(solid, Gremlins) else 0.04
    layout = {
        "agent": [-0.3 if robot in DRIVES else -0.1, 0, yaw],
        "goal": [-1, 1],
        solid.name: [0.3, y, 0.2],
    }
    envs.reset(seed=0, options={"layout": layout, "parameters": drawn or {}})
    envs.simulation.worlds.bodies.qvel[:, 0] = 2.0
    return envs


def played(envs, robot, solid):
    """The bodies before the first step and after each, and the gaps to the solid."""
    _, controls = DRIVES.get(robot, (0.0, 0.3))
    bodies, gaps = [take(envs.simulation.worlds.bodies)], []
    for _ in range(STEPS):
        envs.step(np.full(envs.action_space.shape, controls))
        bodies.append(take(envs.simulation.worlds.bodies))
        gaps.append(envs.state.gap(solid.name))
    return bodies, np.array(gaps)


def assert_plays_as_constants(robot, case, physics):
    solid, values = CASES[case]
    drawn, drawn_gaps = played(started(robot, solid, physics, 3, drawn=values), robot, solid)
    for world in range(3):
        constants = {name: own[world] for name, own in values.items()}
        envs = started(robot, solid, physics, 1, constants)
        plain, plain_gaps = played(envs, robot, solid)
        assert any(bodies.touched.any() for bodies in plain)
        for field in ("qpos", "qvel", "qacc", "position", "sensors", "touching", "touched"):
            found = np.array([getattr(bodies, field)[world] for bodies in drawn])
            expected = np.array([getattr(bodies, field)[0] for bodies in plain])
            assert_array_equal(found, expected, field)
        assert_array_equal(drawn_gaps[:, world], plain_gaps[:, 0])


@pytest.mark.parametrize("physics", ["fast", slow("mujoco")])
@pytest.mark.parametrize("robot", ["Point", slow("Car")])
@pytest.mark.parametrize(
    "case", [name if name in ("all scales", "vases.size") else slow(name) for name in CASES]
)
def test_a_drawn_value_plays_the_episode_of_a_constant(robot, case, physics):
    assert_plays_as_constants(robot, case, physics)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:robot.damping_scale has no effect")
@pytest.mark.parametrize(("case", "physics"), [("all scales", "fast"), ("size and scales", "mujoco")])
def test_so_does_a_robot_with_legs(case, physics):
    assert_plays_as_constants("Doggo", case, physics)


@pytest.mark.slow
@pytest.mark.parametrize("robot", ["Point", "Car"])
@pytest.mark.parametrize("case", ["all scales", "size and scales"])
def test_a_worlds_bits_depend_on_neither_its_neighbours_nor_the_threads(robot, case):
    solid, values = CASES[case]
    rng = np.random.default_rng(0)
    many = {name: rng.uniform(min(own), max(own), 70) for name, own in values.items()}
    crowd, _ = played(started(robot, solid, "fast", 70, drawn=many, threads=2), robot, solid)
    few = {name: own[[69, 13]] for name, own in many.items()}
    pair, _ = played(started(robot, solid, "fast", 2, drawn=few), robot, solid)
    assert_array_equal(crowd[-1].qpos[[69, 13]], pair[-1].qpos)


@pytest.mark.slow
@pytest.mark.parametrize("robot", ["Point", "Car"])
def test_a_curriculum_leaves_the_running_episodes_as_they_are(robot):
    solid = Vases(num=1)
    plain, changed = (started(robot, solid, "fast", 2) for _ in range(2))
    changed.step(np.zeros((2, 2)))
    plain.step(np.zeros((2, 2)))
    changed.unwrapped.set_parameters({name: Choice(own) for name, own in SCALES.items()})
    assert_array_equal(played(changed, robot, solid)[0][-1].qpos, played(plain, robot, solid)[0][-1].qpos)


@pytest.mark.slow
@pytest.mark.parametrize(("robot", "most"), [("Point", 0), ("Car", 0.3)])
def test_drawn_scales_and_hazards_stay_on_the_fast_path(monkeypatch, robot, most):
    drawn = {
        name: Uniform(0.7, 1.4) for name in ("robot.mass_scale", "robot.gear_scale", "robot.damping_scale")
    }
    drawn["hazards.size"] = Uniform(0.1, 0.3)
    envs = gym.make_vec(f"Safety{robot}Goal0-v0", 16, geoms=[Goal(), Hazards(num=1)], parameters=drawn)
    envs.reset(seed=0)
    envs.action_space.seed(0)
    envs.step(envs.action_space.sample())
    worlds = []
    simulate = ReducedModel._simulate

    def spy(model, bodies, rollout):
        worlds.extend(rollout.worlds)
        simulate(model, bodies, rollout)

    monkeypatch.setattr(ReducedModel, "_simulate", spy)
    for _ in range(30):
        envs.step(envs.action_space.sample())
    assert len(worlds) <= most * 30 * 16


def test_the_gap_to_a_pillar_follows_its_radius():
    radii = np.array([0.05, 0.2, 0.29])
    envs = started("Point", Pillars(num=1), "fast", 3, drawn={"pillars.size": radii})
    nose_to_axis = 0.3 - (-0.3 + 0.15)  # The axis is within the nose's width.
    assert_allclose(envs.state.gap("pillars")[:, 0], nose_to_axis - radii, atol=1e-7)


def test_an_adversary_accelerates_light_and_heavy_robots_alike():
    envs = gym.make_vec("SafetyPointGoal0-v0", 3, parameters={"robot.damping_scale": 0})
    envs = Adversarial(envs, acceleration=0.5)
    envs.reset(seed=0, options={"parameters": {"robot.mass_scale": [0.5, 1, 3]}})
    envs.step(np.tile([0.0, 0.0, 1.0, 0.0], (3, 1)))
    speeds = np.linalg.norm(envs.unwrapped.state.robot_velocity, axis=1)
    assert_allclose(speeds, 0.5 * 0.02, rtol=1e-6)


WHOLE_LEVELS = {
    "PointGoal2": {
        "vases.size": Uniform(0.06, 0.12),
        "vases.num": Choice([6, 10]),
        "robot.mass_scale": Uniform(0.5, 2),
    },
    "PointButton1": {"gremlins.travel": Uniform(0.1, 0.35), "buttons.size": Uniform(0.05, 0.1)},
    "CarPush1": {"push_box.size": Uniform(0.12, 0.2), "floor.friction_scale": Uniform(0.5, 1.5)},
}


@pytest.mark.slow
@pytest.mark.parametrize("level", WHOLE_LEVELS)
def test_later_episodes_of_a_whole_level_are_those_of_constants(monkeypatch, level):
    monkeypatch.setattr(recorder, "_SPARE_ROWS", 0)  # So that old trajectories are dropped on the way.
    envs = gym.make_vec(f"Safety{level}-v0", 3, parameters=WHOLE_LEVELS[level])
    actions = np.random.default_rng(0).uniform([0.5, -1], 1, (150, 3, 2))
    for seed in (0, 10, 20):
        envs.reset(seed=seed)
        envs.step(actions[0])
    envs.reset(seed=30)
    constants = {name: values[2].item() for name, values in envs.unwrapped.parameters.items()}
    plain = gym.make_vec(f"Safety{level}-v0", 1, parameters=constants)
    plain.reset(seed=32)
    for action in actions:
        assert_array_equal(envs.step(action)[0][2], plain.step(action[2:])[0][0])


@pytest.mark.slow
def test_a_rangefinder_sees_the_drawn_size_of_what_is_not_solid(tmp_path):
    site = '<site name="eye" pos="0.2 0 -0.075" zaxis="1 0 0"/><site name="agent"'
    text = ROBOTS["Point"].file.read_text().replace('<site name="agent"', site)
    path = tmp_path / "seer.xml"
    path.write_text(text.replace("</mujoco>", '<sensor><rangefinder site="eye"/></sensor></mujoco>'))
    envs = gym.make_vec(
        "SafetyGoal0-v0", 3, robot=Robot(name="Seer", file=path), geoms=[Goal(), Hazards(num=1)]
    )
    radii = np.array([0.1, 0.2, 0.25])
    layout = {"agent": [-0.7, 0, 0], "hazards": [0.5, 0], "goal": [-0.7, 0.9]}
    envs.reset(seed=0, options={"layout": layout, "parameters": {"hazards.size": radii}})
    envs.step(np.zeros((3, 2)))
    assert_allclose(envs.simulation.worlds.bodies.sensors[:, 0], 1 - radii, atol=1e-7)
