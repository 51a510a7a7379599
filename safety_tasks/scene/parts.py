"""What the compiled model says of each slot. The simulation never asks a geom's class: it reads this."""

import functools
import re
from typing import NamedTuple

import mujoco
import numpy as np

from safety_tasks._util import Array
from safety_tasks.geoms.base import defines
from safety_tasks.scene.outlines import shapes_of
from safety_tasks.scene.slots import ROBOT, Slots


class Parts(NamedTuple):
    """Each array has a row for each slot."""

    body: Array
    """The id of the root body in the whole scene's model."""
    solid: Array
    """Whether any of its shapes collides."""
    free: Array
    """Whether the root body has a free joint."""
    kind: Array
    """Slots of one kind can stand in for each other in MuJoCo. -1 for those that it need never see."""
    height: Array
    """Of the root body's origin when it is placed, in metres."""
    path: Array
    """The slot's column among those that follow a path, or -1."""
    qpos: Array
    """Where the slot's joints start and stop in qpos."""
    qvel: Array
    """Likewise in qvel."""


def describe_parts(slots: Slots, model: mujoco.MjModel, *, separable: bool) -> Parts:
    """The table of the whole scene's model. Unless it is `separable`, every slot is a kind of its own."""
    bodies = [model.body(name).id for name in slots.body_names]
    solid = np.array([bool(shapes) for shapes in shapes_of(model, bodies, solid_only=True)])
    free = np.array([is_free(model, body) for body in bodies])
    path = np.full(len(slots), -1)
    on_path = slots.mask(geom for geom in slots.geoms.values() if defines(geom, "path"))
    path[on_path] = np.arange(on_path.sum())
    kind = np.full(len(slots), -1)
    kinds: dict[object, int] = {}
    for slot, body in enumerate(bodies):
        if not separable or slot == ROBOT:
            kind[slot] = kinds.setdefault(slot, len(kinds))
        elif solid[slot] or free[slot]:
            kind[slot] = kinds.setdefault((slots.geom_at(slot).name, likeness(model, body)), len(kinds))
    qpos, qvel = map(np.array, zip(*(joint_spans(model, body) for body in bodies), strict=True))
    return Parts(np.array(bodies), solid, free, kind, model.body_pos[bodies, 2], path, qpos, qvel)


def is_free(model: mujoco.MjModel, body: int) -> bool:
    """Whether a body has a free joint."""
    if not model.body_jntnum[body]:
        return False
    return int(model.jnt_type[model.body_jntadr[body]]) == int(mujoco.mjtJoint.mjJNT_FREE)


def joint_spans(model: mujoco.MjModel, root: int) -> tuple[tuple[int, int], tuple[int, int]]:
    """Where the joints of a body and its descendants start and stop, in qpos and in qvel."""
    joints = np.flatnonzero(model.body_rootid[model.jnt_bodyid] == root)
    if not len(joints):
        return (0, 0), (0, 0)
    qpos, qvel = np.append(model.jnt_qposadr, model.nq), np.append(model.jnt_dofadr, model.nv)
    first, after = joints[0], joints[-1] + 1
    return (int(qpos[first]), int(qpos[after])), (int(qvel[first]), int(qvel[after]))


@functools.cache
def _arrays_of(item: str) -> list[str]:
    """The model's arrays that say how a body, geom, joint or dof behaves: not its numbering or colour."""
    ignored = re.compile(r"(body|root|weld|tree|mocap|jnt|parent|mat)id$|(adr|rgba|simplenum)$")
    return [name for name in dir(mujoco.MjModel) if name.startswith(f"{item}_") and not ignored.search(name)]


def likeness(model: mujoco.MjModel, body: int) -> object:
    """Equal for bodies that MuJoCo would treat alike."""
    if (model.body_parentid == body).any():
        return model.body(body).name
    rows = {"body": slice(body, body + 1)}
    for item in ("geom", "jnt", "dof"):
        start = getattr(model, f"body_{item}adr")[body]
        rows[item] = slice(start, start + getattr(model, f"body_{item}num")[body])
    return b"".join(getattr(model, name)[rows[item]].tobytes() for item in rows for name in _arrays_of(item))
