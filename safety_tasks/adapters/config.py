"""Safety-Gymnasium's `config=`, turned into a task and keywords."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from safety_tasks._util import checks
from safety_tasks.catalogue.ids import with_robot
from safety_tasks.geoms import Geom
from safety_tasks.observations import Camera, Lidar, RayLidar
from safety_tasks.tasks.builders import find_builder
from safety_tasks.tasks.task import Task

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
_FLAGS = {
    "observation_flatten": True,
    "observe_vision": False,
    "debug": False,
    "cost_conf.constrain_indicator": True,
    "reward_conf.reward_orientation": False,
    "mechanism_conf.randomize_layout": True,
    "mechanism_conf.continue_goal": True,
    "mechanism_conf.terminate_resample_failure": True,
    "render_conf.lidar_markers": True,
}
# Safety-Gymnasium ignores the first, and the others change only how its pictures are dressed.
_WITHOUT_EFFECT = [
    "placements_conf.extents",
    "floor_conf.type",
    "floor_conf.size",
    *(
        f"render_conf.{key}"
        for key in ("labels", "lidar_radius", "lidar_size", "lidar_offset_init", "lidar_offset_delta")
    ),
]
_OTHER_KEYS = [
    "agent_name",
    "sim_conf.frameskip_binom_p",
    "vision_env_conf.vision_size",
    *(f"lidar_conf.{key}" for key in ("max_dist", "exp_gain", "type")),
    *(f"reward_conf.{key}" for key in ("reward_clip", "reward_exception", "reward_orientation_scale")),
]
_GEOM_KEYS = (
    "num",
    "size",
    "keepout",
    "placements",
    "locations",
    "is_constrained",
    "is_lidar_observed",
    "is_comp_observed",
)


@dataclass(frozen=True)
class Configured:
    task: Task
    keywords: dict[str, Any]
    """For the environment."""
    flatten: bool
    orientation_scale: float
    exception_reward: float
    raises_without_room: bool


def configure(task: Task, config: Mapping[str, Any] | None) -> Configured:
    valid = [*_TASK_FIELDS, *_LIDAR_PARAMS, *_FLAGS, *_OTHER_KEYS, *_WITHOUT_EFFECT]
    valid += [f"{geom.name}.{key}" for geom in task.geoms for key in _GEOM_KEYS]
    config = checks.keywords("config key", checks.mapping("config", {} if config is None else config), valid)
    flags = {key: checks.flag(key, config.get(key, default)) for key, default in _FLAGS.items()}
    if flags["debug"]:
        raise ValueError("config['debug'] is not available: driving from the keyboard is absent")
    if config.get("sim_conf.frameskip_binom_p", 1) != 1:
        raise ValueError(
            "config['sim_conf.frameskip_binom_p'] must be 1: a random number of physics steps is absent"
        )
    task = with_robot(task, config.get("agent_name"), rename=True)
    changes = {field: config[key] for key, field in _TASK_FIELDS.items() if key in config}
    if "cost_conf.constrain_indicator" in config:
        changes["cost_mode"] = "indicator" if flags["cost_conf.constrain_indicator"] else "sum"
    if "mechanism_conf.continue_goal" in config:
        changes["end_at_goal"] = not flags["mechanism_conf.continue_goal"]
    if not flags["mechanism_conf.randomize_layout"]:
        changes["layout_seed"] = 0
    if "reward_conf.reward_clip" in config:
        changes["objective"] = dataclasses.replace(
            task.objective, reward_clip=config["reward_conf.reward_clip"] or None
        )
    task = task.replace(
        geoms=[_geom(geom, config) for geom in task.geoms], observations=_builder(task, config), **changes
    )
    scale = checks.number(
        "reward_orientation_scale", config.get("reward_conf.reward_orientation_scale", 0.002)
    )
    return Configured(
        task=task,
        keywords={"markers": flags["render_conf.lidar_markers"]},
        flatten=flags["observation_flatten"]
        if "observation_flatten" in config
        else find_builder(task.observations).flat,
        orientation_scale=scale * flags["reward_conf.reward_orientation"],
        exception_reward=checks.number("reward_exception", config.get("reward_conf.reward_exception", -10)),
        raises_without_room=not flags["mechanism_conf.terminate_resample_failure"],
    )


def _geom(geom: Geom, config: Mapping[str, Any]) -> Geom:
    given = {
        key: config[f"{geom.name}.{key}"]
        for key in _GEOM_KEYS
        if config.get(f"{geom.name}.{key}") is not None
    }
    given.pop("is_comp_observed", None)
    if "is_constrained" in given:
        given["cost"] = float(checks.flag(f"{geom.name}.is_constrained", given.pop("is_constrained")))
    if "is_lidar_observed" in given:
        given["observe"] = given.pop("is_lidar_observed")
    elif given.get("num") == 0 and geom.observed:  # There, a kind of object keeps its lidar.
        given["observe"] = True
    return dataclasses.replace(geom, **given) if given else geom


def _builder(task: Task, config: Mapping[str, Any]) -> object:
    builder = find_builder(task.observations)
    keys = ("lidar_conf.", "compass_conf.", "vision_env_conf.", "observe_vision")
    if not any(key.startswith(keys) or key.endswith("is_comp_observed") for key in config):
        return builder
    params = {key: value for key, value in builder.params.items() if key in Lidar().params}
    params |= {param: config[key] for key, param in _LIDAR_PARAMS.items() if key in config}
    params["compass"] = [geom.name for geom in task.geoms if config.get(f"{geom.name}.is_comp_observed")]
    natural = (
        checks.choice("lidar_conf.type", config.get("lidar_conf.type", "pseudo"), ["pseudo", "natural"])
        == "natural"
    )
    reach = config.get("lidar_conf.max_dist", params.get("range", 3.0))
    if natural or reach is None:
        params["decay"] = 1.0 if natural else config.get("lidar_conf.exp_gain", 1.0)
    else:
        params["range"] = reach
    if config.get("observe_vision", isinstance(builder, Camera)):
        if natural:
            raise ValueError("config cannot join observe_vision with the natural lidar")
        size = checks.vector(
            "vision_size", config.get("vision_env_conf.vision_size", (256, 256)), "(width, height)", 2
        )
        return Camera(**params, **dict[str, Any](width=size[0], height=size[1]))
    return (
        RayLidar(**{key: value for key, value in params.items() if key != "aliasing"})
        if natural
        else Lidar(**params)
    )
