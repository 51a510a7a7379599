"""Deciding, for each world and from its own state alone, which bodies MuJoCo must step.

Every test is a lower bound on a distance in the plane, against an upper bound on a motion.
"""

import math
from typing import NamedTuple

import numpy as np

from safety_tasks._util.arrays import Array
from safety_tasks._util.jit import helper, kernel
from safety_tasks.physics.free_motion import COS, LANES, SIN, TRAVEL, X, Y
from safety_tasks.scene.outlines import Outlines, heading, outline_gap, relative
from safety_tasks.scene.parts import Parts
from safety_tasks.scene.scene import Scene
from safety_tasks.scene.slots import ROBOT

# Metres added to every bound, for the tolerance of MuJoCo's own collision tests.
_SKIN = 5e-4
# Metres that a body on a stage may go, beyond what its speed suggests, before others are brought in.
_SLACK = 0.01


class Watch(NamedTuple):
    """A scene's constants."""

    simulated: Array
    """The slots that MuJoCo might be given. The robot's comes first."""
    radius: Array
    """Of a disc round each origin that covers the object, however it turns or bends."""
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
    sway: Array
    """How far each object moves if it is left out; infinite if it cannot be. Input, but for the robot."""


def new_watch(scene: Scene) -> Watch:
    parts = scene.parts
    radius = np.where(parts.free, scene.solids.sphere, scene.solids.reach)
    badges = np.random.default_rng(0).integers(2**50, size=len(scene.slots))
    return Watch(np.flatnonzero(scene.simulated), radius, badges[parts.kind], scene.step_seconds)


def new_casting(count: int, slots: int) -> Casting:
    glides, staged = np.zeros((2, count), bool)
    leash, sway = np.zeros((2, count, slots))
    return Casting(glides, staged, np.zeros((count, slots), bool), np.zeros(count, np.int64), leash, sway)


@helper
def _disc_gap(position: Array, radius: Array, a: int, b: int) -> float:
    dx, dy = position[a, 0] - position[b, 0], position[a, 1] - position[b, 1]
    return math.sqrt(dx * dx + dy * dy) - radius[a] - radius[b] - _SKIN


@helper
def _may_meet(position: Array, radius: Array, sway: Array, free: Array, a: int, b: int) -> bool:
    """Whether the moving object a could reach b, going by discs. A pair of moving objects is tested once."""
    counts = (b > a or sway[b] == 0) and (a == ROBOT or free[a] or free[b])
    return counts and _disc_gap(position, radius, a, b) <= sway[a] + sway[b]


@kernel
def screen(
    position: Array,
    live: Array,
    trials: Array,
    free: Array,
    watch: Watch,
    casting: Casting,
    start: int,
    stop: int,
) -> bool:
    """The quick test: let the worlds glide in which nothing is near. Returns whether any are left."""
    simulated, radius, glides, staged = watch.simulated, watch.radius, casting.glides, casting.staged
    casts, sways, left = casting.cast, casting.sway, False
    for world in range(start, stop):
        sway = sways[world]
        sway[ROBOT] = trials[world // LANES, TRAVEL + world % LANES]
        near = not sway[ROBOT] < math.inf
        for a in simulated:
            casts[world, a] = a == ROBOT or sway[a] == math.inf
            near |= sway[a] == math.inf
            if not near and sway[a] > 0:
                for i in range(1, len(simulated)):
                    near |= _may_meet(position[world], radius, sway, free, a, simulated[i])
        glides[world], staged[world] = live[world] and not near, live[world] and near
        left |= staged[world]
    return left


@helper
def _close_gap(solids: Outlines, poses: Array, a: int, at: int, b: int, enough: float) -> float:
    """A lower bound on the distance from a, at `poses[at]`, to b. It is tight up to `enough`."""
    error, shapes = poses[at, 4] + poses[b, 4] + _SKIN, solids.first_shape
    pose = relative(
        (poses[at, 0], poses[at, 1], poses[at, 2], poses[at, 3]),
        (poses[b, 0], poses[b, 1], poses[b, 2], poses[b, 3]),
    )
    return (
        outline_gap(solids, shapes[a], shapes[a + 1], shapes[b], shapes[b + 1], pose, enough + error) - error
    )


@kernel
def triage(
    position: Array,
    qpos: Array,
    qvel: Array,
    anchor: Array,
    trials: Array,
    parts: Parts,
    solids: Outlines,
    watch: Watch,
    casting: Casting,
    poses: Array,
    start: int,
    stop: int,
) -> None:
    """The close test, of the worlds that `screen` left: let them glide after all, or choose their cast.

    `poses` is room for each slot's x, y, cosine, sine and outline's error, then the robot's after its trial.
    """
    simulated, radius, free, after = watch.simulated, watch.radius, parts.free, len(parts.free)
    others = simulated[1:]
    for world in range(start, stop):
        if not casting.staged[world]:
            continue
        cast, sway, leash, places = (
            casting.cast[world],
            casting.sway[world],
            casting.leash[world],
            position[world],
        )
        staged = False
        for a in simulated:
            yaw = qpos[world, 2] if a == ROBOT else anchor[world, a, 2]
            poses[a, 2], poses[a, 3], tilt = heading(free[a], qpos[world], parts.qpos[a, 0], yaw)
            poses[a, 0], poses[a, 1], leash[a] = places[a, 0], places[a, 1], -1.0
            poses[a, 4] = tilt * radius[a]
            if not sway[a] < math.inf:
                staged, sway[a] = True, 0.0
        for i, quantity in enumerate((X, Y, COS, SIN)):
            poses[after, i] = trials[world // LANES, quantity + world % LANES]

        for a in simulated:
            for b in others:
                if sway[a] > 0 and _may_meet(places, radius, sway, free, a, b):
                    # To touch something, the robot must cover its distance from both ends of its path.
                    spare = -sway[a]
                    for end in range(2 if a == ROBOT else 1):
                        spare += (
                            _close_gap(solids, poses, a, after if end else a, b, sway[a] + sway[b]) - sway[b]
                        )
                    if spare <= 0:
                        cast[a] = cast[b] = staged = True
        casting.glides[world], casting.staged[world] = not staged, staged

        # Bring in whatever the cast is likely to reach. The stage checks afterwards that it got no further.
        robot_speed, growing = 0.0, staged
        while growing:
            growing = False
            for a in simulated:
                if not cast[a] or leash[a] >= 0 or not (free[a] or a == ROBOT):
                    continue
                velocity, spin = qvel[world, parts.qvel[a, 0] :], 0.0
                for i in range(3 if free[a] else 2, 6 if free[a] else 3):
                    spin += velocity[i] * velocity[i]
                speed = (
                    math.sqrt(velocity[0] * velocity[0] + velocity[1] * velocity[1])
                    + math.sqrt(spin) * solids.sphere[a]
                )
                leeway = _SLACK + max(sway[a], watch.step_seconds * (1.2 * speed + 2 * robot_speed))
                robot_speed, leash[a] = speed if a == ROBOT else robot_speed, math.inf
                for b in others:
                    if not cast[b]:
                        needed, gap = leeway + sway[b], _disc_gap(places, radius, a, b)
                        if gap <= needed:
                            gap = max(gap, _close_gap(solids, poses, a, a, b, needed))
                        if gap > needed:
                            leash[a] = min(leash[a], gap - sway[b])
                        else:
                            cast[b] = growing = True
        stage = 0
        for b in others:
            if cast[b]:
                stage += watch.badge[b]
        casting.stage[world] = stage
