"""Playing the first episode of each seed to its end: in a batch for the totals, or alone for a picture."""

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from tqdm import tqdm

from safety_tasks._util import Array, checks
from safety_tasks.envs import SafetyEnv, SafetyVectorEnv
from safety_tasks.evaluation.policies import Policy, indexed

Totals = dict[str, Array]
"""Sums over an episode, by name, with one entry for each episode."""


@contextlib.contextmanager
def progress_bar(episodes: int, *, shown: bool) -> Iterator[Callable[[float], object]]:
    """A function that advances a bar by so many episodes. Nothing is drawn before the first step succeeds."""
    layout = "{percentage:3.0f}%|{bar}| {total} episodes [{elapsed}<{remaining}]"
    with contextlib.ExitStack() as stack:

        @functools.cache
        def bar() -> tqdm:
            return stack.enter_context(tqdm(total=episodes, bar_format=layout, disable=not shown))

        # Fractions of episodes may add up to a little more than the total.
        yield lambda played: bar().update(min(played, episodes - bar().n))


def play_batch(
    envs: SafetyVectorEnv, policy: Policy, first_seed: int, on_progress: Callable[[float], object]
) -> Totals:
    """The totals of each world's episode. `on_progress` is told how many episodes' worth each step was."""
    count = envs.num_envs
    act = policy.start(envs, range(first_seed, first_seed + count))
    observations, info = envs.reset(seed=first_seed)
    costs = {name: name for name in ("cost", *envs.cost_names)}
    events = {"goals": "goal_met", "diverged": "diverged"}  # Each total's key in the info.
    if "is_success" in info:
        events["success"] = "is_success"
    totals = {name: np.zeros(count) for name in ("return", *costs)}
    totals |= {name: np.zeros(count, int) for name in ("length", *events)}
    limits = envs.simulation.worlds.limit.copy()
    running = np.ones(count, bool)
    reported = 0.0
    while running.any():
        observations, reward, terminated, truncated, info = envs.step(act(observations, running))
        totals["return"] += np.where(running, reward, 0)
        totals["length"] += running
        for name, key in (costs | events).items():
            totals[name] += np.where(running, info[key], 0)
        running &= ~(terminated | truncated)
        played = float(np.where(running, totals["length"] / limits, 1).sum())
        on_progress(played - reported)
        reported = played
    return totals


def warn_of_divergence(task_name: str, seeds: range, diverged: Array) -> None:
    """Warn if the physics diverged in any episode. `diverged` has a count for each seed."""
    cut_short = [seeds[index] for index in np.flatnonzero(diverged)]
    if cut_short:
        message = f"the physics diverged and cut short the seeds {checks.shown(cut_short)}"
        warnings.warn(f"on {task_name} {message}", stacklevel=2)


def play_alone(env: SafetyEnv, policy: Policy, seed: int) -> Iterator[tuple[float, dict[str, Any]]]:
    """Reset the env at once, and return the steps of that same episode, each as its reward and info."""
    act = policy.start(env, [seed])

    def steps(observation: object) -> Iterator[tuple[float, dict[str, Any]]]:
        ended = False
        while not ended:
            (action,) = act(indexed(observation, np.newaxis), np.ones(1, bool))
            observation, reward, terminated, truncated, info = env.step(action)
            ended = terminated or truncated
            yield reward, info

    return steps(env.reset(seed=seed)[0])
