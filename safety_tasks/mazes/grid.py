"""Tile maps in world coordinates: where the robot is on its road, and which walls are near it.

A map is centred on the origin, with north along +y. Kernels work in cells from its north-west corner, with
`i` growing eastwards and `j` southwards.
"""

import math
from typing import NamedTuple

import numpy as np

from safety_tasks._util.arrays import Array
from safety_tasks._util.jit import helper, kernel
from safety_tasks.maps.tiles import MASKS, ROAD, STEPS, TILE
from safety_tasks.tasks import Task

# What a world keeps for each tile. HOPS counts moves to the goal's tile, and ONWARD is the side to leave by:
# both are -1 where no road leads there. UNPAID marks a subgoal that is still to be reached.
EXITS, KIND, MASK, HOPS, ONWARD, UNPAID = range(6)
TILE_FIELDS = 6

# What `follow` finds out about the robot's place.
DISTANCE, AT_GOAL, AT_SUBGOAL, KIND_BELOW, WAY_X, WAY_Y, COLUMN, ROW = range(8)
PLACE_FIELDS = 8

WALL, BARE = -2, -1

# MuJoCo gets so many square blocks of wall, each so many cells wide.
BLOCKS, BLOCK_CELLS = 3, 3

_MIDDLE, _HALF_ROAD, _EXIT_LINE, _LOOKAHEAD = TILE / 2, 1.5, TILE / 2 - 1, 2.5
_STEPS = np.array(STEPS)
_ROAD, _MASKS = ROAD.copy(), MASKS.copy()
_NOWHERE = -3.0 * TILE
_SEARCHED_CELLS = 4


class Grid(NamedTuple):
    width: int
    height: int
    cell: float
    """In metres."""

    @property
    def half_extent(self) -> Array:
        return np.array([self.width, self.height]) * _MIDDLE * self.cell

    @property
    def area(self) -> tuple[float, ...]:
        """xmin, ymin, xmax and ymax of the whole map, in metres."""
        return (*(-self.half_extent).tolist(), *self.half_extent.tolist())

    def to_world(self, cells: Array) -> Array:
        """From (i, j) on the last axis to (x, y)."""
        return (cells * self.cell - self.half_extent) * (1, -1)


def cell_size(task: Task, robot_reach: float) -> float:
    """In metres: the task's own, or one and a half times the robot's reach, rounded up to 5 cm."""
    if task.cell_size is None:
        return math.ceil(30 * robot_reach) / 20
    if task.map and task.cell_size < 1.1 * robot_reach:
        raise ValueError(
            f"cell_size must be at least {math.ceil(110 * robot_reach) / 100:g} for this robot to reach the "
            f"goal's line, got {task.cell_size:g}"
        )
    return task.cell_size


def _wall_rectangles(exits: int, border: int) -> list[tuple[int, int, int, int]]:
    """Walls as seen from one tile: left, top, right and bottom, from its middle, in half cells.

    Each is as large as it can be whatever the neighbours are, so that a block in it shows no seam.
    """
    found = [] if exits else [(-13, -13, 13, 13)]
    for side, (dx, dy) in enumerate(STEPS):
        # As ranges along this side's direction, and along the next side's.
        ranges = []
        if not exits >> side & 1:
            ranges = [((3, 13), (-13, 13))]
        elif exits >> (side + 1) % 4 & 1:
            notched = exits.bit_count() >= 3
            ranges = [((5, 13), (3, 13)), ((3, 13), (5, 13))] if notched else [((3, 13), (3, 13))]
        if (exits & border) >> side & 1:
            ranges.append(((9, 15), (-13, 13)))
        for along, aside in ranges:
            (left, right), (top, bottom) = np.sort(np.outer((dx, dy), along) + np.outer((-dy, dx), aside))
            found.append((left, top, right, bottom))
    return found


_WALL_LISTS = [[_wall_rectangles(exits, border) for border in range(16)] for exits in range(16)]
_WALL_COUNTS = np.array([[len(walls) for walls in row] for row in _WALL_LISTS])
_WALLS = np.array([[np.resize(walls, (_WALL_COUNTS.max(), 4)) for walls in row] for row in _WALL_LISTS]) / 2


