"""Margins that the user gives as functions of the observation."""

import copy
import functools
import pickle

import gymnasium as gym
import numpy as np
import pytest

import safety_tasks
from safety_tasks.margins import Avoid, MarginContractError, ReachAvoid, check_margin_contract
from tests.cmdp.toys import MODES, assert_worlds_are_singles, listed, product
from tests.support import FORWARD, slow_except

CART_POLE = "CartPole-v1"
KEYS = ["margin", "l_x"]


def upright(obs):
    return 0.1 - abs(obs[2])


def moved(obs):
    return obs[0] - 0.06


def reach_avoid(env, **keywords):
    return ReachAvoid(env, margin=upright, target=moved, **keywords)


@pytest.mark.parametrize("end_at_goal", [True, False])
def test_the_functions_give_the_reward_the_target_and_the_ending(end_at_goal):
    env, plain = reach_avoid(gym.make(CART_POLE), end_at_goal=end_at_goal), gym.make(CART_POLE)
    endings = set()
    for seed in range(12):
        start, _ = plain.reset(seed=seed)
        assert env.reset(seed=seed)[1]["l_x"] == moved(start)
        terminated = False
        while not terminated:
            observation, g, terminated, _, info = env.step(1)
            np.testing.assert_array_equal(observation, plain.step(1)[0])
            assert (g, info["l_x"]) == (upright(observation), moved(observation))
            assert terminated is bool(g < 0 or (end_at_goal and info["l_x"] >= 0))
        endings.add(g < 0)
    assert endings == {True, not end_at_goal}


@pytest.mark.parametrize(
    ("mode", "kind"),
    product(MODES, ["sync", "async"], quick=[(mode, "sync") for mode in MODES]),
)
def test_a_world_of_a_list_is_the_single_env(mode, kind):
    make = functools.partial(gym.make, CART_POLE, max_episode_steps=7)
    envs = reach_avoid(listed(make, 4, mode, kind))  # As many worlds as an observation has numbers.
    steps = assert_worlds_are_singles(envs, reach_avoid(make()), 1, 30, KEYS)
    assert {(terminated, truncated) for _, _, terminated, truncated, _ in steps} == {
        (False, False),
        (True, False),
        (False, True),
    }


def test_gymnasiums_own_batch_of_cart_poles_resets_just_the_breached():
    envs = Avoid(gym.make_vec(CART_POLE, 8), margin=upright)
    before, ended, breaches = envs.reset(seed=0)[0], np.zeros(8, bool), 0
    for _ in range(30):
        observations, g, terminated, _, _ = envs.step(np.ones(8, int))
        assert (abs(observations[ended]) <= 0.05).all()
        assert (observations[~ended, 1] > before[~ended, 1] + 0.1).all()
        np.testing.assert_array_equal(g, np.where(ended, 0, upright(observations.T)))
        np.testing.assert_array_equal(terminated, g < 0)
        before, ended, breaches = observations, terminated, breaches + terminated.sum()
    assert breaches > 16


@pytest.mark.parametrize("kind", slow_except(["single", "native", *MODES], ["single", "same_step"]))
def test_classic_control_keeps_the_contract(kind):
    def make():
        if kind == "single":
            return gym.make(CART_POLE)
        if kind == "native":
            return gym.make_vec(CART_POLE, 10)
        return listed(lambda: gym.make(CART_POLE), 10, kind)

    report = check_margin_contract(reach_avoid(make()), steps=60)
    assert report.breaches > 0
    assert report.has_target
    assert not check_margin_contract(Avoid(make(), margin=upright), steps=60).has_target
    with pytest.raises(MarginContractError, match="resets were unsafe"):
        check_margin_contract(Avoid(make(), margin=lambda obs: obs[2]), steps=2)


@pytest.mark.parametrize("count", [None, 1, 4, 5])
@pytest.mark.parametrize(
    ("margin", "batched"),
    [
        (lambda obs: 1 - abs(obs[0]), None),
        (lambda obs: 1 - abs(obs[..., 0]), None),
        (lambda obs: 1 - abs(obs[..., 0]), True),
        (lambda obs: 1 - abs(obs[:, 0]), None),
        (lambda obs: 1 - np.abs(obs[..., :1]).max(), None),
        (lambda obs: min(1 - obs[0], 1 + obs[0]), None),
    ],
)
def test_what_users_write_works(margin, batched, count):
    env = gym.make(CART_POLE) if count is None else gym.make_vec(CART_POLE, count)
    env = Avoid(env, margin=margin, batched=batched)
    env.reset(seed=0)
    observation, g, *_ = env.step(env.action_space.sample())
    np.testing.assert_array_equal(g, 1 - abs(observation[..., 0]))


