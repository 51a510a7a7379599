"""Timing whole episodes of any family. Only the environment's calls are timed, never the policy's."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

import gymnasium as gym
import numpy as np

from safety_tasks._util import Array

_RESETS = 200
_ACTIONS = 1000


def time_alone(env: Any, play: Callable[[int], int], seconds: float) -> dict[str, float]:
    """The rates of a single env, which is then closed.

    Args:
        env: Of Gymnasium or PettingZoo.
        play: Steps it to the end of an episode, and returns the length. It is told how many went before.
        seconds: Episodes go on for at least this long.
    """
    env.reset(seed=0)
    play(0)  # A warm-up.
    stepping = resetting = 0.0
    steps = episodes = 0
    while not steps or stepping + resetting < seconds:
        episodes += 1
        started = perf_counter()
        env.reset()
        reset = perf_counter()
        steps += play(episodes)
        stepping += perf_counter() - reset
        resetting += reset - started
    started = perf_counter()
    for seed in range(_RESETS):  # A few would not do: some layouts take many attempts.
        env.reset(seed=seed)
    reset_ms = 1000 * (perf_counter() - started) / _RESETS
    env.close()
    return {"stepping": steps / stepping, "episodes": steps / (stepping + resetting), "reset_ms": reset_ms}


def time_at_random(env: gym.Env, seconds: float) -> dict[str, float]:
    """`time_alone` for a Gymnasium env with random actions."""
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(_ACTIONS)]

    def play(episode: int) -> int:
        length, ended = 0, False
        while not ended:  # Each episode begins at another place in the actions.
            _, _, terminated, truncated, _ = env.step(actions[(length + 137 * episode) % _ACTIONS])
            ended = terminated or truncated
            length += 1
        return length

    return time_alone(env, play, seconds)


def time_batch(envs: Any, act: Callable[[Any, Array], Array], seconds: float) -> dict[str, float]:
    """The rates of a batch over whole episodes, each with its reset. The batch is then closed.

    Args:
        envs: With one robot in a world, or a team.
        act: Gives the actions, from the observations and the mask of the worlds that will take them.
        seconds: Episodes go on for at least this long.
    """
    stepping = resetting = 0.0
    steps = 0
    while not steps or stepping + resetting < seconds:
        started = perf_counter()
        observations, _ = envs.reset(seed=None if steps else 0)
        resetting += perf_counter() - started
        ended: Any = np.zeros(envs.num_envs, bool)
        for _ in range(envs.task.nominal_steps):
            actions = act(observations, ~ended)
            steps += envs.num_envs - int(ended.sum())  # A world that has just ended is reset, not stepped.
            started = perf_counter()
            observations, _, terminated, truncated, _ = envs.step(actions)
            stepping += perf_counter() - started
            ended = (terminated | truncated).reshape(envs.num_envs, -1).all(axis=1)
    envs.close()
    return {"stepping": steps / stepping, "episodes": steps / (stepping + resetting)}
