"""Walls that stand in the same place in every episode."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import mujoco
import numpy as np

from safety_tasks._util import Array, checks, yaw_quaternion
from safety_tasks.geoms import polygons
from safety_tasks.geoms.base import Geom, Part, Rgba, check_field

if TYPE_CHECKING:
    from safety_tasks import State


@dataclass(frozen=True, kw_only=True)
class Fixedwalls(Geom):
    """Solid walls of any outline, in world coordinates. Touching any of them costs `cost`."""

    size: float = 0.25
    """Half the height, in metres."""
    rgba: Rgba = (0.62, 0.6, 0.58, 1.0)
    polygons: Sequence[Sequence[Sequence[float]]] = ()
    """Filled outlines, each a list of `(x, y)` corners. They may be concave, but not cross themselves."""
    polylines: Sequence[Sequence[Sequence[float]]] = ()
    """Lines of `(x, y)` points, built as walls of `thickness`."""
    thickness: float = 0.1
    """Of the walls along `polylines`, in metres."""

    scenery = True
    seen_by = "rays"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.count("Fixedwalls num", self.num, maximum=1)
        if self.locations or self.placements:
            raise ValueError("Fixedwalls take no locations or placements: their points are world coordinates")
        check_field(self, "polygons", polygons.checked_list, polygons.outline)
        check_field(self, "polylines", polygons.checked_list, polygons.line)
        if self.num and not self.polygons and not self.polylines:
            raise ValueError("Fixedwalls need polygons or polylines")
        check_field(self, "thickness", checks.positive)

    def build(self, part: Part) -> None:
        part.body.pos[2] = self.size
        # MuJoCo collides a mesh as its convex hull, so concave outlines are cut up.
        pieces = [piece for outline in self.polygons for piece in polygons.convex_pieces(outline)]
        for index, piece in enumerate(pieces):
            self._add_prism(part, np.array(piece), f"{self.name}_piece_{index}")
        for line in self.polylines:
            self._add_line(part, np.array(line))

    def _add_prism(self, part: Part, corners: Array, mesh: str) -> None:
        centre = corners.mean(axis=0)  # Mesh vertices are single precision: keep them small.
        vertices = [(x, y, z) for x, y in corners - centre for z in (-self.size, self.size)]
        part.spec.add_mesh(name=mesh, uservert=np.ravel(vertices))
        part.body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=mesh, pos=[*centre, 0], rgba=self.rgba)

    def _add_line(self, part: Part, points: Array) -> None:
        """A box along each segment, and a round post that fills each bend."""
        for start, end in pairwise(points):
            dx, dy = end - start
            half_sizes = [np.hypot(dx, dy) / 2, self.thickness / 2, self.size]
            rotation = yaw_quaternion(np.arctan2(dy, dx))
            part.add_box(half_sizes, self.rgba, pos=[*(start + end) / 2, 0], quat=rotation)
        is_closed = np.array_equal(points[0], points[-1])
        bends = points[1:] if is_closed else points[1:-1]
        size = [self.thickness / 2, self.size, 0]
        for x, y in bends:
            part.body.add_geom(type=mujoco.mjtGeom.mjGEOM_CYLINDER, pos=[x, y, 0], size=size, rgba=self.rgba)

    def compute_cost(self, state: "State") -> dict[str, Array]:
        return {"static_geoms_contact": self.cost * state.touching(self)[:, 0]}
