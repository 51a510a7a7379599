"""`parallel_env_vec`, and what it shares with the PettingZoo env."""

import copy
import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from safety_tasks import load_state, parallel_env, parallel_env_vec
from safety_tasks.benchmark import teams as benchmark
from safety_tasks.geoms import Buttons, Gremlins, Pillars
from safety_tasks.margins import Avoid, check_margin_contract
from safety_tasks.physics import ENGINES, PlainEngine
from safety_tasks.tasks import PressButtons, ReachGoal
from safety_tasks.teams.geoms import Others
from tests.support import Chaser, Flicker, Scaled, puck_file, slow_except

ID = "SafetyPointMultiGoal1-v0"
# The first two robots touch, and all start on their goals.
HUDDLE = {"agent": [[0, 0, 0], [0.24, 0, 1.5], [0, 1, 0]], "goal": [[0, 0], [0.3, 0], [0, 1]]}
SEEING = '<sensor><rangefinder site="eye"/></sensor>'
EYE = '<site name="eye" pos="0.11 0 0" zaxis="1 0 0"/>'
CASES = {
    "Point": lambda folder: {"action_noise": 0.1, "observation_noise": 0.1, "margins": True},
    "mujoco": lambda folder: {"physics": "mujoco", "dtype": "float32"},
    "moving geoms": lambda folder: {"geoms": [Chaser(), Gremlins(num=1), Flicker()], "area": 2},
    "buttons": lambda folder: {"objective": PressButtons(), "geoms": [Buttons(num=3)], "area": 2},
    "builder": lambda folder: {"observations": Scaled()},
    "rangefinder": lambda folder: {"robot": puck_file(folder, body=EYE, end=SEEING)},
    **{robot: lambda folder, robot=robot: {"robot": robot} for robot in ("Car", "Racecar", "Ant", "Doggo")},
}


def random_actions(envs, steps):
    space = envs.agent_action_space
    return np.random.default_rng(0).uniform(space.low, space.high, (steps, *envs.action_space.shape))


@pytest.mark.parametrize("case", slow_except(CASES, ["Point"]))
def test_world_i_is_the_pettingzoo_env_seeded_s_plus_i(case, tmp_path):
    keywords = CASES[case](tmp_path) | {"max_episode_steps": 8}
    envs = parallel_env_vec("SafetyMultiGoal1-v0", 3, 3, num_threads=2, **keywords)
    layouts = [None, HUDDLE, None]
    first, first_info = envs.reset(seed=5, options={"layout": layouts})
    actions = random_actions(envs, 20)
    steps = [(*envs.step(each), envs.state()) for each in actions]
    assert all(step[0] in envs.observation_space and step[5] in envs.state_space for step in steps)

    def assert_same(world, observations, infos, batch_observations, batch_info):
        for agent, observation in observations.items():
            index = world, env.possible_agents.index(agent)
            assert_array_equal(observation, batch_observations[index])
            assert infos[agent] == {key: batch_info[key][index] for key in batch_info if key[0] != "_"}
        assert batch_info["_cost"][world].tolist() == [agent in observations for agent in env.possible_agents]

    env = parallel_env("SafetyMultiGoal1-v0", 3, num_threads=1, **keywords)
    for world, layout in enumerate(layouts):
        assert_same(world, *env.reset(seed=5 + world, options={"layout": layout}), first, first_info)
        for each, (observations, *results, info, state) in zip(actions, steps, strict=True):
            if env.agents:
                own, *own_results, infos = env.step(dict(zip(env.possible_agents, each[world], strict=True)))
                for found, expected in zip(results, own_results, strict=True):
                    assert found[world, info["_cost"][world]].tolist() == list(expected.values())
            else:
                own, infos = env.reset()
                assert not any(found[world].any() for found in results)
            assert_same(world, own, infos, observations, info)
            assert_array_equal(env.state(), state[world])
        assert env.layout == envs.layout[world]
        assert env.state() in env.state_space


@pytest.mark.parametrize("robot", slow_except(["Point", "Ant"], ["Point"]))
def test_all_worlds_are_laid_out_at_once_as_each_row_would_be_by_itself(robot):
    @dataclass(frozen=True, kw_only=True)
    class Unknown(ReachGoal):
        def draw_goal(self, state, goals):
            super().draw_goal(state, goals)

    states = []
    for objective in (ReachGoal(), Unknown()):
        geoms = [Pillars(locations=[(1, 1)]), Flicker()]
        envs = parallel_env_vec(f"Safety{robot}MultiGoal1-v0", 2, 3, objective=objective, geoms=geoms)
        envs.reset(seed=3)
        envs.reset()
        states.append(envs.get_state()._arrays)
    assert_equal(*states)


