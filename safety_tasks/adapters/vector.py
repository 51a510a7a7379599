"""Batches with six-value steps. A finished world is reset within the same step."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from safety_tasks._util import Array, checks
from safety_tasks.adapters import registration
from safety_tasks.adapters.config import configure_env
from safety_tasks.adapters.report import (
    Info,
    Reporter,
    final_report,
    running_report,
    stacked_infos,
)
from safety_tasks.adapters.velocity import SixValueEnvs, batch_report
from safety_tasks.adapters.wrappers import SafeAutoResetWrapper
from safety_tasks.envs import SafetyVectorEnv
from safety_tasks.envs.wrapping import whole_with_env

Wrap = Callable[[gym.Env], gym.Env]
Makers = Iterable[Callable[[], gym.Env]]


def make(
    env_id: str,
    num_envs: int = 1,
    asynchronous: bool = True,
    wrappers: Wrap | Iterable[Wrap] | None = None,
    disable_env_checker: bool | None = None,
    **keywords: Any,
) -> "VectorEnv":
    """Make a batch with six-value steps.

    It is the native batch. It is a list of envs only with `wrappers`, for an id from `register`, or for a
    Velocity id with a `render_mode` that ends in `_list`.

    Args:
        env_id: As for `safety_tasks.make`.
        num_envs: The number of worlds.
        asynchronous: Whether each env of a list has a process of its own. The native batch uses threads.
        wrappers: One six-value wrapper or several, for each env, from the inside out.
        disable_env_checker: As for `safety_tasks.make`.
        **keywords: Those of `safety_tasks.make`.

    Raises:
        ValueError: If the id is unknown, absent, or one for several robots.
    """
    id = registration.known_id(env_id)
    count = checks.count("num_envs", num_envs, minimum=1)
    if keywords.pop("autoreset", None) is False:
        checks.warn_unused("autoreset=False", "a batch always resets the worlds that end")
    wrappers = [wrappers] if callable(wrappers) else list(wrappers or ())
    if registration.is_native(id) and not wrappers:
        return NativeBatch(id, count, **keywords)
    collects_frames = str(keywords.get("render_mode")).endswith("_list")  # That takes a wrapper too.
    if registration.has_velocity_batch(id) and not wrappers and not collects_frames:
        return VelocityBatch(id, count, **keywords)
    if id in registration.MULTI_GOAL_IDS:
        raise ValueError(f"{id} has several robots: for a batch of such worlds, use parallel_env_vec")
    keywords["disable_env_checker"] = disable_env_checker
    makers = [functools.partial(_wrapped, id, wrappers, keywords)] * count
    return SafetyAsyncVectorEnv(makers) if asynchronous else SafetySyncVectorEnv(makers)


def _wrapped(id: str, wrappers: list[Wrap], keywords: dict[str, Any]) -> gym.Env:
    return functools.reduce(lambda env, wrap: wrap(env), wrappers, registration.make(id, **keywords))


class VectorEnv(gym.Env):
    """The base of the six-value batches.

    It is an `Env`, as vector envs were in Safety-Gymnasium's Gymnasium, so that its wrappers take one.

    Args:
        native: The Gymnasium vector env inside, whose `num_envs` and spaces it takes.
    """

    is_vector_env = True
    closed = False

    def __init__(self, native: Any) -> None:
        self.native = native
        self.num_envs = native.num_envs
        self.metadata, self.render_mode = native.metadata, native.render_mode
        self.observation_space = native.observation_space
        self.single_observation_space = native.single_observation_space
        self.action_space, self.single_action_space = native.action_space, native.single_action_space

    def reset_async(self, seed: Any = None, options: dict[str, Any] | None = None) -> None:
        """Keep the arguments for `reset_wait`, which does the work.

        Args:
            seed: As for `reset`.
            options: As for `reset`.
        """
        self._reset_arguments = {"seed": seed, "options": options}

    def reset_wait(self, **keywords: Any) -> Any:
        """Reset with the arguments of `reset_async`, and return what `reset` does.

        Args:
            **keywords: A `seed` or `options` go before those of `reset_async`. There is nothing to wait for,
                so a `timeout` is never reached.
        """
        for key in keywords.keys() - {"seed", "options", "timeout"}:
            checks.warn_unused(f"the keyword {key!r}", "reset_wait takes seed, options and timeout")
        given = {key: keywords[key] for key in ("seed", "options") if keywords.get(key) is not None}
        return self.reset(**self._reset_arguments | given)

    def step_async(self, actions: Array) -> None:
        """Keep the actions for `step_wait`, which does the work.

        Args:
            actions: Of shape (num_envs, actions).
        """
        self._actions = actions

    def step_wait(self) -> Any:
        """Step with the actions of `step_async`, and return what `step` does."""
        return self.step(self._actions)

    def render(self) -> Any:
        """The worlds' frames as the tiles of one picture, row by row; None if the mode gives no frames."""
        frames = self.native.render()
        if frames is None or frames[0] is None:
            return None
        columns = math.ceil(math.sqrt(len(frames)))
        blanks = [np.zeros_like(frames[0])] * (-len(frames) % columns)
        tiles = np.reshape([*frames, *blanks], (-1, columns, *frames[0].shape))
        return np.vstack([np.hstack(row) for row in tiles])

    def close(self, **keywords: Any) -> None:
        """Stop all threads and processes.

        Args:
            **keywords: For the `close` of Gymnasium's vector env, such as `timeout`.
        """
        self.native.close(**keywords)
        self.closed = True


