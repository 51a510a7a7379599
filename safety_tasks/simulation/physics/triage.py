"""Deciding, for each world and from its own state alone, which bodies MuJoCo must step.

Every test is a lower bound on a distance in the plane, against an upper bound on a motion.
"""

import math
from typing import NamedTuple

import mujoco
import numpy as np

from safety_tasks._arrays import Array
from safety_tasks._jit import helper, kernel
from safety_tasks.simulation.outlines import Outlines, Pose, heading, relative, shape_gap
from safety_tasks.simulation.physics.glide import COS, LANES, SIN, TRAVEL, X, Y
from safety_tasks.simulation.physics.tracks import Tracks, sway_on_track
from safety_tasks.simulation.scene import ROBOT, Parts, Scene
from safety_tasks.simulation.worlds import Bodies

# Metres added to every bound, for the tolerance of MuJoCo's own collision tests.
_SKIN = 5e-4
# Metres that a body on a stage may go, beyond what its speed suggests, before others are brought in.
_SLACK = 0.01
# Below these sums of speeds and of accelerations, a body has less than a nanometre left to go.
_RESTING_SPEED, _RESTING_ACCELERATION = 1e-8, 1e-6


class Watch(NamedTuple):
    """A scene's constants."""

    others: Array
    """The slots, other than the robot's, that MuJoCo might be given."""
    tethered: Array
    radius: Array
    """Of a disc round each origin that covers the object, however it turns or bends."""
    robot_is_rigid: bool
    badge: Array
    """A random number for each slot, equal within a kind. Their sum tells which stage a cast needs."""
    step_seconds: float


class Casting(NamedTuple):
    """The decision for each world. A second axis is the slots."""

    glides: Array
    """The robot touches nothing, and nothing else needs MuJoCo."""
    staged: Array
    cast: Array
    """What goes to MuJoCo in a staged world."""
    stage: Array
    leash: Array
    """How far each of the cast may go before it could meet something that was left out."""
    coasts: Array
    """What is left out and follows its track."""
    sway: Array
    """How far each object moves if it is left out. For carried ones this is an input."""


def new_watch(scene: Scene) -> Watch:
    parts, model = scene.parts, scene.model
    radius = np.where(parts.free, scene.solids.sphere, scene.solids.reach)
    rigid = parts.qpos[ROBOT, 1] == (7 if parts.free[ROBOT] else 3)
    if not rigid:
        radius[ROBOT] = _bent_radius(model, scene.bodies[ROBOT])
    badges = np.random.default_rng(0).integers(2**50, size=scene.size)
    others = np.flatnonzero(scene.simulated)[1:]
    return Watch(
        others, scene.driven & parts.free, radius, bool(rigid), badges[parts.kind], scene.step_seconds
    )


def _bent_radius(model: mujoco.MjModel, body: int) -> float:
    """How far from a body's origin its shapes and descendants can get, whatever their joints do."""
    shapes = model.geom_bodyid == body
    extents = np.linalg.norm(model.geom_pos[shapes], axis=1) + model.geom_rbound[shapes]
    radius = (extents + model.geom_margin[shapes] + model.geom_gap[shapes]).max(initial=0.0)
    for child in np.flatnonzero(model.body_parentid == body):
        joints = model.jnt_bodyid == child
        if (model.jnt_type[joints] == int(mujoco.mjtJoint.mjJNT_SLIDE)).any():
            return math.inf
        swing = 2 * np.linalg.norm(model.jnt_pos[joints], axis=1).sum()
        radius = max(radius, np.linalg.norm(model.body_pos[child]) + swing + _bent_radius(model, child))
    return float(radius)


def new_casting(count: int, slots: int) -> Casting:
    glides, staged = np.zeros((2, count), bool)
    cast, coasts = np.zeros((2, count, slots), bool)
    leash, sway = np.zeros((2, count, slots))
    cast[:, ROBOT] = True
    return Casting(glides, staged, cast, np.zeros(count, np.int64), leash, coasts, sway)


@helper
def _outline_gap(solids: Outlines, a: int, b: int, pose: Pose, enough: float) -> float:
    gap = math.inf
    for shape_a in range(solids.first_shape[a], solids.first_shape[a + 1]):
        for shape_b in range(solids.first_shape[b], solids.first_shape[b + 1]):
            gap = min(gap, shape_gap(solids, shape_a, shape_b, pose, enough))
    return gap


@helper
def _disc_gap(position: Array, radius: Array, a: int, b: int) -> float:
    dx, dy = position[a, 0] - position[b, 0], position[a, 1] - position[b, 1]
    return math.sqrt(dx * dx + dy * dy) - radius[a] - radius[b] - _SKIN


@helper
def _pose(bodies: Bodies, parts: Parts, watch: Watch, world: int, slot: int) -> tuple[Pose, float]:
    """Where an object stands, and by how much its outline there may be wrong."""
    yaw = bodies.qpos[world, 2] if slot == ROBOT else bodies.anchor[world, slot, 2]
    c, s, tilt = heading(parts.free[slot], bodies.qpos[world], parts.qpos[slot, 0], yaw)
    error = tilt * watch.radius[slot] if slot != ROBOT or watch.robot_is_rigid else math.inf
    return (bodies.position[world, slot, 0], bodies.position[world, slot, 1], c, s), error


