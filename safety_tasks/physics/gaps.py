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
from safety_tasks.physics.engine import Bodies
from safety_tasks.scene import ROBOT, Scene

EPSILON = 1e-9
"""Metres by which a distance is kept off zero, so that its sign is certain."""


class Gaps:
    """Measures the gaps to a scene's solid geoms. The model for each is compiled when it is first needed."""

    def __init__(self, scene: Scene, threads: Threads) -> None:
        self._scene = scene
        self._threads = threads
        self._by_geom: dict[str, BodyDistances] = {}
        self._remembered: dict[str, Array] | None = None

    def measure(self, geom: Geom, bodies: Bodies, touching: Array) -> Array:
        """The gap to each instance in metres, (N, num): negative exactly where it is `touching`."""
        known = {} if self._remembered is None else self._remembered
        if geom.name not in known:
            known[geom.name] = self._distances(geom).measure(_places(bodies))
        gaps = _signed(known[geom.name], touching)
        if defines(geom, "solid"):
            gaps[bodies.left_out[:, self._scene.slots[geom.name]]] = FARTHEST
        return gaps

    def least(self, geom: Geom, bodies: Bodies, touching: Array) -> Array:
        """The least of them, (N,), which takes less work."""
        if defines(geom, "solid"):
            return self.measure(geom, bodies, touching).min(axis=1)
        distances = self._distances(geom).measure(_places(bodies), nearest=True)
        return _signed(distances, touching)[:, 0]

    @contextlib.contextmanager
    def remembering(self) -> Iterator[None]:
        """Within it the bodies must stay the same, and each geom is measured once."""
        self._remembered = {}
        try:
            yield
        finally:
            self._remembered = None

    def _distances(self, geom: Geom) -> BodyDistances:
        if geom.name not in self._by_geom:
            self._by_geom[geom.name] = _distances_to(geom, self._scene, self._threads)
        return self._by_geom[geom.name]


def _distances_to(geom: Geom, scene: Scene, threads: Threads) -> BodyDistances:
    """They are measured in a model of the robot and this geom's instances."""
    slots = np.flatnonzero(scene.slots.mask([geom])).tolist()
    if not (geom.num and scene.parts.solid[slots].all()):
        raise ValueError(f"{geom.name!r} is not solid, so there is no gap to it; use state.distance")
    spec = scene.partial_spec(np.isin(np.arange(len(scene.slots)), [ROBOT, *slots]))
    instances = {scene.slots.body_names[slot]: slot for slot in slots}
    columns = np.concatenate([np.arange(*scene.parts.qpos[slot]) for slot in (ROBOT, *slots)])
    try:
        return BodyDistances(spec, scene.robot_model.root, instances, columns, threads)
    except ValueError as error:
        raise ValueError(f"there is no gap to {geom.name!r}, so define its margin: {error}") from error


def _places(bodies: Bodies) -> Places:
    return Places(bodies.qpos, bodies.position, bodies.anchor)


def _signed(distances: Array, touching: Array) -> Array:
    """Distances, (N, num), with the signs of the contacts. One column stands for the nearest of all."""
    gaps = np.maximum(distances, EPSILON)
    worlds, instances = np.divmod(np.flatnonzero(touching), touching.shape[1])
    touched = worlds, instances % distances.shape[1]
    gaps[touched] = np.minimum(distances[touched], -EPSILON)
    return gaps
