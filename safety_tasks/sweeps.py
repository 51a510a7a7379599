"""Running many jobs: in this process, on a private Ray cluster, or on one that is already running."""

import contextlib
import io
import logging
import os
import pickle
import signal
import site
import socket
import sys
import sysconfig
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any, TypeVar
from urllib.parse import urlsplit

import cloudpickle

from safety_tasks._util import checks
from safety_tasks._util.threads import available_cores
from safety_tasks.maps.kinds import ObstacleFactory
from safety_tasks.maps.pickling import reduce_factory

Result = TypeVar("Result")

LOCAL = "local"
_LOOPBACK = "127.0.0.1"
_RETRIES = 3
_ANSWER_SECONDS = 3
_QUIET = {"logging_level": logging.ERROR}
# An HTTP/2 client's first words, and an empty SETTINGS frame. Any gRPC server answers with its own.
_SETTINGS_FRAME = 4
_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, _SETTINGS_FRAME, 0, 0, 0, 0, 0])


def run_jobs(
    function: Callable[..., Result],
    jobs: Sequence[tuple[Any, ...]],
    *,
    ray: str | None,
    cpus_each: int = 1,
    on_result: Callable[[Result], object] = lambda result: None,
) -> list[Result]:
    """`function(*job)` for each job, in their order. `on_result` is given each result as it comes in.

    `ray` is None for this process, `"local"` for a private cluster, or the address of a running one.
    A job whose worker dies is run again. An exception in a job ends the sweep, and is raised here.
    """
    cpus_each = checks.count("cpus_each", cpus_each, minimum=1)
    results: dict[int, Result] = {}
    if ray is None:
        for index, job in enumerate(jobs):
            results[index] = function(*job)
            on_result(results[index])
        return list(results.values())
    parcels = _packed([(function, job) for job in jobs])
    # Ray reports on stdout, which belongs to the caller's results.
    with contextlib.redirect_stdout(sys.stderr), cluster(ray) as library:
        # A job that no node is large enough for would wait for ever.
        largest = max(node["Resources"].get("CPU", 0) for node in library.nodes())
        remote = library.remote(num_cpus=min(cpus_each, largest or cpus_each), max_retries=_RETRIES)(_work)
        pending = {remote.remote(parcel): index for index, parcel in enumerate(parcels)}
        try:
            while pending:
                (ready,), _ = library.wait(list(pending))
                index = pending.pop(ready)
                results[index] = _outcome(library, ready, f"job {index + 1} of {len(jobs)}")
                on_result(results[index])
        finally:
            for unfinished in pending:
                library.cancel(unfinished, force=True)
    return [results[index] for index in range(len(jobs))]


@contextlib.contextmanager
def cluster(address: str) -> Iterator[Any]:
    """The `ray` module, connected for the length of the block. `run_jobs(ray="auto")` in it joins in."""
    address, ray = checks.text("ray", address), _import_ray()
    if ray.is_initialized():
        if address not in ("auto", ray.get_runtime_context().gcs_address):
            raise ValueError(f"this process is connected to Ray already: pass ray='auto', not {address!r}")
        yield ray
        return
    on_this_machine = address in (LOCAL, "auto") or _answering_host(address) in (_LOOPBACK, "localhost")
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # Ray puts in a handler of its own.
            stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM) or signal.SIG_DFL)
        if on_this_machine:
            stack.enter_context(_kept_to_loopback())
        stack.callback(ray.shutdown)
        try:
            ray.init(address, **_QUIET, **(_private_settings() if address == LOCAL else {}))
        except (ConnectionError, RuntimeError) as error:
            raise ValueError(f"cannot use the Ray cluster {address!r}: {error}") from error
        yield ray


def _import_ray() -> Any:
    try:
        import ray
    except ImportError:
        raise ImportError("running on Ray needs the 'ray' extra: in a clone, pip install '.[ray]'") from None
    return ray


