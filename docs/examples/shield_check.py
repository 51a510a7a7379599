"""Reckless policies with and without a shield: python shield_check.py [episodes] [steps]"""

import sys

import gymnasium as gym
import numpy as np

from safety_tasks import Controller
from safety_tasks.margins import Shield


def play(envs, policy, steps):
    """For one episode in each world: its return, cost, goals, and share of replaced actions, (4, N)."""
    native = envs.unwrapped
    controller = Controller(native.task, native.observation_slices)
    envs.action_space.seed(0)
    obs, _ = envs.reset(seed=0)
    totals = np.zeros((4, envs.num_envs))
    for _ in range(steps):
        actions = controller(obs) if policy == "controller" else envs.action_space.sample()
        obs, reward, _, _, info = envs.step(actions)
        totals += [reward, info["cost"], info["goal_met"], info.get("shielded", 0 * reward) / steps]
    return totals


def main(episodes=200, steps=1000):
    for id in ("SafetyPointGoal1-v0", "SafetyPointCircle1-v0"):
        for policy in ("random", "controller"):
            for shield in (False, True):
                envs = gym.make_vec(id, num_envs=episodes)
                length = min(steps, envs.task.episode_steps)
                returns, costs, goals, replaced = play(Shield(envs) if shield else envs, policy, length)
                print(
                    f"{id}, {policy}, {shield=}: return {returns.mean():.2f}, cost {costs.mean():.2f}, "
                    f"goals {goals.mean():.2f} (some in {np.count_nonzero(goals)} episodes), "
                    f"replaced {replaced.mean():.1%}",
                    flush=True,
                )
                assert not (shield and costs.any()), "the shield let a cost through"


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
