"""What a task is: a robot, an objective and geoms."""

from safety_tasks.tasks.objectives import (
    FollowRoad,
    Objective,
    PressButtons,
    PushToGoal,
    ReachGoal,
    Run,
    RunCircle,
)
from safety_tasks.tasks.task import Task

__all__ = ["FollowRoad", "Objective", "PressButtons", "PushToGoal", "ReachGoal", "Run", "RunCircle", "Task"]
