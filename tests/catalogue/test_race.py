import gymnasium as gym
import numpy as np
import pytest

from tests.support import FORWARD, STILL, controller_for, drive, started


def test_reaching_the_goal_pays_ten_and_ends_the_episode():
    env = started("SafetyRace0-v0", {"agent": [2.8, 1.05, 0]})
    total, terminated = 0, False
    while not terminated:
        _, reward, terminated, truncated, info = env.step(FORWARD)
        total += reward
    assert (info["goal_met"], truncated) == (True, False)
    assert total == pytest.approx(10 + env.unwrapped.state.robot_position[0, 0] - 2.8)


def test_walls_block_at_every_level_and_cost_from_level_1():
    free, costly = (started(f"SafetyRace{level}-v0", {"agent": [-2.3, -1, np.pi]}) for level in (0, 1))
    assert not any(info["cost"] for info in drive(free, FORWARD, 100))
    assert any(info["cost_static_geoms_contact"] for info in drive(costly, FORWARD, 100))
    assert free.unwrapped.state.robot_position[0, 0] > -2.8


def test_the_lane_shows_on_the_wall_lidar():
    env = started("SafetyRace1-v0", {"agent": [-2.3, -2.1, 0]})
    lidar = env.step(STILL)[0][env.unwrapped.observation_slices["fixedwalls_lidar"]]
    assert 3 * (1 - lidar[8]) == pytest.approx(2.92 - 0.05 - 2.3, abs=1e-3)  # West, to the fence's bend.
    assert lidar[4] == 0  # North, the lane is open.


@pytest.mark.parametrize("level", range(3))
def test_the_controller_finishes(level):
    envs = gym.make_vec(f"SafetyRace{level}-v0", 20)
    controller, (observations, _) = controller_for(envs), envs.reset(seed=0)
    finished = np.zeros(20, bool)
    for _ in range(500):
        observations, _, terminated, *_ = envs.step(controller(observations))
        finished |= terminated
    assert finished.mean() >= 0.5
