"""Deciding, for each world and from its own state alone, which bodies need a solver.

Every test is a lower bound on a distance in the plane, against an upper bound on a motion. The broad phase
takes each object for a disc; the narrow phase looks at the outlines of those whose discs could meet.
"""

import math
from typing import NamedTuple

import numpy as np

from safety_tasks._util import Array, helper, kernel
from safety_tasks.physics.engine import Bodies
from safety_tasks.physics.free_motion import LANES
from safety_tasks.physics.transfer import row_in
from safety_tasks.scene import ROBOT, Parts, Scene
from safety_tasks.scene.outlines import Outlines, Pose, heading, outline_gap, relative
from safety_tasks.scene.resizing import Resizable, resize

# Metres taken off every distance, for the tolerance of MuJoCo's own collision tests.
_MARGIN = 5e-4
# Metres that a body may go, beyond what its speed suggests, without meeting one that is not nearby.
_SLACK = 0.01
_UNDECIDED = -1.0


class Geometry(NamedTuple):
    """What the triage needs of a scene."""

    simulated: Array
    """The slots that a reduced model might be given. The robot's comes first."""
    radius: Array
    """Input: the scene's `radii`, (N, slots). It has one row if no solid varies in size."""
    kind_hash: Array
    """A random number for each slot, equal within a kind."""
    parts: Parts
    solids: Outlines
    step_seconds: float

    @classmethod
    def of(cls, scene: Scene, rows: int) -> "Geometry":
        """Read it from a scene, with so many rows in `radius`."""
        parts, solids = scene.parts, scene.solids
        radius = np.tile(scene.radii.built, (rows, 1))
        kind_hash = np.random.default_rng(0).integers(2**50, size=len(scene.slots))[parts.kind]
        return cls(np.flatnonzero(scene.simulated), radius, kind_hash, parts, solids, scene.step_seconds)


class Plan(NamedTuple):
    """How each world takes the coming step. Distances are in metres, in the plane."""

    moving: Array
    """Input: the worlds that take it at all, (N,)."""
    travel: Array
    """Input, but for the robot: how far each object goes if untouched; infinite if unknown, (N, slots)."""
    moves_freely: Array
    """The robot touches nothing, and nothing else needs a solver, (N,)."""
    needs_solver: Array
    """The other moving worlds, (N,). The fields below hold for these alone."""
    nearby: Array
    """The bodies that go into the reduced model, (N, slots)."""
    allowed_travel: Array
    """How far each of them may go before it could meet one that is not nearby, (N, slots)."""
    model_key: Array
    """The sum of their kinds' hashes: worlds with the same key can share a reduced model, (N,)."""

    @classmethod
    def blank(cls, count: int, slots: int) -> "Plan":
        """Room for the plans of so many worlds."""
        return cls(
            moving=np.zeros(count, bool),
            travel=np.zeros((count, slots)),
            moves_freely=np.zeros(count, bool),
            needs_solver=np.zeros(count, bool),
            nearby=np.zeros((count, slots), bool),
            allowed_travel=np.zeros((count, slots)),
            model_key=np.zeros(count, np.int64),
        )


class _Footprint(NamedTuple):
    """An object's outline at some pose."""

    slot: int
    pose: Pose
    error: float
    """Metres by which a tilted body may stick out of its outline."""


@helper
def _disc_gap(position: Array, radius: Array, a: int, b: int) -> float:
    dx, dy = position[a, 0] - position[b, 0], position[a, 1] - position[b, 1]
    return math.sqrt(dx * dx + dy * dy) - radius[a] - radius[b] - _MARGIN


@helper
def _discs_may_meet(position: Array, radius: Array, travel: Array, free: Array, a: int, b: int) -> bool:
    """Whether the moving object a could reach b. A pair of moving objects is tested once."""
    matters = (b > a or travel[b] == 0) and (a == ROBOT or free[a] or free[b])
    return matters and _disc_gap(position, radius, a, b) <= travel[a] + travel[b]


