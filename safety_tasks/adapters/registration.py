"""`make` and `register`, for six-value environments."""

import copy
import functools
from dataclasses import replace
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from safety_tasks._util import checks
from safety_tasks.adapters import wrappers
from safety_tasks.adapters.absent import refuse_if_absent
from safety_tasks.adapters.builder import Builder, GymnasiumTwin
from safety_tasks.adapters.multi_agent import SixValueTeam
from safety_tasks.adapters.velocity import SixValueVelocity
from safety_tasks.catalogue.ids import CATALOGUE, task_ids
from safety_tasks.catalogue.levels import LEVELS
from safety_tasks.catalogue.multi_goal import MULTI_GOAL_IDS
from safety_tasks.catalogue.velocity import VELOCITY_IDS, register_velocity_id
from safety_tasks.envs import parallel_env

Keywords = dict[str, Any]

BUILDER = f"{Builder.__module__}:Builder"
TWIN = f"{GymnasiumTwin.__module__}:GymnasiumTwin"

_registered: set[str] = set()


def register(id: str, entry_point: Any = None, **keywords: Any) -> None:
    """Register a six-value environment for `make`.

    Args:
        id: Such as `"FewHazards-v0"`.
        entry_point: What makes the env: a callable, or `"module:name"`. With
            `"safety_gymnasium.builder:Builder"`, give `kwargs` a `task_id`, and perhaps a `config`.
        **keywords: The others of `gymnasium.register`, such as `kwargs` and `max_episode_steps`.
    """
    if entry_point == "safety_gymnasium.builder:Builder":
        entry_point = BUILDER
    if keywords.get("additional_wrappers"):
        checks.warn_unused("additional_wrappers", "make adds none, so wrap the env in its entry point")
    gym.register(id, entry_point, **keywords)
    _registered.add(id)


def make(
    id: str | EnvSpec,
    max_episode_steps: int | None = None,
    autoreset: bool | None = None,
    apply_api_compatibility: bool | None = None,
    disable_env_checker: bool | None = None,
    **keywords: Any,
) -> Any:
    """Make an environment with Safety-Gymnasium's API.

    Args:
        id: Such as `"SafetyPointGoal1-v0"`; one given to `register`; or the `spec` of such an env.
        max_episode_steps: Makes episodes this long, longer or shorter than the task's.
        autoreset: Whether an episode's last step also resets, as with `SafeAutoResetWrapper`.
        apply_api_compatibility: Must not be True.
        disable_env_checker: False puts `SafePassiveEnvChecker` round an env of your own. This package's
            check their input themselves.
        **keywords: `config`, a dict under Safety-Gymnasium's keys, and those of `gym.make`. For a MultiGoal
            id, those of `parallel_env`.

    Returns:
        An env whose `step` gives `(obs, reward, cost, terminated, truncated, info)`.

    Raises:
        ValueError: If the id or a key of `config` is unknown, or asks for something absent.
        TypeError: If a keyword is unknown.
    """
    refuse_api_compatibility(apply_api_compatibility)
    return Maker().make(id, max_episode_steps, autoreset, disable_env_checker, keywords)


