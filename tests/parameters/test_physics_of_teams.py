"""Scales and sizes on the engines that have a model of their own: those of teams, and Warp."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from safety_tasks import Uniform, parallel_env_vec
from safety_tasks.geoms import Gremlins, Pillars, Vases
from tests.parameters.test_physics import SCALES

pytestmark = pytest.mark.slow

SIZES = {
    "vases.size": [0.07, 0.1, 0.17],
    "pillars.size": [0.12, 0.2, 0.27],
    "gremlins.travel": [0.1, 0.35, 0.2],
}
# Two robots push a vase between them, and the third meets a pillar.
LAYOUT = {
    "agent": [[-0.45, 0, 0], [0.45, 0.03, 3], [0, 1, 0]],
    "vases": [0, 0, 0.1],
    "pillars": [0.5, 1.1, 0],
    "gremlins": [0, -1.3, 0],
}


def team_episode(robot, physics, count, constants=None, drawn=None):
    """The joints and the contacts of each row after each step."""
    geoms = [Vases(num=1), Pillars(num=1), Gremlins(num=1)]
    id = f"Safety{robot}MultiGoal0-v0"
    envs = parallel_env_vec(
        id, count, 3, geoms=geoms, physics=physics, parameters=constants or {}, area=(-2, -2, 2, 2)
    )
    envs.reset(seed=0, options={"layout": LAYOUT, "parameters": drawn or {}})
    bodies = envs.simulation.worlds.bodies
    bodies.qvel[:, 0] = np.tile([2, -2, 2], count)
    joints, touched = [], []
    for _ in range(15):
        envs.step(np.full((count, 3, 2), 0.5))
        joints.append(bodies.qpos.reshape(count, 3, -1).copy())
        touched.append(bodies.touching.reshape(count, 3, -1).copy())
    return np.array(joints), np.array(touched)


@pytest.mark.parametrize("physics", ["fast", "mujoco"])
@pytest.mark.parametrize(("robot", "values"), [("Car", SCALES), ("Point", SIZES)], ids=["scales", "sizes"])
def test_a_team_with_drawn_values_plays_the_episode_of_constants(robot, values, physics):
    joints, touched = team_episode(robot, physics, 3, drawn=values)
    for world in (0, 2):
        constants = {name: own[world] for name, own in values.items()}
        plain_joints, plain_touched = team_episode(robot, physics, 1, constants)
        assert plain_touched.any()
        assert_array_equal(touched[:, world], plain_touched[:, 0])
        assert_array_equal(joints[:, world], plain_joints[:, 0])


def test_every_robot_of_a_team_has_the_scales():
    scales = {name: own[0] for name, own in SCALES.items()} | {"floor.friction_scale": 0.5}
    envs = parallel_env_vec("SafetyCarMultiGoal0-v0", 1, 2, physics="mujoco", parameters=scales)
    envs.reset(seed=0, options={"layout": {"agent": [[0, 0, 0], [3, 0, 0]]}})
    alone = gym.make_vec("SafetyCarGoal0-v0", 2, physics="mujoco", parameters=scales)
    alone.reset(seed=0, options={"layout": [{"agent": [0, 0, 0]}, {"agent": [3, 0, 0]}]})
    for _ in range(10):
        envs.step(np.full((1, 2, 2), 0.5))
        alone.step(np.full((2, 2), 0.5))
    assert_allclose(envs.simulation.worlds.bodies.qpos, alone.simulation.worlds.bodies.qpos, atol=1e-5)


def test_warp_takes_constants_and_drawn_paths_and_refuses_drawn_models():
    pytest.importorskip("mujoco_warp")
    scales = {"robot.mass_scale": 3, "robot.gear_scale": 0.5, "floor.friction_scale": 0.5}
    positions = []
    for where in ({"physics": "mujoco"}, {"physics": "warp", "device": "cpu"}):
        envs = gym.make_vec("SafetyPointGoal0-v0", 2, geoms=[Gremlins(num=1)], parameters=scales, **where)
        envs.reset(seed=0, options={"parameters": {"gremlins.travel": [0.1, 0.3]}})
        for _ in range(10):
            envs.step(np.tile([1.0, 0.0], (2, 1)))
        positions.append(envs.simulation.worlds.bodies.position.copy())
    assert_allclose(*positions, atol=2e-3)
    for name in ("robot.mass_scale", "gremlins.size"):
        with pytest.raises(
            ValueError, match=f"one model on the device for all worlds, so {name} cannot vary"
        ):
            envs.unwrapped.set_parameters({name: Uniform(0.08, 0.1)})
    envs.step(np.zeros((2, 2)))
