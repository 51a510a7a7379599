"""Whatever a robot's file says, each engine gives plain MuJoCo's step, or `make` refuses it by name."""

import re
from dataclasses import dataclass

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from safety_tasks.geoms import Geom, Hazards, Pillars, Vases
from safety_tasks.physics import FastEngine
from tests.physics.reference import Reference, take
from tests.support import puck_file, slow_except, started

# A limb with one of everything that a sensor or an actuator can name.
LIMB = """
<camera name="eye" pos="0.1 0 0" xyaxes="0 -1 0 0 0 1" resolution="3 2"/>
<site name="skin" size="0.12"/>
<site name="ray" pos="0 0 0.02" zaxis="1 0.2 0"/>
<body name="arm" pos="0 0 0.12">
  <joint name="hinge" axis="0 1 0" range="-5 5" damping="1e-4" armature="1e-5"/>
  <geom name="arm" type="capsule" fromto="0 0 0 0.08 0 0" size="0.01" density="20"/>
  <site name="wrist" pos="0.08 0 0"/>
  <body name="hand" pos="0.08 0 0.03">
    <joint name="ball" type="ball" damping="1e-4" armature="1e-5"/>
    <geom name="hand" size="0.01" pos="0.01 0 0" density="20"/>
    <site name="finger" pos="0.02 0 0"/>
  </body>
</body>
"""
TENDON = '<tendon><fixed name="cord" range="-0.05 0.05"><joint joint="hinge" coef="1"/></fixed></tendon>'
TOUCH_GRID = '<extension><plugin plugin="mujoco.sensor.touch_grid"/></extension>'
PID = """<extension><plugin plugin="mujoco.pid">
  <instance name="pid"><config key="kp" value="0.001"/><config key="ki" value="0.001"/></instance>
</plugin></extension>"""


def with_limb(end, top=""):
    return {"top": top, "body": LIMB, "end": TENDON + end}


def sensor(element, top=""):
    return with_limb(f"<sensor>{element}</sensor>", top)


def actuator(element, top=""):
    return with_limb(f'<actuator><{element} ctrlrange="0 1"/></actuator>', top)


def option(attribute):
    return {"top": f"<option {attribute}/>"}


def flag(name, value, attributes=""):
    return {"top": f'<option {attributes}><flag {name}="{value}"/></option>'}


def edit(old, new):
    return {"edit": (old, new)}


