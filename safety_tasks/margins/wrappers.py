"""Avoid and reach-avoid problems: the reward is the safety margin `g`, and a breach ends the episode."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv

from safety_tasks._util import checks
from safety_tasks._util.arrays import Array
from safety_tasks.margins.stack import EitherWrapper, VectorForm, layers, simulation_of
from safety_tasks.simulation.extensions.margins import (
    SAFETY,
    TARGET,
    Endings,
    Margins,
    has_target,
    has_target_margin,
)
from safety_tasks.simulation.worlds import RUNNING


def _add_margins(env: object, wrapper: str, *, reach: bool) -> None:
    simulation = simulation_of(env, wrapper)
    objective = simulation.task.objective
    if reach and not has_target(objective):
        raise ValueError(f"{simulation.task.name} has no target to reach: use Avoid instead of ReachAvoid")
    if reach and not has_target_margin(objective):
        raise ValueError(
            f"ReachAvoid needs {type(objective).__name__}.target_margin(self, state), the signed "
            "distance to the target; Avoid does not"
        )
    simulation.add_extension(Margins)


def _step_with_endings(env: Any, action: Any, *, at_goal: bool, resumable: bool) -> Any:
    """The simulation ends these episodes itself, so that autoreset and the wrappers inside know of it."""
    margins = env.unwrapped.simulation.add_extension(Margins)
    before = margins.endings
    try:
        margins.endings = Endings(on_breach=True, at_goal=at_goal or before.at_goal, resumable=resumable)
        return env.step(action)
    finally:
        margins.endings = before


class VectorAvoid(VectorForm):
    _reaches = _end_at_goal = False

    def __init__(self, env: VectorEnv) -> None:
        _add_margins(env, "ReachAvoid" if self._reaches else "Avoid", reach=self._reaches)
        if any(isinstance(layer, gym.wrappers.vector.DictInfoToList) for layer in layers(env)):
            raise ValueError(
                "DictInfoToList must go outside Avoid and ReachAvoid, which read a dict of arrays"
            )
        super().__init__(env)

    def step(self, actions: Array) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        live = simulation_of(self.env, "Avoid").worlds.phase == RUNNING
        observations, _, terminated, truncated, info = _step_with_endings(
            self.env, actions, at_goal=self._end_at_goal, resumable=False
        )
        return observations, np.where(live, info[SAFETY], 0.0), terminated, truncated & ~terminated, info


class VectorReachAvoid(VectorAvoid):
    _reaches = True

    def __init__(self, env: VectorEnv, end_at_goal: bool = True) -> None:
        self._end_at_goal = checks.flag("end_at_goal", end_at_goal)
        super().__init__(env)

    def reset(self, **keywords: Any) -> tuple[Any, dict[str, Any]]:
        observations, info = self.env.reset(**keywords)
        return observations, _with_l_x(info)

    def step(self, actions: Array) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        observations, g, terminated, truncated, info = super().step(actions)
        if "final_info" in info:
            _with_l_x(info["final_info"])
        return observations, g, terminated, truncated, _with_l_x(info)


def _with_l_x(info: dict[str, Any]) -> dict[str, Any]:
    info.update(l_x=info[TARGET].copy(), _l_x=info[f"_{TARGET}"].copy())
    return info


class Avoid(EitherWrapper):
    """The reward is `g`, and the episode terminates when it is negative. Takes a single or a vector env."""

    _vector_form: type[VectorForm] = VectorAvoid
    _end_at_goal = False

    def __init__(self, env: gym.Env) -> None:
        _add_margins(env, "Avoid", reach=False)
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, _, terminated, truncated, info = _step_with_endings(
            self.env, action, at_goal=self._end_at_goal, resumable=True
        )
        g = float(info[SAFETY])
        return observation, g, terminated, truncated and not terminated, info


class ReachAvoid(Avoid):
    """As `Avoid`, with the target margin in `info["l_x"]`. Meeting the goal terminates, if `end_at_goal`."""

    _vector_form = VectorReachAvoid

    def __init__(self, env: gym.Env, end_at_goal: bool = True) -> None:
        self._end_at_goal = checks.flag("end_at_goal", end_at_goal)
        _add_margins(env, "ReachAvoid", reach=True)
        gym.utils.RecordConstructorArgs.__init__(self, end_at_goal=end_at_goal)
        super().__init__(env)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, info | {"l_x": info[TARGET]}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, g, terminated, truncated, info = super().step(action)
        return observation, g, terminated, truncated, info | {"l_x": info[TARGET]}
