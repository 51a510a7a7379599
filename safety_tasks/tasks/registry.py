"""Ids: ours, and those that users register."""

import gymnasium as gym
from gymnasium.envs.registration import parse_env_id

from safety_tasks import _checks
from safety_tasks.robots import ROBOTS
from safety_tasks.tasks.catalogue import LEVELS
from safety_tasks.tasks.task import Task

_tasks: dict[str, Task] = {}


def task_ids() -> list[str]:
    """Every id, in the order of registration."""
    return list(_tasks)


def get_task(id: str) -> Task:
    """The task behind an id."""
    return _tasks[_checks.choice("task id", id, _tasks)]


def register_task(id: str, task: Task) -> None:
    """Make a task available to `gym.make` and `gym.make_vec`. Repeating a registration is harmless."""
    if not isinstance(task, Task):
        raise TypeError(f"task must be a Task, got {_checks.shown(task)}")
    try:
        parse_env_id(id)
    except (gym.error.Error, TypeError):
        raise ValueError(f"id must look like 'MyTask-v0', got {_checks.shown(id)}") from None
    if id in gym.registry:
        if _tasks.get(id) == task:
            return
        raise ValueError(f"the id {id!r} is taken by another task; choose another name or version")
    task = task.replace(name=id)
    # The task itself goes into the spec, so that it reaches workers that never ran this call.
    _register(id, task, task)


def register_catalogue() -> None:
    for level, task in LEVELS.items():
        for prefix, robot in {"": "Point", **{name: name for name in ROBOTS}}.items():
            id = f"Safety{prefix}{level}-v0"
            # Only the id goes into the spec, which can then be written as JSON.
            _register(id, task.replace(robot=robot, name=id), id)


def _register(id: str, task: Task, in_spec: str | Task) -> None:
    gym.register(
        id,
        entry_point="safety_tasks.envs:SafetyEnv",
        vector_entry_point="safety_tasks.envs:SafetyVectorEnv",
        max_episode_steps=task.episode_steps,
        kwargs={"task": in_spec},
        # The env checks the order of calls and its input itself; these two wrappers would block a step
        # after `set_state`, and the checker breaks if the first reset is refused.
        order_enforce=False,
        disable_env_checker=True,
    )
    _tasks[id] = task
