"""Vectors as tuples, which kernels keep in registers."""

from typing import Any

from safety_tasks._util import Array, helper

Vector = tuple[Any, Any, Any]
"""Three floats, all of single or all of double precision."""

Axes = tuple[Vector, Vector, Vector]
"""The x, y and z axes of a frame."""


@helper
def dot(a: Vector, b: Vector) -> Any:
    """The scalar product."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def cross(a: Vector, b: Vector) -> Vector:
    """The vector product."""
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@helper
def moved(start: Vector, way: Vector, times: Any) -> Vector:
    """`start + times * way`."""
    return start[0] + times * way[0], start[1] + times * way[1], start[2] + times * way[2]


@helper
def along(axes: Axes, vector: Vector) -> Vector:
    """A vector's components along these axes."""
    return dot(axes[0], vector), dot(axes[1], vector), dot(axes[2], vector)


@helper
def vector_at(values: Array, first: int, stride: int) -> Vector:
    """Three entries of a flat array."""
    return values[first], values[first + stride], values[first + 2 * stride]
