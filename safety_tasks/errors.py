"""Errors that callers may want to tell apart."""


class LayoutError(ValueError):
    """The task's geoms do not fit into their area."""


class FileFormatError(ValueError):
    """A task file or a saved state cannot be read. The message starts with the file's path."""


class NoOpenGLError(RuntimeError):
    """A camera is needed, but no OpenGL works. The message says why, and what to do."""
