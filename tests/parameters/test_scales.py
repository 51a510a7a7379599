"""Constant scales, against plain MuJoCo on a model that is scaled by hand."""

import functools
import warnings

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

from safety_tasks.geoms import Gremlins, Pillars, Vases
from safety_tasks.robots import ROBOTS, Robot
from safety_tasks.scene import Scene, mjcf
from tests.physics.reference import Reference
from tests.physics.test_conformance import (
    Case,
    assert_conforms,
    placed,
    recorded,
    scene_of,
)

MASS, DAMPING, GEAR = "robot.mass_scale", "robot.damping_scale", "robot.gear_scale"
FRICTION = "floor.friction_scale"
ALL = {MASS: 2.0, DAMPING: 0.4, GEAR: 1.5, FRICTION: 0.45}  # Twice the density rounds as twice the mass.
SOLIDS = Pillars(num=1), Vases(num=1), Gremlins(num=1)
CONTACT = "geom", "dist", "dim", "friction", "solref", "solimp", "includemargin", "adhesion"
slow = functools.partial(pytest.param, marks=pytest.mark.slow)


def scaled(scene, scales):
    return Scene(scene.task.replace(parameters=scales))


def scaled_by_hand(scene, scales):
    """A model of an unscaled scene, from a spec that is changed as a user would change the files."""
    spec = scene.spec.copy()
    robot = spec.worldbody.bodies[0]
    mass, gear = scales.get(MASS, 1), scales.get(GEAR, 1)
    for shape in robot.find_all("geom"):
        shape.density *= mass
    for body in (robot, *robot.find_all("body")):
        body.mass *= mass
        body.inertia *= mass
        body.fullinertia *= mass
    for joint in robot.find_all("joint"):
        joint.damping *= scales.get(DAMPING, 1)
    for actuator in spec.actuators:
        if actuator.biasprm.any():  # A servo: its kp or kv, and its limits.
            actuator.gainprm *= gear
            actuator.biasprm *= gear
            actuator.forcerange *= gear
        else:
            actuator.gear *= gear
    if FRICTION in scales:
        floor = spec.geom("floor")
        for index, shape in enumerate(spec.geoms):
            if shape.contype and scene.model.body_dofnum[scene.model.body_weldid[shape.parent.id]]:
                shape.name = f"rubs {index}"
                friction = scales[FRICTION] * np.maximum(floor.friction, shape.friction)[[0, 0, 1, 2, 2]]
                spec.add_pair(geomname1="floor", geomname2=shape.name, condim=6, friction=friction)
    return mjcf.compile_scene(spec)


def ramming(plain, scales, steps=10):
    """The robot slides into each solid, and in one world meets nothing. The outcomes are by hand."""
    scene = scaled(plain, scales)
    layouts = [
        {"pillars_0": [0.5, 0.1, 0]},
        {"vases_0": [0.4, 0.05, 0.3]},
        {"gremlins_0": [0, -0.5, 0.5]},
        {},
    ]
    yaw = np.pi / 2 * scene.parts.free[0]  # Car leads with its bumper: a blow on a wheel hangs on rounding.
    bodies = placed(scene, [{"agent": [0, 0, yaw]} | layout for layout in layouts])
    bodies.qvel[:, 0] = [1.5, 1.5, 0, 1.5]
    bodies.ctrl[:] = np.linspace(1, 0.02, scene.model.nu)
    before = recorded(scene, bodies, steps).before
    after = Reference(plain, scaled_by_hand(plain, scales)).step(before)
    assert after.touched.any()
    assert np.abs(after.qvel - Reference(plain).step(before).qvel).max() > 1e-3
    return Case(scene, before, after)


@pytest.mark.parametrize("robot", ["Point", slow("Car")])
@pytest.mark.parametrize("scales", [ALL, *(slow({name: ALL[name]}) for name in ALL)], ids="+".join)
def test_each_scale_is_that_of_a_model_scaled_by_hand(robot, scales):
    case = ramming(scene_of(robot, *SOLIDS), scales)
    assert_conforms("mujoco", case)
    assert_conforms("fast", case)


@pytest.mark.slow
@pytest.mark.parametrize("robot", ["Doggo", "Racecar"])
def test_robots_with_legs_and_servos_are_scaled_too(robot):
    assert_conforms("fast", ramming(scene_of(robot, *SOLIDS), ALL, steps=6))