@pytest.mark.parametrize(
    ("margin", "batched", "error", "message"),
    [
        (lambda obs: 1 - abs(obs[0]), True, ValueError, r"batch of 5 must have shape \(5,\)"),
        (lambda obs: 1 - np.abs(obs).max(), True, ValueError, r"batch of 4 must have shape \(4,\)"),
        (lambda obs: obs, None, ValueError, r"for one observation must have shape \(\)"),
        (lambda obs: obs[0] < 1, None, TypeError, "signed distance"),
        (lambda obs: np.nan, None, ValueError, "must be finite"),
        (0.5, None, TypeError, "must be a function"),
        (None, None, TypeError, "needs a function margin="),
        (None, True, ValueError, "none was given"),
    ],
)
def test_what_cannot_work_is_refused(margin, batched, error, message):
    with pytest.raises(error, match=message):
        Avoid(gym.make_vec(CART_POLE, 4), margin=margin, batched=batched).reset(seed=0)


def slowly(obs):
    return 0.2 - obs["velocimeter"][0]


def under_way(obs):
    return obs["velocimeter"][0] - 0.15


@pytest.mark.parametrize(
    ("mode", "given"),
    product(MODES, ["both", "margin", "target"], quick=[("same_step", "margin")]),
)
def test_a_function_takes_the_place_of_a_built_in_margin(mode, given):
    functions = {"margin": slowly, "target": under_way}
    functions = {name: function for name, function in functions.items() if given in (name, "both")}
    keywords = {"flatten": False, "layout": {"agent": [0, 0, 0], "hazards": [[0.202, 0]]}}
    envs = ReachAvoid(gym.make_vec("SafetyGoal1-v0", 2, autoreset_mode=mode, **keywords), **functions)
    env = ReachAvoid(gym.make("SafetyGoal1-v0", **keywords), **functions)
    steps = assert_worlds_are_singles(envs, env, FORWARD, 14, [*KEYS, "cost", "goal_met"])
    assert any(step[2] for step in steps)
    for observation, g, terminated, _, info in steps:
        assert g == slowly(observation) if "margin" in functions else (g < 0) == (info["cost"] > 0)
        assert info["l_x"] == under_way(observation) if "target" in functions else info["l_x"] < 0
        assert terminated == (g < 0 or info["l_x"] >= 0)
    assert "margin" not in functions or any(step[4]["cost"] and not step[2] for step in steps)


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_a_velocity_batch(mode):
    def wrap(env):
        return ReachAvoid(env, margin=lambda obs: 0.5 - abs(obs[1]), target=lambda obs: obs[0] - 1)

    envs = wrap(gym.make_vec("SafetySwimmerVelocity-v1", 2, autoreset_mode=mode))
    steps = assert_worlds_are_singles(envs, wrap(gym.make("SafetySwimmerVelocity-v1")), np.ones(2), 20, KEYS)
    assert any(step[2] for step in steps)


@pytest.mark.slow
@pytest.mark.parametrize("batched", [False, True])
def test_each_agent_of_a_team_has_its_own_margin(batched):
    def margin(obs):
        return 0.2 - obs["velocimeter"][..., 0]

    teams = safety_tasks.parallel_env_vec(
        "SafetyPointMultiGoal0-v0", 3, flatten=False, autoreset_mode="same_step"
    )
    envs = Avoid(teams, margin=margin, batched=batched)
    envs.reset(seed=0)
    info = {}
    while "final_obs" not in info:
        _, g, terminated, _, info = envs.step(np.tile(FORWARD, (3, 2, 1)))
    assert terminated.all()
    np.testing.assert_array_equal(g, [margin(final) for final in info["final_obs"]])
    np.testing.assert_array_equal(g, info["final_info"]["margin"])


def test_lambdas_survive_copying_and_the_spec():
    env = ReachAvoid(gym.make(CART_POLE), False, margin=lambda obs: obs[2] + 1, target=lambda obs: obs[0])
    twins = copy.deepcopy(env), pickle.loads(pickle.dumps(env)), gym.make(env.spec)
    for twin in twins:
        np.testing.assert_equal([twin.reset(seed=0), twin.step(1)], [env.reset(seed=0), env.step(1)])


def test_a_function_that_fails_undoes_the_step():
    envs = Avoid(
        gym.make_vec("SafetyGoal0-v0", 2, flatten=False), margin=lambda obs: 1 / int(slowly(obs) == 0.2)
    )
    envs.reset(seed=0)
    before = envs.unwrapped.get_state()
    with pytest.raises(ZeroDivisionError):
        envs.step(np.ones((2, 2)))
    assert envs.unwrapped.get_state() == before
