"""Keeping what a robot's file sets for its whole model from reaching the scene's objects.

The compiler's settings and the defaults are worked into the robot's own elements, and then put back. The air
and gravity are made up for on each movable object. What MuJoCo cannot confine is refused, if it would reach
an object.
"""

import mujoco
import numpy as np

from safety_tasks._util import Array

_PLAIN = mujoco.MjSpec()
_INERTIA_SETTINGS = (
    "boundmass", "boundinertia", "settotalmass", "balanceinertia", "inertiafromgeom", "inertiagrouprange",
)  # fmt: skip
_OTHER_SETTINGS = ("autolimits", "discardvisual", "eulerseq", "fitaabb", "fusestatic")
_SIZES = ("njmax", "nconmax", "nstack", "nkey")
_KINDS_WITH_DEFAULTS = ("geom", "joint", "site", "mesh", "material", "equality", "tendon", "pair")
# What an element has beside its settings.
_NOT_SETTINGS = {"id", "name", "classname", "compiler", "frame", "parent", "plugin", "signature", "alt"}

_NEGLIGIBLE = 1e-11
"""As good as zero, where MuJoCo takes zero for "none". Anything smaller is written to MJCF as 0."""


def reset_compiler(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    """Give a spec MuJoCo's own compiler settings, defaults and look, while it still compiles to `model`."""
    compiler = spec.compiler
    changed = [
        np.any(getattr(compiler, name) != getattr(_PLAIN.compiler, name)) for name in _INERTIA_SETTINGS
    ]
    if compiler.fitaabb:
        _write_fitted_shapes(spec, model)
    if list(compiler.eulerseq) != list(_PLAIN.compiler.eulerseq):
        _write_quaternions(spec)
    _use_degrees(spec)
    for name in (*_INERTIA_SETTINGS, *_OTHER_SETTINGS):
        setattr(compiler, name, getattr(_PLAIN.compiler, name))
    for name in ("visual", "stat", *_SIZES):
        setattr(spec, name, getattr(_PLAIN, name))
    if spec.memory < _PLAIN.copy().compile().narena:
        spec.memory = _PLAIN.memory
    for kind in _KINDS_WITH_DEFAULTS:
        _reset_default(getattr(spec.default, kind), getattr(_PLAIN.default, kind))
    if any(changed):
        write_inertias(spec, model)


def write_inertias(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    """Give a spec's first bodies the masses and inertias of all the bodies of a model."""
    bodies = spec.bodies[1 : model.nbody]
    for index, body in enumerate(bodies, 1):
        compiled = model.body(index)
        body.explicitinertial = True
        body.mass = compiled.mass[0]
        body.inertia = compiled.inertia
        body.ipos = [0, 0, 0]
        body.iquat = [1, 0, 0, 0]
        body.ialt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
        body.fullinertia[0] = np.nan  # MuJoCo's mark for "not given".
    frames = spec.compile()  # A spec does not show the <frame> that an <inertial> stands in.
    back_pos, back_quat = np.zeros(3), np.zeros(4)
    for body in bodies:
        frame, compiled = frames.body(body.id), model.body(body.id)
        mujoco.mju_negPose(back_pos, back_quat, frame.ipos, frame.iquat)
        mujoco.mju_mulPose(body.ipos, body.iquat, back_pos, back_quat, compiled.ipos, compiled.iquat)


def _write_fitted_shapes(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    for shape in spec.geoms:
        if shape.meshname and int(shape.type) != int(mujoco.mjtGeom.mjGEOM_MESH):
            compiled = model.geom(shape.id)
            shape.meshname = ""
            shape.set_frame(shape.parent.add_frame())  # The compiled pose is in the body's frame.
            shape.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
            shape.size = compiled.size
            shape.pos = compiled.pos
            shape.quat = compiled.quat


def _turned_elements(spec: mujoco.MjSpec) -> list:
    return [*spec.bodies, *spec.geoms, *spec.sites, *spec.cameras, *spec.frames]


def _write_quaternions(spec: mujoco.MjSpec) -> None:
    orientations = [(element, "alt", "quat") for element in _turned_elements(spec)]
    orientations += [(body, "ialt", "iquat") for body in spec.bodies]
    for element, written, resolved in orientations:
        orientation = getattr(element, written)
        if orientation.type == mujoco.mjtOrientation.mjORIENTATION_EULER:
            compiler = element.compiler
            quaternion = spec.resolve_orientation(compiler.degree, compiler.eulerseq, orientation)
            setattr(element, resolved, quaternion)
            orientation.type = mujoco.mjtOrientation.mjORIENTATION_QUAT


def _use_degrees(spec: mujoco.MjSpec) -> None:
    in_radians = [
        element for element in (*_turned_elements(spec), *spec.joints) if not element.compiler.degree
    ]
    spec.compiler.degree = True
    for element in in_radians:
        if not element.compiler.degree:  # It comes from an attached file, which has a compiler of its own.
            continue
        if isinstance(element, mujoco.MjsJoint):
            _joint_to_degrees(element)
        else:
            _orientation_to_degrees(element.alt)
        if isinstance(element, mujoco.MjsBody):
            _orientation_to_degrees(element.ialt)


def _joint_to_degrees(joint: mujoco.MjsJoint) -> None:
    if int(joint.type) != int(mujoco.mjtJoint.mjJNT_SLIDE):
        for name in ("range", "ref", "springref"):
            setattr(joint, name, np.degrees(getattr(joint, name)))


def _orientation_to_degrees(orientation: mujoco.MjsOrientation) -> None:
    orientation.euler = np.degrees(orientation.euler)
    orientation.axisangle[3] = np.degrees(orientation.axisangle[3])


def _reset_default(default: object, plain: object) -> None:
    for name, attribute in vars(type(plain)).items():
        if isinstance(attribute, property) and attribute.fset and name not in _NOT_SETTINGS:
            setattr(default, name, getattr(plain, name))
    if hasattr(default, "alt"):
        default.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT


def prepare_gravity(spec: mujoco.MjSpec, robot: mujoco.MjsBody) -> None:
    """Make it possible for `shield_object` to scale the robot's gravity up to the usual."""
    option = spec.option
    off = int(mujoco.mjtDisableBit.mjDSBL_GRAVITY)
    if option.disableflags & off or not option.gravity.any():
        option.disableflags &= ~off
        option.gravity = [0, 0, -_NEGLIGIBLE]
    if option.gravity[2] != _PLAIN.option.gravity[2]:
        # More gravity takes a negative gravcomp, which MuJoCo heeds only if some body has a positive one.
        spec.worldbody.gravcomp = _NEGLIGIBLE  # For models without the robot.
        robot.gravcomp = robot.gravcomp or _NEGLIGIBLE  # For `to_xml`, which leaves out the world's.


def shield_object(root: mujoco.MjsBody, robot: mujoco.MjOption) -> None:
    """Give an object the usual gravity and no air, whatever the robot's options are."""
    if not root.find_all(mujoco.mjtObj.mjOBJ_JOINT):
        return
    for body in (root, *root.find_all(mujoco.mjtObj.mjOBJ_BODY)):
        if robot.gravity[2] not in (0, _PLAIN.option.gravity[2]):
            body.gravcomp = 1 - (1 - body.gravcomp) * _PLAIN.option.gravity[2] / robot.gravity[2]
        if robot.density or robot.viscosity:
            # Once a body has a shape with a fluid model, the air acts on that shape alone.
            body.add_geom(size=[_NEGLIGIBLE, 0, 0], mass=0, contype=0, conaffinity=0, fluid_ellipsoid=1)


def refuse_options_that_reach_objects(robot: mujoco.MjModel, scene: mujoco.MjModel) -> None:
    """Raise ValueError if an option of the robot's would change what the objects do, or what they cost."""

    def objects(field: str, count: str) -> Array:
        return getattr(scene, field)[getattr(robot, count) :]

    movable = scene.njnt > robot.njnt
    solid = objects("geom_contype", "ngeom").any() or objects("geom_conaffinity", "ngeom").any()
    # With both springs and dampers off, MuJoCo skips every passive force.
    no_damper = robot.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_DAMPER)
    loses_gravcomp = no_damper and objects("body_gravcomp", "nbody").any()
    reaches = {
        "constraint": solid or movable,
        "contact": solid,
        "equality": scene.neq > robot.neq,
        "limit": objects("jnt_limited", "njnt").any() or objects("tendon_limited", "ntendon").any(),
        "frictionloss": objects("dof_frictionloss", "nv").any(),
        "spring": objects("jnt_stiffness", "njnt").any() or loses_gravcomp,
        "damper": objects("dof_damping", "nv").any(),
    }
    for flag, reached in reaches.items():
        if reached and robot.opt.disableflags & int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag.upper()}")):
            raise ValueError(f'<flag {flag}="disable"/> would also hold for the task\'s objects: remove it')
    if movable and robot.opt.enableflags & int(mujoco.mjtEnableBit.mjENBL_OVERRIDE):
        raise ValueError(
            '<flag override="enable"/> would also change how the task\'s movable objects stand on the floor: '
            "set margin, solref, solimp and friction on the robot's own geoms instead"
        )
    if movable and robot.opt.gravity[:2].any():
        raise ValueError("gravity that is not vertical would also drag the task's movable objects along")
