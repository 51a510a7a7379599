"""What a picture adds to the scene: a ring of dots for each lidar, and a red sphere in a step that costs."""

from collections.abc import Mapping

import numpy as np

from safety_tasks._util import Array
from safety_tasks.rendering.boxes import PRIMITIVE
from safety_tasks.scene import Scene, shapes_of
from safety_tasks.simulation import Worlds

NO_MARKERS = np.zeros(0, PRIMITIVE)

_COST_RADIUS, _DOT_RADIUS = 0.25, 0.025
_COST_RGBA = (1.0, 0.0, 0.0, 0.4)
_MOST_DOTS = 64


def shape_colours(scene: Scene) -> Array:
    """The RGBA of each of MuJoCo's geoms."""
    model = scene.model
    colours = model.geom_rgba.astype(float)
    has_material = model.geom_matid >= 0
    colours[has_material] = model.mat_rgba[model.geom_matid[has_material]]
    return np.clip(colours, 0, 1)


class Markers:
    """Places the markers of a scene. `slices` says where each field lies in the flat observation."""

    def __init__(self, scene: Scene, slices: Mapping[str, slice]) -> None:
        colours = shape_colours(scene)
        shapes = shapes_of(scene.model, scene.parts.body, solid_only=False)
        self.rings = [
            (slices[f"{name}_lidar"], colours[shapes[slots.start][0], :3])
            for name, slots in scene.slots.ranges.items()
            if f"{name}_lidar" in slices and slots.stop > slots.start and shapes[slots.start]
        ]
        """The columns and the RGB of each lidar whose geom is drawn."""

    def spheres(self, worlds: Worlds, world: int, observation: Array, *, from_above: bool) -> Array:
        """Records of `PRIMITIVE`. The rings are stacked; or, for a view from above, nested."""
        position, rotation = worlds.bodies.position[world, 0], worlds.bodies.rotation[world]
        spheres = [NO_MARKERS]
        if worlds.cost[world] > 0:
            spheres.append(np.array([(position, _COST_RADIUS, _COST_RGBA)], PRIMITIVE))
        for level, (columns, colour) in enumerate(self.rings):
            readings = np.clip(observation[columns], 0, 1)
            bins = np.arange(0, len(readings), 1 + (len(readings) - 1) // _MOST_DOTS)
            angles = 2 * np.pi * (bins + 0.5) / len(readings)
            outwards = np.outer(np.cos(angles), rotation[:, 0]) + np.outer(np.sin(angles), rotation[:, 1])
            radius, height = (0.21 + 0.055 * level, 0.0) if from_above else (0.15, 0.5 + 0.06 * level)
            dots = np.zeros(len(bins), PRIMITIVE)
            dots["centre"] = position + radius * outwards + (0, 0, height)
            dots["size"] = _DOT_RADIUS
            dots["rgba"][:, :3] = colour
            dots["rgba"][:, 3] = np.minimum(1, readings[bins] + 0.1)
            spheres.append(dots)
        return np.concatenate(spheres)
