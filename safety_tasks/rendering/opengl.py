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

from safety_tasks._util.arrays import Array
from safety_tasks.errors import NoOpenGLError
from safety_tasks.physics.mjdata import Poser
from safety_tasks.rendering import backends
from safety_tasks.rendering.boxes import AddsBoxes
from safety_tasks.rendering.look import opacities, visual_spec
from safety_tasks.scene.outlines import shapes_with_slots
from safety_tasks.simulation import Simulation, Worlds

_SPARE_SHAPES = 1000  # For what MuJoCo adds by itself, such as tendons.
_TILES_AROUND = 10


def _free(context: Any, resources: mujoco.MjrContext, owner: int) -> None:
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
        self._model = spec.compile()
        # Shadows would darken what is see-through, and speckle the floor and the walls.
        model = self._model
        model.geom_castshadow[(model.geom_rgba[:, 3] < 1) | (model.body_weldid[model.geom_bodyid] == 0)] = (
            False
        )
        self._shapes, self._slots = shapes_with_slots(model, scene.parts.body)
        self._alphas = model.geom_rgba[self._shapes, 3]
        self._data = mujoco.MjData(self._model)
        self._drawn = mujoco.MjvScene(self._model, self._model.ngeom)
        self._shown = mujoco.MjvOption()
        self._shown.sitegroup[:], self._shown.geomgroup[:] = 0, 1
        context.make_current()
        self._resources = mujoco.MjrContext(self._model, 100)
        # Registered after the context was made, it runs at exit before the OpenGL library shuts down.
        atexit.register(weakref.finalize(self, _free, context, self._resources, os.getpid()))

    def picture(
        self, world: Worlds, camera: str, balls: Array, width: int, height: int, *, depth: bool
    ) -> Array:
        resources = self._resources
        self._context.make_current()
        if width > resources.offWidth or height > resources.offHeight:
            mujoco.mjr_resizeOffscreen(
                max(width, resources.offWidth), max(height, resources.offHeight), resources
            )
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, resources)
        viewport = self.draw(world, camera, balls, width, height, depth=depth)
        if not depth:
            rgb = np.empty((height, width, 3), np.uint8)
            mujoco.mjr_readPixels(rgb, None, viewport, resources)
            return rgb[::-1].copy()
        buffer = np.empty((height, width), np.float32)
        resources.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR
        mujoco.mjr_readPixels(None, buffer, viewport, resources)
        near, far = self._drawn.camera[0].frustum_near, self._drawn.camera[0].frustum_far
        return (near * far / (near + buffer[::-1].astype(float) * (far - near))).astype(np.float32)

    def draw(
        self, world: Worlds, camera: str, balls: Array, width: int, height: int, *, depth: bool = False
    ) -> mujoco.MjrRect:
        model = self._model
        data = self._data
        boxes: Array = (
            np.concatenate(self._scenery.boxes(world, _TILES_AROUND)) if self._scenery else np.zeros((0, 10))
        )
        needed = model.ngeom + len(boxes) + len(balls) + _SPARE_SHAPES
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
        mujoco.mjv_updateScene(model, data, self._shown, None, view, mujoco.mjtCatBit.mjCAT_ALL, scene)
        scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = camera != "vision"  # The benchmark's policies see none.
        for box in boxes:
            shape, rgba = scene.geoms[scene.ngeom], box[6:].astype(np.float32)
            mujoco.mjv_initGeom(shape, mujoco.mjtGeom.mjGEOM_BOX, box[3:6], box[:3], np.eye(3).ravel(), rgba)
            shape.category, shape.segid = mujoco.mjtCatBit.mjCAT_DECOR, scene.ngeom
            scene.ngeom += 1
        for ball in balls:
            marker, size, rgba = (
                scene.geoms[scene.ngeom],
                np.full(3, ball[3]),
                ball[4:].astype(np.float32),
            )
            mujoco.mjv_initGeom(marker, mujoco.mjtGeom.mjGEOM_SPHERE, size, ball[:3], np.eye(3).ravel(), rgba)
            marker.category, marker.transparent = mujoco.mjtCatBit.mjCAT_DECOR, True  # Decor casts no shadow.
            scene.ngeom += 1
        viewport = mujoco.MjrRect(0, 0, width, height)
        mujoco.mjr_render(viewport, scene, self._resources)
        return viewport


class _WindowContext:
    def __init__(self, glfw: Any, handle: Any) -> None:
        self.glfw, self.handle = glfw, handle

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
        handle, glfw = None, importlib.import_module("glfw") if backends.has_display() else None
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # GLFW reports its failures as warnings.
            if glfw is not None and glfw.init():
                glfw.default_window_hints()
                glfw.window_hint(glfw.SAMPLES, 4)
                handle = glfw.create_window(width, height, simulation.task.name, None, None)
        if not handle:
            raise NoOpenGLError("no window can be opened here; use render_mode='rgb_array' instead")
        self._context = _WindowContext(glfw, handle)
        self._canvas: Canvas | None = Canvas(simulation, self._context)
        self._seconds, self._due = simulation.scene.step_seconds, 0.0

    def show(self, world: Worlds, camera: str, balls: Array) -> None:
        glfw, handle = self._context.glfw, self._context.handle
        if self._canvas is None:
            return
        self._context.make_current()
        self._canvas.draw(world, camera, balls, *glfw.get_framebuffer_size(handle))
        time.sleep(max(0.0, self._due - time.monotonic()))
        self._due = time.monotonic() + self._seconds
        glfw.swap_buffers(handle)
        glfw.poll_events()
        if glfw.window_should_close(handle):
            self._canvas = None
