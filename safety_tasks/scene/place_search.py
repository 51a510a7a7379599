"""The kernels that look for free places, with the very draws that the published layouts were made by."""

import math
from typing import Any, NamedTuple

import numpy as np

from safety_tasks._util import Array, helper, kernel
from safety_tasks.scene.outlines import DOT, Outlines, outline_gap
from safety_tasks.scene.twister import uniform
from safety_tasks.scene.variation import PARKED

JITTER = 1e-9
"""The published layouts draw a fixed location this far off, yet their lidars and costs use the exact one."""

# As plain integers, each would have the search compiled anew.
_DRAWS_PER_OBJECT, _DRAWS_PER_GOAL = np.int64(100), np.int64(10_000)
_LAYOUT_ATTEMPTS = 10_000
_MAX_COMPARISONS = 150_000_000  # For one layout: about a quarter of a second, however many objects there are.

Walls = Outlines | None
"""The outlines of a scene's solids. None, where it has no scenery, spares the kernels compiling geometry."""

SPACING = np.dtype(
    (np.record, [(name, float) for name in ("keepout", "blocks", "inset", "wall_clearance", "present")])
)
"""The room that a slot needs in one world, in metres.

`blocks` is its `keepout` as others feel it: -inf if it keeps nothing away. Its centre stays `inset` within
its rectangles, and `wall_clearance` from scenery. If `present` is 0, it is not placed.
"""


class Rules(NamedTuple):
    """What the kernels know of a scene."""

    order: Array
    """The slots that take part in the layout."""
    fixed: Array
    """x, y and yaw of each slot; NaN for what is drawn."""
    draws_yaw: Array
    """Which slots use up a draw for their yaw. In the benchmark all do, even where it is not used."""
    rectangles_of: Array
    """Where each slot's rectangles start and stop."""
    rectangles: Array
    """xmin, ymin, xmax and ymax, in metres."""
    scenery: Array
    """The slots whose shapes are walls."""


class Scratch(NamedTuple):
    """Room for one thread's work."""

    placed: Array
    """x, y and `blocks` of each object that has its place, (slots, 3)."""
    allowed: Array
    """Where the centre of the slot at hand may be, and the chance of this rectangle or an earlier one."""


@helper
def _list_allowed(rules: Rules, slot: int, inset: float, allowed: Array) -> int:
    """Fill in the slot's rectangles that have room for it, and return how many there are."""
    count = 0
    total = 0.0
    for row in range(rules.rectangles_of[slot, 0], rules.rectangles_of[slot, 1]):
        rectangle = allowed[count]
        for axis in range(2):
            rectangle[axis] = rules.rectangles[row, axis] + inset
            rectangle[2 + axis] = rules.rectangles[row, 2 + axis] - inset
        if rectangle[2] >= rectangle[0] and rectangle[3] >= rectangle[1]:
            total += (rectangle[2] - rectangle[0]) * (rectangle[3] - rectangle[1])
            rectangle[4] = total
            count += 1
    for row in range(count):
        allowed[row, 4] = allowed[row, 4] / total if total else (row + 1) / count
    return count


@helper
def _find_place(
    twister: Array,
    scratch: Scratch,
    count: int,
    slot: int,
    own: np.record,
    draws: np.int64,
    rules: Rules,
    walls: Walls,
) -> tuple[bool, int]:
    """Draw a place into `placed[count]`, clear of the rows before it. `own` is the slot's `SPACING`.

    Returns whether one was found, and the work that it took, counted in comparisons of two keepouts.
    """
    placed, allowed = scratch
    keepout = own.keepout
    choices = _list_allowed(rules, slot, own.inset, allowed)
    work = 1
    if not choices:
        return False, work
    for _ in range(draws):
        row = 0
        if choices > 1:
            pick = uniform(twister, 0.0, 1.0)
            while row + 1 < choices and allowed[row, 4] <= pick:
                row += 1
        x = uniform(twister, allowed[row, 0], allowed[row, 2])
        y = uniform(twister, allowed[row, 1], allowed[row, 3])
        work += 15 + count
        clear = True
        for other in range(count):  # Leaving early would cost more in mispredicted branches.
            dx, dy = x - placed[other, 0], y - placed[other, 1]
            needed = placed[other, 2] + keepout
            clear &= dx * dx + dy * dy >= needed * abs(needed)
        if walls is not None:
            needed = own.wall_clearance
            for wall in rules.scenery:
                if clear:
                    start, end = walls.first_shape[wall], walls.first_shape[wall + 1]
                    clear = outline_gap(walls, start, end, DOT, DOT + 1, (x, y, 1.0, 0.0), needed) >= needed
                    work += 100 + 5 * (end - start)
        if clear:
            placed[count, 0], placed[count, 1], placed[count, 2] = x, y, own.blocks
            return True, work
    return False, work


