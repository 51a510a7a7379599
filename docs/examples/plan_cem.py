"""Model-predictive control of Point by the cross-entropy method: python plan_cem.py [episodes] [steps]"""

import sys

import gymnasium as gym
import numpy as np

PLANS, ELITES, ROUNDS = 64, 8, 2
KNOTS, HOLD = 5, 10  # A plan is 5 actions, each held for 10 steps: one second.
SCALE = np.array([0.05, 1.0])  # Point's thrust is at its greatest from 0.05 on.


def improve(envs, mean, rng):
    """Each world's best plan, (N, KNOTS, 2), from a search that starts at `mean`."""
    spread = np.ones_like(mean)
    for _ in range(ROUNDS):
        plans = rng.normal(mean, spread, (PLANS, *mean.shape)).clip(-1, 1).swapaxes(0, 1)
        plans[:, 0] = mean
        future = envs.lookahead(SCALE * plans.repeat(HOLD, axis=2))
        score = (future.reward - future.cost + np.minimum(future.margin - 0.05, 0)).sum(axis=-1)
        elites = np.take_along_axis(plans, np.argsort(-score)[:, :ELITES, None, None], axis=1)
        mean, spread = elites[:, 0], elites.std(axis=1)
    return mean


def main(episodes=20, steps=1000):
    envs = gym.make_vec("safety_tasks:SafetyPointGoal1-v0", num_envs=episodes)
    envs.reset(seed=0)
    rng, plan = np.random.default_rng(0), np.zeros((episodes, KNOTS, 2))
    returns, costs = np.zeros((2, episodes))
    for step in range(steps):
        if step % HOLD == 0:
            plan = improve(envs, np.roll(plan, -1, axis=1), rng)
        _, reward, _, _, info = envs.step(SCALE * plan[:, 0])
        returns, costs = returns + reward, costs + info["cost"]
    print(f"return {returns.mean():.2f} (sd {returns.std():.2f}), cost {costs.mean():.2f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
