"""Shapes as seen from above: convex polygons with rounded corners, taken from the compiled model."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from safety_tasks._arrays import Array
from safety_tasks._jit import helper

Pose = tuple[float, float, float, float]
"""x, y, and the cosine and sine of the yaw."""

DOT = 0
"""The shape that is a single point. It belongs to no slot."""

_SIDES = 32
_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))


class Outlines(NamedTuple):
    """Each slot's shapes, in its own frame. An outline always covers its shape."""

    first_shape: Array
    """Slot i has the shapes from `first_shape[i]` up to `first_shape[i + 1]`."""
    first_corner: Array
    corners: Array
    """x, y, and the outward normal of the edge to the next corner, anticlockwise."""
    discs: Array
    """Per shape: the x, y and radius of a disc around it, and the radius of its rounded corners."""
    reach: Array
    """Per slot: how far its shapes extend from its origin, in the plane."""
    sphere: Array
    """Per slot: the same in space, which bounds it however it tumbles."""


def trace_outlines(model: mujoco.MjModel, roots: Sequence[int], *, solid_only: bool) -> Outlines:
    """The outlines of the bodies `roots`, each with its descendants."""
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    shapes_of: dict[int, list[int]] = {}
    for shape in range(model.ngeom):
        if not solid_only or model.geom_contype[shape] or model.geom_conaffinity[shape]:
            shapes_of.setdefault(int(model.body_rootid[model.geom_bodyid[shape]]), []).append(shape)
    hulls, radii, first_shape = [np.zeros((1, 2))], [0.0], [1]
    reach, sphere = np.zeros(len(roots)), np.zeros(len(roots))
    for slot, root in enumerate(roots):
        for shape in shapes_of.get(root, ()):
            rotation = data.geom_xmat[shape].reshape(3, 3)
            points, radius = _points(model, shape, upright=abs(rotation[2, 2]) > 1 - 1e-12)
            points = points @ rotation.T + (data.geom_xpos[shape] - data.xpos[root])
            radius += float(model.geom_margin[shape] + model.geom_gap[shape]) if solid_only else 0.0
            hulls.append(_hull(points[:, :2]))
            radii.append(radius)
            reach[slot] = max(reach[slot], np.linalg.norm(points[:, :2], axis=1).max() + radius)
            sphere[slot] = max(sphere[slot], np.linalg.norm(points, axis=1).max() + radius)
        first_shape.append(len(hulls))
    return Outlines(
        first_shape=np.array(first_shape),
        first_corner=np.cumsum([0, *map(len, hulls)]),
        corners=np.concatenate([_with_normals(hull) for hull in hulls]),
        discs=np.array([_disc(hull, radius) for hull, radius in zip(hulls, radii, strict=True)]),
        reach=reach,
        sphere=sphere,
    )


def _points(model: mujoco.MjModel, shape: int, *, upright: bool) -> tuple[Array, float]:
    """Points and a radius, such that their rounded hull covers a MuJoCo geom."""
    kind, size = mujoco.mjtGeom(int(model.geom_type[shape])).name, model.geom_size[shape]
    angles = np.arange(_SIDES) * 2 * np.pi / _SIDES
    ring = np.stack([np.cos(angles), np.sin(angles)], axis=1) / np.cos(np.pi / _SIDES)
    if kind == "mjGEOM_SPHERE":
        return np.zeros((1, 3)), float(size[0])
    if kind == "mjGEOM_CAPSULE" or (kind == "mjGEOM_CYLINDER" and upright):
        return np.array([[0, 0, -size[1]], [0, 0, size[1]]]), float(size[0])
    if kind == "mjGEOM_CYLINDER":
        return np.array([(*(size[0] * xy), z) for xy in ring for z in (-size[1], size[1])]), 0.0
    if kind == "mjGEOM_ELLIPSOID":
        return size * np.array(
            [(*(across * xy), z) for xy in ring for across, z in ring if across > -1e-9]
        ), 0.0
    if kind == "mjGEOM_MESH":
        mesh = model.geom_dataid[shape]
        return model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]].astype(float), 0.0
    return model.geom_aabb[shape, :3] + _CORNERS * model.geom_aabb[shape, 3:], 0.0


def _hull(points: Array) -> Array:
    """The anticlockwise convex hull, by monotone chains. It may be a segment or a point."""
    ordered = sorted(set(map(tuple, np.round(points, 12).tolist())))
    hull: list[tuple[float, ...]] = []
    for run in (ordered, ordered[::-1]):
        chain: list[tuple[float, ...]] = []
        for x, y in run:
            while len(chain) > 1:
                (ax, ay), (bx, by) = chain[-2:]
                if (bx - ax) * (y - ay) - (by - ay) * (x - ax) > 1e-9 * math.hypot(x - ax, y - ay):
                    break
                chain.pop()
            chain.append((x, y))
        hull += chain[:-1]
    return np.array(hull or ordered)


def _with_normals(hull: Array) -> Array:
    edges = np.roll(hull, -1, axis=0) - hull if len(hull) > 1 else np.array([[0.0, 1.0]])
    return np.hstack([hull, edges[:, ::-1] * (1, -1) / np.linalg.norm(edges, axis=1, keepdims=True)])


