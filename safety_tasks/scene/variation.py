"""What differs from world to world in a scene, given each world's row of parameters."""

from __future__ import annotations

import copy
import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from safety_tasks._util import Array, checks, read_only
from safety_tasks._util.per_world import PerWorld
from safety_tasks.geoms import Geom
from safety_tasks.scene.growth import Growth
from safety_tasks.scene.slots import Slots
from safety_tasks.tasks.parameters import SCALES, drawable, nominal_value

if TYPE_CHECKING:
    from safety_tasks.tasks import Task

PARKED = 1e9
"""The x and y in metres of an absent instance: so far off that hooks ignore it with no new code."""

Range = tuple[float, float]


class Variation:
    """It never changes: `widened` makes another. A `table` is `Bodies.parameters`, with a row for each world.

    Attributes:
        targets: The field of each parameter that could vary, by name.
        columns: The table's column for each of them.
        nominal: The row of a world that is just as the scene was built.
        ranges: The least and the greatest value of each parameter that does vary. Empty, if none does.
        growth: How shapes follow sizes. None, if no size varies.
        changes_geoms: Whether any field of a geom varies.
        scaled: Those of the `SCALES` that vary.
        sized: Which slots vary in size, (slots,).
        counts: Each geom whose `num` varies, with the name of that parameter.
        upright: The parameters that hooks get as (N, 1) instead of (N,), because only that has worked.
    """

    def __init__(
        self,
        task: Task,
        slots: Slots,
        ranges: Mapping[str, Range] | None = None,
        growth: Growth | None = None,
        upright: frozenset[str] = frozenset(),
    ) -> None:
        self._task = task
        self._slots = slots
        self.targets = drawable(task)
        self.columns = {name: column for column, name in enumerate(self.targets)}
        self.nominal = np.array([nominal_value(task, *item) for item in self.targets.items()], float)
        self.ranges = ranges = ranges or {}
        self.growth = growth
        self.upright = upright
        self._whole_numbers = {name for name, target in self.targets.items() if target.number_type is int}
        self.counts: list[tuple[Geom, str]] = []
        self._fields: dict[str, dict[str, str]] = {}
        """By the name of a geom and of its field, that of the parameter."""
        for name in ranges:
            owner, field = self.targets[name]
            if isinstance(owner, Geom) and field == "num":
                self.counts.append((owner, name))
            elif isinstance(owner, Geom):
                self._fields.setdefault(owner.name, {})[field] = name
        self.changes_geoms = bool(self.counts or self._fields)
        self.scaled = [name for name in SCALES if name in ranges]
        self.sized = slots.mask(geom for geom in task.geoms if f"{geom.name}.size" in ranges)
        size_columns = (self.columns.get(f"{geom.name}.size", 0) for geom in task.geoms)
        self._size_columns = slots.spread(0, size_columns)

    def widened(self, ranges: Mapping[str, Range], growth: Growth | None) -> Variation:
        """A copy in which these parameters vary too, or over these ranges instead."""
        return Variation(self._task, self._slots, {**self.ranges, **ranges}, growth, self.upright)

    def with_upright(self, name: str) -> Variation:
        """A copy in which this parameter is `upright`."""
        return Variation(self._task, self._slots, self.ranges, self.growth, self.upright | {name})

    def values(self, table: Array, name: str) -> Array:
        """One parameter in each world, (N,). It is a view, unless the parameter takes whole numbers."""
        values = read_only(table[:, self.columns[name]])
        return values.astype(np.int64) if name in self._whole_numbers else values

    def constants(self, row: Array) -> dict[str, Any]:
        """By name, what one world has for the parameters that vary."""
        return {name: self.values(row[None], name).item() for name in self.ranges}

    def varies(self, geom: Geom) -> bool:
        """Whether any of a geom's fields but `num` does."""
        return geom.name in self._fields

    def geom_in(self, geom: Geom, table: Array, *, flat: bool = False) -> Geom:
        """The geom to call hooks on. In a batch of several worlds, each field that varies is a `PerWorld`.

        Its `num` stays the number of its slots. With `flat`, no field is `upright`.
        """
        if geom.name not in self._fields:
            return geom
        fields = {}
        for field, name in self._fields[geom.name].items():
            values = self.values(table, name)
            fields[field] = values[:, None] if name in self.upright and not flat else values
        if "size" in fields:
            fields["keepout"] = self._keepout_of(geom, fields["size"])
        if len(table) == 1:
            return with_fields(geom, {field: values.item() for field, values in fields.items()})
        return with_fields(geom, {field: values.view(PerWorld) for field, values in fields.items()})

    def absent(self, table: Array) -> Array:
        """Which slots are beyond their geom's `num`, (N, slots)."""
        absent = np.zeros((len(table), len(self._slots)), bool)
        for geom, name in self.counts:
            absent[:, self._slots[geom.name]] = np.arange(geom.num) >= table[:, self.columns[name], None]
        return absent

    def sizes(self, table: Array) -> Array:
        """The `size` of each slot's geom, which the lines of `growth` take, (N, slots)."""
        return table[:, self._size_columns]

    def keepouts(self, table: Array) -> Array:
        """Of each slot, (N, slots). Only where there is a `growth`."""
        assert self.growth is not None
        keepouts = self.growth.keepout.at_zero[None].repeat(len(table), axis=0)
        for name, fields in self._fields.items():
            if "size" in fields and self.growth.keepout.slope[self._slots[name].start]:
                own = self._keepout_of(self._slots.geoms[name], self.values(table, fields["size"]))
                # Rounded just as a constant is. NumPy would now and then round the other way.
                keepouts[:, self._slots[name]] = np.array([round(each, 12) for each in own.tolist()])[:, None]
        return keepouts

    def _keepout_of(self, geom: Geom, sizes: Array) -> Array:
        assert self.growth is not None
        line, slot = self.growth.keepout, self._slots[geom.name].start
        return line.at_zero[slot] + line.slope[slot] * sizes


def with_fields(geom: Geom, fields: Mapping[str, Any]) -> Geom:
    """An unchecked copy with other values, and without what a `cached_property` has made of the old ones."""
    changed = copy.copy(geom)
    kind: type = type(geom)
    for name in _cached_properties(kind):
        vars(changed).pop(name, None)
    checks.settle(changed, **fields)
    return changed


@functools.lru_cache(256)
def _cached_properties(kind: type) -> list[str]:
    members = [item for base in kind.__mro__ for item in vars(base).items()]
    return [name for name, member in members if isinstance(member, functools.cached_property)]
