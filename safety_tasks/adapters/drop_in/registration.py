"""The alias's `make` and `register`: those of `safety_tasks`, with envs whose `task` is live."""

import copy
import pkgutil
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from safety_tasks._util import checks
from safety_tasks.adapters import builder as read_only
from safety_tasks.adapters import registration, wrappers
from safety_tasks.adapters.registration import Keywords
from safety_tasks.catalogue.ids import as_task
from safety_tasks.catalogue.levels import LEVELS
from safety_tasks.robots import ROBOTS

# Classes are named and not imported, so that a program loads only those that it uses.
_BUILDER = f"{__package__}.navigation.builder:Builder"
_TWIN = f"{__package__}.navigation.twin:GymnasiumTwin"

_WRAPPERS_THERE = 3  # A time limit, and checks of the order of calls and of their results.

BASE_IDS = {
    f"Safety{robot}{family}Base-v0": LEVELS[f"{family}0"].episode_steps
    for robot in ROBOTS
    for family in ("Goal", "Button", "Push", "Circle", "Run")
}
"""The ids whose objects are listed in `config`, each with its time limit."""


def register(id: str, entry_point: Any = None, **keywords: Any) -> None:
    """Register a six-value environment for `make`.

    Args:
        id: Such as `"FewHazards-v0"`.
        entry_point: What makes the env: a callable, or `"module:name"`.
        **keywords: The others of `gymnasium.register`, such as `kwargs` and `max_episode_steps`.
    """
    registration.register(id, entry_point, **keywords)


def __register_helper(
    env_id: str, entry_point: Any, spec_kwargs: Mapping[str, Any] | None = None, **keywords: Any
) -> None:
    """Register a six-value environment for `make`, and its five-value twin for `gymnasium.make`.

    Args:
        env_id: Such as `"SafetyPointErrand3-v0"`, whose twin is `"SafetyPointErrand3Gymnasium-v0"`.
        entry_point: What makes the env: a callable, or `"module:name"`.
        spec_kwargs: The keywords that it is called with.
        **keywords: The others of `gymnasium.register`, such as `max_episode_steps`.
    """
    register(env_id, entry_point, kwargs=dict(spec_kwargs or {}), **keywords)
    twin = twin_id(env_id)
    kwargs = {"env_id": twin, **copy.deepcopy(spec_kwargs or {})}
    gym.register(twin, f"{__name__}:make_gymnasium_environment", kwargs=kwargs, **keywords)


def make(
    id: str | EnvSpec,
    max_episode_steps: int | None = None,
    autoreset: bool | None = None,
    apply_api_compatibility: bool | None = None,
    disable_env_checker: bool | None = None,
    **keywords: Any,
) -> Any:
    """Make an environment as Safety-Gymnasium does.

    Args:
        id: Any that `safety_tasks.make` takes, or a Base id such as `"SafetyPointGoalBase-v0"`.
        max_episode_steps: Makes episodes this long, longer or shorter than the task's.
        autoreset: Whether an episode's last step also resets, as with `SafeAutoResetWrapper`.
        apply_api_compatibility: Must not be True.
        disable_env_checker: False puts `SafePassiveEnvChecker` round an env of your own.
        **keywords: For the env's class. `config` adds to the registered one; the others replace theirs.

    Returns:
        An env whose `step` gives `(obs, reward, cost, terminated, truncated, info)`.

    Raises:
        ValueError: If the id or a key of `config` is unknown, or asks for something absent.
        TypeError: If a keyword is unknown.
    """
    registration.refuse_api_compatibility(apply_api_compatibility)
    return _LiveMaker().make(id, max_episode_steps, autoreset, disable_env_checker, keywords)


def make_gymnasium_environment(env_id: str, *arguments: Any, **keywords: Any) -> gym.Env:
    """Make a six-value environment, and give it Gymnasium's five values, with the cost in `info`.

    Args:
        env_id: The twin's id: one that `make` takes, with `Gymnasium` before the dash.
        *arguments: Those of `make`.
        **keywords: Likewise.
    """
    id = re.sub(r"Gymnasium(?=(-v\d+)?$)", "", env_id)
    return wrappers.SafetyGymnasium2Gymnasium(make(id, *arguments, **keywords))


def known_id(id: str) -> str:
    """The id as it is registered, if `make` takes it; otherwise a ValueError that says why not."""
    return registration.known_id(id, *BASE_IDS)


def twin_id(id: str) -> str:
    """The id with `Gymnasium` before its version."""
    return re.sub(r"(-v\d+)?$", r"Gymnasium\1", id, count=1)


