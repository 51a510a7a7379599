"""MuJoCo's Euler step, written out for a rigid robot that slides and turns in the plane, touching nothing.

A step is first predicted for every world, and then accepted in those where the triage finds no contact.
"""

import math
from typing import NamedTuple

import mujoco
import numpy as np

from safety_tasks._util import Array, helper, kernel
from safety_tasks.physics.engine import Bodies
from safety_tasks.physics.transfer import set_planar_pose
from safety_tasks.scene import ROBOT, Scene, features
from safety_tasks.scene.separable import CONVERGED_SOLVER, RIGID_BODY

Triple = tuple[float, float, float]
Matrix = tuple[Triple, Triple, Triple]

LANES = 64
"""Predictions are kept in blocks of so many worlds, one quantity after another, so that loops use SIMD."""

_QUANTITIES = (
    "x", "y", "yaw", "cos", "sin", "vx", "vy", "spin", "travel",
    "first_ctrl", "second_ctrl", "force_x", "force_y", "torque",
)  # fmt: skip
_BLOCK = np.dtype((np.record, [(name, float, LANES) for name in _QUANTITIES]))
_FASTEST_TURN = 0.05  # Radians in a physics step. Beyond it the series for sine and cosine lose digits.
# Beyond these, in m/s, m/s² and metres or radians, MuJoCo may call it divergence.
_FASTEST_SPEED = 1e3
_HARDEST_ACCELERATION = 1e6
_FARTHEST = 1e9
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
    inverse_inertia: Matrix
    inverse_damped_inertia: Matrix
    """MuJoCo's Euler step treats joint damping implicitly."""
    actuators: tuple[Actuator, Actuator]
    gravity: float
    magnetic: Triple


def new_predictions(count: int) -> Array:
    """Room for the predicted steps of so many worlds. An infinite `travel` marks one that needs MuJoCo."""
    return np.full(math.ceil(count / LANES), np.inf, _BLOCK)


def find_planar_robot(scene: Scene) -> PlanarRobot | None:
    """The robot's constants, if stepping with them does what MuJoCo does."""
    model = scene.compile(np.arange(len(scene.slots)) == ROBOT)
    if not _understands(model):
        return None
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    inertia = np.zeros((3, 3))
    mujoco.mj_fullM(model, data, inertia)
    robot = PlanarRobot(
        timestep=scene.timestep,
        physics_steps=scene.task.physics_steps,
        reach=float(scene.solids.reach[ROBOT]),
        mass_offset=(float(inertia[1, 2]), float(-inertia[0, 2])),
        push_point=_tuples(model.body_ipos[1, :2]),
        strongest_push=float(_HARDEST_ACCELERATION / np.abs(np.linalg.inv(inertia)).max()),
        damping=_tuples(model.dof_damping),
        inverse_inertia=_tuples(np.linalg.inv(inertia)),
        inverse_damped_inertia=_tuples(np.linalg.inv(inertia + scene.timestep * np.diag(model.dof_damping))),
        actuators=(_read_actuator(model, data, 0), _read_actuator(model, data, 1)),
        gravity=float(-model.opt.gravity[2]),
        magnetic=_tuples(model.opt.magnetic),
    )
    return robot if _agrees_with_mujoco(robot, scene, model) else None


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


