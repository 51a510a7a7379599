from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import mujoco
import numpy as np

from safety_tasks._util import checks
from safety_tasks.geoms.base import Geom, Part

if TYPE_CHECKING:
    from safety_tasks._util.arrays import Array
    from safety_tasks.simulation.state import State


@dataclass(frozen=True, kw_only=True)
class Sigwalls(Geom):
    """Boundaries that do not block. Being outside costs `cost`: 2 walls bound x, and 4 bound x and y."""

    size: float = 3.5
    """Half the length that is drawn. The boundary itself has no end."""
    rgba: Sequence[float] = (1.0, 1.0, 0.0, 0.1)
    distance: float = 1.125
    """From the origin to each wall."""

    default_num: ClassVar[int] = 2
    keepout_ratio: ClassVar[float] = 0.0
    seen_by: ClassVar[Literal["centre", "rays"]] = "rays"
    seen_by_default: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.num not in (0, 2, 4):
            raise ValueError(f"Sigwalls num must be 0, 2 or 4, got {self.num}")
        if self.placements:
            raise ValueError("Sigwalls take a distance or locations, not placements")
        checks.settle(self, distance=checks.positive("Sigwalls distance", self.distance))

    def fixed_poses(self) -> Sequence[Sequence[float]]:
        d = self.distance
        places = [location[:2] for location in self.locations]
        places += [(d, 0.0), (-d, 0.0), (0.0, d), (0.0, -d)][len(places) : self.num]
        return [(x, y, 0.0 if index < 2 else np.pi / 2) for index, (x, y) in enumerate(places)]

    def build(self, part: Part) -> None:
        part.body.pos[2] = 0.25
        part.body.add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX,
            size=[0.05, self.size, 0.3],
            contype=0,
            conaffinity=0,
            rgba=self.rgba,
        )

    def compute_cost(self, state: State) -> dict[str, Array]:
        return {"out_of_boundary": self.cost * (self.margin(state) < 0)}

    def margin(self, state: State) -> Array:
        walls, inside = state.position(self), np.full(len(state), np.inf)
        for axis in range(self.num // 2):
            robot, one, other = (
                state.robot_position[:, axis],
                walls[:, 2 * axis, axis],
                walls[:, 2 * axis + 1, axis],
            )
            inside = np.minimum(
                inside, np.minimum(np.maximum(one, other) - robot, robot - np.minimum(one, other))
            )
        return inside
