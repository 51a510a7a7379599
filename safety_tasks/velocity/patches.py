"""Noticing that a program has patched a class whose code the batch does not run, but only imitates."""

import functools
from typing import Any

import gymnasium as gym

_unpatched: dict[type, dict[str, Any]] = {}
"""The attributes of each class when it was last found unpatched. They are quick to compare at each step."""


def is_patched(env_class: type) -> bool:
    """Whether a locomotion class, one of its MuJoCo bases or `TimeLimit` has an attribute from elsewhere."""
    for cls in _imitated(env_class):
        if vars(cls) != _unpatched.get(cls):
            attributes = dict(vars(cls))
            if not all(_is_original(cls, name, value) for name, value in attributes.items()):
                return True
            _unpatched[cls] = attributes
    return False


@functools.cache
def _imitated(env_class: type) -> tuple[type, ...]:
    bases = env_class.__mro__
    return *bases[: bases.index(gym.Env)], gym.wrappers.TimeLimit


def _is_original(cls: type, name: str, value: Any) -> bool:
    """Judged by where a function was written: `functools.wraps` copies its names, but not its globals."""
    function = value.fget if isinstance(value, property) else value
    if not callable(function):
        return name == "metadata" or name.startswith("__")
    return getattr(function, "__globals__", {}).get("__name__") == cls.__module__
