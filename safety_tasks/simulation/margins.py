"""Gathering the signed distances to failure into `g`, and the one to the target into `l`."""

import numpy as np

from safety_tasks._util.arrays import Array, numbers
from safety_tasks.geoms.base import Geom, can_cost, defines
from safety_tasks.simulation.costs import terms_of
from safety_tasks.simulation.gaps import HAIR
from safety_tasks.simulation.obstacles import Obstacles
from safety_tasks.simulation.scene import Scene
from safety_tasks.simulation.state import State
from safety_tasks.tasks.objectives import Objective

SAFETY, TARGET = "margin", "target_margin"
"""What `info` calls `g` and `l`."""

FARTHEST = 5.0
"""Safety margins are clipped to this many metres either way, so they are finite with nothing to hit."""
DIVERGED_MARGIN = -1.0


def has_target(objective: Objective) -> bool:
    return type(objective).goal_met is not Objective.goal_met


def has_target_margin(objective: Objective) -> bool:
    return has_target(objective) and not _inherits_only(type(objective), "target_margin", "goal_met")


def _inherits_only(cls: type, hook: str, rule: str) -> bool:
    """Whether a class has changed a rule since the hook that measures it was written."""
    owner = next(base for base in cls.__mro__ if hook in vars(base) or rule in vars(base))
    return hook not in vars(owner)


class Margins:
    """The margins of every world after its last step or reset, as a table with a row for each key."""

    def __init__(self, scene: Scene, obstacles: Obstacles | None, example: State, count: int) -> None:
        self._scene, self._obstacles, self._objective = scene, obstacles, scene.task.objective
        self._geoms = [geom for geom in scene.task.geoms if geom.num and can_cost(geom)]
        for geom in self._geoms:
            if not (defines(geom, "margin") or scene.solid[scene.slots[geom.name]].all()):
                raise ValueError(
                    f"{geom.name!r} can cost, but has no margin: it is not solid, so "
                    f"{type(geom).__name__} must define margin(self, state), its signed distance"
                )
        # A movable geom may charge for its motion, which has no distance.
        self._unproven = [
            index
            for index, geom in enumerate(self._geoms)
            if _inherits_only(type(geom), "margin", "compute_cost")
            and not scene.parts.free[scene.slots[geom.name]].any()
        ]
        names = [geom.name for geom in self._geoms] + (obstacles.charging if obstacles else [])
        names += ["fall"] * (scene.robot.min_height is not None)
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two margins are named {twice[0]!r}; give the geom another name=")
        self._parts, self._aims = slice(1, 1 + len(names)), has_target_margin(self._objective)
        self.keys = [SAFETY, *(f"{SAFETY}_{name}" for name in names), *[TARGET] * self._aims]
        self.table = np.zeros((len(self.keys), count))
        with np.errstate(all="ignore"):
            for geom in self._geoms:
                _margin_of(geom, example)

    def measure(self, state: State, met: Array, diverged: Array | None = None) -> Array:
        """A table for these worlds: the simulation's own after a step, or, without `diverged`, fresh ones."""
        rows = [_margin_of(geom, state) for geom in self._geoms]
        for index in self._unproven:
            geom = self._geoms[index]
            if any(
                ((cost > 0) & (rows[index] > 0)).any()
                for cost in map(np.asarray, terms_of(geom, state).values())
            ):
                raise ValueError(
                    f"{geom.name!r} charges where the margin that it inherits is positive: "
                    f"{type(geom).__name__} must define margin(self, state), its signed distance"
                )
        if self._obstacles:
            rows += self._obstacles.margins(state, stepped=diverged is not None)
        if (lowest := self._scene.robot.min_height) is not None:
            height = state.robot_position[:, 2] - lowest
            rows.append(np.where(height == 0, -HAIR, height))
        table = np.empty((len(self.keys), len(state)))
        for row, values in enumerate(rows, 1):
            np.minimum(np.maximum(values, -FARTHEST), FARTHEST, out=table[row])
        table[0] = table[self._parts].min(axis=0, initial=FARTHEST)
        if np.isnan(table[0].sum()):
            broken = next(
                geom for geom, values in zip(self._geoms, rows, strict=False) if np.isnan(values).any()
            )
            raise ValueError(f"the result of {type(broken).__name__}.margin must not be NaN")
        if diverged is not None and np.count_nonzero(diverged):
            table[0, diverged], met = DIVERGED_MARGIN, met & ~diverged
        if self._aims:
            source = f"the result of {type(self._objective).__name__}.target_margin"
            target = numbers(source, self._objective.target_margin(state), (len(state),))
            table[-1] = np.where(met, np.maximum(target, 0), np.minimum(target, -HAIR))
            if not np.isfinite(table[-1].sum()):
                raise ValueError(f"{source} must be finite")
        return table


def _margin_of(geom: Geom, state: State) -> Array:
    source, count = f"the result of {type(geom).__name__}.margin", len(state)
    values = numbers(source, geom.margin(state), (count,), (count, geom.num))
    if values.dtype == bool:
        raise TypeError(f"{source} must be distances, got booleans")
    return values.min(axis=-1) if values.ndim == 2 else values
