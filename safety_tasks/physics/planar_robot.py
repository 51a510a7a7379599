"""The constants of a rigid robot that slides and turns in the plane, with and without a world's scales."""

import math
from typing import NamedTuple

import mujoco
import numpy as np

from safety_tasks._util import Array, inlined
from safety_tasks.scene import ROBOT, Scene, features
from safety_tasks.scene.separable import CONVERGED_SOLVER, RIGID_BODY
from safety_tasks.tasks.parameters import DAMPING, GEAR, MASS

Triple = tuple[float, float, float]
Matrix = tuple[Triple, Triple, Triple]

_HARDEST_ACCELERATION = 1e6  # In m/s². Beyond it MuJoCo may call it divergence.
_SENSORS = ["mjSENS_ACCELEROMETER", "mjSENS_VELOCIMETER", "mjSENS_GYRO", "mjSENS_MAGNETOMETER"]
_UNDERSTOOD = (
    *RIGID_BODY, *CONVERGED_SOLVER, "mjINT_EULER", "ngravcomp",
    "mjJNT_SLIDE", "mjJNT_HINGE", "jnt_axis", "dof_damping", "dof_armature",
    *_SENSORS, "sensor_needstage", "sensor_noise",
    "mjTRN_SITE", "mjTRN_JOINT", "mjDYN_NONE", "mjGAIN_FIXED", "mjBIAS_NONE", "mjBIAS_AFFINE",
    "actuator_gainprm[0]", "actuator_biasprm[2]", "actuator_gear", "actuator_acc0", "actuator_ctrlspec",
    "actuator_ctrllimited", "actuator_ctrlrange", "actuator_forcelimited", "actuator_forcerange",
)  # fmt: skip


class Actuator(NamedTuple):
    """Its force is `gain * control + velocity_bias * its own velocity`, clipped to `force_range`."""

    moment: Triple
    gain: float
    velocity_bias: float
    force_range: tuple[float, float]


class PlanarRobot(NamedTuple):
    """The robot's constants. Vectors and matrices are in its own frame, over (x, y, yaw)."""

    timestep: float
    physics_steps: int
    reach: float
    mass_offset: tuple[float, float]
    """Its mass times its centre of mass."""
    push_point: tuple[float, float]
    """Where an applied force acts."""
    strongest_push: float
    """The sum of the components of a wrench that is surely harmless."""
    damping: Triple
    inertia: Matrix
    """That of its bodies, without the joints' `armature`."""
    armature: Triple
    inverse_inertia: Matrix
    inverse_damped_inertia: Matrix
    """MuJoCo's Euler step treats joint damping implicitly."""
    actuators: tuple[Actuator, Actuator]
    gravity: float
    magnetic: Triple


class ScaleColumns(NamedTuple):
    """Where the robot's scales are in a world's parameters."""

    mass: int
    damping: int
    gear: int


def scale_columns(scene: Scene) -> ScaleColumns | None:
    """None if all three are 1 in every world. Kernels are then compiled without them."""
    names = MASS, DAMPING, GEAR
    if {*scene.scales, *scene.variation.scaled}.isdisjoint(names):
        return None
    return ScaleColumns(*(scene.variation.columns[name] for name in names))


def read_planar_robot(scene: Scene, model: mujoco.MjModel) -> PlanarRobot | None:
    """From the unscaled model of a scene's robot. None if it has a feature that they leave out."""
    if not _understands(model):
        return None
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    inertia = np.zeros((3, 3))
    mujoco.mj_fullM(model, data, inertia)
    return PlanarRobot(
        timestep=scene.timestep,
        physics_steps=scene.task.physics_steps,
        reach=float(scene.solids.reach[ROBOT]),
        mass_offset=(float(inertia[1, 2]), float(-inertia[0, 2])),
        push_point=_tuples(model.body_ipos[1, :2]),
        strongest_push=float(_HARDEST_ACCELERATION / np.abs(np.linalg.inv(inertia)).max()),
        damping=_tuples(model.dof_damping),
        inertia=_tuples(inertia - np.diag(model.dof_armature)),
        armature=_tuples(model.dof_armature),
        inverse_inertia=_tuples(np.linalg.inv(inertia)),
        inverse_damped_inertia=_tuples(np.linalg.inv(inertia + scene.timestep * np.diag(model.dof_damping))),
        actuators=(_read_actuator(model, data, 0), _read_actuator(model, data, 1)),
        gravity=float(-model.opt.gravity[2]),
        magnetic=_tuples(model.opt.magnetic),
    )


