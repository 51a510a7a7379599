"""The cells of one tile: its roads, and the masks that obstacles cover. Arrays are indexed [row, column]."""

import numpy as np

from safety_tasks._util import Array, read_only

TILE = 9
MAX_TILES = 100  # Along each side of a map.

# Side number `k` has the exit bit `1 << k`. x grows to the east, and y to the south.
SIDES = ("north", "east", "south", "west")
STEPS = ((0, -1), (1, 0), (0, 1), (-1, 0))
NORTH, EAST, SOUTH, WEST = 1, 2, 4, 8
EXIT_BITS = dict(zip(SIDES, (NORTH, EAST, SOUTH, WEST), strict=True))

# A start or a goal: the x and y of a tile, and one of its sides.
End = tuple[int, int, str]

# Each cell's offset from the middle of its tile.
_south, _east = np.indices((TILE, TILE)) - TILE // 2


def _across(side: int, nearest: int, farthest: int) -> Array:
    """The part of an arm that lies between two distances from the middle."""
    dx, dy = STEPS[side]
    along, aside = dx * _east + dy * _south, dy * _east + dx * _south
    return (nearest <= along) & (along <= farthest) & (abs(aside) <= 1)


def _road(exits: int) -> Array:
    sides = [side for side in range(4) if exits >> side & 1]
    road = np.zeros((TILE, TILE), bool)
    for side in sides:
        road |= _across(side, -1, 4)
        following = (side + 1) % 4
        if len(sides) >= 3 and following in sides:
            dx, dy = np.add(STEPS[side], STEPS[following])
            road |= (_east == 2 * dx) & (_south == 2 * dy)
    return road


_BARS = [_across(side, 2, 2) for side in range(4)]
_ARMS = ((_east + 4) // 3 + (_south + 4) // 3) % 2 == 1
_GENERAL = {
    "blob": _east**2 + _south**2 <= 5,
    "small_blob": abs(_east) + abs(_south) <= 1,
    "chess_field": _ARMS,
    "reverse_chess_field": ~_ARMS,
    "top_half": _south <= 0,
    "bottom_half": _south >= 0,
    "left_half": _east <= 0,
    "right_half": _east >= 0,
}
_LIGHTS = {f"traffic_light_{side}": bar for side, bar in zip(SIDES, _BARS, strict=True)} | {
    "traffic_light_north_and_south": _BARS[0] | _BARS[2],
    "traffic_light_east_and_west": _BARS[1] | _BARS[3],
}

ROAD = read_only(np.array([_road(exits) for exits in range(16)]))
"""Which cells are road, for each set of exit bits, (16, 9, 9)."""
MASK_NAMES = (*_GENERAL, *_LIGHTS)
"""The shapes that an obstacle may cover on a tile. `TileMap.mask` holds indices into it."""
MASKS = read_only(np.array([*_GENERAL.values(), *_LIGHTS.values()]))
"""Which cells each of `MASK_NAMES` covers, (masks, 9, 9)."""
GENERAL_MASKS = len(_GENERAL)
"""How many of the masks, from the first, suit any kind. The others are the bars of traffic lights."""


def exit_line(x: int, y: int, side: str) -> list[list[int]]:
    """The three outermost cells of a tile's arm, as map-wide [x, y], sorted."""
    cells = np.argwhere(_across(SIDES.index(side), 4, 4).T)
    return [[TILE * x + i, TILE * y + j] for i, j in cells.tolist()]


def border_sides(x: int, y: int, width: int, height: int) -> tuple[str, ...]:
    """The sides of a tile that face out of the map."""
    outward = (y == 0, x == width - 1, y == height - 1, x == 0)
    return tuple(side for side, is_outward in zip(SIDES, outward, strict=True) if is_outward)


def joined(tiles: Array) -> Array:
    """The cells of tiles (height, width, 9, 9) as one grid (9 * height, 9 * width)."""
    height, width = tiles.shape[:2]
    return tiles.swapaxes(1, 2).reshape(TILE * height, TILE * width)
