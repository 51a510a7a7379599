"""Which models the direct solver understands, and reading their bodies, motors and sensors."""

import math

import mujoco
import numpy as np

from safety_tasks._util import Array
from safety_tasks._util.lanes import record
from safety_tasks.physics.algebra import offset
from safety_tasks.physics.direct import model as tables
from safety_tasks.physics.direct.contact_tables import contacts_are_understood, read_contacts, read_tethers
from safety_tasks.physics.direct.model import (
    BALL,
    HINGE,
    SITE_SENSORS,
    SLIDE,
    Links,
    Model,
    number_dofs,
)
from safety_tasks.scene import features, mjcf
from safety_tasks.scene.parts import is_free

MOST_DOFS = 36
"""The solver's matrices are dense, so MuJoCo is better at larger models."""

_JOINTS = {"mjJNT_SLIDE": SLIDE, "mjJNT_HINGE": HINGE, "mjJNT_BALL": BALL}
_JOINT_SENSORS = {
    "mjSENS_JOINTPOS": tables.POSITION,
    "mjSENS_BALLQUAT": tables.POSITION,
    "mjSENS_JOINTVEL": tables.VELOCITY,
    "mjSENS_BALLANGVEL": tables.VELOCITY,
}
_UNDERSTOOD = (
    "opt.timestep", "opt.tolerance", "opt.impratio", "opt.jacobian", "opt.gravity", "opt.magnetic",
    "mjINT_EULER", "mjDSBL_NATIVECCD", "mjDSBL_MULTICCD", "nmocap", "ngravcomp", "neq", "nemax",
    "body_pos", "body_quat", "body_ipos", "body_iquat", "body_mass", "body_subtreemass", "body_inertia",
    "body_gravcomp", "body_contype", "body_conaffinity",
    "mjJNT_FREE", *_JOINTS, "jnt_axis", "dof_damping", "dof_armature", "dof_M0", "dof_length",
    "mjGEOM_SPHERE", "mjGEOM_CAPSULE", "mjGEOM_ELLIPSOID", "mjGEOM_CYLINDER", "mjGEOM_BOX", "mjGEOM_MESH",
    "geom_size", "geom_pos", "geom_quat", "geom_aabb", "geom_rbound", "geom_contype", "geom_conaffinity",
    "geom_condim", "geom_priority", "geom_friction", "geom_solref", "geom_solimp",
    "mjTRN_SITE", "mjTRN_JOINT", "mjDYN_NONE", "mjGAIN_FIXED", "mjBIAS_NONE", "mjBIAS_AFFINE",
    "actuator_gainprm[0]", "actuator_biasprm[2]", "actuator_gear", "actuator_acc0", "actuator_ctrlspec",
    "actuator_ctrllimited", "actuator_ctrlrange", "actuator_forcelimited", "actuator_forcerange",
    *SITE_SENSORS, *_JOINT_SENSORS, "sensor_needstage", "sensor_noise", "sensor_dim", "sensor_datatype",
    "sensor_objtype", "mjSENS_CONTACT", "sensor_reftype", "sensor_intprm[0]", "sensor_intprm[2]",
)  # fmt: skip
_ROBOT = 1
_UNLIMITED = (-math.inf, math.inf)


def understands(model: mujoco.MjModel) -> bool:
    """Whether a reduced model has nothing in it but what the solver's kernels do."""
    if model.nv > MOST_DOFS:
        return False
    found = features.of_options(model) | features.of_counts(model)
    found |= features.of_bodies(model, model.body_rootid > 0)
    found |= features.of_actuators(model) | features.of_sensors(model)
    if features.beyond(found, _UNDERSTOOD):
        return False
    only_tethers = all(_is_tether(model, equality) for equality in range(model.neq))
    plain_motors = all(_is_plain_motor(model, actuator) for actuator in range(model.nu))
    return only_tethers and plain_motors and contacts_are_understood(model)


def read_model(model: mujoco.MjModel) -> Model:
    """The constants of a model that the solver `understands`."""
    links = Links(model)
    bodies, joints = _read_bodies(model, links)
    shapes, pairs, contact_groups = read_contacts(model, links)
    fields = record(gravity=(float, 3), magnetic=(float, 3))
    sensors = _read_sensors(model, joints)
    return Model(
        timestep=float(model.opt.timestep),
        impratio=float(model.opt.impratio),
        has_armature=bool(model.dof_armature[_dofs_of_robot(model)].any()),
        nv=int(model.nv),
        first_contact_sensor=int(sensors["size"].sum()),
        bodies=bodies,
        joints=joints,
        triples=_read_triples(model),
        links=np.array(links.rows, tables.LINK),
        motors=np.array([_read_motor(model, actuator) for actuator in range(model.nu)], tables.MOTOR),
        sensors=sensors,
        shapes=shapes,
        pairs=pairs,
        contact_groups=contact_groups,
        tethers=read_tethers(model),
        fields=np.array([(model.opt.gravity, model.opt.magnetic)], fields),
    )


def _dofs_of_robot(model: mujoco.MjModel) -> Array:
    return model.body_rootid[model.dof_bodyid] == _ROBOT


