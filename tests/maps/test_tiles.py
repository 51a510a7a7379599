"""Tiles, masks and the map made of them."""

import copy
import pickle

import numpy as np
import pytest

from safety_tasks.maps import TileMap, generate_map
from safety_tasks.maps.tiles import MASK_NAMES, MASKS, ROAD

CELLS = [(i, j) for j in range(9) for i in range(9)]
START, GOAL = (0, 0, "west"), (1, 0, "east")

BARS = {
    "north": lambda i, j: j == 2 and 3 <= i <= 5,
    "east": lambda i, j: i == 6 and 3 <= j <= 5,
    "south": lambda i, j: j == 6 and 3 <= i <= 5,
    "west": lambda i, j: i == 2 and 3 <= j <= 5,
    "north_and_south": lambda i, j: j in (2, 6) and 3 <= i <= 5,
    "east_and_west": lambda i, j: i in (2, 6) and 3 <= j <= 5,
}
RULES = {
    "blob": lambda i, j: (i - 4) ** 2 + (j - 4) ** 2 <= 5,
    "small_blob": lambda i, j: abs(i - 4) + abs(j - 4) <= 1,
    "chess_field": lambda i, j: (i // 3 + j // 3) % 2 == 1,
    "reverse_chess_field": lambda i, j: (i // 3 + j // 3) % 2 == 0,
    "top_half": lambda i, j: j <= 4,
    "bottom_half": lambda i, j: j >= 4,
    "left_half": lambda i, j: i <= 4,
    "right_half": lambda i, j: i >= 4,
} | {f"traffic_light_{name}": rule for name, rule in BARS.items()}


def test_roads_are_a_centre_arms_and_the_corners_of_crossings():
    for exits in range(16):
        north, east, south, west = (bool(exits & bit) for bit in (1, 2, 4, 8))
        blocks = {(1, 1): exits > 0, (1, 0): north, (2, 1): east, (1, 2): south, (0, 1): west}
        corners = {(2, 2): north & west, (6, 2): north & east, (6, 6): south & east, (2, 6): south & west}
        crossing = exits.bit_count() >= 3
        road = [bool(blocks.get((i // 3, j // 3)) or (crossing and corners.get((i, j)))) for i, j in CELLS]
        assert ROAD[exits].ravel().tolist() == road
        assert sum(road) == (0, 18, 27, 38, 49)[exits.bit_count()]


def test_masks_follow_their_formulas():
    assert tuple(RULES) == MASK_NAMES
    assert MASKS.reshape(14, 81).tolist() == [[rule(*cell) for cell in CELLS] for rule in RULES.values()]


def test_a_map_as_text():
    tile_map = TileMap([[10, 11]], START, GOAL, ["ice", "sand"], [[0, 1]], [[1, 8]])
    assert str(tile_map).splitlines() == [
        "############...###",
        "############...###",
        "###########.sss.##",
        "S...i...+........G",
        "S..iii..+........G",
        "S...i...+........G",
        *["#" * 18] * 3,
        "# wall  . road  S start  G goal  + subgoal  i ice  s sand",
    ]


def test_equal_maps_are_equal_however_their_kinds_were_numbered():
    one = TileMap([[10, 10]], START, GOAL, ["sand", "ice"], [[1, -1]], [[3, 5]])
    other = TileMap(np.full((1, 2), 10), list(START), [1, 0, "East"], ["ice"], [[0, -1]], [[3, 0]])
    assert one.kinds == ("ice",)
    assert len({one, other}) == 1
    assert one != TileMap([[10, 10]], START, GOAL, ["ice"], [[0, -1]], [[4, 0]])
    assert one != TileMap([[10, 10]], GOAL, START, ["ice"], [[0, -1]], [[3, 0]])


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_is_equal_and_immutable(duplicate):
    original = generate_map({"obstacle_probability": 0.5}, 3)
    twin = duplicate(original)
    assert (twin, hash(twin), twin.tile_path) == (original, hash(original), original.tile_path)
    assert (twin.exits.dtype, twin.kind.dtype, twin.mask.dtype) == (np.uint8, np.int16, np.uint8)
    for grid in (twin.exits, twin.kind, twin.mask):
        with pytest.raises(ValueError, match="read-only"):
            grid[0, 0] = 1
    with pytest.raises(AttributeError, match="immutable"):
        twin.start = GOAL


def test_a_map_shares_nothing_with_its_callers():
    exits = np.full((1, 2), 10, np.uint8)
    tile_map = TileMap(exits, START, GOAL)
    exits[:] = 0
    tile_map.tile_path.clear()
    assert (tile_map.exits.tolist(), tile_map.tile_path) == ([[10, 10]], [[0, 0], [1, 0]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"exits": [10, 10]}, r"exits must have the shape \(height, width\)"),
        ({"exits": [[10, 10], [0]]}, "rows of one length"),
        ({"exits": [[10.5, 10]]}, "exits must hold integers"),
        ({"exits": [[10, 266]]}, r"tile \(1, 0\): exits must be 0 to 15, got 266"),
        ({"exits": np.full((1, 101), 10)}, "at most 100"),
        ({"kinds": "ice"}, "kinds must be a list"),
        ({"kinds": ["ice"], "kind": [[0, 0]]}, "needs a mask"),
        ({"kinds": ["ice"], "kind": [[0]], "mask": [[0]]}, r"kind must have the shape \(1, 2\)"),
        ({"kinds": ["ice"], "kind": [[0, 1]], "mask": [[0, 0]]}, r"tile \(1, 0\): kind must be -1 to 0"),
        ({"kinds": ["ice"], "kind": [[0, 0]], "mask": [[14, 0]]}, r"tile \(0, 0\): mask must be 0 to 13"),
    ],
)
def test_bad_arrays_are_named(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        TileMap(**{"exits": [[10, 10]], "start": START, "goal": GOAL} | change)
