"""Choosing how a picture is drawn."""

import functools
import warnings

import numpy as np

from safety_tasks._util import Array
from safety_tasks.errors import NoOpenGLError
from safety_tasks.rendering import backends
from safety_tasks.rendering.markers import NO_MARKERS
from safety_tasks.rendering.opengl import Canvas, Window
from safety_tasks.rendering.shot import Shot
from safety_tasks.rendering.top_down import TopDown
from safety_tasks.simulation import Simulation, Worlds

_WINDOW_SIZE = 800


class Renderer:
    """Draws a batch of one world. `spheres` are markers, as records of `PRIMITIVE`."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._canvas: Canvas | None = None
        self._window: Window | None = None
        self._has_opengl = self._has_window = True

    @functools.cached_property
    def top_down(self) -> TopDown:
        """What draws the view from above."""
        return TopDown(self._simulation)

    def from_above(self, shot: Shot) -> bool:
        """Whether the shot is from above, or must be for want of OpenGL, which brings one warning."""
        if shot.camera_name != "top_down" and self._has_opengl:
            try:
                self._started_canvas()
            except NoOpenGLError as error:
                self._has_opengl = False
                warnings.warn(f"drawing from above instead of through a camera: {error}", stacklevel=3)
        return shot.camera_name == "top_down" or not self._has_opengl

    def take(self, world: Worlds, shot: Shot, spheres: Array = NO_MARKERS, *, depth: bool = False) -> Array:
        """RGB as `uint8`, (height, width, 3); or depths in metres as `float32`, (height, width)."""
        if shot.camera_name != "top_down":
            return self._started_canvas().picture(world, shot, spheres, depth=depth)
        rgb, depths = self.top_down.draw(world, spheres, shot.width, shot.height)
        return depths if depth else rgb

    def blank(self, shot: Shot) -> Array:
        """A black picture, if a real one could be taken. It leaves OpenGL for a fork to start."""
        if shot.camera_name != "top_down":
            backends.find_backend()
        return np.zeros((shot.height, shot.width, 3), np.uint8)

    def show(self, world: Worlds, shot: Shot, spheres: Array) -> None:
        """Draw in a window. If none can be opened, there is one warning."""
        if not self._has_window:
            return
        if self._window is None:
            scale = max(1, _WINDOW_SIZE // max(shot.width, shot.height))
            self._window = Window(self._simulation, scale * shot.width, scale * shot.height)
        camera = "overview" if shot.camera_name == "top_down" else shot.camera_name
        try:
            self._window.show(world, camera, spheres)
        except NoOpenGLError as error:
            self._has_window = False
            warnings.warn(f"render_mode='human' shows nothing: {error}", stacklevel=2)

    def close(self) -> None:
        """Free what OpenGL holds, and close the window. They come back when they are needed."""
        self._canvas = None
        self._window = None

    def _started_canvas(self) -> Canvas:
        if self._canvas is None:
            self._canvas = Canvas(self._simulation)
        return self._canvas
