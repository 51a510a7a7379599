"""What the objects that come with Safety-Gymnasium share: each is the mutable face of one of our geoms."""

import dataclasses
from typing import Any, ClassVar, Self

import numpy as np

from safety_tasks import geoms
from safety_tasks._util import Array
from safety_tasks.adapters.drop_in.navigation.colors import COLOR
from safety_tasks.adapters.drop_in.navigation.conf import Settings
from safety_tasks.adapters.drop_in.navigation.objects import BaseObject
from safety_tasks.adapters.drop_in.navigation.shapes import Body, Config, shape_configs
from safety_tasks.geoms.base import defines
from safety_tasks.simulation.costs import terms_of

_NO_SIZE = 1e-9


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

    _native_template = geoms.Geom(name="object")
    """The geom, before this object's fields are put into it."""
    _same_fields: ClassVar[dict[str, str]] = {"num": "num", "size": "size"}
    """For each field that the geom has too, its name there."""
    _alpha_factor: ClassVar[float] = 1.0
    """What the alpha of `color` is multiplied by, in a class that has no `alpha`."""
    _without_effect = ("is_meshed",)
    _takes_tags = True

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        vars(self)["_cached_geom"] = None

    def __getattr__(self, name: str) -> Any:
        """The geom's own fields, such as `rgba`, can be read too."""
        if name in ("pos", "goal_button", "timer"):  # Their own errors say more.
            return object.__getattribute__(self, name)
        if name.startswith("_") or name == "num" or not hasattr(self._native_template, name):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return getattr(self._native_geom(), name)

    @property
    def pos(self) -> Any:
        positions = (self._native_world or self._running_world()).positions(self.name)
        num = vars(self).get("num")
        return positions[0] if num is None else list(positions[:num])

    def get_config(self, xy_pos: Array, rot: float) -> Config:
        geom = self._native_geom()
        if poses := geom.fixed_poses():  # Such as a boundary's, whose yaw is never drawn.
            nearest = np.linalg.norm(np.array(poses)[:, :2] - xy_pos, axis=1).argmin()
            rot = poses[nearest][2]
        first, *_ = shape_configs(geom, self.group)
        return first | {"name": self.name, "pos": np.append(xy_pos, first["pos"][2]), "rot": rot}

    def cal_cost(self) -> dict[str, float]:
        if not self.is_constrained:
            return {}
        terms = terms_of(self._native_geom(), self._running_world().state).values()
        costs = self._term_weights()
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
        new._native_template = geom
        new._adopt_colour(geom.rgba)
        return new

    def _adopt_colour(self, rgba: Any) -> None:
        if hasattr(self, "alpha"):
            self.alpha = rgba[3]
        self.color = np.append(rgba[:3], self.color[3])

    def _term_weights(self) -> dict[str, float]:
        """The key and the weight of each of the geom's cost terms, in their order."""
        return {}

    def _native_fields(self) -> dict[str, Any]:
        """The geom's fields that follow from this object's."""
        changes = {ours: getattr(self, own) for own, ours in self._same_fields.items()}
        if changes.get("size") == 0:  # As scripts switch one off.
            changes["size"] = _NO_SIZE
        alpha = getattr(self, "alpha", self.color[3] * self._alpha_factor)
        changes |= {"name": self.name, "keepout": self.keepout, "rgba": (*self.color[:3], alpha)}
        if defines(self._native_template, "compute_cost"):
            changes["cost"] = float(bool(self.is_constrained))  # The weights are put on in `cal_cost`.
        is_usual = self._native_template.seen_by_default and changes.get("num", 1) > 0
        changes["observe"] = None if self.is_lidar_observed == is_usual else bool(self.is_lidar_observed)
        return changes | {"locations": (), "placements": ()}  # Places are in the task's table.

    def _native_geom(self) -> geoms.Geom:
        geom = vars(self)["_cached_geom"]
        if geom is None:
            geom = vars(self)["_cached_geom"] = dataclasses.replace(
                self._native_template, **self._native_fields()
            )
        return geom

    def _scene_geom(self, bodies: list[Body]) -> geoms.Geom:
        vars(self)["_cached_geom"] = None  # An array may have been written in place.
        return super()._scene_geom(bodies) if self._has_own_shapes() else self._native_geom()

    def _has_own_shapes(self) -> bool:
        return overrides(self, Stock, "get_config")

    def _is_sensed_as_built(self) -> bool:
        return type(self).pos is Stock.pos

    def _never_costs(self) -> bool:
        return not (defines(self._native_template, "compute_cost") or overrides(self, Stock, "cal_cost"))

    def _is_in_episode(self) -> bool:
        return self._native_world is not None and self._native_world.has(self.name)

    def _running_world(self) -> Any:
        if not self._is_in_episode():
            raise AttributeError(f"{self.name!r} has no place yet: add it to a task, and call reset()")
        return self._native_world
