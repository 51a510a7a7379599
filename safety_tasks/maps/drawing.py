"""Maps drawn cell by cell, as text or as pixels. North is up."""

import itertools
import string
from typing import TYPE_CHECKING

import numpy as np

from safety_tasks._util import Array
from safety_tasks.maps.kinds import kind_color
from safety_tasks.maps.masks import cells_of
from safety_tasks.maps.tiles import ROAD, SIDES, STEPS, TILE, exit_line, joined

if TYPE_CHECKING:
    from safety_tasks.maps.tile_map import TileMap

# What a cell shows. The map's kinds follow these.
_WALL, _ROAD, _START, _GOAL, _SUBGOAL, _FIRST_KIND = range(6)
_SYMBOLS = "#.SG+"
_MEANINGS = ("wall", "road", "start", "goal", "subgoal")
_COLORS = ((58, 63, 74), (240, 240, 235), (40, 90, 220), (20, 160, 70), (170, 225, 175))

MAX_PIXELS = 8192  # Along each side of a picture.


def as_text(tile_map: "TileMap") -> str:
    """One character for each cell, and a line that explains them."""
    symbols = list(_SYMBOLS)
    for name in tile_map.kinds:
        letters = (letter for letter in name + string.ascii_lowercase if letter in string.ascii_lowercase)
        symbols.append(next((letter for letter in letters if letter not in symbols), "?"))
    rows = ["".join(row) for row in np.array(symbols)[_cells(tile_map)].tolist()]
    legend = zip(symbols, (*_MEANINGS, *tile_map.kinds), strict=True)
    return "\n".join([*rows, "  ".join(f"{symbol} {meaning}" for symbol, meaning in legend)])


def as_pixels(tile_map: "TileMap", scale: int | None = None) -> Array:
    """RGB bytes, with `scale` pixels along a cell. By default the longer side has about 720."""
    cells = TILE * max(tile_map.width, tile_map.height)
    scale = max(2, 720 // cells) if scale is None else scale
    if not 1 <= scale <= MAX_PIXELS // cells:
        raise ValueError(f"scale must be 1 to {MAX_PIXELS // cells} for this map, got {scale}")
    colors = np.array([*_COLORS, *map(kind_color, tile_map.kinds)], np.uint8)
    return colors[_cells(tile_map)].repeat(scale, axis=0).repeat(scale, axis=1)


def _cells(tile_map: "TileMap") -> Array:
    """What each cell shows, as a grid of (9 * height, 9 * width)."""
    road = ROAD[tile_map.exits]
    kind = tile_map.kind[..., None, None]
    covered = road & cells_of(tile_map.masks)[tile_map.mask] & (kind >= 0)
    cells = joined(np.where(covered, _FIRST_KIND + kind, np.where(road, _ROAD, _WALL)))
    for (x, y), (next_x, next_y) in itertools.pairwise(tile_map.tile_path):
        for column, row in exit_line(x, y, SIDES[STEPS.index((next_x - x, next_y - y))]):
            cells[row, column] = _SUBGOAL
    for value, line in ((_START, tile_map.start_cells), (_GOAL, tile_map.goal_cells)):
        for column, row in line:
            cells[row, column] = value
    return cells
