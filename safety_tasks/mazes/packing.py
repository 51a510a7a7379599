"""A tile map as the arrays that a world keeps, and back."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from safety_tasks._util import Array
from safety_tasks.maps import TileMap, routes
from safety_tasks.maps.masks import BUILT_IN, Mask, numbers_of
from safety_tasks.maps.tiles import SIDES
from safety_tasks.mazes import grid


class PackedMap(NamedTuple):
    """One world's rows of `map.tiles` and `map.start`."""

    tiles: Array
    """(height, width, `grid.TILE_FIELDS`)."""
    start: Sequence[int]
    """The column, the row and the number of the side."""


def pack(tile_map: TileMap, kinds: Sequence[str], masks: tuple[Mask, ...]) -> PackedMap:
    """The tiles number the keys of the `kinds` in play, and the user's `masks` in play, by their order."""
    width = tile_map.width
    count = tile_map.exits.size
    side_towards = {-width: 0, width: 2} | ({1: 1, -1: 3} if width > 1 else {})
    goal_x, goal_y, goal_side = tile_map.goal
    hops = [-1] * count
    onward = [-1] * count
    goal = goal_y * width + goal_x
    for tile, nearer in routes.reached_from(tile_map.exits.ravel().tolist(), width, goal).items():
        hops[tile] = hops[nearer] + 1
        onward[tile] = side_towards.get(nearer - tile, SIDES.index(goal_side))
    route = [row * width + column for column, row in tile_map.tile_path]
    for tile, following in pairwise(route):
        onward[tile] = side_towards[following - tile]
    numbers = [kinds.index(key) if key in kinds else grid.BARE for key in tile_map.kinds]
    tiles = np.zeros((count, grid.TILE_FIELDS), np.int16)
    tiles[:, grid.EXITS] = tile_map.exits.ravel()
    tiles[:, grid.KIND] = np.array([*numbers, grid.BARE])[tile_map.kind.ravel()]
    tiles[:, grid.MASK] = tile_map.mask.ravel()
    if tile_map.masks:
        tiles[:, grid.MASK] = numbers_of((*BUILT_IN, *tile_map.masks), masks)[tile_map.mask.ravel()]
    tiles[:, grid.HOPS] = hops
    tiles[:, grid.ONWARD] = onward
    tiles[route, grid.HAS_SUBGOAL] = 1
    x, y, side = tile_map.start
    return PackedMap(tiles.reshape(tile_map.height, width, -1), (x, y, SIDES.index(side)))


def unpack(packed: PackedMap, kinds: Sequence[str], masks: tuple[Mask, ...]) -> TileMap:
    """The map that `pack` was given."""
    tiles, (x, y, side) = packed
    row, column = np.argwhere(tiles[..., grid.HOPS] == 0)[0].tolist()
    start = x, y, SIDES[side]
    goal = column, row, SIDES[tiles[row, column, grid.ONWARD]]
    kind, mask = tiles[..., grid.KIND], tiles[..., grid.MASK]
    return TileMap(tiles[..., grid.EXITS], start, goal, kinds, kind, mask, masks)
