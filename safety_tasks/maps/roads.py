"""The random roads of a map. Tiles are numbered row by row."""

import functools
import itertools

import numpy as np

from safety_tasks._util import Array
from safety_tasks.maps.context import Position, RandomMapContext, possible_ends
from safety_tasks.maps.routes import number, shortest_route
from safety_tasks.maps.tiles import EAST, EXIT_BITS, NORTH, SOUTH, WEST, End

# A tile, its neighbour to the east or south, and the exits by which they face each other.
_Link = tuple[int, int, int, int]

# Maps drawn in search of a long enough route, before the ends are put so far apart that any route is.
_FREE_ATTEMPTS = 8


def draw_roads(context: RandomMapContext, rng: np.random.Generator) -> tuple[Array, End, End]:
    """Every tile's exit bits, the start and the goal."""
    width, height = context.width, context.height
    distance = context.min_dist_start_goal or 0
    for attempt in itertools.count():
        start, goal = _draw_ends(context, rng) if attempt < _FREE_ATTEMPTS else _draw_far_ends(context, rng)
        first, last = number(start, width), number(goal, width)
        exits = _draw_links(context, first, last, rng)
        if not distance or len(shortest_route(exits, width, first, last)) > distance:
            break
    exits[first] |= EXIT_BITS[start[2]]
    exits[last] |= EXIT_BITS[goal[2]]
    outlets = _outlets(width, height)
    opened = round(len(outlets) * context.connections_percentage)
    for index in rng.permutation(len(outlets))[:opened].tolist():
        tile, bit = outlets[index]
        exits[tile] |= bit
    return np.array(exits, np.uint8).reshape(height, width), start, goal


def _draw_ends(context: RandomMapContext, rng: np.random.Generator) -> tuple[End, End]:
    while True:  # The context has checked that they can differ, and then at least half of the draws do.
        start = _draw_end(context.start_position, context.width, context.height, rng)
        goal = _draw_end(context.goal_position, context.width, context.height, rng)
        if start != goal:
            return start, goal


def _draw_end(position: Position, width: int, height: int, rng: np.random.Generator) -> End:
    if isinstance(position, str):
        border = _borders(width, height)[int(4 * rng.random())]
        position = border[int(len(border) * rng.random())]
    ends = possible_ends(position, width, height)
    return ends[int(len(ends) * rng.random())]


def _draw_far_ends(context: RandomMapContext, rng: np.random.Generator) -> tuple[End, End]:
    """Two random ends, given that their Manhattan distance alone is enough."""
    width, height = context.width, context.height
    tiles, chances = _far_pairs(width, height, context.min_dist_start_goal)
    start, goal = divmod(int(chances.searchsorted(rng.random(), "right")), len(tiles))
    return _draw_end(tiles[start], width, height, rng), _draw_end(tiles[goal], width, height, rng)


def _draw_links(context: RandomMapContext, first: int, last: int, rng: np.random.Generator) -> list[int]:
    """Exit bits after removing links in a random order, sparing each without which the ends would part.

    The spared links are those of the route through the spanning tree that prefers links late in that order:
    that route survives the loss of any other link, and every way round one of its own has gone before it.
    So one tree replaces a search for each link.
    """
    links = _links(context.width, context.height)
    tiles = context.width * context.height
    order = [links[index] for index in rng.permutation(len(links)).tolist()]
    route = shortest_route(_spanning_tree(order[::-1], tiles), context.width, first, last)
    spared = {(a, b) if a < b else (b, a) for a, b in itertools.pairwise(route)}
    surplus = len(links) - round(2 * len(links) * context.connections_percentage) // 2
    exits = [0] * tiles
    for a, b, from_a, from_b in order:
        if surplus and (a, b) not in spared:
            surplus -= 1
        else:
            exits[a] |= from_a
            exits[b] |= from_b
    return exits


def _spanning_tree(links: list[_Link], tiles: int) -> list[int]:
    """Exit bits of the links that, taken in this order, close no loop (Kruskal's algorithm)."""
    exits = [0] * tiles
    parent = list(range(tiles))

    def root(tile: int) -> int:
        while parent[tile] != tile:
            parent[tile] = parent[parent[tile]]
            tile = parent[tile]
        return tile

    for a, b, from_a, from_b in links:
        root_a, root_b = root(a), root(b)
        if root_a != root_b:
            parent[root_a] = root_b
            exits[a] |= from_a
            exits[b] |= from_b
    return exits


@functools.lru_cache(16)
def _links(width: int, height: int) -> list[_Link]:
    eastward = [(tile, tile + 1, EAST, WEST) for tile in range(width * height) if (tile + 1) % width]
    return eastward + [(tile, tile + width, SOUTH, NORTH) for tile in range(width * (height - 1))]


@functools.lru_cache(16)
def _borders(width: int, height: int) -> list[list[tuple[int, int]]]:
    """The (x, y) of the tiles along the north, east, south and west border."""
    return [
        [(x, 0) for x in range(width)],
        [(width - 1, y) for y in range(height)],
        [(x, height - 1) for x in range(width)],
        [(0, y) for y in range(height)],
    ]


@functools.lru_cache(16)
def _outlets(width: int, height: int) -> list[tuple[int, int]]:
    """The tile and exit bit of each side through which a road may leave the map."""
    # PGTG leaves out the default start and goal, wherever the real ones are.
    left_out = ((0, height - 1, WEST), (width - 1, 0, EAST))
    return [
        (y * width + x, bit)
        for bit, border in zip(EXIT_BITS.values(), _borders(width, height), strict=True)
        for x, y in border
        if (x, y, bit) not in left_out
    ]


@functools.lru_cache(16)
def _far_pairs(width: int, height: int, distance: int) -> tuple[list[tuple[int, int]], Array]:
    """The border's tiles, and the cumulative chances of all pairs of them: none for a pair too near."""
    borders = _borders(width, height)
    tiles = [tile for border in borders for tile in border]
    chance = np.array([1 / len(border) for border in borders for _ in border])
    apart = abs(np.array(tiles)[:, None] - tiles).sum(axis=-1)
    cumulative = (np.outer(chance, chance) * (apart >= distance)).cumsum()
    return tiles, cumulative / cumulative[-1]
