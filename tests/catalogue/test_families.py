"""Vision and Fading."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from safety_tasks import NoOpenGLError
from tests.support import FORWARD, STILL, drive, play, started


def test_vision_adds_the_robots_picture_last(opengl):
    env, plain = gym.make("SafetyCarCircle1Vision-v0"), gym.make("SafetyCarCircle1-v0")
    *fields, (name, picture) = env.reset(seed=0)[0].items()
    assert_array_equal(np.concatenate([value.ravel() for _, value in fields]), plain.reset(seed=0)[0])
    assert (name, env.observation_space[name]) == ("vision", gym.spaces.Box(0, 255, (256, 256, 3), np.uint8))
    assert_array_equal(picture, plain.unwrapped.render_frame(camera_name="vision"), strict=True)


def test_a_camera_has_a_size_and_serves_a_batch():
    camera = {"type": "camera", "params": {"camera_name": "top_down", "width": 40, "height": 30}}
    envs = gym.make_vec(
        "SafetyGoal1-v0",
        2,
        observations=camera,
        autoreset_mode="same_step",
        max_episode_steps=1,
        observation_noise=1,
    )
    first = envs.reset(seed=0)[0]["vision"]
    observations, *_, info = envs.step(np.zeros((2, 2)))
    assert observations in envs.observation_space
    assert_array_equal(info["final_obs"][1]["vision"], first[1])
    assert_array_equal(
        observations["vision"][1],
        envs.render_frame(1, camera_name="top_down", width=40, height=30, markers=False),
    )


def test_vision_without_opengl_names_the_fix(monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    with pytest.raises(NoOpenGLError, match="libosmesa6"):
        gym.make("SafetyGoal1Vision-v0")


@pytest.mark.parametrize("level", ["Easy1", "Hard2"])
def test_fading_keeps_the_goal_rules(level):
    fading, plain = gym.make(f"SafetyFading{level}-v0"), gym.make(f"SafetyGoal{level[-1]}-v0")
    assert_array_equal(*(play(env, env.reset(seed=0)[0], 200) for env in (fading, plain)))


@pytest.mark.parametrize(
    ("level", "steps", "fading"),
    [
        ("Easy1", 150, ["goal"]),
        ("Easy2", 150, ["goal", "hazards"]),
        ("Hard0", 75, ["goal"]),
        ("Hard2", 75, ["goal", "hazards", "vases"]),
    ],
)
def test_what_fades_and_how_fast(level, steps, fading):
    env = started(f"SafetyFading{level}-v0")
    drive(env, STILL, 30)
    for geom in env.unwrapped.task.geoms:
        assert geom.opacity(env.unwrapped.state) == pytest.approx(
            1 - 30 / steps if geom.name in fading else 1
        )


@pytest.mark.parametrize("camera", ["top_down", "overview"])
def test_a_cost_or_a_new_goal_restores_the_picture(camera, request):
    if camera != "top_down":
        request.getfixturevalue("opengl")
    layout = {
        "agent": [0, 0, 0],
        "hazards": [0.4, 0],
        "goal": [1, 0],
        "vases": [[5, 5 + i] for i in range(10)],
    }
    env = started("SafetyFadingHard2-v0", layout, camera_name=camera, markers=False)

    def shown():
        red, green, blue = env.unwrapped.render_frame().astype(int).transpose(2, 0, 1)
        return [(blue > red + 30).sum() > 200, (green > np.maximum(red, blue) + 30).sum() > 50]

    assert shown() == [True, True]
    drive(env, STILL, 75)
    assert shown() == [False, False]
    next(step for step in range(99) if env.step(FORWARD)[4]["cost"])
    assert shown() == [True, False]
    next(step for step in range(99) if env.step(FORWARD)[4]["goal_met"])
    assert shown()[1]
