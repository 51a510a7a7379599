"""The base of the built-in builders, which write all their fields straight into one flat array."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from safety_tasks._util import Array
from safety_tasks.geoms.base import defines
from safety_tasks.observations.view import EnvView, source_of, visibility
from safety_tasks.simulation import Extension, Simulation, Worlds
from safety_tasks.tasks.builders import ObservationBuilder

ALL_VISIBLE = np.zeros((0, 0), bool)


FieldWriter = Callable[[Worlds, Array, int, int], None]
"""Writes some fields, which are zero so far, into the rows of the flat array from a start up to a stop."""


class Rays(NamedTuple):
    """How a builder casts rays."""

    bins: int
    reach: float
    """In metres."""
    decay: float
    """Per metre; or 0 for a strength that falls in a straight line."""
    see_obstacles: bool = True
    """False leaves the bins dark for all that the objective does not need."""

    def directions(self) -> Array:
        """A unit vector in the robot's frame for each bin, (bins, 2)."""
        angles = 2 * np.pi * np.arange(self.bins) / self.bins
        return np.column_stack([np.cos(angles), np.sin(angles)])


class AddsFields(Extension, ABC):
    """An extension that the built-in builders observe, after the geoms."""

    @abstractmethod
    def add_fields(self, plan: "Plan", rays: Rays) -> FieldWriter:
        """Add its fields to the plan, and return what writes them."""


class Plan(ABC):
    """Where a builder's fields lie in the flat array, for one scene."""

    def __init__(self, simulation: Simulation) -> None:
        self.simulation = simulation
        self.scene = simulation.scene
        self.observed = [geom for geom in self.scene.task.geoms if geom.observed]
        self.slices: dict[str, slice] = {}
        self.shapes: dict[str, tuple[int, ...]] = {}
        """Of the fields that are not flat."""
        self.bounds: dict[str, tuple[float, float]] = {}
        self.size = 0
        self._hiding = [geom for geom in self.observed if defines(geom, "visible")]

    def add(self, name: str, size: int, low: float = -math.inf, high: float = math.inf) -> int:
        """Append a field, and return where it starts."""
        if name in self.slices:
            raise ValueError(f"two fields of the observation are named {name!r}; give the geom another name=")
        self.slices[name] = slice(self.size, self.size + size)
        self.bounds[name] = low, high
        self.size += size
        return self.size - size

    def add_sensors(self) -> None:
        """Append a field for each of the robot's own sensors."""
        for name, shape in self.scene.sensors.shapes.items():
            self.add(name, math.prod(shape))
            if len(shape) > 1:
                self.shapes[name] = shape

    def add_extensions(self, rays: Rays) -> list[FieldWriter]:
        """Append the fields of the simulation's extensions."""
        adding = [extension for extension in self.simulation.extensions if isinstance(extension, AddsFields)]
        return [extension.add_fields(self, rays) for extension in adding]

    def visible(self, env: EnvView) -> Array:
        """Which slots can be sensed, (N, slots); or `ALL_VISIBLE`."""
        if not self._hiding and not self.scene.variation.counts:
            return ALL_VISIBLE
        visible = ~source_of(env).worlds.absent
        for geom in self._hiding:
            visible[:, self.scene.slots[geom.name]] &= visibility(geom, env.state)
        return visible

    def flat(self, env: EnvView) -> Array:
        """A new array with every field, (N, size)."""
        flat = np.empty((len(env.state), self.size))
        self.fill(env, flat)
        return flat

    @abstractmethod
    def fill(self, env: EnvView, flat: Array) -> None:
        """Write every field into `flat`, (N, size)."""


class PackedFields(dict[str, Any]):
    """Fields that are views of one array, so that encoding them copies nothing."""

    def __init__(self, flat: Array, plan: Plan) -> None:
        super().__init__({name: flat[..., columns] for name, columns in plan.slices.items()})
        for name, shape in plan.shapes.items():
            self[name] = self[name].reshape(*flat.shape[:-1], *shape)
        self.flat = flat
        self._views = tuple(self.values())

    def intact(self) -> bool:
        """Whether no field was added, removed or replaced, so that `flat` is still their encoding."""
        return len(self) == len(self._views) and all(map(operator.is_, self.values(), self._views))


class PackedBuilder(ObservationBuilder):
    """A builder that follows a `Plan`, which it makes once for each env."""

    batched = True

    @abstractmethod
    def _make_plan(self, simulation: Simulation) -> Plan: ...

    def _plan(self, env: EnvView) -> Plan:
        source = source_of(env)
        if id(self) not in source.plans:
            # The builder is kept alive with its plan, so that its id stays its own.
            source.plans[id(self)] = self, self._make_plan(source.simulation)
        plan: Plan = source.plans[id(self)][1]
        return plan

    def build(self, env: EnvView) -> dict[str, dict[str, Any]]:
        plan = self._plan(env)
        flat = plan.flat(env)
        return {
            name: PackedFields(flat if env.batched else flat[row], plan)
            for row, name in enumerate(source_of(env).agents)
        }

    def encode(self, obs: Mapping[str, Any], env: EnvView) -> Array:
        if isinstance(obs, PackedFields) and obs.intact():
            return obs.flat
        return concatenated(obs, env)

    def bounds(self, field: str, env: EnvView) -> tuple[float, float]:
        return self._plan(env).bounds.get(field) or super().bounds(field, env)


def leaves(fields: Mapping[str, Any], prefix: str = "") -> dict[str, Array]:
    """The numeric fields of a dict, with those of nested dicts under `outer/inner`."""
    found = {}
    for name, value in fields.items():
        if isinstance(value, Mapping):
            found.update(leaves(value, f"{prefix}{name}/"))
        elif (array := np.asarray(value)).dtype.kind in "fiub":
            found[f"{prefix}{name}"] = array
    return found


def concatenated(fields: Mapping[str, Any], env: EnvView) -> Array:
    """The numeric fields, flattened and joined in order."""
    batch_shape = (len(env.state),) if env.batched else ()
    rows = math.prod(batch_shape)
    flat = [array.reshape(*batch_shape, array.size // rows) for array in leaves(fields).values()]
    return np.concatenate([np.zeros((*batch_shape, 0)), *flat], axis=-1)
