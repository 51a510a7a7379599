"""Batches with six-value steps. A finished world is reset within the same step."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import gymnasium as gym

from safety_tasks._util import checks
from safety_tasks.adapters import registration
from safety_tasks.adapters.vector.base import VectorEnv
from safety_tasks.adapters.vector.lists import SafetyAsyncVectorEnv, SafetySyncVectorEnv, VelocityBatch
from safety_tasks.adapters.vector.native import NativeBatch

Wrap = Callable[[gym.Env], gym.Env]
Make = Callable[..., gym.Env]


def make(
    env_id: str,
    num_envs: int = 1,
    asynchronous: bool = True,
    wrappers: Wrap | Iterable[Wrap] | None = None,
    disable_env_checker: bool | None = None,
    **keywords: Any,
) -> VectorEnv:
    """Make a batch with six-value steps.

    It is the native batch. It is a list of envs only with `wrappers`, for an id from `register`, or for a
    Velocity id with a `render_mode` that ends in `_list`.

    Args:
        env_id: As for `safety_tasks.make`.
        num_envs: The number of worlds.
        asynchronous: Whether each env of a list has a process of its own. The native batch uses threads.
        wrappers: One six-value wrapper or several, for each env, from the inside out.
        disable_env_checker: As for `safety_tasks.make`.
        **keywords: Those of `safety_tasks.make`.

    Raises:
        ValueError: If the id is unknown, absent, or one for several robots.
    """
    id = registration.known_id(env_id)
    count = checks.count("num_envs", num_envs, minimum=1)
    if keywords.pop("autoreset", None) is False:
        checks.warn_unused("autoreset=False", "a batch always resets the worlds that end")
    wrappers = [wrappers] if callable(wrappers) else list(wrappers or ())
    if registration.is_native(id) and not wrappers:
        return NativeBatch(id, count, **keywords)
    collects_frames = str(keywords.get("render_mode")).endswith("_list")  # That takes a wrapper too.
    if registration.has_velocity_batch(id) and not wrappers and not collects_frames:
        return VelocityBatch(id, count, **keywords)
    if id in registration.MULTI_GOAL_IDS:
        raise ValueError(f"{id} has several robots: for a batch of such worlds, use parallel_env_vec")
    keywords["disable_env_checker"] = disable_env_checker
    return list_of_envs(registration.make, id, count, asynchronous, wrappers, keywords)


def list_of_envs(
    make: Make, id: str, count: int, asynchronous: bool, wrappers: list[Wrap], keywords: dict[str, Any]
) -> VectorEnv:
    """A batch of so many wrapped envs from a `make`, each in a process of its own if `asynchronous`."""
    makers = [functools.partial(_wrapped, id, wrappers, keywords, make)] * count
    return SafetyAsyncVectorEnv(makers) if asynchronous else SafetySyncVectorEnv(makers)


def _wrapped(
    id: str, wrappers: list[Wrap], keywords: dict[str, Any], make: Make = registration.make
) -> gym.Env:
    return functools.reduce(lambda env, wrap: wrap(env), wrappers, make(id, **keywords))
