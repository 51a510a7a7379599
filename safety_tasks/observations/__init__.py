"""What the agent sees. Subclass `ObservationBuilder` to add your own."""

from safety_tasks.observations.base import ObservationBuilder
from safety_tasks.observations.camera import Camera
from safety_tasks.observations.check import check_observation_builder
from safety_tasks.observations.lidar import Lidar, RayLidar
from safety_tasks.observations.positions import Absolute, LocalOnly, LocalRadius, Relative
from safety_tasks.observations.registry import register_observation
from safety_tasks.observations.view import EnvView

__all__ = [
    "Absolute",
    "Camera",
    "EnvView",
    "Lidar",
    "LocalOnly",
    "LocalRadius",
    "ObservationBuilder",
    "RayLidar",
    "Relative",
    "check_observation_builder",
    "register_observation",
]

register_observation("lidar", Lidar)
register_observation("ray_lidar", RayLidar)
register_observation("absolute", Absolute)
register_observation("relative", Relative)
register_observation("local_radius", LocalRadius)
register_observation("local_only", LocalOnly)
register_observation("camera", Camera)
