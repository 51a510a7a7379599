"""Values as the plain data that YAML and JSON hold, and back."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from safety_tasks._util import checks
from safety_tasks._util.documents import MAX_DEPTH
from safety_tasks.maps import RandomMapContext, TileMap
from safety_tasks.maps.context import context_as_dict
from safety_tasks.maps.factory import Obstacle
from safety_tasks.maps.masks import Mask, mask_as_data

_ARRAY = "$array"
_INTEGERS = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
_DTYPES = ["bool", *_INTEGERS, "float16", "float32", "float64"]
# The fields of users' classes get no other check, so their values are held to their annotations.
_CHECKS: dict[str, Any] = {
    "int": lambda field, value: checks.count(field, value, minimum=-(2**62)),
    "float": checks.number,
    "bool": checks.flag,
    "str": checks.text,
}


def plain(field: str, value: Any) -> Any:
    """A value as plain data. `field` names it in the ValueError, if it has no such form."""
    if isinstance(value, TileMap):
        return value.to_dict()
    if isinstance(value, Mask):
        return mask_as_data(value)
    if isinstance(value, RandomMapContext | Obstacle):
        value = value.settings() if isinstance(value, Obstacle) else context_as_dict(value)
    if isinstance(value, np.ndarray) and value.dtype.name in _DTYPES:
        return {_ARRAY: value.tolist(), "dtype": value.dtype.name}
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {plain(field, key): plain(field, item) for key, item in value.items()}
    is_named_tuple = hasattr(value, "_fields")  # It would come back without its names.
    if isinstance(value, list | tuple) and not is_named_tuple:
        return [plain(field, item) for item in value]
    if value is None or type(value) in (bool, int, float, str):
        return value
    allowed = "numbers, text, arrays, lists and dicts with text keys"
    raise ValueError(f"{field} cannot be saved: a file holds only {allowed}, not {checks.shown(value)}")


def with_arrays(value: Any) -> Any:
    """The value, with the arrays that `plain` has written in it made into arrays again."""
    if type(value) is list:
        return [with_arrays(item) for item in value]
    if type(value) is not dict:
        return value
    if value.keys() != {_ARRAY, "dtype"}:
        return {key: with_arrays(item) for key, item in value.items()}
    dtype = checks.choice("dtype", value["dtype"], _DTYPES)
    try:
        return np.array(value[_ARRAY], dtype)
    except (ValueError, TypeError, OverflowError):
        raise ValueError(f"{checks.shown(value[_ARRAY])} is not an array of {dtype}") from None


def field_value(field: dataclasses.Field, value: object) -> object:
    """Plain data as a field of a geom or an objective takes it."""
    if value is None and field.default is None:
        return None
    annotation = field.type if isinstance(field.type, str) else getattr(field.type, "__name__", "")
    return _CHECKS[annotation](field.name, value) if annotation in _CHECKS else _frozen(with_arrays(value))


def _frozen(value: object) -> object:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def is_data(value: object, depth: int = 0) -> bool:
    """Whether the value holds nothing but numbers, text, arrays, lists and dicts, and not itself."""
    if isinstance(value, Mapping):
        value = [*value.keys(), *value.values()]
    if isinstance(value, list | tuple):
        return depth < MAX_DEPTH and all(is_data(item, depth + 1) for item in value)
    return value is None or isinstance(value, int | float | str | np.ndarray | np.generic)


def copied(data: Any) -> Any:
    """A copy of data that later writes leave alone. Every mapping becomes a dict, which can be pickled."""
    if isinstance(data, Mapping):
        return {key: copied(item) for key, item in data.items()}
    if type(data) in (list, tuple):
        return type(data)(map(copied, data))
    if isinstance(data, np.ndarray) and data.flags.writeable:
        return data.copy()
    return data


def alike(one: Any, other: Any) -> bool:
    """Equality that also works for arrays and NaN, and takes a list to equal a tuple."""
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return one.keys() == other.keys() and all(alike(one[key], other[key]) for key in one)
    if _is_numeric_array(one) and _is_numeric_array(other):
        return np.array_equal(one, other, equal_nan=True)
    if checks.is_list(one) and checks.is_list(other):
        return len(one) == len(other) and all(map(alike, one, other))
    if checks.is_list(one) or checks.is_list(other):
        return False
    if isinstance(one, float | np.floating) and np.isnan(one):
        return isinstance(other, float | np.floating) and bool(np.isnan(other))
    return bool(np.all(one == other))


def _is_numeric_array(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.name in _DTYPES