def _understands(model: mujoco.MjModel) -> bool:
    found = (
        features.of_options(model)
        | features.of_counts(model)
        | features.of_bodies(model, model.body_rootid > 0)
    )
    found |= features.of_actuators(model) | features.of_sensors(model)
    sensors = [mujoco.mjtSensor(int(kind)).name for kind in model.sensor_type]
    is_planar = (model.nq, model.nv, model.nu) == (3, 3, 2)
    return is_planar and sensors == _SENSORS and not features.beyond(found, _UNDERSTOOD)


def _tuples(array: Array) -> tuple:
    return tuple(map(_tuples, array)) if array.ndim > 1 else tuple(array.tolist())


def _read_actuator(model: mujoco.MjModel, data: mujoco.MjData, index: int) -> Actuator:
    moment = np.zeros(3)
    entries = data.moment_rowadr[index] + np.arange(data.moment_rownnz[index])
    moment[data.moment_colind[entries]] = data.actuator_moment[entries]
    actuator = model.actuator(index)
    force_range = _tuples(actuator.forcerange) if actuator.forcelimited[0] else (-math.inf, math.inf)
    return Actuator(_tuples(moment), float(actuator.gainprm[0]), float(actuator.biasprm[2]), force_range)


@inlined
def inverse_inertia(robot: PlanarRobot, mass: float, damping: float) -> Matrix:
    """That of so many times the robot's mass, plus so many seconds of its damping."""
    own = robot.inertia
    a = mass * own[0][0] + robot.armature[0] + damping * robot.damping[0]
    b = mass * own[1][1] + robot.armature[1] + damping * robot.damping[1]
    c = mass * own[2][2] + robot.armature[2] + damping * robot.damping[2]
    ab, ac, bc = mass * own[0][1], mass * own[0][2], mass * own[1][2]
    first = b * c - bc * bc, ac * bc - ab * c, ab * bc - ac * b  # Cramer's rule.
    second = first[1], a * c - ac * ac, ab * ac - a * bc
    third = first[2], second[2], a * b - ab * ab
    factor = 1 / (a * first[0] + ab * first[1] + ac * first[2])
    return _times(first, factor), _times(second, factor), _times(third, factor)


@inlined
def scaled_robot(robot: PlanarRobot, scales: Triple, inverse: Matrix, inverse_damped: Matrix) -> PlanarRobot:
    """With these scales of its mass, damping and gear, and the two inverse inertias that follow from them."""
    mass, damping, gear = scales
    return PlanarRobot(
        robot.timestep,
        robot.physics_steps,
        robot.reach,
        (mass * robot.mass_offset[0], mass * robot.mass_offset[1]),
        robot.push_point,
        robot.strongest_push * min(mass, 1.0),
        _times(robot.damping, damping),
        robot.inertia,
        robot.armature,
        inverse,
        inverse_damped,
        (_stronger(robot.actuators[0], gear), _stronger(robot.actuators[1], gear)),
        robot.gravity,
        robot.magnetic,
    )


@inlined
def _stronger(actuator: Actuator, gear: float) -> Actuator:
    lowest, highest = actuator.force_range
    limits = (gear * lowest, gear * highest) if gear else (0.0, 0.0)  # They may be infinite.
    return Actuator(actuator.moment, gear * actuator.gain, gear * actuator.velocity_bias, limits)


@inlined
def _times(vector: Triple, factor: float) -> Triple:
    return vector[0] * factor, vector[1] * factor, vector[2] * factor
