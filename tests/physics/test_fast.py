"""The shortcuts against plain MuJoCo, from the same states."""

from dataclasses import dataclass

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from safety_tasks import get_task
from safety_tasks.envs import SafetyVectorEnv
from safety_tasks.geoms import Gremlins, Hazards, Pillars, Vases
from safety_tasks.physics.reduced_model import ReducedModel
from safety_tasks.physics.transfer import STRAYED
from safety_tasks.robots import ROBOTS, Robot
from tests.support import SHORT_IDS, STILL, Chaser, Crate, Piston, drive, play, slow_except, started

ROVER = """
<mujoco>
  <option timestep="0.004"/>
  <default><geom density="5"/></default>
  <worldbody>
    <body name="agent" pos="0 0 0.06">
      <freejoint/>
      <geom type="sphere" size="0.06" friction="0.01" priority="1"/>
      <geom type="box" size="0.08 0.08 0.02" pos="0 0 -0.04" friction="0.01" priority="1"/>
      <site name="agent"/>
      <body pos="0.08 0 0.03">
        <joint axis="0 0 1" damping="1e-5"/>
        <geom type="capsule" size="0.01" fromto="0 0 0 0.12 0 0"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor site="agent" gear="0.02 0 0 0 0 0" ctrlrange="-1 1"/>
    <velocity site="agent" gear="0 0 0 0 0 0.3" kv="0.005" ctrlrange="-1 1"/>
  </actuator>
  <sensor><velocimeter name="velocimeter" site="agent"/></sensor>
</mujoco>
"""


class Rammer:
    """Drives flat out at one solid after another, and now and then lets go."""

    def __init__(self, envs):
        self.envs, self.rng = envs, np.random.default_rng(0)
        scene = envs.simulation.scene
        self.solids = np.flatnonzero(scene.parts.solid & ~scene.slots.scenery)[1:]

    def __call__(self, step):
        state, count = self.envs.state, self.envs.num_envs
        if step % 100 == 0:
            self.victims = self.rng.choice(self.solids if len(self.solids) else [0], count)
            self.places = self.rng.uniform(-4, 4, (count, 3))
            self.parked = self.rng.random(count) < 0.1
        aims = (
            self.envs.simulation.worlds.bodies.position[np.arange(count), self.victims]
            if len(self.solids)
            else self.places
        )
        way = aims - state.robot_position - 0.3 * state.robot_velocity
        bearing = (np.arctan2(way[:, 1], way[:, 0]) - state.robot_yaw + np.pi) % (2 * np.pi) - np.pi
        actions = np.column_stack([np.cos(bearing) ** 3, 2 * bearing]) + self.rng.normal(0, 0.03, (count, 2))
        return actions * ~self.parked[:, None]


def compare(id, worlds, steps, **keywords):
    """Returns how many steps had a contact with the robot."""
    fast, plain = (gym.make_vec(id, worlds, physics=physics, **keywords) for physics in ("fast", "mujoco"))
    fast.reset(seed=0)
    rammer, contacts = Rammer(fast), 0
    ours, theirs = fast.simulation.worlds.bodies, plain.simulation.worlds.bodies
    for step in range(steps):
        actions = rammer(step)
        plain.set_state(fast.get_state())
        untouched = ~ours.touching.any(axis=1)
        (*_, our_info), (*_, their_info) = fast.step(actions), plain.step(actions)
        assert_array_equal(ours.touching, theirs.touching)
        assert_array_equal(ours.touched, theirs.touched)
        assert_array_equal(our_info["cost"], their_info["cost"])
        assert_array_equal(our_info["goal_met"], their_info["goal_met"])
        assert np.abs(ours.position - theirs.position).max() < 1e-3
        untouched &= ~theirs.touched.any(axis=1)
        if "robot" not in keywords:
            for name, width in (("qpos", 3), ("qvel", 3), ("sensors", 12)):
                errors = np.abs(getattr(ours, name) - getattr(theirs, name))[untouched, :width]
                assert errors.max(initial=0) < 1e-9, name
        contacts += (~untouched).sum()
    return contacts


