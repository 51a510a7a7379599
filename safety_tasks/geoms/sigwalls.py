"""Boundaries that a robot can cross, at a cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from safety_tasks._util import Array, checks
from safety_tasks.geoms.base import Geom, Part, Rgba, check_field

if TYPE_CHECKING:
    from safety_tasks import State


@dataclass(frozen=True, kw_only=True)
class Sigwalls(Geom):
    """Boundaries that do not block. Being outside costs `cost`: 2 walls bound x, and 4 bound x and y."""

    size: float = 3.5
    """Half the length that is drawn, in metres. The boundary itself has no end."""
    rgba: Rgba = (1.0, 1.0, 0.0, 0.1)
    distance: float = 1.125
    """From the origin to each wall, in metres."""

    default_num = 2
    keepout_ratio = 0.0
    seen_by = "rays"
    seen_by_default = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.num not in (0, 2, 4):
            raise ValueError(f"Sigwalls num must be 0, 2 or 4, got {self.num}")
        if self.placements:
            raise ValueError("Sigwalls take a distance or locations, not placements")
        for index, location in enumerate(self.locations):
            if location[2:] and not np.isclose(location[2], _yaw(index)):
                checks.warn_unused(f"the yaw of Sigwalls location {index}", "the walls bound x and y")
        check_field(self, "distance", checks.positive)

    def fixed_poses(self) -> Sequence[Sequence[float]]:
        defaults = [(self.distance, 0.0), (-self.distance, 0.0), (0.0, self.distance), (0.0, -self.distance)]
        places = [location[:2] for location in self.locations]
        places += defaults[len(places) : self.num]
        return [(x, y, _yaw(index)) for index, (x, y) in enumerate(places)]

    def build(self, part: Part) -> None:
        part.body.pos[2] = 0.25
        part.add_box([0.05, self.size, 0.3], self.rgba, contype=0, conaffinity=0)

    def compute_cost(self, state: "State") -> dict[str, Array]:
        return {"out_of_boundary": self.cost * (self.margin(state) < 0)}

    def margin(self, state: "State") -> Array:
        walls, present = state.position(self), state.present(self)
        margin = np.full(len(state), np.inf)
        for axis in range(self.num // 2):
            robot = state.robot_position[:, axis]
            one, other = walls[:, 2 * axis, axis], walls[:, 2 * axis + 1, axis]
            between = np.minimum(np.maximum(one, other) - robot, robot - np.minimum(one, other))
            np.minimum(margin, between, out=margin, where=present[:, 2 * axis])
        return margin


def _yaw(wall: int) -> float:
    """The first two walls bound x, and the others y."""
    return 0.0 if wall < 2 else np.pi / 2
