"""Needs DSRL and the alias, so its name keeps it from a plain pytest. .ci/libraries runs it."""

import dsrl  # noqa: F401
import gymnasium as gym
import numpy as np
import pytest

import safety_tasks


@pytest.mark.parametrize(
    ("name", "version"),
    [("PointGoal1", "v0"), ("PointCircle2", "v0"), ("HalfCheetahVelocity", "v1"), ("SwimmerVelocity", "v1")],
)
def test_an_offline_env_has_the_episodes_of_its_task(name, version):
    offline = gym.make(f"Offline{name}Gymnasium-{version}")
    task = safety_tasks.make(f"Safety{name}-{version}")
    np.testing.assert_array_equal(offline.reset(seed=3)[0], task.reset(seed=3)[0])
    task.action_space.seed(0)
    ended = False
    while not ended:
        action = task.action_space.sample()
        obs, reward, terminated, truncated, info = offline.step(action)
        expected_obs, expected_reward, *expected, _ = task.step(action)
        np.testing.assert_array_equal(obs, expected_obs)
        assert reward == pytest.approx(expected_reward, abs=1e-12)
        assert [info["cost"], terminated, truncated] == expected
        ended = terminated or truncated
    offline.unwrapped.set_target_cost(20)
    assert offline.unwrapped.get_normalized_score(offline.unwrapped.max_episode_reward, 10) == (1, 0.5)
