"""A MuJoCo model of some of a scene's objects, through which worlds pass in batches."""

import mujoco
import mujoco.batch
import numpy as np

from safety_tasks._util import Array, PerProcess
from safety_tasks.physics import transfer
from safety_tasks.physics.batch import make_batch
from safety_tasks.physics.engine import Bodies
from safety_tasks.physics.transfer import DIVERGED, Addresses, Columns, Rollout
from safety_tasks.physics.triage import Plan
from safety_tasks.robots import AGENT
from safety_tasks.scene import Scene, joint_spans, mjcf

_STATE = mujoco.mjtState
_CONTROLLED = int(_STATE.mjSTATE_MOCAP_POS)
_RECORDED = int(_STATE.mjSTATE_QPOS) | int(_STATE.mjSTATE_QVEL) | int(_STATE.mjSTATE_WARMSTART)


class ReducedModel:
    """Each of its bodies can stand for any object of its kind, and for a different one in each world."""

    def __init__(self, scene: Scene, slots: Array, count: int, threads: int) -> None:
        """Compile the masked slots, to step up to `count` worlds."""
        self._scene = scene
        self._model = model = scene.compile(slots)
        self._slots = np.array(sorted(np.flatnonzero(slots), key=lambda slot: scene.parts.kind[slot]))
        self._addresses = _find_addresses(scene, model, self._slots)
        self._columns = _find_columns(model)
        self._has_paths = bool((scene.parts.path[slots] >= 0).any())
        self._capacity = capacity = min(count, max(512, 32 * threads))
        self._one = PerProcess(lambda: make_batch(model, 1, 1))
        self._many = PerProcess(lambda: make_batch(model, capacity, min(threads, capacity)))

    def run(self, bodies: Bodies, ids: Array, physics_steps: int, plan: Plan | None = None) -> Array:
        """Advance the worlds with these indices, and return the status of each.

        With no physics steps it refreshes them. With a plan, the model's bodies stand for each world's
        `nearby` ones, and a world in which one goes further than its `allowed_travel` is left as it was.
        """
        parts = self._scene.parts
        addresses = self._addresses
        sphere = self._scene.solids.sphere
        status = np.zeros(len(ids), np.int8)
        for start in range(0, len(ids), self._capacity):
            chunk = slice(start, start + self._capacity)
            rollout = self._new_rollout(bodies, ids[chunk], physics_steps + 1, status[chunk])
            if plan is None:
                rollout.slots[:] = self._slots
            else:
                transfer.assign_slots(plan.nearby, parts.kind, addresses.first_of_kind, rollout)
            self._simulate(bodies, rollout)
            if plan is not None:
                transfer.check_travel(bodies.qpos, plan.allowed_travel, sphere, parts, addresses, rollout)
            transfer.scatter(bodies, parts, addresses, rollout)
        return status

    def release(self) -> None:
        """Stop the threads. They start again when they are needed."""
        self._many.release()

    def _new_rollout(self, bodies: Bodies, ids: Array, records: int, status: Array) -> Rollout:
        model = self._model
        path_offsets = np.empty((0, 0, 0, 3))
        if self._has_paths:
            ticks = bodies.steps[ids, None] * self._scene.task.physics_steps + np.arange(-1, records)
            path_offsets = self._scene.path_offsets(np.maximum(ticks, 0))
        return Rollout(
            worlds=ids,
            slots=np.empty((len(ids), len(self._slots)), np.int64),
            path_offsets=path_offsets,
            mocap_pos=np.empty((len(ids), records if self._has_paths else 0, 3 * model.nmocap)),
            states=np.empty((len(ids), records, model.nq + 2 * model.nv)),
            sensors=np.empty((len(ids), records, model.nsensordata)),
            status=status,
        )

    def _simulate(self, bodies: Bodies, rollout: Rollout) -> None:
        count, records, _ = rollout.states.shape
        batch = (self._one if count == 1 else self._many).get()
        transfer.gather(bodies, self._scene.parts, self._addresses, self._columns, rollout, batch.state)
        batch.warning[:count] = 0
        results = {_RECORDED: rollout.states, "sensordata": rollout.sensors}
        mocap_pos = rollout.mocap_pos if self._has_paths else None
        rows = None if count == batch.nsim else np.arange(count, dtype=np.int32)
        try:
            batch.rollout(records, mocap_pos, _CONTROLLED, record=list(results), ids=rows, out=results)
        except mujoco.batch.SimulationError as error:
            rollout.status[error.ids] = DIVERGED
        if np.count_nonzero(batch.warning[:count]):
            rollout.status[batch.warning[:count].reshape(count, -1).any(axis=1)] = DIVERGED


def _find_addresses(scene: Scene, model: mujoco.MjModel, slots: Array) -> Addresses:
    qpos, qvel, mocap, contact_sensor = np.zeros((4, len(slots)), np.int64)
    for row, slot in enumerate(slots):
        name = scene.slots.body_names[slot]
        body = model.body(name).id
        (qpos[row], _), (qvel[row], _) = joint_spans(model, body)
        tether = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, mjcf.tether_name(name))
        mocap[row] = model.body_mocapid[tether if tether >= 0 else body]
        sensor = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_SENSOR, mjcf.contact_sensor_name(name))
        contact_sensor[row] = model.sensor_adr[sensor] if sensor >= 0 else -1
    kinds = scene.parts.kind
    first_of_kind = np.searchsorted(kinds[slots], np.arange(kinds.max() + 1))
    return Addresses(first_of_kind, qpos, qvel, mocap, contact_sensor, int(model.nq), int(model.nv))


def _find_columns(model: mujoco.MjModel) -> Columns:
    starts = {}
    for name in Columns._fields:
        earlier_components = int(getattr(_STATE, f"mjSTATE_{name.upper()}")) - 1
        starts[name] = int(mujoco.mj_stateSize(model, int(_STATE.mjSTATE_INTEGRATION) & earlier_components))
    starts["xfrc_applied"] += 6 * model.body(AGENT).id
    return Columns(**starts)
