"""Arrays and numbers whose `//` does not round.

PGTG's velocities are whole cells a step, so its plug-ins halve them with `// 2`. Ours are metres a second,
where rounding down would turn a drift of -0.01 into a kick of -1.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin as Operators

# Their results are still velocities, as in `3 * v // 4`. An angle or a comparison is a plain value.
_KEEP_THE_UNIT = {
    np.add,
    np.subtract,
    np.multiply,
    np.divide,
    np.negative,
    np.positive,
    np.absolute,
    np.fabs,
    np.minimum,
    np.maximum,
    np.matmul,
}


def unrounded(value: Any) -> Any:
    """A view of an array of floats, or a float, whose `//` does not round. Anything else is left as it is."""
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        return value.view(UnroundedArray)
    if isinstance(value, float):
        return UnroundedFloat(value)
    return value


def _plain(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, UnroundedArray | UnroundedFloat) else value


def _call_ufunc(self: object, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
    """NumPy's `__array_ufunc__`, through which operators and functions such as `np.floor_divide` go."""
    operands = [_plain(value) for value in inputs]
    # A divisor below 1 slows nothing down: `speed // 0.25` counts bands of speed, and still does.
    if ufunc is np.floor_divide and method == "__call__" and np.all(np.abs(operands[1]) >= 1):
        ufunc = np.divide
    if "out" in keywords:
        keywords["out"] = tuple(_plain(array) for array in keywords["out"])
    result = getattr(ufunc, method)(*operands, **keywords)
    if ufunc in _KEEP_THE_UNIT or ufunc.__name__ == "clip":
        return unrounded(result)
    return result


class UnroundedArray(np.ndarray):
    """An array on which `// n` is `/ n`, as it is on its components and on multiples of it."""

    __array_ufunc__ = _call_ufunc

    def __getitem__(self, index: Any) -> Any:
        return unrounded(np.asarray(self)[index])

    def __iter__(self) -> Iterator[Any]:
        return map(unrounded, np.asarray(self))

    def item(self, *index: Any) -> Any:
        return unrounded(np.asarray(self).item(*index))

    def tolist(self) -> Any:
        if self.ndim == 1 and self.dtype.kind == "f":
            return list(self)
        return np.asarray(self).tolist()

    def __repr__(self) -> str:
        return repr(np.asarray(self))


class UnroundedFloat(np.float64):
    """One component of an `UnroundedArray`."""

    __array_ufunc__ = _call_ufunc

    # NumPy's scalars do their own arithmetic, unless it is sent through the ufuncs.
    __add__ = Operators.__add__
    __radd__ = Operators.__radd__
    __sub__ = Operators.__sub__
    __rsub__ = Operators.__rsub__
    __mul__ = Operators.__mul__
    __rmul__ = Operators.__rmul__
    __truediv__ = Operators.__truediv__
    __floordiv__ = Operators.__floordiv__
    __neg__ = Operators.__neg__
    __abs__ = Operators.__abs__

    def __repr__(self) -> str:
        return repr(float(self))
