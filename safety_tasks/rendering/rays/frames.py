"""Drawing each world's shapes in turn, each only over the pixels that it may cover."""

from typing import Any, NamedTuple

import numpy as np

from safety_tasks._util import Array, helper, kernel
from safety_tasks._util.vectors import Axes, Vector, along, cross, dot, moved, vector_at
from safety_tasks.rendering.channels import FLOOR_SEGMENT, SKY_SEGMENT
from safety_tasks.rendering.look import SUN_DIRECTION
from safety_tasks.rendering.rays import hits
from safety_tasks.rendering.rays.backdrop import draw_floor, draw_sky
from safety_tasks.rendering.rays.hits import Lighting, Rays
from safety_tasks.rendering.rays.shapes import CAPSULE, CYLINDER, ELLIPSOID, TRIANGLES
from safety_tasks.rendering.rays.surface import Surface, paint
from safety_tasks.rendering.rays.view import Lens, Rectangle, covered

_TO_SUN = tuple(-np.array(SUN_DIRECTION) / np.linalg.norm(SUN_DIRECTION))
_ORIGIN = (0.0, 0.0, 0.0)


class Output(NamedTuple):
    """A flat picture for each world. One that is not wanted has no columns."""

    rgb: Array
    depth: Array
    segmentation: Array


@kernel
def draw_frames(
    lens: Lens,
    eyes: Array,
    rotations: Array,
    shapes: Array,
    order: Array,
    faces: Array,
    surface: Surface,
    output: Output,
) -> None:
    """Draw some worlds.

    Args:
        lens: Of their cameras.
        eyes: Where those stand, (N, 3).
        rotations: Their rotation matrices, as MuJoCo has them, (N, 9).
        shapes: Records of `SHAPE`.
        order: Their indices, world after world: first the opaque ones, then the others from far to near.
        faces: The three corners of each triangle, (faces, 9).
        surface: No other thread may be using it.
        output: Where the pictures go.
    """
    drawn = 0
    for world in range(len(eyes)):
        eye, rotation = vector_at(eyes[world], 0, 1), rotations[world]
        down = moved(_ORIGIN, vector_at(rotation, 1, 3), -1.0)
        ahead = moved(_ORIGIN, vector_at(rotation, 2, 3), -1.0)
        camera = vector_at(rotation, 0, 3), down, ahead
        _draw_backdrop(surface, lens, eye, camera)
        while drawn < len(order) and shapes[order[drawn]].world == world:
            _draw_shape(surface, lens, eye, camera, shapes[order[drawn]], faces)
            drawn += 1
        _copy_out(surface, output.rgb[world], output.depth[world], output.segmentation[world])


@helper
def _single(vector: Vector) -> Vector:
    return np.float32(vector[0]), np.float32(vector[1]), np.float32(vector[2])


@helper
def _placed(centre: Vector, axes: Axes, point: Vector) -> Vector:
    """Where a point of a frame is."""
    return moved(moved(moved(centre, axes[0], point[0]), axes[1], point[1]), axes[2], point[2])


@helper
def _draw_backdrop(surface: Surface, lens: Lens, eye: Vector, camera: Axes) -> None:
    right = _single(moved(_ORIGIN, camera[0], lens.step_x))
    down = _single(moved(_ORIGIN, camera[1], lens.step_y))
    light = hits.brightness(np.float32(-camera[2][2]), np.float32(_TO_SUN[2]))
    far = np.float32(lens.far)
    for row in range(lens.height):
        depths = surface.opaque_depths[row * lens.width : (row + 1) * lens.width]
        colours = surface.colours[row * lens.width : (row + 1) * lens.width]
        first = _placed(_ORIGIN, camera, (lens.left, lens.top + row * lens.step_y, 1.0))
        last_rise = first[2] + right[2] * (lens.width - 1)
        is_all_floor = eye[2] > 0 and max(first[2], last_rise) * lens.far < -2 * eye[2]  # With room to spare.
        if not is_all_floor:
            draw_sky(_single(first), right, far, depths, colours)
        if eye[2] > 0 and min(first[2], last_rise) < 0:
            draw_floor(_single(eye), _single(first), right, down, light, far, depths, colours)
    for pixel in range(len(surface.depths)):
        surface.depths[pixel] = surface.opaque_depths[pixel]
        surface.segments[pixel] = FLOOR_SEGMENT if surface.opaque_depths[pixel] < far else SKY_SEGMENT