def _is_tether(model: mujoco.MjModel, equality: int) -> bool:
    names = {mjcf.tether_name(model.body(body).name) for body in range(2, model.nbody)}
    return model.equality(equality).name in names


def _is_plain_motor(model: mujoco.MjModel, actuator: int) -> bool:
    """Whether it drives a slide or a hinge, or else a site with no second site to refer to."""
    target, reference = model.actuator_trnid[actuator]
    if model.actuator_trntype[actuator] == int(mujoco.mjtTrn.mjTRN_SITE):
        return reference < 0
    return mujoco.mjtJoint(model.jnt_type[target]).name in ("mjJNT_SLIDE", "mjJNT_HINGE")


def _read_bodies(model: mujoco.MjModel, links: Links) -> tuple[Array, Array]:
    bodies = np.zeros(model.nbody, tables.BODY).view(np.recarray)
    joints: list[tuple] = []
    for index, body in enumerate(bodies):
        body.parent = model.body_parentid[index]
        body.mocap = model.body_mocapid[index]
        body.is_robot = model.body_rootid[index] == _ROBOT
        body.offset = offset(model.body_pos[index], model.body_quat[index])
        if is_free(model, index):  # Its qpos is its pose in the world.
            body.offset = np.zeros(3), np.eye(3)
        body.inertial = offset(model.body_ipos[index], model.body_iquat[index])
        body.mass = model.body_mass[index]
        body.inertia = model.body_inertia[index]
        body.gravity = model.opt.gravity * (1 - model.body_gravcomp[index])
        body.links = links.add(0, index)
        first_joint = len(joints)
        for joint in np.flatnonzero(model.jnt_bodyid == index).tolist():
            joints += _read_joint(model, joint)
        body.joints = first_joint, len(joints) - first_joint
    return bodies.view(np.ndarray), np.array(joints, tables.JOINT)


def _read_joint(model: mujoco.MjModel, joint: int) -> list[tuple]:
    qpos, qvel = model.jnt_qposadr[joint], model.jnt_dofadr[joint]
    dof = number_dofs(model)[qvel]
    name = mujoco.mjtJoint(model.jnt_type[joint]).name
    if name == "mjJNT_FREE":
        slides = [(SLIDE, qpos + i, qvel + i, dof + i, axis, 0) for i, axis in enumerate(np.eye(3))]
        return [*slides, (BALL, qpos + 3, qvel + 3, dof + 3, 0, 0)]
    return [(_JOINTS[name], qpos, qvel, dof, model.jnt_axis[joint], model.qpos0[qpos])]


def _read_triples(model: mujoco.MjModel) -> Array:
    numbers = number_dofs(model)
    triples = np.zeros(numbers[-1] // 3 + 1, tables.TRIPLE)
    triples["armature"] = 1  # So that a spare dof has an equation to solve.
    triples["armature"].flat[numbers] = model.dof_armature
    triples["damping"].flat[numbers] = model.dof_damping
    triples["is_robot"][np.array(numbers)[_dofs_of_robot(model)] // 3] = True
    return triples


def _read_motor(model: mujoco.MjModel, index: int) -> tuple:
    actuator = model.actuator(index)
    target = actuator.trnid[0]
    if actuator.trntype[0] == int(mujoco.mjtTrn.mjTRN_SITE):
        position, rotation = offset(model.site_pos[target], model.site_quat[target])
        force = rotation @ actuator.gear[:3]
        torque = rotation @ actuator.gear[3:] + np.cross(position, force)
        transmission = -1, model.site_bodyid[target], np.append(force, torque)
    else:
        triple, place = divmod(number_dofs(model)[model.jnt_dofadr[target]], 3)
        transmission = triple, 0, actuator.gear[0] * np.eye(6)[place]
    has_bias = actuator.biastype[0] != int(mujoco.mjtBias.mjBIAS_NONE)
    return (
        *transmission,
        actuator.gainprm[0],
        actuator.biasprm[2] if has_bias else 0.0,
        actuator.ctrlrange if actuator.ctrllimited[0] else _UNLIMITED,
        actuator.forcerange if actuator.forcelimited[0] else _UNLIMITED,
    )


def _read_sensors(model: mujoco.MjModel, joints: Array) -> Array:
    """All but the contact sensors, which the pairs of shapes know."""
    rows: list[tuple] = []
    for index in range(model.nsensor):
        name = mujoco.mjtSensor(model.sensor_type[index]).name
        columns = model.sensor_adr[index], model.sensor_dim[index]
        target = model.sensor_objid[index]
        if name in SITE_SENSORS:
            site = offset(model.site_pos[target], model.site_quat[target])
            rows.append((SITE_SENSORS.index(name), *columns, model.site_bodyid[target], site, -1))
        elif name in _JOINT_SENSORS:
            joint = joints["qvel"].tolist().index(model.jnt_dofadr[target])
            rows.append((_JOINT_SENSORS[name], *columns, -1, (0, 0), joint))
    return np.array(rows, tables.SENSOR)
