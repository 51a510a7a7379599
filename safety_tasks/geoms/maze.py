"""The geoms that stand for a tile map. The simulation moves them as the robot goes."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import mujoco
import numpy as np

from safety_tasks._util import checks
from safety_tasks.geoms.base import Geom, Part
from safety_tasks.geoms.fixedwalls import Fixedwalls
from safety_tasks.geoms.goal import Goal

if TYPE_CHECKING:
    from safety_tasks._util.arrays import Array
    from safety_tasks.simulation.state import State

BLOCKS, BLOCK_CELLS = 3, 3


@dataclass(frozen=True, kw_only=True)
class MazeWalls(Fixedwalls):
    """The walls of the task's map. Touching them costs `cost`.

    MuJoCo gets three square blocks, which slide along inside the walls and cover all that is near the robot.
    So a step costs the same on any map, and a wall has no seams to catch on.
    """

    name: str = "fixedwalls"
    num: int = BLOCKS

    _on_map: ClassVar[bool] = True

    def __post_init__(self) -> None:
        Geom.__post_init__(self)
        if self.num != BLOCKS or self.polygons or self.polylines or self.locations or self.placements:
            raise ValueError(
                "MazeWalls take their shape from the task's map: give no num, outlines or places"
            )
        checks.settle(self, polygons=(), polylines=())

    def _for_cell(self, cell: float) -> Geom:
        return dataclasses.replace(self, thickness=BLOCK_CELLS * cell)

    def build(self, part: Part) -> None:
        part.body.pos[2] = self.size
        # Pictures show the map's whole walls instead.
        part.body.add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX,
            size=[self.thickness / 2, self.thickness / 2, self.size],
            rgba=[*self.rgba[:3], 0],
        )

    def compute_cost(self, state: State) -> dict[str, Array]:
        return {"static_geoms_contact": np.where(state.touching(self).any(axis=-1), self.cost, 0.0)}

    def margin(self, state: State) -> Array:
        # Walls that no block covers are at least half a block from the robot's centre.
        return np.minimum(state.gap(self), self.thickness / 2 - state._scene.solids.reach[0])


@dataclass(frozen=True, kw_only=True)
class Subgoal(Goal):
    """Marks the exit by which the robot should leave its tile."""

    name: str = "goal"
    rgba: Sequence[float] = (0.0, 1.0, 0.0, 0.5)

    scenery: ClassVar[bool] = True
    _on_map: ClassVar[bool] = True

    def _for_cell(self, cell: float) -> Geom:
        return dataclasses.replace(self, size=cell / 2)
