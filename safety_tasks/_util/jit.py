"""How the hot loops are compiled, and how the compiled code is kept on disk.

Never with fast-math: a world's results must not depend on which SIMD lane or thread it fell in. And without
Numba's runtime, whose reference counts cost more than the loops themselves; so a kernel cannot allocate.
"""

import contextlib
import functools
import hashlib
import inspect
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event, serialize
from numba.core.compiler_lock import global_compiler_lock

from safety_tasks._util.files import written_whole

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_PACKAGE = Path(__file__).parents[1]
_SUFFIX = f".kernel-{sys.implementation.cache_tag}"

# A fork waits for another thread's compilation, or the child would find the compiler locked for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and cache it on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError, OSError):  # No cache folder is writable, or there is no source.
        compiled._cache = _KernelCache(function)  # noqa: SLF001 - As `cache=True` does.
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a helper into each of its callers, where a call would copy the many arrays in its arguments."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def over_range(function: Any, *arguments: object) -> Callable[[int, int], Any]:
    """A kernel with all its arguments but the final `start` and `stop` fixed.

    Their types are then worked out once instead of at every call, which takes longer than a small batch does.
    """

    @functools.cache
    def compiled() -> Any:
        if numba.config.DISABLE_JIT:
            return function
        return function.compile(tuple(numba.typeof(argument) for argument in (*arguments, 0, 0)))

    return lambda start, stop: compiled()(*arguments, start, stop)


@contextlib.contextmanager
def announcing_compilation(message: str) -> Iterator[None]:
    """Within it, show a message on a terminal if a kernel has to be compiled rather than loaded."""
    with event.install_listener("numba:compile", _Announcer(message)):
        yield


class _Announcer(event.Listener):
    def __init__(self, message: str) -> None:
        self._messages = [message]

    def on_start(self, compilation: event.Event) -> None:
        if self._messages and sys.stderr is not None and sys.stderr.isatty():
            print(self._messages.pop(), file=sys.stderr, flush=True)

    def on_end(self, compilation: event.Event) -> None:
        pass


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _version_on_disk() -> str:
    """A digest of Numba's version and of every source file of the package, as they are now."""
    sources = sorted(_PACKAGE.rglob("[!.]*.py"))  # An editor's hidden lock file may be a broken link.
    digests = [_digest(source.read_bytes()) for source in sources]
    return _digest(repr((numba.__version__, digests)).encode())


_VERSION = _version_on_disk()


class _KernelCache(caching.FunctionCache):
    """Compiled code in the folder that Numba chooses, but in files of our own.

    Numba's files go stale when a helper in another module changes, crash the process when they are damaged,
    and share an index in which two processes can give two signatures one file. Here each signature has a file
    whose name says what it was compiled from. It is written whole and starts with a checksum, so it needs
    no lock.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        module = Path(inspect.getfile(function))
        # The module's own digest tells the new function from the old one after `importlib.reload`.
        self._identity = (module.name, function.__qualname__, _digest(module.read_bytes()))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The compiled function, or None if it has to be compiled."""
        context.refresh()
        try:
            content = self._file(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, _, payload = content.partition(b"\n")
        if checksum != _digest(payload).encode():
            return None
        saved_signature, code = pickle.loads(payload)
        if saved_signature != signature:  # Two types may print alike.
            return None
        return self._impl.rebuild(context, code)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Store a compiled function if the disk allows it, and delete those of other versions."""
        with contextlib.suppress(OSError):
            # After an upgrade under a running process, that process may hold parts of both versions.
            if _version_on_disk() != _VERSION or not self._impl.check_cachable(compiled):
                return
            file = self._file(signature, compiled.codegen)
            file.parent.mkdir(parents=True, exist_ok=True)
            payload = serialize.dumps((signature, self._impl.reduce(compiled)))
            with written_whole(file) as scratch:
                scratch.write_bytes(_digest(payload).encode() + b"\n" + payload)
            for other in file.parent.glob(f"*-*{_SUFFIX}"):
                if not other.name.startswith(_VERSION):
                    other.unlink(missing_ok=True)

    def _file(self, signature: Any, codegen: Any) -> Path:
        key = (self._identity, self._index_key(signature, codegen))  # Numba's key includes the kind of CPU.
        return Path(self.cache_path, f"{_VERSION}-{_digest(repr(key).encode())}{_SUFFIX}")
