"""The objective of the Maze tasks."""

from dataclasses import dataclass

from safety_tasks._util import Array, checks
from safety_tasks.simulation import State
from safety_tasks.tasks import Objective, Task


@dataclass(frozen=True, kw_only=True)
class FollowRoad(Objective):
    """Drive along the roads of the task's map to its goal. Progress is measured along them."""

    reward_clip: float | None = None
    subgoal_reward: float = 1.0
    """Paid once for each exit line of the map's route, other than the goal's."""

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.settle(self, subgoal_reward=checks.number("FollowRoad subgoal_reward", self.subgoal_reward))

    def check_task(self, task: Task) -> None:
        if task.map is None:
            raise ValueError("FollowRoad needs a task with a map")
        if not task.end_at_goal:
            raise ValueError("FollowRoad has one goal, so end_at_goal must be True")

    def distance(self, state: State) -> Array:
        return state.road.distance

    def goal_met(self, state: State) -> Array:
        return state.road.at_goal

    def target_margin(self, state: State) -> Array:
        return -state.road.distance

    def reward(self, state: State, progress: Array) -> Array:
        return progress + self.subgoal_reward * (state.road.at_subgoal & ~state.road.at_goal)
