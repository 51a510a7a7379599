"""The `velocity` of a layout."""

import gymnasium as gym
import numpy as np
import pytest

import safety_tasks
from safety_tasks.geoms import Hazards
from safety_tasks.robots import ROBOTS
from tests.support import STILL, drive, slow_except, started

FACING_NORTH = [0, 0, np.pi / 2]


@pytest.mark.parametrize("robot", slow_except(ROBOTS, ["Point"]))
def test_the_first_observation_shows_it_and_the_layout_reads_back(robot):
    env = gym.make(f"Safety{robot}Goal0-v0", flatten=False).unwrapped
    obs, _ = env.reset(seed=0, options={"layout": {"agent": FACING_NORTH, "velocity": [0.3, 0.4, -0.5]}})
    sensor_ahead = 0.02 if robot == "Racecar" else 0
    np.testing.assert_allclose(obs["velocimeter"], [0.4, -0.3 - 0.5 * sensor_ahead, 0], atol=1e-12)
    np.testing.assert_allclose(obs["gyro"], [0, 0, -0.5], atol=1e-12)
    np.testing.assert_allclose(env.state.robot_velocity[0], [0.3, 0.4, 0], atol=1e-12)
    assert env.layout["velocity"] == pytest.approx([0.3, 0.4, -0.5])
    env.step(np.zeros(env.action_space.shape))
    assert "velocity" not in env.layout
    env.reset()
    assert not env.state.robot_velocity.any()
    assert "velocity" not in env.layout


def test_point_coasts_as_its_damping_says(physics):
    env = started("SafetyCircle0-v0", {"agent": [0, 0, 0], "velocity": [1, 0]}, physics=physics)
    drive(env, STILL, 25)
    mass = 4 / 3 * np.pi * 0.1**3 + 0.1**3
    assert env.unwrapped.state.robot_velocity[0, 0] == pytest.approx((1 + 0.002 * 0.01 / mass) ** -250)


@pytest.mark.slow
def test_wheels_start_rolling():
    car = started("SafetyCarCircle0-v0", {"agent": FACING_NORTH, "velocity": [0.5, 0, 1]}).unwrapped
    # It drives along its -y, on wheels of radius 0.05 that are 0.13 to either side.
    wheels = car.simulation.worlds.bodies.qvel[0, 6:8]
    np.testing.assert_allclose(wheels, [(0.5 + 0.13) / 0.05, (0.5 - 0.13) / 0.05])
    racecar = started("SafetyRacecarCircle0-v0", {"agent": FACING_NORTH, "velocity": [0, 0.8]})
    drive(racecar, [0.8 / 0.05, 0], 10)
    assert racecar.unwrapped.state.robot_velocity[0, 1] == pytest.approx(0.8, abs=0.02)


@pytest.mark.slow
def test_a_task_file_keeps_it_for_every_reset_and_a_reset_goes_before_it(tmp_path):
    safety_tasks.get_task("SafetyGoal1-v0").replace(layout={"velocity": [0.5, 0]}).save(
        tmp_path / "task.yaml"
    )
    task = safety_tasks.load_task(tmp_path / "task.yaml")
    envs = safety_tasks.envs.SafetyVectorEnv(task, 2, max_episode_steps=1)
    envs.reset(seed=0, options={"layout": [None, {"velocity": [0, -1]}]})
    assert envs.state.robot_velocity.tolist() == [[0.5, 0, 0], [0, -1, 0]]
    for _ in range(2):
        envs.step(np.zeros((2, 2)))
    assert envs.state.robot_velocity.tolist() == [[0.5, 0, 0]] * 2


@pytest.mark.slow
def test_each_robot_of_a_team_has_its_own():
    envs = safety_tasks.parallel_env_vec("SafetyPointMultiGoal0-v0", 3)
    velocities = [[0.5, 0, 0], [0, -1, 2]]
    envs.reset(seed=0, options={"layout": {"velocity": velocities}})
    assert envs.simulation.state.velocity("others")[:, 0].tolist() == [[0, -1, 0], [0.5, 0, 0]] * 3
    assert envs.layout[2]["velocity"] == velocities
    with pytest.raises(ValueError, match=r"each of layout\['velocity'\] must be \[vx, vy\]"):
        envs.reset(options={"layout": {"velocity": [1, 0]}})


@pytest.mark.slow
def test_a_geom_of_that_name_keeps_its_key():
    env = started("SafetyGoal0-v0", {"velocity": [0.5, 1, 0]}, geoms=[Hazards(name="velocity")]).unwrapped
    assert env.layout["velocity"] == [[0.5, 1, 0]]
    assert not env.state.robot_velocity.any()


@pytest.mark.parametrize("velocity", [1, [1], [0, 0, 0, 0], [0, np.nan], [[1, 0], [0, 1]]])
def test_a_bad_one_is_refused(velocity):
    with pytest.raises((ValueError, TypeError), match=r"layout\['velocity'\]"):
        safety_tasks.get_task("SafetyGoal0-v0").replace(layout={"velocity": velocity})
