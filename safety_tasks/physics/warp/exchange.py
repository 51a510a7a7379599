"""What goes to Warp's device for a step, and what comes back."""

from typing import NamedTuple

import mujoco
import numpy as np

from safety_tasks._util import Array, kernel, yaw_quaternion
from safety_tasks.physics.engine import Bodies
from safety_tasks.physics.parking import parking_places
from safety_tasks.scene import ROBOT, Scene, mjcf
from safety_tasks.scene.sensors import write_rotation


class Inputs(NamedTuple):
    """All that a step depends on, with a row for each world. The names are MuJoCo's, but for the last two."""

    time: Array
    qpos: Array
    qvel: Array
    qacc_warmstart: Array
    act: Array
    ctrl: Array
    mocap_pos: Array
    mocap_quat: Array
    wrench: Array
    """On the robot, (N, 6)."""
    waypoints: Array
    """Of the mocap bodies on a path, before each physics step and at the end, (N, steps + 1, paths, 3)."""


class Outputs(NamedTuple):
    """The end of a step, with a row for each world."""

    qpos: Array
    qvel: Array
    qacc: Array
    act: Array
    sensordata: Array
    touched: Array
    """Whether each contact sensor found anything at any physics step, (N, contact sensors)."""
    diverged: Array
    """Whether a number went out of bounds while every buffer still had room, (N,)."""
    overflow: Array
    """Warp's `OverflowType` bits of the buffers that ran out, (N,)."""


