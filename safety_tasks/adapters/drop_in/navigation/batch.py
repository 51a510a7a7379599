"""The alias's `vector.make`: the native batch, until a script asks for its envs one by one."""

import contextlib
import functools
import sys
from collections.abc import Iterable
from typing import Any

import gymnasium as gym
import numpy as np

from safety_tasks._util import Array, checks
from safety_tasks.adapters import registration as released
from safety_tasks.adapters import vector
from safety_tasks.adapters.drop_in import registration
from safety_tasks.adapters.drop_in.navigation import levels, patches, task_ids
from safety_tasks.adapters.report import Info
from safety_tasks.adapters.vector.native import NativeBatch


def make(
    env_id: str,
    num_envs: int = 1,
    asynchronous: bool = True,
    wrappers: vector.Wrap | Iterable[vector.Wrap] | None = None,
    disable_env_checker: bool | None = None,
    **keywords: Any,
) -> vector.VectorEnv:
    """Make a batch with six-value steps.

    Args:
        env_id: As for `make`.
        num_envs: The number of worlds.
        asynchronous: Whether each env of a list has a process of its own. The native batch uses threads.
        wrappers: One six-value wrapper or several, for each env, from the inside out.
        disable_env_checker: As for `make`.
        **keywords: Those of `make`.

    Returns:
        A `LiveBatch` for a task as it comes. With wrappers, or for a class of the user's, a list of envs.

    Raises:
        ValueError: If the id is unknown, absent, or one for several robots.
    """
    id = registration.known_id(env_id)
    count = checks.count("num_envs", num_envs, minimum=1)
    wrappers = [wrappers] if callable(wrappers) else list(wrappers or ())
    if id in released.MULTI_GOAL_IDS or (released.has_velocity_batch(id) and not wrappers):
        return vector.make(id, count, asynchronous, wrappers, disable_env_checker, **keywords)
    if keywords.pop("autoreset", None) is False:
        checks.warn_unused("autoreset=False", "a batch always resets the worlds that end")
    if released.is_native(id) and not wrappers and _is_as_it_comes(id, keywords):
        # It refuses the keys of `config` that only a task has. Any other error comes again from the list.
        with contextlib.suppress(ValueError):
            return LiveBatch(id, count, **keywords)
    keywords["disable_env_checker"] = disable_env_checker
    return vector.list_of_envs(registration.make, id, count, asynchronous, wrappers, keywords)


class LiveBatch(NativeBatch):
    """The native batch. Once `envs` is used, each world goes on as a `Builder` of its own, in a list.

    Args:
        id: The task's.
        num_envs: The number of worlds.
        **keywords: Those of `make`.
    """

    def __init__(self, id: str, num_envs: int, **keywords: Any) -> None:
        super().__init__(id, num_envs, **keywords)
        self._make_env = functools.partial(registration.make, id, **keywords)
        self._list: vector.SafetySyncVectorEnv | None = None

    @property
    def envs(self) -> list[gym.Env]:
        """Each world's env, whose `task` is live. From now on they are stepped in turn."""
        return self._listed().envs

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        reset = self._list.reset if self._list else super().reset
        return reset(seed=seed, options=options)

    def step(self, actions: Array) -> Any:
        return self._list.step(actions) if self._list else super().step(actions)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """An attribute of each world's env, as a tuple.

        Args:
            name: Any but those that the worlds share, such as their spaces, makes the batch a list.
        """
        if self._list is None and name in self.SHARED:
            return super().get_attr(name)
        return self._listed().get_attr(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set an attribute of each world's env.

        Args:
            name: The attribute's.
            values: A list or a tuple with one for each env; or anything else, for all.
        """
        self._listed().set_attr(name, values)

    def call(self, name: str, *arguments: Any, **keywords: Any) -> Any:
        """Call a method of each world's env, and return the results as a tuple.

        Args:
            name: The method's. An attribute that cannot be called is just read.
            *arguments: For the method.
            **keywords: For the method.
        """
        if self._list is None and name in ("render", *self.SHARED):
            return super().call(name)
        return self._listed().call(name, *arguments, **keywords)

    def _listed(self) -> vector.SafetySyncVectorEnv:
        if self._list is None:
            listed = vector.SafetySyncVectorEnv([self._make_env] * self.num_envs)
            worlds = self.native.simulation.worlds
            for index, env in enumerate(listed.envs):
                if worlds.started(index):
                    env.native.simulation.worlds.put(np.zeros(1, int), worlds.part(index))
                    env.task._native_world.follow_native()
            self.native.close()
            self._list, self.native = listed, listed.native
        return self._list


def _is_as_it_comes(id: str, keywords: dict[str, Any]) -> bool:
    """Whether a `Builder` of the id would do just what the native batch does."""
    config = checks.mapping("config", keywords.get("config") or {})
    if not task_ids.has_live_task(id, config, keywords):
        return True
    tasks = sys.modules.get("safety_gymnasium.tasks")
    is_replaced = any(getattr(tasks, name, kind) is not kind for name, kind in levels.LEVEL_CLASSES.items())
    return not is_replaced and not patches.any_class_is_changed()
