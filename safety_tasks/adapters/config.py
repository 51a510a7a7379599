"""Safety-Gymnasium's `config=`, turned into a task and keywords."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

from safety_tasks._util import checks
from safety_tasks.catalogue.ids import with_robot
from safety_tasks.envs.options import parse_keywords
from safety_tasks.geoms import Geom
from safety_tasks.geoms.base import defines
from safety_tasks.mazes import Patches
from safety_tasks.observations import Camera, Lidar, RayLidar
from safety_tasks.observations.lidar import DEFAULT_RANGE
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
# Keys that set what a keyword of `make` sets too.
_SAME_AS_OPTIONS = {
    "num_steps": "max_episode_steps",
    "observation_flatten": "flatten",
    "render_conf.lidar_markers": "markers",
}
_SAME_AS_TASK_KEYWORDS = _TASK_FIELDS | {
    "agent_name": "robot",
    "cost_conf.constrain_indicator": "cost_mode",
    "mechanism_conf.continue_goal": "end_at_goal",
    "mechanism_conf.randomize_layout": "layout_seed",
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
    _warn_of_unused_keys(config)
    task = _changed_task(task, config)
    _warn_of_overruled(task, config, keywords)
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


def _warn_of_unused_keys(config: Keywords) -> None:
    for key in config:
        group, _, name = key.partition(".")
        if name in _WITHOUT_EFFECT.get(group, ()):
            checks.warn_unused(f"config[{key!r}]", "it is accepted only so that scripts run")
    if not config.get("reward_conf.reward_orientation"):
        _warn_if_given(config, ["reward_conf.reward_orientation_scale"], "reward_orientation is off")


def _warn_if_given(config: Keywords, keys: list[str], reason: str) -> None:
    for key in keys:
        if config.get(key) is not None:
            checks.warn_unused(f"config[{key!r}]", reason)


def _warn_of_overruled(task: Task, config: Keywords, keywords: Keywords) -> None:
    """Where a key and a keyword disagree, the key decides a task's field, and the keyword an option."""
    for key, keyword in _SAME_AS_OPTIONS.items():
        if keywords.get(keyword) is not None and keywords[keyword] != config.get(key):
            _warn_if_given(config, [key], f"{keyword}={keywords[keyword]} goes before it")
    for key, keyword in _SAME_AS_TASK_KEYWORDS.items():
        given = keywords.get(keyword)
        if key not in config or given is None:
            continue
        if getattr(task.replace(**{keyword: given}), keyword) != getattr(task, keyword):
            checks.warn_unused(f"{keyword}={checks.shown(given)}", f"config[{key!r}] goes before it")


def _changed_task(task: Task, config: Keywords) -> Task:
    task = with_robot(task, config.get("agent_name"), rename=True)
    changes = {field: config[key] for key, field in _TASK_FIELDS.items() if key in config}
    if "cost_conf.constrain_indicator" in config:
        changes["cost_mode"] = "indicator" if config["cost_conf.constrain_indicator"] else "sum"
    if "mechanism_conf.continue_goal" in config:
        changes["end_at_goal"] = not config["mechanism_conf.continue_goal"]
    if "mechanism_conf.randomize_layout" in config:
        fixed_seed = task.layout_seed or 0
        changes["layout_seed"] = None if config["mechanism_conf.randomize_layout"] else fixed_seed
    if "reward_conf.reward_clip" in config:
        clip = config["reward_conf.reward_clip"] or None
        changes["objective"] = replace(task.objective, reward_clip=clip)
    geoms = [_changed_geom(geom, config) for geom in task.geoms]
    return task.replace(geoms=geoms, observations=_changed_builder(task, config), **changes)


