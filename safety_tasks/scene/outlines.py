"""Shapes as seen from above: convex polygons with rounded corners, taken from the compiled model."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from safety_tasks._util import Array, helper

Pose = tuple[float, float, float, float]
"""x, y, and the cosine and sine of the yaw."""

DOT = 0
"""The shape that is a single point. It belongs to no slot."""

# A regular polygon that covers the unit circle.
_SIDES = 32
_ANGLES = np.arange(_SIDES) * 2 * np.pi / _SIDES
_RING = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1) / np.cos(np.pi / _SIDES)
_CUBE = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))


class Outlines(NamedTuple):
    """Each slot's shapes, in its own frame. An outline always covers its shape."""

    first_shape: Array
    """Slot i has the shapes from `first_shape[i]` up to `first_shape[i + 1]`."""
    first_corner: Array
    """Shape i has the corners from `first_corner[i]` up to `first_corner[i + 1]`."""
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
    groups = shapes_of(model, roots, solid_only=False)
    shapes = np.array([shape for group in groups for shape in group], np.int64)
    return shapes, np.repeat(np.arange(len(groups)), [len(group) for group in groups])


def trace_outlines(model: mujoco.MjModel, roots: Sequence[int] | Array, *, solid_only: bool) -> Outlines:
    """The outlines of the bodies `roots`, each with its descendants.

    Those of `solid_only` hold however the inner joints bend; the others show them at rest.
    """
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    shapes = shapes_of(model, roots, solid_only=solid_only)
    hulls, radii = [np.zeros((1, 2))], [0.0]  # The DOT.
    first_shape = [len(hulls)]
    reach, sphere = np.zeros(len(roots)), np.zeros(len(roots))
    for slot, own in enumerate(shapes):
        for shape in own:
            points, radius = _cover(model, data, shape, solid_only=solid_only)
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


def covering_balls(model: mujoco.MjModel, roots: Sequence[int] | Array) -> list[Array]:
    """For each of these bodies, the x, y, z and radius of balls whose hull covers its solids, (balls, 4)."""
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    balls = []
    for shapes in shapes_of(model, roots, solid_only=True):
        covers = (_cover(model, data, shape, solid_only=True) for shape in shapes)
        balls.append(np.array([(*point, radius) for points, radius in covers for point in points]))
    return balls


def _cover(
    model: mujoco.MjModel, data: mujoco.MjData, shape: int, *, solid_only: bool
) -> tuple[Array, float]:
    """As `_points`, but from the origin of the geom's top-level body."""
    origin = data.xpos[model.body_rootid[model.geom_bodyid[shape]]]
    if solid_only and (limb := _limb_of(model, shape)):
        return (data.xpos[limb] - origin)[None], _bent_radius(model, limb)
    rotation = data.geom_xmat[shape].reshape(3, 3)
    points, radius = _points(model, shape, upright=abs(rotation[2, 2]) > 1 - 1e-12)
    if solid_only:
        radius += float(model.geom_margin[shape] + model.geom_gap[shape])
    return points @ rotation.T + (data.geom_xpos[shape] - origin), radius


def _limb_of(model: mujoco.MjModel, shape: int) -> int:
    """The jointed body nearest the root that carries this geom, or 0 if the geom is fixed to the root."""
    limb = 0
    body = int(model.geom_bodyid[shape])
    while model.body_parentid[body]:
        limb = body if model.body_jntnum[body] else limb
        body = int(model.body_parentid[body])
    return limb


def _bent_radius(model: mujoco.MjModel, body: int) -> float:
    """How far from a body's resting origin its shapes and descendants can get, whatever the joints do."""
    joints = model.jnt_bodyid == body
    if (model.jnt_type[joints] == int(mujoco.mjtJoint.mjJNT_SLIDE)).any():
        return 1e9
    own = np.linalg.norm(model.geom_pos, axis=1) + model.geom_rbound + model.geom_margin + model.geom_gap
    radii = list(own[model.geom_bodyid == body])
    for child in np.flatnonzero(model.body_parentid == body).tolist():
        radii.append(np.linalg.norm(model.body_pos[child]) + _bent_radius(model, child))
    return float(max(radii, default=0) + 2 * np.linalg.norm(model.jnt_pos[joints], axis=1).sum())


def _points(model: mujoco.MjModel, shape: int, *, upright: bool) -> tuple[Array, float]:
    """Points and a radius, such that their rounded hull covers a MuJoCo geom."""
    kind = mujoco.mjtGeom(int(model.geom_type[shape])).name
    size = model.geom_size[shape]
    if kind == "mjGEOM_SPHERE":
        return np.zeros((1, 3)), float(size[0])
    if kind == "mjGEOM_CAPSULE" or (kind == "mjGEOM_CYLINDER" and upright):
        return np.array([[0, 0, -size[1]], [0, 0, size[1]]]), float(size[0])
    if kind == "mjGEOM_CYLINDER":
        return np.array([(*(size[0] * xy), z) for xy in _RING for z in (-size[1], size[1])]), 0.0
    if kind == "mjGEOM_ELLIPSOID":
        ball = [(*(radius * xy), z) for xy in _RING for radius, z in _RING if radius > -1e-9]
        return size * np.array(ball), 0.0
    if kind == "mjGEOM_MESH":
        mesh = model.geom_dataid[shape]
        return model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]].astype(float), 0.0
    return model.geom_aabb[shape, :3] + _CUBE * model.geom_aabb[shape, 3:], 0.0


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
    x, y, cos, sin = a
    dx, dy = b[0] - x, b[1] - y
    return cos * dx + sin * dy, cos * dy - sin * dx, cos * b[2] + sin * b[3], cos * b[3] - sin * b[2]


