"""The sky and the endless, tiled floor, which every picture starts as."""

import math

import numpy as np

from safety_tasks._util import Array, helper
from safety_tasks._util.vectors import Vector, dot, moved
from safety_tasks.rendering.look import SKY, TILE_SIZE, TILES
from safety_tasks.rendering.rays.hits import HALF, ONE, ZERO, packed


def _mean_and_half_difference(colours: tuple[Vector, Vector]) -> tuple[Vector, Vector]:
    first, second = 255 * np.array(colours, np.float32)
    return tuple((first + second) / 2), tuple((first - second) / 2)


_HORIZON, _TO_ZENITH = _mean_and_half_difference(SKY)
_MEAN_TILE, _TO_FIRST_TILE = _mean_and_half_difference(TILES)
_PAIRS_PER_METRE, _QUARTER = np.array([0.5 / TILE_SIZE, 0.25], np.float32)
_SHARPEST = np.float32(1e-6)


@helper
def draw_sky(first: Vector, right: Vector, far: np.float32, depths: Array, colours: Array) -> None:
    """Fill a row of pixels. Its rays, in the world's frame, start at `first` and gain `right` with each."""
    for pixel in range(len(depths)):
        direction = moved(first, right, np.float32(np.int32(pixel)))
        rise = direction[2] / math.sqrt(dot(direction, direction))
        depths[pixel] = far
        colours[pixel] = packed(moved(_HORIZON, _TO_ZENITH, rise), ONE)


@helper
def draw_floor(
    eye: Vector,
    first: Vector,
    right: Vector,
    down: Vector,
    light: np.float32,
    far: np.float32,
    depths: Array,
    colours: Array,
) -> None:
    """Likewise, but only the pixels that see the floor. `down` is what the next row's rays gain."""
    for pixel in range(len(depths)):
        dx, dy, dz = moved(first, right, np.float32(np.int32(pixel)))
        inverse = ONE / dz
        depth = -eye[2] * inverse
        # How many metres of floor the pixel spans.
        slope_x, slope_y = dx * inverse, dy * inverse
        span_x = depth * (abs(right[0] - slope_x * right[2]) + abs(down[0] - slope_x * down[2]))
        span_y = depth * (abs(right[1] - slope_y * right[2]) + abs(down[1] - slope_y * down[2]))
        tile = -_stripe(eye[0] + depth * dx, span_x) * _stripe(eye[1] + depth * dy, span_y)
        if (depth > ZERO) & (depth < far):
            depths[pixel] = depth
            colours[pixel] = packed(moved(_MEAN_TILE, _TO_FIRST_TILE, tile), light)


@helper
def _stripe(place: np.float32, span: np.float32) -> np.float32:
    """1 on even tiles and -1 on odd ones, blurred over the span so that far tiles do not flicker."""
    pairs = place * _PAIRS_PER_METRE + _QUARTER
    from_edge = _QUARTER - abs(pairs - np.floor(pairs) - HALF)
    return min(max(from_edge / (span * HALF * _PAIRS_PER_METRE + _SHARPEST), -ONE), ONE)
