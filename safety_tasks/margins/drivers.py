"""One way to step the four kinds of env that a reachability learner may be given."""

import importlib
import numbers
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from safety_tasks._util import checks
from safety_tasks._util.arrays import Array
from safety_tasks.simulation.extensions.margins import SAFETY


class Step(NamedTuple):
    """Each field has an entry for each env, if the env keeps to the contract."""

    g: Any
    terminated: Array
    ended: Array
    l_x: list[Any]
    """None where it is missing."""
    stepped: Array
    """False where the env was only reset."""
    starts: Array
    """The `g` that any episodes began with, as far as it is reported."""


class Driver:
    count: int
    actions: gym.Space
    """Of one env."""

    def reset(self, seed: int) -> Array:
        """Reset every env. Returns their `g`, or NaN where it is not reported."""
        raise NotImplementedError

    def step(self, actions: list[Any]) -> Step:
        """Step, and see to it that ended episodes start again."""
        raise NotImplementedError


def driver_for(env: Any) -> Driver:
    if isinstance(env, gym.Env):
        return _Single(env)
    if isinstance(env, gym.vector.VectorEnv):
        return _Vector(env)
    if getattr(env, "is_tensor_env", False):
        return _Tensor(env)
    if hasattr(env, "step_wait"):
        return _StableBaselines(env)
    raise TypeError(
        f"env must be a Gymnasium env or vector env, a VecEnv or a tensor env; got {checks.shown(env)}"
    )


def _five(results: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(results) != 5:
        raise TypeError(f"step must return five values, with g as the reward; got {len(results)}")
    return results


def _reported(infos: Iterable[Mapping[str, Any]]) -> Array:
    margins = (info.get(SAFETY) for info in infos)
    return np.array([margin if isinstance(margin, numbers.Real) else np.nan for margin in margins], float)


class _Single(Driver):
    def __init__(self, env: gym.Env) -> None:
        self._env, self.count, self.actions = env, 1, env.action_space

    def reset(self, seed: int) -> Array:
        return _reported([self._env.reset(seed=seed)[1]])

    def step(self, actions: list[Any]) -> Step:
        _, g, terminated, truncated, info = _five(self._env.step(actions[0]))
        starts = _reported([self._env.reset()[1]] if terminated or truncated else [])
        flags = np.array([[terminated], [terminated or truncated], [True]], bool)
        return Step([g], flags[0], flags[1], [info.get("l_x")], flags[2], starts)


class _Vector(Driver):
    def __init__(self, env: gym.vector.VectorEnv) -> None:
        self._env, self.count, self.actions = env, env.num_envs, env.single_action_space
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))

    def reset(self, seed: int) -> Array:
        self._waiting = np.zeros(self.count, bool)
        return _reported(self._each(self._env.reset(seed=seed)[1]))

    def step(self, actions: list[Any]) -> Step:
        _, g, terminated, truncated, info = _five(self._env.step(np.array(actions)))
        ended, stepped, infos = terminated | truncated, ~self._waiting, self._each(info)
        starts = _reported(infos)[self._waiting]
        if self._mode is AutoresetMode.NEXT_STEP:
            self._waiting = ended
        elif self._mode is AutoresetMode.DISABLED and ended.any():
            starts = _reported(self._each(self._env.reset(options={"reset_mask": ended})[1]))[ended]
        l_x = [(info.get("final_info") or info).get("l_x") for info in infos]
        return Step(g, terminated, ended, l_x, stepped, starts)

    def _each(self, info: Any) -> list[Any]:
        """Each env's own entries, of those that the check reads."""
        if not isinstance(info, Mapping):
            return list(info)
        infos: list[dict[str, Any]] = [{} for _ in range(self.count)]
        for key in info.keys() & {SAFETY, "l_x", "final_info"}:
            values = self._each(info[key])
            for index in np.flatnonzero(info.get(f"_{key}", np.ones(self.count))):
                infos[index][key] = values[index]
        return infos


class _StableBaselines(Driver):
    def __init__(self, env: Any) -> None:
        self._env, self.count, self.actions = env, env.num_envs, env.action_space

    def reset(self, seed: int) -> Array:
        self._env.seed(seed)
        self._env.reset()
        return self._starts()

    def _starts(self) -> Array:
        inner = getattr(self._env, "unwrapped", self._env)
        return _reported(getattr(inner, "reset_infos", None) or [{}] * self.count)

    def step(self, actions: list[Any]) -> Step:
        _, g, dones, infos = self._env.step(np.array(actions))
        timeouts = np.array([info.get("TimeLimit.truncated", False) for info in infos], bool)
        return Step(
            g,
            dones & ~timeouts,
            dones,
            [info.get("l_x") for info in infos],
            np.ones(self.count, bool),
            self._starts()[dones],
        )


class _Tensor(_StableBaselines):
    def step(self, actions: list[Any]) -> Step:
        torch = importlib.import_module("torch")
        results = self._env.step_tensor(
            torch.as_tensor(np.array(actions), dtype=torch.float32, device=self._env.device)
        )
        g, dones, timeouts, l_x = (tensor.cpu().numpy() for tensor in _five(results)[1:])
        # Zeros are what an avoid task gives.
        targets = list(l_x) if l_x.any() else [None] * self.count
        return Step(
            g, (dones > 0) & (timeouts == 0), dones > 0, targets, np.ones(self.count, bool), np.zeros(0)
        )
