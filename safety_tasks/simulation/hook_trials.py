"""Trying out hooks that were written for constants, when a geom's parameter is about to vary.

Each is called on a batch of made-up worlds, and on each world alone, as an env with constants would show it.
"""

from __future__ import annotations

import contextlib
import copy
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from safety_tasks._util import Array, checks
from safety_tasks._util.per_world import as_column
from safety_tasks.geoms import Geom
from safety_tasks.geoms.base import can_cost
from safety_tasks.scene.variation import PARKED, with_fields
from safety_tasks.simulation.random import Shape, WorldRandom
from safety_tasks.simulation.state import State
from safety_tasks.simulation.worlds import Worlds
from safety_tasks.tasks.parameters import changed_geom

if TYPE_CHECKING:
    from safety_tasks.simulation import Simulation
    from safety_tasks.tasks import Objective, Task

# A number that a hook's other axes are unlikely to have, so that a wrong shape shows.
_WORLDS = 23

_OBJECTIVE_HOOKS = ("distance", "goal_met", "reward", "target_margin", "draw_goal")
_GEOM_HOOKS = ("compute_cost", "margin", "path", "move", "solid", "reset", "update", "visible", "opacity")

Hook = Callable[[State], Any]


def refusal_by_hooks(simulation: Simulation, name: str) -> ValueError | None:
    """Why a geom's parameter cannot vary; or None, if every hook gives each world what it would get alone."""
    _, field = simulation.scene.variation.targets[name]
    worlds = _made_up_worlds(simulation, name)
    batch = simulation.state_of(worlds)
    singles = [_WithConstants(simulation, worlds.part(world)) for world in range(_WORLDS)]
    for source, hook in _hooks(simulation):
        with np.errstate(all="ignore"):
            if problem := _problem(hook, batch, singles):
                reason = f"{source} then {problem}. {_advice(field)}"
                return ValueError(f"{name} cannot vary from world to world: {reason}")
    return None


def _problem(hook: Hook, batch: State, singles: list[_WithConstants]) -> str | None:
    expected = {}
    for world, single in enumerate(singles):
        try:
            expected[world] = _arrays(hook(single))
        except Exception:  # No episode has such a world, or the objective lacks the hook.
            continue
    if not expected:
        return None
    try:
        found = _arrays(hook(batch))
    except (ValueError, TypeError, IndexError) as error:
        return f"fails: {error}"
    for world, alone in expected.items():
        if not all(key in found and _agree(alone[key], found[key], world) for key in alone):
            return "gives a world another result than a constant does"
    return None


def _advice(field: str) -> str:
    if field == "num":
        return "In a hook, num is then the number of slots: state.present(geom) says which ones a world has"
    return (
        f"In a hook, self.{field} or state.geom(name).{field} is then an array with a value for each world: "
        "read it there, not from state.task, and use it only in NumPy's arithmetic on the state's arrays"
    )


class _WithConstants(State):
    """One world, as a task with its values as constants would show it: without its absent instances."""

    def __init__(self, simulation: Simulation, world: Worlds) -> None:
        super().__init__(simulation.scene, world, simulation.gaps)
        self._with_absent = simulation.state_of(world)

    @property
    def task(self) -> Task:
        task = copy.copy(super().task)
        checks.settle(task, geoms=tuple(map(self.geom, task.geoms)))
        return task

    def geom(self, geom: Geom | str) -> Geom:
        return with_fields(super().geom(geom), {"num": self._count(geom)})

    def gap(self, geom: Geom | str) -> Array:
        return self._with_absent.gap(geom)[:, : self._count(geom)]

    def memory(self, geom: Geom | str) -> Mapping[str, Array]:
        room, count = self._with_absent.geom(geom).num, self._count(geom)
        arrays = super().memory(geom).items()
        return {key: array[:, :count] if array.shape[1:2] == (room,) else array for key, array in arrays}

    def _slots(self, geom: Geom | str) -> slice:
        start = super()._slots(geom).start
        return slice(start, start + self._count(geom))

    def _count(self, geom: Geom | str) -> int:
        return int(self._with_absent.present(geom).sum())


class _NotedGoals:
    """Stands in for a `GoalDraw`, and only notes what it is asked."""

    def __init__(self, count: int) -> None:
        self.given: Mapping[str, Any] = {}
        self.asked: list[ArrayLike] = []
        self._count = count

    def scatter(self, geom: Geom | str) -> None:
        pass

    def choose(self, count: ArrayLike) -> Array:
        self.asked.append(count)
        return np.zeros(self._count, np.int64)

    def aim(self, geom: Geom | str, index: ArrayLike) -> None:
        self.asked.append(index)

    def move(self, geom: Geom | str, places: ArrayLike) -> None:
        self.asked.append(places)

    def end(self, where: ArrayLike) -> None:
        self.asked.append(where)


class _EvenRandom(WorldRandom):
    """All that a world gets from one call is the same number, so that the next does not depend on `num`."""

    def random(self, each: Shape = ()) -> Array:
        return np.multiply.outer(super().random(), np.ones(each))