SENSORS = {
    'site="skin"': "touch",
    'site="wrist"': "accelerometer velocimeter gyro force torque magnetometer",
    'site="ray"': "rangefinder",
    'site="finger" camera="eye"': "camprojection",
    'joint="hinge"': "jointpos jointvel jointactuatorfrc jointlimitpos jointlimitvel jointlimitfrc",
    'tendon="cord"': "tendonpos tendonvel tendonactuatorfrc tendonlimitpos tendonlimitvel tendonlimitfrc",
    'actuator="turn"': "actuatorpos actuatorvel actuatorfrc",
    'joint="ball"': "ballquat ballangvel",
    'objtype="site" objname="finger"': "framepos framequat framexaxis frameyaxis framezaxis "
    "framelinvel frameangvel framelinacc frameangacc",
    'body="arm"': "subtreecom subtreelinvel subtreeangmom",
    'site="skin" objtype="site" objname="finger"': "insidesite",
    'geom1="hand" geom2="shell" cutoff="1"': "distance normal fromto",
    'subtree1="agent" data="found force dist" num="2"': "contact",
    'dim="2"': "user",
    "": "e_potential e_kinetic clock",
}
CASES = {kind: sensor(f"<{kind} {on}/>") for on, kinds in SENSORS.items() for kind in kinds.split()}
CASES |= {
    "rangefinder camera": sensor('<rangefinder camera="eye" data="dist normal"/>'),
    "contact anywhere": sensor('<contact data="found"/>'),
    "subtreecom of the world": sensor('<subtreecom body="world"/>'),
    "subtreelinvel of the world": sensor('<subtreelinvel body="world"/>'),
    "touch on the floor": {
        "world": '<site name="pad" type="box" size="3 3 0.05"/>',
        "end": '<sensor><touch site="pad" cutoff="1"/><force site="pad"/></sensor>',
    },
    "camera on everything": {
        "world": '<camera name="sky" mode="trackcom" pos="0 0 5" resolution="640 480"/>',
        "end": '<sensor><camprojection site="agent" camera="sky"/></sensor>',
    },
    "tactile": sensor(
        '<tactile geom="shell" mesh="pad"/>',
        '<asset><mesh name="pad" builtin="sphere" params="1" scale="0.11 0.11 0.11"/></asset>',
    ),
    "touch_grid": sensor(
        '<plugin plugin="mujoco.sensor.touch_grid" objtype="site" objname="agent">'
        '<config key="size" value="3 3"/><config key="fov" value="180 90"/><config key="gamma" value="0"/>'
        '<config key="nchannel" value="1"/></plugin>',
        TOUCH_GRID,
    ),
    "cutoff": {
        "end": '<sensor><accelerometer name="accelerometer" site="agent"/>'
        '<velocimeter name="velocimeter" site="agent" cutoff="0.3"/></sensor>'
    },
    "nsample": sensor('<jointpos joint="hinge" nsample="3" delay="0.004"/>'),
    # Actuators.
    "motor": actuator('motor tendon="cord" gear="0.001"'),
    "jointinparent": actuator('motor jointinparent="ball" gear="0 0.001 0"'),
    "slidercrank": actuator('motor cranksite="finger" slidersite="agent" cranklength="0.3" gear="0.001"'),
    "position": actuator('position joint="hinge" kp="0.001" timeconst="0.05"'),
    "intvelocity": actuator('intvelocity joint="hinge" kp="0.001" actrange="-1 1"'),
    "damper": actuator('damper joint="hinge" kv="0.0001"'),
    "cylinder": actuator('cylinder joint="hinge" timeconst="0.1" area="0.001"'),
    "muscle": actuator('muscle tendon="cord" force="0.001" lengthrange="-0.1 0.1"'),
    "adhesion": actuator('adhesion body="agent" gain="0.0001"'),
    "pid": actuator('pid joint="hinge" input="pos" kp="0.001" ki="0.001" slewmax="1"'),
    "orientation": actuator('orientation joint="ball" kp="0.001"'),
    "dcmotor": actuator('dcmotor joint="hinge" resistance="1" motorconst="0.001" inductance="0.05"'),
    "user actuator": actuator(
        'general joint="hinge" dyntype="user" gaintype="user" biastype="user" gear="1e-3"'
    ),
    "pid plugin": actuator('plugin joint="hinge" plugin="mujoco.pid" instance="pid" actdim="1"', PID),
    "delay": actuator('motor joint="hinge" gear="0.001" nsample="3" delay="0.004"'),
    "ctrlrange": with_limb('<actuator><motor name="free" joint="hinge"/></actuator>'),
    # What only the robot's free motion could miss.
    "filtered thrust": edit('<motor name="thrust"', '<general dyntype="filter" dynprm="0.1" name="thrust"'),
    "tendon limit": {"end": '<tendon><fixed range="-5 0.2"><joint joint="x" coef="1"/></fixed></tendon>'},
    "far tendon spring": {
        "end": '<tendon><fixed stiffness="0.1" springlength="-5 0.2">'
        '<joint joint="x" coef="1"/></fixed></tendon>'
    },
    "joint limit": edit('name="x"', 'name="x" range="-5 0.2"'),
    "joint force limit": edit('name="x"', 'name="x" actuatorfrcrange="-1 0.01"'),
    "joint friction": edit('name="x"', 'name="x" frictionloss="0.001"'),
    "joint spring": edit('name="x"', 'name="x" stiffness="0.01"'),
    "uneven damping": edit('axis="0 1 0" damping="0.01"', 'axis="0 1 0" damping="0.1"'),
    "armature": edit('name="yaw"', 'name="yaw" armature="0.001"'),
    "thrust along x": edit('site="agent" gear="0.3 0 0 0 0 0"', 'joint="x" gear="0.3"'),
    "equality": {"end": '<equality><joint joint1="x" joint2="y" polycoef="0 3 0 0 0"/></equality>'},
    "on the floor": edit('size="0.099"', 'size="0.1001" friction="0.01"'),
    "geom margin": edit('size="0.099"', 'size="0.04" margin="0.05"'),
    "geom adhesion": edit('size="0.099"', 'size="0.09" gap="0.005" adhesion="0.0001"'),
    "surfacevel": edit('size="0.099"', 'size="0.099" surfacevel="0 0.1 0 0 0 0"'),
    "springyield": edit('name="yaw"', 'name="yaw" stiffness="0.1" springyield="0.01"'),
    "flex": {
        "body": '<flexcomp name="rope" type="grid" dim="1" count="3 1 1" spacing="0.1 0.1 0.1" radius="0.02" '
        'pos="0.25 0 0" mass="0.001" rigid="true"/>'
    },
    # Options.
    **{name: option(f'integrator="{name}"') for name in ("RK4", "implicit", "implicitfast", "discrete")},
    **{name: option(f'solver="{name}"') for name in ("PGS", "CG")},
    "timestep": edit('timestep="0.002"', 'timestep="0.005"'),
    "gravity": option('gravity="0 0 -1.6"'),
    "no gravity": option('gravity="0 0 0"'),
    "sloping gravity": option('gravity="0.5 0 -9.8"'),
    "magnetic": option('magnetic="1 2 3"'),
    "density": option('density="1.2"'),
    "viscosity": option('viscosity="0.01"'),
    "wind": option('wind="0 1 0" density="1.2"'),
    "cone": option('cone="elliptic"'),
    "impratio": option('impratio="10"'),
    "jacobian": option('jacobian="sparse"'),
    "iterations": option('iterations="2" ls_iterations="4" ls_tolerance="0.1"'),
    "noslip": option('noslip_iterations="3" noslip_tolerance="1e-4"'),
    "ccd": option('ccd_iterations="3" ccd_tolerance="1e-2"'),
    "sdf": option('sdf_iterations="3" sdf_initpoints="3"'),
    "mixing": option('solmix="series" fricmix="min"'),
    "actuator group": option('actuatorgroupdisable="0"'),
    "override": flag(
        "override", "enable", 'o_margin="0.0005" o_solref="0.1 1" o_solimp="0.5 0.5 0.01" o_friction="0.1"'
    ),
    "sleep": flag("sleep", "enable", 'sleep_tolerance="1"'),
    "ipc": flag("ipc", "enable", 'integrator="discrete"'),
}
for bits, value in ((mujoco.mjtDisableBit, "disable"), (mujoco.mjtEnableBit, "enable")):
    for bit in [name.partition("_")[2].lower() for name in bits.__members__ if "_" in name]:
        CASES.setdefault(bit if value == "enable" else f"no {bit}", flag(bit, value))
