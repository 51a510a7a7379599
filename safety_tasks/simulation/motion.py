"""Putting objects in their places, and moving those that a `path` or a `move` drives."""

import numpy as np

from safety_tasks._util import checks
from safety_tasks._util.arrays import Array, finite, numbers, yaw_quaternion
from safety_tasks.geoms.base import Geom
from safety_tasks.simulation.scene import ROBOT, Scene
from safety_tasks.simulation.state import State
from safety_tasks.simulation.worlds import Bodies

JITTER = 1e-9
"""The published layouts draw a fixed location this far off, yet their lidars and costs use the exact one."""


class Motion:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._on_path = scene.with_hook("path")
        self.steered = scene.with_hook("move")
        """The geoms whose motion depends on the state."""
        self.carried: Array = np.flatnonzero(scene.driven & ~scene.parts.free)
        """The slots that are wherever their path says, with no tether between."""
        self._columns = int((scene.parts.path >= 0).sum())

    def offsets(self, ticks: Array) -> Array:
        """Every path's offset after these numbers of physics steps, (*ticks.shape, paths, 3)."""
        time = (ticks * self._scene.timestep).reshape(-1, 1)
        offsets, first = np.empty((len(time), self._columns, 3)), 0
        for geom in self._on_path:
            _write_path(geom, time, offsets[:, first : first + geom.num])
            first += geom.num
        return offsets.reshape(*ticks.shape, self._columns, 3)

    def place(self, bodies: Bodies, slots: Array) -> None:
        """Put the objects in these slots at their anchors, at rest."""
        parts, anchor = self._scene.parts, bodies.anchor
        places, fixed = anchor[:, slots, :2], self._scene.fixed_poses[slots, :2]
        bodies.position[:, slots, :2] = np.where(np.abs(places - fixed) < 2 * JITTER, fixed, places)
        bodies.position[:, slots, 2] = parts.height[slots]
        bodies.velocity[:, slots] = 0
        free = slots[parts.free[slots]]
        if len(free):
            poses = np.concatenate([bodies.position[:, free], yaw_quaternion(anchor[:, free, 2])], axis=-1)
            bodies.qpos[:, parts.qpos[free, :1] + np.arange(7)] = poses
            bodies.qvel[:, parts.qvel[free, :1] + np.arange(6)] = 0
        if slots[0] == ROBOT and not parts.free[ROBOT]:
            bodies.qpos[:, :3] = anchor[:, ROBOT]
        if len(self.carried):
            bodies.position[:, self.carried] = self._carried_positions(bodies)

    def steer(self, state: State, bodies: Bodies) -> None:
        """Ask each `move` where its geom goes in the coming step."""
        places = []
        for geom in self.steered:
            source = f"the result of {type(geom).__name__}.move"
            places.append(finite(source, numbers(source, geom.move(state), (len(state), geom.num, 2))).copy())
        for geom, place in zip(self.steered, places, strict=True):
            bodies.anchor[:, self._scene.slots[geom.name], :2] = place

    def carry(self, bodies: Bodies) -> None:
        """Bring the carried objects up to the step that has just ended."""
        if len(self.carried):
            position = self._carried_positions(bodies)
            bodies.velocity[:, self.carried] = (
                position - bodies.position[:, self.carried]
            ) / self._scene.step_seconds
            bodies.position[:, self.carried] = position

    def _carried_positions(self, bodies: Bodies) -> Array:
        position = bodies.anchor[:, self.carried]
        position[..., 2] = self._scene.parts.height[self.carried]
        columns = self._scene.parts.path[self.carried]
        if self._columns:
            position[:, columns >= 0] += self.offsets(bodies.steps * self._scene.substeps)[
                :, columns[columns >= 0]
            ]
        return position


def _write_path(geom: Geom, time: Array, offsets: Array) -> None:
    source = f"the result of {type(geom).__name__}.path"
    result = geom.path(time)
    try:
        offsets[..., 0], offsets[..., 1], offsets[..., 2] = result
    except (TypeError, ValueError):
        raise ValueError(
            f"{source} must be (dx, dy, dz), each broadcastable to shape {offsets.shape[:2]}; "
            f"got {checks.shown(result)}"
        ) from None
    finite(source, offsets)
