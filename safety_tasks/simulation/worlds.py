"""Everything that changes as worlds run, as arrays whose first axis is the worlds."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from safety_tasks._util.arrays import Array
from safety_tasks.simulation.grid import PLACE_FIELDS, TILE_FIELDS
from safety_tasks.simulation.twister import TWISTER_SIZE

if TYPE_CHECKING:
    from safety_tasks.simulation.scene import Scene

# The values of `Worlds.phase`.
UNSTARTED, RUNNING, TRUNCATED, TERMINATED = range(4)


class Bodies(NamedTuple):
    """The arrays that physics reads and writes. A second axis, where it is not MuJoCo's, is the slots."""

    steps: Array
    qpos: Array
    qvel: Array
    qacc: Array
    ctrl: Array
    wrench: Array
    """Force and torque applied to the robot, in the world frame."""
    anchor: Array
    """The x, y and yaw that each object was placed at."""
    position: Array
    velocity: Array
    rotation: Array
    """The robot's rotation matrix."""
    sensors: Array
    touching: Array
    """What the robot touches at the end of the step."""
    touched: Array
    """What it touched at any physics step of it."""


class Worlds:
    """A batch of worlds. The arrays are written in place and never replaced, so views of them stay live."""

    def __init__(self, arrays: dict[str, Array]) -> None:
        self.arrays = arrays
        self.bodies = Bodies(*(arrays[name] for name in Bodies._fields))
        self.phase = arrays["phase"]
        self.limit = arrays["limit"]
        """The step at which the episode is truncated."""
        self.target = arrays["target"]
        """The slot that the objective aims at, or -1."""
        self.remaining = arrays["remaining"]
        """The objective's distance, which the next step's progress is measured from."""
        self.cost = arrays["cost"]
        """The last step's, for pictures."""
        self.twister = arrays["twister"]
        """The stream that layouts and goals are drawn from."""
        self.owed = arrays["owed"]
        """Numbers that steps have used up, but that the twister has yet to skip."""
        self.key = arrays["key"]
        """Stands for the seed and the episode in all other random streams."""

    @classmethod
    def empty(cls, scene: Scene, count: int) -> Worlds:
        model, slots = scene.model, scene.size
        floats = {
            "qpos": (model.nq,),
            "qvel": (model.nv,),
            "qacc": (model.nv,),
            "ctrl": (model.nu,),
            "wrench": (6,),
            "anchor": (slots, 3),
            "position": (slots, 3),
            "velocity": (slots, 3),
            "rotation": (3, 3),
            "sensors": (scene.sensors.raw_size,),
            "remaining": (),
            "cost": (),
        }
        arrays: dict[str, Array] = {name: np.zeros((count, *shape)) for name, shape in floats.items()}
        arrays["qpos"][:] = model.qpos0
        arrays["rotation"][:] = np.eye(3)
        arrays.update(
            steps=np.zeros(count, np.int64),
            limit=np.zeros(count, np.int64),
            touching=np.zeros((count, slots), bool),
            touched=np.zeros((count, slots), bool),
            phase=np.full(count, UNSTARTED, np.int8),
            target=np.full(count, -1, np.int64),
            twister=np.zeros((count, TWISTER_SIZE), np.uint32),
            owed=np.zeros(count, np.int64),
            key=np.zeros(count, np.uint64),
        )
        if scene.grid:
            arrays["map.tiles"] = np.zeros(
                (count, scene.grid.height, scene.grid.width, TILE_FIELDS), np.int16
            )
            arrays["map.start"] = np.zeros((count, 3), np.int64)
            arrays["map.place"] = np.zeros((count, PLACE_FIELDS))
            arrays["map.subgoals"] = np.zeros(count, np.int64)
        if surfaces := sum(len(kind.surfaces) for kind in scene.obstacles):
            arrays["obstacles.driven"] = np.zeros((count, surfaces))
            arrays["obstacles.chances"] = np.zeros((count, surfaces), np.int64)
            arrays["obstacles.memory"] = np.full((count, surfaces), b"", object)
            arrays["obstacles.flat_tire"] = np.zeros(count, bool)
            arrays["obstacles.held_action"] = np.zeros((count, model.nu))
            arrays["obstacles.held_steps"] = np.zeros(count, np.int64)
        return cls(arrays)

    def __len__(self) -> int:
        return len(self.phase)

    def started(self, world: int) -> bool:
        return bool(self.phase[world] != UNSTARTED)

    def memory(self, geom: str) -> dict[str, Array]:
        prefix = _memory_prefix(geom)
        return {name[len(prefix) :]: array for name, array in self.arrays.items() if name.startswith(prefix)}

    def add_memory(self, geom: str, memory: Mapping[str, Array]) -> None:
        self.arrays.update({_memory_prefix(geom) + name: array for name, array in memory.items()})

    def take(self, ids: Array) -> Worlds:
        """A copy of some worlds."""
        return Worlds({name: array.take(ids, axis=0) for name, array in self.arrays.items()})

    def part(self, world: int) -> Worlds:
        """A live view of one world."""
        return Worlds({name: array[world : world + 1] for name, array in self.arrays.items()})

    def put(self, ids: Array, worlds: Worlds) -> None:
        for name, array in self.arrays.items():
            array[ids] = worlds.arrays[name]


def _memory_prefix(geom: str) -> str:
    # The length keeps apart a geom "a" with the key "b.c" and a geom "a.b" with the key "c".
    return f"memory.{len(geom)}.{geom}."
