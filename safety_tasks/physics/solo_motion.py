"""What a movable body does when nothing touches it: settle on the floor, or follow its tether.

That is the same in every world, but for the anchor. So MuJoCo simulates it once, and worlds look it up.
"""

import hashlib
import math
from typing import NamedTuple

import mujoco
import numpy as np

from safety_tasks._util.arrays import Array, yaw_quaternion
from safety_tasks._util.jit import kernel
from safety_tasks.physics.batch import make_batch
from safety_tasks.physics.engine import Bodies
from safety_tasks.scene.mjcf import model_bytes
from safety_tasks.scene.scene import Scene
from safety_tasks.tasks.task import DEFAULT_EPISODE_STEPS

# The columns of a track's table, which has a row for each step. x and y are relative to the anchor.
_POSITION, _VELOCITY, _ACCELERATION, _SWAY = 0, 3, 6, 9
_YAWS = np.array([0.3, 1.1, 4.0])
_SETTLING_STEPS, _LONGEST = 100, 16_000
_MOST_TRACKS = _MOST_CACHED = 16
# Metres by which a body may differ from its track. A tether pulls a pushed body back ever more slowly; for
# any other body even a slight speed may be charged, so its track must be exact.
_TETHERED_TOLERANCE, _EXACT = 1e-5, 1e-10
# Below this sum of its speeds, and of what its accelerations add in 10 ms, a body has a nanometre left to go.
_RESTING_SPEED = 2e-8

_cache: dict[bytes, Array] = {}


class Tracks(NamedTuple):
    table: Array
    movables: Array
    """For each movable body: its slot, its starts in qpos and qvel, the row of its track's step 0, the steps
    that its track covers, and whether it can rest."""
    tolerance: Array


class TrackBook:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._slots = np.flatnonzero(scene.parts.free[1:]) + 1
        self._horizon = (
            min(scene.task.nominal_steps, DEFAULT_EPISODE_STEPS)
            if scene.slots.driven[self._slots].any()
            else _LONGEST
        )
        self._tracks = self._record(self._horizon)

    def covering(self, steps: Array, live: Array) -> Tracks:
        """Tracks that are long enough for the live worlds. A longer one starts with the same rows."""
        # Doubling keeps the total work in proportion; a path may not know times beyond the task's.
        while self._horizon < _LONGEST and np.count_nonzero(live[steps >= self._horizon]):
            own = self._scene.task.nominal_steps
            horizon = min(2 * self._horizon, own if self._horizon < own else _LONGEST, _LONGEST)
            # The horizon moves last, so that a failed recording is made again.
            self._tracks = self._record(horizon)
            self._horizon = horizon
        return self._tracks

    def _record(self, horizon: int) -> Tracks:
        scene, parts = self._scene, self._scene.parts
        first, steps = np.zeros((2, len(scene.slots)), np.int64)
        tables, starts = [np.zeros((1, _SWAY + 1))], dict[tuple[int, bytes], tuple[int, int]]()
        # Which slots get a track must not depend on the horizon, and so on the other worlds.
        tethered = self._slots[scene.slots.driven[self._slots]]
        for slot in self._slots if len(tethered) <= _MOST_TRACKS else np.setdiff1d(self._slots, tethered):
            pulls = np.zeros((_SETTLING_STEPS * scene.task.physics_steps, 0))
            if scene.slots.driven[slot]:
                pulls = self._scene.path_offsets(np.arange(horizon * scene.task.physics_steps))[
                    :, parts.path[slot]
                ]
            key = parts.kind[slot], pulls.tobytes()
            if key not in starts:
                table = _solo_table(scene, slot, pulls)
                starts[key] = sum(map(len, tables)), len(table) - 1
                tables.append(table)
            first[slot], steps[slot] = starts[key]
        columns = [
            np.arange(len(scene.slots)),
            parts.qpos[:, 0],
            parts.qvel[:, 0],
            first,
            steps,
            ~scene.slots.driven,
        ]
        tolerance = np.where(scene.slots.driven, _TETHERED_TOLERANCE, _EXACT)
        return Tracks(np.concatenate(tables), np.column_stack(columns)[self._slots], tolerance[self._slots])


def _solo_table(scene: Scene, slot: int, pulls: Array) -> Array:
    model = scene.compile(np.arange(len(scene.slots)) == slot)
    key = hashlib.sha256(
        b"%d %d " % (scene.task.physics_steps, len(pulls)) + model_bytes(model) + pulls.tobytes()
    ).digest()
    table = _cache.pop(key, None)
    _cache[key] = table = (
        _simulate(scene, model, pulls, scene.solids.sphere[slot]) if table is None else table
    )
    for stale in list(_cache)[:-_MOST_CACHED]:
        _cache.pop(stale, None)
    return table


