"""Giving the tables of a model's bodies and shapes the lengths of one world."""

from typing import Any, NamedTuple

import mujoco
import mujoco.batch
import numpy as np

from safety_tasks._util import Array, helper
from safety_tasks._util.lanes import record
from safety_tasks.physics.distances import convex

_SHAPE = record(position=(float, 3), sizes=convex.SIZES)


class Lengths(NamedTuple):
    """The fields of a model that follow a size. Each is `at_zero` and `slope`, (2, bodies or geoms, 3)."""

    body_pos: Array
    geom_pos: Array
    geom_size: Array

    def expand(self, batch: mujoco.batch.Batch, sizes: Array) -> None:
        """Give a batch's first simulations these sizes."""
        for field, (at_zero, slope) in self._asdict().items():
            batch.expand(field)[: len(sizes)] = at_zero + slope * sizes[:, None, None]

    def of_shapes(self, model: mujoco.MjModel) -> Array:
        """Those of the geoms as `resize` takes them, (2, geoms)."""
        shapes = np.zeros((2, model.ngeom), _SHAPE)
        shapes["position"] = self.geom_pos
        for part, geom in np.ndindex(shapes.shape):
            shapes["sizes"][part, geom] = (
                convex.sizes_of(model.geom_type[geom], self.geom_size[part, geom]) or 0
            )
        return shapes


@helper
def resize(bodies: Array, shapes: Array, body_lines: Array, shape_lines: Array, size: float) -> None:
    """Write the lengths for a size into the two tables."""
    for index in range(len(bodies)):
        _follow(bodies[index].offset.position, body_lines[0, index], body_lines[1, index], size)
    for index in range(len(shapes)):
        shape, at_zero, slope = shapes[index], shape_lines[0, index], shape_lines[1, index]
        _follow(shape.offset.position, at_zero.position, slope.position, size)
        _follow(shape.sizes.half_sides, at_zero.sizes.half_sides, slope.sizes.half_sides, size)
        shape.sizes.disc = at_zero.sizes.disc + slope.sizes.disc * size
        shape.sizes.radius = at_zero.sizes.radius + slope.sizes.radius * size


@helper
def _follow(vector: Any, at_zero: Any, slope: Any, size: float) -> None:
    for i in range(3):
        vector[i] = at_zero[i] + slope[i] * size
