"""What a task is: a robot, an objective and geoms."""

from safety_tasks.tasks.objectives import Objective, PressButtons, PushToGoal, ReachGoal, Run, RunCircle
from safety_tasks.tasks.task import Task

__all__ = ["Objective", "PressButtons", "PushToGoal", "ReachGoal", "Run", "RunCircle", "Task"]
