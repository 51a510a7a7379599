"""The Maze family, and obstacles. Nothing in a lower layer knows of them: their geoms bring extensions."""

from safety_tasks.mazes import built_in_obstacles as built_in_obstacles  # Registers them.
from safety_tasks.mazes import state as state  # Gives every `State` its `road`.
from safety_tasks.mazes.geoms import MazeWalls, Patches, Subgoal
from safety_tasks.mazes.objective import FollowRoad

__all__ = ["FollowRoad", "MazeWalls", "Patches", "Subgoal"]
