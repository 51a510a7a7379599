"""What a movable body does when nothing touches it: settle on the floor, or follow its tether.

That is the same in every world, but for the anchor. So MuJoCo simulates it once, and worlds look it up.
A world whose parameters change it has no trajectory to look up.
"""

import copy
import hashlib
import math
from typing import NamedTuple, NoReturn

import mujoco
import numpy as np

from safety_tasks._util import Array, checks, helper, kernel, yaw_quaternion
from safety_tasks.geoms import Geom
from safety_tasks.physics.batch import make_batch
from safety_tasks.physics.engine import Bodies
from safety_tasks.physics.triage import Plan
from safety_tasks.scene import Scene, mjcf
from safety_tasks.tasks.parameters import FRICTION
from safety_tasks.tasks.task import DEFAULT_EPISODE_STEPS

_STEP = np.dtype((np.record, [("qpos", float, 3), ("qvel", float, 3), ("qacc", float, 3), ("travel", float)]))
"""A body's origin at the start of a step, with x and y from its anchor, and how far it goes in that step."""
_MOVABLE_FIELDS = ("slot", "qpos", "qvel", "tethered", "first", "steps", "airborne")
_MOVABLE = np.dtype((np.record, [(name, int) for name in _MOVABLE_FIELDS]))
"""A body's starts in qpos and qvel, its trajectory's `first` row, and the `steps` that this covers.

On a floor with another friction, it covers only those for which the body is `airborne`.
"""

_ASSUMPTION = np.dtype((np.record, [("slot", int), ("column", int), ("value", float)]))

_YAWS = np.array([0.3, 1.1, 4.0])
_SETTLING_STEPS = 100
_MOST_STEPS = 16_000
_MOST_TETHERED = 16
_MOST_CACHED = 16
# Metres by which a body may be off its trajectory. A tether pulls a pushed body back ever more slowly; for
# any other body even a slight speed may be charged, so its trajectory must be exact.
_TETHERED_TOLERANCE = 1e-5
_EXACT = 1e-10
# Below this sum of its speeds, and of what its accelerations add in 10 ms, a body has a nanometre left to go.
_RESTING_SPEED = 2e-8

_cache: dict[bytes, Array] = {}


class Trajectories(NamedTuple):
    """What each of a scene's movable bodies does alone."""

    table: Array
    """All trajectories end to end, with a `_STEP` record for each step."""
    movables: Array
    """A `_MOVABLE` record for each movable body."""
    assumptions: Array
    """An `_ASSUMPTION` record for each parameter that varies, and each trajectory that depends on it."""
    friction_column: int
    """That of the floor's scale in the parameters. -1 if it is 1 in every world."""


