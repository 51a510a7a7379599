"""A vector env's `info`: each key has an array, and `_key` a mask of the worlds that have the entry."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from safety_tasks._util import Array

Info = dict[str, Any]


def add_entries(info: Info, entries: Mapping[str, Any], worlds: Array) -> None:
    """Give the worlds of a mask some entries, each one number or an array with a row for every world."""
    for key, values in entries.items():
        if key in info:
            np.copyto(info[key], values, where=worlds)
            info[f"_{key}"] |= worlds
        else:
            info[key] = np.where(worlds, values, False)  # False is the zero of any type.
            info[f"_{key}"] = worlds.copy()


def only(info: Info, worlds: Array) -> Info:
    """A copy with the entries of the worlds of a mask, and without the keys that none of them has."""
    kept: Info = {}
    for key, values in info.items():
        present = info.get(f"_{key}", False) & worlds
        if not present.any():
            continue
        if isinstance(values, dict):
            kept[key] = only(values, present)
        else:
            kept[key] = np.full_like(values, None if values.dtype == object else 0)
            kept[key][present] = values[present]
        kept[f"_{key}"] = present
    return kept


def entries_of(info: Info, world: int) -> Info:
    """One world's entries, nested as its env gave them. An entry without a mask is every world's."""
    masks = {f"_{key}" for key in info}
    return {
        key: entries_of(values, world) if isinstance(values, dict) else values[world]
        for key, values in info.items()
        if key not in masks and (f"_{key}" not in info or info[f"_{key}"][world])
    }


def final_observations(observations: Array, ended: Array) -> Array:
    """An array of objects: a copy of the observation of each world that has ended, and otherwise None."""
    finals = np.full(len(ended), None, object)
    finals[ended] = np.fromiter(observations[ended], object)
    return finals
