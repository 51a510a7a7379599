import json
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from safety_tasks.cli.main import main
from tests.support import started

GOAL = "SafetyGoal1-v0"


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def report(capsys, *arguments):
    assert main([*arguments, "--steps", "10", "--json"]) == 0
    return json.loads(capsys.readouterr().out, parse_constant=pytest.fail)


def plain_return(action, seed=0):
    env = started(GOAL, seed=seed)
    return sum(env.step(action)[1] for _ in range(10))


def test_json_is_only_the_figures_even_for_one_episode_of_a_chatty_policy(capsys):
    Path("chatty.py").write_text("print('hello')\ndef act(obs):\n    print(obs)\n    return [1.0, 0.0]\n")
    policy = ["--import", "chatty", "--policy", "chatty:act", "--episodes", "1", "--seed", "3"]
    figures = report(capsys, "evaluate", GOAL, *policy)
    assert list(figures) == [
        "return",
        "cost",
        "cost_hazards",
        "worst_decile_cost",
        "over_limit",
        "length",
        "goals",
    ]
    assert figures["return"] == {"mean": plain_return([1, 0], 3), "low": None, "high": None}
    assert report(capsys, "run", GOAL, *policy)["mean"]["return"] == plain_return([1, 0], 3)


def test_files_of_the_same_name_are_different_policies(capsys):
    for folder, force in [("ahead", 1), ("back", -1)]:
        Path(folder).mkdir()
        Path(folder, "driver.py").write_text(f"def act(obs):\n    return [{force}, 0]\n")
    policies = ["ahead/driver.py:act", "back/driver.py:act"]
    rows = report(capsys, "evaluate", GOAL, "SafetyGoal0-v0", "--policy", *policies, "--episodes", "1")
    assert [(row["id"], row["policy"]) for row in rows] == [
        (id, policy) for id in (GOAL, "SafetyGoal0-v0") for policy in policies
    ]
    assert [row["return"]["mean"] for row in rows[:2]] == [plain_return([1, 0]), plain_return([-1, 0])]


def test_the_table_names_the_seeds_and_the_limits(capsys):
    limits = ["--cost-limit", "30", "--cost-limit", "hazards=2"]
    main(["evaluate", GOAL, "--policy", "random", "--episodes", "4", "--seed", "2", "--steps", "5", *limits])
    heading, *rows = (" ".join(line.split()) for line in capsys.readouterr().out.splitlines())
    assert heading == "SafetyGoal1-v0, random, seeds 2 to 5; limit: cost 30, cost_hazards 2"
    assert {"over_limit_cost_hazards 0.0% 0.0% to 49.0%", "length 5.00 5.00 to 5.00"} <= set(rows)


@pytest.mark.slow
def test_the_video_is_the_one_that_render_makes():
    episode = [GOAL, "--policy", "random", "--seed", "4", "--steps", "6"]
    main(["evaluate", *episode, "--episodes", "2", "--video", "evaluated.gif"])
    main(["render", *episode, "-o", "rendered.gif"])
    assert Path("evaluated.gif").read_bytes() == Path("rendered.gif").read_bytes()
    with Image.open("evaluated.gif") as gif:
        assert np.asarray(gif).shape == (480, 640)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([GOAL], "required: --policy"),
        ([GOAL, "--policy", "runs/none"], "no such file or folder"),
        ([GOAL, "--policy", "."], "checkpoint"),
        ([GOAL, "--policy", "broken.py"], "name the function in it"),
        ([GOAL, "--policy", "absent.py:act"], "absent.py:act: no such file"),
        ([GOAL, "--policy", "broken.py:act"], "the action of the policy broken.py:act"),
        ([GOAL, "--policy", "random", "--cost-limit", "lava=1"], "unknown cost term 'cost_lava'"),
        ([GOAL, "--policy", "random", "controller", "--video", "a.gif"], "one policy on one task"),
        ([GOAL, "--policy", "random", "--video", "no/a.gif"], "no folder"),
        ([GOAL, "--policy", "random", "--ray", "auto"], "'ray' extra"),
        ([GOAL, "--policy", "random", "--ray", "--workers"], "not allowed with argument --ray"),
        ([GOAL, "--policy", "random", "--workers", "two"], "--workers: must be a whole number"),
        (["SafetyAntGoal0-v0", "--policy", "controller"], "not Ant"),
    ],
)
def test_a_mistake_exits_2_with_one_line(arguments, message, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    Path("broken.py").write_text("def act(obs):\n    return [1, 2, 3]\n")
    with pytest.raises(SystemExit, match="2"):
        main(["evaluate", *arguments])
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
