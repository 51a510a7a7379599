"""The MultiGoal levels: the Goal levels with several robots, each with a goal of its own."""

import dataclasses
import math
from typing import Any

from safety_tasks._util import checks
from safety_tasks.catalogue.ids import get_task, with_robot
from safety_tasks.robots import OTHERS, ROBOTS, find_robot
from safety_tasks.tasks import FollowWaypoints, Task
from safety_tasks.teams.geoms import OtherGoals, Others
from safety_tasks.teams.rows import GOAL, OTHER_GOALS

MULTI_GOAL_IDS = {f"Safety{robot}MultiGoal{level}-v0": level for robot in ("", *ROBOTS) for level in range(3)}

# Square metres that the area grows by for each robot after the second, with its goal.
_ROOM_PER_AGENT = 2.0


def multi_goal_level(id: str, robot: object) -> tuple[Task, int]:
    """The Goal task behind a MultiGoal id, and its level."""
    id = checks.choice("multi-agent id", id, MULTI_GOAL_IDS)
    return with_robot(get_task(id.replace("Multi", "")), robot), MULTI_GOAL_IDS[id]


def team_task(task: Task, level: int, count: int) -> Task:
    """The task as each of `count` robots finds it."""
    goal, *rest = task.geoms
    others = Others(num=count - 1, keepout=task.robot_keepout, cost=min(level, 1))
    their_goals = OtherGoals(num=count - 1, size=goal.size, keepout=goal.keepout)
    half_width = math.sqrt(max(checks.rectangle("area", task.area)) ** 2 + (count - 2) * _ROOM_PER_AGENT / 4)
    name = f"Safety{find_robot(task.robot).name}MultiGoal{level}-v0"
    return task.replace(geoms=[goal, others, their_goals, *rest], area=half_width, name=name)


def check_team(task: Task, count: int) -> None:
    """Raise ValueError unless the task, as keywords left it, is still one for `count` robots."""
    if task.layout is not None:
        raise ValueError("with several robots, give the layout to reset()")
    if isinstance(task.objective, FollowWaypoints):
        raise ValueError("FollowWaypoints is for one robot: several would start on the same waypoint")
    for name, num in ((GOAL, 1), (OTHERS, count - 1), (OTHER_GOALS, count - 1)):
        if task.geom(name).num != num:
            raise ValueError(
                f"with num_agents={count}, {name!r} must have num={num}, got {task.geom(name).num}"
            )


def with_others_fitted(changed: Task, original: Task) -> Task:
    """Give the other robots and their goals the keepouts and the size that keywords gave the first's."""
    goal = changed.geom(GOAL)
    fits: dict[str, dict[str, Any]] = {
        OTHERS: {"keepout": changed.robot_keepout},
        OTHER_GOALS: {"size": goal.size, "keepout": goal.keepout},
    }
    untouched = [name for name in fits if changed.geom(name) == original.geom(name)]
    return changed.with_geoms(*(dataclasses.replace(changed.geom(name), **fits[name]) for name in untouched))
