"""Scaling the robot's mass, damping and motors, and the floor's friction, in a compiled model.

Constants and drawn values both go through `scaled_fields`, and so give the same bits.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import mujoco
import numpy as np

from safety_tasks._util import Array
from safety_tasks.scene import mjcf
from safety_tasks.scene.robot_model import FLOOR
from safety_tasks.scene.robot_settings import write_inertias
from safety_tasks.scene.variation import Variation
from safety_tasks.tasks.parameters import DAMPING, FRICTION, GEAR, MASS, SCALES

Scales = Mapping[str, float]
"""By name, some of the `SCALES`. The others are 1."""

# The entries of an actuator's `gainprm` and `biasprm` to which its force is in proportion.
_FORCE_ENTRIES = {
    "mjGAIN_FIXED": [0], "mjGAIN_AFFINE": [0, 1, 2], "mjGAIN_MUSCLE": [2, 3],
    "mjBIAS_NONE": [], "mjBIAS_AFFINE": [0, 1, 2], "mjBIAS_MUSCLE": [2, 3],
}  # fmt: skip
_FLOOR_ID = 0
_TOUCHING = 1e-9  # Metres.


def scales_in(variation: Variation, row: Array) -> Scales:
    """Those that are not 1 in one world's row of parameters."""
    scales = {name: float(row[variation.columns[name]]) for name in SCALES}
    return {name: scale for name, scale in scales.items() if scale != 1}


def compile_scaled(spec: mujoco.MjSpec, robots: Sequence[str], scales: Scales) -> mujoco.MjModel:
    """Compile a scene, which may be changed, and scale it. `robots` names their top-level bodies."""
    if FRICTION in scales:
        _let_floor_set_friction(spec)
    model = mjcf.compile_scene(spec)
    for name, scale in scales.items():
        for field, entries in scaled_fields(model, robots, name).items():
            getattr(model, field)[entries] *= scale
    if MASS in scales:
        mujoco.mj_setConst(model, mujoco.MjData(model))
        mjcf.stiffen_tether(model, mjcf.tethered_bodies(model))
    return model


def scaled_fields(model: mujoco.MjModel, robots: Sequence[str], name: str) -> dict[str, Array]:
    """The fields of a model that one scale multiplies, each with a mask of the entries.

    The mass also needs `mj_setConst`, and the friction a model that `compile_scaled` has made for it.

    Raises:
        ValueError: If the robot has an actuator whose force cannot be scaled.
    """
    roots = [mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, robot) for robot in robots]
    bodies = np.isin(model.body_rootid, roots)
    if name == MASS:
        masks = dict.fromkeys(["body_mass", "body_inertia"], bodies)
    elif name == DAMPING:
        masks = dict.fromkeys(["dof_damping", "dof_dampingpoly"], bodies[model.dof_bodyid])
    elif name == GEAR:
        masks = _force_masks(model)
    else:
        on_floor = (model.pair_geom1 == _FLOOR_ID) | (model.pair_geom2 == _FLOOR_ID)
        masks = {"geom_friction": np.arange(model.ngeom) == _FLOOR_ID, "pair_friction": on_floor}
    return {field: mask for field, mask in masks.items() if getattr(model, field)[mask].any()}


def scale_spec(spec: mujoco.MjSpec, robot: mujoco.MjModel, scales: Scales) -> None:
    """Write the scales into a compiled spec of a scene. `robot` is the scaled model of the robot alone."""
    if MASS in scales:
        write_inertias(spec, robot)
    for joint in spec.joints[: robot.njnt]:
        joint.damping *= scales.get(DAMPING, 1)
    if GEAR in scales:
        _write_motors(spec, robot)
    if FRICTION in scales:
        _let_floor_set_friction(spec)
        for element in (spec.geom(FLOOR), *_floor_pairs(spec)):
            element.friction *= scales[FRICTION]


def why_idle(model: mujoco.MjModel, robot: mujoco.MjModel, name: str) -> str | None:
    """Why a scale has no effect on a scene's model, or None. `robot` is that of the unscaled robot alone."""
    if name == DAMPING and not (robot.dof_damping.any() or robot.dof_dampingpoly.any()):
        return "the robot's joints have no damping"
    if name == FRICTION and model.opt.enableflags & int(mujoco.mjtEnableBit.mjENBL_OVERRIDE):
        return "the robot's file overrides the friction of all contacts"
    if name == FRICTION and not _may_rub(model):
        return "nothing rubs on the floor: the robot glides above it, and no object is movable"
    return None


