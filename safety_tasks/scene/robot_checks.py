"""What a robot must be like for the simulation to place, drive, read and save it."""

import mujoco
import numpy as np

from safety_tasks._util import checks
from safety_tasks.robots import AGENT, Robot


def check_robot(robot: Robot, model: mujoco.MjModel) -> None:
    """Raise ValueError unless the model, of the robot alone on the floor, will do."""
    _check_root(model)
    if not model.site(AGENT).bodyid[0]:
        raise ValueError(f"the site {AGENT!r} must be on the robot, for its sensors")
    if not ((model.geom_contype | model.geom_conaffinity)[model.geom_bodyid > 0] & 1).any():
        raise ValueError("no geom of the robot would touch the floor or an object: give one an odd contype")
    _check_actuators(model)
    _check_state(model)
    simple = (int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE))
    inner = range(model.body_jntnum[1], model.njnt)
    names = [model.joint(joint).name for joint in inner if model.jnt_type[joint] in simple]
    for joint in robot.start_joints:
        if joint not in names:
            raise ValueError(checks.unknown("joint in start_joints", joint, names))


def _check_root(model: mujoco.MjModel) -> None:
    root = model.body(1)
    kinds = [mujoco.mjtJoint(int(kind)).name for kind in model.jnt_type[: root.jntnum[0]]]
    planar = (
        kinds == ["mjJNT_SLIDE", "mjJNT_SLIDE", "mjJNT_HINGE"]
        and np.array_equal(model.jnt_axis[:3], np.eye(3))
        and not (model.jnt_pos[:3].any() or model.qpos0[:3].any())
    )
    if not (planar or kinds == ["mjJNT_FREE"]):
        raise ValueError(
            f"the body {root.name!r} must move with a free joint, "
            "or with slides along x and y and a hinge about z"
        )


def _check_actuators(model: mujoco.MjModel) -> None:
    if not model.nu:
        raise ValueError("a robot must have at least one actuator")
    owners = np.repeat(np.arange(model.nactuator), model.actuator_ctrlnum)
    for actuator in owners[model.actuator_ctrllimited == 0].tolist():
        kind = mujoco.mjtGain(int(model.actuator_gaintype[actuator])).name.removeprefix("mjGAIN_").lower()
        inputs = f" for each of its inputs ({kind})" if model.actuator_ctrlnum[actuator] > 1 else ""
        name = mujoco.mj_id2name(model, mujoco.mjtObj.mjOBJ_ACTUATOR, actuator) or actuator
        raise ValueError(f"the actuator {name!r} must have a ctrlrange{inputs}")


def _check_state(model: mujoco.MjModel) -> None:
    """A world keeps joints and activations. Any other state would be lost from one step to the next."""
    beyond = {
        "a delay, an interval or a history (nsample) of a sensor or an actuator": model.nhistory,
        "a plugin that keeps a state": model.npluginstate,
        "plastic deformation (springyield, yield)": model.nplastic,
        "a mocap body": model.nmocap,
        "the ipc contact mode": model.opt.enableflags & int(mujoco.mjtEnableBit.mjENBL_IPC)
        or model.flex_ipc.any(),
    }
    for what, present in beyond.items():
        if present:
            raise ValueError(f"a robot may not have {what}, which a saved state could not hold")
