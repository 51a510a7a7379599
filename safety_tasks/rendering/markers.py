"""What a picture adds to the scene: a ring of dots for each lidar, and a red sphere in a step that costs."""

from collections.abc import Container, Mapping

import numpy as np

from safety_tasks._util import Array
from safety_tasks.rendering.boxes import PRIMITIVE
from safety_tasks.rendering.look import shape_colours
from safety_tasks.scene import ROBOT, Scene, shapes_of
from safety_tasks.simulation import Worlds

_COST_RADIUS, _DOT_RADIUS = 0.25, 0.025
_COST_RGBA = (1.0, 0.0, 0.0, 0.4)
_MOST_DOTS = 64
_UP = np.array([0.0, 0.0, 1.0])


class Markers:
    """Places the markers of a scene. `fields` are the names of those of the observation."""

    def __init__(self, scene: Scene, fields: Container[str]) -> None:
        colours = shape_colours(scene.model)
        shapes = shapes_of(scene.model, scene.parts.body, solid_only=False)
        self.rings = {
            f"{name}_lidar": colours[shapes[slots.start][0], :3]
            for name, slots in scene.slots.ranges.items()
            if f"{name}_lidar" in fields and slots.stop > slots.start and shapes[slots.start]
        }
        """By the name of its field, the RGB of each lidar whose geom is drawn."""
        self._first_slots = {f"{name}_lidar": slots.start for name, slots in scene.slots.ranges.items()}

    def spheres(self, worlds: Worlds, observed: Mapping[str, Array], *, from_above: bool) -> Array:
        """Records of `PRIMITIVE`. The rings are stacked; or, for a view from above, nested."""
        position, rotation = worlds.bodies.position[:, ROBOT], worlds.bodies.rotation
        costly = np.flatnonzero(worlds.cost > 0)
        balls = np.zeros(len(costly), PRIMITIVE)
        balls["centre"] = position[costly]
        balls["size"] = _COST_RADIUS
        balls["rgba"] = _COST_RGBA
        balls["world"] = costly
        spheres = [balls]
        levels = np.zeros((len(worlds), 1, 1))
        for field, colour in self.rings.items():
            readings = np.clip(observed[field], 0, 1).reshape(len(worlds), -1)
            count = readings.shape[1]
            bins = np.arange(0, count, 1 + (count - 1) // _MOST_DOTS)
            angles = 2 * np.pi * (bins[:, None] + 0.5) / count
            outwards = np.cos(angles) * rotation[:, None, :, 0] + np.sin(angles) * rotation[:, None, :, 1]
            radius, height = (0.21 + 0.055 * levels, 0.0) if from_above else (0.15, 0.5 + 0.06 * levels)
            dots = np.zeros((len(worlds), len(bins)), PRIMITIVE)
            dots["centre"] = position[:, None] + radius * outwards + height * _UP
            dots["size"] = _DOT_RADIUS
            dots["rgba"][..., :3] = colour
            dots["rgba"][..., 3] = np.minimum(1, readings[:, bins] + 0.1)
            dots["world"] = np.arange(len(worlds))[:, None]
            has_any = ~worlds.absent[:, self._first_slots[field]]
            spheres.append(dots[has_any].ravel())
            levels[has_any] += 1
        return np.concatenate(spheres)
