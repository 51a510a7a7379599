"""Gathering the signed distances to failure into `g`, and the one to the target into `l`."""

import functools
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import numpy as np

from safety_tasks._util import Array, numbers
from safety_tasks.geoms.base import Geom, can_cost, defines
from safety_tasks.physics.gaps import EPSILON
from safety_tasks.simulation import Extension, Outcome, Simulation, State, Step
from safety_tasks.simulation.costs import terms_of
from safety_tasks.simulation.worlds import RUNNING, TERMINATED, ArraySpec, Worlds
from safety_tasks.tasks import Objective

SAFETY, TARGET = "margin", "target_margin"
"""What `info` calls `g` and `l`."""

LARGEST_MARGIN = 5.0
"""Safety margins are clipped to this many metres either way, so they are finite with nothing to hit."""
DIVERGED_MARGIN = -1.0


def has_target(objective: Objective) -> bool:
    """Whether it has a goal to meet."""
    return type(objective).goal_met is not Objective.goal_met


def has_target_margin(objective: Objective) -> bool:
    """Whether it also measures the distance to that goal."""
    return has_target(objective) and not _inherits_only(type(objective), "target_margin", "goal_met")


def _inherits_only(cls: type, hook: str, rule: str) -> bool:
    """Whether a class has changed a rule since the hook that measures it was written."""
    owner = next(base for base in cls.__mro__ if hook in vars(base) or rule in vars(base))
    return hook not in vars(owner)


class Endings(NamedTuple):
    """What terminates an episode, beside the task's own rules."""

    on_breach: bool = False
    at_goal: bool = False
    resumable: bool = False
    """Whether a world may still be stepped after a breach, to watch what follows."""