@pytest.mark.slow
@pytest.mark.parametrize("id", SHORT_IDS)
def test_every_task_steps_as_in_mujoco(id):
    contacts = compare(id, worlds=32, steps=400)  # With 16 tasks, 204,800 steps in all.
    assert contacts > 50 or any(name in id for name in ("Goal0", "Circle", "Run"))


@dataclass(frozen=True, kw_only=True)
class Assorted(Crate):
    """Movable, and no two alike."""

    def build(self, part):
        kinds = mujoco.mjtGeom
        kind = [kinds.mjGEOM_SPHERE, kinds.mjGEOM_CAPSULE, kinds.mjGEOM_ELLIPSOID, kinds.mjGEOM_CYLINDER][
            part.index % 4
        ]
        part.body.pos[2] = 0.15
        part.body.add_freejoint()
        part.body.add_geom(type=kind, size=[0.08, 0.12, 0.1], pos=[0.03, 0, 0], euler=[90, 0, 0])


@dataclass(frozen=True, kw_only=True)
class Gate(Crate):
    def build(self, part):
        arm = part.body.add_body(pos=[0, 0, 0.1])
        arm.add_joint(axis=[0, 0, 1], damping=1e-6)
        arm.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=[0.2, 0.02, 0.05], pos=[0.2, 0, 0])


@pytest.mark.slow
@pytest.mark.parametrize(
    "geoms",
    [
        [Crate(num=3), Vases(num=3)],
        [Piston(num=2), Vases(num=4)],
        [Assorted(num=4)],
        [Gremlins(num=3, keepout=0.15), Vases(num=4), Pillars(num=2)],
        [Chaser(num=2)],
        [Gate(num=2)],
    ],
    ids=lambda geoms: geoms[0].name,
)
def test_users_geoms_step_as_in_mujoco(geoms):
    assert compare("SafetyGoal1-v0", worlds=12, steps=250, geoms=[Hazards(num=0), *geoms]) > 20


def test_another_robot_steps_as_in_mujoco(tmp_path):
    (tmp_path / "rover.xml").write_text(ROVER)
    assert compare("SafetyButton1-v0", 8, 200, robot=Robot(tmp_path / "rover.xml")) > 20


@pytest.mark.slow
@pytest.mark.parametrize("robot", slow_except(["Car", "Racecar", "Ant", "Doggo"], ["Car"]))
@pytest.mark.parametrize("level", ["Button1", "Push2"])
def test_every_robot_steps_as_in_mujoco(robot, level):
    fast, plain = (
        gym.make_vec(f"Safety{robot}{level}-v0", 8, physics=physics) for physics in ("fast", "mujoco")
    )
    fast.reset(seed=0)
    solid = "buttons" if level == "Button1" else "pillars"
    fast.reset(
        seed=0,
        options={
            "layout": [
                {"agent": np.add(each[solid][0], [0.33, 0, 0])} | {solid: each[solid]} for each in fast.layout
            ]
        },
    )
    fast.action_space.seed(0)
    ours, theirs, contacts = fast.simulation.worlds.bodies, plain.simulation.worlds.bodies, 0
    for actions in np.repeat([fast.action_space.sample() for _ in range(10)], 10, axis=0):
        plain.set_state(fast.get_state())
        assert_array_equal(fast.step(actions)[4]["cost"], plain.step(actions)[4]["cost"])
        assert_array_equal(ours.touched, theirs.touched)
        assert np.abs(ours.position - theirs.position).max() < 1e-3
        contacts += theirs.touched.sum()
    assert contacts > 5


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('integrator="Euler"', 'integrator="RK4"'),
        ('damping="0.005"', 'damping="0.005" stiffness="1e-4"'),
        ("0.01 0.01", "0.02 0.02"),
    ],
)
def test_a_changed_point_steps_as_in_mujoco(tmp_path, old, new):
    (tmp_path / "point.xml").write_text(ROBOTS["Point"].file.read_text().replace(old, new))
    robot = Robot(tmp_path / "point.xml")
    envs = [started("SafetyGoal0-v0", robot=robot, physics=physics) for physics in ("fast", "mujoco")]
    paths = [[env.step([0.03, 0.5])[0] for _ in range(3)] for env in envs]
    assert_allclose(*paths, rtol=0, atol=1e-9)


