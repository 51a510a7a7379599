"""Agreeing with Gymnasium's `TimeLimit` on when an episode ends.

`gym.make` tells `max_episode_steps` to that wrapper alone: not to the env, nor to the env's spec. The wrapper
keeps a count of its own, and an env has no link to its wrappers. Yet the env must know the limit, since it
may be longer than the task's and saved states hold it; and it must correct the count after `set_state`.
Only the call stack shows the wrapper, so this module alone looks there.
"""

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

import gymnasium as gym

# `gym.make` may put these between an environment and its `TimeLimit`.
_TRANSPARENT = (gym.wrappers.PassiveEnvChecker, gym.wrappers.OrderEnforcing)
_NEAREST_CALLERS = 12


def made_without_limit() -> bool:
    """Whether the caller is being built by `gym.make(..., max_episode_steps=-1)`."""
    for frame in _callers():
        if frame.f_code is gym.make.__code__:
            return bool(frame.f_locals.get("max_episode_steps") == -1)
    return False


def wrappers_limit(env: gym.Env) -> int | None:
    """The limit of the `TimeLimit` that counts this env's steps, if that made the present call."""
    wrapper = _calling_wrapper(env)
    return None if wrapper is None else wrapper._max_episode_steps


def set_wrappers_limit(env: gym.Env, steps: int | None) -> None:
    """Change that limit. The wrapper must have made the present call."""
    _calling_wrapper(env)._max_episode_steps = steps


def set_steps_left(env: gym.Env, steps: int) -> bool:
    """Have that wrapper end the episode after so many more steps. Returns whether there was one."""
    wrapper = _calling_wrapper(env)
    if wrapper is not None:
        wrapper._elapsed_steps = wrapper._max_episode_steps - steps
    return wrapper is not None


def _calling_wrapper(env: gym.Env) -> Any:
    for frame in _callers():
        if frame.f_code.co_name in ("reset", "step"):
            caller = frame.f_locals.get("self")
            if isinstance(caller, gym.wrappers.TimeLimit):
                inner = caller.env
                while isinstance(inner, _TRANSPARENT):
                    inner = inner.env
                return caller if inner is env else None
    return None


def _callers() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(2)
    for _ in range(_NEAREST_CALLERS):
        if frame is not None:
            yield frame
            frame = frame.f_back