@helper
def to_cells(grid: Grid, x: float, y: float) -> tuple[float, float]:
    return x / grid.cell + _MIDDLE * grid.width, _MIDDLE * grid.height - y / grid.cell


@helper
def ground_at(tiles: Array, i: int, j: int) -> int:
    """WALL, BARE, or the number of the obstacle's kind. All beyond the map is wall."""
    if not (0 <= i < TILE * tiles.shape[1] and 0 <= j < TILE * tiles.shape[0]):
        return WALL
    row, column, down, across = j // TILE, i // TILE, j % TILE, i % TILE
    if not _ROAD[tiles[row, column, EXITS], down, across]:
        return WALL
    return int(tiles[row, column, KIND]) if _MASKS[tiles[row, column, MASK], down, across] else BARE


@helper
def _towards(side: int, east: float, south: float) -> tuple[float, float]:
    """An offset from a tile's middle, along a side's direction and along the next side's."""
    dx, dy = _STEPS[side, 0], _STEPS[side, 1]
    return dx * east + dy * south, dx * south - dy * east


@helper
def _advance(along: float, aside: float) -> float:
    """How far past its tile's middle a point is, on the way to an exit.

    It is exact on the road's centre lines, and level across each exit line, so that tiles join up smoothly.
    """
    near_along = min(max((_EXIT_LINE - abs(along)) / (_EXIT_LINE - _HALF_ROAD), 0.0), 1.0)
    near_aside = min(max((_EXIT_LINE - abs(aside)) / (_EXIT_LINE - _HALF_ROAD), 0.0), 1.0)
    return along * near_aside - abs(aside) * near_along


@helper
def _slide_blocks(
    grid: Grid, exits: int, column: int, row: int, east: float, south: float, blocks: Array
) -> None:
    """Put a block into each of the nearest walls, as near the robot as it fits. All is from the middle."""
    border = (row == 0) + 2 * (column == grid.width - 1) + 4 * (row == grid.height - 1) + 8 * (column == 0)
    walls, taken, half = _WALLS[exits, border], 0, BLOCK_CELLS / 2
    for block in range(BLOCKS):
        best, least = -1, math.inf
        for wall in range(_WALL_COUNTS[exits, border]):
            gap = max(
                walls[wall, 0] - east, walls[wall, 1] - south, east - walls[wall, 2], south - walls[wall, 3]
            )
            if gap < least and not taken >> wall & 1:
                best, least = wall, gap
        if best < 0:
            blocks[block, 0], blocks[block, 1] = _NOWHERE - TILE * column, _NOWHERE - TILE * row
        else:
            taken |= 1 << best
            blocks[block, 0] = min(max(east, walls[best, 0] + half), walls[best, 2] - half)
            blocks[block, 1] = min(max(south, walls[best, 1] + half), walls[best, 3] - half)


@helper
def _locate(grid: Grid, tiles: Array, column: int, row: int, east: float, south: float, place: Array) -> int:
    """Fill in the robot's progress. Returns the side that it should leave its tile by, or -1."""
    hops, side = int(tiles[row, column, HOPS]), int(tiles[row, column, ONWARD])
    place[DISTANCE] = TILE * grid.width * grid.height * grid.cell
    place[AT_GOAL] = place[AT_SUBGOAL] = place[WAY_X] = place[WAY_Y] = 0.0
    if side < 0:
        return side
    along, aside = _towards(side, east, south)
    on_line = _EXIT_LINE <= along <= _MIDDLE and abs(aside) <= _HALF_ROAD
    place[AT_GOAL] = on_line and hops == 0
    place[AT_SUBGOAL] = on_line and tiles[row, column, UNPAID] != 0
    furthest = _advance(along, aside)
    for other in range(4 if hops else 0):  # Another way may be just as short.
        x, y = column + _STEPS[other, 0], row + _STEPS[other, 1]
        if tiles[row, column, EXITS] >> other & 1 and 0 <= x < grid.width and 0 <= y < grid.height:
            along, aside = _towards(other, east, south)
            if tiles[y, x, HOPS] == hops - 1:
                furthest, side = max(furthest, _advance(along, aside)), other if along > _HALF_ROAD else side
    place[DISTANCE] = (TILE * hops + _EXIT_LINE - furthest) * grid.cell

    # The way points to a place a little further along the road's centre line.
    along, aside = _towards(side, east, south)
    ahead, beside = _advance(along, aside) + _LOOKAHEAD, 0.0
    if ahead < 0 and abs(aside) > -along:
        ahead, beside = 0.0, math.copysign(ahead, aside)
    along, aside, dx, dy = ahead - along, beside - aside, _STEPS[side, 0], _STEPS[side, 1]
    length = max(math.sqrt(along * along + aside * aside), 1e-12)
    place[WAY_X], place[WAY_Y] = (dx * along - dy * aside) / length, -(dy * along + dx * aside) / length
    return side


