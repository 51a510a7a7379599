"""An obstacle's `ctx.memory` as bytes, so that saved states hold it without pickle."""

import json
from typing import Any

import numpy as np

from safety_tasks._util import checks

_CONTAINERS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}


def encode(memory: dict[Any, Any]) -> bytes:
    """The memory as JSON, or no bytes if it is empty. Raises TypeError for a value that JSON cannot carry."""
    return json.dumps(_tagged(memory)).encode() if memory else b""


def decode(data: bytes) -> dict[Any, Any]:
    """The memory that `encode` was given."""
    memory = _untagged(json.loads(data)) if data else {}
    return dict(checks.mapping("an obstacle's memory", memory))


def check(data: bytes) -> None:
    """Raise a ValueError if a saved memory cannot be decoded."""
    try:
        decode(data)
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
        raise ValueError("the state is damaged: its 'obstacles.memory' cannot be read") from None


def _tagged(value: Any) -> Any:
    """The value as JSON data, in which each container is a pair of its type's name and its items."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
        return ["array", [value.dtype.name, value.shape, value.ravel().tolist()]]
    if type(value) is dict:  # A subclass would come back as its base.
        return ["dict", [[_tagged(key), _tagged(item)] for key, item in value.items()]]
    if type(value) in _CONTAINERS.values():
        items = [_tagged(item) for item in value]
        return [type(value).__name__, items if isinstance(value, list | tuple) else sorted(items, key=repr)]
    allowed = "numbers, text, arrays, and plain lists, tuples, sets and dicts"
    raise TypeError(f"ctx.memory may hold {allowed}; not {checks.shown(value)}")


def _untagged(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    tag, items = value
    if tag == "array":
        dtype, shape, numbers = items
        if np.dtype(dtype).kind not in "fiub":
            raise ValueError(f"an array cannot be of {checks.shown(dtype)}")
        return np.array(numbers, dtype).reshape(shape)
    if tag == "dict":
        return {_untagged(key): _untagged(item) for key, item in items}
    return _CONTAINERS[tag](map(_untagged, items))
