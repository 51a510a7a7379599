"""`bench --alias` counts the steps of each env, and holds the data of just one."""

import itertools

import pytest

from safety_tasks.adapters.drop_in.navigation.mirror import Mirror
from safety_tasks.benchmark import alias
from safety_tasks.cli.main import main


def test_the_figures_with_a_clock_on_which_each_turn_takes_a_second(safety_gymnasium, monkeypatch):
    stepped = []
    monkeypatch.setattr(Mirror, "step", lambda mirror, *_: stepped.append(mirror) or False)
    monkeypatch.setattr(alias, "perf_counter", itertools.count().__next__)
    assert alias.time_alias("SafetyPointGoal0-v0", 60) == {
        "own": 30,
        "alias": 30,
        "data": 30,
        "alias_vs_own": 1,
    }
    assert (len(stepped), len(set(stepped))) == (120, 2)


@pytest.mark.parametrize("id", ["SafetyMaze1-v0", "SafetyHopperVelocity-v1"])
def test_it_is_refused_where_it_does_not_apply(id, capsys):
    with pytest.raises(SystemExit):
        main(["bench", id, "--alias"])
    assert "--alias does not apply" in capsys.readouterr().err