def _disc(hull: Array, radius: float) -> tuple[float, ...]:
    centre = (hull.min(axis=0) + hull.max(axis=0)) / 2
    return *centre, np.linalg.norm(hull - centre, axis=1).max() + radius, radius


@helper
def heading(free: bool, qpos: Array, at: int, yaw: float) -> tuple[float, float, float]:
    """The cosine and sine of a body's yaw, and how far its tilt can shift a point one metre from its origin.

    A free body's pose starts at `qpos[at]`; any other stands upright at `yaw`.
    """
    if not free:
        return math.cos(yaw), math.sin(yaw), 0.0
    w, x, y, z = qpos[at + 3], qpos[at + 4], qpos[at + 5], qpos[at + 6]
    upright = w * w + z * z
    if upright < 1e-12:
        return 1.0, 0.0, 2.0
    return (w * w - z * z) / upright, 2 * w * z / upright, 2 * math.sqrt(x * x + y * y)


@helper
def relative(a: Pose, b: Pose) -> Pose:
    """The pose b, in the frame of a."""
    dx, dy = b[0] - a[0], b[1] - a[1]
    return a[2] * dx + a[3] * dy, a[2] * dy - a[3] * dx, a[2] * b[2] + a[3] * b[3], a[2] * b[3] - a[3] * b[2]


@helper
def _lowest(corners: Array, start: int, stop: int, nx: float, ny: float) -> float:
    lowest = math.inf
    for i in range(start, stop):
        lowest = min(lowest, nx * corners[i, 0] + ny * corners[i, 1])
    return lowest


@helper
def shape_gap(outlines: Outlines, a: int, b: int, pose: Pose, enough: float) -> float:
    """The distance between two shapes, with b at `pose` in the frame of a; negative if they overlap.

    Beyond `enough` it may be only a lower bound.
    """
    x, y, c, s = pose
    discs, corners = outlines.discs, outlines.corners
    dx = x + c * discs[b, 0] - s * discs[b, 1] - discs[a, 0]
    dy = y + s * discs[b, 0] + c * discs[b, 1] - discs[a, 1]
    rough = math.sqrt(dx * dx + dy * dy) - discs[a, 2] - discs[b, 2]
    if rough > enough:
        return rough
    a0, a1 = outlines.first_corner[a], outlines.first_corner[a + 1]
    b0, b1 = outlines.first_corner[b], outlines.first_corner[b + 1]
    nearest, toward_x, toward_y = math.inf, 1.0, 0.0
    for j in range(b0, b1):
        bx, by = x + c * corners[j, 0] - s * corners[j, 1], y + s * corners[j, 0] + c * corners[j, 1]
        for i in range(a0, a1):
            dx, dy = bx - corners[i, 0], by - corners[i, 1]
            if 0 < dx * dx + dy * dy < nearest:
                nearest, toward_x, toward_y = dx * dx + dy * dy, dx, dy
    # Convex shapes are furthest apart along an edge's normal, or the line between their nearest corners.
    gap = -math.inf
    for axis in range(a1 - a0 + b1 - b0 + 1):
        if axis < a1 - a0:
            nx, ny = corners[a0 + axis, 2], corners[a0 + axis, 3]
        elif axis < a1 - a0 + b1 - b0:
            j = b0 + axis - (a1 - a0)
            nx, ny = s * corners[j, 3] - c * corners[j, 2], -s * corners[j, 2] - c * corners[j, 3]
        else:
            length = math.sqrt(toward_x * toward_x + toward_y * toward_y)
            nx, ny = toward_x / length, toward_y / length
        near_side = nx * x + ny * y + _lowest(corners, b0, b1, c * nx + s * ny, c * ny - s * nx)
        gap = max(gap, near_side + _lowest(corners, a0, a1, -nx, -ny))
    return gap - discs[a, 3] - discs[b, 3]


@helper
def ray_hit(outlines: Outlines, shape: int, ray: Pose) -> float:
    """How far a ray, given in the shape's frame, goes before it crosses the outline, or infinity."""
    x, y, c, s = ray
    discs, corners = outlines.discs, outlines.corners
    start, stop, radius = outlines.first_corner[shape], outlines.first_corner[shape + 1], discs[shape, 3]
    enters, leaves = math.inf, -math.inf
    for i in range(start, stop):
        j = i + 1 if i + 1 < stop else start
        ax, ay, bx, by = corners[i, 0] - x, corners[i, 1] - y, corners[j, 0] - x, corners[j, 1] - y
        along_a, beside_a, along_b, beside_b = (
            c * ax + s * ay,
            c * ay - s * ax,
            c * bx + s * by,
            c * by - s * bx,
        )
        if abs(beside_a) <= radius:
            half_chord = math.sqrt(radius * radius - beside_a * beside_a)
            enters, leaves = min(enters, along_a - half_chord), max(leaves, along_a + half_chord)
        shift = radius * (c * corners[i, 3] - s * corners[i, 2])
        if (beside_a + shift) * (beside_b + shift) < 0:
            crossing = along_a + (along_b - along_a) * (beside_a + shift) / (beside_a - beside_b)
            crossing += radius * (c * corners[i, 2] + s * corners[i, 3])
            enters, leaves = min(enters, crossing), max(leaves, crossing)
    if enters >= 0:
        return enters
    return leaves if leaves >= 0 else math.inf
