"""Writing a file whole or not at all."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

PathLike = str | os.PathLike[str]


@contextlib.contextmanager
def written_whole(path: PathLike) -> Iterator[Path]:
    """Write a file so that a reader sees the old content or the new, never a part.

    Args:
        path: The file to write. A link is followed, and an existing file keeps its permissions.

    Yields:
        A hidden path with the same folder and suffix, for the block to write. It takes the file's place if
        the block succeeds, and is deleted if the block raises.

    Raises:
        FileNotFoundError: The folder does not exist.
        IsADirectoryError: The path is a folder.
    """
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}")
    if target.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    scratch = target.with_name(f".{secrets.token_hex(8)}{Path(path).suffix}")
    try:
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