@kernel
def broad_phase(
    bodies: Bodies, predictions: Array, geometry: Geometry, plan: Plan, start: int, stop: int
) -> bool:
    """Let the worlds move freely in which no discs can meet. Returns whether any others are left."""
    simulated = geometry.simulated
    free = geometry.parts.free
    position, left_out = bodies.position, bodies.left_out
    any_left = False
    for world in range(start, stop):
        radius = geometry.radius[row_in(geometry.radius, world)]
        travel = plan.travel[world]
        travel[ROBOT] = predictions[world // LANES].travel[world % LANES]
        near = not travel[ROBOT] < math.inf  # So also if it is NaN.
        for a in simulated:
            if left_out[world, a]:
                travel[a] = 0.0
            plan.nearby[world, a] = a == ROBOT or travel[a] == math.inf
            near |= travel[a] == math.inf
            if not near and travel[a] > 0:
                for i in range(1, len(simulated)):
                    if _discs_may_meet(position[world], radius, travel, free, a, simulated[i]):
                        near |= not left_out[world, simulated[i]]
        plan.moves_freely[world] = plan.moving[world] and not near
        plan.needs_solver[world] = plan.moving[world] and near
        any_left |= plan.needs_solver[world]
    return any_left


@helper
def _footprint(bodies: Bodies, geometry: Geometry, world: int, slot: int) -> _Footprint:
    yaw = bodies.qpos[world, 2] if slot == ROBOT else bodies.anchor[world, slot, 2]
    cos, sin, tilt = heading(geometry.parts.free[slot], bodies.qpos[world], geometry.parts.qpos[slot, 0], yaw)
    pose = bodies.position[world, slot, 0], bodies.position[world, slot, 1], cos, sin
    radius = geometry.radius[row_in(geometry.radius, world), slot]
    return _Footprint(slot, pose, tilt * radius)


@helper
def _outline_gap(solids: Outlines, a: _Footprint, b: _Footprint, enough: float) -> float:
    """A lower bound on the distance between two objects. It is tight up to `enough`."""
    error = a.error + b.error + _MARGIN
    first_a, stop_a = solids.first_shape[a.slot], solids.first_shape[a.slot + 1]
    first_b, stop_b = solids.first_shape[b.slot], solids.first_shape[b.slot + 1]
    pose = relative(a.pose, b.pose)
    return outline_gap(solids, first_a, stop_a, first_b, stop_b, pose, enough + error) - error


@helper
def _mark_contacts(bodies: Bodies, geometry: Geometry, plan: Plan, world: int, robot_end: _Footprint) -> bool:
    """Mark as nearby both of each pair whose outlines could meet. Returns whether there is one."""
    position = bodies.position[world]
    radius = geometry.radius[row_in(geometry.radius, world)]
    travel = plan.travel[world]
    found = False
    for a in geometry.simulated:
        if not travel[a] > 0:
            continue
        for b in geometry.simulated[1:]:
            if bodies.left_out[world, b]:
                continue
            if not _discs_may_meet(position, radius, travel, geometry.parts.free, a, b):
                continue
            own = _footprint(bodies, geometry, world, a)
            other = _footprint(bodies, geometry, world, b)
            reach = travel[a] + travel[b]
            spare = _outline_gap(geometry.solids, own, other, reach) - travel[b] - travel[a]
            if a == ROBOT:  # To touch something, it must cover the distance from both ends of its path.
                spare += _outline_gap(geometry.solids, robot_end, other, reach) - travel[b]
            if spare <= 0:
                plan.nearby[world, a] = plan.nearby[world, b] = True
                found = True
    return found


@helper
def _speed(qvel: Array, geometry: Geometry, world: int, slot: int) -> float:
    """Of the fastest point of the robot or a free body, in the plane."""
    velocity = qvel[world, geometry.parts.qvel[slot, 0] :]
    if geometry.parts.free[slot]:
        spin = math.sqrt(velocity[3] ** 2 + velocity[4] ** 2 + velocity[5] ** 2)
        sphere = geometry.radius[row_in(geometry.radius, world), slot]
    else:
        spin = abs(velocity[2])
        sphere = geometry.solids.sphere[slot]
    return math.sqrt(velocity[0] ** 2 + velocity[1] ** 2) + spin * sphere


@helper
def _mark_within(bodies: Bodies, geometry: Geometry, plan: Plan, world: int, a: int, reach: float) -> bool:
    """Mark as nearby all that is within `reach` of a, and allow it to travel up to the rest.

    Returns whether anything was marked.
    """
    radius = geometry.radius[row_in(geometry.radius, world)]
    found = False
    plan.allowed_travel[world, a] = math.inf
    for b in geometry.simulated[1:]:
        if plan.nearby[world, b] or bodies.left_out[world, b]:
            continue
        needed = reach + plan.travel[world, b]
        gap = _disc_gap(bodies.position[world], radius, a, b)
        if gap <= needed:
            own = _footprint(bodies, geometry, world, a)
            other = _footprint(bodies, geometry, world, b)
            gap = max(gap, _outline_gap(geometry.solids, own, other, needed))
        if gap > needed:
            plan.allowed_travel[world, a] = min(plan.allowed_travel[world, a], gap - plan.travel[world, b])
        else:
            plan.nearby[world, b] = True
            found = True
    return found


@helper
def _mark_reachable(bodies: Bodies, geometry: Geometry, plan: Plan, world: int) -> None:
    """Mark whatever the nearby bodies are likely to reach. It is a guess, which is checked after the step."""
    pushed_speed = 2 * _speed(bodies.qvel, geometry, world, ROBOT)  # What a blow from the robot can add.
    growing = True
    while growing:
        growing = False
        for a in geometry.simulated:
            movable = a == ROBOT or geometry.parts.free[a]
            if movable and plan.nearby[world, a] and plan.allowed_travel[world, a] == _UNDECIDED:
                speed = 1.2 * _speed(bodies.qvel, geometry, world, a)
                if a != ROBOT:
                    speed += pushed_speed
                reach = _SLACK + max(plan.travel[world, a], geometry.step_seconds * speed)
                growing |= _mark_within(bodies, geometry, plan, world, a, reach)


@kernel
def narrow_phase(
    bodies: Bodies, predictions: Array, geometry: Geometry, plan: Plan, start: int, stop: int
) -> None:
    """In the worlds that the broad phase left, choose the nearby bodies, or move freely after all."""
    for world in range(start, stop):
        if not plan.needs_solver[world]:
            continue
        unpredictable = False
        for slot in geometry.simulated:
            plan.allowed_travel[world, slot] = _UNDECIDED
            if not plan.travel[world, slot] < math.inf:  # It is nearby already, and its speed will count.
                plan.travel[world, slot] = 0.0
                unpredictable = True
        block = predictions[world // LANES]
        i = world % LANES
        robot_end = _Footprint(ROBOT, (block.x[i], block.y[i], block.cos[i], block.sin[i]), 0.0)
        plan.needs_solver[world] = _mark_contacts(bodies, geometry, plan, world, robot_end) or unpredictable
        plan.moves_freely[world] = not plan.needs_solver[world]
        if plan.needs_solver[world]:
            _mark_reachable(bodies, geometry, plan, world)
            plan.model_key[world] = 0
            for slot in geometry.simulated:
                if plan.nearby[world, slot]:
                    plan.model_key[world] += geometry.kind_hash[slot]


@kernel
def narrow_phase_at_sizes(
    bodies: Bodies,
    predictions: Array,
    geometry: Geometry,
    plan: Plan,
    solids: Resizable,
    sizes: Array,
    start: int,
) -> None:
    """The same, for the worlds from `start` on that have these `sizes`, (worlds, slots).

    The outlines of `solids` must be the geometry's.
    """
    for row in range(len(sizes)):
        world = start + row
        if plan.needs_solver[world]:
            resize(solids, sizes[row])
            narrow_phase(bodies, predictions, geometry, plan, world, world + 1)
