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

    def mocap_poses(self, bodies: Bodies, rows: slice = slice(None)) -> tuple[Array, Array]:
        """The mocap bodies' positions and quaternions in the worlds of these rows."""
        scene = self._scene
        anchor, table = bodies.anchor[rows], bodies.parameters[rows]
        ticks = bodies.steps[rows] * scene.task.physics_steps
        position = anchor.copy()
        position[..., 2] = scene.heights(table)
        position[:, scene.parts.path >= 0] += scene.path_offsets(ticks, table)
        return position[:, self._mocap_slots], yaw_quaternion(anchor[:, self._mocap_slots, 2])

    def pose(self, model: mujoco.MjModel, data: mujoco.MjData, bodies: Bodies, world: int) -> None:
        """Put one world into the data, and run its kinematics."""
        data.time = bodies.steps[world] * self._scene.step_seconds
        data.qpos = bodies.qpos[world]
        data.qvel = bodies.qvel[world]
        data.act = bodies.act[world]
        data.ctrl = bodies.ctrl[world]
        (data.mocap_pos,), (data.mocap_quat,) = self.mocap_poses(bodies, slice(world, world + 1))
        mujoco.mj_kinematics(model, data)


def own_scene(scene: Scene, row: Array) -> Scene:
    """The scene of the world with this row of parameters: with its values, and no absent instance."""
    variation = scene.variation
    return scene.with_constants(variation.constants(row)) if variation.ranges else scene


def bodies_in(own: Scene, scene: Scene, bodies: Bodies, world: int) -> Bodies:
    """What a `Poser` reads of one world of `scene`, as a batch of one in the world's `own_scene`."""
    kept = np.flatnonzero(~scene.variation.absent(bodies.parameters[world, None])[0])
    moved = Bodies.blank(own, 1)
    for name in ("steps", "act", "ctrl", "rotation"):
        getattr(moved, name)[0] = getattr(bodies, name)[world]
    for name in ("anchor", "left_out"):
        getattr(moved, name)[0] = getattr(bodies, name)[world, kept]
    for name in ("qpos", "qvel"):
        values, spans = getattr(bodies, name)[world], getattr(scene.parts, name)[kept]
        getattr(moved, name)[0] = np.concatenate([values[start:stop] for start, stop in spans])
    return moved
