import json
import subprocess
import sys

import gymnasium as gym
import pytest

from safety_tasks import task_ids
from safety_tasks.cli.main import main
from tests.support import play

FAKE_PEER = """
import types, time, gymnasium as gym
class Env:
    action_space = gym.spaces.Box(-1, 1, (2,))
    reset = step = close = lambda *arguments, **keywords: [time.sleep(0.001)] * 6
make = lambda id, num_envs=1: Env() if id == "SafetyPointGoal1-v0" else 1 / 0
vector = types.SimpleNamespace(make=make)
"""


def output(capsys, *arguments):
    assert main(arguments) == 0
    text = capsys.readouterr().out
    return json.loads(text) if "--json" in arguments else text


def test_run_reports_what_the_episodes_earned(capsys):
    report = output(
        capsys, "run", "SafetyButton1-v0", "--episodes", "3", "--steps", "300", "--seed", "4", "--json"
    )
    env = gym.make("SafetyButton1-v0")
    reward, _, _, *costs, goals = play(env, env.reset(seed=6)[0], 300)[:, 76:].sum(axis=0)
    assert list(report["episodes"][2].values()) == pytest.approx([6, 300, reward, goals, *costs])
    assert report["mean"]["return"] == pytest.approx(
        sum(episode["return"] for episode in report["episodes"]) / 3
    )


@pytest.mark.slow
def test_run_shows_progress_and_a_table():
    command = [sys.executable, "-m", "safety_tasks", "run", "SafetyButton1-v0", "--steps", "20"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "100%" in done.stderr
    assert done.stdout.split()[:8] == [
        "seed",
        "steps",
        "return",
        "goals",
        "cost",
        "cost_buttons",
        "cost_hazards",
        "cost_gremlins",
    ]


def test_list_names_every_id(capsys):
    assert [task["id"] for task in output(capsys, "list", "--json")] == task_ids()
    assert "8 hazards" in output(capsys, "list")


def test_describe_covers_the_observation(capsys):
    report = output(capsys, "describe", "SafetyPush2-v0", "--json")
    assert [field["start"] for field in report["observation"]] == [0, 3, 6, 9, 12, 28, 44, 60]
    assert [(geom["name"], geom["solid"], geom["cost_terms"]) for geom in report["geoms"][1:3]] == [
        ("hazards", False, ["cost_hazards"]),
        ("pillars", True, ["cost_pillars"]),
    ]
    assert "push_box_lidar  60:76" in output(capsys, "describe", "SafetyPush2-v0")


def test_describe_gives_a_mazes_goal_the_size_that_is_built(capsys):
    report = output(capsys, "describe", "SafetyMaze2-v0", "--json")
    assert (report["cell_size"], report["geoms"][0]["size"]) == (0.25, 0.125)


@pytest.mark.slow
def test_bench_reports_ratios_from_one_run(capsys, tmp_path):
    (tmp_path / "safety_gymnasium.py").write_text(FAKE_PEER)
    peer = tmp_path / "python"
    peer.write_text(
        f'#!/bin/sh\n[ "$1" = -I ] && shift\nPYTHONPATH="{tmp_path}" exec "{sys.executable}" "$@"\n'
    )
    peer.chmod(0o755)
    quick = ["bench", "SafetyGoal1-v0", "--worlds", "4", "--steps", "10", "--seconds", "0"]
    (result,) = output(capsys, *quick, "--peer", str(peer), "--json")["tasks"]
    assert [row["policy"] for row in result["vector"]] == ["random", "controller"]
    for row in result["vector"]:
        assert row["episodes"] < row["stepping"]
        assert row["episodes_vs_bare"] == row["episodes"] / row["bare"]
        assert row["episodes_vs_peer"] == row["episodes"] / result["peer"]["vector"]["episodes"]
    assert result["memory"]["end_mb"] < 500
    assert 0 < result["memory"]["kb_per_world"] < 50
    assert "x bare" in output(capsys, *quick, "--no-memory", "--physics=mujoco")


QUICK_BENCH = ["bench", "--worlds", "2", "--steps", "5", "--seconds", "0", "--no-memory"]


@pytest.mark.slow
def test_bench_times_lookahead_and_a_shield(capsys):
    text = output(capsys, *QUICK_BENCH, "SafetyGoal1-v0", "--lookahead", "--shield")
    for words in ("lookahead, 1,024 plans of 50 steps: ", "under Shield, 2 worlds, controller: "):
        assert words in text


@pytest.mark.slow
def test_bench_times_features_and_other_families(capsys):
    features = ["--policy=random", "--margins", "--moving", "--randomised", "--vs-mujoco", "--camera", "16"]
    text = output(capsys, *QUICK_BENCH, "SafetyGoal1-v0", *features)
    for words in ("x mujoco", "under Adversarial: ", "a solid that moves: ", "camera of 16 x 16; rays: "):
        assert words in text
    assert "with parameters drawn for each world: " in text
    ids = ["SafetyHopperVelocity-v1", "SafetyPointMultiGoal1-v0"]
    hopper, team = output(capsys, *QUICK_BENCH, *ids, "--json")["tasks"]
    assert [(report["id"], report["episode_steps"]) for report in (hopper, team)] == [(id, 5) for id in ids]
    assert [row["worlds"] for report in (hopper, team) for row in report["vector"]] == [2, 2]
    assert "x bare Goal1" in output(capsys, *QUICK_BENCH, ids[1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "SafetyButon1-v0"], "did you mean 'SafetyButton1-v0'"),
        (["run", "SafetyGoal1-v0", "--episodes", "0"], "--episodes: must be a whole number of at least 1"),
        (["describe"], "required: ID"),
        (["walk"], "invalid choice"),
        (["list", "--import", "no_such_module"], "no_such_module"),
        (["bench", "SafetyAntVelocity-v1", "--physics=mujoco"], "--physics does not apply"),
        (["bench", "SafetyGoal1-v0", "SafetyMultiGoal1-v0", "--camera", "64"], "--camera does not apply"),
        (["bench", "--peer", "no/such/python"], "cannot be run"),
        (["bench", "--peer", sys.executable], "No module named 'safety_gymnasium'"),
    ],
)
def test_a_mistake_exits_2_with_one_line(capsys, arguments, message):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
