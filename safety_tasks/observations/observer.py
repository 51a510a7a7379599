"""Running a task's observation builder over a batch, and deriving its space."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces

from safety_tasks._util import checks
from safety_tasks._util.arrays import Array, finite, numbers
from safety_tasks.observations.packed import PackedFields, concatenated, leaves
from safety_tasks.observations.view import EnvView, Source, source_of
from safety_tasks.rendering.pictures import Renderer
from safety_tasks.robots import AGENT
from safety_tasks.simulation.random import WorldRandom
from safety_tasks.simulation.worlds import Worlds
from safety_tasks.tasks.builders import find_builder

if TYPE_CHECKING:
    from safety_tasks.simulation.simulation import Simulation

_DICTS = (dict, Mapping)  # The first spares most calls the slow, abstract check.


class Observer:
    def __init__(
        self,
        simulation: Simulation,
        renderer: Renderer,
        dtype: np.dtype,
        *,
        flatten: bool | None,
        agents: tuple[str, ...] = (AGENT,),
    ) -> None:
        """With several `agents`, the simulation's rows are one world as each of them sees it."""
        self._simulation = simulation
        self._worlds = simulation.worlds
        self._renderer = renderer
        self._plans: dict[int, Any] = {}
        self._builder, self._dtype = find_builder(simulation.task.observations), dtype
        self._noise = simulation.task.observation_noise
        self.agents = agents
        self.flatten = flatten = self._builder.flat if flatten is None else flatten
        self._source = f"the result of {type(self._builder).__name__}.{'encode' if flatten else 'build'}"
        self._views: dict[int | None, EnvView] = {}

        example = simulation.example
        view = self.view(example if self._builder.batched else example.take(np.zeros(len(agents), int)))
        lead = (len(example),) if view.batched else ()
        with np.errstate(all="ignore"):
            fields = self.fields(view)
            self._shapes = {name: array.shape[len(lead) :] for name, array in leaves(fields).items()}
            self._pictures = [name for name, array in leaves(fields).items() if array.dtype == np.uint8]
            flat = np.asarray(self._flat(fields, view))
        if flat.shape[:-1] != lead or flat.ndim != len(lead) + 1:
            form = f"({len(example)}, size) for {len(example)} worlds" if lead else "(size,)"
            raise ValueError(f"{self._source} must be flat, of shape {form}; got shape {flat.shape}")
        self.size = numbers(self._source, flat, flat.shape).shape[-1]
        self.slices = _name_slices(fields, flat, view)
        low, high = np.full((2, self.size), [[-np.inf], [np.inf]], dtype)
        self._noise_scale = np.full(self.size, self._noise)
        for name, columns in self.slices.items():
            if name in self._pictures:
                low[columns], high[columns], self._noise_scale[columns] = 0, 255, 0
            elif not self._noise:
                low[columns], high[columns] = self._builder.bounds(name, view)
        self._bounds = low, high
        self.space: spaces.Space = spaces.Box(low, high, dtype=dtype.type) if flatten else self.dict_space()

    def dict_space(self) -> spaces.Dict:
        lows, highs = map(self._split, self._bounds)
        return spaces.Dict(
            [(name, spaces.Box(low, highs[name], dtype=low.dtype.type)) for name, low in lows.items()]
        )

    def view(self, worlds: Worlds, own: int = 0) -> EnvView:
        names = (AGENT,) if self._builder.batched else self.agents
        source = Source(self._simulation, self._renderer, self._plans, worlds, names, own)
        return EnvView(self._simulation.state_of(worlds), self._builder.batched, source)

    def fields(self, view: EnvView) -> Mapping[str, Any]:
        built = self._builder.build(view)
        source = source_of(view)
        names = source.agents
        if isinstance(built, _DICTS) and len(built) == len(names):
            for name in names:
                if not isinstance(built.get(name), _DICTS):
                    break
            else:
                return built[names[source.own]]
        raise ValueError(
            f"coverage: {type(self._builder).__name__}.build must return one dict of fields "
            f"for each of the agents {list(names)}, got {checks.shown(built)}"
        )

    def observe(self, ids: Array | None = None) -> Array:
        """A new array with a flat row for each of these worlds, by default all."""
        if self._builder.batched:
            flat = self.encoded(self._own_view(None) if ids is None else self.view(self._worlds.take(ids)))
        else:
            worlds = range(len(self._worlds)) if ids is None else ids.tolist()
            flat = np.stack([self.encoded(self._own_view(world)) for world in worlds])
        if self._noise:
            rows = slice(None) if ids is None else ids
            noise = WorldRandom(self._worlds.key[rows], self._worlds.bodies.steps[rows], "observation noise")
            flat = noise.normal(flat, self._noise_scale, self.size)
        return flat.astype(self._dtype, copy=False)

    def present(self, flat: Array) -> Any:
        """Flat observations, one or many, as the observation space has them."""
        return flat if self.flatten else self._split(flat)

    def _split(self, flat: Array) -> dict[str, Array]:
        fields = {}
        for name, columns in self.slices.items():
            field = flat[..., columns].reshape((*flat.shape[:-1], *self._shapes.get(name, (-1,))))
            fields[name] = field.astype(np.uint8) if name in self._pictures else field
        return fields

    def encoded(self, view: EnvView) -> Array:
        fields = self.fields(view)
        flat = self._flat(fields, view)
        if isinstance(fields, PackedFields) and flat is fields.flat:
            return flat
        shape = (len(view.state), self.size) if view.batched else (self.size,)
        return finite(self._source, numbers(self._source, flat, shape).astype(np.float64))

    def _flat(self, fields: Mapping[str, Any], view: EnvView) -> Array:
        if self.flatten:
            return self._builder.encode(fields, view)
        found = leaves(fields)
        if found.keys() != self._shapes.keys():
            raise ValueError(
                f"{self._source} must always have the fields {list(self._shapes)}, got {list(found)}"
            )
        return concatenated({name: found[name] for name in self._shapes}, view)

    def _own_view(self, world: int | None) -> EnvView:
        if world not in self._views:
            whole = world is None or len(self.agents) > 1
            self._views[world] = (
                self.view(self._worlds, world or 0) if whole else self.view(self._worlds.part(world or 0))
            )
        return self._views[world]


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
