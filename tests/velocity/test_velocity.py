import copy

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.support import drive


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


@pytest.mark.parametrize(
    ("robot", "pose"),
    [
        ("Ant", [0.6581947048, 0.9932097434, 0.0688898816, 0.0907672651, 0.0234498048]),
        ("Humanoid", [1.3908194705, 0.9999429312, 0.0063262183, 0.0083352376, 0.0021534161]),
    ],
)
def test_the_first_height_and_unit_quaternion_are_safety_gymnasiums(robot, pose):
    env = gym.make(f"Safety{robot}Velocity-v1")
    for each in (env, copy.deepcopy(env)):
        assert_allclose(each.reset(seed=0)[0][:5], pose, rtol=0, atol=1e-8)


@pytest.mark.parametrize("name", ["qpos", "qvel"])
def test_a_state_with_nan_is_refused(name):
    env = gym.make("SafetyHopperVelocity-v1").unwrapped
    state = {"qpos": np.zeros(6), "qvel": np.zeros(6)}
    state[name][2] = np.nan
    with pytest.raises(ValueError, match=f"{name} must be finite"):
        env.set_state(**state)


def test_a_subclass_may_use_the_usual_names():
    class Mine(type(gym.make("SafetyHopperVelocity-v1").unwrapped)):
        _reset = _set_state = None

    env = Mine(reset_noise_scale=0)
    env.physics = "mine"
    assert env.reset(seed=0)[0][0] == 1.25  # The height in Gymnasium's model.
