"""Drawing where things stand, with the very draws that the published layouts were made by."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from safety_tasks._util.arrays import Array
from safety_tasks._util.jit import helper, kernel
from safety_tasks._util.threads import Threads
from safety_tasks.errors import LayoutError
from safety_tasks.robots import AGENT
from safety_tasks.simulation.motion import JITTER, Motion
from safety_tasks.simulation.outlines import DOT, Outlines, outline_gap
from safety_tasks.simulation.road import road_rectangles
from safety_tasks.simulation.scene import ROBOT, Scene
from safety_tasks.simulation.twister import uniform
from safety_tasks.simulation.worlds import Worlds

# As plain integers, each would have the search compiled anew.
_DRAWS_PER_OBJECT, _DRAWS_PER_GOAL = np.int64(100), np.int64(10_000)
_LAYOUT_ATTEMPTS = 10_000
# Comparisons that one layout may take: about a quarter of a second, however many objects there are.
_PATIENCE = 150_000_000
# Metres left between a wall and anything placed beside it.
_WALL_GAP = 0.02


class _Rules(NamedTuple):
    order: Array
    """The slots that take part in the layout."""
    fixed: Array
    """x, y and yaw of each slot; NaN for what is drawn."""
    keepout: Array
    blocks: Array
    """The keepout as others feel it: -inf for what keeps nothing away."""
    wall_clearance: Array
    rectangles_of: Array
    """Where each slot's rectangles start and stop."""
    rectangles: Array
    """xmin, ymin, xmax and ymax for the centre, and the chance of this rectangle or an earlier one."""
    scenery: Array


