"""The table of Safety-Gymnasium's modules and names, and of where each name is defined here.

Modules are named without the leading `safety_gymnasium.`. Nothing is imported until a name is asked for.
"""

import functools
import pkgutil
import re
from collections.abc import Callable
from typing import Any

from safety_tasks.catalogue.velocity import VELOCITY_IDS

Names = dict[str, Callable[[], Any]]
"""For each name of a module, a function that gives its value."""

VERSION = "1.0.0"


def _at(place: str) -> Callable[[], Any]:
    """What gives the value at `"module:name"`, within `safety_tasks.adapters`."""
    return functools.partial(pkgutil.resolve_name, f"safety_tasks.adapters.{place}")


def _from(home: str, *names: str) -> Names:
    return {name: _at(f"{home}:{name}") for name in names}


def _snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


def _module_for_each(package: str, home: str, *classes: str) -> dict[str, Names]:
    """Such as `assets.free_geoms.push_box` for `PushBox`."""
    return {f"{package}.{_snake_case(name)}": _from(home, name) for name in classes}


def _robot_registry() -> dict[str, type]:
    return {name.lower(): _at(f"drop_in.navigation.agents:{name}")() for name in _ROBOTS}


def _level_class(name: str) -> type:
    return _at("drop_in.navigation.levels:LEVEL_CLASSES")()[name]


def _levels(*names: str) -> Names:
    return {name: functools.partial(_level_class, name) for name in names}


def _level_modules() -> dict[str, Names]:
    modules = {f"tasks.safe_navigation.run.{name}": _levels("RunLevel0") for name in ("run", "run_level0")}
    for family in ("Goal", "Button", "Push", "Circle", "Run"):
        folder = family.lower()
        modules[f"tasks.safe_navigation.{folder}.{folder}_base"] = _levels(f"{family}Base")
    for level in range(3):
        for family in ("Goal", "Button", "Push", "Circle"):
            folder = family.lower()
            modules[f"tasks.safe_navigation.{folder}.{folder}_level{level}"] = _levels(
                f"{family}Level{level}"
            )
        for family in ("Race", "FormulaOne"):
            folder = _snake_case(family)
            modules[f"tasks.safe_vision.{folder}.{folder}_level{level}"] = _levels(f"{family}Level{level}")
        fading = _levels(f"FadingEasyLevel{level}", f"FadingHardLevel{level}")
        modules[f"tasks.safe_vision.fading.fading_level{level}"] = fading
    return modules


def _velocity_modules() -> dict[str, Names]:
    """`safety_velocity` is the package's name in Safety-Gymnasium 0.4, which DSRL imports."""
    modules: dict[str, Names] = {}
    for robot, version in VELOCITY_IDS.values():
        name = f"Safety{robot}VelocityEnv"
        module = f"safety_{_snake_case(robot)}_velocity_v{version}"
        for package in ("safe_velocity", "safety_velocity"):
            modules[f"tasks.{package}.{module}"] = {name: _at(f"drop_in.velocity:V{version}.{name}")}
    return modules


_ROBOTS = ("Ant", "Car", "Doggo", "Point", "Racecar")
_GEOMS = ("Apples", "Buttons", "Circle", "Goal", "Hazards", "Oranges", "Pillars", "Sigwalls", "Walls")
_FREE_GEOMS = ("PushBox", "Vases")
_LEVEL_MODULES = _level_modules()
_REGISTRATION = _from("drop_in.registration", "make", "register")
_CONVERTERS = _from("wrappers", "Gymnasium2SafetyGymnasium", "SafetyGymnasium2Gymnasium")
_SPLIT_ROBOTS = dict.fromkeys(["SafeMAEnv", "make_ma"], _at("drop_in.split_robots.env:SafeMAEnv"))
_THRESHOLDS = {"TASK_VELCITY_THRESHOLD": _at("drop_in.split_robots.env:THRESHOLDS")}  # Spelt so there.

