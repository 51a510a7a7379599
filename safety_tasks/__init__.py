"""MuJoCo safe-navigation tasks. Importing the package registers its ids with Gymnasium."""

from safety_tasks import envs, geoms, observations, tasks
from safety_tasks.controller import Controller
from safety_tasks.errors import FileFormatError, LayoutError
from safety_tasks.geoms import check_geom
from safety_tasks.observations import check_observation_builder
from safety_tasks.simulation.goals import GoalDraw
from safety_tasks.simulation.random import WorldRandom
from safety_tasks.simulation.saved import SavedState, load_state
from safety_tasks.simulation.state import State
from safety_tasks.tasks import Task
from safety_tasks.tasks.files import load_task
from safety_tasks.tasks.registry import get_task, register_task, task_ids
from safety_tasks.tasks.registry import register_catalogue as _register_catalogue

__version__ = "0.1.0"

__all__ = [
    "Controller",
    "FileFormatError",
    "GoalDraw",
    "LayoutError",
    "SavedState",
    "State",
    "Task",
    "WorldRandom",
    "check_geom",
    "check_observation_builder",
    "envs",
    "geoms",
    "get_task",
    "load_state",
    "load_task",
    "observations",
    "register_task",
    "task_ids",
    "tasks",
]

_register_catalogue()