@helper
def _placed(pose: Pose, x: float, y: float) -> tuple[float, float]:
    """Where a point of a body is, when the body stands at `pose`."""
    origin_x, origin_y, cos, sin = pose
    return origin_x + cos * x - sin * y, origin_y + sin * x + cos * y


@helper
def _gap_along(a: Array, b: Array, pose: Pose, nx: float, ny: float) -> float:
    """How far polygon b, at `pose`, starts beyond the end of polygon a, along the unit vector (nx, ny)."""
    x, y, cos, sin = pose
    end_of_a, start_of_b = -math.inf, math.inf
    for i in range(len(a)):
        end_of_a = max(end_of_a, nx * a[i, 0] + ny * a[i, 1])
    for j in range(len(b)):
        start_of_b = min(start_of_b, (cos * nx + sin * ny) * b[j, 0] + (cos * ny - sin * nx) * b[j, 1])
    return nx * x + ny * y + start_of_b - end_of_a


@helper
def _polygon_gap(a: Array, b: Array, pose: Pose) -> float:
    """The distance between two convex polygons, with b at `pose`; negative if they overlap.

    They lie furthest apart along the line of their nearest corners, or along the normal of an edge.
    """
    nearest = math.inf
    nx, ny = 1.0, 0.0
    for j in range(len(b)):
        x, y = _placed(pose, b[j, 0], b[j, 1])
        for i in range(len(a)):
            dx, dy = x - a[i, 0], y - a[i, 1]
            distance = math.sqrt(dx * dx + dy * dy)
            if 0 < distance < nearest:
                nearest = distance
                nx, ny = dx / distance, dy / distance
    gap = _gap_along(a, b, pose, nx, ny)
    for i in range(len(a)):
        gap = max(gap, _gap_along(a, b, pose, a[i, 2], a[i, 3]))
    _, _, cos, sin = pose
    for j in range(len(b)):
        nx, ny = sin * b[j, 3] - cos * b[j, 2], -sin * b[j, 2] - cos * b[j, 3]
        gap = max(gap, _gap_along(a, b, pose, nx, ny))
    return gap


@helper
def outline_gap(
    outlines: Outlines, first_a: int, stop_a: int, first_b: int, stop_b: int, pose: Pose, enough: float
) -> float:
    """The distance between two ranges of shapes, with b at `pose` in a's frame; negative if they overlap.

    Beyond `enough` it may be only a lower bound.
    """
    discs, corners, first_corner = outlines.discs, outlines.corners, outlines.first_corner
    least = math.inf
    for b in range(first_b, stop_b):
        centre_x, centre_y = _placed(pose, discs[b, 0], discs[b, 1])
        for a in range(first_a, stop_a):
            dx, dy = centre_x - discs[a, 0], centre_y - discs[a, 1]
            gap = math.sqrt(dx * dx + dy * dy) - discs[a, 2] - discs[b, 2]
            if gap <= enough:
                polygon_a = corners[first_corner[a] : first_corner[a + 1]]
                polygon_b = corners[first_corner[b] : first_corner[b + 1]]
                gap = _polygon_gap(polygon_a, polygon_b, pose) - discs[a, 3] - discs[b, 3]
            least = min(least, gap)
    return least


@helper
def ray_hit(outlines: Outlines, shape: int, ray: Pose) -> float:
    """How far a ray, given in the shape's frame, goes before it crosses the outline, or infinity."""
    corners = outlines.corners
    start, stop = outlines.first_corner[shape], outlines.first_corner[shape + 1]
    radius = outlines.discs[shape, 3]
    enters, leaves = math.inf, -math.inf
    for i in range(start, stop):
        j = i + 1 if i + 1 < stop else start
        corner_a = corners[i, 0], corners[i, 1], corners[i, 2], corners[i, 3]
        corner_b = corners[j, 0], corners[j, 1], corners[j, 2], corners[j, 3]
        along_a, beside_a, normal_along, normal_beside = relative(ray, corner_a)
        along_b, beside_b, _, _ = relative(ray, corner_b)
        if abs(beside_a) <= radius:  # The ray crosses the circle round the corner.
            half_chord = math.sqrt(radius * radius - beside_a * beside_a)
            enters, leaves = min(enters, along_a - half_chord), max(leaves, along_a + half_chord)
        shift = radius * normal_beside
        if (beside_a + shift) * (beside_b + shift) < 0:  # It crosses the edge, moved out by the radius.
            crossing = along_a + (along_b - along_a) * (beside_a + shift) / (beside_a - beside_b)
            crossing += radius * normal_along
            enters, leaves = min(enters, crossing), max(leaves, crossing)
    if enters >= 0:
        return enters
    return leaves if leaves >= 0 else math.inf
