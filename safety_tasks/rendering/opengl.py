"""Drawing a world with MuJoCo's renderer, off screen or in a window."""

import atexit
import contextlib
import importlib
import os
import time
import warnings
import weakref
from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

from safety_tasks._util import Array
from safety_tasks.errors import NoOpenGLError
from safety_tasks.physics.mjdata import Poser
from safety_tasks.rendering import backends
from safety_tasks.rendering.boxes import AddsBoxes, as_primitives
from safety_tasks.rendering.look import opacities, visual_spec
from safety_tasks.rendering.shot import Shot
from safety_tasks.scene.outlines import shapes_with_slots
from safety_tasks.simulation import Simulation, Worlds

_SPARE_SHAPES = 1000  # For what MuJoCo adds by itself, such as tendons.
_TILES_AROUND = 10


def _free(context: Any, resources: mujoco.MjrContext, owner: int) -> None:
    """Only the process that made the context may free it, not a fork of it."""
    if os.getpid() == owner:
        with context.as_current():  # Resources are freed in whichever context is current.
            resources.free()
        context.free()


class Canvas:
    """The scene in one OpenGL context, which has the methods of MuJoCo's `GLContext`."""

    def __init__(self, simulation: Simulation, context: Any) -> None:
        self._context = context
        self._simulation = simulation
        self._scenery = simulation.find_extension(AddsBoxes)
        scene = simulation.scene
        self._poser = Poser(scene)
        spec = visual_spec(simulation)
        for slot in np.flatnonzero(scene.slots.scenery):
            for index, shape in enumerate(spec.body(scene.slots.body_names[slot]).geoms):
                shape.pos[2] -= 3e-4 * (index % 41)  # Where two tops are level, the light is added twice.
        self._model = model = spec.compile()
        # Shadows would darken what is see-through, and speckle the floor and the walls.
        is_fixed = model.body_weldid[model.geom_bodyid] == 0
        model.geom_castshadow[is_fixed | (model.geom_rgba[:, 3] < 1)] = False
        self._shapes, self._slots = shapes_with_slots(model, scene.parts.body)
        self._alphas = model.geom_rgba[self._shapes, 3]
        self._data = mujoco.MjData(model)
        self._drawn = mujoco.MjvScene(model, model.ngeom)
        self._options = mujoco.MjvOption()
        self._options.sitegroup[:] = 0
        self._options.geomgroup[:] = 1
        context.make_current()
        self._resources = mujoco.MjrContext(self._model, 100)
        # Registered after the context was made, it runs at exit before the OpenGL library shuts down.
        atexit.register(weakref.finalize(self, _free, context, self._resources, os.getpid()))

    def picture(self, world: Worlds, shot: Shot, spheres: Array, *, depth: bool) -> Array:
        """RGB as `uint8`, (height, width, 3); or depths in metres as `float32`, (height, width)."""
        resources = self._resources
        width, height = shot.width, shot.height
        self._context.make_current()
        if width > resources.offWidth or height > resources.offHeight:
            larger = max(width, resources.offWidth), max(height, resources.offHeight)
            mujoco.mjr_resizeOffscreen(*larger, resources)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, resources)
        viewport = mujoco.MjrRect(0, 0, width, height)
        self.draw(world, shot.camera_name, spheres, viewport, depth=depth)
        if not depth:
            rgb = np.empty((height, width, 3), np.uint8)
            mujoco.mjr_readPixels(rgb, None, viewport, resources)
            return rgb[::-1].copy()
        buffer = np.empty((height, width), np.float32)
        resources.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR
        mujoco.mjr_readPixels(None, buffer, viewport, resources)
        near, far = self._drawn.camera[0].frustum_near, self._drawn.camera[0].frustum_far
        return (near * far / (near + buffer[::-1].astype(float) * (far - near))).astype(np.float32)

    def draw(self, world: Worlds, camera: str, spheres: Array, viewport: mujoco.MjrRect, depth: bool) -> None:
        """Draw a batch of one world, and its markers, into the current buffer."""
        model, data = self._model, self._data
        boxes = np.zeros((0, 10))
        if self._scenery:
            boxes = np.concatenate(self._scenery.boxes(world, _TILES_AROUND))
        needed = model.ngeom + len(boxes) + len(spheres) + _SPARE_SHAPES
        if needed > self._drawn.maxgeom:
            self._drawn = mujoco.MjvScene(model, 2 * needed)
        scene = self._drawn
        # MuJoCo leaves see-through shapes out of the depths, unless it is drawing segments.
        scene.flags[mujoco.mjtRndFlag.mjRND_SEGMENT] = scene.flags[mujoco.mjtRndFlag.mjRND_IDCOLOR] = depth
        self._poser.pose(model, data, world.bodies, 0)
        model.geom_rgba[self._shapes, 3] = self._alphas * opacities(self._simulation, world)[self._slots]
        mujoco.mj_comPos(model, data)
        mujoco.mj_camlight(model, data)
        view = mujoco.MjvCamera()
        view.type, view.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, model.camera(camera).id
        mujoco.mjv_updateCamera(model, data, view, scene)  # Or the endless floor is centred on the last view.
        mujoco.mjv_updateScene(model, data, self._options, None, view, mujoco.mjtCatBit.mjCAT_ALL, scene)
        scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = camera != "vision"  # The benchmark's policies see none.
        _add_decor(scene, mujoco.mjtGeom.mjGEOM_BOX, as_primitives(boxes), transparent=False)
        _add_decor(scene, mujoco.mjtGeom.mjGEOM_SPHERE, spheres, transparent=True)
        mujoco.mjr_render(viewport, scene, self._resources)


