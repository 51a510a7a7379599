"""The native batch plays Gymnasium's episodes."""

import time

import gymnasium as gym
import numpy as np
import psutil
import pytest
from gymnasium.error import ResetNeeded
from numpy.testing import assert_array_equal

from safety_tasks.envs.velocity_vector import VelocityVectorEnv
from tests.support import diagonal, slow_except
from tests.velocity.oracle import LIMITS, assert_same, batch, oracle, play_both, random_actions, started_pair

MODES = ["NextStep", "SameStep", "Disabled"]
SHOWING_POSITION = {"exclude_current_positions_from_observation": False, "ctrl_cost_weight": 0.3}
UPRIGHT = {"healthy_reward": 2, "terminate_when_unhealthy": False}
KEYWORDS = {
    "Hopper": {"healthy_state_range": (-3, 3), "healthy_angle_range": (-1, 1), "forward_reward_weight": 2},
    "HalfCheetah": {"forward_reward_weight": 3, "reset_noise_scale": 0.3},
    "Walker2d": UPRIGHT | {"healthy_z_range": (1.2, 1.3)},
    "Swimmer": {"forward_reward_weight": 0.5, "reset_noise_scale": 0},
    "Ant": {"use_contact_forces": True, "contact_force_range": (-2, 30), "healthy_z_range": (0.5, 0.9)},
    "Humanoid": UPRIGHT | {"healthy_z_range": (1.3, 2), "forward_reward_weight": 2},
}


@pytest.mark.parametrize(("mode", "robot"), diagonal(MODES, LIMITS))
def test_the_same_seed_gives_gymnasiums_episodes(mode, robot):
    ours, theirs = started_pair(robot, 3, 0, mode, max_episode_steps=25)
    assert isinstance(ours, VelocityVectorEnv)
    for name in ("observation_space", "action_space", "single_observation_space", "single_action_space"):
        assert getattr(ours, name) == getattr(theirs, name)
    assert ours.metadata == theirs.metadata
    terminations, truncations, costs = play_both(ours, theirs, 60)
    assert terminations or robot in ("HalfCheetah", "Swimmer", "Ant")
    assert truncations or terminations
    assert costs or robot not in ("Hopper", "Swimmer")


@pytest.mark.slow
@pytest.mark.parametrize("robot", LIMITS)
@pytest.mark.parametrize("version", [0, 1])
def test_whole_episodes_are_gymnasiums(robot, version):
    terminations, truncations, _ = play_both(*started_pair(robot, 2, version), 1010)
    assert truncations == 2 if robot in ("HalfCheetah", "Swimmer") else terminations


@pytest.mark.parametrize("robot", LIMITS)
def test_keywords_and_float64_actions_act_as_in_gymnasium(robot):
    play_both(*started_pair(robot, 2, **SHOWING_POSITION, **KEYWORDS[robot]), 30, np.float64)


@pytest.mark.parametrize("robot", LIMITS)
@pytest.mark.parametrize("version", [0, 1])
def test_each_id_has_its_own_speed_limit(robot, version):
    limit, planar = LIMITS[robot][version]
    envs = gym.make_vec(f"Safety{robot}VelocityGymnasium-v{version}", 2, margins=True, reset_noise_scale=1)
    assert_array_equal(envs.reset(seed=0)[1]["margin"], [limit, limit])
    info = envs.step(np.ones(envs.action_space.shape))[4]
    speed = np.hypot(info["x_velocity"], info["y_velocity"]) if planar else info["x_velocity"]
    assert_array_equal(info["margin"], limit - speed)
    assert_array_equal(info["cost"], speed > limit)


@pytest.mark.parametrize(
    ("robot", "count"),
    [("Hopper", 41), ("Humanoid", 11), pytest.param("Hopper", 700, marks=pytest.mark.slow)],
)
def test_threads_and_the_number_of_worlds_change_no_bit(robot, count):
    many, one = batch(robot, count, num_threads=3), batch(robot, count, num_threads=1)
    last = oracle(robot, 1)
    assert_same(many.reset(seed=0), one.reset(seed=0))
    last.reset(seed=count - 1)
    for actions in random_actions(many, 25):
        results = many.step(actions)
        assert_same(results, one.step(np.asfortranarray(actions)))
        assert_same(results[0][-1:], last.step(actions[-1:])[0])


@pytest.mark.parametrize("robot", slow_except(["HalfCheetah", "Humanoid"], ["HalfCheetah"]))
def test_a_world_that_diverges_goes_on_as_in_gymnasium(robot, capfd):
    play_both(*started_pair(robot, 2, reset_noise_scale=1e9), 4)
    assert "The simulation is unstable" in "".join(capfd.readouterr())


