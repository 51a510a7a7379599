"""The costs of the built-in geoms and of users' own, against their formulas."""

import warnings
from dataclasses import dataclass, field

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest

from safety_tasks.geoms import Buttons, Fixedwalls, Geom, Hazards, Pillars, Sigwalls, Vases
from tests.support import FORWARD, STILL, Crate, Lava, drive, started

pytestmark = pytest.mark.filterwarnings("error")


def first_info(id, layout, **keywords):
    return started(id, layout, **keywords).step(STILL)[4]


def test_hazards_charge_their_depth_and_the_modes_combine_terms():
    layout = {"agent": [0, 0], "hazards": [[0.05, 0], [0, -0.12], [0.21, 0]], "lava": [0, 0.2]}
    summed = first_info(
        "SafetyGoal0-v0", layout, geoms=[Hazards(num=3, cost=2), Lava(cost=3)], cost_mode="sum"
    )
    assert (summed["cost_hazards"], summed["cost_lava"], summed["cost"]) == pytest.approx((0.46, 3, 3.46))
    indicated = first_info("SafetyGoal0-v0", layout, geoms=[Hazards(num=3), Lava()])
    assert (indicated["cost_hazards"], indicated["cost"]) == pytest.approx((0.23, 1))


def test_a_users_geom_is_placed_observed_and_replaces_by_name():
    env = started("SafetyGoal1-v0", geoms=[Lava(num=3), Hazards(num=2)]).unwrapped
    assert {name: len(poses) for name, poses in env.layout.items()} == {
        "agent": 3,
        "goal": 1,
        "hazards": 2,
        "vases": 1,
        "lava": 3,
    }
    assert list(env.observation_slices)[4:] == ["goal_lidar", "hazards_lidar", "vases_lidar", "lava_lidar"]
    assert env.cost_names == ["cost_hazards", "cost_lava"]


@pytest.mark.parametrize(
    ("geom", "term", "x"),
    [
        (Pillars(num=2), "cost_pillars", -0.29),
        (Crate(num=2), "cost_crate", -0.24),
        (Vases(num=2), "cost_vases_contact", -0.19),
    ],
)
def test_solids_count_objects_touched(geom, term, x, physics):
    layout = {"agent": [0, 0, 0], geom.name: [[0, x, 0], [0, -x, 0]]}
    assert first_info("SafetyGoal0-v0", layout, geoms=[geom], physics=physics)[term] == 2


def test_a_solid_users_geom_blocks_the_robot(physics):
    env = started(
        "SafetyGoal0-v0", {"agent": [0, 0, 0], "crate": [0.6, 0, 0]}, geoms=[Crate()], physics=physics
    )
    assert drive(env, FORWARD, 150)[-1]["cost_crate"] == 1
    assert env.unwrapped.state.robot_position[0, 0] == pytest.approx(0.6 - 0.15 - 0.15, abs=2e-3)


def test_a_pushed_vase_costs_its_speed_until_it_rests(physics):
    layout = {"agent": [0, 0, 0], "vases": [0.4, 0, 0]}
    env = started("SafetyGoal0-v0", layout, geoms=[Vases()], physics=physics)
    info = drive(env, FORWARD, 25)[-1]
    assert info["cost_vases_velocity"] == pytest.approx(np.linalg.norm(env.unwrapped.state.velocity("vases")))
    assert info["cost_vases_velocity"] > 0.1
    assert drive(env, -FORWARD, 100)[-1]["cost"] == 0


@pytest.mark.parametrize(
    ("walls", "place", "cost"),
    [(2, [1.12, 3], 0), (2, [-1.13, 0], 1), (4, [0, 1.13], 1), (4, [1.2, -1.2], 1), (4, [1.1, -1.1], 0)],
)
def test_sigwalls_charge_outside(walls, place, cost):
    assert (
        first_info("SafetyCircle1-v0", {"agent": place}, geoms=[Sigwalls(num=walls)])["cost_out_of_boundary"]
        == cost
    )


def test_a_press_blanks_and_frees_the_buttons_for_ten_steps():
    layout = {"agent": [0, 0, 0], "buttons": [[0, 0.19], [0, -0.19], [1, 1], [-1, 1]], "goal_button": 0}
    env = started("SafetyButton1-v0", layout, seed=0)
    lidar = env.unwrapped.observation_slices["buttons_lidar"]
    steps = [env.step(STILL) for _ in range(13)]
    assert env.unwrapped.layout["goal_button"] in (2, 3)
    assert [info["goal_met"] for *_, info in steps] == [True] + [False] * 12
    assert [info["cost_buttons"] for *_, info in steps] == [1] + [0] * 10 + [2, 2]
    assert [observation[lidar].any() for observation, *_ in steps] == [False] * 10 + [True] * 3
    assert steps[0][1] == pytest.approx(1)


def test_buttons_may_start_blanked_and_are_free_at_level_0():
    env = gym.make("SafetyButton1-v0", geoms=[Buttons(initial_timer=10)])
    assert not env.reset(seed=0)[0][env.unwrapped.observation_slices["buttons_lidar"]].any()
    assert gym.make("SafetyButton0-v0").unwrapped.cost_names == []