def test_same_step_autoreset_keeps_the_last_observation_and_state():
    waits, same = (
        parallel_env_vec(ID, 2, max_episode_steps=2, autoreset_mode=mode, flatten=False)
        for mode in ("next_step", "same_step")
    )
    actions = random_actions(waits, 1)[0]
    for envs in (waits, same):
        envs.reset(seed=0)
        envs.step(actions)
        envs.reset(options={"reset_mask": np.array([True, False])})
    last, rewards, _, truncated, last_info = waits.step(actions)
    observations, same_rewards, _, same_truncated, info = same.step(actions)
    assert truncated.tolist() == same_truncated.tolist() == [[False, False], [True, True]]
    assert_array_equal(same_rewards, rewards)
    assert info["_final_obs"].tolist() == info["_final_state"].tolist() == [False, True]
    assert_equal(info["final_obs"][1], {name: field[1] for name, field in last.items()})
    assert_array_equal(info["final_state"][1], waits.state()[1])
    assert_array_equal(info["final_info"]["cost"][1], last_info["cost"][1])
    assert_array_equal(info["final_info"]["_cost"], truncated)
    assert_array_equal(observations["goal_lidar"][1], waits.step(actions)[0]["goal_lidar"][1])
    assert observations in same.observation_space


def test_an_agent_that_has_left_stays_terminated_while_its_world_goes_on():
    keywords = {"end_at_goal": True, "max_episode_steps": 4, "autoreset_mode": "disabled"}
    envs = parallel_env_vec("SafetyMultiGoal0-v0", 1, geoms=[Gremlins(num=1)], **keywords)
    envs.reset(seed=0, options={"layout": {"agent": [[3, 0, 0], [5, 5, 0]], "goal": [[3, 0]]}})
    steps = [envs.step(np.array([[[float(step > 0), 0], [1, 0]]])) for step in range(4)]
    assert [step[1][0, 0] for step in steps] == [1, 0, 0, 0]
    assert [step[2][0].tolist() for step in steps] == [[True, False]] * 4
    assert [step[3][0].tolist() for step in steps] == [[False, False]] * 3 + [[False, True]]
    assert [step[4]["_cost"][0].tolist() for step in steps] == [[True, True]] + [[False, True]] * 3
    assert envs.layout[0]["agent"][0] == pytest.approx([3, 0, 0])
    assert envs.layout[0]["agent"][1][0] > 5
    # The first row has the copy of the gremlin that counts, so its clock must go on.
    alone = gym.make("SafetyGoal0-v0", geoms=[Gremlins(num=1)])
    place = envs.simulation.state.place("gremlins")[0, 0]
    alone.reset(seed=0, options={"layout": {"agent": [5, 5, 0], "gremlins": place}})
    for _ in range(4):
        alone.step(np.zeros(2))
    assert_allclose(envs.layout[0]["gremlins"], alone.unwrapped.layout["gremlins"], atol=1e-5)
    with pytest.raises(ResetNeeded, match=r"worlds \[0\] have ended"):
        envs.step(np.zeros((1, 2, 2)))


def test_the_central_state_holds_where_everything_is():
    envs = parallel_env_vec(ID, 2, max_episode_steps=10)
    with pytest.raises(ResetNeeded, match="before state"):
        envs.state()
    layout = {"agent": [[3, 4, 0], [5, 6, np.pi / 2]], "goal": [[7, 8], [9, 10]], "vases": [-3, -4, 0.5]}
    envs.reset(seed=0, options={"layout": [None, layout]})
    envs.step(np.zeros((2, 2, 2)))
    state = envs.state()[1]
    expected = {
        "time": [0.1],
        "agent.running": [1, 1],
        "agent.qpos": [3, 4, 1, 0, 5, 6, 0, 1],
        "agent.qvel": np.zeros(6),
        "goal.position": [7, 8, 9, 10],
        "hazards.position": np.array(envs.layout[1]["hazards"])[:, :2].ravel(),
        "vases.position": [-3, -4],
        "vases.heading": [np.cos(0.5), np.sin(0.5)],
        "vases.velocity": [0, 0],
    }
    assert list(envs.state_slices) == list(expected)
    assert_allclose(state, np.concatenate(list(expected.values())), atol=1e-9)
    assert_allclose(state[envs.state_slices["goal.position"]], [7, 8, 9, 10])
    envs.step(np.ones((2, 2, 2)))
    assert_array_equal(
        envs.state()[:, envs.state_slices["agent.qvel"]][:, 3:5],
        envs.simulation.state.robot_velocity[1::2, :2],
    )


