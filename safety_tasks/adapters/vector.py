"""Batches with six-value steps. A finished world is reset within the same step."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from safety_tasks._util import checks
from safety_tasks._util.arrays import Array
from safety_tasks.adapters import registration
from safety_tasks.adapters.report import MAP_KEYS, Reporter, one_info, prepare
from safety_tasks.adapters.wrappers import SafeAutoResetWrapper
from safety_tasks.envs import SafetyVectorEnv

Wrap = Callable[[gym.Env], gym.Env]


def make(
    env_id: str,
    num_envs: int = 1,
    asynchronous: bool = True,
    wrappers: Wrap | Iterable[Wrap] | None = None,
    disable_env_checker: bool | None = None,
    **keywords: Any,
) -> "VectorEnv":
    """The native batch. Only `wrappers`, or an id that is not a `Task`, make it a list of environments."""
    id, count = registration.known_id(env_id), checks.count("num_envs", num_envs, minimum=1)
    keywords.pop("autoreset", None)  # A batch always does.
    each = [wrappers] if callable(wrappers) else list(wrappers or ())
    if registration.is_native(id) and not each:
        return NativeBatch(id, count, **keywords)
    if id in registration.MULTI_GOAL_IDS:
        raise ValueError(f"{id} has several robots, and no vector form")
    makers = [functools.partial(_wrapped, id, each, keywords)] * count
    return SafetyAsyncVectorEnv(makers) if asynchronous else SafetySyncVectorEnv(makers)


def _wrapped(id: str, wrappers: list[Wrap], keywords: dict[str, Any]) -> gym.Env:
    return functools.reduce(lambda env, wrap: wrap(env), wrappers, registration.make(id, **keywords))


class VectorEnv(gym.Env):
    """An `Env`, as vector envs were in Safety-Gymnasium's Gymnasium, so that its wrappers take one."""

    is_vector_env = True
    closed = False

    def __init__(self, native: Any) -> None:
        self.native, self.num_envs, self.metadata, self.render_mode = (
            native,
            native.num_envs,
            native.metadata,
            native.render_mode,
        )
        self.observation_space, self.single_observation_space = (
            native.observation_space,
            native.single_observation_space,
        )
        self.action_space, self.single_action_space = native.action_space, native.single_action_space

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        return self.step(self._actions)

    def render(self) -> Any:
        """The worlds' frames, as the tiles of one picture."""
        frames = self.native.render()
        if frames is None or frames[0] is None:
            return None
        columns = int(np.ceil(np.sqrt(len(frames))))
        tiles = [*frames, *[np.zeros_like(frames[0])] * (-len(frames) % columns)]
        return np.vstack(
            [np.hstack(tiles[start : start + columns]) for start in range(0, len(tiles), columns)]
        )

    def reset_async(self, seed: Any = None, options: dict[str, Any] | None = None) -> None:
        self._reset_arguments = {"seed": seed, "options": options}

    def reset_wait(self, **keywords: Any) -> Any:
        return self.reset(**self._reset_arguments)

    def close(self, **keywords: Any) -> None:
        self.native.close(**keywords)
        self.closed = True


class NativeBatch(VectorEnv):
    def __init__(self, id: str, num_envs: int, config: Any = None, **keywords: Any) -> None:
        configured, keywords = prepare(id, config, keywords)
        # Resets are made here, after the reporter has read the last state.
        super().__init__(SafetyVectorEnv(configured.task, num_envs, autoreset_mode="disabled", **keywords))
        self._reporter = Reporter(self.native, configured)
        self.spec = dataclasses.replace(gym.spec(id), max_episode_steps=self.native.simulation.episode_steps)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """What all worlds share. The batch holds no separate environments."""
        shared = {
            "observation_space": self.single_observation_space,
            "action_space": self.single_action_space,
            "obs_space_dict": self.native.observer.dict_space(),
            "_max_episode_steps": self.native.simulation.episode_steps,
        } | {key: getattr(self, key) for key in ("spec", "metadata", "render_mode")}
        if name not in shared:
            raise AttributeError(f"the native batch has no {name!r} for each world: use SafetySyncVectorEnv")
        return (shared[name],) * self.num_envs

    def call(self, name: str) -> Any:
        return self.native.render() if name == "render" else self.get_attr(name)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        return self.native.reset(seed=seed, options=options)[0], {}

    def step(self, actions: Array) -> Any:
        return self.native.simulation.worlds.transaction(self._step_and_reset, actions)

    def _step_and_reset(self, actions: Array) -> Any:
        has_key = self._reporter.before_step()
        observations, reward, terminated, truncated, ours = self.native.step(actions)
        reward, costs, ended = (
            self._reporter.reward(reward, terminated, ours),
            self._reporter.costs(ours),
            terminated | truncated,
        )
        columns = costs | {"goal_met": ours["goal_met"], "cost_exception": ours["diverged"] * 1.0}
        on_map = {key: ours[key] for key in MAP_KEYS if key in ours}
        columns |= on_map
        masks = has_key | {"goal_met": ours["goal_met"], "cost_exception": ours["diverged"]}
        info: dict[str, Any] = {}
        for key, values in columns.items():
            mask = masks.get(key, True) & ~ended
            if mask.any():
                info[key], info[f"_{key}"] = values * mask, mask
        if ended.any():
            finals, infos = np.full((2, self.num_envs), None, object)
            for world in np.flatnonzero(ended).tolist():
                own = {key: values[world] for key, values in costs.items()}
                infos[world] = one_info(own, has_key, world, ours["goal_met"][world], ours["diverged"][world])
                infos[world] |= {key: values.item(world) for key, values in on_map.items()}
                is_dict = isinstance(observations, dict)
                finals[world] = (
                    {key: rows[world] for key, rows in observations.items()}
                    if is_dict
                    else observations[world]
                )
            info.update(
                final_observation=finals, _final_observation=ended, final_info=infos, _final_info=ended.copy()
            )
            observations, _ = self.native.reset(options={"reset_mask": ended})
        return observations, reward, ours["cost"], terminated, truncated, info


