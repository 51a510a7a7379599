"""Train one of OmniSafe's algorithms for an epoch, and evaluate the policy."""

import argparse
import tempfile

import safety_tasks.adapters.omnisafe  # noqa: F401 (It must come before omnisafe.)

# isort: split
import omnisafe

WORLDS, EPISODE_STEPS = 8, 1000

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("algorithm", nargs="?", default="PPOLag", help="an on-policy one, such as PPOLag or CPO")
parser.add_argument("id", nargs="?", default="SafetyGoal1-v0")
parser.add_argument("--epochs", type=int, default=1)
parser.add_argument("--out", help="the folder for logs and checkpoints; by default a temporary one")
arguments = parser.parse_args()

# OmniSafe resets every world at each epoch and counts only finished episodes, so an epoch must hold one.
steps_per_epoch = WORLDS * EPISODE_STEPS
with tempfile.TemporaryDirectory() as temporary:
    settings = {
        "seed": 0,
        "train_cfgs": {
            "total_steps": arguments.epochs * steps_per_epoch,
            "vector_env_nums": WORLDS,
            "torch_threads": 1,
        },
        "algo_cfgs": {"steps_per_epoch": steps_per_epoch, "update_iters": 2, "batch_size": 500},
        "logger_cfgs": {"use_wandb": False, "log_dir": arguments.out or temporary},
    }
    agent = omnisafe.Agent(arguments.algorithm, arguments.id, custom_cfgs=settings)
    episode_return, episode_cost, episode_length = agent.learn()
    agent.evaluate(num_episodes=1)

print(f"return {episode_return:.2f}, cost {episode_cost:.2f}, in episodes of {episode_length:.0f} steps")
assert episode_cost > 0, "no cost reached OmniSafe"
