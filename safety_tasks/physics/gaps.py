"""Distances from the robot's surface to a solid's.

They can disagree with the scene's own collision settings about a graze: contacts decide the sign.
"""

import contextlib
from collections.abc import Iterator

import numpy as np

from safety_tasks._util import Array, Threads
from safety_tasks.geoms import Geom
from safety_tasks.geoms.base import defines
from safety_tasks.physics.distances import BodyDistances, Places
from safety_tasks.physics.distances.bodies import FARTHEST
from safety_tasks.physics.distances.resizing import Lengths
from safety_tasks.physics.engine import Bodies
from safety_tasks.scene import ROBOT, Scene

EPSILON = 1e-9
"""Metres by which a distance is kept off zero, so that its sign is certain."""


class Gaps:
    """Measures the gaps to a scene's solid geoms. The model for each is compiled when it is first needed."""

    def __init__(self, scene: Scene, threads: Threads) -> None:
        self._scene = scene
        self._threads = threads
        self._by_geom: dict[tuple[str, bool], BodyDistances] = {}
        """By its name, and whether its size varies."""
        self._remembered: dict[str, Array] | None = None

    def measure(self, geom: Geom, bodies: Bodies, touching: Array) -> Array:
        """The gap to each instance in metres, (N, num): negative exactly where it is `touching`."""
        known = {} if self._remembered is None else self._remembered
        if geom.name not in known:
            known[geom.name] = self._measure(geom, bodies, nearest=False)
        gaps = _signed(known[geom.name], touching)
        if defines(geom, "solid"):
            gaps[bodies.left_out[:, self._scene.slots[geom.name]]] = FARTHEST
        return gaps

    def least(self, geom: Geom, bodies: Bodies, touching: Array) -> Array:
        """The least of them, (N,), which takes less work."""
        if defines(geom, "solid"):
            return self.measure(geom, bodies, touching).min(axis=1)
        distances = self._measure(geom, bodies, nearest=True)
        return _signed(distances, touching)[:, 0]

    @contextlib.contextmanager
    def remembering(self) -> Iterator[None]:
        """Within it the bodies must stay the same, and each geom is measured once."""
        self._remembered = {}
        try:
            yield
        finally:
            self._remembered = None

    def _measure(self, geom: Geom, bodies: Bodies, *, nearest: bool) -> Array:
        variation = self._scene.variation
        size = f"{geom.name}.size"
        sizes = bodies.parameters[:, variation.columns[size]].copy() if size in variation.ranges else None
        key = geom.name, sizes is not None
        if key not in self._by_geom:
            self._by_geom[key] = _distances_to(geom, self._scene, self._threads)
        places = Places(bodies.qpos, bodies.position, bodies.anchor)
        return self._by_geom[key].measure(places, sizes, nearest=nearest)


def _distances_to(geom: Geom, scene: Scene, threads: Threads) -> BodyDistances:
    """They are measured in a model of the robot and this geom's instances."""
    slots = np.flatnonzero(scene.slots.mask([geom])).tolist()
    if not (geom.num and scene.parts.solid[slots].all()):
        raise ValueError(f"{geom.name!r} is not solid, so there is no gap to it; use state.distance")
    spec = scene.partial_spec(np.isin(np.arange(len(scene.slots)), [ROBOT, *slots]))
    instances = {scene.slots.body_names[slot]: slot for slot in slots}
    columns = np.concatenate([np.arange(*scene.parts.qpos[slot]) for slot in (ROBOT, *slots)])
    lengths = _lengths(scene, slots) if scene.variation.sized[slots].any() else None
    try:
        return BodyDistances(spec, scene.robot_model.root, instances, columns, threads, lengths)
    except ValueError as error:
        raise ValueError(f"there is no gap to {geom.name!r}, so define its margin: {error}") from error


def _lengths(scene: Scene, slots: list[int]) -> Lengths:
    """Of the model with the floor, the robot and these slots, which keeps the whole scene's order."""
    model, growth = scene.model, scene.variation.growth
    assert growth is not None
    bodies = np.isin(model.body_rootid, [0, *scene.parts.body[[ROBOT, *slots]]])
    bodies |= np.isin(growth.body_pos.slots, slots)  # Their tethers.
    shapes = bodies[model.geom_bodyid]
    lines = (growth.body_pos, bodies), (growth.geom_pos, shapes), (growth.geom_size, shapes)
    return Lengths(*(np.array([line.at_zero[rows], line.slope[rows]]) for line, rows in lines))


def _signed(distances: Array, touching: Array) -> Array:
    """Distances, (N, num), with the signs of the contacts. One column stands for the nearest of all."""
    gaps = np.maximum(distances, EPSILON)
    worlds, instances = np.divmod(np.flatnonzero(touching), touching.shape[1])
    touched = worlds, instances % distances.shape[1]
    gaps[touched] = np.minimum(distances[touched], -EPSILON)
    return gaps
