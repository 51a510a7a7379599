"""`make` and `register`, for six-value environments."""

import copy
import dataclasses
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from safety_tasks._util import checks
from safety_tasks.adapters import wrappers
from safety_tasks.adapters.absent import refuse_if_absent
from safety_tasks.adapters.builder import Builder, GymnasiumTwin
from safety_tasks.adapters.multi_agent import SixValueTeam
from safety_tasks.catalogue.ids import CATALOGUE, task_ids
from safety_tasks.catalogue.levels import LEVELS
from safety_tasks.catalogue.multi_goal import MULTI_GOAL_IDS
from safety_tasks.catalogue.velocity import EPISODE_STEPS, VELOCITY_IDS
from safety_tasks.envs import parallel_env

_THEIR_BUILDER, _OUR_BUILDER = "safety_gymnasium.builder:Builder", f"{Builder.__module__}:Builder"

_registered: set[str] = set()


def register(id: str, entry_point: Any = None, **keywords: Any) -> None:
    """Register a six-value environment for `make`. The arguments are those of `gymnasium.register`."""
    gym.register(id, _OUR_BUILDER if entry_point == _THEIR_BUILDER else entry_point, **keywords)
    _registered.add(id)


def make(
    id: str | EnvSpec,
    max_episode_steps: int | None = None,
    autoreset: bool | None = None,
    apply_api_compatibility: bool | None = None,
    disable_env_checker: bool | None = None,
    **keywords: Any,
) -> Any:
    """An environment whose `step` gives `(obs, reward, cost, terminated, truncated, info)`.

    The environments check their input themselves, so `disable_env_checker` has nothing to turn off.
    """
    if apply_api_compatibility:
        raise ValueError("apply_api_compatibility is absent: it was for environments with four-value steps")
    if isinstance(id, EnvSpec):
        own = {
            key: value
            for key, value in id.kwargs.items()
            if key not in gym.spec(id.id).kwargs and key != "task_id"
        }
        keywords, max_episode_steps, id = own | keywords, max_episode_steps or id.max_episode_steps, id.id
    id = known_id(id)
    if id in MULTI_GOAL_IDS:
        if set(keywords.pop("config", None) or ()) - {"agent_name"}:
            raise ValueError(
                "config= is absent for several robots: pass the keywords of parallel_env instead"
            )
        return SixValueTeam(
            parallel_env(id, max_episode_steps=max_episode_steps, **keywords), autoreset=bool(autoreset)
        )
    mode = keywords.get("render_mode")
    if collects := isinstance(mode, str) and mode.endswith("_list"):
        keywords["render_mode"] = str(mode).removesuffix("_list")
    env = _made(id, max_episode_steps, keywords)
    env = wrappers.SafeAutoResetWrapper(env) if autoreset else env
    return wrappers.with_gymnasium_wrappers(env, gym.wrappers.RenderCollection) if collects else env


def known_id(id: str) -> str:
    ids = [*_registered, *task_ids(), *VELOCITY_IDS, *MULTI_GOAL_IDS]
    if checks.text("id", id) not in ids:
        refuse_if_absent(id)
        if "Gymnasium-v" in id and id in gym.registry:
            raise ValueError(f"{id} is for gymnasium.make; here, use {id.replace('Gymnasium', '')}")
    return checks.choice("id", id, ids)


def is_native(id: str) -> bool:
    return id not in _registered and id in task_ids()


class _SixValueVelocity(wrappers.Gymnasium2SafetyGymnasium):
    """Its `info` has no cost."""

    def reset(self, **keywords: Any) -> Any:
        return self.env.reset(**keywords)[0], {}

    def step(self, action: Any) -> Any:
        results = super().step(action)
        del results[-1]["cost"]
        return results


def _made(id: str, limit: int | None, keywords: dict[str, Any]) -> gym.Env:
    if id in VELOCITY_IDS and id not in _registered:
        return _SixValueVelocity(gym.make(id, limit, disable_env_checker=True, **keywords))
    spec: EnvSpec = gym.spec(id)
    if is_native(id):
        spec = dataclasses.replace(
            spec,
            entry_point=_OUR_BUILDER,
            vector_entry_point=None,
            kwargs={"task_id": id},
            max_episode_steps=None,
        )
    keywords, limit = (
        copy.deepcopy(spec.kwargs) | keywords,
        spec.max_episode_steps if limit is None else limit,
    )
    creator: Any = (
        load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
    )
    if isinstance(creator, type) and issubclass(creator, Builder):
        env: gym.Env = creator(**keywords, max_episode_steps=limit)
        limit = env.unwrapped.native.simulation.episode_steps  # type: ignore[attr-defined]
        env.spec = dataclasses.replace(spec, kwargs=keywords, max_episode_steps=limit)
        return env
    env = creator(**keywords)
    env.unwrapped.spec = dataclasses.replace(spec, kwargs=keywords, max_episode_steps=limit)
    return env if limit is None else wrappers.SafeTimeLimit(env, limit)


def register_gymnasium_twins() -> None:
    entry_point = f"{GymnasiumTwin.__module__}:{GymnasiumTwin.__name__}"
    for id, (level, robot, _) in CATALOGUE.items():
        if robot:
            steps, keywords = LEVELS[level].episode_steps, {"task_id": id}
            twin = id.replace("-v", "Gymnasium-v")
            gym.register(
                twin, entry_point, max_episode_steps=steps, kwargs=keywords, disable_env_checker=True
            )
    for id in VELOCITY_IDS:
        spec = gym.spec(id)
        gym.register(
            id.replace("-v", "Gymnasium-v"),
            spec.entry_point,
            max_episode_steps=EPISODE_STEPS,
            kwargs=spec.kwargs,
        )
