"""Drawing where things stand, with the very draws that the published layouts were made by."""

import copy
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from safety_tasks._util import Array, helper, kernel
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
_MAX_COMPARISONS = 150_000_000  # For one layout: about a quarter of a second, however many objects there are.
_WALL_GAP = 0.02  # Metres left between a wall and anything placed beside it.

_Walls = Outlines | None
"""The outlines of a scene's solids. None, where it has no scenery, spares the kernels compiling geometry."""


class _Rules(NamedTuple):
    """What the kernels know of a scene. Lengths are in metres."""

    order: Array
    """The slots that take part in the layout."""
    fixed: Array
    """x, y and yaw of each slot; NaN for what is drawn."""
    draws_yaw: Array
    """Which slots use up a draw for their yaw. In the benchmark all do, even where it is not used."""
    keepout: Array
    """The radius that each slot keeps clear."""
    blocks: Array
    """The keepout as others feel it: -inf for what keeps nothing away."""
    wall_clearance: Array
    """How far each slot's centre stays from scenery."""
    rectangles_of: Array
    """Where each slot's rectangles start and stop."""
    rectangles: Array
    """xmin, ymin, xmax and ymax for the centre, and the chance of this rectangle or an earlier one."""
    scenery: Array
    """The slots whose shapes are walls."""


class Place(NamedTuple):
    """Where one object may be drawn."""

    rectangles: Sequence[Sequence[float]]
    """Each is xmin, ymin, xmax and ymax. The keepout must lie within one."""
    keepout: float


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
        self._counts = [1, *(geom.num for geom in task.geoms)]
        """How many slots the robot has, and then each geom."""
        keepout = np.repeat([task.robot_keepout, *(geom.keepout for geom in task.geoms)], self._counts)
        start = task.start_rectangles
        self._allowed = [_shrunk(start, 0) if start else _shrunk([area], task.robot_keepout)]
        """Where the robot's centre may be, then the centres of each geom."""
        self._allowed += [_shrunk(geom.placements or [area], geom.keepout) for geom in task.geoms]
        markings = ~np.isnan(slots.fixed_poses[:, 0]) & (keepout == 0)
        self._rules = _Rules(
            order=np.flatnonzero(~slots.scenery),
            fixed=slots.fixed_poses,
            draws_yaw=np.ones(len(slots), bool),
            keepout=keepout,
            blocks=np.where(slots.scenery | markings, -np.inf, keepout + task.placement_margin),
            wall_clearance=np.maximum(keepout, _sweep(scene) + _WALL_GAP),
            scenery=np.flatnonzero(slots.scenery & ~slots.placed_by_extension),
            **self._joined(self._allowed),
        )
        self._walls = scene.solids if len(self._rules.scenery) else None

    def in_order(self, places: Sequence[Place], margin: float, robot_yaw: float | None) -> "Sampler":
        """A sampler that draws each slot in turn from its own rectangles, and knows no place beforehand.

        Args:
            places: One for each slot.
            margin: The extra distance between any two keepouts.
            robot_yaw: If it is given, no draw is used up for it.
        """
        rules = self._rules
        fixed = rules.fixed.copy()
        fixed[:, :2] = np.nan
        draws_yaw = rules.draws_yaw.copy()
        if robot_yaw is not None:
            fixed[ROBOT, 2], draws_yaw[ROBOT] = robot_yaw, False
        keepout = np.array([place.keepout for place in places], float)
        sampler = copy.copy(self)
        sampler._counts = [1] * len(places)
        sampler._allowed = [_shrunk(*place) for place in places]
        sampler._rules = rules._replace(
            fixed=fixed,
            draws_yaw=draws_yaw,
            keepout=keepout,
            blocks=np.where(self._scene.slots.scenery, -np.inf, keepout + margin),
            **sampler._joined(sampler._allowed),
        )
        return sampler

    def draw_layouts(
        self, twisters: Array, anchors: Array, given: Array, region: Region | None = None
    ) -> None:
        """Draw the x, y and yaw of every slot into `anchors`, (N, slots, 3).

        `given` has a row of the same for each slot, with NaN for what is to be drawn.

        Raises:
            LayoutError: The objects do not fit. The message names the one that failed most often.
        """
        failures = np.zeros(len(given), np.int64)
        placed = np.empty((len(given), 3))
        rules = self._rules_in(region)
        if not _draw_layouts(twisters, anchors, given, rules, self._walls, placed, failures):
            raise LayoutError(self._no_room(int(failures.argmax()), region))

    def draw_again(self, twisters: Array, position: Array, slot: int, region: Region | None = None) -> Array:
        """A new x and y for one slot, clear of where all else is now, (N, 2). NaN where there is no room."""
        placed = position.copy()
        placed[..., 2] = self._rules.blocks
        # Its own old place does not count; the last row takes the new one.
        placed[:, slot] = placed[:, -1]
        found = np.empty(len(position), bool)
        _draw_again(twisters, placed, slot, self._rules_in(region), self._walls, found)
        return np.where(found[:, None], placed[:, -1, :2], np.nan)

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
            rectangles = task.start_rectangles
        else:
            geom = self._scene.slots.geom_at(slot)
            what = f"{geom.name!r} (num={geom.num}, keepout={geom.keepout:g})"
            rectangles = geom.placements
        space = "in its rectangles" if rectangles else f"in the area {self._area}"
        if region:
            space = f"{region.name} {space}"
        return f"no room for {what} {space} of {task.name}: use fewer objects, smaller keepouts or more space"