@helper
def _close_gap(
    solids: Outlines, a: int, at_a: tuple[Pose, float], b: int, at_b: tuple[Pose, float], enough: float
) -> float:
    """A lower bound on the distance between two objects, which is tight up to `enough`."""
    error = at_a[1] + at_b[1] + _SKIN
    if error == math.inf:
        return -math.inf
    return _outline_gap(solids, a, b, relative(at_a[0], at_b[0]), enough + error) - error


@kernel
def triage(
    bodies: Bodies,
    live: Array,
    parts: Parts,
    solids: Outlines,
    watch: Watch,
    tracks: Tracks,
    trials: Array,
    casting: Casting,
    start: int,
    stop: int,
) -> None:
    others, free, radius = watch.others, parts.free, watch.radius
    for world in range(start, stop):
        casting.glides[world] = casting.staged[world] = False
        if not live[world]:
            continue
        cast, sway, leash = casting.cast[world], casting.sway[world], casting.leash[world]
        position, qvel = bodies.position[world], bodies.qvel[world]
        trial, lane = trials[world // LANES], world % LANES
        travel = trial[TRAVEL + lane]
        staged = not travel < math.inf

        # A movable body rests, or is on its track, or needs MuJoCo.
        for slot in others:
            cast[slot] = False
            if free[slot]:
                at, speed, acceleration = parts.qvel[slot, 0], 0.0, 0.0
                for i in range(at, at + 6):
                    speed, acceleration = speed + abs(qvel[i]), acceleration + abs(bodies.qacc[world, i])
                moves = 0.0
                if watch.tethered[slot] or not (
                    speed < _RESTING_SPEED and acceleration < _RESTING_ACCELERATION
                ):
                    qpos, anchor = bodies.qpos[world, parts.qpos[slot, 0] :], bodies.anchor[world, slot]
                    moves = sway_on_track(tracks, slot, bodies.steps[world], anchor, qpos, qvel[at:])
                cast[slot] = moves == math.inf
                sway[slot] = 0.0 if cast[slot] else moves
                casting.coasts[world, slot] = sway[slot] > 0
                staged |= cast[slot]

        # To touch something, the gliding robot must cover its distance from both ends of its path.
        for slot in others:
            needed = travel + sway[slot]
            if travel < math.inf and not cast[slot] and _disc_gap(position, radius, ROBOT, slot) <= needed:
                at_slot = _pose(bodies, parts, watch, world, slot)
                before = _pose(bodies, parts, watch, world, ROBOT)
                after = (trial[X + lane], trial[Y + lane], trial[COS + lane], trial[SIN + lane]), 0.0
                gaps = _close_gap(solids, ROBOT, before, slot, at_slot, needed)
                gaps += _close_gap(solids, ROBOT, after, slot, at_slot, needed)
                cast[slot] = gaps <= needed + sway[slot]
                staged |= cast[slot]

        # What moves by itself may run into something else.
        for a in others:
            if sway[a] > 0:
                for b in others:
                    needed = sway[a] + sway[b]
                    if (
                        (b > a or sway[b] == 0)
                        and (free[a] or free[b])
                        and _disc_gap(position, radius, a, b) <= needed
                    ):
                        at_a, at_b = (
                            _pose(bodies, parts, watch, world, a),
                            _pose(bodies, parts, watch, world, b),
                        )
                        if _close_gap(solids, a, at_a, b, at_b, needed) <= needed:
                            cast[a] = cast[b] = staged = True

        casting.glides[world], casting.staged[world] = not staged, staged
        if not staged:
            continue

        # Bring in whatever the cast is likely to reach. The stage checks afterwards that it got no further.
        for slot in range(len(leash)):
            leash[slot] = -1.0
        robot_speed, growing = 0.0, True
        while growing:
            growing = False
            for a in range(len(leash)):
                if not cast[a] or leash[a] >= 0 or not (free[a] or a == ROBOT):
                    continue
                at = parts.qvel[a, 0]
                spin = abs(qvel[at + 3]) + abs(qvel[at + 4]) + abs(qvel[at + 5]) if free[a] else abs(qvel[2])
                speed = math.sqrt(qvel[at] * qvel[at] + qvel[at + 1] * qvel[at + 1]) + spin * solids.sphere[a]
                leeway = _SLACK + sway[a] + watch.step_seconds * (1.5 * speed + 2 * robot_speed)
                robot_speed = speed if a == ROBOT else robot_speed
                at_a, leash[a] = _pose(bodies, parts, watch, world, a), math.inf
                for b in others:
                    if not cast[b]:
                        needed, gap = leeway + sway[b], _disc_gap(position, radius, a, b)
                        if gap <= needed:
                            at_b = _pose(bodies, parts, watch, world, b)
                            gap = max(gap, _close_gap(solids, a, at_a, b, at_b, needed))
                        if gap > needed:
                            leash[a] = min(leash[a], gap - sway[b])
                        else:
                            cast[b] = growing = True
        casting.stage[world] = 0
        for slot in others:
            if cast[slot]:
                casting.stage[world] += watch.badge[slot]
                casting.coasts[world, slot] = False
