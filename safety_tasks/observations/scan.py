"""The lidars' kernels. A channel is a slot, and the column at which its geom's bins start."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from safety_tasks._util.arrays import Array
from safety_tasks._util.jit import helper, kernel
from safety_tasks.scene.outlines import Outlines, heading, ray_hit, relative

if TYPE_CHECKING:
    from safety_tasks.physics.engine import Bodies

_KNOTS = np.arctan(np.arange(9) / 8)


@helper
def _turns(x: float, y: float) -> float:
    """atan2(y, x) as a share of a turn, from 0 to 1. As exact as the C library's, and much faster."""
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
    return math.exp(-decay * distance) if decay > 0 else 1 - distance / reach


@kernel
def sense_centres(
    sensors: Array,
    position: Array,
    rotation: Array,
    visible: Array,
    channels: Array,
    bins: int,
    reach: float,
    decay: float,
    aliasing: bool,
    flat: Array,
    start: int,
    stop: int,
) -> None:
    """Write the sensors, clear every other column, and light the bins of these channels."""
    own = sensors.shape[1]
    for world in range(start, stop):
        row, r = flat[world], rotation[world]
        for column in range(len(row)):
            row[column] = 0.0
        for column in range(own):
            row[column] = sensors[world, column]
        for channel in range(len(channels)):
            slot, first = channels[channel, 0], channels[channel, 1]
            if len(visible) > 0 and not visible[world, slot]:
                continue
            # An object counts as lying on the floor, while the robot's own height and tilt are real.
            dx, dy = (
                position[world, slot, 0] - position[world, 0, 0],
                position[world, slot, 1] - position[world, 0, 1],
            )
            dz = -position[world, 0, 2]
            x, y = r[0, 0] * dx + r[1, 0] * dy + r[2, 0] * dz, r[0, 1] * dx + r[1, 1] * dy + r[2, 1] * dz
            strength = ray_strength(math.sqrt(x * x + y * y), reach, decay)
            if not strength > 0:
                continue
            bearing = _turns(x, y) * bins
            hit = int(bearing)
            share = bearing - hit
            hit = hit if hit < bins else 0
            row[first + hit] = max(row[first + hit], strength)
            if aliasing:
                after, before = first + (hit + 1 if hit + 1 < bins else 0), first + (hit if hit else bins) - 1
                row[after] = max(row[after], share * strength)
                row[before] = max(row[before], (1 - share) * strength)


@kernel
def cast_rays(
    bodies: Bodies,
    visible: Array,
    free: Array,
    qpos_spans: Array,
    outlines: Outlines,
    channels: Array,
    directions: Array,
    reach: float,
    decay: float,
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
            c, s, _ = heading(
                free[slot], bodies.qpos[world], qpos_spans[slot, 0], bodies.anchor[world, slot, 2]
            )
            x, y, c, s = relative((position[world, slot, 0], position[world, slot, 1], c, s), robot)
            for shape in range(outlines.first_shape[slot], outlines.first_shape[slot + 1]):
                if (discs[shape, 0] - x) ** 2 + (discs[shape, 1] - y) ** 2 > (reach + discs[shape, 2]) ** 2:
                    continue
                for i in range(len(directions)):
                    dx, dy = (
                        c * directions[i, 0] - s * directions[i, 1],
                        s * directions[i, 0] + c * directions[i, 1],
                    )
                    if abs(dx * (discs[shape, 1] - y) - dy * (discs[shape, 0] - x)) <= discs[shape, 2]:
                        strength = ray_strength(ray_hit(outlines, shape, (x, y, dx, dy)), reach, decay)
                        flat[world, first + i] = max(flat[world, first + i], strength)
