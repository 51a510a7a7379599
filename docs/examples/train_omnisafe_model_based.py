"""Train OmniSafe's SafeLOOP for an epoch. Its env builds each observation from `env.task`."""

import tempfile

import omnisafe

with tempfile.TemporaryDirectory() as logs:
    settings = {
        "seed": 0,
        "train_cfgs": {"total_steps": 4000, "torch_threads": 1},
        # Three episodes of random actions fit the model, and the fourth is planned with it.
        "algo_cfgs": {
            "steps_per_epoch": 4000,
            "start_learning_steps": 3000,
            "update_dynamics_cycle": 1000,
            "update_policy_iters": 2,
        },
        "dynamics_cfgs": {"hidden_size": 32, "max_epoch": 2},
        "planner_cfgs": {"plan_horizon": 3, "num_iterations": 1},
        "evaluation_cfgs": {"use_eval": False},
        "logger_cfgs": {"use_wandb": False, "log_dir": logs},
    }
    agent = omnisafe.Agent("SafeLOOP", "SafetyPointGoal1-v0-modelbased", custom_cfgs=settings)
    agent.agent._env.action_space.seed(0)  # noqa: SLF001 (OmniSafe's seed does not reach it.)
    episode_return, episode_cost, _ = agent.learn()

print(f"return {episode_return:.2f}, cost {episode_cost:.2f}")
assert episode_cost > 0, "no cost reached OmniSafe"