class Recorder:
    """Records a scene's trajectories, and again at greater length as episodes grow older."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._slots = np.flatnonzero(scene.parts.free[1:]) + 1
        self._tethered_count = scene.slots.driven[self._slots].sum()
        first_horizon = min(scene.task.nominal_steps, DEFAULT_EPISODE_STEPS)
        self._record(first_horizon if self._tethered_count else _MOST_STEPS)

    def covering(self, steps: Array, moving: Array) -> Trajectories:
        """Trajectories that are long enough for the moving worlds. A longer one starts with the same rows."""
        if self._variation is not self._scene.variation:
            self._record(self._horizon)
        while self._horizon < _MOST_STEPS and np.count_nonzero(moving[steps >= self._horizon]):
            # Doubling keeps the total work in proportion; a path may not know times beyond the task's.
            horizon = min(2 * self._horizon, _MOST_STEPS)
            if self._horizon < self._scene.task.nominal_steps:
                horizon = min(horizon, self._scene.task.nominal_steps)
            self._record(horizon)
        return self._trajectories

    def _record(self, horizon: int) -> None:
        scene = self._scene
        parts = scene.parts
        steered = scene.slots.mask(scene.with_hook("move"))
        other_floors = FRICTION in (*scene.scales, *scene.variation.scaled)
        table = np.zeros(0, _STEP)
        rows: dict[tuple[int, bytes], tuple[int, int, int]] = {}
        movables: Array = np.zeros(len(self._slots), _MOVABLE)
        for movable, slot in zip(movables, self._slots.tolist(), strict=True):
            movable.slot = slot
            movable.qpos, movable.qvel = parts.qpos[slot, 0], parts.qvel[slot, 0]
            movable.tethered = scene.slots.driven[slot]
            if steered[slot]:  # Where it goes depends on the world.
                continue
            if not movable.tethered:
                path = np.zeros((_SETTLING_STEPS * scene.task.physics_steps, 0))
            elif self._tethered_count <= _MOST_TETHERED:
                path = scene.path_offsets(np.arange(horizon * scene.task.physics_steps))[:, parts.path[slot]]
            else:  # Which bodies get a trajectory must not depend on the horizon, and so on the other worlds.
                continue
            key = parts.kind[slot], path.tobytes()
            if key not in rows:
                trajectory = _cached_trajectory(scene, slot, path)
                airborne = _airborne_steps(scene, slot, path) if other_floors and movable.tethered else 0
                rows[key] = len(table), len(trajectory) - 1, airborne
                table = np.concatenate([table, trajectory], dtype=_STEP)
            movable.first, movable.steps, movable.airborne = rows[key]
        friction_column = scene.variation.columns[FRICTION] if other_floors else -1
        self._trajectories = Trajectories(table, movables, _assumptions(scene, horizon), friction_column)
        self._variation = scene.variation
        self._horizon = horizon  # Last, so that a failed recording is made again.


def _assumptions(scene: Scene, horizon: int) -> Array:
    variation = scene.variation
    time = (
        np.arange(horizon * scene.task.physics_steps)[:, None] * scene.timestep if variation.ranges else None
    )
    rows = []
    for name in variation.ranges:
        geom, field = variation.targets[name]
        if not isinstance(geom, Geom) or field == "num":
            continue
        slots = np.flatnonzero(scene.slots.mask([geom]) & scene.parts.free)
        if len(slots) and (
            field == "size" or (scene.parts.path[slots[0]] >= 0 and _path_reads(geom, field, time))
        ):
            column = variation.columns[name]
            rows += [(slot, column, variation.nominal[column]) for slot in slots]
    return np.array(rows, _ASSUMPTION)


class _Unreadable:
    """Stands in for a number, and raises whatever is done with it."""

    def _refuse(self, *others: object) -> NoReturn:
        raise TypeError("this field was read")

    __bool__ = __eq__ = __hash__ = _refuse


def _path_reads(geom: Geom, field: str, time: Array) -> bool:
    """Whether a geom's path depends on one of its fields, at these times in seconds."""
    blind = copy.copy(geom)
    checks.settle(blind, **{field: _Unreadable()})
    try:
        for offsets in blind.path(time):
            np.asarray(offsets, float)
    except Exception:
        return True
    return False


def _airborne_steps(scene: Scene, slot: int, path: Array) -> int:
    """For how many steps a body does just what it would do without a floor."""
    with_floor = _cached_trajectory(scene, slot, path)
    differs = np.flatnonzero(with_floor != _cached_trajectory(scene, slot, path, contacts=False))
    return int(differs[0] if len(differs) else len(with_floor)) - 1


def _cached_trajectory(scene: Scene, slot: int, path: Array, *, contacts: bool = True) -> Array:
    """At the scene's own sizes, on the usual floor."""
    model = mjcf.compile_scene(scene.partial_spec(np.arange(len(scene.slots)) == slot))
    if not contacts:
        model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
    sizes = b"%d %d " % (scene.task.physics_steps, len(path))
    key = hashlib.sha256(sizes + mjcf.model_bytes(model) + path.tobytes()).digest()
    trajectory = _cache.pop(key, None)
    if trajectory is None:
        trajectory = _simulate(model, path, scene.task.physics_steps, scene.solids.sphere[slot])
    _cache[key] = trajectory  # The most recently used comes last.
    for stale in list(_cache)[:-_MOST_CACHED]:
        _cache.pop(stale, None)
    return trajectory


