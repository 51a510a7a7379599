"""The Gymnasium and PettingZoo faces of a simulation."""

from typing import TYPE_CHECKING, Any

from safety_tasks.envs.single import SafetyEnv
from safety_tasks.envs.vector import SafetyVectorEnv

if TYPE_CHECKING:
    from safety_tasks.envs.parallel import SafetyParallelEnv

__all__ = ["SafetyEnv", "SafetyVectorEnv", "parallel_env"]


def parallel_env(id: str, num_agents: int = 2, **keywords: Any) -> "SafetyParallelEnv":
    """A MultiGoal task as a PettingZoo `ParallelEnv`. The keywords are those of `gym.make`."""
    from safety_tasks.envs.parallel import SafetyParallelEnv

    return SafetyParallelEnv(id, num_agents, **keywords)
