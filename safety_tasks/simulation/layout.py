"""Layouts as users write and read them: poses by geom name."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from safety_tasks import _checks
from safety_tasks._arrays import Array, yaw_quaternion
from safety_tasks.robots import AGENT
from safety_tasks.simulation.scene import ROBOT, Scene
from safety_tasks.simulation.worlds import Bodies, Worlds


@dataclass(frozen=True)
class GivenLayout:
    poses: Array
    """x, y and yaw of each slot; NaN for what was not given."""
    entries: dict[str, Any]
    """The checked value of each key that was given."""


def _placeable(scene: Scene) -> dict[str, slice]:
    geoms = {name: slots for name, slots in scene.slots.items() if not scene.geoms[name].scenery}
    return {AGENT: slice(ROBOT, ROBOT + 1), **geoms}


def parse_layout(scene: Scene, layout: object) -> GivenLayout:
    placeable, targets = _placeable(scene), scene.task.objective.target_keys()
    poses = np.full((scene.size, 3), np.nan)
    entries: dict[str, Any] = {}
    for name, value in _checks.keywords(
        "layout key", _checks.mapping("layout", layout), [*placeable, *targets]
    ).items():
        field = f"layout[{name!r}]"
        if name in targets:
            entries[name] = _checks.count(field, value, maximum=scene.geoms[targets[name]].num - 1)
            continue
        given, rows = _checks.poses(field, value), poses[placeable[name]]
        if len(given) > len(rows):
            raise ValueError(f"{field} has {len(given)} poses, but the task has {len(rows)} of them")
        for row, pose in zip(rows, given, strict=False):
            row[: len(pose)] = pose
        if given:
            entries[name] = given
    return GivenLayout(poses, entries)


def read_layout(scene: Scene, worlds: Worlds, world: int) -> dict[str, Any]:
    layout: dict[str, Any] = {
        name: [_pose(scene, worlds.bodies, world, slot) for slot in range(slots.start, slots.stop)]
        for name, slots in _placeable(scene).items()
    }
    layout[AGENT] = layout[AGENT][0]
    for key, name in scene.task.objective.target_keys().items():
        slots = scene.slots[name]
        if slots.start <= worlds.target[world] < slots.stop:
            layout[key] = int(worlds.target[world]) - slots.start
    return layout


def _pose(scene: Scene, bodies: Bodies, world: int, slot: int) -> list[float]:
    qpos = bodies.qpos[world, scene.parts.qpos[slot, 0] :]
    if not scene.parts.free[slot]:
        return list((qpos[:3] if slot == ROBOT else bodies.anchor[world, slot]).tolist())
    # Measured from the anchor's yaw, so that a body which has not turned reads back exactly.
    yaw = float(bodies.anchor[world, slot, 2])
    c, _, _, s = yaw_quaternion(yaw)
    turn = 2 * math.atan2(qpos[6] * c - qpos[3] * s, qpos[3] * c + qpos[6] * s)
    return [float(qpos[0]), float(qpos[1]), yaw + math.remainder(turn, 2 * math.pi)]
