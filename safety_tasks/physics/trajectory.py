"""Having MuJoCo show what one movable body does alone."""

import hashlib

import mujoco
import numpy as np

from safety_tasks._util import Array, yaw_quaternion
from safety_tasks.physics.batch import make_batch
from safety_tasks.scene import Scene, mjcf

STEP = np.dtype((np.record, [("qpos", float, 3), ("qvel", float, 3), ("qacc", float, 3), ("travel", float)]))
"""A body's origin at the start of a step, with x and y from its anchor, and how far it goes in that step."""

# Metres by which a body may be off its trajectory. A tether pulls a pushed body back ever more slowly; for
# any other body even a slight speed may be charged, so its trajectory must be exact.
TETHERED_TOLERANCE = 1e-5
EXACT = 1e-10
# Below this sum of its speeds, and of what its accelerations add in 10 ms, a body has a nanometre left to go.
RESTING_SPEED = 2e-8

_YAWS = np.array([0.3, 1.1, 4.0])
_SETTLING_STEPS = 20, 100  # The second is tried only if the first is not enough.
_MOST_CACHED = 16

_cache: dict[bytes, Array] = {}


class Solo:
    """One slot's body alone on the usual floor, at the size in a row of parameters."""

    def __init__(self, scene: Scene, slot: int, row: Array) -> None:
        self._model = mjcf.compile_scene(scene.partial_spec(np.arange(len(scene.slots)) == slot, row))
        self._physics_steps = scene.task.physics_steps
        self._sphere = scene.radii.of_worlds(row[None])[0, slot]

    def settling(self) -> Array:
        """The `STEP` records of a body without a tether, until it rests or is given up on."""
        for steps in _SETTLING_STEPS:
            trajectory = self.following(np.zeros((steps * self._physics_steps, 0)))
            last = trajectory[-1]
            if np.abs(last["qvel"]).sum() + 0.01 * np.abs(last["qacc"]).sum() < RESTING_SPEED / 10:
                break
        return trajectory

    def following(self, path: Array) -> Array:
        """Those of a body whose tether has these offsets in its physics steps, (physics steps, 3)."""
        sizes = b"%d %d " % (self._physics_steps, len(path))
        key = hashlib.sha256(sizes + mjcf.model_bytes(self._model) + path.tobytes()).digest()
        trajectory = _cache.pop(key, None)
        if trajectory is None:
            trajectory = _simulate(self._model, path, self._physics_steps, self._sphere)
        _cache[key] = trajectory  # The most recently used comes last.
        for stale in list(_cache)[:-_MOST_CACHED]:
            _cache.pop(stale, None)
        return trajectory

    def airborne_steps(self, path: Array) -> int:
        """For how many steps of following a path it does just what it would do without a floor."""
        with_floor = self.following(path)
        flags = self._model.opt.disableflags
        self._model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
        differs = np.flatnonzero(with_floor != self.following(path))
        self._model.opt.disableflags = flags
        return int(differs[0] if len(differs) else len(with_floor)) - 1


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

    tolerance = TETHERED_TOLERANCE if tethered else EXACT
    ticks = np.arange(0, len(path), physics_steps)[:, None] + np.arange(physics_steps + 1)
    moved = np.linalg.norm(mean[ticks, :2] - mean[ticks[:, :1], :2], axis=-1)
    travel = (moved + spread[ticks]).max(axis=1) + tolerance
    travel[(spread[ticks[:, -1]] > tolerance) | batch.warning.any()] = np.inf
    if tethered:
        travel[0] = np.inf
    return np.column_stack([mean[::physics_steps], np.append(travel, np.inf)]).ravel().view(STEP)
