"""Running jobs on a private Ray cluster, or on one that is already running."""

import contextlib
import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlsplit

from safety_tasks._util import available_cores, checks, import_extra
from safety_tasks.sweeps.pickling import RETRIES, JobResult, run_call

LOCAL = "local"
"""The address that stands for a private cluster."""

_LOOPBACK = "127.0.0.1"
_ANSWER_SECONDS = 3
# An HTTP/2 client's first words, and an empty SETTINGS frame. Any gRPC server answers with its own.
_SETTINGS_FRAME = 4
_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, _SETTINGS_FRAME, 0, 0, 0, 0, 0])


def run_on_ray(
    calls: list[bytes], address: str, cpus_each: int, collect: Callable[[int, JobResult], None]
) -> None:
    """Run the calls on the cluster at this address. `collect` gets each index and outcome."""
    # Ray reports on stdout, which belongs to the caller's results.
    with contextlib.redirect_stdout(sys.stderr), cluster(address) as ray:
        # A job that no node is large enough for would wait for ever.
        largest = max(node["Resources"].get("CPU", 0) for node in ray.nodes())
        remote = ray.remote(num_cpus=min(cpus_each, largest or cpus_each), max_retries=RETRIES)(run_call)
        pending = {remote.remote(call): index for index, call in enumerate(calls)}
        try:
            while pending:
                (ready,), _ = ray.wait(list(pending))
                index = pending.pop(ready)
                try:
                    outcome = ray.get(ready)
                except ray.exceptions.RayError as error:
                    message = f"Ray could not finish job {index + 1} of {len(calls)}, with {RETRIES} retries"
                    raise ChildProcessError(f"{message}: {error}") from error
                collect(index, outcome)
        finally:
            for unfinished in pending:
                ray.cancel(unfinished, force=True)


@contextlib.contextmanager
def cluster(address: str) -> Iterator[Any]:
    """Stay connected to a Ray cluster for a `with` block, in which `run_jobs(ray="auto")` uses it.

    Args:
        address: `"local"` starts a private cluster on loopback, and shuts it down at the end. `"auto"` is the
            cluster that this process is connected to, or that runs on this machine. `"HOST:PORT"` and
            `"ray://HOST:PORT"` name a running one.

    Yields:
        The `ray` module.

    Raises:
        ImportError: If Ray is not installed.
        ValueError: If no cluster answers at the address, or this process is connected to another.
    """
    address = checks.text("ray", address)
    ray = import_ray()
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
        settings = _private_settings() if address == LOCAL else {}
        try:
            ray.init(address, logging_level=logging.ERROR, **settings)
        except (ConnectionError, RuntimeError) as error:
            raise ValueError(f"cannot use the Ray cluster {address!r}: {error}") from error
        yield ray


def import_ray() -> Any:
    """The `ray` module, or an ImportError that names the extra."""
    return import_extra("ray", "ray", "running on Ray")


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
    """Keep Ray from calling out. Its own settings cannot, as of 2.61, so two private names are patched.

    - Outside its single-machine mode, Ray swaps 127.0.0.1 for the address that routes to 8.8.8.8. The mode's
      variable is read once, on import. So it reaches the processes that Ray starts, but not this one, where
      the user may have imported Ray already, and may want a real cluster later.
    - The API server starts even with no dashboard, and asks the clouds' metadata addresses where it runs
      before it looks whether usage statistics are off. Only a `ray_bootstrap_config.yaml` in the user's home
      folder prevents that. Jobs have no use for the server.
    """
    from unittest import mock

    variables = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with (
        mock.patch.dict(os.environ, variables),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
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
