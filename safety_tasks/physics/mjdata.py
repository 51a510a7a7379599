"""Putting one world into an `MjData` of the whole scene."""

import mujoco
import numpy as np

from safety_tasks._util import Array, yaw_quaternion
from safety_tasks.physics.engine import Bodies
from safety_tasks.scene import Scene, mjcf


class Poser:
    """Writes into the data of any model that has the whole scene's joints and mocap bodies."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        owners = {}
        for slot, name in enumerate(scene.slots.body_names):
            owners[name] = owners[mjcf.tether_name(name)] = slot
        mocaps = np.flatnonzero(scene.model.body_mocapid >= 0).tolist()
        self._mocap_slots = np.array([owners[scene.model.body(body).name] for body in mocaps], np.int64)
        """The slot that each mocap body is, or pulls."""

    def mocap_poses(self, anchor: Array, ticks: Array) -> tuple[Array, Array]:
        """The mocap bodies' positions and quaternions in N worlds, after their numbers of physics steps."""
        parts = self._scene.parts
        position = anchor.copy()
        position[..., 2] = parts.height
        position[:, parts.path >= 0] += self._scene.path_offsets(ticks)
        return position[:, self._mocap_slots], yaw_quaternion(anchor[:, self._mocap_slots, 2])

    def place_mocaps(self, data: mujoco.MjData, anchor: Array, tick: int) -> None:
        """Put the mocap bodies where they are after `tick` physics steps. `anchor` is one world's."""
        (data.mocap_pos,), (data.mocap_quat,) = self.mocap_poses(anchor[None], np.array([tick]))

    def pose(self, model: mujoco.MjModel, data: mujoco.MjData, bodies: Bodies, world: int) -> None:
        """Put one world into the data, and run its kinematics."""
        data.time = bodies.steps[world] * self._scene.step_seconds
        data.qpos = bodies.qpos[world]
        data.qvel = bodies.qvel[world]
        data.act = bodies.act[world]
        data.ctrl = bodies.ctrl[world]
        self.place_mocaps(data, bodies.anchor[world], bodies.steps[world] * self._scene.task.physics_steps)
        mujoco.mj_kinematics(model, data)
