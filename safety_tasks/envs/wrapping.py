"""Making a wrapper's or an adapter's own lines part of the transaction of the env inside."""

import functools
from collections.abc import Callable
from typing import Any, cast

from safety_tasks._util.transactional import Transactional
from safety_tasks.envs import time_limit
from safety_tasks.envs.base import BaseEnv, Method
from safety_tasks.envs.single import SafetyEnv


def whole_with_env(method: Method) -> Method:
    """If the method raises, the env inside and the wrapper's attributes are as they were before.

    The method must replace those attributes, not write into them. It leaves foreign envs alone.
    """

    @functools.wraps(method)
    def in_transaction(wrapper: Any, *arguments: Any, **keywords: Any) -> Any:
        native = native_of(wrapper)
        guard = _guard_of(native)
        if guard is None:
            return method(wrapper, *arguments, **keywords)

        def work() -> Any:
            guard.on_undo(_attributes_of(wrapper))
            if isinstance(native, SafetyEnv):
                time_limit.recount_if_undone(native, guard)
            elif not isinstance(native, BaseEnv):
                time_limit.undo_counts(wrapper, guard)
            return method(wrapper, *arguments, **keywords)

        return guard.transaction(work)

    return cast(Method, in_transaction)


def undo_with_env(wrapper: Any, *parts: object) -> None:
    """Within such a method, have the attributes of other objects put back too."""
    for part in parts:
        on_undo(wrapper, _attributes_of(part))


def on_undo(wrapper: Any, put_back: Callable[[], None]) -> None:
    """Within such a method, have a function called if it is undone."""
    guard = _guard_of(native_of(wrapper))
    if guard is not None:
        guard.on_undo(put_back)


def native_of(wrapper: Any) -> Any:
    """The innermost env, behind any adapter."""
    inner = getattr(wrapper, "unwrapped", wrapper)
    return getattr(inner, "native", inner)


def _guard_of(native: Any) -> Transactional | None:
    if isinstance(native, BaseEnv):
        return native.simulation.worlds
    physics = getattr(native, "undoable_physics", None)  # That of a Velocity env.
    return physics if isinstance(physics, Transactional) else None


def _attributes_of(owner: object) -> Callable[[], None]:
    """What puts an object's attributes back as they are now."""
    return functools.partial(vars(owner).update, vars(owner).copy())
