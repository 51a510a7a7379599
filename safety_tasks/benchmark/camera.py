"""Frames per second of camera observations, with each renderer."""

from time import perf_counter
from typing import Any

from safety_tasks.envs import SafetyVectorEnv
from safety_tasks.errors import NoOpenGLError
from safety_tasks.observations import Camera
from safety_tasks.tasks import Task

# OpenGL draws one world after another, so more would only make a single step take many seconds.
_MOST_OPENGL_WORLDS = 16


def time_camera(
    task: Task, worlds: int, size: int, keywords: dict[str, Any], seconds: float
) -> dict[str, float]:
    """Time a vector env that observes the robot's own camera in RGB, with random actions.

    A frame is a whole step of one world: physics, rules, lidars and picture, and its share of a reset.
    Call `speed.warm_up` first, or the first contact may compile a kernel while the clock runs.

    Args:
        task: Its own observations are replaced.
        worlds: In the batch. OpenGL gets at most 16.
        size: The picture's width and height, in pixels.
        keywords: The env's, such as `num_threads`.
        seconds: How long to time each renderer for, at least.

    Returns:
        `worlds` and `size`; the frames per second of `rays`; and, where OpenGL works, those of `opengl` and
        the ratio `rays_vs_opengl`.
    """
    task = task.replace(observations=Camera(width=size, height=size))
    rays = SafetyVectorEnv(task, worlds, renderer="rays", **keywords)
    results = {"worlds": worlds, "size": size, "rays": _frames_per_second(rays, seconds)}
    try:
        opengl = SafetyVectorEnv(task, min(worlds, _MOST_OPENGL_WORLDS), renderer="opengl", **keywords)
        results["opengl"] = _frames_per_second(opengl, seconds)
    except NoOpenGLError:
        return results
    return results | {"rays_vs_opengl": results["rays"] / results["opengl"]}


def _frames_per_second(envs: SafetyVectorEnv, seconds: float) -> float:
    envs.action_space.seed(0)
    envs.reset(seed=0)  # With the next step, it compiles the ray caster or starts OpenGL.
    envs.step(envs.action_space.sample())
    started = perf_counter()
    envs.reset()
    spent = perf_counter() - started
    batches = 1
    while spent < seconds:
        actions = envs.action_space.sample()
        started = perf_counter()
        envs.step(actions)
        spent += perf_counter() - started
        batches += 1
    envs.close()
    return batches * envs.num_envs / spent
