"""Giving reduced models some blocks of wall that they do not need, so that more worlds share each model.

Every count of every kind of body is a model to compile and keep. With movable bodies on a map, and the blocks
that follow them, a batch would need hundreds. A block that touches nothing changes no result.
"""

import numpy as np

from safety_tasks._util import Array
from safety_tasks.physics.triage import Plan
from safety_tasks.scene import Scene

_BLOCKS_AT_A_TIME = 8


def kinds_to_pad(scene: Scene) -> list[Array]:
    """The slots of each kind of block, if the scene has movable bodies too."""
    parts = scene.parts
    blocks = scene.slots.placed_by_extension & parts.solid
    if not parts.free[1:].any():
        return []
    return [np.flatnonzero(parts.kind == kind) for kind in np.unique(parts.kind[blocks])]


def pad(plan: Plan, ids: Array, slots: Array, left_out: Array, kind_hash: int) -> None:
    """In the worlds with these indices, mark more slots of one kind as nearby, up to a round number."""
    cells = np.ix_(ids, slots)
    nearby = plan.nearby[cells]
    count = nearby.sum(axis=1)
    lacking = _BLOCKS_AT_A_TIME - count % _BLOCKS_AT_A_TIME
    spare = ~(nearby | left_out[cells])
    added = spare & (spare.cumsum(axis=1) <= lacking[:, None])
    plan.nearby[cells] = nearby | added
    plan.model_key[ids] += kind_hash * added.sum(axis=1)
