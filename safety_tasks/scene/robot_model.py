"""A robot's MJCF, made fit to be the start of a scene."""

import contextlib
import functools
import math
import warnings
from collections.abc import Container, Iterator, Sequence
from typing import Any, NamedTuple
from xml.etree import ElementTree

import mujoco
import numpy as np

from safety_tasks._util import Array, checks, yaw_quaternion
from safety_tasks.robots import AGENT, Robot
from safety_tasks.scene import robot_settings
from safety_tasks.scene.robot_checks import check_robot
from safety_tasks.scene.robot_file import RobotFile, exact_xml

FLOOR = "floor"
_FLOOR_RGBA = (0.9, 0.88, 0.81, 1)
_COMMON_SENSORS = ("accelerometer", "velocimeter", "gyro", "magnetometer")
_GEOM = mujoco.mjtObj.mjOBJ_GEOM
_FREE = int(mujoco.mjtJoint.mjJNT_FREE)


class Start(NamedTuple):
    """The state of a keyframe, as it would be at the origin with a yaw of 0. The fields are MuJoCo's."""

    qpos: Array
    qvel: Array
    act: Array
    ctrl: Array


class RobotModel:
    """The robot alone on the floor, with the common sensors, and none of its file's settings left over."""

    def __init__(self, robot: Robot, file: RobotFile | None = None) -> None:
        """Read the robot's file, unless it is given as read before.

        Raises:
            ValueError: If the simulation could not place, drive or read the robot. It names the file.
        """
        with naming_the_file(robot):
            self.file = file or RobotFile(robot.file)
            spec = self.file.new_spec()
            root = _root_body(spec, robot.root_body)
            for joint in root.joints:
                joint.align = False  # Or the robot's frame would be that of its inertia.
            robot_settings.reset_compiler(spec, spec.compile())
            _set_engine(spec, robot)
            robot_settings.prepare_gravity(spec, root)
            _replace_surroundings(spec, root)
            written = spec.compile()
            key = _keyframe(written, robot.keyframe)
            for element in spec.keys:
                spec.delete(element)
            if robot.root_body and not root.joints:  # Its author has left it to the user to attach it.
                root.add_freejoint()
            spec, tilt = _stood_upright(spec, root, written.body(root.name).quat)
            _add_common_sensors(spec)
            self.model = spec.compile()
            check_robot(robot, self.model)
        self._spec = spec
        self.root: str = self.model.body(1).name
        """The name of the top-level body."""
        self.start = None if key is None else _start(self.model, written.key(key), tilt)
        """None if it starts at rest, in the pose of its bodies."""

    def new_spec(self, *, looks: bool = True) -> mujoco.MjSpec:
        """A copy to build a scene on. Without its `looks`, it lacks what only pictures and rays see."""
        return (self._spec if looks else self._without_looks).copy()

    @functools.cached_property
    def _without_looks(self) -> mujoco.MjSpec:
        """A real robot's meshes take most of the memory of each model, and of the time to compile it."""
        spec = self._spec.copy()
        for skin in spec.skins:
            spec.delete(skin)
        if spec.assets:
            spec.discard_visual()
        return spec


@contextlib.contextmanager
def naming_the_file(robot: Robot) -> Iterator[None]:
    """Put the robot's file at the start of a ValueError's message."""
    try:
        yield
    except (ValueError, OSError) as error:
        raise ValueError(f"{robot.file}: {' '.join(str(error).split())}") from None


def sensor_order(model: mujoco.MjModel) -> list[int]:
    """The common sensors, then the robot's own in the order of its file."""
    common = [model.sensor(name).id for name in _COMMON_SENSORS]
    return common + [sensor for sensor in range(model.nsensor) if sensor not in common]


def redirect_to_floor(spec: mujoco.MjSpec, shapes: Container[str]) -> None:
    """Make the contact pairs and the sensors that name one of these shapes name the floor."""
    references = [(pair, field) for pair in spec.pairs for field in ("geomname1", "geomname2")]
    references += [(sensor, "objname") for sensor in spec.sensors if sensor.objtype == _GEOM]
    references += [(sensor, "refname") for sensor in spec.sensors if sensor.reftype == _GEOM]
    for element, field in references:
        if getattr(element, field) in shapes:
            setattr(element, field, FLOOR)


def drop_bodies(spec: mujoco.MjSpec, roots: Sequence[mujoco.MjsBody]) -> None:
    """Delete bodies, and the cameras that follow them, which MuJoCo would leave behind."""
    names = {body.name for root in roots for body in (root, *root.find_all(mujoco.mjtObj.mjOBJ_BODY))} - {""}
    cameras = [camera for camera in spec.cameras if camera.targetbody in names]
    for element in (*cameras, *roots):
        spec.delete(element)


def _root_body(spec: mujoco.MjSpec, name: str | None) -> mujoco.MjsBody:
    tops = spec.worldbody.bodies
    names = [body.name for body in tops]
    if name is None and len(tops) != 1:
        raise ValueError(f"the top-level bodies are {names}: say which is the robot, as a Robot's root_body")
    if name is not None and name not in names:
        raise ValueError(checks.unknown("top-level body", name, names))
    root = tops[0 if name is None else names.index(name)]
    root.name = root.name or AGENT
    return root


def _set_engine(spec: mujoco.MjSpec, robot: Robot) -> None:
    option = spec.option
    # These three settings make today's engine collide and converge as the one behind the published scores.
    option.tolerance = 1e-12
    option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_NATIVECCD)
    option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_MULTICCD)
    option.enableflags &= ~int(mujoco.mjtEnableBit.mjENBL_SLEEP)
    if option.disableflags & int(mujoco.mjtDisableBit.mjDSBL_SENSOR):
        option.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_SENSOR)
        message = f'{robot.file}: <flag sensor="disable"/> is overruled, since costs are read from sensors'
        warnings.warn(message, stacklevel=2)


