"""What a task is: a robot, an objective and geoms."""

from typing import TYPE_CHECKING

from safety_tasks.tasks.objectives import Objective, PressButtons, PushToGoal, ReachGoal, Run, RunCircle
from safety_tasks.tasks.task import Task
from safety_tasks.tasks.waypoints import FollowWaypoints

if TYPE_CHECKING:  # Defined in a higher layer; `_old_names` puts it here.
    from safety_tasks.mazes import FollowRoad as FollowRoad

__all__ = [
    "FollowWaypoints",
    "Objective",
    "PressButtons",
    "PushToGoal",
    "ReachGoal",
    "Run",
    "RunCircle",
    "Task",
]
