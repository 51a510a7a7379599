"""MuJoCo's Euler step, written out for a rigid robot that slides and turns in the plane, touching nothing.

A step is first predicted for every world, and then accepted in those where the triage finds no contact.
"""

import math

import mujoco
import numpy as np

from safety_tasks._util import Array, helper, inlined, kernel
from safety_tasks.physics.engine import Bodies
from safety_tasks.physics.planar_robot import (
    Actuator,
    Matrix,
    PlanarRobot,
    ScaleColumns,
    Triple,
    inverse_inertia,
    read_planar_robot,
    scaled_robot,
)
from safety_tasks.physics.transfer import set_planar_pose
from safety_tasks.scene import ROBOT, Scene, mjcf

LANES = 64
"""Predictions are kept in blocks of so many worlds, one quantity after another, so that loops use SIMD."""

_QUANTITIES = (
    "x", "y", "yaw", "cos", "sin", "vx", "vy", "spin", "travel",
    "first_ctrl", "second_ctrl", "force_x", "force_y", "torque", "mass_scale", "damping_scale", "gear_scale",
)  # fmt: skip
_MATRICES = [(name, float, (3, 3, LANES)) for name in ("inverse_inertia", "inverse_damped_inertia")]
_BLOCK = np.dtype((np.record, [(name, float, LANES) for name in _QUANTITIES] + _MATRICES))
_FASTEST_TURN = 0.05  # Radians in a physics step. Beyond it the series for sine and cosine lose digits.
# Beyond these, in m/s and metres or radians, MuJoCo may call it divergence.
_FASTEST_SPEED = 1e3
_FARTHEST = 1e9


def new_predictions(count: int) -> Array:
    """Room for the predicted steps of so many worlds. An infinite `travel` marks one that needs MuJoCo."""
    return np.full(math.ceil(count / LANES), np.inf, _BLOCK)


def find_planar_robot(scene: Scene) -> PlanarRobot | None:
    """The robot's constants, if stepping with them does what MuJoCo does."""
    model = mjcf.compile_scene(scene.partial_spec(np.arange(len(scene.slots)) == ROBOT))
    robot = read_planar_robot(scene, model)
    return robot if robot is not None and _agrees_with_mujoco(robot, scene, model) else None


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
    predict(bodies, robot, None, predictions, 0, count)
    accept(bodies, robot, None, predictions, np.ones(count, bool), 0, count)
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


@inlined
def _own_push(robot: PlanarRobot, block: np.record, i: int, cos: float, sin: float) -> Triple:
    """The wrench applied in lane i, as forces on the robot's own x, y and yaw."""
    ahead = cos * block.force_x[i] + sin * block.force_y[i]
    left = cos * block.force_y[i] - sin * block.force_x[i]
    return ahead, left, block.torque[i] + robot.push_point[0] * left - robot.push_point[1] * ahead


@inlined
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


@inlined
def _matrix_in(matrices: Array, i: int) -> Matrix:
    return (
        (matrices[0, 0, i], matrices[0, 1, i], matrices[0, 2, i]),
        (matrices[1, 0, i], matrices[1, 1, i], matrices[1, 2, i]),
        (matrices[2, 0, i], matrices[2, 1, i], matrices[2, 2, i]),
    )


@inlined
def _put_matrix(matrices: Array, i: int, matrix: Matrix) -> None:
    matrices[0, 0, i], matrices[0, 1, i], matrices[0, 2, i] = matrix[0]
    matrices[1, 0, i], matrices[1, 1, i], matrices[1, 2, i] = matrix[1]
    matrices[2, 0, i], matrices[2, 1, i], matrices[2, 2, i] = matrix[2]


@helper
def _load_scales(table: Array, robot: PlanarRobot, columns: ScaleColumns, block: np.record) -> None:
    """Fill the first lanes of a block from the table of their worlds' parameters."""
    for i in range(len(table)):
        block.mass_scale[i] = table[i, columns.mass]
        block.damping_scale[i] = table[i, columns.damping]
        block.gear_scale[i] = table[i, columns.gear]
    for i in range(len(table)):
        mass, damping = block.mass_scale[i], block.damping_scale[i]
        plain = inverse_inertia(robot, mass, 0.0)
        damped = inverse_inertia(robot, mass, robot.timestep * damping)
        if (mass == 1) & (damping == 1):  # So that it has the very bits of a world without scales.
            plain, damped = robot.inverse_inertia, robot.inverse_damped_inertia
        _put_matrix(block.inverse_inertia, i, plain)
        _put_matrix(block.inverse_damped_inertia, i, damped)


@inlined
def _robot_in(robot: PlanarRobot, columns: ScaleColumns | None, block: np.record, i: int) -> PlanarRobot:
    """The robot of lane i."""
    if columns is None:
        return robot
    scales = block.mass_scale[i], block.damping_scale[i], block.gear_scale[i]
    inverse = _matrix_in(block.inverse_inertia, i)
    return scaled_robot(robot, scales, inverse, _matrix_in(block.inverse_damped_inertia, i))


@helper
def _load(bodies: Bodies, strongest_push: float, world: int, block: np.record, i: int) -> None:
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
    predictable &= push < strongest_push
    block.travel[i] = 1e-12 if predictable else math.inf  # Even a parked robot counts as moving.


@helper
def _euler_step(unscaled: PlanarRobot, columns: ScaleColumns | None, block: np.record, lanes: int) -> None:
    """Advance the first lanes of a block by one physics step."""
    h = unscaled.timestep
    for i in range(lanes):
        robot = _robot_in(unscaled, columns, block, i)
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
def predict(
    bodies: Bodies,
    robot: PlanarRobot,
    columns: ScaleColumns | None,
    predictions: Array,
    start: int,
    stop: int,
) -> None:
    """Step these worlds into `predictions`. `travel` bounds the length of the path of any point of the robot.

    `start` must be a multiple of `LANES`.
    """
    for first in range(start, stop, LANES):
        block = predictions[first // LANES]
        lanes = min(LANES, stop - first)
        if columns is not None:
            _load_scales(bodies.parameters[first : first + lanes], robot, columns, block)
        for i in range(lanes):
            _load(bodies, _robot_in(robot, columns, block, i).strongest_push, first + i, block, i)
        for _ in range(robot.physics_steps):
            _euler_step(robot, columns, block, lanes)


@kernel
def accept(
    bodies: Bodies,
    unscaled: PlanarRobot,
    columns: ScaleColumns | None,
    predictions: Array,
    mask: Array,
    start: int,
    stop: int,
) -> None:
    """Make the predicted step the real one in the masked worlds, and read their sensors."""
    qpos, qvel, qacc = bodies.qpos, bodies.qvel, bodies.qacc
    field_x, field_y, field_z = unscaled.magnetic
    for world in range(start, stop):
        if not mask[world]:
            continue
        block = predictions[world // LANES]
        i = world % LANES
        robot = _robot_in(unscaled, columns, block, i)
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
