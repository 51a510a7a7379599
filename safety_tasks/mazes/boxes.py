"""The worlds' tile maps as boxes, for pictures and for MJCF."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from safety_tasks._util import Array
from safety_tasks.geoms import Geom
from safety_tasks.maps.masks import Mask, cells_of
from safety_tasks.maps.tiles import ROAD, SIDES, STEPS, TILE, exit_line
from safety_tasks.mazes import grid
from safety_tasks.mazes.kinds_in_play import KindInPlay
from safety_tasks.mazes.lights import PHASE_COLORS
from safety_tasks.rendering.boxes import PRIMITIVE, Boxes
from safety_tasks.simulation import Worlds

LINE_NAMES = ("goal_line", "subgoal_lines")
"""The first segments of the paint. Those of the kinds of obstacle follow."""

_PAINT_THICKNESS = 0.004  # In metres.
_SUBGOAL_RGBA = (0.8, 0.72, 0.93, 1.0)  # Not green, which a traffic light is.
_GOAL_RGBA = (0.5, 0.25, 0.8, 1.0)

_Rectangle = tuple[int, int, int, int]
"""Left, top, right and bottom, in cells."""


class _Table(NamedTuple):
    """A list of rectangles for each number from 0, with the lists joined."""

    rectangles: Array
    starts: Array


def map_boxes(
    map_grid: grid.Grid,
    worlds: Worlds,
    tiles_around: int,
    geom: Geom,
    kinds: Sequence[KindInPlay],
    masks: tuple[Mask, ...],
    lights: Array,
) -> Boxes:
    """The map near the robot in each world. `geom` is the walls', and `lights` the lights' phases, (N,)."""
    width, height, _ = map_grid
    place = worlds.arrays["map.place"]
    near_rows = np.abs(np.arange(height) - place[:, grid.ROW, None]) <= tiles_around
    near_columns = np.abs(np.arange(width) - place[:, grid.COLUMN, None]) <= tiles_around
    world, y, x = np.nonzero(near_rows[:, :, None] & near_columns[:, None, :])
    exits, kind, mask, hops, onward, has_subgoal = worlds.arrays["map.tiles"][world, y, x].T.astype(int)

    def laid(table: _Table, keys: Array, present: Array | bool, thickness: float) -> tuple[Array, Array]:
        """The boxes of each tile's list of rectangles, and the tile of each box."""
        counts = np.diff(table.starts)[keys] * present
        tile = np.repeat(np.arange(len(keys)), counts)
        place_in_list = np.arange(len(tile)) - (counts.cumsum() - counts)[tile]
        cells = table.rectangles[table.starts[keys][tile] + place_in_list]
        boxes = _in_metres(map_grid, cells, TILE * x[tile], TILE * y[tile], thickness)
        boxes["world"] = world[tile]
        return boxes, tile

    borders = (y == 0) + 2 * (x == width - 1) + 4 * (y == height - 1) + 8 * (x == 0)
    walls, _ = laid(_walls(), len(ROAD) * borders + exits, True, 2 * geom.size)
    walls["rgba"] = geom.rgba

    covered, tile = laid(_covered(masks), len(cells_of(masks)) * exits + mask, kind >= 0, _PAINT_THICKNESS)
    covered["rgba"] = _colours(kinds)[kind[tile], lights[world[tile]]]
    covered["segment"] = len(LINE_NAMES) + kind[tile]

    lines, tile = laid(_lines(), onward, (has_subgoal > 0) | (hops == 0), 2 * _PAINT_THICKNESS)
    lines["segment"] = hops[tile] != 0
    lines["rgba"] = np.array([_GOAL_RGBA, _SUBGOAL_RGBA])[lines["segment"]]
    return Boxes(np.concatenate([covered, lines]), walls)


def _in_metres(map_grid: grid.Grid, cells: Array, i: Array, j: Array, thickness: float) -> Array:
    """Records of `PRIMITIVE` that stand on the floor, from rectangles that are measured from cells (i, j)."""
    left, top, right, bottom = cells.T
    half_width, half_height = map_grid.half_extent
    boxes = np.zeros(len(cells), PRIMITIVE)
    centre, size = boxes["centre"].T, boxes["size"].T
    centre[0] = (i + (left + right) / 2) * map_grid.cell - half_width
    centre[1] = half_height - (j + (top + bottom) / 2) * map_grid.cell
    size[0] = (right - left) / 2 * map_grid.cell
    size[1] = (bottom - top) / 2 * map_grid.cell
    centre[2] = size[2] = thickness / 2
    return boxes


def _colours(kinds: Sequence[KindInPlay]) -> Array:
    """The RGBA of each kind in each phase of the lights, (kinds, phases, 4)."""
    colours = np.ones((len(kinds), len(PHASE_COLORS), 4))
    for colour, kind in zip(colours, kinds, strict=True):
        colour[:, :3] = np.divide(kind.factory.color if kind.factory.function else PHASE_COLORS, 255)
    return colours


def _table(lists: Sequence[list[_Rectangle]]) -> _Table:
    rectangles = np.array([rectangle for each in lists for rectangle in each])
    return _Table(rectangles, np.cumsum([0, *map(len, lists)]))


@functools.cache
def _walls() -> _Table:
    """By the sides that face out of the map, then by the exits. Both are a bit for each of `SIDES`."""
    inner = [_rectangles(~road) for road in ROAD]
    borders = [tuple(side for bit, side in enumerate(SIDES) if bits >> bit & 1) for bits in range(len(ROAD))]
    return _table([walls + outer for outer in map(_outer_walls, borders) for walls in inner])


@functools.lru_cache(32)
def _covered(own: tuple[Mask, ...]) -> _Table:
    """By the exits, then by the mask, of which the user's own come last."""
    return _table([_rectangles(road & mask) for road in ROAD for mask in cells_of(own)])


@functools.cache
def _lines() -> _Table:
    """By the side."""
    lines = [exit_line(0, 0, side) for side in SIDES]
    return _table([[(left, top, right + 1, bottom + 1)] for (left, top), _, (right, bottom) in lines])


def _outer_walls(sides: tuple[str, ...]) -> list[_Rectangle]:
    """A strip one cell thick beyond each of these sides, and its corner with the next."""
    strips = []
    for name in sides:
        side = SIDES.index(name)
        along, following = np.array(STEPS[side]), np.array(STEPS[(side + 1) % 4])
        further = 5.5 if SIDES[(side + 1) % 4] in sides else 4.5
        ends = np.sort([4.5 * (along - following), 5.5 * along + further * following], axis=0) + 4.5
        strips.append(tuple(ends.ravel().astype(int)))
    return strips


def _rectangles(cells: Array) -> list[_Rectangle]:
    """Left, top, right and bottom of rectangles that cover the cells, and do not overlap."""
    left_over = cells.copy()
    found = []
    for top, left in np.argwhere(cells).tolist():
        if left_over[top, left]:
            right = left + int(np.append(left_over[top, left:], False).argmin())
            bottom = top + int(np.append(left_over[top:, left:right].all(axis=1), False).argmin())
            left_over[top:bottom, left:right] = False
            found.append((left, top, right, bottom))
    return found
