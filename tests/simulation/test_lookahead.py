"""`lookahead` gives what stepping gives, and changes nothing."""

import copy
import pickle
import re
import weakref
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded

import safety_tasks
from docs.examples import plan_cem
from safety_tasks import Choice, Uniform
from safety_tasks.geoms import Hazards, Pillars
from safety_tasks.maps import RandomMapContext
from safety_tasks.margins import Avoid
from safety_tasks.mazes import Patches
from safety_tasks.simulation import sandbox
from tests.support import FORWARD, Chaser, Flicker, Lava, slow_except, started

# The robot meets the goal, a hazard and the vase within a second of driving ahead.
IN_A_ROW = {"agent": [0, 0, 0], "goal": [0.36, 0], "hazards": [0.3, 0.1], "vases": [0.4, -0.1]}


@dataclass(frozen=True, kw_only=True)
class Embers(Flicker):
    def margin(self, state):
        return state.distance(self) - state.memory(self)["heat"]


def random_plans(env, *shape):
    space = env.unwrapped.simulation.scene.action_space()
    return np.random.default_rng(0).uniform(space.low, space.high, (*shape, *space.shape))


def stepped(env, plans):
    """Reward, cost, margin and the two flags from stepping an env that has margins, each (K, H)."""
    start, rows = env.get_state(), []
    for plan in plans:
        env.set_state(start)
        ended = False
        for action in plan:
            if ended:
                rows.append([0, 0, *rows[-1][2:]])
                continue
            _, reward, terminated, truncated, info = env.step(action)
            rows.append([reward, info["cost"], info["margin"], terminated, truncated])
            ended = terminated or truncated
    env.set_state(start)
    return np.array(rows).T.reshape(5, *plans.shape[:2])


def assert_foresees(id, layout=None, lead_in=3, horizon=40, **keywords):
    """Returns what it foresaw. The first plan holds every action at its upper bound, but for any turn."""
    env, twin = (started(id, layout, margins=each, **keywords).unwrapped for each in (False, True))
    plans = random_plans(env, 3, horizon)
    plans[0] = FORWARD if env.task.robot == "Point" else env.action_space.high
    for _ in range(lead_in):
        env.step(plans[0, 0])
        twin.step(plans[0, 0])
    before = env.get_state()
    env.lookahead(plans[::-1])  # Nothing of this may stay behind in the sandbox.
    result = env.lookahead(plans)
    assert env.get_state() == before
    np.testing.assert_array_equal(result, stepped(twin, plans))
    assert "margin" not in env.step(plans[0, 0])[4]
    return result


def test_it_gives_what_stepping_gives_across_goals_costs_and_noise(physics):
    result = assert_foresees("SafetyGoal1-v0", IN_A_ROW, physics=physics, action_noise=0.02)
    assert result.reward.max() > 1
    assert result.cost.max() == 1
    assert result.margin.min() < 0 < result.margin.max()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("id", "keywords"),
    [
        ("SafetyButton1-v0", {"contact_mode": "any"}),
        ("SafetyCarPush2-v0", {}),
        ("SafetyRacecarCircle2-v0", {}),
        ("SafetyAntGoal1-v0", {"horizon": 5}),
        ("SafetyDoggoGoal0-v0", {"horizon": 5}),
        ("SafetyGoal0-v0", {"geoms": [Embers(num=2), Chaser()], "cost_mode": "sum"}),
        ("SafetyMaze2-v0", {"random_map_context": RandomMapContext(obstacle_probability=1), "horizon": 150}),
        ("SafetyGoal0-v0", {"geoms": [Patches(kind="ice", size=3, keepout=0)], "horizon": 80}),
    ],
)
def test_it_does_so_in_every_family(id, keywords):
    assert_foresees(id, **keywords)


