"""An env's pictures: its worlds as the renderer draws them, with markers of what the robot observes."""

import dataclasses
import functools

import numpy as np

from safety_tasks._util import Array
from safety_tasks.observations.observer import Observer
from safety_tasks.rendering.boxes import NO_PRIMITIVES
from safety_tasks.rendering.markers import Markers
from safety_tasks.rendering.shot import ON_BOARD, Shot
from safety_tasks.simulation import Simulation, Worlds


class Display:
    """Draws worlds that have been reset."""

    def __init__(self, simulation: Simulation, observer: Observer, shot: Shot) -> None:
        self.renderer = observer.renderer
        self.shot = shot
        """The camera and the size that the env was made with."""
        self._simulation = simulation
        self._observer = observer

    def frames(self, ids: Array, shot: Shot, *, depth: bool) -> Array:
        """Of the worlds with these indices: RGB, (N, height, width, 3); or depths, (N, height, width)."""
        if self.renderer.from_above(shot):
            shot = dataclasses.replace(shot, camera_name="top_down")
        worlds = self._simulation.worlds.take(ids)
        spheres = NO_PRIMITIVES if depth else self._spheres(ids, worlds, shot)
        channel = "depth" if depth else "rgb"
        return self.renderer.take(worlds, shot, [channel], spheres)[channel]

    def frame(self, world: int, shot: Shot, *, depth: bool) -> Array:
        """Likewise of one world."""
        return self.frames(np.array([world]), shot, depth=depth)[0]

    def show(self, world: int) -> None:
        """Draw a world in a window."""
        part = self._simulation.worlds.part(world)
        self.renderer.show(part, self.shot, self._spheres(np.array([world]), part, self.shot))

    @functools.cached_property
    def _markers(self) -> Markers:
        return Markers(self._simulation.scene, self._observer.slices)

    def _spheres(self, ids: Array, worlds: Worlds, shot: Shot) -> Array:
        if not shot.markers or shot.camera_name in ON_BOARD:  # They would sit among the markers.
            return NO_PRIMITIVES
        observed = self._observer.by_field(self._observer.observe(ids)) if self._markers.rings else {}
        return self._markers.spheres(worlds, observed, from_above=shot.camera_name == "top_down")
