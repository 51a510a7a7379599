"""Safety-Gymnasium's `vector`."""

from safety_tasks.adapters.vector import SafetyAsyncVectorEnv, SafetySyncVectorEnv, VectorEnv, make

__all__ = ["SafetyAsyncVectorEnv", "SafetySyncVectorEnv", "VectorEnv", "make"]
