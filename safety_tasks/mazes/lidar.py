"""What the built-in builders show of a map: the way, and rays to the walls and to each kind of obstacle."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from safety_tasks._util import Array, helper, kernel
from safety_tasks.geoms import Geom
from safety_tasks.maps.tiles import TILE
from safety_tasks.mazes import grid
from safety_tasks.mazes.kinds_in_play import KindInPlay
from safety_tasks.observations.packed import FieldWriter, Plan, Rays
from safety_tasks.observations.scan import ray_strength
from safety_tasks.simulation import Worlds


def map_fields(
    plan: Plan, rays: Rays, map_grid: grid.Grid, masks: Array, walls: Geom, kinds: Sequence[KindInPlay]
) -> FieldWriter:
    """Add the map's fields to a plan, which has given the walls' lidar its place already."""
    way = plan.add("way", 2, -1.0, 1.0)
    columns = [_add_lidar(plan, rays, kind.key) if kind.observed else -1 for kind in kinds]
    kind_columns = np.array(columns if rays.see_obstacles else [], np.int64)
    walls_column = -1
    if rays.see_obstacles and walls.observed and walls.seen_by == "rays":
        walls_column = plan.slices[f"{walls.name}_lidar"].start
    directions = rays.directions()
    cast = partial(
        _cast, map_grid, masks, way, walls_column, kind_columns, directions, rays.reach, rays.decay
    )

    def write(worlds: Worlds, flat: Array, start: int, stop: int) -> None:
        tiles = worlds.arrays["map.tiles"]
        places = worlds.arrays["map.place"]
        cast(tiles, places, worlds.bodies.position, worlds.bodies.rotation, flat, start, stop)

    return write


def _add_lidar(plan: Plan, rays: Rays, kind: str) -> int:
    """Add a kind's lidar, and return its first column. Patches of the kind may have taken the plain name."""
    name = f"{kind}_map_lidar" if f"{kind}_lidar" in plan.slices else f"{kind}_lidar"
    return plan.add(name, rays.bins, 0.0, 1.0)


@kernel
def _cast(
    map_grid: grid.Grid,
    masks: Array,
    way_column: int,
    walls_column: int,
    kind_columns: Array,
    directions: Array,
    reach: float,
    decay: float,
    tiles: Array,
    places: Array,
    position: Array,
    rotation: Array,
    flat: Array,
    start: int,
    stop: int,
) -> None:
    """Write the way and the rays into `flat`, from each field's first column; -1 leaves a field out.

    Each ray walks from cell to cell until it meets a wall.
    """
    for world in range(start, stop):
        own_tiles = tiles[world]
        cos, sin = rotation[world, 0, 0], rotation[world, 1, 0]
        length = max(math.sqrt(cos * cos + sin * sin), 1e-300)
        cos, sin = cos / length, sin / length
        way_x, way_y = places[world, grid.WAY_X], places[world, grid.WAY_Y]
        flat[world, way_column] = grid.clamp(cos * way_x + sin * way_y, -1.0, 1.0)
        flat[world, way_column + 1] = grid.clamp(cos * way_y - sin * way_x, -1.0, 1.0)
        from_i, from_j = grid.to_cells(map_grid, position[world, 0, 0], position[world, 0, 1])
        for ray in range(len(directions)):
            east = cos * directions[ray, 0] - sin * directions[ray, 1]
            south = -sin * directions[ray, 0] - cos * directions[ray, 1]
            step_i, next_i, spacing_i = _crossings(from_i, east, map_grid.cell)
            step_j, next_j, spacing_j = _crossings(from_j, south, map_grid.cell)
            i, j = math.floor(from_i), math.floor(from_j)
            distance = 0.0
            while distance < reach:
                ground = grid.ground_at(own_tiles, masks, i, j)
                column = walls_column if ground == grid.WALL else -1
                if 0 <= ground < len(kind_columns):
                    column = kind_columns[ground]
                if column >= 0 and flat[world, column + ray] == 0:
                    flat[world, column + ray] = ray_strength(distance, reach, decay)
                if ground == grid.WALL:
                    break
                if next_i < next_j:
                    distance, next_i = next_i, next_i + spacing_i
                    i += step_i
                else:
                    distance, next_j = next_j, next_j + spacing_j
                    j += step_j


@kernel
def cast_at_walls(
    map_grid: grid.Grid, tiles: Array, height: float, origins: Array, directions: Array, lengths: Array
) -> None:
    """Fill `lengths`, (N, rays), with the metres to walls of this height along rays, (N, rays, 3)."""
    for world in range(len(lengths)):
        for ray in range(lengths.shape[1]):
            origin, direction = origins[world, ray], directions[world, ray]
            lengths[world, ray] = _length_to_wall(map_grid, tiles[world], height, origin, direction)


@helper
def _length_to_wall(map_grid: grid.Grid, tiles: Array, height: float, origin: Array, way: Array) -> float:
    from_i, from_j = grid.to_cells(map_grid, origin[0], origin[1])
    step_i, next_i, spacing_i = _crossings(from_i, way[0], map_grid.cell)
    step_j, next_j, spacing_j = _crossings(from_j, -way[1], map_grid.cell)
    i, j = math.floor(from_i), math.floor(from_j)
    # The stretch of the ray that is below the walls' tops. Beyond the floor, MuJoCo's reading is the nearer.
    rise = way[2] if way[2] != 0 else 1e-30
    at_top = (height - origin[2]) / rise
    low_from = at_top if rise < 0 else 0.0
    low_until = math.inf if rise < 0 else at_top
    entered = 0.0
    # The wall round the map is one cell thick.
    while -1 <= i <= TILE * map_grid.width and -1 <= j <= TILE * map_grid.height and entered <= low_until:
        left = min(next_i, next_j)
        if low_from <= left and grid.is_wall(tiles, i, j):
            return max(entered, low_from)
        entered = left
        if next_i < next_j:
            next_i += spacing_i
            i += step_i
        else:
            next_j += spacing_j
            j += step_j
    return math.inf


@helper
def _crossings(origin: float, direction: float, cell: float) -> tuple[int, float, float]:
    """Along one axis: a ray's step in cells, the metres to the first cell border, and between borders."""
    spacing = cell / max(abs(direction), 1e-30)
    if direction >= 0:
        return 1, spacing * (math.floor(origin) + 1 - origin), spacing
    return -1, spacing * (origin - math.floor(origin)), spacing