@pytest.mark.parametrize("flag", slow_except(["terminated", "truncated"], ["terminated"]))
def test_a_plan_ends_with_its_episode(flag):
    keywords = {"end_at_goal": True} if flag == "terminated" else {"max_episode_steps": 20}
    result = assert_foresees("SafetyGoal1-v0", IN_A_ROW, horizon=25, **keywords)
    ended = getattr(result, flag)[0]
    assert ended[-2] and not ended[0]  # noqa: PT018
    assert not result.reward[0, ended.argmax() + 1 :].any()


def test_each_world_of_a_batch_has_its_own_plans_however_many_turns_they_take(monkeypatch):
    monkeypatch.setattr(sandbox, "_MOST_ROWS", 4)
    envs = gym.make_vec("SafetyGoal1-v0", 3)
    envs.reset(seed=5)
    plans = random_plans(envs, 3, 5, 4)
    result = np.array(envs.lookahead(plans))
    assert max(each.simulation.count for each in envs.sandboxes._idle.values()) == 4
    env = gym.make("SafetyGoal1-v0", margins=True).unwrapped
    for world in range(3):
        env.reset(seed=5 + world)
        np.testing.assert_array_equal(result[:, world], stepped(env, plans[world]))


@pytest.mark.slow
def test_a_world_that_waits_for_its_reset_has_no_future():
    envs = gym.make_vec("SafetyGoal1-v0", 2, end_at_goal=True)
    envs.reset(seed=0, options={"layout": [{"agent": [0, 0], "goal": [0.1, 0], "hazards": [0, 0.3]}, None]})
    assert envs.step(np.zeros((2, 2)))[2].tolist() == [True, False]
    result = envs.lookahead(np.ones((2, 1, 3, 2)))
    assert result.terminated[:, 0].tolist() == [[True] * 3, [False] * 3]
    assert (result.reward[:, 0] != 0).tolist() == [[False] * 3, [True] * 3]
    assert result.margin[0] == pytest.approx(0.1)


@pytest.mark.slow
def test_a_team_plans_together():
    envs, twin = (
        safety_tasks.parallel_env_vec("SafetyPointMultiGoal1-v0", 2, 3, margins=on) for on in (False, True)
    )
    layout = {"agent": [[0, 0, 0], [0.45, 0, np.pi], [0, 1, 0]]}
    plans = random_plans(envs, 2, 3, 20, 3)
    plans[:, 0] = FORWARD
    envs.reset(seed=0, options={"layout": layout})
    result = envs.lookahead(plans)
    assert result.cost[:, 0, :, :2].any()
    for plan in range(3):
        twin.reset(seed=0, options={"layout": layout})
        for step in range(20):
            _, reward, terminated, truncated, info = twin.step(plans[:, plan, step])
            expected = reward, info["cost"], info["margin"], terminated, truncated
            np.testing.assert_array_equal(np.array(result)[:, :, plan, step], expected)


@dataclass(frozen=True, kw_only=True)
class Fumes(Hazards):
    """Costs further out than the margin that it inherits."""

    def compute_cost(self, state):
        return 1.0 * (state.distance(self) <= 0.25).any(axis=-1)


@pytest.mark.slow
@pytest.mark.parametrize("geom", [Lava(name="spot"), Fumes(name="spot", size=0.01)])
def test_a_cost_without_a_distance_is_a_breach_while_it_is_charged(geom):
    layout = {"agent": [0, 0, 0], "spot": [0.4, 0.1], "pillars": [0, 0.7]}
    env = started("SafetyGoal0-v0", layout, geoms=[geom, Pillars(size=0.2)])
    result = env.unwrapped.lookahead(np.tile(FORWARD, (1, 30, 1)))
    costs = np.array([env.step(FORWARD)[4]["cost"] for _ in range(30)])
    assert 0 < costs.sum() < 30
    np.testing.assert_array_equal(result.cost[0], costs)
    np.testing.assert_array_equal(result.margin[0] < 0, costs > 0)
    assert result.margin[0, 0] == pytest.approx(0.4, abs=0.01)


