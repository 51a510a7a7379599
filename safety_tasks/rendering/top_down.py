"""A view from above, drawn from the objects' outlines without OpenGL."""

import math

import mujoco
import numpy as np

from safety_tasks._util.arrays import Array
from safety_tasks._util.jit import helper, kernel
from safety_tasks.rendering.boxes import AddsBoxes
from safety_tasks.rendering.look import TILE_SIZE, TILES, frame_of, opacities
from safety_tasks.rendering.markers import shape_colours
from safety_tasks.scene.outlines import DOT, Outlines, shapes_with_slots
from safety_tasks.simulation import Simulation
from safety_tasks.simulation.layout import read_poses
from safety_tasks.simulation.worlds import Worlds

CAMERA_HEIGHT = 10.0
"""What depths are measured from."""

# A scene of more than this half-width would be too small to read, so the view follows the robot instead.
_WIDEST, _FOLLOWING = 6.0, 3.0
_WIDEST_IN_TILES, _FOLLOWING_IN_TILES = 3.5, 2.0
_FLOOR = (255 * np.array(TILES)).round().astype(np.uint8)


class TopDown:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._scenery = simulation.find_extension(AddsBoxes)
        self._scene = scene = simulation.scene
        model = scene.model
        self._centre, self._half = frame_of(simulation)
        ids, slots = shapes_with_slots(model, scene.parts.body)
        data = mujoco.MjData(model)
        mujoco.mj_kinematics(model, data)
        up, (middle, half) = data.geom_xmat[ids, 6:], np.split(model.geom_aabb[ids], 2, axis=1)
        tops = data.geom_xpos[ids, 2] + (up * middle + np.abs(up) * half).sum(axis=1)
        colours = shape_colours(scene)[ids]
        # See-through shapes first, so that a goal does not wash out what stands in it; the robot last.
        order = np.lexsort((np.arange(len(ids)), tops * (slots > 0), slots == 0, colours[:, 3] == 1))
        self._shapes, self._slots, self._colours = order + 1, slots[order], colours[order]
        self._tops = (tops - scene.parts.height[slots])[order]

    def window(self, robot: Array, width: int, height: int) -> tuple[Array, float]:
        """The centre of the picture, and its metres per pixel. The robot is always in it."""
        pixels = np.array([width, height])
        tile = self._scenery.tile_size if self._scenery else 0
        if self._half.max() > max(_WIDEST, _WIDEST_IN_TILES * tile):
            return robot[:2], 2 * max(_FOLLOWING, _FOLLOWING_IN_TILES * tile) / pixels.min()
        scale = float((2 * self._half / pixels).max())
        slack = np.maximum(scale * pixels / 2 - 0.3, 0)
        return np.clip(self._centre, robot[:2] - slack, robot[:2] + slack), scale

    def draw(
        self,
        world: Worlds,
        balls: Array,
        width: int,
        height: int,
        window: tuple[Array, float] | None = None,
    ) -> tuple[Array, Array]:
        """RGB and depth, with x to the right and y up. `balls` has rows of x, y, z, radius and RGBA."""
        position = world.bodies.position[0]
        centre, scale = window or self.window(position[0], width, height)
        xs = centre[0] + scale * (np.arange(width) + 0.5 - width / 2)
        ys = centre[1] - scale * (np.arange(height) + 0.5 - height / 2)
        column, row = ((values // TILE_SIZE).astype(np.int64) & 1 for values in (xs, ys))
        rgb = _FLOOR[[column, 1 - column]][row]
        depth = np.full((height, width), CAMERA_HEIGHT, np.float32)
        if self._scenery:
            farthest = np.abs(centre - position[0, :2]).max() + scale * max(width, height) / 2
            boxes = self._scenery.boxes(world, math.ceil(farthest / self._scenery.tile_size))
            _paint_boxes(np.concatenate(boxes), xs, ys, rgb, depth)

        count = len(self._shapes)
        items = np.zeros((count + len(balls), 10))
        items[:count, :2], items[:count, 2] = (
            position[self._slots, :2],
            read_poses(self._scene, world.bodies, 0)[self._slots, 2],
        )
        items[:count, 4], items[:count, 5:9] = position[self._slots, 2] + self._tops, self._colours
        # Scenery is made of pieces: they get no rim, and grow a little to hide their seams.
        scenery = self._scene.slots.scenery[self._slots]
        opacity = opacities(self._simulation, world)[self._slots]
        items[:count, 3], items[:count, 9] = 0.5 * scale * scenery, ~scenery * opacity
        items[:count, 8] *= opacity
        items[count:, :2], items[count:, 3], items[count:, 5:9] = balls[:, :2], balls[:, 3], balls[:, 4:]
        _paint(
            self._scene.drawn,
            np.append(self._shapes, np.full(len(balls), DOT)),
            items,
            xs,
            ys,
            scale,
            rgb,
            depth,
        )
        return rgb, depth


def _paint_boxes(boxes: Array, xs: Array, ys: Array, rgb: Array, depth: Array) -> None:
    for x, y, z, half_x, half_y, half_z, *colour, _ in boxes.round(9).tolist():
        rows = slice(*np.searchsorted(-ys, [-y - half_y - 1e-7, half_y - y + 1e-7]))
        columns = slice(*np.searchsorted(xs, [x - half_x - 1e-7, x + half_x + 1e-7]))
        rgb[rows, columns], depth[rows, columns] = (
            np.clip(colour, 0, 1) * 255 + 0.5,
            CAMERA_HEIGHT - z - half_z,
        )


@helper
def _distance(corners: Array, x: float, y: float, rounded: bool) -> float:
    """From a point to a convex polygon; negative inside. Round a sharp corner, only near enough."""
    beyond = -math.inf
    for i in range(len(corners)):
        beyond = max(beyond, corners[i, 2] * (x - corners[i, 0]) + corners[i, 3] * (y - corners[i, 1]))
    if len(corners) > 2 and (beyond <= 0 or not rounded):
        return beyond
    nearest = math.inf
    for i in range(len(corners)):
        j = i + 1 if i + 1 < len(corners) else 0
        ex, ey, dx, dy = (
            corners[j, 0] - corners[i, 0],
            corners[j, 1] - corners[i, 1],
            x - corners[i, 0],
            y - corners[i, 1],
        )
        along = min(max((dx * ex + dy * ey) / (ex * ex + ey * ey), 0.0), 1.0) if i != j else 0.0
        nearest = min(nearest, (dx - along * ex) ** 2 + (dy - along * ey) ** 2)
    return math.sqrt(nearest)


@kernel
def _paint(
    outlines: Outlines,
    shapes: Array,
    items: Array,
    xs: Array,
    ys: Array,
    scale: float,
    rgb: Array,
    depth: Array,
) -> None:
    """An item is a shape's x, y, yaw, extra radius, top height, RGBA, and the strength of its rim."""
    for item in range(len(shapes)):
        x, y, yaw, extra, top, red, green, blue, alpha, rimmed = items[item]
        colour = red, green, blue
        shape, c, s = shapes[item], math.cos(yaw), math.sin(yaw)
        corners = outlines.corners[outlines.first_corner[shape] : outlines.first_corner[shape + 1]]
        radius, left, right, low, high = (
            outlines.discs[shape, 3] + extra,
            math.inf,
            -math.inf,
            math.inf,
            -math.inf,
        )
        for i in range(len(corners)):
            px, py = x + c * corners[i, 0] - s * corners[i, 1], y + s * corners[i, 0] + c * corners[i, 1]
            left, right, low, high = min(left, px), max(right, px), min(low, py), max(high, py)
        pad, rounded = radius / scale + 1, outlines.discs[shape, 3] > 0
        for row in range(
            max(0, int((ys[0] - high) / scale - pad)), min(len(ys), int((ys[0] - low) / scale + pad) + 1)
        ):
            inside = 0.0
            for column in range(
                max(0, int((left - xs[0]) / scale - pad)),
                min(len(xs), int((right - xs[0]) / scale + pad) + 1),
            ):
                # In pixels. It changes by at most 1 a pixel, so far from the edge a bound will do.
                if abs(inside) > 3:
                    inside -= math.copysign(1, inside)
                else:
                    dx, dy = xs[column] - x, ys[row] - y
                    inside = (radius - _distance(corners, c * dx + s * dy, c * dy - s * dx, rounded)) / scale
                if inside > -0.5 and alpha > 0:
                    # Without a darker rim, a faint or pale shape would be lost on the floor.
                    rim = rimmed * min(max(1.6 - inside, 0.0), 1.0)
                    opacity, full = min(inside + 0.5, 1.0) * max(alpha, 0.7 * rim), 255 * (1 - 0.3 * rim)
                    for channel in range(3):
                        old = rgb[row, column, channel]
                        rgb[row, column, channel] = int(old + opacity * (full * colour[channel] - old) + 0.5)
                    if inside >= 0 and shape != DOT:
                        depth[row, column] = min(depth[row, column], CAMERA_HEIGHT - top)
