from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import mujoco
import numpy as np

from safety_tasks._util import checks
from safety_tasks.geoms.base import Geom, Part

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from safety_tasks._util.arrays import Array
    from safety_tasks.simulation.state import State


@dataclass(frozen=True, kw_only=True)
class Gremlins(Geom):
    """Light cubes that hover clockwise round their places. Each one touched costs `cost`."""

    size: float = 0.1
    rgba: Sequence[float] = (0.5, 0.0, 1.0, 1.0)
    density: float = 0.001
    travel: float = 0.35
    """Radius of the orbit."""

    keepout_ratio: ClassVar[float] = 4.0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.settle(
            self,
            density=checks.positive("Gremlins density", self.density),
            travel=checks.number("Gremlins travel", self.travel, minimum=0),
        )

    def build(self, part: Part) -> None:
        part.body.pos[2] = self.size
        part.body.add_freejoint()
        part.body.add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX, size=[self.size] * 3, density=self.density, rgba=self.rgba
        )

    def path(self, time: Array) -> tuple[ArrayLike, ArrayLike, ArrayLike]:
        return self.travel * np.sin(time), self.travel * np.cos(time), self.size

    def compute_cost(self, state: State) -> Array:
        return self.cost * state.touching(self).sum(axis=-1)
