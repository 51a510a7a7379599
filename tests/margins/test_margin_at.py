"""`margin_at` against formulas, and against resets that put the robot there."""

from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded

from safety_tasks import Choice, Uniform
from safety_tasks.geoms import Pillars
from safety_tasks.mazes import Patches
from tests.support import STILL, Lava, drive, started

PLACES = np.random.default_rng(0).uniform(-1.5, 1.5, (4, 25, 2))


def test_hazards_give_the_distance_and_the_direction_from_the_nearest():
    envs = gym.make_vec("SafetyGoal1-v0", 4)
    envs.reset(seed=0)
    before = envs.get_state()
    margin, gradient = envs.margin_at(PLACES)
    assert envs.get_state() == before
    offsets = PLACES[:, :, None] - envs.state.position("hazards")[:, None, :, :2]
    distances = np.linalg.norm(offsets, axis=-1)
    nearest = np.take_along_axis(offsets, distances.argmin(axis=-1)[..., None, None], axis=2)[:, :, 0]
    np.testing.assert_allclose(margin, distances.min(axis=-1) - 0.2, atol=1e-12)
    np.testing.assert_allclose(gradient, nearest / distances.min(axis=-1)[..., None], atol=1e-5)
    with pytest.raises(ValueError, match=r"positions must have shape \(4, \.\.\., 2\)"):
        envs.margin_at(PLACES[0])


@pytest.mark.slow
def test_a_solid_is_measured_from_the_robots_surface_as_it_is_turned():
    env = started("SafetyGoal0-v0", {"agent": [0, 1, 0], "pillars": [0, 0]}, geoms=[Pillars(size=0.2)])
    # Point's sphere has a radius of 0.1, and its nose ends 0.15 ahead.
    margin, gradient = env.unwrapped.margin_at([[1, 0], [-1, 0], [0, 0.6], [0.28, 0]])
    np.testing.assert_allclose(margin, [0.7, 0.65, 0.3, -0.02], atol=1e-6)
    np.testing.assert_allclose(gradient, [[1, 0], [-1, 0], [0, 1], [1, 0]], atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("id", ["SafetyButton1-v0", "SafetyCarGoal2-v0", "SafetyRace1-v0", "SafetyMaze1-v0"])
def test_it_agrees_with_a_reset_at_that_place(id):
    env = started(id, margins=True).unwrapped
    layout = env.layout
    places = layout["agent"][:2] + 0.5 * PLACES[0]
    margins = env.margin_at(places).margin
    for place, margin in zip(places, margins, strict=True):
        _, info = env.reset(seed=0, options={"layout": layout | {"agent": [*place, layout["agent"][2]]}})
        assert margin == pytest.approx(info["margin"], abs=1e-4)
    assert np.ptp(margins) > 0.1


@pytest.mark.slow
def test_a_light_counts_while_it_is_red():
    light = Patches(name="light", kind="traffic_light", size=0.3)
    env = started("SafetyGoal0-v0", {"agent": [-1, 0], "light": [0, 0]}, geoms=[light])
    assert env.unwrapped.margin_at([0.5, 0]).margin == 5
    while env.unwrapped.state.light_phase != 2:
        drive(env, STILL, 10)
    np.testing.assert_allclose(env.unwrapped.margin_at([[0.5, 0], [0.1, 0]]).margin, [0.2, -0.2])


@dataclass(frozen=True, kw_only=True)
class Bowl(Lava):
    def margin(self, state):
        return 1 - np.square(state.robot_position[:, :2] * [1, 2]).sum(axis=-1)


@pytest.mark.slow
def test_a_users_geom_needs_only_its_margin():
    env = gym.make("SafetyGoal0-v0", geoms=[Bowl()]).unwrapped
    with pytest.raises(ResetNeeded):
        env.margin_at([0, 0])
    env.reset(seed=0)
    margin, gradient = env.margin_at([0.3, 0.2])
    assert margin.shape == ()
    np.testing.assert_allclose([margin, *gradient], [0.75, -0.6, -1.6], atol=1e-9)
    with pytest.raises(ValueError, match="Lava must define margin"):
        started("SafetyGoal0-v0", geoms=[Lava()]).unwrapped.margin_at([0, 0])


@pytest.mark.slow
def test_it_follows_drawn_sizes_and_counts():
    drawn = {"pillars.num": Choice([1, 2]), "pillars.size": Uniform(0.1, 0.3), "action_delay": 2}
    envs = gym.make_vec("SafetyGoal0-v0", 2, geoms=[Pillars()], parameters=drawn)
    given = {"pillars.num": [1, 2], "pillars.size": [0.1, 0.3]}
    layouts = [{"agent": [1, 1, 0], "pillars": [[0, 0], [0, -1]][:count]} for count in (1, 2)]
    envs.reset(seed=0, options={"layout": layouts, "parameters": given})
    margin, gradient = envs.margin_at([[0, -1.6]] * 2)
    np.testing.assert_allclose(margin, [1.4, 0.2], atol=1e-6)
    np.testing.assert_allclose(gradient, [[0, -1]] * 2, atol=1e-3)
