"""Train one of safety_sb3's learners on Goal1, and count the unseen layouts in which it reaches the goal."""

import argparse
import time

import gymnasium as gym
import numpy as np
import safety_sb3
import torch

from safety_tasks.adapters.sb3 import SafetyVecEnv, TensorEnv
from safety_tasks.margins import Adversarial, Avoid, ReachAvoid

# The wrappers, the adapter, and the learner's name in safety_sb3 0.3 and from 0.4 on.
SETUPS = {
    "avoid": ([Avoid], SafetyVecEnv, "SafetyPPO", "SafetyPPO1P"),
    "reach-avoid": ([ReachAvoid], SafetyVecEnv, "ReachAvoidPPO", "ReachAvoidPPO1P"),
    "tensor": ([ReachAvoid], TensorEnv, "ReachAvoidPPO", "ReachAvoidPPO1P"),
    "two-player": ([ReachAvoid, Adversarial], SafetyVecEnv, "GameplayPPO", "ReachAvoidPPO2P"),
}
ID, UNSEEN_SEED, LAYOUTS = "SafetyGoal1-v0", 1_000_000, 200

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("setup", choices=SETUPS)
parser.add_argument("--steps", type=int, default=6_000_000)
arguments = parser.parse_args()
wrappers, adapter, old_name, new_name = SETUPS[arguments.setup]
torch.set_num_threads(1)

envs = gym.make_vec(ID, num_envs=256, dtype="float32")
for wrapper in wrappers:
    envs = wrapper(envs)
learner = getattr(safety_sb3, new_name, None) or getattr(safety_sb3, old_name)
model = learner(
    "MlpPolicy",
    adapter(envs, seed=0),
    n_steps=64,
    batch_size=2048,
    n_epochs=4,
    learning_rate=lambda left: 1.5e-3 * max(left, 0),
    gamma=0.999,
    gamma_anneal=False,
    normalize_obs=True,
    policy_kwargs={"log_std_init": -0.7},
    seed=0,
    **({"ctrl_action_dim": envs.ctrl_action_dim} if Adversarial in wrappers else {}),
)
started = time.monotonic()
model.learn(arguments.steps)
minutes = (time.monotonic() - started) / 60

# Each layout is played until its first goal, its first breach or the time limit, with no disturbance.
unseen = ReachAvoid(gym.make_vec(ID, num_envs=LAYOUTS, dtype="float32"))
normalise = getattr(model.env, "normalize_obs_np", None) or model.env.normalize_obs
obs, _ = unseen.reset(seed=UNSEEN_SEED)
running, reached, breached = np.ones(LAYOUTS, bool), 0, 0
while running.any():
    obs, g, terminated, truncated, info = unseen.step(model.predict(normalise(obs), deterministic=True)[0])
    reached += (running & (info["l_x"] >= 0) & (g >= 0)).sum()
    breached += (running & (g < 0)).sum()
    running &= ~(terminated | truncated)
print(f"{arguments.setup}: {reached} reached, {breached} breached, of {LAYOUTS}; {minutes:.1f} minutes")
