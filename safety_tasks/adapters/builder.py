"""One world with Safety-Gymnasium's six-value steps."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
from gymnasium.error import ResetNeeded

from safety_tasks.adapters.report import MAP_KEYS, Reporter, one_info, prepare
from safety_tasks.adapters.task_view import TaskView
from safety_tasks.catalogue.ids import get_task
from safety_tasks.envs import SafetyEnv, time_limit
from safety_tasks.simulation.worlds import RUNNING, UNSTARTED
from safety_tasks.tasks.task import Task


class EpisodeOverError(ResetNeeded, AssertionError):
    """Safety-Gymnasium asserts that a finished episode is not stepped."""


class Builder(gym.Env):
    """It is its own `unwrapped`. `native` is the five-value environment inside."""

    metadata = SafetyEnv.metadata
    reward_range = (-math.inf, math.inf)

    def __init__(self, task_id: str | Task, config: Mapping[str, Any] | None = None, **keywords: Any) -> None:
        self._configured, self._keywords = prepare(task_id, config, keywords)
        self._next_seed: int | None = None
        self._adopt(SafetyEnv(self._configured.task, **self._keywords))
        self.task_id, self.task = self._configured.task.name, TaskView(self)

    @functools.cached_property
    def obs_space_dict(self) -> gym.spaces.Space:
        return self.native.observer.dict_space()

    @property
    def steps(self) -> int:
        return int(self.native.state.steps[0])

    @property
    def _max_episode_steps(self) -> int:
        return self.task.num_steps

    def set_seed(self, seed: int | None = None) -> None:
        """Seed the next reset that is given no seed."""
        self._next_seed = seed

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self.task.refuse_changed_model()
        observation, _ = self.native.reset(seed=self._next_seed if seed is None else seed, options=options)
        self._next_seed = None
        self._np_random, self._np_random_seed = self.native.np_random, self.native.np_random_seed
        return observation, {}

    def step(self, action: Any) -> Any:
        return self.native.simulation.worlds.transaction(self._step, action)

    def _step(self, action: Any) -> Any:
        if self.native.simulation.worlds.phase[0] not in (RUNNING, UNSTARTED):
            raise EpisodeOverError("the episode has ended: call reset() before step()")
        has_key = self._reporter.before_step()
        observation, reward, terminated, truncated, info = self.native.step(action)
        reward = float(self._reporter.reward(reward, terminated, info))
        theirs = one_info(self._reporter.costs(info), has_key, 0, info["goal_met"], info["diverged"])
        theirs |= {key: info[key] for key in MAP_KEYS if key in info}
        return observation, reward, theirs["cost_sum"], terminated, truncated, theirs

    def render(self) -> Any:
        return self.native.render()

    def close(self) -> None:
        self.native.close()

    def _adopt(self, native: SafetyEnv) -> None:
        self.native, self._reporter = native, Reporter(native, self._configured)
        self.observation_space, self.action_space = native.observation_space, native.action_space
        self.metadata, self.render_mode = native.metadata, native.render_mode

    def toggle_flatten(self) -> None:
        self._keywords["flatten"] = not self._keywords["flatten"]
        native = SafetyEnv(self._configured.task, **self._keywords)
        native.set_state(self.native.get_state())
        self._adopt(native)


class GymnasiumTwin(Builder):
    """Behind the `...Gymnasium-v0` ids: five values, with the cost in `info`."""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        # A `num_steps` from the config stands, unless `gym.make` was given a limit of its own.
        if (limit := time_limit.wrappers_limit(self)) is not None:
            simulation = self.native.simulation
            if limit != get_task(self.task_id).episode_steps:
                simulation.episode_steps = limit
            time_limit.set_wrappers_limit(self, simulation.episode_steps)
        return super().reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        observation, reward, cost, terminated, truncated, info = super().step(action)
        return observation, reward, terminated, truncated, info | {"cost": cost}
