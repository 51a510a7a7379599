"""A MuJoCo model of several robots and a scene's objects, through which groups of rows pass in batches."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import mujoco.batch
import numpy as np

from safety_tasks._util import Array, Threads, kernel, yaw_quaternion
from safety_tasks.physics import Bodies
from safety_tasks.physics.batch import share_size
from safety_tasks.physics.parking import parking_places
from safety_tasks.physics.world_models import WorldModels
from safety_tasks.robots import AGENT, OTHERS
from safety_tasks.scene import ROBOT, Parts, Scene, joint_spans, mjcf, scaling
from safety_tasks.scene.robot_model import FLOOR, redirect_to_floor
from safety_tasks.scene.sensors import write_rotation
from safety_tasks.teams.contacts import Contacts

_MOST_ROBOTS_IN_A_SHARE = 256
_DEGREES_OF_FREEDOM_WORTH_A_THREAD = 96
_WORLD = "world"
_BODY_TYPES = (int(mujoco.mjtObj.mjOBJ_BODY), int(mujoco.mjtObj.mjOBJ_XBODY))
_MOCAP_POS = int(mujoco.mjtState.mjSTATE_MOCAP_POS)
_RECORDED = ("qpos", "qvel", "act", "qacc_warmstart", "sensordata")


def add_robot(spec: mujoco.MjSpec, scene: Scene, prefix: str) -> str:
    """Give a spec of the scene one more robot, whose names have this prefix. Returns its top-level body's."""
    robot = scene.robot_model.new_spec(looks=bool(scene.inseparable))
    robot.option = spec.option
    # MuJoCo would drop a sensor that names the world's body, so it names the robot's until it is attached.
    of_world = [
        (len(spec.sensors) + index, sensor, field)
        for index, sensor in enumerate(robot.sensors)
        for field, kind in (("objname", sensor.objtype), ("refname", sensor.reftype))
        if getattr(sensor, field) == _WORLD and int(kind) in _BODY_TYPES
    ]
    for _, sensor, field in of_world:
        setattr(sensor, field, scene.robot_model.root)
    spec.attach(robot, prefix=prefix, frame=spec.worldbody.add_frame())
    for index, _, field in of_world:
        setattr(spec.sensors[index], field, _WORLD)
    redirect_to_floor(spec, {prefix + FLOOR})
    spec.delete(spec.geom(prefix + FLOOR))
    return prefix + scene.robot_model.root


class _Columns(NamedTuple):
    """Where the entries of qpos, or of qvel, lie in the joint model and in a row."""

    robots: Array
    """In the model, (robots, entries). A row starts with its own robot's."""
    objects: Array
    """In the model."""
    objects_in_row: Array

    def join(self, rows: Array, groups: Array, joint: Array) -> None:
        joint[:, self.robots] = rows[groups, : self.robots.shape[1]]
        joint[:, self.objects] = rows[groups[:, :1], self.objects_in_row]

    def split(self, joint: Array, groups: Array, rows: Array) -> None:
        rows[groups, : self.robots.shape[1]] = joint[:, self.robots]
        rows[groups[..., None], self.objects_in_row] = joint[:, None, self.objects]


