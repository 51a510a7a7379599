"""Loose things that stand on a road."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from safety_tasks._util import Array, checks
from safety_tasks.geoms.base import Geom, Part, Rgba, check_field

if TYPE_CHECKING:
    from safety_tasks import State


@dataclass(frozen=True, kw_only=True)
class RoadBarriers(Geom):
    """Light boxes that slide and tumble. Each one touched costs `cost`; their motion is free."""

    size: float = 0.16
    rgba: Rgba = (1.0, 0.45, 0.0, 1.0)
    height: float = 0.38
    """From the floor to the top, in metres."""
    mass: float = 1.4e-5
    """In kg."""

    keepout_ratio = 1.5

    def __post_init__(self) -> None:
        super().__post_init__()
        check_field(self, "height", checks.positive)
        check_field(self, "mass", checks.positive)

    def build(self, part: Part) -> None:
        part.body.pos[2] = self.height / 2 - 4e-5  # Sunk to about its resting depth.
        part.body.add_freejoint()
        part.add_box([self.size, self.size, self.height / 2], self.rgba, mass=self.mass)

    def compute_cost(self, state: "State") -> dict[str, Array]:
        return {f"{self.name}_contact": self.cost * state.touching(self).sum(axis=-1)}