class Sampler:
    def __init__(self, scene: Scene, motion: Motion, threads: Threads) -> None:
        self._scene, self._threads = scene, threads
        task = scene.task
        keepout, fixed, scenery = np.zeros(scene.size), scene.fixed_poses, scene.scenery
        keepout[ROBOT] = task.robot_keepout
        area = np.reshape(task.area, (1, 4)).tolist()
        tables = [_shrunk(task.start, 0) if task.start else _shrunk(area, task.robot_keepout)]
        rectangles_of = np.zeros((scene.size, 2), np.int64)
        rectangles_of[ROBOT, 1] = len(tables[0])
        for geom in task.geoms:
            slots, first = scene.slots[geom.name], sum(map(len, tables))
            keepout[slots] = geom.keepout
            tables.append(_shrunk(geom.placements or area, geom.keepout))
            rectangles_of[slots] = first, first + len(tables[-1])
        markings = ~np.isnan(fixed[:, 0]) & (keepout == 0)
        self._rules = _Rules(
            order=np.flatnonzero(~scenery),
            fixed=fixed,
            keepout=keepout,
            blocks=np.where(scenery | markings, -np.inf, keepout + task.placement_margin),
            wall_clearance=np.maximum(keepout, _sweep(scene, motion) + _WALL_GAP),
            rectangles_of=rectangles_of,
            rectangles=np.concatenate(tables),
            scenery=np.flatnonzero(scenery & ~scene.on_map),
        )
        # None spares the kernels compiling the geometry.
        self._walls = scene.solids if len(self._rules.scenery) else None

    def draw_layout(self, worlds: Worlds, given: Array) -> None:
        """Draw every anchor. `given` has a row of x, y and yaw for each slot, with NaN for what is free."""
        self._threads.spread(functools.partial(self._draw, worlds, given, self._rules), len(worlds), least=32)

    def draw_beside_robot(self, worlds: Worlds, given: Array) -> None:
        """Draw the other anchors on each world's roads, once the robot has its own."""
        for world in range(len(worlds)):
            poses = np.concatenate([worlds.bodies.anchor[world, :1], given[1:]])
            self._draw(worlds, poses, self._rules_on_roads(worlds, world), world, world + 1)

    def _draw(self, worlds: Worlds, given: Array, rules: _Rules, start: int, stop: int) -> None:
        failures, standing = np.zeros(self._scene.size, np.int64), np.empty((self._scene.size, 3))
        twisters, anchors = worlds.twister[start:stop], worlds.bodies.anchor[start:stop]
        if not _draw_layouts(twisters, anchors, given, rules, self._walls, standing, failures):
            raise LayoutError(self._no_room(int(failures.argmax())))

    def _rules_on_roads(self, worlds: Worlds, world: int) -> _Rules:
        scene, rules = self._scene, self._rules
        assert scene.grid is not None
        roads = road_rectangles(scene.grid, worlds.arrays["map.tiles"][world])
        tables, rectangles_of = [np.zeros((0, 5))], np.zeros_like(rules.rectangles_of)
        for geom in scene.task.geoms:
            slots, first = scene.slots[geom.name], sum(map(len, tables))
            if geom.num and not geom.scenery:
                clear = _shrunk(roads, rules.wall_clearance[slots].max())[:, None, :4]
                allowed = rules.rectangles[slice(*rules.rectangles_of[slots.start]), :4]
                overlaps = np.maximum(clear, allowed)[..., :2], np.minimum(clear, allowed)[..., 2:]
                tables.append(_shrunk(np.concatenate(overlaps, axis=-1).reshape(-1, 4), 0))
                rectangles_of[slots] = first, first + len(tables[-1])
        return rules._replace(rectangles_of=rectangles_of, rectangles=np.concatenate(tables))

    def draw_again(self, worlds: Worlds, slot: int) -> tuple[Array, Array]:
        """A new (x, y) for one slot, clear of where everything else is now; and where one was found."""
        standing, found = worlds.bodies.position.copy(), np.empty(len(worlds), bool)
        standing[..., 2] = self._rules.blocks
        # Its own old place does not count; the last row takes the new one.
        standing[:, slot] = standing[:, -1]
        if self._scene.grid is None:
            _draw_places(worlds.twister, standing, slot, self._rules, self._walls, found)
        for world in range(len(worlds) if self._scene.grid else 0):
            own, rules = slice(world, world + 1), self._rules_on_roads(worlds, world)
            _draw_places(worlds.twister[own], standing[own], slot, rules, self._walls, found[own])
        return standing[:, -1, :2], found

    def _no_room(self, slot: int) -> str:
        task = self._scene.task
        if slot == ROBOT:
            what, where = f"{AGENT!r} (robot_keepout={task.robot_keepout:g})", task.start
        else:
            geom = self._scene.geom_at(slot)
            what, where = f"{geom.name!r} (num={geom.num}, keepout={geom.keepout:g})", geom.placements
        space = "on the roads" if task.map else "in its rectangles" if where else f"in the area {task.area}"
        return f"no room for {what} {space} of {task.name}: use fewer objects, smaller keepouts or more space"


def _shrunk(rectangles: Sequence[Sequence[float]] | Array, keepout: float) -> Array:
    table = np.array(rectangles, float) + np.array([1, 1, -1, -1]) * keepout
    table = table[(table[:, 2:] >= table[:, :2]).all(axis=1)]
    areas = np.prod(table[:, 2:] - table[:, :2], axis=1)
    weights = areas if areas.any() else np.ones(len(table))
    return np.column_stack([table, np.cumsum(weights) / weights.sum()])


def _sweep(scene: Scene, motion: Motion) -> Array:
    """How far from its anchor each object reaches in an episode, if nothing pushes it."""
    sweep, on_path = scene.drawn.reach.copy(), scene.parts.path >= 0
    ticks = np.linspace(0, (scene.task.episode_steps or 1000) * scene.substeps, 500)
    sweep[on_path] += np.linalg.norm(motion.offsets(ticks)[..., :2], axis=-1).max(axis=0)
    return sweep


