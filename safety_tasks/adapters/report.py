"""A step's results as Safety-Gymnasium words them, for a batch of any size."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from safety_tasks._util import Array
from safety_tasks.adapters.config import Configured
from safety_tasks.envs.gymnasium_base import GymnasiumBase
from safety_tasks.errors import LayoutError
from safety_tasks.geoms import Buttons
from safety_tasks.tasks import Task

Info = dict[str, Any]


class Reporter:
    """Rewords the results of a native env, single or vector."""

    def __init__(self, env: GymnasiumBase, configured: Configured) -> None:
        self._env = env
        self._configured = configured
        self._terms = env.cost_names
        buttons = [geom.name for geom in env.task.geoms if isinstance(geom, Buttons)]
        self._buttons = [name for name in buttons if f"cost_{name}" in self._terms]

    def term_masks(self) -> dict[str, Array]:
        """Call it before a step: for each term that comes and goes, the worlds whose `info` will have it."""
        return {f"cost_{name}": self._env.state.memory(name)["timer"] == 0 for name in self._buttons}

    def costs(self, info: Info) -> Info:
        """The env's `cost_entries`."""
        return cost_entries(self._env.task, self._terms, info)

    def reward(self, reward: Any, terminated: Any, info: Info) -> Any:
        """The reward with the config's additions. Raises a LayoutError, if the config asks for one."""
        configured = self._configured
        goals_must_fit = configured.raises_without_room and not configured.task.end_at_goal
        if goals_must_fit and np.any(terminated & info["goal_met"]):
            raise LayoutError(f"no room for a new goal in {configured.task.name}")
        if configured.orientation_scale:
            upright = self._env.state.robot_rotation[:, 2, 2].reshape(np.shape(reward))
            reward = reward + configured.orientation_scale * upright
        return reward + configured.exception_reward * info["diverged"]


def cost_entries(task: Task, terms: list[str], info: Info) -> Info:
    """From a native `info`: the terms, as 0 or 1 if the task's costs are indicators, and `cost_sum`."""
    indicator = task.cost_mode == "indicator"
    costs = {name: (info[name] > 0) * 1.0 if indicator else info[name] for name in terms}
    return costs | {"cost_sum": info["cost"]}


def map_entries(info: Info) -> Info:
    """What a native `info` says of a maze. Safety-Gymnasium has none, so these pass through as they are."""
    return {key: info[key] for key in ("is_success", "subgoals_reached", "flat_tire") if key in info}


def world_report(costs: Info, info: Info, masks: dict[str, Array], world: int = 0) -> Info:
    """One world's `info`, from its own `cost_entries` and native `info`, and the batch's `term_masks`."""
    report: Info = {key: float(cost) for key, cost in costs.items() if key not in masks or masks[key][world]}
    if info["goal_met"]:
        report["goal_met"] = True
    if info["diverged"]:
        report["cost_exception"] = 1.0
    return report


def row_of(batch: Array | dict[str, Array], world: int) -> Any:
    """One world's share of an array, or of each array in a dict."""
    return {key: rows[world] for key, rows in batch.items()} if isinstance(batch, dict) else batch[world]


def running_report(costs: Info, info: Info, masks: dict[str, Array], running: Array) -> Info:
    """The entries of the worlds that go on. A key that none of them has is left out."""
    events = {"goal_met": info["goal_met"], "cost_exception": info["diverged"] * 1.0}
    masks = masks | {"goal_met": info["goal_met"], "cost_exception": info["diverged"]}
    report = {}
    for key, values in (costs | events | map_entries(info)).items():
        mask = masks.get(key, True) & running
        if mask.any():
            report[key], report[f"_{key}"] = values * mask, mask
    return report


def final_report(observations: Any, costs: Info, info: Info, masks: dict[str, Array], ended: Array) -> Info:
    """The last observation and `info` of each ended world, in arrays of objects."""
    finals, infos = np.full((2, len(ended)), None, object)
    for world in np.flatnonzero(ended).tolist():
        finals[world] = row_of(observations, world)
        infos[world] = world_report(row_of(costs, world), row_of(info, world), masks, world)
        infos[world] |= {key: values.item(world) for key, values in map_entries(info).items()}
    report = {"final_observation": finals, "_final_observation": ended}
    return report | {"final_info": infos, "_final_info": ended.copy()}


def stacked_infos(infos: Sequence[Info]) -> Info:
    """An array and a mask for each key. Whole numbers become floats, as they do in Safety-Gymnasium."""
    stacked: Info = {}
    for world, info in enumerate(infos):
        for key, value in info.items():
            if key not in stacked:
                is_number = isinstance(value, int | float | np.number | np.bool_)
                dtype = bool if isinstance(value, bool | np.bool_) else float
                stacked[key] = np.zeros(len(infos), dtype) if is_number else np.full(len(infos), None, object)
                stacked[f"_{key}"] = np.zeros(len(infos), bool)
            stacked[key][world], stacked[f"_{key}"][world] = value, True
    return stacked
