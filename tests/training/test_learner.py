import gymnasium as gym
import numpy as np
import pytest

from safety_tasks.training.settings import Settings

torch = pytest.importorskip("torch")
ppo = pytest.importorskip("safety_tasks.training.ppo")

# Parked or not, the robot stays in the hazard for a while, and out of reach of the goal.
IN_A_HAZARD = {"agent": [0, 0, 0], "hazards": [0, 0], "goal": [3, 3]}


def learner(id="SafetyGoal1-v0", env=None, **settings):
    settings = Settings(**{"worlds": 4, "decisions": 6, "action_repeat": 2, "minibatches": 2} | settings)
    envs = gym.make_vec(id, settings.worlds, autoreset_mode="same_step", dtype="float32", **(env or {}))
    return ppo.Learner(envs, settings)


def test_advantages_are_discounted_sums_that_stop_at_an_ending():
    signals, values, following = torch.rand(3, 5, 1, 2, generator=torch.Generator().manual_seed(0))
    ended = torch.tensor([[False], [False], [True], [False], [False]])
    errors = signals + 0.9 * following - values
    expected = [sum(0.45 ** (k - t) * errors[k] for k in range(t, 3 if t < 3 else 5)) for t in range(5)]
    torch.testing.assert_close(
        ppo.advantages_of(signals, values, following, ended, 0.9, 0.5), torch.stack(expected)
    )


def test_both_critics_go_on_from_the_last_observation_at_a_time_limit():
    agent = learner(env={"max_episode_steps": 5, "layout": IN_A_HAZARD}, gae_lambda=0)
    start = agent.envs.get_state()
    rollout, episodes = agent.collect()
    _, targets = agent.targets(rollout)
    env = gym.make("SafetyGoal1-v0", layout=IN_A_HAZARD, dtype="float32").unwrapped
    env.set_state(start[1])
    steps = [env.step(action) for action in rollout.actions[:3, 1].repeat_interleave(2, dim=0).numpy()[:5]]
    # The third decision's second step belongs to the next episode.
    last = agent.critic(agent.normalised(steps[-1][0]))
    torch.testing.assert_close(targets[2, 1], torch.tensor([steps[-1][1], 0.1 * 1]) + 0.99**2 * last)
    assert rollout.ended[:, 1].tolist() == [False, False, True, False, True, False]
    np.testing.assert_allclose(episodes[1, :3], [sum(step[1] for step in steps), 5, 5])


def test_no_critic_goes_on_after_a_termination():
    agent = learner(env={"end_at_goal": True, "layout": IN_A_HAZARD | {"goal": [0, 0]}}, action_repeat=1)
    _, targets = agent.targets(agent.collect()[0])
    torch.testing.assert_close(targets, torch.tensor([1, 0.1]).expand(6, 4, 2), atol=0.002, rtol=0)


def test_each_multiplier_follows_its_own_term():
    limits, env = {"hazards": 100, "vases_contact": 1}, {"layout": IN_A_HAZARD}
    lag, pid, plain = (
        learner("SafetyGoal2-v0", env, cost_limit=limits, algorithm=name)
        for name in ("ppo-lag", "ppo-pid", "ppo")
    )
    excess = (1000 * 0.2 - 0.8 * 100) / 100
    found = [each.iterate() for each in (lag, pid, plain)]
    expected = [0.1 * excess, (0.1 + 0.3 * (0.5 + 0.5)) * excess, 0]
    assert [row["multiplier_cost_hazards"] for row in found] == pytest.approx(expected, rel=0.15)
    assert [row["multiplier_cost_vases_contact"] for row in found] == [0, 0, 0]


def test_runs_with_neighbouring_seeds_share_no_layout_with_each_other_or_with_evaluation():
    unseen = gym.make_vec("SafetyGoal1-v0", 200)
    unseen.reset(seed=0)
    batches = [learner(seed=seed, worlds=50).envs for seed in range(3)] + [unseen]
    assert len({x for envs in batches for x in envs.state.robot_position[:, 0]}) == 350


def test_episodes_are_staggered():
    agent = learner(env={"layout": IN_A_HAZARD}, worlds=10, decisions=50)
    for _ in range(9):
        agent.iterate()
    assert sorted(agent.envs.state.steps) == list(range(0, 1000, 100))
