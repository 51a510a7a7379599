"""Check TorchRL's own `SafetyGymnasiumEnv` against its specs, and collect random steps from it."""

import torch
from torchrl.collectors import Collector
from torchrl.envs import check_env_specs
from torchrl.envs.libs.safety_gymnasium import SafetyGymnasiumEnv

ID, EPISODES, EPISODE_STEPS = "SafetyPointGoal2-v0", 3, 1000
torch.set_num_threads(1)
torch.manual_seed(0)

assert ID in SafetyGymnasiumEnv.available_envs
env = SafetyGymnasiumEnv(ID)
check_env_specs(env)
env.set_seed(0)

collector = Collector(env, frames_per_batch=EPISODE_STEPS, total_frames=EPISODES * EPISODE_STEPS)
steps = torch.cat([batch["next"].clone() for batch in collector])
collector.shutdown()

print(f"{steps['truncated'].sum()} episodes, with a cost of {steps['cost'].sum():.0f} in all")
assert steps["truncated"].sum() == EPISODES
assert steps["cost"].sum() > 0, "no cost reached TorchRL"
