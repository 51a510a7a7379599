"""Train RLlib's PPO for an epoch on the native batch, and log the cost. PPO itself ignores it."""

import os
import site
import tempfile
from pathlib import Path

# Ray gets a home of its own. It writes ~/ray_results; and unless it finds this file there, it asks the
# clouds' metadata addresses where it runs, even with usage statistics off.
home = tempfile.TemporaryDirectory()
Path(home.name, "ray_bootstrap_config.yaml").write_text("{}")
os.environ.update(HOME=home.name, PYTHONUSERBASE=site.getuserbase(), RAY_USAGE_STATS_ENABLED="0")
# On Linux too, this is what keeps Ray on 127.0.0.1.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"

import ray  # noqa: E402
from ray.rllib.algorithms.ppo import PPOConfig  # noqa: E402

WORLDS, EPISODE_STEPS = 16, 200


def log_cost(*, episode, prev_episode_chunks, metrics_logger, **_):
    # An episode that spans two batches of samples comes in chunks. A chunk's first info is not a step's.
    chunks = [*(prev_episode_chunks or []), episode]
    cost = sum(info["cost"] for chunk in chunks for info in chunk.get_infos()[1:])
    metrics_logger.log_value("episode_cost_mean", cost, reduce="mean", window=100)


config = (
    PPOConfig()
    # With the prefix, each of Ray's workers imports the package itself.
    .environment(
        "safety_tasks:SafetyGoal2-v0", env_config={"max_episode_steps": EPISODE_STEPS, "dtype": "float32"}
    )
    .env_runners(
        num_env_runners=0, num_envs_per_env_runner=WORLDS, gym_env_vectorize_mode="vector_entry_point"
    )
    .training(train_batch_size_per_learner=WORLDS * EPISODE_STEPS, minibatch_size=400, num_epochs=2)
    .callbacks(on_episode_end=log_cost)
    .debugging(seed=0)
)
with home, ray.init("local", num_cpus=1, include_dashboard=False, _node_ip_address="127.0.0.1"):
    algorithm = config.build_algo()
    print("sampling from", algorithm.env_runner.env.unwrapped)
    figures = algorithm.train()["env_runners"]
    algorithm.stop()

print(f"return {figures['episode_return_mean']:.2f}, cost {figures['episode_cost_mean']:.2f}")
assert figures["episode_cost_mean"] > 0, "no cost reached RLlib"
