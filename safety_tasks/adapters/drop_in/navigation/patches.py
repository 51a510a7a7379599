"""Noticing that a script has changed one of these classes itself, as in `VisionEnvConf.vision_size = ...`.

The native batch asks no task, so it would not obey such a change.
"""

from collections.abc import Iterable
from typing import Any

_as_defined: dict[type, dict[str, Any]] = {}


def watch(classes: Iterable[type]) -> None:
    """Remember the members of these classes, and of their bases in this package."""
    for kind in {base for each in classes for base in each.__mro__}:
        if kind.__module__.startswith(__package__):
            _as_defined.setdefault(kind, _members(kind))


def any_class_is_changed() -> bool:
    """Whether a member of a watched class has been added, removed or replaced."""
    for kind, before in _as_defined.items():
        now = _members(kind)
        if now.keys() != before.keys() or any(now[name] is not before[name] for name in now):
            return True
    return False


def _members(kind: type) -> dict[str, Any]:
    # Python adds these itself, when an instance is first copied and when annotations are first read.
    return {
        name: member
        for name, member in vars(kind).items()
        if name not in ("__slotnames__", "__annotations__")
    }
