"""The whole of each world as one vector, for a central critic."""

import numpy as np

from safety_tasks._util import Array
from safety_tasks.robots import AGENT
from safety_tasks.scene import ROBOT, Scene
from safety_tasks.simulation import RUNNING, Worlds
from safety_tasks.teams.rows import GOAL, shared_slots, team_size


def central_fields(scene: Scene, worlds: Worlds) -> dict[str, Array]:
    """The fields of the vector by name, each (N, size), in the world frame and in SI units.

    An absent instance has zeros.
    """
    size = team_size(scene)
    bodies = worlds.bodies
    parts = scene.parts
    first_rows = slice(None, None, size)

    qpos = bodies.qpos[:, : parts.qpos[ROBOT, 1]]
    if not parts.free[ROBOT]:  # Its yaw would grow without bound.
        qpos = np.hstack([qpos[:, :2], bodies.rotation[:, :2, 0], qpos[:, 3:]])
    fields = {
        "time": bodies.steps[first_rows] / np.maximum(worlds.limit[first_rows], 1),
        f"{AGENT}.running": worlds.phase == RUNNING,
        f"{AGENT}.qpos": qpos,
        f"{AGENT}.qvel": bodies.qvel[:, : parts.qvel[ROBOT, 1]],
        f"{AGENT}.act": bodies.act,
        f"{GOAL}.position": bodies.position[:, scene.slots[GOAL], :2],
    }

    in_layout = shared_slots(scene) & ~scene.slots.scenery
    for name, slots in scene.slots.ranges.items():
        if not in_layout[slots].any():
            continue
        own = {"position": bodies.position[first_rows, slots, :2]}
        if (parts.solid | parts.free)[slots].any():
            own["heading"] = _headings(scene, bodies.anchor[first_rows], bodies.qpos[first_rows], slots)
        if (parts.free | scene.slots.driven)[slots].any():
            own["velocity"] = bodies.velocity[first_rows, slots, :2]
        if scene.variation.counts:
            absent = worlds.absent[first_rows, slots, None]
            own = {key: np.where(absent, 0.0, values) for key, values in own.items()}
        fields |= {f"{name}.{key}": values for key, values in own.items()}
    return {name: array.reshape(len(worlds) // size, -1) for name, array in fields.items() if array.size}


def _headings(scene: Scene, anchor: Array, qpos: Array, slots: slice) -> Array:
    """The x and y of each instance's own x axis, (N, num, 2)."""
    yaws = anchor[:, slots, 2].copy()  # Since strides could change the last bit.
    headings = np.stack([np.cos(yaws), np.sin(yaws)], axis=-1)
    free = scene.parts.free[slots]
    starts = scene.parts.qpos[slots][free, 0]
    w, x, y, z = (qpos[:, starts + entry] for entry in range(3, 7))
    headings[:, free] = np.stack([1 - 2 * (y * y + z * z), 2 * (x * y + w * z)], axis=-1)
    return headings
