"""`safety-tasks alias`, and the workers of a program that installs the alias itself."""

import os
import signal
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from safety_tasks.cli.main import main

ROOT = Path(__file__).parents[2]
ALIAS = [sys.executable, "-m", "safety_tasks", "alias", "--"]

WORKERS = """
import multiprocessing, subprocess, sys
from importlib.util import find_spec

def stands_in(*_):
    import safety_gymnasium.tasks
    return safety_gymnasium.tasks.Task.__module__

def run_workers(*arguments):
    for method in ("spawn", "forkserver"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(pool.apply_async(stands_in, arguments).get(timeout=120))
"""


def run(command, folder, *path):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [ROOT, *path]))}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def printed(command, folder, *path):
    done = run(command, folder, *path)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def another_safety_gymnasium(folder):
    (folder / "safety_gymnasium").mkdir(parents=True)
    (folder / "safety_gymnasium" / "__init__.py").write_text("__version__ = 'other'")
    return folder


@pytest.mark.slow
def test_the_command_reaches_workers_and_subprocesses_and_goes_before_other_copies(tmp_path):
    script = """
if __name__ == "__main__":
    assert find_spec("safety_gymnasium") and "safety_tasks" not in sys.modules
    assert sys.argv[1:] == ["--", "--help"]
    run_workers()
    print(stands_in(), flush=True)
    subprocess.run([sys.executable, "-c", "import train; print(train.stands_in())"], check=True)
"""
    (another_safety_gymnasium(tmp_path) / "train.py").write_text(WORKERS + script)
    installed = another_safety_gymnasium(tmp_path / "installed")
    command = [*ALIAS, sys.executable, "train.py", "--", "--help"]
    assert printed(command, tmp_path, installed) == ["safety_tasks.tasks.task"] * 4


@pytest.mark.slow
@pytest.mark.parametrize("folder_of_copy", ["installed", "."])
def test_the_call_reaches_workers_which_can_open_pickles(tmp_path, folder_of_copy):
    script = """
if __name__ == "__main__":
    import safety_tasks
    safety_tasks.adapters.install_as_safety_gymnasium()
    import safety_gymnasium
    run_workers(safety_gymnasium.tasks.GoalLevel1, safety_gymnasium.make("SafetyPointGoal1-v0"))
"""
    (tmp_path / "train.py").write_text(WORKERS + script)
    other = another_safety_gymnasium(tmp_path / folder_of_copy)
    assert printed([sys.executable, "train.py"], tmp_path, other) == ["safety_tasks.tasks.task"] * 2


@pytest.mark.slow
def test_the_users_sitecustomize_and_path_stay(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("OWNER = 'user'")
    command = [sys.executable, "-c", "import sys; print(sys.modules['sitecustomize'].OWNER, sys.path)"]
    output = printed([*ALIAS, *command], tmp_path, tmp_path)
    assert output[0] == "user"
    assert output == printed(command, tmp_path, tmp_path)


@pytest.mark.slow
def test_a_python_without_this_package_keeps_its_own_and_is_told(tmp_path):
    venv.create(tmp_path / "other")
    installed = another_safety_gymnasium(tmp_path / "installed")
    # The checkout must be on the command's path, but not on that of the other Python.
    start = "import os, sys; from safety_tasks.cli.main import main; os.environ['PYTHONPATH'] = sys.argv[1]"
    code = "import safety_gymnasium; print(safety_gymnasium.__version__)"
    other = [tmp_path / "other" / "bin" / "python", "-c", code]
    done = run([sys.executable, "-c", f"{start}; main(sys.argv[2:])", installed, "alias", *other], tmp_path)
    assert done.stdout == "other\n"
    assert "has no safety_tasks, so safety_gymnasium is not aliased" in done.stderr
    assert "Error" not in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "status"),
    [("exit 7", 7), ("kill -TERM $$", -signal.SIGTERM), ("kill -PIPE $$", -signal.SIGPIPE)],
)
def test_the_command_ends_as_its_program_does(tmp_path, code, status):
    assert run([*ALIAS, "sh", "-c", code], tmp_path).returncode == status


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["alias"], "needs a command"),
        (["alias", "--"], "needs a command"),
        (["alias", "--", "no-such-program"], "'no-such-program' is neither on PATH nor an executable file"),
        (["alias", "train.py"], "try: safety-tasks alias -- python train.py"),
        (["--import", "json", "alias", "--", "no-such-program"], "--import does not reach"),
    ],
)
def test_a_mistake_exits_2_with_one_line(capsys, arguments, message):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
