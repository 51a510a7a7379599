import pytest

from safety_tasks import get_task
from safety_tasks.training.settings import Settings, parse_cost_limits, settings_for


def test_limits_are_for_the_whole_cost_or_for_terms():
    assert parse_cost_limits(["10"]) == Settings(cost_limit=10).cost_limit == {"cost": 10}
    expected = {"cost_hazards": 5, "cost_buttons": 0, "cost": 25}
    assert parse_cost_limits(["hazards=5, cost_buttons=0", "25"]) == expected


@pytest.mark.parametrize(
    ("texts", "message"),
    [(["hazards"], "TERM=NUMBER"), (["nan"], "finite"), (["-1"], "at least 0"), (["1", "cost=2"], "twice")],
)
def test_bad_limits_are_named(texts, message):
    with pytest.raises(ValueError, match=message):
        parse_cost_limits(texts)


def test_defaults_suit_the_robot_and_the_length_of_the_run():
    task = get_task("SafetyGoal1-v0")
    assert [settings_for(task, seconds, {}).action_repeat for seconds in (0.02, 0.04, 0.1)] == [4, 2, 1]
    assert settings_for(task, 0.02, {"steps": 640_000}).worlds == 640_000 / 100 / (32 * 4)
    assert settings_for(task, 0.02, {"steps": 640_000, "worlds": 512}).worlds == 512


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"gama": 0.9}, "did you mean 'gamma'"),
        ({"cost_limit": {"hazards": 1, "cost_hazards": 2}}, "cost_hazards is given twice"),
        ({"gamma": 2}, "from 0 to 1"),
        ({"algorithm": "cpo"}, "ppo-lag"),
    ],
)
def test_bad_settings_are_named(given, message):
    with pytest.raises(ValueError, match=message):
        settings_for(get_task("SafetyGoal1-v0"), 0.02, given)
