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
from safety_tasks.rendering import backends
from safety_tasks.rendering.look import dressed, opacities
from safety_tasks.rendering.map_boxes import MOST_BOXES_A_TILE, map_boxes
from safety_tasks.simulation.export import pose_data
from safety_tasks.simulation.motion import Motion
from safety_tasks.simulation.outlines import shapes_with_slots
from safety_tasks.simulation.scene import Scene
from safety_tasks.simulation.worlds import Worlds

_ROOM_FOR_MARKERS = 2000
_TILES_AROUND = 10


def _free(context: Any, resources: mujoco.MjrContext, owner: int) -> None:
    if os.getpid() == owner:
        with context.as_current():  # Resources are freed in whichever context is current.
            resources.free()
        context.free()


class Canvas:
    """The dressed scene in one OpenGL context, which has the methods of MuJoCo's `GLContext`."""

    def __init__(self, scene: Scene, motion: Motion, context: Any) -> None:
        self._context = context
        spec = dressed(scene)
        for slot in np.flatnonzero(scene.scenery):
            for index, shape in enumerate(spec.body(scene.body_names[slot]).geoms):
                shape.pos[2] -= 3e-4 * (index % 41)  # Where two tops are level, the light is added twice.
        self._scene, self._motion, self._model = scene, motion, spec.compile()
        # Shadows would darken what is see-through, and speckle the floor and the walls.
        model = self._model
        model.geom_castshadow[(model.geom_rgba[:, 3] < 1) | (model.body_weldid[model.geom_bodyid] == 0)] = (
            False
        )
        self._shapes, self._slots = shapes_with_slots(model, scene.bodies)
        self._alphas = model.geom_rgba[self._shapes, 3]
        self._data = mujoco.MjData(self._model)
        near = 2 * _TILES_AROUND + 1
        boxes = (
            MOST_BOXES_A_TILE * min(scene.grid.width, near) * min(scene.grid.height, near)
            if scene.grid
            else 0
        )
        self._drawn = mujoco.MjvScene(self._model, self._model.ngeom + _ROOM_FOR_MARKERS + boxes)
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
        # MuJoCo leaves see-through shapes out of the depths, unless it is drawing segments.
        self._drawn.flags[mujoco.mjtRndFlag.mjRND_SEGMENT] = self._drawn.flags[
            mujoco.mjtRndFlag.mjRND_IDCOLOR
        ] = depth
        viewport = self.draw(world, camera, balls, width, height)
        if not depth:
            rgb = np.empty((height, width, 3), np.uint8)
            mujoco.mjr_readPixels(rgb, None, viewport, resources)
            return rgb[::-1].copy()
        buffer = np.empty((height, width), np.float32)
        resources.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR
        mujoco.mjr_readPixels(None, buffer, viewport, resources)
        near, far = self._drawn.camera[0].frustum_near, self._drawn.camera[0].frustum_far
        return (near * far / (near + buffer[::-1].astype(float) * (far - near))).astype(np.float32)

    def draw(self, world: Worlds, camera: str, balls: Array, width: int, height: int) -> mujoco.MjrRect:
        model, data, scene = self._model, self._data, self._drawn
        pose_data(self._scene, self._motion, world.bodies, 0, model, data)
        model.geom_rgba[self._shapes, 3] = self._alphas * opacities(self._scene, world)[self._slots]
        mujoco.mj_comPos(model, data)
        mujoco.mj_camlight(model, data)
        view = mujoco.MjvCamera()
        view.type, view.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, model.camera(camera).id
        mujoco.mjv_updateCamera(model, data, view, scene)  # Or the endless floor is centred on the last view.
        mujoco.mjv_updateScene(model, data, self._shown, None, view, mujoco.mjtCatBit.mjCAT_ALL, scene)
        scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = camera != "vision"  # The benchmark's policies see none.
        for box in np.concatenate(map_boxes(self._scene, world, _TILES_AROUND))[
            : scene.maxgeom - scene.ngeom
        ]:
            shape, rgba = scene.geoms[scene.ngeom], box[6:].astype(np.float32)
            mujoco.mjv_initGeom(shape, mujoco.mjtGeom.mjGEOM_BOX, box[3:6], box[:3], np.eye(3).ravel(), rgba)
            shape.category, shape.segid = mujoco.mjtCatBit.mjCAT_DECOR, scene.ngeom
            scene.ngeom += 1
        for ball in balls[: scene.maxgeom - scene.ngeom]:
            marker, size, rgba = scene.geoms[scene.ngeom], np.full(3, ball[3]), ball[4:].astype(np.float32)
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

    def __init__(self, scene: Scene, motion: Motion, width: int, height: int) -> None:
        handle, glfw = None, importlib.import_module("glfw") if backends.has_display() else None
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # GLFW reports its failures as warnings.
            if glfw is not None and glfw.init():
                glfw.default_window_hints()
                glfw.window_hint(glfw.SAMPLES, 4)
                handle = glfw.create_window(width, height, scene.task.name, None, None)
        if not handle:
            raise NoOpenGLError("no window can be opened here; use render_mode='rgb_array' instead")
        self._context = _WindowContext(glfw, handle)
        self._canvas: Canvas | None = Canvas(scene, motion, self._context)
        self._seconds, self._due = scene.step_seconds, 0.0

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
