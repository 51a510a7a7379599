"""Wrappers for constrained problems. Each takes a single or a vector env that has `info["cost"]`."""

from safety_tasks.cmdp.budget import CostBudget
from safety_tasks.cmdp.normalize import NormalizeCost
from safety_tasks.cmdp.penalties import PenalizeCost, TerminateOnCost
from safety_tasks.cmdp.statistics import RecordEpisodeCosts
from safety_tasks.cmdp.terms import CostVector

__all__ = [
    "CostBudget",
    "CostVector",
    "NormalizeCost",
    "PenalizeCost",
    "RecordEpisodeCosts",
    "TerminateOnCost",
]
