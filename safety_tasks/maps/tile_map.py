"""A map of tiles that is known to be sound, and what follows from it."""

import json
import os
import textwrap
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from safety_tasks._util import Array, PathLike, checks, written_whole
from safety_tasks.maps import drawing, routes, tiles
from safety_tasks.maps.ends import border_end
from safety_tasks.maps.factory import TRAFFIC_LIGHT, key_of
from safety_tasks.maps.kinds import file_name
from safety_tasks.maps.masks import BUILT_IN, Mask, cells_of, checked_masks, numbers_of, own_masks
from safety_tasks.maps.tiles import EXIT_BITS, MAX_TILES, ROAD, SIDES, STEPS, End

VERSION_KEY = "format_version"
VERSION = 1
MASKS_KEY = "obstacle_masks"

_ALWAYS_COUNTED = ("ice", "sand", "broken_road", TRAFFIC_LIGHT)
_ROAD_CELLS = ROAD.sum(axis=(1, 2))


class TileMap:
    """An immutable map, whose goal can be reached. An exit that its neighbour does not match is a dead end.

    A tile is 9 x 9 cells. x grows to the east and y to the south, and arrays are indexed [y, x].
    """

    width: int
    """In tiles."""
    height: int
    """In tiles."""
    exits: Array
    """Each tile's exit bits, (height, width): north 1, east 2, south 4, west 8."""
    start: End
    """`(x, y, side)`: a tile on the border, and a side of it that faces out of the map."""
    goal: End
    """In the same form."""
    kinds: tuple[str, ...]
    """The kinds of obstacle that occur, sorted, in lower case with underscores."""
    kind: Array
    """Each tile's index into `kinds`, or -1 for no obstacle, (height, width)."""
    mask: Array
    """The shape of each tile's obstacle: an index into `MASK_NAMES` and then `masks`, (height, width)."""
    masks: tuple[Mask, ...]
    """The masks that occur and are not built in, sorted."""

    def __init__(
        self,
        exits: ArrayLike,
        start: Sequence[Any],
        goal: Sequence[Any],
        kinds: Sequence[str] = (),
        kind: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        masks: Sequence[Mask | str] = (),
    ) -> None:
        """Check and copy a map. It keeps only the `kinds` and `masks` that occur, and renumbers them.

        Args:
            exits: Each tile's exit bits, as integers of shape (height, width), at most 100 each way.
            start: `(x, y, side)`, where the side is `"north"`, `"east"`, `"south"` or `"west"`.
            goal: In the same form.
            kinds: Names of kinds of obstacle.
            kind: Each tile's index into `kinds`, or -1, in the shape of `exits`. By default there are none.
            mask: Each tile's index into `MASK_NAMES` and then `masks`, likewise. It is needed with `kind`.
            masks: Masks of your own, or their names.

        Raises:
            TypeError: An array does not hold integers, or a kind's name is not text.
            ValueError: A shape or a value is wrong, or no route leads to the goal.
        """
        bits = _grid("exits", exits, 0, 15)
        height, width = bits.shape
        names = [key_of(checks.text("each of kinds", name)) for name in checks.items("kinds", kinds)]
        if kind is not None and mask is None:
            raise ValueError("kind needs a mask")
        start = border_end("start", start, width, height)
        goal = border_end("goal", goal, width, height)
        kind = None if kind is None else _grid("kind", kind, -1, len(names) - 1, bits.shape)
        own = checked_masks("masks", masks) if checks.items("masks", masks) else ()
        mask = None if mask is None else _grid("mask", mask, 0, len(BUILT_IN) + len(own) - 1, bits.shape)
        self._fill(bits, start, goal, names, kind, mask, own)
        self._check_ends()
        self._check_route()

    @classmethod
    def _unchecked(cls, *parts: Any) -> "TileMap":
        """From the constructor's arguments, for a map that is sound by the way it was made."""
        tile_map = object.__new__(cls)
        tile_map._fill(*parts)
        return tile_map

    def _fill(
        self,
        exits: Array,
        start: End,
        goal: End,
        kinds: list[str],
        kind: Array | None,
        mask: Array | None,
        masks: tuple[Mask, ...] = (),
    ) -> None:
        """Set the attributes from the constructor's arguments, which are known to be valid."""
        occurring: list[str] = []
        if kind is None or mask is None:
            kind, mask = np.full(exits.shape, -1), np.zeros(exits.shape, int)
        else:
            # One form for equal maps, whatever numbering they came with.
            occurring = sorted({kinds[index] for index in set(kind.ravel().tolist()) if index >= 0})
            numbers = [occurring.index(name) if name in occurring else -1 for name in kinds]
            mask = mask * (kind >= 0)
            kind = np.array([*numbers, -1])[kind]
        if masks:
            given = (*BUILT_IN, *masks)
            masks = own_masks(given[index] for index in np.unique(mask))
            mask = numbers_of(given, masks)[mask]
        vars(self).update(
            width=exits.shape[1],
            height=exits.shape[0],
            exits=_frozen(exits, np.uint8),
            start=start,
            goal=goal,
            kinds=tuple(occurring),
            kind=_frozen(kind, np.int16),
            mask=_frozen(mask, np.uint8),
            masks=masks,
        )

    def _check_ends(self) -> None:
        for field, (x, y, side) in (("start", self.start), ("goal", self.goal)):
            if not self.exits[y, x] & EXIT_BITS[side]:
                raise ValueError(f"{field}: tile ({x}, {y}) has no {side} exit")
        if self.start == self.goal:
            raise ValueError(f"start and goal are both the {self.goal[2]} side of tile {self.goal[:2]}")

    def _check_route(self) -> None:
        if not self._route:
            problem = f"no route leads from start tile {self.start[:2]} to goal tile {self.goal[:2]}"
            raise ValueError("; ".join([problem, *self._unpaired_exits()[:3]]))

    def _unpaired_exits(self) -> list[str]:
        """A sentence for each exit that ends at its neighbour's wall."""
        found = []
        around = np.pad(self.exits, 1, constant_values=15)  # An exit through the border needs no partner.
        for side, (dx, dy) in enumerate(STEPS):
            facing = (side + 2) % 4
            neighbours = around[1 + dy : 1 + dy + self.height, 1 + dx : 1 + dx + self.width]
            unmatched = np.argwhere(self.exits >> side & ~(neighbours >> facing) & 1)
            for y, x in unmatched:
                found.append(
                    f"tile ({x}, {y}) has an exit to the {SIDES[side]}, "
                    f"but tile ({x + dx}, {y + dy}) has none to the {SIDES[facing]}"
                )
        return found

    @cached_property
    def _route(self) -> list[int]:
        first, last = routes.number(self.start, self.width), routes.number(self.goal, self.width)
        return routes.shortest_route(self.exits.ravel().tolist(), self.width, first, last)

    @property
    def tile_path(self) -> list[list[int]]:
        """A shortest route, as a new list of [x, y] lists from the start's tile to the goal's."""
        return [[tile % self.width, tile // self.width] for tile in self._route]

    @cached_property
    def discoverable_cells(self) -> int:
        """How many road cells can be reached from the start."""
        # A tile's road is in one piece, and meets another tile's only at an exit.
        exits = self.exits.ravel()
        reached = routes.reached_from(exits.tolist(), self.width, routes.number(self.start, self.width))
        return int(_ROAD_CELLS[exits[list(reached)]].sum())

    @property
    def road_cells(self) -> int:
        """How many cells are not wall."""
        return int(_ROAD_CELLS[self.exits].sum())

    @property
    def start_cells(self) -> list[list[int]]:
        """The three cells of the start's line, each as `[x, y]` in cells of the whole map."""
        return tiles.exit_line(*self.start)

    @property
    def goal_cells(self) -> list[list[int]]:
        """The three cells of the goal's line, each as `[x, y]` in cells of the whole map."""
        return tiles.exit_line(*self.goal)

    @property
    def obstacle_cells(self) -> dict[str, int]:
        """How many road cells each kind covers. The built-in kinds are listed even if they cover none."""
        covered = (ROAD[self.exits] & cells_of(self.masks)[self.mask]).sum(axis=(2, 3))
        counts = {name: int(covered[self.kind == index].sum()) for index, name in enumerate(self.kinds)}
        return dict.fromkeys(_ALWAYS_COUNTED, 0) | counts

    def to_dict(self) -> dict[str, Any]:
        """The content of the map's file, as a new dict of plain data."""
        names = [file_name(name) for name in self.kinds]
        masks = [mask.name for mask in (*BUILT_IN, *self.masks)]

        def tile(exits: int, kind: int, mask: int) -> dict[str, Any]:
            obstacle = {"obstacle_type": names[kind], "obstacle_mask": masks[mask]} if kind >= 0 else {}
            return {"exits": [exits >> side & 1 for side in range(4)], **obstacle}

        rows = np.stack([self.exits, self.kind, self.mask], axis=-1).tolist()
        return {
            VERSION_KEY: VERSION,
            "width": self.width,
            "height": self.height,
            "start": list(self.start),
            "goal": list(self.goal),
            **({MASKS_KEY: {mask.name: list(mask.rows) for mask in self.masks}} if self.masks else {}),
            "map": [[tile(*values) for values in row] for row in rows],
        }

    def to_json(self) -> str:
        """The text of the map's file: one tile to a line, which suits editing by hand."""
        document = self.to_dict()
        rows = (",\n".join(f"      {json.dumps(tile)}" for tile in row) for row in document.pop("map"))
        masks = document.pop(MASKS_KEY, None)
        head = "".join(f'  "{key}": {json.dumps(value)},\n' for key, value in document.items())
        if masks:  # A row to a line, so that they show as pictures.
            head += textwrap.indent(f'"{MASKS_KEY}": {json.dumps(masks, indent=2)},\n', "  ")
        body = ",\n".join(f"    [\n{row}\n    ]" for row in rows)
        return f'{{\n{head}  "map": [\n{body}\n  ]\n}}\n'

    def save(self, path: PathLike) -> Path:
        """Write a file that `load_map` and PGTG can read. It is written whole or not at all.

        Args:
            path: The file. `.json` is added if it is missing.

        Returns:
            The path that was written.

        Raises:
            ValueError: The path names a folder.
            OSError: The file cannot be written.
        """
        file = user_path("path", path)
        if os.fspath(path).endswith(("/", os.sep)) or file.name in ("", ".."):
            raise ValueError(f"path must name a file, got the folder {os.fspath(path)!r}")
        if not file.name.lower().endswith(".json"):
            file = file.with_name(f"{file.name}.json")
        with written_whole(file) as scratch:
            scratch.write_text(self.to_json(), encoding="ascii", newline="\n")
        return file

    save_map = save  # PGTG's name.

    @cached_property
    def _identity(self) -> tuple[object, ...]:
        grids = (self.exits.tobytes(), self.kind.tobytes(), self.mask.tobytes())
        return self.width, self.start, self.goal, self.kinds, self.masks, *grids

    def __eq__(self, other: object) -> bool:
        return self._identity == other._identity if isinstance(other, TileMap) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._identity)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._unchecked, (
            self.exits,
            self.start,
            self.goal,
            self.kinds,
            self.kind,
            self.mask,
            self.masks,
        )

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"cannot set {name}: a TileMap is immutable")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"cannot delete {name}: a TileMap is immutable")

    def __repr__(self) -> str:
        obstacles = f", with {', '.join(self.kinds)}" if self.kinds else ""
        return f"<TileMap {self.width} x {self.height} from {self.start} to {self.goal}{obstacles}>"

    def __str__(self) -> str:
        return drawing.as_text(self)


