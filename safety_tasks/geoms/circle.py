"""The circle that a robot runs round."""

from collections.abc import Sequence
from dataclasses import dataclass

from safety_tasks.geoms.base import Geom, Part, Rgba


@dataclass(frozen=True, kw_only=True)
class Circle(Geom):
    """Marks a disc of radius `size`, at the origin unless it is given a place."""

    size: float = 1.5
    rgba: Rgba = (0.0, 1.0, 0.0, 0.1)

    keepout_ratio = 0.0
    at_most_one = True

    def fixed_poses(self) -> Sequence[Sequence[float]]:
        return self.locations if self.locations or self.placements else [(0.0, 0.0, 0.0)] * self.num

    def build(self, part: Part) -> None:
        part.body.pos[2] = 0.01
        part.add_disc(self.size, 0.01, self.rgba)
