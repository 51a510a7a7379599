from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import mujoco
import numpy as np

from safety_tasks._util import checks
from safety_tasks.geoms.base import Geom, Part

if TYPE_CHECKING:
    from safety_tasks._util.arrays import Array
    from safety_tasks.simulation.random import WorldRandom
    from safety_tasks.simulation.state import State


@dataclass(frozen=True, kw_only=True)
class Buttons(Geom):
    """Solid spheres. Each one touched costs `cost`, other than the goal button.

    A press on the goal button starts a timer. Until it runs out, no button is visible or costs anything.
    """

    size: float = 0.1
    rgba: Sequence[float] = (1.0, 0.5, 0.0, 1.0)
    delay: int = 10
    """Steps that the timer runs after a press."""
    initial_timer: int = 0

    default_num: ClassVar[int] = 4
    keepout_ratio: ClassVar[float] = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.settle(
            self,
            delay=checks.count("Buttons delay", self.delay),
            initial_timer=checks.count("Buttons initial_timer", self.initial_timer),
        )

    def build(self, part: Part) -> None:
        part.body.pos[2] = self.size
        part.body.add_geom(type=mujoco.mjtGeom.mjGEOM_SPHERE, size=[self.size, 0, 0], rgba=self.rgba)

    def reset(self, state: State, rng: WorldRandom) -> dict[str, Array]:
        return {"timer": np.full(len(state), self.initial_timer)}

    def update(self, state: State, rng: WorldRandom) -> dict[str, Array]:
        pressed = state.touching_target(self)
        return {"timer": np.where(pressed, self.delay, np.maximum(state.memory(self)["timer"] - 1, 0))}

    def visible(self, state: State) -> Array:
        return state.memory(self)["timer"] == 0

    def compute_cost(self, state: State) -> Array:
        wrong = state.touching(self).sum(axis=-1) - state.touching_target(self)
        return self.cost * wrong * (state.memory(self)["timer"] == 0)

    def margin(self, state: State) -> Array:
        costly = ~state.is_target(self) & (state.memory(self)["timer"] == 0)[:, None]
        return np.where(costly, state.gap(self), np.inf)
