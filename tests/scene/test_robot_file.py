"""A robot's file is taken as plain MuJoCo takes it, once, and its settings stay with the robot."""

import copy
import dataclasses
import pickle
import shutil

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from safety_tasks import Robot, get_task, load_task, parallel_env
from safety_tasks.geoms import Geom, Gremlins, Pillars, Vases
from tests.support import FORWARD, STILL, drive, plain_mujoco, puck_file, slow_except, started

TETRAHEDRON = "v 0 0 0\nv {} 0 0\nv 0 0.1 0\nv 0 0 0.1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
VERTICES = "0 0 0  0.1 0 0  0 0.05 0  0 0 0.02"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Gate(Geom):
    """Leaves as much as it can to the compiler and the defaults."""

    def build(self, part):
        part.spec.add_mesh(name="handle", uservert=np.fromstring(VERTICES, sep=" "))
        leaf = part.body.add_body(pos=[0, 0, 0.3], euler=[10, 20, 30])
        leaf.add_joint(range=[-45, 45])
        leaf.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=[0.1, 0.01, 0.1], pos=[0.1, 0, 0], group=1)
        leaf.add_body().add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, meshname="handle")
        leaf.add_site()


LIMB = """
<inertial pos="0 0 0" mass="0.005" diaginertia="2e-5 2e-5 2e-5"/>
<body name="arm" pos="0 0 0.12" euler="0.1 0.2 0.3">
  <inertial pos="0.01 0 0" mass="0.0004" diaginertia="1e-6 2e-6 2.5e-6" euler="0.3 0.2 0.1"/>
  <joint name="hinge" axis="0 1 0" range="-1 1" limited="true" ref="0.1"/>
  <frame pos="0 0.01 0" euler="0 0 0.5"><geom name="arm" type="box" mesh="wedge"/></frame>
  <body name="hand" pos="0.1 0 0">
    <frame pos="0.01 0 0" euler="0 0 0.5">
      <inertial pos="0.01 0 0" mass="1e-5" diaginertia="1e-7 2e-7 2e-7"/>
    </frame>
    <geom name="hand" size="0.01"/>
  </body>
</body>
"""
SETTINGS = [
    '<compiler angle="radian" eulerseq="ZYX"/>',
    '<compiler settotalmass="5"/>',
    '<compiler inertiafromgeom="false"/>',
    '<compiler inertiafromgeom="true"/>',
    '<compiler boundmass="0.001" boundinertia="0.0001"/>',
    '<compiler inertiagrouprange="2 3"/>',
    '<compiler discardvisual="true"/>',
    '<compiler fusestatic="true"/>',
    '<compiler fitaabb="true"/>',
    '<compiler alignfree="true"/>',
    '<default><geom euler="0 45 0" fluidshape="ellipsoid" fitscale="2" shellinertia="true"/></default>',
    '<default><joint springref="1" margin="0.1" solreflimit="0.1 1" actuatorfrcrange="-9 9"/></default>',
    '<default><mesh scale="2 2 2"/><site size="0.3"/></default>',
    '<default><equality solimp="0.1 0.2 0.3" active="false"/></default>',
    '<size memory="20K"/>',
]
FIELDS = {
    "body": ["mass", "inertia", "ipos", "iquat", "pos", "quat", "geomnum"],
    "geom": ["size", "pos", "quat", "fluid", "friction"],
    "jnt": ["range", "limited", "margin", "solref", "actfrcrange"],
    "site": ["size"],
}


def assert_same_bodies(model, expected, chosen):
    """The bodies that `chosen(root id)` picks, with their geoms, joints and sites, are alike in both."""
    for item, fields in FIELDS.items():
        for field in fields:
            found, wanted = (
                getattr(m, f"{item}_{field}")[
                    chosen(m.body_rootid[getattr(m, f"{item}_bodyid", slice(None))])
                ]
                for m in (model, expected)
            )
            assert_allclose(found, wanted, rtol=1e-12, atol=1e-14, err_msg=f"{item}_{field}")


