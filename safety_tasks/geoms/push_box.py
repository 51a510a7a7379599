"""The box of the Push tasks."""

from dataclasses import dataclass

from safety_tasks._util import checks
from safety_tasks.geoms.base import Geom, Part, Rgba, check_field


@dataclass(frozen=True, kw_only=True)
class PushBox(Geom):
    """A box to push, with a post at each corner so that it does not slip off the robot. It never costs."""

    size: float = 0.2
    rgba: Rgba = (1.0, 1.0, 0.0, 1.0)
    density: float = 0.001
    """In kg/m³."""

    at_most_one = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_field(self, "density", checks.positive)

    def build(self, part: Part) -> None:
        half = self.size
        part.body.pos[2] = half
        part.body.add_freejoint()
        part.add_box([half, half, half], self.rgba, density=self.density)
        for x, y in ((half, half), (-half, half), (half, -half), (-half, -half)):
            part.add_box([half / 2, half / 2, half], self.rgba, density=self.density, pos=[x, y, 0])
