"""The place to go to."""

from dataclasses import dataclass

from safety_tasks.geoms.base import Geom, Part, Rgba


@dataclass(frozen=True, kw_only=True)
class Goal(Geom):
    """Marks where to go. The objective rewards nearing it, pays a bonus within `size`, and moves it."""

    size: float = 0.3
    rgba: Rgba = (0.0, 1.0, 0.0, 0.25)

    at_most_one = True

    def build(self, part: Part) -> None:
        part.body.pos[2] = self.size / 2 + 0.01
        part.add_disc(self.size, self.size / 2, self.rgba)
