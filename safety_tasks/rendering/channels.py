"""What a picture can hold: colours, depths, and the numbers of the objects that it shows."""

from collections.abc import Sequence

import numpy as np

from safety_tasks._util import Array
from safety_tasks.rendering.boxes import AddsBoxes
from safety_tasks.rendering.shot import Shot
from safety_tasks.robots import AGENT
from safety_tasks.scene import Scene
from safety_tasks.scene.outlines import shapes_with_slots
from safety_tasks.simulation import Simulation

# The type of each channel, and the shape of one of its pixels.
_PIXELS: dict[str, tuple[type, tuple[int, ...]]] = {
    "rgb": (np.uint8, (3,)),
    "depth": (np.float32, ()),
    "segmentation": (np.int32, ()),
}
CHANNELS = tuple(_PIXELS)

Pictures = dict[str, Array]
"""By channel, a picture of each world of a batch: (N, height, width), with a last axis of 3 for RGB."""

# The numbers in a segmentation. The slots have those from the last one on, in their order.
SKY_SEGMENT, FLOOR_SEGMENT, FIRST_SLOT_SEGMENT = range(3)


def blank_pictures(count: int, shot: Shot, channels: Sequence[str]) -> Pictures:
    """Zeros, for so many worlds."""
    pictures: Pictures = {}
    for channel in channels:
        dtype, pixel = _PIXELS[channel]
        pictures[channel] = np.zeros((count, shot.height, shot.width, *pixel), dtype)
    return pictures


def segment_names(simulation: Simulation) -> tuple[str, ...]:
    """What each number in a segmentation stands for. A geom's name comes once for each of its instances."""
    instances = [geom.name for geom in simulation.task.geoms for _ in range(geom.num)]
    scenery = simulation.find_extension(AddsBoxes)
    return ("sky", "floor", AGENT, *instances, *(scenery.segment_names if scenery else ()))


def shape_segments(scene: Scene) -> Array:
    """The number in a segmentation of each of MuJoCo's geoms."""
    segments = np.full(scene.model.ngeom, FLOOR_SEGMENT)
    shapes, slots = shapes_with_slots(scene.model, scene.parts.body)
    segments[shapes] = FIRST_SLOT_SEGMENT + slots
    return segments
