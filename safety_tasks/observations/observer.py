"""Running a task's observation builder over a batch, and deriving its space."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Space

from safety_tasks._util import Array, checks, finite, numbers
from safety_tasks.observations.camera import gives_new_pictures, measured_pictures
from safety_tasks.observations.packed import PackedFields, concatenated, leaves
from safety_tasks.observations.rows import FieldRows
from safety_tasks.observations.view import EnvView, Source, source_of
from safety_tasks.rendering.pictures import Renderer
from safety_tasks.robots import AGENT
from safety_tasks.scene.variation import PARKED, Variation
from safety_tasks.simulation import Simulation, WorldRandom, Worlds
from safety_tasks.simulation.random import RandomColumns
from safety_tasks.tasks.builders import find_builder, learning_working_state
from safety_tasks.tasks.distributions import extremes
from safety_tasks.tasks.parameters import OBSERVATION_NOISE

_DICTS = (dict, Mapping)  # The first spares most calls the slow, abstract check.
_NOISE = "observation noise"


class Observer:
    """Runs a task's observation builder.

    Args:
        simulation: What is observed.
        renderer: Which of `RENDERERS` takes the pictures that the builder asks for.
        dtype: Of the observations.
        flatten: Whether they are flat or a dict. None leaves it to the builder.
        agents: The robots' names. With several, each world has a row for each of them.

    Attributes:
        size: The length of a flat observation.
        slices: Where each field lies in it.
        space: Of one world's observation.
    """

    def __init__(
        self,
        simulation: Simulation,
        renderer: str,
        dtype: np.dtype,
        flatten: bool | None,
        agents: tuple[str, ...],
    ) -> None:
        self._simulation = simulation
        self._worlds = simulation.worlds
        self._builder = find_builder(simulation.task.observations)
        self._dtype = dtype
        self._noise = simulation.task.observation_noise
        self._plans: dict[int, Any] = {}
        self._views: dict[int | None, EnvView] = {}
        self.renderer = Renderer(simulation, renderer)  # The env's display shares it.
        self._renderer_name = renderer
        self.agents = agents
        self.flatten = self._builder.flat if flatten is None else flatten
        method = "encode" if self.flatten else "build"
        self._result_name = f"the result of {type(self._builder).__name__}.{method}"

        example = simulation.example
        view = self.view(example if self._builder.batched else example.take(np.zeros(len(agents), int)))
        with learning_working_state(self._builder):
            self._learn_fields(view)
            self._learn_bounds(view)
        low, high = self._low, self._high
        self.space: Space = Box(low, high, dtype=dtype.type) if self.flatten else self.dict_space()
        simulation.parameters.consult(self)

    def _learn_fields(self, example: EnvView) -> None:
        """Run the builder on made-up worlds, to see what it gives."""
        count = len(example.state)
        batch_shape = (count,) if example.batched else ()
        with np.errstate(all="ignore"):
            fields = self.fields(example)
            self._shapes = {name: array.shape[len(batch_shape) :] for name, array in leaves(fields).items()}
            self._pictures = {
                name: array.dtype
                for name, array in leaves(fields).items()
                if array.dtype == np.uint8 or name in measured_pictures(self._builder)
            }
            flat = np.asarray(self._flat(fields, example))
        if flat.ndim == 0 or flat.shape[:-1] != batch_shape:
            form = f"({count}, size) for {count} worlds" if example.batched else "(size,)"
            raise ValueError(f"{self._result_name} must be flat, of shape {form}; got shape {flat.shape}")
        self.size = numbers(self._result_name, flat, flat.shape).shape[-1]
        self.slices = _name_slices(fields, flat, example)

    def _learn_bounds(self, example: EnvView) -> None:
        """Pictures get no noise. Any other field is unbounded once it does."""
        self._low = np.full(self.size, -np.inf, self._dtype)
        self._high = np.full(self.size, np.inf, self._dtype)
        self._gets_noise = np.ones(self.size, bool)
        _, most_drawn = extremes(self._simulation.task.parameters.get(OBSERVATION_NOISE, 0))
        for name, columns in self.slices.items():
            if name in self._pictures:
                self._gets_noise[columns] = False
            if name in self._pictures and self._pictures[name] == np.uint8:
                self._low[columns], self._high[columns] = 0, 255
            elif name in self._pictures or not (self._noise or most_drawn):
                self._low[columns], self._high[columns] = self._builder.bounds(name, example)

    def check_variation(self, variation: Variation) -> None:
        """Raise a ValueError if worlds that vary so could be observed outside the space."""
        _, most = variation.ranges.get(OBSERVATION_NOISE, (0, 0))
        is_bounded = np.isfinite(self._low) | np.isfinite(self._high)
        if most and (is_bounded & self._gets_noise).any():
            example = f"parameters={{{OBSERVATION_NOISE!r}: Uniform(0, {most:g})}}"
            raise ValueError(
                f"an {OBSERVATION_NOISE} of {most:g} would break the bounds of the observation space, which "
                f"never changes; name it at make, as in {example}"
            )

    def of(self, simulation: Simulation) -> "Observer":
        """An observer like this one, of another simulation of the task."""
        return Observer(simulation, self._renderer_name, self._dtype, self.flatten, self.agents)

    def dict_space(self) -> Dict:
        """The space of the fields, in their order, whether or not observations are flat."""
        lows, highs = self.by_field(self._low), self.by_field(self._high)
        return Dict([(name, Box(low, highs[name], dtype=low.dtype.type)) for name, low in lows.items()])

    def view(self, worlds: Worlds, own: int = 0) -> EnvView:
        """The builder's view of these worlds. In a team, `own` is the row of the agent that observes."""
        names = (AGENT,) if self._builder.batched else self.agents
        source = Source(self._simulation, self.renderer, self._plans, worlds, names, own)
        return EnvView(self._simulation.state_of(worlds), self._builder.batched, source)

    def fields(self, view: EnvView) -> Mapping[str, Any]:
        """What the builder builds for the view's own agent, once it is seen to cover every agent."""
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

    def observe(self, ids: Array | None = None) -> Any:
        """A new array with a flat row for each of these worlds, by default all; or `FieldRows` for it."""
        if self._pictures and not self.flatten:
            return self._observe_apart(ids)
        if self._builder.batched:
            flat = self.encoded(self._view_of_batch(ids))
        else:
            flat = np.stack([self.encoded(view) for view in self._views_of_each(ids)])
        if (noise := self._noise_in(ids)) is not None:
            flat = WorldRandom(*self._streams(ids), _NOISE).normal(flat, noise * self._gets_noise, self.size)
        return flat.astype(self._dtype, copy=False)

    def present(self, observed: Array | FieldRows) -> Any:
        """What `observe` gave, or some rows of it, as the observation space has it."""
        return observed if self.flatten else self.by_field(observed)

    def by_field(self, observed: Array | FieldRows) -> dict[str, Array]:
        """Likewise as `dict_space` has it."""
        if isinstance(observed, FieldRows):
            return observed.fields
        fields = {}
        for name, columns in self.slices.items():
            field = observed[..., columns].reshape((*observed.shape[:-1], *self._shapes.get(name, (-1,))))
            fields[name] = field.astype(self._pictures[name]) if name in self._pictures else field
        return fields

    def encoded(self, view: EnvView) -> Array:
        """The view's flat observation, checked, and without noise."""
        fields = self.fields(view)
        flat = self._flat(fields, view)
        if isinstance(fields, PackedFields) and flat is fields.flat:
            return flat
        shape = (len(view.state), self.size) if view.batched else (self.size,)
        flat = finite(self._result_name, numbers(self._result_name, flat, shape).astype(np.float64))
        self._refuse_parked(self._result_name, flat, view)
        return flat

    def _refuse_parked(self, source: str, values: Array, view: EnvView) -> None:
        """A builder that reads `state` may take an absent instance for a distant one."""
        if not self._simulation.scene.variation.counts or values.dtype.kind != "f":
            return
        if np.abs(values).max(initial=0) > PARKED / 2 and source_of(view).worlds.absent.any():
            raise ValueError(
                f"{source} holds {np.abs(values).max():.3g}, as if it saw an absent instance, which is kept "
                f"{PARKED:g} m away; leave those out with the geom's `present` or `visible`"
            )

    def _flat(self, fields: Mapping[str, Any], view: EnvView) -> Array:
        if self.flatten:
            return self._builder.encode(fields, view)
        return concatenated(self._in_order(fields), view)

    def _in_order(self, fields: Mapping[str, Any]) -> dict[str, Array]:
        found = leaves(fields)
        if found.keys() != self._shapes.keys():
            expected = list(self._shapes)
            raise ValueError(f"{self._result_name} must always have the fields {expected}, got {list(found)}")
        return {name: found[name] for name in self._shapes}

    def _observe_apart(self, ids: Array | None) -> FieldRows:
        if self._builder.batched:
            fields = self._checked(self._view_of_batch(ids))
        else:
            each = [self._checked(view) for view in self._views_of_each(ids)]
            fields = {name: np.stack([world[name] for world in each]) for name in self._shapes}
        noise = self._noise_in(ids)
        for name, field in fields.items():
            if noise is not None and name not in self._pictures:
                stream = RandomColumns(*self._streams(ids), _NOISE, self.slices[name], self.size)
                rows = field.reshape(len(field), -1)
                field = stream.normal(rows, noise, rows.shape[1]).reshape(field.shape)
            fields[name] = field.astype(self._pictures.get(name, self._dtype), copy=False)
        return FieldRows(fields, (len(self._worlds if ids is None else ids),))

    def _checked(self, view: EnvView) -> dict[str, Array]:
        """The view's fields, in arrays of their own."""
        batch_shape = (len(view.state),) if view.batched else ()
        fields = self._in_order(self.fields(view))
        for name, field in fields.items():
            source = f"the field {name!r} in {self._result_name}"
            numbers(source, field, (*batch_shape, *self._shapes[name]))
            if not (name in self._pictures and gives_new_pictures(self._builder)):
                fields[name] = finite(source, field).copy()
                self._refuse_parked(source, field, view)
        return fields

    def _noise_in(self, ids: Array | None) -> Array | float | None:
        """The standard deviation in these worlds: a number, or (N, 1) if it is drawn. None for no noise."""
        variation = self._simulation.scene.variation
        if OBSERVATION_NOISE not in variation.ranges:
            return self._noise or None
        drawn = variation.values(self._worlds.bodies.parameters, OBSERVATION_NOISE)
        drawn = drawn if ids is None else drawn[ids]
        return drawn[:, None] if drawn.any() else None

    def _streams(self, ids: Array | None) -> tuple[Array, Array]:
        """What the random numbers of these worlds depend on."""
        rows = slice(None) if ids is None else ids
        return self._worlds.key[rows], self._worlds.bodies.steps[rows]

    def _view_of_batch(self, ids: Array | None) -> EnvView:
        return self._live_view(None) if ids is None else self.view(self._worlds.take(ids))

    def _views_of_each(self, ids: Array | None) -> list[EnvView]:
        return [self._live_view(row) for row in (range(len(self._worlds)) if ids is None else ids.tolist())]

    def _live_view(self, row: int | None) -> EnvView:
        """A view that follows the simulation: of one world, of one agent of a team, or for None of all."""
        if row not in self._views:
            if row is None:
                self._views[row] = self.view(self._worlds)
            else:
                own = row % len(self.agents)
                self._views[row] = self.view(self._worlds.part(row - own, len(self.agents)), own)
        return self._views[row]


def _name_slices(fields: Mapping[str, Any], flat: Array, view: EnvView) -> dict[str, slice]:
    """The fields' slices if `flat` just joins them; otherwise one slice for it all."""
    try:
        joined = concatenated(fields, view)
    except ValueError:
        joined = np.zeros(0)
    if joined.shape != flat.shape or not np.allclose(joined, flat, rtol=1e-6, equal_nan=True):
        return {"observation": slice(0, flat.shape[-1])}
    rows = len(view.state) if view.batched else 1
    sizes = {name: array.size // rows for name, array in leaves(fields).items()}
    stops = itertools.accumulate(sizes.values())
    return {name: slice(stop - sizes[name], stop) for name, stop in zip(sizes, stops, strict=True)}
