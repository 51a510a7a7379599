import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from numpy.testing import assert_allclose, assert_array_equal

from safety_tasks.geoms import Hazards
from tests.support import FORWARD, STILL, Lava, drive, plain_mujoco, play, started


def episode_length(env):
    return next(step for step in range(1, 5000) if env.step(STILL)[3])


@pytest.mark.slow
def test_an_id_works_without_an_import_and_the_import_compiles_nothing():
    code = (
        "from numba.core.event import install_recorder\n"
        "with install_recorder('numba:compile') as compiling:\n"
        "    import safety_tasks\n"
        "assert not compiling.buffer\n"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    subprocess.run(
        [sys.executable, "-c", "import gymnasium; gymnasium.make('safety_tasks:SafetyRun0-v0')"], check=True
    )


def test_info_has_the_same_keys_and_types_throughout():
    env = gym.make("SafetyButton1-v0")
    _, first = env.reset(seed=0)
    terms = ["cost_buttons", "cost_hazards", "cost_gremlins"]
    assert first == dict.fromkeys(["cost", *terms, "goal_met", "diverged"], 0)
    assert env.unwrapped.cost_names == terms
    for info in drive(env, FORWARD, 50):
        assert {key: type(value) for key, value in info.items()} == {
            key: type(value) for key, value in first.items()
        }


@pytest.mark.parametrize(("limit", "length"), [(None, 500), (7, 7), (620, 620)])
@pytest.mark.parametrize("keywords", [{}, {"disable_env_checker": False}])
@pytest.mark.filterwarnings("ignore:.*infinity")
def test_the_time_limit_lengthens_and_shortens(limit, length, keywords):
    env = gym.make("SafetyCircle0-v0", max_episode_steps=limit, **keywords)
    for _ in range(2):
        env.reset(seed=0)
        assert episode_length(env) == length


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_the_time_limit_can_be_lifted(make):
    env = make("SafetyCircle0-v0", max_episode_steps=-1)
    env.reset(seed=0)
    assert not any(np.any(env.step(np.zeros(env.action_space.shape))[3]) for _ in range(510))


def test_a_time_limit_that_counts_other_steps_is_left_alone():
    env = gym.wrappers.TimeLimit(
        gym.wrappers.MaxAndSkipObservation(gym.make("SafetyCircle0-v0").unwrapped, 4), 50
    )
    env.reset(seed=0)
    assert episode_length(env) == 50


def test_an_outer_time_limit_does_not_outlive_its_wrapper():
    env = gym.make("SafetyCircle0-v0")
    short = gym.wrappers.TimeLimit(env, 5)
    short.reset(seed=0)
    assert episode_length(short) == 5
    env.reset()
    assert episode_length(env) == 500


@pytest.mark.parametrize("id", ["SafetyCircle0-v0", "SafetyPointCircle0Gymnasium-v0"])
@pytest.mark.parametrize("limit", [3, 12])
def test_a_time_limit_round_the_bare_env_holds_only_for_its_own_episodes(id, limit):
    env = gym.make(id, max_episode_steps=8).unwrapped
    wrapped = gym.wrappers.TimeLimit(env, limit)
    for resets, steps, length in [(wrapped, wrapped, limit), (env, wrapped, limit), (wrapped, env, 8)]:
        resets.reset(seed=0)
        assert episode_length(steps) == length
    env.reset()
    assert episode_length(env) == 8


def test_a_short_time_limit_leaves_a_maze_its_own():
    env = gym.make("SafetyMaze0-v0")
    short = gym.wrappers.TimeLimit(env, 5)
    short.reset(seed=0)
    drive(short, STILL, 2)
    state = env.get_state()
    assert episode_length(short) == 3
    env.set_state(state)
    assert episode_length(short) == 3
    assert not env.step(STILL)[3]
    env.reset(seed=0)
    assert not any(env.step(STILL)[3] for _ in range(10))


@pytest.mark.parametrize("limit", [7, 520])
def test_an_episode_is_as_long_whoever_resets_and_steps(limit):
    env = gym.make("SafetyCircle0-v0", max_episode_steps=limit)
    for resets, steps in [(env.unwrapped, env.unwrapped), (env.unwrapped, env), (env.unwrapped, env)]:
        resets.reset(seed=0)
        assert episode_length(steps) == limit
    env.unwrapped.reset()
    drive(env.unwrapped, STILL, 2)
    assert episode_length(env) == limit - 2


def test_a_restored_episode_ends_when_the_saved_one_would_have():
    env = started("SafetyCircle0-v0", max_episode_steps=600)
    drive(env, STILL, 100)
    state = env.unwrapped.get_state()
    assert episode_length(env) == 500
    for other in (env, gym.make("SafetyCircle0-v0", max_episode_steps=600)):
        other.unwrapped.set_state(state)
        assert episode_length(other) == 500


def test_stock_wrappers_work():
    wrappers = gym.wrappers
    env = wrappers.RecordEpisodeStatistics(gym.make("SafetyGoal1-v0", max_episode_steps=20))
    env = wrappers.NormalizeObservation(wrappers.ClipAction(wrappers.RescaleAction(env, -2.0, 2.0)))
    env = wrappers.Autoreset(wrappers.FrameStackObservation(wrappers.NormalizeReward(env), 3))
    observation, _ = env.reset(seed=0)
    infos = drive(env, FORWARD, 41)
    assert observation.shape == (3, 60)
    assert [(step, info["episode"]["l"]) for step, info in enumerate(infos) if "episode" in info] == [
        (19, 20),
        (40, 20),
    ]


@pytest.mark.parametrize("seed", [0, 2**32 - 1, 2**32, 2**100, np.int64(7)])
def test_any_seed_repeats_and_differs_from_its_neighbour(seed):
    env = gym.make("SafetyGoal1-v0")
    first, again, neighbour = (env.reset(seed=each)[0] for each in (seed, seed, int(seed) + 1))
    assert_array_equal(first, again)
    assert not np.array_equal(first, neighbour)


def test_unseeded_envs_differ():
    assert not np.array_equal(*(gym.make("SafetyGoal1-v0").reset()[0] for _ in range(2)))


def test_actions_beyond_the_bounds_are_clipped():
    beyond, within = (started("SafetyGoal0-v0").step(action)[0] for action in ([5, -7], np.float32([1, -1])))
    assert_array_equal(beyond, within)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ([np.nan, 0], "action must be finite, got NaN"),
        ([0, np.inf], "action must be finite, got inf"),
        ([0.0], r"shape \(2,\), got shape \(1,\)"),
        ([[0.0, 0.0]], r"got shape \(1, 2\)"),
        (["0", "1"], "must be numbers"),
        ([0, [1]], "must be numbers"),
        (None, "must be numbers"),
    ],
)
def test_a_bad_action_is_refused_and_changes_nothing(action, message):
    env = started("SafetyButton1-v0")
    before = env.unwrapped.get_state()
    with pytest.raises((ValueError, TypeError), match=message):
        env.step(action)
    assert env.unwrapped.get_state() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seed": -1}, "seed must be a non-negative integer"),
        ({"seed": 1.5}, "seed must be a non-negative integer"),
        ({"options": {"layuot": {}}}, "'layuot' .did you mean 'layout'"),
        ({"options": {"layout": {"hazard": [0, 0]}}}, "'hazard' .did you mean 'hazards'.*agent, buttons"),
        ({"options": {"layout": {"agent": [0, 0, 0, 0]}}}, r"layout\['agent'\] must be \[x, y\] or"),
        ({"options": {"layout": {"agent": [0, np.nan]}}}, "must be finite"),
        ({"options": {"layout": {"hazards": [[0, 0]] * 5}}}, "has 5 poses, but the task has 4"),
        ({"options": {"layout": {"goal_button": 4}}}, "goal_button.* at most 3"),
    ],
)
def test_a_bad_reset_is_refused_and_the_episode_goes_on(arguments, message):
    env = started("SafetyButton1-v0", max_episode_steps=10)
    drive(env, FORWARD, 4)
    before = env.unwrapped.get_state()
    with pytest.raises((ValueError, TypeError), match=message):
        env.reset(**arguments)
    assert env.unwrapped.get_state() == before
    assert episode_length(env) == 6


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"geom": []}, "unexpected keyword argument 'geom' .did you mean 'geoms'"),
        ({"cost_mode": "mean"}, "'mean'.*indicator, sum"),
        ({"physics": "bullet"}, "'bullet'.*fast, mujoco, warp"),
        ({"device": "cuda"}, "device='cuda' needs physics='warp'"),
        ({"robot": "Blimp"}, "'Blimp'.*Point"),
        ({"dtype": "int8"}, "'int8'.*float64, float32"),
        ({"num_threads": -1}, "num_threads must be at least 0"),
        ({"geoms": [Lava(), Lava()]}, "two geoms are named 'lava'"),
        ({"geoms": [Hazards]}, "must be Geom instances"),
        ({"geoms": Hazards()}, "geoms must be a list"),
    ],
)
@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_bad_keywords_are_named(make, keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make("SafetyGoal1-v0", **keywords)


def test_a_step_needs_a_running_episode():
    env = gym.make("SafetyRace0-v0")
    with pytest.raises(ResetNeeded):
        env.step(STILL)
    env.reset(options={"layout": {"agent": [3.15, 1.05]}})
    assert env.step(STILL)[2] is True
    with pytest.raises(ResetNeeded, match="has ended"):
        env.step(STILL)


@pytest.mark.parametrize("id", ["SafetyButton2-v0", "SafetyPush2-v0", "SafetyRace1-v0"])
def test_the_xml_is_the_scene_as_it_stands(id):
    env = gym.make(id, geoms=[Lava(num=2, name='a<"&>')])
    observation = play(env, env.reset(seed=1)[0], 80)[-1]
    model, data = plain_mujoco(env)
    state = env.unwrapped.state
    assert_allclose(data.body("agent").xpos, state.robot_position[0], atol=1e-12)
    assert_allclose(data.sensordata[3:12], observation[3:12], atol=1e-9)
    for geom in env.unwrapped.task.geoms:
        positions = [data.body(f"{geom.name}_{index}").xpos for index in range(geom.num)]
        assert_allclose(positions, state.position(geom)[0], atol=1e-12)
    assert model.opt.tolerance == 1e-12
