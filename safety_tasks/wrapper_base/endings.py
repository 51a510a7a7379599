"""Ending episodes from a wrapper, so that the env inside resets them as it does those that it ends itself."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

from safety_tasks._util import Array
from safety_tasks.envs.info import Info
from safety_tasks.simulation import TERMINATED
from safety_tasks.wrapper_base import gymnasium_layers
from safety_tasks.wrapper_base.batches import (
    added_to,
    map_leaves,
    mixed_info,
    mixed_observations,
    objects,
    row_of,
)
from safety_tasks.wrapper_base.either import chain
from safety_tasks.wrapper_base.episodes import Episodes, Transition

_FINAL_KEYS = {key for name in ("obs", "info", "state") for key in (f"final_{name}", f"_final_{name}")}


class EndableEpisodes(Episodes):
    """Episodes that the wrapper may `terminate`.

    A wrapper inside learns of that if it has a method `ended_outside(ended, info)`, which takes their mask
    and the step's `info`. It returns the entries that `info` is to have for them, even through a reset.
    """

    def __init__(self, env: Any, wrapper: str) -> None:
        super().__init__(env, wrapper)
        self._pending = np.zeros(self.shape, bool)
        """Those that the next step must reset, in an env that cannot be told to."""
        refuses_masks = any(
            isinstance(layer, gym.wrappers.vector.NormalizeObservation) for layer in chain(env)
        )
        if refuses_masks and not self._can_be_told:
            raise ValueError(
                f"{wrapper} resets worlds of a {type(env.unwrapped).__name__} with a reset_mask, which "
                f"NormalizeObservation refuses: put that outside {wrapper}"
            )

    def reset(self, seed: Any, options: dict[str, Any] | None) -> tuple[Any, Info, Array]:
        observation, info, mask = super().reset(seed, options)
        self._pending = self._pending & ~mask
        return observation, info, mask

    def step(self, action: Any, through: Callable[[Any], Any] | None = None) -> Transition:
        step = super().step(action, through)
        if np.count_nonzero(pending := self._pending):
            # The env has played these on for a step, which is thrown away.
            step.info = mixed_info(pending, self._reset_worlds(step, pending), step.info)
            step.reward = step.reward * ~pending
            step.terminated = step.terminated & ~pending
            step.truncated = step.truncated & ~pending
            self._pending = np.zeros(self.shape, bool)
        return step

    def terminate(self, step: Transition, mask: Array) -> None:
        """Make this step the last of the masked episodes, of those that took it."""
        mask = np.asarray(mask & step.live)
        if not np.count_nonzero(mask):
            return
        ended = np.asarray(mask & ~step.ended)
        step.terminated = step.terminated | mask if self.is_vector else True
        if not np.count_nonzero(ended):
            return
        entries = self._tell_wrappers(ended, step.info)
        self.note_ended(ended)
        if self.is_native_batch:
            self._phase()[ended] = TERMINATED
        if self.mode is AutoresetMode.SAME_STEP:
            self._reset_at_once(step)
        elif self.mode is AutoresetMode.NEXT_STEP and self.is_vector and not self._can_be_told:
            self._pending = ended
        step.info = added_to(step.info, entries, ended)

    @property
    def _can_be_told(self) -> bool:
        """Whether the env itself can be made to reset a world in its next step."""
        return self.is_native_batch or gymnasium_layers.autoreset_flags(self.env.unwrapped) is not None

    def _tell_wrappers(self, ended: Array, info: Info) -> Info:
        """Returns their entries for `info`."""
        entries: Info = {}
        for layer in reversed(list(chain(self.env))):
            if hasattr(type(layer), "ended_outside"):
                entries |= layer.ended_outside(ended, info)
            else:
                entries |= gymnasium_layers.tell_of_ending(layer, ended, self.mode)
        return entries

    def _reset_at_once(self, step: Transition) -> None:
        """Reset the worlds that are now over, with `info` as the env gives it in same-step autoreset."""
        over = self.whole_worlds(step.terminated | step.truncated) & ~step.restarted
        worlds = over.reshape(len(over), -1)[:, 0]
        if not np.count_nonzero(worlds):
            return
        last = {key: value for key, value in step.info.items() if key not in _FINAL_KEYS}
        rows = (row_of(self.observation_space, step.observation, world) for world in np.flatnonzero(worlds))
        finals = {"final_obs": objects(worlds, rows), "final_info": last}
        if over.ndim == 2:
            teams: Any = self.env.unwrapped
            finals["final_state"] = objects(worlds, teams.state()[worlds])
        first = self._reset_worlds(step, worlds)
        info = step.info if self.is_native_batch else mixed_info(worlds, first, step.info)
        step.info = added_to(info, finals, worlds)
        step.restarted = step.restarted | over

    def _reset_worlds(self, step: Transition, worlds: Array) -> Info:
        """Give the step the first observations of these worlds, (N,). Returns the `info` of their reset."""
        space = self.observation_space
        before = step.observation
        if not self.is_native_batch:  # It may use one buffer for all its observations.
            before = row_of(space, before, slice(None))
        counters = gymnasium_layers.Counters(self.env)
        after, info = self.env.reset(options={"reset_mask": worlds.copy()})
        counters.put_back(~worlds)
        step.observation = mixed_observations(space, worlds, after, before)
        if not (self.is_native_batch or isinstance(self.env.unwrapped, SyncVectorEnv | AsyncVectorEnv)):
            map_leaves(space, self._check_unchanged, step.observation, after)
        return dict(info)

    def _check_unchanged(self, expected: Any, found: Any) -> None:
        if not np.array_equal(expected, found):
            raise TypeError(
                f"{self.wrapper} ends a world of a {type(self.env.unwrapped).__name__} with "
                "reset(options={'reset_mask': ...}), but that changed the observations of the others too"
            )
