"""Giving the solver's tables the sizes of one world, and all that follows from them.

The lanes share the tables, so only worlds with the same sizes are stepped together.
"""

from typing import NamedTuple

import mujoco
import numpy as np

from safety_tasks._util import Array, inlined
from safety_tasks._util.lanes import WIDTH
from safety_tasks.physics.algebra import offset
from safety_tasks.physics.direct.contact_tables import read_tethers
from safety_tasks.physics.direct.model import Model

_TABLES = ("bodies", "shapes", "contact_groups", "tethers")


class Sizes(NamedTuple):
    """The models of a rollout's worlds. The first two have no rows if all worlds have the solver's own."""

    addresses: Array
    """Of each world's `MjModel`, (rows,)."""
    tables: Array
    """The bytes of its `resized_tables`, (rows, bytes)."""
    memory: Array
    """Where the solver's `Model` has those tables."""


def with_own_tables(model: Model) -> tuple[Model, Array]:
    """A copy whose tables that follow sizes lie end to end in the second result, which is bytes."""
    memory = np.concatenate([getattr(model, name).view(np.uint8) for name in _TABLES])
    tables = {}
    start = 0
    for name in _TABLES:
        table = getattr(model, name)
        tables[name] = memory[start : start + table.nbytes].view(table.dtype)
        start += table.nbytes
    return model._replace(**tables), memory


def resized_tables(model: Model, resized: mujoco.MjModel) -> bytes:
    """The memory of `with_own_tables`, with the objects as in another compiled model. The robot stays."""
    model, memory = with_own_tables(model)
    bodies, shapes, groups = model.bodies, model.shapes, model.contact_groups
    is_object = resized.body_rootid > 1
    for index in np.flatnonzero(is_object):
        body = bodies[index]
        if not resized.body_jntnum[index]:
            body["offset"] = offset(resized.body_pos[index], resized.body_quat[index])
        body["inertial"] = offset(resized.body_ipos[index], resized.body_iquat[index])
        body["mass"] = resized.body_mass[index]
        body["inertia"] = resized.body_inertia[index]
    for index in np.flatnonzero(is_object[shapes["body"]]):
        shape, geom = shapes[index], shapes["geom"][index]
        shape["offset"] = offset(resized.geom_pos[geom], resized.geom_quat[geom])
        shape["box_centre"], shape["box_size"] = resized.geom_aabb[geom].reshape(2, 3)
    inverse_masses = (resized.body_invweight0[:, 0] * is_object)[shapes["body"]]
    pairs = model.pairs[groups["pairs"]["start"]]
    groups["other_inverse_mass"] = inverse_masses[pairs["first"]] + inverse_masses[pairs["second"]]
    model.tethers[:] = read_tethers(resized)
    return memory.tobytes()


@inlined
def start_block(sizes: Sizes, first: int, count: int) -> int:
    """Load the sizes of the row `first` of so many. Returns how many rows from there on share its lanes."""
    worlds = min(WIDTH, count - first)
    if not len(sizes.addresses):
        return worlds
    for byte in range(len(sizes.memory)):
        sizes.memory[byte] = sizes.tables[first, byte]
    for lane in range(1, worlds):
        if sizes.addresses[first + lane] != sizes.addresses[first]:
            return lane
    return worlds
