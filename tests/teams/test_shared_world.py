"""Margins between robots, and geoms that must be in one place for all of them."""

from dataclasses import dataclass

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from safety_tasks import parallel_env, parallel_env_vec
from safety_tasks.geoms import Goal, Pillars
from safety_tasks.margins import Adversarial, ReachAvoid
from safety_tasks.tasks import ReachGoal
from tests.support import STILL, Chaser, slow_except, started
from tests.teams.reference import plain_team

NORTH = np.pi / 2
ROBOTS = ["Point", "Car", "Racecar", "Ant", "Doggo"]


def test_the_margin_to_the_others_is_the_least_gap_between_surfaces():
    """Point is a ball of radius 0.1, with a nose that ends 0.15 ahead of its centre."""
    env = parallel_env("SafetyMultiGoal1-v0", 4, margins=True)
    # The ball to the north has the nearest centre, but the nose to the east is nearer.
    agents = [[20, 0, 0], [20, 0.5, NORTH], [20.55, 0, np.pi], [40, 0, 0]]
    _, infos = env.reset(seed=0, options={"layout": {"agent": agents}})
    stepped = env.step(dict.fromkeys(env.agents, STILL))[4]
    for each in (infos, stepped):
        assert_allclose([info["margin_others"] for info in each.values()], [0.25, 0.3, 0.25, 5], atol=1e-6)
        assert all(info["margin"] == info["margin_others"] for info in each.values())


@pytest.mark.parametrize("robot", slow_except(ROBOTS, ["Point", "Car"]))
def test_the_gap_between_two_robots_is_mujocos_least_distance_between_their_geoms(robot):
    envs = parallel_env_vec(f"Safety{robot}MultiGoal1-v0", 12, margins=True)
    scene, rng = envs.simulation.scene, np.random.default_rng(0)
    layouts = [
        {"agent": [[20, 0, rng.uniform(0, 6)], [20 + scene.robot_reach * apart, 0.05, rng.uniform(0, 6)]]}
        for apart in np.linspace(2, 5, 12)
    ]
    envs.reset(seed=0, options={"layout": layouts})
    for _ in range(3):
        info = envs.step(rng.uniform(envs.action_space.low, envs.action_space.high))[4]

    model, size = plain_team(scene, 2).model, scene.robot_model.model.nq
    # The scene keeps MuJoCo's older convex collider, whose distances can be centimetres off.
    model.opt.disableflags &= ~int(mujoco.mjtDisableBit.mjDSBL_NATIVECCD)
    model.opt.ccd_tolerance, model.opt.ccd_iterations = 1e-12, 500
    data = mujoco.MjData(model)
    roots, solid = model.body_rootid[model.geom_bodyid], (model.geom_contype | model.geom_conaffinity) > 0
    ours, theirs = (
        np.flatnonzero(solid & (roots == model.body(name).id)) for name in ("agent", "robot 1/agent")
    )
    joints = envs.simulation.worlds.bodies.qpos[:, :size].reshape(12, 2, size)
    for (first, second), gaps in zip(joints, info["margin_others"], strict=True):
        data.qpos[:size], data.qpos[-size:] = first, second
        mujoco.mj_kinematics(model, data)
        least = min(mujoco.mj_geomDistance(model, data, a, b, 10, None) for a in ours for b in theirs)
        assert_allclose(gaps, least, rtol=0, atol=1e-6)


@pytest.mark.parametrize("robot", slow_except(ROBOTS, ["Point"]))
def test_the_margin_is_negative_exactly_when_another_robot_costs(robot):
    envs = parallel_env_vec(f"Safety{robot}MultiGoal1-v0", 8, margins=True)
    reach = envs.simulation.scene.robot_reach
    layouts = [{"agent": [[20, 0, 0], [20 + reach * apart, 0, 3]]} for apart in np.linspace(0.8, 2.4, 8)]
    _, info = envs.reset(seed=0, options={"layout": layouts})
    assert info["margin_others"][0, 0] < 0 < info["margin_others"][-1, 0]
    touches = 0
    for _ in range(15):
        info = envs.step(envs.action_space.high / 2)[4]
        present = info["_cost"] & ~np.equal(envs.simulation.state.steps, 0).reshape(8, 2)
        assert_array_equal((info["margin_others"] < 0)[present], (info["cost_contact_other"] > 0)[present])
        assert_array_equal(info["margin_others"][:, 0], info["margin_others"][:, 1])
        touches += info["cost_contact_other"].sum()
    assert touches