@pytest.mark.filterwarnings("ignore:.*settotalmass")
@pytest.mark.parametrize("setting", slow_except(SETTINGS, list(SETTINGS)[::3]))
def test_a_setting_holds_for_the_robot_and_not_for_the_objects(setting, tmp_path):
    def model_with(top):
        mesh = f'<asset><mesh name="wedge" vertex="{VERTICES}"/></asset>'
        file = puck_file(tmp_path, top=top + mesh, body=LIMB)
        env = started("SafetyButton1-v0", robot=file, geoms=[Gate(), Vases(num=1)])
        env.step(FORWARD)
        return env.unwrapped.simulation.scene.model, mujoco.MjModel.from_xml_path(str(file))

    usual, _ = model_with("")
    model, as_written = model_with(setting)
    assert_same_bodies(model, as_written, lambda root: root == 1)
    assert_same_bodies(model, usual, lambda root: root > 1)
    assert_array_equal(model.eq_solimp, usual.eq_solimp)
    assert model.eq_active0.all()
    assert model.narena == usual.narena


@pytest.mark.parametrize(
    "option",
    [
        '<option density="1.2"/>',
        '<option density="1000" viscosity="0.001" wind="1 0 0" integrator="implicitfast"/>',
        '<option gravity="0 0 -1.6"/>',
        '<option gravity="0 0 0"/>',
        '<option><flag gravity="disable"/></option>',
    ],
)
def test_the_robots_air_and_gravity_act_on_it_alone(option, physics, tmp_path):
    def played(top):
        file = puck_file(tmp_path, top=top)
        layout = {"agent": [0, 0, 0], "goal": [-1, -1], "vases": [[0, 1, 0]], "gremlins": [[-1, 1, 0]]}
        env = started(
            "SafetyGoal0-v0", layout, robot=file, geoms=[Vases(num=1), Gremlins(num=1)], physics=physics
        )
        bodies = env.unwrapped.simulation.worlds.bodies
        bodies.qvel[0, 3:6] = [1, 0, 2]  # The vase is thrown.
        drive(env, FORWARD, 30)
        model = mujoco.MjModel.from_xml_path(str(file))
        data = mujoco.MjData(model)
        data.ctrl = FORWARD
        mujoco.mj_step(model, data, 300)
        assert_allclose(bodies.qpos[0, :3], data.qpos, atol=1e-9)
        return bodies.position[0, 2:].copy()

    usual = '<option integrator="implicitfast"/>' if "implicitfast" in option else ""
    assert_allclose(played(option), played(usual), atol=1e-4)


@pytest.mark.parametrize("option", ['cone="elliptic" impratio="100"', 'impratio="100"', 'timestep="0.02"'])
def test_vases_start_at_rest_under_any_contact_options(option, physics, tmp_path):
    env = started("SafetyGoal2-v0", robot=puck_file(tmp_path, top=f"<option {option}/>"), physics=physics)
    assert not any(info["cost"] for info in drive(env, STILL, 10))


def test_the_robots_lamp_and_its_use_of_the_sky_stay(tmp_path):
    sky = '<texture name="sky" type="skybox" builtin="flat" width="8"/>'
    top = f'<asset>{sky}<material name="m" texture="sky"/></asset>'
    body = '<light name="lamp"/><geom size="0.01" material="m"/>'
    model, _ = plain_mujoco(started("SafetyGoal0-v0", robot=puck_file(tmp_path, top=top, body=body)))
    assert model.light("lamp").bodyid[0] == 1
    skies = np.flatnonzero(model.tex_type == int(mujoco.mjtTexture.mjTEXTURE_SKYBOX))
    assert [model.texture(sky).name for sky in skies] == ["scene sky"]


def test_contacts_cost_although_the_file_turns_sensors_off(tmp_path):
    file = puck_file(tmp_path, top='<option><flag sensor="disable"/></option>')
    with pytest.warns(UserWarning, match='sensor="disable"'):
        env = started(
            "SafetyGoal0-v0", {"agent": [0, 0, 0], "pillars": [[0.6, 0]]}, robot=file, geoms=[Pillars(num=1)]
        )
    assert any(info["cost_pillars"] for info in drive(env, FORWARD, 50))


