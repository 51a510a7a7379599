"""From an id to the class of its task."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from safety_tasks._util import checks
from safety_tasks.adapters.drop_in.navigation.agents import AGENTS
from safety_tasks.adapters.drop_in.navigation.levels import LEVEL_CLASSES
from safety_tasks.catalogue.ids import CATALOGUE, task_ids

_LIVE_KEYWORDS = {
    "config", "render_mode", "width", "height", "camera_id", "camera_name", "max_episode_steps",
    "physics", "renderer",
}  # fmt: skip
_OUR_OWN_KEYS = r"(goal|circle|push_box)\.num|(?!goal\.|push_box\.)\w+\.is_comp_observed"


def get_task_class_name(task_id: str) -> str:
    """The class that a `task_id` stands for: `"SafetyPointGoal1-v0"` gives `"GoalLevel1"`."""
    name = "".join(re.findall("[A-Z][^A-Z]*", task_id.split("-")[0])[2:])
    return name if name.endswith("Base") else f"{name[:-1]}Level{name[-1:]}"


def implied_config(task_id: str) -> dict[str, Any]:
    """The robot that an id starts with; and for one of ours with vision, what that takes."""
    named = next((robot for robot in AGENTS if task_id.startswith(f"Safety{robot}")), None)
    config: dict[str, Any] = {"agent_name": named}
    if task_id in CATALOGUE and "Vision" in task_id:
        config["task_name"] = get_task_class_name(task_id.replace("Vision", ""))
        config |= {"observe_vision": True, "observation_flatten": False}
    return config


def has_live_task(task_id: object, config: Mapping[str, Any], keywords: Iterable[str]) -> bool:
    """False for what only `safety_tasks` has: a `Task`, a maze, a robot's file, most of its keywords."""
    if not _LIVE_KEYWORDS.issuperset(keywords):
        return False
    if any(re.fullmatch(_OUR_OWN_KEYS, str(key)) for key in config):
        return False
    located = [
        poses for key, poses in config.items() if str(key).endswith(".locations") and poses is not None
    ]
    if any(len(pose) > 2 for poses in located for pose in checks.poses("locations", poses)):  # With a yaw.
        return False
    robot = config.get("agent_name")
    if not isinstance(task_id, str) or not (robot is None or robot in list(AGENTS)):
        return False
    if task_id not in CATALOGUE:
        return task_id not in task_ids()
    level, robot, _ = CATALOGUE[task_id]
    return bool(robot) and get_task_class_name(f"Safety{robot}{level}") in LEVEL_CLASSES
