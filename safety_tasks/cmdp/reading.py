"""Finding the costs in an `info`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from safety_tasks._util import Array, finite, numbers
from safety_tasks.envs.info import Info
from safety_tasks.envs.wrapping import native_of
from safety_tasks.wrapper_base.batches import pick
from safety_tasks.wrapper_base.either import chain
from safety_tasks.wrapper_base.episodes import Episodes, Transition

COST = "cost"
_TERM_PREFIX = "cost_"
_TOTAL = "cost_sum"  # Safety-Gymnasium's key for the cost itself.


def declared_terms(env: Any) -> list[str] | None:
    """The `cost_names` of the env, of a wrapper in it, or of the envs of its list; None if there are none."""
    for layer in (*chain(env), native_of(env)):
        if hasattr(layer, "cost_names"):
            return list(layer.cost_names)
    inner = env.unwrapped
    if isinstance(inner, SyncVectorEnv | AsyncVectorEnv) and all(
        inner.call("has_wrapper_attr", "cost_names")
    ):
        return list(dict.fromkeys(name for names in inner.get_attr("cost_names") for name in names))
    return None


def infos_in(info: Info) -> list[Info]:
    """The `info`, and any `final_info` in it."""
    return [info, info["final_info"]] if "final_info" in info else [info]


def change_infos(info: Info, change: Callable[[Info], Info]) -> Info:
    """Apply a function, which returns a new dict, to the `info` and to any `final_info` in it."""
    if "final_info" in info:
        info = info | {"final_info": change(info["final_info"])}
    return change(info)


def terms_in(info: Info, shape: tuple[int, ...]) -> list[str]:
    """The keys `cost_<name>` that have a number for each world."""
    terms = [
        key
        for each in infos_in(info)
        for key, values in each.items()
        if isinstance(key, str) and key.startswith(_TERM_PREFIX) and _are_numbers(values, shape)
    ]
    return [term for term in dict.fromkeys(terms) if term != _TOTAL]


def entry(info: Info, key: str, shape: tuple[int, ...]) -> Array:
    """An entry as finite floats. It is 0 for a world that lacks it."""
    if key not in info:
        return np.zeros(shape)
    source = f"info[{key!r}]"
    values = numbers(source, _plain(info[key]), shape)
    if f"_{key}" in info:
        values = np.where(info[f"_{key}"], values, 0)
    return finite(source, values.astype(float, copy=False))


def charged(step: Transition, key: str, episodes: Episodes) -> Array:
    """The cost, or a term of it, that each world was charged in this step."""
    info = step.info
    values = entry(info, key, episodes.shape)
    if "final_info" in info and not episodes.is_native_batch:
        values = pick(info["_final_info"], entry(info["final_info"], key, episodes.shape), values)
    return np.asarray(values * step.live)


def _are_numbers(values: Any, shape: tuple[int, ...]) -> bool:
    try:
        numbers("a term", _plain(values), shape)
    except (TypeError, ValueError):
        return False
    return True


def _plain(values: Any) -> Any:
    """Gymnasium gathers NumPy's booleans as objects, with None for the worlds that have none."""
    if isinstance(values, np.ndarray) and values.dtype == object and values.ndim == 1:
        return [0 if value is None else value for value in values]
    return values
