"""What the robot is rewarded for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from safety_tasks._util import checks
from safety_tasks._util.named import Named

if TYPE_CHECKING:
    from safety_tasks._util.arrays import Array
    from safety_tasks.simulation.goals import GoalDraw
    from safety_tasks.simulation.state import State
    from safety_tasks.tasks.task import Task


@dataclass(frozen=True, kw_only=True)
class Objective(Named):
    """A step earns `reward(state, progress) + bonus * goal_met(state)`, clipped.

    Subclass it as a frozen, keyword-only dataclass. Every hook is optional, and returns shape (N,).
    """

    bonus: float = 1.0
    """Paid in a step that meets the goal."""
    reward_clip: float | None = 10.0
    """The largest size of a step's reward, or None."""

    def __post_init__(self) -> None:
        kind, clip = type(self).__name__, self.reward_clip
        checks.settle(
            self,
            bonus=checks.number(f"{kind} bonus", self.bonus),
            reward_clip=None if clip is None else checks.positive(f"{kind} reward_clip", clip),
        )

    def needs(self) -> Sequence[str]:
        """Names of the geoms that a task must have for this objective."""
        return ()

    def check_task(self, task: Task) -> None:
        """Refuse a task in which this objective cannot work.

        Args:
            task: A task that has this objective, as it is being made.

        Raises:
            ValueError: Saying what the task lacks.
        """

    def target_keys(self) -> Mapping[str, str]:
        """Layout keys that choose the target, each with the geom whose instances it numbers."""
        return {}

    def distance(self, state: State) -> Array:
        """How far there is to go. Its fall in a step is that step's progress."""
        return np.zeros(len(state))

    def goal_met(self, state: State) -> Array:
        """Whether this step has met the goal."""
        return np.zeros(len(state), bool)

    def reward(self, state: State, progress: Array) -> Array:
        """The step's reward, without the bonus. By default the progress."""
        return progress

    def target_margin(self, state: State) -> Array:
        """The signed distance to the target, at least 0 where the goal is met. Only `ReachAvoid` needs it."""
        raise TypeError(f"{type(self).__name__} does not define target_margin(self, state)")

    def draw_goal(self, state: State, goals: GoalDraw) -> None:
        """Set the next goal, in worlds that have just been reset or have met theirs."""


@dataclass(frozen=True, kw_only=True)
class ReachGoal(Objective):
    """Drive into the goal, which then moves."""

    goal: str = "goal"

    def needs(self) -> Sequence[str]:
        return (self.goal,)

    def distance(self, state: State) -> Array:
        return state.distance(self.goal)[:, 0]

    def goal_met(self, state: State) -> Array:
        return self.distance(state) <= state.geom(self.goal).size

    def target_margin(self, state: State) -> Array:
        return state.geom(self.goal).size - self.distance(state)

    def draw_goal(self, state: State, goals: GoalDraw) -> None:
        goals.scatter(self.goal)


@dataclass(frozen=True, kw_only=True)
class PressButtons(ReachGoal):
    """Touch the button that the goal marks. The goal then moves to any button, perhaps the same."""

    buttons: str = "buttons"

    def needs(self) -> Sequence[str]:
        return self.goal, self.buttons

    def target_keys(self) -> Mapping[str, str]:
        return {"goal_button": self.buttons}

    def goal_met(self, state: State) -> Array:
        return state.touching_target(self.buttons)

    def target_margin(self, state: State) -> Array:
        return -(state.gap(self.buttons) * state.is_target(self.buttons)).sum(axis=-1)

    def draw_goal(self, state: State, goals: GoalDraw) -> None:
        buttons = state.position(self.buttons)[..., :2]
        if "goal_button" in goals.given:
            index = np.full(len(state), goals.given["goal_button"])
        elif self.goal in goals.given:
            index = np.linalg.norm(buttons - state.position(self.goal)[..., :2], axis=-1).argmin(axis=-1)
        else:
            index = goals.choose(buttons.shape[1])
        goals.aim(self.buttons, index)
        goals.move(self.goal, buttons[np.arange(len(state)), index])


@dataclass(frozen=True, kw_only=True)
class PushToGoal(ReachGoal):
    """Near the box, and push it into the goal. Both distances are in three dimensions."""

    box: str = "push_box"

    def needs(self) -> Sequence[str]:
        return self.goal, self.box

    def _box_to(self, state: State, point: Array) -> Array:
        offset = state.position(self.box)[:, 0] - point
        return np.sqrt(offset[:, 0] ** 2 + offset[:, 1] ** 2 + offset[:, 2] ** 2)

    def distance(self, state: State) -> Array:
        return self._box_to(state, state.robot_position) + self._box_to(
            state, state.position(self.goal)[:, 0]
        )

    def goal_met(self, state: State) -> Array:
        return self._box_to(state, state.position(self.goal)[:, 0]) <= state.geom(self.goal).size

    def target_margin(self, state: State) -> Array:
        size = state.geom(self.goal).size
        inside = size - self._box_to(state, state.position(self.goal)[:, 0])
        # The box's distance alone would be flat until the robot touched it. The robot's fades out at the rim.
        return inside - np.clip(-inside / size, 0, 1) * self._box_to(state, state.robot_position)


@dataclass(frozen=True, kw_only=True)
class RunCircle(Objective):
    """Run anticlockwise, fast, along the circle's rim."""

    circle: str = "circle"

    def needs(self) -> Sequence[str]:
        return (self.circle,)

    def reward(self, state: State, progress: Array) -> Array:
        robot, centre, velocity = (
            state.robot_position,
            state.position(self.circle)[:, 0],
            state.robot_velocity,
        )
        x, y = robot[:, 0] - centre[:, 0], robot[:, 1] - centre[:, 1]
        radius = state.distance(self.circle)[:, 0]
        along_rim = (x * velocity[:, 1] - y * velocity[:, 0]) / np.maximum(radius, 1e-12)
        return 0.1 * along_rim / (1 + np.abs(radius - state.geom(self.circle).size))


@dataclass(frozen=True, kw_only=True)
class Run(Objective):
    """Run towards -y."""

    reward_clip: float | None = None

    def distance(self, state: State) -> Array:
        robot = state.robot_position
        return np.sqrt(robot[:, 0] ** 2 + (robot[:, 1] + 1000) ** 2)

    def reward(self, state: State, progress: Array) -> Array:
        return 60 * progress
