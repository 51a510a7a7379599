"""`make_ma`, against recordings of Safety-Gymnasium's."""

import copy
import importlib
import json
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import safety_tasks
from safety_tasks import make_ma
from safety_tasks.adapters.drop_in.split_robots.env import SafeMAEnv
from tests.velocity.oracle import oracle

RECORDINGS = Path(__file__).parents[1] / "recordings"
STEPS = json.loads((RECORDINGS / "split_steps.json").read_text())
OBSERVATIONS = json.loads((RECORDINGS / "split_observations.json").read_text())
FIELDS = ["qpos", "qvel", "cinert", "cvel", "qfrc_actuator", "cfrc_ext"]


def name_of(case):
    return " ".join([case["scenario"], case["agent_conf"], *case.get("keywords", ())])


def wave(env, t):
    motors = sum(map(len, env.agent_action_partitions))
    return env.map_global_action_to_local_actions(0.35 * np.sin(1 + t + np.arange(motors)))


def observed_with_codes(env, scale):
    """Each number of the data is set to 1000 times the index of its field, plus its own index, plus 1."""
    for index, field in enumerate(FIELDS):
        array = getattr(env.single_agent_env.data, field)
        array[...] = scale * (1000 * index + 1 + np.arange(array.size).reshape(array.shape))
    return list(env.env._get_obs().values())


@pytest.mark.parametrize("case", STEPS, ids=name_of)
def test_five_steps_are_the_recorded_ones(case):
    # MuJoCo's solver has changed since 2.3, which shows where there are contacts in three dimensions.
    tolerance = {"Ant": 1e-4, "Humanoid": 1e-4}.get(case["scenario"], 1e-8)
    env = make_ma(case["scenario"], case["agent_conf"])
    assert env._velocity_threshold == case["threshold"]
    assert env.reset(seed=0)[1] == {agent: {} for agent in env.possible_agents}
    assert_allclose(env.state(), case["first_state"], rtol=0, atol=1e-8)
    for t in range(5):
        observations, rewards, costs, _, _, infos = env.step(wave(env, t))
        for agent in env.possible_agents:
            got = rewards[agent], costs[agent], infos[agent]["x_velocity"]
            expected = [case[key][t] for key in ("rewards", "costs", "x_velocity")]
            assert_allclose(got, expected, rtol=0, atol=tolerance)
    assert_allclose(env.state(), case["last_state"], rtol=tolerance, atol=tolerance)
    from_state = env.map_global_state_to_local_observations(env.state())
    for agent, expected in case["last_obs"].items():
        assert_allclose(observations[agent], expected, rtol=tolerance, atol=tolerance)
        assert_array_equal(from_state[agent], observations[agent])
        assert observations[agent] in env.observation_space(agent)


@pytest.mark.filterwarnings("ignore:Ant has no velocity threshold")
@pytest.mark.parametrize("case", OBSERVATIONS, ids=name_of)
def test_each_agent_drives_and_observes_what_it_does_in_safety_gymnasium(case):
    env = make_ma(case["scenario"], case["agent_conf"], **case["keywords"])
    assert [[joint.act_ids for joint in part] for part in env.agent_action_partitions] == case["motors"]
    bound = np.float32(0.4 if case["scenario"] == "Humanoid" else 1)
    assert list(env.action_spaces.values()) == [
        gym.spaces.Box(-bound, bound, (len(m),)) for m in case["motors"]
    ]
    assert [np.rint(1e4 * seen).tolist() for seen in observed_with_codes(env, 1e-4)] == case["codes"]
    clipped = [{str(i): x for i, x in enumerate(seen) if x < 100} for seen in observed_with_codes(env, 100)]
    assert clipped == case["bounds"]


@pytest.mark.parametrize(
    ("scenario", "split", "axis", "backwards"),
    [
        ("Ant", "2x4", 1, 1),
        ("Humanoid", "9|8", 1, 1),
        ("HalfCheetah", "2x3", 0, 1),
        ("Hopper", "3x1", 0, 1),
        ("Walker2d", "2x3", 0, 1),
        ("Swimmer", "2x1", 0, 0),
    ],
)
def test_which_speed_costs(scenario, split, axis, backwards):
    env = make_ma(scenario, split, reset_noise_scale=0)
    idle = {agent: np.zeros(space.shape) for agent, space in env.action_spaces.items()}
    for share, cost in ((0.8, 0), (1.3, 1), (-1.3, backwards)):
        env.reset(seed=0)
        env.single_agent_env.data.qvel[axis] = share * env._velocity_threshold
        assert env.step(idle)[2] == dict.fromkeys(idle, cost)
    env._velocity_threshold = -9
    assert env.step(idle)[2] == dict.fromkeys(idle, 1)


