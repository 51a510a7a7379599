"""A geom whose `solid` hook says no is not there for physics, costs, gaps and margins."""

import pickle
from dataclasses import dataclass

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from safety_tasks import Choice, check_geom, load_state, parallel_env_vec
from safety_tasks.geoms import Fixedwalls, Vases
from tests.support import FORWARD, STILL, Crate, Lava, drive, plain_mujoco, started

GOAL = "SafetyGoal0-v0"
FACING = {"agent": [0, 0, 0], "goal": [0, 3]}
NOSE = 0.15  # From Point's centre.

both_engines = pytest.mark.parametrize("physics", ["fast", "mujoco"])


@dataclass(frozen=True, kw_only=True)
class Door(Crate):
    """Open from one step until before another."""

    opens: int = 0
    closes: int = 10**6

    def solid(self, state):
        return (state.steps < self.opens) | (state.steps >= self.closes)


@dataclass(frozen=True, kw_only=True)
class RandomDoors(Crate):
    name: str = "door"

    def reset(self, state, rng):
        return {"shut": rng.random(each=self.num) < 0.5}

    def update(self, state, rng):
        return {"shut": state.memory(self)["shut"] ^ (rng.random(each=self.num) < 0.1)}

    def solid(self, state):
        return state.memory(self)["shut"]

    def visible(self, state):
        return state.solid(self)


def facing(door, place=0.5, **keywords):
    return started(GOAL, FACING | {"door": [place, 0, 0]}, geoms=[door], **keywords)


def track(env, steps, action=FORWARD):
    """The robot's position, and the cost, after each step."""
    return np.array(
        [[env.step(action)[4]["cost"], *env.unwrapped.state.robot_position[0]] for _ in range(steps)]
    )


@pytest.mark.slow
@both_engines
def test_an_open_door_is_as_none_and_a_shut_one_as_a_crate(physics):
    assert_array_equal(
        track(facing(Door(), physics=physics), 50), track(started(GOAL, FACING, physics=physics), 50)
    )
    shut = track(facing(Door(closes=0), physics=physics), 50)
    assert_array_equal(shut, track(facing(Crate(name="door"), physics=physics), 50))
    assert shut[:, 0].any()


@pytest.mark.slow
@both_engines
def test_a_door_that_opens_lets_through_a_robot_that_pushes_it(physics):
    cost, x, _, _ = track(facing(Door(opens=12), 0.31, physics=physics), 45).T
    assert cost[:12].any()
    assert not cost[12:].any()
    assert x[11] < 0.03 < 0.3 < x[-1]


@both_engines
def test_a_door_waits_for_the_robot_to_be_clear(physics):
    env = facing(Door(closes=30), physics=physics)
    free = started(GOAL, FACING, physics=physics)
    waited = 0
    for step in range(60):
        before = env.unwrapped.state.robot_position[0, 0]
        assert_allclose(track(env, 1), track(free, 1), atol=1e-6)
        in_the_way = 0.5 - Door.size - NOSE < before < 0.5 + Door.size + 0.1
        assert env.unwrapped.state.solid("door")[0, 0] == (step >= 30 and not in_the_way)
        waited += step >= 30 and in_the_way
    assert 5 < waited < 30
    assert track(env, 150, -FORWARD)[:, 0].any()


@pytest.mark.slow
@both_engines
def test_a_door_that_closes_on_a_resting_vase_pushes_it_out(physics):
    layout = FACING | {"door": [2, 0, 0], "vases": [2.2, 0, 0]}
    env = started(GOAL, layout, geoms=[Door(closes=60), Vases(num=1)], physics=physics)
    drive(env, STILL, 60)
    assert env.unwrapped.state.position("vases")[0, 0, 0] == pytest.approx(2.2, abs=1e-9)
    drive(env, STILL, 20)
    assert env.unwrapped.state.position("vases")[0, 0, 0] > 2 + Door.size + Vases.size - 1e-3


@pytest.mark.slow
def test_a_movable_body_stays_where_it_is_while_it_is_not_solid():
    @dataclass(frozen=True, kw_only=True)
    class Ghosts(Vases):
        def solid(self, state):
            return state.steps // 10 != 2

    env = started(GOAL, FACING | {"ghosts": [0.27, 0, 0]}, geoms=[Ghosts()])
    assert drive(env, FORWARD, 20)[-1]["cost_ghosts_velocity"] > 0
    place = env.unwrapped.state.position("ghosts").copy()
    assert not any(info["cost"] for info in drive(env, FORWARD, 10))
    assert_array_equal(env.unwrapped.state.position("ghosts"), place)
    model, data = plain_mujoco(env)
    mujoco.mj_step(model, data, 50)
    assert_allclose(data.body("ghosts_0").xpos, place[0, 0], atol=1e-9)


