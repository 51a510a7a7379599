"""Where rays enter each kind of shape, and the colour that they find there.

Each function is one loop without branches over a rectangle of pixels, row after row, so that it compiles to
SIMD however narrow the rectangle is. A bare Python float in it would turn single precision into double.
"""

import math
from typing import NamedTuple

import numpy as np

from safety_tasks._util import Array, helper
from safety_tasks._util.vectors import Axes, Vector, along, dot, moved
from safety_tasks.rendering.look import AMBIENT, HEADLIGHT, SUNLIGHT
from safety_tasks.rendering.rays.view import Lens

ZERO, HALF, ONE, WHITE, MISS = np.array([0, 0.5, 1, 255, np.inf], np.float32)
_AMBIENT, _HEADLIGHT, _SUNLIGHT = np.array([AMBIENT, HEADLIGHT, SUNLIGHT], np.float32)
_TINY = np.float32(1e-20)


class Rays(NamedTuple):
    """Those through a rectangle of pixels, in a shape's frame, scaled so that its size is 1 each way."""

    origin: Vector
    first: Vector
    """The direction through the top left pixel."""
    right: Vector
    """What the direction gains from one column to the next."""
    down: Vector
    """Likewise for rows."""
    columns: np.float32


class Lighting(NamedTuple):
    """Of one shape, in its own frame."""

    scale: Vector
    """What its frame has been scaled by."""
    to_camera: Vector
    to_sun: Vector
    rgb: Vector
    """From 0 to 255."""


@helper
def packed(rgb: Vector, light: np.float32) -> np.int32:
    """A colour in that much light, with red in the lowest byte."""
    red = np.int32(min(rgb[0] * light + HALF, WHITE))
    green = np.int32(min(rgb[1] * light + HALF, WHITE))
    blue = np.int32(min(rgb[2] * light + HALF, WHITE))
    return np.int32(red | green << 8 | blue << 16)


@helper
def brightness(to_camera: np.float32, to_sun: np.float32) -> np.float32:
    """Of a surface whose unit normal has these components."""
    return _AMBIENT + _HEADLIGHT * max(to_camera, ZERO) + _SUNLIGHT * max(to_sun, ZERO)


@helper
def lit(lighting: Lighting, normal: Vector) -> np.int32:
    """The colour of a surface with this normal, of any length, in the scaled frame."""
    scale = lighting.scale
    true = normal[0] * scale[0], normal[1] * scale[1], normal[2] * scale[2]
    to_unit = ONE / math.sqrt(dot(true, true) + _TINY)
    light = brightness(dot(true, lighting.to_camera) * to_unit, dot(true, lighting.to_sun) * to_unit)
    return packed(lighting.rgb, light)


@helper
def _direction(rays: Rays, pixel: int) -> Vector:
    index = np.float32(np.int32(pixel))
    row = np.floor((index + HALF) * (ONE / rays.columns))
    return moved(moved(rays.first, rays.down, row), rays.right, index - row * rays.columns)


@helper
def _through_ball(origin: Vector, direction: Vector) -> tuple[np.float32, np.float32]:
    """Where a ray enters and leaves the unit ball. If it misses, it enters at infinity."""
    # From its nearest point to the centre: the usual discriminant loses all its digits on a small, far ball.
    inverse = ONE / (dot(direction, direction) + _TINY)
    middle = -dot(origin, direction) * inverse
    nearest = moved(origin, direction, middle)
    inside = ONE - dot(nearest, nearest)
    half_chord = math.sqrt(max(inside, ZERO) * inverse)
    return middle - half_chord if inside >= ZERO else MISS, middle + half_chord


@helper
def _through_slab(origin: np.float32, direction: np.float32) -> tuple[np.float32, np.float32]:
    """Where a ray enters and leaves the space from -1 to 1 along one axis."""
    inverse = ONE / direction
    low, high = (-ONE - origin) * inverse, (ONE - origin) * inverse
    return min(low, high), max(low, high)