CASES["gravity off"] = flag("gravity", "disable")

ALWAYS_REFUSED = {"nsample", "delay", "ctrlrange", "springyield", "ipc"}
REFUSED_WITH_PILLARS = ALWAYS_REFUSED | {"no constraint", "no contact"}
REFUSED_WITH_VASES = REFUSED_WITH_PILLARS | {"override", "sloping gravity"}
QUICK = {
    "rangefinder", "clock", "e_kinetic", "cutoff", "position", "pid plugin", "tendon limit", "override",
    "wind", "no sensor", "no contact", "delay",
}  # fmt: skip

# The robot drives into a vase and a pillar. The others, and a hazard, are in sight but out of reach.
LAYOUT = {
    "agent": [0, 0, 0.1],
    "goal": [1.4, 0.3],
    "pillars": [[0.8, 0.3], [-1, 1]],
    "hazards": [[-1, -1]],
}
VASES = [[0.55, -0.08, 0.3], [1, -1, 0]]


def assert_steps_as_mujoco(env):
    bodies = env.simulation.worlds.bodies
    reference = Reference(env.simulation.scene)
    assert_allclose(bodies.sensors, reference.refresh(bodies).sensors, atol=1e-6)
    for step in range(60):
        action = np.ones(env.action_space.shape)
        action[1] = 0.2 * np.sin(step / 5)
        before = take(bodies)
        before.ctrl[:] = action
        expected = reference.step(before)
        assert not env.step(action)[4]["diverged"]
        assert_array_equal(bodies.touched, expected.touched)
        for name, tolerance in {"qpos": 1e-7, "qvel": 1e-5, "act": 1e-9, "sensors": 1e-3}.items():
            assert_allclose(getattr(bodies, name), getattr(expected, name), 1e-6, tolerance, err_msg=name)


