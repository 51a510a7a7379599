"""Telling a user's own code from this package, Python's library and the installed packages."""

import functools
import os
import site
import sysconfig
import traceback
from collections.abc import Iterator
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]

_REMOTE_FILES = "_files_in_worker"


def is_installed(file: str) -> bool:
    """Whether a source file belongs to this package, to Python's library or to an installed package."""
    folders = _installed_folders()
    return file.startswith(folders) or os.path.realpath(file).startswith(folders)


def causes(error: BaseException) -> Iterator[BaseException]:
    """The error, then the one that led to it, and so on; also where `from None` hides that."""
    seen = set()
    cause: BaseException | None = error
    while cause is not None and id(cause) not in seen:
        seen.add(id(cause))
        yield cause
        cause = cause.__cause__ or cause.__context__


def files_passed(error: BaseException) -> list[str]:
    """The source file of each call that the error passed through. The last is where it was raised."""
    own = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    return own + getattr(error, _REMOTE_FILES, [])


def add_files_passed(error: BaseException, files: list[str]) -> None:
    """Tell an error that came from another process, and so lost its traceback, where it had been there."""
    vars(error)[_REMOTE_FILES] = files


@functools.cache
def _installed_folders() -> tuple[str, ...]:
    folders = [
        str(PACKAGE),
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
    ]
    return tuple(os.path.realpath(folder) + os.sep for folder in folders)
