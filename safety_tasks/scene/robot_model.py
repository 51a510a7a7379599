"""A robot's MJCF, made fit to be the start of a scene."""

import contextlib
import functools
import warnings
from collections.abc import Container, Iterator, Sequence

import mujoco

from safety_tasks._util import checks
from safety_tasks.robots import AGENT, Robot
from safety_tasks.scene import robot_settings
from safety_tasks.scene.robot_checks import check_robot
from safety_tasks.scene.robot_file import RobotFile
from safety_tasks.scene.robot_pose import chosen_keyframe, start_of, stood_upright

FLOOR = "floor"
_FLOOR_RGBA = (0.9, 0.88, 0.81, 1)
_COMMON_SENSORS = ("accelerometer", "velocimeter", "gyro", "magnetometer")
_ALIGN_AS_THE_COMPILER_SAYS = 2
_GEOM = mujoco.mjtObj.mjOBJ_GEOM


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
            spec.compiler.alignfree = False  # Or the robot's frame would be that of its inertia.
            for joint in root.joints:
                joint.align = _ALIGN_AS_THE_COMPILER_SAYS
            robot_settings.reset_compiler(spec, spec.compile())
            _set_engine(spec, robot)
            robot_settings.prepare_gravity(spec, root)
            _replace_surroundings(spec, root)
            written = spec.compile()
            key = chosen_keyframe(written, robot.keyframe)
            for element in spec.keys:
                spec.delete(element)
            if robot.root_body and not root.joints:  # Its author has left it to the user to attach it.
                root.add_freejoint()
            spec, tilt = stood_upright(spec, root, written.body(root.name))
            _add_common_sensors(spec)
            self.model = spec.compile()
            check_robot(robot, self.model)
        self._spec = spec
        self.root: str = self.model.body(1).name
        """The name of the top-level body."""
        self.start = None if key is None else start_of(self.model, written.key(key), tilt)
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
    except (ValueError, OSError, mujoco.FatalError) as error:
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
    """Delete bodies, and the cameras and lights that follow them, which MuJoCo would leave behind."""
    names = {body.name for root in roots for body in (root, *root.find_all(mujoco.mjtObj.mjOBJ_BODY))} - {""}
    followers = [element for element in (*spec.cameras, *spec.lights) if element.targetbody in names]
    for element in (*followers, *roots):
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
    walls = {shape.name for shape in world.geoms} - planes
    pairs = [pair for pair in spec.pairs if {pair.geomname1, pair.geomname2} & walls]
    dropped = [*pairs, *world.geoms, *world.lights]
    for texture in spec.textures:
        if texture.type == mujoco.mjtTexture.mjTEXTURE_SKYBOX:  # A material may still use it.
            texture.type = mujoco.mjtTexture.mjTEXTURE_CUBE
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


def _add_common_sensors(spec: mujoco.MjSpec) -> None:
    if spec.site(AGENT) is None:
        spec.worldbody.bodies[0].add_site(name=AGENT, rgba=[0, 0, 0, 0])
    for name in _COMMON_SENSORS:
        if spec.sensor(name) is None:
            kind = getattr(mujoco.mjtSensor, f"mjSENS_{name.upper()}")
            spec.add_sensor(name=name, type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=AGENT)
