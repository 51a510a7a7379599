"""Rangefinders read what plain MuJoCo reads in the env's own MJCF."""

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

from safety_tasks import parallel_env
from tests.support import FORWARD, STILL, plain_mujoco, puck_file, started

RAYS = 24


@pytest.fixture
def robot(tmp_path):
    """A ring of rays: level, rising, falling from above the walls, and with a cutoff."""
    sites = sensors = ""
    for ray, angle in enumerate(np.linspace(0, 2 * np.pi, RAYS, endpoint=False) + 0.05):
        height, slope, cutoff = [(0, 0, 0), (0, 0.1, 0), (0.5, -0.3, 0), (0, 0, 0.8)][ray % 4]
        sites += f'<site name="s{ray}" pos="0 0 {height}" zaxis="{np.cos(angle)} {np.sin(angle)} {slope}"/>'
        sensors += f'<rangefinder name="r{ray}" site="s{ray}" cutoff="{cutoff}"/>'
    return puck_file(tmp_path, body=sites, end=f"<sensor>{sensors}</sensor>")


def hit(model, data, ray):
    """The geom that a ray meets, or else the floor."""
    site, geom = data.site(f"s{ray}"), np.zeros(1, np.int32)
    mujoco.mj_ray(model, data, site.xpos, site.xmat[2::3].copy(), None, True, 1, geom)
    return max(geom[0], 0)


def assert_as_in_mujoco(env, observation):
    model, data = plain_mujoco(env)
    model.geom_rgba[(model.geom_bodyid == 0) & (model.geom_contype == 0), 3] = 0  # A map's paint.
    mujoco.mj_forward(model, data)
    for ray in range(RAYS):
        expected = data.sensor(f"r{ray}").data
        found = observation[env.unwrapped.observation_slices[f"r{ray}"]]
        if ray % 4 in (1, 2) or model.geom(hit(model, data, ray)).name != "floor":
            assert_allclose(found, expected, atol=1e-4, err_msg=f"ray {ray}")
        else:  # A level ray, which the six digits of MJCF have tilted.
            assert found < 0


@pytest.mark.parametrize("id", ["SafetyGoal2-v0", "SafetyPush1-v0", "SafetyRace1-v0", "SafetyMaze1-v0"])
def test_rangefinders_see_the_whole_scene(id, robot, physics):
    env = gym.make(id, robot=robot, physics=physics)
    for seed in range(2):
        assert_as_in_mujoco(env, env.reset(seed=seed)[0])
        for _ in range(3):
            for _ in range(10):
                observation = env.step([1, 0.2])[0]
            assert_as_in_mujoco(env, observation)


def test_they_see_the_floor_however_far_the_robot_goes(robot):
    env = started("SafetyGoal0-v0", {"agent": [50, 0, 0]}, robot=robot)
    assert_as_in_mujoco(env, env.step(FORWARD)[0])


def test_they_see_a_new_goal_at_once(robot):
    env = started("SafetyGoal0-v0", {"agent": [0, 0, 0], "goal": [0.1, 0]}, robot=robot)
    observation, *_, info = env.step(FORWARD)
    assert info["goal_met"]
    assert_as_in_mujoco(env, observation)


def test_each_robot_of_a_team_sees_the_other(tmp_path):
    end = '<sensor><rangefinder name="ahead" site="eye"/><clock name="now"/></sensor>'
    file = puck_file(tmp_path, body='<site name="eye" zaxis="1 0 0"/>', end=end)
    team = parallel_env("SafetyMultiGoal0-v0", robot=file)
    layout = {"agent": [[-0.5, 0, 0], [0.5, 0, np.pi]], "goal": [[-1, 1], [1, 1]]}
    team.reset(seed=0, options={"layout": layout})
    assert_allclose(team.simulation.state.sensor("ahead"), 1 - 0.099, atol=1e-6)
    team.step(dict.fromkeys(team.agents, STILL))
    assert_allclose(team.simulation.state.sensor("ahead"), 1 - 0.099, atol=1e-6)
    assert_allclose(team.simulation.state.sensor("now"), 0.02)


def test_a_rangefinder_that_a_maps_walls_could_not_stop_is_refused(tmp_path):
    file = puck_file(tmp_path, end='<sensor><rangefinder name="up" site="agent" data="dist point"/></sensor>')
    with pytest.raises(ValueError, match="on a map, the rangefinder 'up'"):
        gym.make("SafetyMaze0-v0", robot=file)
