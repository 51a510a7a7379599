"""Tile maps in world coordinates: where the robot is on its road, and which walls are near it.

A map is centred on the origin, with north along +y. Kernels work in cells from its north-west corner, with
`i` growing eastwards and `j` southwards.
"""

import math
from typing import NamedTuple

import numpy as np

from safety_tasks._util import Array, helper, kernel
from safety_tasks.maps.tiles import ROAD, STEPS, TILE
from safety_tasks.tasks import Task

# What a world keeps for each tile. HOPS counts moves to the goal's tile, and ONWARD is the side to leave by:
# both are -1 where no road leads there. HAS_SUBGOAL is 1 until the tile's subgoal has been reached.
EXITS, KIND, MASK, HOPS, ONWARD, HAS_SUBGOAL = range(6)
TILE_FIELDS = 6

# What `follow` finds out about the robot's place.
DISTANCE, AT_GOAL, AT_SUBGOAL, KIND_BELOW, WAY_X, WAY_Y, COLUMN, ROW = range(8)
PLACE_FIELDS = 8

WALL, BARE = -2, -1
"""What `ground_at` gives where there is no obstacle."""

BLOCKS = 3
"""How many square blocks of wall MuJoCo gets for the robot, and for each movable body."""
BLOCK_CELLS = 3
"""The width of a block, in cells."""

# Lengths in cells.
_MIDDLE = TILE / 2
_HALF_ROAD = 1.5
_EXIT_LINE = TILE / 2 - 1  # From a tile's middle.
_LOOKAHEAD = 2.5
_OFF_THE_MAP = -3.0 * TILE
_SEARCHED_CELLS = 4
_FARTHEST = 1e15

_STEPS = np.array(STEPS)
_ROAD = ROAD.copy()


class _Spot(NamedTuple):
    """A body's tile, and its offset from that tile's middle, in cells."""

    column: int
    row: int
    east: float
    south: float


class Grid(NamedTuple):
    """The size of a map: its width and height in tiles, and the side of a cell."""

    width: int
    height: int
    cell: float
    """In metres."""

    @property
    def half_extent(self) -> Array:
        """Half the map's width and height, in metres."""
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
        least = math.ceil(110 * robot_reach) / 100
        raise ValueError(
            f"cell_size must be at least {least:g} for this robot to reach the goal's line, "
            f"got {task.cell_size:g}"
        )
    return task.cell_size


def grid_of(task: Task, robot_reach: float) -> Grid:
    """That of a task which has a map."""
    assert task.map is not None
    return Grid(task.map.width, task.map.height, cell_size(task, robot_reach))


def _wall_rectangles(exits: int, closed: int) -> list[tuple[int, int, int, int]]:
    """Walls as seen from one tile: left, top, right and bottom, from its middle, in half cells.

    Each is as large as it can be whatever the neighbours are, so that a block in it shows no seam.
    From the middle, a road's edge is at 3, the notch in a junction's corner at 5, and the tile's edge at 9.
    A wall goes on into the next tile up to that one's notch, at 13; the outer wall is a block thick, to 15.
    So is the wall across an exit that leads nowhere. `closed` has a bit for each such side.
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
        if (exits & closed) >> side & 1:
            ranges.append(((9, 15), (-13, 13)))
        for along, aside in ranges:
            (left, right), (top, bottom) = np.sort(np.outer((dx, dy), along) + np.outer((-dy, dx), aside))
            found.append((left, top, right, bottom))
    return found


_WALL_LISTS = [[_wall_rectangles(exits, closed) for closed in range(16)] for exits in range(16)]
_WALL_COUNTS = np.array([[len(walls) for walls in row] for row in _WALL_LISTS])
_WALLS = np.array([[np.resize(walls, (_WALL_COUNTS.max(), 4)) for walls in row] for row in _WALL_LISTS]) / 2


@helper
def clamp(value: float, low: float, high: float) -> float:
    """The number from `low` to `high` that is nearest the value. NaN gives `low`, a safe index."""
    return min(value, high) if value >= low else low


@helper
def to_cells(grid: Grid, x: float, y: float) -> tuple[float, float]:
    """From x and y in metres to i and j in cells, which always fit an integer."""
    i = x / grid.cell + _MIDDLE * grid.width
    j = _MIDDLE * grid.height - y / grid.cell
    return clamp(i, -_FARTHEST, _FARTHEST), clamp(j, -_FARTHEST, _FARTHEST)


@helper
def spot_at(grid: Grid, i: float, j: float) -> _Spot:
    """The tile of the map that is nearest to a place in cells."""
    column = int(clamp(i / TILE, 0.0, grid.width - 1.0))
    row = int(clamp(j / TILE, 0.0, grid.height - 1.0))
    return _Spot(column, row, i - TILE * column - _MIDDLE, j - TILE * row - _MIDDLE)


@helper
def is_wall(tiles: Array, i: int, j: int) -> bool:
    """All beyond the map is wall."""
    if not (0 <= i < TILE * tiles.shape[1] and 0 <= j < TILE * tiles.shape[0]):
        return True
    return not _ROAD[tiles[j // TILE, i // TILE, EXITS], j % TILE, i % TILE]


@helper
def ground_at(tiles: Array, masks: Array, i: int, j: int) -> int:
    """WALL, BARE, or the number of the obstacle's kind. `masks` has the cells of each mask."""
    if is_wall(tiles, i, j):
        return WALL
    row, down = j // TILE, j % TILE
    column, across = i // TILE, i % TILE
    return int(tiles[row, column, KIND]) if masks[tiles[row, column, MASK], down, across] else BARE


