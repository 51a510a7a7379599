"""A bound on how far each object sticks out of the scene's own outlines, in a world with other sizes."""

import weakref

import mujoco
import numpy as np

from safety_tasks._util import Array
from safety_tasks.scene.outlines import shapes_of
from safety_tasks.scene.scene import Scene
from safety_tasks.scene.variation import Variation

_rates: weakref.WeakKeyDictionary[Variation, Array] = weakref.WeakKeyDictionary()


def swelling(scene: Scene, table: Array) -> Array:
    """No point of a solid is further than this from where the scene has it, in metres, (N, slots).

    Only where `scene.variation` has a `growth`. `table` has the worlds' parameters.
    """
    variation = scene.variation
    if variation not in _rates:
        _rates[variation] = _find_rates(scene)
    changes = variation.sizes(table) - variation.sizes(variation.nominal[None])
    return np.multiply(_rates[variation], np.abs(changes), order="C")


def _find_rates(scene: Scene) -> Array:
    """The most that a point of each slot moves for each metre of its `size`."""
    model, growth = scene.model, scene.variation.growth
    assert growth is not None
    of_bodies = np.linalg.norm(growth.body_pos.slope, axis=1) * (model.body_parentid > 0)
    for body in range(1, model.nbody):
        of_bodies[body] += of_bodies[model.body_parentid[body]]
    sizes = growth.geom_size.slope
    is_capsule = model.geom_type == int(mujoco.mjtGeom.mjGEOM_CAPSULE)
    of_shapes = np.where(is_capsule, np.abs(sizes).sum(axis=1), np.linalg.norm(sizes, axis=1))
    of_shapes += np.linalg.norm(growth.geom_pos.slope, axis=1) + of_bodies[model.geom_bodyid]
    rates = np.zeros(len(scene.slots))
    for slot, shapes in enumerate(shapes_of(model, scene.parts.body, solid_only=True)):
        # A margin may grow too. It is part of an outline's rounding.
        rounding = growth.solid_rounding.slope[scene.solids.first_shape[slot] :][: len(shapes)]
        has_margin = model.geom_margin[shapes] + model.geom_gap[shapes] > 0
        rates[slot] = np.max(of_shapes[shapes] + has_margin * np.abs(rounding), initial=0)
    return rates
