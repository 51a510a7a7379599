"""What the wrappers remember is saved, copied and undone with the env."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest

import safety_tasks
from safety_tasks.cmdp import CostBudget, NormalizeCost, RecordEpisodeCosts, TerminateOnCost
from safety_tasks.margins import Avoid
from safety_tasks.simulation import saved
from tests.support import slow_except

CROWDED = {"layout": {"agent": [0, 0, 0], "hazards": [[0.205, 0]]}, "max_episode_steps": 30}
MAKERS = {
    "single": lambda: gym.make("SafetyGoal1-v0", **CROWDED),
    "next_step": lambda: gym.make_vec("SafetyGoal1-v0", 3, **CROWDED),
    "same_step": lambda: gym.make_vec("SafetyGoal1-v0", 3, autoreset_mode="same_step", **CROWDED),
    "velocity": lambda: gym.make_vec("SafetySwimmerVelocity-v0", 3),
    "team": lambda: safety_tasks.parallel_env_vec("SafetyPointMultiGoal1-v0", 3),
}
TEAM_LAYOUT = {"agent": [[0, 0, 0], [0, 1, 0]], "hazards": [[0.205, 0], [0.22, 1]]}


def wrapped(env):
    return NormalizeCost(TerminateOnCost(CostBudget(RecordEpisodeCosts(CostBudget(env, 20)), 10), 7))


def play(env, steps):
    log = []
    for _ in range(steps):
        action = np.zeros(env.action_space.shape)
        action[..., 0] = 1
        *results, info = env.step(action)
        totals = {key: value for key, value in info.get("episode", {}).items() if key.strip("_") != "t"}
        log.append([*results, info["cost"], totals])
        if results[2] is True:
            env.reset()
    return log


def in_debt(kind):
    """An env whose episodes have spent some of their budgets, and its observation."""
    env = wrapped(MAKERS[kind]())
    env.reset(seed=0, options={"layout": TEAM_LAYOUT} if kind == "team" else None)
    observation = play(env, 7)[-1][0]
    assert (observation[..., -1] < 1).any()
    return env, observation


@pytest.mark.parametrize("kind", slow_except(list(MAKERS), ["same_step"]))
def test_a_state_or_a_copy_goes_on_as_the_env_does(kind, tmp_path):
    env, observation = in_debt(kind)
    env.unwrapped.get_state().save(tmp_path / "state")
    state = safety_tasks.load_state(tmp_path / "state")
    assert state == env.get_state()
    copies = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    expected = play(env, 20)
    assert any(totals for *_, totals in expected)
    fresh = wrapped(MAKERS[kind]())
    fresh.reset(seed=5)
    np.testing.assert_array_equal(fresh.set_state(state), observation)
    env.unwrapped.set_state(state)
    assert all(twin.unwrapped.get_state() == state for twin in copies)
    for each in (env, fresh, *copies):
        np.testing.assert_equal(play(each, 20), expected)


@pytest.mark.parametrize("kind", slow_except(["next_step", "velocity", "team"], ["next_step"]))
def test_a_mask_restores_just_its_worlds(kind):
    env, early = in_debt(kind)
    state = env.get_state()
    late, scale = play(env, 2)[-1][0], env.scale
    mask = np.array([False, True, True])
    np.testing.assert_array_equal(env.set_state(state[0], mask=mask), [late[0], early[0], early[0]])
    assert env.scale == scale


def test_states_pass_between_bare_and_wrapped_envs():
    env, observation = in_debt("single")
    bare, scale = MAKERS["single"](), env.scale
    np.testing.assert_array_equal(bare.unwrapped.set_state(env.get_state()), observation[:-2])
    np.testing.assert_array_equal(env.set_state(bare.unwrapped.get_state()), [*observation[:-2], 1, 1])
    assert (env.scale, env.get_wrapper_attr("episode_costs")) == (scale, 0)


@pytest.mark.slow
def test_one_world_brings_the_batchs_statistics_to_a_single_env():
    envs, observations = in_debt("next_step")
    env = wrapped(MAKERS["single"]())
    np.testing.assert_array_equal(env.get_wrapper_attr("set_state")(envs.get_state()[1]), observations[1])
    assert env.scale == envs.scale


@pytest.mark.slow
def test_the_observation_of_a_state_passes_through_gymnasiums_wrappers():
    bare = MAKERS["single"]()
    env = CostBudget(gym.wrappers.TransformObservation(Avoid(bare), np.negative, None), 5)
    observation, _ = env.reset(seed=0)
    np.testing.assert_array_equal(env.set_state(env.get_state()), observation)
    with pytest.raises(TypeError, match="FrameStackObservation cannot give"):
        CostBudget(gym.wrappers.FrameStackObservation(bare, 2), 5).set_state(env.get_state())


@pytest.mark.parametrize("value", [np.nan, -1.0])
def test_a_damaged_state_changes_nothing(value):
    env, _ = in_debt("single")
    damaged = saved.with_arrays(env.get_state(), {"wrapper.NormalizeCost.cost.0/variance": np.array([value])})
    play(env, 1)
    before = env.get_state()
    with pytest.raises(ValueError, match="damaged"):
        env.set_state(damaged)
    assert env.get_state() == before


@pytest.mark.parametrize("kind", slow_except(list(MAKERS), ["same_step"]))
def test_a_failed_step_leaves_the_wrappers_as_they_were(kind):
    class Failing(RecordEpisodeCosts):
        def _info(self, info):
            raise KeyboardInterrupt

    env, _ = in_debt(kind)
    twin, failing = copy.deepcopy(env), Failing(env)
    for _ in range(14):
        with pytest.raises(KeyboardInterrupt):
            play(failing, 1)
        np.testing.assert_equal(play(env, 1), play(twin, 1))
    ours, theirs = (each.env.env.env for each in (env, twin))
    assert (ours.episode_count, ours.cost_queue) == (theirs.episode_count, theirs.cost_queue)
    assert ours.episode_count
