"""Reading maps in PGTG's format."""

import contextlib
import difflib
import functools
import itertools
import os
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from safety_tasks._util import PathLike, checks
from safety_tasks._util.documents import MAX_BYTES, MAX_VALUES, read_document
from safety_tasks.errors import FileFormatError
from safety_tasks.maps.context import RandomMapContext, as_context
from safety_tasks.maps.kinds import kind_name
from safety_tasks.maps.masks import (
    BUILT_IN,
    Mask,
    add_mask,
    find_mask,
    masks_from_dict,
    numbers_of,
    own_masks,
)
from safety_tasks.maps.tile_map import MASKS_KEY, VERSION, VERSION_KEY, TileMap, user_path
from safety_tasks.maps.tiles import MASK_NAMES, MAX_TILES
from safety_tasks.robots import ASSETS

BENCHMARKS = tuple(f"benchmark_{size}x{size}" for size in (2, 3, 4, 5))

_FOLDER = ASSETS / "maps"


class _NoSuchMapError(FileNotFoundError, ValueError):
    """A missing file, or a mistyped name: the text alone does not tell which."""


class _WrongTypeError(FileFormatError, TypeError):
    """A value in a file has the wrong type."""


def as_map(source: Any, base: object = None, folder: Path | None = None) -> TileMap | RandomMapContext:
    """A fixed map, or the parameters of random ones, from any form in which a user may give them.

    Args:
        source: Either of those; the content of a map file; a dict of parameters; or a name or a path.
        base: The parameters that a dict changes, if not the defaults.
        folder: Where a relative path starts, if not in the working folder.
    """
    if isinstance(source, TileMap | RandomMapContext):
        return source
    if isinstance(source, Mapping):
        return map_from_dict(source) if "map" in source else as_context(source, base)
    if folder is not None and isinstance(source, str) and source not in BENCHMARKS:
        source = folder / os.path.expanduser(source)
    return load_map(source)


def load_map(name_or_path: PathLike) -> TileMap:
    """Read a map.

    Args:
        name_or_path: A benchmark's name, such as `"benchmark_3x3"`, or a file, whose `.json` may be left out.

    Raises:
        FileNotFoundError: There is no such benchmark or file. It is also a ValueError.
        FileFormatError: The file is not a sound map. The message names the file, and the tile at fault.
    """
    file = _find(name_or_path)
    with _naming(file):
        return map_from_dict(_read(file))


def load_masks(path: PathLike) -> list[Mask]:
    """Add every mask of a file, as `add_mask` does. It adds all or none.

    Args:
        path: A JSON or YAML file of cells by name: as `add_mask` takes them, or as PGTG's grids.

    Returns:
        The masks, in the file's order.

    Raises:
        OSError: The file cannot be read.
        FileFormatError: It is not a file of masks. The message names the file, and the mask at fault.
    """
    file = user_path("path", path)
    with _naming(file):
        masks = masks_from_dict("a file of masks", read_document(file))
        own_masks(masks)
    return [add_mask(mask.name, mask.rows) for mask in masks]


@contextlib.contextmanager
def _naming(file: Path) -> Iterator[None]:
    """Within it, an error in some data is a defect of this file."""
    try:
        yield
    except TypeError as error:
        raise _WrongTypeError(f"{file}: {error}") from None
    except ValueError as error:
        raise FileFormatError(f"{file}: {error}") from None


def map_from_dict(data: object) -> TileMap:
    """A map from the content of its file."""
    if not isinstance(data, Mapping):
        raise ValueError(f"a map has the keys 'width', 'height' and 'map', got {checks.shown(data)}")
    # First, because a later version may have other keys.
    version = checks.count(VERSION_KEY, data.get(VERSION_KEY, VERSION), minimum=1)
    if version > VERSION:
        raise ValueError(f"{VERSION_KEY} is {version}, but only {VERSION} can be read: upgrade safety_tasks")
    width, height = (checks.count(key, _required(data, key), 1, MAX_TILES) for key in ("width", "height"))
    _warn_of_misspelling(data, ("start", "goal"), "the map")
    in_file = own_masks(masks_from_dict(MASKS_KEY, data.get(MASKS_KEY) or {}))
    exits, kind = np.zeros((2, height, width), int)
    masks = []
    kinds: dict[str, int] = {}
    for y, row in enumerate(_rows(_required(data, "map"), width, height)):
        for x, tile in enumerate(row):
            exits[y, x], name, mask = _tile(tile, f"tile ({x}, {y})", in_file)
            masks.append(mask)
            kind[y, x] = -1 if name is None else kinds.setdefault(name, len(kinds))
    # The maps of PGTG 0.5.0 name neither end, and are open at the generator's default ones.
    start = data.get("start", (0, height - 1, "west"))
    goal = data.get("goal", (width - 1, 0, "east"))
    own = own_masks(masks)
    return TileMap(exits, start, goal, list(kinds), kind, numbers_of(masks, own).reshape(exits.shape), own)


