"""What the built-in builders show of a map: the way, and rays to the walls and to each kind of obstacle."""

import math
from collections.abc import Sequence

import numpy as np

from safety_tasks._util.arrays import Array
from safety_tasks._util.jit import kernel
from safety_tasks.geoms import Geom
from safety_tasks.mazes import grid
from safety_tasks.mazes.kinds_in_play import KindInPlay
from safety_tasks.observations.packed import FieldWriter, Plan, Rays
from safety_tasks.observations.scan import ray_strength
from safety_tasks.simulation import Worlds


def map_fields(
    plan: Plan, rays: Rays, map_grid: grid.Grid, walls: Geom, kinds: Sequence[KindInPlay]
) -> FieldWriter:
    """Add the map's fields to a plan, which has given the walls' lidar its place already."""
    way = plan.add("way", 2, -1.0, 1.0)
    columns = [
        plan.add(_lidar_name(plan, kind.key), rays.bins, 0.0, 1.0) if kind.observed else -1 for kind in kinds
    ]
    kind_columns = np.array(columns if rays.see_obstacles else [], np.int64)
    walls_column = -1
    if rays.see_obstacles and walls.observed and walls.seen_by == "rays":
        walls_column = plan.slices[f"{walls.name}_lidar"].start
    directions = rays.directions()

    def write(worlds: Worlds, flat: Array, start: int, stop: int) -> None:
        _cast(
            map_grid,
            worlds.arrays["map.tiles"],
            worlds.bodies.position,
            worlds.bodies.rotation,
            worlds.arrays["map.place"],
            way,
            walls_column,
            kind_columns,
            directions,
            rays.reach,
            rays.decay,
            flat,
            start,
            stop,
        )

    return write


def _lidar_name(plan: Plan, kind: str) -> str:
    """Patches of the kind may have taken the plain name."""
    return f"{kind}_map_lidar" if f"{kind}_lidar" in plan.slices else f"{kind}_lidar"


@kernel
def _cast(
    map_grid: grid.Grid,
    tiles: Array,
    position: Array,
    rotation: Array,
    places: Array,
    way: int,
    walls: int,
    kinds: Array,
    directions: Array,
    reach: float,
    decay: float,
    flat: Array,
    start: int,
    stop: int,
) -> None:
    """Walk each ray from cell to cell until it meets a wall."""
    for world in range(start, stop):
        own, row = tiles[world], flat[world]
        c, s = rotation[world, 0, 0], rotation[world, 1, 0]
        length = max(math.sqrt(c * c + s * s), 1e-300)
        c, s, x, y = c / length, s / length, places[world, grid.WAY_X], places[world, grid.WAY_Y]
        row[way], row[way + 1] = min(max(c * x + s * y, -1.0), 1.0), min(max(c * y - s * x, -1.0), 1.0)
        from_i, from_j = grid.to_cells(map_grid, position[world, 0, 0], position[world, 0, 1])
        for ray in range(len(directions)):
            di, dj = (
                c * directions[ray, 0] - s * directions[ray, 1],
                -s * directions[ray, 0] - c * directions[ray, 1],
            )
            i, j, distance = math.floor(from_i), math.floor(from_j), 0.0
            per_i, per_j = map_grid.cell / max(abs(di), 1e-30), map_grid.cell / max(abs(dj), 1e-30)
            next_i = per_i * (i + 1 - from_i if di >= 0 else from_i - i)
            next_j = per_j * (j + 1 - from_j if dj >= 0 else from_j - j)
            while distance < reach:
                ground = grid.ground_at(own, i, j)
                first = walls if ground == grid.WALL else kinds[ground] if 0 <= ground < len(kinds) else -1
                if first >= 0 and row[first + ray] == 0:
                    row[first + ray] = ray_strength(distance, reach, decay)
                if ground == grid.WALL:
                    break
                if next_i < next_j:
                    distance, next_i, i = next_i, next_i + per_i, i + (1 if di >= 0 else -1)
                else:
                    distance, next_j, j = next_j, next_j + per_j, j + (1 if dj >= 0 else -1)