def _shrunk(rectangles: Sequence[Sequence[float]] | Array, keepout: float) -> Array:
    """Where a centre with this keepout may be, as rows of `_Rules.rectangles`. Empty rows are dropped."""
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
    twister: Array, placed: Array, count: int, slot: int, draws: np.int64, rules: _Rules, walls: _Walls
) -> tuple[bool, int]:
    """Draw a place into `placed[count]`, clear of the rows of x, y and keepout before it.

    Returns whether one was found, and the work that it took, counted in comparisons of two keepouts.
    """
    rectangles = rules.rectangles
    keepout = rules.keepout[slot]
    first, stop = rules.rectangles_of[slot, 0], rules.rectangles_of[slot, 1]
    work = 1
    if first == stop:
        return False, work
    for _ in range(draws):
        row = first
        if stop - first > 1:
            pick = uniform(twister, 0.0, 1.0)
            while row + 1 < stop and rectangles[row, 4] <= pick:
                row += 1
        x = uniform(twister, rectangles[row, 0], rectangles[row, 2])
        y = uniform(twister, rectangles[row, 1], rectangles[row, 3])
        work += 15 + count
        clear = True
        for other in range(count):  # Leaving early would cost more in mispredicted branches.
            dx, dy = x - placed[other, 0], y - placed[other, 1]
            needed = placed[other, 2] + keepout
            clear &= dx * dx + dy * dy >= needed * abs(needed)
        if walls is not None:
            needed = rules.wall_clearance[slot]
            for wall in rules.scenery:
                if clear:
                    start, end = walls.first_shape[wall], walls.first_shape[wall + 1]
                    clear = outline_gap(walls, start, end, DOT, DOT + 1, (x, y, 1.0, 0.0), needed) >= needed
                    work += 100 + 5 * (end - start)
        if clear:
            placed[count, 0], placed[count, 1], placed[count, 2] = x, y, rules.blocks[slot]
            return True, work
    return False, work


@helper
def _known_place(given: Array, fixed: Array, slot: int) -> tuple[float, float, float]:
    """The x and y that the caller, or else the geom, has given a slot, or NaN; and their jitter."""
    if math.isnan(given[slot, 0]):
        return fixed[slot, 0], fixed[slot, 1], JITTER
    return given[slot, 0], given[slot, 1], 0.0


@kernel
def _draw_layouts(
    twisters: Array, poses: Array, given: Array, rules: _Rules, walls: _Walls, placed: Array, failures: Array
) -> bool:
    """Whether every world got a layout. If not, `failures` counts how often each slot found no room."""
    # What has a place already keeps the others away from the start.
    known: Any = np.int64(0)
    for slot in rules.order:
        x, y, _ = _known_place(given, rules.fixed, slot)
        if not math.isnan(x):
            placed[known, 0], placed[known, 1], placed[known, 2] = x, y, rules.blocks[slot]
            known += 1
    for world in range(len(poses)):
        twister = twisters[world]
        work = attempts = 0
        found = False
        while not found:
            if attempts == _LAYOUT_ATTEMPTS or work > _MAX_COMPARISONS:
                return False
            attempts += 1
            found = True
            count = known
            for slot in rules.order:
                x, y, jitter = _known_place(given, rules.fixed, slot)
                if math.isnan(x):
                    found, spent = _find_place(twister, placed, count, slot, _DRAWS_PER_OBJECT, rules, walls)
                    work += spent
                    if not found:
                        failures[slot] += 1
                        break
                    poses[world, slot, 0], poses[world, slot, 1] = placed[count, 0], placed[count, 1]
                    count += 1
                else:
                    poses[world, slot, 0] = uniform(twister, x - jitter, x + jitter)
                    poses[world, slot, 1] = uniform(twister, y - jitter, y + jitter)
                    work += 16
        for slot in rules.order:
            drawn_yaw = uniform(twister, 0.0, 2 * math.pi) if rules.draws_yaw[slot] else 0.0
            yaw = rules.fixed[slot, 2] if math.isnan(given[slot, 2]) else given[slot, 2]
            poses[world, slot, 2] = drawn_yaw if math.isnan(yaw) else yaw
            failures[slot] = 0
    return True


@kernel
def _draw_again(
    twisters: Array, placed: Array, slot: int, rules: _Rules, walls: _Walls, found: Array
) -> None:
    last = placed.shape[1] - 1
    for world in range(len(found)):
        twister = twisters[world]
        found[world], _ = _find_place(twister, placed[world], last, slot, _DRAWS_PER_GOAL, rules, walls)