class NativeBatch(VectorEnv):
    """What `make` returns for a task: one simulation of many worlds, with no separate envs.

    Args:
        id: The task's.
        num_envs: The number of worlds.
        config: Changes to the task under Safety-Gymnasium's keys.
        **keywords: Those of `gym.make`.
    """

    def __init__(self, id: str, num_envs: int, config: Any = None, **keywords: Any) -> None:
        given = keywords if config is None else keywords | {"config": config}
        configured, keywords = configure_env(id, config, keywords)
        # Resets are made here, after the reporter has read the last state.
        super().__init__(SafetyVectorEnv(configured.task, num_envs, autoreset_mode="disabled", **keywords))
        self._reporter = Reporter(self.native, configured)
        spec = gym.spec(id)
        kwargs = spec.kwargs | {key: value for key, value in given.items() if key != "max_episode_steps"}
        limit = self.native.simulation.episode_steps
        self.spec = dataclasses.replace(spec, kwargs=kwargs, max_episode_steps=limit)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """An attribute of each world, as a tuple.

        Args:
            name: `observation_space`, `action_space`, `obs_space_dict`, `_max_episode_steps`, `spec`,
                `metadata` or `render_mode`.

        Raises:
            AttributeError: For any other name.
        """
        simulation = self.native.simulation
        if name == "_max_episode_steps" and simulation.episode_steps is None:
            return tuple(simulation.worlds.limit.tolist())  # Each route of a maze has its own.
        shared = {key: getattr(self, key) for key in ("spec", "metadata", "render_mode")}
        shared["observation_space"] = self.single_observation_space
        shared["action_space"] = self.single_action_space
        shared["obs_space_dict"] = self.native.observer.dict_space()
        shared["_max_episode_steps"] = simulation.episode_steps
        if name not in shared:
            raise AttributeError(f"the native batch has no {name!r} for each world: use SafetySyncVectorEnv")
        return (shared[name],) * self.num_envs

    def call(self, name: str) -> Any:
        """Each world's frame, or what `get_attr` gives.

        Args:
            name: `"render"`, or a name that `get_attr` takes.
        """
        if name == "render":
            return self.native.render() or (None,) * self.num_envs
        return self.get_attr(name)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        """Start new episodes.

        Args:
            seed: An integer, of which world i gets `seed + i`; or a list with one for each world.
            options: As for the native vector env.

        Returns:
            The observations, (num_envs, size), and an empty `info`.
        """
        return self.native.reset(seed=seed, options=options)[0], {}

    def step(self, actions: Array) -> Any:
        """Advance every world by one step, and reset those that end.

        Args:
            actions: Of shape (num_envs, actions).

        Returns:
            `(obs, reward, cost, terminated, truncated, info)`, with a first axis of worlds. Each key of
            `info` has a mask, `_key`. An ended world's last step is in `final_observation` and `final_info`.
        """
        return self.native.simulation.worlds.transaction(self._step_and_reset, actions)

    def _step_and_reset(self, actions: Array) -> Any:
        masks = self._reporter.term_masks()
        observations, reward, terminated, truncated, info = self.native.step(actions)
        reward = self._reporter.reward(reward, terminated, info)
        costs = self._reporter.costs(info)
        ended = terminated | truncated
        report = running_report(costs, info, masks, ~ended)
        if ended.any():
            report |= final_report(observations, costs, info, masks, ended)
            observations, _ = self.native.reset(options={"reset_mask": ended})
        return observations, reward, info["cost"], terminated, truncated, report


class _ResultsInInfo(gym.Wrapper):
    """Lets Gymnasium's vector envs run a six-value env.

    To them it never ends, since it resets itself. Its results are in a tuple, which they pass on untouched.
    """

    def __init__(self, make_env: Callable[[], gym.Env]) -> None:
        super().__init__(SafeAutoResetWrapper(make_env()))

    def reset(self, **keywords: Any) -> Any:
        observation, info = self.env.reset(**keywords)
        return observation, {"results": (info,)}

    def step(self, action: Any) -> Any:
        observation, reward, *others = self.env.step(action)
        return observation, reward, False, False, {"results": tuple(others)}


def _with_results_in_info(makers: Makers) -> list[Callable[[], gym.Env]]:
    return [functools.partial(_ResultsInInfo, make_env) for make_env in makers]