class Maker:
    """The steps of `make`. The alias overrides those that choose the env's class."""

    def make(
        self,
        id: str | EnvSpec,
        limit: int | None,
        autoreset: bool | None,
        disable_env_checker: bool | None,
        keywords: Keywords,
    ) -> Any:
        """The env with its wrappers. The arguments are those of the function `make`."""
        if isinstance(id, EnvSpec):
            implied = ("task", "task_id") if is_native(id.id) else ()
            keywords = {key: value for key, value in id.kwargs.items() if key not in implied} | keywords
            limit = limit or id.max_episode_steps
            id = id.id
        id = self.known_id(id)
        if id in MULTI_GOAL_IDS:
            if autoreset:
                raise ValueError("autoreset is absent for several robots")
            return self.team(id, limit, keywords)
        mode = keywords.get("render_mode")
        if isinstance(mode, str) and mode.endswith("_list"):
            keywords["render_mode"] = mode.removesuffix("_list")
            env = self.make(id, limit, autoreset, disable_env_checker, keywords)
            return wrappers.with_gymnasium_wrappers(env, gym.wrappers.RenderCollection)
        if id in VELOCITY_IDS and id not in _registered:
            env = self.velocity(id, limit, keywords)
        else:
            env = self.single(self.spec(id), limit, keywords, checked=disable_env_checker is False)
        return wrappers.SafeAutoResetWrapper(env) if autoreset else env

    def known_id(self, id: str) -> str:
        """The id as it is registered."""
        return known_id(id)

    def spec(self, id: str) -> EnvSpec:
        """How to make the six-value env of an id. It has a limit only if the task does not keep its own."""
        spec = gym.spec(id)
        if not is_native(id):
            return spec
        kwargs = {"task_id": id}
        return replace(
            spec, entry_point=BUILDER, vector_entry_point=None, kwargs=kwargs, max_episode_steps=None
        )

    def team(self, id: str, limit: int | None, keywords: Keywords) -> Any:
        """The env of a MultiGoal id."""
        return _make_team(id, limit, keywords)

    def velocity(self, id: str, limit: int | None, keywords: Keywords) -> gym.Env:
        """The env of a Velocity id."""
        return SixValueVelocity(gym.make(id, limit, disable_env_checker=True, **keywords))

    def single(self, spec: EnvSpec, limit: int | None, keywords: Keywords, *, checked: bool) -> gym.Env:
        """The env of any other id. `limit` and `keywords` go before the spec's."""
        limit = spec.max_episode_steps if limit is None else limit
        keywords = copy.deepcopy(spec.kwargs) | keywords
        creator = creator_of(spec)
        if isinstance(creator, type) and issubclass(creator, Builder):
            builder = creator(**keywords, max_episode_steps=limit)
            limit = builder.native.simulation.episode_steps
            builder.spec = replace(spec, kwargs=keywords, max_episode_steps=limit)
            return builder
        env: gym.Env = creator(**keywords)
        limit = None if limit == -1 else limit
        env.unwrapped.spec = replace(spec, kwargs=keywords, max_episode_steps=limit)
        if checked:
            env = wrappers.SafePassiveEnvChecker(env)
        return env if limit is None else wrappers.SafeTimeLimit(env, limit)


def creator_of(spec: EnvSpec) -> Any:
    """What the spec's entry point names."""
    return load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point


def refuse_api_compatibility(wanted: bool | None) -> None:
    """Raise a ValueError if `apply_api_compatibility` is asked for."""
    if wanted:
        raise ValueError("apply_api_compatibility is absent: it was for environments with four-value steps")


def known_id(id: str, *other_ids: str) -> str:
    """The id as it is registered, if `make` takes it; otherwise a ValueError that says why not."""
    ids = [*_registered, *task_ids(), *VELOCITY_IDS, *MULTI_GOAL_IDS, *other_ids]
    if checks.text("id", id) not in ids:
        refuse_if_absent(id)
        if "Gymnasium-v" in id and id in gym.registry:
            raise ValueError(f"{id} is for gymnasium.make; here, use {id.replace('Gymnasium', '')}")
    return checks.choice("id", id, ids)


def is_native(id: str) -> bool:
    """Whether the id stands for a `Task`, and so has a native batch."""
    return id not in _registered and id in task_ids()


def has_velocity_batch(id: str) -> bool:
    """Whether the id stands for a Velocity task as it comes, and so has a native batch."""
    return id in VELOCITY_IDS and id not in _registered and gym.spec(id).vector_entry_point is not None


def _make_team(id: str, limit: int | None, keywords: Keywords) -> SixValueTeam:
    config = keywords.pop("config", None) or {}
    if set(config) - {"agent_name"}:
        raise ValueError("config= is absent for several robots: pass the keywords of parallel_env")
    if config.get("agent_name") is not None:  # As for one robot, it goes before the id's.
        id = f"SafetyMultiGoal{MULTI_GOAL_IDS[id]}-v0"
        keywords["robot"] = config["agent_name"]
    return SixValueTeam(parallel_env(id, max_episode_steps=limit, **keywords))


def register_gymnasium_twins() -> None:
    """Register the `...Gymnasium-v0` ids, which give five values with Safety-Gymnasium's `info`."""
    register_twin = functools.partial(gym.register, entry_point=TWIN, disable_env_checker=True)
    for id, (level, robot, _) in CATALOGUE.items():
        if robot:
            twin = id.replace("-v", "Gymnasium-v")
            register_twin(twin, max_episode_steps=LEVELS[level].episode_steps, kwargs={"task_id": id})
    for id, (robot, version) in VELOCITY_IDS.items():
        register_velocity_id(id.replace("-v", "Gymnasium-v"), robot, version)
