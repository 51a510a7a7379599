"""Each world's own map: drawing it at a reset, and following the robot along it."""

import math
from itertools import pairwise

import numpy as np

from safety_tasks._util.arrays import Array
from safety_tasks.maps import routes, streams
from safety_tasks.maps.generator import draw_map
from safety_tasks.maps.tile_map import TileMap
from safety_tasks.maps.tiles import SIDES, STEPS, TILE
from safety_tasks.robots import front_of
from safety_tasks.simulation import grid, random
from safety_tasks.simulation.sampler import Sampler
from safety_tasks.simulation.scene import ROBOT, Scene
from safety_tasks.simulation.worlds import Worlds

# An episode lasts as long as its route takes at this speed, in m/s. A flat tyre leaves enough.
SLOWEST_PACE = 0.25
# In cells from the tile's middle: on the start line, as far as can be from the wall that closes it.
_START_DEPTH, _START_SPREAD = 3.55, 0.5


class Mazes:
    def __init__(self, scene: Scene, map_grid: grid.Grid) -> None:
        self._scene, self._grid, source = scene, map_grid, scene.task.map
        self._keys = [kind.key for kind in scene.obstacles]
        self._weights = {kind.key: kind.weight for kind in scene.obstacles if kind.on_map}
        self._fixed = self._packed(source) if isinstance(source, TileMap) else None
        own = np.flatnonzero(scene.on_map)
        blocks, markers = own[scene.solid[own]], own[~scene.solid[own]]
        self._slots = int(blocks[0]), int(markers[0]) if len(markers) else -1

    def draw(self, worlds: Worlds, given: Array, sampler: Sampler) -> None:
        """Give fresh worlds their maps, layouts and time limits. `given` is as the sampler takes it."""
        scene, task, arrays = self._scene, self._scene.task, worlds.arrays
        keys = worlds.key if task.layout_seed is None else random.first_keys([task.layout_seed] * len(worlds))
        for world, key in enumerate(keys.tolist()):
            arrays["map.tiles"][world], arrays["map.start"][world] = self._fixed or self._drawn(key)
        column, row, side = arrays["map.start"].T
        tiles_to_go = arrays["map.tiles"][np.arange(len(worlds)), row, column, grid.HOPS] + 1
        worlds.limit[:] = tiles_to_go * np.int64(steps_per_tile(scene, self._grid))

        outward = np.array(STEPS)[side]
        aside = random.WorldRandom(keys, worlds.bodies.steps, "map start").uniform(-1, 1)[:, None]
        cells = TILE * (arrays["map.start"][:, :2] + 0.5) + _START_DEPTH * outward
        starts = np.column_stack(
            [
                self._grid.to_world(cells + _START_SPREAD * aside * outward[:, ::-1]),
                np.arctan2(outward[:, 1], -outward[:, 0]) - front_of(task.robot),
            ]
        )
        worlds.bodies.anchor[:, ROBOT] = np.where(np.isnan(given[ROBOT]), starts, given[ROBOT])
        if not scene.scenery[1:].all():
            sampler.draw_beside_robot(worlds, given)

    def follow(self, worlds: Worlds) -> None:
        """Bring the wall blocks, the marker and `state.road` up to where the robots are."""
        bodies, arrays = worlds.bodies, worlds.arrays
        grid.follow(
            self._grid, arrays["map.tiles"], bodies.position, bodies.anchor, arrays["map.place"], *self._slots
        )

    def use_up_subgoals(self, worlds: Worlds, live: Array) -> None:
        places = worlds.arrays["map.place"]
        if np.count_nonzero(places[:, grid.AT_SUBGOAL]):
            ids = np.flatnonzero(places[:, grid.AT_SUBGOAL] * live)
            column, row = places[ids, grid.COLUMN].astype(int), places[ids, grid.ROW].astype(int)
            worlds.arrays["map.tiles"][ids, row, column, grid.UNPAID] = 0
            worlds.arrays["map.subgoals"][ids] += 1

    def map_of(self, worlds: Worlds, world: int) -> TileMap:
        if isinstance(self._scene.task.map, TileMap):
            return self._scene.task.map
        tiles, (x, y, side) = worlds.arrays["map.tiles"][world], worlds.arrays["map.start"][world].tolist()
        row, column = np.argwhere(tiles[..., grid.HOPS] == 0)[0].tolist()
        ends = (x, y, SIDES[side]), (column, row, SIDES[tiles[row, column, grid.ONWARD]])
        return TileMap(
            tiles[..., grid.EXITS], *ends, self._keys, tiles[..., grid.KIND], tiles[..., grid.MASK]
        )

    def _drawn(self, key: int) -> tuple[Array, tuple[int, int, int]]:
        context = self._scene.task.map
        assert context is not None
        assert not isinstance(context, TileMap)
        roads, obstacles = streams.stream(key, "map"), streams.stream(key, "map obstacles")
        return self._packed(draw_map(context, roads, obstacles, self._weights))

    def _packed(self, tile_map: TileMap) -> tuple[Array, tuple[int, int, int]]:
        """A map as a world keeps it, and its start."""
        width, count = tile_map.width, tile_map.exits.size
        side_of = {-width: 0, width: 2} | ({1: 1, -1: 3} if width > 1 else {})
        (goal_x, goal_y, goal_side), (x, y, side) = tile_map.goal, tile_map.start
        goal, hops, onward = goal_y * width + goal_x, [-1] * count, [-1] * count
        for tile, nearer in routes.reached_from(tile_map.exits.ravel().tolist(), width, goal).items():
            hops[tile], onward[tile] = hops[nearer] + 1, side_of.get(nearer - tile, SIDES.index(goal_side))
        route = [row * width + column for column, row in tile_map.tile_path]
        for tile, following in pairwise(route):
            onward[tile] = side_of[following - tile]
        numbers = [self._keys.index(key) if key in self._keys else grid.BARE for key in tile_map.kinds]
        tiles = np.zeros((count, grid.TILE_FIELDS), np.int16)
        tiles[:, grid.EXITS], tiles[:, grid.MASK] = tile_map.exits.ravel(), tile_map.mask.ravel()
        tiles[:, grid.KIND] = np.array([*numbers, grid.BARE])[tile_map.kind.ravel()]
        tiles[:, grid.HOPS], tiles[:, grid.ONWARD], tiles[route, grid.UNPAID] = hops, onward, 1
        return tiles.reshape(tile_map.height, width, -1), (x, y, SIDES.index(side))


def steps_per_tile(scene: Scene, map_grid: grid.Grid) -> int:
    return math.ceil(round(TILE * map_grid.cell / SLOWEST_PACE / scene.step_seconds, 6))