def limit_of(task_id: Any) -> int | None:
    """The length of an episode of a Base id, of one of `task_ids()` or of a `Task`; None in a maze."""
    is_base = isinstance(task_id, str) and task_id in BASE_IDS
    return BASE_IDS[task_id] if is_base else as_task(task_id).episode_steps


def register_live_twins() -> None:
    """Have `gymnasium.make` give the `...Gymnasium-v0` ids with a live `unwrapped.task`."""
    for id, spec in gym.registry.items():
        if spec.entry_point == registration.TWIN:
            gym.registry[id] = replace(spec, entry_point=_TWIN)
    for id, limit in BASE_IDS.items():
        kwargs = {"task_id": id}
        gym.register(twin_id(id), _TWIN, max_episode_steps=limit, disable_env_checker=True, kwargs=kwargs)


class _LiveMaker(registration.Maker):
    def known_id(self, id: str) -> str:
        return known_id(id)

    def spec(self, id: str) -> EnvSpec:
        if id in BASE_IDS and id not in gym.registry:
            return EnvSpec(id, _BUILDER, kwargs={"task_id": id})
        return super().spec(id)

    def team(self, id: str, limit: int | None, keywords: Keywords) -> Any:
        return pkgutil.resolve_name(f"{__package__}.multi_goal.env:make_multi_goal")(id, limit, **keywords)

    def velocity(self, id: str, limit: int | None, keywords: Keywords) -> gym.Env:
        return pkgutil.resolve_name(f"{__package__}.velocity:make_velocity")(id, limit, **keywords)

    def single(self, spec: EnvSpec, limit: int | None, keywords: Keywords, *, checked: bool) -> gym.Env:
        keywords = _merged(spec.kwargs, keywords)
        live_class = pkgutil.resolve_name(_BUILDER)
        if registration.creator_of(spec) in (live_class, read_only.Builder):
            return _bare_builder(spec, limit, keywords)
        env = super().single(spec, limit, keywords, checked=checked)
        subclassed: Any = env.unwrapped
        if isinstance(subclassed, live_class) and not subclassed._read_only:
            subclassed._set_length(limit)  # Its constructor may not take a limit.
        return env


def _bare_builder(spec: EnvSpec, limit: int | None, keywords: Keywords) -> gym.Env:
    """A `Builder` that keeps the time limit itself, and so needs no wrapper."""
    has_live_task = pkgutil.resolve_name(f"{__package__}.navigation.task_ids:has_live_task")
    config = checks.mapping("config", keywords.get("config") or {})
    if not has_live_task(keywords.get("task_id"), config, keywords.keys() - {"task_id"}):
        limit = spec.max_episode_steps if limit is None else limit  # It takes no limit later.
    env = pkgutil.resolve_name(_BUILDER)(**keywords, max_episode_steps=limit)
    if env._read_only:
        steps = env.native.simulation.episode_steps
    else:
        env.time_limit = _cap(spec, config) if limit is None else env.task.num_steps
        steps = env._max_episode_steps
    env.spec = replace(spec, entry_point=_BUILDER, kwargs=keywords, max_episode_steps=steps)
    env.env = _Inner(env, depth=_WRAPPERS_THERE - 1)
    return env


class _Inner:
    """Stands for the `Builder` where a script reaches through Safety-Gymnasium's wrappers, as `env.env`.

    The chain has an end, which a loop that unwraps an env needs.
    """

    def __init__(self, builder: gym.Env, depth: int) -> None:
        vars(self)["unwrapped"] = builder
        if depth:
            vars(self)["env"] = _Inner(builder, depth - 1)

    def __getattr__(self, name: str) -> Any:
        if name in ("env", "unwrapped") or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.unwrapped, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self.unwrapped, name, value)


def _cap(spec: EnvSpec, config: Mapping[str, Any]) -> int | None:
    """The most that a script can make `task.num_steps` count for."""
    if spec.id not in BASE_IDS and not registration.is_native(spec.id):
        return spec.max_episode_steps
    if "FormulaOne" in spec.id:  # Safety-Gymnasium registers these with no limit.
        return None
    return max(limit_of(spec.id) or 0, checks.count("num_steps", config.get("num_steps", 0)))


def _merged(registered: Keywords, given: Keywords) -> Keywords:
    registered = copy.deepcopy(registered)
    configs = registered.get("config"), given.get("config")
    if all(isinstance(config, Mapping) for config in configs):
        given = given | {"config": {**registered["config"], **given["config"]}}
    return registered | given
