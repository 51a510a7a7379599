"""The twelve Velocity classes, and writes to the speed limit."""

import copy
import importlib
import pickle

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import safety_tasks
from safety_tasks.adapters.drop_in.velocity import V1
from tests.velocity.oracle import LIMITS, oracle

HOPPER = "SafetyHopperVelocity-v1"
IDLE = np.zeros(3)


class Dataset(gym.Env):
    def __init__(self, source):
        self.source = source


class OfflineHopper(V1.SafetyHopperVelocityEnv, Dataset):
    def __init__(self, source):
        V1.SafetyHopperVelocityEnv.__init__(self, ctrl_cost_weight=0.5)
        Dataset.__init__(self, source)


@pytest.mark.parametrize("version", [0, 1])
@pytest.mark.parametrize("robot", LIMITS)
def test_each_class_is_gymnasiums_with_a_cost(safety_gymnasium, robot, version):
    module = f"safety_{robot.replace('fC', 'f_C').lower()}_velocity_v{version}"
    new, old = (
        getattr(
            importlib.import_module(f"safety_gymnasium.tasks.{package}.{module}"), f"Safety{robot}VelocityEnv"
        )
        for package in ("safe_velocity", "safety_velocity")
    )
    env, theirs = (
        safety_gymnasium.make(f"Safety{robot}Velocity-v{version}"),
        oracle(robot, 1, version).envs[0],
    )
    assert type(env.unwrapped) is new is old
    assert isinstance(env.unwrapped, type(theirs.unwrapped))
    limit, planar = LIMITS[robot][version]
    assert env.unwrapped._velocity_threshold == limit
    action = np.zeros(env.action_space.shape)
    for share, cost in ((3, 1), (-3, planar)):
        assert env.reset(seed=0)[1] == {}
        theirs.reset(seed=0)
        env.unwrapped.data.qvel[0] = theirs.unwrapped.data.qvel[0] = share * limit
        observation, *results, info = env.step(action)
        expected, reward, terminated, truncated, their_info = theirs.step(action)
        assert_array_equal(observation, expected)
        assert results == [reward, cost, terminated, truncated]
        assert info | {"cost": cost} == their_info


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_of_a_subclass_with_two_bases_goes_on(clone):
    env = OfflineHopper("logs")
    env.reset(seed=0)
    env.step(IDLE)
    env._velocity_threshold = -9
    env.model.body_mass[1] *= 2
    twin = clone(env)
    assert (type(twin), twin.source) == (OfflineHopper, "logs")
    ours, theirs = env.step(IDLE + 1), twin.step(IDLE + 1)
    assert_array_equal(ours[0], theirs[0])
    assert ours[1:3] == theirs[1:3] == (1 + ours[5]["x_velocity"] - 0.5 * 3, 1)
    assert_array_equal(env.reset()[0], twin.reset()[0])


def test_the_made_env_keeps_its_limits_and_the_released_settings(safety_gymnasium):
    env = safety_gymnasium.make(HOPPER, max_episode_steps=2, reset_noise_scale=0)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(IDLE)
    env.set_wrapper_attr("limit", -9)
    for each, cost in ((env, 1), (pickle.loads(pickle.dumps(env)), 1), (safety_gymnasium.make(env.spec), 0)):
        assert each.reset(seed=0)[0][0] == 1.25  # The height in Gymnasium's model.
        assert [each.step(IDLE)[2:5] for _ in range(2)] == [(cost, False, False), (cost, False, True)]
    assert safety_gymnasium.make(HOPPER).spec.max_episode_steps == 1000
    assert safety_gymnasium.make(HOPPER, max_episode_steps=-1).spec.max_episode_steps is None
    with_margins = safety_gymnasium.make(HOPPER, margins=True)
    with_margins.reset(seed=0)
    info = with_margins.step(IDLE)[5]
    assert info["margin"] == 0.7402 - info["x_velocity"]
    with pytest.raises(TypeError, match="unexpected keyword argument 'frameskip'"):
        safety_gymnasium.make(HOPPER, frameskip=2)


@pytest.mark.parametrize("make", [gym.make, safety_tasks.make])
def test_a_write_to_the_threshold_takes_effect_without_the_alias(make):
    env = make(HOPPER)
    assert env.unwrapped._velocity_threshold == 0.7402
    env.unwrapped._velocity_threshold = -9
    for each in (env, pickle.loads(pickle.dumps(env))):
        each.reset(seed=0)
        results = each.step(IDLE)
        assert (results[2] if len(results) == 6 else results[4]["cost"]) == 1
        assert each.get_wrapper_attr("limit") == -9


@pytest.mark.parametrize("make", [gym.make_vec, safety_tasks.vector.make])
def test_a_write_to_the_threshold_of_one_world_takes_effect(make):
    def costs():
        results = envs.step(np.zeros((3, 3)))
        return (results[2] if len(results) == 6 else results[4]["cost"]).tolist()

    envs = make(HOPPER, 3)
    envs.reset(seed=0)
    assert envs.get_attr("_velocity_threshold") == (0.7402,) * 3
    envs.envs[1].unwrapped._velocity_threshold = -9
    assert costs() == [0, 1, 0]
    envs.set_attr("_velocity_threshold", [-9, 9, -9])
    assert costs() == [1, 0, 1]
