"""The distance between two of MuJoCo's spheres, capsules, boxes and cylinders.

Each is a core that is grown by a radius: a point, a line, a box or a cylinder. From a point there is a
formula. The rest is Gilbert, Johnson and Keerthi's search for the least difference between two points.
"""

import math
from typing import Any, NamedTuple

import mujoco
import numpy as np

from safety_tasks._util import Array, helper
from safety_tasks._util.lanes import in_lanes, record, where
from safety_tasks._util.vectors import (
    Axes,
    Vector,
    along,
    cross,
    dot,
    minus,
    moved,
    placed,
    scaled,
    vector_at,
)
from safety_tasks.physics.algebra import clipped, length

SIZES = record(half_sides=(float, 3), disc=float, radius=float)
"""A core is a box that is widened by a disc in its xy plane."""

_TOLERANCE = 1e-10  # Metres.
_MOST_ITERATIONS = 50  # Boxes take about four, and cylinders up to twenty.
_FLATTEST = 1e-12  # The squared sine of the sharpest angle of a triangle whose normal can be trusted.


def sizes_of(kind: int, size: Array) -> tuple | None:
    """The `SIZES` of a geom with this `geom_type` and `geom_size`. None if it has another shape."""
    x, y, z = size
    sizes = {
        "mjGEOM_SPHERE": ((0, 0, 0), 0, x),
        "mjGEOM_CAPSULE": ((0, 0, y), 0, x),
        "mjGEOM_CYLINDER": ((0, 0, y), x, 0),
        "mjGEOM_BOX": ((x, y, z), 0, 0),
    }
    return sizes.get(mujoco.mjtGeom(kind).name)


@in_lanes
def bound_distance(result: Any, first: Any, first_frame: Any, second: Any, second_frame: Any) -> None:
    """Find a lower bound on the metres between two shapes, which is exact if the first is a sphere.

    It is NaN if the first one's centre is in the other's core.
    """
    centre = (first_frame.position - second_frame.position) @ second_frame.rotation
    away = centre - [
        clipped(x, half * np.array([-1, 1])) for x, half in zip(centre, second.half_sides, strict=True)
    ]
    across = length(away[:2])
    away[:2] *= where(across > second.disc, 1 - second.disc / across, 0)
    between = length(away)
    direction = second_frame.rotation @ away @ first_frame.rotation * (1 / between)
    reach = abs(direction) @ first.half_sides + first.disc * length(direction[:2])
    result.value = between - reach - first.radius - second.radius


@helper
def search_distance(
    first: Any, first_frame: Any, second: Any, second_frame: Any, lane: int, enough: float
) -> float:
    """The metres between two shapes in one lane, or any lower bound above `enough`.

    It is NaN if the cores overlap, or the search does not end.
    """
    radii = first.radius + second.radius
    between = _search(_core(first, first_frame, lane), _core(second, second_frame, lane), enough + radii)
    return between - radii if between > 0 else math.nan


class _Core(NamedTuple):
    half_sides: Vector
    disc: float
    centre: Vector
    axes: Axes


@helper
def _core(sizes: Any, frame: Any, lane: int) -> _Core:
    rotation = frame.rotation[:, :, lane]
    axes = vector_at(rotation[:, 0], 0, 1), vector_at(rotation[:, 1], 0, 1), vector_at(rotation[:, 2], 0, 1)
    return _Core(
        vector_at(sizes.half_sides, 0, 1), sizes.disc, vector_at(frame.position[:, lane], 0, 1), axes
    )


@helper
def _furthest(core: _Core, direction: Vector) -> Vector:
    """The point of a core that lies furthest in a direction."""
    x, y, z = along(core.axes, direction)
    outwards = core.disc / math.sqrt(x * x + y * y) if core.disc and x * x + y * y > 0 else 0.0
    corner = (
        math.copysign(core.half_sides[0], x) + outwards * x,
        math.copysign(core.half_sides[1], y) + outwards * y,
        math.copysign(core.half_sides[2], z),
    )
    return placed(core.centre, core.axes, corner)


@helper
def _search(first: _Core, second: _Core, enough: float) -> float:
    """Keep a triangle of differences between the cores' points, and move it towards zero."""
    nearest = a = b = c = minus(first.centre, second.centre)
    at_most = math.sqrt(dot(nearest, nearest))
    for _ in range(_MOST_ITERATIONS):
        new = minus(_furthest(first, scaled(nearest, -1.0)), _furthest(second, nearest))
        at_least = dot(new, nearest) / at_most
        if at_least > min(enough, at_most - _TOLERANCE):
            return at_least
        without_a = _nearest_on_triangle(new, b, c)
        without_b = _nearest_on_triangle(new, a, c)
        without_c = _nearest_on_triangle(new, a, b)
        nearest = _shorter(without_a, _shorter(without_b, without_c))
        if nearest == without_a:
            a, b, c = b, c, new
        elif nearest == without_b:
            b, c = c, new
        else:
            c = new
        at_most = math.sqrt(dot(nearest, nearest))
    return math.nan


@helper
def _shorter(a: Vector, b: Vector) -> Vector:
    return a if dot(a, a) <= dot(b, b) else b


@helper
def _nearest_on_edge(a: Vector, b: Vector) -> Vector:
    way = minus(b, a)
    progress, whole = -dot(a, way), dot(way, way)
    if progress <= 0:
        return a
    return b if progress >= whole else moved(a, way, progress / whole)


@helper
def _nearest_on_triangle(new: Vector, a: Vector, b: Vector) -> Vector:
    """Its point nearest to zero. The edge from a to b is left out, since the search has been there."""
    to_a, to_b = minus(a, new), minus(b, new)
    normal = cross(to_a, to_b)
    size = dot(normal, normal)
    if size > _FLATTEST * dot(to_a, to_a) * dot(to_b, to_b):
        weight_of_a = dot(cross(to_b, new), normal)
        weight_of_b = dot(cross(new, to_a), normal)
        if weight_of_a >= 0 and weight_of_b >= 0 and weight_of_a + weight_of_b <= size:
            return scaled(normal, dot(new, normal) / size)
    return _shorter(_nearest_on_edge(new, a), _nearest_on_edge(new, b))
