"""Saved states on disk: an uncompressed zip of a JSON header and raw little-endian arrays."""

import json
import math
import os
import zipfile
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from safety_tasks._util import Array, PathLike, checks, written_whole
from safety_tasks.errors import FileFormatError

VERSION = 1

_FORMAT, _HEADER = "safety_tasks state", "state.json"
_INTEGERS = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
_DTYPES = ["bool", *_INTEGERS, "float16", "float32", "float64"]
_BIT_GENERATORS = ["PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64"]


class StateFile(NamedTuple):
    """What a file holds."""

    task_name: str
    fingerprint: str
    arrays: Mapping[str, Array]
    generator: Mapping[str, Any] | None
    """The state of the env's `np_random`."""


def revived_generator(state: Mapping[str, Any]) -> np.random.Generator:
    """The generator whose `bit_generator.state` this is."""
    kind = checks.choice("bit generator", state["bit_generator"], _BIT_GENERATORS)
    bits = getattr(np.random, kind)(0)
    # NumPy reads its buffer at this place without a check.
    if kind == "MT19937":
        checks.count("the generator's pos", state["state"]["pos"], maximum=624)
    if kind == "Philox":
        checks.count("the generator's buffer_pos", state["buffer_pos"], maximum=4)
    bits.state = state
    return np.random.Generator(bits)


def write_state(path: PathLike, content: StateFile) -> None:
    """Write the file whole, or not at all."""
    arrays = content.arrays.items()
    listing = [{"name": name, "dtype": array.dtype.name, "shape": array.shape} for name, array in arrays]
    header = {
        "format": _FORMAT,
        "version": VERSION,
        "task": content.task_name,
        "fingerprint": content.fingerprint,
        "arrays": listing,
        "np_random": content.generator,
    }
    with written_whole(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        # A ZipInfo has no time stamp, so equal states give equal files.
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, default=np.ndarray.tolist))
        for index, array in enumerate(content.arrays.values()):
            little_endian = array.astype(array.dtype.newbyteorder("<"))
            archive.writestr(zipfile.ZipInfo(str(index)), little_endian.tobytes())


def read_state(path: PathLike) -> StateFile:
    """Whatever is wrong with the content raises `FileFormatError`."""
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive, os.fstat(file.fileno()).st_size)
        except (ValueError, TypeError) as error:
            raise FileFormatError(f"{path}: {error}") from None
        except (zipfile.BadZipFile, LookupError, OSError, EOFError, RuntimeError, OverflowError):
            raise FileFormatError(f"{path}: this is not a saved state, or it is damaged") from None


def _read(archive: zipfile.ZipFile, size: int) -> StateFile:
    members = archive.infolist()
    is_compressed = any(member.compress_type != zipfile.ZIP_STORED for member in members)
    if is_compressed or sum(member.file_size for member in members) > size:
        raise zipfile.BadZipFile
    header: Any = checks.mapping("the header", json.loads(archive.read(_HEADER)))
    checks.choice("format", header["format"], [_FORMAT])
    checks.version(header["version"], VERSION)
    arrays = {}
    for index, entry in enumerate(checks.items("arrays", header["arrays"])):
        name = checks.text("an array's name", checks.mapping("an array's entry", entry)["name"])
        dtype = np.dtype(checks.choice("dtype", entry["dtype"], _DTYPES))
        lengths = checks.items("shape", entry["shape"])[:32]
        shape = [checks.count(f"the shape of {name!r}", length) for length in lengths]
        data = archive.read(str(index))
        if not shape or len(data) != math.prod(shape) * dtype.itemsize:
            raise ValueError(f"the array {name!r} does not have the shape {shape}")
        arrays[name] = np.frombuffer(data, dtype.newbyteorder("<")).astype(dtype).reshape(shape)
    count = len(arrays["phase"])
    if not count or any(len(array) != count for array in arrays.values()):
        raise ValueError("the arrays must all hold the same number of worlds, at least 1")
    if (generator := header["np_random"]) is not None:
        revived_generator(checks.mapping("np_random", generator))
    task_name = checks.text("task", header["task"])
    return StateFile(task_name, checks.text("fingerprint", header["fingerprint"]), arrays, generator)