class Margins(Extension):
    """Measures the margins after each step and reset. It is added last, by `add_extension`."""

    endings = Endings()
    is_exact: ClassVar[bool] = True

    def __init__(self, simulation: Simulation) -> None:
        super().__init__(simulation)
        scene = simulation.scene
        self._geoms = [geom for geom in scene.task.geoms if geom.num and can_cost(geom)]
        self._inheriting = []
        """The geoms that have changed their cost but not their margin. Each step checks that they agree."""
        self._unmeasured: list[Geom] = []
        for geom in self._geoms:
            slots = scene.slots[geom.name]
            if not (defines(geom, "margin") or scene.parts.solid[slots].all()):
                self._unmeasured.append(geom)
            # A movable geom may charge for its motion, which has no distance.
            elif _inherits_only(type(geom), "margin", "compute_cost") and not scene.parts.free[slots].any():
                self._inheriting.append(geom)
        if self.is_exact:
            self.check_measures_all()
        example = simulation.state_of(simulation.example)
        with np.errstate(all="ignore"):
            names = [name for name, _ in self._parts(simulation.example, example, None)]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two margins are named {twice[0]!r}; give the geom another name=")
        self._keys = [SAFETY, *(f"{SAFETY}_{name}" for name in names)]
        if self.is_exact and has_target_margin(scene.task.objective):
            self._keys.append(TARGET)

    def check_measures_all(self) -> None:
        """Raise ValueError if a geom can cost, but has no distance."""
        if self._unmeasured:
            raise _needs_margin(self._unmeasured[0], "can cost, but has no margin: it is not solid")

    def arrays(self) -> Mapping[str, ArraySpec]:
        return dict.fromkeys(self._keys, ArraySpec(saved=False))

    def after_reset(self, worlds: Worlds) -> None:
        state = self.simulation.state_of(worlds)
        with self.simulation.gaps.remembering():
            self._measure_safety(worlds, state, None)
            self._measure_target(worlds, state, self.simulation.ask_objective("goal_met", state))

    def add_to_outcome(self, step: Step) -> None:
        outcome = step.outcome
        with self.simulation.gaps.remembering():
            safety = self._measure_safety(step.worlds, step.state, step)
            self._measure_target(step.worlds, step.state, outcome.goal_met & ~outcome.diverged)
        safety[outcome.diverged] = DIVERGED_MARGIN
        if self.endings.on_breach:
            outcome.terminated |= step.live & (safety < 0)
        if self.endings.at_goal:
            outcome.terminated |= step.live & outcome.goal_met

    def after_step(self, step: Step) -> None:
        if self.endings.resumable:
            phase = step.worlds.phase
            phase[(step.worlds.arrays[SAFETY] < 0) & (phase == TERMINATED)] = RUNNING

    def info(self, worlds: Worlds, outcome: Outcome) -> Mapping[str, Array]:
        return {key: worlds.arrays[key] for key in self._keys}

    def _parts(self, worlds: Worlds, state: State, step: Step | None) -> list[tuple[str, Array]]:
        """The name and the margin of each thing that can cost."""
        parts = []
        for geom in self._geoms:
            margin = self._margin_of(geom, worlds, state)
            # A world that draws a cost of 0 is safe from it.
            if self.simulation.scene.variation.varies(geom):
                margin = np.where(state.geom(geom).cost > 0, margin, np.inf)
            parts.append((geom.name, margin))
        for extension in self.simulation.extensions:
            parts += extension.margins(state, step).items()
        lowest = self.simulation.scene.robot.min_height
        if lowest is not None:
            height = state.robot_position[:, 2] - lowest
            parts.append(("fall", np.where(height == 0, -EPSILON, height)))
        return parts

    def _margin_of(self, geom: Geom, worlds: Worlds, state: State) -> Array:
        if not defines(geom, "margin"):
            return self.simulation.gaps.least(geom, worlds.bodies, state.touching(geom))
        source = f"the result of {type(geom).__name__}.margin"
        values = numbers(source, state.geom(geom).margin(state), (len(state),), (len(state), geom.num))
        if values.dtype == bool:
            raise TypeError(f"{source} must be distances, got booleans")
        if values.ndim == 2 and self.simulation.scene.variation.counts:
            values = np.where(state.present(geom), values, np.inf)
        # Column by column, since NumPy reduces a short last axis slowly.
        return functools.reduce(np.minimum, values.T) if values.ndim == 2 else values

    def _measure_safety(self, worlds: Worlds, state: State, step: Step | None) -> Array:
        parts = dict(self._parts(worlds, state, step))
        safety = worlds.arrays[SAFETY]
        safety[:] = LARGEST_MARGIN
        for name, margin in parts.items():
            clipped = worlds.arrays[f"{SAFETY}_{name}"]
            np.minimum(np.maximum(margin, -LARGEST_MARGIN), LARGEST_MARGIN, out=clipped)
            np.minimum(safety, clipped, out=safety)
        if np.isnan(safety.sum()):
            broken = next(name for name, margin in parts.items() if np.isnan(margin).any())
            geom = self.simulation.scene.slots.geoms.get(broken)
            owner = type(geom).__name__ if geom else broken
            raise ValueError(f"the result of {owner}.margin must not be NaN")
        for geom in self._inheriting:
            for cost in terms_of(geom, state).values():
                if ((np.asarray(cost) > 0) & (parts[geom.name] > 0)).any():
                    raise _needs_margin(geom, "charges where the margin that it inherits is positive")
        return safety

    def _measure_target(self, worlds: Worlds, state: State, met: Array) -> None:
        if TARGET in worlds.arrays:
            target = self.simulation.ask_objective("target_margin", state)
            worlds.arrays[TARGET][:] = np.where(met, np.maximum(target, 0), np.minimum(target, -EPSILON))
            if not np.isfinite(worlds.arrays[TARGET].sum()):
                objective = type(self.simulation.task.objective).__name__
                raise ValueError(f"the result of {objective}.target_margin must be finite")


class RoughMargins(Margins):
    """Just `g`, for any task: a cost that has no distance is a breach in the step that it is charged in."""

    is_exact = False

    def _margin_of(self, geom: Geom, worlds: Worlds, state: State) -> Array:
        if geom in self._unmeasured:
            margin = np.full(len(state), np.inf)
        else:
            margin = super()._margin_of(geom, worlds, state)
        if geom in self._unmeasured or geom in self._inheriting:
            for cost in terms_of(geom, state).values():
                margin = np.where((np.asarray(cost) > 0) & (margin > 0), -EPSILON, margin)
        return margin


def _needs_margin(geom: Geom, problem: str) -> ValueError:
    advice = f"{type(geom).__name__} must define margin(self, state), its signed distance"
    return ValueError(f"{geom.name!r} {problem}, so {advice}")
