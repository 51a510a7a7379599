"""The lidars' kernels.

Each writes the rows of `flat`, (N, size), from `start` up to `stop`. A row of `channels` is a slot, and the
column at which its geom's bins start. `visible` is (N, slots), or empty if nothing is ever hidden.
"""

import math

import numpy as np

from safety_tasks._util import Array, helper, kernel
from safety_tasks.physics import Bodies
from safety_tasks.scene.outlines import Outlines, heading, ray_hit, relative
from safety_tasks.scene.resizing import Resizable, resize

_KNOTS = np.arctan(np.arange(9) / 8)
"""The angles whose tangents are 0, 1/8, ... 1."""


@helper
def _turns(x: float, y: float) -> float:
    """atan2(y, x) as a share of a turn, from 0 to 1. As exact as the C library's, and much faster.

    It finds the angle within the first eighth of a turn, as the nearest knot plus a short Taylor series for
    the rest, whose tangent is `t`. Three reflections then take it to the right eighth.
    """
    small, large = min(abs(x), abs(y)), max(abs(x), abs(y), 1e-300)
    knot = int(8 * small / large + 0.5)
    t = (8 * small - knot * large) / (8 * large + knot * small)
    u = t * t
    angle = _KNOTS[knot] + t * (1 - u * (1 / 3 - u * (1 / 5 - u * (1 / 7 - u * (1 / 9 - u * (1 / 11))))))
    turns = angle * (0.5 / math.pi)
    turns = 0.125 - math.copysign(0.125 - turns, abs(x) - abs(y))
    turns = 0.25 - math.copysign(0.25 - turns, x)
    return 0.5 - math.copysign(0.5 - turns, y)


@helper
def ray_strength(distance: float, reach: float, decay: float) -> float:
    """A lidar's reading at a distance in metres. With no decay, it is negative beyond `reach`."""
    return math.exp(-decay * distance) if decay > 0 else 1 - distance / reach


@kernel
def sense_centres(
    channels: Array,
    bins: int,
    reach: float,
    decay: float,
    aliasing: bool,
    sensors: Array,
    position: Array,
    rotation: Array,
    visible: Array,
    flat: Array,
    start: int,
    stop: int,
) -> None:
    """Write the sensors, clear every other column, and light the bins of these channels."""
    for world in range(start, stop):
        row = flat[world]
        axes = rotation[world]
        for column in range(len(row)):
            row[column] = 0.0
        for column in range(sensors.shape[1]):
            row[column] = sensors[world, column]
        for channel in range(len(channels)):
            slot, first = channels[channel, 0], channels[channel, 1]
            if len(visible) > 0 and not visible[world, slot]:
                continue
            dx = position[world, slot, 0] - position[world, 0, 0]
            dy = position[world, slot, 1] - position[world, 0, 1]
            dz = -position[world, 0, 2]  # Objects count as lying on the floor; the robot's height is real.
            x = axes[0, 0] * dx + axes[1, 0] * dy + axes[2, 0] * dz
            y = axes[0, 1] * dx + axes[1, 1] * dy + axes[2, 1] * dz
            strength = ray_strength(math.sqrt(x * x + y * y), reach, decay)
            if not strength > 0:
                continue
            bearing = _turns(x, y) * bins
            hit = int(bearing)
            share = bearing - hit
            hit = hit if hit < bins else 0
            row[first + hit] = max(row[first + hit], strength)
            if aliasing:
                after = first + (hit + 1 if hit + 1 < bins else 0)
                before = first + (hit - 1 if hit > 0 else bins - 1)
                row[after] = max(row[after], share * strength)
                row[before] = max(row[before], (1 - share) * strength)


@kernel
def cast_rays(
    outlines: Outlines,
    free: Array,
    qpos_spans: Array,
    channels: Array,
    directions: Array,
    reach: float,
    decay: float,
    bodies: Bodies,
    visible: Array,
    flat: Array,
    start: int,
    stop: int,
) -> None:
    """Raise each bin to the strength of the nearest outline that its ray crosses in the plane."""
    position, discs = bodies.position, outlines.discs
    for world in range(start, stop):
        forward_x, forward_y = bodies.rotation[world, 0, 0], bodies.rotation[world, 1, 0]
        length = max(math.sqrt(forward_x * forward_x + forward_y * forward_y), 1e-300)
        robot = position[world, 0, 0], position[world, 0, 1], forward_x / length, forward_y / length
        for channel in range(len(channels)):
            slot, first = channels[channel, 0], channels[channel, 1]
            if len(visible) > 0 and not visible[world, slot]:
                continue
            anchor_yaw = bodies.anchor[world, slot, 2]
            cos, sin, _ = heading(free[slot], bodies.qpos[world], qpos_spans[slot, 0], anchor_yaw)
            # From here on, in the object's frame, where its outlines are.
            x, y, cos, sin = relative((position[world, slot, 0], position[world, slot, 1], cos, sin), robot)
            for shape in range(outlines.first_shape[slot], outlines.first_shape[slot + 1]):
                to_disc_x, to_disc_y = discs[shape, 0] - x, discs[shape, 1] - y
                disc_radius = discs[shape, 2]
                if to_disc_x**2 + to_disc_y**2 > (reach + disc_radius) ** 2:
                    continue
                for ray in range(len(directions)):
                    dx = cos * directions[ray, 0] - sin * directions[ray, 1]
                    dy = sin * directions[ray, 0] + cos * directions[ray, 1]
                    if abs(dx * to_disc_y - dy * to_disc_x) <= disc_radius:
                        strength = ray_strength(ray_hit(outlines, shape, (x, y, dx, dy)), reach, decay)
                        flat[world, first + ray] = max(flat[world, first + ray], strength)


@kernel
def cast_rays_at_sizes(
    resizable: Resizable,
    sizes: Array,
    settings: tuple[Array, Array, Array, Array, float, float],
    bodies: Bodies,
    visible: Array,
    flat: Array,
    start: int,
) -> None:
    """Likewise at each world's own outlines. `sizes` has a row for each world from `start` on.

    `settings` are the arguments of `cast_rays` from `free` to `decay`.
    """
    for world in range(start, start + len(sizes)):
        resize(resizable, sizes[world - start])
        cast_rays(resizable.outlines, *settings, bodies, visible, flat, world, world + 1)
