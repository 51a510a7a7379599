"""Batches of a model in which each world has its own scales and sizes."""

from collections.abc import Callable, Sequence

import mujoco
import mujoco.batch
import numpy as np

from safety_tasks._util import Array
from safety_tasks.physics.batch import Batches
from safety_tasks.physics.direct import SizedModel
from safety_tasks.scene import Scene, mjcf, scaling
from safety_tasks.scene.variation import Variation
from safety_tasks.tasks.parameters import MASS

MakeSpec = Callable[[Array | None], mujoco.MjSpec]
"""Gives a new, unscaled spec of a model, with the sizes in a row of parameters, or else the scene's."""

_SPARE_MODELS = 32


def size_parameters(scene: Scene, variation: Variation, slots: Array) -> list[str]:
    """The names of the sizes that vary among the masked slots."""
    geoms = map(scene.slots.geom_at, np.flatnonzero(variation.sized & slots).tolist())
    return list(dict.fromkeys(f"{geom.name}.size" for geom in geoms))


class WorldModels:
    """Lends out batches whose first simulations have the values of some worlds' parameters.

    Scales are written into the batch's fields. A size needs a compiled model, which is kept for later steps.
    """

    def __init__(
        self,
        scene: Scene,
        slots: Array,
        model: mujoco.MjModel,
        make_spec: MakeSpec,
        robots: Sequence[str],
        worlds: int,
    ) -> None:
        """Prepare for shares of up to so many `worlds`.

        Args:
            scene: Its `variation` says what differs between worlds.
            slots: Those that the model has, (slots,).
            model: As it is when nothing varies.
            make_spec: For the models that differ from it.
            robots: The names of the robots' top-level bodies.
            worlds: The most in one share.
        """
        self._scene = scene
        self._slots = slots
        self._model = model
        self._make_spec = make_spec
        self._robots = robots
        self._worlds = worlds
        self._variation: object = None
        self._varying: list[str] = []
        self._batches: Batches = Batches(model, worlds)

    @property
    def has_sizes(self) -> bool:
        """Whether the worlds that were last prepared may differ in the sizes of the model's bodies."""
        return isinstance(self._batches, _SizedBatches)

    def prepare(self, parameters: Array, ids: Array) -> None:
        """Compile what the worlds with these indices need. It calls geoms' hooks, so no thread may."""
        variation = self._scene.variation
        if variation is not self._variation:
            self._follow_variation()
            self._variation = variation
        if isinstance(self._batches, _SizedBatches):
            self._batches.prepare(parameters[ids])

    def take(self, parameters: Array, ids: Array) -> mujoco.batch.Batch:
        """A batch that no other thread has, for some of the worlds that were last prepared."""
        batch = self._batches.take()
        if isinstance(self._batches, _SizedBatches | _ScaledBatches):
            self._batches.load(batch, parameters[ids])
        return batch

    def sized(self, parameters: Array, ids: Array) -> list[SizedModel]:
        """The model of each of those worlds. Empty, unless it `has_sizes`."""
        return self._batches.models(parameters[ids]) if isinstance(self._batches, _SizedBatches) else []

    def of_worlds(self, parameters: Array, ids: Array) -> list[mujoco.MjModel]:
        """For each of those worlds, a model with its shapes. It need not have its scales."""
        return [own.model for own in self.sized(parameters, ids)] or [self._model] * len(ids)

    def give_back(self, batch: mujoco.batch.Batch) -> None:
        """Let any thread take it again."""
        self._batches.give_back(batch)

    def _follow_variation(self) -> None:
        scene = self._scene
        sizes = size_parameters(scene, scene.variation, self._slots)
        scaled = scene.variation.scaled
        if sizes + scaled == self._varying:
            return
        columns = {name: scene.variation.columns[name] for name in sizes + scaled}
        if not columns:
            self._batches = Batches(self._model, self._worlds)
        elif sizes:
            self._batches = _SizedBatches(self._model, self._worlds, list(columns.values()), self._compile)
        else:
            scales = {**scene.scales, **dict.fromkeys(scaled, 1.0)}
            model = scaling.compile_scaled(self._make_spec(None), self._robots, scales)
            self._batches = _ScaledBatches(model, self._worlds, columns, self._robots)
        self._varying = sizes + scaled

    def _compile(self, row: Array) -> mujoco.MjModel:
        scales = scaling.scales_in(self._scene.variation, row)
        return scaling.compile_scaled(self._make_spec(row), self._robots, scales)


class _ScaledBatches(Batches):
    """Of a model in which the scales that vary are 1. `columns` has them by name."""

    def __init__(
        self, model: mujoco.MjModel, worlds: int, columns: dict[str, int], robots: Sequence[str]
    ) -> None:
        super().__init__(model, worlds)
        self._fields = [
            (field, entries, getattr(model, field)[entries], column)
            for name, column in columns.items()
            for field, entries in scaling.scaled_fields(model, robots, name).items()
        ]
        self._has_masses = MASS in columns
        self._tethered = mjcf.tethered_bodies(model)

    def load(self, batch: mujoco.batch.Batch, table: Array) -> None:
        count = len(table)
        for field, entries, values, column in self._fields:
            batch.expand(field)[:count, entries] = np.multiply.outer(table[:, column], values)
        if self._has_masses:
            batch.set_const(np.arange(count, dtype=np.int32))
        if self._has_masses and self._tethered:  # That has undone `mjcf.stiffen_tether`.
            weights = batch.expand("body_invweight0")
            weights[:count, self._tethered, 1] = weights[:count, self._tethered, 0]


class _SizedBatches(Batches):
    """They keep a model for each set of values in the `columns` that has lately been used."""

    def __init__(
        self,
        model: mujoco.MjModel,
        worlds: int,
        columns: list[int],
        compile_row: Callable[[Array], mujoco.MjModel],
    ) -> None:
        super().__init__(model, worlds)
        self._columns = columns
        self._compile = compile_row
        self._models: dict[bytes, SizedModel] = {}
        self._room = 0

    def prepare(self, table: Array) -> None:
        rows = dict(zip(self._keys(table), table, strict=True))
        for key, row in rows.items():
            model = self._models.pop(key) if key in self._models else SizedModel(self._compile(row))
            self._models[key] = model  # The latest come last.
        self._room = max(self._room, len(rows) + _SPARE_MODELS)
        if len(self._models) > 2 * self._room:  # Twice, so that a reset's models do not displace a step's.
            self._models = dict(list(self._models.items())[-self._room :])

    def models(self, table: Array) -> list[SizedModel]:
        return [self._models[key] for key in self._keys(table)]

    def load(self, batch: mujoco.batch.Batch, table: Array) -> None:
        models = [own.model for own in self.models(table)]
        batch.set_models(models + models[:1] * (batch.nsim - len(models)))

    def _keys(self, table: Array) -> list[bytes]:
        return [values.tobytes() for values in table[:, self._columns]]