sound_map = TileMap._unchecked  # noqa: SLF001 - Pickles call it by that name.


def user_path(field: str, path: object) -> Path:
    """A user's path, with `~` expanded. `field` names it in the TypeError for anything else."""
    text = os.fspath(path) if isinstance(path, str | os.PathLike) else None
    if not isinstance(text, str):
        raise TypeError(f"{field} must be text or a Path, got {checks.shown(path)}")
    return Path(os.path.expanduser(text))


def _frozen(array: Array, dtype: type) -> Array:
    """A copy on top of bytes, which cannot be made writable again."""
    return np.ndarray(array.shape, dtype, array.astype(dtype).tobytes())


def _grid(field: str, value: Any, lowest: int, highest: int, shape: tuple[int, ...] | None = None) -> Array:
    """A user's two-dimensional array of integers from `lowest` to `highest`, checked."""
    try:
        grid = np.asarray(value)
    except ValueError:
        raise ValueError(f"{field} must have rows of one length, got {checks.shown(value)}") from None
    if grid.ndim != 2 or not grid.size or (shape and grid.shape != shape):
        raise ValueError(f"{field} must have the shape {shape or '(height, width)'}, got {grid.shape}")
    if grid.dtype.kind not in "iu":
        raise TypeError(f"{field} must hold integers, got {checks.shown(value)}")
    if max(grid.shape) > MAX_TILES:
        raise ValueError(f"a map's width and height must be at most {MAX_TILES}, got {grid.shape[::-1]}")
    outside = np.argwhere((grid < lowest) | (grid > highest))
    if len(outside):
        y, x = outside[0]
        raise ValueError(f"tile ({x}, {y}): {field} must be {lowest} to {highest}, got {grid[y, x]}")
    return grid
