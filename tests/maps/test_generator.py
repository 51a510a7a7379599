"""Random maps keep PGTG's rules and distribution."""

import dataclasses
import itertools
import json
import math
import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from safety_tasks.maps import RandomMapContext, generate_map
from safety_tasks.maps.context import as_context
from safety_tasks.maps.files import map_from_dict
from safety_tasks.maps.generator import draw_map
from safety_tasks.maps.tiles import MASK_NAMES

ANYWHERE = {"start_position": "random", "goal_position": "random"}
BITS = {"north": 1, "east": 2, "south": 4, "west": 8}


def many(count, weights=None, **parameters):
    context, rng = RandomMapContext(**parameters), np.random.default_rng(0)
    return [draw_map(context, rng, rng, weights or {}) for _ in range(count)]


def links_of(tile_map):
    eastward = {((x, y), (x + 1, y)) for y, x in np.argwhere(tile_map.exits[:, :-1] & 2).tolist()}
    return frozenset(
        eastward | {((x, y), (x, y + 1)) for y, x in np.argwhere(tile_map.exits[:-1] & 4).tolist()}
    )


def outlets_of(tile_map):
    last_x, last_y = tile_map.width - 1, tile_map.height - 1
    sides = [(x, y, side) for x in range(last_x + 1) for y, side in ((0, "north"), (last_y, "south"))]
    sides += [(x, y, side) for y in range(last_y + 1) for x, side in ((0, "west"), (last_x, "east"))]
    return {(x, y, side) for x, y, side in sides if tile_map.exits[y, x] & BITS[side]}


def assert_shares(drawn, weights):
    """Each outcome's count is within four standard deviations of what its weight makes it."""
    counts = Counter(drawn)
    assert counts.keys() == weights.keys()
    for outcome, weight in weights.items():
        share = weight / sum(weights.values())
        spread = math.sqrt(counts.total() * share * (1 - share))
        assert abs(counts[outcome] - counts.total() * share) <= 4 * spread, outcome


@st.composite
def contexts(draw):
    width, height = draw(st.integers(1, 8)), draw(st.integers(1, 8))
    far = st.integers(0, width + height - 2).map(lambda moves: ANYWHERE | {"min_dist_start_goal": moves})
    ends = st.sampled_from([{}, ANYWHERE, {"goal_position": "random"}, {"start_position": (-1, 0)}])
    fraction = st.floats(0, 1)
    return RandomMapContext(
        width, height, draw(fraction), obstacle_probability=draw(fraction), **draw(far | ends)
    )


@settings(max_examples=150)
@given(context=contexts(), seed=st.integers(0, 2**80))
def test_every_map_keeps_the_rules(context, seed):
    tile_map = generate_map(context, seed)
    # The reader refuses unmatched exits, closed or equal ends, and a goal out of reach.
    assert map_from_dict(tile_map.to_dict()) == tile_map
    width, height, share = context.width, context.height, context.connections_percentage
    moves = len(tile_map.tile_path) - 1
    assert moves >= (context.min_dist_start_goal or 0)
    target = math.floor(round(2 * (2 * width * height - width - height) * share) / 2)
    assert len(links_of(tile_map)) == max(target, moves)
    opened, outlets = round((2 * width + 2 * height - 2) * share), outlets_of(tile_map)
    never_drawn, ends = {(0, height - 1, "west"), (width - 1, 0, "east")}, {tile_map.start, tile_map.goal}
    assert outlets & never_drawn <= ends
    assert len(outlets - ends) <= opened <= len(outlets - never_drawn)
    assert (tile_map.kind[tile_map.exits == 0] == -1).all()


@pytest.mark.parametrize(("share", "target"), [(0, 0), (0.6, 4)])
def test_links_are_distributed_as_by_removing_them_one_at_a_time(share, target):
    def connected(links):
        reached = {(0, 1)}
        while grown := {b for link in links for a, b in (link, link[::-1]) if a in reached} - reached:
            reached |= grown
        return (2, 0) in reached

    tiles = list(itertools.product(range(3), range(2)))
    every_link = frozenset(pair for pair in itertools.combinations(tiles, 2) if math.dist(*pair) == 1)
    exact = Counter()

    def remove(links, untried, chance):
        if len(links) == target or not untried:
            exact[links] += chance
            return
        for link in untried:
            rest = links - {link}
            remove(rest if connected(rest) else links, untried - {link}, chance / len(untried))

    remove(every_link, every_link, 1)
    assert_shares(map(links_of, many(2500, width=3, height=2, connections_percentage=share)), exact)


def test_a_random_end_picks_a_border_then_a_tile_then_a_side():
    starts = [m.start for m in many(2000, width=3, height=1, start_position="random")]
    # Of 12 equally likely picks, 5 are an outer tile with its 3 sides, and 2 the middle one with its 2.
    weights = {(x, 0, side): 1 if x == 1 else 5 / 3 for x in range(3) for side in ("north", "south")}
    assert_shares(starts, weights | {(0, 0, "west"): 5 / 3})


def test_the_least_distance_is_along_the_roads():
    maps = many(100, connections_percentage=0.3, min_dist_start_goal=5, **ANYWHERE)
    assert min(len(m.tile_path) - 1 for m in maps) == 5
    assert min(abs(m.start[0] - m.goal[0]) + abs(m.start[1] - m.goal[1]) for m in maps) < 5