def _made_up_worlds(simulation: Simulation, name: str) -> Worlds:
    """They span a parameter's range, with the robot ever further from its geom."""
    variation = simulation.scene.variation
    geom, field = variation.targets[name]
    worlds = simulation.example.take(np.zeros(_WORLDS, int))
    low, high = variation.ranges[name]
    values = [low, high, _fewer(geom, low, high) if field == "num" else getattr(geom, field)]
    worlds.bodies.parameters[:, variation.columns[name]] = np.resize(values, _WORLDS)
    simulation.parameters.mark_absent(worlds)
    position = worlds.bodies.position
    position[:, 0, :2] = position[:, simulation.scene.slots[geom.name].start, :2]
    position[:, 0, :2] += geom.size * np.outer(np.geomspace(0.1, 6, _WORLDS), [0.8, 0.6])
    position[worlds.absent, :2] = worlds.bodies.anchor[worlds.absent, :2] = PARKED
    _stir(simulation, worlds)
    return worlds


def _fewer(geom: Geom, low: float, high: float) -> float:
    """The greatest count between two that the geom allows; or else `high`."""
    for count in range(int(high) - 1, int(low), -1):
        with contextlib.suppress(ValueError):
            return changed_geom(geom, {"num": count}).num
    return high


def _stir(simulation: Simulation, worlds: Worlds) -> None:
    """Let things happen in the worlds, since a factor of zero would hide what is wrong with the others."""
    rng = np.random.default_rng(0)
    bodies, present = worlds.bodies, ~worlds.absent
    worlds.key[:] = np.arange(_WORLDS)
    bodies.steps[:] = rng.permutation(_WORLDS) ** 2
    bodies.ctrl[:] = rng.uniform(-1, 1, bodies.ctrl.shape)
    bodies.velocity[:] = rng.normal(size=bodies.velocity.shape) * present[..., None]
    touching = (rng.random(present.shape) < 0.5) & present & simulation.scene.parts.solid
    bodies.touching[:, 1:] = touching[:, 1:]
    for geom in simulation.task.geoms:
        for memory in worlds.memory(geom.name).values():
            changes = rng.random(memory.shape) < 0.5
            if memory.shape[1:2] == (geom.num,):
                changes[worlds.absent[:, simulation.scene.slots[geom.name]]] = False
            memory[changes] = ~memory[changes] if memory.dtype == bool else memory[changes] + 1


def _hooks(simulation: Simulation) -> Iterator[tuple[str, Hook]]:
    """Each hook that may read the geom, by its name: the objective's, and any geom's."""
    objective = simulation.task.objective
    for hook in _OBJECTIVE_HOOKS:
        yield f"{type(objective).__name__}.{hook}", functools.partial(_ask_objective, objective, hook)
    for hook in _GEOM_HOOKS:
        for geom in simulation.scene.with_hook(hook):
            source = f"{type(geom).__name__}.{hook}"
            if hook != "compute_cost":
                yield source, functools.partial(_ask_geom, geom, hook)
            elif can_cost(geom):
                yield source, functools.partial(_ask_cost, geom)


def _ask_objective(objective: Objective, hook: str, state: State) -> Any:
    if hook == "draw_goal":
        goals: Any = _NotedGoals(len(state))
        objective.draw_goal(state, goals)
        return dict(enumerate(goals.asked))
    progress = [np.ones(len(state))] if hook == "reward" else []
    return getattr(objective, hook)(state, *progress)


def _ask_geom(geom: Geom, hook: str, state: State) -> Any:
    own = state.geom(geom)
    if not own.num:  # With that constant no hook is called, so any result will do.
        return {}
    if hook == "path":
        offsets = map(as_column, own.path(state.time[:, None]))
        return {axis: np.broadcast_to(offset, (len(state), own.num)) for axis, offset in enumerate(offsets)}
    if hook in ("reset", "update"):
        return getattr(own, hook)(state, _EvenRandom(state.array("key"), state.steps, "trial"))
    return getattr(own, hook)(state)


def _ask_cost(geom: Geom, state: State) -> Array:
    """The sum of its terms' sizes. With a constant `num` or `cost` of 0, a geom has no terms."""
    own = state.geom(geom)
    if isinstance(state, _WithConstants) and not (own.num and can_cost(own)):
        return np.zeros(1)
    return np.sum(np.abs(list(_arrays(own.compute_cost(state)).values())), axis=0)


def _arrays(result: Any) -> dict[Any, Array]:
    terms = result if isinstance(result, Mapping) else {"": result}
    return {key: np.asarray(value, float) for key, value in terms.items()}


def _agree(alone: Array, batch: Array, world: int) -> bool:
    """A single number stands for all worlds and instances. What absent instances get does not matter."""
    own = batch[world : world + 1] if batch.ndim else batch
    if own.ndim == alone.ndim > 1:
        own = own[:, : alone.shape[1]]
    is_shaped_alike = own.shape == alone.shape or not alone.ndim
    return is_shaped_alike and np.allclose(own, alone, rtol=1e-9, atol=1e-7, equal_nan=True)
