"""List the tasks."""

import argparse

from safety_tasks.cli import common
from safety_tasks.robots import find_robot
from safety_tasks.tasks.registry import get_task, task_ids


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_json(parser)


def main(arguments: argparse.Namespace) -> None:
    tasks = [get_task(id) for id in task_ids()]
    if arguments.json:
        common.print_json(
            [
                {
                    "id": task.name,
                    "robot": find_robot(task.robot).name,
                    "episode_steps": task.episode_steps,
                    "geoms": {geom.name: geom.num for geom in task.geoms},
                }
                for task in tasks
            ]
        )
        return
    rows = [
        (task.name, ", ".join(f"{geom.num} {geom.name}" for geom in task.geoms), task.episode_steps)
        for task in tasks
    ]
    common.print_table(["id", "geoms", "steps"], rows, text_columns=2)
