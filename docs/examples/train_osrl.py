"""Record a small data set on a DSRL env, and train OSRL's BC-Safe on it."""

import argparse
import itertools
import tempfile
from pathlib import Path

import dsrl  # noqa: F401 (It registers the Offline ids.)
import gymnasium as gym
import h5py
import numpy as np
import torch
from osrl.algorithms import BC, BCTrainer
from osrl.common import TransitionDataset
from osrl.common.dataset import process_bc_dataset
from osrl.common.exp_util import seed_all

import safety_tasks

EPISODES, EPISODE_STEPS, COST_LIMIT, UPDATES = 12, 1000, 40, 1000
COLUMNS = "observations", "actions", "next_observations", "rewards", "costs", "terminals", "timeouts"


def record(env, path):
    """Write episodes of the built-in controller in DSRL's format."""
    with gym.make("SafetyPointGoal1-v0") as native:
        controller = safety_tasks.Controller(native.unwrapped.task, native.unwrapped.observation_slices)
    rows = []
    for seed in range(EPISODES):
        obs, _ = env.reset(seed=seed)
        for _ in range(EPISODE_STEPS):
            thrust, turn = controller(obs)
            action = np.array([50 * thrust - 1, turn])  # Its thrust of 0 to 0.04 is too fine to imitate.
            next_obs, reward, terminated, truncated, info = env.step(action)
            rows.append((obs, action, next_obs, reward, info["cost"], terminated, truncated))
            obs = next_obs
    with h5py.File(path, "w") as file:
        for name, column in zip(COLUMNS, zip(*rows, strict=True), strict=True):
            file[name] = np.array(column)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", help="the HDF5 file for the data set; by default a temporary one")
arguments = parser.parse_args()
torch.set_num_threads(1)
seed_all(0)

env = gym.make("OfflinePointGoal1Gymnasium-v0")
offline = env.unwrapped  # Gymnasium's wrappers do not pass DSRL's methods through.
with tempfile.TemporaryDirectory() as temporary:
    path = arguments.out or Path(temporary, "controller.hdf5")
    record(env, path)
    data = offline.get_dataset(path)
offline.set_target_cost(COST_LIMIT)
process_bc_dataset(data, COST_LIMIT, gamma=1.0, bc_mode="safe")
kept = len(data["costs"]) // EPISODE_STEPS
print(f"{kept} of {EPISODES} episodes cost at most {COST_LIMIT}")
assert 0 < kept < EPISODES, "no cost reached OSRL"

model = BC(env.observation_space.shape[0], env.action_space.shape[0], max_action=1, episode_len=EPISODE_STEPS)
trainer = BCTrainer(model, env, actor_lr=1e-3, bc_mode="safe", cost_limit=COST_LIMIT)
untrained_return, _, _ = trainer.evaluate(2)
batches = torch.utils.data.DataLoader(TransitionDataset(data), batch_size=64)
for observations, _, actions, *_ in itertools.islice(batches, UPDATES):
    trainer.train_one_step(observations, actions)
episode_return, episode_cost, _ = trainer.evaluate(2)
env.close()

print(f"return {untrained_return:.2f} before and {episode_return:.2f} after, cost {episode_cost:.2f}")
assert episode_return > untrained_return + 5, "the policy did not learn"
