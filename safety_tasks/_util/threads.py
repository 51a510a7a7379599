"""Spreading work over cores, in a way that survives `fork`."""

import ctypes
import os
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, TypeVar

import loky

from safety_tasks._util import checks

Resource = TypeVar("Resource")


class PerProcess(Generic[Resource]):
    """Something that owns threads, made on first use and again after a fork, which threads do not survive."""

    def __init__(self, make: Callable[[], Resource]) -> None:
        self._make = make
        self._resource: Resource | None = None
        _all_resources.add(self)

    def get(self) -> Resource:
        """The resource, which is made now if this process has none."""
        if self._resource is None:
            self._resource = self._make()
        return self._resource

    def release(self) -> None:
        """Drop the resource. The next `get` makes another."""
        self._resource = None

    def abandon(self) -> None:
        """In a forked child, drop the parent's resource without ever destroying it."""
        # Its destructor would wait for ever for the parent's threads.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._resource))
        self.release()


_all_resources: weakref.WeakSet[PerProcess] = weakref.WeakSet()


def _abandon_all() -> None:
    for resource in _all_resources:
        resource.abandon()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_all)


def available_cores() -> int:
    """How many cores this process may use, by its affinity and its container's quota."""
    return int(loky.cpu_count())


class Threads:
    """A pool of threads that share the worlds of a batch. The calling thread is one of them."""

    def __init__(self, count: int | None) -> None:
        """None or 0 takes every core that the process may use."""
        wanted = 0 if count is None else checks.count("num_threads", count, maximum=1024)
        self.count = total = wanted or available_cores()
        self._pool = PerProcess(lambda: ThreadPoolExecutor(total - 1, "safety_tasks"))

    def spread(
        self, work: Callable[[int, int], None], worlds: int, least: int = 1024, align: int = 1
    ) -> None:
        """Call `work(start, stop)` on ranges that cover the worlds, and wait for all the calls.

        Args:
            work: It should spend its time in kernels, which let other threads run.
            worlds: How many there are.
            least: How many worlds are worth waking a thread for.
            align: Every range starts at a multiple of this.
        """
        shares = min(self.count, worlds // least)
        if shares < 2:
            work(0, worlds)
            return
        bounds = [worlds * share // shares // align * align for share in range(shares)] + [worlds]
        try:
            pool = self._pool.get()
            others = [pool.submit(work, bounds[share], bounds[share + 1]) for share in range(1, shares)]
            work(0, bounds[1])
            for other in others:
                other.result()
        except BaseException:
            # Even after Ctrl-C, no thread may still be writing when the caller undoes the work.
            self._pool.get().shutdown()
            self.release()
            raise

    def run_all(self, work: Callable[..., None], jobs: Sequence[tuple[Any, ...]]) -> None:
        """Call `work(*job)` for each job, on whichever thread is free, and wait for all the calls."""
        waiting = iter(jobs)

        def take_jobs(start: int, stop: int) -> None:
            for job in waiting:
                work(*job)

        self.spread(take_jobs, len(jobs), least=1)

    def release(self) -> None:
        """Stop the threads. They start again when they are needed."""
        self._pool.release()
