"""`--parameter`, in the commands that take a task."""

import json

import pytest

from safety_tasks import Uniform, get_task
from safety_tasks.cli.main import main

ID = "SafetyGoal1-v0"
SIZES = {"type": "uniform", "low": 0.1, "high": 0.3}
OPTIONS = ["--parameter", "hazards.num=4", "--parameter", "hazards.size={type: uniform, low: 0.1, high: 0.3}"]


def printed(capsys, *arguments):
    assert main(arguments) == 0
    return capsys.readouterr().out


def test_describe_lists_the_parameters(capsys):
    report = json.loads(printed(capsys, "describe", ID, *OPTIONS, "--json"))
    assert report["parameters"] == {"hazards.num": 4, "hazards.size": SIZES}
    text = printed(capsys, "describe", ID, *OPTIONS)
    assert "hazards.size  Uniform(low=0.1, high=0.3)" in text
    assert "4  0.1 to 0.3" in text


@pytest.mark.slow
@pytest.mark.parametrize("command", [["run"], ["evaluate", "--policy", "controller"]])
def test_the_option_does_what_a_task_file_does(command, capsys, tmp_path):
    file = tmp_path / "task.yaml"
    get_task(ID).replace(parameters={"hazards.num": 4, "hazards.size": Uniform(0.1, 0.3)}).save(file)
    name, *rest = [*command, "--episodes", "8", "--steps", "300", "--json"]
    with_option, from_file, plain = (
        json.loads(printed(capsys, name, *task, *rest)) | {"id": None}
        for task in ([ID, *OPTIONS], [str(file)], [ID])
    )
    assert with_option == from_file != plain


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", ID, "--parameter", "hazards.num"], "must be NAME=VALUE"),
        (["render", ID, "--parameter", "hazards.nom=4"], "hazards.num"),
        (["describe", ID, "--parameter", "hazards.size={type: uniform"], "hazards.size: line"),
        (["describe", ID, "--parameter", "hazards.num=1", "--parameter", "hazards.num=2"], "given twice"),
        (["bench", "SafetyHopperVelocity-v1", "--parameter", "action_delay=1"], "does not apply"),
        (["bench", ID, "--alias", "--parameter", "action_delay=1"], "does not apply"),
    ],
)
def test_a_mistake_in_the_option_is_named(arguments, message, capsys):
    with pytest.raises(SystemExit):
        main(arguments)
    assert message in capsys.readouterr().err
