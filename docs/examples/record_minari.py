"""Record episodes of the built-in controller as a Minari data set with costs, and read them back."""

import argparse
import os
import tempfile

import gymnasium as gym
import minari
import numpy as np
from minari.data_collector import EpisodeBuffer

import safety_tasks

DATASET, EPISODES = "safety/goal1/controller-v0", 4


def record(env, seed):
    """Each entry of `infos` has a value for the reset, then one for each step, as observations do."""
    controller = safety_tasks.Controller(env.unwrapped.task, env.unwrapped.observation_slices)
    obs, info = env.reset(seed=seed)
    observations, infos, steps, ended = [obs], [info], [], False
    while not ended:
        action = controller(obs)
        obs, reward, terminated, truncated, info = env.step(action)
        observations.append(obs)
        infos.append(info)
        steps.append((action, reward, terminated, truncated))
        ended = terminated or truncated
    actions, rewards, terminations, truncations = map(np.array, zip(*steps, strict=True))
    return EpisodeBuffer(
        seed=seed,
        observations=np.array(observations),
        actions=actions,
        rewards=rewards,
        terminations=terminations,
        truncations=truncations,
        infos={key: np.array([info[key] for info in infos]) for key in infos[0]},
    )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", help="the folder for Minari's data sets; by default a temporary one")
arguments = parser.parse_args()

with tempfile.TemporaryDirectory() as temporary, gym.make("SafetyGoal1-v0") as env:
    os.environ["MINARI_DATASETS_PATH"] = os.path.abspath(arguments.out or temporary)
    recorded = [record(env, seed) for seed in range(EPISODES)]
    minari.create_dataset_from_buffers(
        DATASET, recorded, env, eval_env=env, algorithm_name="Controller", description=__doc__
    )

    dataset = minari.load_dataset(DATASET)
    for episode, original in zip(dataset.iterate_episodes(), recorded, strict=True):
        costs = episode.infos["cost"][1:]  # Now costs[t] goes with rewards[t].
        print(f"episode {episode.id}: return {episode.rewards.sum():.2f}, cost {costs.sum():.0f}")
        assert np.array_equal(costs, original.infos["cost"][1:])
    assert sum(episode.infos["cost"].sum() for episode in dataset) > 0, "no cost reached Minari"

    # The data set names its env, and the seed gives the same episode again.
    with dataset.recover_environment() as again:
        assert np.array_equal(again.reset(seed=0)[0], dataset[0].observations[0])
