"""The per-episode memory of geoms, which the worlds hold for them."""

from collections.abc import Mapping

import numpy as np

from safety_tasks._util import Array, checks, numbers
from safety_tasks.geoms import Geom
from safety_tasks.scene import Scene
from safety_tasks.simulation.random import WorldRandom
from safety_tasks.simulation.state import State
from safety_tasks.simulation.worlds import ArraySpec, Worlds, memory_name


class Memories:
    """Runs the `reset` and `update` hooks of a scene's geoms."""

    def __init__(self, scene: Scene) -> None:
        self.with_reset = scene.with_hook("reset")
        self.with_update = scene.with_hook("update")
        self._names: dict[str, dict[str, str]] = {geom.name: {} for geom in scene.task.geoms}
        """For each geom and each key of its memory, the array's name in `Worlds`."""

    def learn(self, example: Worlds, state: State) -> dict[str, ArraySpec]:
        """Run the `reset` hooks for the first time. The arrays that they make join the example."""
        specs = {}
        for geom in self.with_reset:
            for key, value in _results(geom, "reset", state, example).items():
                if not isinstance(key, str):
                    raise TypeError(f"{type(geom).__name__}.reset must return text keys, got {key!r}")
                name = self._names[geom.name][key] = memory_name(geom.name, key)
                shape = (len(example), *np.shape(value)[1:])
                example.arrays[name] = numbers(_source(geom, "reset", key), value, shape).copy()
                specs[name] = ArraySpec(shape[1:], example.arrays[name].dtype)
        return specs

    def reset(self, worlds: Worlds, state: State) -> None:
        """Give new worlds their memories. Each hook sees what those before it have made."""
        for geom in self.with_reset:
            result = _results(geom, "reset", state, worlds)
            names = self._names[geom.name]
            if result.keys() != names.keys():
                problem = f"must always return the same keys: got {list(result)} after {list(names)}"
                raise ValueError(f"{type(geom).__name__}.reset {problem}")
            for name, values in self._fitted(geom, "reset", result, worlds).items():
                worlds.arrays[name][...] = values

    def updates(self, worlds: Worlds, state: State) -> dict[str, Array]:
        """New values for arrays of the worlds. None is written yet, so every hook sees the same state."""
        updates: dict[str, Array] = {}
        for geom in self.with_update:
            updates |= self._fitted(geom, "update", _results(geom, "update", state, worlds), worlds)
        return updates

    def _fitted(self, geom: Geom, hook: str, result: Mapping[str, Array], worlds: Worlds) -> dict[str, Array]:
        """Checked copies of a hook's arrays, by their names in the worlds."""
        names = self._names[geom.name]
        fitted = {}
        for key, value in result.items():
            source = _source(geom, hook, key)
            if key not in names:
                raise ValueError(f"{source} was not made by reset: {checks.unknown('key', key, names)}")
            memory = worlds.arrays[names[key]]
            array = numbers(source, value, memory.shape)
            if array.dtype != memory.dtype and not np.can_cast(array.dtype, memory.dtype, "same_kind"):
                raise TypeError(f"{source} is {array.dtype}, which reset's {memory.dtype} array cannot hold")
            fitted[names[key]] = array.astype(memory.dtype)
        return fitted


def _results(geom: Geom, hook: str, state: State, worlds: Worlds) -> Mapping[str, Array]:
    rng = WorldRandom(worlds.key, worlds.bodies.steps, f"geom {geom.name}")
    result = getattr(state.geom(geom), hook)(state, rng)
    if type(result) is dict:  # Much quicker than the check.
        return result
    return checks.mapping(f"the result of {type(geom).__name__}.{hook}", result)


def _source(geom: Geom, hook: str, key: object) -> str:
    return f"the memory {key!r} from {type(geom).__name__}.{hook}"
