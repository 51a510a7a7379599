"""Obstacle plug-ins: what happens to a robot that drives over ice, sand or a kind of your own."""

from safety_tasks.maps.factory import Obstacle, ObstacleFactory
from safety_tasks.maps.kinds import get_obstacle_weight, obstacle, set_obstacle_weight
from safety_tasks.mazes.built_in_obstacles import broken_road_behavior, ice_behavior, sand_behavior
from safety_tasks.mazes.step_context import ObstacleEnv, StepContext

pgtg_obstacle = obstacle
"""PGTG's name for the decorator, so that a plug-in of its own needs only another import."""

__all__ = [
    "Obstacle",
    "ObstacleEnv",
    "ObstacleFactory",
    "StepContext",
    "broken_road_behavior",
    "get_obstacle_weight",
    "ice_behavior",
    "obstacle",
    "pgtg_obstacle",
    "sand_behavior",
    "set_obstacle_weight",
]
