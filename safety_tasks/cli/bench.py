"""Measure speed and memory, beside bare mujoco.batch and Safety-Gymnasium in the same run."""

import argparse
import platform
import sys
from typing import Any

import mujoco

from safety_tasks._util.threads import Threads
from safety_tasks.benchmark import footprint, peer, speed
from safety_tasks.cli import common
from safety_tasks.envs import SafetyVectorEnv
from safety_tasks.maps import RandomMapContext
from safety_tasks.tasks import Task


def add_arguments(parser: argparse.ArgumentParser) -> None:
    count = common.whole_number(1)
    parser.add_argument("tasks", metavar="ID", nargs="*", default=["SafetyButton1-v0"], help=common.TASK_HELP)
    parser.add_argument("--worlds", type=count, nargs="+", default=[256], help="batch sizes (default: 256)")
    parser.add_argument("--policy", choices=common.POLICIES, help="default: both")
    parser.add_argument("--steps", type=count, help="cut episodes short, for a rough figure")
    parser.add_argument("--seconds", type=float, default=2.0, help="least time for a figure (default: 2)")
    parser.add_argument("--peer", metavar="PYTHON", help="a Python that has safety-gymnasium 1.0.0")
    parser.add_argument("--no-memory", action="store_true", help="skip the run of a million steps")
    parser.add_argument(
        "--startup", action="store_true", help="also time the first step, with and without a cache"
    )
    parser.add_argument("--margins", action="store_true", help="also time the largest batch with margins")
    common.add_engine(parser)
    common.add_json(parser)


def main(arguments: argparse.Namespace) -> None:
    tasks = [common.find_task(name) for name in arguments.tasks]
    if not 0 <= arguments.seconds <= 3600:
        raise ValueError(f"--seconds must be from 0 to 3600, got {arguments.seconds}")
    if arguments.peer:
        peer.check(arguments.peer)
    threads = Threads(arguments.threads).count
    report: dict[str, Any] = {
        "machine": platform.platform(),
        "mujoco": mujoco.__version__,
        "threads": threads,
        "physics": arguments.physics,
        "tasks": [],
    }
    for task in tasks:
        steps = arguments.steps or task.nominal_steps
        report["tasks"].append(_measure(task.replace(episode_steps=steps), arguments, threads))
        if not arguments.json:
            _print(report["tasks"][-1], f"physics={arguments.physics}, {threads} threads")
    if arguments.json:
        common.print_json(report)


def _measure(task: Task, arguments: argparse.Namespace, threads: int) -> dict[str, Any]:
    def announce(what: str) -> None:
        print(f"{task.name}: timing {what}", file=sys.stderr, flush=True)

    keywords, seconds = (
        {"physics": arguments.physics, "num_threads": threads, "flatten": True},
        arguments.seconds,
    )
    small = SafetyVectorEnv(task, 16, **keywords)
    best = common.choose_policy(arguments.policy, small)
    speed.warm_up(small, common.make_policy(best, small, 0))
    result: dict[str, Any] = {"id": task.name, "episode_steps": task.episode_steps, "vector": []}
    if arguments.peer:
        announce("Safety-Gymnasium")
        result["peer"] = peer.measure(arguments.peer, task, threads)
    announce("a single env")
    result["single"] = speed.time_single(task, keywords, seconds)
    result["top_down_ms"] = speed.time_top_down(task)
    for worlds in arguments.worlds:
        for policy in [best] if arguments.policy or best == "random" else ["random", best]:
            announce(f"{worlds} worlds with the {policy} policy")
            envs = SafetyVectorEnv(task, worlds, **keywords)
            figures = speed.time_vector(envs, common.make_policy(policy, envs, 0), threads, seconds)
            result["vector"].append({"worlds": worlds, "policy": policy, **figures})
    if arguments.margins:
        announce("margins")
        result["margins"] = speed.time_margins(task, max(arguments.worlds), keywords)
    if isinstance(task.map, RandomMapContext):
        announce("bare Goal1, and a large map")
        result["maps"] = speed.time_maps(task, max(arguments.worlds), keywords, seconds)
        for row in result["vector"]:
            row["episodes_vs_bare_goal1"] = row["episodes"] / result["maps"]["bare_goal1"]
    if arguments.peer:
        theirs = result["peer"]
        result["single"]["stepping_vs_peer"] = result["single"]["stepping"] / theirs["single"]["stepping"]
        for row, their_row in [(result["single"], theirs["single"])] + [
            (row, theirs["vector"]) for row in result["vector"]
        ]:
            row["episodes_vs_peer"] = row["episodes"] / their_row["episodes"]
    if not arguments.no_memory:
        announce("memory")
        result["memory"] = footprint.measure_memory(task, keywords)
    if arguments.startup:
        announce("start-up")
        result["startup"] = footprint.time_startup(task, keywords)
    return result


def _print(result: dict[str, Any], setting: str) -> None:
    rows = [("single env, random", result["single"])]
    rows += [(f"{row['worlds']:,} worlds, {row['policy']}", row) for row in result["vector"]]
    if "peer" in result:
        rows += [("Safety-Gymnasium, single", result["peer"]["single"])]
        rows += [(f"Safety-Gymnasium, {result['peer']['workers']} workers", result["peer"]["vector"])]
    columns = {
        "stepping": ("stepping", "{:,.0f}"),
        "episodes": ("whole episodes", "{:,.0f}"),
        "reset_ms": ("reset, ms", "{:,.2f}"),
        "bare": ("bare batch", "{:,.0f}"),
        "episodes_vs_bare": ("x bare", "{:,.2f}"),
        "episodes_vs_bare_goal1": ("x bare Goal1", "{:,.2f}"),
        "stepping_vs_peer": ("x peer, stepping", "{:,.1f}"),
        "episodes_vs_peer": ("x peer, episodes", "{:,.1f}"),
    }
    shown = {key: column for key, column in columns.items() if any(key in row for _, row in rows)}
    print(f"\n{result['id']} ({setting}), in steps per second")
    common.print_table(
        ["", *(title for title, _ in shown.values())],
        [
            [name, *(form.format(row[key]) if key in row else "" for key, (_, form) in shown.items())]
            for name, row in rows
        ],
    )
    print(f"top-down frame: {result['top_down_ms']:.2f} ms")
    if "margins" in result:
        form = (
            "share of the throughput with margins: {margins_vs_plain:.2f}; under Avoid: {avoid_vs_plain:.2f}"
        )
        print(form.format(**result["margins"]))
    if "maps" in result:
        tiles, ratio = result["maps"]["large_map_tiles"], result["maps"]["large_map_step"]
        print(f"a step on {tiles} x {tiles} tiles costs {ratio:.2f} times as much")
    if "memory" in result:
        print(
            "memory: {start_mb:,.0f} MB for {worlds:,} worlds, {end_mb:,.0f} MB after {steps:,} steps; "
            "{kb_per_world:,.1f} kB for each further world".format(**result["memory"])
        )
    if "startup" in result:
        print(
            "first step: {first_s:.1f} s the first time ever, then {cached_s:.1f} s".format(
                **result["startup"]
            )
        )
