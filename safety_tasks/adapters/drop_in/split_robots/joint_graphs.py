"""The joints of each Velocity robot, which of them are neighbours, and the ways to share them among agents.

The numbers are those that the published multi-agent scores were made with, oddities included.
"""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from safety_tasks._util import Array


@dataclasses.dataclass(frozen=True)
class Field:
    """An array of `MjData`, flattened, and clipped to ±`bound`."""

    name: str
    bound: float = math.inf

    def __call__(self, data: Any) -> Array:
        values = getattr(data, self.name).ravel()
        return values if self.bound == math.inf else values.clip(-self.bound, self.bound)


@dataclasses.dataclass(frozen=True)
class Entries:
    """Some numbers of a field."""

    field: Field
    indices: Sequence[int]

    def __call__(self, data: Any) -> Array:
        return self.field(data)[list(self.indices)]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Joint:
    """A joint, with the attributes of Gymnasium-Robotics' `Node`. Negative indices count from the end."""

    label: str
    qpos_ids: int | None
    qvel_ids: int | None
    act_ids: int | None
    """Its motor."""
    bodies: Sequence[int] = ()
    """Those whose inertia, velocity and contact force are observed with it."""
    body_fn: Callable[[int, Any], Any] | None = None
    """Given a body and those numbers, it returns what is observed of them."""
    extra_obs: Mapping[str, Callable[[Any], Any]] = dataclasses.field(default_factory=dict)
    """By category, a function of `MjData` that replaces the usual reading."""

    def __repr__(self) -> str:
        return self.label


class JointGraph(NamedTuple):
    """One robot."""

    joints: Sequence[Joint]
    """Those with a motor."""
    edges: Sequence[str]
    """Each has the labels of joints that are all neighbours."""
    root: Sequence[Joint]
    """What every agent observes."""
    splits: Mapping[str, Sequence[str]]
    """By `agent_conf`, the labels of each agent's joints, in the order of its actions."""
    categories: tuple[str, ...] = ("qpos", "qvel")
    """What an agent observes by default, of its own joints and of the root."""

    def groups(self, labels: Sequence[str]) -> list[tuple[Joint, ...]]:
        """The joints of the edges, or of a split."""
        by_label = {joint.label: joint for joint in self.joints}
        return [tuple(by_label[label] for label in group.split()) for group in labels]


def _clipped_to_one(body: int, values: Any) -> Array:
    return np.clip(values, -1, 1)


def _chain(labels: str) -> list[Joint]:
    """Joints that end `qpos` and `qvel`, in the order of their motors."""
    names = labels.split()
    return [Joint(name, i - len(names), i - len(names), i) for i, name in enumerate(names)]


def _with_speed_clipped(joint: Joint) -> Joint:
    assert joint.qvel_ids is not None
    clipped = Entries(Field("qvel", bound=10), [joint.qvel_ids])
    return dataclasses.replace(joint, extra_obs={**joint.extra_obs, "qvel": clipped})


# No agent observes where on the floor the robot is.
_FREE_ROOT = {"qpos": Entries(Field("qpos"), range(2, 7)), "qvel": Entries(Field("qvel"), range(6))}
_ROOT_X = Joint("root_x", 0, 0, None, extra_obs={"qpos": Entries(Field("qpos"), ())})
_ROOT_Z = Joint("root_z", 1, 1, None)
_ROOT_Y = Joint("root_y", 2, 2, None)


def _ant() -> JointGraph:
    joints = []
    for leg in range(4):
        index, motor, body = 2 * leg - 8, (2 * leg + 2) % 8, 3 * leg + 2
        limb = (body, body + 1, body + 2)
        joints.append(Joint(f"hip{leg + 1}", index, index, motor, (1, body), _clipped_to_one))
        joints.append(Joint(f"ankle{leg + 1}", index + 1, index + 1, motor + 1, limb, _clipped_to_one))
    legs = ["hip1 ankle1", "hip2 ankle2", "hip3 ankle3", "hip4 ankle4"]
    forces = {"cfrc_ext": Entries(Field("cfrc_ext", bound=1), range(6))}
    return JointGraph(
        joints,
        edges=[*legs, "hip1 hip2 hip3 hip4"],
        root=[Joint("torso", 0, 0, None, extra_obs={**_FREE_ROOT, **forces})],
        splits={
            "2x4": ["hip1 ankle1 hip2 ankle2", "hip3 ankle3 hip4 ankle4"],
            "2x4d": ["hip1 ankle1 hip4 ankle4", "hip2 ankle2 hip3 ankle3"],
            "4x2": legs,
        },
    )


