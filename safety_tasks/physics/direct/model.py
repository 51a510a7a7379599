"""The constants of a compiled MuJoCo model, as the direct solver's kernels read them."""

from typing import NamedTuple

import mujoco
import numpy as np

from safety_tasks._util import Array
from safety_tasks._util.lanes import record
from safety_tasks.physics.algebra import OFFSET

SLIDE, HINGE, BALL = range(3)
"""The kinds of joint. A free joint is three slides and a ball."""
SITE_SENSORS = ("mjSENS_ACCELEROMETER", "mjSENS_VELOCIMETER", "mjSENS_GYRO", "mjSENS_MAGNETOMETER")
POSITION, VELOCITY = range(2)
"""What a sensor reads of a joint."""

LEAST_FRICTION = 0.1
"""Less makes a contact so stiff that whole Newton steps mostly go round in a circle."""

_VECTOR = (float, 3)
_INDEX = np.uint32  # Unsigned, so that a kernel need not allow for counting from the end.
SPAN = record(start=_INDEX, size=_INDEX)
"""Some rows of another table."""

BODY = record(
    parent=int,
    mocap=int,  # Or -1.
    is_robot=bool,
    offset=OFFSET,  # In its parent's frame.
    inertial=OFFSET,  # Its centre of mass and principal axes.
    mass=float,
    inertia=_VECTOR,
    gravity=_VECTOR,  # What its gravity compensation leaves.
    joints=SPAN,
    links=SPAN,
)
JOINT = record(kind=int, qpos=int, qvel=int, dof=_INDEX, axis=_VECTOR, reference=float)
"""`qpos` and `qvel` are its starts in MuJoCo's arrays. A slide or hinge is at rest at `reference`."""
TRIPLE = record(damping=_VECTOR, armature=_VECTOR, is_robot=bool)
"""Three dofs. The solver works on 3 x 3 blocks, so it has spare dofs to fill up the triples."""
LINK = record(triple=_INDEX, signs=_VECTOR, dofs=SPAN, only_slides=bool)
"""Dofs that move a body, or one of two bodies against the other: with it, against it, or not at all.

`dofs` covers those of the three that do. Where they are `only_slides`, a term's angular rows are zero.
"""
MOTOR = record(
    triple=int,  # Or -1, for one that acts on a site.
    body=int,
    gear=(float, 6),  # On the triple's dofs; or else a force and a torque at the body's origin.
    gain=float,
    velocity_bias=float,
    ctrl_range=(float, 2),
    force_range=(float, 2),
)
SENSOR = record(reading=int, column=int, size=int, body=int, site=OFFSET, joint=int)
"""With a `joint` of -1 it is on a site, and its `reading` is an index in `SITE_SENSORS`."""
SHAPE = record(geom=int, body=int, offset=OFFSET, box_centre=_VECTOR, box_size=_VECTOR)
"""A geom that can collide, with the box that covers it in its own frame."""
PAIR = record(first=int, second=int, on_floor=bool, collider=np.uintp, is_exact=bool, sensor=int)
"""Two shapes that can touch, MuJoCo's function for them, and the column of their contact sensor or -1."""
SOFTNESS = record(stiffness=float, damping=float, least=float, most=float, width=float, midpoint=float)
"""MuJoCo's `solref`, as a spring and a damper, and its `solimp`."""
CONTACT_GROUP = record(
    pairs=SPAN,
    links=SPAN,
    capacity=int,  # How many contacts it may have in one world.
    softness=SOFTNESS,
    friction=(float, 5),  # Two for sliding, one for spinning and two for rolling; 0 beyond `condim`.
    on_floor=bool,
    # MuJoCo's `body_invweight0`, summed over those of the two bodies that are the robot's, and the others.
    robot_inverse_mass=float,
    other_inverse_mass=float,
    near_tie=float,  # Newtons. With an edge's force so near to switching on or off, MuJoCo takes the step.
)
"""The pairs of shapes between two bodies whose contacts have the same parameters."""
TETHER = record(mocap_body=int, body=int, softness=SOFTNESS, compliance=(float, 6))


class Model(NamedTuple):
    """Each array holds the records of its name. None of a task's scales is in them."""

    timestep: float
    impratio: float
    has_armature: bool
    """Whether a joint of the robot has one."""
    nv: int
    first_contact_sensor: int
    """The column at which they start. They follow all others."""
    bodies: Array
    joints: Array
    triples: Array
    links: Array
    motors: Array
    sensors: Array
    shapes: Array
    pairs: Array
    contact_groups: Array
    tethers: Array
    fields: Array
    """One record, with the world's `gravity` and `magnetic` field."""


def dofs_moving(model: mujoco.MjModel, body: int) -> set[int]:
    """Those of a body and of its ancestors."""
    if body == 0:
        return set()
    own = np.flatnonzero(model.dof_bodyid == body).tolist()
    return {*own, *dofs_moving(model, model.body_parentid[body])}


def number_dofs(model: mujoco.MjModel) -> list[int]:
    """The solver's number for each of MuJoCo's dofs. A ball or a free joint starts a new triple."""
    numbers: list[int] = []
    count = 0
    for size in np.bincount(model.dof_jntid).tolist():
        if size > 1:
            count += -count % 3
        numbers += range(count, count + size)
        count += size
    return numbers


class Links:
    """Collects the table of `LINK` records."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model = model
        self._numbers = number_dofs(model)
        kinds = [mujoco.mjtJoint(kind).name for kind in model.jnt_type[model.dof_jntid]]
        places = np.arange(model.nv) - model.jnt_dofadr[model.dof_jntid]
        self._slides = {
            number
            for number, kind, place in zip(self._numbers, kinds, places, strict=True)
            if kind == "mjJNT_SLIDE" or (kind == "mjJNT_FREE" and place < 3)
        }
        self.rows: list[tuple] = []

    def add(self, first: int, second: int) -> tuple[int, int]:
        """List the dofs that move the second body against the first, and return their `SPAN`."""
        signs = np.zeros((self._numbers[-1] // 3 + 1, 3))
        for body, sign in ((first, -1), (second, 1)):
            for dof in dofs_moving(self._model, body):
                signs.flat[self._numbers[dof]] += sign
        start = len(self.rows)
        for triple in np.flatnonzero(signs.any(axis=1)):
            moving = np.flatnonzero(signs[triple])
            span = moving[0], moving[-1] + 1 - moving[0]
            self.rows.append((triple, signs[triple], span, self._slides.issuperset(3 * triple + moving)))
        return start, len(self.rows) - start
