"""A scene's outlines and model at the sizes that a world has drawn, for what looks at that world."""

import math
from typing import NamedTuple

import mujoco
import numpy as np

from safety_tasks._util import Array, helper, kernel
from safety_tasks.scene.growth import Line
from safety_tasks.scene.outlines import Outlines
from safety_tasks.scene.scene import Scene

LENGTHS = ("body_pos", "geom_pos", "geom_size")
"""The fields of the model that follow a size."""

_SPHERE, _CAPSULE = int(mujoco.mjtGeom.mjGEOM_SPHERE), int(mujoco.mjtGeom.mjGEOM_CAPSULE)
_ELLIPSOID, _CYLINDER = int(mujoco.mjtGeom.mjGEOM_ELLIPSOID), int(mujoco.mjtGeom.mjGEOM_CYLINDER)


class Resizable(NamedTuple):
    """A copy of a scene's outlines to write sizes into, so one thread at a time may use it."""

    outlines: Outlines
    corners: Line
    rounding: Line
    slots: Array
    """The indices of those whose size varies."""

    @classmethod
    def of(cls, scene: Scene) -> "Resizable":
        """Of `scene.drawn`. Only where there is a `growth`."""
        drawn, growth = scene.drawn, scene.variation.growth
        assert growth is not None
        outlines = drawn._replace(corners=drawn.corners.copy(), discs=drawn.discs.copy())
        return cls(
            outlines, growth.drawn_corners, growth.drawn_rounding, np.flatnonzero(scene.variation.sized)
        )

    @classmethod
    def of_solids(cls, scene: Scene) -> "Resizable":
        """Likewise of `scene.solids`."""
        solids, growth = scene.solids, scene.variation.growth
        assert growth is not None
        outlines = solids._replace(corners=solids.corners.copy(), discs=solids.discs.copy())
        return cls(outlines, growth.solid_corners, growth.solid_rounding, scene.radii.slots)


@helper
def _resize_shape(resizable: Resizable, shape: int, size: float) -> None:
    outlines, line = resizable.outlines, resizable.corners
    corners, discs = outlines.corners, outlines.discs
    start, stop = outlines.first_corner[shape], outlines.first_corner[shape + 1]
    for axis in range(2):
        low, high = math.inf, -math.inf
        for i in range(start, stop):
            corners[i, axis] = line.at_zero[i, axis] + line.slope[i, axis] * size
            low, high = min(low, corners[i, axis]), max(high, corners[i, axis])
        discs[shape, axis] = (low + high) / 2
    farthest = 0.0
    for i in range(start, stop):
        farthest = max(
            farthest, (corners[i, 0] - discs[shape, 0]) ** 2 + (corners[i, 1] - discs[shape, 1]) ** 2
        )
    discs[shape, 3] = resizable.rounding.at_zero[shape] + resizable.rounding.slope[shape] * size
    discs[shape, 2] = math.sqrt(farthest) + discs[shape, 3]


@kernel
def resize(resizable: Resizable, sizes: Array) -> None:
    """Give the corners and the discs one world's size of each slot, (slots,)."""
    first_shape = resizable.outlines.first_shape
    for slot in resizable.slots:
        for shape in range(first_shape[slot], first_shape[slot + 1]):
            _resize_shape(resizable, shape, sizes[slot])


def drawn_outlines(scene: Scene, row: Array) -> Outlines:
    """`scene.drawn` in the world with this row of parameters. `reach` and `sphere` stay the scene's."""
    if scene.variation.growth is None:
        return scene.drawn
    resizable = Resizable.of(scene)
    resize(resizable, scene.variation.sizes(row[None])[0])
    return resizable.outlines


def model_lengths(scene: Scene, table: Array) -> dict[str, Array]:
    """Each of `LENGTHS` in some worlds, (N, rows, 3), with NaN in the rows that are always the model's.

    A field is left out if all its rows are.
    """
    growth = scene.variation.growth
    if growth is None:
        return {}
    sizes = scene.variation.sizes(table)
    lengths = {}
    for field in LENGTHS:
        line: Line = getattr(growth, field)
        if line.slope.any():
            lengths[field] = np.where(line.slope.any(axis=1, keepdims=True), line.at(sizes), np.nan)
    return lengths


def half_extents(types: Array, sizes: Array) -> Array:
    """Of the boxes round MuJoCo's primitives, from their `geom_type`, (n,), and `geom_size`, (..., n, 3)."""
    radius, length = sizes[..., 0], sizes[..., 1]
    half = sizes.copy()
    half[..., 1] = np.where(np.isin(types, (_SPHERE, _CAPSULE, _CYLINDER)), radius, length)
    kinds = [types == _SPHERE, types == _CAPSULE, types == _CYLINDER]
    half[..., 2] = np.select(kinds, [radius, radius + length, length], sizes[..., 2])
    return half


def bounding_radii(types: Array, sizes: Array) -> Array:
    """Likewise their `geom_rbound`, (n,)."""
    half = half_extents(types, sizes)
    kinds = [np.isin(types, (_SPHERE, _CAPSULE, _ELLIPSOID)), types == _CYLINDER]
    return np.select(
        kinds, [half.max(axis=1), np.hypot(half[:, 0], half[:, 2])], np.linalg.norm(half, axis=1)
    )
