"""Checking outlines, and cutting them into convex pieces."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from safety_tasks._util import checks

Point = Sequence[float]

MAX_CORNERS = 1000
# Finer detail than this (metres) makes pieces too thin for MuJoCo to take a hull of.
_FINEST = 1e-5


def checked_list(field: str, value: object, check: Callable[[str, object], object]) -> tuple[object, ...]:
    """A list of lines or of polygons, each checked by `line` or by `outline`."""
    return tuple(check(f"{field}[{i}]", points) for i, points in enumerate(checks.items(field, value)))


def line(field: str, value: object) -> tuple[Point, ...]:
    """Checked points, without repeats in a row."""
    rows = checks.items(field, value)
    if len(rows) > MAX_CORNERS:
        raise ValueError(f"{field} has {len(rows)} points; at most {MAX_CORNERS} are allowed")
    points: list[Point] = []
    for row in rows:
        point = checks.vector(f"each point of {field}", row, "[x, y]", 2)
        if not points or math.dist(point, points[-1]) > _FINEST:
            points.append(point)
    if len(points) < 2:
        raise ValueError(f"{field} needs at least 2 distinct points, got {checks.shown(value)}")
    return tuple(points)


def outline(field: str, value: object) -> tuple[Point, ...]:
    """The checked corners of a simple polygon, in either winding, closed or not."""
    points = line(field, value)
    corners = _true_corners(points)
    if len(corners) < 3:
        raise ValueError(f"{field} encloses no area: it needs 3 corners that are not in line")
    if _crosses_itself(corners):
        raise ValueError(f"{field} crosses or touches itself; split it into several polygons")
    return points


def convex_pieces(points: Sequence[Point]) -> list[list[Point]]:
    """Convex polygons that tile a simple one: its triangles, merged wherever that stays convex."""
    corners = _true_corners(points)
    signed_area = sum(_turn(corners[0], corners[i - 1], corners[i]) for i in range(len(corners)))
    if signed_area < 0:
        corners.reverse()
    pieces: list[list[Point]] = []
    for piece in _triangles(corners):
        # A triangle can only border pieces that were clipped before it.
        for other in pieces.copy():
            if merged := _convex_union(piece, other):
                pieces.remove(other)
                piece = merged
        pieces.append(piece)
    return [piece for piece in map(_true_corners, pieces) if len(piece) >= 3]


def _turn(a: Any, b: Any, c: Any) -> Any:
    """Twice the area of a triangle, positive if it runs anticlockwise. A corner's x and y may be arrays."""
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])


def _true_corners(points: Sequence[Point]) -> list[Point]:
    """The points at which the outline really bends."""
    corners = list(points)
    before = None
    while before != len(corners):
        before = len(corners)
        for index in reversed(range(before)):
            if len(corners) < 3:
                return corners
            a, b, c = corners[index - 1], corners[index], corners[(index + 1) % len(corners)]
            if abs(_turn(a, b, c)) <= _FINEST * max(math.dist(a, b), math.dist(b, c), math.dist(a, c)):
                del corners[index]
    return corners


def _crosses_itself(corners: Sequence[Point]) -> bool:
    start = np.array(corners)
    end = np.roll(start, -1, axis=0)
    # Element [i, j] is positive where that end of edge j lies to the left of edge i.
    side_of_start = _turn(start.T[..., None], end.T[..., None], start.T)
    side_of_end = _turn(start.T[..., None], end.T[..., None], end.T)
    straddles = side_of_start * side_of_end <= 0
    overlaps = (np.minimum(start, end)[:, None] <= np.maximum(start, end)[None]).all(axis=-1)
    meets = np.triu(straddles & straddles.T & overlaps & overlaps.T, k=2)
    meets[0, -1] = False  # The last edge ends where the first begins.
    return bool(meets.any())


def _triangles(corners: Sequence[Point]) -> list[list[Point]]:
    """Cut an anticlockwise polygon into triangles, by ear clipping."""
    remaining = list(corners)
    triangles = []
    index = misses = 0
    while len(remaining) > 3 and misses <= len(remaining):
        index %= len(remaining)
        ear = [remaining[index - 1], remaining[index], remaining[(index + 1) % len(remaining)]]
        if _turn(*ear) > 0 and not any(_is_inside(point, *ear) for point in remaining if point not in ear):
            triangles.append(ear)
            del remaining[index]
            misses = 0
        else:
            index += 1
            misses += 1
    return [*triangles, remaining]


def _is_inside(point: Point, a: Point, b: Point, c: Point) -> bool:
    return _turn(a, b, point) >= 0 and _turn(b, c, point) >= 0 and _turn(c, a, point) >= -1e-12


def _convex_union(first: list[Point], second: list[Point]) -> list[Point] | None:
    """Two anticlockwise pieces as one, if they share an edge and the result is convex."""
    for i, corner in enumerate(first):
        if corner in second:
            j = second.index(corner)
            if second[(j + 1) % len(second)] == first[i - 1]:
                union = first[i:] + first[:i] + (second[j:] + second[:j])[2:]
                turns = (_turn(union[k - 2], union[k - 1], union[k]) for k in range(len(union)))
                return union if min(turns) >= 0 else None
    return None
