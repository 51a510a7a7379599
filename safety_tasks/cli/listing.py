"""List the tasks."""

import argparse

from safety_tasks.catalogue.ids import CATALOGUE, get_task, task_ids
from safety_tasks.cli import common
from safety_tasks.robots import ROBOTS, find_robot
from safety_tasks.tasks import Task
from safety_tasks.velocity.env import LIMITS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_json(parser)


def main(arguments: argparse.Namespace) -> None:
    tasks = [get_task(id) for id in task_ids()]
    if arguments.json:
        common.print_json([_summary(task) for task in tasks])
        return
    # Each level once: in full, the ids fill hundreds of lines.
    rows = []
    for task in tasks:
        _, robot, has_camera = CATALOGUE.get(task.name, ("", "", False))
        if not robot and not has_camera:
            geoms = ", ".join(f"{geom.num} {geom.name}" for geom in task.geoms)
            rows.append((task.name, geoms, task.episode_steps or "by map"))
    common.print_table(["id", "geoms", "steps"], rows, text_columns=2)
    print(
        f"\nA built-in id means Point, or takes a robot after 'Safety': {', '.join(ROBOTS)}."
        "\n'Vision' before '-v0' adds a camera. --json gives all of these ids."
        "\nFor parallel_env(_vec): SafetyMultiGoal0-v0 to SafetyMultiGoal2-v0, also with a robot."
        f"\nLocomotion, v0 and v1: {', '.join(f'Safety{robot}Velocity' for robot in LIMITS)}."
    )


def _summary(task: Task) -> dict[str, object]:
    robot = find_robot(task.robot).name
    geoms = {geom.name: geom.num for geom in task.geoms}
    return {"id": task.name, "robot": robot, "episode_steps": task.episode_steps, "geoms": geoms}
