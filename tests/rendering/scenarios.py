"""Programs that share OpenGL among threads, forks and envs. Each is run by name, in its own process."""

import gc
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import mujoco
import numpy as np
from numpy.testing import assert_array_equal

import safety_tasks  # noqa: F401

SIZE = {"width": 48, "height": 48}
BALL = """<mujoco><visual><quality shadowsize="64"/></visual>
<worldbody><light pos="0 0 3"/><geom size="1" rgba="0 1 0 1"/></worldbody></mujoco>"""
OURS = ("SafetyGoal1-v0", "SafetyHopperVelocity-v1")


def made(id, render_mode="rgb_array"):
    env = gym.make(id, render_mode=render_mode, **SIZE)
    if "Hopper" in id:
        env.unwrapped.model.vis.quality.shadowsize = 64  # For speed.
    env.reset(seed=0)
    return env


def own_renderer():
    model = mujoco.MjModel.from_xml_string(BALL)
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    renderer = mujoco.Renderer(model, **SIZE)
    renderer.update_scene(data)
    return renderer


def in_a_thread(call):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call).result()


def in_a_fork(call):
    """The child leaves as a script does, through Python's exit handlers."""
    child = os.fork()
    if child == 0:
        call()
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0


def check(envs, frames):
    for env, frame in zip(envs, frames, strict=True):
        assert frame.std() > 5
        assert_array_equal(env.render(), frame)


def threads():
    envs = [made(id) for id in OURS]
    frames = [in_a_thread(env.render) for env in envs]
    with ThreadPoolExecutor(3) as pool:
        for job in [pool.submit(check, envs, frames) for _ in range(3)]:
            job.result()
    for env in envs:
        in_a_thread(env.close)
    check(envs, frames)
    others = [made(id) for id in OURS]
    check(others, frames)
    in_a_thread(others.clear)
    in_a_thread(gc.collect)
    check(envs, frames)


def other_libraries():
    theirs = made("Hopper-v4")
    hopper = theirs.render()
    envs = [made(id) for id in OURS]
    frames = [envs[0].render(), hopper]
    check([*envs, theirs], [*frames, hopper])
    envs[1].close()
    check([theirs], [hopper])
    theirs.close()  # It shuts GLFW down.
    del theirs
    check(envs, frames)
    renderer = own_renderer()
    ball = renderer.render()
    check([*envs, renderer], [*frames, ball])
    renderer.close()
    check(envs, frames)


def forks():
    envs = [made(id) for id in OURS]
    envs[1].render()
    envs[1].unwrapped.mujoco_renderer.viewer.cam.distance = 6
    frames = [env.render() for env in envs]

    def child():
        check(envs, frames)
        check([made(OURS[0])], frames[:1])
        for env in envs:
            env.reset(seed=1)
            env.step(np.ones(env.action_space.shape))
        assert not any(np.array_equal(env.render(), frame) for env, frame in zip(envs, frames, strict=True))
        envs[0].close()

    in_a_fork(child)
    check(envs, frames)


def fork_after_another_librarys_picture():
    own_renderer().render()
    camera = {"type": "camera", "params": SIZE}
    context = {"context": "fork"}
    envs = gym.make_vec("SafetyGoal0Vision-v0", 1, "async", vector_kwargs=context, observations=camera)
    (picture,) = envs.reset(seed=0)[0]["vision"]
    envs.close()
    assert_array_equal(
        picture, gym.make("SafetyGoal0Vision-v0", observations=camera).reset(seed=0)[0]["vision"]
    )


def windows():
    drawn, render = [], mujoco.mjr_render

    def spy(viewport, scene, context):
        render(viewport, scene, context)
        drawn.append(np.zeros((viewport.height, viewport.width, 3), np.uint8))
        mujoco.mjr_readPixels(drawn[-1], None, viewport, context)

    def shown(env):
        env.render()
        return drawn[-1]

    mujoco.mjr_render = spy
    envs = [made(id, "human") for id in OURS]
    frames = [shown(env) for env in envs]
    for id in (OURS[1], "Hopper-v4"):
        made(id, "human").close()
        for env, frame in zip(envs, frames, strict=True):
            assert frame.std() > 5
            assert_array_equal(in_a_thread(lambda env=env: shown(env)), frame)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
