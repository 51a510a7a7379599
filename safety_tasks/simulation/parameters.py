"""Drawing each world's parameters at its resets, and changing what they are drawn from."""

from __future__ import annotations

import functools
import json
import weakref
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from safety_tasks._util import Array, checks, finite, numbers, read_only
from safety_tasks.geoms import Geom
from safety_tasks.scene.probing import widened_variation
from safety_tasks.scene.variation import Variation
from safety_tasks.simulation.extensions.actuation import Actuation, count_cells
from safety_tasks.simulation.hook_trials import refusal_by_hooks
from safety_tasks.simulation.layout_trials import try_layouts
from safety_tasks.simulation.random import WorldRandom
from safety_tasks.simulation.worlds import ArraySpec, Worlds
from safety_tasks.tasks.distributions import Distribution, distribution_from_data, extremes
from safety_tasks.tasks.parameters import (
    ACTION_NOISE,
    DELAY,
    check_drawable,
    named_parameters,
    parameters_as_data,
)
from safety_tasks.tasks.plain import alike

if TYPE_CHECKING:
    from safety_tasks.simulation import Simulation

Settings = Mapping[str, Any]
"""By the name of a parameter, a number or a distribution; for one reset, also a value for each world."""

SAVED_PREFIX = "parameter."
"""Of the keys of a saved state that `Parameters` reads and writes."""

CHANGES = f"{SAVED_PREFIX}changes"
"""The array that holds each world's changes to the task's `parameters`, as JSON."""
ARRAYS = {
    CHANGES: ArraySpec(dtype=object, fill=b"", rarely_written=True, saved=False, outlasts_episodes=True)
}


class Objector(Protocol):
    """A part of an env that cannot follow every parameter."""

    def check_variation(self, variation: Variation) -> None:
        """Raise a ValueError with the reason, unless it can follow all that varies."""


