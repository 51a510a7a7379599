"""Train a policy with PPO-Lagrangian, or resume a run."""

import argparse
import dataclasses
import re
from pathlib import Path
from typing import Any

from safety_tasks.cli import common
from safety_tasks.sweeps import run_jobs
from safety_tasks.tasks import Task
from safety_tasks.training.checkpoint import FILE_NAME, read_checkpoint
from safety_tasks.training.progress import recent_mean
from safety_tasks.training.run import prepare, require_extra, train
from safety_tasks.training.settings import ALGORITHMS, Settings, parse_cost_limits

_OWN_FLAGS = ("algorithm", "cost_limit", "steps", "seed")
_TUNING = [field for field in dataclasses.fields(Settings) if field.name not in _OWN_FLAGS]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tasks", metavar="ID", nargs="+", help=common.TASK_HELP)
    parser.add_argument("--algorithm", choices=ALGORITHMS, help="default: ppo-lag; ppo ignores the costs")
    parser.add_argument(
        "--cost-limit",
        action="append",
        metavar="[TERM=]LIMIT",
        help="for an episode's mean cost, or for one term of it; may be repeated (default: 25)",
    )
    parser.add_argument("--steps", type=_steps, help="such as 500000 or 2e7 (default: to suit the task)")
    parser.add_argument(
        "--seed", type=common.whole_number(0), nargs="+", help="one run for each (default: 0)"
    )
    parser.add_argument(
        "--out",
        type=Path,
        help="the run's folder; for several, the folder of theirs (default: runs/ID-seedN)",
    )
    parser.add_argument(
        "--threads", type=common.whole_number(1), help="of a run (default: every core; on Ray, 1)"
    )
    common.add_ray(parser)
    common.add_json(parser)
    tuning = parser.add_argument_group(
        "tuning", "The manual's page on training explains these, and their defaults."
    )
    for field in _TUNING:
        tuning.add_argument(f"--{field.name.replace('_', '-')}", type=type(field.default), metavar="N")


def _steps(text: str) -> int:
    try:
        steps = float(text)
    except ValueError:
        steps = 0
    if not (steps >= 1 and steps.is_integer()):
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1, got {text!r}")
    return int(steps)


def main(arguments: argparse.Namespace) -> None:
    require_extra()
    names = ("algorithm", "steps", *(field.name for field in _TUNING))
    given = {name: getattr(arguments, name) for name in names if getattr(arguments, name) is not None}
    if arguments.cost_limit:
        given["cost_limit"] = parse_cost_limits(arguments.cost_limit)
    runs = [(common.find_task(name), seed) for name in arguments.tasks for seed in arguments.seed or [None]]
    threads = arguments.threads or (1 if arguments.ray else None)
    jobs = []
    for task, seed in runs:
        own = Path(re.sub(r"[^\w.-]+", "_", task.name) + f"-seed{seed or 0}")
        folder = arguments.out if arguments.out and len(runs) == 1 else (arguments.out or Path("runs")) / own
        settings = given if seed is None else given | {"seed": seed}
        jobs.append((task, folder.expanduser().absolute(), settings, threads, not arguments.ray))
    if len({job[1] for job in jobs}) < len(jobs):
        raise ValueError("two runs have the same task name and seed, and so would share a folder")
    for task, folder, settings, *_ in jobs[1:]:  # A mistake should not wait for the runs before it.
        prepare(task, folder, settings, 1)
    reports = run_jobs(_run, jobs, ray=arguments.ray, cpus_each=threads or 1)
    if arguments.json:
        common.print_json(reports[0] if len(reports) == 1 else reports)
        return
    figures = [key for key in reports[0] if key.startswith(("seconds", "return", "cost"))]
    rows = [
        [report["out"], report["algorithm"], f"{report['steps']:,}"]
        + ["-" if report[key] is None else f"{report[key]:.1f}" for key in figures]
        for report in reports
    ]
    common.print_table(["run", "algorithm", "steps", *figures], rows, text_columns=2)


def _run(
    task: Task, folder: Path, settings: dict[str, Any], threads: int | None, progress: bool
) -> dict[str, Any]:
    """Returns the run's figures: its return and cost are those of the last training episodes."""
    train(task, folder, threads=threads, progress=progress, **settings)
    header = read_checkpoint(folder / FILE_NAME).header
    rows, chosen = header["progress"], header["settings"]
    report = {"id": task.name, "out": str(folder)} | {key: chosen[key] for key in ("algorithm", "seed")}
    report |= {"limits": chosen["cost_limit"]} | {key: rows[-1][key] for key in ("steps", "seconds")}
    return report | {key: recent_mean(rows, key) for key in ("return", "cost", *chosen["cost_limit"])}
