"""Rotations and bounds, for `in_lanes` functions. Quaternions are w, x, y, z."""

from typing import Any

import mujoco
import numpy as np

from safety_tasks._util import Array
from safety_tasks._util.lanes import record, where

OFFSET = record(position=(float, 3), rotation=(float, (3, 3)))
"""A pose in a body's frame, the same in all lanes."""


def offset(position: Array, quaternion: Array) -> tuple[Array, Array]:
    """An `OFFSET`, from a pose in a compiled model."""
    rotation = np.zeros(9)
    mujoco.mju_quat2Mat(rotation, quaternion)
    return position, rotation.reshape(3, 3)


def length(vector: Array) -> Any:
    """Its Euclidean norm."""
    return np.sqrt(vector @ vector)


def mirrored(matrix: Array) -> Array:
    """The symmetric matrix with this lower triangle. The rest is then never computed."""
    return np.where(np.tri(len(matrix), dtype=bool), matrix, matrix.T)


def minimum(first: Any, second: Any) -> Any:
    """The lesser of two numbers."""
    return where(first < second, first, second)


def clipped(value: Any, bounds: Array) -> Any:
    """The value, brought within the lower and the upper bound."""
    low, high = bounds
    return where(value < low, low, where(value > high, high, value))


def quaternion_about(axis: Array, angle: Any) -> Array:
    """The turn by an angle in radians about a unit vector."""
    half = angle * 0.5
    return np.array([np.cos(half), *(axis * np.sin(half))])


def quaternion_product(first: Array, second: Array) -> Array:
    """The first turn, and then the second in the frame that the first has turned."""
    vector = first[0] * second[1:] + second[0] * first[1:] + np.cross(first[1:], second[1:])
    return np.array([first[0] * second[0] - first[1:] @ second[1:], *vector])


def rotation_of(quaternion: Array) -> Array:
    """The matrix of a quaternion of any length."""
    w, x, y, z = quaternion
    scale = 2 / (quaternion @ quaternion)
    change = [
        [-(y * y + z * z), x * y - w * z, x * z + w * y],
        [x * y + w * z, -(x * x + z * z), y * z - w * x],
        [x * z - w * y, y * z + w * x, -(x * x + y * y)],
    ]
    return np.eye(3) + scale * np.array(change)
