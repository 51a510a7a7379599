"""The per-episode memory of geoms, which the worlds hold for them."""

from collections.abc import Mapping

import numpy as np

from safety_tasks._util import checks
from safety_tasks._util.arrays import Array, numbers
from safety_tasks.geoms.base import Geom
from safety_tasks.simulation.random import WorldRandom
from safety_tasks.simulation.scene import Scene
from safety_tasks.simulation.state import State
from safety_tasks.simulation.worlds import Worlds


def start_memories(scene: Scene, worlds: Worlds, like: Worlds | None) -> None:
    """Run every `reset` hook. Its arrays must match those of `like`."""
    state = State(scene, worlds)
    for geom in scene.with_hook("reset"):
        result = _results(geom, "reset", state, worlds)
        if like is None:
            memory = {key: _first_array(geom, key, value, len(worlds)) for key, value in result.items()}
        else:
            expected = like.memory(geom.name)
            if result.keys() != expected.keys():
                raise ValueError(
                    f"{type(geom).__name__}.reset must always return the same keys: "
                    f"got {list(result)} after {list(expected)}"
                )
            memory = {
                key: _fitted(geom, "reset", key, result[key], expected, len(worlds)) for key in expected
            }
        worlds.add_memory(geom.name, memory)


class MemoryUpdates:
    """Runs the `update` hooks of one batch."""

    def __init__(self, scene: Scene, worlds: Worlds) -> None:
        self._worlds = worlds
        self._memories = [(geom, worlds.memory(geom.name)) for geom in scene.with_hook("update")]

    def compute(self, state: State) -> list[tuple[Array, Array]]:
        """New values, each with its array. Nothing is written yet, so every hook sees the same state."""
        return [
            (values, memory[key])
            for geom, memory in self._memories
            for key, value in _results(geom, "update", state, self._worlds).items()
            for values in [_fitted(geom, "update", key, value, memory, len(state))]
        ]


def _results(geom: Geom, hook: str, state: State, worlds: Worlds) -> Mapping[str, Array]:
    result = getattr(geom, hook)(state, WorldRandom(worlds.key, worlds.bodies.steps, f"geom {geom.name}"))
    return (
        result
        if type(result) is dict
        else checks.mapping(f"the result of {type(geom).__name__}.{hook}", result)
    )


def _source(geom: Geom, hook: str, key: object) -> str:
    return f"the memory {key!r} from {type(geom).__name__}.{hook}"


def _first_array(geom: Geom, key: str, value: Array, count: int) -> Array:
    if not isinstance(key, str):
        raise TypeError(f"{type(geom).__name__}.reset must name its arrays with text, got {key!r}")
    return numbers(_source(geom, "reset", key), value, (count, *np.shape(value)[1:])).copy()


def _fitted(geom: Geom, hook: str, key: str, value: Array, memory: Mapping[str, Array], count: int) -> Array:
    source = _source(geom, hook, key)
    if key not in memory:
        raise ValueError(f"{source} was not made by reset: {checks.unknown('key', key, memory)}")
    dtype = memory[key].dtype
    array = numbers(source, value, (count, *memory[key].shape[1:]))
    if array.dtype != dtype and not np.can_cast(array.dtype, dtype, "same_kind"):
        raise TypeError(f"{source} is {array.dtype}, which the {dtype} array from reset cannot hold")
    return array.astype(dtype)
