"""Six-value batches that read as a list of envs."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from safety_tasks._util import Array, checks
from safety_tasks.adapters import registration
from safety_tasks.adapters.report import (
    Info,
    stacked_infos,
)
from safety_tasks.adapters.vector.base import VectorEnv
from safety_tasks.adapters.velocity import SixValueEnvs, batch_report
from safety_tasks.adapters.wrappers import SafeAutoResetWrapper
from safety_tasks.envs.wrapping import whole_with_env

Makers = Iterable[Callable[[], gym.Env]]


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
