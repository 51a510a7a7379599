"""The extension that gives each world a map of its own, and follows the robot along it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from safety_tasks._util import Array
from safety_tasks.geoms import Geom
from safety_tasks.maps import RandomMapContext, TileMap, streams
from safety_tasks.maps.generator import draw_map
from safety_tasks.maps.masks import cells_of, mask_as_data, own_masks
from safety_tasks.maps.tiles import TILE
from safety_tasks.mazes import grid
from safety_tasks.mazes.boxes import LINE_NAMES, map_boxes
from safety_tasks.mazes.kinds_in_play import kinds_in_play
from safety_tasks.mazes.lidar import cast_at_walls, map_fields
from safety_tasks.mazes.movables import walls_for_movables
from safety_tasks.mazes.packing import PackedMap, pack, unpack
from safety_tasks.mazes.placement import RoadPlacement, map_keys
from safety_tasks.observations.packed import AddsFields, FieldWriter, Plan, Rays
from safety_tasks.rendering.boxes import AddsBoxes, Boxes
from safety_tasks.rendering.channels import FIRST_SLOT_SEGMENT
from safety_tasks.scene import Scene
from safety_tasks.simulation import ArraySpec, Outcome, Placement, Simulation, Step, Worlds
from safety_tasks.simulation.extensions.scene_sensors import StopsRays, check_rangefinders
from safety_tasks.simulation.worlds import LARGEST_SAVED
from safety_tasks.tasks.fingerprint import described

# An episode lasts as long as its route takes at this speed, in m/s. A flat tyre leaves enough.
SLOWEST_PACE = 0.25


@described.register
def _described_map(tile_map: TileMap) -> Any:
    fields = ("exits", "start", "goal", "kinds", "kind", "mask")
    return described([*(getattr(tile_map, name) for name in fields), *map(mask_as_data, tile_map.masks)])


class Maze(AddsFields, AddsBoxes, StopsRays):
    """After every step it finds the robot's place on the road, and moves blocks into the nearest walls."""

    @classmethod
    def more_geoms(cls, scene: Scene) -> list[Geom]:
        return walls_for_movables(scene)

    def __init__(self, simulation: Simulation) -> None:
        super().__init__(simulation)
        scene = simulation.scene
        task = simulation.task
        assert task.map is not None
        self._source = task.map
        self.grid = grid.grid_of(task, scene.robot_reach)
        self.area = self.grid.area
        self.tile_size = TILE * self.grid.cell
        self.steps_per_tile = math.ceil(round(self.tile_size / SLOWEST_PACE / scene.step_seconds, 6))
        self._kinds = kinds_in_play(task)
        self._keys = [kind.key for kind in self._kinds]
        self.segment_names = [*LINE_NAMES, *self._keys]
        self._weights = {kind.key: kind.weight for kind in self._kinds if kind.drawn}
        self._choices = {kind.key: kind.masks for kind in self._kinds if kind.masks}
        drawn = (mask for masks in self._choices.values() for mask in masks)
        self._masks = task.map.masks if isinstance(task.map, TileMap) else own_masks(drawn)
        self.mask_cells = cells_of(self._masks)
        """By the numbers that the worlds' tiles have for the masks, (masks, 9, 9)."""
        self._fixed = pack(task.map, self._keys, self._masks) if isinstance(task.map, TileMap) else None
        self._walls = next(geom for geom in task.geoms if "map" in geom.task_fields)
        self._first_block = scene.slots[self._walls.name].start
        markers = np.flatnonzero(scene.slots.placed_by_extension & ~scene.parts.solid)
        self._marker = int(markers[0]) if len(markers) else -1
        check_rangefinders(scene.robot_model.model)

    def arrays(self) -> Mapping[str, ArraySpec]:
        tiles = (self.grid.height, self.grid.width, grid.TILE_FIELDS)
        return {
            "map.tiles": ArraySpec(tiles, np.int16, rarely_written=True),
            "map.start": ArraySpec((3,), np.int64),
            "map.place": ArraySpec((grid.PLACE_FIELDS,)),
            "map.subgoals": ArraySpec(dtype=np.int64),
        }

    def placement(self, default: Placement) -> Placement:
        return RoadPlacement(self.simulation, self.grid)

    def fingerprint(self) -> Sequence[Any]:
        return [[key, *map(mask_as_data, masks)] for key, masks in self._choices.items()]

    def before_layout(self, worlds: Worlds) -> None:
        tiles = worlds.arrays["map.tiles"]
        starts = worlds.arrays["map.start"]
        for world, key in enumerate(map_keys(self.simulation.task, worlds).tolist()):
            tiles[world], starts[world] = self._fixed or self._draw(key)
        column, row, _ = starts.T
        route_tiles = tiles[np.arange(len(worlds)), row, column, grid.HOPS] + 1
        worlds.limit[:] = route_tiles * np.int64(self.steps_per_tile)

    def after_layout(self, worlds: Worlds) -> None:
        self._follow(worlds)

    def after_physics(self, step: Step) -> None:
        self._follow(step.worlds)

    def update(self, step: Step) -> None:
        places = step.worlds.arrays["map.place"]
        if np.count_nonzero(places[:, grid.AT_SUBGOAL]):
            ids = np.flatnonzero(places[:, grid.AT_SUBGOAL] * step.live)
            column = places[ids, grid.COLUMN].astype(int)
            row = places[ids, grid.ROW].astype(int)
            step.worlds.write("map.tiles", (ids, row, column, grid.HAS_SUBGOAL), 0)
            step.worlds.arrays["map.subgoals"][ids] += 1

    def info(self, worlds: Worlds, outcome: Outcome) -> Mapping[str, Array]:
        return {"is_success": outcome.goal_met, "subgoals_reached": worlds.arrays["map.subgoals"]}

    def valid_ranges(self, worlds: Worlds) -> Mapping[str, tuple[Any, Any]]:
        width, height, _ = self.grid
        last_kind, last_mask = len(self._kinds) - 1, len(self.mask_cells) - 1
        place_limits = np.full(grid.PLACE_FIELDS, LARGEST_SAVED)
        place_limits[[grid.COLUMN, grid.ROW]] = width - 1, height - 1
        return {
            # For the fields of a tile, in the order of `grid.EXITS` and the rest.
            "map.tiles": ((0, -1, 0, -1, -1, 0), (15, last_kind, last_mask, width * height, 3, 1)),
            "map.start": (0, (width - 1, height - 1, 3)),
            "map.place": (-place_limits, place_limits),
            "map.subgoals": (0, width * height),
        }

    def add_fields(self, plan: Plan, rays: Rays) -> FieldWriter:
        return map_fields(plan, rays, self.grid, self.mask_cells, self._walls, self._kinds)

    def boxes(self, worlds: Worlds, tiles_around: int) -> Boxes:
        lights = self.simulation.state_of(worlds).light_phase
        boxes = map_boxes(self.grid, worlds, tiles_around, self._walls, self._kinds, self._masks, lights)
        objects = 1 + sum(geom.num for geom in self.simulation.task.geoms)  # Without the movables' blocks.
        boxes.paint["segment"] += FIRST_SLOT_SEGMENT + objects
        boxes.walls["segment"] = FIRST_SLOT_SEGMENT + self._first_block
        return boxes

    def ray_lengths(self, worlds: Worlds, origins: Array, directions: Array) -> Array:
        lengths = np.empty(origins.shape[:2])
        cast_at_walls(
            self.grid, worlds.arrays["map.tiles"], 2 * self._walls.size, origins, directions, lengths
        )
        return lengths

    def map_of(self, worlds: Worlds, world: int) -> TileMap:
        """The map of one world's present episode."""
        if isinstance(self._source, TileMap):
            return self._source
        packed = PackedMap(worlds.arrays["map.tiles"][world], worlds.arrays["map.start"][world].tolist())
        return unpack(packed, self._keys, self._masks)

    def _draw(self, key: int) -> PackedMap:
        assert isinstance(self._source, RandomMapContext)
        roads = streams.stream(key, "map")
        obstacles = streams.stream(key, "map obstacles")
        tile_map = draw_map(self._source, roads, obstacles, self._weights, self._choices)
        return pack(tile_map, self._keys, self._masks)

    def _follow(self, worlds: Worlds) -> None:
        position, anchor = worlds.bodies.position, worlds.bodies.anchor
        tiles = worlds.arrays["map.tiles"]
        places = worlds.arrays["map.place"]
        grid.follow(
            self.grid, tiles, self.mask_cells, position, anchor, places, self._first_block, self._marker
        )