@pytest.mark.filterwarnings("ignore:.*overruled")
@pytest.mark.parametrize("vases", [0, 2])
@pytest.mark.parametrize("case", slow_except(CASES, QUICK))
def test_a_feature_is_stepped_as_mujoco_steps_it_or_is_refused_by_name(case, vases, physics, tmp_path):
    file = puck_file(tmp_path, **CASES[case])
    mujoco.MjModel.from_xml_path(str(file))
    geoms = [Pillars(num=2), Hazards(num=1), Vases(num=vases)]
    if case in (REFUSED_WITH_VASES if vases else REFUSED_WITH_PILLARS):
        with pytest.raises(ValueError, match=rf"puck\.xml: .*{case.split()[-1]}"):
            gym.make("SafetyGoal0-v0", robot=file, geoms=geoms, physics=physics)
        return
    env = gym.make("SafetyGoal0-v0", robot=file, geoms=geoms, physics=physics).unwrapped
    env.reset(seed=0, options={"layout": LAYOUT | {"vases": VASES[:vases]}})
    assert_steps_as_mujoco(env)


@dataclass(frozen=True, kw_only=True)
class Odd(Geom):
    """A movable box, with more attributes for its joint or its shape."""

    joint: tuple = ()
    shape: tuple = ()

    def build(self, part):
        part.body.pos[2] = 0.1
        part.body.add_joint(type=mujoco.mjtJoint.mjJNT_FREE, **dict(self.joint))
        part.add_box([0.1] * 3, self.rgba, density=0.1, **dict(self.shape))


@pytest.mark.parametrize(
    "geom",
    [
        Odd(num=2, joint=(("stiffness", (0.01, 0, 0)),)),
        Odd(num=2, joint=(("damping", (0.001, 0, 0)), ("frictionloss", 0.001))),
        Odd(num=2, shape=(("surfacevel", (0.1, 0, 0, 0, 0, 0)),)),
    ],
)
def test_so_is_a_feature_of_a_users_geom(geom, physics):
    layout = {"agent": [0, 0, 0], "goal": [-1, -1], "odd": [[0.5, 0.1, 0], [-1, 1, 0]]}
    assert_steps_as_mujoco(started("SafetyGoal0-v0", layout, geoms=[geom], physics=physics).unwrapped)


def test_the_cases_cover_every_sensor_actuator_and_option_that_mujoco_has(tmp_path):
    models = [mujoco.MjModel.from_xml_path(str(puck_file(tmp_path, **case))) for case in CASES.values()]
    enums = {
        "sensor_type": mujoco.mjtSensor,
        "actuator_trntype": mujoco.mjtTrn,
        "actuator_dyntype": mujoco.mjtDyn,
        "actuator_gaintype": mujoco.mjtGain,
        "actuator_biastype": mujoco.mjtBias,
    }
    for field, enum in enums.items():
        tried = {enum(int(value)).name for model in models for value in getattr(model, field)}
        assert set(enum.__members__) - tried <= {"mjTRN_UNDEFINED"}
    assert {model.opt.integrator for model in models} == set(
        map(int, mujoco.mjtIntegrator.__members__.values())
    )
    plain = mujoco.MjOption()
    options = {name for name in dir(plain) if re.match("[a-z]", name)} - {"tolerance"}  # The scene sets that.
    changed = {
        name
        for name in options
        for model in models
        if np.any(getattr(model.opt, name) != getattr(plain, name))
    }
    assert changed == options


@pytest.mark.parametrize(
    ("case", "reduced", "free"),
    [
        ("armature", True, True),
        ("gravity", True, True),
        ("tendon limit", True, False),
        ("clock", True, False),
        ("muscle", True, False),
        ("wind", True, False),
        ("rangefinder", False, False),
        ("speculative", False, False),
    ],
)
def test_each_shortcut_is_taken_where_it_understands_the_robot(case, reduced, free, tmp_path):
    env = gym.make("SafetyGoal1-v0", robot=puck_file(tmp_path, **CASES[case])).unwrapped
    env.reset(seed=0)
    env.step(np.zeros(env.action_space.shape))
    engine = env.simulation.engine
    assert isinstance(engine, FastEngine) == reduced
    assert (reduced and engine._plan.moves_freely.all()) == free
