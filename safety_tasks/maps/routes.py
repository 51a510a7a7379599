"""Searches along the roads. Tiles are numbered row by row, and `exits` lists their exit bits."""

from collections.abc import Sequence

from safety_tasks.maps.tiles import EAST, NORTH, SOUTH, WEST, End


def number(end: End, width: int) -> int:
    """The number of the tile that a start or a goal is on."""
    return end[1] * width + end[0]


def reached_from(exits: Sequence[int], width: int, first: int, last: int = -1) -> dict[int, int]:
    """Each tile that can be reached, with the tile before it. The search ends once it has found `last`.

    Breadth first, trying north, east, south and west in turn: that is how PGTG breaks ties.
    An exit leads on only if the neighbour has the one that faces it.
    """
    before = {first: first}
    queue = [first]
    for tile in queue:
        if last in before:
            break
        bits = exits[tile]
        for is_open, neighbour, facing in (
            (bits & NORTH and tile >= width, tile - width, SOUTH),
            (bits & EAST and tile % width < width - 1, tile + 1, WEST),
            (bits & SOUTH and tile + width < len(exits), tile + width, NORTH),
            (bits & WEST and tile % width > 0, tile - 1, EAST),
        ):
            if is_open and neighbour not in before and exits[neighbour] & facing:
                before[neighbour] = tile
                queue.append(neighbour)
    return before


def shortest_route(exits: Sequence[int], width: int, first: int, last: int) -> list[int]:
    """The tiles from `first` to `last`, both included; none if no road joins them."""
    before = reached_from(exits, width, first, last)
    if last not in before:
        return []
    route = [last]
    while route[-1] != first:
        route.append(before[route[-1]])
    return route[::-1]
