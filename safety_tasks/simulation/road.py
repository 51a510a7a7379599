"""What objectives and observation builders read of a tile map."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from safety_tasks._util.arrays import Array, read_only
from safety_tasks.maps.tiles import STEPS, TILE
from safety_tasks.simulation import grid

if TYPE_CHECKING:
    from safety_tasks.simulation.worlds import Worlds


class Road:
    """Where each robot is on its map. `state.road` gives it."""

    __slots__ = ("_places", "_subgoals")

    def __init__(self, worlds: Worlds) -> None:
        self._places = read_only(worlds.arrays["map.place"])
        self._subgoals = read_only(worlds.arrays["map.subgoals"])

    @property
    def distance(self) -> Array:
        """Metres along the road to the goal's line, and negative on it, (N,)."""
        return self._places[:, grid.DISTANCE]

    @property
    def way(self) -> Array:
        """A unit vector in the world's frame that leads along the road to the next subgoal, (N, 2)."""
        return self._places[:, grid.WAY_X : grid.WAY_Y + 1]

    @property
    def at_goal(self) -> Array:
        """Whether the robot's centre is on the goal's line, (N,)."""
        return self._places[:, grid.AT_GOAL] > 0

    @property
    def at_subgoal(self) -> Array:
        """Whether this step has brought it onto a subgoal for the first time. The goal is one too, (N,)."""
        return self._places[:, grid.AT_SUBGOAL] > 0

    @property
    def subgoals_reached(self) -> Array:
        """In this episode, (N,)."""
        return self._subgoals


def road_rectangles(map_grid: grid.Grid, tiles: Array) -> Array:
    """Rows of xmin, ymin, xmax and ymax that cover the road that the robot can reach: two for each tile."""
    rows, columns = np.nonzero(tiles[..., grid.HOPS] >= 0)
    middles = TILE * (np.column_stack([columns, rows]) + 0.5)
    north, east, south, west = (
        np.abs(step) * 3.0 * (tiles[rows, columns, grid.EXITS, None] >> side & 1)
        for side, step in enumerate(STEPS)
    )
    corner = np.array([1.5, -1.5])
    south_west = np.concatenate([middles - corner + south, middles - corner - west])
    north_east = np.concatenate([middles + corner - north, middles + corner + east])
    return np.hstack([map_grid.to_world(south_west), map_grid.to_world(north_east)])
