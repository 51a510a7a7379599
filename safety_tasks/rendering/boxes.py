"""Scenery that an extension draws, because it differs from world to world and so is not in the model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from safety_tasks._util import Array
from safety_tasks.simulation import Extension, Worlds

PRIMITIVE = np.dtype(
    [("centre", float, 3), ("size", float, 3), ("rgba", float, 4), ("segment", int), ("world", int)]
)
"""A box or a sphere that is drawn besides the model, in one world of a batch.

`size` is its half-sizes or its radii, in metres. `segment` is its number in a segmentation.
"""

NO_PRIMITIVES = np.zeros(0, PRIMITIVE)

TILES_AROUND = 10
"""How far from the robot a camera shows the scenery."""


class Boxes(NamedTuple):
    """Each box is a record of `PRIMITIVE`."""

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
    segment_names: Sequence[str] = ()
    """Of the segments that it adds, which are numbered on from those of the slots."""

    @abstractmethod
    def boxes(self, worlds: Worlds, tiles_around: int) -> Boxes:
        """The scenery within so many tiles of the robot, in each of these worlds. Any thread may ask."""
