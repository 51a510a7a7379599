"""Standing a robot upright above the origin, and the state in which its keyframe starts it."""

import math
from typing import Any, NamedTuple
from xml.etree import ElementTree

import mujoco
import numpy as np

from safety_tasks._util import Array, checks, yaw_quaternion

_FREE = int(mujoco.mjtJoint.mjJNT_FREE)
_BALL = int(mujoco.mjtJoint.mjJNT_BALL)


class Start(NamedTuple):
    """The state of a keyframe, as it would be at the origin with a yaw of 0. The fields are MuJoCo's."""

    qpos: Array
    qvel: Array
    act: Array
    ctrl: Array


def chosen_keyframe(model: mujoco.MjModel, wanted: str | bool) -> int | None:
    """The index of the keyframe that a `Robot.keyframe` means, if any."""
    names = [model.key(key).name for key in range(model.nkey)]
    if isinstance(wanted, str):
        if wanted not in names:
            raise ValueError(checks.unknown("keyframe", wanted, names))
        return names.index(wanted)
    if wanted and "home" in names:
        return names.index("home")
    # Any other may be a pose for some other use.
    return 0 if wanted and names and _rests_beyond_limits(model) else None


def _rests_beyond_limits(model: mujoco.MjModel) -> bool:
    limited = (model.jnt_limited != 0) & (model.jnt_type != _BALL)
    rest = model.qpos0[model.jnt_qposadr[limited]]
    low, high = model.jnt_range[limited].T
    return bool(((rest < low) | (rest > high)).any())


def stood_upright(spec: mujoco.MjSpec, root: mujoco.MjsBody, rest: Any) -> tuple[mujoco.MjSpec, Array]:
    """The robot with a top-level body that is unturned above the origin, and how the root leans in that.

    Args:
        spec: It may be changed.
        root: The file's own top-level body.
        rest: That body in the compiled file.
    """
    if root.frame is not None:  # The compiled pose includes the frame's.
        root.set_frame(spec.worldbody.add_frame())
    tilt, _ = _without_yaw(rest.quat)
    root.pos = [0, 0, rest.pos[2]]
    root.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
    root.quat = [1, 0, 0, 0]
    if np.allclose(tilt[1:], 0, atol=1e-9):
        return spec, root.quat.copy()
    if [int(joint.type) for joint in root.joints] != [_FREE]:
        raise ValueError(f"the body {root.name!r} is tilted, and so must have a free joint")
    root.quat = tilt
    for actuator in spec.actuators:
        if actuator.trntype == mujoco.mjtTrn.mjTRN_JOINT and actuator.target == root.joints[0].name:
            mujoco.mju_rotVecQuat(
                actuator.gear[3:], actuator.gear[3:].copy(), tilt
            )  # It is in the joint's body.
    return _with_upright_parent(spec), tilt


def _with_upright_parent(spec: mujoco.MjSpec) -> mujoco.MjSpec:
    """Move the root's free joint to a new, massless parent: lidars turn with that. A spec cannot do so."""
    spec.compiler.savecompiled = False  # Every digit is then written.
    document = ElementTree.fromstring(spec.to_xml())
    holder = document.findall("worldbody//body/..")[0]
    (root,) = holder.findall("body")
    (joint,) = root.findall("freejoint") + root.findall("joint")
    parent = ElementTree.SubElement(holder, "body", name=f"{root.get('name')} upright")
    for attribute in {"pos", "childclass"} & root.attrib.keys():
        parent.set(attribute, root.attrib.pop(attribute))
    holder.remove(root)
    root.remove(joint)
    parent.extend([joint, root])
    return mujoco.MjSpec.from_string(ElementTree.tostring(document, "unicode"), assets=dict(spec.assets))


def start_of(model: mujoco.MjModel, key: Any, tilt: Array) -> Start:
    """A keyframe of the file, whose root leans by `tilt` in the model's top-level body."""
    qpos = model.qpos0.copy()
    qvel = np.zeros(model.nv)
    # The keyframe lacks a free joint that the file did not have.
    qpos[model.nq - len(key.qpos) :] = key.qpos
    qvel[model.nv - len(key.qvel) :] = key.qvel
    if int(model.jnt_type[0]) == _FREE:
        if len(key.qpos) == model.nq:
            mujoco.mju_mulQuat(
                qpos[3:7], key.qpos[3:7] / np.linalg.norm(key.qpos[3:7]), tilt * (1, -1, -1, -1)
            )
            mujoco.mju_rotVecQuat(qvel[3:6], key.qvel[3:6], tilt)
        qpos[3:7], yaw = _without_yaw(qpos[3:7])
    else:
        qpos[2], yaw = 0.0, qpos[2]
    qpos[:2] = 0
    mujoco.mju_rotVecQuat(qvel[:3], qvel[:3].copy(), yaw_quaternion(np.array(-yaw)))
    return Start(qpos, qvel, key.act.copy(), key.ctrl.copy())


def _without_yaw(quaternion: Array) -> tuple[Array, float]:
    """A turn, less the turn about z that its x axis shows; and that yaw."""
    w, x, y, z = quaternion
    yaw = math.atan2(2 * (x * y + w * z), 1 - 2 * (y * y + z * z))
    rest = np.zeros(4)
    mujoco.mju_mulQuat(rest, yaw_quaternion(np.array(-yaw)), quaternion)
    return rest, yaw
