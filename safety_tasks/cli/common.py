"""Arguments and output that several commands share."""

import argparse
import contextlib
import json
import os
import sys
from collections.abc import Callable, Sequence

import numpy as np

from safety_tasks._util.arrays import Array
from safety_tasks.adapters.absent import refuse_if_absent
from safety_tasks.catalogue.ids import get_task, load_task, task_ids
from safety_tasks.catalogue.multi_goal import MULTI_GOAL_IDS
from safety_tasks.catalogue.velocity import VELOCITY_IDS
from safety_tasks.controller import Controller
from safety_tasks.envs import SafetyEnv
from safety_tasks.envs.gymnasium_base import GymnasiumBase
from safety_tasks.evaluation.policies import Player, find_player
from safety_tasks.physics import ENGINES
from safety_tasks.tasks import Task
from safety_tasks.tasks.files import SUFFIXES

POLICIES = ("controller", "random")
Policy = Callable[[Array], Array]

TASK_HELP = "a task's id, such as SafetyButton1-v0, or a task file"
POLICY_HELP = "controller, random, a run's folder, a checkpoint, module:function or file.py:function"


def find_task(name: str) -> Task:
    name = name.removeprefix("safety_tasks:")
    is_file = name not in task_ids() and (name.lower().endswith(SUFFIXES) or os.path.exists(name))
    if is_file:
        return load_task(name)
    if name in VELOCITY_IDS or name in MULTI_GOAL_IDS:
        raise ValueError(f"{name} is not a task for one navigating robot; the command line takes only those")
    if name not in task_ids():
        refuse_if_absent(name)
    return get_task(name)


def whole_number(minimum: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < minimum:
            raise argparse.ArgumentTypeError(f"must be a whole number of at least {minimum}, got {text!r}")
        return int(text)

    return parse


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")


def add_engine(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--physics", choices=ENGINES, default="fast", help="default: %(default)s")
    parser.add_argument("--threads", type=whole_number(1), help="default: one for each core")


def add_ray(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ray",
        nargs="?",
        const="local",
        metavar="ADDRESS",
        help="run on the Ray cluster at this address; without an address, on a private local one",
    )


def add_episode(parser: argparse.ArgumentParser, steps_help: str) -> None:
    parser.add_argument("--seed", type=whole_number(0), default=0, help="of the first episode (default: 0)")
    parser.add_argument("--steps", type=whole_number(1), help=steps_help)


def add_play(parser: argparse.ArgumentParser, steps_help: str) -> None:
    add_episode(parser, steps_help)
    parser.add_argument("--policy", help=f"{POLICY_HELP} (default: the controller, if it can play the task)")


def choose_player(policy: str | None, task: Task) -> Player:
    """The policy that is asked for; otherwise the controller if it can play the task, or random actions."""
    if policy is not None:
        return find_player(policy)
    with contextlib.closing(SafetyEnv(task, flatten=True)) as env:
        return find_player(choose_policy(None, env))


def choose_policy(name: str | None, envs: GymnasiumBase) -> str:
    """The controller, if it is asked for or can play this task; otherwise random actions."""
    if name == "random":
        return name
    try:
        Controller(envs.task, envs.observation_slices)
    except ValueError as error:
        if name:
            raise ValueError(f"{error}; use --policy random") from None
        print(f"playing random actions: {error}", file=sys.stderr)
        return "random"
    return "controller"


def make_policy(name: str, envs: GymnasiumBase, seed: int) -> Policy:
    """The controller or random actions, with the least overhead, for timing."""
    if name == "controller":
        return Controller(envs.task, envs.observation_slices)
    rng, space = np.random.default_rng(seed), envs.simulation.scene.action_space()
    return lambda observations: rng.uniform(space.low, space.high, (*observations.shape[:-1], *space.shape))


def print_json(report: object) -> None:
    print(json.dumps(report, indent=2))


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]], text_columns: int = 1) -> None:
    """The first columns are set to the left, and the figures after them to the right."""
    cells = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    for row in cells:
        padded = [
            cell.ljust(widths[i]) if i < text_columns else cell.rjust(widths[i]) for i, cell in enumerate(row)
        ]
        print("  ".join(padded).rstrip())