def _agrees_with_mujoco(robot: PlanarRobot, scene: Scene, model: mujoco.MjModel) -> bool:
    """Try both from a few states. This finds what the features do not show: a drive or damping that does not
    turn with the robot, sensors off its centre, and rubbing on the floor.
    """
    count = 8
    rng = np.random.default_rng(0)
    bodies = Bodies.blank(scene, count)
    bodies.qpos[:, :3], bodies.qvel[:, :3] = rng.uniform(-3, 3, (2, count, 3))
    low, high = model.actuator_ctrlrange.T
    bodies.ctrl[:] = rng.uniform(low, high, (count, 2)) * np.geomspace(0.01, 1, count)[:, None]
    bodies.wrench[::2] = rng.normal(0, 0.1, (count // 2, 6)) * model.body_mass[1]
    bodies.rotation[:, 0, 0] = np.cos(bodies.qpos[:, 2])
    bodies.rotation[:, 1, 0] = np.sin(bodies.qpos[:, 2])
    expected = []
    data = mujoco.MjData(model)
    for world in range(count):
        data.qpos = bodies.qpos[world, :3]
        data.qvel = bodies.qvel[world, :3]
        data.ctrl = bodies.ctrl[world]
        data.xfrc_applied[1] = bodies.wrench[world]
        mujoco.mj_step(model, data, robot.physics_steps)
        mujoco.mj_forward(model, data)
        expected.append(np.concatenate([data.qpos, data.qvel, data.sensordata]))
    predictions = new_predictions(count)
    predict(bodies, robot, predictions, 0, count)
    accept(bodies, robot, predictions, np.ones(count, bool), 0, count)
    found = np.hstack([bodies.qpos[:, :3], bodies.qvel[:, :3], bodies.sensors])
    return np.allclose(found, expected, rtol=0, atol=1e-9)


@helper
def _dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def _force(actuator: Actuator, control: float, velocity: Triple) -> float:
    lowest, highest = actuator.force_range
    force = actuator.gain * control + actuator.velocity_bias * _dot(actuator.moment, velocity)
    return min(max(force, lowest), highest)


@helper
def _own_push(robot: PlanarRobot, block: np.record, i: int, cos: float, sin: float) -> Triple:
    """The wrench applied in lane i, as forces on the robot's own x, y and yaw."""
    ahead = cos * block.force_x[i] + sin * block.force_y[i]
    left = cos * block.force_y[i] - sin * block.force_x[i]
    return ahead, left, block.torque[i] + robot.push_point[0] * left - robot.push_point[1] * ahead


@helper
def _acceleration(
    robot: PlanarRobot, inverse: Matrix, velocity: Triple, ctrl: tuple[float, float], push: Triple
) -> Triple:
    """The velocity, the push and the result are in the robot's frame; `inverse` is that of its inertia."""
    vx, vy, spin = velocity
    a, b = robot.actuators
    force_a = _force(a, ctrl[0], velocity)
    force_b = _force(b, ctrl[1], velocity)
    offset_x, offset_y = robot.mass_offset
    force = (
        a.moment[0] * force_a + b.moment[0] * force_b - robot.damping[0] * vx + spin * spin * offset_x,
        a.moment[1] * force_a + b.moment[1] * force_b - robot.damping[1] * vy + spin * spin * offset_y,
        a.moment[2] * force_a + b.moment[2] * force_b - robot.damping[2] * spin,
    )
    force = force[0] + push[0], force[1] + push[1], force[2] + push[2]
    return _dot(inverse[0], force), _dot(inverse[1], force), _dot(inverse[2], force)


@helper
def _load(bodies: Bodies, robot: PlanarRobot, world: int, block: np.record, i: int) -> None:
    """Copy a world's robot into lane i of a block."""
    qpos, qvel, wrench = bodies.qpos, bodies.qvel, bodies.wrench
    block.x[i], block.y[i], block.yaw[i] = qpos[world, 0], qpos[world, 1], qpos[world, 2]
    block.vx[i], block.vy[i], block.spin[i] = qvel[world, 0], qvel[world, 1], qvel[world, 2]
    block.cos[i], block.sin[i] = bodies.rotation[world, 0, 0], bodies.rotation[world, 1, 0]
    block.first_ctrl[i], block.second_ctrl[i] = bodies.ctrl[world, 0], bodies.ctrl[world, 1]
    block.force_x[i], block.force_y[i], block.torque[i] = wrench[world, 0], wrench[world, 1], wrench[world, 5]
    predictable = abs(qvel[world, 0]) + abs(qvel[world, 1]) < _FASTEST_SPEED
    predictable &= abs(qpos[world, 0]) + abs(qpos[world, 1]) + abs(qpos[world, 2]) < _FARTHEST
    push = 0.0
    for axis in range(6):
        push += abs(wrench[world, axis])
    predictable &= push < robot.strongest_push
    block.travel[i] = 1e-12 if predictable else math.inf  # Even a parked robot counts as moving.


@helper
def _euler_step(robot: PlanarRobot, block: np.record, lanes: int) -> None:
    """Advance the first lanes of a block by one physics step."""
    h = robot.timestep
    for i in range(lanes):
        c, s = block.cos[i], block.sin[i]
        vx, vy, spin = block.vx[i], block.vy[i], block.spin[i]
        own_velocity = c * vx + s * vy, c * vy - s * vx, spin
        ctrl = block.first_ctrl[i], block.second_ctrl[i]
        push = _own_push(robot, block, i, c, s)
        ax, ay, angular = _acceleration(robot, robot.inverse_damped_inertia, own_velocity, ctrl, push)
        block.vx[i] = vx = vx + h * (c * ax - s * ay)
        block.vy[i] = vy = vy + h * (s * ax + c * ay)
        block.spin[i] = spin = spin + h * angular
        turn = h * spin
        block.x[i] += h * vx
        block.y[i] += h * vy
        block.yaw[i] += turn
        # Taylor series, since a call of the library's functions would keep the loop from using SIMD.
        u = turn * turn
        cos = 1 - u * (1 / 2 - u * (1 / 24 - u * (1 / 720 - u * (1 / 40320))))
        sin = turn * (1 - u * (1 / 6 - u * (1 / 120 - u * (1 / 5040))))
        block.cos[i], block.sin[i] = c * cos - s * sin, s * cos + c * sin
        travel = block.travel[i] + h * math.sqrt(vx * vx + vy * vy) + robot.reach * abs(turn)
        block.travel[i] = travel if abs(turn) < _FASTEST_TURN else math.inf


@kernel
def predict(bodies: Bodies, robot: PlanarRobot, predictions: Array, start: int, stop: int) -> None:
    """Step these worlds into `predictions`. `travel` bounds the length of the path of any point of the robot.

    `start` must be a multiple of `LANES`.
    """
    for first in range(start, stop, LANES):
        block = predictions[first // LANES]
        lanes = min(LANES, stop - first)
        for i in range(lanes):
            _load(bodies, robot, first + i, block, i)
        for _ in range(robot.physics_steps):
            _euler_step(robot, block, lanes)


@kernel
def accept(
    bodies: Bodies, robot: PlanarRobot, predictions: Array, mask: Array, start: int, stop: int
) -> None:
    """Make the predicted step the real one in the masked worlds, and read their sensors."""
    qpos, qvel, qacc = bodies.qpos, bodies.qvel, bodies.qacc
    field_x, field_y, field_z = robot.magnetic
    for world in range(start, stop):
        if not mask[world]:
            continue
        block = predictions[world // LANES]
        i = world % LANES
        vx, vy, spin = block.vx[i], block.vy[i], block.spin[i]
        qpos[world, 0], qpos[world, 1], qpos[world, 2] = block.x[i], block.y[i], block.yaw[i]
        qvel[world, 0], qvel[world, 1], qvel[world, 2] = vx, vy, spin
        c, s = set_planar_pose(bodies, world)
        own_velocity = c * vx + s * vy, c * vy - s * vx, spin
        ctrl = block.first_ctrl[i], block.second_ctrl[i]
        push = _own_push(robot, block, i, c, s)
        ax, ay, angular = _acceleration(robot, robot.inverse_inertia, own_velocity, ctrl, push)
        qacc[world, 0], qacc[world, 1], qacc[world, 2] = c * ax - s * ay, s * ax + c * ay, angular
        accelerometer = ax, ay, robot.gravity
        velocimeter = own_velocity[0], own_velocity[1], 0.0
        gyro = 0.0, 0.0, spin
        magnetometer = c * field_x + s * field_y, c * field_y - s * field_x, field_z
        readings = accelerometer + velocimeter + gyro + magnetometer
        for column in range(len(readings)):
            bodies.sensors[world, column] = readings[column]
        for slot in range(bodies.touching.shape[1]):
            bodies.touching[world, slot] = bodies.touched[world, slot] = False
