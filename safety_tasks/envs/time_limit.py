"""Finding the episode length that `gym.make` was given.

It hands `max_episode_steps` to a `TimeLimit` wrapper alone, which keeps a count of its own, and an
environment has no link to its wrappers. Only the call stack shows them.
"""

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

import gymnasium as gym

# `gym.make` may put these between an environment and its `TimeLimit`.
_TRANSPARENT = (gym.wrappers.PassiveEnvChecker, gym.wrappers.OrderEnforcing)
_NEAREST_CALLERS = 8


def _callers() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(2)
    for _ in range(_NEAREST_CALLERS):
        if frame is not None:
            yield frame
            frame = frame.f_back


def made_without_limit() -> bool:
    """Whether the caller is being built by `gym.make(..., max_episode_steps=-1)`."""
    return any(
        frame.f_code is gym.make.__code__ and frame.f_locals.get("max_episode_steps") == -1
        for frame in _callers()
    )


def calling_time_limit(env: gym.Env) -> Any:
    """The `TimeLimit` that counts this environment's steps, if it made the present call; or else None."""
    for frame in _callers():
        if frame.f_code.co_name in ("reset", "step"):
            caller = frame.f_locals.get("self")
            if isinstance(caller, gym.wrappers.TimeLimit):
                inner = caller.env
                while isinstance(inner, _TRANSPARENT):
                    inner = inner.env
                return caller if inner is env else None
    return None
