"""The reference learner. Only `train` needs torch."""

from safety_tasks.training.policy import TrainedPolicy, load_policy
from safety_tasks.training.run import train

__all__ = ["TrainedPolicy", "load_policy", "train"]
