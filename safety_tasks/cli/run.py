"""Play some episodes with the built-in controller, and report return, goals and costs."""

import argparse
from collections.abc import Callable

import numpy as np
from tqdm import tqdm

from safety_tasks._arrays import Array
from safety_tasks.cli import common
from safety_tasks.envs import SafetyVectorEnv

_WORLDS_AT_ONCE = 1024
_MOST_ROWS = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", metavar="ID", help=common.TASK_HELP)
    parser.add_argument("--episodes", type=common.whole_number(1), default=10, help="default: %(default)s")
    common.add_play(parser, "steps in an episode (default: the task's)")
    common.add_engine(parser)
    common.add_json(parser)


def main(arguments: argparse.Namespace) -> None:
    task, count = common.find_task(arguments.task), min(arguments.episodes, _WORLDS_AT_ONCE)
    keywords = {"physics": arguments.physics, "num_threads": arguments.threads, "flatten": True}
    envs = SafetyVectorEnv(task, count, max_episode_steps=arguments.steps, **keywords)
    arguments.policy = common.choose_policy(arguments.policy, envs)
    policy = common.make_policy(arguments.policy, envs, arguments.seed)
    firsts = range(arguments.seed, arguments.seed + arguments.episodes, count)
    steps = len(firsts) * (arguments.steps or task.episode_steps or 0)
    with tqdm(total=steps or None, desc=task.name, unit="step", disable=arguments.json) as bar:
        batches = [play_episodes(envs, policy, seed, bar.update) for seed in firsts]
        bar.update(max(steps - bar.n, 0))
    envs.close()
    totals = {
        key: np.concatenate([batch[key] for batch in batches])[: arguments.episodes] for key in batches[0]
    }
    episodes = [
        {"seed": arguments.seed + i} | {key: values[i].item() for key, values in totals.items()}
        for i in range(arguments.episodes)
    ]
    mean, std = (
        {key: float(measure(values)) for key, values in totals.items()} for measure in (np.mean, np.std)
    )
    if arguments.json:
        common.print_json(
            {"id": task.name, "policy": arguments.policy, "mean": mean, "std": std, "episodes": episodes}
        )
        return
    rows = [
        [_cell(value) for value in episode.values()] for episode in episodes if len(episodes) <= _MOST_ROWS
    ]
    rows += [[name, *map(_cell, figures.values())] for name, figures in (("mean", mean), ("std", std))]
    common.print_table(["seed", *totals], rows)


def play_episodes(
    envs: SafetyVectorEnv, policy: common.Policy, seed: int, on_step: Callable[[], object]
) -> dict[str, Array]:
    """The totals of each world's first episode."""
    observations, _ = envs.reset(seed=seed)
    costs, count = ["cost", *envs.cost_names], envs.num_envs
    totals: dict[str, Array] = {
        "steps": np.zeros(count, int),
        "return": np.zeros(count),
        "goals": np.zeros(count, int),
    }
    totals |= {name: np.zeros(count) for name in costs}
    running = np.ones(count, bool)
    while running.any():
        observations, reward, terminated, truncated, info = envs.step(policy(observations))
        earned = {"steps": 1, "return": reward, "goals": info["goal_met"]} | {
            name: info[name] for name in costs
        }
        for key, values in earned.items():
            totals[key] += values * running
        running &= ~(terminated | truncated)
        on_step()
    return totals


def _cell(value: float) -> str:
    return str(value) if isinstance(value, int) else f"{value:.2f}"
