"""Reading which shapes of a model can touch, and how soft its contacts and tethers are.

The rules are those of MuJoCo's manual, under "Collision detection" and "Solver parameters".
"""

import itertools
from collections import defaultdict

import mujoco
import numpy as np

from safety_tasks._util import Array
from safety_tasks.physics.algebra import offset
from safety_tasks.physics.direct import model as tables
from safety_tasks.physics.direct.colliders import collider, is_exact
from safety_tasks.physics.direct.model import Links, dofs_moving
from safety_tasks.scene.parts import is_free

_MOST_CONTACTS_IN_A_GROUP = 32
_FLOOR = 0
_ROBOT = 1
# A near tie's force, over the root of MuJoCo's tolerance times the trace of the robot's inertia. It was
# chosen by trial: at 15, a step of a ramming Car can be 1.2e-6 off MuJoCo's.
_NEAR_TIE = 25


def contacts_are_understood(model: mujoco.MjModel) -> bool:
    """Whether all contacts have friction, a time constant, no margin, and MuJoCo's usual impedance curve."""
    solid = _is_solid(model)
    solimp = model.geom_solimp[solid]
    fractions = solimp[:, [0, 1, 3]]
    return bool(
        (model.geom_condim[solid] >= 3).all()
        and (model.geom_friction[solid, 0] >= tables.LEAST_FRICTION).all()
        and (model.geom_solref[solid] > 0).all()
        and not model.geom_margin[_FLOOR] + model.geom_gap[_FLOOR]
        and (solimp[:, 4] == 2).all()
        and (solimp[:, 2] > mujoco.mjMINVAL).all()
        and ((fractions >= mujoco.mjMINIMP) & (fractions <= mujoco.mjMAXIMP)).all()
    )


def read_contacts(model: mujoco.MjModel, links: Links) -> tuple[Array, Array, Array]:
    """The tables of shapes, of pairs and of contact groups."""
    geoms = np.flatnonzero(_is_solid(model)).tolist()
    grouped = defaultdict(list)
    for pair in itertools.combinations(geoms, 2):
        if _can_touch(model, *pair):
            first, second = sorted(pair, key=lambda geom: model.geom_type[geom])  # As colliders take them.
            bodies = model.geom_bodyid[first], model.geom_bodyid[second]
            grouped[bodies, _mixed_parameters(model, first, second)].append((first, second))

    pairs: list[tuple] = []
    groups = []
    for (bodies, (softness, friction)), members in grouped.items():
        start = len(pairs)
        sensor = _contact_sensor(model, *bodies)
        for first, second in members:
            function = collider(model.geom_type[first], model.geom_type[second])
            shapes = geoms.index(first), geoms.index(second)
            pairs.append((*shapes, first == _FLOOR, function, is_exact(function), sensor))
        most = sum(mujoco.mj_maxContact(model, *member, 1) for member in members)
        capacity = min(most, _MOST_CONTACTS_IN_A_GROUP)
        weights = model.body_invweight0[list(bodies), 0]
        of_robot = model.body_rootid[list(bodies)] == _ROBOT
        inverse_masses = weights[of_robot].sum(), weights[~of_robot].sum()
        on_floor = members[0][0] == _FLOOR
        spans = (start, len(members)), links.add(*bodies)
        groups.append(
            (*spans, capacity, softness, friction, on_floor, *inverse_masses, _near_tie(model, bodies))
        )

    return (
        np.array([_read_shape(model, geom) for geom in geoms], tables.SHAPE),
        np.array(pairs, tables.PAIR),
        np.array(groups, tables.CONTACT_GROUP),
    )


def read_tethers(model: mujoco.MjModel) -> Array:
    """The table of the welds that pull movable bodies along their paths."""
    rows = []
    for weld in range(model.neq):
        bodies = [model.eq_obj1id[weld], model.eq_obj2id[weld]]
        softness = _softness(model, model.eq_solref[weld], model.eq_solimp[weld])
        compliance = np.repeat(model.body_invweight0[bodies].sum(axis=0), 3)
        rows.append((*bodies, softness, compliance))
    return np.array(rows, tables.TETHER)