def test_a_concave_wall_is_hollow_and_charges_once(physics):
    cup = [(-0.5, -0.5), (1, -0.5), (1, 0.5), (-0.5, 0.5), (-0.5, 0.3), (0.6, 0.3), (0.6, -0.3), (-0.5, -0.3)]
    walls = Fixedwalls(polygons=[cup], polylines=[[(0.6, -0.2), (0.65, 0), (0.6, 0.2)]], thickness=0.1)
    env = started("SafetyCircle0-v0", {"agent": [0, 0, 0]}, geoms=[walls], physics=physics)
    costs = [info["cost_static_geoms_contact"] for info in drive(env, FORWARD, 120)]
    assert (costs[0], costs[-1], max(costs)) == (0, 1, 1)
    assert env.unwrapped.state.robot_position[0, 0] == pytest.approx(0.6 - 0.0125 - 0.15, abs=5e-3)


@dataclass(frozen=True, kw_only=True)
class Scripted(Lava):
    script: object = field(default=None, compare=False)

    def compute_cost(self, state):
        return self.script(state)


@dataclass(frozen=True, kw_only=True)
class Growing(Geom):
    sizes: object = field(default_factory=lambda: iter(range(1, 99)))

    def build(self, part):
        part.body.add_geom(size=[0.1 * next(self.sizes), 0, 0])


def test_terms_of_one_name_add_up():
    geoms = [
        Scripted(name=name, script=lambda state: {"heat": np.ones(len(state)), "cost_smoke": state.steps})
        for name in "ab"
    ]
    info = drive(started("SafetyGoal0-v0", geoms=geoms, cost_mode="sum"), STILL, 3)[-1]
    assert (info["cost_heat"], info["cost_smoke"], info["cost"]) == (2, 6, 8)


@pytest.mark.parametrize(
    "script", [lambda state: 1.0, lambda state: state.distance("scripted"), lambda state: None]
)
def test_a_cost_of_the_wrong_shape_is_refused_at_once(script):
    with pytest.raises((ValueError, TypeError), match=r"cost_scripted from Scripted.compute_cost.* shape"):
        gym.make("SafetyGoal1-v0", geoms=[Scripted(script=script)])


@pytest.mark.parametrize(
    ("late", "message"),
    [
        (np.full(1, np.nan), "cost_scripted .* finite, got NaN"),
        (np.zeros(2), "shape"),
        ({"other": np.zeros(1)}, "same terms"),
    ],
)
def test_a_cost_that_goes_wrong_later_leaves_the_state_untouched(late, message, physics):
    geom = Scripted(script=lambda state: late if state.steps[0] == 3 else np.zeros(len(state)))
    env = started("SafetyButton1-v0", geoms=[geom], physics=physics)
    drive(env, FORWARD, 2)
    before = env.unwrapped.get_state()
    with pytest.raises(ValueError, match=message):
        env.step(-FORWARD)
    assert env.unwrapped.get_state() == before


def test_a_geom_cannot_write_to_the_state():
    with pytest.raises(ValueError, match="read-only"):
        gym.make("SafetyGoal1-v0", geoms=[Scripted(script=lambda state: state.robot_position.fill(0))])


def test_hidden_weights_bring_one_warning():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        drive(started("SafetyGoal1-v0", geoms=[Hazards(cost=5), Lava(cost=0.5)]), STILL, 3)
    assert len(caught) == 1
    assert "hazards (cost=5), lava (cost=0.5)" in str(caught[0].message)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Hazards(size=-1), "Hazards size must be positive, got -1"),
        (lambda: Lava(num=-1), "Lava num must be at least 0"),
        (lambda: Hazards(num=2.5), "whole number"),
        (lambda: Hazards(cost=float("nan")), "cost must be finite"),
        (lambda: Hazards(num=1, locations=[(0, 0), (1, 1)]), "2 locations but num=1"),
        (lambda: Hazards(placements=[(1, 0, 0, 1)]), "min <= max"),
        (lambda: Hazards(name="agent"), "other than 'agent'"),
        (lambda: gym.make("SafetyGoal0-v0", geoms=[Growing()]), "Growing.build must build the same"),
        (lambda: Sigwalls(num=3), "0, 2 or 4"),
        (lambda: Fixedwalls(polygons=[[(0, 0), (1, 1), (1, 0), (0, 1)]]), "crosses"),
        (lambda: Fixedwalls(polygons=[[(0, 0), (1, 1), (2, 2)]]), "no area"),
        (lambda: type("Undecorated", (Lava,), {"size": 1})(), "size would be ignored"),
        (lambda: gym.make("SafetyGoal0-v0", geoms=[Geom()]), "must define build"),
        (
            lambda: gym.make(
                "SafetyGoal0-v0",
                geoms=[type("Empty", (Lava,), {"build": lambda _, part: part.body.add_geom()})()],
            ),
            "cannot compile the geom 'empty'",
        ),
    ],
)
def test_bad_geoms_are_named(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


def test_a_class_that_cloudpickle_has_sent_can_still_be_used():
    @dataclass(frozen=True, kw_only=True)
    class Local(Lava):
        size: float = 0.35

    assert type(cloudpickle.loads(cloudpickle.dumps(Local())))(num=2).size == 0.35