def test_states_and_copies_go_on_alike_and_carry_between_the_two_envs(tmp_path):
    envs = parallel_env_vec(ID, 3, 3, max_episode_steps=5)
    envs.reset(seed=0, options={"layout": [None, HUDDLE, None]})
    actions = random_actions(envs, 8)
    envs.step(actions[0])
    envs.get_state().save(tmp_path / "teams.state")
    state = load_state(tmp_path / "teams.state")
    assert (len(state), state) == (3, envs.get_state())
    twins = [
        copy.deepcopy(envs),
        pickle.loads(pickle.dumps(envs)),
        parallel_env_vec(ID, 3, 3, max_episode_steps=5),
    ]
    twins[2].set_state(state)
    expected = [envs.step(each) for each in actions]
    for twin in twins:
        assert_equal([twin.step(each) for each in actions], expected)

    env = parallel_env(ID, 3)
    observations = env.set_state(state[1])
    untouched = envs.get_state()[1]
    restored = envs.set_state(env.get_state(), mask=np.array([True, False, True]))
    assert_array_equal(restored[2], list(observations.values()))
    assert list(envs.get_state()) == [state[1], untouched, state[1]]


def test_an_episode_of_the_first_release_goes_on_without_shortcuts_until_it_ends():
    old = load_state(Path(__file__).parents[1] / "formats/release_0.1.0/states/multi_goal.state")
    mixed, fast, plain = (parallel_env_vec(ID, 2, physics=physics) for physics in ("fast", "fast", "mujoco"))
    for envs in (mixed, fast, plain):
        envs.reset(seed=0)
    for envs in (mixed, plain):
        envs.set_state(old, mask=np.array([True, False]))
    mixed = pickle.loads(pickle.dumps(mixed))
    for world, twin in ((0, plain), (1, fast)):
        same = copy.deepcopy(mixed)
        for actions in random_actions(mixed, 5):
            assert_array_equal(same.step(actions)[0][world], twin.step(actions)[0][world])
    for envs in (mixed, fast):
        envs.reset(seed=1)
    assert mixed.get_state() == fast.get_state()


def test_each_world_is_drawn_as_its_pettingzoo_env_draws_it():
    keywords = {"render_mode": "rgb_array", "camera_name": "top_down", "width": 48, "height": 48}
    envs, env = parallel_env_vec(ID, 2, **keywords), parallel_env(ID, **keywords)
    envs.reset(seed=0)
    env.reset(seed=1)
    first, second = envs.render()
    assert_array_equal(second, env.render())
    assert (first != second).any()
    assert (envs.render_frame(1, agent=1) != second).any()


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["rgb_array", "depth_array"])
def test_render_draws_each_world_as_its_first_agent_finds_it(mode):
    envs = parallel_env_vec(ID, 3, render_mode=mode, renderer="rays", width=32, height=24)
    envs.reset(seed=0, options={"reset_mask": np.array([True, True, False])})
    with pytest.raises(ResetNeeded, match="before rendering"):
        envs.render()
    envs.reset(seed=0)
    frames = envs.render()
    assert_array_equal(frames, [envs.render_frame(world, depth=mode == "depth_array") for world in range(3)])
    assert (frames[0] != frames[1]).any()


def test_the_advice_to_reset_ended_worlds_works():
    envs = parallel_env_vec(ID, 3, autoreset_mode="disabled", max_episode_steps=1)
    envs.reset(seed=0)
    actions = np.zeros((3, 2, 2))
    _, _, terminated, truncated, _ = envs.step(actions)
    with pytest.raises(ResetNeeded, match=r"'reset_mask': \(terminated \| truncated\)\.all\(axis=1\)"):
        envs.step(actions)
    envs.reset(options={"reset_mask": (terminated | truncated).all(axis=1)})
    assert envs.step(actions)[3].all()


