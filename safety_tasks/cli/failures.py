"""How a command ends when it cannot finish."""

import contextlib
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path

from safety_tasks._util.users_code import PACKAGE, causes, files_passed
from safety_tasks.errors import FileFormatError
from safety_tasks.evaluation.importing import is_users_file

# What a shell reports for a program that the signal ended.
INTERRUPTED = 130
BROKEN_PIPE = 141
TERMINATED = 143

_CLEAN_UP_SECONDS = 10


class Terminated(KeyboardInterrupt):
    """The process was sent SIGTERM."""


@contextlib.contextmanager
def sigterm_as_exception() -> Iterator[None]:
    """Have SIGTERM raise `Terminated` in the block, so that scratch files and workers are cleaned up."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    # The exception is lost if it is raised in a destructor, or in one of the compiler's callbacks.
    deadline = threading.Timer(_CLEAN_UP_SECONDS, os._exit, [TERMINATED])

    def terminate(number: int, frame: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        deadline.start()
        raise Terminated

    signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        deadline.cancel()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def discard_unwritable_output() -> None:
    """Python flushes both streams when it exits. If that fails, it complains and changes the exit status."""
    for stream in (sys.stdout, sys.stderr):
        if stream is None:  # It was closed before Python started.
            continue
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def show_users_traceback(error: BaseException) -> bool:
    """If the error arose in the user's own code, print the traceback that shows where, and return True."""
    from_a_file = isinstance(error, FileFormatError)
    for cause in reversed(list(causes(error))):
        files = files_passed(cause)
        if from_a_file:  # Our checks of a file's values also run inside the user's classes.
            files = [file for file in files if _is_ours(file) or is_users_file(file)][-1:]
        if isinstance(cause, SyntaxError) or any(map(is_users_file, files)):
            traceback.print_exception(cause if _is_hidden(cause, error) else error)
            return True
    return False


def _is_ours(file: str) -> bool:
    return Path(file).resolve().is_relative_to(PACKAGE)


def _is_hidden(cause: BaseException, error: BaseException) -> bool:
    """Whether a `raise ... from None` keeps the cause out of the error's own traceback."""
    for each in causes(error):
        if each is cause:
            break
        if each.__suppress_context__ and each.__cause__ is None:
            return True
    return False
