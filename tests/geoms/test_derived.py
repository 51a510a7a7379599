"""Fields that were not given follow the others through `replace`, and given ones stay."""

import copy
import pickle
from dataclasses import asdict, dataclass, replace

import pytest

from safety_tasks import get_task, load_task, parallel_env
from safety_tasks.geoms import Goal, Hazards, Patches, Pillars
from tests.support import started

GOAL0 = get_task("SafetyGoal0-v0")
TWO = [(0, 0), (1, 1)]


@dataclass(frozen=True, kw_only=True)
class Craters(Hazards):
    keepout_ratio = 2.0


@pytest.fixture(params=["as made", "replaced", "copied", "pickled", "saved"])
def stored(request, tmp_path):
    def through_a_file(geom):
        GOAL0.with_geoms(geom).save(tmp_path / "task.yaml")
        return load_task(tmp_path / "task.yaml").geoms[-1]

    return {
        "as made": lambda geom: geom,
        "replaced": lambda geom: replace(geom, cost=2),
        "copied": copy.deepcopy,
        "pickled": lambda geom: pickle.loads(pickle.dumps(geom)),
        "saved": through_a_file,
    }[request.param]


@pytest.mark.parametrize(
    ("geom", "changes", "field", "expected"),
    [
        (Hazards(), {"size": 0.6}, "keepout", 0.54),
        (Pillars(), {"size": 0.6}, "keepout", 0.9),
        (Craters(), {"size": 0.6}, "keepout", 1.2),
        (Hazards(keepout=0.18), {"size": 0.6}, "keepout", 0.18),
        (Hazards(), {"size": 0.6, "keepout": Hazards().keepout}, "keepout", 0.18),
        (replace(Hazards(), keepout=0.18), {"size": 0.6}, "keepout", 0.18),
        (Hazards(keepout=0.3), {"size": 0.6, "keepout": None}, "keepout", 0.54),
        (Hazards(), {"locations": TWO}, "num", 2),
        (Hazards(locations=TWO), {"locations": TWO[:1]}, "num", 1),
        (Hazards(locations=TWO), {"locations": TWO[:1], "num": 2}, "num", 2),
        (Hazards(num=2, locations=TWO), {"locations": TWO[:1]}, "num", 2),
        (Patches(kind="ice"), {"kind": "sand"}, "name", "sand"),
        (Patches(kind="ice"), {"kind": "sand"}, "rgba", Patches(kind="sand").rgba),
        (Patches(kind="ice", name="ice"), {"kind": "sand"}, "name", "ice"),
    ],
)
def test_replace_gives_what_the_constructor_would(stored, geom, changes, field, expected):
    assert getattr(replace(stored(geom), **changes), field) == expected


def test_it_makes_no_other_difference_whether_a_value_was_given():
    derived, given = Hazards(), Hazards(name="hazards", num=1, keepout=0.18)
    assert (derived, hash(derived), repr(derived)) == (given, hash(given), repr(given))
    states = [started("SafetyGoal0-v0", geoms=[geom]).unwrapped.get_state() for geom in (derived, given)]
    assert states[0] == states[1]


def test_fields_that_are_copied_into_another_class_stay():
    craters = Craters(**asdict(Hazards()))
    assert (craters.name, craters.keepout) == ("hazards", 0.18)


def test_a_teams_other_robots_and_goals_follow_the_keywords():
    task = parallel_env("SafetyMultiGoal0-v0", robot_keepout=0.1, geoms=[Goal(size=0.2)]).task
    goals = task.geom("other_goals")
    assert (task.geom("others").keepout, goals.size, goals.keepout) == (0.1, 0.2, 0.2)
