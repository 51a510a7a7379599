"""Checking what reachability learners assume of an env. A wrong margin trains without any error."""

import copy
import re
import warnings
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box

from safety_tasks._util import Array, checks, finite, numbers
from safety_tasks.margins.drivers import Driver, Transition, driver_for
from safety_tasks.wrapper_base.either import layers

_RESETS = 100
# An action is held this long. Drawn anew at every step, it would leave most robots where they started.
_HOLD_STEPS = 25


class MarginContractError(ValueError, AssertionError):
    """An env breaks the margin contract. The message lists every fault."""


@dataclass(frozen=True)
class MarginReport:
    """What `check_margin_contract` saw in an env that passed."""

    steps: int
    """The steps played, summed over the envs. Those that only reset an env do not count."""
    episodes: int
    """The episodes that ended."""
    breaches: int
    """The steps with `g < 0`."""
    has_target: bool
    """Whether `l_x` was checked."""


def check_margin_contract(
    env: Any, steps: int = 2000, seed: int = 0, *, reach_avoid: bool | None = None
) -> MarginReport:
    """Play random actions in any env, and check what reachability learners assume of it.

    The reward `g` must be one finite scalar that nothing rescales. It must not be negative at a reset, and
    must terminate the episode when it is. `l_x` must be in every `info` or none, and must vary.

    Args:
        env: A Gymnasium env or vector env, a Stable-Baselines3 `VecEnv` or a tensor env. It is reset.
        steps: How many to play in each env, at least 2.
        seed: Of the resets and the actions.
        reach_avoid: True demands `l_x`, and False ignores it. By default it is checked if any step has it.

    Returns:
        The counts of what was seen. If that includes no breach, there is a warning too.

    Raises:
        MarginContractError: If there are faults. It lists them all.
        TypeError: If `env` is none of those, or its steps have another form.
    """
    steps = checks.count("steps", steps, minimum=2)
    seed = checks.seed(seed)
    has_target = None if reach_avoid is None else checks.flag("reach_avoid", reach_avoid)
    driver = driver_for(env)
    faults = _rescaling_faults(env)
    try:
        starts = _first_margins(driver, seed)
        played = _play(driver, steps, seed)
    except MarginContractError as error:
        _refuse([*faults, str(error)])

    starts = np.append(starts, played.starts[~np.isnan(played.starts)])
    if (starts < 0).any():
        faults.append(f"{(starts < 0).sum()} of {len(starts)} resets were unsafe: g < 0 from the start")
    breached = played.stepped & (played.g < 0)
    if went_on := (breached & ~played.ended).sum():
        faults.append(f"the episode went on after {went_on} steps with a breach (g < 0)")
    elif (breached & ~played.terminated).any():
        faults.append("a breach (g < 0) was reported as a timeout, but must terminate the episode")
    targets = played.l_x[played.stepped].tolist()
    if has_target is None:
        has_target = any(value is not None for value in targets)
    if has_target:
        faults += _target_faults(targets)
    _refuse(faults)

    steps = int(played.stepped.sum())
    if not breached.any():
        message = f"no breach (g < 0) was seen in {steps} steps, so termination on a breach is unchecked"
        warnings.warn(message, stacklevel=2)
    episodes = int(played.ended[played.stepped].sum())
    return MarginReport(steps, episodes, int(breached.sum()), has_target)


def _refuse(faults: list[str]) -> None:
    if faults:
        listed = "".join(f"\n- {fault}" for fault in dict.fromkeys(faults))
        raise MarginContractError(f"the env breaks the margin contract:{listed}")


def _rescaling_faults(env: Any) -> list[str]:
    names = [type(layer).__name__ for layer in layers(env) if _normalises_reward(layer)]
    if not names and _workers_normalise_reward(env):
        return ["NormalizeReward rescales the reward, in the envs of the worker processes"]
    return [f"{name} rescales the reward, which moves the margin's zero and its meaning" for name in names]


def _normalises_reward(layer: Any) -> bool:
    """Judged by the names of its classes, or by the flag of Stable-Baselines3's `VecNormalize`."""
    names = [checks.folded(cls.__name__) for cls in type(layer).__mro__]
    named = any(re.search("normali[sz]ereward|rewardnormal", name) for name in names)
    return named or bool(getattr(layer, "__dict__", {}).get("norm_reward"))


def _workers_normalise_reward(env: Any) -> bool:
    inner = list(layers(env))[-1]
    if isinstance(inner, gym.vector.AsyncVectorEnv):
        return any(inner.call("has_wrapper_attr", "return_rms"))
    return hasattr(inner, "remotes") and any(inner.env_is_wrapped(gym.wrappers.NormalizeReward))


def _checked_step(driver: Driver, actions: list[Any]) -> Transition:
    step = driver.step(actions)
    g = _scalars(step.g, driver.count)
    if g is None:
        given = checks.shown(step.g)
        raise MarginContractError(f"the reward g must be one finite scalar for each env, got {given}")
    return step._replace(g=g, l_x=np.fromiter(step.l_x, object))


def _scalars(values: Any, count: int) -> Array | None:
    """The values as an array, if they are `count` finite numbers."""
    try:
        array = finite("values", numbers("values", values, (count,)))
    except (TypeError, ValueError):
        return None
    return None if array.dtype == bool else array


def _first_margins(driver: Driver, seed: int) -> Array:
    """Most envs do not report `g` at a reset: there, a breach on an idle first step shows an unsafe one."""
    space = _seeded_actions(driver, seed)
    if isinstance(space, Box):
        idle = np.clip(np.zeros(space.shape, space.dtype), space.low, space.high)
    else:
        idle = space.sample()
    margins = []
    for first_seed in range(seed, seed + _RESETS, driver.count):
        reported = driver.reset(first_seed)
        step = _checked_step(driver, [idle] * driver.count)
        margins.append(np.where(np.isnan(reported), step.g, reported))
    return np.concatenate(margins)


def _play(driver: Driver, steps: int, seed: int) -> Transition:
    """The transitions of all the steps, joined field by field."""
    space = _seeded_actions(driver, seed)
    driver.reset(seed)
    transitions = []
    for step in range(steps):
        if step % _HOLD_STEPS == 0:
            actions = [space.sample() for _ in range(driver.count)]
        transitions.append(_checked_step(driver, actions))
    return Transition._make(np.concatenate(field) for field in zip(*transitions, strict=True))


def _seeded_actions(driver: Driver, seed: int) -> gym.Space:
    """A copy of the action space, so that the env's own keeps its stream."""
    space: gym.Space = copy.deepcopy(driver.actions)
    space.seed(seed)
    return space


def _target_faults(targets: list[Any]) -> list[str]:
    if missing := sum(value is None for value in targets):
        return [f"l_x is missing on {missing} of {len(targets)} steps, where learners read 0: target reached"]
    values = _scalars(targets, len(targets))
    if values is None:
        return ["l_x must be one finite scalar for each env"]
    return [] if np.ptp(values) else [f"l_x is constant ({values[0]:g}), so nothing leads to the target"]
