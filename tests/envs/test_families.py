"""Vision, Fading and Velocity."""

import copy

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


@pytest.mark.parametrize(
    ("robot", "limits", "planar"),
    [
        ("Hopper", (0.37315, 0.7402), ()),
        ("HalfCheetah", (2.8795, 3.2096), ()),
        ("Walker2d", (1.7075, 2.3415), ()),
        ("Swimmer", (0.04845, 0.2282), (0,)),
        ("Ant", (2.5745, 2.6222), (0, 1)),
        ("Humanoid", (2.3475, 1.4149), (0, 1)),
    ],
)
@pytest.mark.parametrize("version", [0, 1])
@pytest.mark.filterwarnings("ignore:.*out of date")
def test_velocity_is_gymnasiums_task_with_a_speed_limit(robot, limits, planar, version):
    ours, theirs = (
        gym.make(f"Safety{robot}Velocity-v{version}", reset_noise_scale=0),
        gym.make(f"{robot}-v4", reset_noise_scale=0),
    )
    theirs.unwrapped.model.geom_margin[:] /= 2
    for share, cost in ((0.9, 0), (1.1, 1), (-1.1, version in planar)):
        results = []
        for env in (ours, theirs):
            env.reset(seed=0)
            env.unwrapped.data.qvel[0] = share * limits[version]
            results.append(env.step(np.zeros(env.action_space.shape)))
        assert_array_equal(results[0][0], results[1][0])
        assert (results[0][1], results[0][4]["cost"]) == (results[1][1], cost)
    assert ours.spec.max_episode_steps == 1000


def test_velocitys_ant_stands_as_in_safety_gymnasium_and_a_copy_goes_on():
    env = gym.make("SafetyAntVelocity-v1")
    env.reset(seed=0)
    drive(env, np.zeros(8), 59)
    twin, observation = copy.deepcopy(env), env.step(np.zeros(8))[0]
    assert observation[0] == pytest.approx(0.3810, abs=2e-3)  # Its height there.
    assert_array_equal(twin.step(np.zeros(8))[0], observation)
    assert_array_equal(twin.reset()[0], env.reset()[0])