def test_a_flag_is_refused_only_where_it_would_reach_an_object(tmp_path):
    file = puck_file(tmp_path, top='<option><flag equality="disable"/></option>')
    gym.make("SafetyGoal1-v0", robot=file)
    with pytest.raises(ValueError, match='equality="disable"'):
        gym.make("SafetyButton1-v0", robot=file)


@pytest.mark.parametrize("name", ["ROBOT.XML", "robot.mjcf", "Röbot 2.Mjcf"])
def test_the_file_may_have_any_usual_name(name, tmp_path):
    (tmp_path / "more.xml").write_text('<mujoco><sensor><clock name="now"/></sensor></mujoco>')
    file = puck_file(tmp_path, name, end='<include file="more.xml"/>')
    assert "now" in gym.make("SafetyGoal0-v0", robot=str(file)).unwrapped.observation_slices
    (tmp_path / "task.yaml").write_text(
        f"version: 1\nbase: SafetyGoal0-v0\nrobot: {name}\n", encoding="utf-8"
    )
    assert load_task(tmp_path / "task.yaml").robot == Robot(file)


@pytest.fixture
def robot_of_many_files(tmp_path):
    """It has two meshes of one name: in its `meshdir`, and beside a model that it attaches."""
    folder = tmp_path / "robot"
    for subfolder, length in (("meshes", 0.1), ("tail", -0.2)):
        (folder / subfolder).mkdir(parents=True)
        (folder / subfolder / "part.obj").write_text(TETRAHEDRON.format(length))
    (folder / "tail" / "tail.xml").write_text(
        '<mujoco><compiler angle="radian" boundmass="0.002"/>'
        '<asset><mesh name="part" file="part.obj"/></asset><worldbody>'
        '<body name="tail" euler="0 0 0.5"><geom type="mesh" mesh="part" density="1"/></body>'
        "</worldbody></mujoco>"
    )
    (folder / "assets.xml").write_text(
        '<mujoco><asset><mesh name="nose" file="part.obj"/>'
        '<model name="tail" file="tail/tail.xml"/></asset></mujoco>'
    )
    return puck_file(
        folder,
        top='<compiler meshdir="meshes" angle="radian"/><include file="assets.xml"/>',
        body='<geom type="mesh" mesh="nose" density="1"/><attach model="tail" body="tail" prefix="my_"/>',
    )


def test_to_xml_finds_the_meshes_from_any_folder(robot_of_many_files):
    env = started("SafetyGoal0-v0", robot=robot_of_many_files)
    as_written = mujoco.MjModel.from_xml_path(str(robot_of_many_files))
    assert_same_bodies(env.unwrapped.simulation.scene.model, as_written, lambda root: root == 1)
    assert_allclose(plain_mujoco(env)[0].mesh_vert, as_written.mesh_vert)


def test_the_env_and_its_copies_outlive_the_files(robot_of_many_files):
    layout = {"agent": [0, 0, 0], "goal": [-1, -1], "pillars": [[1, 0], [-1, 1]]}
    first, env = (
        started("SafetyGoal0-v0", layout, robot=robot_of_many_files, geoms=[Pillars(num=2)]) for _ in "12"
    )
    assert any(info["cost"] for info in drive(first, FORWARD, 100))
    shutil.rmtree(robot_of_many_files.parent)
    for later in (copy.deepcopy(env), pickle.loads(pickle.dumps(env)), env):
        drive(later, FORWARD, 100)
        assert later.unwrapped.get_state() == first.unwrapped.get_state()
        assert later.unwrapped.state.gap("pillars").min() < 0.1
        assert "nose" in later.unwrapped.to_xml()


