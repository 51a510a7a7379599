"""Gymnasium's renderer, made to share OpenGL with other envs, threads and forks."""

import copy
import functools
from typing import Any

import mujoco
from gymnasium.envs.mujoco.mujoco_rendering import MujocoRenderer, OffScreenViewer, WindowViewer

from safety_tasks._util import Array
from safety_tasks.rendering import contexts, gl_thread
from safety_tasks.rendering.fresh_process import FreshProcess

_CAMERA_FIELDS = ("type", "trackbodyid", "lookat", "distance", "azimuth", "elevation")
_OFFSCREEN_MODES = ("rgb_array", "depth_array", "rgbd_tuple")


class _OffScreen(OffScreenViewer):
    """Draws in the package's context, where Gymnasium's trusts that its own is still the current one."""

    def __init__(self, model: mujoco.MjModel, *settings: Any) -> None:
        self._resources = contexts.Resources(model)

        def start() -> None:
            OffScreenViewer.__init__(self, model, *settings)
            self.con.free()

        contexts.offscreen_context().run(start)

    def render(self, *arguments: Any, **keywords: Any) -> Any:
        context = contexts.offscreen_context()

        def draw() -> Any:
            self.con = self._resources.within(context)
            self._set_mujoco_buffer()
            return OffScreenViewer.render(self, *arguments, **keywords)

        return context.run(draw)

    def look_at_robot(self) -> None:
        """Point the free camera as a new viewer's is."""
        self._init_camera()

    def _get_opengl_backend(self, width: int, height: int) -> None:
        """It has no context of its own."""

    def make_context_current(self) -> None:
        """`render` does that."""

    def free(self) -> None:
        """Its resources free themselves when it is collected."""

    def close(self) -> None:
        self._resources.free()


class _Window(WindowViewer):
    """It stays on the calling thread, where Ctrl-C can end a pause, and leaves other windows alone."""

    context: contexts.GlfwContext
    closed_by_user = False

    def __init__(self, *settings: Any) -> None:
        gl_thread.check_usable(uses_glfw=True)
        glfw = contexts.start_glfw()
        previous = glfw.get_current_context()
        super().__init__(*settings)
        glfw.make_context_current(previous)
        contexts.keep(self.con)
        self.context = contexts.GlfwContext(self.window)

    def render(self) -> None:
        if not self.closed_by_user:
            gl_thread.check_usable(uses_glfw=True)
            with self.context.as_current():
                super().render()
            self.closed_by_user = self.context.is_lost

    def free(self) -> None:
        if hasattr(self, "context"):
            self.context.destroy()  # Which takes its resources with it.

    def close(self) -> None:
        self.free()


class Renderer(MujocoRenderer):
    """Takes the place of an env's `mujoco_renderer`, and has its settings."""

    viewer: Any

    def __init__(self, original: MujocoRenderer) -> None:
        vars(self).update(vars(original), _viewers={}, viewer=None, _elsewhere=None)
        self._aims: dict[str, Array] = {}
        self._to_aim: set[str] = set()

    def use_aims(self, aims: dict[str, Array]) -> None:
        """Draw for another world. Its free camera stays on the point that it looked at in its first frame.

        Args:
            aims: That point, by render mode. A first frame adds it.
        """
        self._aims = aims
        self._to_aim = set(_OFFSCREEN_MODES)

    def render(self, render_mode: str | None) -> Any:
        if render_mode == "human" or not gl_thread.is_inherited():
            return super().render(render_mode)
        if self._elsewhere is None:
            self._elsewhere: Any = FreshProcess(functools.partial(_render_data, self._unstarted_copy()))
        return self._elsewhere(render_mode, self.data)

    def close(self) -> None:
        super().close()
        self._elsewhere = None

    def _get_viewer(self, render_mode: Any) -> Any:
        viewer = self._viewers.get(render_mode)
        is_lost = isinstance(viewer, _Window) and viewer.context.is_lost and not viewer.closed_by_user
        if viewer is None or is_lost:
            if render_mode not in ("human", *_OFFSCREEN_MODES):
                return super()._get_viewer(render_mode)  # It raises.
            kind = _Window if render_mode == "human" else _OffScreen
            self.viewer = kind(self.model, self.data, self.width, self.height, self.max_geom, self._vopt)
            self._set_cam_config()
            self._viewers[render_mode] = self.viewer
        self.viewer = self._viewers[render_mode]
        if render_mode in self._to_aim:
            self._to_aim.remove(render_mode)
            self.viewer.look_at_robot()
            self._set_cam_config()
            self.viewer.cam.lookat = self._aims.setdefault(render_mode, self.viewer.cam.lookat.copy())
        return self.viewer

    def _unstarted_copy(self) -> "Renderer":
        """One that can be pickled, with its camera where this one's is now."""
        twin = Renderer(self)
        if self.viewer is not None:
            camera = self.viewer.cam
            twin.default_cam_config = {name: copy.copy(getattr(camera, name)) for name in _CAMERA_FIELDS}
        return twin


def _render_data(renderer: Renderer, render_mode: str, data: mujoco.MjData) -> Any:
    """Draw data that has come from another process, and has brought its model with it."""
    renderer.model, renderer.data = data.model, data
    if renderer.viewer is not None:
        renderer.viewer.model, renderer.viewer.data = data.model, data
    return renderer.render(render_mode)