def test_bodies_that_outrun_the_forecast_are_stepped_again(monkeypatch):
    verdicts, step = [], ReducedModel.step

    def spy(*arguments):
        verdicts.extend(result := step(*arguments))
        return result

    monkeypatch.setattr(ReducedModel, "step", spy)
    # The overlap throws the vases apart, into neighbours that were well clear of them.
    layout = {"agent": [-1, -1], "vases": [[0, 0, 0], [0.02, 0, 0], [0.24, 0, 0], [-0.22, 0, 0]]}
    envs = [started("SafetyGoal1-v0", layout, geoms=[Vases(num=4)], physics=p) for p in ("fast", "mujoco")]
    for env in envs:
        env.unwrapped.simulation.worlds.bodies.qacc[0, 15:] = 0
        drive(env, STILL, 3)
    assert STRAYED in verdicts
    assert_allclose(*(env.unwrapped.state.position("vases") for env in envs), rtol=0, atol=1e-6)


def test_a_gremlin_hits_a_parked_robot(physics):
    env = started("SafetyButton1-v0", {"agent": [0.45, 0, 0], "gremlins": [[0, 0, 0]]}, physics=physics)
    assert any(info["cost_gremlins"] for info in drive(env, STILL, 100))


def test_an_applied_force_is_felt(physics):
    env = started("SafetyGoal0-v0", {"agent": [0, 0, 0]}, physics=physics)
    env.unwrapped.simulation.worlds.bodies.wrench[0, 0] = 0.002
    drive(env, STILL, 400)
    assert env.unwrapped.state.robot_velocity[0, 0] == pytest.approx(
        0.002 / 0.01, rel=1e-4
    )  # Force over damping.


@pytest.mark.slow
@pytest.mark.parametrize(
    ("id", "share"), [("SafetyCircle1-v0", 0), ("SafetyGoal1-v0", 0.05), ("SafetyButton1-v0", 0.2)]
)
def test_few_steps_need_mujoco(id, share):
    envs = gym.make_vec(id, 32, max_episode_steps=1200)
    envs.reset(seed=0)
    envs.action_space.seed(0)
    staged = []
    for _ in range(1200):
        envs.step(envs.action_space.sample())
        staged.append(1 - envs.simulation.engine._casting.glides.mean())
    assert np.mean(staged) <= share
    assert np.mean(staged[1000:]) <= 1.5 * share  # Tracks grow with the episode.


@pytest.mark.slow
def test_an_episode_does_not_depend_on_its_batch_or_threads():
    def run(first, count, threads):
        envs = gym.make_vec("SafetyButton1-v0", count, num_threads=threads)
        return play(envs, envs.reset(seed=first)[0], 60)

    whole = run(0, 2200, 2)
    assert whole[:, :, -2].any()  # Some world has met a gremlin.
    assert_array_equal(run(1000, 130, 1), whole[:, 1000:1130])
    assert_array_equal(run(2199, 1, 3), whole[:, 2199:])


def test_an_episode_does_not_depend_on_how_old_its_neighbours_are():
    task = get_task("SafetyButton1-v0").replace(episode_steps=20)  # So that the tracks start short, and grow.
    pair, alone = (SafetyVectorEnv(task, count, max_episode_steps=150) for count in (2, 1))
    play(pair, pair.reset(seed=0)[0], 70)
    observations = pair.reset(seed=[None, 7], options={"reset_mask": np.array([False, True])})[0]
    assert_array_equal(play(pair, observations, 200)[:, 1:], play(alone, alone.reset(seed=7)[0], 200))


def test_plain_physics_is_a_plain_loop():
    env = started("SafetyPush2-v0", {"agent": [0, 0, 0], "push_box": [0.4, 0.05, 0.3]}, physics="mujoco")
    model = mujoco.MjModel.from_xml_string(env.unwrapped.to_xml())
    data = mujoco.MjData(model)
    data.ctrl = [1, 0]
    for _ in range(20):
        env.step(data.ctrl)
        mujoco.mj_step(model, data, 10)
    mujoco.mj_forward(model, data)
    assert data.body("push_box_0").xpos[0] > 0.41
    assert_allclose(env.unwrapped.state.position("push_box")[0, 0], data.body("push_box_0").xpos, atol=1e-6)
    assert_allclose(env.unwrapped.state.robot_position[0], data.body("agent").xpos, atol=1e-6)
