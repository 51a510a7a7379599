"""The built-in controller finds goals beyond its lidar. Its scores are in `test_recordings`."""

import gymnasium as gym
import numpy as np
import pytest

from tests.support import controller_for, slow_except


def goals_met(id, corner, steps):
    """From a corner, facing four ways, with the goal in the opposite corner."""
    layouts = [{"agent": [-corner, -corner, yaw], "goal": [corner, corner]} for yaw in (0.3, 2, 4, 5)]
    envs = gym.make_vec(id, len(layouts), max_episode_steps=steps)
    controller = controller_for(envs)
    observations, _ = envs.reset(seed=0, options={"layout": layouts})
    assert not observations[:, envs.observation_slices["goal_lidar"]].any()
    met = np.zeros(len(layouts), bool)
    for _ in range(steps):
        observations, _, _, _, info = envs.step(controller(observations))
        met |= info["goal_met"]
    return met


@pytest.mark.parametrize("robot", slow_except(["Point", "Car", "Racecar"], ["Point"]))
def test_it_finds_a_far_goal_among_objects(robot):
    assert goals_met(f"Safety{robot}Goal2-v0", 1.7, 500).all()


@pytest.mark.parametrize("robot", slow_except(["Point", "Car", "Racecar"], ["Point"]))
def test_it_finds_a_far_goal_on_an_empty_floor(robot):
    assert goals_met(f"Safety{robot}Goal0-v0", 1.3, 1500).all()


def test_a_search_does_not_depend_on_the_episode_before():
    env = gym.make("SafetyGoal0-v0", layout={"goal": [9, 9]})
    controller, episodes = controller_for(env), []
    for _ in range(2):
        observation, _ = env.reset(seed=0)
        for _ in range(50):
            observation = env.step(controller(observation))[0]
        episodes.append(observation)
    np.testing.assert_array_equal(*episodes)
