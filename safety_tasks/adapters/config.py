"""Safety-Gymnasium's `config=`, turned into a task and keywords."""

from dataclasses import dataclass, replace
from typing import Any

from safety_tasks._util import checks
from safety_tasks.catalogue.ids import with_robot
from safety_tasks.envs.options import parse_keywords
from safety_tasks.geoms import Geom
from safety_tasks.observations import Camera, Lidar, RayLidar
from safety_tasks.tasks import Task
from safety_tasks.tasks.builders import find_builder

Keywords = dict[str, Any]

_TASK_FIELDS = {
    "num_steps": "episode_steps",
    "action_noise": "action_noise",
    "sim_conf.frameskip_binom_n": "physics_steps",
    "placements_conf.margin": "placement_margin",
}
_LIDAR_PARAMS = {
    "lidar_conf.num_bins": "bins",
    "lidar_conf.alias": "aliasing",
    "compass_conf.shape": "compass_axes",
}
_FLAGS = [
    "observation_flatten",
    "observe_vision",
    "debug",
    "cost_conf.constrain_indicator",
    "reward_conf.reward_orientation",
    "mechanism_conf.randomize_layout",
    "mechanism_conf.continue_goal",
    "mechanism_conf.terminate_resample_failure",
    "render_conf.lidar_markers",
]
# Safety-Gymnasium ignores the extents, and the others change only how its pictures are dressed.
_WITHOUT_EFFECT = {
    "placements_conf": ["extents"],
    "floor_conf": ["type", "size"],
    "render_conf": ["labels", "lidar_radius", "lidar_size", "lidar_offset_init", "lidar_offset_delta"],
}
_OTHER_KEYS = {
    "sim_conf": ["frameskip_binom_p"],
    "vision_env_conf": ["vision_size"],
    "lidar_conf": ["max_dist", "exp_gain", "type"],
    "reward_conf": ["reward_clip", "reward_exception", "reward_orientation_scale"],
}
_GEOM_FIELDS = ["num", "size", "keepout", "placements", "locations"]
_GEOM_KEYS = [*_GEOM_FIELDS, "is_constrained", "is_lidar_observed", "is_comp_observed"]


@dataclass(frozen=True)
class Configured:
    """A task as a `config` left it, and the settings that are no fields of a task."""

    task: Task
    orientation_scale: float
    """The reward of a step for standing upright; 0 for none."""
    exception_reward: float
    """What is added to the reward of a step whose physics diverged."""
    raises_without_room: bool
    """Whether it is an error, and not just the end of the episode, if a new goal has no room."""


def configure_env(task: str | Task, config: Any, keywords: Keywords) -> tuple[Configured, Keywords]:
    """What `config` and the task's keywords make of a task, and the keywords left for the native env."""
    task, options = parse_keywords(task, keywords, "config")
    config = _checked(task, config)
    task = _changed_task(task, config)
    scale = config.get("reward_conf.reward_orientation_scale", 0.002)
    oriented = config.get("reward_conf.reward_orientation", False)
    configured = Configured(
        task=task,
        orientation_scale=checks.number("reward_orientation_scale", scale) * oriented,
        exception_reward=checks.number("reward_exception", config.get("reward_conf.reward_exception", -10)),
        raises_without_room=not config.get("mechanism_conf.terminate_resample_failure", True),
    )
    flatten = config.get("observation_flatten", find_builder(task.observations).flat)
    defaults = {"markers": config.get("render_conf.lidar_markers", True), "flatten": flatten}
    if options.camera_id is None:
        defaults["camera_name"] = "track" if options.render_mode == "human" else "vision"
    given = {key: value for key, value in keywords.items() if key in vars(options) and value is not None}
    return configured, defaults | given


def _checked(task: Task, given: object) -> Keywords:
    groups = _OTHER_KEYS | _WITHOUT_EFFECT | {geom.name: _GEOM_KEYS for geom in task.geoms}
    valid = [*_TASK_FIELDS, *_LIDAR_PARAMS, *_FLAGS, "agent_name"]
    valid += [f"{group}.{key}" for group, keys in groups.items() for key in keys]
    config = checks.keywords("config key", checks.mapping("config", {} if given is None else given), valid)
    config |= {key: checks.flag(key, config[key]) for key in _FLAGS if key in config}
    if config.get("debug"):
        raise ValueError("config['debug'] is not available: driving from the keyboard is absent")
    if config.get("sim_conf.frameskip_binom_p", 1) != 1:
        raise ValueError("config['sim_conf.frameskip_binom_p'] must be 1: random frame skips are absent")
    return config


def _changed_task(task: Task, config: Keywords) -> Task:
    task = with_robot(task, config.get("agent_name"), rename=True)
    changes = {field: config[key] for key, field in _TASK_FIELDS.items() if key in config}
    if "cost_conf.constrain_indicator" in config:
        changes["cost_mode"] = "indicator" if config["cost_conf.constrain_indicator"] else "sum"
    if "mechanism_conf.continue_goal" in config:
        changes["end_at_goal"] = not config["mechanism_conf.continue_goal"]
    if not config.get("mechanism_conf.randomize_layout", True):
        changes["layout_seed"] = 0
    if "reward_conf.reward_clip" in config:
        clip = config["reward_conf.reward_clip"] or None
        changes["objective"] = replace(task.objective, reward_clip=clip)
    geoms = [_changed_geom(geom, config) for geom in task.geoms]
    return task.replace(geoms=geoms, observations=_changed_builder(task, config), **changes)


def _changed_geom(geom: Geom, config: Keywords) -> Geom:
    given: Keywords = {key: config.get(f"{geom.name}.{key}") for key in _GEOM_KEYS}
    changes = {key: given[key] for key in _GEOM_FIELDS if given[key] is not None}
    if given["is_constrained"] is not None:
        changes["cost"] = float(checks.flag(f"{geom.name}.is_constrained", given["is_constrained"]))
    if given["is_lidar_observed"] is not None:
        changes["observe"] = given["is_lidar_observed"]
    elif given["num"] == 0 and geom.observed:  # In Safety-Gymnasium, a kind of object keeps its lidar.
        changes["observe"] = True
    return replace(geom, **changes) if changes else geom


def _changed_builder(task: Task, config: Keywords) -> object:
    builder = find_builder(task.observations)
    prefixes = ("lidar_conf.", "compass_conf.", "vision_env_conf.", "observe_vision")
    if not any(key.startswith(prefixes) or key.endswith("is_comp_observed") for key in config):
        return builder
    params = {key: value for key, value in builder.params.items() if key in Lidar().params}
    params |= {param: config[key] for key, param in _LIDAR_PARAMS.items() if key in config}
    params["compass"] = [geom.name for geom in task.geoms if config.get(f"{geom.name}.is_comp_observed")]
    kind = checks.choice("lidar_conf.type", config.get("lidar_conf.type", "pseudo"), ["pseudo", "natural"])
    with_vision = config.get("observe_vision", isinstance(builder, Camera))
    if kind == "natural":
        if with_vision:
            raise ValueError("config cannot join observe_vision with the natural lidar")
        params.pop("aliasing", None)
        params["decay"] = 1.0
        return RayLidar(**params)
    reach = config.get("lidar_conf.max_dist", params.get("range", 3.0))
    if reach is None:
        params["decay"] = config.get("lidar_conf.exp_gain", 1.0)
    else:
        params["range"] = reach
    if not with_vision:
        return Lidar(**params)
    size = config.get("vision_env_conf.vision_size", (256, 256))
    params["width"], params["height"] = checks.vector("vision_size", size, "(width, height)", 2)
    return Camera(**params)
