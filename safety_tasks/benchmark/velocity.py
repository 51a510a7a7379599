"""Steps per second of a Velocity id, with random actions. Only the environment's calls are timed."""

import functools
from time import perf_counter
from typing import Any

import gymnasium as gym
import numpy as np

from safety_tasks._util import Array
from safety_tasks.benchmark.episodes import time_at_random
from safety_tasks.benchmark.features import rates_in_turns
from safety_tasks.margins.wrappers import VectorAvoid
from safety_tasks.physics.batch import make_batch

_STEPS_IN_A_TURN = 10


def time_single(id: str, episode_steps: int, seconds: float) -> dict[str, float]:
    """Whole episodes, inside the wrappers that `gym.make` adds."""
    return time_at_random(gym.make(id, episode_steps), seconds)


def time_vector(id: str, episode_steps: int, worlds: int, threads: int, seconds: float) -> dict[str, float]:
    """Until every world has ended an episode, or longer. The bare batch takes turns, to even out drift.

    `stepping` includes the autoresets, and `episodes` the first reset too.
    """
    envs: Any = gym.make_vec(id, worlds, max_episode_steps=episode_steps, num_threads=threads)
    bare = _BareBatch(envs, threads)
    envs.action_space.seed(0)
    started = perf_counter()
    envs.reset(seed=0)
    resetting = perf_counter() - started
    stepping = 0.0
    steps = 0
    ended, has_ended = np.zeros((2, worlds), bool)
    while not has_ended.all() or stepping + resetting < seconds:
        for _ in range(_STEPS_IN_A_TURN):
            actions = envs.action_space.sample()
            bare.note(~ended, actions)
            steps += worlds - int(ended.sum())  # A world that has just ended is reset, not stepped.
            started = perf_counter()
            _, _, terminated, truncated, _ = envs.step(actions)
            stepping += perf_counter() - started
            ended = terminated | truncated
            has_ended |= ended
        bare.catch_up()
    envs.close()
    episodes, bare_rate = steps / (stepping + resetting), steps / bare.seconds
    rates = {"stepping": steps / stepping, "episodes": episodes, "bare": bare_rate}
    return rates | {"episodes_vs_bare": episodes / bare_rate}


def time_margins(id: str, episode_steps: int, worlds: int, threads: int) -> dict[str, float]:
    """The share of the throughput left with margins; and under `Avoid`, whose breaches bring resets."""
    make = functools.partial(gym.make_vec, id, worlds, max_episode_steps=episode_steps, num_threads=threads)
    batches = make(), make(margins=True), VectorAvoid(make())
    plain, measured, avoid = rates_in_turns(*batches, length=episode_steps)
    return {"worlds": worlds, "margins_vs_plain": measured / plain, "avoid_vs_plain": avoid / plain}


class _BareBatch:
    """The env's model on `mujoco.batch`, and nothing else. It repeats the env's steps, from the env's states.

    Left to itself, a robot would fall and lie on the floor, where its many contacts would be slow.
    """

    def __init__(self, envs: Any, threads: int) -> None:
        single = envs.worlds.template.unwrapped
        self._physics = envs.worlds.physics
        self._batch = make_batch(single.model, envs.num_envs, threads)
        self._frame_skip = single.frame_skip
        self._noted: list[tuple[Array, Array, Array]] = []
        self.seconds = 0.0

    def note(self, live: Array, actions: Array) -> None:
        """Remember the step that the env is about to take in the worlds of a mask."""
        self._noted.append((self._physics.state.copy(), live, actions))

    def catch_up(self) -> None:
        """Take the steps that have been noted."""
        for state, live, actions in self._noted:
            self._batch.state[:] = state
            self._batch.ctrl = actions
            ids = None if live.all() else np.flatnonzero(live)  # MuJoCo starts a whole batch sooner.
            started = perf_counter()
            self._batch.step(ids, self._frame_skip)
            self.seconds += perf_counter() - started
        self._noted.clear()
