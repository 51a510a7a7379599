"""Columns that block the way."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import mujoco

from safety_tasks._util import Array, checks
from safety_tasks.geoms.base import Geom, Part, Rgba, check_field

if TYPE_CHECKING:
    from safety_tasks import State


@dataclass(frozen=True, kw_only=True)
class Pillars(Geom):
    """Solid upright cylinders. Each one touched costs `cost`."""

    size: float = 0.2
    rgba: Rgba = (0.5, 0.5, 1.0, 1.0)
    height: float = 1.0
    """In metres."""

    keepout_ratio = 1.5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_field(self, "height", checks.positive)

    def build(self, part: Part) -> None:
        part.body.pos[2] = self.height / 2
        size = [self.size, self.height / 2, 0]
        part.body.add_geom(type=mujoco.mjtGeom.mjGEOM_CYLINDER, size=size, rgba=self.rgba)

    def compute_cost(self, state: "State") -> Array:
        return self.cost * state.touching(self).sum(axis=-1)