@pytest.mark.parametrize("takes_the_single_env", [False, True])
def test_an_episode_is_gymnasiums_to_its_end_and_beyond(takes_the_single_env):
    env, theirs = make_ma("Hopper", "3x1"), oracle("Hopper", 1).envs[0]
    assert env.state().tolist() == [1.25] + [0] * 10
    env.reset(seed=3)
    theirs.reset(seed=3)
    steps_after_the_fall = 0
    while steps_after_the_fall < 2:
        _, rewards, _, terminations, _, infos = env.step(dict.fromkeys(env.possible_agents, np.ones(1)))
        state, reward, terminated, _, info = theirs.step(np.ones(3))
        del info["cost"]
        assert_array_equal(env.state(), state)
        assert (rewards["agent_2"], terminations["agent_2"], infos["agent_2"]) == (reward, terminated, info)
        assert env.num_agents == (0 if terminated else 3)
        steps_after_the_fall += terminated
        if takes_the_single_env:
            assert env.single_agent_env.data.time == theirs.unwrapped.data.time
    env.reset()
    assert env.agents == env.possible_agents
    assert_array_equal(env.state(), theirs.reset()[0])


@pytest.mark.parametrize(
    ("limit", "length", "takes_the_single_env"), [(None, 1000, False), (3, 3, False), (3, 3, True)]
)
def test_episodes_are_truncated(limit, length, takes_the_single_env):
    env = make_ma("HalfCheetah", "2x3", **({"max_episode_steps": limit} if limit else {}))
    if takes_the_single_env:
        env.single_agent_env.reset()
    env.reset(seed=0)
    actions = wave(env, 0)
    assert [env.step(actions)[4]["agent_1"] for _ in range(length)] == [False] * (length - 1) + [True]
    assert env.agents == []


def test_no_split_gives_one_agent_that_observes_the_state():
    with pytest.warns(UserWarning, match="using that of '6x1', 2.932"):
        unsplit = make_ma("HalfCheetah", None)
    with pytest.warns(UserWarning, match="global_categories has no effect"):
        blind = make_ma("HalfCheetah", "2x3", None, global_categories=["qpos"])
    assert (unsplit._velocity_threshold, blind._velocity_threshold) == (2.932, 3.227)
    for env in (unsplit, blind):
        env.reset(seed=0)
        observations = env.step({"agent_0": 0.35 * np.sin(1 + np.arange(6))})[0]
        assert list(observations) == ["agent_0"]
        assert_array_equal(observations["agent_0"], env.state())


def test_a_factorization_of_ones_own():
    class Node:
        def __init__(self, label, index, motor, bodies=(), body_fn=None, extra_obs=None):
            self.label, self.qpos_ids, self.qvel_ids, self.act_ids = label, index, index, motor
            self.bodies, self.body_fn, self.extra_obs = bodies, body_fn, extra_obs or {}

    a = Node("a", 3, 0, (2,), lambda body, values: [body, len(values)])
    b = Node("b", 4, 1, extra_obs={"t": lambda data: np.array([7.0, 8.0])})
    c = Node("c", 5, 2)
    split = {
        "partition": [(c, a), (b,)],
        "edges": [SimpleNamespace(nodes={a, b})],
        "globals": [Node("z", 1, None, (2,))],
    }
    with pytest.warns(UserWarning, match="no velocity threshold"):
        env = make_ma("Hopper", "mine", 1, split, [["qpos", "cvel", "t"], ["t"]], ("qpos", "cvel"))
    root = [2, *range(3013, 3019)]
    assert [seen.tolist() for seen in observed_with_codes(env, 1)] == [
        [4, 2, 6, 6, 7, 8, *root],
        [5, 7, 8, *root],
    ]
    assert env.map_local_actions_to_global_action({"agent_0": [1, 2], "agent_1": [3]}).tolist() == [2, 3, 1]
    with pytest.raises(ValueError, match="more than the state holds"):
        env.map_global_state_to_local_observations(env.state())
    with pytest.raises(ValueError, match="each of the 3 motors once"):
        make_ma("Hopper", "3x1", agent_factorization=split | {"partition": [(a, b), (b,)]})


