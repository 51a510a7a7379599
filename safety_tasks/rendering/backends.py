"""Finding an OpenGL that works, with no variable set."""

import functools
import importlib
import os
import subprocess
import sys
from typing import Any

from safety_tasks.errors import NoOpenGLError

if sys.platform == "linux":
    ADVICE = "install OSMesa or EGL (on Debian and Ubuntu: apt install libosmesa6)"
else:
    ADVICE = "run it in a desktop session, with the graphics card's driver installed"

_OR_RAYS = (
    "; or, for the navigation tasks, pass renderer='rays', which needs no OpenGL "
    "(--renderer rays, to any command but train)"
)

_PROBE = """
import importlib, sys, mujoco
context = importlib.import_module("mujoco." + sys.argv[1]).GLContext(8, 8)
context.make_current()
mujoco.MjrContext(mujoco.MjModel.from_xml_string("<mujoco/>"), 100).free()
print("works")
"""
_OFF = ("disable", "disabled", "off", "false", "0")


def has_display() -> bool:
    """Whether there may be a screen to open a window on."""
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def find_backend() -> str:
    """The module whose `GLContext` works here, or a NoOpenGLError that names the fix."""
    wanted = os.environ.get("MUJOCO_GL", "").lower().strip()
    if wanted in _OFF:
        raise NoOpenGLError(
            f"MUJOCO_GL={wanted} turns OpenGL off; unset it, and if need be {ADVICE}{_OR_RAYS}"
        )
    candidates = _candidates(wanted)
    for name in candidates:
        if _works(name):
            return f"mujoco.{name}"
    raise NoOpenGLError(f"no OpenGL works here (tried {', '.join(candidates)}); {ADVICE}{_OR_RAYS}")


def new_context() -> Any:
    """An OpenGL context for drawing off screen."""
    backend = find_backend()
    try:
        return importlib.import_module(backend).GLContext(8, 8)
    except Exception as error:  # Such as PyOpenGL being bound to another platform already.
        raise NoOpenGLError(
            f"OpenGL could not start ({error}); set MUJOCO_GL, or {ADVICE}{_OR_RAYS}"
        ) from None


def _candidates(wanted: str) -> list[str]:
    """MuJoCo's own choices. To it, `glx` and `wgl` mean GLFW."""
    if wanted in ("glfw", "glx", "wgl"):
        return ["glfw"]
    if sys.platform == "darwin":  # CGL needs no window, and so no main thread.
        return ["cgl"] if wanted == "cgl" else ["cgl", "glfw"]
    if sys.platform != "linux":
        return ["glfw"]
    for name in (wanted, os.environ.get("PYOPENGL_PLATFORM", "").lower()):
        if name in ("egl", "osmesa"):
            return [name]
    return ["glfw", "egl", "osmesa"] if has_display() else ["egl", "osmesa"]


@functools.cache
def _works(name: str) -> bool:
    # In a process of its own: PyOpenGL stays bound to a platform that fails, and a driver may crash.
    try:
        done = subprocess.run([sys.executable, "-c", _PROBE, name], capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return b"works" in done.stdout
