"""What a picture adds to the scene: a ring of dots for each lidar, and a red ball in a step that costs."""

from collections.abc import Mapping

import numpy as np

from safety_tasks._util.arrays import Array
from safety_tasks.scene.outlines import shapes_of
from safety_tasks.scene.scene import Scene
from safety_tasks.simulation.worlds import Worlds

NO_MARKERS = np.zeros((0, 8))

_COST_BALL = (0.25, 1.0, 0.0, 0.0, 0.4)
_MOST_DOTS = 64


def shape_colours(scene: Scene) -> Array:
    """The RGBA of each of MuJoCo's geoms."""
    model = scene.model
    colours, has_material = model.geom_rgba.astype(float), model.geom_matid >= 0
    colours[has_material] = model.mat_rgba[model.geom_matid[has_material]]
    return np.clip(colours, 0, 1)


class Markers:
    def __init__(self, scene: Scene, slices: Mapping[str, slice]) -> None:
        colours, shapes = shape_colours(scene), shapes_of(scene.model, scene.parts.body, solid_only=False)
        self.rings = [
            (slices[f"{name}_lidar"], colours[shapes[slots.start][0], :3])
            for name, slots in scene.slots.ranges.items()
            if f"{name}_lidar" in slices and slots.stop > slots.start and shapes[slots.start]
        ]

    def balls(self, worlds: Worlds, world: int, observation: Array, *, from_above: bool) -> Array:
        """Rows of x, y, z, radius and RGBA. The rings are stacked; or, for a view from above, nested."""
        position, rotation = worlds.bodies.position[world, 0], worlds.bodies.rotation[world]
        balls = [np.array([[*position, *_COST_BALL]]) if worlds.cost[world] > 0 else NO_MARKERS]
        for level, (columns, colour) in enumerate(self.rings):
            values = np.clip(observation[columns], 0, 1)
            stride = 1 + (len(values) - 1) // _MOST_DOTS
            angles, values = (
                2 * np.pi * (np.arange(len(values))[::stride] + 0.5) / len(values),
                values[::stride],
            )
            radius, height = (0.21 + 0.055 * level, 0.0) if from_above else (0.15, 0.5 + 0.06 * level)
            ring, lit = np.zeros((len(values), 8)), np.minimum(1, values + 0.1)
            around = radius * (
                np.outer(np.cos(angles), rotation[:, 0]) + np.outer(np.sin(angles), rotation[:, 1])
            )
            ring[:, :3], ring[:, 3] = position + around + (0, 0, height), 0.025
            ring[:, 4:7], ring[:, 7] = colour, lit
            balls.append(ring)
        return np.concatenate(balls)
