"""MuJoCo's Euler step, written out for a rigid robot that slides and turns in the plane, touching nothing."""

import math
from typing import NamedTuple

import mujoco
import numpy as np

from safety_tasks._util.arrays import Array
from safety_tasks._util.jit import helper, kernel
from safety_tasks.physics.engine import Bodies
from safety_tasks.physics.transfer import set_planar_pose
from safety_tasks.scene.scene import Scene
from safety_tasks.scene.slots import ROBOT

Triple = tuple[float, float, float]

# A trial step is kept in blocks of worlds, one quantity after another, so that the compiler can use SIMD.
LANES = 64
X, Y, YAW, COS, SIN, _VX, _VY, _SPIN, TRAVEL, _FIRST_CONTROL, _SECOND_CONTROL = range(0, 11 * LANES, LANES)
# Beyond these (radians, m/s) the series for a turn lose digits, or MuJoCo may call it divergence.
_FASTEST_TURN_PER_SUBSTEP, _FASTEST_SPEED = 0.05, 1e3
_SENSORS = ["mjSENS_ACCELEROMETER", "mjSENS_VELOCIMETER", "mjSENS_GYRO", "mjSENS_MAGNETOMETER"]


class Actuator(NamedTuple):
    moment: Triple
    gain: float
    velocity_bias: float
    lowest: float
    highest: float


class Glider(NamedTuple):
    """The robot's constants. Vectors and matrices are in its own frame, over (x, y, yaw)."""

    timestep: float
    substeps: int
    reach: float
    mass_offset: tuple[float, float]
    """Its mass times its centre of mass."""
    damping: Triple
    inverse_inertia: tuple[Triple, Triple, Triple]
    inverse_damped_inertia: tuple[Triple, Triple, Triple]
    """MuJoCo's Euler step treats joint damping implicitly."""
    actuators: tuple[Actuator, Actuator]
    gravity: float
    magnetic: Triple


