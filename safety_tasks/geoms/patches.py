from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import mujoco

from safety_tasks._util import checks
from safety_tasks.geoms.base import _DERIVED, Geom, Part
from safety_tasks.maps.kinds import Obstacle, ObstacleFactory, as_obstacle


@dataclass(frozen=True, kw_only=True)
class Patches(Geom):
    """Flat discs of an obstacle kind, which acts as on a map. `cost` scales the kind's penalties."""

    kind: str | ObstacleFactory | Obstacle | Mapping[str, Any] = "ice"
    """A name, a factory or an instance. The geom is named and coloured after it."""
    size: float = 0.35
    rgba: Sequence[float] = _DERIVED

    keepout_ratio: ClassVar[float] = 0.9

    def __post_init__(self) -> None:
        instance = as_obstacle(self.kind, "Patches kind")
        kind = instance.kind
        observe = kind.observe if instance.observe is None else instance.observe
        checks.settle(
            self,
            kind=instance,
            name=kind.key if self.name is None else self.name,
            rgba=[*(value / 255 for value in kind.color), 0.8] if self.rgba is None else self.rgba,
            observe=observe if self.observe is None else self.observe,
        )
        super().__post_init__()

    def _obstacle(self) -> Obstacle:
        return as_obstacle(self.kind, "Patches kind")

    def build(self, part: Part) -> None:
        part.body.pos[2] = 0.005
        part.body.add_geom(
            type=mujoco.mjtGeom.mjGEOM_CYLINDER,
            size=[self.size, 0.005, 0],
            contype=0,
            conaffinity=0,
            rgba=self.rgba,
        )