@helper
def _find_place(
    twister: Array,
    standing: Array,
    count: int,
    slot: int,
    draws: np.int64,
    rules: _Rules,
    walls: Outlines | None,
) -> tuple[bool, int]:
    """Draw a place into `standing[count]`, clear of the rows of x, y and keepout before it.

    Returns whether one was found, and the comparisons made.
    """
    rectangles, keepout, work = rules.rectangles, rules.keepout[slot], 1
    first, stop = rules.rectangles_of[slot, 0], rules.rectangles_of[slot, 1]
    for _ in range(draws if stop > first else 0):
        row = first
        if stop - first > 1:
            pick = uniform(twister, 0.0, 1.0)
            while row + 1 < stop and rectangles[row, 4] <= pick:
                row += 1
        x = uniform(twister, rectangles[row, 0], rectangles[row, 2])
        y = uniform(twister, rectangles[row, 1], rectangles[row, 3])
        clear, work = True, work + 15 + count
        for other in range(count):  # Leaving early would cost more in mispredicted branches.
            dx, dy, needed = x - standing[other, 0], y - standing[other, 1], standing[other, 2] + keepout
            clear &= dx * dx + dy * dy >= needed * abs(needed)
        if walls is not None:
            needed, shapes = rules.wall_clearance[slot], walls.first_shape
            for wall in rules.scenery:
                if clear:
                    gap = outline_gap(
                        walls, shapes[wall], shapes[wall + 1], DOT, DOT + 1, (x, y, 1.0, 0.0), needed
                    )
                    clear, work = gap >= needed, work + 100 + 5 * (shapes[wall + 1] - shapes[wall])
        if clear:
            standing[count, 0], standing[count, 1], standing[count, 2] = x, y, rules.blocks[slot]
            return True, work
    return False, work


@kernel
def _draw_layouts(
    twisters: Array,
    anchors: Array,
    given: Array,
    rules: _Rules,
    walls: Outlines | None,
    standing: Array,
    failures: Array,
) -> bool:
    order, fixed = rules.order, rules.fixed
    # What has a place already keeps the others away from the start.
    pinned: Any = np.int64(0)
    for slot in order:
        known = fixed[slot] if math.isnan(given[slot, 0]) else given[slot]
        if not math.isnan(known[0]):
            standing[pinned, 0], standing[pinned, 1], standing[pinned, 2] = (
                known[0],
                known[1],
                rules.blocks[slot],
            )
            pinned += 1
    for world in range(len(anchors)):
        twister, anchor = twisters[world], anchors[world]
        found, work, attempts = False, 0, 0
        while not found:
            if attempts == _LAYOUT_ATTEMPTS or work > _PATIENCE:
                return False
            found, attempts, count = True, attempts + 1, pinned
            for slot in order:
                known, jitter = (fixed[slot], JITTER) if math.isnan(given[slot, 0]) else (given[slot], 0.0)
                if math.isnan(known[0]):
                    found, spent = _find_place(
                        twister, standing, count, slot, _DRAWS_PER_OBJECT, rules, walls
                    )
                    anchor[slot, 0], anchor[slot, 1] = standing[count, 0], standing[count, 1]
                    count, work, failures[slot] = count + 1, work + spent, failures[slot] + (not found)
                    if not found:
                        break
                else:
                    for axis in range(2):
                        anchor[slot, axis], work = (
                            uniform(twister, known[axis] - jitter, known[axis] + jitter),
                            work + 8,
                        )
        for slot in order:
            yaw, known_yaw = uniform(twister, 0.0, 2 * math.pi), given[slot, 2]
            known_yaw = fixed[slot, 2] if math.isnan(known_yaw) else known_yaw
            anchor[slot, 2], failures[slot] = yaw if math.isnan(known_yaw) else known_yaw, 0
    return True


@kernel
def _draw_places(
    twisters: Array, standing: Array, slot: int, rules: _Rules, walls: Outlines | None, found: Array
) -> None:
    for world in range(len(found)):
        others = standing.shape[1] - 1
        found[world], _ = _find_place(
            twisters[world], standing[world], others, slot, _DRAWS_PER_GOAL, rules, walls
        )
