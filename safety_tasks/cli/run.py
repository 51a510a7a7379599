"""Play some episodes with the built-in controller or another policy, and report return, goals and costs."""

import argparse
import contextlib
import sys

import numpy as np

from safety_tasks.cli import common
from safety_tasks.envs import SafetyVectorEnv
from safety_tasks.evaluation.episodes import play_batch, progress_bar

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
    keywords = {"physics": arguments.physics, "num_threads": arguments.threads}
    firsts = range(arguments.seed, arguments.seed + arguments.episodes, count)
    with contextlib.redirect_stdout(sys.stderr):  # A policy that prints must not spoil the report.
        player = common.choose_player(arguments.policy, task)
        envs = SafetyVectorEnv(
            task, count, max_episode_steps=arguments.steps, flatten=player.flatten, **keywords
        )
        with contextlib.closing(envs), progress_bar(len(firsts) * count, shown=not arguments.json) as advance:
            batches = [play_batch(envs, player, seed, advance) for seed in firsts]
    columns = {"steps": "length"} | {name: name for name in ("return", "goals", "cost", *envs.cost_names)}
    totals = {
        column: np.concatenate([batch[key] for batch in batches])[: arguments.episodes]
        for column, key in columns.items()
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
            {"id": task.name, "policy": player.name, "mean": mean, "std": std, "episodes": episodes}
        )
        return
    rows = [
        [_cell(value) for value in episode.values()] for episode in episodes if len(episodes) <= _MOST_ROWS
    ]
    rows += [[name, *map(_cell, figures.values())] for name, figures in (("mean", mean), ("std", std))]
    common.print_table(["seed", *totals], rows)


def _cell(value: float) -> str:
    return str(value) if isinstance(value, int) else f"{value:.2f}"