@kernel
def follow(
    grid: Grid, tiles: Array, position: Array, anchor: Array, places: Array, first_block: int, marker: int
) -> None:
    """Find each robot's place, and move the wall blocks and the subgoal's marker (or -1) to suit it."""
    for world in range(len(places)):
        own, place, anchors = tiles[world], places[world], anchor[world]
        i, j = to_cells(grid, position[world, 0, 0], position[world, 0, 1])
        column, row = int(min(max(i / TILE, 0), grid.width - 1)), int(min(max(j / TILE, 0), grid.height - 1))
        east, south = i - TILE * column - _MIDDLE, j - TILE * row - _MIDDLE
        place[COLUMN], place[ROW], place[KIND_BELOW] = (
            column,
            row,
            ground_at(own, math.floor(i), math.floor(j)),
        )
        side = _locate(grid, own, column, row, east, south, place)
        _slide_blocks(grid, own[row, column, EXITS], column, row, east, south, anchors[first_block:])
        if marker >= 0:
            x = y = 0.0
            if side >= 0 and own[row, column, HOPS] > 0 and _towards(side, east, south)[0] >= _EXIT_LINE:
                dx, dy = _STEPS[side, 0], _STEPS[side, 1]
                if 0 <= column + dx < grid.width and 0 <= row + dy < grid.height:
                    x, y, side = TILE * dx, TILE * dy, own[row + dy, column + dx, ONWARD]
            anchors[marker, 0] = x + (_EXIT_LINE + 0.5) * _STEPS[side, 0] * (side >= 0)
            anchors[marker, 1] = y + (_EXIT_LINE + 0.5) * _STEPS[side, 1] * (side >= 0)
        middle_x = (TILE * column + _MIDDLE * (1 - grid.width)) * grid.cell
        middle_y = (_MIDDLE * (grid.height - 1) - TILE * row) * grid.cell
        for index in range(BLOCKS + (marker >= 0)):
            slot = first_block + index if index < BLOCKS else marker
            position[world, slot, 0] = anchors[slot, 0] = middle_x + anchors[slot, 0] * grid.cell
            position[world, slot, 1] = anchors[slot, 1] = middle_y - anchors[slot, 1] * grid.cell
            anchors[slot, 2] = 0.0


@kernel
def distance_to_kind(
    grid: Grid, tiles: Array, position: Array, kind: int, worlds: Array, distances: Array
) -> None:
    """In the masked worlds, metres from the robot's centre to the kind's nearest cell, up to a limit."""
    for world in range(len(worlds)):
        if worlds[world]:
            x, y = to_cells(grid, position[world, 0, 0], position[world, 0, 1])
            least = float(_SEARCHED_CELLS)
            for j in range(math.floor(y) - _SEARCHED_CELLS, math.floor(y) + _SEARCHED_CELLS + 1):
                for i in range(math.floor(x) - _SEARCHED_CELLS, math.floor(x) + _SEARCHED_CELLS + 1):
                    if ground_at(tiles[world], i, j) == kind:
                        least = min(least, math.hypot(max(i - x, x - i - 1, 0.0), max(j - y, y - j - 1, 0.0)))
            distances[world] = least * grid.cell
