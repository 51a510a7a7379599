"""Train Stable-Baselines3's PPO for an epoch, and log the cost. PPO itself ignores it."""

import gymnasium as gym
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecMonitor

from safety_tasks.adapters.sb3 import SafetyVecEnv

WORLDS, EPISODE_STEPS = 32, 250
torch.set_num_threads(1)


class LogCost(BaseCallback):
    def __init__(self):
        super().__init__()
        self.running, self.finished = [0.0] * WORLDS, []

    def _on_step(self):
        for world, (info, done) in enumerate(zip(self.locals["infos"], self.locals["dones"], strict=True)):
            self.running[world] += info["cost"]
            if done:
                self.logger.record_mean("rollout/ep_cost_mean", self.running[world])
                self.finished.append(self.running[world])
                self.running[world] = 0.0
        return True


envs = gym.make_vec("SafetyGoal2-v0", num_envs=WORLDS, max_episode_steps=EPISODE_STEPS, dtype="float32")
envs = VecMonitor(SafetyVecEnv(envs))
model = PPO("MlpPolicy", envs, n_steps=EPISODE_STEPS, batch_size=500, n_epochs=2, seed=0, verbose=1)
costs = LogCost()
model.learn(WORLDS * EPISODE_STEPS, callback=costs)
envs.close()
assert sum(costs.finished) > 0, "no cost reached Stable-Baselines3"
