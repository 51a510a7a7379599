"""Warnings of a task's settings that have no effect, given its other settings."""

import dataclasses
from collections.abc import Container
from typing import Any

from safety_tasks._util import checks
from safety_tasks.geoms import Fixedwalls, Geom, Sigwalls
from safety_tasks.geoms.base import can_cost
from safety_tasks.geoms.derived import derived_fields
from safety_tasks.mazes import MazeWalls, Patches, Subgoal
from safety_tasks.mazes.kinds_in_play import kinds_in_play
from safety_tasks.scene import Scene, scaling
from safety_tasks.tasks import Objective, PressButtons, Task

Reasons = dict[str, str]
"""By the name of a field, why it would have no effect."""


def warn_of_unused_settings(task: Task) -> None:
    """Warn of each field that is not at its default, and yet changes nothing."""
    objective = task.objective
    _warn(task, "", _unused_in_task(task))
    _warn_of_bonus(objective)
    for geom in task.geoms:
        if geom.num:
            _warn(geom, f"{geom.name} ", _unused_in_geom(geom, objective))


def warn_of_idle_scales(scene: Scene, given: Container[str]) -> None:
    """Warn of each of the given scales that varies or is not 1, and yet can change nothing in the scene."""
    for name in {**scene.scales, **dict.fromkeys(scene.variation.scaled)}:
        if name in given and (reason := scaling.why_idle(scene.model, scene.robot_model.model, name)):
            checks.warn_unused(name, reason)


def _warn(owner: Any, prefix: str, reasons: Reasons) -> None:
    for name, reason in reasons.items():
        if _was_set(owner, name):
            checks.warn_unused(f"{prefix}{name}={checks.shown(getattr(owner, name))}", reason)


def _was_set(owner: Any, name: str) -> bool:
    default = next(field.default for field in dataclasses.fields(owner) if field.name == name)
    return name not in derived_fields(owner) and getattr(owner, name) != default


def _has_goal(objective: Objective) -> bool:
    return type(objective).goal_met is not Objective.goal_met


def _unused_in_task(task: Task) -> Reasons:
    reasons = {}
    if not _has_goal(task.objective):
        reasons["end_at_goal"] = f"{type(task.objective).__name__} has no goal to meet"
    if task.cell_size is not None and task.map is None and not kinds_in_play(task):
        reasons["cell_size"] = f"{task.name} has no map and no obstacles"
    return reasons


def _warn_of_bonus(objective: Objective) -> None:
    if not _was_set(objective, "bonus") or not objective.bonus:
        return
    given = f"{type(objective).__name__} bonus={objective.bonus:g}"
    clip = objective.reward_clip
    if not _has_goal(objective):
        checks.warn_unused(given, "it has no goal to meet")
    elif clip is not None and abs(objective.bonus) > clip and not _was_set(objective, "reward_clip"):
        checks.warn_unused(f"the part of {given} beyond {clip:g}", "raise reward_clip too")


def _unused_in_geom(geom: Geom, objective: Objective) -> Reasons:
    reasons = {}
    # A user's own hooks may read any field.
    is_built_in = type(geom).__module__.startswith("safety_tasks.")
    if is_built_in and geom.cost and not can_cost(geom) and not isinstance(geom, Patches):
        reasons["cost"] = f"{type(geom).__name__} never costs"
    if len(geom.locations) == geom.num and geom.name not in objective.needs():
        reasons["placements"] = "every instance has a location"
    if geom.scenery:
        reasons |= dict.fromkeys(["locations", "placements"], "scenery takes no part in the layout")
        if geom.keepout != round(geom.keepout_ratio * geom.size, 12):
            reasons["keepout"] = "scenery takes no part in the layout"
    if type(objective) is PressButtons and geom.name == objective.goal:
        reasons |= dict.fromkeys(["locations", "placements"], "the goal is always on a button")
    if type(geom) is Fixedwalls and not geom.polylines:
        reasons["thickness"] = "it has no polylines"
    if type(geom) is MazeWalls:
        reasons["thickness"] = "the walls are as thick as the map's"
    if type(geom) is Subgoal:
        reasons["size"] = "it is one cell wide"
    if type(geom) is Sigwalls and len(geom.locations) == geom.num:
        reasons["distance"] = "every wall has a location"
    return reasons
