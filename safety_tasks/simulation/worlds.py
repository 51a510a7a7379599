"""Everything that changes as worlds run, as arrays whose first axis is the worlds."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from safety_tasks._util import Array
from safety_tasks.physics import Bodies
from safety_tasks.scene import Scene, twister

# The values of `Worlds.phase`.
UNSTARTED, RUNNING, TRUNCATED, TERMINATED = range(4)

LARGEST_SAVED = 1e30
"""No number in a sound saved state is larger, apart from those that geoms and users' extensions keep."""


class ArraySpec(NamedTuple):
    """One world's share of an array in `Worlds`."""

    shape: tuple[int, ...] = ()
    dtype: Any = np.float64
    fill: Any = 0
    """What it holds when an episode is about to be drawn."""
    rarely_written: bool = False
    """Spares every step a backup of it. A running episode may then change it only by `Worlds.write`."""
    saved: bool = True
    """False leaves it out of saved states. The future must then not depend on it."""
    if_absent: Any = None
    """What it holds in a state that was saved before there was such an array. None refuses that state."""
    outlasts_episodes: bool = False
    """A reset hands it on to the world's next episode, instead of filling it."""

    def new(self, count: int) -> Array:
        """The array of so many worlds."""
        array = np.empty((count, *self.shape), self.dtype)
        array[...] = self.fill  # Twice as fast as `np.full`, which a reset would notice.
        return array


def joined_specs(specs: Mapping[str, ArraySpec], more: Mapping[str, ArraySpec]) -> dict[str, ArraySpec]:
    """Both together, unless they share a name."""
    if taken := specs.keys() & more.keys():
        raise ValueError(f"the worlds have an array named {min(taken)!r} already")
    return {**specs, **more}


def common_specs(scene: Scene) -> dict[str, ArraySpec]:
    """The arrays that the worlds of every task have."""
    bodies = Bodies.blank(scene, 1)._asdict()
    specs = {name: ArraySpec(array.shape[1:], array.dtype, array[0]) for name, array in bodies.items()}
    specs["act"] = specs["act"]._replace(saved=scene.model.na > 0)  # Other robots' states have no such key.
    # `Parameters` saves those that vary, by name, and works out these from them, and what is absent.
    specs["parameters"] = specs["parameters"]._replace(rarely_written=True, saved=False)
    specs["absent"] = specs["left_out"]._replace(rarely_written=True, saved=False)
    specs["left_out"] = specs["left_out"]._replace(saved=bool(scene.with_hook("solid")))
    return specs | {
        "phase": ArraySpec(dtype=np.int8, fill=UNSTARTED),
        "limit": ArraySpec(dtype=np.int64),
        "target": ArraySpec(dtype=np.int64, fill=-1),
        "remaining": ArraySpec(),
        "cost": ArraySpec(),
        "twister": ArraySpec((twister.TWISTER_SIZE,), np.uint32, rarely_written=True, outlasts_episodes=True),
        "pending_draws": ArraySpec(dtype=np.int64, outlasts_episodes=True),
        "key": ArraySpec(dtype=np.uint64),
    }


class Worlds:
    """A batch of worlds. The arrays are written in place and never replaced, so views of them stay live."""

    def __init__(self, arrays: dict[str, Array]) -> None:
        self.arrays = arrays
        """By name: the common ones, those of the extensions, and the geoms' memories."""
        self.bodies = Bodies(*(arrays[name] for name in Bodies._fields))
        self.absent = arrays["absent"]
        """The slots beyond their geom's `num` in each world, (N, slots)."""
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
        """The Mersenne Twister that layouts and goals are drawn from."""
        self.pending_draws = arrays["pending_draws"]
        """The benchmark draws a number at every step. So many are skipped before the next goal."""
        self.key = arrays["key"]
        """Stands for the seed and the episode in all other random streams."""

    def __len__(self) -> int:
        return len(self.phase)

    def started(self, world: int) -> bool:
        """Whether a world has ever been reset."""
        return bool(self.phase[world] != UNSTARTED)

    def memory(self, geom: str) -> dict[str, Array]:
        """The arrays that a geom's `reset` hook made, by their keys."""
        prefix = memory_name(geom, "")
        return {name[len(prefix) :]: array for name, array in self.arrays.items() if name.startswith(prefix)}

    def take(self, ids: Array) -> "Worlds":
        """A copy of the worlds with these indices."""
        return Worlds({name: array.take(ids, axis=0) for name, array in self.arrays.items()})

    def part(self, world: int, count: int = 1) -> "Worlds":
        """A live view of one world, or of so many from it on."""
        return Worlds({name: array[world : world + count] for name, array in self.arrays.items()})

    def put(self, ids: Array, worlds: "Worlds") -> None:
        """Copy other worlds over those with these indices."""
        for name, array in worlds.arrays.items():
            self.write(name, ids, array)

    def write(self, name: str, index: Any, values: Any) -> None:
        """`arrays[name][index] = values`, in a way that can be undone if the array is rarely written."""
        self.arrays[name][index] = values


def new_worlds(specs: Mapping[str, ArraySpec], count: int) -> Worlds:
    """So many worlds that have not been reset."""
    return Worlds({name: spec.new(count) for name, spec in specs.items()})


def memory_name(geom: str, key: str) -> str:
    """What `Worlds.arrays` calls one array of a geom's memory."""
    # The length keeps apart a geom "a" with the key "b.c" and a geom "a.b" with the key "c".
    return f"memory.{len(geom)}.{geom}.{key}"