def _force_masks(model: mujoco.MjModel) -> dict[str, Array]:
    """A servo's gain and bias grow together, so it keeps its target. Its `gear` would change that."""
    gains = np.zeros(model.actuator_gainprm.shape, bool)
    biases = np.zeros(model.actuator_biasprm.shape, bool)
    for index in range(model.nactuator):
        gain = mujoco.mjtGain(model.actuator_gaintype[index]).name
        bias = mujoco.mjtBias(model.actuator_biastype[index]).name
        if gain not in _FORCE_ENTRIES or bias not in _FORCE_ENTRIES or model.actuator_plugin[index] >= 0:
            raise ValueError(
                f"{GEAR} cannot scale the actuator {model.actuator(index).name or index!r}, whose force "
                "is not a plain gain and bias: it takes motors, servos, dampers, cylinders and muscles"
            )
        gains[index, _FORCE_ENTRIES[gain]] = True
        biases[index, _FORCE_ENTRIES[bias]] = True
    return {
        "actuator_gainprm": gains,
        "actuator_biasprm": biases,
        "actuator_forcerange": model.actuator_forcelimited.astype(bool),
        "jnt_actfrcrange": model.jnt_actfrclimited.astype(bool),
        "tendon_actfrcrange": model.tendon_actfrclimited.astype(bool),
    }


def _write_motors(spec: mujoco.MjSpec, robot: mujoco.MjModel) -> None:
    for actuator, gain, bias in zip(
        spec.actuators, robot.actuator_gainprm, robot.actuator_biasprm, strict=True
    ):
        actuator.gainprm = gain
        actuator.biasprm = bias
    for elements, field, limits in (
        (spec.actuators, "forcerange", robot.actuator_forcerange),
        (spec.joints, "actfrcrange", robot.jnt_actfrcrange),
        (spec.tendons, "actfrcrange", robot.tendon_actfrcrange),
    ):
        for element, limit in zip(elements, limits, strict=False):  # The robot's come first.
            if limit.any():  # MJCF has no empty range, and there is no force left to limit.
                setattr(element, field, limit)


def _let_floor_set_friction(spec: mujoco.MjSpec) -> None:
    """Leave all contacts as they are, but have those with the floor take nothing from the other shape.

    MuJoCo takes the larger friction of two shapes, unless one has priority. So the floor gets that, and each
    shape that had a say in its contacts with the floor gets an explicit pair.
    """
    floor = spec.geom(FLOOR)
    paired = {name for pair in _floor_pairs(spec) for name in (pair.geomname1, pair.geomname2)}
    for index, shape in enumerate(_moving_shapes(spec.worldbody)):
        collides = shape.contype & floor.conaffinity or shape.conaffinity & floor.contype
        if not collides or shape.name in paired:
            continue
        mixed = _mixed(floor, shape)
        if shape.adhesion or any(np.any(value != getattr(floor, field)) for field, value in mixed.items()):
            shape.name = shape.name or f"shape {index} on the floor"
            mixed["friction"] = mixed["friction"][[0, 0, 1, 2, 2]]
            own = {field: getattr(shape, field) for field in ("margin", "gap", "adhesion")}
            spec.add_pair(geomname1=FLOOR, geomname2=shape.name, **own, **mixed)
    floor.priority = 1 + max(shape.priority for shape in spec.geoms)


def _floor_pairs(spec: mujoco.MjSpec) -> list[mujoco.MjsPair]:
    return [pair for pair in spec.pairs if FLOOR in (pair.geomname1, pair.geomname2)]


def _moving_shapes(body: mujoco.MjsBody) -> Iterable[mujoco.MjsGeom]:
    for child in body.bodies:
        yield from child.find_all(mujoco.mjtObj.mjOBJ_GEOM) if child.joints else _moving_shapes(child)


def _mixed(floor: mujoco.MjsGeom, shape: mujoco.MjsGeom) -> dict[str, Any]:
    """The parameters of their contacts, by the rules in MuJoCo's manual under "Contact parameters"."""
    if shape.priority != floor.priority:
        first = max(floor, shape, key=lambda each: each.priority)
        return {field: getattr(first, field) for field in ("condim", "friction", "solref", "solimp")}
    return {
        "condim": max(floor.condim, shape.condim),
        "friction": np.maximum(floor.friction, shape.friction),
        "solref": (floor.solref + shape.solref) / 2
        if shape.solref[0] > 0
        else np.minimum(floor.solref, shape.solref),
        "solimp": (floor.solimp + shape.solimp) / 2,
    }


def _may_rub(model: mujoco.MjModel) -> bool:
    """Whether any shape can press on the floor. A rigid robot that stays level does so at once, or never."""
    if model.nv > 3 or model.nflex:
        return True
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    contact = data.contact
    return bool(((contact.geom1 == _FLOOR_ID) & (contact.dist < contact.includemargin - _TOUCHING)).any())
