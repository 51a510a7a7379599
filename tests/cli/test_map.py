import json
import subprocess
import sys

import pytest
from PIL import Image

from safety_tasks.cli.main import main
from safety_tasks.maps import TileMap, generate_map, load_map

OWN_KIND = """
from safety_tasks.obstacles import obstacle

@obstacle("Deep Mud", act_probability=0.5)
def mud(env, ctx):
    return False
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def output(capsys, line):
    assert main(["map", *line.split()]) == 0
    text = capsys.readouterr().out
    return json.loads(text) if "--json" in line else text


def test_generate_passes_on_every_parameter(capsys):
    report = output(
        capsys,
        "generate -o maze --seed 7 --width 5 --height 3 --connections 0.8 --start 2,0,north --goal -1 -1 "
        "--obstacle-probability 0.9 --weights ice=2 sand=1 --json",
    )
    context = {"width": 5, "height": 3, "connections_percentage": 0.8, "obstacle_probability": 0.9}
    context |= {"start_position": (2, 0, "north"), "goal_position": (-1, -1)}
    assert load_map("maze.json") == generate_map(context | {"obs_feature_weights": {"ice": 2, "sand": 1}}, 7)
    assert (report["map"], report["start"]) == ("maze.json", [2, 0, "north"])


def test_generate_prints_the_file_without_a_path(capsys):
    context = {"start_position": "random", "goal_position": "random", "min_dist_start_goal": 6}
    printed = output(capsys, "generate --start random --goal random --min-dist 6")
    assert json.loads(printed) == generate_map(context, 0).to_dict()


def test_check_reports_the_figures(capsys):
    report = output(capsys, "check benchmark_2x2 --json")
    assert (report["discoverable_cells"], report["tile_path"]) == (163, [[0, 1], [0, 0], [1, 0]])
    assert "1007 are discoverable" in output(capsys, "check benchmark_5x5")


def test_show_as_text(capsys):
    rows = output(capsys, "show benchmark_2x2").splitlines()[:-1]
    assert sum(cell != "#" for row in rows for cell in row) == 163
    assert (rows[13][0], rows[4][17]) == ("S", "G")


def test_show_as_a_png_needs_no_extra(capsys, monkeypatch):
    TileMap([[10, 10]], (0, 0, "west"), (1, 0, "east"), ["ice"], [[-1, 0]], [[0, 0]]).save("icy")
    with monkeypatch.context() as plain_install:
        for module in ("PIL", "PIL.Image", "matplotlib"):
            plain_install.setitem(sys.modules, module, None)
        assert output(capsys, "show icy -o icy.png --scale 3") == "icy.png\n"
    with Image.open("icy.png") as picture:
        assert picture.size == (54, 27)
        assert picture.getpixel((40, 13)) == (102, 212, 237) != picture.getpixel((13, 13))


@pytest.mark.slow
def test_a_users_kind_is_imported_and_written_by_its_own_name(tmp_path):
    (tmp_path / "mud.py").write_text(OWN_KIND)
    line = "map generate --obstacle-probability 1 --weights deep_mud=1 --import mud.py"
    done = subprocess.run(
        [sys.executable, "-m", "safety_tasks", *line.split()], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["map"][3][0]["obstacle_type"] == "Deep Mud"


@pytest.mark.parametrize("action", ["", "generate", "check", "show"])
def test_help(capsys, action):
    with pytest.raises(SystemExit, match="0"):
        output(capsys, f"{action} --help")
    assert "--import MODULE" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "ACTION"),
        ("check nowhere", "nowhere: no such map file"),
        ("check broken", "broken.json: tile (0, 0)"),
        ("generate --width 101", "width must be at most 100"),
        ("generate --start 1 1", "tile (1, 1) is not on the border"),
        ("generate --start left top", "start_position's x must be a number"),
        ("generate --weights ice", "KIND=WEIGHT"),
        ("generate --weights lava=1", "'lava'"),
        ("generate --weights ice=1 --weights ice=2", "twice"),
        ("generate -o no/folder", "there is no folder"),
        ("show benchmark_2x2 -o map.gif", "must end in .png"),
        ("show benchmark_2x2 -o map.png --scale 9999", "scale must be 1 to"),
        ("show benchmark_2x2 --scale 2", "add --out"),
    ],
)
def test_a_mistake_exits_with_one_line_and_writes_nothing(capsys, tmp_path, line, message):
    (tmp_path / "broken.json").write_text('{"width": 1, "height": 1, "map": [[{}]]}')
    with pytest.raises(SystemExit, match="2"):
        output(capsys, line)
    (error,) = capsys.readouterr().err.splitlines()
    assert message in error
    assert [file.name for file in tmp_path.iterdir()] == ["broken.json"]
