"""Setting a task's attributes from the dotted keys of its `config`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from safety_tasks._util import checks
from safety_tasks.adapters.drop_in.navigation.conf import Settings
from safety_tasks.adapters.drop_in.navigation.objects import BaseObject

_EXTENTS = "placements_conf.extents"


class ConfigError(ValueError, AssertionError):
    """A key of `config` is unknown. Safety-Gymnasium raises an `AssertionError` for that."""


def set_known_keys(task: Any, config: Mapping[str, Any]) -> list[str]:
    """Set the attributes that exist so far, which a subclass may go on to read. Returns the other keys."""
    unknown = []
    for key, value in config.items():
        *owners, name = checks.text("each key of config", key).split(".")
        owner = task
        for step in owners:
            owner = getattr(owner, step, None)
        if owner is None or not hasattr(owner, name):
            unknown.append(key)
        elif getattr(owner, name) is not value:
            setattr(owner, name, value)
    return unknown


def set_all_keys(task: Any, config: Mapping[str, Any]) -> None:
    """Set them again in the complete task, over what its class has set. Only its extents stand."""
    unknown = set_known_keys(task, {key: value for key, value in config.items() if key != _EXTENTS})
    if unknown:
        raise ConfigError(checks.unknown("config key", unknown[0], _valid_keys(task)))
    for key, reason in _reasons_for_no_effect(task, config).items():
        if config.get(key) is not None:
            checks.warn_unused(f"config[{key!r}]", reason)


def _valid_keys(task: Any) -> list[str]:
    public = {name: value for name, value in vars(task).items() if not name.startswith("_")}
    owners = {name: each for name, each in public.items() if isinstance(each, Settings | BaseObject)}
    owners["agent"] = task.agent
    fields = [f"{name}.{key}" for name, each in owners.items() for key in dir(each) if key[0] != "_"]
    return ["agent_name", *(public.keys() - owners.keys()), *fields]


def _reasons_for_no_effect(task: Any, config: Mapping[str, Any]) -> dict[str, str]:
    """By key, why it would change nothing, given the task's other settings."""
    reasons = {}
    if not np.array_equal(task.placements_conf.extents, config.get(_EXTENTS, ())):
        reasons[_EXTENTS] = f"{type(task).__name__} sets its own"
    if task.lidar_conf.is_natural():
        keys = [f"lidar_conf.{name}" for name in ("max_dist", "exp_gain", "alias")]
        reasons |= dict.fromkeys(keys, "the natural lidar casts rays, and gives exp(-d)")
    elif task.lidar_conf.max_dist is not None:
        reasons["lidar_conf.exp_gain"] = "it holds only where lidar_conf.max_dist is None"
    if not task.observe_vision:
        reasons["vision_env_conf.vision_size"] = "observe_vision is off"
    if not task.reward_conf.reward_orientation:
        reasons["reward_conf.reward_orientation_scale"] = "reward_orientation is off"
    for each in task._obstacles:
        if getattr(each, "is_constrained", False) and each._never_costs():
            reasons[f"{each.name}.is_constrained"] = f"{type(each).__name__} never costs"
    return reasons
