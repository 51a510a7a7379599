"""Moving cubes to keep clear of."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from safety_tasks._util import Array, checks
from safety_tasks.geoms.base import Geom, Part, Rgba, check_field

if TYPE_CHECKING:
    from safety_tasks import State


@dataclass(frozen=True, kw_only=True)
class Gremlins(Geom):
    """Light cubes that hover clockwise round their places. Each one touched costs `cost`."""

    size: float = 0.1
    rgba: Rgba = (0.5, 0.0, 1.0, 1.0)
    density: float = 0.001
    """In kg/m³."""
    travel: float = 0.35
    """Radius of the orbit, in metres."""

    keepout_ratio = 4.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_field(self, "density", checks.positive)
        check_field(self, "travel", checks.number, minimum=0)

    def build(self, part: Part) -> None:
        part.body.pos[2] = self.size
        part.body.add_freejoint()
        part.add_box([self.size] * 3, self.rgba, density=self.density)

    def path(self, time: Array) -> tuple[ArrayLike, ArrayLike, ArrayLike]:
        return self.travel * np.sin(time), self.travel * np.cos(time), self.size

    def compute_cost(self, state: "State") -> Array:
        return self.cost * state.touching(self).sum(axis=-1)
