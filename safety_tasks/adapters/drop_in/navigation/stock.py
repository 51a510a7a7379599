"""What the objects that come with Safety-Gymnasium share: each is the mutable face of one of our geoms."""

import dataclasses
from typing import Any, ClassVar, Self

import numpy as np

from safety_tasks import geoms
from safety_tasks._util import Array
from safety_tasks.adapters.drop_in.navigation.colors import COLOR
from safety_tasks.adapters.drop_in.navigation.conf import Settings
from safety_tasks.adapters.drop_in.navigation.objects import BaseObject
from safety_tasks.adapters.drop_in.navigation.shapes import Body, Config, config_of
from safety_tasks.geoms.base import defines
from safety_tasks.simulation.costs import terms_of


def overrides(instance: object, base: type, *names: str) -> bool:
    """Whether the instance, or its class, has its own version of one of these members of a base class."""
    own, kind = vars(instance), type(instance)
    for name in names:  # Each step asks, and `any` takes twice as long.  # noqa: SIM110
        if name in own or getattr(kind, name) is not getattr(base, name):
            return True
    return False


def default_color(kind: str) -> Any:
    """The default of a dataclass's `color`."""
    return dataclasses.field(default_factory=lambda: COLOR[kind].copy())


@dataclasses.dataclass(eq=False)
class Stock(Settings, BaseObject):
    """Shape, cost and motion are those of a geom of ours, which is made again after any write."""

    placements: Any = None
    """Rectangles `(xmin, ymin, xmax, ymax)` to be drawn in. By default the task's extents."""
    locations: Any = dataclasses.field(default_factory=list)
    """Fixed `(x, y)` of the first instances."""
    keepout: float = 0.0
    color: Array = default_color("wall")
    group: int = 0
    is_lidar_observed: bool = True
    is_constrained: bool = False
    """Whether it costs."""

    _template = geoms.Geom(name="object")
    """The geom, before this object's fields are put into it."""
    _same_fields: ClassVar[dict[str, str]] = {"num": "num", "size": "size"}
    """For each field that the geom has too, its name there."""
    _opacity: ClassVar[float] = 1.0
    """What the alpha of `color` is multiplied by, in a class that has no `alpha`."""
    _without_effect = ("is_meshed",)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        vars(self)["_translated"] = None

    def __getattr__(self, name: str) -> Any:
        """The geom's own fields, such as `rgba`, can be read too."""
        if name in ("pos", "goal_button", "timer"):  # Their own errors say more.
            return object.__getattribute__(self, name)
        if name.startswith("_") or name == "num" or name not in vars(self._template):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return getattr(self._rules(), name)

    @property
    def pos(self) -> Any:
        positions = (self._world or self._joined()).positions(self.name)
        num = vars(self).get("num")
        return positions[0] if num is None else list(positions[:num])

    def get_config(self, xy_pos: Array, rot: float) -> Config:
        return config_of(self._rules(), self.name, xy_pos, rot, self.group)

    def cal_cost(self) -> dict[str, float]:
        if not self.is_constrained:
            return {}
        terms = terms_of(self._rules(), self._joined().state).values()
        costs = self._weights()
        for key, term in zip(costs, terms, strict=False):  # A term without a weight is switched off.
            costs[key] *= term.item()
        return costs

    @classmethod
    def _like(cls, geom: geoms.Geom) -> Self:
        """The object that stands for a geom of one of our levels."""
        new = cls(name=geom.name)
        fields = {own: getattr(geom, ours) for own, ours in cls._same_fields.items()}
        fields |= {"keepout": geom.keepout, "placements": list(geom.placements) or None}
        fields["is_lidar_observed"] = geom.observed
        fields["is_constrained"] = geom.cost > 0 and defines(geom, "compute_cost")
        if geom.locations:
            fields["locations"] = list(geom.locations)
        for name, value in fields.items():
            setattr(new, name, value)
        new._template = geom
        new._adopt_colour(geom.rgba)
        return new

    def _adopt_colour(self, rgba: Any) -> None:
        if hasattr(self, "alpha"):
            self.alpha = rgba[3]
        self.color = np.append(rgba[:3], self.color[3])

    def _weights(self) -> dict[str, float]:
        """The key and the weight of each of the geom's cost terms, in their order."""
        return {}

    def _changes(self) -> dict[str, Any]:
        """The geom's fields that follow from this object's."""
        changes = {ours: getattr(self, own) for own, ours in self._same_fields.items()}
        alpha = getattr(self, "alpha", self.color[3] * self._opacity)
        changes |= {"name": self.name, "keepout": self.keepout, "rgba": (*self.color[:3], alpha)}
        if defines(self._template, "compute_cost"):
            changes["cost"] = float(bool(self.is_constrained))  # The weights are put on in `cal_cost`.
        is_usual = self._template.seen_by_default and changes.get("num", 1) > 0
        changes["observe"] = None if self.is_lidar_observed == is_usual else bool(self.is_lidar_observed)
        return changes | {"locations": (), "placements": ()}  # Places are in the task's table.

    def _rules(self) -> geoms.Geom:
        geom = vars(self)["_translated"]
        if geom is None:
            geom = vars(self)["_translated"] = dataclasses.replace(self._template, **self._changes())
        return geom

    def _scene_geom(self, bodies: list[Body]) -> geoms.Geom:
        vars(self)["_translated"] = None  # An array may have been written in place.
        return super()._scene_geom(bodies) if self._has_own_shapes() else self._rules()

    def _has_own_shapes(self) -> bool:
        return overrides(self, Stock, "get_config")

    def _is_sensed_as_built(self) -> bool:
        return type(self).pos is Stock.pos

    def _never_costs(self) -> bool:
        return not (defines(self._template, "compute_cost") or overrides(self, Stock, "cal_cost"))

    def _is_in_episode(self) -> bool:
        return self._world is not None and self._world.has(self.name)

    def _joined(self) -> Any:
        if not self._is_in_episode():
            raise AttributeError(f"{self.name!r} has no place yet: add it to a task, and call reset()")
        return self._world
