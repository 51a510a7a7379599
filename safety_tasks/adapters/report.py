"""A step's results as Safety-Gymnasium words them, for a batch of any size."""

from typing import Any

import numpy as np

from safety_tasks._util.arrays import Array
from safety_tasks.adapters.config import Configured, configure
from safety_tasks.envs.gymnasium_base import GymnasiumBase
from safety_tasks.envs.options import parse_keywords
from safety_tasks.errors import LayoutError
from safety_tasks.geoms import Buttons
from safety_tasks.tasks.task import Task

MAP_KEYS = ("is_success", "subgoals_reached", "flat_tire")
"""Safety-Gymnasium has no maps, so these pass through as they are."""


def prepare(task: str | Task, config: Any, keywords: dict[str, Any]) -> tuple[Configured, dict[str, Any]]:
    """What `config` and the task's keywords make of a task, and the keywords left for the environment."""
    task, options = parse_keywords(task, keywords, "config")
    configured = configure(task, config)
    defaults = configured.keywords | {"flatten": configured.flatten}
    if options.camera_id is None:
        defaults["camera_name"] = "track" if options.render_mode == "human" else "vision"
    return configured, defaults | {
        key: value for key, value in keywords.items() if key in vars(options) and value is not None
    }


class Reporter:
    def __init__(self, env: GymnasiumBase, configured: Configured) -> None:
        self._env, self._configured, self._terms = env, configured, env.cost_names
        self._buttons = [
            geom.name
            for geom in env.task.geoms
            if isinstance(geom, Buttons) and f"cost_{geom.name}" in self._terms
        ]

    def before_step(self) -> dict[str, Array]:
        """The terms whose keys some worlds' infos will lack, each with the worlds that have it."""
        return {f"cost_{name}": self._env.state.memory(name)["timer"] == 0 for name in self._buttons}

    def costs(self, info: dict[str, Any]) -> dict[str, Any]:
        return their_costs(self._env.task, self._terms, info)

    def reward(self, reward: Any, terminated: Any, info: dict[str, Any]) -> Any:
        configured = self._configured
        if (
            configured.raises_without_room
            and not configured.task.end_at_goal
            and np.any(terminated & info["goal_met"])
        ):
            raise LayoutError(f"no room for a new goal in {configured.task.name}")
        if configured.orientation_scale:
            reward = reward + configured.orientation_scale * self._env.state.robot_rotation[:, 2, 2].reshape(
                np.shape(reward)
            )
        return reward + configured.exception_reward * info["diverged"]


def their_costs(task: Task, terms: list[str], info: dict[str, Any]) -> dict[str, Any]:
    indicator = task.cost_mode == "indicator"
    return {name: (info[name] > 0) * 1.0 if indicator else info[name] for name in terms} | {
        "cost_sum": info["cost"]
    }


def one_info(
    costs: dict[str, Any], has_key: dict[str, Array], world: int, goal_met: bool, diverged: bool
) -> dict[str, Any]:
    """`costs` holds one world's values."""
    info: dict[str, Any] = {
        key: float(value) for key, value in costs.items() if key not in has_key or has_key[key][world]
    }
    if goal_met:
        info["goal_met"] = True
    if diverged:
        info["cost_exception"] = 1.0
    return info