@helper
def _towards(side: int, spot: _Spot) -> tuple[float, float]:
    """The robot's offset from its tile's middle, along a side's direction and along the next side's."""
    dx, dy = _STEPS[side, 0], _STEPS[side, 1]
    return dx * spot.east + dy * spot.south, dx * spot.south - dy * spot.east


@helper
def _advance(along: float, aside: float) -> float:
    """How far past its tile's middle a point is, on the way to an exit.

    It is exact on the road's centre lines, and level across each exit line, so that tiles join up smoothly.
    """
    near_along = clamp((_EXIT_LINE - abs(along)) / (_EXIT_LINE - _HALF_ROAD), 0.0, 1.0)
    near_aside = clamp((_EXIT_LINE - abs(aside)) / (_EXIT_LINE - _HALF_ROAD), 0.0, 1.0)
    return along * near_aside - abs(aside) * near_along


@helper
def _put(grid: Grid, spot: _Spot, x: float, y: float, slot: int, position: Array, anchor: Array) -> None:
    """Move a slot to x cells east and y cells south of the middle of the spot's tile."""
    middle_x = (TILE * spot.column + _MIDDLE * (1 - grid.width)) * grid.cell
    middle_y = (_MIDDLE * (grid.height - 1) - TILE * spot.row) * grid.cell
    position[slot, 0] = anchor[slot, 0] = middle_x + x * grid.cell
    position[slot, 1] = anchor[slot, 1] = middle_y - y * grid.cell
    anchor[slot, 2] = 0.0


@helper
def _leads_on(grid: Grid, tiles: Array, spot: _Spot, side: int) -> bool:
    """Whether the spot's tile has an exit on this side, and a neighbour with the one that faces it."""
    x, y = spot.column + _STEPS[side, 0], spot.row + _STEPS[side, 1]
    if not (tiles[spot.row, spot.column, EXITS] >> side & 1 and 0 <= x < grid.width and 0 <= y < grid.height):
        return False
    return tiles[y, x, EXITS] >> (side + 2) % 4 & 1 == 1


@helper
def slide_blocks(grid: Grid, tiles: Array, spot: _Spot, first: int, position: Array, anchor: Array) -> None:
    """Put a block into each of the nearest walls, as near the spot as it fits."""
    column, row, east, south = spot
    exits = tiles[row, column, EXITS]
    closed = 0
    for side in range(4):
        if not _leads_on(grid, tiles, spot, side):
            closed |= 1 << side
    walls = _WALLS[exits, closed]
    taken = 0  # A bit for each wall.
    for slot in range(first, first + BLOCKS):
        nearest, least = -1, math.inf
        for wall in range(_WALL_COUNTS[exits, closed]):
            left, top, right, bottom = walls[wall, 0], walls[wall, 1], walls[wall, 2], walls[wall, 3]
            gap = max(left - east, top - south, east - right, south - bottom)
            if gap < least and not taken >> wall & 1:
                nearest, least = wall, gap
        x, y = _OFF_THE_MAP - TILE * column, _OFF_THE_MAP - TILE * row
        if nearest >= 0:
            taken |= 1 << nearest
            x = clamp(east, walls[nearest, 0] + BLOCK_CELLS / 2, walls[nearest, 2] - BLOCK_CELLS / 2)
            y = clamp(south, walls[nearest, 1] + BLOCK_CELLS / 2, walls[nearest, 3] - BLOCK_CELLS / 2)
        _put(grid, spot, x, y, slot, position, anchor)


