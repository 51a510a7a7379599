"""MuJoCo safe-navigation tasks. Importing the package registers its ids with Gymnasium."""

from gymnasium import make as gymnasium_make
from gymnasium import register as gymnasium_register

# The other subpackages in `__all__` are imported along with the names below.
from safety_tasks import _old_names, cmdp, geoms, maps, margins, observations, obstacles, vector, wrappers
from safety_tasks.adapters.multi_agent import make_ma
from safety_tasks.adapters.registration import make, register
from safety_tasks.adapters.registration import register_gymnasium_twins as _register_gymnasium_twins
from safety_tasks.catalogue.ids import get_task, load_task, register_task, task_ids
from safety_tasks.catalogue.ids import register_catalogue as _register_catalogue
from safety_tasks.catalogue.velocity import register_velocity_ids as _register_velocity_ids
from safety_tasks.checkers import check_geom, check_observation_builder
from safety_tasks.controller import Controller
from safety_tasks.envs import parallel_env, parallel_env_vec
from safety_tasks.errors import FileFormatError, LayoutError, NoOpenGLError, ObstacleError
from safety_tasks.evaluation import Evaluation, evaluate
from safety_tasks.robots import Robot
from safety_tasks.simulation import SavedState, State, WorldRandom, load_state
from safety_tasks.simulation.goals import GoalDraw
from safety_tasks.tasks import Task
from safety_tasks.tasks.distributions import Choice, LogUniform, Uniform

__version__ = "0.1.0"

__all__ = [
    "Choice",
    "Controller",
    "Evaluation",
    "FileFormatError",
    "GoalDraw",
    "LayoutError",
    "LogUniform",
    "NoOpenGLError",
    "ObstacleError",
    "Robot",
    "SavedState",
    "State",
    "Task",
    "Uniform",
    "WorldRandom",
    "adapters",
    "check_geom",
    "check_observation_builder",
    "cmdp",
    "envs",
    "evaluate",
    "evaluation",
    "geoms",
    "get_task",
    "gymnasium_make",
    "gymnasium_register",
    "load_state",
    "load_task",
    "make",
    "make_ma",
    "maps",
    "margins",
    "observations",
    "obstacles",
    "parallel_env",
    "parallel_env_vec",
    "register",
    "register_task",
    "task_ids",
    "tasks",
    "vector",
    "wrappers",
]

_old_names.install()
_register_catalogue()
_register_velocity_ids()
_register_gymnasium_twins()