class _ListOfEnvs(VectorEnv):
    def _warn_of_other_spaces(self, **spaces: Any) -> None:
        for name, space in spaces.items():
            if space is not None and space != getattr(self, f"single_{name}"):
                checks.warn_unused(name, "the spaces are always taken from the envs")

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        """Start new episodes.

        Args:
            seed: An integer, of which env i gets `seed + i`; or a list with one for each env.
            options: For each env's `reset`.

        Returns:
            The observations and the `info`, with a first axis of envs.
        """
        observations, info = self.native.reset(seed=seed, options=options)
        return observations, stacked_infos([own for (own,) in info["results"]])

    def step(self, actions: Array) -> Any:
        """Advance every env by one step, and reset those that end.

        Args:
            actions: Of shape (num_envs, actions).

        Returns:
            `(obs, reward, cost, terminated, truncated, info)`, with a first axis of envs. Each key of `info`
            has a mask, `_key`. An ended env's last step is in `final_observation` and `final_info`.
        """
        observations, reward, _, _, info = self.native.step(actions)
        cost, terminated, truncated, infos = map(np.array, zip(*info["results"], strict=True))
        return observations, reward, cost.astype(float), terminated, truncated, stacked_infos(infos.tolist())

    def call(self, name: str, *arguments: Any, **keywords: Any) -> Any:
        """Call a method of each env, and return the results as a tuple.

        Args:
            name: The method's. An attribute that cannot be called is just read.
            *arguments: For the method.
            **keywords: For the method.
        """
        return self.native.call(name, *arguments, **keywords)

    def get_attr(self, name: str) -> Any:
        """An attribute of each env, as a tuple.

        Args:
            name: It is looked up from the outermost wrapper inwards.
        """
        return self.native.get_attr(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set an attribute of each env.

        Args:
            name: The attribute's.
            values: A list or a tuple with one for each env; or anything else, for all.
        """
        self.native.set_attr(name, values)


class VelocityBatch(_ListOfEnvs):
    """What `make` returns for a Velocity id: the native batch, which also reads as a list of `envs`.

    Args:
        id: The task's.
        num_envs: The number of worlds.
        apply_api_compatibility: Must not be True.
        **keywords: Those of `gym.make_vec`.
    """

    def __init__(
        self, id: str, num_envs: int, apply_api_compatibility: bool | None = None, **keywords: Any
    ) -> None:
        registration.refuse_api_compatibility(apply_api_compatibility)
        super().__init__(
            gym.make_vec(id, num_envs, autoreset_mode="same_step", disable_env_checker=True, **keywords)
        )

    @property
    def envs(self) -> SixValueEnvs:
        """Each world's six-value env. One that is taken from here plays its world from then on."""
        return SixValueEnvs(self.native.envs)

    @envs.setter
    def envs(self, envs: Sequence[gym.Env]) -> None:
        self.envs[:] = envs

    @whole_with_env
    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        return self.native.reset(seed=seed, options=options)[0], {}

    @whole_with_env
    def step(self, actions: Array) -> Any:
        observations, reward, terminated, truncated, info = self.native.step(actions)
        report = batch_report(info, terminated | truncated)
        return observations, reward, info["cost"], terminated, truncated, report


class SafetySyncVectorEnv(_ListOfEnvs):
    """Six-value environments, stepped in turn. `envs` lists them.

    Args:
        env_fns: A function for each env, which makes it.
        observation_space: The spaces are always taken from the envs, so another one brings a warning.
        action_space: Likewise.
        copy: Whether observations are copies, which the next step leaves alone.
    """

    def __init__(
        self, env_fns: Makers, observation_space: Any = None, action_space: Any = None, copy: bool = True
    ) -> None:
        super().__init__(gym.vector.SyncVectorEnv(_with_results_in_info(env_fns), copy=copy))
        self._warn_of_other_spaces(observation_space=observation_space, action_space=action_space)
        self.envs = [wrapped.env.env for wrapped in self.native.envs]


class SafetyAsyncVectorEnv(_ListOfEnvs):
    """Six-value environments, each in a process of its own.

    Args:
        env_fns: A function for each env, which makes it.
        observation_space: The spaces are always taken from the envs, so another one brings a warning.
        action_space: Likewise.
        shared_memory: Whether observations come back through shared memory instead of pipes.
        copy: Whether observations are copies, which the next step leaves alone.
        context: How `multiprocessing` starts the processes, such as `"spawn"`.
        daemon: Whether they end with this process. If so, they can start none of their own.
        worker: Must be None.

    Raises:
        ValueError: If a `worker` is given.
    """

    def __init__(
        self,
        env_fns: Makers,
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
        makers = _with_results_in_info(env_fns)
        super().__init__(gym.vector.AsyncVectorEnv(makers, shared_memory, copy, context, daemon))
        self._warn_of_other_spaces(observation_space=observation_space, action_space=action_space)
