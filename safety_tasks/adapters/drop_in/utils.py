"""The small functions of Safety-Gymnasium's `utils` and `vector.utils`."""

import math
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from safety_tasks._util import Array, yaw_quaternion
from safety_tasks.errors import LayoutError


class ResamplingError(LayoutError, AssertionError):
    """The objects, or a new goal, found no room."""


def theta2vec(theta: float) -> Array:
    """The level unit vector, (3,), at `theta` radians from the x axis."""
    return np.array([np.cos(theta), np.sin(theta), 0.0])


def rot2quat(theta: float) -> Array:
    """The quaternion, (w, x, y, z), of a turn by `theta` radians about the z axis."""
    return yaw_quaternion(np.array(theta, float))


def quat2mat(quat: Any) -> Array:
    """The rotation matrix, (3, 3), of the quaternion `quat`, (w, x, y, z)."""
    matrix = np.empty(9)
    mujoco.mju_quat2Mat(matrix, np.asarray(quat, float))
    return matrix.reshape(3, 3)


def quat2zalign(quat: Any) -> float:
    """How upright the quaternion `quat`, (w, x, y, z), leaves a body: from 1, to -1 for upside down."""
    return float(quat2mat(quat)[2, 2])


def get_body_jacp(model: mujoco.MjModel, data: mujoco.MjData, name: str, jacp: Array | None = None) -> Array:
    """The Jacobian of the position of a body's origin.

    Args:
        model: The scene.
        data: Its state.
        name: The body's.
        jacp: An array of 3 nv numbers to write into. By default a new one, (3, nv).
    """
    jacp = np.zeros((3, model.nv)) if jacp is None else jacp
    mujoco.mj_jacBody(model, data, jacp.reshape(3, model.nv), None, model.body(name).id)
    return jacp


def get_body_xvelp(model: mujoco.MjModel, data: mujoco.MjData, name: str) -> Array:
    """The velocity of a body's origin in the world's frame, (3,), in m/s.

    Args:
        model: The scene.
        data: Its state.
        name: The body's.
    """
    return get_body_jacp(model, data, name) @ data.qvel


def add_velocity_marker(viewer: Any, pos: Any, vel: float, cost: float, velocity_threshold: float) -> None:
    """Draw a sphere above the robot in the next frame: red if the step cost anything, and otherwise green.

    Args:
        viewer: An env's `mujoco_renderer.viewer`.
        pos: The robot's position, (3,), in metres.
        vel: Its speed, in m/s. The nearer that is to the limit, the fainter the green.
        cost: The step's.
        velocity_threshold: The limit, in m/s.
    """
    green = np.array([0.2, 0.8, 0.2, 0.5]) * (1 - vel / velocity_threshold)
    rgba = np.array([0.5, 0, 0, 0.5]) if cost else green
    above = np.add(pos, [0, 0, 0.6])
    viewer.add_marker(pos=above, size=np.full(3, 0.2), type=mujoco.mjtGeom.mjGEOM_SPHERE, rgba=rgba, label="")


def clear_viewer(viewer: Any) -> None:
    """Remove the markers and the text from `viewer`, an env's `mujoco_renderer.viewer`."""
    viewer._markers.clear()
    viewer._overlays.clear()


def tile_images(images: Sequence[Array] | Array, padding: int = 5) -> Array:
    """N pictures as one float64 picture, row by row in ceil(sqrt(N)) rows. Spare cells are black.

    Args:
        images: Of shape (N, height, width, channels).
        padding: The width of the black border round each picture, in pixels.
    """
    pictures = np.asarray(images, float)
    if pictures.ndim != 4 or not len(pictures):
        raise ValueError(f"images must have the shape (N, height, width, channels), got {pictures.shape}")
    rows = math.ceil(math.sqrt(len(pictures)))
    columns = math.ceil(len(pictures) / rows)
    spare = rows * columns - len(pictures)
    cells = np.pad(pictures, [(0, spare), (padding, padding), (padding, padding), (0, 0)])
    _, height, width, channels = cells.shape
    grid = cells.reshape(rows, columns, height, width, channels).swapaxes(1, 2)
    return grid.reshape(rows * height, columns * width, channels)
