"""What the agent sees."""

from safety_tasks.observations.base import ObservationBuilder
from safety_tasks.observations.lidar import Lidar
from safety_tasks.observations.registry import register_observation

__all__ = ["Lidar", "ObservationBuilder", "register_observation"]

register_observation("lidar", Lidar)