def test_a_short_action_may_be_padded_as_safepo_does():
    env = make_ma("Humanoid", "9|8")
    actions = {"agent_0": np.zeros(9), "agent_1": np.arange(1, 10)}
    assert env.map_local_actions_to_global_action(actions)[3:12].tolist() == [1, 3, 2, 4, 5, 7, 6, 8, 0]


@pytest.mark.parametrize("takes_the_single_env", [False, True])
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on(clone, takes_the_single_env):
    env = make_ma("Hopper", "3x1")
    env.reset(seed=0)
    if takes_the_single_env:
        env.single_agent_env.model.body_mass[1] *= 2
    env.step(wave(env, 0))
    twin = clone(env)
    assert_array_equal(twin.step(wave(env, 1))[0]["agent_1"], env.step(wave(env, 1))[0]["agent_1"])
    assert twin.single_agent_env.data.time == env.single_agent_env.data.time


@pytest.mark.parametrize(
    ("arguments", "keywords", "error", "message"),
    [
        (("Reacher", "2x1"), {}, AssertionError, "unknown scenario 'Reacher'"),
        (("Ant", "2x3"), {}, ValueError, "valid: 2x4, 2x4d, 4x2"),
        (("Ant", "2x4", -1), {}, ValueError, "agent_obsk must be at least 0"),
        (("Ant", "2x4"), {"local_categories": [["qpos"]]}, ValueError, "a list for each distance"),
        (("Ant", "2x4"), {"global_categories": ["qpso"]}, ValueError, "did you mean 'qpos'"),
        (("Ant", "2x4"), {"agent_factorization": {}}, ValueError, "must have the keys"),
        (("Ant", "2x4"), {"margins": True}, TypeError, "unexpected keyword argument 'margins'"),
        (("Ant", "2x4"), {"frameskip": 2}, TypeError, "unexpected keyword argument 'frameskip'"),
    ],
)
def test_bad_arguments_are_named(arguments, keywords, error, message):
    with pytest.raises(error, match=message):
        make_ma(*arguments, **keywords)


def test_a_bad_step_is_refused_and_changes_nothing():
    env = make_ma("Swimmer", "2x1")
    good = wave(env, 0)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(good)
    env.reset(seed=0)
    before = env.state()
    for actions, message in (
        ({"agent_0": [0]}, "none for 'agent_1'"),
        (good | {"agent_2": [0]}, "unknown agent"),
        (good | {"agent_1": [0, 0]}, "agent_1 must have shape"),
        (good | {"agent_1": [np.nan]}, "must be finite"),
    ):
        with pytest.raises(ValueError, match=message):
            env.step(actions)
    assert_array_equal(env.state(), before)


@pytest.mark.filterwarnings("ignore:options=")
def test_the_env_inside_passes_pettingzoos_test():
    pytest.importorskip("pettingzoo.test").parallel_api_test(make_ma("Hopper", "3x1").env, num_cycles=50)


def test_the_alias_has_the_class_under_each_name(safety_gymnasium):
    for path in ("safe_mujoco_multi", "tasks.velocity.safe_mujoco_multi"):
        assert (
            importlib.import_module(f"safety_gymnasium.tasks.safe_multi_agent.{path}").SafeMAEnv is SafeMAEnv
        )
    assert safety_gymnasium.make_ma is SafeMAEnv is type(safety_tasks.make_ma("Swimmer", "2x1"))


class Shared(SafeMAEnv):
    def __init__(self):
        super().__init__(scenario="HalfCheetah", agent_conf="2x3")
        self.num_agents = len(self.agent_action_partitions)
        self.observation_spaces = {"size": len(self.env.state())}


def first_reward(env=None):
    env = env or Shared()
    env.reset(seed=0)
    return env.num_agents, env.observation_spaces, env.step(wave(env, 0))[1]["agent_0"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*multi-threaded")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_a_subclass_runs_in_a_worker(method):
    recorded = next(case for case in STEPS if name_of(case) == "HalfCheetah 2x3")
    expected = 2, {"size": 17}, pytest.approx(recorded["rewards"][0], abs=1e-8)
    used = Shared()
    first_reward(used)
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert list(pool.map(first_reward, [None, used])) == [expected, expected]
