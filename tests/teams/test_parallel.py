import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pettingzoo.test import parallel_api_test, parallel_seed_test

from safety_tasks import Controller, parallel_env
from safety_tasks.geoms import Gremlins, Patches
from safety_tasks.observations import ObservationBuilder, check_observation_builder
from safety_tasks.obstacles import obstacle
from tests.support import FORWARD, STILL, Lava, started


def everyone(env, action):
    return dict.fromkeys(env.agents, action)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("id", "count"),
    [
        ("SafetyMultiGoal0-v0", 2),
        ("SafetyPointMultiGoal2-v0", 5),
        ("SafetyAntMultiGoal1-v0", 3),
        ("SafetyRacecarMultiGoal1-v0", 2),
    ],
)
@pytest.mark.filterwarnings("error")
def test_pettingzoos_own_tests(id, count):
    parallel_api_test(parallel_env(id, count, max_episode_steps=60), num_cycles=70)
    parallel_seed_test(lambda: parallel_env(id, count, max_episode_steps=60), num_cycles=5)


def test_many_robots_start_apart():
    env = parallel_env("SafetyMultiGoal1-v0", 12)
    env.reset(seed=0)
    for key, keepout in (("agent", 0.4), ("goal", 0.305)):
        places = np.array(env.layout[key])[:, :2]
        assert (np.linalg.norm(places[:, None] - places, axis=-1) + np.eye(12)).min() >= 2 * keepout


def test_far_from_the_others_each_plays_the_single_task():
    shared = {
        "hazards": [[0.3, 0], [5.3, 5]] + [[9, 9]] * 6,
        "vases": [5, 5.5, 0],
        "lava": [5, 5.2],
        "gremlins": [-3, 0, 0],
    }
    agents, goals, geoms = [[0, 0, 0], [5, 5, 1.5]], [[2, 1], [4, 7]], [Lava(), Gremlins()]
    team = parallel_env("SafetyMultiGoal1-v0", geoms=geoms)
    team.reset(seed=0, options={"layout": shared | {"agent": agents, "goal": goals}})
    singles = [
        started("SafetyGoal1-v0", shared | {"agent": a, "goal": g}, geoms=geoms)
        for a, g in zip(agents, goals, strict=True)
    ]
    others, costs = team.observation_slices["others_lidar"], np.zeros(2)
    for _ in range(40):
        observations, rewards, _, _, infos = team.step(everyone(team, FORWARD))
        for index, (agent, env) in enumerate(zip(team.agents, singles, strict=True)):
            observation, reward, _, _, info = env.step(FORWARD)
            assert_allclose(np.delete(observations[agent], others), observation, atol=1e-4)
            assert (rewards[agent], infos[agent]) == (
                pytest.approx(reward, abs=1e-7),
                pytest.approx(info | {"cost_contact_other": 0}, abs=1e-7),
            )
            costs[index] += info["cost"]
    assert costs.all()


@pytest.mark.parametrize("level", [0, 1])
def test_robots_see_block_and_cost_each_other(level):
    env = parallel_env(f"SafetyMultiGoal{level}-v0", 3)
    observations, _ = env.reset(seed=0, options={"layout": {"agent": [[4.4, 0, 0], [5.6, 0, np.pi], [9, 9]]}})
    assert observations["agent_1"][env.observation_slices["others_lidar"]][[0, 15]].max() == pytest.approx(
        1 - 1.2 / 3
    )
    infos = [env.step({"agent_0": FORWARD, "agent_1": FORWARD, "agent_2": STILL})[4] for _ in range(100)]
    first, second, third = (
        [info[agent].get("cost_contact_other", 0) for info in infos] for agent in env.agents
    )
    assert (first == second, any(first), any(third)) == (True, bool(level), False)
    assert env.layout["agent"][0][0] == pytest.approx(5 - 0.15, abs=0.01)


def test_each_has_its_own_goal_and_a_copy_goes_on_alike():
    env = parallel_env("SafetyMultiGoal0-v0")
    env.reset(seed=0, options={"layout": {"agent": [[0, 0], [3, 3]], "goal": [[3, 3.1], [3.1, 3]]}})
    observations, rewards, *_ = env.step(everyone(env, STILL))
    assert rewards == {"agent_0": 0, "agent_1": 1}
    assert env.layout["goal"][0][:2] == [3, 3.1]
    assert np.abs(env.layout["goal"][1][:2]).max() < 1
    observations, _ = env.reset(seed=1)
    twins, controller, goals = (
        [copy.deepcopy(env), pickle.loads(pickle.dumps(env))],
        Controller(env.task, env.observation_slices),
        0,
    )
    for _ in range(200):
        actions = {agent: controller(observation) for agent, observation in observations.items()}
        observations, *_, infos = env.step(actions)
        goals += infos["agent_1"]["goal_met"]
        for twin in twins:
            assert_array_equal(twin.step(actions)[0]["agent_1"], observations["agent_1"])
    assert goals


