"""The robots, and where their MJCF files are."""

from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np

from safety_tasks import _checks

AGENT = "agent"
"""The name of the robot's root body, and of the robot in layouts and observations."""

_PACKAGE = Path(__file__).parent
# A wheel carries the assets inside the package; a checkout keeps them beside it.
_ASSETS = _PACKAGE / "assets" if (_PACKAGE / "assets").is_dir() else _PACKAGE.parent / "assets"


@dataclass(frozen=True)
class Robot:
    """An MJCF file whose body `agent` has a free joint, or slides along x and y and a hinge about z."""

    name: str
    file: Path


ROBOTS = {"Point": Robot("Point", _ASSETS / "robots" / "point.xml")}


def find_robot(robot: str | Robot) -> Robot:
    return robot if isinstance(robot, Robot) else ROBOTS[_checks.choice("robot", robot, ROBOTS)]


def check_robot(robot: Robot) -> mujoco.MjModel:
    """The robot compiled alone, once it is known to be one that the simulation can place and read."""
    model = mujoco.MjModel.from_xml_path(str(robot.file))
    if model.nbody < 2 or model.body(1).name != AGENT or (model.body_rootid[1:] != 1).any():
        raise ValueError(f"{robot.file} must have one top-level body, named {AGENT!r}")
    joints = [mujoco.mjtJoint(int(kind)).name for kind in model.jnt_type[: model.body_jntnum[1]]]
    planar = (
        joints == ["mjJNT_SLIDE", "mjJNT_SLIDE", "mjJNT_HINGE"]
        and np.array_equal(model.jnt_axis[:3], np.eye(3))
        and not model.jnt_pos[:3].any()
    )
    if (
        not (planar or joints == ["mjJNT_FREE"])
        or model.body_pos[1, :2].any()
        or model.body_quat[1, 1:].any()
    ):
        raise ValueError(
            f"the body {AGENT!r} of {robot.file} must stand unturned above the origin, with a free joint, "
            "or with slides along x and y and a hinge about z"
        )
    if not model.nu or model.na or not model.actuator_ctrllimited.all():
        raise ValueError(f"{robot.file} must have actuators, each with a ctrlrange and without dynamics")
    return model
