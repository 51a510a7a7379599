"""Where a model's bodies are, from its joints: MuJoCo's kinematics, in SIMD lanes across worlds."""

from typing import Any

import mujoco
import numpy as np

from safety_tasks._util import Array, helper
from safety_tasks._util.lanes import WIDTH, in_lanes, lanes, record
from safety_tasks.physics.algebra import OFFSET, offset, quaternion_about, rotation_of

FRAME = record(position=lanes(3), rotation=lanes(3, 3))
VALUES = record(value=lanes(7))
"""Room for a joint's part of qpos, or for any other few numbers."""

_BODY = record(parent=int, first_joint=int, joints=int, offset=OFFSET, slot=int, turns=bool)
"""A mocap body has a `slot` in the positions and the anchors, and others -1. Its yaw counts if it `turns`."""
_JOINT = record(type=int, qpos=int, size=int, position=(float, 3), axis=(float, 3), reference=float)

_FREE, _BALL, _SLIDE = (int(getattr(mujoco.mjtJoint, f"mjJNT_{name}")) for name in ("FREE", "BALL", "SLIDE"))


def read_tree(model: mujoco.MjModel, slots: dict[int, int], columns: Array) -> tuple[Array, Array]:
    """The tables of a model's bodies and joints, given its mocap bodies' slots and its qpos's columns."""
    bodies = np.zeros(model.nbody, _BODY)
    bodies["parent"] = model.body_parentid
    bodies["first_joint"] = model.body_jntadr
    bodies["joints"] = model.body_jntnum
    bodies["offset"] = list(map(offset, model.body_pos, model.body_quat))
    bodies["slot"] = [slots.get(body, -1) for body in range(model.nbody)]
    roots = model.body_rootid[model.geom_bodyid]
    is_centred_sphere = (model.geom_type == int(mujoco.mjtGeom.mjGEOM_SPHERE)) & ~model.geom_pos.any(axis=1)
    bodies["turns"][roots[~is_centred_sphere | (roots != model.geom_bodyid)]] = True
    starts = model.jnt_qposadr
    sizes = np.diff(starts, append=model.nq)
    joints = (model.jnt_type, columns[starts], sizes, model.jnt_pos, model.jnt_axis, model.qpos0[starts])
    return bodies, np.array([*zip(*joints, strict=True)], _JOINT)


@in_lanes
def follow(frame: Any, parent: Any, offset: Any) -> None:
    """Put a frame at an offset in another."""
    frame.position = parent.position + parent.rotation @ offset.position
    frame.rotation = parent.rotation @ offset.rotation


@in_lanes
def _stand(frame: Any, offset: Any) -> None:
    frame.position = offset.position
    frame.rotation = offset.rotation


@in_lanes
def _face(frame: Any, yaw: Any) -> None:
    cos, sin = np.cos(yaw.value[0]), np.sin(yaw.value[0])
    frame.rotation = [[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]


@in_lanes
def _free(frame: Any, qpos: Any) -> None:
    frame.position = qpos.value[:3]
    frame.rotation = rotation_of(qpos.value[3:])


@in_lanes
def _slide(frame: Any, joint: Any, qpos: Any) -> None:
    frame.position += frame.rotation @ joint.axis * (qpos.value[0] - joint.reference)


def _turn(frame: Any, joint: Any, quaternion: Array) -> None:
    pivot = frame.position + frame.rotation @ joint.position
    frame.rotation = rotation = frame.rotation @ rotation_of(quaternion)
    frame.position = pivot - rotation @ joint.position


@in_lanes
def _ball(frame: Any, joint: Any, qpos: Any) -> None:
    _turn(frame, joint, qpos.value[:4])


@in_lanes
def _hinge(frame: Any, joint: Any, qpos: Any) -> None:
    _turn(frame, joint, quaternion_about(joint.axis, qpos.value[0] - joint.reference))


@helper
def place_bodies(
    bodies: Array, joints: Array, qpos: Array, position: Array, anchor: Array, frames: Array, values: Any
) -> None:
    """Fill a `FRAME` for each body. `qpos`, `position` and `anchor` start with the lanes' worlds."""
    worlds = min(len(qpos), WIDTH)
    for index in range(len(bodies)):
        body, frame = bodies[index], frames[index]
        if body.parent:
            follow(frame, frames[body.parent], body.offset)
        else:
            _stand(frame, body.offset)
        if body.slot >= 0:
            for lane in range(worlds):
                values.value[0, lane] = anchor[lane, body.slot, 2]
                for i in range(3):
                    frame.position[i, lane] = position[lane, body.slot, i]
            if body.turns:
                _face(frame, values)
        for j in range(body.first_joint, body.first_joint + body.joints):
            joint = joints[j]
            for i in range(joint.size):
                for lane in range(worlds):
                    values.value[i, lane] = qpos[lane, joint.qpos + i]
            if joint.type == _FREE:
                _free(frame, values)
            elif joint.type == _BALL:
                _ball(frame, joint, values)
            elif joint.type == _SLIDE:
                _slide(frame, joint, values)
            else:
                _hinge(frame, joint, values)