@helper
def _known_place(given: Array, fixed: Array, slot: int) -> tuple[float, float, float]:
    """The x and y that the caller, or else the geom, has given a slot, or NaN; and their jitter."""
    if math.isnan(given[slot, 0]):
        return fixed[slot, 0], fixed[slot, 1], JITTER
    return given[slot, 0], given[slot, 1], 0.0


@helper
def _list_known(given: Array, rules: Rules, spacing: Array, placed: Array) -> int:
    """What has a place already keeps the others away from the start. Returns how many have one."""
    known: Any = np.int64(0)
    for slot in rules.order:
        x, y, _ = _known_place(given, rules.fixed, slot)
        if spacing[slot].present and not math.isnan(x):
            placed[known, 0], placed[known, 1], placed[known, 2] = x, y, spacing[slot].blocks
            known += 1
    return known


@helper
def _draw_yaws(twister: Array, poses: Array, given: Array, rules: Rules, spacing: Array) -> None:
    """Also park the absent slots, which use up no draws."""
    for slot in rules.order:
        if spacing[slot].present:
            drawn_yaw = uniform(twister, 0.0, 2 * math.pi) if rules.draws_yaw[slot] else 0.0
            yaw = rules.fixed[slot, 2] if math.isnan(given[slot, 2]) else given[slot, 2]
            poses[slot, 2] = drawn_yaw if math.isnan(yaw) else yaw
        else:
            poses[slot, 0], poses[slot, 1], poses[slot, 2] = PARKED, PARKED, 0.0


@kernel
def draw_layouts(
    twisters: Array,
    poses: Array,
    given: Array,
    rules: Rules,
    spacings: Array,
    walls: Walls,
    patience: float,
    scratch: Scratch,
    failures: Array,
) -> int:
    """Returns the first world that got no layout, or -1. `failures` then counts where there was no room.

    `spacings` has a row of `SPACING` for each world, or one for all. `patience` scales the work allowed.
    """
    for world in range(len(poses)):
        twister = twisters[world]
        spacing = spacings[world % len(spacings)]
        known = _list_known(given, rules, spacing, scratch.placed)
        work = attempts = 0
        found = False
        while not found:
            if attempts >= patience * _LAYOUT_ATTEMPTS or work > patience * _MAX_COMPARISONS:
                return world
            attempts += 1
            found = True
            count = known
            for slot in rules.order:
                own = spacing[slot]
                if not own.present:
                    continue
                x, y, jitter = _known_place(given, rules.fixed, slot)
                if math.isnan(x):
                    found, spent = _find_place(
                        twister, scratch, count, slot, own, _DRAWS_PER_OBJECT, rules, walls
                    )
                    work += spent
                    if not found:
                        failures[slot] += 1
                        break
                    poses[world, slot, 0], poses[world, slot, 1] = (
                        scratch.placed[count, 0],
                        scratch.placed[count, 1],
                    )
                    count += 1
                else:
                    poses[world, slot, 0] = uniform(twister, x - jitter, x + jitter)
                    poses[world, slot, 1] = uniform(twister, y - jitter, y + jitter)
                    work += 16
        _draw_yaws(twister, poses[world], given, rules, spacing)
        failures[:] = 0
    return -1


@kernel
def draw_again(
    twisters: Array,
    position: Array,
    slot: int,
    rules: Rules,
    spacings: Array,
    walls: Walls,
    scratch: Scratch,
    places: Array,
) -> None:
    """Write a new x and y for one slot in each world that has room, clear of where all else is."""
    placed = scratch.placed
    for world in range(len(places)):
        spacing = spacings[world % len(spacings)]
        if not spacing[slot].present:
            continue
        count: Any = np.int64(0)
        for other in range(len(spacing)):
            if other != slot:
                placed[count, 0], placed[count, 1] = position[world, other, 0], position[world, other, 1]
                placed[count, 2] = spacing[other].blocks
                count += 1
        found, _ = _find_place(
            twisters[world], scratch, count, slot, spacing[slot], _DRAWS_PER_GOAL, rules, walls
        )
        if found:
            places[world, 0], places[world, 1] = placed[count, 0], placed[count, 1]
