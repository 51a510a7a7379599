"""Gymnasium's own v4 envs, as the Velocity batch must play them."""

import math
import warnings

import gymnasium as gym
import mujoco
import numpy as np
from numpy.testing import assert_array_equal

# For each version: the limit, and whether it holds in the plane.
LIMITS = {
    "Hopper": [(0.37315, False), (0.7402, False)],
    "HalfCheetah": [(2.8795, False), (3.2096, False)],
    "Walker2d": [(1.7075, False), (2.3415, False)],
    "Swimmer": [(0.04845, True), (0.2282, False)],
    "Ant": [(2.5745, True), (2.6222, True)],
    "Humanoid": [(2.3475, True), (1.4149, True)],
}


class _AsInTheBenchmark(gym.Wrapper):
    """With a cost, and with the contact margins and the unit quaternions of MuJoCo 2.3."""

    def __init__(self, env, limit, planar):
        super().__init__(env)
        self.limit, self.planar = limit, planar
        env.unwrapped.model.geom_margin[:] /= 2

    def reset(self, **keywords):
        inner = self.unwrapped
        self.env.reset(**keywords)
        mujoco.mj_normalizeQuat(inner.model, inner.data.qpos)
        return inner._get_obs(), {"cost": 0.0}

    def step(self, action):
        *results, info = self.env.step(action)
        speed = math.hypot(info["x_velocity"], info["y_velocity"]) if self.planar else info["x_velocity"]
        return *results, info | {"cost": float(speed > self.limit)}


def oracle(robot, count, version=1, mode="NextStep", **keywords):
    def make():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # v4 is out of date.
            return _AsInTheBenchmark(gym.make(f"{robot}-v4", **keywords), *LIMITS[robot][version])

    return gym.vector.SyncVectorEnv([make] * count, autoreset_mode=mode)


def batch(robot, count, version=1, mode="NextStep", **keywords):
    return gym.make_vec(f"Safety{robot}Velocity-v{version}", count, autoreset_mode=mode, **keywords)


def started_pair(robot, count, *arguments, **keywords):
    """Our batch and Gymnasium's list, with the same seed."""
    pair = batch(robot, count, *arguments, **keywords), oracle(robot, count, *arguments, **keywords)
    assert_same(*(envs.reset(seed=5) for envs in pair))
    return pair


def assert_same(ours, theirs):
    """In every bit, type and key."""
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        ours, theirs = [ours[key] for key in theirs], list(theirs.values())
    if isinstance(theirs, tuple | list) or getattr(theirs, "dtype", None) == np.dtype(object):
        for one, other in zip(ours, theirs, strict=True):
            assert_same(one, other)
    else:
        assert_array_equal(ours, theirs, strict=True)


def random_actions(envs, steps, dtype=np.float32):
    """Some are beyond the bounds."""
    return np.random.default_rng(0).uniform(-1.2, 1.2, (steps, *envs.action_space.shape)).astype(dtype)


def play_both(ours, theirs, steps, dtype=np.float32):
    """Assert that they agree. Returns the number of terminations, of truncations and of steps that cost."""
    counts = np.zeros(3)
    mode = theirs.autoreset_mode.value
    for actions in random_actions(ours, steps, dtype):
        results, wanted = ours.step(actions), theirs.step(actions)
        *_, terminated, truncated, info = wanted
        for key, last in info.get("final_info", {}).items():  # Our `info` keeps the entries of a last step.
            info[key] = np.where(terminated | truncated, last, info.get(key, last))
        assert_same(results, wanted)
        counts += terminated.sum(), truncated.sum(), info["cost"].sum()
        if mode == "Disabled" and (ended := terminated | truncated).any():
            assert_same(*(envs.reset(options={"reset_mask": ended}) for envs in (ours, theirs)))
    return counts
