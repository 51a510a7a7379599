"""The alias's `make` and `register`: those of `safety_tasks`, with envs whose `task` is live."""

import copy
import pkgutil
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from safety_tasks.adapters import builder as read_only
from safety_tasks.adapters import registration, wrappers
from safety_tasks.adapters.registration import Keywords
from safety_tasks.catalogue.levels import LEVELS
from safety_tasks.robots import ROBOTS

# Classes are named and not imported, so that a program loads only those that it uses.
_BUILDER = f"{__package__}.builder:Builder"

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
        max_episode_steps: Makes episodes this long. A `Builder` subclass's can only be shortened.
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


def register_live_twins() -> None:
    """Have `gymnasium.make` give the `...Gymnasium-v0` ids with a live `unwrapped.task`."""


class _LiveMaker(registration.Maker):
    def known_id(self, id: str) -> str:
        return known_id(id)

    def spec(self, id: str) -> EnvSpec:
        if id in BASE_IDS and id not in gym.registry:
            return EnvSpec(id, _BUILDER, max_episode_steps=BASE_IDS[id], kwargs={"task_id": id})
        return super().spec(id)

    def team(self, id: str, limit: int | None, keywords: Keywords) -> Any:
        return pkgutil.resolve_name(f"{__package__}.multi_goal:make_multi_goal")(id, limit, **keywords)

    def velocity(self, id: str, limit: int | None, keywords: Keywords) -> gym.Env:
        return pkgutil.resolve_name(f"{__package__}.velocity:make_velocity")(id, limit, **keywords)

    def single(self, spec: EnvSpec, limit: int | None, keywords: Keywords, *, checked: bool) -> gym.Env:
        keywords = _merged(spec.kwargs, keywords)
        live_class = pkgutil.resolve_name(_BUILDER)
        if registration.creator_of(spec) not in (live_class, read_only.Builder):
            return super().single(spec, limit, keywords, checked=checked)
        env = live_class(**keywords, max_episode_steps=limit)
        if limit is None and spec.max_episode_steps is not None:
            env.time_limit = spec.max_episode_steps
        steps = env._max_episode_steps
        env.spec = replace(spec, entry_point=_BUILDER, kwargs=keywords, max_episode_steps=steps)
        return env


def _merged(registered: Keywords, given: Keywords) -> Keywords:
    registered = copy.deepcopy(registered)
    configs = registered.get("config"), given.get("config")
    if all(isinstance(config, Mapping) for config in configs):
        given = given | {"config": {**registered["config"], **given["config"]}}
    return registered | given
