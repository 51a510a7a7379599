"""Masks of a user's own: in map files, in kinds of obstacle and in random maps."""

import json
import pickle
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from safety_tasks import FileFormatError, load_state, load_task
from safety_tasks.geoms import Patches
from safety_tasks.maps import TileMap, add_mask, generate_map, load_map, load_masks
from safety_tasks.maps import masks as masks_module
from safety_tasks.maps.tiles import MASK_NAMES
from safety_tasks.obstacles import ice_behavior, obstacle
from tests.support import plain_mujoco, play, started

CELL, MAZE = 0.25, "SafetyMaze1-v0"
ROWS = ["." * 9] * 3 + ["......oo."] * 2 + ["." * 9] * 4
"""Two cells square, in the northern part of a road to the east."""
CELLS = np.array([[cell == "o" for cell in row] for row in ROWS])
ICY = {"obstacle_probability": 1, "obs_feature_weights": {"ice": 1, "sand": 1, "traffic_light": 1}}


@pytest.fixture(autouse=True)
def puddle(monkeypatch):
    monkeypatch.setattr(masks_module, "_known", dict(masks_module._known))
    return add_mask("Small Puddle", "\n".join(ROWS))


def one_tile(mask="small puddle", **more):
    tile = {"exits": [0, 1, 0, 1], "obstacle_type": "ice", "obstacle_mask": mask}
    return {"width": 1, "height": 1, "map": [[tile]], **more}


def masks_by_kind(maps):
    """The names of the masks that each kind has in these maps' files."""
    found = {}
    for tile in (tile for each in maps for row in each.to_dict()["map"] for tile in row):
        if "obstacle_type" in tile:
            found.setdefault(tile["obstacle_type"], set()).add(tile["obstacle_mask"])
    return found


def test_every_form_gives_the_same_mask(puddle, tmp_path):
    assert puddle.name == "small_puddle"
    assert_array_equal(puddle.cells, CELLS)
    assert add_mask("small_puddle", ROWS) == add_mask("small_puddle", CELLS) == puddle
    columns = [[["obstacle"] if cell else [] for cell in column] for column in CELLS.T]
    (tmp_path / "pgtg.json").write_text(json.dumps({"a": columns}))
    (tmp_path / "own.yaml").write_text("b: |\n" + "".join(f"  {row}\n" for row in ROWS))
    assert [load_masks(tmp_path / name)[0].rows for name in ("pgtg.json", "own.yaml")] == [tuple(ROWS)] * 2
    assert generate_map(ICY | {"obstacle_masks": ["a", "b"]}, 0).masks[1].name == "b"


def test_separators_make_no_other_mask(tmp_path):
    whole = add_mask("small-puddle", np.ones((9, 9), bool))
    assert generate_map(ICY | {"obstacle_masks": ["small_puddle"]}, 0).masks == (whole,)
    (tmp_path / "own.json").write_text(json.dumps(one_tile(obstacle_masks={"SmallPuddle": ROWS})))
    assert load_map(tmp_path / "own.json").obstacle_cells["ice"] == 4


def test_a_saved_map_holds_its_masks(tmp_path):
    (tmp_path / "named.json").write_text(json.dumps(one_tile()))
    tile_map = load_map(tmp_path / "named.json")
    assert tile_map.obstacle_cells["ice"] == 4
    assert str(tile_map).splitlines()[3:6] == ["S.....iiG", "S.....iiG", "S.......G"]
    add_mask("small puddle", np.ones((9, 9), bool))
    assert load_map(tile_map.save(tmp_path / "saved")) == pickle.loads(pickle.dumps(tile_map)) == tile_map
    assert load_map(tmp_path / "named.json") != tile_map


def test_a_map_keeps_only_the_masks_that_occur(puddle):
    parts = [[10]], (0, 0, "west"), (0, 0, "east"), ["ice"], [[0]]
    other = add_mask("a", CELLS.T)
    assert TileMap(*parts, [[15]], [other, puddle]) == TileMap(*parts, [[14]], ["small puddle"])
    assert TileMap(*parts, [[14]], ["blob", puddle]) == TileMap(*parts, [[0]])
    assert "obstacle_masks" not in TileMap(*parts, [[0]], [puddle]).to_dict()


@pytest.mark.slow
def test_an_obstacle_acts_and_is_seen_and_drawn_on_the_mask_s_cells():
    @obstacle("tar", act_probability=1, obstacle_weight=0)
    def tar(env, ctx):
        ctx.sum_penalty += 1

    content = one_tile()
    content["map"][0][0]["obstacle_type"] = "tar"
    envs = gym.make_vec(MAZE, 2, map_path=content)
    layouts = [{"agent": [0, y * CELL, 0]} for y in (0.7, -0.7)]
    observations, _ = envs.reset(seed=0, options={"layout": layouts})
    ahead = observations[:, envs.observation_slices["tar_lidar"]][:, 0]
    assert ahead[0] > 0 == ahead[1]
    assert sum(envs.step(np.array([[1.0, 0]] * 2))[4]["cost_tar"] for _ in range(50)).tolist() == [2, 0]

    model, _ = plain_mujoco(started(MAZE, map_path=content))
    boxes = np.hstack([model.geom_pos[:, :2], model.geom_size[:, :2]]) / CELL
    assert [2.5, 0.5, 1, 1] in boxes.round(6).tolist()


