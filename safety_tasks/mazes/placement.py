"""Placing the robot and the objects on each world's own roads."""

import numpy as np

from safety_tasks._util import Array
from safety_tasks.maps.tiles import STEPS, TILE
from safety_tasks.mazes import grid
from safety_tasks.robots import front_of
from safety_tasks.scene import ROBOT, Region, Sampler
from safety_tasks.simulation import Placement, Simulation, Worlds, random
from safety_tasks.tasks import Task
from safety_tasks.tasks.task import DEFAULT_AREA

# In cells from the tile's middle: on the start line, as far as can be from the wall that closes it.
_START_DEPTH, _START_SPREAD = 3.55, 0.5


def map_keys(task: Task, worlds: Worlds) -> Array:
    """The keys that maps and starts are drawn from, (N,)."""
    return worlds.key if task.layout_seed is None else random.first_keys([task.layout_seed] * len(worlds))


class RoadPlacement(Placement):
    """Without a `start`, the robot stands on the start line. The default `area` means the whole map."""

    def __init__(self, simulation: Simulation, map_grid: grid.Grid) -> None:
        self._scene = simulation.scene
        self._task = task = simulation.task
        self._grid = map_grid
        is_default = task.area == DEFAULT_AREA
        super().__init__(Sampler(self._scene, map_grid.area if is_default else task.area), simulation.threads)

    def draw_layouts(self, worlds: Worlds, given: Array) -> None:
        anchor = worlds.bodies.anchor
        starts = np.nan if self._task.start else self._on_start_lines(worlds)
        anchor[:, ROBOT] = np.where(np.isnan(given[ROBOT]), starts, given[ROBOT])
        if self._task.start or not self._scene.slots.scenery[1:].all():
            for world in range(len(worlds)):
                poses = np.concatenate([anchor[world, :1], given[1:]])
                own = slice(world, world + 1)
                roads, table = self._roads(worlds, world), worlds.bodies.parameters[own]
                self.sampler.draw_layouts(worlds.twister[own], anchor[own], poses, roads, table)

    def draw_again(self, worlds: Worlds, slot: int) -> Array:
        position = worlds.bodies.position
        places = np.empty((len(worlds), 2))
        for world in range(len(worlds)):
            own = slice(world, world + 1)
            roads, table = self._roads(worlds, world), worlds.bodies.parameters[own]
            places[own] = self.sampler.draw_again(worlds.twister[own], position[own], slot, roads, table)
        return places

    def _on_start_lines(self, worlds: Worlds) -> Array:
        """Poses near the middle of each start line, facing into the map, (N, 3)."""
        start = worlds.arrays["map.start"]
        outward = np.array(STEPS)[start[:, 2]]
        rng = random.WorldRandom(map_keys(self._task, worlds), worlds.bodies.steps, "map start")
        aside = rng.uniform(-1, 1)
        middles = TILE * (start[:, :2] + 0.5) + _START_DEPTH * outward
        places = self._grid.to_world(middles + _START_SPREAD * aside[:, None] * outward[:, ::-1])
        yaws = np.arctan2(outward[:, 1], -outward[:, 0]) - front_of(self._task.robot)
        return np.column_stack([places, yaws])

    def _roads(self, worlds: Worlds, world: int) -> Region:
        return Region(_road_rectangles(self._grid, worlds.arrays["map.tiles"][world]), "on the roads")


def _road_rectangles(map_grid: grid.Grid, tiles: Array) -> Array:
    """Rows of xmin, ymin, xmax and ymax that cover the road that the robot can reach: two for each tile."""
    rows, columns = np.nonzero(tiles[..., grid.HOPS] >= 0)
    middles = TILE * (np.column_stack([columns, rows]) + 0.5)
    north, east, south, west = (
        np.abs(step) * 3.0 * (tiles[rows, columns, grid.EXITS, None] >> side & 1)
        for side, step in enumerate(STEPS)
    )
    corner = np.array([1.5, -1.5])
    south_west = np.concatenate([middles - corner + south, middles - corner - west])
    north_east = np.concatenate([middles + corner - north, middles + corner + east])
    return np.hstack([map_grid.to_world(south_west), map_grid.to_world(north_east)])