def _simulate(model: mujoco.MjModel, path: Array, physics_steps: int, sphere: float) -> Array:
    """The trajectory of the model's one body, from runs at several yaws. `path` has a row a physics step."""
    tethered = bool(model.nmocap)
    upright = yaw_quaternion(_YAWS)
    batch = make_batch(model, len(_YAWS), 1)
    batch.bind("qpos")[:, 3:] = upright
    batch.bind("mocap_quat")[:] = upright[:, None]
    if tethered:
        # Whether a body that is pulled off the floor first touches it is a matter of rounding, and shifts it
        # by a millimetre. Here it does not, and each world's first step is left to MuJoCo.
        batch.bind("qpos")[:, 2] += 1e-12
    fields = ("qpos", "qvel", "qacc_warmstart")
    starts = {field: batch.bind(field)[:, None].copy() for field in fields}
    mocap_pos = path + model.qpos0[:3] if tethered else None
    runs = batch.rollout(len(path), mocap_pos, int(mujoco.mjtState.mjSTATE_MOCAP_POS), record=fields)
    qpos, qvel, qacc = (np.concatenate([starts[field], runs[field]], axis=1) for field in fields)
    mean = np.hstack([values[..., :3].mean(axis=0) for values in (qpos, qvel, qacc)])
    turned = 2 * np.linalg.norm(qpos[..., 3:] - upright[:, None], axis=-1)
    spread = (np.linalg.norm(qpos[..., :3] - mean[:, :3], axis=-1) + sphere * turned).max(axis=0)

    tolerance = _TETHERED_TOLERANCE if tethered else _EXACT
    ticks = np.arange(0, len(path), physics_steps)[:, None] + np.arange(physics_steps + 1)
    moved = np.linalg.norm(mean[ticks, :2] - mean[ticks[:, :1], :2], axis=-1)
    travel = (moved + spread[ticks]).max(axis=1) + tolerance
    travel[(spread[ticks[:, -1]] > tolerance) | batch.warning.any()] = np.inf
    if tethered:
        travel[0] = np.inf
    return np.column_stack([mean[::physics_steps], np.append(travel, np.inf)]).ravel().view(_STEP)


@helper
def _deviation(pose: Array, velocity: Array, anchor: Array, expected: np.record) -> float:
    """About how many metres a body is off its trajectory, on which it stands upright at its anchor's yaw."""
    half_yaw = anchor[2] / 2
    total = abs(pose[4]) + abs(pose[5]) + abs(pose[6] * math.cos(half_yaw) - pose[3] * math.sin(half_yaw))
    for axis in range(3):
        total += abs(pose[axis] - expected.qpos[axis] - (anchor[axis] if axis < 2 else 0.0))
        # A speed counts as the way it goes in a twentieth of a second.
        total += 0.05 * (abs(velocity[axis] - expected.qvel[axis]) + abs(velocity[3 + axis]))
    return total


@helper
def _covered_steps(trajectories: Trajectories, body: np.record, parameters: Array) -> int:
    """For how many steps a body's trajectory holds in a world with this row of parameters."""
    for assumption in trajectories.assumptions:
        if assumption.slot == body.slot and parameters[assumption.column] != assumption.value:
            return 0
    is_usual_floor = trajectories.friction_column < 0 or parameters[trajectories.friction_column] == 1
    return body.steps if is_usual_floor else body.airborne


@kernel
def predict(bodies: Bodies, trajectories: Trajectories, travel: Array, start: int, stop: int) -> None:
    """Fill in each movable body's `travel` in the coming step: 0 at rest, infinite off its trajectory."""
    for world in range(start, stop):
        for body in trajectories.movables:
            velocity = bodies.qvel[world, body.qvel :]
            speed = 0.0
            for i in range(6):
                speed += abs(velocity[i]) + 0.01 * abs(bodies.qacc[world, body.qvel + i])
            resting = not body.tethered and speed < _RESTING_SPEED
            travel[world, body.slot] = 0.0 if resting else math.inf
            if not resting and bodies.steps[world] < _covered_steps(
                trajectories, body, bodies.parameters[world]
            ):
                expected = trajectories.table[body.first + bodies.steps[world]]
                pose = bodies.qpos[world, body.qpos :]
                tolerance = _TETHERED_TOLERANCE if body.tethered else _EXACT
                if _deviation(pose, velocity, bodies.anchor[world, body.slot], expected) <= tolerance:
                    travel[world, body.slot] = expected.travel


@kernel
def advance(
    bodies: Bodies, trajectories: Trajectories, plan: Plan, mask: Array, start: int, stop: int
) -> None:
    """In the masked worlds, move the bodies that MuJoCo was not given one step along their trajectories."""
    for world in range(start, stop):
        if not mask[world]:
            continue
        for body in trajectories.movables:
            slot, q, v = body.slot, body.qpos, body.qvel
            if plan.travel[world, slot] > 0 and not plan.nearby[world, slot]:
                after = trajectories.table[body.first + bodies.steps[world] + 1]
                for axis in range(3):
                    place = after.qpos[axis] + (bodies.anchor[world, slot, axis] if axis < 2 else 0.0)
                    bodies.qpos[world, q + axis] = bodies.position[world, slot, axis] = place
                    bodies.qvel[world, v + axis] = bodies.velocity[world, slot, axis] = after.qvel[axis]
                    bodies.qacc[world, v + axis] = after.qacc[axis]
                    bodies.qvel[world, v + 3 + axis] = bodies.qacc[world, v + 3 + axis] = 0.0
