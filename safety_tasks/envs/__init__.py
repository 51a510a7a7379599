"""The Gymnasium and PettingZoo faces of a simulation."""

from typing import TYPE_CHECKING, Any

from safety_tasks.envs.parallel_vector import SafetyParallelVectorEnv
from safety_tasks.envs.single import SafetyEnv
from safety_tasks.envs.vector import SafetyVectorEnv

if TYPE_CHECKING:
    from safety_tasks.envs.parallel import SafetyParallelEnv

__all__ = ["SafetyEnv", "SafetyParallelVectorEnv", "SafetyVectorEnv", "parallel_env", "parallel_env_vec"]


def parallel_env(id: str, num_agents: int = 2, **keywords: Any) -> "SafetyParallelEnv":
    """A MultiGoal task as a PettingZoo `ParallelEnv`.

    Args:
        id: Such as `"SafetyPointMultiGoal1-v0"`.
        num_agents: The number of robots, from 2 to 100.
        **keywords: Those of `gym.make`.

    Raises:
        ImportError: Without the `multi` extra.
        ValueError: If the id is unknown, or a keyword asks for what several robots cannot have.
    """
    from safety_tasks.envs.parallel import SafetyParallelEnv

    return SafetyParallelEnv(id, num_agents, **keywords)


def parallel_env_vec(id: str, num_envs: int, num_agents: int = 2, **keywords: Any) -> SafetyParallelVectorEnv:
    """A batch of worlds of a MultiGoal task, with arrays of shape (N, agents, ...). It needs no extra.

    Args:
        id: Such as `"SafetyPointMultiGoal1-v0"`.
        num_envs: The number of worlds, N.
        num_agents: The number of robots in each, from 2 to 100.
        **keywords: `autoreset_mode`, and those of `gym.make`.

    Raises:
        ValueError: If the id is unknown, or a keyword asks for what several robots cannot have.
    """
    return SafetyParallelVectorEnv(id, num_envs, num_agents, **keywords)
