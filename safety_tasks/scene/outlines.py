"""Shapes as seen from above: convex polygons with rounded corners, taken from the compiled model."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from safety_tasks._util.arrays import Array
from safety_tasks._util.jit import helper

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


def shapes_of(model: mujoco.MjModel, roots: Sequence[int] | Array, *, solid_only: bool) -> list[list[int]]:
    """MuJoCo's geoms on each of these bodies and its descendants, in the order of their outlines."""
    shapes: dict[int, list[int]] = {int(root): [] for root in roots}
    for shape in range(model.ngeom):
        if not solid_only or model.geom_contype[shape] or model.geom_conaffinity[shape]:
            shapes.get(int(model.body_rootid[model.geom_bodyid[shape]]), []).append(shape)
    return list(shapes.values())


def shapes_with_slots(model: mujoco.MjModel, roots: Sequence[int] | Array) -> tuple[Array, Array]:
    """All of MuJoCo's geoms on these bodies, in the order of their outlines, and the slot of each."""
    pairs = [
        (shape, slot) for slot, own in enumerate(shapes_of(model, roots, solid_only=False)) for shape in own
    ]
    shapes, slots = np.array(pairs, np.int64).reshape(-1, 2).T
    return shapes, slots


def trace_outlines(model: mujoco.MjModel, roots: Sequence[int] | Array, *, solid_only: bool) -> Outlines:
    """The outlines of the bodies `roots`, each with its descendants.

    Those of `solid_only` hold however the inner joints bend; the others show them at rest.
    """
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    shapes = shapes_of(model, roots, solid_only=solid_only)
    hulls, radii, first_shape = [np.zeros((1, 2))], [0.0], [1]
    reach, sphere = np.zeros(len(roots)), np.zeros(len(roots))
    for slot, root in enumerate(roots):
        for shape in shapes[slot]:
            rotation = data.geom_xmat[shape].reshape(3, 3)
            points, radius = _points(model, shape, upright=abs(rotation[2, 2]) > 1 - 1e-12)
            points = points @ rotation.T + (data.geom_xpos[shape] - data.xpos[root])
            radius += float(model.geom_margin[shape] + model.geom_gap[shape]) if solid_only else 0.0
            if solid_only and (limb := _limb_of(model, shape)):
                points, radius = (data.xpos[limb] - data.xpos[root])[None], _bent_radius(model, limb)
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


def _limb_of(model: mujoco.MjModel, shape: int) -> int:
    """The jointed body nearest the root that carries this geom, or 0 if the geom is fixed to the root."""
    limb, body = 0, int(model.geom_bodyid[shape])
    while model.body_parentid[body]:
        limb, body = body if model.body_jntnum[body] else limb, int(model.body_parentid[body])
    return limb


def _bent_radius(model: mujoco.MjModel, body: int) -> float:
    """How far from a body's resting origin its shapes and descendants can get, whatever the joints do."""
    shapes, joints = model.geom_bodyid == body, model.jnt_bodyid == body
    if (model.jnt_type[joints] == int(mujoco.mjtJoint.mjJNT_SLIDE)).any():
        return 1e9
    own = np.linalg.norm(model.geom_pos, axis=1) + model.geom_rbound + model.geom_margin + model.geom_gap
    children = np.flatnonzero(model.body_parentid == body).tolist()
    radii = [
        *own[shapes],
        *(np.linalg.norm(model.body_pos[child]) + _bent_radius(model, child) for child in children),
    ]
    return float(max(radii, default=0) + 2 * np.linalg.norm(model.jnt_pos[joints], axis=1).sum())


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
def _polygon_gap(a: Array, b: Array, pose: Pose) -> float:
    """Convex polygons lie furthest apart along an edge's normal, or the line of their nearest corners."""
    x, y, c, s = pose
    nearest, nx, ny = math.inf, 1.0, 0.0
    for j in range(len(b)):
        bx, by = x + c * b[j, 0] - s * b[j, 1], y + s * b[j, 0] + c * b[j, 1]
        for i in range(len(a)):
            dx, dy = bx - a[i, 0], by - a[i, 1]
            distance = math.sqrt(dx * dx + dy * dy)
            if 0 < distance < nearest:
                nearest, nx, ny = distance, dx / distance, dy / distance
    gap = -math.inf
    for axis in range(-1, len(a) + len(b)):
        if axis >= len(a):
            normal_x, normal_y = b[axis - len(a), 2], b[axis - len(a), 3]
            nx, ny = s * normal_y - c * normal_x, -s * normal_x - c * normal_y
        elif axis >= 0:
            nx, ny = a[axis, 2], a[axis, 3]
        end_of_a, start_of_b = -math.inf, math.inf
        for i in range(len(a)):
            end_of_a = max(end_of_a, nx * a[i, 0] + ny * a[i, 1])
        for j in range(len(b)):
            start_of_b = min(start_of_b, (c * nx + s * ny) * b[j, 0] + (c * ny - s * nx) * b[j, 1])
        gap = max(gap, nx * x + ny * y + start_of_b - end_of_a)
    return gap


@helper
def outline_gap(
    outlines: Outlines, first_a: int, stop_a: int, first_b: int, stop_b: int, pose: Pose, enough: float
) -> float:
    """The distance between two ranges of shapes, with b at `pose` in a's frame; negative if they overlap.

    Beyond `enough` it may be only a lower bound.
    """
    x, y, c, s = pose
    discs, corners, first_corner, least = outlines.discs, outlines.corners, outlines.first_corner, math.inf
    for b in range(first_b, stop_b):
        centre_x, centre_y = x + c * discs[b, 0] - s * discs[b, 1], y + s * discs[b, 0] + c * discs[b, 1]
        for a in range(first_a, stop_a):
            dx, dy = centre_x - discs[a, 0], centre_y - discs[a, 1]
            gap = math.sqrt(dx * dx + dy * dy) - discs[a, 2] - discs[b, 2]
            if gap <= enough:
                a0, a1, b0, b1 = first_corner[a], first_corner[a + 1], first_corner[b], first_corner[b + 1]
                gap = _polygon_gap(corners[a0:a1], corners[b0:b1], pose) - discs[a, 3] - discs[b, 3]
            least = min(least, gap)
    return least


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
