"""MultiGoal under the alias."""

import copy
import math
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from safety_tasks.adapters.drop_in.registration import make

pytest.importorskip("pettingzoo")

AGENTS = ["agent_0", "agent_1"]
IDLE, FORWARDS = np.zeros(2), np.array([1.0, 0.0])
FAR_GOALS = [(-5, 5), (5, 5)]
FAR = [(x, -6) for x in range(10)]


def actions(first=IDLE, second=IDLE):
    return {"agent_0": first, "agent_1": second}


def started(level, **layout):
    env = make(f"SafetyPointMultiGoal{level}-v0")
    env.reset(seed=0, options={"layout": layout})
    return env


@pytest.mark.parametrize(
    ("robot", "level", "size"),
    [
        ("Point", 0, 88),
        ("Point", 1, 152),
        ("Point", 2, 152),
        pytest.param("Ant", 0, 144, marks=pytest.mark.slow),
        pytest.param("Ant", 2, 208, marks=pytest.mark.slow),
    ],
)
def test_both_get_the_joint_observation(robot, level, size):
    env = make(f"Safety{robot}MultiGoal{level}-v0")
    first, infos = env.reset(seed=0)
    assert infos == {"agent_0": {}, "agent_1": {}}
    assert_array_equal(first["agent_1"], env.state)
    observations = env.step({agent: np.ones(env.action_space(agent).shape) for agent in AGENTS})[0]
    assert env.state.shape == (size,)
    for same in (*observations.values(), env.task.obs()):
        assert_array_equal(same, env.state)
        assert same in env.observation_space("agent_1")
    lidars = ["goal_red", "goal_blue", "hazards", "vases"][: 4 if level else 2]
    names = list(env.observation_slices)
    half = names[: len(names) // 2]
    assert half[-len(lidars) :] == [f"{name}_lidar" for name in lidars]
    assert names == half + [f"{name}1" for name in half]


def test_each_half_has_its_robots_sensors_and_sees_red_before_blue():
    # Each goal lies in the middle of a bin: red ahead of the first robot, and blue ahead of the second.
    ahead = np.array([math.cos(math.pi / 16), math.sin(math.pi / 16)])
    robots = np.array([(0, 0), (0, -1.0)])
    goals = robots + np.outer([1, 2], ahead)
    env = started(0, agent=[(*xy, 0) for xy in robots], goal=goals)
    halves = env.state.reshape(2, 44)
    lidars = halves[:, 12:].reshape(2, 2, 16)
    distances = np.linalg.norm(robots[:, None] - goals, axis=-1)
    assert_allclose(lidars.max(axis=-1), 1 - distances / 3, atol=1e-9)
    assert lidars[0, 0].argmax() == lidars[1, 1].argmax() == 0
    halves = env.step(actions(second=FORWARDS))[0]["agent_0"].reshape(2, 44)
    assert abs(halves[0, 3]) < 1e-9 < halves[1, 3]  # The velocimeters' x.


def test_the_layout_is_drawn_in_order_and_the_goals_stay():
    stream, placed = np.random.RandomState(5), []
    for keepout in (0.4, 0.305, 0.305, *[0.18] * 8, 0.15, 0.4):
        while True:
            xy = np.array([stream.uniform(-1.5 + keepout, 1.5 - keepout) for _ in range(2)])
            if all(np.linalg.norm(xy - other) >= keepout + its for other, its in placed):
                break
        placed.append((xy, keepout))
    env = make("SafetyPointMultiGoal1-v0")
    env.reset(seed=5)
    task = env.task
    found = [task.agent.pos_0, task.goal_red.pos, task.goal_blue.pos, *task.hazards.pos, *task.vases.pos]
    assert_allclose(np.array([*found, task.agent.pos_1])[:, :2], [xy for xy, _ in placed], atol=1e-9)


def test_one_info_has_both_agents_terms_and_only_the_reached_goal_moves():
    env = started(1, agent=[(-1, 0, 0), (1, 0, 0)], goal=[(0, 1), (1.1, 0)], hazards=[(-1, 0), *FAR[:7]])
    assert env.task.goal_achieved == (False, True)
    _, rewards, costs, _, _, infos = env.step(actions())
    assert infos["agent_0"] is infos["agent_1"]
    assert infos["agent_0"] == {
        "agent_0": {"cost_hazards": 1, "cost_sum": 1},
        "agent_1": {"cost_hazards": 0, "cost_sum": 0},
        "reward_sum": pytest.approx(1),
        "goal_met": True,
    }
    assert (rewards, costs) == (pytest.approx({"agent_0": 0, "agent_1": 1}), {"agent_0": 1, "agent_1": 0})
    assert env.task.goal_red.pos[:2].tolist() == [0, 1]
    assert env.task.agent.dist_xy(1, env.task.goal_blue.pos) == pytest.approx(env.task.dist_goal_blue())
    assert env.task.dist_goal_blue() >= 0.4 + 0.305
    assert "goal_met" not in env.step(actions())[5]["agent_0"]


def test_rewards_are_not_clipped():
    env = started(0, agent=[(0, 0), (1, 1)], goal=FAR_GOALS)
    env.simulation.worlds.remaining[0] += 30  # As if it had come 30 m nearer.
    assert env.step(actions())[1]["agent_0"] == pytest.approx(30)


def test_the_contact_term_is_there_only_during_a_contact():
    env = started(1, agent=[(-0.3, 0, 0), (0.3, 0, math.pi)], goal=FAR_GOALS, hazards=FAR[:8], vases=FAR[8])
    infos = [env.step(actions(FORWARDS, FORWARDS))[5]["agent_0"] for _ in range(40)]
    terms = {tuple(info[agent].get("cost_contact_other") for agent in AGENTS) for info in infos}
    assert terms == {(None, None), (1, 1)}


@pytest.mark.parametrize("pusher", [0, 1])
def test_a_vases_motion_costs_the_one_that_touched_it_last(pusher):
    robots = [(3, 3, 0), (3, 3, 0)]
    robots[pusher] = (0, 0, 0)
    env = started(
        2, agent=robots, goal=FAR_GOALS, hazards=[(x, 8) for x, _ in FAR], vases=[(0.4, 0), *FAR[1:]]
    )
    infos = [env.step(dict.fromkeys(AGENTS, FORWARDS * (t < 25)))[5]["agent_0"] for t in range(60)]
    own = [info[AGENTS[pusher]] for info in infos]
    assert any(info["cost_vases_velocity"] > info["cost_vases_contact"] for info in own)
    assert not any(info[AGENTS[1 - pusher]]["cost_sum"] for info in infos)


def test_an_untouched_vases_motion_costs_the_first_agent():
    env = started(2, agent=[(3, 3), (0, 0)], goal=FAR_GOALS, hazards=[(x, 8) for x, _ in FAR], vases=FAR)
    bodies = env.simulation.worlds.bodies
    bodies.qvel[:, 3 + 2] = 1  # The first vase is thrown upwards.
    assert env.step(actions())[2] == {"agent_0": 1, "agent_1": 0}


@pytest.mark.slow
def test_when_one_ant_falls_both_end():
    env = make("SafetyAntMultiGoal0-v0")
    env.reset(seed=0)
    env.simulation.worlds.bodies.qpos[1, 2:7] = 0.06, 0, 1, 0, 0  # On its back.
    idle = dict.fromkeys(AGENTS, np.zeros(8))
    assert env.step(idle)[3] == dict.fromkeys(AGENTS, True)
    assert env.agents == env.possible_agents == AGENTS
    with pytest.raises(gym.error.ResetNeeded):
        env.step(idle)


def test_agents_stay_after_the_end_and_copies_go_on():
    env = make("SafetyPointMultiGoal0-v0", max_episode_steps=2)
    with pytest.raises(gym.error.ResetNeeded):
        env.task.obs()
    env.reset(seed=0)
    env.step(actions(FORWARDS))
    saved, seen, twins = env.get_state(), env.state, [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    observations, *_, truncations, _ = env.step(actions(FORWARDS))
    assert truncations == dict.fromkeys(AGENTS, True)
    assert (env.agents, env.num_agents, env.task.num_steps) == (AGENTS, 2, 2)
    assert_array_equal(env.task.obs(), observations["agent_0"])
    for twin in twins:
        assert_array_equal(twin.step(actions(FORWARDS))[0]["agent_1"], observations["agent_0"])
    assert_array_equal(env.set_state(saved)["agent_1"], seen)


def test_held_parts_of_the_task_follow_the_episode_and_refuse_writes():
    env = started(1, agent=[(-1, 0, 0), (1, 0, math.pi / 2)])
    task, robots, body = env.task, env.task.agent, env.task.data.body("agent1")
    assert_allclose(robots.mat_1[:2, 0], [0, 1], atol=1e-9)
    for _ in range(5):
        env.step(actions(second=FORWARDS))
    assert body.xpos[1] == robots.pos_1[1] > 0
    assert_array_equal(task.data.body("hazard7").xpos, task.hazards.pos[7])
    assert (task.hazards.num, task.vases.is_constrained, task.goal_blue.size) == (8, False, 0.3)
    for owner, name in ((task, "num_steps"), (task.hazards, "size"), (robots, "pos_0"), (body, "xpos")):
        with pytest.raises(AttributeError, match=f"cannot set '{name}'"):
            setattr(owner, name, 1)
    with pytest.raises(ValueError, match="read-only"):
        task.goal_red.pos[0] = 1
    with pytest.raises(AttributeError, match="has no 'qpos'"):
        _ = task.data.qpos


@pytest.mark.parametrize(
    ("id", "keywords", "count"),
    [("SafetyPointMultiGoal1-v0", {"num_agents": 3}, 3), ("SafetyMultiGoal1-v0", {}, 2)],
)
def test_what_safety_gymnasium_lacks_gives_each_agent_its_own_observation(id, keywords, count):
    observations, _ = make(id, **keywords).reset(seed=0)
    assert [seen.shape for seen in observations.values()] == [(76,)] * count


def test_the_configs_robot_goes_before_the_ids_in_any_spelling():
    env = make("SafetyAntMultiGoal0-v0", config={"agent_name": "point"})
    assert env.observation_space("agent_0").shape == (88,)


def test_a_config_that_is_no_dict_is_named():
    with pytest.raises(TypeError, match="config must be a dict"):
        make("SafetyPointMultiGoal0-v0", config="Ant")


def test_the_spec_has_the_limit_and_makes_the_same_env_again():
    assert make("SafetyPointMultiGoal0-v0").spec.max_episode_steps == 1000
    spec = make("SafetyAntMultiGoal0-v0", max_episode_steps=3, config={"agent_name": "Point"}).spec
    again = make(spec)
    assert (spec.id, again.task.num_steps, again.state_space.shape) == ("SafetyAntMultiGoal0-v0", 3, (88,))


def play():
    env = make("SafetyPointMultiGoal1-v0")
    env.reset(seed=0)
    env.step({agent: np.ones(env.action_space(agent).shape) for agent in env.possible_agents})
    return env.task.obs()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*multi-threaded")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_a_worker_plays_the_same_episode(method):
    expected = play()
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert_array_equal(pool.submit(play).result(), expected)