def car_with(tmp_path, old, new):
    path = tmp_path / "robot.xml"
    text = ROBOTS["Car"].file.read_text()
    assert old in text
    path.write_text(text.replace(old, new))
    return Robot(name="Variant", file=path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('name="left" type="cylinder"', 'friction="1.8 0.01 0.001" type="cylinder"'),
        ('<joint damping="0.001"/>', '<joint damping="0.001" armature="1e-5"/>'),
    ],
    ids=["a rubber tyre", "an armature"],
)
def test_a_users_robot_keeps_what_is_not_scaled(tmp_path, old, new):
    assert_conforms("fast", ramming(scene_of(car_with(tmp_path, old, new), *SOLIDS), ALL))


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        'friction="0.3"',
        'friction="2 0.1 0.1" margin="0.01" gap="0.002"',
        'priority="2" friction="0.3" condim="3" solref="0.03 1"',
        'priority="-1" friction="2"',
        'solref="0.04 0.7" solimp="0.8 0.9 0.002"',
        'solref="-900 -40"',
        'adhesion="0.01"',
    ],
)
def test_the_floors_contacts_change_in_nothing_but_their_friction(tmp_path, settings):
    plain = scene_of(car_with(tmp_path, '<geom name="rear"', f'<geom {settings} name="rear"'), Vases(num=1))
    contacts = []
    for model in (plain.model, scaled(plain, {FRICTION: 0.25}).model):
        data = mujoco.MjData(model)
        data.qpos[2] -= 0.001
        data.qpos[-7] = 0.19  # The vase is in the robot's side.
        mujoco.mj_forward(model, data)
        contacts.append(sorted(data.contact, key=lambda contact: (*contact.geom, *contact.pos)))
        contacts[-1] = [{name: np.copy(getattr(each, name)) for name in CONTACT} for each in contacts[-1]]
    assert {bool(usual["geom"][0]) for usual in contacts[0]} == {False, True}
    for usual, found in zip(*contacts, strict=True):
        usual["friction"] *= 1 if usual["geom"][0] else 0.25
        for name in CONTACT:
            assert_allclose(found[name], usual[name], rtol=1e-12, err_msg=name)


@pytest.mark.parametrize("scale", [slow(0), 0.25, slow(0.6)])
def test_a_vase_slides_as_coulomb_says(scale):
    scene = scaled(scene_of("Point", Vases(num=1)), {FRICTION: scale})
    bodies = placed(scene, [{"agent": [0, 0, 0]}])
    bodies.qvel[0, 3] = 3.0
    case = recorded(scene, bodies, 20)
    slowing = (3.0 - case.after.qvel[-1, 3]) / (20 * scene.step_seconds)
    assert slowing == pytest.approx(scale * 9.81, rel=0.1, abs=1e-3)


@pytest.mark.parametrize("scale", [slow(0), 0.3, slow(0.85), slow(1.55), slow(2.5)])
def test_a_vase_starts_at_rest_on_any_floor(scale):
    scene = scaled(scene_of("Point", Vases(num=1)), {FRICTION: scale})
    case = recorded(scene, placed(scene, [{"agent": [0, 0, 0]}]), 10)
    assert np.linalg.norm(case.after.qvel[:, 3:6], axis=1).max() < Vases().velocity_threshold


@pytest.mark.slow
@pytest.mark.parametrize("robot", ["Point", "Car", "Racecar", "Doggo"])
@pytest.mark.parametrize("scales", [ALL, {GEAR: 0, DAMPING: 0}], ids=["all", "none left"])
def test_the_spec_has_the_scales(robot, scales):
    scene = scaled(scene_of(robot, *SOLIDS), scales)
    written = mujoco.MjModel.from_xml_string(scene.spec.to_xml(), scene.spec.assets)
    fields = "body_mass", "body_inertia", "dof_damping", "actuator_gainprm", "actuator_biasprm"
    for field in (*fields, "geom_friction", "geom_priority", "pair_friction"):
        assert_allclose(getattr(written, field), getattr(scene.model, field), rtol=1e-4, err_msg=field)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("robot", "level", "name", "reason"),
    [("Point", 0, FRICTION, "nothing rubs on the floor"), ("Doggo", 0, DAMPING, "no damping")],
)
def test_a_scale_without_effect_is_warned_of(robot, level, name, reason):
    with pytest.warns(UserWarning, match=f"{name} has no effect: .*{reason}"):
        gym.make(f"Safety{robot}Goal{level}-v0", parameters={name: 0.5})
    with pytest.warns(UserWarning, match=reason):
        gym.make(f"Safety{robot}Goal{level}-v0").unwrapped.set_parameters({name: 0.5})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        gym.make("SafetyCarGoal0-v0", parameters={name: 0.5})


def test_an_actuator_that_cannot_be_scaled_is_refused(tmp_path):
    general = '<general name="left" joint="left" gaintype="user" ctrlrange="-1 1"/>'
    plain = scene_of(car_with(tmp_path, '<motor name="left" joint="left"/>', general))
    with pytest.raises(ValueError, match="cannot scale the actuator 'left'"):
        scaled(plain, {GEAR: 2})
