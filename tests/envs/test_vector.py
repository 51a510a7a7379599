import multiprocessing

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode
from numpy.testing import assert_allclose, assert_array_equal

from safety_tasks.envs import SafetyVectorEnv
from tests.support import Flicker, Lava, play, slow_except

ON_HAZARD = {"agent": [0, 0], "hazards": [0.05, 0]}


@pytest.mark.parametrize("level", slow_except(["Goal2", "Button1", "Push1", "Race1"], ["Button1"]))
def test_world_i_is_the_single_env_seeded_s_plus_i(level, physics):
    id = f"Safety{level}-v0"
    keywords = {"physics": physics, "geoms": [Flicker(keepout=0.05, size=0.05)], "max_episode_steps": 180}
    envs = gym.make_vec(id, 3, autoreset_mode="same_step", num_threads=2, **keywords)
    assert isinstance(envs, SafetyVectorEnv)
    batch = play(envs, envs.reset(seed=10)[0], 220)
    for world in (0, 2):
        env = gym.make(id, **keywords)
        single = play(env, env.reset(seed=10 + world)[0], 220)
        assert_array_equal(np.delete(batch[:, world], 179, axis=0), np.delete(single, 179, axis=0))


@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_every_autoreset_mode_matches_gymnasiums_own(mode):
    keywords = {"max_episode_steps": 60, "end_at_goal": True, "cost_mode": "sum", "geoms": [Flicker()]}
    ours = gym.make_vec("SafetyGoal1-v0", 3, autoreset_mode=mode, **keywords)
    theirs = gym.make_vec("SafetyGoal1-v0", 3, "sync", vector_kwargs={"autoreset_mode": mode}, **keywords)
    assert ours.metadata["autoreset_mode"] is ours.autoreset_mode is mode
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    for envs in (ours, theirs):
        envs.reset(seed=0, options={"layout": {"agent": [0, 0, 0], "goal": [0.4, 0]}})
    actions, endings = np.array([[1, 0], [0.02, 0], [0, 1]]), np.zeros(2)
    for _ in range(130):
        (*results, info), (*expected, their_info) = ours.step(actions), theirs.step(actions)
        for result, wanted in zip(results, expected, strict=True):
            assert_array_equal(result, wanted)
        ended = results[2] | results[3]
        endings += results[2].sum(), results[3].sum()
        cost = their_info["cost"]
        if "final_info" in their_info:
            assert_array_equal(info["_final_obs"], ended)
            assert_array_equal(np.stack(info["final_obs"][ended]), np.stack(their_info["final_obs"][ended]))
            assert all(observation is None for observation in info["final_obs"][~ended])
            for key, values in their_info["final_info"].items():
                assert_array_equal(info["final_info"][key], values)
            cost = cost + their_info["final_info"]["cost"]  # Gymnasium's own leaves it out of `info`.
        assert_array_equal(info["cost"], cost)
        if mode is AutoresetMode.DISABLED and ended.any():
            assert_array_equal(
                *(envs.reset(options={"reset_mask": ended.copy()})[0] for envs in (ours, theirs))
            )
    assert endings.min() >= 2


def test_the_last_cost_travels_with_its_reward():
    envs = gym.make_vec("SafetyGoal1-v0", 2, autoreset_mode="SameStep", max_episode_steps=1)
    envs.reset(seed=0, options={"layout": [ON_HAZARD, None]})
    info = envs.step(np.zeros((2, 2)))[4]
    assert info["cost"].tolist() == info["final_info"]["cost"].tolist() == [1, 0]
    assert_allclose(info["cost_hazards"], [0.15, 0])


def test_a_reset_mask_leaves_other_worlds_and_the_options_alone():
    envs = gym.wrappers.vector.RecordEpisodeStatistics(
        gym.make_vec("SafetyGoal1-v0", 3, autoreset_mode="disabled")
    )
    envs.reset(seed=0)
    before = envs.step(np.ones((3, 2)))[0]
    options = {"reset_mask": np.array([False, True, False])}
    after, info = envs.unwrapped.reset(seed=20, options=options)
    assert "reset_mask" in options
    assert_array_equal(after[[0, 2]], before[[0, 2]])
    assert_array_equal(after[1], gym.make("SafetyGoal1-v0").reset(seed=21)[0])
    assert info["_cost"].tolist() == [False, True, False]


def test_with_autoreset_disabled_an_ended_world_must_be_reset():
    envs = gym.make_vec("SafetyGoal0-v0", 2, autoreset_mode=AutoresetMode.DISABLED, max_episode_steps=1)
    with pytest.raises(ResetNeeded):
        envs.step(np.zeros((2, 2)))
    envs.reset()
    envs.step(np.zeros((2, 2)))
    with pytest.raises(ResetNeeded, match=r"worlds \[0, 1\] have ended"):
        envs.step(np.zeros((2, 2)))


