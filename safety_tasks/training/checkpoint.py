"""Checkpoints: NumPy's zip of arrays, with a JSON header among them. Reading one runs no code."""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from safety_tasks._util import checks
from safety_tasks._util.arrays import Array
from safety_tasks._util.files import PathLike, written_whole
from safety_tasks.errors import FileFormatError

VERSION = 1
FILE_NAME = "checkpoint.npz"

_FORMAT, _HEADER = "safety_tasks checkpoint", "header"


class Checkpoint(NamedTuple):
    header: Mapping[str, Any]
    arrays: Mapping[str, Array]


def checkpoint_file(path: PathLike) -> Path:
    """The file itself, or the one in a run's folder."""
    file = Path(os.path.expanduser(path))
    if file.is_dir() and not (file / FILE_NAME).exists():
        raise FileNotFoundError(f"{file} is not a run's folder: it has no {FILE_NAME}")
    return file / FILE_NAME if file.is_dir() else file


def write_checkpoint(file: Path, checkpoint: Checkpoint) -> None:
    header = json.dumps({"format": _FORMAT, "version": VERSION, **checkpoint.header}).encode()
    arrays: dict[str, Any] = {_HEADER: np.frombuffer(header, np.uint8), **checkpoint.arrays}
    with written_whole(file) as scratch, open(scratch, "wb") as stream:
        np.savez_compressed(stream, **arrays)


def read_checkpoint(file: Path) -> Checkpoint:
    with open(file, "rb") as stream:
        try:
            with np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
                header = json.loads(archive[_HEADER].tobytes())
                if header["format"] != _FORMAT:
                    raise ValueError
                version = checks.count("version", header["version"], minimum=1)
                arrays = {
                    name: archive[name] for name in archive.files if name != _HEADER and version == VERSION
                }
        except (
            ValueError,
            TypeError,
            LookupError,
            AttributeError,
            EOFError,
            OSError,
            RuntimeError,
            MemoryError,
            zipfile.BadZipFile,
            zlib.error,
        ):
            raise FileFormatError(f"{file}: this is not a checkpoint, or it is damaged") from None
    if version != VERSION:
        raise FileFormatError(
            f"{file}: version {version} needs a newer safety_tasks; this one reads version {VERSION}"
        )
    return Checkpoint(header, arrays)