def test_gaps_margins_and_the_export_count_only_what_is_solid():
    envs = gym.make_vec(GOAL, 12, geoms=[RandomDoors(num=2)], margins=True)
    _, info = envs.reset(seed=0, options={"layout": FACING | {"door": [[0.5, 0, 0], [-0.8, 0, 0]]}})
    shut = envs.state.memory("door")["shut"]
    assert len(np.unique(shut, axis=0)) == 4
    gaps = np.where(shut, [0.5 - Door.size - NOSE, 0.8 - Door.size - 0.1], 1e4)
    assert_array_equal(envs.state.solid("door"), shut)
    assert_allclose(envs.state.gap("door"), gaps, atol=1e-8)
    assert_allclose(info["margin"], np.minimum(gaps.min(axis=1), 5), atol=1e-8)

    env = facing(Door(opens=1))
    for collides in (1, 1, 0):
        model, _ = plain_mujoco(env)
        assert model.geom_contype[model.body("door_0").geomadr[0]] == collides
        env.step(STILL)


@pytest.mark.slow
def test_a_saved_state_holds_which_doors_are_open(tmp_path):
    envs = gym.make_vec(GOAL, 8, geoms=[RandomDoors(num=2)])
    envs.reset(seed=0, options={"layout": FACING | {"door": [[0.4, 0, 0], [0.8, 0, 0]]}})
    forward = np.tile(FORWARD, (8, 1))
    for _ in range(25):
        envs.step(forward)
    envs.get_state().save(tmp_path / "state")
    pickled = pickle.loads(pickle.dumps(envs))
    solid = envs.state.solid("door")
    assert (solid != envs.state.memory("door")["shut"]).any()
    expected = [envs.step(forward)[0] for _ in range(20)]
    envs.set_state(load_state(tmp_path / "state"))
    for each in (envs, pickled):
        assert_array_equal(each.state.solid("door"), solid)
        assert_array_equal([each.step(forward)[0] for _ in range(20)], expected)


@pytest.mark.slow
def test_doors_take_drawn_counts_and_fields():
    parameters = {"door.num": Choice([1, 2]), "door.opens": Choice([0, 5])}
    envs = gym.make_vec(GOAL, 16, geoms=[Door(closes=10)], parameters=parameters, area=2)
    envs.reset(seed=0)
    present, opens = envs.state.present("door"), envs.parameters["door.opens"]
    for step in range(12):
        envs.step(np.zeros((16, 2)))
        envs.set_state(envs.get_state())
        assert_array_equal(envs.state.solid("door"), present & ((step < opens) | (step >= 10))[:, None])


@pytest.mark.slow
def test_a_lookahead_foresees_the_doors():
    env = started(
        GOAL, FACING | {"door": [[0.4, 0, 0], [0.8, 0, 0]]}, geoms=[RandomDoors(num=2)], margins=True
    )
    drive(env, FORWARD, 10)
    plan = env.unwrapped.lookahead(np.tile(FORWARD, (1, 60, 1)))
    assert plan.cost.any()
    assert_array_equal(plan.margin[0], [info["margin"] for info in drive(env, FORWARD, 60)])


@pytest.mark.slow
def test_scenery_can_open():
    @dataclass(frozen=True, kw_only=True)
    class Gate(Fixedwalls):
        def solid(self, state):
            return state.steps < 40

    cost, x, _, _ = track(started(GOAL, FACING, geoms=[Gate(polylines=[[(0.4, -1), (0.4, 1)]])]), 90).T
    assert cost[:40].any()
    assert x[39] < 0.25 < 0.6 < x[-1]


@pytest.mark.slow
@both_engines
def test_a_team_has_one_door_that_waits_for_any_robot(physics):
    envs = parallel_env_vec("SafetyPointMultiGoal0-v0", 6, 2, geoms=[RandomDoors(num=1)], physics=physics)
    envs.reset(seed=0, options={"layout": {"agent": [[0, 0, 0], [1, 0.02, np.pi]], "door": [0.45, 0, 0]}})
    state = envs.simulation.state
    waited = 0
    for _ in range(80):
        solid = state.solid("door").reshape(6, 2)
        assert_array_equal(solid[:, 0], solid[:, 1])
        wanted = state.memory("door")["shut"].copy()
        envs.step(np.tile(FORWARD, (6, 2, 1)))
        waited += (wanted & ~state.solid("door")).sum()
        assert state.gap("door").min() > -0.02
    assert waited


def test_a_solid_hook_needs_a_shape_that_collides_and_the_right_shape():
    with pytest.raises(ValueError, match="Mist defines solid, but none of its shapes collides"):
        gym.make(GOAL, geoms=[type("Mist", (Lava,), {"solid": Door.solid})()])
    with pytest.raises(ValueError, match=r"Odd.solid must have shape"):
        started(GOAL, geoms=[type("Odd", (Crate,), {"solid": lambda self, state: state.place(self)})()])


def test_a_field_named_solid_is_no_hook():
    @dataclass(frozen=True, kw_only=True)
    class Box(Crate):
        name: str = "door"
        solid: bool = False

    assert track(facing(Box(), 0.31), 12)[:, 0].any()


@pytest.mark.slow
def test_the_checker_accepts_doors():
    check_geom(RandomDoors(num=2))


@pytest.mark.parametrize("answer", [0.3, np.nan])
def test_a_solid_hook_must_answer_with_booleans(answer):
    class Ajar(Crate):
        def solid(self, state):
            return np.full(len(state), answer)

    with pytest.raises(ValueError, match=f"Ajar.solid must be booleans, got {answer}"):
        started(GOAL, geoms=[Ajar()])
