"""Letting one thread at a time use an object, and undoing the changes of a call that raises."""

import contextlib
import functools
import os
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from threading import RLock, get_ident
from typing import Any, TypeVar

Result = TypeVar("Result")
Undo = Callable[[], None]


class _Transaction:
    """What it takes to undo the outermost call."""

    __slots__ = ("has_changes", "log", "restore")

    def __init__(self, restore: Undo) -> None:
        self.restore = restore
        self.log: list[Undo] = []
        """Each puts back something that the backup does not hold."""
        self.has_changes = False
        """Until it has, an inner transaction needs no backup of its own."""

    def undo_log(self, kept: int = 0) -> None:
        while len(self.log) > kept:
            self.log.pop()()


class Transactional(ABC):
    """Something that threads take turns at, and that can be put back as it was."""

    def __init__(self) -> None:
        self._lock = RLock()  # Not for re-entry, but because only its owner can release it.
        self._turnstile = RLock()
        """Held while waiting for the lock, so that a thread in a tight loop cannot keep another out."""
        self._thread: int | None = None
        self._open: _Transaction | None = None
        _instances.add(self)

    @abstractmethod
    def _back_up(self, inner: bool) -> Undo:
        """Save what calls change, and return what puts it back. An `inner` backup must spare the outer."""

    def in_turn(self, work: Callable[..., Result], *arguments: Any, **keywords: Any) -> Result:
        """Call a function that changes nothing, once no other thread is inside."""
        return self._call(work, arguments, keywords, False)

    def transaction(self, work: Callable[..., Result], *arguments: Any, **keywords: Any) -> Result:
        """Call a function in turn. Whatever it raises, Ctrl-C included, all is then as it was before."""
        return self._call(work, arguments, keywords, True)

    def note_change(self) -> None:
        """Say that the open transaction is about to change things, and may then call a user's code."""
        if self._open is not None:
            self._open.has_changes = True

    def on_undo(self, put_back: Undo) -> None:
        """Have a function called if the open transaction is undone. The latest is called first."""
        if self._open is not None:
            self._open.log.append(put_back)

    def assign(self, owner: object, **values: Any) -> None:
        """Set attributes of any object, in a way that the open transaction undoes."""
        for name, value in values.items():
            self.on_undo(functools.partial(setattr, owner, name, getattr(owner, name)))
            setattr(owner, name, value)

    def _call(self, work: Callable[..., Result], arguments: Any, keywords: Any, undoable: bool) -> Result:
        if self._thread == get_ident():
            if undoable and self._open is not None:
                return self._call_inner(work, arguments, keywords, self._open)
            return work(*arguments, **keywords)
        opened = None
        # No `with` and no `finally`: Ctrl-C can land in their own lines, which nothing would guard.
        try:
            self._turnstile.acquire()
            self._lock.acquire()
            self._turnstile.release()
            self._thread = get_ident()
            if undoable:
                opened = self._open = _Transaction(self._back_up(False))
            result = work(*arguments, **keywords)
            self._thread = self._open = None
            # In one line, so that no line is left after the release.
            return self._lock.release() or result  # type: ignore[func-returns-value]
        except BaseException:
            _release(self._turnstile)
            if self._lock.acquire(blocking=False):  # It fails only if the turn is another thread's.
                self._abort(opened)
            raise

    def _call_inner(
        self, work: Callable[..., Result], arguments: Any, keywords: Any, outer: _Transaction
    ) -> Result:
        """An inner transaction is undone by itself, since a wrapper or a hook may catch its error."""
        restore = self._back_up(True) if outer.has_changes else outer.restore
        kept = len(outer.log)
        try:
            result = work(*arguments, **keywords)
            outer.has_changes = True
            return result
        except BaseException:
            outer.undo_log(kept)
            restore()
            raise

    def _abort(self, opened: _Transaction | None) -> None:
        try:
            if opened is not None:
                opened.undo_log()
                opened.restore()
        finally:
            self._thread = self._open = None
            _release(self._lock)

    def after_fork(self) -> None:
        """In a forked child, undo the call of a thread that exists only in the parent."""
        self._turnstile = RLock()
        if self._thread != get_ident():
            self._lock = RLock()
            self._abort(self._open)


def _release(lock: Any) -> None:
    """Release a lock as often as this thread holds it, which may be never."""
    with contextlib.suppress(RuntimeError):
        while True:
            lock.release()


_instances: weakref.WeakSet[Transactional] = weakref.WeakSet()


def _after_fork() -> None:
    for instance in _instances:
        instance.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