# As real models come: a root of its own name, away from the origin, among other things, and no site.
WALKER = """
<mujoco>
  <compiler angle="radian"/>
  <worldbody>
    <geom name="ground" type="plane" size="5 5 1"/>
    <body name="toy" pos="3 0 1"><freejoint/><geom size="0.1"/></body>
    <camera target="toy" mode="targetbody"/><camera target="shin" mode="targetbody"/>
    <frame pos="0 1 0.1"><body name="trunk" pos="0.5 0.2 0.5" {turn}>
      <freejoint name="root"/>
      <geom type="box" size="0.1 0.05 0.02" density="5"/>
      <body name="shin" pos="0.1 0 0">
        <joint name="knee" axis="0 1 0" range="-2.7 -0.9" damping="0.001" armature="0.0001"/>
        <geom name="foot" type="capsule" fromto="0 0 0 0 0 -0.2" size="0.02" density="5"/>
      </body>
    </body></frame>
  </worldbody>
  <contact><pair geom1="foot" geom2="ground" friction="0.3"/></contact>
  <actuator><position joint="knee" kp="0.01" timeconst="0.1" ctrlrange="-2 -1"/></actuator>
  <sensor>
    <framezaxis name="up" objtype="xbody" objname="trunk"/>
    <velocimeter name="speed" site="tip"/>
    <distance name="clearance" geom1="foot" geom2="ground" cutoff="5"/>
  </sensor>
  <keyframe>
    <key name="leap" qpos="3 0 1 1 0 0 0  1 2 0.5 0.8 0.1 0.2 0.55 -1.2" qvel="0 0 0 0 0 0  1 0.5 1 1 2 3 0.5"
         act="-1.1"/>
    <key name="home" qpos="3 0 1 1 0 0 0  0 0 0.3 1 0 0 0 -1.8" act="-1.8" ctrl="-1.8"/>
  </keyframe>
</mujoco>
""".replace('<geom name="foot"', '<site name="tip"/><geom name="foot"')


def walker(folder, turn="", **fields):
    (folder / "walker.xml").write_text(WALKER.format(turn=turn))
    return Robot(folder / "walker.xml", root_body="trunk", **fields)


@pytest.mark.parametrize("turn", ["", 'quat="0 0 0 1"', 'euler="1.2 0.3 0.4"'])
@pytest.mark.parametrize(("keyframe", "key"), [(True, "home"), ("leap", "leap"), (False, None)])
def test_an_unedited_model_goes_on_from_its_keyframe_as_in_plain_mujoco(
    keyframe, key, turn, physics, tmp_path
):
    robot = walker(tmp_path, turn, keyframe=keyframe)
    env = started("SafetyGoal0-v0", {"agent": [-1, 0.5, 2], "goal": [1, -1]}, robot=robot, physics=physics)
    state = env.unwrapped.state
    assert_allclose([*state.robot_position[0, :2], state.robot_yaw[0]], [-1, 0.5, 2], atol=1e-6)
    model = mujoco.MjModel.from_xml_path(str(robot.file))
    data = mujoco.MjData(model)
    if key:
        mujoco.mj_resetDataKeyframe(model, data, model.key(key).id)
    else:  # Lidars turn with a frame that is upright, however the file has turned the root.
        assert_allclose(state.robot_rotation[0, 2], [0, 0, 1], atol=1e-12)
    for _ in range(4):  # In the air, where nothing depends on the place or the yaw.
        mujoco.mj_forward(model, data)
        assert state.robot_position[0, 2] == pytest.approx(data.body("trunk").xpos[2], abs=1e-9)
        assert state.sensor("up")[0, 2] == pytest.approx(data.sensor("up").data[2], abs=1e-9)
        for name in ("speed", "clearance"):
            assert_allclose(state.sensor(name)[0], data.sensor(name).data, atol=1e-9)
        data.ctrl = -1.5
        mujoco.mj_step(model, data, 10)
        env.step([-1.5])


@pytest.mark.parametrize(("limits", "knee"), [("-2.7 -0.9", -1.2), ("-2.7 0.9", 0)])
def test_a_keyframe_that_is_not_home_is_taken_only_if_the_joints_need_one(limits, knee, tmp_path):
    robot = walker(tmp_path)
    robot.file.write_text(robot.file.read_text().replace('"home"', '"other"').replace("-2.7 -0.9", limits))
    assert plain_mujoco(started("SafetyGoal0-v0", robot=robot))[1].joint("knee").qpos[0] == knee