class Parameters:
    """What a simulation's worlds draw their `Bodies.parameters` from."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation: Simulation = weakref.proxy(simulation)
        self._scene = simulation.scene
        given = simulation.task.parameters
        self._drawn = {name: value for name, value in given.items() if isinstance(value, Distribution)}
        self._objectors: weakref.WeakSet[Objector] = weakref.WeakSet([simulation.engine])

    def consult(self, objector: Objector) -> None:
        """Ask it now, and whenever more is about to vary, for as long as it lives."""
        objector.check_variation(self._scene.variation)
        self._objectors.add(objector)

    def start(self, *, shares_scene: bool) -> None:
        """Get ready for the task's own parameters, once the simulation has its worlds."""
        if not shares_scene:
            self._admit(self._drawn)
            self._check_room(self._simulation.task.parameters, amply=bool(self._drawn))
        self._add_extensions()

    def draw(self, worlds: Worlds, given: Settings, layout: Mapping[str, Any]) -> None:
        """Fill in the parameters of new worlds.

        Args:
            worlds: They have their random streams.
            given: What `for_one_reset` has returned, with the values of these worlds alone.
            layout: Its entries. A world has at least as many of a geom as these place.
        """
        variation = self._scene.variation
        if not variation.ranges:
            return
        table = worlds.bodies.parameters
        changes = worlds.arrays[CHANGES]
        texts = set(changes.tolist())
        for text in texts:
            rows = slice(None) if len(texts) == 1 else np.flatnonzero([own == text for own in changes])
            for name, value in {**self._drawn, **_parsed(text), **given}.items():
                if isinstance(value, Distribution):
                    stream = WorldRandom(worlds.key, worlds.bodies.steps, f"parameter {name}")
                    value = value.quantiles(stream.random())
                table[rows, variation.columns[name]] = value[rows] if np.ndim(value) else value
        for geom, name in variation.counts:
            placed = len(layout.get(geom.name, ()))
            counts = table[:, variation.columns[name]]
            if name in given and not isinstance(given[name], Distribution) and counts.min() < placed:
                raise ValueError(f"layout[{geom.name!r}] has {placed} poses, but {name} is {counts.min():g}")
            np.maximum(counts, placed, out=counts)
        self.mark_absent(worlds)

    def mark_absent(self, worlds: Worlds) -> None:
        """Bring what follows from the worlds' counts into line with their parameters."""
        worlds.absent[:] = self._scene.variation.absent(worlds.bodies.parameters)
        worlds.bodies.left_out[:] |= worlds.absent  # A saved state may also have what is not solid.

    def change(self, settings: object) -> None:
        """Have every world draw from these numbers and distributions, from its next reset on."""
        checked = self._checked(settings, None)
        if not checked:
            return
        worlds = self._simulation.worlds
        before = worlds.arrays[CHANGES].tolist()
        after = {}
        for text in set(before):  # Saved states may have given the worlds different ones.
            changes = {**_parsed(text), **checked}
            if any(map(self._takes_room, checked)):
                self._check_room({**self._drawn, **changes})
            after[text] = json.dumps(parameters_as_data(changes), sort_keys=True).encode()
        worlds.write(CHANGES, slice(None), np.array([after[text] for text in before], object))

    def for_one_reset(self, settings: object, count: int) -> Settings:
        """Check a user's values for one episode of so many worlds, and get ready for them."""
        return self._checked(settings, count)

    def in_force(self, rows: slice | int) -> dict[str, Any]:
        """Each parameter that was ever named: a copy of some worlds' numbers, or one world's number."""
        variation, table = self._scene.variation, self._simulation.worlds.bodies.parameters
        values = {**self._simulation.task.parameters, **variation.ranges}
        for name, value in values.items():
            if name in variation.columns:
                column = variation.values(table, name).copy()
            elif isinstance(value, int | float):
                column = np.full(len(table), value)
            else:
                continue
            values[name] = read_only(column[rows]) if isinstance(rows, slice) else column.item(rows)
        return values

    def saved_arrays(self) -> dict[str, Array]:
        """What a saved state holds of the parameters. They go by name, since columns are no format."""
        variation, worlds = self._scene.variation, self._simulation.worlds
        table = worlds.bodies.parameters
        arrays = {SAVED_PREFIX + name: table[:, variation.columns[name]] for name in variation.ranges}
        if arrays and any(worlds.arrays[CHANGES]):
            arrays[CHANGES] = worlds.arrays[CHANGES]
        return arrays

    def admit_saved(self, arrays: Mapping[str, Array], count: int) -> dict[str, Array]:
        """Get ready for the arrays of so many saved worlds. Returns their `parameters` and `CHANGES`."""
        keys = [key for key in arrays if key.startswith(SAVED_PREFIX)]
        saved = {key.removeprefix(SAVED_PREFIX): arrays[key] for key in keys}
        changes = saved.pop(CHANGES.removeprefix(SAVED_PREFIX), ARRAYS[CHANGES].new(count))
        if changes.shape != (count,) or changes.dtype != object or self._drawn.keys() - saved.keys():
            raise ValueError("some of its parameters are missing")
        for text in set(changes.tolist()) - set(self._simulation.worlds.arrays[CHANGES].tolist()) - {b""}:
            self._check_room({**self._drawn, **self._checked(_parsed(text), None)})
        if DELAY in saved:  # Some worlds of a batch keep the cells that its other worlds needed.
            self._checked({DELAY: count_cells(arrays)}, None)
        table = self._scene.variation.nominal[None].repeat(count, axis=0)
        for name, values in self._checked(saved, count).items():
            table[:, self._scene.variation.columns[name]] = values
        return {"parameters": table, CHANGES: changes}

    def _checked(self, settings: object, count: int | None) -> dict[str, Any]:
        """With a `count` of worlds, there may be a value for each."""
        task, variation = self._simulation.task, self._scene.variation
        named = checks.mapping("parameters", settings)
        has_data = any(isinstance(value, Mapping) for value in named.values())
        if has_data or not named.keys() <= variation.columns.keys():  # Or a reset would take twice as long.
            named = named_parameters(task, named)
        checked = {}
        for name, value in named.items():
            if name not in variation.ranges and _repeats(task.parameters, name, value):
                continue
            if name in variation.columns and not isinstance(value, Distribution):
                value = _checked_values(name, value, count)
            check_drawable(name, variation.targets.get(name), value)
            checked[name] = value
        self._admit(checked)
        self._add_extensions()
        return checked

    def _admit(self, settings: Settings) -> None:
        """Let the scene vary by these too. One by one, so that an error names the right one."""
        for name, value in settings.items():
            before = self._scene.variation
            variation = widened_variation(self._scene, name, extremes(value))
            if variation is before:
                continue
            for objector in self._objectors:
                objector.check_variation(variation)
            self._simulation.worlds.assign(self._scene, variation=variation)
            if isinstance(variation.targets[name].owner, Geom):
                self._try_hooks(name)

    def _try_hooks(self, name: str) -> None:
        """Raise a ValueError unless the hooks can take a geom's parameter, in one shape or the other."""
        simulation = self._simulation
        if refusal := refusal_by_hooks(simulation, name):
            simulation.worlds.assign(self._scene, variation=self._scene.variation.with_upright(name))
            if refusal_by_hooks(simulation, name):
                raise refusal

    def _add_extensions(self) -> None:
        task, ranges = self._simulation.task, self._scene.variation.ranges
        delay = int(max(task.action_delay, *ranges.get(DELAY, (0,))))
        if delay or task.action_noise or ACTION_NOISE in ranges:
            self._simulation.add_extension(Actuation).make_room(delay)

    def _takes_room(self, name: str) -> bool:
        target = self._scene.variation.targets.get(name)
        return target is not None and isinstance(target.owner, Geom) and target.field != "cost"

    def _check_room(self, settings: Settings, *, amply: bool = True) -> None:
        """Refuse settings whose most crowded world might find no layout."""
        if crowding := {name: value for name, value in settings.items() if self._takes_room(name)}:
            try_layouts(self._simulation, crowding, amply=amply)


def _repeats(constants: Settings, name: str, value: Any) -> bool:
    """Whether a value is just what the task has, as when all of an env's `parameters` are passed back."""
    if name not in constants:
        return False
    is_number = isinstance(constants[name], int | float)
    return bool(np.all(np.asarray(value) == constants[name])) if is_number else alike(value, constants[name])


def settings_of(settings: Settings, ids: Array) -> Settings:
    """For one reset, with the values of just these worlds."""
    return {name: value[ids] if isinstance(value, np.ndarray) else value for name, value in settings.items()}


def _checked_values(name: str, value: Any, count: int | None) -> Any:
    if not checks.is_list(value):
        return checks.number(name, value)
    if count is None:
        advice = "use Choice to draw from a list, or the options of reset for a value in each world"
        raise TypeError(f"{name} must be a number or a distribution, got {checks.shown(value)}: {advice}")
    values = numbers(f"{name}, if it has a value for each world,", value, (count,))
    if values.dtype == bool:
        raise TypeError(f"{name} must be numbers, got {checks.shown(value)}")
    return finite(name, values.astype(float))


@functools.lru_cache(64)
def _parsed(text: bytes) -> Settings:
    entries = checks.mapping("parameters", json.loads(text or b"{}"))
    return {
        name: distribution_from_data(value) if isinstance(value, dict) else value
        for name, value in entries.items()
    }
