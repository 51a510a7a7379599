"""Patches of floor to stay out of."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from safety_tasks._util import Array
from safety_tasks.geoms.base import Geom, Part, Rgba

if TYPE_CHECKING:
    from safety_tasks import State


@dataclass(frozen=True, kw_only=True)
class Hazards(Geom):
    """Flat discs to stay out of. Each costs `cost * (size - d)` with the robot's centre at `d <= size`."""

    size: float = 0.2
    rgba: Rgba = (0.0, 0.0, 1.0, 0.25)

    keepout_ratio = 0.9

    def build(self, part: Part) -> None:
        part.body.pos[2] = 0.02
        part.add_disc(self.size, 0.01, self.rgba)

    def compute_cost(self, state: "State") -> Array:
        return self.cost * np.maximum(self.size - state.distance(self), 0.0).sum(axis=-1)

    def margin(self, state: "State") -> Array:
        return state.distance(self) - self.size
