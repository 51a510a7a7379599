"""The velocity that a layout gives the robot: along the world's x and y in m/s, and its spin in rad/s."""

import weakref

import mujoco
import numpy as np

from safety_tasks._util import Array
from safety_tasks.physics import Bodies
from safety_tasks.scene import ROBOT, Scene

_ROUND = [int(mujoco.mjtGeom.mjGEOM_SPHERE), int(mujoco.mjtGeom.mjGEOM_CYLINDER)]
_SPINNING = [int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_BALL)]
_UNEVENNESS = 0.01  # Metres by which a wheel may hang above the lowest, and still be on the floor.

_known_rates: weakref.WeakKeyDictionary[Scene, tuple[Array, Array]] = weakref.WeakKeyDictionary()


def write_velocity(scene: Scene, bodies: Bodies, velocity: Array) -> None:
    """Set the robots of new worlds moving, with their wheels rolling. `velocity` is (3,) or (N, 3)."""
    x, y, spin = np.broadcast_to(velocity, (len(bodies.qvel), 3)).T
    yaw = bodies.anchor[:, ROBOT, 2]
    own = np.column_stack([np.cos(yaw) * x + np.sin(yaw) * y, np.cos(yaw) * y - np.sin(yaw) * x, spin])
    if scene not in _known_rates:
        _known_rates[scene] = _rates_facing_east(scene)
    joints, rates = _known_rates[scene]
    bodies.qvel[:, joints] = (own[:, None] * rates).sum(axis=-1)
    bodies.qvel[:, 0], bodies.qvel[:, 1] = x, y


def read_velocity(scene: Scene, bodies: Bodies, world: int) -> list[float] | None:
    """What a layout has given the robot of a world that has taken no step; None if there was nothing."""
    start = scene.robot_model.start
    root = slice(6 if scene.parts.free[ROBOT] else 3)
    qvel = bodies.qvel[world, root]
    if bodies.steps[world] or not qvel.any() or (start is not None and start.qvel[root].any()):
        return None
    spin = bodies.rotation[world, 2] @ qvel[3:] if scene.parts.free[ROBOT] else qvel[2]
    return [*qvel[:2].tolist(), float(spin)]


def _rates_facing_east(scene: Scene) -> tuple[Array, Array]:
    """The root's and the wheels' indices in `qvel`, and the rate of each for a unit of x, y and spin."""
    model, start = scene.robot_model.model, scene.robot_model.start
    data = mujoco.MjData(model)
    is_free = scene.parts.free[ROBOT]
    if start is not None:
        data.qpos = start.qpos
    elif is_free:
        data.qpos[3:7] = 1, 0, 0, 0
    if not is_free:
        data.qpos[2] = 0
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)

    root = np.eye(6 if is_free else 3, 3)
    if is_free:  # A free joint has its angular velocity in its own frame.
        root[2:, 2] = 0, *data.xmat[1, 6:]
    joints = model.dof_jntid
    spinning = np.isin(model.jnt_type[joints], _SPINNING) & (model.jnt_limited[joints] == 0)
    wheels = np.flatnonzero(spinning & (np.arange(model.nv) >= len(root)))
    slip = _slip_at_floor(model, data)
    wheels = wheels[slip[:, wheels].any(axis=0)]
    rolling = np.linalg.lstsq(slip[:, wheels], -slip[:, : len(root)] @ root, rcond=1e-3)[0]
    return np.r_[: len(root), wheels], np.vstack([root, rolling])


def _slip_at_floor(model: mujoco.MjModel, data: mujoco.MjData) -> Array:
    """How each joint's rate moves the bottoms of the lowest round shapes along x and y, (2 * shapes, nv)."""
    collides = (model.geom_contype | model.geom_conaffinity) > 0
    shapes = np.flatnonzero(np.isin(model.geom_type, _ROUND) & collides & (model.geom_bodyid > 0))
    bottoms = data.geom_xpos[shapes] - np.outer(model.geom_size[shapes, 0], [0, 0, 1])
    rows = [np.zeros((0, model.nv))]
    for shape, bottom in zip(shapes, bottoms, strict=True):
        if bottom[2] < bottoms[:, 2].min() + _UNEVENNESS:
            jacobian = np.zeros((3, model.nv))
            mujoco.mj_jac(model, data, jacobian, None, bottom, model.geom_bodyid[shape])
            rows.append(jacobian[:2])
    return np.vstack(rows)