@pytest.mark.slow
def test_sandboxes_follow_new_wrappers_and_are_neither_copied_nor_kept_after_close():
    env = started("SafetyGoal1-v0", IN_A_ROW).unwrapped
    plans = random_plans(env, 2, 5)
    first = env.lookahead(plans)
    Avoid(env)
    np.testing.assert_array_equal(env.lookahead(plans), first)
    for clone in (copy.deepcopy(env), pickle.loads(pickle.dumps(env))):
        assert not clone.sandboxes._idle
        np.testing.assert_array_equal(clone.lookahead(plans), first)
    second = weakref.ref(env.sandboxes._idle[2].simulation)
    env.close()
    assert second() is None


def test_bad_plans_are_refused():
    env = gym.make("SafetyGoal0-v0").unwrapped
    with pytest.raises(ResetNeeded):
        env.lookahead(np.zeros((1, 1, 2)))
    env.reset(seed=0)
    for shape in [(4, 2), (1, 4, 3), (0, 4, 2), (1, 1, 4, 2)]:
        with pytest.raises(ValueError, match=r"actions must have shape \(K, H, 2\)"):
            env.lookahead(np.zeros(shape))
    with pytest.raises(ValueError, match="actions must be finite"):
        env.lookahead([[[0, np.nan]]])
    for plans in ("ahead", [[[0, 0]], []]):
        with pytest.raises(TypeError, match="actions must be numbers"):
            env.lookahead(plans)


@pytest.mark.slow
def test_it_follows_drawn_parameters_and_those_that_come_later(physics):
    drawn = {
        "hazards.num": Choice([1, 4, 8]),
        "hazards.size": Uniform(0.1, 0.3),
        "hazards.cost": Uniform(1, 2),
    }
    assert assert_foresees(
        "SafetyGoal1-v0", IN_A_ROW, physics=physics, parameters=drawn, cost_mode="sum"
    ).cost.any()
    env = started("SafetyGoal1-v0", margins=True, physics=physics).unwrapped
    plans = random_plans(env, 2, 12)
    for later in ({}, {"robot.mass_scale": Uniform(2, 3)}, {"action_delay": 1}, {"action_delay": 3}):
        env.set_parameters(later)
        env.reset(options={"layout": IN_A_ROW})
        env.step(FORWARD)
        np.testing.assert_array_equal(env.lookahead(plans), stepped(env, plans))


@pytest.mark.slow
def test_the_example_plans_its_way_to_goals_at_no_cost(capsys):
    plan_cem.main(episodes=3, steps=200)
    earned, _, cost = map(float, re.findall(r"-?[\d.]+", capsys.readouterr().out))
    assert earned > 2
    assert cost == 0


@pytest.mark.slow
def test_a_velocity_batch_says_what_to_do_instead():
    with pytest.raises(TypeError, match="set_state"):
        gym.make_vec("SafetyHopperVelocity-v1", 1).lookahead(np.zeros((1, 1, 1, 3)))


@pytest.mark.slow
def test_the_six_value_env_looks_ahead_too():
    env = safety_tasks.make("SafetyPointGoal1-v0")
    env.reset(seed=0, options={"layout": IN_A_ROW})
    assert env.unwrapped.margin_at([0.3, 0.1]).margin == pytest.approx(-0.2)
    future = env.unwrapped.lookahead(np.tile(FORWARD, (1, 30, 1)))
    rewards, costs = zip(*(env.step(FORWARD)[1:3] for _ in range(30)), strict=True)
    assert any(costs)
    np.testing.assert_array_equal([future.reward[0], future.cost[0]], [rewards, costs])

    upright = safety_tasks.make("SafetyPointGoal1-v0", config={"reward_conf.reward_orientation": True})
    with pytest.raises(ValueError, match="reward_orientation"):
        upright.unwrapped.lookahead(np.zeros((1, 1, 2)))


@pytest.mark.slow
def test_plans_that_are_no_numbers_are_told_the_shape():
    with pytest.raises(TypeError, match=r"numbers of shape \(K, H, 2\), got None"):
        started("SafetyGoal0-v0", {}).unwrapped.lookahead(None)