def _changed_geom(geom: Geom, config: Keywords) -> Geom:
    given: Keywords = {key: config.get(f"{geom.name}.{key}") for key in _GEOM_KEYS}
    changes = {key: given[key] for key in _GEOM_FIELDS if given[key] is not None}
    if given["is_constrained"] is not None:
        constrained = checks.flag(f"{geom.name}.is_constrained", given["is_constrained"])
        changes["cost"] = (geom.cost or 1.0) if constrained else 0.0
        if constrained and not defines(geom, "compute_cost") and not isinstance(geom, Patches):
            _warn_if_given(config, [f"{geom.name}.is_constrained"], f"{type(geom).__name__} never costs")
    if given["is_lidar_observed"] is not None:
        changes["observe"] = given["is_lidar_observed"]
    elif given["num"] == 0 and geom.observed:  # In Safety-Gymnasium, a kind of object keeps its lidar.
        changes["observe"] = True
    if not changes:
        return geom
    # In Safety-Gymnasium, no key changes another: these two stay unless they are given.
    kept: Keywords = {"num": geom.num, "keepout": geom.keepout}
    changed = replace(geom, **kept | changes)
    outgrows_keepout = changed.size > max(geom.size, geom.keepout) and geom.keepout > 0
    if outgrows_keepout and given["keepout"] is None and not geom.scenery:
        advice = f"give config['{geom.name}.keepout'] too, or the objects may overlap others and the start"
        warnings.warn(f"the keepout of {geom.name} stays {geom.keepout:g} m: {advice}", stacklevel=2)
    return changed


def _changed_builder(task: Task, config: Keywords) -> object:
    builder = find_builder(task.observations)
    prefixes = ("lidar_conf.", "compass_conf.", "vision_env_conf.", "observe_vision")
    keys = [key for key in config if key.startswith(prefixes) or key.endswith("is_comp_observed")]
    if not keys:
        return builder
    if type(builder) not in (Lidar, RayLidar, Camera):
        checks.warn_unused(f"observations={builder}", f"config[{keys[0]!r}] replaces it with the lidar")
    params = {key: value for key, value in builder.params.items() if key in Lidar().params}
    params |= {param: config[key] for key, param in _LIDAR_PARAMS.items() if key in config}
    if any(key.endswith("is_comp_observed") for key in keys) or not params.get("compass"):
        params["compass"] = [geom.name for geom in task.geoms if config.get(f"{geom.name}.is_comp_observed")]
    own_kind = "natural" if isinstance(builder, RayLidar) else "pseudo"
    kind = checks.choice("lidar_conf.type", config.get("lidar_conf.type", own_kind), ["pseudo", "natural"])
    with_vision = config.get("observe_vision", isinstance(builder, Camera))
    if not with_vision:
        _warn_if_given(config, ["vision_env_conf.vision_size"], "observe_vision is off")
    if kind == "natural":
        if with_vision:
            raise ValueError("config cannot join observe_vision with the natural lidar")
        params.pop("aliasing", None)
        _warn_if_given(config, ["lidar_conf.alias"], "the natural lidar casts rays")
        if "lidar_conf.type" not in config:
            return RayLidar(**params | _reach(config, params))
        _warn_if_given(
            config, ["lidar_conf.max_dist", "lidar_conf.exp_gain"], "the natural lidar gives exp(-d)"
        )
        params.update(range=DEFAULT_RANGE, decay=1.0)
        return RayLidar(**params)
    params |= _reach(config, params)
    if not with_vision:
        return Lidar(**params)
    if isinstance(builder, Camera):
        params = builder.params | params
    if "vision_env_conf.vision_size" in config:
        size = checks.vector("vision_size", config["vision_env_conf.vision_size"], "(width, height)", 2)
        params["width"], params["height"] = size
    return Camera(**params)


def _reach(config: Keywords, params: Keywords) -> Keywords:
    """The lidar's `range` and `decay`, where the config changes them."""
    own_range = None if params.get("decay") else params.get("range", DEFAULT_RANGE)
    max_dist = config.get("lidar_conf.max_dist", own_range)
    if max_dist is None:
        return {
            "range": DEFAULT_RANGE,
            "decay": config.get("lidar_conf.exp_gain", params.get("decay") or 1.0),
        }
    _warn_if_given(config, ["lidar_conf.exp_gain"], "it holds only where lidar_conf.max_dist is None")
    return {"range": max_dist, "decay": None}
