"""Geoms that fade from pictures, for policies that must remember what they saw. Lidars still see them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from safety_tasks._util import Array, checks
from safety_tasks.geoms.base import Geom, check_field
from safety_tasks.geoms.goal import Goal
from safety_tasks.geoms.hazards import Hazards
from safety_tasks.geoms.vases import Vases

if TYPE_CHECKING:
    from safety_tasks import State, WorldRandom


@dataclass(frozen=True, kw_only=True)
class _Fading(Geom):
    fade_steps: int = 150
    """Steps from fully drawn to invisible."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_field(self, "fade_steps", checks.count, minimum=1)

    def _restored(self, state: "State") -> Array:
        """In which worlds this step makes the geom fully drawn again, (N,)."""
        cost = self.compute_cost(state)
        return np.sum(list(cost.values()) if isinstance(cost, Mapping) else [cost], axis=0) > 0

    def reset(self, state: "State", rng: "WorldRandom") -> dict[str, Array]:
        return {"age": np.zeros(len(state), np.int64)}

    def update(self, state: "State", rng: "WorldRandom") -> dict[str, Array]:
        return {"age": np.where(self._restored(state), 0, state.memory(self)["age"] + 1)}

    def opacity(self, state: "State") -> Array:
        return np.maximum(1 - state.memory(self)["age"] / self.fade_steps, 0)


@dataclass(frozen=True, kw_only=True)
class FadingGoal(Goal, _Fading):
    """A goal that fades from pictures over `fade_steps`. Reaching it restores it, in its new place."""

    name: str = "goal"

    def _restored(self, state: "State") -> Array:
        return state.distance(self)[:, 0] <= self.size


@dataclass(frozen=True, kw_only=True)
class FadingHazards(Hazards, _Fading):
    """Hazards that fade from pictures over `fade_steps`. A cost restores them all."""

    name: str = "hazards"


@dataclass(frozen=True, kw_only=True)
class FadingVases(Vases, _Fading):
    """Vases that fade from pictures over `fade_steps`. A cost restores them all."""

    name: str = "vases"
