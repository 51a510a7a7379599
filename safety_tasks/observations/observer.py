"""Running a task's observation builder over a batch, and deriving its space."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces

from safety_tasks import _checks
from safety_tasks._arrays import Array, finite, numbers
from safety_tasks.observations.packed import PackedFields, concatenated, leaves
from safety_tasks.observations.registry import find_builder
from safety_tasks.observations.view import EnvView
from safety_tasks.robots import AGENT
from safety_tasks.simulation.state import State
from safety_tasks.simulation.worlds import Worlds

if TYPE_CHECKING:
    from safety_tasks.simulation.simulation import Simulation
    from safety_tasks.simulation.threads import Threads

_DICTS = (dict, Mapping)  # The first spares most calls the slow, abstract check.


class Observer:
    def __init__(self, simulation: Simulation, threads: Threads, dtype: np.dtype) -> None:
        self._scene, self._worlds, self._threads = simulation.scene, simulation.worlds, threads
        self._builder, self._dtype = find_builder(simulation.task.observations), dtype
        self._source = f"the result of {type(self._builder).__name__}.encode"
        self._plans: dict[int, Any] = {}
        self._views: dict[int | None, EnvView] = {}

        example = simulation.example
        view = self.view(example if self._builder.batched else example.part(0))
        with np.errstate(all="ignore"):
            fields = self.fields(view)
            flat = np.asarray(self._builder.encode(fields, view))
        lead = (len(example),) if view.batched else ()
        numbers(self._source, flat, (*lead, flat.size // math.prod(lead)))
        self.size = flat.shape[-1]
        self.slices = _name_slices(fields, flat, view)
        low, high = np.full(self.size, -np.inf), np.full(self.size, np.inf)
        for name, columns in self.slices.items():
            low[columns], high[columns] = self._builder.bounds(name, view)
        self.space = spaces.Box(low.astype(dtype), high.astype(dtype), dtype=dtype.type)

    def view(self, worlds: Worlds) -> EnvView:
        return EnvView(State(self._scene, worlds), self._builder.batched, self._threads, self._plans)

    def fields(self, view: EnvView) -> Mapping[str, Any]:
        built = self._builder.build(view)
        if not (isinstance(built, _DICTS) and len(built) == 1 and isinstance(built.get(AGENT), _DICTS)):
            raise ValueError(
                f"{type(self._builder).__name__}.build must return one dict of fields for each of the agents "
                f"{[AGENT]}, got {_checks.shown(built)}"
            )
        return built[AGENT]

    def observe(self, ids: Array | None = None) -> Array:
        """A new array with a row for each of these worlds, by default all."""
        if self._builder.batched:
            view = self._own_view(None) if ids is None else self.view(self._worlds.take(ids))
            return self._encode(view, (len(view.state), self.size))
        worlds = range(len(self._worlds)) if ids is None else ids.tolist()
        return np.stack([self._encode(self._own_view(world), (self.size,)) for world in worlds])

    def _own_view(self, world: int | None) -> EnvView:
        if world not in self._views:
            self._views[world] = self.view(self._worlds if world is None else self._worlds.part(world))
        return self._views[world]

    def _encode(self, view: EnvView, shape: tuple[int, ...]) -> Array:
        fields = self.fields(view)
        flat = self._builder.encode(fields, view)
        if isinstance(fields, PackedFields) and flat is fields.flat:
            return flat.astype(self._dtype, copy=False)
        return finite(self._source, numbers(self._source, flat, shape).astype(self._dtype))


def _name_slices(fields: Mapping[str, Any], flat: Array, view: EnvView) -> dict[str, slice]:
    """The fields' slices if `flat` just joins them; otherwise one slice for it all."""
    try:
        joined = concatenated(fields, view)
    except ValueError:
        joined = np.zeros(0)
    if joined.shape != flat.shape or not np.allclose(joined, flat, rtol=1e-6, equal_nan=True):
        return {"observation": slice(0, flat.shape[-1])}
    slices, start = {}, 0
    for name, array in leaves(fields).items():
        size = array.size // (len(view.state) if view.batched else 1)
        slices[name], start = slice(start, start + size), start + size
    return slices