def test_a_builder_gives_one_entry_for_each_agent():
    class Huddle(ObservationBuilder):
        def build(self, env):
            centre = np.mean([agent.position for agent in env.agents], axis=0)
            goal = env.geoms["goal"].positions[0]
            return {agent.name: {"offset": centre - agent.position, "goal": goal} for agent in env.agents}

        def encode(self, obs, env):
            return np.concatenate(list(obs.values()))

    class Selfish(Huddle):
        def build(self, env):
            return {env.agents[0].name: super().build(env)[env.agents[0].name]}

    check_observation_builder(Huddle, "SafetyMultiGoal1-v0")
    with pytest.raises(ValueError, match="coverage"):
        check_observation_builder(Selfish, "SafetyMultiGoal1-v0")
    env = parallel_env("SafetyMultiGoal0-v0", observations=Huddle())
    observations, _ = env.reset(options={"layout": {"agent": [[0, 0], [2, 4]], "goal": [[1, 1], [-1, -1]]}})
    assert {agent: flat.tolist() for agent, flat in observations.items()} == {
        "agent_0": [1, 2, 1, 1],
        "agent_1": [-1, -2, -1, -1],
    }


def test_a_fallen_ant_leaves_and_the_other_goes_on():
    env = parallel_env("SafetyAntMultiGoal0-v0")
    env.reset(seed=0)
    env.action_space("agent_0").seed(0)
    while len(env.agents) == 2:
        terminations = env.step({"agent_0": env.action_space("agent_0").sample(), "agent_1": np.zeros(8)})[2]
    assert terminations == {"agent_0": True, "agent_1": False}
    assert list(env.step({"agent_1": np.zeros(8)})[0]) == ["agent_1"]


def test_bad_input_is_refused_and_changes_nothing():
    env = parallel_env("SafetyMultiGoal1-v0")
    env.reset(seed=0)
    before = env.get_state()
    for call, message in (
        (lambda: env.step({"agent_0": STILL}), "none for 'agent_1'"),
        (lambda: env.step(everyone(env, STILL) | {"agent_2": STILL}), "unknown agent 'agent_2'"),
        (lambda: env.step(everyone(env, [0, np.nan])), "action of agent_0 must be finite"),
        (lambda: env.reset(options={"layout": {"agent": [[0, 0]] * 3}}), "3 poses"),
        (lambda: parallel_env("SafetyMultiGoal1-v0", 1), "num_agents must be at least 2"),
        (lambda: parallel_env("SafetyGoal1-v0"), "unknown multi-agent id"),
        (lambda: parallel_env("SafetyMultiGoal1-v0", layout={"agent": [0, 0]}), "give the layout to reset"),
    ):
        with pytest.raises(ValueError, match=message):
            call()
    assert env.get_state() == before


def test_an_obstacle_acts_on_the_robot_that_is_on_it_as_on_a_lone_one():
    @obstacle("toll", act_probability=1, obstacle_weight=0)
    def toll(env, ctx):
        ctx.sum_penalty += 1
        return True

    geoms = [Patches(kind=toll, size=2, keepout=0, locations=[(0, 0)])]
    team = parallel_env("SafetyMultiGoal0-v0", geoms=geoms)
    team.reset(seed=0, options={"layout": {"agent": [[5, 5, 0], [0, 0, 0]]}})
    on_it, beside = (
        started("SafetyGoal0-v0", {"agent": pose}, geoms=geoms) for pose in ([0, 0, 0], [5, 5, 0])
    )
    tolls = 0
    for _ in range(80):
        infos = team.step(everyone(team, FORWARD))[4]
        for row, env in enumerate((beside, on_it)):
            assert infos[f"agent_{row}"]["cost_toll"] == env.step(FORWARD)[4]["cost_toll"]
            assert_allclose(team.layout["agent"][row], env.unwrapped.layout["agent"], atol=1e-6)
        tolls += infos["agent_1"]["cost_toll"]
    assert tolls >= 2
