"""The Gymnasium faces of a simulation."""

from safety_tasks.envs.single import SafetyEnv
from safety_tasks.envs.vector import SafetyVectorEnv

__all__ = ["SafetyEnv", "SafetyVectorEnv"]
