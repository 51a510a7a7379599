"""Whether a scene can be taken apart: its objects are rigid bodies that matter by contact alone.

Then a step needs only the objects that can be touched, and an untouched one does the same wherever it stands.
These lists are all that is known to leave that true.
"""

import mujoco
import numpy as np

from safety_tasks.scene import features
from safety_tasks.scene.parts import is_free
from safety_tasks.scene.slots import Slots

RIGID_BODY = (
    "body_pos", "body_quat", "body_ipos", "body_iquat", "body_mass", "body_subtreemass", "body_inertia",
    "body_gravcomp", "body_contype", "body_conaffinity", "body_margin", "dof_M0", "dof_length",
    "mjGEOM_SPHERE", "mjGEOM_CAPSULE", "mjGEOM_ELLIPSOID", "mjGEOM_CYLINDER", "mjGEOM_BOX", "mjGEOM_MESH",
    "geom_size", "geom_pos", "geom_quat", "geom_aabb", "geom_rbound", "geom_contype", "geom_conaffinity",
    "geom_condim", "geom_priority", "geom_friction", "geom_solref", "geom_solimp", "geom_margin", "geom_gap",
)  # fmt: skip
"""Masses, and shapes that the outlines cover, margins included."""

CONVERGED_SOLVER = (
    "opt.timestep", "opt.tolerance", "opt.cone", "opt.impratio", "opt.jacobian", "opt.gravity",
    "opt.magnetic", "mjDSBL_NATIVECCD", "mjDSBL_MULTICCD",
)  # fmt: skip
"""Options under which what MuJoCo finds for one body does not depend on those that it does not touch."""

_OPTIONS = (
    *CONVERGED_SOLVER, "mjINT_EULER", "mjINT_RK4", "mjINT_IMPLICIT", "mjINT_IMPLICITFAST",
    "opt.density", "opt.viscosity", "opt.wind", "opt.disableactuator",
)  # fmt: skip

_OBJECTS = (
    *RIGID_BODY, "mjGEOM_HFIELD", "geom_fluid", "mjJNT_FREE", "dof_armature", "dof_damping",
    "dof_frictionloss", "nbody", "ntree", "ngeom", "nhfield*", "ngravcomp", "nmocap", "njnt", "nq", "nv",
    "neq", "nemax", "nsensor*",
)  # fmt: skip

# MuJoCo steps the robot itself, so all that acts within it is understood.
_ROBOT = (
    *RIGID_BODY, "geom_fluid", "mjJNT_*", "jnt_*", "dof_*",
    "ntendon", "nwrap", "neq", "nemax", "nexclude", "npair", "na", "ngravcomp", "nhfield*",
)  # fmt: skip

# Those that read the robot alone, or the forces on it.
_SENSORS = (
    "mjSENS_ACCELEROMETER", "mjSENS_VELOCIMETER", "mjSENS_GYRO", "mjSENS_MAGNETOMETER", "mjSENS_TOUCH",
    "mjSENS_FORCE", "mjSENS_TORQUE", "mjSENS_INSIDESITE", "mjSENS_CLOCK",
    "mjSENS_JOINT*", "mjSENS_TENDON*", "mjSENS_ACTUATOR*", "mjSENS_BALL*", "mjSENS_FRAME*", "mjSENS_SUBTREE*",
    "sensor_dim", "sensor_datatype", "sensor_needstage", "sensor_objtype", "sensor_reftype", "sensor_cutoff",
    "sensor_noise",
)  # fmt: skip


def inseparable_features(slots: Slots, scene: mujoco.MjModel, robot: mujoco.MjModel) -> set[str]:
    """What keeps the whole scene's model from being taken apart. `robot` is that of the robot alone."""
    of_robot = scene.body_rootid == 1
    of_objects = scene.body_rootid > 1
    found = features.beyond(features.of_options(scene), _OPTIONS)
    found |= features.beyond(features.of_bodies(scene, of_robot) | features.of_counts(robot), _ROBOT)
    found |= features.beyond(
        features.of_bodies(scene, of_objects) | features.of_counts(scene, robot), _OBJECTS
    )
    found |= sensors_of_the_scene(robot)
    movable = np.array([is_free(scene, scene.body(name).id) for name in slots.body_names[1:]], bool)
    if scene.neq > robot.neq + (movable & slots.driven[1:]).sum():  # The others are tethers.
        found.add("neq")
    return found


def sensors_of_the_scene(robot: mujoco.MjModel) -> set[str]:
    """The features of the robot's sensors by which they may read objects that it does not touch."""
    return features.beyond(features.of_sensors(robot), _SENSORS)
