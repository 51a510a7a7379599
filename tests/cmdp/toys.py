"""Small envs that are not ours, and a way to play any env as a list of episodes."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

MODES = ["next_step", "same_step", "disabled"]


def product(*axes, quick):
    """Every combination as parameters. Only the quick ones run without --slow."""
    cases = itertools.product(*axes)
    return [pytest.param(*case, marks=() if case in quick else pytest.mark.slow) for case in cases]


class Walk(gym.Env):
    """Its resets report no cost, and its steps only the terms that are not 0. Only resets draw numbers."""

    observation_space = Box(-100, 100, (2,), np.float32)
    action_space = Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        assert not options
        self.steps, self.length = 0, self.np_random.integers(3, 9)
        self.draws = self.np_random.random((9, 3))
        return np.array([0, self.length], np.float32), {"fresh": True}

    def step(self, action):
        left, right, reward = self.draws[self.steps].tolist()
        self.steps += 1
        terms = {"cost_left": left * (left > 0.6), "cost_right": 2.0 * (right > 0.8)}
        info = {"cost": sum(terms.values())} | {key: value for key, value in terms.items() if value}
        is_over, falls = bool(self.steps == self.length), bool(self.length % 2)
        observation = np.array([self.steps, reward], np.float32)
        return observation, reward, is_over and falls, is_over and not falls, info


class Opaque(VectorEnv):
    """A vector env of an unknown class."""

    def __init__(self, envs):
        self._inner = envs
        for name in ("num_envs", "metadata", "observation_space", "action_space"):
            setattr(self, name, getattr(envs, name))
        self.single_observation_space = envs.single_observation_space
        self.single_action_space = envs.single_action_space

    def reset(self, *, seed=None, options=None):
        return self._inner.reset(seed=seed, options=options)

    def step(self, actions):
        return self._inner.step(actions)


def listed(make, count, mode, kind="sync"):
    mode = AutoresetMode[mode.upper()]
    if kind == "async":
        return AsyncVectorEnv([make] * count, autoreset_mode=mode)
    envs = SyncVectorEnv([make] * count, autoreset_mode=mode, copy=kind != "no_copy")
    return Opaque(envs) if kind == "opaque" else envs


def row(values, world):
    if isinstance(values, dict):
        return {key: row(each, world) for key, each in values.items()}
    if isinstance(values, tuple):
        return tuple(row(each, world) for each in values)
    return np.array(values[world])


def _entries(info, world, keys):
    return {key: row(info[key], world) for key in keys if key in info and info[f"_{key}"][world]}


def _logged(observation, reward, terminated, truncated, entries):
    if "episode" in entries:  # Without its time, and the terms of 0, which only some envs know of.
        totals = entries["episode"].items()
        entries["episode"] = {key: total for key, total in totals if total and key not in ("t", "_t")}
    return [observation, float(reward), bool(terminated), bool(truncated), entries]


def log_of_single(env, seed, action, length, keys):
    """Each first observation and each step, in their order."""
    log = [env.reset(seed=seed)[0]]
    while len(log) < length:
        *results, info = env.step(action)
        log.append(_logged(*results, {key: info[key] for key in keys if key in info}))
        if results[2] or results[3]:
            log.append(env.reset()[0])
    return log[:length]


def logs_of_vector(envs, seed, actions, steps, keys):
    """The same for each world, by Gymnasium's rules for the autoreset mode."""
    mode, count = envs.metadata["autoreset_mode"], envs.num_envs
    observations, _ = envs.reset(seed=seed)
    logs = [[row(observations, world)] for world in range(count)]
    waiting = np.zeros(count, bool)
    for _ in range(steps):
        observations, reward, terminated, truncated, info = envs.step(actions)
        ended = terminated | truncated
        assert not np.any([reward[waiting], ended[waiting], info.get("_episode", ended)[waiting]])
        for world, log in enumerate(logs):
            observation, entries = row(observations, world), _entries(info, world, keys)
            results = reward[world], terminated[world], truncated[world]
            if waiting[world]:
                log.append(observation)
            elif ended[world] and mode is AutoresetMode.SAME_STEP:
                last = _entries(info["final_info"], world, keys) | _entries(info, world, ["episode"])
                log += [_logged(info["final_obs"][world], *results, last), observation]
            else:
                log.append(_logged(observation, *results, entries))
        if mode is AutoresetMode.SAME_STEP:
            np.testing.assert_array_equal(info.get("_final_obs", False), ended)
        waiting = ended & (mode is AutoresetMode.NEXT_STEP)
        if mode is AutoresetMode.DISABLED and ended.any():
            observations, _ = envs.reset(options={"reset_mask": ended})
            for world in np.flatnonzero(ended):
                logs[world].append(row(observations, world))
    return logs


def assert_worlds_are_singles(envs, env, action, steps, keys):
    """Returns the steps of all worlds."""
    logs = logs_of_vector(envs, 0, np.array([action] * envs.num_envs), steps, keys)
    for world, log in enumerate(logs):
        np.testing.assert_equal(log, log_of_single(env, world, action, len(log), keys))
    envs.close()
    return [step for log in logs for step in log if isinstance(step, list)]
