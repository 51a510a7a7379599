"""The env behind the `...Gymnasium-v0` ids, once the alias is installed."""

from collections.abc import Mapping
from typing import Any

from safety_tasks._util import Array
from safety_tasks.adapters.drop_in.navigation.builder import Builder
from safety_tasks.adapters.drop_in.registration import limit_of
from safety_tasks.adapters.report import Info
from safety_tasks.envs import time_limit


class GymnasiumTwin(Builder):
    """A `Builder` with Gymnasium's five values, and the cost in `info["cost"]`.

    Args:
        task_id: Such as `"SafetyPointGoal1-v0"`.
        config: As for `Builder`. Its `num_steps` stands, unless `gymnasium.make` is given a limit.
        **keywords: The others of `Builder`.
    """

    _users_limit = 0
    """That of a `TimeLimit` of the user's own, which may lengthen the episode that it steps."""

    def __init__(self, task_id: Any, config: Mapping[str, Any] | None = None, **keywords: Any) -> None:
        self._ids_limit = limit_of(task_id)
        limit = time_limit.limit_from_make(self, default=self._ids_limit)
        if limit is not None:
            keywords["max_episode_steps"] = limit
        super().__init__(task_id, config, **keywords)
        self._has_length_of_config = "num_steps" in self.config and "max_episode_steps" not in keywords
        self._limit_of_make = keywords.get("max_episode_steps", self.config.get("num_steps", self._ids_limit))
        if not self._read_only and self._limit_of_make != -1:
            self.time_limit = self._limit_of_make

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        if self._has_length_of_config:
            # The wrapper of `gym.make` has the id's limit, and knows nothing of the config.
            time_limit.replace_limit(self, self._ids_limit, self._limit_of_make)
        self._users_limit = 0
        return super().reset(seed=seed, options=options)

    def step(self, action: Array) -> Any:
        """As `Builder.step`, but the cost is in `info["cost"]`.

        Args:
            action: Of the shape of `action_space`.
        """
        return self.native.simulation.worlds.transaction(self._step_by_hooks, action)

    def _step_by_hooks(self, action: Array) -> Any:
        if self._read_only:  # That one looks after the wrapper itself.
            results = self._read_only._step(action)
        else:
            self._agree_with_wrapper()
            results = super()._step_by_hooks(action)
        observation, reward, cost, terminated, truncated, info = results
        return observation, reward, terminated, truncated, info | {"cost": cost}

    @property
    def _max_episode_steps(self) -> int:
        return max(super()._max_episode_steps, self._users_limit)

    def _agree_with_wrapper(self) -> None:
        """A `TimeLimit` misses a restored state, and a reset that bypassed it."""
        limit = time_limit.replace_count(self, self.steps)
        if limit is not None and limit not in (self._limit_of_make, self._ids_limit):
            self._users_limit = limit
