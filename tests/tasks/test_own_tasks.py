import os
import subprocess
import sys
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from safety_tasks import Task, get_task, register_task
from safety_tasks.envs import SafetyEnv
from safety_tasks.geoms import Goal, Hazards, Pillars
from safety_tasks.tasks import Objective, ReachGoal
from tests.support import FORWARD, STILL, Chaser, Flicker, Lava, Piston, drive, started

USERS_FILE = """
from dataclasses import dataclass
import gymnasium as gym, numpy as np, safety_tasks
from safety_tasks.geoms import Hazards
from safety_tasks.tasks import Objective

@dataclass(frozen=True, kw_only=True)
class Toll(Hazards):
    def compute_cost(self, state):
        return state.steps * self.cost

@dataclass(frozen=True, kw_only=True)
class Stay(Objective):
    def reward(self, state, progress):
        return -state.distance("toll")[:, 0]

if __name__ == "__main__":
    safety_tasks.register_task("Toll-v0", safety_tasks.Task(objective=Stay(), geoms=[Toll(cost=2)]))
    results = []
    spawned = gym.make_vec("Toll-v0", 2, "async", vector_kwargs={"context": "spawn"})
    for envs in (gym.make_vec("Toll-v0", 2), spawned):
        envs.reset(seed=0)
        _, reward, _, _, info = envs.step(np.ones((2, 2)))
        results.append((reward.tolist(), info["cost_toll"].tolist()))
        envs.close()
    assert results[0] == results[1] and results[0][1] == [2, 2], results
"""


@dataclass(frozen=True, kw_only=True)
class Tour(Objective):
    """Visit the lava pools in turn."""

    def needs(self):
        return ["lava"]

    def distance(self, state):
        return (state.distance("lava") * state.is_target("lava")).sum(axis=-1)

    def goal_met(self, state):
        return self.distance(state) < 0.1

    def draw_goal(self, state, goals):
        current = state.is_target("lava")
        goals.aim("lava", np.where(current.any(axis=-1), (current.argmax(axis=-1) + 1) % 2, 0))


@pytest.mark.slow
def test_a_task_from_the_users_own_file_runs_in_spawned_workers(tmp_path, request):
    (tmp_path / "mine.py").write_text(USERS_FILE)
    environment = os.environ | {"PYTHONPATH": str(request.config.rootpath)}
    subprocess.run([sys.executable, "mine.py"], cwd=tmp_path, env=environment, check=True, timeout=200)


def test_registering():
    task = get_task("SafetyGoal1-v0").with_geoms(Lava()).replace(episode_steps=7)
    for _ in range(2):
        register_task("LavaSeven-v0", task)
    assert get_task("LavaSeven-v0") == task
    env = started("LavaSeven-v0")
    assert [env.step(STILL)[3] for _ in range(7)] == [False] * 6 + [True]
    assert "lava" not in [geom.name for geom in get_task("SafetyGoal1-v0").geoms]
    for id, message in (
        ("SafetyGoal1-v0", "is taken"),
        ("CartPole-v1", "is taken"),
        ("no good", "must look like"),
    ):
        with pytest.raises(ValueError, match=message):
            register_task(id, task)


def test_a_task_refuses_an_objective_without_its_geoms():
    with pytest.raises(ValueError, match="ReachGoal needs a geom named 'goal'"):
        Task(objective=ReachGoal(), geoms=[Hazards()])


def test_a_users_objective_earns_progress_and_bonuses():
    layout = {"agent": [0, 0, 0], "lava": [[0.5, 0], [1, 0]]}
    env = SafetyEnv(Task(objective=Tour(bonus=2), geoms=[Lava(num=2)], layout=layout))
    env.reset()
    total = goals = 0
    while goals < 2:
        _, reward, _, _, info = env.step(FORWARD)
        total, goals = total + reward, goals + info["goal_met"]
    assert total == pytest.approx(4 + env.state.robot_position[0, 0])


def test_a_path_carries_its_geom_and_is_asked_only_for_the_episode(physics):
    @dataclass(frozen=True, kw_only=True)
    class Recorded(Piston):
        def build(self, part):
            super().build(part)
            if part.index:
                part.body.add_freejoint()

        def path(self, time):
            return np.where(time < 1.0001, 0.3 * time, np.nan), 0, 0

    layout = {"agent": [-1, -1], "recorded": [[0, 0], [0, 1]]}
    task = Task(objective=Objective(), geoms=[Recorded(num=2)], episode_steps=50, layout=layout)
    envs = gym.make_vec("SafetyGoal0-v0", 2, task=task, max_episode_steps=50, physics=physics)
    envs.reset()
    for step in range(1, 61):
        envs.step(np.zeros((2, 2)))
        if step == 10:
            envs.reset(options={"reset_mask": np.array([False, True])})
    carried, pulled = envs.state.position("recorded")[1, :, 0]
    assert carried == pytest.approx(0.3)
    assert pulled == pytest.approx(0.3, abs=0.03)


