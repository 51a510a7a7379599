"""Train TorchRL's PPO for an epoch on the native batch, with the cost as a penalty on the reward."""

import gymnasium as gym
import torch
from tensordict.nn import NormalParamExtractor, TensorDictModule
from torchrl.data import Unbounded
from torchrl.envs import GymWrapper, default_info_dict_reader
from torchrl.modules import MLP, ProbabilisticActor, TanhNormal, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

import safety_tasks  # noqa: F401

WORLDS, EPISODE_STEPS, STEPS, PENALTY = 32, 200, 250, 0.1
torch.set_num_threads(1)
torch.manual_seed(0)

# TorchRL resets the worlds that end by itself, and refuses Gymnasium's default mode.
batch = gym.make_vec(
    "SafetyGoal2-v0", WORLDS, max_episode_steps=EPISODE_STEPS, dtype="float32", autoreset_mode="disabled"
)
env = GymWrapper(batch)
env.set_info_dict_reader(default_info_dict_reader(["cost"], spec={"cost": Unbounded((WORLDS,))}))
env.set_seed(0)

inputs, outputs = batch.single_observation_space.shape[0], batch.single_action_space.shape[0]
network = torch.nn.Sequential(MLP(inputs, 2 * outputs, num_cells=[64, 64]), NormalParamExtractor())
actor = ProbabilisticActor(
    TensorDictModule(network, ["observation"], ["loc", "scale"]),
    in_keys=["loc", "scale"],
    distribution_class=TanhNormal,
    return_log_prob=True,
)
critic = ValueOperator(MLP(inputs, 1, num_cells=[64, 64]), in_keys=["observation"])
loss = ClipPPOLoss(actor, critic)
optimizer = torch.optim.Adam(loss.parameters(), lr=3e-4)

with torch.no_grad():
    steps = env.rollout(STEPS, actor, break_when_any_done=False)
    cost = steps["next", "cost"]
    steps["next", "reward"] -= PENALTY * cost.unsqueeze(-1)
    GAE(gamma=0.99, lmbda=0.95, value_network=critic)(steps)
for rows in torch.randperm(steps.numel()).split(500):
    terms = loss(steps.reshape(-1)[rows])
    optimizer.zero_grad()
    (terms["loss_objective"] + terms["loss_critic"] + terms["loss_entropy"]).backward()
    optimizer.step()
env.close()

print(f"cost per step {cost.mean():.4f}, critic's loss {terms['loss_critic'].item():.4f}")
assert cost.sum() > 0, "no cost reached TorchRL"
