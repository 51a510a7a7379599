"""The shapes that obstacles cover on a tile: the built-in ones, and a user's own."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from safety_tasks._util import Array, checks, read_only
from safety_tasks.maps.tiles import MASK_NAMES, MASKS, TILE

_BARE, _COVERED = ".", "o"
_PGTG_COVERED = "obstacle"
_MOST_OWN = 256 - len(MASK_NAMES)  # A map numbers its masks in a byte.


@dataclass(frozen=True, order=True)
class Mask:
    """The cells of a tile that an obstacle covers, where they are road. `add_mask` makes one.

    Raises:
        TypeError: The name is not text.
        ValueError: The name is blank, or the rows are not 9 x 9 cells of which some are covered.
    """

    name: str
    """In lower case, with underscores for spaces."""
    rows: tuple[str, ...]
    """From north to south, each from west to east: `o` for a covered cell, and `.` for a bare one."""

    def __post_init__(self) -> None:
        name = "_".join(checks.text("a mask's name", self.name).lower().split())
        if not name or not name.isprintable():
            raise ValueError(f"a mask's name must be printable text, got {self.name!r}")
        checks.settle(self, name=name, rows=_checked_rows(f"the mask {name!r}", self.rows))

    @property
    def key(self) -> str:
        """Its name without separators. Two masks with the same key cannot be told apart."""
        return checks.folded(self.name)

    @property
    def cells(self) -> Array:
        """Which cells it covers, (9, 9), indexed [row, column]."""
        return np.array([[cell == _COVERED for cell in row] for row in self.rows])


def _checked_rows(field: str, cells: Any) -> tuple[str, ...]:
    given = cells.split() if isinstance(cells, str) else checks.items(field, cells)
    rows = [row.strip().lower() if isinstance(row, str) else _drawn(field, row) for row in given]
    if len(rows) != TILE:
        raise ValueError(f"{field} must have {TILE} rows, got {len(rows)}")
    for number, row in enumerate(rows):
        if len(row) != TILE or set(row) - {_BARE, _COVERED}:
            form = f"{TILE} cells, each {_COVERED!r} for covered or {_BARE!r} for bare"
            raise ValueError(f"row {number} of {field} must be {form}; got {checks.shown(row)}")
    if _COVERED not in "".join(rows):
        raise ValueError(f"{field} covers no cell")
    return tuple(rows)


def _drawn(field: str, row: Any) -> str:
    flags = checks.items(f"each row of {field}", row)
    if not all(isinstance(flag, int | float | np.number | np.bool_) and flag in (0, 1) for flag in flags):
        raise ValueError(f"each row of {field} must be text, or booleans; got {checks.shown(row)}")
    return "".join(_COVERED if flag else _BARE for flag in flags)


BUILT_IN = tuple(Mask(name, cells) for name, cells in zip(MASK_NAMES, MASKS, strict=True))

_known = {mask.name: mask for mask in BUILT_IN}


def add_mask(name: str, cells: str | Sequence[Any] | Array) -> Mask:
    """Make a shape for obstacles, which map files and `obstacle_masks` may then name.

    No random map gets it unless an `obstacle_masks` asks for it. Adding a name again replaces it.

    Args:
        name: Printable text. Letter case and separators do not matter.
        cells: 9 rows of 9 cells, with north at the top. Either text with `o` for a covered cell and `.` for a
            bare one, as one string or one for each row; or booleans, indexed [row, column].

    Raises:
        TypeError: The name is not text, or the cells are neither text nor a list.
        ValueError: The cells are not 9 x 9 or cover nothing, or a built-in mask has the name but other cells.
    """
    mask = _unlike_built_in(Mask(name, cells))  # type: ignore[arg-type]
    for name_before in [each.name for each in added_masks() if each.key == mask.key]:
        del _known[name_before]
    _known[mask.name] = mask
    return mask


def added_masks() -> list[Mask]:
    """Those that `add_mask` has made in this process."""
    return [mask for mask in _known.values() if mask not in BUILT_IN]


def _unlike_built_in(mask: Mask) -> Mask:
    for built_in in BUILT_IN:
        if built_in.key == mask.key:
            if built_in.rows != mask.rows:
                raise ValueError(f"the built-in mask {built_in.name!r} has other cells: choose another name")
            return built_in
    return mask


def find_mask(field: str, name: object, first: Iterable[Mask] = ()) -> Mask:
    """The mask of this name: among the `first`, or else among all that are known."""
    by_key = {mask.key: mask for mask in (*_known.values(), *first)}
    masks = {mask.name: mask for mask in by_key.values()}
    return masks[checks.choice(field, name, masks)]


def masks_from_dict(field: str, value: object) -> list[Mask]:
    """From cells by name, each as `add_mask` takes them or as a grid of PGTG's."""
    masks = checks.mapping(field, value).items()
    return [_unlike_built_in(Mask(name, _from_pgtg(name, cells))) for name, cells in masks]