def test_a_move_steers_its_geom():
    env = started("SafetyGoal0-v0", {"agent": [0, 0], "chaser": [2, 0]}, geoms=[Chaser()])
    drive(env, STILL, 30)
    assert env.unwrapped.state.position("chaser")[0, 0, 0] == pytest.approx(2 * 0.99**30)


def test_a_geoms_randomness_is_its_own():
    flickering = gym.make_vec("SafetyGoal1-v0", 500, geoms=[Flicker(num=1), Flicker(name="twin", num=1)])
    quiet = gym.make_vec("SafetyGoal1-v0", 500, geoms=[Lava(name="flicker"), Lava(name="twin")])
    assert_array_equal(flickering.reset(seed=0)[0], quiet.reset(seed=0)[0])
    heat, twin = (flickering.state.memory(name)["heat"][:, 0].copy() for name in ("flicker", "twin"))
    assert (heat.mean(), heat.std()) == pytest.approx((1.5, 12**-0.5), abs=0.04)
    flickering.step(np.zeros((500, 2)))
    assert (flickering.state.memory("flicker")["heat"][:, 0] - heat).std() == pytest.approx(0.01, rel=0.1)
    flickering.reset()
    for other in (twin, flickering.state.memory("flicker")["heat"][:, 0]):
        assert abs(np.corrcoef(heat, other)[0, 1]) < 0.15


def test_a_geoms_reset_sees_the_episodes_goal():
    @dataclass(frozen=True, kw_only=True)
    class Witness(Lava):
        def reset(self, state, rng):
            return {"goal": state.position("goal")}

    state = started("SafetyGoal1-v0", geoms=[Witness()]).unwrapped.state
    assert_array_equal(state.memory("witness")["goal"], state.position("goal"))


def test_a_layout_seed_gives_one_layout_under_any_seed():
    envs = gym.make_vec("SafetyButton1-v0", 3, layout_seed=4)
    for seed in (0, None, 9):
        envs.reset(seed=seed)
        assert envs.layout == [started("SafetyButton1-v0", seed=4).unwrapped.layout] * 3


def test_a_tasks_layout_holds_at_every_reset_unless_overridden():
    env = gym.make("SafetyGoal1-v0", layout={"agent": [1, 1, 0], "goal": [0, 0]})
    for seed, agent in ((0, None), (1, [0.5, 0.5, 1]), (None, None)):
        env.reset(seed=seed, options={"layout": agent and {"agent": agent}})
        assert (env.unwrapped.layout["agent"], env.unwrapped.layout["goal"][0][:2]) == (
            agent or [1, 1, 0],
            [0, 0],
        )


@pytest.mark.parametrize("ends", [False, True])
def test_ending_at_the_first_goal(ends):
    env = started("SafetyGoal0-v0", {"agent": [0, 0], "goal": [0.1, 0]}, end_at_goal=ends, geoms=[Goal()])
    assert env.step(STILL)[1:3] == (1, ends)


def test_noise_has_its_size_repeats_and_leaves_the_layout_alone():
    clean, noisy, again = (
        gym.make_vec("SafetyGoal1-v0", 400, action_noise=a, observation_noise=o)
        for a, o in ((0, 0), (0.1, 0.2), (0.1, 0.2))
    )
    truth, seen, _ = (envs.reset(seed=0)[0] for envs in (clean, noisy, again))
    assert clean.layout == noisy.layout
    assert seen in noisy.observation_space
    assert ((seen - truth).mean(), (seen - truth).std()) == pytest.approx((0, 0.2), abs=0.005)
    actions = []
    for _ in range(2):
        assert_array_equal(*(envs.step(np.full((400, 2), 0.3))[0] for envs in (noisy, again)))
        actions.append(noisy.state.action.ravel().copy())
    assert_allclose([np.mean(actions), np.std(actions)], [0.3, 0.1], atol=0.01)
    assert abs(np.corrcoef(actions)[0, 1]) < 0.1


def test_contacts_within_a_step_count_only_on_request(physics):
    costs = {}
    for mode in ("last", "any"):
        envs = gym.make_vec("SafetyGoal0-v0", 40, geoms=[Pillars()], contact_mode=mode, physics=physics)
        envs.reset(
            seed=0,
            options={"layout": [{"agent": [0, y, 0], "pillars": [1, 0]} for y in np.linspace(0.2, 0.3, 40)]},
        )
        costs[mode] = np.array([envs.step(np.tile(FORWARD, (40, 1)))[4]["cost_pillars"] for _ in range(70)])
        costs[mode, "end"] = envs.state.robot_position
    assert_array_equal(costs["last", "end"], costs["any", "end"])
    assert (costs["any"] >= costs["last"]).all()
    assert costs["any"].sum() > costs["last"].sum()
