"""Sending a job to a worker together with the user's own code, and getting its result or exception back."""

import contextlib
import io
import marshal
import os
import pickle
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from types import CodeType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from safety_tasks._util.users_code import add_files_passed, causes, files_passed, is_installed
from safety_tasks.maps.factory import ObstacleFactory
from safety_tasks.maps.pickling import reduce_factory

RETRIES = 3
"""How often a job is sent again after its worker has died."""


class JobResult(NamedTuple):
    """What a worker sends back. An exception is returned, because Ray would wrap one that was raised."""

    pickled: bytes
    """The job's result, or its exception."""
    trace: str | None = None
    """The traceback, if it is an exception."""
    files: Sequence[str] = ()
    """The source files that it and its causes passed through."""

    def result(self, job_name: str) -> Any:
        """Return the job's result, or raise its exception with the worker's traceback as a note."""
        value = pickle.loads(self.pickled)
        if self.trace is not None:
            value.add_note(f"In {job_name}, on a worker:\n{self.trace}")
            add_files_passed(value, list(self.files))
            raise value
        return value


def pickle_calls(function: Callable[..., Any], jobs: Sequence[tuple[Any, ...]]) -> list[bytes]:
    """Each call as bytes that hold the user's own code too, which a worker may be unable to import."""
    registered = cloudpickle.list_registry_pickle_by_value()
    with contextlib.ExitStack() as stack, contextlib.suppress(pickle.PicklingError, TypeError):
        for module in _users_modules():
            if module.__name__ not in registered:
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        return [_pickled((function, job)) for job in jobs]
    try:  # Code that holds a lock or an open file can still go by name, to workers that can import it.
        return [_pickled((function, job)) for job in jobs]
    except (pickle.PicklingError, TypeError) as error:
        raise TypeError(f"a job cannot be sent to the workers: {error}") from error


def run_call(call: bytes) -> JobResult:
    """Run one of the calls of `pickle_calls`, on a worker."""
    try:
        function, job = pickle.loads(call)
        return JobResult(cloudpickle.dumps(function(*job)))
    except (Exception, SystemExit) as error:
        files = [file for cause in causes(error) for file in files_passed(cause)]
        return JobResult(_pickled_error(error), traceback.format_exc(), files)


def _pickled_error(error: BaseException) -> bytes:
    """The exception, or a built-in one with its text: many classes cannot be rebuilt from their `args`."""
    with contextlib.suppress(Exception):
        pickled = cloudpickle.dumps(error)
        if str(pickle.loads(pickled)) == str(error):
            return pickled
    bases = (base for base in (ValueError, TypeError, OSError) if isinstance(error, base))
    base = next(bases, RuntimeError)
    return pickle.dumps(base(f"{type(error).__name__}: {error}"))


def _users_modules() -> Iterator[ModuleType]:
    """Those whose source lies outside this package, Python's library and the installed packages."""
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if type(module) is ModuleType else None
        if not isinstance(file, str) or not file.endswith(".py") or module.__name__ != name:
            continue
        if os.path.isabs(file) and not is_installed(file):
            yield module


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        if isinstance(value, CodeType):  # Cloudpickle would drop its file's name, which a traceback needs.
            return marshal.loads, (marshal.dumps(value),)
        by_value = cloudpickle.list_registry_pickle_by_value
        if isinstance(value, ObstacleFactory) and value.__module__ in by_value():
            # A factory goes by name if its module can be imported here, and whole if a script made it.
            as_if_from_script = object.__new__(ObstacleFactory)
            vars(as_if_from_script).update(vars(value), __module__="__main__")
            return reduce_factory(as_if_from_script)
        return super().reducer_override(value)


def _pickled(value: object) -> bytes:
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()
