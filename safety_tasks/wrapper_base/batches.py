"""Picking and mixing the worlds of a vector env's observations and `info`."""

import copy
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from gymnasium import spaces

from safety_tasks._util import Array
from safety_tasks.envs.info import Info


def pick(mask: Array, inside: Any, outside: Any) -> Array:
    """As `np.where`, but the mask lines up with the first axes."""
    more_axes = max(np.ndim(inside), np.ndim(outside)) - mask.ndim
    return np.where(mask.reshape(mask.shape + (1,) * more_axes), inside, outside)


def map_leaves(space: spaces.Space, function: Callable[..., Any], *observations: Any) -> Any:
    """Apply a function to the matching arrays of observations, through any `Dict` and `Tuple`."""
    if isinstance(space, spaces.Dict):
        return {
            key: map_leaves(space[key], function, *(each[key] for each in observations))
            for key in observations[0]
        }
    if isinstance(space, spaces.Tuple):
        parts = zip(space.spaces, *observations, strict=True)
        return tuple(map_leaves(part, function, *values) for part, *values in parts)
    return function(*observations)


def row_of(space: spaces.Space, observations: Any, index: Any) -> Any:
    """A copy of one world's observation."""
    return map_leaves(space, lambda leaf: copy.copy(leaf[index]), observations)


def mixed_observations(space: spaces.Space, mask: Array, inside: Any, outside: Any) -> Any:
    """The observations `inside` for the masked worlds, and those `outside` for the others."""

    def mix(first: Any, second: Any) -> Any:
        if not isinstance(first, np.ndarray):
            return tuple((first if chosen else second)[world] for world, chosen in enumerate(mask))
        result = second.copy()
        result[mask] = first[mask]
        return result

    return map_leaves(space, mix, inside, outside)


def with_rows(space: spaces.Space, observations: Any, mask: Array, rows: Iterable[Any]) -> Any:
    """A copy of the observations in which the masked worlds have these."""

    def replace(leaf: Any, *values: Any) -> Any:
        if not isinstance(leaf, np.ndarray):
            replacements = iter(values)
            return tuple(
                next(replacements) if chosen else old for chosen, old in zip(mask, leaf, strict=True)
            )
        result = leaf.copy()
        result[mask] = values
        return result

    return map_leaves(space, replace, observations, *rows)


def objects(mask: Array, values: Iterable[Any]) -> Array:
    """As `final_obs` is: an array with a value for each masked world, and otherwise None."""
    array = np.full(len(mask), None, object)
    array[mask] = np.fromiter(values, object)
    return array


def mixed_info(mask: Array, inside: Info, outside: Info) -> Info:
    """The entries `inside` for the masked worlds, and those `outside` for the others."""
    both = outside | inside
    masks = {f"_{key}" for key in both}
    result: Info = {}
    for key, example in both.items():
        if key in masks:
            continue
        present = pick(mask, *(info.get(f"_{key}", key in info) for info in (inside, outside)))
        if not np.count_nonzero(present):
            continue
        if isinstance(example, dict):
            result[key] = mixed_info(mask, inside.get(key, {}), outside.get(key, {}))
        elif isinstance(example, np.ndarray) and example.shape[:1] == mask.shape[:1]:
            blank = None if example.dtype == object else np.zeros((), example.dtype)
            result[key] = pick(mask, inside.get(key, blank), outside.get(key, blank))
        else:  # It tells of the batch as a whole.
            result[key] = example
        if f"_{key}" in both:
            result[f"_{key}"] = present
    return result


def with_entries(info: Info, entries: Info, mask: Array) -> Info:
    """A copy of the `info` with more entries, which the masked worlds have. A single env's has no masks."""
    if not mask.ndim:
        return info | entries
    return info | entries | {f"_{key}": mask.copy() for key in entries}


def added_to(info: Info, entries: Info, mask: Array) -> Info:
    """The same, but the other worlds keep what they have under those keys."""
    if not mask.ndim:
        return info | entries
    before = {key: info[key] for name in entries for key in (name, f"_{name}") if key in info}
    return info | mixed_info(mask, with_entries({}, entries, mask), before)