def _find(name_or_path: PathLike) -> Path:
    path = user_path("a map's name or path", name_or_path)
    given = os.fspath(name_or_path)
    if isinstance(name_or_path, str) and given in BENCHMARKS:
        return _FOLDER / f"{given}.json"
    # `save` adds the suffix, so a file that has it comes before one that does not.
    suffixes = ("",) if given.lower().endswith(".json") else (".json", "", ".JSON")
    for file in (f"{path}{suffix}" for suffix in suffixes):
        if os.path.exists(file) and not os.path.isdir(file):
            return Path(file)
    for name in BENCHMARKS:
        if checks.folded(given).removesuffix(".json") == checks.folded(name):
            return _FOLDER / f"{name}.json"
    problem = "a folder, not a map file" if given and os.path.isdir(path) else "no such map file"
    raise _NoSuchMapError(f"{given or repr(given)}: {problem}; built-in maps: {', '.join(BENCHMARKS)}")


def _read(file: Path) -> object:
    try:
        return read_document(file)
    except ValueError as error:
        if file.stat().st_size > MAX_BYTES or f"{MAX_VALUES:,} values" in str(error):
            raise ValueError(f"{error}; a map's width and height must be at most {MAX_TILES}") from None
        raise


def _required(data: Mapping[Any, Any], key: str) -> Any:
    if key not in data:
        raise ValueError(f"the key {key!r} is missing; found {checks.shown(list(data))}")
    return data[key]


def _rows(value: object, width: int, height: int) -> list[Any]:
    rows = checks.items("map", value)
    if len(rows) != height:
        raise ValueError(f"height is {height}, but the number of rows in map is {len(rows)}")
    for y, row in enumerate(rows):
        length = len(checks.items(f"row {y} of map", row))
        if length != width:
            odd = f"tile ({length}, {y}) is missing" if length < width else f"tile ({width}, {y}) is extra"
            raise ValueError(f"width is {width}, but row {y} of map has length {length}: {odd}")
    return rows


def _tile(value: object, where: str, in_file: tuple[Mask, ...]) -> tuple[int, str | None, Mask]:
    """A tile's exit bits, its kind of obstacle and its mask, which may be one that the file defines."""
    tile = checks.mapping(where, value)
    key = tile.get("obstacle_type")
    name = None if key is None else kind_name(key, where)
    _warn_of_misspelling(tile, ("obstacle_type",), "a tile")
    try:
        exits = _exit_bits(_required(tile, "exits"))
        return exits, name, BUILT_IN[0] if name is None else _mask(tile, name, in_file)
    except ValueError as error:
        raise ValueError(f"{where}: {error}") from None


def _exit_bits(flags: Any) -> int:
    if not checks.is_list(flags) or len(flags) != 4 or not all(map(_is_flag, flags)):
        form = "[north, east, south, west], each 0, 1, false or true"
        raise ValueError(f"exits must be {form}; got {checks.shown(flags)}")
    return sum(1 << side for side, flag in enumerate(flags) if flag)


def _is_flag(value: object) -> bool:
    return isinstance(value, int | float | np.integer | np.bool_) and value in (0, 1)


def _mask(tile: Mapping[Any, Any], kind: str, in_file: tuple[Mask, ...]) -> Mask:
    if tile.get("obstacle_mask") is None:
        raise ValueError(f"the obstacle {kind!r} needs an obstacle_mask; valid: {', '.join(MASK_NAMES)}")
    return find_mask("obstacle_mask", tile["obstacle_mask"], in_file)


def _warn_of_misspelling(data: Mapping[Any, Any], optional: tuple[str, ...], owner: str) -> None:
    """The format allows any other key, so a misspelt optional one would change the map without a word."""
    for meant, key in itertools.product(optional, data):
        if meant not in data and isinstance(key, str) and _resembles(key[:40], meant):
            message = f"{owner} has the key {key!r}, which is ignored; did you mean {meant!r}?"
            warnings.warn(message, stacklevel=1)


@functools.lru_cache(256)
def _resembles(key: str, meant: str) -> bool:
    return bool(difflib.get_close_matches(checks.folded(key), [checks.folded(meant)], cutoff=0.75))
