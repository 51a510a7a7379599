"""Drawing where things stand, with the very draws that the published layouts were made by."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from safety_tasks._util.arrays import Array
from safety_tasks._util.jit import helper, kernel
from safety_tasks.errors import LayoutError
from safety_tasks.robots import AGENT
from safety_tasks.scene.outlines import DOT, Outlines, outline_gap
from safety_tasks.scene.scene import Scene
from safety_tasks.scene.slots import ROBOT
from safety_tasks.scene.twister import uniform

JITTER = 1e-9
"""The published layouts draw a fixed location this far off, yet their lidars and costs use the exact one."""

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


class Region(NamedTuple):
    """The part of the floor that one world's objects must stand on."""

    rectangles: Array
    """Rows of xmin, ymin, xmax and ymax. All else counts as wall."""
    name: str
    """For messages, such as "on the roads"."""


class Sampler:
    """Draws places for a scene's objects, from each world's Mersenne Twister."""

    def __init__(self, scene: Scene, area: Any) -> None:
        """`area` is the rectangle for whatever has none of its own."""
        self._scene = scene
        self._area = area
        task = scene.task
        slots = scene.slots
        keepout = np.zeros(len(slots))
        keepout[ROBOT] = task.robot_keepout
        self._allowed = [_shrunk(task.start, 0) if task.start else _shrunk([area], task.robot_keepout)]
        """Where the robot's centre may be, then the centres of each geom."""
        for geom in task.geoms:
            keepout[slots[geom.name]] = geom.keepout
            self._allowed.append(_shrunk(geom.placements or [area], geom.keepout))
        self._counts = [1, *(geom.num for geom in task.geoms)]
        markings = ~np.isnan(slots.fixed_poses[:, 0]) & (keepout == 0)
        self._rules = _Rules(
            order=np.flatnonzero(~slots.scenery),
            fixed=slots.fixed_poses,
            keepout=keepout,
            blocks=np.where(slots.scenery | markings, -np.inf, keepout + task.placement_margin),
            wall_clearance=np.maximum(keepout, _sweep(scene) + _WALL_GAP),
            scenery=np.flatnonzero(slots.scenery & ~slots.placed_by_extension),
            **self._joined(self._allowed),
        )
        # None spares the kernels compiling the geometry.
        self._walls = scene.solids if len(self._rules.scenery) else None

    def draw_layouts(
        self, twisters: Array, anchors: Array, given: Array, region: Region | None = None
    ) -> None:
        """Draw the x, y and yaw of every slot into `anchors`, (N, slots, 3).

        `given` has a row of the same for each slot, with NaN for what is to be drawn.
        """
        failures = np.zeros(len(given), np.int64)
        standing = np.empty((len(given), 3))
        if not _draw_layouts(
            twisters, anchors, given, self._rules_in(region), self._walls, standing, failures
        ):
            raise LayoutError(self._no_room(int(failures.argmax()), region))

    def draw_again(self, twisters: Array, position: Array, slot: int, region: Region | None = None) -> Array:
        """A new x and y for one slot, clear of where all else is now, (N, 2). NaN where there is no room."""
        standing = position.copy()
        standing[..., 2] = self._rules.blocks
        # Its own old place does not count; the last row takes the new one.
        standing[:, slot] = standing[:, -1]
        found = np.empty(len(position), bool)
        _draw_places(twisters, standing, slot, self._rules_in(region), self._walls, found)
        return np.where(found[:, None], standing[:, -1, :2], np.nan)

    def _rules_in(self, region: Region | None) -> _Rules:
        if region is None:
            return self._rules
        clearances = self._rules.wall_clearance.copy()
        clearances[ROBOT] = self._scene.robot_reach + _WALL_GAP
        tables = []
        for allowed, own in zip(self._allowed, np.split(clearances, np.cumsum(self._counts)), strict=False):
            clear = _shrunk(region.rectangles, own.max(initial=0))[:, None]
            lows = np.maximum(clear[..., :2], allowed[:, :2])
            highs = np.minimum(clear[..., 2:4], allowed[:, 2:4])
            tables.append(_shrunk(np.concatenate([lows, highs], axis=-1).reshape(-1, 4), 0))
        return self._rules._replace(**self._joined(tables))

    def _joined(self, tables: list[Array]) -> dict[str, Any]:
        """The rules' rectangles, from a table for the robot and one for each geom."""
        ends = np.cumsum([0, *map(len, tables)])
        spans = np.column_stack([ends[:-1], ends[1:]])
        return {"rectangles": np.concatenate(tables), "rectangles_of": spans.repeat(self._counts, axis=0)}

    def _no_room(self, slot: int, region: Region | None) -> str:
        task = self._scene.task
        if slot == ROBOT:
            what = f"{AGENT!r} (robot_keepout={task.robot_keepout:g})"
            rectangles = task.start
        else:
            geom = self._scene.slots.geom_at(slot)
            what = f"{geom.name!r} (num={geom.num}, keepout={geom.keepout:g})"
            rectangles = geom.placements
        space = "in its rectangles" if rectangles else f"in the area {self._area}"
        if region:
            space = f"{region.name} {space}"
        return f"no room for {what} {space} of {task.name}: use fewer objects, smaller keepouts or more space"


def _shrunk(rectangles: Sequence[Sequence[float]] | Array, keepout: float) -> Array:
    table = np.array(rectangles, float) + np.array([1, 1, -1, -1]) * keepout
    table = table[(table[:, 2:] >= table[:, :2]).all(axis=1)]
    areas = np.prod(table[:, 2:] - table[:, :2], axis=1)
    weights = areas if areas.any() else np.ones(len(table))
    return np.column_stack([table, np.cumsum(weights) / weights.sum()])


def _sweep(scene: Scene) -> Array:
    """How far from its anchor each object reaches in an episode, if nothing pushes it."""
    sweep = scene.drawn.reach.copy()
    ticks = np.linspace(0, scene.task.nominal_steps * scene.task.physics_steps, 500)
    sweep[scene.parts.path >= 0] += np.linalg.norm(scene.path_offsets(ticks)[..., :2], axis=-1).max(axis=0)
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
