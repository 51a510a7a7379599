"""Choosing how a picture is drawn."""

import functools
import warnings
from dataclasses import dataclass

import numpy as np

from safety_tasks import _checks
from safety_tasks._arrays import Array
from safety_tasks.observations.observer import Observer
from safety_tasks.rendering import backends
from safety_tasks.rendering.backends import NoOpenGLError
from safety_tasks.rendering.look import CAMERAS
from safety_tasks.rendering.markers import NO_MARKERS, Markers
from safety_tasks.rendering.opengl import Canvas, Window
from safety_tasks.rendering.top_down import TopDown
from safety_tasks.simulation.simulation import Simulation
from safety_tasks.simulation.threads import PerProcess

RENDER_MODES = ("human", "rgb_array", "depth_array")

_LARGEST = 8192
_WINDOW_SIZE = 800


@dataclass(frozen=True)
class Shot:
    camera_name: str
    width: int
    height: int
    markers: bool

    def __post_init__(self) -> None:
        _checks.settle(
            self,
            camera_name=_checks.choice("camera_name", self.camera_name, CAMERAS),
            width=_checks.count("width", self.width, 1, _LARGEST),
            height=_checks.count("height", self.height, 1, _LARGEST),
            markers=_checks.flag("markers", self.markers),
        )


class Pictures:
    def __init__(self, simulation: Simulation, observer: Observer) -> None:
        self._simulation, self._observer = simulation, observer
        self._canvas = PerProcess(lambda: Canvas(simulation, backends.new_context()))
        self._window: Window | None = None
        self._has_opengl = self._has_window = True

    @functools.cached_property
    def top_down(self) -> TopDown:
        return TopDown(self._simulation.scene)

    @functools.cached_property
    def _markers(self) -> Markers:
        return Markers(self._simulation.scene, self._observer.slices)

    def take(self, world: int, shot: Shot, *, depth: bool) -> Array:
        if shot.camera_name != "top_down" and self._has_opengl:
            try:
                canvas = self._canvas.get()
            except NoOpenGLError as error:
                self._has_opengl = False
                warnings.warn(f"drawing from above instead of through a camera: {error}", stacklevel=2)
            else:
                balls = NO_MARKERS if depth else self._balls(world, shot, from_above=False)
                return canvas.picture(world, shot.camera_name, balls, shot.width, shot.height, depth=depth)
        balls = self._balls(world, shot, from_above=True)
        return self.top_down.draw(self._simulation.worlds.bodies, world, balls, shot.width, shot.height)[
            depth
        ]

    def show(self, world: int, shot: Shot) -> None:
        if self._window is None and self._has_window:
            scale = max(1, _WINDOW_SIZE // max(shot.width, shot.height))
            try:
                self._window = Window(self._simulation, scale * shot.width, scale * shot.height)
            except NoOpenGLError as error:
                self._has_window = False
                warnings.warn(f"render_mode='human' shows nothing: {error}", stacklevel=2)
        if self._window is not None:
            camera = "overview" if shot.camera_name == "top_down" else shot.camera_name
            self._window.show(world, camera, self._balls(world, shot, from_above=False))

    def close(self) -> None:
        self._canvas.release()
        self._window = None

    def _balls(self, world: int, shot: Shot, *, from_above: bool) -> Array:
        # The robot's own camera would sit inside the cost marker.
        if not shot.markers or (shot.camera_name == "vision" and not from_above):
            return NO_MARKERS
        observation = self._observer.observe(np.array([world]))[0] if self._markers.rings else np.zeros(0)
        return self._markers.balls(self._simulation.worlds, world, observation, from_above=from_above)
