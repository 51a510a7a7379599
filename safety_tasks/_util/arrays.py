"""Array types, and small helpers for them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from safety_tasks._util.checks import shown

Array = NDArray[Any]


def read_only(array: Array) -> Array:
    """A live view that refuses writes."""
    view = array.view()
    view.setflags(write=False)
    return view


def yaw_quaternion(yaw: ArrayLike) -> Array:
    """w, x, y and z on a new last axis."""
    half = np.divide(yaw, 2)
    c, s, quaternion = np.cos(half), np.sin(half), np.zeros((*np.shape(yaw), 4))
    # Normalised as MuJoCo 2.3 did. The last bit decides if a body set down at floor level starts in contact.
    norm = np.sqrt(c * c + s * s)
    quaternion[..., 0], quaternion[..., 3] = c / norm, s / norm
    return quaternion


def numbers(source: str, value: Any, *shapes: tuple[int, ...]) -> Array:
    """What a user's code gave, as an array of real numbers or booleans in one of the shapes."""
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.asarray(None)
    if array.dtype.kind not in "fiub":
        raise TypeError(f"{source} must be numbers of shape {shapes[0]}, got {shown(value)}")
    if array.shape not in shapes:
        raise ValueError(f"{source} must have shape {' or '.join(map(str, shapes))}, got shape {array.shape}")
    return array


def finite(source: str, array: Array) -> Array:
    good = np.isfinite(array)
    if np.count_nonzero(good) < good.size:  # Several times faster than `all` on a small array.
        index = np.argwhere(~good)[0]
        value = array[tuple(index)]
        raise ValueError(
            f"{source} must be finite, got {'NaN' if np.isnan(value) else value} at {index.tolist()}"
        )
    return array
