"""A model's geoms as the ray caster takes them: four kinds of solid, and triangles for all the rest."""

import mujoco
import numpy as np

from safety_tasks._util import Array
from safety_tasks.rendering.look import shape_colours
from safety_tasks.rendering.shot import ON_BOARD
from safety_tasks.scene.resizing import half_extents

ELLIPSOID, CYLINDER, CAPSULE, BOX, TRIANGLES = range(5)

SHAPE = np.dtype(
    [
        ("kind", int),
        ("faces", int, 2),
        ("size", float, 3),
        ("centre", float, 3),
        ("rotation", float, 9),
        ("rgba", float, 4),
        ("segment", int),
        ("world", int),
    ]
)
"""A shape in one world. `size` is half that of a box round it, and `faces` the range of its triangles."""

_KINDS = {
    "mjGEOM_SPHERE": ELLIPSOID,
    "mjGEOM_ELLIPSOID": ELLIPSOID,
    "mjGEOM_CYLINDER": CYLINDER,
    "mjGEOM_CAPSULE": CAPSULE,
    "mjGEOM_BOX": BOX,
}
_ENDLESS = 1e4  # Half the side of a plane that has no size, in metres.


def refuse_what_rays_cannot_draw(model: mujoco.MjModel) -> None:
    """Raise a ValueError that names the first such thing in the model."""
    kinds = {"flex": (mujoco.mjtObj.mjOBJ_FLEX, model.nflex), "skin": (mujoco.mjtObj.mjOBJ_SKIN, model.nskin)}
    found = [
        f"the {kind} {mujoco.mj_id2name(model, of, 0)!r}" for kind, (of, count) in kinds.items() if count
    ]
    for name in ON_BOARD:
        camera = model.camera(name).id
        is_perspective = int(model.cam_projection[camera]) == int(mujoco.mjtProjection.mjPROJ_PERSPECTIVE)
        if not is_perspective or model.cam_distortion[camera].any():
            found.append(f"through the camera {name!r}, which is not a plain perspective one")
    if found:
        raise ValueError(f"renderer='rays' cannot draw {found[0]}; use renderer='opengl'")


def model_shapes(model: mujoco.MjModel, geoms: Array) -> tuple[Array, Array]:
    """Records of `SHAPE` for these geoms, still without their poses; and their triangles, (faces, 9)."""
    shapes = np.zeros(len(geoms), SHAPE)
    shapes["rgba"] = shape_colours(model)[geoms]
    # The model's own bounding boxes do not follow a change to its sizes.
    shapes["size"] = half_extents(model.geom_type[geoms], model.geom_size[geoms])
    faces = [np.zeros((0, 3, 3))]
    first_face = 0
    for shape, geom in zip(shapes, geoms.tolist(), strict=True):
        shape["rgba"][:3] *= _mean_texture(model, geom)
        kind = mujoco.mjtGeom(int(model.geom_type[geom])).name
        shape["kind"] = _KINDS.get(kind, TRIANGLES)
        if kind not in _KINDS:
            faces.append(_TRIANGLES_OF[kind](model, geom))
            shape["size"] = np.abs(faces[-1]).max(axis=(0, 1))
            shape["faces"] = first_face, first_face + len(faces[-1])
            first_face += len(faces[-1])
    return shapes, np.concatenate(faces).reshape(-1, 9)


def upright_shapes(kind: int, primitives: Array) -> Array:
    """Records of `SHAPE`, from those of `PRIMITIVE`."""
    shapes = np.zeros(len(primitives), SHAPE)
    shapes["kind"] = kind
    shapes["rotation"] = np.eye(3).ravel()
    for field in primitives.dtype.names or ():
        shapes[field] = primitives[field]
    return shapes


def _mean_texture(model: mujoco.MjModel, geom: int) -> Array:
    """The mean RGB of a geom's texture; white if it has none."""
    material = model.geom_matid[geom]
    texture = model.mat_texid[material, int(mujoco.mjtTextureRole.mjTEXROLE_RGB)] if material >= 0 else -1
    if texture < 0:
        return np.ones(3)
    pixels, channels = model.tex_width[texture] * model.tex_height[texture], model.tex_nchannel[texture]
    data = model.tex_data[model.tex_adr[texture] :][: pixels * channels].reshape(pixels, channels)
    return data[:, :3].mean(axis=0) / 255


def _mesh(model: mujoco.MjModel, geom: int) -> Array:
    mesh = model.geom_dataid[geom]
    faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
    return model.mesh_vert[model.mesh_vertadr[mesh] + faces]


def _plane(model: mujoco.MjModel, geom: int) -> Array:
    x, y = (half or _ENDLESS for half in model.geom_size[geom, :2])
    return _surface(np.array([[(-x, -y, 0), (x, -y, 0)], [(-x, y, 0), (x, y, 0)]]))


def _height_field(model: mujoco.MjModel, geom: int) -> Array:
    """Its top, its four sides and its underside."""
    field = model.hfield(model.geom_dataid[geom])
    half_x, half_y, height, base = field.size
    rows, columns = field.data.shape
    x, y = np.meshgrid(np.linspace(-half_x, half_x, columns), np.linspace(-half_y, half_y, rows))
    top = np.stack([x, y, height * field.data], axis=-1)
    bottom = np.stack([x, y, np.full_like(x, -base)], axis=-1)
    edges = (np.s_[0, :], np.s_[:, -1], np.s_[-1, ::-1], np.s_[::-1, 0])
    sides = [np.stack([bottom[edge], top[edge]]) for edge in edges]
    underside = bottom[np.ix_([-1, 0], [0, -1])]
    return np.concatenate([_surface(grid) for grid in (top, *sides, underside)])


def _surface(grid: Array) -> Array:
    """Triangles between points, (rows, columns, 3). From their front, columns run right and rows up."""
    a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
    return np.stack([a, b, c, a, c, d], axis=2).reshape(-1, 3, 3)


_TRIANGLES_OF = {
    "mjGEOM_MESH": _mesh,
    "mjGEOM_SDF": _mesh,
    "mjGEOM_PLANE": _plane,
    "mjGEOM_HFIELD": _height_field,
}
