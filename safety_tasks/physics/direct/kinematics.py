"""Where each body is and how it moves, from the joints."""

from typing import Any

import numpy as np

from safety_tasks._util import Array, inlined
from safety_tasks._util.lanes import in_lanes
from safety_tasks.physics.algebra import quaternion_about, rotation_of
from safety_tasks.physics.direct.data import Data, dofs_of
from safety_tasks.physics.direct.model import HINGE, SLIDE, Model


def motion_at(frame: Any, arm: Array) -> tuple[Array, Array]:
    """The velocity and the acceleration of the point of a body that lies `arm` from its origin."""
    spin = frame.spin
    swing = np.cross(spin, arm)
    acceleration = frame.acceleration + np.cross(frame.angular_acceleration, arm) + np.cross(spin, swing)
    return frame.velocity + swing, acceleration


def point_velocity(dof: Any, point: Array) -> Array:
    """How a dof at unit speed moves a point."""
    return dof.shift + np.cross(dof.turn, point - dof.anchor)


def _shift_origin(frame: Any, start: Any, arm: Array) -> None:
    frame.velocity, frame.acceleration = motion_at(start, arm)
    frame.position = start.position + arm


def _add_turn(frame: Any, dofs: list[Any], axes: list[Array]) -> None:
    """Give the frame the spin of dofs that turn it about its origin."""
    for dof, axis in zip(dofs, axes, strict=True):
        dof.turn = axis
        dof.anchor = frame.position
    spin = np.array([dof.qvel for dof in dofs]) @ np.array(axes)
    frame.angular_acceleration += np.cross(frame.spin, spin)
    frame.spin += spin


@in_lanes
def _follow_parent(frame: Any, parent: Any, offset: Any) -> None:
    _shift_origin(frame, parent, parent.rotation @ offset.position)
    frame.rotation = parent.rotation @ offset.rotation
    frame.spin = parent.spin
    frame.angular_acceleration = parent.angular_acceleration


@in_lanes
def _slide(frame: Any, joint: Any, state: Any, dof: Any) -> None:
    dof.shift = axis = frame.rotation @ joint.axis
    _shift_origin(frame, frame, axis * (state.qpos[0] - joint.reference))
    velocity = axis * dof.qvel
    frame.velocity += velocity
    frame.acceleration += 2 * np.cross(frame.spin, velocity)


@in_lanes
def _hinge(frame: Any, joint: Any, state: Any, dof: Any) -> None:
    _add_turn(frame, [dof], [frame.rotation @ joint.axis])
    frame.rotation @= rotation_of(quaternion_about(joint.axis, state.qpos[0] - joint.reference))


@in_lanes
def _ball(frame: Any, state: Any, triple: Any) -> None:
    frame.rotation = rotation = frame.rotation @ rotation_of(state.qpos)
    _add_turn(frame, dofs_of(triple), list(rotation.T))


@in_lanes
def orient(frame: Any, state: Any) -> None:
    """Turn a frame to the quaternion in a `JOINT`."""
    frame.rotation = rotation_of(state.qpos)


@inlined
def move_frames(model: Model, data: Data) -> None:
    """Work out the frames of all but the world and the mocap bodies, and the axes of the dofs."""
    dofs = data.dofs
    for index in range(1, len(model.bodies)):
        body = model.bodies[index]
        if body.mocap >= 0:
            continue
        frame = data.frames[index]
        _follow_parent(frame, data.frames[body.parent], body.offset)
        for j in range(body.joints.start, body.joints.start + body.joints.size):
            joint = model.joints[j]
            if joint.kind == SLIDE:
                _slide(frame, joint, data.joints[j], dofs[joint.dof])
            elif joint.kind == HINGE:
                _hinge(frame, joint, data.joints[j], dofs[joint.dof])
            else:
                _ball(frame, data.joints[j], data.triples[joint.dof // 3])
