"""Show a task's geoms, its parameters, its cost terms and every slice of its observation."""

import argparse
from typing import Any

from safety_tasks.cli import common
from safety_tasks.envs import SafetyEnv
from safety_tasks.mazes.grid import cell_size
from safety_tasks.mazes.kinds_in_play import kinds_in_play
from safety_tasks.mazes.maze import Maze
from safety_tasks.robots import find_robot
from safety_tasks.tasks import Task
from safety_tasks.tasks.distributions import Distribution, extremes
from safety_tasks.tasks.parameters import parameters_as_data


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", metavar="ID", help=common.TASK_HELP)
    common.add_parameters(parser)
    common.add_renderer(parser)
    common.add_json(parser)


def describe(task: Task, renderer: str = "opengl") -> dict[str, Any]:
    """The report on a task, as `--json` prints it."""
    env = SafetyEnv(task, physics="mujoco", renderer=renderer)
    scene, costs = env.simulation.scene, env.simulation.costs
    low, high = scene.model.actuator_ctrlrange.T.tolist()
    maze = env.simulation.find_extension(Maze)
    cell = cell_size(task, scene.robot_reach) if maze or kinds_in_play(task) else None
    return {
        "id": task.name,
        "robot": find_robot(task.robot).name,
        "objective": type(task.objective).__name__,
        "episode_steps": task.episode_steps,
        "steps_per_tile": maze.steps_per_tile if maze else None,
        "cell_size": cell,
        "step_seconds": scene.step_seconds,
        "cost_mode": task.cost_mode,
        "cost_terms": env.cost_names,
        "geoms": [
            {
                "name": geom.name,
                "class": type(geom).__name__,
                "num": geom.num,
                "size": geom.sized_for(task, scene.robot_reach).size,
                "keepout": geom.keepout,
                "solid": bool(scene.parts.solid[scene.slots[geom.name]].any()),
                "movable": bool(scene.parts.free[scene.slots[geom.name]].any()),
                "cost_terms": costs.terms_of.get(geom.name, []),
            }
            for geom in scene.given_task.geoms
        ],
        "parameters": parameters_as_data(task.parameters),
        "action": {"low": low, "high": high},
        "observation_size": env.observer.size,
        "observation": [
            {"name": name, "start": columns.start, "stop": columns.stop}
            for name, columns in env.observation_slices.items()
        ],
    }


def main(arguments: argparse.Namespace) -> None:
    task = common.find_task(arguments.task, arguments.parameter)
    report = describe(task, arguments.renderer)
    if arguments.json:
        common.print_json(report)
        return
    steps = report["episode_steps"] or f"for each tile of the route {report['steps_per_tile']}"
    print("{id}: {robot}, {objective}, {steps} steps of {step_seconds:g} s".format(steps=steps, **report))
    print("action: from {low} to {high}".format(**report["action"]))
    print(f"cost ({report['cost_mode']}): {', '.join(report['cost_terms']) or 'none'}\n")
    header = ["geom", "class", "body", "cost terms", "num", "size", "keepout"]
    common.print_table(header, [_geom_row(geom, task) for geom in report["geoms"]], text_columns=4)
    print()
    if task.parameters:
        common.print_table(["parameter", "value"], list(task.parameters.items()), text_columns=2)
        print()
    slices = [(f["name"], f"{f['start']}:{f['stop']}", f["stop"] - f["start"]) for f in report["observation"]]
    common.print_table(["observation", "slice", "size"], slices)


def _geom_row(geom: dict[str, Any], task: Task) -> list[str]:
    body = "solid" if geom["solid"] else "not solid"
    if geom["movable"]:
        body = "movable"
    figures = {key: f"{geom[key]:g}" for key in ("num", "size", "keepout")}
    for key in ("num", "size"):
        given = task.parameters.get(f"{geom['name']}.{key}")
        if isinstance(given, Distribution):
            figures[key] = "{:g} to {:g}".format(*extremes(given))
            if key == "size":
                figures["keepout"] += f" at {geom['size']:g}"
    return [geom["name"], geom["class"], body, ", ".join(geom["cost_terms"]) or "-", *figures.values()]
