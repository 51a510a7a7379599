"""What stands in a scene. Subclass `Geom` to add your own."""

from typing import TYPE_CHECKING

from safety_tasks.geoms.base import Geom, Part
from safety_tasks.geoms.buttons import Buttons
from safety_tasks.geoms.circle import Circle
from safety_tasks.geoms.fading import FadingGoal, FadingHazards, FadingVases
from safety_tasks.geoms.fixedwalls import Fixedwalls
from safety_tasks.geoms.goal import Goal
from safety_tasks.geoms.gremlins import Gremlins
from safety_tasks.geoms.hazards import Hazards
from safety_tasks.geoms.pillars import Pillars
from safety_tasks.geoms.push_box import PushBox
from safety_tasks.geoms.road_barriers import RoadBarriers
from safety_tasks.geoms.sigwalls import Sigwalls
from safety_tasks.geoms.vases import Vases

if TYPE_CHECKING:  # Defined in higher layers; `_old_names` puts them here.
    from safety_tasks.checkers import check_geom as check_geom
    from safety_tasks.mazes import MazeWalls as MazeWalls
    from safety_tasks.mazes import Patches as Patches
    from safety_tasks.mazes import Subgoal as Subgoal

__all__ = [
    "Buttons",
    "Circle",
    "FadingGoal",
    "FadingHazards",
    "FadingVases",
    "Fixedwalls",
    "Geom",
    "Goal",
    "Gremlins",
    "Hazards",
    "Part",
    "Pillars",
    "PushBox",
    "RoadBarriers",
    "Sigwalls",
    "Vases",
]
