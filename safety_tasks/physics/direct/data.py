"""What the direct solver knows of the worlds in its lanes. Vectors are in the world's frame."""

from typing import Any, NamedTuple

import mujoco
import numpy as np

from safety_tasks._util import Array, inlined
from safety_tasks._util.lanes import WIDTH, lanes, new_records, record
from safety_tasks.physics.direct.colliders import FOUND_CONTACT
from safety_tasks.physics.direct.model import SITE_SENSORS, SPAN, Model

NUMBER = record(value=lanes())
FRAME = record(
    position=lanes(3),
    rotation=lanes(3, 3),
    velocity=lanes(3),
    spin=lanes(3),
    # While no dof accelerates.
    acceleration=lanes(3),
    angular_acceleration=lanes(3),
)
WRENCH = record(force=lanes(3), torque=lanes(3))
JOINT = record(qpos=lanes(4))
DOF = record(
    qvel=lanes(),
    qacc=lanes(),
    # At unit speed it moves a point p at `shift + cross(turn, p - anchor)`.
    shift=lanes(3),
    turn=lanes(3),
    anchor=lanes(3),
)
TRIPLE = record(first=DOF, second=DOF, third=DOF)
SHAPE = record(position=lanes(3), rotation=lanes(3, 3), box_centre=lanes(3))
TERM = record(
    # Its six rows are `linear` times the velocity at `point`, and `angular` times the spin.
    point=lanes(3),
    linear=lanes(3, 3),
    angular=lanes(3, 3),
    target=lanes(6),
    # Its matrix of weights has this diagonal, and `coupling` between the first row and each of the others.
    weight=lanes(6),
    coupling=lanes(5),
    # Of a contact.
    distance=lanes(),
    edge_weight=lanes(),
    least_residual=lanes(),  # How near an edge is to the point at which it starts to count.
    edges=lanes(2, 5),  # The weights with which its edges are in the system.
)
"""A body, a tether or a contact, as a term of the sum of squares in `newton.py`."""
SITE_READINGS = record(vectors=lanes(len(SITE_SENSORS), 3))
ROWS = record(value=lanes(6))
COLUMNS = record(value=lanes(3, 6))
"""Those of a term's Jacobian that belong to one triple."""
BLOCK = record(matrix=lanes(3, 3), vector=lanes(3))
"""Of a linear system. Those on the diagonal have their part of the right-hand side in `vector`."""
TERM_INDEX = record(links=SPAN, group=int)
MASS = record(mass=lanes(), inertia=lanes(3))
DAMPING = record(value=lanes(3))
STRENGTH = record(gain=lanes(), velocity_bias=lanes(), force_range=lanes(2))
GRIP = record(friction=lanes(5), compliance=lanes(), near_tie=lanes())
"""Of a contact group. Its `compliance` is MuJoCo's R for an impedance of one half."""


def dofs_of(triple: Any) -> list[Any]:
    """In an `in_lanes` function, the three `DOF` records of a `TRIPLE`."""
    return [triple.first, triple.second, triple.third]


def each(triple: Any, field: str) -> Array:
    """Likewise one field of them, such as "qvel"."""
    return np.array([getattr(dof, field) for dof in dofs_of(triple)])


class Data(NamedTuple):
    """Room for the work on `WIDTH` worlds. It carries nothing from one such block to the next."""

    unsure: Array
    """Which lanes have no world, or one that must be left to MuJoCo, (WIDTH,)."""
    masses: Array
    """With each lane's scales, for each body. The next three are likewise for triples, motors and groups."""
    dampings: Array
    strengths: Array
    grips: Array
    joints: Array
    mocaps: Array
    """The quaternion of each mocap body, as a `JOINT`."""
    dofs: Array
    triples: Array
    """The same memory as `dofs`."""
    ctrl: Array
    applied: Array
    """The `WRENCH` from outside on each body, about its centre of mass."""
    driven: Array
    """That of the motors, about its origin."""
    frames: Array
    """Of each body."""
    shapes: Array
    terms: Array
    term_index: Array
    """For each term, the dofs that move it, and the group of a contact."""
    columns: Array
    """Each term's Jacobian, (terms, links)."""
    inertia: Array
    """The normal equations of the bodies' terms, (triples, triples)."""
    system: Array
    """Those of all terms."""
    factors: Array
    """Room for solving a system."""
    flags: Array
    """One `NUMBER`, for a condition that a kernel reads lane by lane."""
    sensors: Array
    residual: Array
    """One record of `ROWS`, for the term at hand."""
    site_readings: Array
    """One record, for the site at hand."""
    contact_counts: Array
    """Of the group at hand, (WIDTH,)."""
    found: Array
    """The contacts of the pair at hand."""
    model_address: Array
    """Of the `MjModel` that has the sizes of the worlds at hand, (1,)."""
    data_address: int
    """Of an `MjData`, through which MuJoCo's collision functions get their geoms' poses."""
    geom_xpos: Array
    geom_xmat: Array


@inlined
def give_up_flagged(data: Data) -> None:
    """Leave to MuJoCo the lanes whose flag is set."""
    for lane in range(WIDTH):
        data.unsure[lane] |= data.flags[0].value[lane] != 0


def new_data(model: Model, mj_model: mujoco.MjModel, mj_data: mujoco.MjData) -> Data:
    """It holds the address of MuJoCo's data, so the caller must keep that."""
    bodies = len(model.bodies)
    size = len(model.triples)
    dofs = new_records(DOF, 3 * size)
    terms = bodies + len(model.tethers) + int(model.contact_groups["capacity"].sum())
    spans = np.concatenate([model.bodies["links"], model.contact_groups["links"]])
    frames = new_records(FRAME, bodies)
    frames[0]["rotation"] = np.eye(3)[..., None]
    return Data(
        unsure=np.zeros(WIDTH, bool),
        masses=new_records(MASS, bodies),
        dampings=new_records(DAMPING, size),
        strengths=new_records(STRENGTH, len(model.motors)),
        grips=new_records(GRIP, len(model.contact_groups)),
        joints=new_records(JOINT, len(model.joints)),
        mocaps=new_records(JOINT, mj_model.nmocap),
        dofs=dofs,
        triples=dofs.view(TRIPLE),
        ctrl=new_records(NUMBER, len(model.motors)),
        applied=new_records(WRENCH, bodies),
        driven=new_records(WRENCH, bodies),
        frames=frames,
        shapes=new_records(SHAPE, len(model.shapes)),
        terms=new_records(TERM, terms),
        term_index=np.zeros(terms, TERM_INDEX),
        columns=new_records(COLUMNS, terms, int(spans["size"].max())),
        factors=new_records(BLOCK, size, size),
        inertia=new_records(BLOCK, size, size),
        system=new_records(BLOCK, size, size),
        flags=new_records(NUMBER, 1),
        sensors=new_records(NUMBER, mj_model.nsensordata),
        residual=new_records(ROWS, 1),
        site_readings=new_records(SITE_READINGS, 1),
        contact_counts=np.zeros(WIDTH, np.int64),
        found=np.zeros(mujoco.mjMAXCONPAIR, FOUND_CONTACT),
        model_address=np.zeros(1, np.uintp),
        data_address=mj_data._address,  # noqa: SLF001 - The bindings offer it for calls from C.
        geom_xpos=mj_data.geom_xpos,
        geom_xmat=mj_data.geom_xmat,
    )
