"""From the dicts of `get_config` to a geom of ours, and back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from safety_tasks._util import Array, checks, yaw_quaternion
from safety_tasks.geoms import Geom, Part
from safety_tasks.simulation import State, WorldRandom

Config = dict[str, Any]

_TYPES = {name: getattr(mujoco.mjtGeom, f"mjGEOM_{name.upper()}") for name in (
    "sphere", "capsule", "ellipsoid", "cylinder", "box"
)}  # fmt: skip
_BODY_KEYS = ("name", "pos", "rot", "geoms", "freejoint")
_NUMBER_KEYS = ("group", "contype", "conaffinity", "condim", "priority", "density", "mass", "margin", "gap")
_VECTOR_KEYS = ("size", "pos", "quat", "rgba", "friction", "solref", "solimp")


@dataclass(frozen=True)
class Shape:
    """One MuJoCo geom."""

    name: str | None
    type: str
    attributes: tuple[tuple[str, Any], ...]


@dataclass(frozen=True)
class Body:
    """What a config says of one instance, apart from its place."""

    height: float
    shapes: tuple[Shape, ...]


@dataclass(frozen=True, kw_only=True)
class _Configured(Geom):
    """The instances of an object whose class has a `get_config` of its own."""

    bodies: Sequence[Body] = ()
    """One for each instance; or none before the first layout, for which a dot stands in."""
    movable: bool = False
    like: Geom | None = None
    """For a subclass of a stock object, the geom whose memory it has."""

    def build(self, part: Part) -> None:
        if self.movable:
            part.body.add_freejoint()
        if not self.bodies:
            part.body.add_geom(size=[0.01, 0, 0], contype=0, conaffinity=0, mass=1)
            return
        body = self.bodies[part.index]
        part.body.pos[2] = body.height
        for shape in body.shapes:
            added = part.body.add_geom(type=_TYPES[shape.type])
            for key, value in shape.attributes:
                if key in _VECTOR_KEYS:
                    getattr(added, key)[: len(value)] = value  # As in MJCF, the rest keep their defaults.
                else:
                    setattr(added, key, value)

    def reset(self, state: State, rng: WorldRandom) -> Mapping[str, Array]:
        return {} if self.like is None else self.like.reset(state, rng)


def configured_geom(bodies: Sequence[Body], **fields: Any) -> Geom:
    """A geom that builds these bodies. `fields` are its `name`, `num`, `observe`, `movable` and `like`."""
    return _Configured(bodies=tuple(bodies) if len(bodies) == fields["num"] else (), **fields)


def read_config(source: str, config: object) -> tuple[Body, tuple[float, float, float]]:
    """The body that a config describes, and its x, y and yaw.

    Args:
        source: What messages call the config.
        config: One flat shape; or a body with its shapes under `geoms`.
    """
    given = dict(checks.mapping(source, config))
    x, y, height = checks.vector(f"'pos' in {source}", given.get("pos"), "[x, y, z]", 3)
    yaw = checks.number(f"'rot' in {source}", given.get("rot", 0.0))
    flat = {key: value for key, value in given.items() if key not in _BODY_KEYS}
    listed = [flat] * bool(flat) + checks.items(f"'geoms' in {source}", given.get("geoms", ()))
    if not listed:
        raise ValueError(f"{source} has no shape: give it a 'type' and a 'size', or a list of 'geoms'")
    return Body(height, tuple(_read_shape(source, shape) for shape in listed)), (x, y, yaw)


def _read_shape(source: str, shape: object) -> Shape:
    valid = ("name", "type", "rot", *_NUMBER_KEYS, *_VECTOR_KEYS)
    given = checks.keywords(f"key in {source},", checks.mapping(f"each shape in {source}", shape), valid)
    name = given.pop("name", None)
    kind = checks.choice(f"'type' in {source},", given.pop("type", "sphere"), _TYPES)
    if "rot" in given:
        given["quat"] = yaw_quaternion(np.array(checks.number(f"'rot' in {source}", given.pop("rot"))))
    attributes = {}
    for key, value in given.items():
        is_vector = key in _VECTOR_KEYS
        attributes[key] = (
            tuple(np.ravel(value).astype(float).tolist()) if is_vector else np.array(value).item()
        )
    return Shape(name, kind, tuple(attributes.items()))


def shape_configs(geom: Geom, group: int) -> list[Config]:
    """Those of an instance of one of our geoms. The first has its body's height, and the rest are in that."""
    spec = mujoco.MjSpec()
    body = spec.worldbody.add_body()
    geom.build(Part(body, 0, spec))
    configs = [_shape_config(shape, group, movable=bool(body.joints)) for shape in body.geoms]
    configs[0]["pos"] = body.pos.copy()
    return configs


def _shape_config(shape: mujoco.MjsGeom, group: int, *, movable: bool) -> Config:
    kind = shape.type.name.removeprefix("mjGEOM_").lower()
    size = shape.size[:2] if kind == "cylinder" else np.where(shape.size > 0, shape.size, shape.size[0])
    config = {"type": kind, "size": size.copy(), "pos": shape.pos.copy(), "group": group}
    config["rgba"] = shape.rgba.astype(float)
    if not shape.contype:
        config |= {"contype": 0, "conaffinity": 0}
    return config | {"density": shape.density} if movable else config