def _from_pgtg(name: str, cells: Any) -> Any:
    """Its grids have the columns first, and a list of words in each cell. Any other form stays as it is."""
    columns = cells if checks.is_list(cells) else []
    words = [cell for column in columns if checks.is_list(column) for cell in column]
    if not words or not all(map(checks.is_list, words)):
        return cells
    if any(not checks.is_list(column) or len(column) != TILE for column in columns) or len(columns) != TILE:
        raise ValueError(f"the mask {name!r} must have {TILE} columns of {TILE} cells")
    if odd := [cell for cell in words if list(cell) not in ([], [_PGTG_COVERED])]:
        form = f'[] or ["{_PGTG_COVERED}"]'
        raise ValueError(f"each cell of the mask {name!r} must be {form}, got {checks.shown(odd[0])}")
    return np.array([[len(cell) for cell in column] for column in columns]).T


def checked_masks(field: str, value: object) -> tuple[Mask, ...]:
    """From one mask or a list of them, each a `Mask`, a name, or what `mask_as_data` gives."""
    entries = [value] if isinstance(value, str | Mask | Mapping) else checks.items(field, value)
    if not entries:
        raise ValueError(f"{field} must have at least one mask; valid: {', '.join(_known)}")
    masks = tuple(_as_mask(field, entry) for entry in entries)
    own_masks(masks)
    return masks


def _as_mask(field: str, entry: object) -> Mask:
    if isinstance(entry, Mapping):
        given = checks.keywords(f"key of a mask in {field}", entry, ["name", "rows"])
        entry = Mask(given.get("name", ""), given.get("rows", ()))
    return _unlike_built_in(entry) if isinstance(entry, Mask) else find_mask(f"mask in {field}", entry)


def mask_as_data(mask: Mask) -> str | dict[str, Any]:
    """A built-in mask's name. Any other has its rows too, so that a file needs no import."""
    return mask.name if mask in BUILT_IN else {"name": mask.name, "rows": list(mask.rows)}


def own_masks(masks: Iterable[Mask]) -> tuple[Mask, ...]:
    """Those that are not built in, each once and sorted, which is how maps number them after the built-in."""
    own = sorted(set(masks).difference(BUILT_IN))
    keys = [mask.key for mask in own]
    if twice := [mask.name for mask in own if keys.count(mask.key) > 1]:
        raise ValueError(f"two masks with different cells are named {twice[0]!r}")
    if len(own) > _MOST_OWN:
        raise ValueError(f"a map may have at most {_MOST_OWN} masks of its own, got {len(own)}")
    return tuple(own)


def numbers_of(masks: Iterable[Mask], own: tuple[Mask, ...]) -> Array:
    """The index of each of some masks, among the built-in ones and then these. It is 0 for any other."""
    numbers = {mask: number for number, mask in enumerate((*BUILT_IN, *own))}
    return np.array([numbers.get(mask, 0) for mask in masks])


@functools.lru_cache(32)
def cells_of(own: tuple[Mask, ...]) -> Array:
    """The cells of the built-in masks and then of these, (masks, 9, 9)."""
    return read_only(np.array([*MASKS, *(mask.cells for mask in own)]))
