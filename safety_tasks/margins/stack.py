"""Finding our envs inside a stack of wrappers."""

import gymnasium as gym
from gymnasium.vector import VectorWrapper

from safety_tasks._util import checks
from safety_tasks.envs.gymnasium_base import GymnasiumBase
from safety_tasks.envs.parallel_vector import SafetyParallelVectorEnv
from safety_tasks.envs.velocity_vector import VelocityVectorEnv
from safety_tasks.simulation import Simulation
from safety_tasks.velocity.env import VelocityCost


def velocity_task_in(env: object) -> VelocityCost | VelocityVectorEnv | None:
    """What measures the speed, if the env is a Velocity task, single or a native batch."""
    while isinstance(env, gym.Wrapper | VectorWrapper) and not isinstance(env, VelocityCost):
        if getattr(env, "has_six_values", False):
            return None
        env = env.env
    return env if isinstance(env, VelocityCost | VelocityVectorEnv) else None


def simulation_of(env: object, wrapper: str) -> Simulation:
    """The simulation inside a single or a native vector env. `wrapper` is who asks, for messages."""
    inner = getattr(env, "unwrapped", env)
    if isinstance(inner, GymnasiumBase | SafetyParallelVectorEnv):
        return inner.simulation
    if isinstance(inner, gym.vector.SyncVectorEnv | gym.vector.AsyncVectorEnv):
        raise TypeError(
            f"{wrapper} takes a native vector env, not a {type(inner).__name__}; "
            f"to wrap each of its envs, pass wrappers=[{wrapper}] to gym.make_vec"
        )
    given = checks.shown(inner)
    raise TypeError(
        f"{wrapper} takes a navigation task from gymnasium.make, make_vec or parallel_env_vec, got {given}"
    )
