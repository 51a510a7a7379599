"""OpenGL contexts, and what MuJoCo keeps in them. All pictures of a process share one context."""

import atexit
import contextlib
import ctypes
import importlib
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import mujoco

from safety_tasks.errors import NoOpenGLError
from safety_tasks.rendering import backends, gl_thread

_NO_WINDOW = "no window can be opened here; use render_mode='rgb_array' instead"

# The destructors of these call OpenGL, in whichever context is current. So neither a fork nor Python's exit
# may let go of them.
_kept: dict[int, object] = {}
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_kept))


def keep(thing: object) -> None:
    """Keep something from being collected, until it is known to be freed."""
    _kept[id(thing)] = thing


class Context:
    """One of MuJoCo's `GLContext`s."""

    uses_glfw = False

    def __init__(self, handle: Any) -> None:
        self.handle = handle

    @property
    def is_lost(self) -> bool:
        """Whether it has been destroyed, with all that was in it."""
        return False

    def as_current(self) -> contextlib.AbstractContextManager[None]:
        """Make it the calling thread's context for a while."""
        return self.handle.as_current()

    def run(self, job: Callable[[], Any]) -> Any:
        """Call a function in this context, on the OpenGL thread."""

        def in_context() -> Any:
            with self.as_current():
                return job()

        return gl_thread.run(in_context, uses_glfw=self.uses_glfw)


class GlfwContext(Context):
    """That of a GLFW window. Closing one of Gymnasium's MuJoCo envs destroys every window of the process."""

    uses_glfw = True

    def __init__(self, handle: Any) -> None:
        super().__init__(handle)
        self.glfw = importlib.import_module("glfw")

        def callback(window: Any, iconified: int) -> None:
            """GLFW holds it for as long as the window lives, which nothing else tells."""

        self.glfw.set_window_iconify_callback(handle, callback)
        self._callback = weakref.ref(callback)

    @property
    def is_lost(self) -> bool:
        return self._callback() is None

    @contextlib.contextmanager
    def as_current(self) -> Iterator[None]:
        previous = self.glfw.get_current_context()
        self.glfw.make_context_current(self.handle)
        try:
            yield
        finally:
            if not self.is_lost:
                self.glfw.make_context_current(previous)

    def destroy(self) -> None:
        """Close the window, if this process and this thread may."""
        if not self.is_lost:
            with contextlib.suppress(NoOpenGLError):
                gl_thread.run(lambda: self.glfw.destroy_window(self.handle), uses_glfw=True)


def start_glfw() -> Any:
    """The module `glfw`, ready to open a window; or a NoOpenGLError."""
    if backends.has_display():
        glfw = importlib.import_module("glfw")
        with warnings.catch_warnings(action="ignore"):  # GLFW reports its failures as warnings.
            if glfw.init():
                return glfw
    raise NoOpenGLError(_NO_WINDOW)


def open_window(width: int, height: int, title: str, *, visible: bool = True) -> GlfwContext:
    """A new window, or a NoOpenGLError."""

    def opened() -> GlfwContext:
        glfw = start_glfw()
        glfw.default_window_hints()
        glfw.window_hint(glfw.VISIBLE, visible)
        glfw.window_hint(glfw.SAMPLES, 4 if visible else 0)
        with warnings.catch_warnings(action="ignore"):
            handle = glfw.create_window(width, height, title, None, None)
        glfw.default_window_hints()
        if not handle:
            raise NoOpenGLError(_NO_WINDOW)
        _stop_first_at_exit()
        return GlfwContext(handle)

    return gl_thread.run(opened, uses_glfw=True)


_offscreen: Context | None = None


def offscreen_context() -> Context:
    """The context for pictures, which is made when it is first needed; or a NoOpenGLError."""
    if _offscreen is not None and not _offscreen.is_lost:
        return _offscreen
    uses_glfw = backends.find_backend() == "mujoco.glfw"

    def made() -> Context:
        global _offscreen
        if _offscreen is not None and not _offscreen.is_lost:  # Another thread asked first.
            return _offscreen
        if uses_glfw:
            _offscreen = open_window(8, 8, "safety_tasks", visible=False)
        else:
            _offscreen = Context(backends.new_context())
            keep(_offscreen)
            _stop_first_at_exit()
        return _offscreen

    return gl_thread.run(made, uses_glfw=uses_glfw)


def _stop_first_at_exit() -> None:
    """What is registered last runs first, and so before the OpenGL library shuts down."""
    atexit.unregister(gl_thread.stop)
    atexit.register(gl_thread.stop)


class Resources:
    """A model's meshes, textures and buffers on the graphics card. Any thread may drop or free them."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model = model
        self._context: Context | None = None
        self._uploaded: Any = None
        self._free: Callable[[], object] = lambda: None

    def within(self, context: Context) -> mujoco.MjrContext:
        """Those in this context, which must be current. They are uploaded if they are not there."""
        if context is not self._context:
            self._uploaded = mujoco.MjrContext(self._model, mujoco.mjtFontScale.mjFONTSCALE_150)
            keep(self._uploaded)
            self._free = weakref.finalize(self, _free, context, self._uploaded)
            self._free.atexit = False
            self._context = context
        return self._uploaded

    def free(self) -> None:
        """Free them now. They come back when they are needed."""
        self._context = None
        self._free()


def _free(context: Context, uploaded: mujoco.MjrContext) -> None:
    if not context.is_lost:
        with contextlib.suppress(NoOpenGLError):  # In a fork, and at exit, that is left to the system.
            context.run(uploaded.free)
            del _kept[id(uploaded)]