def test_masks_change_the_shapes_of_a_seed_s_map_and_nothing_else(puddle):
    usual, own = generate_map(ICY, 3), generate_map(ICY | {"obstacle_masks": [puddle, "blob"]}, 3)
    assert not usual.masks
    assert_array_equal([own.exits, own.kind], [usual.exits, usual.kind])
    found = masks_by_kind([own])
    assert found["ice"] | found["sand"] == {"small_puddle", "blob"}
    assert found["traffic_light"] == masks_by_kind([usual])["traffic_light"]


@pytest.mark.slow
def test_an_instance_goes_before_its_kind_and_that_before_the_context(puddle):
    @obstacle("tar", act_probability=1, obstacle_weight=0, obstacle_masks=[puddle, "top half"])
    def tar(env, ctx):
        return False

    context = {"obstacle_probability": 1, "obs_feature_weights": {"tar": 1, "ice": 1}}
    maps = [generate_map(context, seed) for seed in range(8)]
    assert masks_by_kind(maps) == {"tar": {"small_puddle", "top_half"}, "ice": set(MASK_NAMES[:8])}
    context["obstacle_masks"] = [add_mask("a", CELLS.T)]
    for instances, expected in [([], {"small_puddle", "top_half"}), ([tar(obstacle_masks="blob")], {"blob"})]:
        envs = gym.make_vec(MAZE, 4, random_map_context=context, obstacles=instances)
        envs.reset(seed=0)
        assert masks_by_kind(envs.map) == {"tar": expected, "ice": {"a"}}


def test_task_files_states_and_pickles_need_no_import(tmp_path):
    context = ICY | {"obstacle_masks": ["small puddle", "blob"]}
    icy = ice_behavior(obstacle_masks=[add_mask("a", CELLS.T)])
    env = gym.make(MAZE, random_map_context=context, obstacles=[icy])
    observation, _ = env.reset(seed=0)
    env.unwrapped.task.save(tmp_path / "task.yaml")
    env.unwrapped.get_state().save(tmp_path / "state")
    pickled, tile_map = pickle.dumps(env), env.unwrapped.map
    expected = play(env, observation, 20)

    del masks_module._known["small_puddle"], masks_module._known["a"]
    from_file = type(env.unwrapped)(load_task(tmp_path / "task.yaml"))
    from_file.set_state(load_state(tmp_path / "state"))
    for each in (from_file, pickle.loads(pickled)):
        assert each.unwrapped.map == tile_map
        assert_array_equal(play(each, observation, 20), expected)

    other = ice_behavior(obstacle_masks=[add_mask("a", ~CELLS)])
    add_mask("small puddle", CELLS)
    with pytest.raises(ValueError, match="of another task"):
        started(MAZE, random_map_context=context, obstacles=[other]).unwrapped.set_state(
            from_file.get_state()
        )


@pytest.mark.slow
def test_a_spec_takes_the_masks_that_it_names_to_another_process():
    env = started(MAZE, random_map_context=ICY | {"obstacle_masks": ["small puddle"]})
    script = (
        "import pickle, sys, gymnasium as gym; env = gym.make(pickle.load(sys.stdin.buffer)); "
        "env.reset(seed=0); print(env.unwrapped.map.to_json())"
    )
    run = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(env.spec), capture_output=True)
    assert json.loads(run.stdout or "null") == env.unwrapped.map.to_dict(), run.stderr


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: add_mask("a", ROWS[1:]), "'a' must have 9 rows, got 8"),
        (lambda: add_mask("a", ["x" * 9] * 9), "row 0 of the mask 'a' must be 9 cells, each 'o'"),
        (lambda: add_mask("a", np.full((9, 9), 2)), "must be text, or booleans"),
        (lambda: add_mask("a", np.zeros((9, 9))), "covers no cell"),
        (lambda: add_mask(" ", ROWS), "name must be printable"),
        (lambda: add_mask("Top-Half", ROWS), "the built-in mask 'top_half' has other cells"),
        (lambda: generate_map({"obstacle_masks": []}), "at least one mask"),
        (lambda: generate_map({"obstacle_masks": ["small pudle"]}), "did you mean 'small_puddle'"),
        (lambda: ice_behavior(obstacle_masks=[add_mask("a", CELLS), add_mask("a", ~CELLS)]), "two masks"),
        (lambda: gym.make(MAZE, map_path=one_tile("lake")), r"tile \(0, 0\): unknown obstacle_mask 'lake'"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_faulty_file_of_masks_is_named_and_adds_none(tmp_path):
    (tmp_path / "masks.json").write_text(json.dumps({"a": ROWS, "b": [[["wall"]] * 9] * 9}))
    with pytest.raises(FileFormatError, match=r"masks.json: each cell of the mask 'b'"):
        load_masks(tmp_path / "masks.json")
    assert "a" not in masks_module._known


@pytest.mark.slow
def test_masks_that_nothing_draws_bring_a_warning(puddle):
    with pytest.warns(UserWarning, match="obstacle_masks has no effect"):
        gym.make(MAZE, random_map_context={"obstacle_masks": [puddle]})
    with pytest.warns(UserWarning, match="obstacle_masks has no effect"):
        gym.make("SafetyGoal0-v0", geoms=[Patches(kind=ice_behavior(obstacle_masks=[puddle]))])
