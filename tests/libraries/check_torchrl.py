"""Needs TorchRL, so its name keeps it from a plain pytest. .ci/libraries runs it."""

import gymnasium as gym
import numpy as np
import torch
from torchrl.data import Unbounded
from torchrl.envs import GymWrapper, default_info_dict_reader

from safety_tasks import Controller
from safety_tasks.geoms import Hazards

WORLDS, STEPS, ID = 3, 150, "SafetyGoal0-v0"
KEYWORDS = {
    "geoms": [Hazards(num=1, size=9, keepout=0)],
    "cost_mode": "sum",
    "end_at_goal": True,
    "max_episode_steps": 70,
}


def test_a_rollout_has_the_transitions_of_single_envs():
    batch = gym.make_vec(ID, WORLDS, autoreset_mode="disabled", **KEYWORDS)
    controller, env = Controller(batch.task, batch.observation_slices), GymWrapper(batch)
    env.set_info_dict_reader(default_info_dict_reader(["cost"], spec={"cost": Unbounded((WORLDS,))}))

    def policy(obs, _cost):
        return torch.tensor(controller(obs.numpy()))

    start = env.reset(seed=7)
    rollout = env.rollout(STEPS, policy, break_when_any_done=False, auto_reset=False, tensordict=start)
    assert rollout["next", "truncated"].any()
    assert rollout["next", "terminated"].any()
    for world in range(WORLDS):
        single = gym.make(ID, **KEYWORDS)
        obs, _ = single.reset(seed=7 + world)
        for step in rollout[world].unbind(0):
            np.testing.assert_allclose(step["observation"], obs, atol=1e-5)
            obs, reward, terminated, truncated, info = single.step(step["action"].numpy())
            for key, value in {"observation": obs, "reward": reward, "cost": info["cost"]}.items():
                np.testing.assert_allclose(step["next", key], value, atol=1e-5, err_msg=key)
            if terminated or truncated:
                obs, _ = single.reset()