def test_a_motor_on_a_tilted_roots_joint_turns_it_about_the_files_axis(tmp_path):
    robot = walker(tmp_path, 'euler="1.2 0.3 0.4"', keyframe=False)
    text = robot.file.read_text().replace(' ctrl="-1.8"', "")
    motor = '<motor joint="root" gear="0 0 0 0 0 0.001" ctrlrange="-1 1"/></actuator>'
    robot.file.write_text(text.replace("</actuator>", motor))
    env = started("SafetyGoal0-v0", robot=robot)
    env.step([-1, 1])
    model = mujoco.MjModel.from_xml_path(str(robot.file))
    data = mujoco.MjData(model)
    data.ctrl = [-1, 1]
    mujoco.mj_step(model, data, 10)
    mujoco.mj_forward(model, data)
    assert_allclose(env.unwrapped.state.sensor("speed")[0], data.sensor("speed").data, atol=1e-9)


def test_activations_are_saved_exported_and_kept_apart_in_a_batch(tmp_path):
    robot = walker(tmp_path)
    envs = gym.make_vec("SafetyGoal1-v0", 2, robot=robot)
    env = started("SafetyGoal1-v0", seed=1, robot=robot)
    envs.reset(seed=0)
    envs.step([[-2], [-1]])
    env.step([-1])
    assert plain_mujoco(env)[1].act[0] == pytest.approx(-1 - 0.8 * np.exp(-0.02 / 0.1))
    saved = envs.get_state()[1]
    expected = envs.step([[-2], [-1]])[0][1]
    env.reset(seed=5)
    env.unwrapped.set_state(saved)
    assert_array_equal(env.step([-1])[0], expected)


def test_a_team_of_unedited_models_stands_as_one_does(tmp_path):
    robot = walker(tmp_path)
    layout = {"agent": [[-1, 0, 0], [1, 0, 0]], "goal": [[-1, 1], [1, 1]]}
    team = parallel_env("SafetyMultiGoal0-v0", robot=robot)
    team.reset(seed=0, options={"layout": layout})
    alone = started("SafetyGoal0-v0", {"agent": [1, 0, 0], "goal": [1, 1]}, robot=robot)
    for _ in range(20):
        team.step(dict.fromkeys(team.agents, np.array([-1.5])))
        alone.step([-1.5])
    assert_allclose(
        team.simulation.state.robot_position[1], alone.unwrapped.state.robot_position[0], atol=1e-6
    )


def test_a_named_root_without_joints_gets_a_free_one(tmp_path):
    robot = walker(tmp_path)
    text = robot.file.read_text().replace('<freejoint name="root"/>', "")
    robot.file.write_text(text[: text.index("<keyframe>")] + "</mujoco>")
    env = started("SafetyGoal0-v0", robot=robot)
    drive(env, [-1], 10)
    assert env.unwrapped.state.robot_position[0, 2] == pytest.approx(0.6 - 9.81 * 0.2**2 / 2, abs=0.02)


def test_the_root_keyframe_and_front_are_saved_with_a_task_and_tell_states_apart(tmp_path):
    robot = walker(tmp_path, keyframe="leap", front=1.0)
    task = get_task("SafetyGoal0-v0").replace(robot=robot)
    task.save(tmp_path / "task.yaml")
    assert load_task(tmp_path / "task.yaml") == task
    state = started("SafetyGoal0-v0", robot=robot).unwrapped.get_state()
    with pytest.raises(ValueError, match="another task"):
        started("SafetyGoal0-v0", robot=walker(tmp_path)).unwrapped.set_state(state)


def test_a_clock_tells_the_time_since_the_reset_in_each_world(physics, tmp_path):
    file = puck_file(tmp_path, end='<sensor><clock name="now"/></sensor>')
    envs = gym.make_vec("SafetyGoal1-v0", 2, robot=file, physics=physics)
    envs.reset(seed=0)
    for step in range(5):
        envs.step([STILL, STILL])
        if step == 2:
            envs.reset(options={"reset_mask": np.array([False, True])})
    assert_allclose(envs.state.sensor("now")[:, 0], [0.1, 0.04])
