"""A MuJoCo model of some of a scene's objects, through which worlds pass in batches."""

import functools
from collections.abc import Callable, Sequence

import mujoco
import mujoco.batch
import numpy as np

from safety_tasks._util import Array, Threads
from safety_tasks.physics import transfer
from safety_tasks.physics.batch import share_size
from safety_tasks.physics.direct import DirectSolver, find_direct_solver
from safety_tasks.physics.engine import Bodies
from safety_tasks.physics.transfer import DIVERGED, LEFT_TO_MUJOCO, Addresses, Columns, Rollout
from safety_tasks.physics.triage import Plan
from safety_tasks.physics.world_models import WorldModels
from safety_tasks.scene import Scene, joint_spans, mjcf
from safety_tasks.tasks.parameters import SCALES

_STATE = mujoco.mjtState
_CONTROLLED = int(_STATE.mjSTATE_MOCAP_POS)
_RECORDED = sum(int(getattr(_STATE, f"mjSTATE_{name}")) for name in ("QPOS", "QVEL", "ACT", "WARMSTART"))

_Fill = Callable[[Bodies, Rollout], None]


class ReducedModel:
    """Each of its bodies can stand for any object of its kind, and for a different one in each world."""

    def __init__(self, scene: Scene, slots: Array, count: int) -> None:
        """Compile the masked slots, to step up to `count` worlds."""
        self._scene = scene
        self._model = model = scene.compile(slots)
        self._slots = np.array(sorted(np.flatnonzero(slots), key=lambda slot: scene.parts.kind[slot]))
        self._addresses = _find_addresses(scene, model, self._slots)
        self._columns = _find_columns(model)
        self._has_paths = bool((scene.parts.path[slots] >= 0).any())
        self._make_spec = functools.partial(scene.partial_spec, slots)
        self._models = WorldModels(scene, slots, model, self._make_spec, [scene.robot_model.root], count)

    def prepare(self, bodies: Bodies, ids: Array, physics_steps: int) -> Array:
        """Do all that `run` needs of the geoms' hooks. Returns the paths' offsets in each of these worlds."""
        self._models.prepare(bodies.parameters, ids)
        if self._models.has_sizes:
            _ = self._scene.radii  # The first use builds the geoms.
        if not self._has_paths:
            return np.empty((len(ids), 0, 0, 3))
        ticks = bodies.steps[ids, None] * self._scene.task.physics_steps + np.arange(-1, physics_steps + 1)
        return self._scene.path_offsets(np.maximum(ticks, 0), bodies.parameters[ids])

    def run(self, bodies: Bodies, ids: Array, physics_steps: int, plan: Plan | None, offsets: Array) -> Array:
        """Advance a share of the worlds, and return the status of each. Several threads may do so at once."""
        return self._run(self._simulate, bodies, ids, physics_steps, plan, offsets)

    def _run(
        self, fill: _Fill, bodies: Bodies, ids: Array, physics_steps: int, plan: Plan | None, offsets: Array
    ) -> Array:
        parts = self._scene.parts
        addresses = self._addresses
        rollout = self._new_rollout(bodies, ids, physics_steps + 1, offsets)
        if plan is None:
            rollout.slots[:] = self._slots
        else:
            transfer.assign_slots(plan.nearby, parts.kind, addresses.first_of_kind, rollout)
        fill(bodies, rollout)
        if plan is not None:
            spheres = self._scene.solids.sphere[None]
            if self._models.has_sizes:
                spheres = np.where(parts.free, self._scene.radii.of_worlds(bodies.parameters[ids]), spheres)
            transfer.check_travel(bodies.qpos, plan.allowed_travel, spheres, parts, addresses, rollout)
        transfer.scatter(bodies, parts, addresses, rollout)
        return rollout.status

    def _new_rollout(self, bodies: Bodies, ids: Array, records: int, path_offsets: Array) -> Rollout:
        scene = self._scene
        heights = (
            scene.heights(bodies.parameters[ids]) if self._models.has_sizes else scene.parts.height[None]
        )
        return Rollout.blank(self._model, ids, records)._replace(
            times=bodies.steps[ids] * scene.step_seconds,
            slots=np.empty((len(ids), len(self._slots)), np.int64),
            heights=np.ascontiguousarray(heights),
            path_offsets=path_offsets,
            mocap_pos=np.empty((len(ids), records if self._has_paths else 0, 3 * self._model.nmocap)),
        )

    def _simulate(self, bodies: Bodies, rollout: Rollout) -> None:
        count, records, _ = rollout.states.shape
        batch = self._models.take(bodies.parameters, rollout.worlds)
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
        self._models.give_back(batch)


