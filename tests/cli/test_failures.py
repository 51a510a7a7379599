"""How commands end when they cannot finish."""

import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from safety_tasks import get_task
from safety_tasks._util import users_code
from safety_tasks.cli.main import main

CLI = [sys.executable, "-m", "safety_tasks"]
GOAL = "SafetyGoal0-v0"
RENDER = ["render", GOAL, "--camera", "top_down", "--width", "120", "--height", "90", "--steps", "10"]
OWN_CODE = """
from dataclasses import dataclass
from safety_tasks.geoms import Hazards

def bug():
    return int("the bug")

@dataclass(frozen=True, kw_only=True)
class Faulty(Hazards):
    stage: str = "never"

    def __post_init__(self):
        super().__post_init__()
        if self.stage == "made":
            bug()
        if self.stage == "parsed":
            __import__("json").loads("the bug")

    def compute_cost(self, state):
        return bug()

def act(observation):
    return bug()

def leave(observation):
    raise SystemExit(0)
"""
THE_BUG = 'line 6, in bug\n    return int("the bug")'


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("faulty_code.py").write_text(OWN_CODE)
    yield
    sys.modules.pop("faulty_code", None)


def errors_of(capsys, *arguments):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    return capsys.readouterr().err


def errors_with_geom(capsys, fields, *arguments):
    Path("task.yaml").write_text(f"version: 1\nbase: {GOAL}\ngeoms: [{{type: faulty, num: 1, {fields}}}]")
    return errors_of(capsys, "--import", "faulty_code", *arguments, "task.yaml")


@pytest.mark.parametrize("stage", ["made", "played"])
def test_a_bug_in_a_geom_shows_its_line(capsys, stage):
    assert THE_BUG in errors_with_geom(capsys, f"stage: {stage}", "run")


def test_a_bug_that_a_library_reports_shows_the_users_line(capsys):
    assert 'loads("the bug")' in errors_with_geom(capsys, "stage: parsed", "run")


def test_a_closed_stderr_is_no_failure(monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    assert main(["list"]) == 0


def test_a_bad_value_for_a_users_geom_is_one_line(capsys):
    (line,) = errors_with_geom(capsys, "size: -1", "run").splitlines()
    assert "size must be positive" in line


@pytest.mark.parametrize("where", [[], pytest.param(["--workers", "1"], marks=pytest.mark.slow)])
def test_a_bug_in_a_policy_shows_its_line(capsys, where):
    assert THE_BUG in errors_of(capsys, "evaluate", GOAL, "--policy", "faulty_code:act", *where)


@pytest.mark.parametrize(
    "source", ["import faulty_code\nfaulty_code.bug()", "\nimport no_such_module", "\ndef broken(:"]
)
@pytest.mark.parametrize("is_installed", [False, True])
def test_a_module_that_cannot_be_imported_shows_its_line(capsys, source, is_installed, monkeypatch):
    if is_installed:
        monkeypatch.setattr(users_code, "_installed_folders", lambda: ("",))
    Path("failing.py").write_text(source)
    assert 'failing.py", line 2' in errors_of(capsys, "list", "--import", "failing")


def test_a_policy_that_exits_with_0_is_no_success(capsys):
    assert "in leave" in errors_of(capsys, "run", GOAL, "--policy", "faulty_code:leave")


def test_a_name_that_the_output_cannot_encode_is_escaped(monkeypatch):
    get_task(GOAL).save("迷路.yaml")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main(["describe", "迷路.yaml"]) == 0
    assert sys.stdout.buffer.getvalue().startswith(rb"\u8ff7\u8def.yaml")


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [["list"], ["run", GOAL, "--steps", "5"]])
def test_a_closed_pipe_exits_141(arguments):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        assert subprocess.run([*CLI, *arguments], stdout=pipe, stderr=pipe).returncode == 141


@pytest.mark.slow
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_leaves_the_old_video_and_no_scratch(name):
    Path("videos").mkdir()
    Path("videos/out.mp4").write_text("old")
    Path("stop.py").write_text(
        "import signal\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"def act(observation):\n    signal.raise_signal(signal.{name})"
    )
    done = subprocess.run([*CLI, *RENDER, "--policy", "stop:act", "-o", "videos/out.mp4"])
    assert done.returncode == 128 + getattr(signal, name)
    assert [file.read_text() for file in Path("videos").iterdir()] == ["old"]


@pytest.mark.slow
@pytest.mark.parametrize("out", [["out.mp4"], ["out.gif"], ["out.png"], ["out.pdf", "--path"]], ids=str)
def test_a_disk_that_fills_at_the_last_bytes_keeps_the_old_file(out):
    resource = pytest.importorskip("resource")
    Path("media").mkdir()
    os.chdir("media")
    command = [*RENDER, "-o", *out]
    assert main(command) == 0
    whole = Path(out[0]).read_bytes()
    limit = (len(whole) - 20,) * 2
    done = subprocess.run(
        [*CLI, *command],
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit),
    )
    assert done.returncode == 2
    assert [file.read_bytes() for file in Path().iterdir()] == [whole]


@pytest.mark.parametrize("ending", ["exit 1", "echo Error writing trailer >&2"])
def test_an_ffmpeg_that_fails_at_the_end_is_reported(capsys, ending, monkeypatch):
    Path("ffmpeg").write_text(f'#!/bin/sh\nfor last; do :; done\ncat > "$last"\n{ending}\n')
    Path("ffmpeg").chmod(0o755)
    monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", os.path.abspath("ffmpeg"))
    assert "ffmpeg could not write" in errors_of(capsys, *RENDER, "-o", "out.mp4")
    assert not Path("out.mp4").exists()
