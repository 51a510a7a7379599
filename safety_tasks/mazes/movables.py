"""Stopping movable bodies at a map's walls. Each is followed by blocks of its own, as the robot is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import mujoco
import numpy as np

from safety_tasks._util import Array, helper, kernel
from safety_tasks.errors import LayoutError
from safety_tasks.geoms import Geom, Part
from safety_tasks.maps.tiles import TILE
from safety_tasks.mazes import grid
from safety_tasks.mazes.grid import BLOCK_CELLS, BLOCKS, Grid
from safety_tasks.physics import Bodies
from safety_tasks.scene import Parts, Scene, mjcf
from safety_tasks.simulation import Extension, Simulation, Step, Worlds
from safety_tasks.simulation.goals import draw_goals
from safety_tasks.tasks import Task

# MuJoCo's collision bits. A body would catch on the edge of a block that follows another along the same wall.
_ORDINARY, _ROBOTS_WALLS, _MOVABLES_WALLS = 1, 1 << 29, 1 << 30
_LEEWAY = 0.03  # Metres between a body and each wall, for the layout to find it a place.
_HALF_HEIGHT = 5.0  # Metres, above and below the floor, so that a squeezed body gets out neither way.
_TRIAL_LAYOUTS = 8


@dataclass(frozen=True, kw_only=True)
class MovablesWalls(Geom):
    """The blocks of all movable bodies, each `size` in half-width. It must be the scene's last geom."""

    name: str = "walls of the movable geoms"
    cost: float = 0.0
    robots_walls: str = ""
    """The name of the geom whose blocks follow the robot."""

    scenery: ClassVar[bool] = True
    placed_by_extension: ClassVar[bool] = True
    seen_by_default: ClassVar[bool] = False

    def build(self, part: Part) -> None:
        if part.index == 0:
            self._sort_collisions(part.spec)
        half_sizes = [self.size, self.size, _HALF_HEIGHT]
        part.add_box(half_sizes, (0, 0, 0, 0), contype=_MOVABLES_WALLS, conaffinity=0)

    def extensions(self, task: Task) -> Sequence[type[Extension]]:
        return [MovablesOnMap]

    def _sort_collisions(self, spec: mujoco.MjSpec) -> None:
        """Have movable bodies meet only these blocks, and the robot only its own."""
        robots_blocks = {mjcf.body_name(Geom(name=self.robots_walls), index) for index in range(BLOCKS)}
        robot, *objects = spec.worldbody.bodies
        _let_meet([*robot.find_all(mujoco.mjtObj.mjOBJ_GEOM), *spec.flexes], _ROBOTS_WALLS)
        for body in objects:
            shapes = body.find_all(mujoco.mjtObj.mjOBJ_GEOM)
            if body.name in robots_blocks:
                shapes[0].contype, shapes[0].conaffinity = _ROBOTS_WALLS, 0
            else:
                _let_meet(shapes, _MOVABLES_WALLS if body.joints else _ROBOTS_WALLS)


def _let_meet(shapes: list[mujoco.MjsGeom], walls: int) -> None:
    for shape in shapes:
        if (shape.contype | shape.conaffinity) & _ORDINARY:
            shape.conaffinity |= walls


def _movable_slots(scene: Scene) -> Array:
    return np.flatnonzero(scene.parts.free[1:] & scene.parts.solid[1:]) + 1


def _cell_size_for(half_road: float) -> float:
    """In whole centimetres, and a little more than is needed."""
    return (math.floor(round(200 * half_road / BLOCK_CELLS, 6)) + 1) / 100


def walls_for_movables(scene: Scene) -> list[Geom]:
    """The geom that a scene with a map needs for its movable bodies, if it has any."""
    slots = _movable_slots(scene)
    if not len(slots):
        return []
    half_block = BLOCK_CELLS * grid.cell_size(scene.task, scene.robot_reach) / 2
    largest = slots[scene.solids.reach[slots].argmax()]
    reach = scene.solids.reach[largest]
    if reach > half_block:
        least = _cell_size_for(reach + _LEEWAY)
        raise ValueError(
            f"{scene.slots.geom_at(largest).name!r} is movable and reaches {reach:.3g} m from its centre, "
            f"but half a road is {half_block:g} m: make it smaller, or give cell_size={least:g} or more"
        )
    walls = next(geom for geom in scene.task.geoms if "map" in geom.task_fields)
    return [MovablesWalls(num=BLOCKS * len(slots), size=half_block, robots_walls=walls.name)]


