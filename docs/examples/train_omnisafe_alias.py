"""An OmniSafe script for Safety-Gymnasium, on this package: only the two lines before its import are new."""

import tempfile

import safety_tasks

safety_tasks.adapters.install_as_safety_gymnasium()

import omnisafe  # noqa: E402

with tempfile.TemporaryDirectory() as logs:
    settings = {
        "seed": 0,
        "train_cfgs": {"total_steps": 8000, "vector_env_nums": 8, "torch_threads": 1},
        "algo_cfgs": {"steps_per_epoch": 8000, "update_iters": 2, "batch_size": 500},
        "logger_cfgs": {"use_wandb": False, "log_dir": logs},
    }
    agent = omnisafe.Agent("PPOLag", "SafetyPointGoal1-v0", custom_cfgs=settings)
    episode_return, episode_cost, episode_length = agent.learn()

print(f"return {episode_return:.2f}, cost {episode_cost:.2f}, in episodes of {episode_length:.0f} steps")
assert episode_cost > 0, "no cost reached OmniSafe"
