"""What the built-in builders show of a map and of obstacles."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from safety_tasks._util.arrays import Array
from safety_tasks._util.jit import kernel
from safety_tasks.maps.kinds import TRAFFIC_LIGHT
from safety_tasks.observations.scan import ray_strength
from safety_tasks.simulation import grid

if TYPE_CHECKING:
    from safety_tasks.observations.packed import Plan
    from safety_tasks.simulation.state import State


class RoadFields:
    """Adds its fields to the end of a plan, which has given the walls' lidar its place already."""

    def __init__(self, plan: Plan, bins: int, reach: float, decay: float, *, obstacles: bool = True) -> None:
        scene, self._fading = plan.scene, (reach, decay)
        self._grid, angles = scene.grid, 2 * np.pi * np.arange(bins) / bins
        self._directions = np.column_stack([np.cos(angles), np.sin(angles)])
        walls = [geom for geom in plan.observed if geom._on_map and geom.seen_by == "rays"]
        self._walls = plan.slices[f"{walls[0].name}_lidar"].start if walls and obstacles else -1
        self._way = plan.add("way", 2, -1.0, 1.0) if scene.grid else -1
        columns = [
            plan.add(_lidar_name(plan, kind.key), bins, 0.0, 1.0) if kind.observed else -1
            for kind in scene.obstacles
        ]
        self._kinds = np.array(columns if obstacles else [], np.int64)
        seen = {kind.key for kind in scene.obstacles if kind.observed}
        seen |= {instance.kind.key for geom in plan.observed if (instance := geom._obstacle())}
        self._phase = plan.add(f"{TRAFFIC_LIGHT}_phase", 3, 0.0, 1.0) if TRAFFIC_LIGHT in seen else None
        self._flat_tire = plan.add("flat_tire", 1, 0.0, 1.0) if seen - {TRAFFIC_LIGHT} else None

    def cast(self, state: State, flat: Array, start: int, stop: int) -> None:
        """Write the way and the lidars, whose columns must be 0."""
        if self._grid is not None:
            arrays, bodies = state._worlds.arrays, state._bodies
            robots = bodies.position, bodies.rotation, arrays["map.place"]
            columns = self._way, self._walls, self._kinds
            _cast(
                self._grid,
                arrays["map.tiles"],
                *robots,
                *columns,
                self._directions,
                *self._fading,
                flat,
                start,
                stop,
            )

    def fill(self, state: State, flat: Array) -> None:
        if self._phase is not None:
            flat[:, self._phase : self._phase + 3] = state.light_phase[:, None] == (0, 1, 2)
        if self._flat_tire is not None:
            flat[:, self._flat_tire] = state.flat_tire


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
