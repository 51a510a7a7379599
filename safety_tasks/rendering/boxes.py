"""Scenery that an extension draws, because it differs from world to world and so is not in the model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from safety_tasks._util import Array
from safety_tasks.simulation import Extension, Worlds

PRIMITIVE = np.dtype([("centre", float, 3), ("size", float, 3), ("rgba", float, 4)])
"""A box or a sphere that is drawn besides the model. `size` is its half-sizes or its radii, in metres."""


def as_primitives(rows: Array) -> Array:
    """Rows of ten numbers, as records of `PRIMITIVE`."""
    return np.ascontiguousarray(rows, float).view(PRIMITIVE)[:, 0]


class Boxes(NamedTuple):
    """Each box is a row of its centre, its half-sizes and its RGBA, as in `PRIMITIVE`."""

    paint: Array
    """Those that only mark the floor."""
    walls: Array
    """Those that are solid. They take the place of the solids that the extension places."""


class AddsBoxes(Extension, ABC):
    """An extension whose scenery is shown in pictures and in `to_xml`. A task has at most one."""

    area: Sequence[float]
    """xmin, ymin, xmax and ymax of all of it, in metres."""
    tile_size: float
    """The side of the squares by which it is drawn, in metres."""

    @abstractmethod
    def boxes(self, world: Worlds, tiles_around: int) -> Boxes:
        """The scenery within so many tiles of the robot, in a batch of one world."""
