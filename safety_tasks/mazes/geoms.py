"""The geoms that stand for a tile map, and patches of an obstacle."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from safety_tasks._util import Array, checks
from safety_tasks.geoms import Fixedwalls, Geom, Goal, Part
from safety_tasks.geoms.base import DERIVED, Rgba
from safety_tasks.maps.factory import Obstacle, ObstacleFactory
from safety_tasks.maps.kinds import as_obstacle
from safety_tasks.mazes.grid import BLOCK_CELLS, BLOCKS, cell_size
from safety_tasks.mazes.kinds_in_play import kinds_in_play
from safety_tasks.mazes.maze import Maze
from safety_tasks.mazes.obstacle_kinds import ObstacleKinds
from safety_tasks.mazes.obstacles import Obstacles
from safety_tasks.simulation import Extension, State
from safety_tasks.tasks import Task


def _extensions(task: Task) -> list[type[Extension]]:
    """All geoms ask for the same, so that the maze always runs before the obstacles on it."""
    extensions: list[type[Extension]] = [] if task.map is None else [Maze]
    extensions.append(ObstacleKinds)
    if any(kind.surfaces for kind in kinds_in_play(task)):
        extensions.append(Obstacles)
    return extensions


def _check_map(geom: Geom, task: Task, kind: type[Geom]) -> None:
    if geom.num and task.map is None:
        raise ValueError(f"{geom.name!r} needs a task with a map")
    alike = [other.name for other in task.geoms if other.num and isinstance(other, kind)]
    if len(alike) > 1:
        raise ValueError(f"a map needs one MazeWalls and at most one Subgoal; got {', '.join(alike)}")


@dataclass(frozen=True, kw_only=True)
class MazeWalls(Fixedwalls):
    """The walls of the task's map. Touching them costs `cost`.

    MuJoCo gets three square blocks, which slide along inside the walls and cover all that is near the robot.
    So a step costs the same on any map, and a wall has no seams to catch on.
    """

    name: str = "fixedwalls"
    num: int = BLOCKS

    placed_by_extension = True
    task_fields = ("map", "obstacles")

    def __post_init__(self) -> None:
        Geom.__post_init__(self)
        if self.num != BLOCKS or self.polygons or self.polylines or self.locations or self.placements:
            raise ValueError("MazeWalls take their shape from the map: give no num, outlines or places")
        checks.settle(self, polygons=(), polylines=())

    def check_task(self, task: Task) -> None:
        _check_map(self, task, MazeWalls)

    def extensions(self, task: Task) -> Sequence[type[Extension]]:
        return _extensions(task)

    def sized_for(self, task: Task, robot_reach: float) -> Geom:
        return replace(self, thickness=BLOCK_CELLS * cell_size(task, robot_reach))

    def build(self, part: Part) -> None:
        half = self.thickness / 2
        part.body.pos[2] = self.size
        # Invisible: pictures show the map's whole walls instead.
        part.add_box([half, half, self.size], [*self.rgba[:3], 0])

    def compute_cost(self, state: State) -> dict[str, Array]:
        return {"static_geoms_contact": np.where(state.touching(self).any(axis=-1), self.cost, 0.0)}

    def margin(self, state: State) -> Array:
        # Walls that no block covers are at least half a block from the robot's centre.
        half = BLOCK_CELLS * cell_size(state.task, state.robot_reach) / 2
        return np.minimum(state.gap(self), half - state.robot_reach)


@dataclass(frozen=True, kw_only=True)
class Subgoal(Goal):
    """Marks the exit by which the robot should leave its tile. It is one cell wide, whatever its `size`."""

    name: str = "goal"
    rgba: Rgba = (0.0, 1.0, 0.0, 0.5)

    scenery = True
    placed_by_extension = True

    def check_task(self, task: Task) -> None:
        _check_map(self, task, Subgoal)

    def sized_for(self, task: Task, robot_reach: float) -> Geom:
        return replace(self, size=cell_size(task, robot_reach) / 2)


@dataclass(frozen=True, kw_only=True)
class Patches(Geom):
    """Flat discs of an obstacle kind, which acts as on a map. `cost` scales the kind's penalties."""

    kind: str | ObstacleFactory | Obstacle | Mapping[str, Any] = "ice"
    """The kind: a name, a factory, an instance or a dict. The geom is named and coloured after it."""
    size: float = 0.35
    rgba: Rgba = DERIVED

    keepout_ratio = 0.9
    task_fields = ("obstacles",)

    def __post_init__(self) -> None:
        instance = as_obstacle(self.kind, "Patches kind")
        kind = instance.kind
        observe = kind.observe if instance.observe is None else instance.observe
        rgba = (*(value / 255 for value in kind.color), 0.8)
        checks.settle(self, kind=instance)
        self._derive(name=kind.key, rgba=rgba, observe=observe)
        super().__post_init__()

    def extensions(self, task: Task) -> Sequence[type[Extension]]:
        return _extensions(task)

    def build(self, part: Part) -> None:
        part.body.pos[2] = 0.005
        part.add_disc(self.size, 0.005, self.rgba)
