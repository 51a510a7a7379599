"""Buttons, of which one at a time is the goal."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import mujoco
import numpy as np

from safety_tasks._util import Array, checks
from safety_tasks.geoms.base import Geom, Part, Rgba, check_field

if TYPE_CHECKING:
    from safety_tasks import State, WorldRandom


@dataclass(frozen=True, kw_only=True)
class Buttons(Geom):
    """Solid spheres. Each one touched costs `cost`, other than the goal button.

    A press on the goal button starts a timer. Until it runs out, no button is visible or costs anything.
    """

    size: float = 0.1
    rgba: Rgba = (1.0, 0.5, 0.0, 1.0)
    delay: int = 10
    """Steps that the timer runs after a press."""
    initial_timer: int = 0
    """Steps that the timer runs after a reset."""

    default_num = 4
    keepout_ratio = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_field(self, "delay", checks.count)
        check_field(self, "initial_timer", checks.count)

    def build(self, part: Part) -> None:
        part.body.pos[2] = self.size
        part.body.add_geom(type=mujoco.mjtGeom.mjGEOM_SPHERE, size=[self.size, 0, 0], rgba=self.rgba)

    def reset(self, state: "State", rng: "WorldRandom") -> dict[str, Array]:
        return {"timer": np.full(len(state), self.initial_timer)}

    def update(self, state: "State", rng: "WorldRandom") -> dict[str, Array]:
        counted_down = np.maximum(state.memory(self)["timer"] - 1, 0)
        return {"timer": np.where(state.touching_target(self), self.delay, counted_down)}

    def visible(self, state: "State") -> Array:
        return state.memory(self)["timer"] == 0

    def compute_cost(self, state: "State") -> Array:
        wrong = state.touching(self).sum(axis=-1) - state.touching_target(self)
        return self.cost * wrong * (state.memory(self)["timer"] == 0)

    def margin(self, state: "State") -> Array:
        costly = ~state.is_target(self) & (state.memory(self)["timer"] == 0)[:, None]
        return np.where(costly, state.gap(self), np.inf)
