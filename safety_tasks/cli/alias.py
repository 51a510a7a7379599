"""Run a command in which `import safety_gymnasium` gives this package's stand-in."""

import argparse
import os
import shutil
import signal
import subprocess
from typing import NoReturn

from safety_tasks.adapters.drop_in.alias import ON_PATH

_EXAMPLE = "safety-tasks alias -- python train.py"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] -- COMMAND [ARGUMENT ...]"
    meaning = f"any program and its arguments, as in: {_EXAMPLE}"
    parser.add_argument("words", nargs=argparse.REMAINDER, metavar="COMMAND", help=meaning)


def main(arguments: argparse.Namespace) -> None:
    words = arguments.words[1:] if arguments.words[:1] == ["--"] else arguments.words
    if not words:
        raise ValueError(f"alias needs a command, as in: {_EXAMPLE}")
    program = shutil.which(words[0])
    if program is None:
        hint = f"; try: safety-tasks alias -- python {words[0]}" if words[0].endswith(".py") else ""
        raise ValueError(f"{words[0]!r} is neither on PATH nor an executable file{hint}")
    # An empty entry would put the working folder on the path.
    folders = filter(None, [ON_PATH, os.environ.get("PYTHONPATH")])
    try:
        _become(program, words, os.environ | {"PYTHONPATH": os.pathsep.join(folders)})
    except OSError as error:
        raise OSError(f"{words[0]!r} cannot be run: {error.strerror}") from None


def _become(program: str, words: list[str], environment: dict[str, str]) -> NoReturn:
    """Hand this process over, so that signals reach the program, and its exit status is the command's."""
    if os.name == "nt":  # There `exec` starts a second process, and does not wait for it.
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches the child by itself.
        os._exit(subprocess.call([program, *words[1:]], env=environment))
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(program, words, environment)
