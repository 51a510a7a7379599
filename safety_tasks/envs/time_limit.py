"""Agreeing with Gymnasium's `TimeLimit` on when an episode ends.

An env's episode length is fixed when it is made, and the env truncates by itself. But `gym.make` tells
`max_episode_steps` only to a `TimeLimit`, which keeps a count of its own, and an env has no link to its
wrappers. Only the call stack shows that keyword and that wrapper, so this module alone looks there.
"""

import functools
import sys
import weakref
from collections.abc import Iterator
from types import FrameType
from typing import Any

import gymnasium as gym

from safety_tasks._util import checks
from safety_tasks._util.transactional import Transactional
from safety_tasks.catalogue.ids import get_task
from safety_tasks.simulation import Simulation
from safety_tasks.tasks import Task

# `gym.make` may put these between an environment and its `TimeLimit`.
_TRANSPARENT = (gym.wrappers.PassiveEnvChecker, gym.wrappers.OrderEnforcing)
_NEAREST_CALLERS = 20

# For each env, the `TimeLimit` that last stepped it. Kept here so that it stays out of pickles.
_last_wrapper: weakref.WeakKeyDictionary[gym.Env, weakref.ref[Any]] = weakref.WeakKeyDictionary()


def limit_from_make(env: gym.Env, default: int | None = None) -> int | None:
    """The limit of the `gym.make` that is building this env, if any; -1 if it was told to lift the limit.

    Args:
        env: Whose constructor is running.
        default: A limit that does not count if it is only the spec's, and was not passed to `gym.make`.
    """
    call = next((frame.f_locals for frame in _callers() if frame.f_code is gym.make.__code__), None)
    if call is None:
        return None
    given = call["max_episode_steps"]
    if call["env_creator"] is not type(env):  # It may add wrappers that count other steps.
        return -1 if given == -1 else None
    if given is None and call["env_spec"].max_episode_steps != default:
        return call["env_spec"].max_episode_steps
    return given


def warn_if_id_overrules(task: str | Task, steps: int | None) -> None:
    """Warn if the task is the `task=` of a `gym.make` or `make_vec`, and got the id's episode length."""
    for frame in _callers():
        if frame.f_code not in (gym.make.__code__, gym.make_vec.__code__):
            continue
        call = frame.f_locals
        given = call.get("max_episode_steps") or call["kwargs"].get("max_episode_steps")
        if given or not isinstance(call["id"], str) or call["kwargs"].get("task") is not task:
            continue
        own = (task if isinstance(task, Task) else get_task(task)).episode_steps
        if steps != own:
            advice = "pass max_episode_steps, or register the task"
            reason = f"episodes last the {steps} steps of {call['id']}; {advice}"
            checks.warn_unused(f"the task's episode_steps={own}", reason)


def correct_count(env: gym.Env, simulation: Simulation) -> bool:
    """Before a step, tell the env's `TimeLimit` how far the episode is. Returns whether it is the caller."""
    wrapper = _calling_wrapper(env)
    if wrapper is None:
        bypassed = _last_wrapper[env]() if env in _last_wrapper else None
        if bypassed is not None:  # It may make a later step of this episode.
            bypassed._elapsed_steps = _count_for(bypassed, simulation)
        return False
    _last_wrapper[env] = weakref.ref(wrapper)
    worlds = simulation.worlds
    if worlds.bodies.steps.item() == 0 and wrapper._max_episode_steps != simulation.episode_steps:
        # A user's own wrapper shortens episodes by itself. To lengthen this one, it needs the env's help.
        worlds.limit[0] = max(worlds.limit.item(), wrapper._max_episode_steps)
    wrapper._elapsed_steps = _count_for(wrapper, simulation)
    return True


def replace_limit(env: gym.Env, old: int | None, new: int | None) -> None:
    """Change the limit of the `TimeLimit` that made the present call, if it is `old`."""
    wrapper = _calling_wrapper(env)
    if wrapper is not None and wrapper._max_episode_steps == old:
        wrapper._max_episode_steps = new


def replace_count(env: gym.Env, steps: int) -> int | None:
    """Tell the `TimeLimit` that made the present call, if any, how far the episode is. Returns its limit."""
    wrapper = _calling_wrapper(env)
    if wrapper is None:
        return None
    wrapper._elapsed_steps = steps
    return int(wrapper._max_episode_steps)


def undo_counts(wrapper: Any, guard: Transactional) -> None:
    """Have the open transaction put back the count of each `TimeLimit` inside a wrapper."""
    layer = wrapper
    while isinstance(layer, gym.Wrapper):
        if isinstance(layer, gym.wrappers.TimeLimit):
            guard.assign(layer, _elapsed_steps=layer._elapsed_steps)
        layer = layer.env


def recount_if_undone(env: Any, guard: Transactional) -> None:
    """Have a single env correct its `TimeLimit`, which may count a step that a wrapper outside it undoes."""
    guard.on_undo(functools.partial(setattr, env, "_out_of_step", True))


def _count_for(wrapper: Any, simulation: Simulation) -> int:
    worlds = simulation.worlds
    steps: int = worlds.bodies.steps.item()
    if wrapper._max_episode_steps != simulation.episode_steps:
        return steps
    # The wrapper of `gym.make` ends an episode when the env does, and a restored one has its own length.
    steps_left = worlds.limit.item() - steps
    return int(wrapper._max_episode_steps - steps_left)


def _calling_wrapper(env: gym.Env) -> Any:
    """The `TimeLimit` that made the present call, if it counts the steps of this env, or of its adapter."""
    for frame in _callers():
        if frame.f_code.co_name in ("reset", "step"):
            caller = frame.f_locals.get("self")
            if isinstance(caller, gym.wrappers.TimeLimit):
                inner = caller.env
                while isinstance(inner, _TRANSPARENT):
                    inner = inner.env
                native = None if isinstance(inner, gym.Wrapper) else getattr(inner, "native", None)
                return caller if inner is env or native is env else None
    return None


def _callers() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(2)
    for _ in range(_NEAREST_CALLERS):
        if frame is None:
            return
        yield frame
        frame = frame.f_back
