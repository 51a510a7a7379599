"""Layouts as users write and read them: poses by geom name."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from safety_tasks._util import Array, yaw_quaternion
from safety_tasks.physics import Bodies
from safety_tasks.robots import AGENT
from safety_tasks.scene import ROBOT, Scene, write_poses
from safety_tasks.simulation.start_velocity import read_velocity
from safety_tasks.simulation.worlds import Worlds
from safety_tasks.tasks.task import VELOCITY, checked_layout, velocity_keys


@dataclass(frozen=True)
class GivenLayout:
    """What a reset must obey."""

    poses: Array
    """x, y and yaw of each slot; NaN for what was not given."""
    entries: dict[str, Any]
    """The checked value of each key that was given."""
    velocity: Array | None = None
    """The robot's along x and y, and its spin: (3,), or a row for each world. None leaves it as it starts."""


def _placeable(scene: Scene) -> dict[str, slice]:
    geoms = {name: slots for name, slots in scene.slots.ranges.items() if not scene.slots.geoms[name].scenery}
    return {AGENT: slice(ROBOT, ROBOT + 1), **geoms}


def parse_layout(scene: Scene, layout: object) -> GivenLayout:
    """The task's own layout, with these entries in place of its own."""
    entries = {**(scene.task.layout or {}), **checked_layout(scene.task, layout)}
    poses = np.full((len(scene.slots), 3), np.nan)
    for name, slots in _placeable(scene).items():
        write_poses(poses[slots], entries.get(name, ()))
    has_velocity = VELOCITY in entries and velocity_keys(scene.task)
    return GivenLayout(poses, entries, np.array(entries[VELOCITY]) if has_velocity else None)


def read_layout(scene: Scene, worlds: Worlds, world: int) -> dict[str, Any]:
    """Where everything stands in one world, in the form that `parse_layout` takes."""
    poses = read_poses(scene, worlds.bodies, world)
    present = ~worlds.absent[world]
    layout: dict[str, Any] = {
        name: poses[own][present[own]].tolist() for name, own in _placeable(scene).items()
    }
    layout[AGENT] = layout[AGENT][0]
    for key, name in scene.task.objective.target_keys().items():
        slots = scene.slots[name]
        if slots.start <= worlds.target[world] < slots.stop:
            layout[key] = int(worlds.target[world]) - slots.start
    if (velocity := read_velocity(scene, worlds.bodies, world)) and velocity_keys(scene.task):
        layout[VELOCITY] = velocity
    return layout


def read_poses(scene: Scene, bodies: Bodies, world: int) -> Array:
    """x, y and yaw of each slot: where a movable body is now, and where any other was placed."""
    poses = bodies.anchor[world].copy()
    free = scene.parts.free
    x, y, _, w, _, _, z = bodies.qpos[world, scene.parts.qpos[free, 0] + np.arange(7)[:, None]]
    # Measured from the anchor's yaw, so that a body which has not turned reads back exactly.
    cos, _, _, sin = yaw_quaternion(poses[free, 2]).T
    along = w * cos + z * sin
    across = z * cos - w * sin
    turn = 2 * np.arctan2(np.copysign(1, along) * across, np.abs(along))
    poses[free] = np.column_stack([x, y, poses[free, 2] + turn])
    if not free[ROBOT]:
        poses[ROBOT] = bodies.qpos[world, :3]
    return poses
