"""Putting objects in their places, and moving those that a `path` or a `move` drives."""

import warnings

import numpy as np

from safety_tasks._util import Array, finite, numbers, yaw_quaternion
from safety_tasks.geoms import Geom
from safety_tasks.geoms.base import per_instance
from safety_tasks.physics import Bodies
from safety_tasks.scene import JITTER, ROBOT, Scene
from safety_tasks.simulation.state import State


class Motion:
    """All motion that is not physics."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._steered = scene.with_hook("move")
        self._sometimes_solid = scene.with_hook("solid")
        self._carried = np.flatnonzero(scene.slots.driven & ~scene.parts.free)
        """The slots that are wherever their hook says, with no tether between."""
        self._warned: set[str] = set()
        """The geoms that have turned too fast."""

    def place(self, bodies: Bodies, slots: Array) -> None:
        """Put the objects in these slots at their anchors, at rest."""
        parts = self._scene.parts
        places = bodies.anchor[:, slots, :2]
        fixed = self._scene.slots.fixed_poses[slots, :2]
        bodies.position[:, slots, :2] = np.where(np.abs(places - fixed) < 2 * JITTER, fixed, places)
        bodies.position[:, slots, 2] = self._scene.heights(bodies.parameters)[:, slots]
        bodies.velocity[:, slots] = 0
        free = slots[parts.free[slots]]
        if len(free):
            poses = np.concatenate([bodies.position[:, free], yaw_quaternion(bodies.anchor[:, free, 2])], -1)
            bodies.qpos[:, parts.qpos[free, :1] + np.arange(7)] = poses
            bodies.qvel[:, parts.qvel[free, :1] + np.arange(6)] = 0
        if slots[0] == ROBOT and not parts.free[ROBOT]:
            bodies.qpos[:, :3] = bodies.anchor[:, ROBOT]
        if len(self._carried):
            bodies.position[:, self._carried] = self._carried_positions(bodies)

    def start_robot(self, bodies: Bodies) -> None:
        """Give the robot, which stands at its anchor, the state of its keyframe if it has one."""
        start = self._scene.robot_model.start
        if start is None:
            return
        yaw = bodies.anchor[:, ROBOT, 2]
        bodies.qpos[:, 3 : len(start.qpos)] = start.qpos[3:]
        bodies.qvel[:, : len(start.qvel)] = start.qvel
        bodies.qvel[:, :2] = _turned(start.qvel[0], start.qvel[1], yaw)
        bodies.act[:] = start.act
        bodies.ctrl[:] = start.ctrl
        if self._scene.parts.free[ROBOT]:
            height, w, x, y, z = start.qpos[2:7]
            bodies.qpos[:, 2] = bodies.position[:, ROBOT, 2] = height
            # The product of the yaw's quaternion and the keyframe's.
            bodies.qpos[:, [3, 6]] = _turned(w, z, yaw / 2)
            bodies.qpos[:, [4, 5]] = _turned(x, y, yaw / 2)

    def steer(self, state: State, bodies: Bodies) -> None:
        """Ask each `move` where its geom goes in the coming step. All of them see the same state."""
        if not self._steered:
            return
        places = {}
        for geom in self._steered:
            source = f"the result of {type(geom).__name__}.move"
            shapes = (len(state), geom.num, 2), (len(state), geom.num, 3)
            result = numbers(source, state.geom(geom).move(state), *shapes)
            places[geom.name] = finite(source, result).copy()
            if self._scene.variation.counts:
                absent = ~state.present(geom)
                places[geom.name][absent] = state.place(geom)[absent, : result.shape[-1]]
            if result.shape[-1] == 3 and geom.name not in self._warned:
                self._warn_of_fast_turns(geom, places[geom.name][..., 2], bodies)
        for name, place in places.items():
            bodies.anchor[:, self._scene.slots[name], : place.shape[-1]] = place

    def _warn_of_fast_turns(self, geom: Geom, yaws: Array, bodies: Bodies) -> None:
        """A turn is one jump, and no engine sees what lies between its two poses."""
        scene = self._scene
        slots = scene.slots[geom.name]
        free = scene.parts.free
        reach = scene.solids.reach
        jumps = 2 * reach[slots] * np.abs(np.sin((yaws - bodies.anchor[:, slots, 2]) / 2))
        started = bodies.steps[:, None] > 0  # The first step may leave the layout's random yaw.
        counts = started & ~free[slots] & ~bodies.left_out[:, slots]
        longest = jumps.max(where=counts, initial=0)
        limit = reach[free & scene.parts.solid].min(initial=scene.robot_reach)
        if longest > limit:
            warnings.warn(
                f"{type(geom).__name__}.move turns {geom.name!r} so fast that its tip jumps by more than "
                f"{limit:.2g} m in a step, and may skip the robot or a movable body with no contact and no "
                "cost: turn it more slowly, lower physics_steps, or give it a free joint",
                stacklevel=2,
            )
            self._warned.add(geom.name)

    def not_solid(self, state: State) -> Array:
        """Ask each `solid`. Returns the slots to leave out of the coming step, (N, slots)."""
        not_solid = np.zeros((len(state), len(self._scene.slots)), bool)
        for geom in self._sometimes_solid:
            solid = per_instance(geom, "solid", state)
            odd = solid[(solid != 0) & (solid != 1)]
            if len(odd):
                raise ValueError(
                    f"the result of {type(geom).__name__}.solid must be booleans, got {odd[0]:g}"
                )
            not_solid[:, self._scene.slots[geom.name]] = solid == 0
        return not_solid

    def for_any_robot(self, mask: Array) -> Array:
        """A mask of rows, true wherever it is true for any robot of the row's world. Here each has one."""
        return mask

    def carry(self, bodies: Bodies) -> None:
        """Bring the carried objects up to the step that has just ended."""
        if len(self._carried):
            position = self._carried_positions(bodies)
            shift = position - bodies.position[:, self._carried]
            bodies.velocity[:, self._carried] = shift / self._scene.step_seconds
            bodies.position[:, self._carried] = position

    def _carried_positions(self, bodies: Bodies) -> Array:
        scene = self._scene
        position = bodies.anchor[:, self._carried]
        position[..., 2] = scene.heights(bodies.parameters)[:, self._carried]
        columns = scene.parts.path[self._carried]
        offsets = scene.path_offsets(bodies.steps * scene.task.physics_steps, bodies.parameters)
        if scene.variation.counts:
            offsets[scene.variation.absent(bodies.parameters)[:, scene.parts.path >= 0]] = 0
        position[:, columns >= 0] += offsets[:, columns[columns >= 0]]
        return position


def _turned(x: float, y: float, angles: Array) -> Array:
    """A vector in the plane, turned anticlockwise by each of N angles, (N, 2)."""
    cos, sin = np.cos(angles), np.sin(angles)
    return np.column_stack([cos * x - sin * y, sin * x + cos * y])
