"""How a scene's shapes follow the sizes of its geoms. It is learnt by building them at other sizes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from safety_tasks._util import Array

if TYPE_CHECKING:
    from safety_tasks.scene import Outlines, Scene

PROBE = 1.25
"""The multiple of its own size at which a geom is built a second time."""

_TOLERANCE = 1e-8  # Metres.
_FORMS = (
    "body_parentid", "body_quat", "jnt_type", "mesh_vert", "hfield_size",
    "geom_bodyid", "geom_type", "geom_quat", "geom_rgba", "geom_contype", "geom_conaffinity",
)  # fmt: skip


class Line(NamedTuple):
    """Lengths that are `at_zero + slope * size`. Both have a row for each of some things, such as shapes."""

    at_zero: Array
    slope: Array
    slots: Array
    """The slot whose size each row follows."""

    def at(self, sizes: Array) -> Array:
        """From each slot's size in N worlds, (N, slots), the lengths, (N, rows, ...)."""
        own = sizes[:, self.slots]
        return self.at_zero + self.slope * own.reshape(*own.shape, *[1] * (self.slope.ndim - 1))


class Growth(NamedTuple):
    """All that follows a size, in metres. The rows of a geom whose size does not vary have no slope."""

    keepout: Line
    """Of each slot."""
    height: Line
    """As `Parts.height`."""
    body_pos: Line
    """This and the next two are as in the whole scene's model."""
    geom_size: Line
    geom_pos: Line
    drawn_corners: Line
    """The x and y in `scene.drawn.corners`. The normals stay as they are."""
    drawn_rounding: Line
    """The radius of each shape's corners there."""
    solid_corners: Line
    """Likewise in `scene.solids`."""
    solid_rounding: Line

    @classmethod
    def none(cls, scene: Scene) -> Growth:
        """Of a scene in which no size varies."""
        slots = _slots_of_rows(scene)
        lengths = _lengths(scene)
        return cls(**{name: Line(rows, np.zeros_like(rows), slots[name]) for name, rows in lengths.items()})

    def including(self, geom_name: str, scene: Scene, probe: Scene) -> Growth:
        """A copy that also knows how one geom grows, from a scene in which it alone has another size."""
        size, probed_size = (each.slots.geoms[geom_name].size for each in (scene, probe))
        own, probed = _lengths(scene), _lengths(probe)
        lines = {}
        for name, line in self._asdict().items():
            grows = own[name] != probed[name]
            slope = (probed[name] - own[name]) / (probed_size - size)
            # Rounded, so that `size / 2 + 0.01` gives the very bits that it gives in a geom's `build`.
            at_zero = np.round(own[name] - slope * size, 10)
            slope = np.where(at_zero == 0, own[name] / size, slope)
            is_round = np.abs(slope - np.round(slope, 6)) < 1e-10
            slope = np.where(is_round, np.round(slope, 6), slope)
            at_zero, slope = np.where(grows, at_zero, line.at_zero), np.where(grows, slope, line.slope)
            lines[name] = Line(at_zero, slope, line.slots)
        return Growth(**lines)

    def reach(self, drawn: Outlines, sizes: Array) -> Array:
        """`drawn.reach` in N worlds, from each slot's size there, (N, slots)."""
        rounding = self.drawn_rounding.at(sizes).repeat(np.diff(drawn.first_corner), axis=1)
        of_corners = np.linalg.norm(self.drawn_corners.at(sizes), axis=-1) + rounding
        reach = np.zeros(sizes.shape)
        np.maximum.at(reach.T, self.drawn_corners.slots, of_corners.T)
        return reach

    def predicts(self, other: Scene) -> bool:
        """Whether a scene that differs in its geoms' sizes has the lengths that the lines give."""
        sizes = other.slots.spread(0.0, (geom.size for geom in other.task.geoms))[None]
        lines = self._asdict()
        return all(
            np.allclose(lines[name].at(sizes)[0], rows, rtol=0, atol=_TOLERANCE)
            for name, rows in _lengths(other).items()
        )


def are_similar(scene: Scene, other: Scene) -> bool:
    """Whether two scenes have the same shapes, turned alike, so that they differ in their lengths alone."""
    own, others = _forms(scene), _forms(other)
    return all(
        own[name].shape == others[name].shape and np.allclose(own[name], others[name], rtol=0, atol=1e-6)
        for name in own
    )


def _lengths(scene: Scene) -> Mapping[str, Array]:
    return {
        "keepout": scene.slots.spread(scene.task.robot_keepout, (geom.keepout for geom in scene.task.geoms)),
        "height": scene.parts.height,
        **{name: getattr(scene.model, name) for name in ("body_pos", "geom_size", "geom_pos")},
        "drawn_corners": scene.drawn.corners[:, :2],
        "drawn_rounding": scene.drawn.discs[:, 3],
        "solid_corners": scene.solids.corners[:, :2],
        "solid_rounding": scene.solids.discs[:, 3],
    }


def _forms(scene: Scene) -> Mapping[str, Array]:
    forms = {name: getattr(scene.model, name) for name in _FORMS}
    for name, outlines in (("drawn", scene.drawn), ("solid", scene.solids)):
        forms |= {f"{name} corners": outlines.first_corner, f"{name} normals": outlines.corners[:, 2:]}
    return forms


def _slots_of_rows(scene: Scene) -> Mapping[str, Array]:
    """What belongs to no slot, such as the floor, goes with the robot, which never grows."""
    model = scene.model
    slots = np.arange(len(scene.slots))
    of_root = np.zeros(model.nbody, np.int64)
    of_root[scene.parts.body] = slots
    tethers = [
        body
        for body in range(1, model.nbody)
        if not model.body_parentid[body] and body not in scene.parts.body
    ]
    of_root[tethers] = slots[scene.slots.driven & scene.parts.free]
    of_body = of_root[model.body_rootid]
    found = {"keepout": slots, "height": slots, "body_pos": of_body}
    found["geom_size"] = found["geom_pos"] = of_body[model.geom_bodyid]
    for name, outlines in (("drawn", scene.drawn), ("solid", scene.solids)):
        of_shape = np.append(0, np.repeat(slots, np.diff(outlines.first_shape)))  # The first is the DOT.
        found[f"{name}_rounding"] = of_shape
        found[f"{name}_corners"] = np.repeat(of_shape, np.diff(outlines.first_corner))
    return found