def test_the_greatest_distance_on_a_full_grid_puts_the_ends_in_opposite_corners():
    maps = many(30, width=12, height=9, connections_percentage=1, min_dist_start_goal=19, **ANYWHERE)
    corners = {((x, y), (11 - x, 8 - y)) for x in (0, 11) for y in (0, 8)}
    assert {(m.start[:2], m.goal[:2]) for m in maps} == corners


def test_obstacles_follow_their_probability_and_weights():
    weights = {"ice": 3, "Broken Road": 1, "sand": 0}
    tile_map = generate_map(
        RandomMapContext(60, 60, 1, obstacle_probability=0.4, obs_feature_weights=weights), 0
    )
    assert tile_map.kinds == ("broken_road", "ice")
    assert_shares(tile_map.kind.ravel().tolist(), {-1: 0.6, 0: 0.1, 1: 0.3})
    assert_shares(tile_map.mask[tile_map.kind >= 0].tolist(), dict.fromkeys(range(8), 1))


def test_traffic_lights_bar_only_exits_that_the_tile_has():
    (tile_map,) = many(1, {"traffic_light": 1}, width=70, height=70, obstacle_probability=1)
    for exits, bars in {
        1: ["north"],
        5: ["north", "south"],
        6: ["east", "south"],
        11: ["north", "east", "west", "east_and_west"],
        13: ["north", "south", "west", "north_and_south"],
        15: [*BITS, "north_and_south", "east_and_west"],
    }.items():
        drawn = [MASK_NAMES[mask] for mask in tile_map.mask[tile_map.exits == exits]]
        assert_shares(drawn, {f"traffic_light_{bar}": 1 for bar in bars})


def test_weights_of_zero_place_nothing_and_warn():
    with pytest.warns(UserWarning, match="weight is 0"):
        assert generate_map({"obstacle_probability": 1, "obs_feature_weights": {"ice": 0}}, 0).kinds == ()


def test_the_seed_alone_decides_the_roads():
    plain = generate_map(ANYWHERE, 5)
    sandy = generate_map(ANYWHERE | {"obstacle_probability": 1, "obs_feature_weights": {32768: 1}}, 5)
    assert plain == generate_map(ANYWHERE, 5) != generate_map(ANYWHERE, 6)
    assert (sandy.exits.tolist(), sandy.start, sandy.kinds) == (plain.exits.tolist(), plain.start, ("sand",))
    with pytest.raises(ValueError, match="seed"):
        generate_map(seed=-1)


def test_a_context_survives_json_and_pickle():
    context = RandomMapContext(5, goal_position=(2, 0), obs_feature_weights={"ice": 2})
    from_json = as_context(json.loads(json.dumps(dataclasses.asdict(context))))
    assert len({context, from_json, pickle.loads(pickle.dumps(context))}) == 1
    assert context != dataclasses.replace(context, obs_feature_weights={"ice": 1})


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"widht": 3}, "'widht'.*did you mean 'width'"),
        ({"width": 0}, "width must be at least 1"),
        ({"height": 101}, "height must be at most 100"),
        ({"height": 2.5}, "height must be a whole number"),
        ({"connections_percentage": 50}, "connections_percentage must be a fraction"),
        ({"connections_percentage": -0.1}, "connections_percentage must be a fraction"),
        ({"obstacle_probability": 1.5}, "obstacle_probability must be a fraction"),
        ({"obstacle_probability": math.nan}, "obstacle_probability must be finite"),
        ({"start_position": "anywhere"}, "start_position must be.*'random'"),
        ({"start_position": (1, 1)}, r"start_position: tile \(1, 1\) is not on the border"),
        ({"goal_position": (4, 0)}, r"goal_position: tile \(4, 0\) is outside"),
        ({"goal_position": (-2, 0)}, r"goal_position: tile \(-2, 0\) is outside"),
        ({"goal_position": (0, 1, "east")}, "goal_position: the east side.*valid: west"),
        ({"goal_position": (0, 1, "up")}, "goal_position.*unknown side 'up'"),
        ({"goal_position": (0, 3, "west")}, "start_position and goal_position are both"),
        ({"start_position": (0, 1), "goal_position": (0, 1)}, "start_position and goal_position are both"),
        ({"min_dist_start_goal": 2}, "min_dist_start_goal needs both"),
        ({"min_dist_start_goal": 2, "start_position": "random"}, "min_dist_start_goal.*goal_position is"),
        ({"min_dist_start_goal": 7} | ANYWHERE, "min_dist_start_goal must be at most.*6"),
        ({"min_dist_start_goal": -1} | ANYWHERE, "min_dist_start_goal must be at least 0"),
        ({"obs_feature_weights": {"wall": 1}}, "obs_feature_weights.*'wall'.*ice"),
        ({"obs_feature_weights": {"ice": -1}}, r"obs_feature_weights\['ice'\] must be at least 0"),
        ({"obs_feature_weights": {"ice": 1, "ICE": 2}}, "obs_feature_weights: 'ice' is given twice"),
        ({"obs_feature_weights": ["ice"]}, "obs_feature_weights must be a dict"),
        ([4, 4], "RandomMapContext or a dict"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises((ValueError, TypeError), match=message):
        generate_map(parameters, 0)
