from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import mujoco

from safety_tasks._util import checks
from safety_tasks.geoms.base import Geom, Part


@dataclass(frozen=True, kw_only=True)
class PushBox(Geom):
    """A box to push, with a post at each corner so that it does not slip off the robot. It never costs."""

    size: float = 0.2
    rgba: Sequence[float] = (1.0, 1.0, 0.0, 1.0)
    density: float = 0.001

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.count("PushBox num", self.num, maximum=1)
        checks.settle(self, density=checks.positive("PushBox density", self.density))

    def build(self, part: Part) -> None:
        h = self.size
        part.body.pos[2] = h
        part.body.add_freejoint()
        posts = [((x, y, 0), (h / 2, h / 2, h)) for y in (h, -h) for x in (h, -h)]
        for pos, size in [((0, 0, 0), (h, h, h)), *posts]:
            part.body.add_geom(
                type=mujoco.mjtGeom.mjGEOM_BOX, pos=pos, size=size, density=self.density, rgba=self.rgba
            )