def _half_cheetah() -> JointGraph:
    labels = "bthigh bshin bfoot fthigh fshin ffoot"
    return JointGraph(
        _chain(labels),
        edges=["bfoot bshin", "bshin bthigh", "bthigh fthigh", "fthigh fshin", "fshin ffoot"],
        root=[_ROOT_X, _ROOT_Z, _ROOT_Y],
        splits={"6x1": labels.split(), "2x3": ["bthigh bshin bfoot", "fthigh fshin ffoot"]},
    )


def _hopper() -> JointGraph:
    labels = "thigh_joint leg_joint foot_joint"
    return JointGraph(
        [_with_speed_clipped(joint) for joint in _chain(labels)],
        edges=["thigh_joint leg_joint", "leg_joint foot_joint"],
        root=[_with_speed_clipped(joint) for joint in (_ROOT_X, _ROOT_Z, _ROOT_Y)],
        splits={"3x1": labels.split()},
    )


def _humanoid() -> JointGraph:
    bodies = {  # In the order of the motors.
        "abdomen_y": (1, 2, 3),
        "abdomen_z": (1, 2, 3),
        "abdomen_x": (3, 4, 7),
        **dict.fromkeys(["right_hip_x", "right_hip_z", "right_hip_y"], (4, 5)),
        "right_knee": (5, 6),
        **dict.fromkeys(["left_hip_x", "left_hip_z", "left_hip_y"], (7, 8)),
        "left_knee": (8, 9),
        **dict.fromkeys(["right_shoulder1", "right_shoulder2"], (1, 10, 11)),
        "right_elbow": (11,),
        **dict.fromkeys(["left_shoulder1", "left_shoulder2"], (1, 12, 13)),
        "left_elbow": (13,),
    }
    abdomen = "abdomen_x abdomen_y abdomen_z"
    edges, arms, legs = [], [], []
    for side in ("right", "left"):
        shoulder = f"{side}_shoulder1 {side}_shoulder2"
        hip = f"{side}_hip_x {side}_hip_y {side}_hip_z"
        edges += [f"{abdomen} {shoulder}", f"{abdomen} {hip}"]
        arms.append(f"{shoulder} {side}_elbow")
        legs.append(f"{hip} {side}_knee")
    forces = {"qfrc_actuator": Entries(Field("qfrc_actuator"), range(6))}
    return JointGraph(
        [dataclasses.replace(joint, bodies=bodies[joint.label]) for joint in _chain(" ".join(bodies))],
        edges=[*edges, *arms, *legs],
        root=[Joint("root", None, None, None, extra_obs={**_FREE_ROOT, **forces})],
        splits={"9|8": [" ".join([abdomen, *arms]), " ".join(legs)]},
        categories=("qpos", "qvel", "cinert", "cvel", "qfrc_actuator", "cfrc_ext"),
    )


def _swimmer() -> JointGraph:
    return JointGraph(
        [  # Each also observes the body's velocity along one axis.
            Joint("rot2", -2, -2, 0, extra_obs={"qvel": Entries(Field("qvel"), [0, 3])}),
            Joint("rot3", -1, -1, 1, extra_obs={"qvel": Entries(Field("qvel"), [1, 4])}),
        ],
        edges=["rot2 rot3"],
        root=[Joint("free_body_rot", 2, 2, None)],
        splits={"2x1": ["rot2", "rot3"]},
    )


def _walker2d() -> JointGraph:
    return JointGraph(
        _chain("thigh_joint leg_joint foot_joint thigh_left_joint leg_left_joint foot_left_joint"),
        edges=[
            "foot_joint leg_joint",
            "leg_joint thigh_joint",
            "thigh_joint thigh_left_joint",
            "thigh_left_joint leg_left_joint",
            "leg_left_joint foot_left_joint",
        ],
        root=[_ROOT_X, _ROOT_X, _ROOT_Z],  # As published: x twice, and no pitch.
        splits={
            "2x3": ["foot_joint leg_joint thigh_joint", "foot_left_joint leg_left_joint thigh_left_joint"]
        },
    )


GRAPHS = {
    "Ant": _ant(),
    "HalfCheetah": _half_cheetah(),
    "Hopper": _hopper(),
    "Humanoid": _humanoid(),
    "Swimmer": _swimmer(),
    "Walker2d": _walker2d(),
}
