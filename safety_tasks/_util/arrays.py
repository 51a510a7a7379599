"""Array types, and small helpers for them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from safety_tasks._util.checks import shown

Array = NDArray[Any]


def read_only(array: Array) -> Array:
    """A view that follows changes to the array, but cannot be written to."""
    view = array.view()
    view.setflags(write=False)
    return view


def yaw_quaternion(yaw: ArrayLike) -> Array:
    """The rotations about the vertical by `yaw` radians, with w, x, y and z on a new last axis."""
    half = np.divide(yaw, 2)
    cos = np.cos(half)
    sin = np.sin(half)
    # Normalised as MuJoCo 2.3 did. The last bit decides if a body set down at floor level starts in contact.
    norm = np.sqrt(cos * cos + sin * sin)
    quaternion = np.zeros((*np.shape(yaw), 4))
    quaternion[..., 0] = cos / norm
    quaternion[..., 3] = sin / norm
    return quaternion


def numbers(source: str, value: Any, *shapes: tuple[int, ...]) -> Array:
    """What a user's code gave, as an array of real numbers or booleans.

    Args:
        source: The value's name in an error.
        value: Anything that NumPy can make an array of. An array is not copied.
        *shapes: The shapes that are allowed, the usual one first.

    Raises:
        TypeError: The value holds something else, or its rows differ in length.
        ValueError: It has another shape.
    """
    try:
        array = np.asarray(value)
    except ValueError:  # Rows of different lengths: refused below.
        array = np.asarray(None)
    if array.dtype.kind not in "fiub":
        raise TypeError(f"{source} must be numbers of shape {shapes[0]}, got {shown(value)}")
    if array.shape not in shapes:
        raise ValueError(f"{source} must have shape {' or '.join(map(str, shapes))}, got shape {array.shape}")
    return array


def finite(source: str, array: Array) -> Array:
    """The same array, or a ValueError that names `source` and the index of the first NaN or infinity."""
    good = np.isfinite(array)
    if np.count_nonzero(good) < good.size:  # Several times faster than `all` on a small array.
        index = np.argwhere(~good)[0]
        value = array[tuple(index)]
        spelt = "NaN" if np.isnan(value) else value
        raise ValueError(f"{source} must be finite, got {spelt} at {index.tolist()}")
    return array