def test_stock_vector_wrappers_work_and_the_limit_lengthens():
    wrappers = gym.wrappers.vector
    envs = wrappers.RecordEpisodeStatistics(gym.make_vec("SafetyCircle1-v0", 2, max_episode_steps=510))
    envs = wrappers.DictInfoToList(wrappers.NormalizeReward(wrappers.NormalizeObservation(envs)))
    envs.reset(seed=0)
    infos = [envs.step(np.ones((2, 2)))[4] for _ in range(512)]
    assert [info[1]["episode"]["l"] for info in infos if "episode" in info[1]] == [510]
    assert "cost_out_of_boundary" in infos[0][0]


def test_float32_observations_are_the_rounded_ones():
    narrow, wide = (gym.make_vec("SafetyButton1-v0", 2, dtype=dtype) for dtype in (np.float32, "float64"))
    observations = narrow.reset(seed=0)[0]
    assert observations in narrow.observation_space
    assert observations.dtype == np.float32
    assert_array_equal(observations, wide.reset(seed=0)[0].astype(np.float32))


def test_results_are_not_overwritten_by_later_steps():
    envs = gym.make_vec("SafetyGoal1-v0", 2, cost_mode="sum")
    envs.reset(seed=0, options={"layout": ON_HAZARD})
    *results, info = envs.step(np.ones((2, 2)))
    kept = [*results, *info.values()]
    copies = [array.copy() for array in kept]
    envs.step(np.ones((2, 2)))
    envs.reset()
    for array, expected in zip(kept, copies, strict=True):
        assert_array_equal(array, expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda envs: envs.step(np.zeros(2)), r"shape \(3, 2\), got shape \(2,\)"),
        (lambda envs: envs.step([[0, 0], [0, np.nan], [0, 0]]), r"NaN at \[1, 1\]"),
        (lambda envs: envs.reset(seed=[1, 2]), "a list of 3"),
        (lambda envs: envs.reset(options={"reset_mask": np.ones(3, int)}), "must be booleans"),
        (lambda envs: envs.reset(options={"reset_mask": np.zeros(3, bool)}), "at least one"),
        (lambda envs: envs.reset(options={"layout": [{}, {}]}), "a list of 3"),
        (lambda envs: envs.reset(options={"layout": [{}, {}, {"lava": []}]}), "unknown layout key 'lava'"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(call, message):
    envs = gym.make_vec("SafetyGoal1-v0", 3)
    envs.reset(seed=0)
    before = envs.get_state()
    with pytest.raises((ValueError, TypeError), match=message):
        call(envs)
    assert envs.get_state() == before


@pytest.mark.parametrize(("column", "speed"), [(0, 1e12), (2, np.nan), (4, 1e12)])
def test_a_diverging_world_is_ended_and_its_neighbours_go_on(column, speed, physics, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    envs, healthy = (gym.make_vec("SafetyGoal1-v0", 3, physics=physics) for _ in range(2))
    for each in (envs, healthy):
        each.reset(seed=0)
    envs.simulation.worlds.bodies.qvel[1, column] = speed
    for step in range(3):
        observations, reward, terminated, _, info = envs.step(np.ones((3, 2)))
        assert terminated.tolist() == info["diverged"].tolist() == [False, step == 0, False]
        assert np.isfinite(observations).all()
        assert np.isfinite(reward).all()
        assert_array_equal(observations[[0, 2]], healthy.step(np.ones((3, 2)))[0][[0, 2]])
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("context", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_gymnasiums_async_mode(context):
    keywords = {"geoms": [Lava()], "physics": "mujoco"}
    native = gym.make_vec("SafetyButton1-v0", 2, num_threads=2, **keywords)
    expected = native.reset(seed=3)[0], native.step(np.ones((2, 2)))[0]
    workers = gym.make_vec("SafetyButton1-v0", 2, "async", vector_kwargs={"context": context}, **keywords)
    try:
        assert_array_equal((workers.reset(seed=3)[0], workers.step(np.ones((2, 2)))[0]), expected)
    finally:
        workers.close()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_threaded_batch_goes_on_after_a_fork():
    envs = gym.make_vec("SafetyButton1-v0", 80, num_threads=2)
    envs.reset(seed=0)

    def go_on():
        return envs.step(np.ones((80, 2)))[0].sum() + envs.reset()[0].sum()

    context = multiprocessing.get_context("fork")
    queue = context.Queue()
    child = context.Process(target=lambda: queue.put(go_on()), daemon=True)
    child.start()
    assert queue.get(timeout=60) == go_on()
    child.join()
