"""Errors that callers may want to tell apart."""


class LayoutError(ValueError):
    """The task's geoms do not fit into their area. The message names the one that found no room."""


class FileFormatError(ValueError):
    """A task file, a map or a saved state cannot be read. The message starts with the file's path."""


class ObstacleError(RuntimeError):
    """An obstacle's function raised an error, or left a value that is not valid."""


class NoOpenGLError(RuntimeError):
    """A camera is needed, but no OpenGL works. The message says why, and what to do."""