def _simulate(scene: Scene, model: mujoco.MjModel, pulls: Array, sphere: float) -> Array:
    """The table of the model's one body, from runs at several yaws."""
    batch, tethered = make_batch(model, len(_YAWS), 1), bool(model.nmocap)
    upright, tolerance = yaw_quaternion(_YAWS), _TETHERED_TOLERANCE if tethered else _EXACT
    # Whether a body that is pulled off the floor first touches it is a matter of rounding, and shifts it by a
    # millimetre. The track is the case in which it does not, and each world's first step is left to MuJoCo.
    batch.bind("qpos")[:, 2] += 1e-12 * tethered
    batch.bind("qpos")[:, 3:] = upright
    batch.bind("mocap_quat")[:] = upright[:, None]
    control = pulls + model.qpos0[:3] if tethered else None
    fields = ("qpos", "qvel", "qacc_warmstart")
    starts = [batch.bind(field)[:, None].copy() for field in fields]
    runs = batch.rollout(len(pulls), control, int(mujoco.mjtState.mjSTATE_MOCAP_POS), record=fields)
    qpos, qvel, qacc = (
        np.concatenate([start, runs[field]], axis=1) for start, field in zip(starts, fields, strict=True)
    )
    track = np.hstack([values[..., :3].mean(axis=0) for values in (qpos, qvel, qacc)])
    turned = 2 * np.linalg.norm(qpos[..., 3:] - upright[:, None], axis=-1)
    spread = (np.linalg.norm(qpos[..., :3] - track[:, :3], axis=-1) + sphere * turned).max(axis=0)

    substeps = np.arange(0, len(pulls), scene.task.physics_steps)[:, None] + np.arange(
        scene.task.physics_steps + 1
    )
    moved = np.linalg.norm(track[substeps, :2] - track[substeps[:, :1], :2], axis=-1)
    sway = (moved + spread[substeps]).max(axis=1) + tolerance
    sway[(spread[substeps[:, -1]] > tolerance) | batch.warning.any()] = np.inf
    if tethered:
        sway[0] = np.inf
    return np.column_stack([track[:: scene.task.physics_steps], np.append(sway, np.inf)])


@kernel
def predict_sway(
    steps: Array,
    qpos: Array,
    qvel: Array,
    qacc: Array,
    anchor: Array,
    tracks: Tracks,
    sway: Array,
    start: int,
    stop: int,
) -> None:
    """How far each movable body goes in the coming step, if untouched: 0 at rest, infinite off its track."""
    table, movables, tolerance = tracks
    for world in range(start, stop):
        for body in range(len(movables)):
            slot, q, v, first, length, can_rest = movables[body]
            pose, velocity, place = qpos[world, q:], qvel[world, v:], anchor[world, slot]
            unrest = 0.0
            for i in range(6):
                unrest += abs(velocity[i]) + 0.01 * abs(qacc[world, v + i])
            sway[world, slot] = 0.0 if can_rest and unrest < _RESTING_SPEED else math.inf
            if sway[world, slot] > 0 and steps[world] < length:
                row, half_yaw = table[first + steps[world]], place[2] / 2
                off = (
                    abs(pose[4])
                    + abs(pose[5])
                    + abs(pose[6] * math.cos(half_yaw) - pose[3] * math.sin(half_yaw))
                )
                for axis in range(3):
                    off += abs(pose[axis] - row[_POSITION + axis] - (place[axis] if axis < 2 else 0.0))
                    # A speed counts as the way it goes in a twentieth of a second.
                    off += 0.05 * (abs(velocity[axis] - row[_VELOCITY + axis]) + abs(velocity[3 + axis]))
                if off <= tolerance[body]:
                    sway[world, slot] = row[_SWAY]


@kernel
def coast(
    bodies: Bodies, tracks: Tracks, sway: Array, cast: Array, wanted: Array, start: int, stop: int
) -> None:
    """In the `wanted` worlds, move the bodies that were left out of the cast one step along their tracks."""
    table, movables, _ = tracks
    steps, qpos, qvel, qacc = bodies.steps, bodies.qpos, bodies.qvel, bodies.qacc
    anchor, position, velocity = bodies.anchor, bodies.position, bodies.velocity
    for world in range(start, stop):
        for body in range(len(movables) if wanted[world] else 0):
            slot, q, v, first, _, _ = movables[body]
            if sway[world, slot] > 0 and not cast[world, slot]:
                row = table[first + steps[world] + 1]
                for axis in range(3):
                    place = row[_POSITION + axis] + (anchor[world, slot, axis] if axis < 2 else 0.0)
                    qpos[world, q + axis] = position[world, slot, axis] = place
                    qvel[world, v + axis] = velocity[world, slot, axis] = row[_VELOCITY + axis]
                    qacc[world, v + axis] = row[_ACCELERATION + axis]
                    qvel[world, v + 3 + axis] = qacc[world, v + 3 + axis] = 0.0