def new_trials(count: int) -> Array:
    """Room for the trial steps of so many worlds. An infinite TRAVEL marks one that needs MuJoCo."""
    return np.full((-(-count // LANES), _SECOND_CONTROL + LANES), np.inf)


def find_glider(scene: Scene) -> Glider | None:
    """The robot's constants, if stepping with them does what MuJoCo does."""
    model = scene.compile(np.arange(len(scene.slots)) == ROBOT)
    sensors = [mujoco.mjtSensor(int(kind)).name for kind in model.sensor_type]
    limited = model.jnt_limited.any() or model.jnt_actfrclimited.any()
    if (model.nq, model.nv, model.nu) != (3, 3, 2) or sensors != _SENSORS or limited:
        return None
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    inertia, moments = np.zeros((3, 3)), np.zeros((2, 3))
    mujoco.mj_fullM(model, data, inertia)
    mujoco.mju_sparse2dense(
        moments, data.actuator_moment, data.moment_rownnz, data.moment_rowadr, data.moment_colind
    )
    forces = np.where(model.actuator_forcelimited.reshape(2, 1), model.actuator_forcerange, [-np.inf, np.inf])
    gains = np.column_stack([model.actuator_gainprm[:, 0], model.actuator_biasprm[:, 2], forces])
    first, second = (Actuator(_tuples(moments[i]), *_tuples(gains[i])) for i in range(2))
    glider = Glider(
        timestep=scene.timestep,
        substeps=scene.task.physics_steps,
        reach=float(scene.solids.reach[ROBOT]),
        mass_offset=(float(inertia[1, 2]), float(-inertia[0, 2])),
        damping=_tuples(model.dof_damping),
        inverse_inertia=_tuples(np.linalg.inv(inertia)),
        inverse_damped_inertia=_tuples(np.linalg.inv(inertia + scene.timestep * np.diag(model.dof_damping))),
        actuators=(first, second),
        gravity=float(-model.opt.gravity[2]),
        magnetic=_tuples(model.opt.magnetic),
    )
    return glider if _agrees_with_mujoco(glider, scene, model) else None


def _tuples(array: Array) -> tuple:
    return tuple(map(_tuples, array)) if array.ndim > 1 else tuple(array.tolist())


def _agrees_with_mujoco(glider: Glider, scene: Scene, model: mujoco.MjModel) -> bool:
    """Try both from a few states, rather than list every feature of a model that would spoil the shortcut."""
    count, rng = 8, np.random.default_rng(0)
    bodies, trials = Bodies.blank(scene, count), new_trials(count)
    bodies.qpos[:, :3], bodies.qvel[:, :3] = rng.uniform(-3, 3, (2, count, 3))
    scales = np.geomspace(0.01, 1, count)[:, None]
    low, high = model.actuator_ctrlrange.T
    bodies.ctrl[:] = rng.uniform(low, high, (count, 2)) * scales
    bodies.rotation[:, 0, 0], bodies.rotation[:, 1, 0] = np.cos(bodies.qpos[:, 2]), np.sin(bodies.qpos[:, 2])
    expected, data = [], mujoco.MjData(model)
    for world in range(count):
        data.qpos, data.qvel, data.ctrl = bodies.qpos[world, :3], bodies.qvel[world, :3], bodies.ctrl[world]
        mujoco.mj_step(model, data, scene.task.physics_steps)
        mujoco.mj_forward(model, data)
        expected.append(np.concatenate([data.qpos, data.qvel, data.sensordata]))
    try_gliding(
        bodies.qpos, bodies.qvel, bodies.rotation, bodies.ctrl, bodies.wrench, glider, trials, 0, count
    )
    accept_gliding(bodies, glider, trials, np.ones(count, bool), 0, count)
    found = np.hstack([bodies.qpos[:, :3], bodies.qvel[:, :3], bodies.sensors])
    return np.allclose(found, expected, rtol=0, atol=1e-9)


@helper
def _accelerations(
    glider: Glider, inverse: tuple[Triple, Triple, Triple], velocity: Triple, first: float, second: float
) -> Triple:
    """From the velocity and the two controls, all in the robot's frame."""
    vx, vy, spin = velocity
    a, b = glider.actuators
    force_a = a.gain * first + a.velocity_bias * (a.moment[0] * vx + a.moment[1] * vy + a.moment[2] * spin)
    force_b = b.gain * second + b.velocity_bias * (b.moment[0] * vx + b.moment[1] * vy + b.moment[2] * spin)
    force_a, force_b = min(max(force_a, a.lowest), a.highest), min(max(force_b, b.lowest), b.highest)
    fx = (
        a.moment[0] * force_a
        + b.moment[0] * force_b
        - glider.damping[0] * vx
        + spin * spin * glider.mass_offset[0]
    )
    fy = (
        a.moment[1] * force_a
        + b.moment[1] * force_b
        - glider.damping[1] * vy
        + spin * spin * glider.mass_offset[1]
    )
    torque = a.moment[2] * force_a + b.moment[2] * force_b - glider.damping[2] * spin
    return (
        inverse[0][0] * fx + inverse[0][1] * fy + inverse[0][2] * torque,
        inverse[1][0] * fx + inverse[1][1] * fy + inverse[1][2] * torque,
        inverse[2][0] * fx + inverse[2][1] * fy + inverse[2][2] * torque,
    )


@kernel
def try_gliding(
    qpos: Array,
    qvel: Array,
    rotation: Array,
    ctrl: Array,
    wrench: Array,
    glider: Glider,
    trials: Array,
    start: int,
    stop: int,
) -> None:
    """Step these worlds into `trials`. TRAVEL bounds the length of the path of any point of the robot."""
    h = glider.timestep
    for block in range(start // LANES, (stop + LANES - 1) // LANES):
        t, first = trials[block], block * LANES
        lanes = min(LANES, stop - first)
        for i in range(lanes):
            world = first + i
            t[X + i], t[Y + i], t[YAW + i] = qpos[world, 0], qpos[world, 1], qpos[world, 2]
            t[_VX + i], t[_VY + i], t[_SPIN + i] = qvel[world, 0], qvel[world, 1], qvel[world, 2]
            t[COS + i], t[SIN + i] = rotation[world, 0, 0], rotation[world, 1, 0]
            t[_FIRST_CONTROL + i], t[_SECOND_CONTROL + i] = ctrl[world, 0], ctrl[world, 1]
            ordinary = abs(qvel[world, 0]) + abs(qvel[world, 1]) < _FASTEST_SPEED
            for axis in range(6):
                ordinary &= wrench[world, axis] == 0
            t[TRAVEL + i] = 1e-12 if ordinary else math.inf  # Even a parked robot counts as moving.
        for _ in range(glider.substeps):
            for i in range(lanes):
                c, s, vx, vy, spin = t[COS + i], t[SIN + i], t[_VX + i], t[_VY + i], t[_SPIN + i]
                own_velocity = c * vx + s * vy, c * vy - s * vx, spin
                ax, ay, turning = _accelerations(
                    glider,
                    glider.inverse_damped_inertia,
                    own_velocity,
                    t[_FIRST_CONTROL + i],
                    t[_SECOND_CONTROL + i],
                )
                vx, vy, spin = vx + h * (c * ax - s * ay), vy + h * (s * ax + c * ay), spin + h * turning
                turn = h * spin
                t[_VX + i], t[_VY + i], t[_SPIN + i] = vx, vy, spin
                t[X + i], t[Y + i], t[YAW + i] = t[X + i] + h * vx, t[Y + i] + h * vy, t[YAW + i] + turn
                u = turn * turn
                cos = 1 - u * (1 / 2 - u * (1 / 24 - u * (1 / 720 - u * (1 / 40320))))
                sin = turn * (1 - u * (1 / 6 - u * (1 / 120 - u * (1 / 5040))))
                t[COS + i], t[SIN + i] = c * cos - s * sin, s * cos + c * sin
                travel = t[TRAVEL + i] + h * math.sqrt(vx * vx + vy * vy) + glider.reach * abs(turn)
                t[TRAVEL + i] = travel if abs(turn) < _FASTEST_TURN_PER_SUBSTEP else math.inf


@kernel
def accept_gliding(
    bodies: Bodies, glider: Glider, trials: Array, glides: Array, start: int, stop: int
) -> None:
    """Make the trial step the real one in the masked worlds, and read their sensors."""
    field_x, field_y, field_z = glider.magnetic
    for world in range(start, stop):
        if not glides[world]:
            continue
        t, i = trials[world // LANES], world % LANES
        qpos, qvel, qacc, sensors = (
            bodies.qpos[world],
            bodies.qvel[world],
            bodies.qacc[world],
            bodies.sensors[world],
        )
        vx, vy, spin = t[_VX + i], t[_VY + i], t[_SPIN + i]
        qpos[0], qpos[1], qpos[2], qvel[0], qvel[1], qvel[2] = t[X + i], t[Y + i], t[YAW + i], vx, vy, spin
        c, s = set_planar_pose(
            bodies.position[world], bodies.velocity[world], bodies.rotation[world], qpos, qvel
        )
        own_velocity = c * vx + s * vy, c * vy - s * vx, spin
        ax, ay, turning = _accelerations(
            glider, glider.inverse_inertia, own_velocity, t[_FIRST_CONTROL + i], t[_SECOND_CONTROL + i]
        )
        qacc[0], qacc[1], qacc[2] = c * ax - s * ay, s * ax + c * ay, turning
        accelerometer, velocimeter, gyro = (
            (ax, ay, glider.gravity),
            (own_velocity[0], own_velocity[1], 0.0),
            (0.0, 0.0, spin),
        )
        magnetometer = c * field_x + s * field_y, c * field_y - s * field_x, field_z
        for axis in range(3):
            sensors[axis], sensors[3 + axis] = accelerometer[axis], velocimeter[axis]
            sensors[6 + axis], sensors[9 + axis] = gyro[axis], magnetometer[axis]
        for slot in range(bodies.touching.shape[1]):
            bodies.touching[world, slot] = bodies.touched[world, slot] = False
