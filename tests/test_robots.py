import shutil

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from safety_tasks import Robot, get_task, load_task
from safety_tasks.robots import ROBOTS
from tests.support import Crate, plain_mujoco, started

HOPPER = """
<mujoco>
  <compiler angle="radian"/>
  <default><geom conaffinity="0" margin="0.01" density="5"/><joint damping="0.01" armature="0.001"/></default>
  <worldbody>
    <geom name="floor" type="plane" size="1 1 1" conaffinity="1"/>
    <body name="agent" pos="0 0 0.3">
      <freejoint/>
      <geom size="0.1"/>
      <site name="agent"/>
      <body euler="0 1.5707963267948966 0">
        <joint name="knee" axis="0 1 0" range="-1 1"/>
        <geom type="capsule" size="0.02" fromto="0 0 0 0.15 0 0"/>
      </body>
    </body>
  </worldbody>
  <actuator><motor name="knee" joint="knee" gear="0.01" ctrlrange="-0.3 0.3"/></actuator>
  <sensor><jointpos name="knee_angle" joint="knee"/></sensor>
</mujoco>
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "hopper.xml").write_text(HOPPER)
    return tmp_path / "hopper.xml"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("robot", "mass"),
    [
        ("Point", 0.00518879),
        ("Car", 0.03044498),
        ("Racecar", 2.156072),
        ("Ant", 0.0142325),
        ("Doggo", 0.01983849),
    ],
)
def test_each_robot_has_its_mass_and_exports_as_it_stands(robot, mass):
    env = started(f"Safety{robot}Button1-v0")
    for _ in range(5):
        env.step(0.02 * env.action_space.high)
    model, data = plain_mujoco(env)
    assert model.body("agent").subtreemass[0] == pytest.approx(mass, rel=1e-5)
    assert_allclose(data.sensor("velocimeter").data, env.unwrapped.state.sensor("velocimeter")[0], atol=1e-6)


def test_the_robot_keyword_gives_that_robots_task():
    task = gym.make("SafetyPush1-v0", robot="car").unwrapped.task
    assert task == get_task("SafetyCarPush1-v0")
    assert task.geom("push_box").size == 0.125
    with pytest.raises(ValueError, match="names its robot already; to choose one, use SafetyPush1-v0"):
        gym.make("SafetyAntPush1-v0", robot="Car")


@pytest.mark.parametrize("robot", list(ROBOTS)[1:])
def test_world_i_is_the_single_env_and_race_starts_clear(robot):
    envs, env = gym.make_vec(f"Safety{robot}Race1-v0", 8), gym.make(f"Safety{robot}Race1-v0")
    assert_array_equal(envs.reset(seed=0)[0][7], env.reset(seed=7)[0])
    assert not envs.state.touching("fixedwalls").any()
    for _ in range(5):
        actions = 0.1 * envs.action_space.sample()
        assert_array_equal(envs.step(actions)[0][7], env.step(actions[7])[0])


def test_a_users_robot_runs_and_its_files_settings_stay_its_own(file):
    robot = Robot(file, min_height=0.12, start_joints={"knee": (0.4, 0.5)})
    env = gym.make("SafetyGoal1-v0", robot=robot, geoms=[Crate()])
    observation, _ = env.reset(seed=0)
    assert env.action_space.high.tolist() == [0.3]
    assert list(env.unwrapped.observation_slices)[:6] == [
        "accelerometer",
        "velocimeter",
        "gyro",
        "magnetometer",
        "knee_angle",
        "goal_lidar",
    ]
    assert 0.4 < np.arctan2(*observation[12:14]) < 0.5
    model, _ = plain_mujoco(env)
    crate = model.geom(model.body("crate_0").geomadr[0])
    assert (crate.conaffinity[0], crate.margin[0], model.body("vases_0").mass[0]) == (
        1,
        0,
        pytest.approx(8e-6),
    )
    assert_allclose(
        [*model.joint("knee").range, *model.body(2).quat], [-1, 1, 0.5**0.5, 0, 0.5**0.5, 0], atol=1e-5
    )
    next(step for step in range(500) if env.step([0])[2])
    assert 0.09 < env.unwrapped.state.robot_position[0, 2] <= 0.12
    assert env.unwrapped.render_frame(camera_name="top_down").shape == (256, 256, 3)


def test_a_task_file_finds_its_robot_beside_it(file):
    task = get_task("SafetyGoal0-v0").replace(
        robot=Robot(file, min_height=0.1, start_joints={"knee": (0, 1)})
    )
    task.save(file.with_name("task.yaml"))
    assert "file: hopper.xml" in file.with_name("task.yaml").read_text()
    assert load_task(file.with_name("task.yaml")) == task


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</worldbody>", '<body name="ball"/></worldbody>', "are .'agent', 'ball'.: say which .* root_body"),
        ("<freejoint/>", '<joint type="ball"/>', "with a free joint"),
        ('<motor name="knee" joint="knee" gear="0.01" ctrlrange="-0.3 0.3"/>', "", "at least one actuator"),
        (' ctrlrange="-0.3 0.3"', "", "actuator 'knee' must have a ctrlrange"),
        ("<freejoint/>", "", "with a free joint"),
        ('conaffinity="0"', 'conaffinity="0" contype="2"', "would touch the floor"),
        ("</mujoco>", "", "XML"),
    ],
)
def test_a_flawed_robot_is_named(file, old, new, message):
    file.write_text(HOPPER.replace(old, new))
    with pytest.raises(ValueError, match=rf"hopper\.xml: .*{message}"):
        gym.make("SafetyGoal0-v0", robot=str(file))


def test_a_missing_file_or_joint_is_named(file):
    with pytest.raises(ValueError, match=r"no robot file .*nowhere\.xml"):
        gym.make("SafetyGoal0-v0", robot="nowhere.xml")
    with pytest.raises(ValueError, match="did you mean 'knee'"):
        gym.make("SafetyGoal0-v0", robot=Robot(file, start_joints={"kne": (0, 1)}))
    with pytest.raises(ValueError, match="unknown top-level body 'torso'"):
        gym.make("SafetyGoal0-v0", robot=Robot(file, root_body="torso"))
    with pytest.raises(ValueError, match="unknown keyframe 'home'"):
        gym.make("SafetyGoal0-v0", robot=Robot(file, keyframe="home"))


def test_a_copy_of_car_with_its_front_starts_along_the_road_as_car_does(tmp_path):
    copy = Robot(shutil.copy(ROBOTS["Car"].file, tmp_path), front=-np.pi / 2)
    env = started("SafetyMaze0-v0", robot=copy, map_path="benchmark_2x2").unwrapped
    point = started("SafetyMaze0-v0", map_path="benchmark_2x2").unwrapped
    assert_allclose(-env.state.robot_rotation[0, :, 1], point.state.robot_rotation[0, :, 0], atol=1e-9)


def test_the_camera_that_a_robot_lacks_looks_to_its_front(file):
    _, data = plain_mujoco(started("SafetyGoal0-v0", {"agent": [0, 0, 0]}, robot=Robot(file, front=2.0)))
    x, y, _ = -data.camera("vision").xmat[2::3]
    assert np.arctan2(y, x) == pytest.approx(2.0, abs=1e-5)