def _is_solid(model: mujoco.MjModel) -> Array:
    return (model.geom_contype | model.geom_conaffinity) != 0


def _read_shape(model: mujoco.MjModel, geom: int) -> tuple:
    pose = offset(model.geom_pos[geom], model.geom_quat[geom])
    return geom, model.geom_bodyid[geom], pose, model.geom_aabb[geom, :3], model.geom_aabb[geom, 3:]


def _can_touch(model: mujoco.MjModel, first: int, second: int) -> bool:
    contype, conaffinity = model.geom_contype, model.geom_conaffinity
    if not (contype[first] & conaffinity[second] or contype[second] & conaffinity[first]):
        return False
    earlier, later = model.body_weldid[model.geom_bodyid[[first, second]]]
    if dofs_moving(model, earlier) == dofs_moving(model, later):
        return False
    for parent, child in ((earlier, later), (later, earlier)):
        if parent != 0 and model.body_weldid[model.body_parentid[child]] == parent:
            return False
    return not (first == _FLOOR and _skims_the_floor(model, second))


def _skims_the_floor(model: mujoco.MjModel, geom: int) -> bool:
    """Whether it is a sphere like Point's, which may reach the floor but has no way to press on it."""
    body = model.body(model.geom_bodyid[geom])
    is_sphere = model.geom_type[geom] == int(mujoco.mjtGeom.mjGEOM_SPHERE)
    if not is_sphere or model.geom_pos[geom].any() or body.parentid[0] != 0 or body.quat[1:].any():
        return False
    joints = model.jnt_bodyid == body.id
    slides = [int(mujoco.mjtJoint.mjJNT_SLIDE)] * 2
    is_planar = model.jnt_type[joints].tolist() == [*slides, int(mujoco.mjtJoint.mjJNT_HINGE)]
    stays_level = is_planar and np.array_equal(model.jnt_axis[joints], np.eye(3))
    return stays_level and body.pos[2] >= model.geom_size[geom, 0]


def _mixed_parameters(model: mujoco.MjModel, first: int, second: int) -> tuple[tuple, tuple]:
    """The `SOFTNESS` and the friction of the contacts between two geoms."""
    priority = model.geom_priority[[first, second]]
    geoms = np.array([first, second])[priority == priority.max()]
    softness = _softness(model, model.geom_solref[geoms].mean(axis=0), model.geom_solimp[geoms].mean(axis=0))
    friction = np.maximum(model.geom_friction[geoms].max(axis=0), mujoco.mjMINMU)[[0, 0, 1, 2, 2]]
    friction[model.geom_condim[geoms].max() - 1 :] = 0
    return softness, tuple(friction)


def _softness(model: mujoco.MjModel, solref: Array, solimp: Array) -> tuple[float, ...]:
    least, most, width, midpoint, _ = solimp
    time_constant = max(solref[0], 2 * model.opt.timestep)
    stiffness = 1 / (most * time_constant * solref[1]) ** 2
    return stiffness, 2 / (most * time_constant), least, most, width, midpoint


def _near_tie(model: mujoco.MjModel, bodies: tuple[int, int]) -> float:
    """The force on an edge below which MuJoCo's solver may stop short, by up to 2e-6 in a step's result.

    It is 0 where such an error is within the conformance suite's tolerances: in a planar robot's contacts,
    and between other bodies. A robot on a free joint, whose every step has contacts, is held to 1e-9.
    """
    if not (is_free(model, _ROBOT) and _ROBOT in model.body_rootid[list(bodies)]):
        return 0.0
    inertia = model.dof_M0[model.body_rootid[model.dof_bodyid] == _ROBOT].sum()
    return _NEAR_TIE * np.sqrt(model.opt.tolerance) * inertia


def _contact_sensor(model: mujoco.MjModel, first: int, second: int) -> int:
    """The column that counts the contacts between the objects that two bodies belong to, or -1."""
    roots = {model.body_rootid[first], model.body_rootid[second]}
    for sensor in np.flatnonzero(model.sensor_type == int(mujoco.mjtSensor.mjSENS_CONTACT)):
        if {model.sensor_objid[sensor], model.sensor_refid[sensor]} == roots:
            return model.sensor_adr[sensor]
    return -1
