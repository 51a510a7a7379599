"""A camera's lens, and which of its pixels a shape may cover."""

import math
from typing import NamedTuple

import mujoco

from safety_tasks._util import Array, helper
from safety_tasks.rendering.shot import Shot


class Lens(NamedTuple):
    """The ray through a pixel is `(left + column * step_x, top + row * step_y, 1)`."""

    width: int
    height: int
    left: float
    top: float
    step_x: float
    step_y: float
    near: float
    """What is nearer is not drawn, in metres."""
    far: float
    """Likewise what is farther. It is the depth of the sky."""


class Rectangle(NamedTuple):
    """The pixels from `left` and `top` up to `right` and `bottom`."""

    left: int
    top: int
    right: int
    bottom: int


def lens_of(model: mujoco.MjModel, shot: Shot) -> Lens:
    """The lens that MuJoCo's renderer uses for this shot."""
    view = mujoco.MjvCamera()
    view.type, view.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, model.camera(shot.camera_name).id
    scene = mujoco.MjvScene(model, 0)
    mujoco.mjv_updateCamera(model, mujoco.MjData(model), view, scene)
    camera = scene.camera[0]
    near = camera.frustum_near
    height = (camera.frustum_top - camera.frustum_bottom) / near
    width = 2 * camera.frustum_width / near or height * shot.width / shot.height
    step_x, step_y = width / shot.width, height / shot.height
    left = camera.frustum_center / near + (step_x - width) / 2
    top = step_y / 2 - camera.frustum_top / near
    return Lens(shot.width, shot.height, left, top, step_x, step_y, near, camera.frustum_far)


@helper
def covered(lens: Lens, corners: Array) -> Rectangle:
    """The pixels round the convex hull of these corners, (corners, 3), without what is too near."""
    left = top = math.inf
    right = bottom = -math.inf
    for i in range(len(corners)):
        if corners[i, 2] < lens.near:
            continue
        for j in range(len(corners)):
            if j != i and corners[j, 2] >= lens.near:
                continue
            # The corner itself, or where the line to one that is too near is cut off.
            share = 0.0 if j == i else (corners[i, 2] - lens.near) / (corners[i, 2] - corners[j, 2])
            depth = corners[i, 2] if j == i else lens.near
            x = (corners[i, 0] + share * (corners[j, 0] - corners[i, 0])) / depth
            y = (corners[i, 1] + share * (corners[j, 1] - corners[i, 1])) / depth
            left, right = min(left, x), max(right, x)
            top, bottom = min(top, y), max(bottom, y)
    return Rectangle(
        _next_pixel((left - lens.left) / lens.step_x, lens.width),
        _next_pixel((top - lens.top) / lens.step_y, lens.height),
        _next_pixel((right - lens.left) / lens.step_x, lens.width),
        _next_pixel((bottom - lens.top) / lens.step_y, lens.height),
    )


@helper
def _next_pixel(place: float, count: int) -> int:
    """The first pixel at or after a place, from 0 to `count`. NaN gives 0."""
    return math.ceil(min(place, float(count))) if place > 0 else 0
