"""A robot's MJCF, made fit to be the start of a scene."""

from typing import Any

import mujoco
import numpy as np

from safety_tasks._util import checks
from safety_tasks.robots import AGENT, Robot

_COMMON_SENSORS = ("accelerometer", "velocimeter", "gyro", "magnetometer")
# The defaults of a robot's file that would otherwise reach the scene's other shapes and joints.
_SHAPE_KEYS = (
    "type", "size", "pos", "quat", "contype", "conaffinity", "condim", "priority", "friction", "solref",
    "solimp", "margin", "gap", "mass", "density", "material", "meshname", "rgba", "group",
)  # fmt: skip
_JOINT_KEYS = ("type", "pos", "axis", "limited", "range", "damping", "armature", "stiffness", "frictionloss")


def robot_spec(robot: Robot) -> mujoco.MjSpec:
    """The robot alone, with the common sensors, and none of its file's settings left to affect the geoms."""
    spec = mujoco.MjSpec.from_file(str(robot.file))
    dropped = {shape.name for shape in spec.worldbody.geoms}
    if any({pair.geomname1, pair.geomname2} & dropped for pair in spec.pairs):
        raise ValueError("a contact pair names the file's own floor, which is dropped: remove the pair")
    # The scene brings its own floor, light and poses.
    for element in (*spec.worldbody.geoms, *spec.worldbody.lights, *spec.keys):
        spec.delete(element)
    pristine = mujoco.MjSpec()
    for kind, names in (("geom", _SHAPE_KEYS), ("joint", _JOINT_KEYS)):
        for name in names:
            setattr(getattr(spec.default, kind), name, getattr(getattr(pristine.default, kind), name))
    if not spec.compiler.degree:
        _use_degrees(spec)
    for name in _COMMON_SENSORS:
        if spec.site(AGENT) is not None and spec.sensor(name) is None:
            kind = getattr(mujoco.mjtSensor, f"mjSENS_{name.upper()}")
            spec.add_sensor(name=name, type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=AGENT)
    return spec


def _use_degrees(spec: mujoco.MjSpec) -> None:
    for element in (*spec.bodies, *spec.geoms, *spec.sites, *spec.cameras, *spec.frames):
        element.alt.euler = np.degrees(element.alt.euler)
        element.alt.axisangle[3] = np.degrees(element.alt.axisangle[3])
    for joint in spec.joints:
        if int(joint.type) != int(mujoco.mjtJoint.mjJNT_SLIDE):
            joint.range = np.degrees(joint.range)
            joint.ref = np.degrees(joint.ref)
            joint.springref = np.degrees(joint.springref)
    spec.compiler.degree = True


def robot_model(robot: Robot) -> mujoco.MjModel:
    """The robot compiled alone, once it is known to be one that the simulation can place and read."""
    try:
        model = robot_spec(robot).compile()
        _check(robot, model)
    except ValueError as error:
        raise ValueError(f"{robot.file}: {' '.join(str(error).split())}") from None
    return model


def _check(robot: Robot, model: Any) -> None:
    tops = [model.body(body).name for body in range(1, model.nbody) if not model.body_parentid[body]]
    if tops != [AGENT]:
        raise ValueError(f"a robot must have one top-level body, named {AGENT!r}; found {tops}")
    site = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_SITE, AGENT)
    if site < 0 or not model.site_bodyid[site]:
        raise ValueError(f"a robot must have a site named {AGENT!r} on its body, for its sensors")
    kinds = [mujoco.mjtJoint(int(kind)).name for kind in model.jnt_type]
    planar = (
        kinds[: model.body_jntnum[1]] == ["mjJNT_SLIDE", "mjJNT_SLIDE", "mjJNT_HINGE"]
        and np.array_equal(model.jnt_axis[:3], np.eye(3))
        and not (model.jnt_pos[:3].any() or model.qpos0[:3].any())
    )
    displaced = model.body_pos[1, :2].any() or model.body_quat[1, 1:].any()
    if displaced or not (planar or kinds[:1] == ["mjJNT_FREE"]):
        raise ValueError(
            f"the body {AGENT!r} must stand unturned above the origin, with a free joint, "
            "or with slides along x and y and a hinge about z"
        )
    if not ((model.geom_contype | model.geom_conaffinity) & 1).any():
        raise ValueError("no geom of the robot would touch the floor or an object: give one an odd contype")
    if not model.nu:
        raise ValueError("a robot must have at least one actuator")
    for index in range(model.nu):
        if not model.actuator_ctrllimited[index] or model.actuator_actnum[index]:
            name = model.actuator(index).name or index
            raise ValueError(f"the actuator {name!r} must have a ctrlrange, and no dynamics")
    if model.nhistory or model.npluginstate:
        raise ValueError("a robot may not have delays or plugins that keep state")
    inner = range(model.body_jntnum[1], model.njnt)
    simple = [model.joint(joint).name for joint in inner if kinds[joint] in ("mjJNT_HINGE", "mjJNT_SLIDE")]
    for joint in robot.start_joints:
        if joint not in simple:
            raise ValueError(checks.unknown("joint in start_joints", joint, simple))


def sensor_order(model: mujoco.MjModel) -> list[int]:
    """The common sensors, then the robot's own in the order of its file."""
    common = [model.sensor(name).id for name in _COMMON_SENSORS]
    return common + [sensor for sensor in range(model.nsensor) if sensor not in common]
