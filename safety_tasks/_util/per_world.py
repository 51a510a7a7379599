"""A number that differs from world to world, in code that was written for one number."""

from typing import Any

import numpy as np


class PerWorld(np.ndarray):
    """A value for each of N worlds, which broadcasts along the first axis of others instead of the last.

    So in `cost * (distance <= size).sum(axis=-1)`, `size` meets (N, num) and `cost` meets (N,).
    Its shape, (N,) or (N, 1), matters only to functions that make an ordinary array of it, such as `np.full`.
    """

    def _not_in_place(self, other: Any) -> Any:
        """As for a number, `reach *= 2` gives the name a new value, and leaves the old one as it is."""
        return NotImplemented

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ifloordiv__ = __imod__ = __ipow__ = _not_in_place

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        if "out" in keywords:
            keywords["out"] = tuple(map(_plain, keywords["out"]))
        if method != "__call__":
            return getattr(ufunc, method)(*map(_plain, inputs), **keywords)
        return _called(ufunc, inputs, keywords)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        if function in _BROADCASTING and len(arguments) > 1:
            return _called(function, arguments, keywords)
        if function is np.select:
            return _selected(*arguments, **keywords)
        return super().__array_function__(function, types, arguments, keywords)

    def __getitem__(self, index: Any) -> Any:
        """Whoever indexes it knows that it is an array, and gets an ordinary one."""
        return np.asarray(self)[index]


# They broadcast their arguments as a ufunc does. `np.full_like` calls `np.copyto`.
_BROADCASTING = (np.where, np.copyto)


def as_column(value: Any) -> Any:
    """A `PerWorld` as an ordinary array of shape (N, 1). Anything else is left as it is."""
    return np.asarray(value).reshape(-1, 1) if isinstance(value, PerWorld) else value


def _plain(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, PerWorld) else value


def _called(function: Any, inputs: Any, keywords: Any) -> Any:
    """The result is a `PerWorld` too, if it comes from nothing but such values and single numbers."""
    others = max((np.ndim(value) for value in inputs if not isinstance(value, PerWorld)), default=0)
    axes = others or max(map(np.ndim, inputs))
    shape = (-1, *[1] * (axes - 1))
    aligned = [np.asarray(value).reshape(shape) if isinstance(value, PerWorld) else value for value in inputs]
    result = function(*aligned, **keywords)
    return result.view(PerWorld) if not others and isinstance(result, np.ndarray) else result


def _selected(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    """`np.select`, by way of `np.where`."""
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = np.where(condition, choice, default)
    return default
