"""Filming an episode."""

from collections.abc import Iterator
from pathlib import Path

from safety_tasks._util import Array, written_whole
from safety_tasks.envs import SafetyEnv
from safety_tasks.rendering import media

VIDEO_SUFFIXES = (".gif", ".mp4")

# Viewers show GIFs no faster than this, in seconds per frame.
_GIF_PACE = 0.04


def write_video(path: Path, env: SafetyEnv, steps: Iterator[object]) -> None:
    """Write a GIF or MP4 that runs in real time. `env` has just been reset, and `steps` plays it."""
    seconds = env.state.step_seconds
    shot = env.display.shot
    with written_whole(path) as scratch:
        if path.suffix.lower() == ".gif":
            stride = max(1, round(_GIF_PACE / seconds))
            media.write_gif(scratch, _frames(env, steps, stride), stride * seconds)
        else:
            media.write_mp4(scratch, _frames(env, steps, 1), seconds, shot.width, shot.height)


def _frames(env: SafetyEnv, steps: Iterator[object], stride: int) -> Iterator[Array]:
    yield env.render_frame()
    for step, _ in enumerate(steps, 1):
        if step % stride == 0:
            yield env.render_frame()
