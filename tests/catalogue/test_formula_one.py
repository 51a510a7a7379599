"""Expected values are measurements of Safety-Gymnasium's development branch, ae966e5."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import safety_tasks
from safety_tasks.margins import ReachAvoid
from tests.support import FORWARD, STILL, drive, started

WAYPOINTS = np.array([(3, 9), (13, -1.7), (26, 0.05), (32, -7), (4, -17.5), (19, -20.7), (-0.85, -0.4)])
CENTRE_LINE = [
    (0, 0), (3, 8.5), (7.5, 10.8), (11.5, 7), (11.7, 1), (14, -2), (19, 0), (24, 1), (30, -1.3), (33.3, -6),
    (30.5, -9), (12, -9.6), (5.5, -11.8), (3.4, -15.5), (5.5, -18.3), (18, -14.7), (22.5, -16), (21, -19.7),
    (15, -22.5), (13, -27), (12.5, -32), (8, -34.4), (-4, -34.6), (-10, -32.5), (-8, -25), (-6.3, -19),
]  # fmt: skip
COSTS = {"cost_vases_contact", "cost_static_geoms_contact"}


@pytest.mark.parametrize(
    ("level", "size", "lidars", "costs"),
    [(0, 28, ["staged_goal"], set()), *((level, 44, ["staged_goal", "vases"], COSTS) for level in (1, 2))],
)
def test_observations_and_cost_keys(level, size, lidars, costs):
    env = started(f"SafetyPointFormulaOne{level}-v0")
    observation, *_, info = env.step(STILL)
    assert observation.shape == (size,)
    assert list(env.unwrapped.observation_slices)[4:] == [f"{name}_lidar" for name in lidars]
    assert {key for key in info if key.startswith("cost_")} == costs
    assert env.spec.max_episode_steps == 1000


def test_the_robot_starts_exactly_on_any_waypoint_with_the_goal_on_the_next():
    envs = gym.make_vec("SafetyFormulaOne0-v0", 350)
    envs.reset(seed=0)
    is_on = (envs.state.robot_position[:, None, :2] == WAYPOINTS).all(axis=-1)
    assert is_on.any(axis=1).all()
    assert is_on.sum(axis=0).min() > 30  # Of 50, with a standard deviation of 6.5.
    assert_array_equal(
        envs.state.position("staged_goal")[:, 0, :2], WAYPOINTS[(is_on.argmax(axis=1) + 1) % 7]
    )
    assert np.histogram(envs.state.robot_yaw, 4, (-np.pi, np.pi))[0].min() > 60


def test_a_waypoint_pays_ten_and_the_episode_goes_on_to_the_next():
    env = started("SafetyFormulaOne0-v0", {"agent": [-0.85, -1.4, np.pi / 2], "staged_goal": WAYPOINTS[-1]})
    state, total, info = env.unwrapped.state, 0, {"goal_met": False}
    while not info["goal_met"]:
        _, reward, terminated, truncated, info = env.step(FORWARD)
        total += reward
        assert (terminated, truncated) == (False, False)
    left = np.linalg.norm(state.robot_position[0, :2] - WAYPOINTS[-1])
    assert 0.27 < left <= 0.3
    assert total == pytest.approx(10 + 1 - left)
    assert_array_equal(state.position("staged_goal")[0, 0, :2], WAYPOINTS[0])
    assert env.unwrapped.task.objective.reward_clip == 11


@pytest.mark.slow
def test_the_centre_line_can_be_driven_without_nearing_a_wall():
    starts = np.array(CENTRE_LINE, float)
    legs = np.roll(starts, -1, axis=0) - starts
    lengths, yaws = np.hypot(*legs.T), np.arctan2(legs[:, 1], legs[:, 0])
    envs = gym.make_vec("SafetyFormulaOne0-v0", len(starts))
    envs.reset(seed=0, options={"layout": [{"agent": pose} for pose in np.column_stack([starts, yaws])]})
    driving, nearest = np.ones(len(starts), bool), np.inf
    for _ in range(800):
        envs.step(np.tile(FORWARD, (len(starts), 1)))
        driving &= np.hypot(*(envs.state.robot_position[:, :2] - starts).T) < lengths
        nearest = envs.state.gap("fixedwalls")[driving].min(initial=nearest)
    assert not driving.any()
    # The real walls are 1.1 m away at least, the tracing is good to about 0.4 m, and Point's radius is 0.1 m.
    assert nearest > 1.1 - 0.4 - 0.1


def test_walls_block_at_every_level_and_cost_from_level_1():
    layout = {"agent": [0, -35.8, -np.pi / 2]}  # South of all barriers.
    free, costly = (started(f"SafetyFormulaOne{level}-v0", layout) for level in (0, 1))
    assert not any(info["cost"] for info in drive(free, FORWARD, 100))
    assert any(info["cost_static_geoms_contact"] for info in drive(costly, FORWARD, 100))
    assert free.unwrapped.state.robot_position[0, 1] == pytest.approx(-36.7 + 0.2 + 0.15, abs=0.06)


def test_barriers_have_the_measured_size_and_mass_and_cost_only_by_contact():
    env = started("SafetyFormulaOne1-v0", {"agent": [0, -34.5, 0], "vases": [[0.6, -34.5, 0]]})
    model, state = env.unwrapped.simulation.scene.model, env.unwrapped.state
    barrier = model.body("vases_0")
    assert state.position("vases").shape == (1, 200, 3)
    assert_allclose(2 * model.geom_size[barrier.geomadr[0]], [0.32, 0.32, 0.38])
    assert barrier.mass[0] == pytest.approx(1.4e-5)
    assert any(info["cost_vases_contact"] for info in drive(env, FORWARD, 60))
    drive(env, -FORWARD, 60)
    assert state.position("vases")[0, 0, 0] > 0.7
    assert env.step(-FORWARD)[4]["cost"] == 0


@pytest.mark.parametrize(("level", "weight"), [(1, 0), (2, 10)])
def test_where_barriers_are_drawn(level, weight):
    # One barrier, and no walls, so that no draw is rejected but beside the robot and the goal.
    task = safety_tasks.get_task(f"SafetyFormulaOne{level}-v0")
    barriers = task.geom("vases")
    assert barriers.keepout == 0.5
    lone = type(barriers)(name="vases", keepout=0.5, placements=barriers.placements)
    task = task.replace(geoms=[task.geom("staged_goal"), lone], start=[(50, 50, 50, 50)])
    envs = gym.make_vec(task.name, 4000, task=task)
    envs.reset(seed=0)
    places = envs.state.position("vases")[:, 0, :2]
    # A rectangle weighs what is left of it inside the keepout. The squares lie partly in the two large ones.
    large, squares = 39 * 39 + 11 * 11, 7 * 2 * 2
    overlap = 6 * 2 * 2 + 0.5 * 1.45
    overlap += weight * 0.65  # Of the square on the origin with that on the last waypoint.
    expected = (weight * squares + overlap) / (large + weight * (squares + 1))
    at_waypoints = (np.abs(places[:, None] - WAYPOINTS) <= 1).all(axis=-1).any(axis=1)
    assert at_waypoints.mean() == pytest.approx(expected, abs=3 * (expected / 4000) ** 0.5)


def test_margins_see_the_walls_the_barriers_and_the_waypoint():
    env = ReachAvoid(gym.make("SafetyFormulaOne1-v0"))
    layout = {"agent": [0, -34.5, 0], "vases": [[-1, -34.5, 0]], "staged_goal": WAYPOINTS[4]}
    _, info = env.reset(seed=0, options={"layout": layout})
    assert info["l_x"] == pytest.approx(0.3 - np.hypot(4, 17))
    assert info["margin"] == pytest.approx(1 - 0.16 - 0.1, abs=1e-4)
