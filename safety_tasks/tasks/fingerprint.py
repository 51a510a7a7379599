"""A digest of a task, which ties a saved state or a training run to it.

Stored files hold these digests, so the description of a released task must never change.
"""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from safety_tasks._util import checks
from safety_tasks.geoms.derived import RECORD
from safety_tasks.robots import Robot
from safety_tasks.tasks.distributions import Distribution
from safety_tasks.tasks.parameters import SCALES
from safety_tasks.tasks.task import Task

# What changes how a task is reported, drawn or observed, but not how its worlds go on.
_PRESENTATION = {"name", "cost_mode", "contact_mode", "episode_steps", "rgba"}
_OBSERVATION = {"observations", "observation_noise", "observe"}
_LEFT_OUT = _PRESENTATION | _OBSERVATION | {"robot", RECORD}  # The robot is described apart, by its file.


def task_fingerprint(task: Task, robot_digest: str, more: Sequence[Any]) -> str:
    """Equal for tasks whose worlds go on alike.

    Args:
        task: Its fields are described.
        robot_digest: Of the robot's file, as it was read.
        more: Plain data that the worlds also depend on.
    """
    robot = _described_robot(task.robot, robot_digest)
    kind, fields = described(task)
    fields.pop("parameters", None)
    if beyond_fields := _described_parameters(task):
        fields["parameters"] = beyond_fields
    description = [robot, [geom.name for geom in task.geoms], [kind, fields], *more]
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()[:32]


def _described_parameters(task: Task) -> dict[str, Any]:
    """A constant shows in its field, so a task is the same whichever way that was set."""
    return {
        name: described(value)
        for name, value in task.parameters.items()
        if isinstance(value, Distribution) or (name in SCALES and value != 1)
    }


def _described_robot(robot: str | Robot, digest: str) -> Any:
    """A user's robot goes by what its file holds, so that it may be moved."""
    if isinstance(robot, str):
        return robot
    later_fields = {name: getattr(robot, name) for name in ("root_body", "keyframe", "front")}
    changed = [[name, value] for name, value in later_fields.items() if value != getattr(Robot, name)]
    return [digest, robot.min_height, robot.start_joints, *changed]


@functools.singledispatch
def described(value: Any) -> Any:
    """A value as plain data. Defaults are left out, so that a new field changes no fingerprint."""
    if dataclasses.is_dataclass(value):
        fields = {}
        for field in dataclasses.fields(value):
            if field.name not in _LEFT_OUT:
                given = described(getattr(value, field.name, None))
                if given != described(field.default):
                    fields[field.name] = given
        return [type(value).__name__, fields]
    if isinstance(value, np.ndarray | np.generic):
        return described(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): described(item) for key, item in value.items()}
    if checks.is_list(value):
        return [described(item) for item in value]
    if isinstance(value, int | float):
        return float(value)
    return value if value is None or isinstance(value, str) else type(value).__name__
