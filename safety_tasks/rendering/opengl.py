"""Drawing a world with MuJoCo's renderer, off screen or in a window."""

import time
import weakref

import mujoco
import numpy as np

from safety_tasks._util import Array
from safety_tasks.physics.mjdata import Poser
from safety_tasks.rendering import backends, contexts, gl_thread
from safety_tasks.rendering.boxes import NO_PRIMITIVES, TILES_AROUND, AddsBoxes
from safety_tasks.rendering.channels import shape_segments
from safety_tasks.rendering.fresh_process import FreshProcess
from safety_tasks.rendering.look import opacities, shape_colours, visual_spec
from safety_tasks.rendering.painter import STATE, Frame, Painter
from safety_tasks.rendering.shot import Shot
from safety_tasks.rendering.style import Style, drawn_sizes, overlaid, style_of
from safety_tasks.scene.outlines import shapes_with_slots
from safety_tasks.simulation import Simulation, Worlds


class _VisualModel:
    """The model that is looked at. It turns worlds into frames."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._scenery = simulation.find_extension(AddsBoxes)
        scene = simulation.scene
        self._poser = Poser(scene)
        self.model = model = visual_spec(simulation).compile()
        model.geom_rgba = shape_colours(model)  # Or a shape that fades would lose its material's colour.
        # Shadows would darken what is see-through, and speckle the floor and the walls.
        is_fixed = model.body_weldid[model.geom_bodyid] == 0
        model.geom_castshadow[is_fixed | (model.geom_rgba[:, 3] < 1)] = False
        self._shapes, self._slots = shapes_with_slots(model, scene.parts.body)
        # Where two tops are level, the light is added twice. So the pieces of scenery sink a little.
        pieces = self._shapes[scene.slots.scenery[self._slots]]
        self._sinking = np.zeros(model.ngeom)
        self._sinking[pieces] = 3e-4 * ((pieces - model.body_geomadr[model.geom_bodyid[pieces]]) % 41)
        self._style = style_of(model)
        self._segments = shape_segments(scene)
        self._data = mujoco.MjData(model)

    def frame(self, world: Worlds, camera: str, spheres: Array, channel: str, changes: Style) -> Frame:
        """Of a batch of one world, and its markers."""
        boxes = NO_PRIMITIVES
        if self._scenery:
            boxes = np.concatenate(self._scenery.boxes(world, TILES_AROUND))
        style = dict(self._style)
        for layer in (drawn_sizes(self._simulation.scene, world.bodies.parameters[0]), changes):
            style = {field: overlaid(rows, layer.get(field)) for field, rows in style.items()}
        style["geom_rgba"][self._shapes, 3] *= opacities(self._simulation, world)[0, self._slots]
        self._poser.pose(self.model, self._data, world.bodies, 0)
        state = np.empty(mujoco.mj_stateSize(self.model, STATE))
        mujoco.mj_getState(self.model, self._data, state, STATE)
        return Frame(state, style, self._segments, self._sinking, boxes, spheres, camera, channel)


class Canvas:
    """Takes pictures off screen. Making one raises a NoOpenGLError if it could not."""

    def __init__(self, simulation: Simulation) -> None:
        backends.find_backend()
        if not gl_thread.is_inherited():
            contexts.offscreen_context()
        self._visual = _VisualModel(simulation)
        self._here = Painter(self._visual.model).picture
        self._elsewhere = FreshProcess(self._here)

    def picture(self, world: Worlds, shot: Shot, spheres: Array, channel: str, style: Style) -> Array:
        """Of a batch of one world, and its markers."""
        frame = self._visual.frame(world, shot.camera_name, spheres, channel, style)
        take = self._elsewhere if gl_thread.is_inherited() else self._here
        return take(frame, shot.width, shot.height)


class Window:
    """Shows frames no faster than real time, until the user closes it."""

    def __init__(self, simulation: Simulation, width: int, height: int) -> None:
        self._size = (width, height)
        self._title = simulation.task.name
        self._visual = _VisualModel(simulation)
        self._painter = Painter(self._visual.model)
        self._step_seconds = simulation.scene.step_seconds
        self._next_frame_time = 0.0
        self._closed_by_user = False
        self._context: contexts.GlfwContext | None = None

    def show(self, world: Worlds, camera: str, spheres: Array, style: Style) -> None:
        """Show a batch of one world, and its markers; or raise a NoOpenGLError."""
        if self._closed_by_user:
            return
        if self._context is None or self._context.is_lost:
            self._context = contexts.open_window(*self._size, self._title)
            self._close = weakref.finalize(self, _close, self._context, self._painter)
            self._close.atexit = False
        context = self._context
        frame = self._visual.frame(world, camera, spheres, "rgb", style)
        time.sleep(max(0.0, self._next_frame_time - time.monotonic()))
        self._next_frame_time = time.monotonic() + self._step_seconds
        self._closed_by_user = context.run(lambda: self._present(context, frame))
        if self._closed_by_user:
            self._close()

    def _present(self, context: contexts.GlfwContext, frame: Frame) -> bool:
        """Returns whether the user wants the window closed."""
        glfw = context.glfw
        self._painter.draw(frame, context, *glfw.get_framebuffer_size(context.handle))
        glfw.swap_buffers(context.handle)
        glfw.poll_events()
        return bool(glfw.window_should_close(context.handle))


def _close(context: contexts.GlfwContext, painter: Painter) -> None:
    painter.resources.free()
    context.destroy()