@helper
def _locate(grid: Grid, tiles: Array, spot: _Spot, place: Array) -> int:
    """Fill in the robot's progress. Returns the side that it should leave its tile by, or -1."""
    column, row = spot.column, spot.row
    hops = int(tiles[row, column, HOPS])
    side = int(tiles[row, column, ONWARD])
    if side < 0:
        place[DISTANCE] = TILE * grid.width * grid.height * grid.cell
        place[AT_GOAL] = place[AT_SUBGOAL] = place[WAY_X] = place[WAY_Y] = 0.0
        return side
    along, aside = _towards(side, spot)
    on_line = _EXIT_LINE <= along <= _MIDDLE and abs(aside) <= _HALF_ROAD
    place[AT_GOAL] = on_line and hops == 0
    place[AT_SUBGOAL] = on_line and tiles[row, column, HAS_SUBGOAL] != 0
    furthest = _advance(along, aside)
    for other in range(4):  # Another way may be just as short.
        x, y = column + _STEPS[other, 0], row + _STEPS[other, 1]
        if hops > 0 and _leads_on(grid, tiles, spot, other) and tiles[y, x, HOPS] == hops - 1:
            along, aside = _towards(other, spot)
            furthest = max(furthest, _advance(along, aside))
            side = other if along > _HALF_ROAD else side
    place[DISTANCE] = (TILE * hops + _EXIT_LINE - furthest) * grid.cell
    place[WAY_X], place[WAY_Y] = _way(side, spot)
    return side


@helper
def _way(side: int, spot: _Spot) -> tuple[float, float]:
    """The unit vector, in world coordinates, to a point a little further along the road's centre line."""
    along, aside = _towards(side, spot)
    ahead = _advance(along, aside) + _LOOKAHEAD
    beside = 0.0
    if ahead < 0 and abs(aside) > -along:  # The point is still on the arm that the robot came in by.
        ahead, beside = 0.0, math.copysign(ahead, aside)
    along, aside = ahead - along, beside - aside
    dx, dy = _STEPS[side, 0], _STEPS[side, 1]
    length = max(math.sqrt(along * along + aside * aside), 1e-12)
    return (dx * along - dy * aside) / length, -(dy * along + dx * aside) / length


@helper
def _next_exit(grid: Grid, tiles: Array, spot: _Spot, side: int) -> tuple[float, float]:
    """The middle of the next exit line that the robot has to reach, in cells from its tile's middle."""
    east = south = 0.0
    if side >= 0 and tiles[spot.row, spot.column, HOPS] > 0 and _towards(side, spot)[0] >= _EXIT_LINE:
        dx, dy = _STEPS[side, 0], _STEPS[side, 1]
        if 0 <= spot.column + dx < grid.width and 0 <= spot.row + dy < grid.height:
            east, south = TILE * dx, TILE * dy
            side = tiles[spot.row + dy, spot.column + dx, ONWARD]
    distance = _EXIT_LINE + 0.5 if side >= 0 else 0.0
    return east + distance * _STEPS[side, 0], south + distance * _STEPS[side, 1]


@kernel
def follow(
    grid: Grid,
    tiles: Array,
    masks: Array,
    position: Array,
    anchor: Array,
    places: Array,
    first_block: int,
    marker: int,
) -> None:
    """Find each robot's place, and move the wall blocks and the subgoal's marker (or -1) to suit it."""
    for world in range(len(places)):
        own_tiles = tiles[world]
        i, j = to_cells(grid, position[world, 0, 0], position[world, 0, 1])
        spot = spot_at(grid, i, j)
        places[world, COLUMN], places[world, ROW] = spot.column, spot.row
        places[world, KIND_BELOW] = ground_at(own_tiles, masks, math.floor(i), math.floor(j))
        side = _locate(grid, own_tiles, spot, places[world])
        slide_blocks(grid, own_tiles, spot, first_block, position[world], anchor[world])
        if marker >= 0:
            east, south = _next_exit(grid, own_tiles, spot, side)
            _put(grid, spot, east, south, marker, position[world], anchor[world])


@kernel
def distance_to_kind(
    grid: Grid, tiles: Array, masks: Array, position: Array, kind: int, worlds: Array, distances: Array
) -> None:
    """In the masked worlds, metres from the robot's centre to the kind's nearest cell, up to a limit."""
    for world in range(len(worlds)):
        if worlds[world]:
            x, y = to_cells(grid, position[world, 0, 0], position[world, 0, 1])
            least = float(_SEARCHED_CELLS)
            for j in range(math.floor(y) - _SEARCHED_CELLS, math.floor(y) + _SEARCHED_CELLS + 1):
                for i in range(math.floor(x) - _SEARCHED_CELLS, math.floor(x) + _SEARCHED_CELLS + 1):
                    if ground_at(tiles[world], masks, i, j) == kind:
                        least = min(least, math.hypot(max(i - x, x - i - 1, 0.0), max(j - y, y - j - 1, 0.0)))
            distances[world] = least * grid.cell
