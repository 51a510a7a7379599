"""Judging a policy on episodes that are chosen by seed."""

from safety_tasks.evaluation.policies import batched
from safety_tasks.evaluation.result import Evaluation
from safety_tasks.evaluation.trials import evaluate, evaluate_all

__all__ = ["Evaluation", "batched", "evaluate", "evaluate_all"]