def test_the_margin_wrappers_end_and_push_each_agent_by_itself():
    envs = Adversarial(ReachAvoid(parallel_env_vec("SafetyMultiGoal1-v0", 1)))
    layout = {"agent": [[10, 0, 0], [20, 0, 0]], "hazards": [[10, 0]], "goal": [[0, 0], [22, 0]]}
    envs.reset(seed=0, options={"layout": layout})
    assert envs.action_space.shape == (1, 2, 4)
    _, g, terminated, _, info = envs.step(np.zeros((1, 2, 4)))
    assert_allclose([g[0], info["l_x"][0]], [[-0.2, 5], [0.3 - 10, 0.3 - 2]], atol=1e-9)
    assert terminated.tolist() == [[True, False]]
    alone = Adversarial(started("SafetyGoal1-v0", {"agent": [20, 0, 0]}))
    for _ in range(3):
        _, g, terminated, *_ = envs.step(np.tile([0, 0, 0, 1], (1, 2, 1)))
        alone.step(np.array([0, 0, 0, 1]))
    assert (g.tolist(), terminated.tolist()) == ([[0, 5]], [[True, False]])
    assert alone.unwrapped.layout["agent"][1] > 1e-4
    assert_allclose(
        envs.unwrapped.layout[0]["agent"], [[10, 0, 0], alone.unwrapped.layout["agent"]], atol=1e-9
    )


def test_each_instance_moves_as_its_hook_says_for_the_nearest_running_agent():
    envs = parallel_env_vec("SafetyMultiGoal0-v0", 2, geoms=[Chaser(num=2)], end_at_goal=True)
    layout = {"agent": [[4, 0], [4, 10]], "chaser": [[0, 9], [0, 1]]}
    envs.reset(seed=0, options={"layout": [layout, layout | {"goal": [[4, 0]]}]})
    for _ in range(2):
        envs.step(np.zeros((2, 2, 2)))

    def chased(place, *robots):
        for robot in robots:
            place = np.add(place, 0.01 * np.subtract(layout["agent"][robot], place))
        return place

    both_run = [chased([0, 9], 1, 1), chased([0, 1], 0, 0)]
    first_has_left = [chased([0, 9], 1, 1), chased([0, 1], 0, 1)]
    places = envs.simulation.state.position("chaser")[..., :2]
    assert_allclose(places, [both_run, both_run, first_has_left, first_has_left], atol=1e-9)


def test_a_moving_geom_has_one_memory_so_it_does_not_jump():
    @dataclass(frozen=True, kw_only=True)
    class Wanderer(Chaser):
        def reset(self, state, rng):
            return {"place": state.place(self)[..., :2] + rng.uniform(-0.01, 0.01, each=(self.num, 2))}

        def update(self, state, rng):
            return {"place": state.memory(self)["place"] + rng.uniform(0.04, 0.06, each=(self.num, 2))}

        def move(self, state):
            return state.memory(self)["place"]

    envs = parallel_env_vec("SafetyMultiGoal0-v0", 1, geoms=[Wanderer()])
    envs.reset(seed=0, options={"layout": {"agent": [[0, 2], [3, 1]], "wanderer": [0, 0]}})
    state = envs.simulation.state
    nearest = set()
    for _ in range(40):
        (planned, as_the_other_knows) = state.memory("wanderer")["place"].copy()
        assert_array_equal(planned, as_the_other_knows)
        nearest.add(state.distance("wanderer").argmin())
        envs.step(np.zeros((1, 2, 2)))
        assert_array_equal(state.position("wanderer")[..., :2], [planned, planned])
    assert nearest == {0, 1}


def test_a_goal_with_a_move_hook_is_still_each_agents_own():
    @dataclass(frozen=True, kw_only=True)
    class Fleeing(Goal):
        name: str = "goal"

        def move(self, state):
            return state.robot_position[:, None, :2] + 1

    envs = parallel_env_vec("SafetyMultiGoal0-v0", 1, geoms=[Fleeing()])
    envs.reset(seed=0, options={"layout": {"agent": [[0, 2], [3, 1]]}})
    envs.step(np.zeros((1, 2, 2)))
    assert_allclose(np.array(envs.layout[0]["goal"])[:, :2], [[1, 3], [4, 2]])


def test_a_solid_that_one_agents_new_goal_moves_is_moved_for_all():
    @dataclass(frozen=True, kw_only=True)
    class Rearranging(ReachGoal):
        def draw_goal(self, state, goals):
            super().draw_goal(state, goals)
            goals.scatter("pillars")

    envs = parallel_env_vec("SafetyMultiGoal0-v0", 1, objective=Rearranging(), geoms=[Pillars(num=1)])
    layout = {"agent": [[5, 0], [5, 5]], "goal": [[0, 0], [5, 5]], "pillars": [9, 9]}
    envs.reset(seed=0, options={"layout": layout})
    assert envs.step(np.zeros((1, 2, 2)))[4]["goal_met"].tolist() == [[False, True]]
    first, second = envs.simulation.state.position("pillars")
    assert_array_equal(first, second)
    assert np.abs(first[0, :2]).max() < 1