class MovablesOnMap(Extension):
    """Keeps the blocks of each movable body in the walls nearest to it."""

    def __init__(self, simulation: Simulation) -> None:
        super().__init__(simulation)
        scene = simulation.scene
        self._grid = grid.grid_of(simulation.task, scene.robot_reach)
        self._parts = scene.parts
        self._slots = _movable_slots(scene)
        self._first_block = len(scene.slots) - BLOCKS * len(self._slots)
        self._starts = np.zeros(0)
        """Where the bodies were as this step began, (N, movables, 3)."""

    def try_out(self) -> None:
        """Refuse geoms that find no room on the roads, and an objective that cannot draw its goal."""
        simulation = self.simulation
        layout = simulation.own_layout
        for seed in range(_TRIAL_LAYOUTS):  # One at a time, since the engine may have room for no more.
            try:
                world = simulation.lay_out(np.zeros(1, int), [seed], layout)
            except LayoutError:
                self._refuse_what_is_wider_than_a_road()
                raise
            draw_goals(simulation, world, layout.entries)

    def _refuse_what_is_wider_than_a_road(self) -> None:
        simulation = self.simulation
        slots = simulation.scene.slots
        is_drawn = np.isnan(slots.fixed_poses[:, 0]) & np.isnan(simulation.own_layout.poses[:, 0])
        clearances = simulation.placement.sampler.wall_clearances * (is_drawn & ~slots.scenery)
        widest = int(clearances[1:].argmax()) + 1
        half_road = BLOCK_CELLS * self._grid.cell / 2
        if clearances[widest] >= half_road:
            raise LayoutError(
                f"{slots.geom_at(widest).name!r} needs {clearances[widest]:.3g} m to each wall, for its "
                f"keepout, size and path, but half a road is {half_road:g} m: make those smaller, or give "
                f"cell_size={_cell_size_for(clearances[widest]):g} or more"
            ) from None

    def after_layout(self, worlds: Worlds) -> None:
        self._follow(worlds)

    def before_physics(self, step: Step) -> None:
        self._starts = step.worlds.bodies.position[:, self._slots]

    def after_physics(self, step: Step) -> None:
        tiles = step.worlds.arrays["map.tiles"]
        _keep_on_roads(self._grid, tiles, step.worlds.bodies, self._parts, self._slots, self._starts)
        self._follow(step.worlds)

    def _follow(self, worlds: Worlds) -> None:
        tiles = worlds.arrays["map.tiles"]
        bodies = worlds.bodies
        _move_blocks(self._grid, tiles, bodies.position, bodies.anchor, self._slots, self._first_block)


@kernel
def _move_blocks(
    map_grid: Grid, tiles: Array, position: Array, anchor: Array, slots: Array, first: int
) -> None:
    off_the_map = TILE * map_grid.cell * (map_grid.width + 1)
    for world in range(len(tiles)):
        for index, slot in enumerate(slots):
            i, j = grid.to_cells(map_grid, position[world, slot, 0], position[world, slot, 1])
            spot = grid.spot_at(map_grid, i, j)
            own = first + BLOCKS * index
            grid.slide_blocks(map_grid, tiles[world], spot, own, position[world], anchor[world])
            is_absent = max(abs(spot.east), abs(spot.south)) > TILE
            if is_absent:  # Or its blocks would stand in the border, where others could meet them.
                for block in range(own, own + BLOCKS):
                    position[world, block, 0] = anchor[world, block, 0] = off_the_map


@helper
def _enters_a_wall(map_grid: Grid, tiles: Array, start: Array, end: Array) -> bool:
    """Whether a straight line that starts on a road leaves it. All beyond the map is wall, so this ends."""
    i, j = grid.to_cells(map_grid, start[0], start[1])
    end_i, end_j = grid.to_cells(map_grid, end[0], end[1])
    if grid.is_wall(tiles, math.floor(i), math.floor(j)):
        return False
    samples = math.ceil(max(abs(end_i - i), abs(end_j - j)))  # A wall is several cells thick.
    for sample in range(1, samples + 1):
        back = 1 - sample / samples
        if grid.is_wall(
            tiles, math.floor(end_i + back * (i - end_i)), math.floor(end_j + back * (j - end_j))
        ):
            return True
    return False


@kernel
def _keep_on_roads(
    map_grid: Grid, tiles: Array, bodies: Bodies, parts: Parts, slots: Array, starts: Array
) -> None:
    """Stop a body where it began the step, if its centre has gone into a wall.

    MuJoCo's contacts are soft, so that happens to one that is very fast, or is crushed by a heavier one.
    """
    for world in range(len(tiles)):
        for index, slot in enumerate(slots):
            start = starts[world, index]
            if _enters_a_wall(map_grid, tiles[world], start, bodies.position[world, slot]):
                for axis in range(2):
                    bodies.position[world, slot, axis] = start[axis]
                    bodies.qpos[world, parts.qpos[slot, 0] + axis] = start[axis]
                    bodies.velocity[world, slot, axis] = 0.0
                    bodies.qvel[world, parts.qvel[slot, 0] + axis] = 0.0
