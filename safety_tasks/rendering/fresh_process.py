"""Drawing in a new Python process, for a fork whose own OpenGL was started by its parent."""

import os
import pickle
import subprocess
import sys
import weakref
from collections.abc import Callable
from typing import Any

from safety_tasks.errors import NoOpenGLError
from safety_tasks.rendering.contexts import keep

# The replies get the pipe to themselves before anything can print into it.
_PROGRAM = f"""
import os
replies = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)
from {__name__} import serve
serve(replies)
"""


class FreshProcess:
    """Holds a copy of a picklable function, and calls it. The process starts at the first call."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._process: Any = None
        self._ready_in: int | None = None
        """The id of the process that may send the next request. None while one is unanswered."""
        self._stop: Callable[[], object] = lambda: None

    def __call__(self, *arguments: Any) -> Any:
        is_ready = self._ready_in == os.getpid()
        self._ready_in = None
        try:
            if not is_ready:
                self._start()
            self._send(arguments)
            reply = pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            problem = f"the process that draws for this fork failed ({error!r})"
            raise NoOpenGLError(f"{problem}; start workers with spawn instead") from None
        self._ready_in = os.getpid()
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _start(self) -> None:
        self._stop()
        self._process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # Ctrl-C is not for it. It ends when its input does.
        )
        self._stop = weakref.finalize(self, _stop, self._process, os.getpid())
        self._send(self._function)

    def _send(self, message: object) -> None:
        self._process.stdin.write(pickle.dumps(message))
        self._process.stdin.flush()


def _stop(process: subprocess.Popen[bytes], owner: int) -> None:
    if os.getpid() == owner:
        process.kill()
        process.communicate()
    else:
        keep(process)  # Closing its pipe would send what the owner had buffered.


def serve(replies: Any) -> None:
    """What the new process does: read the function, then answer calls until there are no more."""
    requests: Any = sys.stdin.buffer
    function = pickle.load(requests)
    while requests.peek(1):
        arguments = pickle.load(requests)
        try:
            reply = function(*arguments)
        except Exception as error:
            reply = error
        pickle.dump(reply, replies)
        replies.flush()
