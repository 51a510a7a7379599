import gymnasium as gym
import numpy as np
import pytest

from docs.examples.discounted_costs import discounted_costs
from safety_tasks import Controller
from safety_tasks.geoms import Hazards

WORLDS, STEPS, GAMMA, SEED = 4, 500, 0.97, 3
# Episodes of uneven lengths, with a cost in every step: the first and the last too.
KEYWORDS = {
    "geoms": [Hazards(num=1, size=9, keepout=0)],
    "cost_mode": "sum",
    "end_at_goal": True,
    "max_episode_steps": 120,
}


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_the_figures_are_those_of_single_envs(mode):
    envs = gym.make_vec("SafetyGoal0-v0", WORLDS, autoreset_mode=mode, **KEYWORDS)
    controller = Controller(envs.task, envs.observation_slices)
    lengths = set()
    for world, figures in enumerate(discounted_costs(envs, controller, STEPS, GAMMA, SEED)):
        assert len(figures) >= 4
        env = gym.make("SafetyGoal0-v0", **KEYWORDS)
        for episode, figure in enumerate(figures):
            obs, _ = env.reset(seed=None if episode else SEED + world)
            costs, terminated, truncated = [], False, False
            while not (terminated or truncated):
                obs, _, terminated, truncated, info = env.step(controller(obs))
                costs.append(info["cost"])
            assert min(costs) > 0
            assert figure == pytest.approx(GAMMA ** np.arange(len(costs)) @ costs, rel=1e-9)
            lengths.add(len(costs))
    assert len(lengths) > 2
