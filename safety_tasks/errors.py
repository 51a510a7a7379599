"""Errors that callers may want to tell apart."""


class LayoutError(ValueError):
    """The task's geoms do not fit into their area."""
