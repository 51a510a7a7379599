"""Naming everything in a compiled model that a plain model lacks.

A shortcut lists the features that it understands, and is taken only if the model has no others. The names
come from MuJoCo's own fields, so whatever a later MuJoCo adds is on no list, and goes to MuJoCo.
"""

import fnmatch
import functools
import re
from collections.abc import Iterable

import mujoco
import numpy as np

from safety_tasks._util import Array

_PLAIN = """
<mujoco>
  <worldbody><body><freejoint/><geom size="1"/><site name="site"/></body></worldbody>
  <actuator><general site="site"/></actuator>
  <sensor><gyro site="site"/></sensor>
</mujoco>
"""
_ENUMS = {
    "geom_type": mujoco.mjtGeom,
    "jnt_type": mujoco.mjtJoint,
    "sensor_type": mujoco.mjtSensor,
    "actuator_trntype": mujoco.mjtTrn,
    "actuator_dyntype": mujoco.mjtDyn,
    "actuator_gaintype": mujoco.mjtGain,
    "actuator_biastype": mujoco.mjtBias,
}
# Fields that only number, group or colour things, or sum up others.
_INERT = re.compile(r"(id|adr|num|_user|_group|_rgba|_castshadow|_sameframe|_simple|_invweight0)$")
_INERT_COUNTS = re.compile(
    r"n(arena|buffer|names|paths|user|bvh|[BCDM]$|J|mesh|polygon|tex|mat|skin|cam|light|site|key|numeric|tuple)"
)


def of_bodies(model: mujoco.MjModel, bodies: Array) -> set[str]:
    """The features of the masked bodies and their geoms, joints and dofs, such as "jnt_stiffness"."""
    found = _of_items(model, "body", bodies)
    for item in ("geom", "jnt", "dof"):
        found |= _of_items(model, item, bodies[getattr(model, f"{item}_bodyid")])
    return found


def of_actuators(model: mujoco.MjModel) -> set[str]:
    """The features of all actuators, such as "mjTRN_TENDON" and "actuator_biasprm[1]"."""
    return _of_items(model, "actuator", slice(None))


def of_sensors(model: mujoco.MjModel) -> set[str]:
    """The features of all sensors, such as "mjSENS_CLOCK". "sensor_of_world" is one not on the robot."""
    found = _of_items(model, "sensor", slice(None))
    on_body = np.isin(model.sensor_objtype, [int(mujoco.mjtObj.mjOBJ_BODY), int(mujoco.mjtObj.mjOBJ_XBODY)])
    sites = model.sensor_objid[model.sensor_objtype == int(mujoco.mjtObj.mjOBJ_SITE)]
    if 0 in model.sensor_objid[on_body] or 0 in model.site_bodyid[sites]:
        found.add("sensor_of_world")
    return found


def of_options(model: mujoco.MjModel) -> set[str]:
    """The integrator, the flags that are set, and the other options that are changed: "opt.wind"."""
    option = model.opt
    found = {mujoco.mjtIntegrator(option.integrator).name}
    for flags, enum in (
        (option.disableflags, mujoco.mjtDisableBit),
        (option.enableflags, mujoco.mjtEnableBit),
    ):
        found |= {name for name, bit in enum.__members__.items() if "_" in name and flags & int(bit)}
    for name in set(_fields(mujoco.MjOption, "")) - {"integrator", "disableflags", "enableflags"}:
        if np.any(getattr(option, name) != getattr(_plain().opt, name)):
            found.add(f"opt.{name}")
    return found


def of_counts(model: mujoco.MjModel, other: mujoco.MjModel | None = None) -> set[str]:
    """What the model has more of than another, such as "ntendon"; or else has, and a plain one lacks."""
    counts = [name for name in _fields(mujoco.MjModel, "n") if not _INERT_COUNTS.match(name)]
    counts = [name for name in counts if isinstance(getattr(model, name), int)]
    if other is None:
        return {name for name in counts if getattr(model, name) > 0 >= getattr(_plain(), name)}
    return {name for name in counts if getattr(model, name) > getattr(other, name)}


def beyond(found: Iterable[str], understood: Iterable[str]) -> set[str]:
    """The features that are not understood. In those that are, a `*` stands for any text."""
    patterns = [pattern.replace("[", "[[]") for pattern in understood]
    return {name for name in found if not any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)}


@functools.cache
def _plain() -> mujoco.MjModel:
    return mujoco.MjModel.from_xml_string(_PLAIN)


@functools.cache
def _fields(kind: type, prefix: str) -> list[str]:
    names = [name for name in dir(kind) if name.startswith(prefix) and not name.startswith("_")]
    return [name for name in names if isinstance(getattr(kind, name), property)]


def _of_items(model: mujoco.MjModel, item: str, rows: Array | slice) -> set[str]:
    found = set()
    for name in _fields(mujoco.MjModel, f"{item}_"):
        values = getattr(model, name)[rows]
        if name in _ENUMS:
            found |= {_ENUMS[name](value).name for value in set(values.tolist())}
        elif not _INERT.search(name):
            changed = (values != getattr(_plain(), name)[-1]).any(axis=0)
            if name.endswith("prm"):  # Each parameter has a meaning of its own.
                found |= {f"{name}[{column}]" for column in np.flatnonzero(changed)}
            elif changed.any():
                found.add(name)
    return found