def _add_decor(scene: mujoco.MjvScene, kind: mujoco.mjtGeom, primitives: Array, *, transparent: bool) -> None:
    """Add shapes that are not in the model. They cast no shadow."""
    for centre, size, rgba in primitives.tolist():
        shape = scene.geoms[scene.ngeom]
        mujoco.mjv_initGeom(shape, kind, size, centre, np.eye(3).ravel(), rgba.astype(np.float32))
        shape.category = mujoco.mjtCatBit.mjCAT_DECOR
        shape.transparent = transparent
        shape.segid = scene.ngeom
        scene.ngeom += 1


class _WindowContext:
    """A GLFW window, with the methods of MuJoCo's `GLContext`."""

    def __init__(self, width: int, height: int, title: str) -> None:
        self.handle = None
        if backends.has_display():
            self.glfw = importlib.import_module("glfw")
            with warnings.catch_warnings(action="ignore"):  # GLFW reports its failures as warnings.
                if self.glfw.init():
                    self.glfw.default_window_hints()
                    self.glfw.window_hint(self.glfw.SAMPLES, 4)
                    self.handle = self.glfw.create_window(width, height, title, None, None)
        if not self.handle:
            raise NoOpenGLError("no window can be opened here; use render_mode='rgb_array' instead")

    def make_current(self) -> None:
        self.glfw.make_context_current(self.handle)

    @contextlib.contextmanager
    def as_current(self) -> Iterator[None]:
        previous = self.glfw.get_current_context()
        self.make_current()
        yield
        self.glfw.make_context_current(previous)

    def free(self) -> None:
        self.glfw.destroy_window(self.handle)


class Window:
    """Shows frames no faster than real time, until the user closes it."""

    def __init__(self, simulation: Simulation, width: int, height: int) -> None:
        self._context = _WindowContext(width, height, simulation.task.name)
        self._canvas: Canvas | None = Canvas(simulation, self._context)
        self._step_seconds = simulation.scene.step_seconds
        self._next_frame_time = 0.0

    def show(self, world: Worlds, camera: str, spheres: Array) -> None:
        """Show a batch of one world, and its markers. Once the window is closed, it does nothing."""
        glfw, handle = self._context.glfw, self._context.handle
        if self._canvas is None:
            return
        self._context.make_current()
        width, height = glfw.get_framebuffer_size(handle)
        self._canvas.draw(world, camera, spheres, mujoco.MjrRect(0, 0, width, height), depth=False)
        time.sleep(max(0.0, self._next_frame_time - time.monotonic()))
        self._next_frame_time = time.monotonic() + self._step_seconds
        glfw.swap_buffers(handle)
        glfw.poll_events()
        if glfw.window_should_close(handle):
            self._canvas = None
