"""One way to step the four kinds of env that a reachability learner may be given."""

import numbers
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array

from safety_tasks._util import Array, checks
from safety_tasks.envs.parallel_vector import SafetyParallelVectorEnv
from safety_tasks.simulation.extensions.margins import SAFETY


class Transition(NamedTuple):
    """The results of a step. All but `starts` have an entry for each env, if the contract is kept."""

    g: Any
    terminated: Array
    ended: Array
    l_x: Any
    """None where it is missing."""
    stepped: Array
    """False where the env was only reset."""
    starts: Array
    """The `g` that any new episodes began with, or NaN where it is not reported."""


class Driver(ABC):
    """Steps `count` envs, each of which has the action space `actions`."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self.count = 1 if isinstance(self, _Single) else env.num_envs
        self.actions = env.single_action_space if isinstance(env, VectorEnv) else env.action_space

    @abstractmethod
    def reset(self, seed: int) -> Array:
        """Reset every env. Returns their `g`, or NaN where it is not reported."""

    @abstractmethod
    def step(self, actions: list[Any]) -> Transition:
        """Step, and see to it that ended episodes start again."""


def driver_for(env: Any) -> Driver:
    """The driver for this kind of env, or a TypeError."""
    if isinstance(env, VectorEnv):  # First, since a subclass of `Avoid` round one is a `gym.Env` too.
        if isinstance(env.unwrapped, SafetyParallelVectorEnv):
            raise TypeError(
                "the margin contract is for one reward in each world, "
                "but a batch from parallel_env_vec has one for each agent"
            )
        return _Vector(env)
    if isinstance(env, gym.Env):
        return _Single(env)
    if getattr(env, "is_tensor_env", False):
        return _Tensor(env)
    if hasattr(env, "step_wait"):
        return _StableBaselines(env)
    given = checks.shown(env)
    raise TypeError(f"env must be a Gymnasium env or vector env, a VecEnv or a tensor env; got {given}")


def _five_values(results: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(results) != 5:
        raise TypeError(f"step must return five values, with g as the reward; got {len(results)}")
    return results


def _reported_margins(infos: Iterable[Mapping[str, Any]]) -> Array:
    margins = (info.get(SAFETY) for info in infos)
    return np.array([margin if isinstance(margin, numbers.Real) else np.nan for margin in margins], float)


class _Single(Driver):
    def reset(self, seed: int) -> Array:
        return _reported_margins([self.env.reset(seed=seed)[1]])

    def step(self, actions: list[Any]) -> Transition:
        _, g, terminated, truncated, info = _five_values(self.env.step(actions[0]))
        ended = np.array([terminated or truncated], bool)
        starts = _reported_margins([self.env.reset()[1]] if ended[0] else [])
        stepped = np.ones(1, bool)
        return Transition([g], np.array([terminated], bool), ended, [info.get("l_x")], stepped, starts)


class _Vector(Driver):
    def reset(self, seed: int) -> Array:
        self._awaiting_reset = np.zeros(self.count, bool)
        return _reported_margins(self._per_env(self.env.reset(seed=seed)[1]))

    def step(self, actions: list[Any]) -> Transition:
        _, g, terminated, truncated, info = _five_values(self.env.step(self._batch(actions)))
        ended = terminated | truncated
        stepped = ~self._awaiting_reset
        infos = self._per_env(info)
        starts = _reported_margins(infos)[~stepped]
        mode = AutoresetMode(self.env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        if mode is AutoresetMode.NEXT_STEP:
            self._awaiting_reset = ended
        elif mode is AutoresetMode.DISABLED and ended.any():
            _, reset_info = self.env.reset(options={"reset_mask": ended})
            starts = _reported_margins(self._per_env(reset_info))[ended]
        l_x = [(own.get("final_info") or own).get("l_x") for own in infos]
        return Transition(g, terminated, ended, l_x, stepped, starts)

    def _batch(self, actions: list[Any]) -> Any:
        batch: Any = create_empty_array(self.actions, self.count)
        return concatenate(self.actions, actions, batch)

    def _per_env(self, info: Any) -> list[Any]:
        """Each env's own entries, of those that the check reads."""
        if not isinstance(info, Mapping):
            return list(info)
        infos: list[dict[str, Any]] = [{} for _ in range(self.count)]
        for key in info.keys() & {SAFETY, "l_x", "final_info"}:
            values = self._per_env(info[key])
            for index in np.flatnonzero(info.get(f"_{key}", np.ones(self.count))):
                infos[index][key] = values[index]
        return infos


class _StableBaselines(Driver):
    def reset(self, seed: int) -> Array:
        self.env.seed(seed)
        self.env.reset()
        return self._starts()

    def _starts(self) -> Array:
        inner = getattr(self.env, "unwrapped", self.env)
        return _reported_margins(getattr(inner, "reset_infos", None) or [{}] * self.count)

    def step(self, actions: list[Any]) -> Transition:
        _, g, dones, infos = self.env.step(np.array(actions))
        timeouts = np.array([info.get("TimeLimit.truncated", False) for info in infos], bool)
        l_x = [info.get("l_x") for info in infos]
        return Transition(g, dones & ~timeouts, dones, l_x, np.ones(self.count, bool), self._starts()[dones])


class _Tensor(_StableBaselines):
    def step(self, actions: list[Any]) -> Transition:
        import torch

        tensor = torch.as_tensor(np.array(actions), dtype=torch.float32, device=self.env.device)
        _, *results = _five_values(self.env.step_tensor(tensor))
        g, dones, timeouts, l_x = (result.cpu().numpy() for result in results)
        if not l_x.any():  # Zeros are what an avoid task gives.
            l_x = [None] * self.count
        ended = dones > 0
        return Transition(g, ended & (timeouts == 0), ended, l_x, np.ones(self.count, bool), np.zeros(0))
