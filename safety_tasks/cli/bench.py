"""Measure speed and memory, beside bare mujoco.batch and Safety-Gymnasium in the same run."""

import argparse
import platform
import sys
from typing import Any

import mujoco

from safety_tasks._util import Threads
from safety_tasks.benchmark import features, footprint, peer, speed
from safety_tasks.cli import common
from safety_tasks.envs import SafetyVectorEnv
from safety_tasks.evaluation.policies import make_policy
from safety_tasks.maps import RandomMapContext
from safety_tasks.tasks import Task

# The title and the format of each column of the table.
_COLUMNS = {
    "stepping": ("stepping", ",.0f"),
    "episodes": ("whole episodes", ",.0f"),
    "reset_ms": ("reset, ms", ",.2f"),
    "bare": ("bare batch", ",.0f"),
    "episodes_vs_bare": ("x bare", ",.2f"),
    "episodes_vs_bare_goal1": ("x bare Goal1", ",.2f"),
    "stepping_vs_peer": ("x peer, stepping", ",.1f"),
    "episodes_vs_peer": ("x peer, episodes", ",.1f"),
}
# The line below the table for each of the optional measurements.
_LINES = {
    "margins": "share of the throughput with margins: {margins_vs_plain:.2f}; "
    "under Avoid: {avoid_vs_plain:.2f}",
    "maps": "a step on {large_map_tiles} x {large_map_tiles} tiles costs {large_map_step:.2f} times as much",
    "memory": "memory: {start_mb:,.0f} MB for {worlds:,} worlds, {end_mb:,.0f} MB after {steps:,} steps; "
    "{kb_per_world:,.1f} kB for each further world",
    "startup": "first step: {first_s:.1f} s the first time ever, then {cached_s:.1f} s",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    count = common.whole_number(1)
    parser.add_argument("tasks", metavar="ID", nargs="*", default=["SafetyButton1-v0"], help=common.TASK_HELP)
    parser.add_argument("--worlds", type=count, nargs="+", default=[256], help="batch sizes (default: 256)")
    parser.add_argument("--policy", choices=("controller", "random"), help="default: both")
    parser.add_argument("--steps", type=count, help="cut episodes short, for a rough figure")
    parser.add_argument("--seconds", type=float, default=2.0, help="least time for a figure (default: 2)")
    parser.add_argument("--peer", metavar="PYTHON", help="a Python that has safety-gymnasium 1.0.0")
    parser.add_argument("--no-memory", action="store_true", help="skip the run of a million steps")
    parser.add_argument("--startup", action="store_true", help="also time the first step, cached and not")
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
    results = []
    for task in tasks:
        steps = arguments.steps or task.nominal_steps
        results.append(_measure(task.replace(episode_steps=steps), arguments, threads))
        if not arguments.json:
            _print(results[-1], f"physics={arguments.physics}, {threads} threads")
    if arguments.json:
        machine = {"machine": platform.platform(), "mujoco": mujoco.__version__, "threads": threads}
        common.print_json(machine | {"physics": arguments.physics, "tasks": results})


def _measure(task: Task, arguments: argparse.Namespace, threads: int) -> dict[str, Any]:
    def announce(what: str) -> None:
        print(f"{task.name}: timing {what}", file=sys.stderr, flush=True)

    keywords = {"physics": arguments.physics, "num_threads": threads, "flatten": True}
    seconds = arguments.seconds
    policies = [common.choose_policy(arguments.policy, task)]
    speed.warm_up(SafetyVectorEnv(task, 16, **keywords), policies[0])
    if arguments.policy is None and policies[0].name == "controller":
        policies.insert(0, make_policy("random"))
    result: dict[str, Any] = {"id": task.name, "episode_steps": task.episode_steps, "vector": []}
    if arguments.peer:
        announce("Safety-Gymnasium")
        result["peer"] = peer.measure(arguments.peer, task, threads)
    announce("a single env")
    result["single"] = speed.time_single(task, keywords, seconds)
    result["top_down_ms"] = speed.time_top_down(task)
    for worlds in arguments.worlds:
        for policy in policies:
            announce(f"{worlds} worlds with the {policy.name} policy")
            figures = speed.time_vector(SafetyVectorEnv(task, worlds, **keywords), policy, threads, seconds)
            result["vector"].append({"worlds": worlds, "policy": policy.name, **figures})
    if arguments.margins:
        announce("margins")
        result["margins"] = features.time_margins(task, max(arguments.worlds), keywords)
    if isinstance(task.map, RandomMapContext):
        announce("bare Goal1, and a large map")
        result["maps"] = speed.time_maps(task, max(arguments.worlds), keywords, seconds)
        for row in result["vector"]:
            row["episodes_vs_bare_goal1"] = row["episodes"] / result["maps"]["bare_goal1"]
    if arguments.peer:
        for key in ("stepping", "episodes"):
            result["single"][f"{key}_vs_peer"] = result["single"][key] / result["peer"]["single"][key]
        for row in result["vector"]:
            row["episodes_vs_peer"] = row["episodes"] / result["peer"]["vector"]["episodes"]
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
    formats = {key: form for key, (_, form) in _COLUMNS.items() if any(key in row for _, row in rows)}
    table = []
    for name, row in rows:
        cells = [format(row[key], form) if key in row else "" for key, form in formats.items()]
        table.append([name, *cells])
    print(f"\n{result['id']} ({setting}), in steps per second")
    common.print_table(["", *(_COLUMNS[key][0] for key in formats)], table)
    print(f"top-down frame: {result['top_down_ms']:.2f} ms")
    for key, line in _LINES.items():
        if key in result:
            print(line.format(**result[key]))
