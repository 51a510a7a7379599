"""Trying parameters out when they are given, so that none fails an hour into training."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from safety_tasks._util import Array, checks
from safety_tasks.errors import LayoutError
from safety_tasks.geoms import Geom
from safety_tasks.geoms.base import can_cost
from safety_tasks.scene.variation import PARKED
from safety_tasks.simulation.random import WorldRandom
from safety_tasks.simulation.state import State
from safety_tasks.simulation.worlds import Worlds
from safety_tasks.tasks.distributions import extremes

if TYPE_CHECKING:
    from safety_tasks.scene import Scene
    from safety_tasks.simulation import Simulation
    from safety_tasks.tasks import Objective

_LAYOUT_TRIALS = 32
# If every trial succeeds within this share of the search, a whole one fails less than once in a million.
_PATIENCE = 0.2

_OTHER_HOOKS = ("margin", "path", "move", "solid", "reset", "update", "visible", "opacity")

Hook = Callable[[State, Worlds], Any]


def try_layouts(simulation: Simulation, settings: Mapping[str, Any], *, amply: bool) -> None:
    """Raise a LayoutError unless the objects fit, once or `amply`, with each parameter at its greatest."""
    variation = simulation.scene.variation
    greatest = {name: extremes(value)[1] for name, value in settings.items()}
    count = _LAYOUT_TRIALS if amply else 1
    worlds = simulation.seeded_worlds(np.zeros(count, int), range(count))
    for name, value in greatest.items():
        worlds.bodies.parameters[:, variation.columns[name]] = value
    simulation.parameters.mark_absent(worlds)
    sampler = simulation.placement.sampler
    sampler.patience = _PATIENCE if amply else 1.0
    try:
        simulation.draw_layouts(worlds, simulation.own_layout)
    except LayoutError as error:
        values = ", ".join(f"{name}={value:g}" for name, value in greatest.items())
        raise LayoutError(f"with {values}, there is {error}") from None
    finally:
        sampler.patience = 1.0


def try_hooks(simulation: Simulation, name: str) -> None:
    """Raise a ValueError unless, with a geom's parameter varying, each world gets what it would get alone."""
    _, field = simulation.scene.variation.targets[name]
    worlds = _example_with(simulation, name)
    alone = [worlds.part(world) for world in range(len(worlds))]
    for source, hook in _hooks(simulation, field):
        with np.errstate(all="ignore"):
            expected = [_arrays(hook(_OwnInstances(simulation, world), world)) for world in alone]
            try:
                found = _arrays(hook(simulation.state_of(worlds), worlds))
            except (ValueError, TypeError, IndexError) as error:
                raise _refusal(name, field, f"{source} then fails: {error}") from error
        for world, own in enumerate(expected):
            if own.keys() != found.keys() or not all(_agree(own[key], found[key], world) for key in own):
                raise _refusal(
                    name, field, f"{source} then gives a world another result than a constant does"
                )


class _OwnInstances(State):
    """One world, as a task with its counts as constants would show it."""

    def __init__(self, simulation: Simulation, world: Worlds) -> None:
        super().__init__(simulation.scene, world, simulation.gaps)

    def geom(self, geom: Geom | str) -> Geom:
        own = copy.copy(super().geom(geom))
        slots = self._slots(geom)
        checks.settle(own, num=slots.stop - slots.start)
        return own

    def gap(self, geom: Geom | str) -> Array:
        whole = State(self._scene, self._worlds, self._gaps)
        return whole.gap(geom)[:, whole.present(geom)[0]]

    def memory(self, geom: Geom | str) -> Mapping[str, Array]:
        room, own = self._scene.slots.geom(geom).num, self.geom(geom).num
        arrays = super().memory(geom).items()
        return {key: array[:, :own] if array.shape[1:2] == (room,) else array for key, array in arrays}

    def _slots(self, geom: Geom | str) -> slice:
        slots = super()._slots(geom)
        return slice(slots.start, slots.stop - int(self._worlds.absent[0, slots].sum()))


def _example_with(simulation: Simulation, name: str) -> Worlds:
    """Made-up worlds that span a parameter's range, with the robot ever further from its geom."""
    variation = simulation.scene.variation
    geom, field = variation.targets[name]
    worlds = simulation.example.take(np.arange(len(simulation.example)))
    low, high = variation.ranges[name]
    tried = [low, high, getattr(geom, field)]
    if field == "num":  # With a constant of 0, no hook would be called.
        tried = [count for count in (*tried, geom.num - 1) if count]
    values = np.resize(tried, len(worlds))
    worlds.bodies.parameters[:, variation.columns[name]] = values
    simulation.parameters.mark_absent(worlds)
    position = worlds.bodies.position
    position[:, 0, :2] = position[:, simulation.scene.slots[geom.name].start, :2]
    position[:, 0, 0] += geom.size * np.geomspace(0.1, 3, len(worlds))
    position[worlds.absent, 0] = worlds.bodies.anchor[worlds.absent, 0] = PARKED
    return worlds


def _hooks(simulation: Simulation, field: str) -> Iterator[tuple[str, Hook]]:
    """Each hook that may read the geom, by its name. Any geom's may, and the objective's."""
    objective = simulation.task.objective
    for name in ("distance", "goal_met", "reward"):
        yield f"{type(objective).__name__}.{name}", functools.partial(_ask_objective, objective, name)
    # The others have a result for each instance, in which absent ones do no harm.
    names = ["compute_cost"] if field == "num" else ["compute_cost", *_OTHER_HOOKS]
    for name in names:
        for geom in simulation.scene.with_hook(name):
            if name != "compute_cost" or can_cost(geom):
                yield (
                    f"{type(geom).__name__}.{name}",
                    functools.partial(_ask_geom, simulation.scene, geom, name),
                )


def _ask_objective(objective: Objective, hook: str, state: State, worlds: Worlds) -> Any:
    progress = [np.ones(len(state))] if hook == "reward" else []
    return getattr(objective, hook)(state, *progress)


def _ask_geom(scene: Scene, geom: Geom, hook: str, state: State, worlds: Worlds) -> Any:
    if hook == "path":
        return scene.path_offsets(np.tile([0, 70, 900], (len(state), 1)), worlds.bodies.parameters)
    stream = [WorldRandom(worlds.key, worlds.bodies.steps, "trial")] if hook in ("reset", "update") else []
    return getattr(state.geom(geom), hook)(state, *stream)


def _arrays(result: Any) -> dict[str, Array]:
    terms = result if isinstance(result, Mapping) else {"": result}
    return {key: np.asarray(value, float) for key, value in terms.items()}


def _agree(alone: Array, batch: Array, world: int) -> bool:
    own = batch[world : world + 1] if batch.ndim else batch
    return (own.shape == alone.shape or not alone.ndim) and np.allclose(
        own, alone, rtol=1e-9, atol=1e-7, equal_nan=True
    )


def _refusal(name: str, field: str, problem: str) -> ValueError:
    advice = f"{field} is then an array with a value for each world: use it in NumPy's arithmetic alone"
    if field == "num":
        advice = "num is then the number of slots: state.present(geom) says which of them a world has"
    return ValueError(f"{name} cannot vary from world to world: {problem}. In a hook, {advice}")