class DirectModel(ReducedModel):
    """A reduced model that gives MuJoCo only the worlds that the direct solver leaves."""

    @functools.cached_property
    def solver(self) -> DirectSolver | None:
        """None if it cannot do what MuJoCo does with this model. The first use compiles it and tries it."""
        unscaled = mjcf.compile_scene(self._make_spec()) if self._scene.scales else self._model
        return find_direct_solver(unscaled, self._columns)

    def run(self, bodies: Bodies, ids: Array, physics_steps: int, plan: Plan | None, offsets: Array) -> Array:
        status = np.full(len(ids), LEFT_TO_MUJOCO, np.int8)
        # At a reset things stand exactly on the floor, so only MuJoCo's own rounding says what touches it.
        rows = bodies.steps[ids].nonzero()[0]
        if self._models.has_sizes:  # Worlds with the same sizes must be neighbours, to share the lanes.
            models = self._models.sized(bodies.parameters, ids[rows])
            rows = rows[np.argsort([id(model) for model in models])]
        if len(rows) and self.solver is not None:
            status[rows] = self._run(self._solve, bodies, ids[rows], physics_steps, plan, offsets[rows])
        rows = (status == LEFT_TO_MUJOCO).nonzero()[0]
        if len(rows):
            status[rows] = super().run(bodies, ids[rows], physics_steps, plan, offsets[rows])
        return status

    def _solve(self, bodies: Bodies, rollout: Rollout) -> None:
        assert self.solver is not None
        states = np.zeros((len(rollout.worlds), self.solver.state_size))
        transfer.gather(bodies, self._scene.parts, self._addresses, self._columns, rollout, states)
        first = self._scene.variation.columns[SCALES[0]]
        scales = bodies.parameters[rollout.worlds, first : first + len(SCALES)]
        sized = self._models.sized(bodies.parameters, rollout.worlds)
        self.solver.roll_out(states, scales, sized, rollout)


def run_models(
    groups: Sequence[tuple[ReducedModel, Array]],
    bodies: Bodies,
    physics_steps: int,
    threads: Threads,
    plan: Plan | None = None,
) -> Array:
    """Advance groups of worlds, each in its model. With no physics steps, refresh them.

    Args:
        groups: Each is a model, and the indices of its worlds.
        bodies: Of all N worlds.
        physics_steps: How many to take.
        threads: They share the work of all groups.
        plan: With one, a model's bodies stand for each world's `nearby` ones, and a world in which one goes
            further than its `allowed_travel` is left as it was.

    Returns:
        Each world's status, (N,). It is `STEPPED` for those in no group.
    """
    status = np.zeros(len(bodies.steps), np.int8)
    size = share_size(sum(len(ids) for _, ids in groups), threads.count)
    shares = []
    for model, ids in groups:
        offsets = model.prepare(bodies, ids, physics_steps)  # Here, so that hooks need no locks.
        shares += [(model, ids[at : at + size], offsets[at : at + size]) for at in range(0, len(ids), size)]

    def run(model: ReducedModel, ids: Array, offsets: Array) -> None:
        status[ids] = model.run(bodies, ids, physics_steps, plan, offsets)

    threads.run_all(run, shares)
    return status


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
    starts["xfrc_applied"] += 6  # The robot's body follows the world's.
    return Columns(**starts)
