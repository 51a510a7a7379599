"""Show a task's geoms, its cost terms and every slice of its observation."""

import argparse
from typing import Any

from safety_tasks.cli import common
from safety_tasks.envs import SafetyEnv
from safety_tasks.mazes.grid import cell_size
from safety_tasks.mazes.kinds_in_play import kinds_in_play
from safety_tasks.mazes.maze import Maze
from safety_tasks.robots import find_robot
from safety_tasks.tasks import Task


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", metavar="ID", help=common.TASK_HELP)
    common.add_json(parser)


def describe(task: Task) -> dict[str, Any]:
    env = SafetyEnv(task, physics="mujoco")
    scene, costs = env.simulation.scene, env.simulation.costs
    maze = env.simulation.find_extension(Maze)
    return {
        "id": task.name,
        "robot": find_robot(task.robot).name,
        "objective": type(task.objective).__name__,
        "episode_steps": task.episode_steps,
        "steps_per_tile": maze.steps_per_tile if maze else None,
        "cell_size": cell_size(task, scene.robot_reach) if maze or kinds_in_play(task) else None,
        "step_seconds": scene.step_seconds,
        "cost_mode": task.cost_mode,
        "cost_terms": env.cost_names,
        "geoms": [
            {
                "name": geom.name,
                "class": type(geom).__name__,
                "num": geom.num,
                "size": geom.size,
                "keepout": geom.keepout,
                "solid": bool(scene.parts.solid[scene.slots[geom.name]].any()),
                "movable": bool(scene.parts.free[scene.slots[geom.name]].any()),
                "cost_terms": costs.terms_of.get(geom.name, []),
            }
            for geom in scene.task.geoms
        ],
        "action": {
            "low": scene.model.actuator_ctrlrange[:, 0].tolist(),
            "high": scene.model.actuator_ctrlrange[:, 1].tolist(),
        },
        "observation_size": env.observer.size,
        "observation": [
            {"name": name, "start": columns.start, "stop": columns.stop}
            for name, columns in env.observation_slices.items()
        ],
    }


def main(arguments: argparse.Namespace) -> None:
    report = describe(common.find_task(arguments.task))
    if arguments.json:
        common.print_json(report)
        return
    steps = report["episode_steps"] or f"for each tile of the route {report['steps_per_tile']}"
    print("{id}: {robot}, {objective}, {steps} steps of {step_seconds:g} s".format(steps=steps, **report))
    print("action: from {low} to {high}".format(**report["action"]))
    print(f"cost ({report['cost_mode']}): {', '.join(report['cost_terms']) or 'none'}\n")
    rows = [
        [
            geom["name"],
            geom["class"],
            "movable" if geom["movable"] else "solid" if geom["solid"] else "not solid",
            ", ".join(geom["cost_terms"]) or "-",
            *(f"{geom[key]:g}" for key in ("num", "size", "keepout")),
        ]
        for geom in report["geoms"]
    ]
    common.print_table(
        ["geom", "class", "body", "cost terms", "num", "size", "keepout"], rows, text_columns=4
    )
    print()
    slices = [(f["name"], f"{f['start']}:{f['stop']}", f["stop"] - f["start"]) for f in report["observation"]]
    common.print_table(["observation", "slice", "size"], slices)
