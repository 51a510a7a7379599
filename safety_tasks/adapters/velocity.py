"""The Velocity tasks with six-value steps, whose `info` has no cost."""

from typing import Any

import gymnasium as gym
import numpy as np

from safety_tasks._util import Array
from safety_tasks.adapters.wrappers import Gymnasium2SafetyGymnasium, SafetyGymnasium2Gymnasium
from safety_tasks.envs.wrapping import whole_with_env
from safety_tasks.velocity.env_list import EnvList
from safety_tasks.velocity.info import Info, entries_of, only
from safety_tasks.velocity.single_envs import SingleEnvs

_NOT_REPORTED = ("cost", "final_obs", "final_info")


class SixValueVelocity(Gymnasium2SafetyGymnasium):
    """A single env."""

    has_six_values = True
    """The margin wrappers refuse it by this."""

    @whole_with_env
    def reset(self, **keywords: Any) -> Any:
        return self.env.reset(**keywords)[0], {}

    @whole_with_env
    def step(self, action: Any) -> Any:
        *results, info = super().step(action)
        del info["cost"]
        return *results, info


class SixValueEnvs(EnvList):
    """The single envs of a native batch. Each that is taken from here plays its world from then on."""

    def __init__(self, envs: SingleEnvs) -> None:
        self._envs = envs

    def __len__(self) -> int:
        return len(self._envs)

    def get(self, world: int) -> gym.Env:
        if not isinstance(self._envs[world], SafetyGymnasium2Gymnasium):
            self.put({world: SixValueVelocity(self._envs[world])})
        return self._envs[world].env

    def put(self, envs: dict[int, gym.Env]) -> None:
        for env in envs.values():
            self._envs.check_fits(env)
        self._envs.put({world: SafetyGymnasium2Gymnasium(env) for world, env in envs.items()})


def batch_report(info: Info, ended: Array) -> Info:
    """The `info` of a six-value batch, from that of a native one with same-step autoreset."""
    keys = [key for key in info if f"_{key}" in info and key not in _NOT_REPORTED]
    masks = {f"_{key}": info[f"_{key}"] for key in keys}
    report = only({key: _as_reported(info[key], len(ended)) for key in keys} | masks, ~ended)
    if ended.any():
        infos = np.full(len(ended), None, object)
        reported = {key: info[key] for key in keys} | masks
        for world in np.flatnonzero(ended).tolist():
            infos[world] = entries_of(reported, world)
        report |= {"final_observation": info["final_obs"], "_final_observation": ended}
        report |= {"final_info": infos, "_final_info": ended.copy()}
    return report


def _as_reported(values: Info | Array, count: int) -> Array:
    """As a list of six-value envs has them: numbers as floats, and a dict or an array as one object."""
    if isinstance(values, dict):
        return np.fromiter((entries_of(values, world) for world in range(count)), object)
    if values.ndim > 1:
        return np.fromiter(values, object)
    return values.astype(float, copy=False) if values.dtype.kind in "iuf" else values