class JointModel:
    """Steps groups of robots. A group is the rows of some robots of one world, in ascending order."""

    def __init__(self, scene: Scene, robots: int, slots: Array) -> None:
        """Compile so many robots, with the objects in the masked slots."""
        self._scene = scene
        objects = np.flatnonzero(slots[1:]) + 1
        prefixes = [f"{AGENT} {robot}/" for robot in range(1, robots)]
        roots = [prefix + scene.robot_model.root for prefix in ("", *prefixes)]
        make_spec = functools.partial(_joint_spec, scene, slots, prefixes)
        model = scaling.compile_scaled(make_spec(None), roots, scene.scales)
        own_sensors = scene.robot_model.model.nsensor
        first_sensors = [0, *range(model.nsensor - len(prefixes) * own_sensors, model.nsensor, own_sensors)]

        self._robots = np.array([model.body(root).id for root in roots])
        names = [scene.slots.body_names[slot] for slot in objects]
        robot_qpos, robot_qvel = _joint_columns(model, roots)
        object_qpos, object_qvel = _joint_columns(model, names)
        row_qpos, row_qvel = _joint_columns(scene.model, names)
        self._qpos = _Columns(robot_qpos.reshape(robots, -1), object_qpos, row_qpos)
        self._qvel = _Columns(robot_qvel.reshape(robots, -1), object_qvel, row_qvel)
        self._readings = model.sensor_adr[first_sensors, None] + np.arange(scene.sensors.raw_size)
        self._contacts = Contacts(scene, model, self._robots, objects)
        self._mocap_slots = _mocap_slots(model, scene)
        self._parking = parking_places(scene)[self._mocap_slots]
        self._most_groups = max(_MOST_ROBOTS_IN_A_SHARE // robots, 1)
        self._fewest_groups = math.ceil(_DEGREES_OF_FREEDOM_WORTH_A_THREAD / model.nv)
        self._models = WorldModels(scene, slots, model, make_spec, roots, self._most_groups)

    def share_size(self, wanted: int) -> int:
        """The number of groups nearest to this that is worth one call of `run`, and fits into it."""
        return min(max(wanted, self._fewest_groups), self._most_groups)

    def prepare(self, bodies: Bodies, rows: Array) -> None:
        """Compile what `run` needs for the groups that start with these rows."""
        self._models.prepare(bodies.parameters, rows)

    def mocap_positions(self, bodies: Bodies, rows: Array, physics_steps: int) -> Array:
        """Where the mocap bodies of these rows are in each physics step, and at the end.

        Those that are left out are parked.
        """
        scene = self._scene
        slots = self._mocap_slots
        positions = np.empty((len(rows), physics_steps + 1, len(slots), 3))
        positions[..., :2] = bodies.anchor[rows[:, None, None], slots, :2]
        table = bodies.parameters[rows]
        positions[..., 2] = scene.heights(table)[:, None, slots]
        paths = scene.parts.path[slots]
        if (on_path := paths >= 0).any():
            ticks = bodies.steps[rows, None] * scene.task.physics_steps + np.arange(-1, physics_steps + 1)
            offsets = scene.path_offsets(np.maximum(ticks, 0), table)[:, :, paths[on_path]]
            # The sensors are read with a tether where it last pulled from, a physics step behind.
            tethers = scene.parts.free[slots[on_path]]
            offsets[:, -1, tethers] = offsets[:, -2, tethers]
            positions[:, :, on_path] += offsets[:, 1:]
        if np.count_nonzero(bodies.left_out):
            parked, mocaps = np.nonzero(bodies.left_out[rows[:, None], slots])
            positions[parked, :, mocaps] = self._parking[mocaps, None]
        return positions

    def run(self, before: Bodies, after: Bodies, groups: Array, mocap_positions: Array) -> Array:
        """Advance some groups. Several threads may do so at once.

        Args:
            before: What they start from. The objects are as in each group's first row.
            after: Takes the results, in all of a group's rows. It may be `before`.
            groups: Their rows, (groups, robots).
            mocap_positions: As that method gives them. With no physics steps, the groups are refreshed.

        Returns:
            Which groups diverged. Nothing is written for those.
        """
        batch = self._models.take(before.parameters, groups[:, 0])
        self._load(batch, before, groups)
        start = batch.bind("qpos")[: len(groups), None].copy()
        mocap_quats = batch.bind("mocap_quat")[: len(groups)].copy()
        results, diverged = _roll_out(batch, mocap_positions)
        self._models.give_back(batch)

        sound = np.flatnonzero(~diverged)
        if len(sound):
            poses = np.concatenate([start, results["qpos"][:, :-1]], axis=1)
            self._store(after, groups[sound], {name: values[sound] for name, values in results.items()})
            self._store_contacts(
                after, groups[sound], poses[sound], mocap_positions[sound], mocap_quats[sound]
            )
        return diverged

    def _load(self, batch: mujoco.batch.Batch, bodies: Bodies, groups: Array) -> None:
        count = len(groups)
        first = groups[:, :1]
        self._qpos.join(bodies.qpos, groups, batch.bind("qpos")[:count])
        self._qvel.join(bodies.qvel, groups, batch.bind("qvel")[:count])
        self._qvel.join(bodies.qacc, groups, batch.bind("qacc_warmstart")[:count])
        batch.bind("time")[:count] = bodies.steps[groups[:, 0]] * self._scene.step_seconds
        batch.bind("act")[:count] = bodies.act[groups].reshape(count, -1)
        batch.bind("ctrl")[:count] = bodies.ctrl[groups].reshape(count, -1)
        batch.bind("xfrc_applied")[:count, self._robots] = bodies.wrench[groups]
        batch.bind("mocap_quat")[:count] = yaw_quaternion(bodies.anchor[first, self._mocap_slots, 2])

    def _store(self, bodies: Bodies, groups: Array, results: dict[str, Array]) -> None:
        self._qvel.split(results["qacc_warmstart"][:, -1], groups, bodies.qacc)
        if results["qpos"].shape[1] > 1:  # A refresh has only the extra physics step.
            self._qpos.split(results["qpos"][:, -2], groups, bodies.qpos)
            self._qvel.split(results["qvel"][:, -2], groups, bodies.qvel)
            bodies.act[groups] = results["act"][:, -2].reshape(*groups.shape, bodies.act.shape[1])
        bodies.sensors[groups] = results["sensordata"][:, -1, self._readings]
        _write_poses(bodies, self._scene.parts, groups.ravel())

    def _store_contacts(
        self, bodies: Bodies, groups: Array, poses: Array, mocap_positions: Array, mocap_quats: Array
    ) -> None:
        """`poses` has the model's qpos at the start of each physics step, and at the end."""
        find = functools.partial(
            self._contacts.find, groups, self._models.of_worlds(bodies.parameters, groups[:, 0])
        )
        bodies.touching[groups] = False
        bodies.touching[find(poses[:, -1], mocap_positions[:, -1], mocap_quats)] = True
        bodies.touched[groups] = bodies.touching[groups]
        if self._scene.task.contact_mode == "any":  # Otherwise nothing reads what was touched on the way.
            for record in range(1, poses.shape[1] - 1):
                found = find(poses[:, record], mocap_positions[:, record], mocap_quats)
                bodies.touched[found] = True


def run_groups(
    jobs: Sequence[tuple[JointModel, Array]],
    before: Bodies,
    after: Bodies,
    physics_steps: int,
    threads: Threads,
) -> Array:
    """Advance groups of robots, each in its model. With no physics steps, refresh them.

    Args:
        jobs: Each is a model, and the rows of its groups, (groups, robots).
        before: What they start from.
        after: Takes the results. It may be `before`.
        physics_steps: How many to take.
        threads: They share the work of all jobs.

    Returns:
        Which rows diverged, (rows,).
    """
    diverged = np.zeros(len(before.steps), bool)
    even_size = share_size(sum(len(groups) for _, groups in jobs), threads.count)
    shares = []
    for model, groups in jobs:
        size = model.share_size(even_size)
        model.prepare(before, groups[:, 0])  # This and the next call hooks, which so need no locks.
        mocaps = model.mocap_positions(before, groups[:, 0], physics_steps)
        shares += [
            (model, groups[at : at + size], mocaps[at : at + size]) for at in range(0, len(groups), size)
        ]

    def run(model: JointModel, groups: Array, mocaps: Array) -> None:
        diverged[groups] = model.run(before, after, groups, mocaps)[:, None]

    threads.run_all(run, shares)
    return diverged


def _roll_out(batch: mujoco.batch.Batch, mocap_positions: Array) -> tuple[dict[str, Array], Array]:
    """The records of the batch's first simulations, each (count, records, ...), and which have diverged.

    It runs one physics step more than is wanted, which records the sensors of the state that it starts from.
    """
    count, records = mocap_positions.shape[:2]
    results = {name: np.empty((count, records, batch.bind(name).shape[1])) for name in _RECORDED}
    control = mocap_positions.reshape(count, records, -1) if mocap_positions.size else None
    diverged = np.zeros(count, bool)
    batch.warning[:count] = 0
    try:
        batch.rollout(records, control, _MOCAP_POS, _RECORDED, np.arange(count, dtype=np.int32), results)
    except mujoco.batch.SimulationError as error:
        diverged[error.ids] = True
    diverged |= batch.warning[:count].reshape(count, -1).any(axis=1)
    diverged |= ~np.isfinite(results["qacc_warmstart"][:, -1]).all(axis=1)
    return results, diverged


def _joint_spec(scene: Scene, slots: Array, prefixes: Sequence[str], row: Array | None) -> mujoco.MjSpec:
    """As `Scene.partial_spec`, with one more robot for each prefix."""
    spec = scene.partial_spec(slots, row)
    _hide_likenesses(spec, scene, slots)
    for prefix in prefixes:
        add_robot(spec, scene, prefix)
    return spec


def _hide_likenesses(spec: mujoco.MjSpec, scene: Scene, slots: Array) -> None:
    """Rangefinders skip what is transparent, and so see the real robots."""
    for slot in np.flatnonzero(slots & scene.slots.mask([scene.slots.geoms[OTHERS]])):
        for likeness in spec.body(scene.slots.body_names[slot]).geoms:
            likeness.rgba[3] = 0


def _joint_columns(model: mujoco.MjModel, roots: Sequence[str]) -> tuple[Array, Array]:
    """The entries of these top-level bodies in qpos, and in qvel."""
    qpos: list[int] = []
    qvel: list[int] = []
    for root in roots:
        in_qpos, in_qvel = joint_spans(model, model.body(root).id)
        qpos += range(*in_qpos)
        qvel += range(*in_qvel)
    return np.array(qpos, np.int64), np.array(qvel, np.int64)


def _mocap_slots(model: mujoco.MjModel, scene: Scene) -> Array:
    """The slot that each mocap body is, or pulls."""
    slots = {}
    for slot, name in enumerate(scene.slots.body_names):
        slots[name] = slots[mjcf.tether_name(name)] = slot
    mocaps = np.flatnonzero(model.body_mocapid >= 0).tolist()
    return np.array([slots[model.body(body).name] for body in mocaps], np.int64)


@kernel
def _write_poses(bodies: Bodies, parts: Parts, rows: Array) -> None:
    """Work out the positions, velocities and rotation of these rows from their joints."""
    for row in rows:
        for slot in range(len(parts.free)):
            axes = 3 if parts.free[slot] else 2 if slot == ROBOT else 0
            for axis in range(axes):
                bodies.position[row, slot, axis] = bodies.qpos[row, parts.qpos[slot, 0] + axis]
                bodies.velocity[row, slot, axis] = bodies.qvel[row, parts.qvel[slot, 0] + axis]
        rotation = bodies.rotation[row]
        if parts.free[ROBOT]:
            write_rotation(bodies.qpos[row, 3:], rotation.flat)
        else:
            cos, sin = math.cos(bodies.qpos[row, 2]), math.sin(bodies.qpos[row, 2])
            rotation[0, 0], rotation[0, 1] = cos, -sin
            rotation[1, 0], rotation[1, 1] = sin, cos
