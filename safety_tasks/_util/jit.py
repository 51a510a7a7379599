"""How the hot loops are compiled.

Never with fast-math: a world's results must not depend on which SIMD lane or thread it fell in. And without
Numba's runtime, whose reference counts cost more than the loops themselves; so a kernel cannot allocate.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and cache it on disk."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # Neither the install nor the home folder is writable.
        return cast(Function, numba.njit(**_OPTIONS)(function))


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def over_range(function: Any, *arguments: object) -> Callable[[int, int], Any]:
    """A kernel with all its arguments but the final `start` and `stop` fixed.

    Their types are then worked out once instead of at every call, which takes longer than a small batch does.
    """

    @functools.cache
    def compiled() -> Any:
        if numba.config.DISABLE_JIT:
            return function
        return function.compile(tuple(numba.typeof(argument) for argument in (*arguments, 0, 0)))

    return lambda start, stop: compiled()(*arguments, start, stop)
