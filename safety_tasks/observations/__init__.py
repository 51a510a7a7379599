"""What the agent sees. Subclass `ObservationBuilder` to add your own."""

from typing import TYPE_CHECKING

from safety_tasks.observations.camera import Camera
from safety_tasks.observations.lidar import Lidar, RayLidar
from safety_tasks.observations.positions import Absolute, LocalOnly, LocalRadius, Relative
from safety_tasks.observations.view import EnvView
from safety_tasks.tasks.builders import ObservationBuilder, register_observation

if TYPE_CHECKING:  # Defined in a higher layer; `_old_names` puts it here.
    from safety_tasks.checkers import check_observation_builder as check_observation_builder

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
    "register_observation",
]

register_observation("lidar", Lidar)
register_observation("ray_lidar", RayLidar)
register_observation("absolute", Absolute)
register_observation("relative", Relative)
register_observation("local_radius", LocalRadius)
register_observation("local_only", LocalOnly)
register_observation("camera", Camera)
