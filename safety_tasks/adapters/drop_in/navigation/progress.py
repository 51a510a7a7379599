"""How far a `Builder`'s episode is. It is kept in the world, and so is saved and undone with that."""

from typing import Any

import gymnasium as gym

from safety_tasks._util import checks
from safety_tasks.envs.options import NO_LIMIT
from safety_tasks.simulation.worlds import RUNNING, TERMINATED, TRUNCATED


class Progress(gym.Env):
    """The base of `Builder`."""

    task: Any
    native: Any
    time_limit: int | None = None
    """That of the id, which caps the task's `num_steps`."""
    _read_only: Any = None

    @property
    def steps(self) -> int:
        """The steps since the reset."""
        return self._read_only.steps if self._read_only else self.task._native_world.steps_of_env

    @steps.setter
    def steps(self, steps: int) -> None:
        self.task._native_world.uncounted_steps += self.steps - steps

    @property
    def terminated(self) -> bool:
        """Whether the task has ended the episode."""
        return self._episode_phase == TERMINATED

    @terminated.setter
    def terminated(self, ended: bool) -> None:
        self._set_ending(TERMINATED, ended)

    @property
    def truncated(self) -> bool:
        """Whether the episode has run out of time."""
        return self._episode_phase == TRUNCATED or (self.terminated and self.steps >= self._max_episode_steps)

    @truncated.setter
    def truncated(self, ended: bool) -> None:
        self._set_ending(TRUNCATED, ended)

    @property
    def done(self) -> bool:
        """Whether the episode is `terminated` or `truncated`."""
        return self._episode_phase in (TERMINATED, TRUNCATED)

    @property
    def _max_episode_steps(self) -> int:
        steps = self.task.num_steps
        return steps if self.time_limit is None else min(steps, self.time_limit)

    @property
    def _episode_phase(self) -> int:
        return self.native.simulation.worlds.phase.item()

    def _set_ending(self, ending: int, ended: bool) -> None:
        phase = self.native.simulation.worlds.phase
        if ended and phase.item() in (RUNNING, TRUNCATED):
            phase[0] = ending
        elif not ended and phase.item() == ending:
            phase[0] = RUNNING

    def _set_length(self, steps: int | None) -> None:
        """From the keyword `max_episode_steps`, of which -1 lifts the limit."""
        if steps == -1:
            self.task.num_steps = NO_LIMIT
        elif steps is not None:
            self.task.num_steps = checks.count("max_episode_steps", steps, minimum=1)

    def _end_if_over(self, terminated: bool) -> tuple[bool, bool]:
        """After a step, whether the episode is `terminated` and `truncated`."""
        task = self.task
        worlds = task._native_world.worlds
        steps = task._native_world.steps_of_env
        truncated = bool(steps >= self._max_episode_steps)
        terminated |= worlds.phase.item() == TERMINATED  # A subclass may have said so.
        if terminated or truncated:
            worlds.phase[0] = TERMINATED if terminated else TRUNCATED
        if truncated and steps < task.num_steps != task._native_level.episode_steps:
            reason = f"the id's limit of {self.time_limit} goes before it; give make a max_episode_steps"
            checks.warn_unused(f"num_steps={task.num_steps}", reason)
        return terminated, truncated