@helper
def _draw_shape(surface: Surface, lens: Lens, eye: Vector, camera: Axes, shape: Any, faces: Array) -> None:
    centre = along(camera, moved(vector_at(shape.centre, 0, 1), eye, -1.0))
    axes = (
        along(camera, vector_at(shape.rotation, 0, 3)),
        along(camera, vector_at(shape.rotation, 1, 3)),
        along(camera, vector_at(shape.rotation, 2, 3)),
    )
    x, y, z = vector_at(shape.size, 0, 1)
    corners = surface.corners
    for i in range(8):
        corner = x if i & 1 else -x, y if i & 2 else -y, z if i & 4 else -z
        corners[i, 0], corners[i, 1], corners[i, 2] = _placed(centre, axes, corner)
    area = covered(lens, corners)
    if area.left >= area.right or area.top >= area.bottom:
        return
    lighting = Lighting(
        _single((1.0, 1.0, 1.0) if shape.kind == TRIANGLES else (1 / x, 1 / y, 1 / z)),
        _single(along(axes, (0.0, 0.0, -1.0))),
        _single(along(axes, along(camera, _TO_SUN))),
        _single(moved(_ORIGIN, vector_at(shape.rgba, 0, 1), 255.0)),
    )
    if shape.kind == TRIANGLES:
        _draw_triangles(surface, lens, centre, axes, lighting, shape, faces)
    else:
        _draw_solid(surface, lens, centre, axes, lighting, shape, area)


@helper
def _draw_solid(
    surface: Surface, lens: Lens, centre: Vector, axes: Axes, lighting: Lighting, shape: Any, area: Rectangle
) -> None:
    scaled = (
        moved(_ORIGIN, axes[0], 1 / shape.size[0]),
        moved(_ORIGIN, axes[1], 1 / shape.size[1]),
        moved(_ORIGIN, axes[2], 1 / shape.size[2]),
    )
    origin = _single(along(scaled, moved(_ORIGIN, centre, -1.0)))
    right = _single(along(scaled, (lens.step_x, 0.0, 0.0)))
    down = _single(along(scaled, (0.0, lens.step_y, 0.0)))
    columns = area.right - area.left
    rows_at_once = len(surface.hit_depths) // columns
    for top in range(area.top, area.bottom, rows_at_once):
        band = Rectangle(area.left, top, area.right, min(top + rows_at_once, area.bottom))
        first = _single(
            along(scaled, (lens.left + area.left * lens.step_x, lens.top + top * lens.step_y, 1.0))
        )
        rays = Rays(origin, first, right, down, np.float32(columns))
        depths = surface.hit_depths[: columns * (band.bottom - top)]
        if shape.kind == ELLIPSOID:
            hits.hit_ellipsoid(rays, lighting, depths, surface.hit_colours)
        elif shape.kind == CYLINDER:
            hits.hit_cylinder(rays, lighting, depths, surface.hit_colours)
        elif shape.kind == CAPSULE:
            hits.hit_capsule(rays, lighting, depths, surface.hit_colours)
        else:
            hits.hit_box(rays, lighting, depths, surface.hit_colours)
        paint(surface, lens, band, shape.rgba[3], shape.segment)


@helper
def _draw_triangles(
    surface: Surface, lens: Lens, centre: Vector, axes: Axes, lighting: Lighting, shape: Any, faces: Array
) -> None:
    corners = surface.corners[:3]
    for face in range(shape.faces[0], shape.faces[1]):
        for i in range(3):
            corners[i, 0], corners[i, 1], corners[i, 2] = _placed(
                centre, axes, vector_at(faces[face], 3 * i, 1)
            )
        a, b, c = vector_at(corners[0], 0, 1), vector_at(corners[1], 0, 1), vector_at(corners[2], 0, 1)
        normal = cross(moved(b, a, -1.0), moved(c, a, -1.0))
        volume = dot(normal, a)
        if volume >= 0:  # It faces away.
            continue
        area = covered(lens, corners)
        if area.left >= area.right or area.top >= area.bottom:
            continue
        colour = hits.lit(lighting, _single(along(axes, moved(_ORIGIN, normal, dot(normal, normal) ** -0.5))))
        depths = surface.hit_depths[: area.right - area.left]
        for pixel in range(len(depths)):
            surface.hit_colours[pixel] = colour
        edges = cross(b, c), cross(c, a), cross(a, b)
        for row in range(area.top, area.bottom):
            hits.hit_triangle(lens, edges, volume, area.left, row, depths)
            paint(surface, lens, Rectangle(area.left, row, area.right, row + 1), shape.rgba[3], shape.segment)


@helper
def _copy_out(surface: Surface, rgb: Array, depth: Array, segmentation: Array) -> None:
    for pixel in range(len(rgb) // 3):
        colour = surface.colours[pixel]
        rgb[3 * pixel] = colour & 255
        rgb[3 * pixel + 1] = colour >> 8 & 255
        rgb[3 * pixel + 2] = colour >> 16 & 255
    for pixel in range(len(depth)):
        depth[pixel] = surface.depths[pixel]
    for pixel in range(len(segmentation)):
        segmentation[pixel] = surface.segments[pixel]
