"""A MuJoCo model with seats for some of a scene's objects, through which worlds pass in batches."""

import mujoco
import mujoco.batch
import numpy as np

from safety_tasks._util.arrays import Array
from safety_tasks._util.threads import PerProcess
from safety_tasks.physics import transfer
from safety_tasks.physics.batch import make_batch
from safety_tasks.physics.engine import Bodies
from safety_tasks.physics.transfer import DIVERGED, Columns, Seats
from safety_tasks.robots import AGENT
from safety_tasks.scene import mjcf
from safety_tasks.scene.parts import joint_spans
from safety_tasks.scene.scene import Scene
from safety_tasks.scene.slots import ROBOT

_STATE = mujoco.mjtState
_RECORDED = int(_STATE.mjSTATE_QPOS) | int(_STATE.mjSTATE_QVEL) | int(_STATE.mjSTATE_WARMSTART)
_EVERYTHING = np.zeros((0, 0), bool)
_NO_OFFSETS, _NO_CONTROL = np.zeros((0, 0, 0, 3)), np.zeros((0, 0, 0))


class ReducedModel:
    def __init__(self, scene: Scene, slots: Array, count: int, threads: int) -> None:
        """Seats the masked slots, or others of their kinds, for up to `count` worlds."""
        self._scene = scene
        self._model = model = scene.compile(slots)
        self._seats = _find_seats(scene, model, np.flatnonzero(slots))
        self._columns = _find_columns(model)
        self._has_paths = bool((scene.parts.path[slots] >= 0).any())
        self._capacity = capacity = min(count, max(512, 32 * threads))
        self._one = PerProcess(lambda: make_batch(model, 1, 1))
        self._many = PerProcess(lambda: make_batch(model, capacity, min(threads, capacity)))

    def step(
        self, bodies: Bodies, ids: Array, cast: Array = _EVERYTHING, leash: Array | None = None
    ) -> Array:
        """Advance these worlds, and return what became of each.

        `cast` masks the slots that each world brings. A world in which a body goes further than its `leash`
        is left as it was.
        """
        return self._run(bodies, ids, cast, leash, self._scene.task.physics_steps)

    def refresh(self, bodies: Bodies, ids: Array) -> None:
        self._run(bodies, ids, _EVERYTHING, None, 0)

    def release(self) -> None:
        self._many.release()

    def _run(self, bodies: Bodies, ids: Array, cast: Array, leash: Array | None, substeps: int) -> Array:
        verdicts = np.zeros(len(ids), np.int8)
        for start in range(0, len(ids), self._capacity):
            chunk = slice(start, start + self._capacity)
            self._run_chunk(bodies, ids[chunk], cast, leash, substeps, verdicts[chunk])
        return verdicts

    def _run_chunk(
        self, bodies: Bodies, ids: Array, cast: Array, leash: Array | None, substeps: int, verdicts: Array
    ) -> None:
        # One more physics step than needed is run: it records the sensors of the state that it starts from.
        count, records, scene = len(ids), substeps + 1, self._scene
        batch = (self._one if count == 1 else self._many).get()
        offsets, control = _NO_OFFSETS, _NO_CONTROL
        if self._has_paths:
            ticks = bodies.steps[ids, None] * self._scene.task.physics_steps + np.arange(-1, records)
            offsets = self._scene.path_offsets(np.maximum(ticks, 0))
            control = np.empty((count, records, 3 * self._model.nmocap))
        seated = np.empty((count, len(self._seats.qpos)), np.int64)
        transfer.gather(
            bodies, ids, cast, scene.parts, self._seats, self._columns, offsets, seated, batch.state, control
        )
        results = {
            _RECORDED: np.empty((count, records, self._model.nq + 2 * self._model.nv)),
            "sensordata": np.empty((count, records, self._model.nsensordata)),
        }
        batch.warning[:count] = 0
        try:
            batch.rollout(
                records,
                control if self._has_paths else None,
                int(_STATE.mjSTATE_MOCAP_POS),
                record=list(results),
                ids=None if count == batch.nsim else np.arange(count, dtype=np.int32),
                out=results,
            )
        except mujoco.batch.SimulationError as error:
            verdicts[error.ids] = DIVERGED
        if np.count_nonzero(batch.warning[:count]):
            verdicts[batch.warning[:count].reshape(count, -1).any(axis=1)] = DIVERGED
        states, sensors = results.values()
        if leash is not None:
            sizes = scene.solids.sphere, scene.parts, self._seats.qpos
            transfer.check_leashes(bodies.qpos, ids, seated, leash, *sizes, states, verdicts)
        transfer.scatter(bodies, ids, seated, scene.parts, self._seats, states, sensors, verdicts)
        if scene.parts.free[ROBOT]:
            transfer.set_free_rotations(bodies.qpos, ids, bodies.rotation.reshape(-1, 9))


def _find_seats(scene: Scene, model: mujoco.MjModel, slots: Array) -> Seats:
    kinds = scene.parts.kind
    slots = slots[np.argsort(kinds[slots], kind="stable")]
    rows = []
    for name in (scene.slots.body_names[slot] for slot in slots):
        body = model.body(name).id
        tether = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, mjcf.tether_name(name))
        sensor = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_SENSOR, mjcf.contact_sensor_name(name))
        (qpos, _), (qvel, _) = joint_spans(model, body)
        mocap = model.body_mocapid[tether if tether >= 0 else body]
        rows.append((qpos, qvel, mocap, model.sensor_adr[sensor] if sensor >= 0 else -1))
    first = np.searchsorted(kinds[slots], np.arange(kinds.max() + 1))
    qpos, qvel, mocap, sensor = np.array(rows, np.int64).T.copy()
    return Seats(first, qpos, qvel, mocap, sensor, int(model.nq), int(model.nv))


def _find_columns(model: mujoco.MjModel) -> Columns:
    def start(component: mujoco.mjtState) -> int:
        return int(mujoco.mj_stateSize(model, int(_STATE.mjSTATE_INTEGRATION) & (int(component) - 1)))

    return Columns(
        qpos=start(_STATE.mjSTATE_QPOS),
        qvel=start(_STATE.mjSTATE_QVEL),
        qacc=start(_STATE.mjSTATE_WARMSTART),
        ctrl=start(_STATE.mjSTATE_CTRL),
        wrench=start(_STATE.mjSTATE_XFRC_APPLIED) + 6 * model.body(AGENT).id,
        mocap_pos=start(_STATE.mjSTATE_MOCAP_POS),
        mocap_quat=start(_STATE.mjSTATE_MOCAP_QUAT),
    )
