"""Checks of where a map starts and ends."""

from typing import Any

from safety_tasks._util import checks
from safety_tasks.maps.tiles import SIDES, End, border_sides


def border_tile(field: str, position: Any, width: int, height: int, lowest: int = 0) -> tuple[int, int]:
    """The tile of an [x, y, ...] position. With `lowest` at -1, that stands for the last column or row."""
    x = checks.count(f"{field}'s x", position[0], minimum=-(2**62))
    y = checks.count(f"{field}'s y", position[1], minimum=-(2**62))
    if not (lowest <= x < width and lowest <= y < height):
        valid = f"x must be {lowest} to {width - 1}, and y {lowest} to {height - 1}"
        raise ValueError(f"{field}: tile ({x}, {y}) is outside the map; {valid}")
    if not border_sides(x % width, y % height, width, height):
        raise ValueError(f"{field}: tile ({x}, {y}) is not on the border of the {width} x {height} map")
    return x, y


def border_end(field: str, position: Any, width: int, height: int, lowest: int = 0) -> End:
    """An [x, y, side] whose side faces out of the map."""
    if not checks.is_list(position) or len(position) != 3:
        form = f"[x, y, side] with a side of {', '.join(SIDES)}"
        raise ValueError(f"{field} must be {form}; got {checks.shown(position)}")
    x, y = border_tile(field, position, width, height, lowest)
    try:
        side = checks.choice("side", position[2], SIDES)
    except ValueError as error:
        raise ValueError(f"{field}: tile ({x}, {y}): {error}") from None
    outward = border_sides(x % width, y % height, width, height)
    if side not in outward:
        problem = f"the {side} side of tile ({x}, {y}) does not face the border"
        raise ValueError(f"{field}: {problem}; valid: {', '.join(outward)}")
    return x, y, side
