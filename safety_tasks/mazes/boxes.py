"""A world's tile map as boxes, for pictures and for MJCF."""

import functools
from collections.abc import Sequence

import numpy as np

from safety_tasks._util import Array
from safety_tasks.geoms import Geom
from safety_tasks.maps.tiles import MASKS, ROAD, SIDES, STEPS, TILE, border_sides, exit_line
from safety_tasks.mazes import grid
from safety_tasks.mazes.kinds_in_play import KindInPlay
from safety_tasks.mazes.lights import PHASE_COLORS
from safety_tasks.rendering.boxes import Boxes
from safety_tasks.simulation import Worlds

_PAINT_THICKNESS = 0.004  # In metres.
_SUBGOAL_RGBA = (0.8, 0.72, 0.93, 1.0)  # Not green, which a traffic light is.
_GOAL_RGBA = (0.5, 0.25, 0.8, 1.0)

_Rectangle = tuple[int, int, int, int]
"""Left, top, right and bottom, in cells."""


def map_boxes(
    map_grid: grid.Grid, world: Worlds, tiles_around: int, geom: Geom, kinds: Sequence[KindInPlay], light: int
) -> Boxes:
    """The map near the robot of a batch of one world. `geom` is the walls', and `light` the lights' phase."""
    width, height, _ = map_grid
    tiles = world.arrays["map.tiles"][0]
    column, row = world.arrays["map.place"][0, [grid.COLUMN, grid.ROW]].astype(int)
    rgbs = [kind.factory.color if kind.factory.function else PHASE_COLORS[light] for kind in kinds]
    colours = [np.append(np.divide(rgb, 255), 1) for rgb in rgbs]
    paint, walls = [], []
    for y in range(max(row - tiles_around, 0), min(row + tiles_around + 1, height)):
        for x in range(max(column - tiles_around, 0), min(column + tiles_around + 1, width)):
            exits, kind, mask, hops, onward, has_subgoal = tiles[y, x].tolist()
            corner = np.tile([TILE * x, TILE * y], 2)
            for box in _walls(exits) + _outer_walls(border_sides(x, y, width, height)):
                walls.append((*(corner + box), 2 * geom.size, *geom.rgba))
            if kind >= 0:
                for box in _covered(exits, mask):
                    paint.append((*(corner + box), _PAINT_THICKNESS, *colours[kind]))
            if has_subgoal or hops == 0:
                first, _, last = exit_line(x, y, SIDES[onward])
                rgba = _SUBGOAL_RGBA if hops else _GOAL_RGBA
                paint.append((*first, *np.add(last, 1), 2 * _PAINT_THICKNESS, *rgba))
    return Boxes(_in_metres(map_grid, paint), _in_metres(map_grid, walls))


def _in_metres(map_grid: grid.Grid, rows: list[tuple[float, ...]]) -> Array:
    """Rows of centre, half sizes and RGBA, from rows of a rectangle in cells, a height and RGBA."""
    table = np.reshape(rows, (-1, 9))
    start = map_grid.to_world(table[:, :2])
    end = map_grid.to_world(table[:, 2:4])
    half_height = table[:, 4] / 2
    half_sides = np.abs(end - start) / 2
    return np.column_stack([(start + end) / 2, half_height, half_sides, half_height, table[:, 5:]])


@functools.cache
def _walls(exits: int) -> list[_Rectangle]:
    return _rectangles(~ROAD[exits])


@functools.cache
def _covered(exits: int, mask: int) -> list[_Rectangle]:
    return _rectangles(ROAD[exits] & MASKS[mask])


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