def _private_settings() -> dict[str, Any]:
    return {
        "_node_ip_address": _LOOPBACK,
        "include_dashboard": False,
        "num_cpus": available_cores(),
        "num_gpus": 0,
        "resources": {"TPU": 0},  # Ray asks the cloud's metadata service about any that it finds.
        "object_store_memory": 2**28,
    }


@contextlib.contextmanager
def _kept_to_loopback() -> Iterator[None]:
    from unittest import mock

    # Unless it is in this single-machine mode, Ray swaps 127.0.0.1 for the address that routes to 8.8.8.8.
    # The variable is for the processes that it starts; this one has read it already.
    variables = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with (
        mock.patch.dict(os.environ, variables),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        # With no dashboard and no usage statistics this server still starts, and asks the clouds' metadata
        # addresses where it is. No setting stops that, and jobs have no use for it.
        mock.patch("ray._private.node.Node.start_api_server"),
    ):
        yield


def _answering_host(address: str) -> str:
    """The host of an address where a server answers. Ray itself would go on trying for minutes."""
    try:
        parts = urlsplit(address if address.startswith("ray://") else f"ray://{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise ValueError(f"a Ray address is HOST:PORT, ray://HOST:PORT, 'auto' or 'local'; got {address!r}")
    try:
        with socket.create_connection((host, port), _ANSWER_SECONDS) as connection:
            if os.environ.get("RAY_USE_TLS", "0").lower() not in ("1", "true"):
                connection.sendall(_GREETING)
                if connection.recv(9)[3:4] != bytes([_SETTINGS_FRAME]):
                    raise ConnectionError("another kind of server is there")
    except OSError as error:
        raise ValueError(f"no Ray cluster answers at {address}: {error.strerror or error}") from None
    return host


def _packed(calls: list[Any]) -> list[bytes]:
    """Each call as bytes that hold the user's own code too, which a worker may be unable to import."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [module for module in _users_modules() if module.__name__ not in registered]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        with contextlib.suppress(pickle.PicklingError, TypeError):
            return [_pickled(call) for call in calls]
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    try:  # Code that holds a lock or an open file can still go by name, to workers that can import it.
        return [_pickled(call) for call in calls]
    except (pickle.PicklingError, TypeError) as error:
        raise TypeError(f"a job cannot be sent to Ray's workers: {error}") from error


def _users_modules() -> list[ModuleType]:
    """Those whose source lies outside this package, Python's library and the installed packages."""
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    shared = tuple(os.path.realpath(folder) + os.sep for folder in (*folders, os.path.dirname(__file__)))
    found = []
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if type(module) is ModuleType else None
        if isinstance(file, str) and file.endswith(".py") and module.__name__ == name:
            is_shared = file.startswith(shared) or os.path.realpath(file).startswith(shared)
            found += [module] * (os.path.isabs(file) and not is_shared)
    return found


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: object) -> Any:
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


def _work(parcel: bytes) -> tuple[bytes, str | None]:
    """On a worker: the job's result, or its exception and traceback. Ray would wrap one that was raised."""
    try:
        function, job = pickle.loads(parcel)
        return cloudpickle.dumps(function(*job)), None
    except (Exception, SystemExit) as error:
        trace = traceback.format_exc()
        try:
            pickled = cloudpickle.dumps(error)
            if str(pickle.loads(pickled)) == str(error):
                return pickled, trace
        except Exception:  # Many classes of exception cannot be made again from their `args`.
            pass
        kind = next(
            (each for each in (ValueError, TypeError, OSError) if isinstance(error, each)), RuntimeError
        )
        return pickle.dumps(kind(f"{type(error).__name__}: {error}")), trace


def _outcome(ray: Any, reference: object, job: str) -> Any:
    try:
        pickled, trace = ray.get(reference)
    except ray.exceptions.RayError as error:
        raise ChildProcessError(f"Ray could not finish {job}, with {_RETRIES} retries: {error}") from error
    value = pickle.loads(pickled)
    if trace is not None:
        value.add_note(f"In {job}, on a Ray worker:\n{trace}")
        raise value
    return value