class Exchange:
    """Translates between `Bodies` and a model of all that is solid or movable, which has all the joints."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self.model = model = scene.compile(scene.simulated)
        mocap_slots = {}
        sensor_slots = {}
        for slot in np.flatnonzero(scene.simulated).tolist():
            name = scene.slots.body_names[slot]
            tether = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, mjcf.tether_name(name))
            mocap = model.body_mocapid[tether if tether >= 0 else model.body(name).id]
            if mocap >= 0:
                mocap_slots[mocap] = slot
            sensor = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_SENSOR, mjcf.contact_sensor_name(name))
            if sensor >= 0:
                sensor_slots[model.sensor_adr[sensor]] = slot
        self._mocap_slots = np.array([mocap_slots[mocap] for mocap in range(model.nmocap)], np.int64)
        """The slot that each mocap body is, or pulls."""
        self._sensor_slots = np.array(list(sensor_slots.values()), np.int64)
        self.contact_sensors = np.array(list(sensor_slots), np.int64)
        """The columns of `sensordata` that count the robot's contacts with a slot."""
        self.on_path = np.flatnonzero(scene.parts.path[self._mocap_slots] >= 0)
        """The mocap bodies that follow a path."""
        self._qpos_slots = _owners(scene.parts.qpos, model.nq)
        self._qvel_slots = _owners(scene.parts.qvel, model.nv)
        self._parking = parking_places(scene)

    def gather(self, bodies: Bodies, ids: Array) -> Inputs:
        """The inputs of the worlds with these indices."""
        steps = bodies.steps[ids]
        mocap_pos = bodies.anchor[ids[:, None], self._mocap_slots]
        mocap_quat = yaw_quaternion(mocap_pos[..., 2])
        mocap_pos[..., 2] = self._scene.parts.height[self._mocap_slots]
        qpos, qvel, qacc = bodies.qpos[ids], bodies.qvel[ids], bodies.qacc[ids]
        if np.count_nonzero(bodies.left_out):
            self._park(bodies.left_out[ids], qpos, qvel, qacc, mocap_pos)
        return Inputs(
            time=steps * self._scene.step_seconds,
            qpos=qpos,
            qvel=qvel,
            qacc_warmstart=qacc,
            act=bodies.act[ids],
            ctrl=bodies.ctrl[ids],
            mocap_pos=mocap_pos,
            mocap_quat=mocap_quat,
            wrench=bodies.wrench[ids],
            waypoints=mocap_pos[:, None, self.on_path] + self._path_offsets(steps, bodies.parameters[ids]),
        )

    def scatter(self, outputs: Outputs, bodies: Bodies, ids: Array) -> None:
        """Write the rows with these indices into the same rows of `bodies`."""
        if np.count_nonzero(bodies.left_out):
            outputs = self._unparked(outputs, bodies)
        bodies.qpos[ids] = outputs.qpos[ids]
        bodies.qvel[ids] = outputs.qvel[ids]
        bodies.qacc[ids] = outputs.qacc[ids]
        bodies.act[ids] = outputs.act[ids]
        readings = outputs.sensordata[ids]
        bodies.sensors[ids] = readings[:, : self._scene.sensors.raw_size]
        bodies.touching[ids[:, None], self._sensor_slots] = readings[:, self.contact_sensors] > 0
        bodies.touched[ids[:, None], self._sensor_slots] = outputs.touched[ids]
        self._write_poses(bodies, ids)

    def _park(self, left_out: Array, qpos: Array, qvel: Array, qacc: Array, mocap_pos: Array) -> None:
        """The graph has every body, so those that are left out spend the step where they meet nothing."""
        parts = self._scene.parts
        rows, slots = np.nonzero(left_out & parts.free)
        qpos[rows[:, None], parts.qpos[slots, :1] + np.arange(3)] = self._parking[slots]
        joints = left_out[:, self._qvel_slots]
        qvel[joints] = qacc[joints] = 0
        rows, mocaps = np.nonzero(left_out[:, self._mocap_slots])
        mocap_pos[rows, mocaps] = self._parking[self._mocap_slots[mocaps]]

    def _unparked(self, outputs: Outputs, bodies: Bodies) -> Outputs:
        """With the joints of the bodies that are left out as they were."""
        in_qpos, in_qvel = bodies.left_out[:, self._qpos_slots], bodies.left_out[:, self._qvel_slots]
        return outputs._replace(
            qpos=np.where(in_qpos, bodies.qpos, outputs.qpos),
            qvel=np.where(in_qvel, bodies.qvel, outputs.qvel),
            qacc=np.where(in_qvel, bodies.qacc, outputs.qacc),
        )

    def _path_offsets(self, steps: Array, table: Array) -> Array:
        scene = self._scene
        physics_steps = scene.task.physics_steps
        slots = self._mocap_slots[self.on_path]
        ticks = steps[:, None] * physics_steps + np.arange(physics_steps + 1)
        offsets = scene.path_offsets(ticks, table)[:, :, scene.parts.path[slots]]
        # The sensors are read with a tether where it last pulled from, a physics step behind.
        tethers = scene.parts.free[slots]
        offsets[:, -1, tethers] = offsets[:, -2, tethers]
        return offsets

    def _write_poses(self, bodies: Bodies, ids: Array) -> None:
        parts = self._scene.parts
        free = np.flatnonzero(parts.free)
        rows = ids[:, None, None]
        bodies.position[ids[:, None], free] = bodies.qpos[rows, parts.qpos[free, :1] + np.arange(3)]
        bodies.velocity[ids[:, None], free] = bodies.qvel[rows, parts.qvel[free, :1] + np.arange(3)]
        if parts.free[ROBOT]:
            quaternions = bodies.qpos[ids, 3:7]
            quaternions /= np.linalg.norm(quaternions, axis=1, keepdims=True)  # To double precision.
        else:
            bodies.position[ids, ROBOT, :2] = bodies.qpos[ids, :2]
            bodies.velocity[ids, ROBOT, :2] = bodies.qvel[ids, :2]
            quaternions = yaw_quaternion(bodies.qpos[ids, 2])
        _write_rotations(quaternions, ids, bodies.rotation)


def _owners(spans: Array, size: int) -> Array:
    """The slot that each entry of qpos, or of qvel, belongs to."""
    owners = np.zeros(size, np.int64)
    for slot, (start, stop) in enumerate(spans):
        owners[start:stop] = slot
    return owners


@kernel
def _write_rotations(quaternions: Array, ids: Array, rotation: Array) -> None:
    for row, world in enumerate(ids):
        write_rotation(quaternions[row], rotation[world].flat)