@pytest.mark.parametrize("robot", ["Hopper", "Humanoid"])
def test_close_stops_the_threads_and_a_step_starts_them_again(robot):
    def running():
        return {thread.id for thread in psutil.Process().threads()}

    before = running()
    ours, theirs = batch(robot, 4, num_threads=2), oracle(robot, 4)
    assert_same(ours.reset(seed=0), theirs.reset(seed=0))
    play_both(ours, theirs, 1)
    (started,) = running() - before
    ours.close()
    deadline = time.monotonic() + 30
    while started in running():
        assert time.monotonic() < deadline
        time.sleep(0.001)
    play_both(ours, theirs, 1)


def test_a_reset_takes_a_mask_and_a_list_of_seeds():
    ours, theirs = started_pair("Ant", 3)
    play_both(ours, theirs, 2)
    options = {"reset_mask": np.array([True, False, True])}
    assert_same(
        ours.reset(seed=[None, 1, 2], options=options), theirs.reset(seed=[None, 1, 2], options=options)
    )
    assert ours.np_random_seed == theirs.np_random_seed == (5, 6, 2)
    assert_same(*([each.random() for each in envs.np_random] for envs in (ours, theirs)))
    assert_same(ours.reset(), theirs.reset())


def test_float32_observations_are_the_others_rounded():
    ours, theirs = (batch("Hopper", 2, 1, "SameStep", max_episode_steps=1, dtype=each) for each in "fd")
    assert ours.reset(seed=0)[0] in ours.observation_space
    theirs.reset(seed=0)
    (rounded, *_, info), (exact, *_, wanted) = (envs.step(np.ones((2, 3))) for envs in (ours, theirs))
    assert_same(rounded, exact.astype(np.float32))
    assert_same(info["final_obs"][1], wanted["final_obs"][1].astype(np.float32))


def test_results_belong_to_the_caller():
    ours, theirs = started_pair("Swimmer", 2)
    for actions in random_actions(ours, 2):
        *results, info = ours.step(actions)
        arrays = [*results, *info.values()]
        assert not any(np.shares_memory(one, other) for i, one in enumerate(arrays) for other in arrays[:i])
        assert_same((*results, info), theirs.step(actions))
        for array in arrays:
            array.fill(0)


@pytest.mark.parametrize(
    ("limit", "ends_after"), [(None, 1000), pytest.param(-1, None, marks=pytest.mark.slow)]
)
def test_the_default_time_limit_and_none_at_all(limit, ends_after):
    envs = batch("Swimmer", 1, max_episode_steps=limit)
    envs.reset(seed=0)
    truncations = [step for step in range(1, 1003) if envs.step(np.zeros((1, 2)))[3][0]]
    assert truncations == ([ends_after] if ends_after else [])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda envs: envs.step(np.zeros(3)), ValueError, r"actions must have shape \(2, 3\)"),
        (lambda envs: envs.step(np.full((2, 3), np.nan)), ValueError, "actions must be finite"),
        (lambda envs: envs.reset(seed=[1, -1]), ValueError, "seed must be a non-negative"),
        (lambda envs: envs.reset(options={"reset_mask": [0, 1]}), TypeError, "reset_mask must be booleans"),
        (lambda envs: envs.set_state(None), TypeError, "get_state"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(call, error, message):
    ours, theirs = started_pair("Hopper", 2)
    with pytest.raises(error, match=message):
        call(ours)
    play_both(ours, theirs, 2)


@pytest.mark.parametrize(
    "keywords",
    [{"dtype": "int8"}, {"num_threads": -1}, {"max_episode_steps": 0}, {"margins": 1}, {"ctrl_cost": 1}],
)
def test_a_bad_keyword_is_named(keywords):
    with pytest.raises((ValueError, TypeError), match=next(iter(keywords))):
        batch("Hopper", 2, **keywords)


def test_a_step_needs_a_reset():
    envs = batch("Swimmer", 2, mode="Disabled", max_episode_steps=1)
    envs.reset(options={"reset_mask": np.array([True, False])})
    with pytest.raises(ResetNeeded, match="before step"):
        envs.step(np.zeros((2, 2)))
    with pytest.warns(UserWarning, match="layout.*has no effect"):
        envs.reset(options={"layout": {}})
    envs.step(np.zeros((2, 2)))
    with pytest.raises(ResetNeeded, match=r"worlds \[0, 1\] have ended"):
        envs.step(np.zeros((2, 2)))
