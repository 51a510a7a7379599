"""Draw a task: a PNG, a GIF or MP4 of an episode, or a plot of the episode's path."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tqdm import tqdm

from safety_tasks._arrays import Array
from safety_tasks._files import written_whole
from safety_tasks.cli import common
from safety_tasks.envs import SafetyEnv
from safety_tasks.rendering import media
from safety_tasks.rendering.path_plot import plot_path
from safety_tasks.rendering.shot import CAMERAS

# Viewers show GIFs no faster than this, in seconds per frame.
_GIF_PACE = 0.04


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", metavar="ID", help=common.TASK_HELP)
    parser.add_argument(
        "-o", "--out", type=Path, help="a .png, .gif or .mp4 file (default: the task's name, as a PNG)"
    )
    parser.add_argument("--path", action="store_true", help="plot the episode's path, as .png, .svg or .pdf")
    parser.add_argument("--camera", choices=CAMERAS, default="overview", help="default: %(default)s")
    parser.add_argument("--width", type=common.whole_number(1), default=640, help="default: %(default)s")
    parser.add_argument("--height", type=common.whole_number(1), default=480, help="default: %(default)s")
    parser.add_argument(
        "--no-markers", action="store_true", help="leave out the lidar rings and the cost marker"
    )
    common.add_play(parser, "steps to play (default: an episode; for a PNG, none)")


def main(arguments: argparse.Namespace) -> None:
    task = common.find_task(arguments.task)
    out = arguments.out or Path(f"{Path(arguments.task).stem.rpartition(':')[2]}.png")
    suffix, valid = (
        out.suffix.lower(),
        (".png", ".svg", ".pdf") if arguments.path else (".png", ".gif", ".mp4"),
    )
    if suffix not in valid:
        raise ValueError(f"--out must end in {', '.join(valid)}; got {out}")
    size = {"width": arguments.width, "height": arguments.height}
    env = SafetyEnv(
        task,
        max_episode_steps=arguments.steps,
        flatten=True,
        camera_name=arguments.camera,
        markers=not arguments.no_markers,
        **size,
    )
    still = suffix == ".png" and not arguments.path
    observation, _ = env.reset(seed=arguments.seed)
    steps = iter(()) if still and not arguments.steps else _play(env, observation, arguments)
    with written_whole(out) as scratch:
        seconds = env.state.step_seconds
        if arguments.path:
            plot_path(scratch, env, steps, f"{task.name}, seed {arguments.seed}")
        elif still:
            list(steps)
            media.write_png(scratch, env.render_frame())
        elif suffix == ".gif":
            stride = max(1, round(_GIF_PACE / seconds))
            media.write_gif(scratch, _frames(env, steps, stride), stride * seconds)
        else:
            media.write_mp4(scratch, _frames(env, steps, 1), seconds, **size)
    env.close()
    print(out)


def _play(
    env: SafetyEnv, observation: Array, arguments: argparse.Namespace
) -> Iterator[tuple[float, dict[str, Any]]]:
    policy = common.make_policy(common.choose_policy(arguments.policy, env), env, arguments.seed)
    for _ in tqdm(range(env._core.worlds.limit.item()), desc=env.task.name, unit="step", delay=1):
        observation, reward, terminated, _, info = env.step(policy(observation))
        yield reward, info
        if terminated:
            return


def _frames(env: SafetyEnv, steps: Iterator[object], stride: int) -> Iterator[Array]:
    yield env.render_frame()
    for step, _ in enumerate(steps, 1):
        if step % stride == 0:
            yield env.render_frame()
