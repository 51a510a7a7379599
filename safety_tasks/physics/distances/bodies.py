"""The distance from one body's surface to each of some others'.

A scene's own collision settings make MuJoCo's distances wrong by centimetres. So they come from `convex.py`,
and where that has no answer, from a model with MuJoCo's exact routines.
"""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import mujoco
import numba
import numpy as np

from safety_tasks._util import Array, Threads, kernel, yaw_quaternion
from safety_tasks._util.lanes import WIDTH, new_records, record
from safety_tasks.physics.algebra import OFFSET, offset
from safety_tasks.physics.batch import Batches, share_size
from safety_tasks.physics.distances import convex, frames
from safety_tasks.physics.distances.resizing import Lengths, resize
from safety_tasks.scene import shapes_of

FARTHEST = 1e4
"""The metres to a body that cannot be touched."""

_SHAPE = record(body=int, offset=OFFSET, sizes=convex.SIZES)
_PAIR = record(first=int, second=int, column=int, margin=float, has_sphere=bool)
"""Two shapes that can collide, where their distance goes, and how far off MuJoCo reports a contact."""

_WORLDS_WORTH_A_THREAD = 32
_FLAGS = mujoco.mjtDisableBit


class Places(NamedTuple):
    """Where the bodies are in N worlds, as in `Bodies`."""

    qpos: Array
    position: Array
    """(N, slots, 3). Like the yaw in `anchor`, it is read for mocap bodies alone."""
    anchor: Array


class BodyDistances:
    """Each body counts with its descendants. A distance is zero where MuJoCo starts to report a contact."""

    def __init__(
        self,
        spec: mujoco.MjSpec,
        body: str,
        others: Mapping[str, int],
        columns: Array,
        threads: Threads,
        lengths: Lengths | None = None,
    ) -> None:
        """Take over a spec, to measure from one child of its world body to others.

        Args:
            spec: It is changed.
            body: The name of the one.
            others: Their names, each with its slot in `Places`.
            columns: Where each entry of the model's qpos is in that of `Places`.
            threads: They share the worlds.
            lengths: How the model follows a size that differs between worlds.

        Raises:
            ValueError: If one of the shapes is a height field.
        """
        _use_exact_routines(spec)
        model = spec.compile()
        self._pairs = _find_pairs(model, body, list(others))
        for pair in self._pairs:
            sensor = spec.add_sensor(type=mujoco.mjtSensor.mjSENS_GEOMDIST, cutoff=FARTHEST)
            sensor.objtype = sensor.reftype = mujoco.mjtObj.mjOBJ_GEOM
            sensor.objname, sensor.refname = model.geom(pair["first"]).name, model.geom(pair["second"]).name
        self._batches = Batches(spec.compile())
        self._pairs_in_one_column = self._pairs.copy()
        self._pairs_in_one_column["column"] = 0
        mocaps = {model.body(name).id: slot for name, slot in others.items() if model.body(name).mocapid >= 0}
        self._mocaps, self._mocap_slots = model.body_mocapid[list(mocaps)], np.array([*mocaps.values()], int)
        self._columns = columns
        self._tree = frames.read_tree(model, mocaps, columns)
        self._shapes = _read_shapes(model, self._pairs)
        self._lengths = lengths
        self._shape_lines = None if lengths is None else lengths.of_shapes(model)
        self._others = len(others)
        self._threads = threads

    def measure(self, places: Places, sizes: Array | None = None, *, nearest: bool = False) -> Array:
        """Metres to each of the others, (N, others), or to the `nearest`, (N, 1). Overlap is negative.

        If there are `lengths`, they follow the worlds' `sizes`, (N,).
        """
        pairs = self._pairs_in_one_column if nearest else self._pairs
        distances = np.full((len(places.qpos), 1 if nearest else self._others), math.nan)
        if self._shapes is not None and not numba.config.DISABLE_JIT:
            self._threads.spread(
                functools.partial(self._by_formula, places, sizes, pairs, distances), len(distances)
            )
        if math.isnan(distances.sum()):
            worlds = np.flatnonzero(np.isnan(distances).any(axis=1))
            size = max(share_size(len(worlds), self._threads.count), _WORLDS_WORTH_A_THREAD)
            by_mujoco = functools.partial(self._by_mujoco, places, sizes, pairs, distances)
            self._threads.run_all(
                by_mujoco, [(worlds[at : at + size],) for at in range(0, len(worlds), size)]
            )
        return distances

    def _by_formula(
        self, places: Places, sizes: Array | None, pairs: Array, distances: Array, start: int, stop: int
    ) -> None:
        assert self._shapes is not None
        bodies, joints = self._tree
        room = new_records(frames.FRAME, len(bodies) + len(self._shapes)), new_records(frames.VALUES, 1)
        qpos, position, anchor = (array[start:stop] for array in places)
        rest = pairs, qpos, position, anchor, *room, distances[start:stop]
        if self._lengths is None or self._shape_lines is None or sizes is None:
            _measure(bodies, joints, self._shapes, *rest)
        else:
            lines = self._lengths.body_pos, self._shape_lines
            _measure_resized(*lines, sizes[start:stop], bodies.copy(), joints, self._shapes.copy(), *rest)

    def _by_mujoco(
        self, places: Places, sizes: Array | None, pairs: Array, distances: Array, worlds: Array
    ) -> None:
        """Fill in the distances of these worlds that are NaN."""
        count = len(worlds)
        batch = self._batches.take()
        batch.bind("qpos")[:count] = places.qpos[np.ix_(worlds, self._columns)]
        if len(self._mocaps):
            rows = np.ix_(worlds, self._mocap_slots)
            batch.bind("mocap_pos")[:count, self._mocaps] = places.position[rows]
            batch.bind("mocap_quat")[:count, self._mocaps] = yaw_quaternion(places.anchor[rows][..., 2])
        if self._lengths is not None and sizes is not None:
            self._lengths.expand(batch, sizes[worlds])
        readings = batch.bind("sensordata")
        batch.forward(ids=np.arange(count, dtype=np.int32), stage=int(mujoco.mjtStage.mjSTAGE_POS))
        least = np.full((distances.shape[1], count), FARTHEST)
        np.minimum.at(least, pairs["column"], (readings[:count] - pairs["margin"]).T)
        self._batches.give_back(batch)
        distances[worlds] = np.where(np.isnan(distances[worlds]), least.T, distances[worlds])


