"""The keywords of `gym.make` and `gym.make_vec`."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from safety_tasks import _checks
from safety_tasks.tasks.registry import get_task
from safety_tasks.tasks.task import Task

# `geoms` adds to the task's, and `max_episode_steps` is Gymnasium's word for `episode_steps`.
_TASK_FIELDS = [
    field.name for field in dataclasses.fields(Task) if field.name not in ("geoms", "episode_steps", "name")
]


@dataclass(frozen=True, kw_only=True)
class Options:
    """How a task is run. None of these changes the task."""

    physics: str = "fast"
    """`"fast"` gives MuJoCo only the bodies that can interact; `"mujoco"` gives it all, at every step."""
    num_threads: int | None = None
    """By default, one for each core."""
    dtype: Any = np.float64
    """Of the observations: `float64` or `float32`."""
    render_mode: str | None = None
    """Only None."""

    def __post_init__(self) -> None:
        try:
            name = np.dtype(self.dtype).name
        except TypeError:
            name = self.dtype
        _checks.settle(self, dtype=np.dtype(_checks.choice("dtype", name, ["float64", "float32"])))
        if self.render_mode is not None:
            _checks.choice("render_mode", self.render_mode, [])


def parse_keywords(task: str | Task, keywords: dict[str, Any], *others: str) -> tuple[Task, Options]:
    """The task as these keywords change it, and the options among them. `others` were taken by the caller."""
    option_names = [field.name for field in dataclasses.fields(Options)]
    valid = ["geoms", *_TASK_FIELDS, *option_names, "max_episode_steps", *others]
    for key in keywords:
        if key not in valid:
            raise TypeError(_checks.unknown("keyword", key, valid))
    task = task if isinstance(task, Task) else get_task(task)
    changes = {key: keywords[key] for key in _TASK_FIELDS if keywords.get(key) is not None}
    if keywords.get("geoms") is not None:
        changes["geoms"] = task._merged_geoms(keywords["geoms"])
    if (limit := keywords.get("max_episode_steps")) is not None:
        # To Gymnasium, -1 means no limit.
        changes["episode_steps"] = (
            2**62 if limit == -1 else _checks.count("max_episode_steps", limit, minimum=1)
        )
    return task.replace(**changes), Options(**{key: keywords[key] for key in option_names if key in keywords})
