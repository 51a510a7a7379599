"""MuJoCo safe-navigation tasks. Importing the package registers its ids with Gymnasium."""

from safety_tasks import geoms, observations, tasks
from safety_tasks.controller import Controller
from safety_tasks.errors import LayoutError
from safety_tasks.tasks import Task
from safety_tasks.tasks.registry import get_task, register_task, task_ids
from safety_tasks.tasks.registry import register_catalogue as _register_catalogue

__version__ = "0.1.0"

__all__ = [
    "Controller",
    "LayoutError",
    "Task",
    "geoms",
    "get_task",
    "observations",
    "register_task",
    "task_ids",
    "tasks",
]

_register_catalogue()
