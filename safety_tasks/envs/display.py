"""An env's pictures: its worlds as the renderer draws them, with markers of what the robot observes."""

import dataclasses
import functools

import numpy as np

from safety_tasks._util import Array
from safety_tasks.observations.observer import Observer
from safety_tasks.rendering.markers import NO_MARKERS, Markers
from safety_tasks.rendering.shot import Shot
from safety_tasks.simulation import Simulation


class Display:
    """Draws worlds that have been reset."""

    def __init__(self, simulation: Simulation, observer: Observer, shot: Shot) -> None:
        self.renderer = observer.renderer
        self.shot = shot
        """The camera and the size that the env was made with."""
        self._simulation = simulation
        self._observer = observer

    def frame(self, world: int, shot: Shot, *, depth: bool) -> Array:
        """RGB, (height, width, 3); or depths in metres, (height, width)."""
        if self.renderer.from_above(shot):
            shot = dataclasses.replace(shot, camera_name="top_down")
        spheres = NO_MARKERS if depth else self._spheres(world, shot)
        return self.renderer.take(self._simulation.worlds.part(world), shot, spheres, depth=depth)

    def show(self, world: int) -> None:
        """Draw a world in a window."""
        self.renderer.show(self._simulation.worlds.part(world), self.shot, self._spheres(world, self.shot))

    @functools.cached_property
    def _markers(self) -> Markers:
        return Markers(self._simulation.scene, self._observer.slices)

    def _spheres(self, world: int, shot: Shot) -> Array:
        if not shot.markers or shot.camera_name == "vision":  # The robot's own camera would sit among them.
            return NO_MARKERS
        observation = self._observer.observe(np.array([world]))[0] if self._markers.rings else np.zeros(0)
        from_above = shot.camera_name == "top_down"
        return self._markers.spheres(self._simulation.worlds, world, observation, from_above=from_above)
