import pickle

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import safety_tasks
from safety_tasks import Task
from safety_tasks.envs import SafetyEnv, SafetyVectorEnv
from safety_tasks.geoms import Goal
from safety_tasks.tasks import FollowWaypoints
from tests.support import controller_for

TRIANGLE = [(0, 0), (1.5, 0), (0, 1.5)]
EIGHT = [(0, 0), (1, 1), (1, -1), (0, 0), (-1, 1), (-1, -1)]


def route(waypoints=TRIANGLE, **fields):
    objective = FollowWaypoints(waypoints=waypoints, **{"start": "first"} | fields)
    return Task(objective=objective, geoms=[Goal()], episode_steps=3000)


def goal_of(env):
    return env.unwrapped.state.position("goal")[0, 0, :2].copy()


def goals_met(env, observation, count):
    """Where the controller meets so many goals, or fewer if the episode ends; and whether it terminated."""
    controller, met, terminated, truncated = controller_for(env), [], False, False
    while len(met) < count and not terminated and not truncated:
        goal = goal_of(env)
        observation, _, terminated, truncated, info = env.step(controller(observation))
        if info["goal_met"]:
            met.append(goal)
    return met, terminated


@pytest.mark.parametrize("waypoints", [TRIANGLE, EIGHT])
def test_a_closed_route_goes_round_and_may_come_back_to_a_point(waypoints):
    env = SafetyEnv(route(waypoints))
    met, terminated = goals_met(env, env.reset(seed=0)[0], len(waypoints) + 1)
    assert_allclose(met, [*waypoints[1:], *waypoints[:2]], atol=1e-5)
    assert not terminated


def test_an_open_route_terminates_at_its_last_waypoint():
    waypoints = [*TRIANGLE, TRIANGLE[0]]
    env = SafetyEnv(route(waypoints, closed=False))
    met, terminated = goals_met(env, env.reset(seed=0)[0], 9)
    assert_allclose(met, waypoints[1:], atol=1e-5)
    assert terminated


def test_each_world_of_a_batch_starts_before_the_end_and_ends_by_itself():
    envs = SafetyVectorEnv(route(closed=False, start="random"), 16)
    controller, (observations, _) = controller_for(envs), envs.reset(seed=0)
    starts = [TRIANGLE.index(tuple(place)) for place in envs.state.robot_position[:, :2]]
    assert set(starts) == {0, 1}
    goals, ended = np.zeros(16), np.zeros(16, bool)
    for _ in range(600):
        observations, _, terminated, _, info = envs.step(controller(observations))
        goals += info["goal_met"] & ~ended
        ended |= terminated
    assert ended.all()
    assert_array_equal(goals, 2 - np.array(starts))


@pytest.mark.parametrize(
    ("start", "layout", "goal"),
    [
        ("first", {"agent": [2, 0]}, 0),
        ("random", {"agent": [2, 0]}, 1),
        ("random", {"agent": [1.6, 0]}, 2),
        ("random", {"agent": [0, 1.5]}, 0),
        ("first", {"goal": [0.1, 1.4]}, 2),
    ],
)
def test_the_first_goal_of_a_given_layout(start, layout, goal):
    env = SafetyEnv(route(start=start))
    env.reset(seed=0, options={"layout": layout})
    assert_array_equal(goal_of(env), TRIANGLE[goal])


def test_the_start_of_the_task_goes_before_the_waypoints():
    env = SafetyEnv(route().replace(start=[(-1, -1, -1, -1)]))
    env.reset(seed=0)
    assert_array_equal([env.state.robot_position[0, :2], goal_of(env)], [(-1, -1), (0, 0)])


def test_saved_states_and_pickles_know_which_visit_it_is():
    env = SafetyEnv(route(EIGHT))
    goals_met(env, env.reset(seed=0)[0], 2)
    restored = SafetyEnv(route(EIGHT))
    restored.set_state(env.get_state())
    for twin in (restored, pickle.loads(pickle.dumps(env))):
        assert_allclose(goals_met(twin, twin.step(np.zeros(2))[0], 2)[0], EIGHT[3:5], atol=1e-5)
    with pytest.raises(ValueError, match="task"):
        SafetyEnv(route(EIGHT[:3])).set_state(env.get_state())


@pytest.mark.parametrize("name", ["task.yaml", "task.json"])
def test_task_files(tmp_path, name):
    for task in (route(np.array(EIGHT), closed=False), safety_tasks.get_task("SafetyFormulaOne2-v0")):
        task.save(tmp_path / name)
        assert safety_tasks.load_task(tmp_path / name) == task


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (FollowWaypoints, "waypoints"),
        (lambda: route([(0, 0)]), "from 2 to 10000 waypoints, got 1"),
        (lambda: route([0, 1]), r"waypoints\[0\] must be \[x, y\]"),
        (lambda: route([(0, 0), (1, np.nan)]), r"waypoints\[1\]"),
        (lambda: route([(0, 0), (1, 1), (1, 1)]), r"waypoints\[2\] repeats"),
        (lambda: route([*TRIANGLE, TRIANGLE[0]]), "drop the last"),
        (lambda: route(start="frist"), "did you mean 'first'"),
        (lambda: route(closed="no"), "True or False"),
        (lambda: route(goal="flag"), "needs a geom named 'flag'"),
        (lambda: route().with_geoms(Goal(locations=[(1, 1)])), "no locations"),
        (lambda: gym.make("SafetyMaze0-v0", objective=route().objective), "with a map"),
    ],
)
def test_bad_routes_are_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()