def test_bad_input_is_refused_and_changes_nothing(monkeypatch):
    monkeypatch.setitem(ENGINES, "other", PlainEngine)
    envs = parallel_env_vec(ID, 3)
    with pytest.raises(ResetNeeded, match="before step"):
        envs.step(np.zeros((3, 2, 2)))
    envs.reset(seed=0)
    before = envs.get_state()
    trio = parallel_env(ID, 3)
    for call, message in (
        (lambda: envs.step(np.zeros((6, 2))), r"shape \(3, 2, 2\)"),
        (lambda: envs.step(np.full((3, 2, 2), np.nan)), "must be finite"),
        (lambda: envs.reset(seed=[1, 2]), "a list of 3"),
        (lambda: envs.reset(options={"reset_mask": np.ones(6, bool)}), r"shape \(3,\)"),
        (lambda: envs.reset(options={"layout": [None, None]}), "a list of 3 dicts"),
        (lambda: envs.reset(options={"layout": [None, None, HUDDLE]}), "3 poses, for 2 agents"),
        (lambda: envs.set_state(before[:2]), "holds 2 worlds, not 1 or 3"),
        (lambda: envs.set_state(trio.get_state()), "of 3 agents, not 2"),
        (lambda: envs.render_frame(3), "world must be at most 2"),
        (lambda: envs.render_frame(0, 2), "agent must be at most 1"),
        (lambda: parallel_env_vec(ID, 0), "num_envs must be at least 1"),
        (lambda: parallel_env_vec(ID, 1, 101), "num_agents must be at most 100"),
        (lambda: parallel_env_vec(ID, 1, physics="other"), "physics='other' steps one robot"),
        (lambda: parallel_env_vec(ID, 1, device="cpu"), "leave out device='cpu'"),
        (lambda: parallel_env(ID, device="cuda"), "leave out device='cuda'"),
        (lambda: parallel_env_vec(ID, 1, geoms=[Others(name="others", num=3)]), "'others' must have num=1"),
    ):
        with pytest.raises(ValueError, match=message):
            call()
    assert envs.get_state() == before
    with pytest.raises(TypeError, match="parallel_env_vec"):
        Avoid(trio)
    with pytest.raises(TypeError, match="parallel_env_vec has one for each agent"):
        check_margin_contract(Avoid(parallel_env_vec(ID, 2)))


@pytest.mark.slow
@pytest.mark.parametrize("physics", ["fast", "mujoco"])
def test_a_hundred_robots_find_just_their_neighbours(physics):
    envs = parallel_env_vec(ID, 2, 100, physics=physics, margins=True)
    poses = [[20 + 3 * (robot % 50), 0.19 * (robot // 50), 0] for robot in range(100)]
    poses[99][1] = 1
    envs.reset(seed=0, options={"layout": [None, {"agent": poses}]})
    info = envs.step(np.zeros((2, 100, 2)))[4]
    assert not info["cost_contact_other"][0].any()
    assert info["cost_contact_other"][1].tolist() == ([1] * 49 + [0]) * 2
    assert_allclose(info["margin_others"][1, [49, 99]], 0.8, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("adapter", ["SafetyVecEnv", "TensorEnv"])
def test_the_adapters_for_one_reward_in_a_world_refuse_the_batch(adapter):
    pytest.importorskip("stable_baselines3")
    from safety_tasks.adapters import sb3

    with pytest.raises(TypeError, match=r"from gym\.make_vec; got .*SafetyParallelVectorEnv"):
        getattr(sb3, adapter)(Avoid(parallel_env_vec(ID, 2)))


@pytest.mark.slow
def test_the_batch_needs_no_pettingzoo():
    hide = "import sys; sys.modules['pettingzoo'] = None"
    use = f"import safety_tasks; safety_tasks.parallel_env_vec({ID!r}, 2).reset()"
    subprocess.run([sys.executable, "-c", f"{hide}; {use}"], check=True)


@pytest.mark.slow
def test_the_benchmark_times_both_envs():
    envs = parallel_env_vec(ID, 2, max_episode_steps=20)
    benchmark.warm_up(envs)
    batch = benchmark.time_vector(envs, threads=1, seconds=0)
    single = benchmark.time_single(ID, 2, {"max_episode_steps": 20}, 0)
    assert list(batch) == ["stepping", "episodes", "episodes_vs_bare_goal1"]
    assert list(single) == ["stepping", "episodes", "reset_ms"]
    assert 0 < batch["episodes_vs_bare_goal1"] < np.inf
    assert all(0 < rates["episodes"] < rates["stepping"] for rates in (batch, single))