@helper
def hit_ellipsoid(rays: Rays, lighting: Lighting, depths: Array, colours: Array) -> None:
    """Write each ray's depth, or `MISS`, and its colour."""
    for pixel in range(len(depths)):
        direction = _direction(rays, pixel)
        depth, _ = _through_ball(rays.origin, direction)
        depths[pixel] = depth
        colours[pixel] = lit(lighting, moved(rays.origin, direction, depth if depth < MISS else ZERO))


@helper
def hit_cylinder(rays: Rays, lighting: Lighting, depths: Array, colours: Array) -> None:
    """Likewise. Its axis is z."""
    x, y, z = rays.origin
    for pixel in range(len(depths)):
        dx, dy, dz = _direction(rays, pixel)
        into_tube, out_of_tube = _through_ball((x, y, ZERO), (dx, dy, ZERO))
        into_slab, out_of_slab = _through_slab(z, dz)
        depth = max(into_tube, into_slab)
        depths[pixel] = depth if depth <= min(out_of_tube, out_of_slab) else MISS
        side = into_tube if into_tube < MISS else ZERO
        normal = (x + side * dx, y + side * dy, ZERO) if into_tube > into_slab else (ZERO, ZERO, z)
        colours[pixel] = lit(lighting, normal)


@helper
def hit_capsule(rays: Rays, lighting: Lighting, depths: Array, colours: Array) -> None:
    """Likewise. Along z its size includes the round ends, so that scale is undone."""
    stretch = lighting.scale[0] / lighting.scale[2]
    half_length = stretch - ONE
    x, y, z = rays.origin[0], rays.origin[1], rays.origin[2] * stretch
    for pixel in range(len(depths)):
        dx, dy, dz = _direction(rays, pixel)
        dz *= stretch
        into_tube, _ = _through_ball((x, y, ZERO), (dx, dy, ZERO))
        # The ray enters the capsule where it enters the ball that is nearest to where it enters the tube.
        ball = min(max(z + into_tube * dz, -half_length), half_length)
        into_ball, _ = _through_ball((x, y, z - ball), (dx, dy, dz))
        depth = into_tube if abs(ball) < half_length else into_ball
        depths[pixel] = depth
        normal = moved((x, y, z - ball), (dx, dy, dz), depth if depth < MISS else ZERO)
        colours[pixel] = lit(lighting, (normal[0], normal[1], normal[2] * stretch))


@helper
def hit_box(rays: Rays, lighting: Lighting, depths: Array, colours: Array) -> None:
    """Likewise."""
    x, y, z = rays.origin
    x_face = lit(lighting, (x, ZERO, ZERO))
    y_face = lit(lighting, (ZERO, y, ZERO))
    z_face = lit(lighting, (ZERO, ZERO, z))
    for pixel in range(len(depths)):
        dx, dy, dz = _direction(rays, pixel)
        into_x, out_of_x = _through_slab(x, dx)
        into_y, out_of_y = _through_slab(y, dy)
        into_z, out_of_z = _through_slab(z, dz)
        depth = max(max(into_x, into_y), into_z)
        depths[pixel] = depth if depth <= min(min(out_of_x, out_of_y), out_of_z) else MISS
        colours[pixel] = z_face if depth == into_z else y_face if depth == into_y else x_face


@helper
def hit_triangle(lens: Lens, edges: Axes, volume: float, left: int, row: int, depths: Array) -> None:
    """Write the depths along one row of pixels, from the column `left` on, in the camera's frame.

    `edges` are the normals of the planes through the camera and each edge. Neighbours get the same ones with
    opposite signs, so that no ray slips between them. `volume` is the triple product of the corners.
    """
    y = lens.top + row * lens.step_y
    for pixel in range(len(depths)):
        a, b, c = along(edges, (lens.left + (left + pixel) * lens.step_x, y, 1.0))
        depths[pixel] = volume / (a + b + c) if max(max(a, b), c) <= 0 else MISS
