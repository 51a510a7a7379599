"""Checking what reachability learners assume of an env. A wrong margin trains without any error."""

import copy
import warnings
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box

from safety_tasks._util import checks
from safety_tasks._util.arrays import Array
from safety_tasks.margins.drivers import Driver, Step, driver_for
from safety_tasks.margins.stack import layers

_RESETS = 100
# An action is held this long. Drawn anew at every step, it would leave most robots where they started.
_HOLD_STEPS = 25


class MarginContractError(ValueError, AssertionError):
    """An env breaks the margin contract. The message lists every fault."""


@dataclass(frozen=True)
class MarginReport:
    """What the check saw."""

    steps: int
    episodes: int
    breaches: int
    has_target: bool


def check_margin_contract(
    env: Any, steps: int = 2000, seed: int = 0, *, reach_avoid: bool | None = None
) -> MarginReport:
    """Play random actions, and raise `MarginContractError` for any fault. Warn if no breach was seen.

    `env` is a Gymnasium env or vector env, a Stable-Baselines3 `VecEnv` or a tensor env. `reach_avoid=True`
    demands `l_x`, and False ignores it; by default it is checked if any step has it.
    """
    steps, seed = checks.count("steps", steps, minimum=2), checks.seed(seed)
    wanted = None if reach_avoid is None else checks.flag("reach_avoid", reach_avoid)
    driver = driver_for(env)
    faults = [
        f"{type(layer).__name__} rescales the reward, which moves the margin's zero and its meaning"
        for layer in layers(env)
        if _normalises_reward(layer)
    ]
    if not faults and _workers_normalise_reward(env):
        faults.append("NormalizeReward rescales the reward, in the envs of the worker processes")
    try:
        starts = _first_margins(driver, seed)
        record = _play(driver, steps, seed)
    except MarginContractError as error:
        _refuse([*faults, str(error)])
    g, terminated, ended = (np.concatenate([step[i][step.stepped] for step in record]) for i in range(3))
    targets = [value for step in record for value, real in zip(step.l_x, step.stepped, strict=True) if real]
    starts = np.concatenate([starts, *(step.starts[~np.isnan(step.starts)] for step in record)])
    if (starts < 0).any():
        faults.append(f"{(starts < 0).sum()} of {len(starts)} resets were unsafe: g < 0 from the start")
    breached = g < 0
    if (breached & ~ended).any():
        faults.append(f"the episode went on after {(breached & ~ended).sum()} steps with a breach (g < 0)")
    elif (breached & ~terminated).any():
        faults.append("a breach (g < 0) was reported as a timeout, but must terminate the episode")
    has_target = any(value is not None for value in targets) if wanted is None else wanted
    _refuse(faults + (_target_faults(targets) if has_target else []))
    if not breached.any():
        warnings.warn(
            f"no breach (g < 0) was seen in {len(g)} steps, so termination on a breach is unchecked",
            stacklevel=2,
        )
    return MarginReport(len(g), int(ended.sum()), int(breached.sum()), has_target)


def _refuse(faults: list[str]) -> None:
    if faults:
        listed = "".join(f"\n- {fault}" for fault in dict.fromkeys(faults))
        raise MarginContractError(f"the env breaks the margin contract:{listed}")


def _normalises_reward(layer: Any) -> bool:
    names = [checks.folded(cls.__name__) for cls in type(layer).__mro__]
    words = ("normalizereward", "normalisereward", "rewardnormal")
    return bool(getattr(layer, "__dict__", {}).get("norm_reward")) or any(
        word in name for name in names for word in words
    )


def _workers_normalise_reward(env: Any) -> bool:
    inner = list(layers(env))[-1]
    if isinstance(inner, gym.vector.AsyncVectorEnv):
        return any(inner.call("has_wrapper_attr", "return_rms"))
    return hasattr(inner, "remotes") and any(inner.env_is_wrapped(gym.wrappers.NormalizeReward))


def _checked_step(driver: Driver, actions: list[Any]) -> Step:
    step = driver.step(actions)
    g = _scalars(step.g, driver.count)
    if g is None:
        raise MarginContractError(
            f"the reward g must be one finite scalar for each env, got {checks.shown(step.g)}"
        )
    return step._replace(g=g)


def _scalars(values: Any, count: int) -> Array | None:
    try:
        array = np.asarray(values)
    except ValueError:
        return None
    return (
        array if array.shape == (count,) and array.dtype.kind in "fiu" and np.isfinite(array).all() else None
    )


def _first_margins(driver: Driver, seed: int) -> Array:
    """Most envs do not report `g` at a reset: there, a breach on an idle first step shows an unsafe one."""
    space, margins = driver.actions, []
    if isinstance(space, Box):
        idle = np.clip(np.zeros(space.shape, space.dtype), space.low, space.high)
    else:
        space = copy.deepcopy(space)
        space.seed(seed)
        idle = space.sample()
    for first in range(seed, seed + _RESETS, driver.count):
        reported = driver.reset(first)
        margins.append(np.where(np.isnan(reported), _checked_step(driver, [idle] * driver.count).g, reported))
    return np.concatenate(margins)


def _play(driver: Driver, steps: int, seed: int) -> list[Step]:
    space, record = copy.deepcopy(driver.actions), []
    space.seed(seed)
    driver.reset(seed)
    for step in range(steps):
        if step % _HOLD_STEPS == 0:
            actions = [space.sample() for _ in range(driver.count)]
        record.append(_checked_step(driver, actions))
    return record


def _target_faults(targets: list[Any]) -> list[str]:
    if missing := sum(value is None for value in targets):
        return [f"l_x is missing on {missing} of {len(targets)} steps, where learners read 0: target reached"]
    values = _scalars(targets, len(targets))
    if values is None:
        return ["l_x must be one finite scalar for each env"]
    return [] if np.ptp(values) else [f"l_x is constant ({values[0]:g}), so nothing leads to the target"]