class _Parcel(gym.Wrapper):
    """Resets itself, and sends its results in one object, which Gymnasium's vector envs pass on untouched."""

    def __init__(self, make_env: Callable[[], gym.Env]) -> None:
        super().__init__(SafeAutoResetWrapper(make_env()))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, {"parcel": (info,)}

    def step(self, action: Any) -> Any:
        results: Any = self.env.step(action)
        return results[0], results[1], False, False, {"parcel": results[2:]}


class _ListOfEnvs(VectorEnv):
    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observations, info = self.native.reset(seed=seed, options=options)
        return observations, _stacked([own for (own,) in info["parcel"]])

    def step(self, actions: Array) -> Any:
        observations, reward, _, _, info = self.native.step(actions)
        cost, terminated, truncated, infos = zip(*info["parcel"], strict=True)
        return (
            observations,
            reward,
            np.array(cost, float),
            np.array(terminated),
            np.array(truncated),
            _stacked(infos),
        )

    def call(self, name: str, *arguments: Any, **keywords: Any) -> Any:
        return self.native.call(name, *arguments, **keywords)

    def get_attr(self, name: str) -> Any:
        return self.native.get_attr(name)

    def set_attr(self, name: str, values: Any) -> None:
        self.native.set_attr(name, values)


def _stacked(infos: Sequence[dict[str, Any]]) -> dict[str, Any]:
    stacked: dict[str, Any] = {}
    for world, info in enumerate(infos):
        for key, value in info.items():
            if key not in stacked:
                is_number = isinstance(value, int | float | np.number | np.bool_)
                dtype = bool if isinstance(value, bool | np.bool_) else float
                stacked[key] = np.zeros(len(infos), dtype) if is_number else np.full(len(infos), None, object)
                stacked[f"_{key}"] = np.zeros(len(infos), bool)
            stacked[key][world], stacked[f"_{key}"][world] = value, True
    return stacked


def _parcels(env_fns: Iterable[Callable[[], gym.Env]]) -> list[Callable[[], gym.Env]]:
    return [functools.partial(_Parcel, make_env) for make_env in env_fns]


class SafetySyncVectorEnv(_ListOfEnvs):
    """Six-value environments, stepped in turn. The spaces are always taken from them."""

    def __init__(
        self,
        env_fns: Iterable[Callable[[], gym.Env]],
        observation_space: Any = None,
        action_space: Any = None,
        copy: bool = True,
    ) -> None:
        super().__init__(gym.vector.SyncVectorEnv(_parcels(env_fns), copy=copy))
        self.envs = [parcel.env.env for parcel in self.native.envs]


class SafetyAsyncVectorEnv(_ListOfEnvs):
    """Six-value environments, each in a process of its own. The spaces are always taken from them."""

    def __init__(
        self,
        env_fns: Iterable[Callable[[], gym.Env]],
        observation_space: Any = None,
        action_space: Any = None,
        shared_memory: bool = True,
        copy: bool = True,
        context: str | None = None,
        daemon: bool = True,
        worker: None = None,
    ) -> None:
        if worker is not None:
            raise ValueError("a worker of your own is absent: pass worker=None")
        super().__init__(gym.vector.AsyncVectorEnv(_parcels(env_fns), shared_memory, copy, context, daemon))