def _replace_surroundings(spec: mujoco.MjSpec, root: mujoco.MjsBody) -> None:
    """Drop the file's other bodies, floor, walls, lights and sky, and add the scene's floor."""
    world = spec.worldbody
    planes = {shape.name for shape in world.geoms if int(shape.type) == int(mujoco.mjtGeom.mjGEOM_PLANE)}
    others = [body for body in world.bodies if body.name != root.name]
    skies = [texture for texture in spec.textures if texture.type == mujoco.mjtTexture.mjTEXTURE_SKYBOX]
    dropped = [*world.geoms, *spec.lights, *skies]
    for shape in world.geoms:
        shape.name = "" if shape.name == FLOOR else shape.name
    spec.default.geom.condim = 6
    # The robots weigh grams: at MuJoCo's usual density they could push nothing.
    spec.default.geom.density = 0.001
    world.add_geom(name=FLOOR, type=mujoco.mjtGeom.mjGEOM_PLANE, size=[1, 1, 0.1], rgba=_FLOOR_RGBA)
    redirect_to_floor(spec, planes - {""})
    for element in dropped:
        spec.delete(element)
    drop_bodies(spec, others)


def _keyframe(model: mujoco.MjModel, wanted: str | bool) -> int | None:
    names = [model.key(key).name for key in range(model.nkey)]
    if isinstance(wanted, str):
        if wanted not in names:
            raise ValueError(checks.unknown("keyframe", wanted, names))
        return names.index(wanted)
    if not (wanted and names):
        return None
    return names.index("home") if "home" in names else 0


def _stood_upright(spec: mujoco.MjSpec, root: mujoco.MjsBody, rest: Array) -> tuple[mujoco.MjSpec, Array]:
    """The robot with a top-level body that is unturned above the origin, and how the root leans in that.

    Args:
        spec: It may be changed.
        root: The file's own top-level body.
        rest: Its quaternion in the file.
    """
    tilt, _ = _without_yaw(rest)
    root.pos[:2] = 0
    root.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
    root.quat = [1, 0, 0, 0]
    if np.allclose(tilt[1:], 0, atol=1e-9):
        return spec, root.quat.copy()
    if [int(joint.type) for joint in root.joints] != [_FREE]:
        raise ValueError(f"the body {root.name!r} is tilted, and so must have a free joint")
    root.quat = tilt
    return _with_upright_parent(spec), tilt


def _with_upright_parent(spec: mujoco.MjSpec) -> mujoco.MjSpec:
    """Move the root's free joint to a new, massless parent: lidars turn with that. A spec cannot do so."""
    document = ElementTree.fromstring(exact_xml(spec))
    (world,) = document.findall("worldbody")
    (root,) = world.findall("body")
    (joint,) = root.findall("freejoint") + root.findall("joint")
    parent = ElementTree.SubElement(world, "body", name=f"{root.get('name')} upright")
    for attribute in {"pos", "childclass"} & root.attrib.keys():
        parent.set(attribute, root.attrib.pop(attribute))
    world.remove(root)
    root.remove(joint)
    parent.extend([joint, root])
    return mujoco.MjSpec.from_string(ElementTree.tostring(document, "unicode"), assets=dict(spec.assets))


def _add_common_sensors(spec: mujoco.MjSpec) -> None:
    if spec.site(AGENT) is None:
        spec.worldbody.bodies[0].add_site(name=AGENT, rgba=[0, 0, 0, 0])
    for name in _COMMON_SENSORS:
        if spec.sensor(name) is None:
            kind = getattr(mujoco.mjtSensor, f"mjSENS_{name.upper()}")
            spec.add_sensor(name=name, type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=AGENT)


def _start(model: mujoco.MjModel, key: Any, tilt: Array) -> Start:
    """A keyframe of the file, whose root leans by `tilt` in the model's top-level body."""
    qpos = model.qpos0.copy()
    qvel = np.zeros(model.nv)
    # The keyframe lacks a free joint that the file did not have.
    qpos[model.nq - len(key.qpos) :] = key.qpos
    qvel[model.nv - len(key.qvel) :] = key.qvel
    if int(model.jnt_type[0]) == _FREE:
        if len(key.qpos) == model.nq:
            mujoco.mju_mulQuat(
                qpos[3:7], key.qpos[3:7] / np.linalg.norm(key.qpos[3:7]), tilt * (1, -1, -1, -1)
            )
            mujoco.mju_rotVecQuat(qvel[3:6], key.qvel[3:6], tilt)
        qpos[3:7], yaw = _without_yaw(qpos[3:7])
    else:
        qpos[2], yaw = 0.0, qpos[2]
    qpos[:2] = 0
    mujoco.mju_rotVecQuat(qvel[:3], qvel[:3].copy(), yaw_quaternion(np.array(-yaw)))
    return Start(qpos, qvel, key.act.copy(), key.ctrl.copy())


def _without_yaw(quaternion: Array) -> tuple[Array, float]:
    """A turn, less the turn about z that its x axis shows; and that yaw."""
    w, x, y, z = quaternion
    yaw = math.atan2(2 * (x * y + w * z), 1 - 2 * (y * y + z * z))
    rest = np.zeros(4)
    mujoco.mju_mulQuat(rest, yaw_quaternion(np.array(-yaw)), quaternion)
    return rest, yaw
