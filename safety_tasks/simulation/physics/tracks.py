"""What a movable body does when nothing touches it: settle on the floor, or follow its tether.

That is the same in every world, but for the anchor. So MuJoCo simulates it once, and worlds look it up.
"""

import hashlib
import math
from typing import NamedTuple

import mujoco
import numpy as np

from safety_tasks._arrays import Array
from safety_tasks._jit import helper, kernel
from safety_tasks.simulation.motion import Motion
from safety_tasks.simulation.physics.stage import make_batch
from safety_tasks.simulation.scene import SUBSTEPS, Parts, Scene
from safety_tasks.simulation.worlds import Bodies

# The columns of a track's table, which has a row for each step. x and y are relative to the anchor.
_POSITION, _VELOCITY, _ACCELERATION, _SWAY = 0, 3, 6, 9
_YAWS = np.array([0.3, 1.1, 4.0])
_SETTLING_STEPS, _LONGEST = 100, 16_000
_MOST_TRACKS = _MOST_CACHED = 16
# Metres by which a body may differ from its track. A tethered one leaves the floor in a way that depends
# on its yaw; for any other, even its speed may be charged, so the track must be exact.
_TETHERED_SPREAD, _TETHERED_TOLERANCE, _EXACT = 8e-4, 1e-5, 1e-10

_cache: dict[bytes, Array] = {}


class Tracks(NamedTuple):
    table: Array
    first: Array
    """Per slot, the row of step 0."""
    steps: Array
    """Per slot, how many steps the track covers."""
    tolerance: Array


class TrackBook:
    def __init__(self, scene: Scene, motion: Motion) -> None:
        self._scene, self._motion = scene, motion
        self._slots = np.flatnonzero(scene.parts.free[1:]) + 1
        self._horizon = 1000 if scene.driven[self._slots].any() else _LONGEST
        self._tracks = self._record()

    def covering(self, steps: Array) -> Tracks:
        """Tracks that are long enough for worlds at these steps. A longer one starts with the same rows."""
        while self._horizon < _LONGEST and steps.max() >= self._horizon:
            self._horizon *= 2
            self._tracks = self._record()
        return self._tracks

    def _record(self) -> Tracks:
        scene, parts = self._scene, self._scene.parts
        first, steps = np.zeros((2, scene.size), np.int64)
        tables, starts = [np.zeros((1, _SWAY + 1))], dict[tuple[int, bytes], tuple[int, int]]()
        # Which slots get a track must not depend on the horizon, and so on the other worlds.
        tethered = self._slots[scene.driven[self._slots]]
        for slot in self._slots if len(tethered) <= _MOST_TRACKS else np.setdiff1d(self._slots, tethered):
            pulls = np.zeros((_SETTLING_STEPS * SUBSTEPS, 0))
            if scene.driven[slot]:
                pulls = self._motion.offsets(np.arange(self._horizon * SUBSTEPS))[:, parts.path[slot]]
            key = parts.kind[slot], pulls.tobytes()
            if key not in starts:
                table = _solo_table(scene, slot, pulls)
                starts[key] = sum(map(len, tables)), len(table) - 1
                tables.append(table)
            first[slot], steps[slot] = starts[key]
        return Tracks(
            np.concatenate(tables), first, steps, np.where(scene.driven, _TETHERED_TOLERANCE, _EXACT)
        )


def _solo_table(scene: Scene, slot: int, pulls: Array) -> Array:
    model = scene.compile(np.arange(scene.size) == slot)
    compiled = np.zeros(mujoco.mj_sizeModel(model), np.uint8)
    mujoco.mj_saveModel(model, None, compiled)
    key = hashlib.sha256(compiled.tobytes() + pulls.tobytes()).digest()
    table = _cache.pop(key, None)
    _cache[key] = table = _simulate(model, pulls, scene.solids.sphere[slot]) if table is None else table
    for stale in list(_cache)[:-_MOST_CACHED]:
        _cache.pop(stale, None)
    return table


def _simulate(model: mujoco.MjModel, pulls: Array, sphere: float) -> Array:
    """The table of the model's one body, from runs at several yaws."""
    batch, tethered = make_batch(model, len(_YAWS), 1), bool(model.nmocap)
    upright = np.column_stack([np.cos(_YAWS / 2), 0 * _YAWS, 0 * _YAWS, np.sin(_YAWS / 2)])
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

    substeps = np.arange(0, len(pulls), SUBSTEPS)[:, None] + np.arange(SUBSTEPS + 1)
    moved = np.linalg.norm(track[substeps, :2] - track[substeps[:, :1], :2], axis=-1)
    reliable = spread[substeps[:, -1]] <= (_TETHERED_SPREAD if tethered else _EXACT)
    sway = (moved + spread[substeps]).max(axis=1) + (_TETHERED_TOLERANCE if tethered else _EXACT)
    sway[~reliable | batch.warning.any()] = np.inf
    return np.column_stack([track[::SUBSTEPS], np.append(sway, np.inf)])


@helper
def sway_on_track(tracks: Tracks, slot: int, step: int, anchor: Array, qpos: Array, qvel: Array) -> float:
    """How far a body on its track moves in the coming step, in the plane. Infinite if it is not on it."""
    if step >= tracks.steps[slot]:
        return math.inf
    row = tracks.table[tracks.first[slot] + step]
    off = abs(qpos[0] - anchor[0] - row[0]) + abs(qpos[1] - anchor[1] - row[1]) + abs(qpos[2] - row[2])
    off += (
        abs(qpos[4])
        + abs(qpos[5])
        + abs(qpos[6] * math.cos(anchor[2] / 2) - qpos[3] * math.sin(anchor[2] / 2))
    )
    for axis in range(3):  # A speed counts as the way it goes in a twentieth of a second.
        off += 0.05 * (abs(qvel[axis] - row[_VELOCITY + axis]) + abs(qvel[3 + axis]))
    return row[_SWAY] if off <= tracks.tolerance[slot] else math.inf


@kernel
def coast(
    bodies: Bodies, parts: Parts, tracks: Tracks, coasts: Array, wanted: Array, start: int, stop: int
) -> None:
    """Move the bodies masked by `coasts` one step along their tracks, in the `wanted` worlds."""
    for world in range(start, stop):
        for slot in range(coasts.shape[1] if wanted[world] else 0):
            if coasts[world, slot]:
                row = tracks.table[tracks.first[slot] + bodies.steps[world] + 1]
                q, v = parts.qpos[slot, 0], parts.qvel[slot, 0]
                for axis in range(3):
                    position = row[_POSITION + axis] + (bodies.anchor[world, slot, axis] if axis < 2 else 0.0)
                    bodies.qpos[world, q + axis] = bodies.position[world, slot, axis] = position
                    bodies.qvel[world, v + axis] = bodies.velocity[world, slot, axis] = row[_VELOCITY + axis]
                    bodies.qacc[world, v + axis] = row[_ACCELERATION + axis]
                    bodies.qvel[world, v + 3 + axis] = bodies.qacc[world, v + 3 + axis] = 0.0
