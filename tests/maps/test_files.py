"""Reading and writing map files."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from safety_tasks import FileFormatError
from safety_tasks.maps import TileMap, create_custom_map, generate_map, load_map
from safety_tasks.maps.files import map_from_dict

DATA = Path(__file__).parent / "data"
ABSENT = object()
FIRST, SECOND = ("map", 0, 0), ("map", 0, 1)
# What `document` describes.
SMALL = TileMap(
    [[10, 10], [0, 0]], (0, 0, "west"), (1, 0, "east"), ["ice"], [[0, -1], [-1, -1]], [[0, 0]] * 2
)


def document(changes=None):
    """A small map's content, with the values at some paths replaced."""
    icy = {"exits": [0, 1, 0, 1], "obstacle_type": "ice", "obstacle_mask": "blob"}
    rows = [[icy, {"exits": [False, True, False, True]}], [{"exits": [0] * 4}, {"exits": [0] * 4}]]
    content = {"width": 2, "height": 2, "map": rows, "start": [0, 0, "west"], "goal": [1, 0, "east"]}
    for (*parents, last), value in (changes or {}).items():
        owner = content
        for key in parents:
            owner = owner[key]
        if value is ABSENT:
            del owner[last]
        else:
            owner[last] = value
    return content


def paths_in(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from paths_in(value[key], (*path, key))


def written(folder, content, name="maze.json"):
    (folder / name).write_text(json.dumps(content))
    return folder / name


@pytest.mark.parametrize("subfolder", ["", "generated"])
def test_maps_have_the_figures_that_pgtg_gives_them(recordings, subfolder, tmp_path):
    folder = (recordings / "maps" if (recordings / "maps").is_dir() else DATA) / subfolder
    listed = json.loads((folder / "expected.json").read_text())
    assert len(listed) >= 4
    for name, figures in listed.items():
        tile_map = load_map(folder / name if subfolder else name.removesuffix(".json"))
        figures.pop("generator", None)
        assert len(tile_map.tile_path) == figures.pop("shortest_path_tiles"), name
        assert {key: getattr(tile_map, key) for key in figures} == figures, name
        if (folder / name).exists():
            saved = json.loads(tile_map.save(tmp_path / name).read_text())
            assert saved == {"format_version": 1, **json.loads((folder / name).read_text())}


@pytest.mark.parametrize("kind", ["broken_road", "broken road", " Broken Road ", 65536])
def test_any_spelling_of_a_kind_is_written_as_pgtg_needs_it(kind):
    tile_map = map_from_dict(document({(*FIRST, "obstacle_type"): kind}))
    assert tile_map.obstacle_cells == {"ice": 0, "sand": 0, "broken_road": 15, "traffic_light": 0}
    assert tile_map.to_dict()["map"][0][0]["obstacle_type"] == "broken_road"


def test_a_file_without_ends_runs_from_the_bottom_left_to_the_top_right():
    content = load_map("benchmark_3x3").to_dict()
    del content["start"], content["goal"]
    tile_map = map_from_dict(content)
    assert (tile_map.start, tile_map.goal) == ((0, 2, "west"), (2, 0, "east"))


@pytest.mark.filterwarnings("error")
def test_unknown_keys_and_a_mask_without_a_kind_are_ignored():
    extras = {("author",): "me", (*SECOND, "obstacle_type"): None, (*SECOND, "obstacle_mask"): 7}
    assert map_from_dict(document(extras | {("map", 1, 0, "obstacle_mask"): "blob"})) == SMALL


def test_a_misspelt_optional_key_brings_a_warning():
    with pytest.warns(UserWarning, match="'obstacle_typ'.*did you mean 'obstacle_type'"):
        assert map_from_dict(document({(*SECOND, "obstacle_typ"): "sand"})) == SMALL


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("name", ["maze.json", "Maze.JSON", "maze", "maze.json.txt"])
def test_files_as_editors_save_them(tmp_path, encoding, name):
    text = json.dumps(document({("author",): "Zoë"}), indent="\t", ensure_ascii=False)
    (tmp_path / name).write_bytes(f"{text}\n\n".replace("\n", "\r\n").encode(encoding))
    assert load_map(tmp_path / name) == SMALL


def test_the_suffix_is_optional_and_the_home_folder_is_expanded(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "maze.v2").write_text("something else")
    assert SMALL.save("~/maze.v2") == tmp_path / "maze.v2.json"
    assert SMALL.save("~/loud.JSON") == tmp_path / "loud.JSON"
    assert {load_map(path) for path in ("~/maze.v2", tmp_path / "maze.v2", "~/loud")} == {SMALL}


def test_a_bare_benchmark_name_is_never_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SMALL.save("benchmark_2x2")
    assert load_map("benchmark_2x2").discoverable_cells == 163
    assert load_map("benchmark_2x2.json") == SMALL
    assert load_map("Benchmark_3x3.json").discoverable_cells == 353


def test_what_is_no_map_file(tmp_path):
    for error in (FileNotFoundError, ValueError):
        with pytest.raises(error, match=r"benchmark_6x6: no such map file.*benchmark_5x5"):
            load_map("benchmark_6x6")
    with pytest.raises(ValueError, match="a folder"):
        load_map(tmp_path)
    with pytest.raises(ValueError, match="must name a file"):
        SMALL.save(f"{tmp_path}/")
    with pytest.raises(TypeError, match="name or path"):
        load_map(3)


def test_create_custom_map_returns_what_it_saves(tmp_path):
    content = create_custom_map(tmp_path / "own", obstacle_probability=1)
    assert json.loads((tmp_path / "own.json").read_text()) == content
    assert map_from_dict(content) == generate_map({"width": 3, "height": 3, "obstacle_probability": 1}, 42)
    with pytest.raises(ValueError, match="did you mean 'obstacle_probability'"):
        create_custom_map(tmp_path / "other", obstacle_probabilty=1)
    assert [file.name for file in tmp_path.iterdir()] == ["own.json"]


def test_an_exit_without_a_partner_is_a_dead_end_and_is_saved_as_it_was(tmp_path):
    content = document({(*SECOND, "exits"): [0, 1, 1, 1], ("map", 1, 1, "exits"): [0, 0, 1, 0]})
    tile_map = load_map(written(tmp_path, content))
    assert tile_map.tile_path == [[0, 0], [1, 0]]
    assert (tile_map.discoverable_cells, tile_map.road_cells) == (27 + 38, 27 + 38 + 18)
    assert json.loads(tile_map.save_map(tmp_path / "again").read_text()) == {"format_version": 1, **content}


DEFECTS = [
    ({(*FIRST, "obstacle_type"): "lava"}, r"tile \(0, 0\).*lava.*ice"),
    ({(*FIRST, "obstacle_type"): 3}, r"tile \(0, 0\).*3"),
    ({(*FIRST, "obstacle_type"): ["ice"]}, r"tile \(0, 0\)"),
    ({(*FIRST, "obstacle_mask"): ABSENT}, r"tile \(0, 0\).*needs an obstacle_mask.*small_blob"),
    ({(*FIRST, "obstacle_mask"): "ring"}, r"tile \(0, 0\).*'ring'.*small_blob"),
    ({("width",): ABSENT}, "'width' is missing"),
    ({("map",): ABSENT}, "'map' is missing"),
    ({(*SECOND, "exits"): ABSENT}, r"tile \(1, 0\).*'exits' is missing"),
    ({(*SECOND, "exits"): [0, 2, 0, 1]}, r"tile \(1, 0\): exits must be"),
    ({(*SECOND, "exits"): [0, "1", 0, 1]}, r"tile \(1, 0\): exits must be"),
    ({(*SECOND, "exits"): [0, 1, 0]}, r"tile \(1, 0\): exits must be"),
    ({SECOND: None}, r"tile \(1, 0\) must be a dict"),
    ({("width",): 3}, r"width is 3.*tile \(2, 0\) is missing"),
    ({("width",): 1}, r"width is 1.*tile \(1, 0\) is extra"),
    ({("height",): 3}, "height is 3.*is 2"),
    ({("height",): 0}, "height must be at least 1"),
    ({("width",): 10**9}, "width must be at most 100"),
    ({("start",): [0, 0]}, r"start must be \[x, y, side\]"),
    ({("start",): [0, 0, "left"]}, r"start: tile \(0, 0\): unknown side 'left'.*west"),
    ({("start",): [0, -1, "west"]}, r"start: tile \(0, -1\) is outside"),
    ({("goal",): [2, 0, "east"]}, r"goal: tile \(2, 0\) is outside"),
    ({("start",): [0, 0, "north"]}, r"start: tile \(0, 0\) has no north exit"),
    ({("goal",): [1, 0, "north"]}, r"goal: tile \(1, 0\) has no north exit"),
    ({("goal",): [0, 0, "west"]}, r"start and goal are both the west side of tile \(0, 0\)"),
    ({("start",): [0, 0, "east"]}, r"start: the east side of tile \(0, 0\) does not face the border"),
    (
        {(*FIRST, "exits", 1): 0},
        r"no route.*tile \(1, 0\) has an exit to the west, but tile \(0, 0\) has none",
    ),
    (
        {(*SECOND, "exits", 3): 0},
        r"no route.*tile \(0, 0\) has an exit to the east, but tile \(1, 0\) has none",
    ),
    ({(*FIRST, "exits", 1): 0, (*SECOND, "exits", 3): 0}, r"no route.*tile \(0, 0\).*tile \(1, 0\)"),
    ({("format_version",): 2, ("map",): ABSENT}, "format_version is 2.*upgrade"),
]


@pytest.mark.parametrize(("changes", "message"), DEFECTS)
def test_a_defect_is_named_with_its_file(tmp_path, changes, message):
    file = written(tmp_path, document(changes))
    with pytest.raises(FileFormatError, match=f"^{re.escape(str(file))}: .*{message}"):
        load_map(file)


def test_a_boolean_kind_is_a_type_error(tmp_path):
    with pytest.raises(TypeError, match=r"maze.json: tile \(0, 0\)"):
        load_map(written(tmp_path, document({(*FIRST, "obstacle_type"): True})))


def test_the_largest_map_loads_and_a_larger_one_does_not(tmp_path):
    largest = generate_map({"width": 100, "height": 100, "obstacle_probability": 1}, 0)
    (tmp_path / "largest.json").write_text(json.dumps(largest.to_dict(), indent=4))
    assert load_map(tmp_path / "largest") == largest
    for size in (101, 200, 500):
        rows = ",".join(["[" + ",".join(['{"exits": [1, 1, 1, 1]}'] * size) + "]"] * size)
        (tmp_path / "big.json").write_text(f'{{"width": {size}, "height": {size}, "map": [{rows}]}}')
        with pytest.raises(FileFormatError, match="must be at most 100"):
            load_map(tmp_path / "big")


def assert_sound_or_refused(file):
    try:
        tile_map = load_map(file)
    except FileFormatError as error:
        message = str(error)
    else:
        assert map_from_dict(tile_map.to_dict()) == tile_map
        return
    assert message.startswith(str(file))
    assert "\n" not in message


WORDS = st.sampled_from(["north", "east", "ice", "blob", "exits"]) | st.text("a\n\0é ", max_size=3)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 3) | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=5,
)


@settings(max_examples=150)
@given(path=st.sampled_from(list(paths_in(document()))), value=st.just(ABSENT) | VALUES)
def test_any_value_anywhere_gives_a_sound_map_or_one_line(tmp_path, path, value):
    assert_sound_or_refused(written(tmp_path, document({path: value})))


@pytest.mark.filterwarnings("ignore:.*did you mean")
@settings(max_examples=150)
@given(at=st.integers(0, 270), cut=st.integers(0, 5), junk=st.binary(max_size=4), suffix=st.booleans())
def test_damaged_bytes_give_a_sound_map_or_one_line(tmp_path, at, cut, junk, suffix):
    data, file = json.dumps(document()).encode(), tmp_path / ("maze.json" if suffix else "other")
    file.write_bytes(data[:at] + junk + data[at + cut :])
    assert_sound_or_refused(file)
