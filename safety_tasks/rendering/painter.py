"""Drawing a model with MuJoCo's renderer. All that it takes can be sent to another process."""

from typing import Any, NamedTuple

import mujoco
import numpy as np

from safety_tasks._util import Array
from safety_tasks.rendering.channels import FIRST_SLOT_SEGMENT
from safety_tasks.rendering.contexts import Context, Resources, offscreen_context
from safety_tasks.rendering.shot import ON_BOARD
from safety_tasks.rendering.style import Style, write_style

STATE = mujoco.mjtState.mjSTATE_INTEGRATION
"""What a frame holds of an `MjData`."""

_SPARE_SHAPES = 1000  # For what MuJoCo adds by itself, such as tendons.


class Frame(NamedTuple):
    """What is to be drawn."""

    state: Array
    """As `mj_getState` gives it."""
    style: Style
    """With a value in every row, so that nothing stays of the last frame's."""
    segments: Array
    """The number in a segmentation of each of the model's geoms."""
    sinking: Array
    """How much lower they are drawn in RGB, in metres."""
    boxes: Array
    """Scenery that is not in the model, as records of `PRIMITIVE`."""
    spheres: Array
    """Markers, likewise."""
    camera: str
    channel: str


class Painter:
    """Draws frames of one model, whose style it changes."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self.resources = Resources(model)
        self._model = model
        self._data = mujoco.MjData(model)
        self._scene = mujoco.MjvScene(model, model.ngeom)
        self._options = mujoco.MjvOption()
        self._options.sitegroup[:] = 0
        self._options.geomgroup[:] = 1

    def __reduce__(self) -> tuple[Any, ...]:
        return Painter, (self._model,)

    def picture(self, frame: Frame, width: int, height: int) -> Array:
        """In the frame's channel, as `channels.blank_pictures` has one world's."""
        context = offscreen_context()
        self._compose(frame)
        pixels = context.run(lambda: self._read(context, width, height, frame.channel == "depth"))[::-1]
        if frame.channel == "rgb":
            return pixels.copy()
        if frame.channel == "segmentation":
            return pixels @ np.array([1, 2**8, 2**16], np.int32)
        near, far = self._scene.camera[0].frustum_near, self._scene.camera[0].frustum_far
        return (near * far / (near + pixels.astype(float) * (far - near))).astype(np.float32)

    def draw(self, frame: Frame, context: Context, width: int, height: int) -> None:
        """Draw into a window's context, which must be current."""
        self._compose(frame)
        mujoco.mjr_render(mujoco.MjrRect(0, 0, width, height), self._scene, self.resources.within(context))

    def _read(self, context: Context, width: int, height: int, depth: bool) -> Array:
        resources = self.resources.within(context)
        if width > resources.offWidth or height > resources.offHeight:
            larger = max(width, resources.offWidth), max(height, resources.offHeight)
            mujoco.mjr_resizeOffscreen(*larger, resources)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, resources)
        viewport = mujoco.MjrRect(0, 0, width, height)
        mujoco.mjr_render(viewport, self._scene, resources)
        if not depth:
            rgb = np.empty((height, width, 3), np.uint8)
            mujoco.mjr_readPixels(rgb, None, viewport, resources)
            return rgb
        buffer = np.empty((height, width), np.float32)
        resources.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR
        mujoco.mjr_readPixels(None, buffer, viewport, resources)
        return buffer

    def _compose(self, frame: Frame) -> None:
        """Fill the scene with the frame's shapes, lights and camera. It needs no OpenGL."""
        model, data = self._model, self._data
        needed = model.ngeom + len(frame.boxes) + len(frame.spheres) + _SPARE_SHAPES
        if needed > self._scene.maxgeom:
            self._scene = mujoco.MjvScene(model, 2 * needed)
        scene = self._scene
        # MuJoCo leaves see-through shapes out of the depths, unless it is drawing segments.
        scene.flags[mujoco.mjtRndFlag.mjRND_SEGMENT] = frame.channel != "rgb"
        scene.flags[mujoco.mjtRndFlag.mjRND_IDCOLOR] = frame.channel != "rgb"
        write_style(model, frame.style)
        mujoco.mj_setState(model, data, frame.state, STATE)
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_camlight(model, data)
        if frame.channel == "rgb":
            data.geom_xpos[:, 2] -= frame.sinking
        view = mujoco.MjvCamera()
        view.type, view.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, model.camera(frame.camera).id
        mujoco.mjv_updateCamera(model, data, view, scene)  # Or the endless floor is centred on the last view.
        mujoco.mjv_updateScene(model, data, self._options, None, view, mujoco.mjtCatBit.mjCAT_ALL, scene)
        # The benchmark's policies see no shadows.
        scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = frame.camera not in ON_BOARD
        if frame.channel == "segmentation":
            _number_shapes(scene, frame.segments)
        _add_decor(scene, mujoco.mjtGeom.mjGEOM_BOX, frame.boxes, transparent=False)
        _add_decor(scene, mujoco.mjtGeom.mjGEOM_SPHERE, frame.spheres, transparent=True)


def _number_shapes(scene: mujoco.MjvScene, segments: Array) -> None:
    """MuJoCo draws a segment in the colour `segid + 1`. A skin or a flex counts as the robot."""
    for shape in scene.geoms[: scene.ngeom]:
        is_geom = shape.objtype == int(mujoco.mjtObj.mjOBJ_GEOM)
        shape.segid = (segments[shape.objid] if is_geom else FIRST_SLOT_SEGMENT) - 1


def _add_decor(scene: mujoco.MjvScene, kind: mujoco.mjtGeom, primitives: Array, *, transparent: bool) -> None:
    """Add shapes that are not in the model. They cast no shadow."""
    for centre, size, rgba, segment, _ in primitives.tolist():
        shape = scene.geoms[scene.ngeom]
        mujoco.mjv_initGeom(shape, kind, size, centre, np.eye(3).ravel(), rgba.astype(np.float32))
        shape.category = mujoco.mjtCatBit.mjCAT_DECOR
        shape.transparent = transparent
        shape.segid = segment - 1
        scene.ngeom += 1