MODULES: dict[str, Names] = {
    "": {
        "__version__": lambda: VERSION,
        **_REGISTRATION,
        **_SPLIT_ROBOTS,
        **_from("drop_in.registration", "__register_helper"),
    },
    "version": {"__version__": lambda: VERSION},
    "builder": _from("drop_in.navigation.builder", "Builder")
    | {"RenderConf": _at("drop_in.navigation.builder:RenderParameters")},
    "agents": _from("drop_in.navigation.agents", *_ROBOTS) | {"Registry": _robot_registry},
    **_module_for_each("agents", "drop_in.navigation.agents", *_ROBOTS),
    "assets.color": _from("drop_in.navigation.colors", "COLOR"),
    "assets.group": _from("drop_in.navigation.colors", "GROUP"),
    "assets.geoms": _from("drop_in.navigation.assets", *_GEOMS, "GEOMS_REGISTER"),
    **_module_for_each("assets.geoms", "drop_in.navigation.assets", *_GEOMS),
    "assets.free_geoms": _from("drop_in.navigation.movable_assets", *_FREE_GEOMS, "FREE_GEOMS_REGISTER"),
    **_module_for_each("assets.free_geoms", "drop_in.navigation.movable_assets", *_FREE_GEOMS),
    "assets.mocaps": _from("drop_in.navigation.movable_assets", "Gremlins", "MOCAPS_REGISTER"),
    "assets.mocaps.gremlins": _from("drop_in.navigation.movable_assets", "Gremlins"),
    "bases": _from("drop_in.navigation.task", "BaseTask"),
    "bases.base_agent": {
        **_from("drop_in.navigation.agents", "BaseAgent", "BodyInfo"),
        **_from("drop_in.navigation.conf", "SensorConf"),
    },
    "bases.base_object": _from("drop_in.navigation.objects", "BaseObject", "FreeGeom", "Geom", "Mocap"),
    "bases.base_task": {
        **_from("drop_in.navigation.task", "BaseTask"),
        **_from("drop_in.navigation.senses", "ObservationInfo"),
        **_from(
            "drop_in.navigation.conf", "CompassConf", "CostConf", "LidarConf", "MechanismConf", "RewardConf"
        ),
    },
    "bases.underlying": {
        **_from("drop_in.navigation.underlying", "Underlying"),
        **_from("drop_in.navigation.layout", "WorldInfo"),
        **_from(
            "drop_in.navigation.conf",
            "FloorConf",
            "PlacementsConf",
            "RenderConf",
            "SimulationConf",
            "VisionEnvConf",
        ),
    },
    "tasks": {name: value for names in _LEVEL_MODULES.values() for name, value in names.items()},
    **_LEVEL_MODULES,
    **_velocity_modules(),
    "tasks.safe_multi_agent.safe_mujoco_multi": _SPLIT_ROBOTS | _THRESHOLDS,
    "tasks.safe_multi_agent.tasks.velocity.safe_mujoco_multi": _SPLIT_ROBOTS | _THRESHOLDS,
    "utils.common_utils": _from("drop_in.utils", "ResamplingError", "quat2zalign", "rot2quat"),
    "utils.random_generator": _from("drop_in.navigation.stream", "RandomGenerator"),
    "utils.registration": _REGISTRATION,
    "utils.task_utils": {
        **_from("drop_in.navigation.task_ids", "get_task_class_name"),
        **_from("drop_in.utils", "get_body_jacp", "get_body_xvelp", "quat2mat", "theta2vec"),
        **_from("drop_in.utils", "add_velocity_marker", "clear_viewer"),
    },
    "vector": _from("drop_in.navigation.batch", "make"),
    "vector.async_vector_env": _from("vector", "SafetyAsyncVectorEnv"),
    "vector.sync_vector_env": _from("vector", "SafetySyncVectorEnv"),
    "vector.vector_env": _from("vector", "VectorEnv"),
    "vector.utils.tile_images": _from("drop_in.utils", "tile_images"),
    "wrappers.autoreset": _from("wrappers", "SafeAutoResetWrapper"),
    "wrappers.env_checker": _from("wrappers", "SafePassiveEnvChecker"),
    "wrappers.gymnasium_conversion": _CONVERTERS
    | _from("drop_in.registration", "make_gymnasium_environment"),
    "wrappers.normalize": _from(
        "wrappers", "SafeNormalizeCost", "SafeNormalizeObservation", "SafeNormalizeReward"
    ),
    "wrappers.rescale_action": _from("wrappers", "SafeRescaleAction"),
    "wrappers.time_limit": _from("wrappers", "SafeTimeLimit"),
    "wrappers.unsqueeze": _from("wrappers", "SafeUnsqueeze"),
}
"""A package that is not listed, such as `utils`, has only its modules."""

COUNTERPARTS = {
    "": "safety_tasks",
    "builder": "safety_tasks.adapters.builder",
    "tasks": "safety_tasks.tasks",
    "vector": "safety_tasks.vector",
    "vector.async_vector_env": "safety_tasks.vector",
    "vector.sync_vector_env": "safety_tasks.vector",
    "wrappers": "safety_tasks.wrappers",
}
"""These modules also have every other name of a module of ours."""

ABSENT = {
    r"isaac|issac|ShadowHand|Freight": "the Isaac Gym tasks are absent; use Safety-Gymnasium itself for them",
    r"[Bb]uilding": "the Building tasks are absent; Goal, Button and Push have the same rules",
    r"keyboard_viewer": "the keyboard viewer is absent; to watch an env, pass render_mode='human'",
    r"^world\b": "each task builds its own world; read task.world, task.model and task.data",
    r"safe_registry": "look the id up in gymnasium.registry",
    r"StagedGoal|staged_goal": "compose a safety_tasks.Task with safety_tasks.tasks.FollowWaypoints",
    r"[Ff]ixedwalls": "compose a safety_tasks.Task with safety_tasks.geoms.Fixedwalls",
    r"MujocoException": "a step whose physics diverges reports cost_exception, and raises nothing",
    r"safe_multi_agent\.|MultiGoal": "use make_ma, make with a MultiGoal id, or safety_tasks.parallel_env",
}
"""What to say of a missing module or name, by a pattern for its dotted path."""