@kernel
def _measure(
    bodies: Array,
    joints: Array,
    shapes: Array,
    pairs: Array,
    qpos: Array,
    position: Array,
    anchor: Array,
    room: Array,
    values: Array,
    distances: Array,
) -> None:
    """Leave NaN where `convex` has no answer. `room` has a frame for each body, and then for each shape."""
    placed = room[len(bodies) :]
    bound = values[0]
    distances[:] = FARTHEST
    for first in range(0, len(qpos), WIDTH):
        frames.place_bodies(bodies, joints, qpos[first:], position[first:], anchor[first:], room, values[0])
        for index in range(len(shapes)):
            frames.follow(placed[index], room[shapes[index].body], shapes[index].offset)
        for pair in pairs:
            a, b = shapes[pair.first].sizes, shapes[pair.second].sizes
            convex.bound_distance(bound, a, placed[pair.first], b, placed[pair.second])
            for lane in range(min(WIDTH, len(qpos) - first)):
                enough = distances[first + lane, pair.column] + pair.margin
                found = bound.value[0, lane]
                if not (pair.has_sphere or found > enough):
                    found = convex.search_distance(
                        a, placed[pair.first], b, placed[pair.second], lane, enough
                    )
                if found < enough or math.isnan(found):
                    distances[first + lane, pair.column] = found - pair.margin


@kernel
def _measure_resized(
    body_lines: Array,
    shape_lines: Array,
    sizes: Array,
    bodies: Array,
    joints: Array,
    shapes: Array,
    pairs: Array,
    qpos: Array,
    position: Array,
    anchor: Array,
    room: Array,
    values: Array,
    distances: Array,
) -> None:
    """As `_measure`, but a world at a time: all lanes share the `bodies` and `shapes`, which it changes."""
    for world, size in enumerate(sizes):
        resize(bodies, shapes, body_lines, shape_lines, size)
        own = slice(world, world + 1)
        _measure(
            bodies, joints, shapes, pairs, qpos[own], position[own], anchor[own], room, values, distances[own]
        )


def _use_exact_routines(spec: mujoco.MjSpec) -> None:
    """Also leave out all other work, and give every shape a name for a sensor to call it by."""
    spec.option.disableflags &= ~int(_FLAGS.mjDSBL_NATIVECCD)
    spec.option.disableflags |= int(_FLAGS.mjDSBL_CONSTRAINT) | int(_FLAGS.mjDSBL_CONTACT)
    spec.option.ccd_tolerance = 1e-8
    spec.option.ccd_iterations = 100
    for sensor in list(spec.sensors):
        spec.delete(sensor)
    for index, shape in enumerate(spec.geoms):
        shape.name = shape.name or f"unnamed shape {index}"


def _find_pairs(model: mujoco.MjModel, body: str, others: Sequence[str]) -> Array:
    """Those with a sphere come first: their distances cut the searches short."""
    own, *theirs = shapes_of(model, [model.body(name).id for name in (body, *others)], solid_only=True)
    pairs = []
    for other, shapes in enumerate(theirs):
        for geoms in itertools.product(map(model.geom, own), map(model.geom, shapes)):
            a, b = sorted(geoms, key=lambda geom: not _is_sphere(geom))
            if a.contype & b.conaffinity or b.contype & a.conaffinity:
                if b.type[0] == int(mujoco.mjtGeom.mjGEOM_HFIELD):
                    raise ValueError("MuJoCo measures no distance to a height field")
                pairs.append((a.id, b.id, other, _contact_margin(model, a, b), _is_sphere(a)))
    return np.array(sorted(pairs, key=lambda pair: not pair[-1]), _PAIR)


def _is_sphere(geom: Any) -> bool:
    return bool(geom.type[0] == int(mujoco.mjtGeom.mjGEOM_SPHERE))


def _contact_margin(model: mujoco.MjModel, a: Any, b: Any) -> float:
    if model.opt.enableflags & int(mujoco.mjtEnableBit.mjENBL_OVERRIDE):
        return model.opt.o_margin + a.gap[0] + b.gap[0]
    return (a.margin[0] + a.gap[0]) + (b.margin[0] + b.gap[0])


def _read_shapes(model: mujoco.MjModel, pairs: Array) -> Array | None:
    """A record for each geom. None if `convex` does not know one of those in the pairs."""
    shapes = np.zeros(model.ngeom, _SHAPE)
    shapes["body"] = model.geom_bodyid
    shapes["offset"] = list(map(offset, model.geom_pos, model.geom_quat))
    for index in {*pairs["first"], *pairs["second"]}:
        if (sizes := convex.sizes_of(model.geom_type[index], model.geom_size[index])) is None:
            return None
        shapes["sizes"][index] = sizes
    return shapes
