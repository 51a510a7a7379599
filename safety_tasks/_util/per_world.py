"""A number that differs from world to world, in code that was written for one number."""

from typing import Any

import numpy as np


class PerWorld(np.ndarray):
    """An array of shape (N,) that broadcasts along the first axis of others, instead of along the last.

    So in `cost * (distance <= size).sum(axis=-1)`, `size` meets (N, num) and `cost` meets (N,).
    """

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        if "out" in keywords:
            keywords["out"] = tuple(map(_plain, keywords["out"]))
        if method != "__call__":
            return getattr(ufunc, method)(*map(_plain, inputs), **keywords)
        return _called(ufunc, inputs, keywords)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        if function is np.where and len(arguments) == 3:
            return _called(function, arguments, keywords)
        return super().__array_function__(function, types, arguments, keywords)

    def __getitem__(self, index: Any) -> Any:
        """Whoever indexes it knows that it is an array, and gets an ordinary one."""
        return np.asarray(self)[index]


def as_column(value: Any) -> Any:
    """A `PerWorld` as an ordinary array of shape (N, 1). Anything else is left as it is."""
    return value[:, None] if isinstance(value, PerWorld) else value


def _plain(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, PerWorld) else value


def _called(function: Any, inputs: Any, keywords: Any) -> Any:
    """The result is a `PerWorld` too, if it comes from nothing but such values and single numbers."""
    axes = max((np.ndim(value) for value in inputs if not isinstance(value, PerWorld)), default=0)
    shape = (-1, *[1] * (axes - 1))
    aligned = [np.asarray(value).reshape(shape) if isinstance(value, PerWorld) else value for value in inputs]
    result = function(*aligned, **keywords)
    return result.view(PerWorld) if not axes and isinstance(result, np.ndarray) else result
