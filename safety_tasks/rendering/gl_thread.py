"""The one thread on which the package calls OpenGL.

A context is current in one thread at a time, and other libraries expect theirs to stay current in the user's
threads. On a thread of its own, the package neither disturbs them nor cares which thread wants a picture.
"""

import ctypes
import gc
import multiprocessing
import os
import sys
import threading
import warnings
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, NamedTuple

from safety_tasks.errors import NoOpenGLError


class _Reply(NamedTuple):
    result: Any = None
    error: BaseException | None = None


class _Server:
    """Runs jobs in order. Unlike an executor, it is safe to use in a finaliser and at Ctrl-C."""

    def __init__(self, inherited: bool) -> None:
        self.inherited = inherited
        self.stopped = False
        self.thread: int | None = None
        self.has_paused_gc = False
        self._jobs: SimpleQueue[tuple[Callable[[], Any], SimpleQueue[_Reply]]] = SimpleQueue()
        self._serving = threading.Lock()

    def run(self, job: Callable[[], Any]) -> Any:
        if threading.get_ident() == self.thread:
            return self.run_here(job)
        if self.thread is None:
            threading.Thread(target=self._serve, name="safety_tasks OpenGL", daemon=True).start()
        try:
            reply = self._ask(job)
        except BaseException:
            self._ask(lambda: None)  # Even after Ctrl-C, the job must end before its data can change.
            raise
        if reply.error is not None:
            raise reply.error
        return reply.result

    def run_here(self, job: Callable[[], Any]) -> Any:
        # Another library's renderer, if collected now, would delete its buffers by number in our context.
        if not gc.isenabled():
            return job()
        try:
            self.has_paused_gc = True
            gc.disable()
            return job()
        finally:
            gc.enable()
            self.has_paused_gc = False

    def _ask(self, job: Callable[[], Any]) -> _Reply:
        replies: SimpleQueue[_Reply] = SimpleQueue()
        self._jobs.put((job, replies))
        return replies.get()

    def _serve(self) -> None:
        if not self._serving.acquire(blocking=False):  # Two callers have started a thread at once.
            return
        self.thread = threading.get_ident()
        while True:
            job, replies = self._jobs.get()
            try:
                reply = _Reply(self.run_here(job))
            except BaseException as error:
                reply = _Reply(error=error)
            del job  # It must not keep its env alive.
            replies.put(reply)
            del reply


def run(job: Callable[[], Any], *, uses_glfw: bool = False) -> Any:
    """Call a function on the thread, and return its result.

    Raises:
        NoOpenGLError: If this process cannot call OpenGL, or this thread cannot call GLFW.
    """
    check_usable(uses_glfw=uses_glfw)
    if uses_glfw and sys.platform == "darwin":
        return _server.run_here(job)
    return _server.run(job)


def check_usable(*, uses_glfw: bool) -> None:
    """Raise the errors of `run`."""
    if _server.stopped:
        raise NoOpenGLError("OpenGL has shut down, since Python is exiting")
    if _server.inherited:
        raise NoOpenGLError("OpenGL does not survive a fork: start this process with spawn instead")
    if uses_glfw and sys.platform == "darwin" and threading.current_thread() is not threading.main_thread():
        raise NoOpenGLError("on macOS, windows and MUJOCO_GL=glfw work only in the main thread")


def is_inherited() -> bool:
    """Whether this process is a fork of one that had started OpenGL, whose driver would hang in it."""
    return _server.inherited


def stop() -> None:
    """Wait for the jobs that are under way, and take no more. It is for Python's exit."""
    _server.stopped = True
    if _server.thread is not None:
        _server.run(lambda: None)


def _may_have_started() -> bool:
    """Whether any library may have started OpenGL through MuJoCo. OSMesa and CGL cannot be asked."""
    if "mujoco.osmesa" in sys.modules or "mujoco.cgl" in sys.modules:
        return True
    if getattr(sys.modules.get("mujoco.egl"), "EGL_DISPLAY", None) is not None:
        return True
    glfw = sys.modules.get("glfw")
    if glfw is None:
        return False
    with warnings.catch_warnings(action="ignore"):  # Before GLFW has started, it warns and gives 0.
        try:
            return bool(glfw.get_timer_frequency())
        except glfw.GLFWError:
            return False


def _after_fork() -> None:
    global _server
    if _server.has_paused_gc:
        gc.enable()
    _server = _Server(_server.inherited or _server.thread is not None or _may_have_started())
    egl: Any = sys.modules.get("mujoco.egl")
    if egl is not None:
        egl.EGL_DISPLAY = None  # Or MuJoCo would close the parent's display at exit, and hang.
    if "mujoco.osmesa" in sys.modules:
        # OSMesa's exit handler would wait for the parent's threads. This one runs first, once Python is done.
        libc = ctypes.CDLL(None)
        libc.on_exit(libc["_exit"], None)


_server = _Server(inherited=False)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
# The package may be imported for the first time in a worker.
if multiprocessing.parent_process() and multiprocessing.get_start_method(allow_none=True) == "fork":
    _server.inherited = _may_have_started()
