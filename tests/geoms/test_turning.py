"""A `move` that returns a yaw turns its geom, for physics and for all that looks at it."""

import functools
import warnings
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose

from safety_tasks import check_geom, parallel_env_vec
from safety_tasks.geoms import Geom, Vases
from tests.physics.reference import Reference, join, take
from tests.physics.test_conformance import Case, assert_conforms, placed, scene_of
from tests.support import STILL, drive, plain_mujoco, started

HALF_LENGTH, HALF_WIDTH, ROBOT_RADIUS = 1.5, 0.02, 0.1


@dataclass(frozen=True, kw_only=True)
class Bar(Geom):
    turn: float = 0.02
    """Radians a step."""
    keepout: float = 0.1

    seen_by = "rays"

    def build(self, part):
        part.body.pos[2] = 0.11
        part.add_box([HALF_LENGTH, HALF_WIDTH, 0.09], (1, 0, 1, 1))

    def move(self, state):
        return state.place(self) + np.array([0, 0, self.turn])

    def compute_cost(self, state):
        return self.cost * state.touching(self).sum(axis=-1)


@dataclass(frozen=True, kw_only=True)
class TetheredBar(Bar):
    name: str = "bar"

    def build(self, part):
        super().build(part)
        part.body.add_freejoint()


@functools.cache
def sweeps(bar):
    """The bar's tip, which goes 3 cm a step, meets a parked robot or a resting vase, or barely fails to."""
    scene = scene_of("Point", bar, Vases(num=1))
    layouts = [
        {"bar_0": [0, 0, -0.25], target: [1.4 + beyond, 0.06 + shift, 1.6]}
        for target in ("agent", "vases_0")
        for beyond, shift in [(0, 0), (0.1, 0.01), (0.15, 0.02), (0.3, 0)]
    ]
    plain = Reference(scene)
    bodies = plain.refresh(placed(scene, layouts))
    befores, afters = [], []
    for _ in range(20):
        bodies.anchor[:, scene.slots["bar"], 2] += bar.turn
        befores.append(bodies)
        afters.append(plain.step(bodies))
        bodies = take(afters[-1])
        bodies.steps[:] += 1
    return Case(scene, join(befores), join(afters))


@pytest.mark.parametrize("physics", ["fast", "mujoco"])
@pytest.mark.parametrize("bar", [Bar(), pytest.param(TetheredBar(), marks=pytest.mark.slow)], ids=type)
def test_no_contact_of_a_turning_bar_is_missed(physics, bar):
    case = sweeps(bar)
    touched = case.after.touched.reshape(20, 8, -1).any(axis=(0, 2))
    vase_speed = np.abs(case.after.velocity[:, case.scene.slots["vases"], :2]).reshape(20, 8, -1)
    assert touched.tolist() == [True] * 3 + [False] * 5
    assert (vase_speed.max(axis=(0, 2)) > 0.01).tolist() == [False] * 4 + [True] * 3 + [False]
    assert_conforms(physics, case)


def test_the_place_the_gap_the_lidar_and_the_export_follow_the_yaw():
    env = started("SafetyGoal0-v0", {"agent": [0, 1, np.pi / 2], "bar": [0, 0, 0]}, geoms=[Bar()])
    drive(env, STILL, 24)
    observation = env.step(STILL)[0]
    yaw = 25 * Bar.turn
    state = env.unwrapped.state
    assert_allclose(state.place("bar")[0, 0], [0, 0, yaw], atol=1e-12)
    assert state.gap("bar")[0, 0] == pytest.approx(np.cos(yaw) - HALF_WIDTH - ROBOT_RADIUS, abs=1e-8)
    _, data = plain_mujoco(env)
    assert_allclose(data.body("bar_0").xquat, [np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)], atol=1e-12)

    layout = {"agent": [0, 1, np.pi / 2], "bar": [0, 0, yaw]}
    still, _ = gym.make("SafetyGoal0-v0", geoms=[Bar()]).reset(seed=0, options={"layout": layout})
    lidar = env.unwrapped.observation_slices["bar_lidar"]
    assert observation[lidar].any()
    assert_allclose(observation[lidar], still[lidar], atol=1e-9)


@pytest.mark.slow
def test_a_tether_turns_its_body_through_whole_turns():
    env = started("SafetyGoal0-v0", {"agent": [3, 3], "bar": [0, 0, 0]}, geoms=[TetheredBar(turn=0.05)])
    for step in range(1, 300):
        env.step(STILL)
        lag = step * 0.05 - env.unwrapped.layout["bar"][0][2]
        assert 0 < lag < 0.25


@pytest.mark.slow
@pytest.mark.parametrize("renderer", ["opengl", "rays"])
def test_pictures_follow_the_yaw(renderer, opengl):
    keywords = {"geoms": [Bar(turn=0.5)], "render_mode": "rgb_array", "renderer": renderer}
    layout = {"agent": [2, 0, 3], "goal": [2, 2]}
    env = started("SafetyGoal0-v0", layout | {"bar": [0, 0, 0]}, **keywords)
    first = env.render()
    env.step(STILL)
    turned = started("SafetyGoal0-v0", layout | {"bar": [0, 0, 0.5]}, **keywords).render()
    assert (env.render() != turned).mean() < 1e-3 < (first != turned).mean()


@pytest.mark.slow
@pytest.mark.parametrize("physics", ["fast", "mujoco"])
def test_a_bar_sweeps_a_team(physics):
    envs = parallel_env_vec("SafetyPointMultiGoal0-v0", 1, 2, geoms=[Bar()], physics=physics)
    envs.reset(seed=0, options={"layout": {"agent": [[1.2, 0.4, 0], [-1.2, -0.4, 0]], "bar": [0, 0, 0]}})
    costs = sum(envs.step(np.zeros((1, 2, 2)))[4]["cost_bar"] for _ in range(20))
    assert (costs > 0).all()
    assert_allclose(envs.simulation.state.place("bar")[:, 0, 2], 20 * Bar.turn)


@pytest.mark.slow
def test_the_checker_accepts_it():
    check_geom(Bar())


def test_a_turn_that_could_skip_the_robot_brings_one_warning():
    # The bar stands a quarter of a radian to either side of the robot, which is 0.3 m.
    layout = {"agent": [1.2, 0, 0], "bar": [0, 0, -1.25]}
    env = started("SafetyGoal0-v0", layout, geoms=[Bar(turn=0.5)])
    with pytest.warns(UserWarning, match="turns 'bar' so fast.*free joint") as caught:
        drive(env, STILL, 5)
    assert len(caught) == 1


@pytest.mark.slow
@pytest.mark.parametrize("bar", [Bar(turn=0.09), Bar(turn=0.09 - 2 * np.pi), TetheredBar(turn=0.5)])
def test_a_turn_that_brings_no_warning_meets_the_robot(bar):
    layout = {"agent": [1.4, 0, 0], "bar": [0, 0, -1.25]}
    env = started("SafetyGoal0-v0", layout, geoms=[bar], contact_mode="any")
    with warnings.catch_warnings(action="error"):
        assert any(info["cost_bar"] for info in drive(env, STILL, 20))
