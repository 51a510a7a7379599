"""Playing the first episode of each seed to its end: in a batch for the totals, or alone for a picture."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from tqdm import tqdm

from safety_tasks._util.arrays import Array
from safety_tasks.envs import SafetyEnv, SafetyVectorEnv
from safety_tasks.evaluation.policies import Player, indexed

Totals = dict[str, Array]


@contextlib.contextmanager
def progress_bar(episodes: int, *, shown: bool) -> Iterator[Callable[[float], None]]:
    """A function that advances a bar by so many episodes. Nothing is drawn before the first step succeeds."""
    layout = "{percentage:3.0f}%|{bar}| {total} episodes [{elapsed}<{remaining}]"
    bars: list[tqdm] = []

    def advance(played: float) -> None:
        if not bars:
            bars.append(stack.enter_context(tqdm(total=episodes, bar_format=layout, disable=not shown)))
        bars[0].update(min(played, episodes - bars[0].n))  # Fractions may add up to a hair too much.

    with contextlib.ExitStack() as stack:
        yield advance


def play_batch(
    envs: SafetyVectorEnv, player: Player, first_seed: int, on_progress: Callable[[float], object]
) -> Totals:
    """The totals of each world's episode. `on_progress` is told how many episodes' worth each step was."""
    count, costs = envs.num_envs, ["cost", *envs.cost_names]
    act = player.start(envs, range(first_seed, first_seed + count))
    observations, info = envs.reset(seed=first_seed)
    sources = {"goals": "goal_met", "diverged": "diverged"}
    sources |= {"success": "is_success"} if "is_success" in info else {}
    totals = {name: np.zeros(count) for name in ("return", *costs)}
    totals |= {name: np.zeros(count, int) for name in ("length", *sources)}
    sources |= {name: name for name in costs}
    running, limits, played = np.ones(count, bool), envs.simulation.worlds.limit.copy(), 0.0
    while running.any():
        observations, reward, terminated, truncated, info = envs.step(act(observations, running))
        earned = {"return": reward, "length": running} | {name: info[key] for name, key in sources.items()}
        for name, values in earned.items():
            totals[name] += np.where(running, values, 0)
        running &= ~(terminated | truncated)
        before, played = played, float(np.where(running, totals["length"] / limits, 1).sum())
        on_progress(played - before)
    return totals


def play_alone(env: SafetyEnv, player: Player, seed: int) -> Iterator[tuple[float, dict[str, Any]]]:
    """Reset the env at once, and return the steps of that same episode, each as its reward and info."""
    act, running = player.start(env, [seed]), np.ones(1, bool)

    def steps(observation: object) -> Iterator[tuple[float, dict[str, Any]]]:
        ended = False
        while not ended:
            (action,) = act(indexed(observation, None), running)
            observation, reward, terminated, truncated, info = env.step(action)
            ended = terminated or truncated
            yield reward, info

    return steps(env.reset(seed=seed)[0])
