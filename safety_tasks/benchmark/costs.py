"""What the cost wrappers cost: the share of a plain batch's throughput that is left under them."""

from typing import Any

from safety_tasks.benchmark.features import rates_in_turns
from safety_tasks.cmdp.budget import VectorCostBudget
from safety_tasks.cmdp.normalize import VectorNormalizeCost
from safety_tasks.cmdp.penalties import VectorPenalizeCost, VectorTerminateOnCost
from safety_tasks.cmdp.statistics import VectorRecordEpisodeCosts
from safety_tasks.cmdp.terms import VectorCostVector
from safety_tasks.envs import SafetyVectorEnv
from safety_tasks.tasks import Task

_LIMIT = 25


def time_cost_tools(task: Task, worlds: int, keywords: dict[str, Any]) -> dict[str, float]:
    """Under the five that end no episode, together; and under `TerminateOnCost`, in two autoreset modes."""

    def make(mode: str = "next_step") -> SafetyVectorEnv:
        return SafetyVectorEnv(task, worlds, autoreset_mode=mode, **keywords)

    recorded = VectorRecordEpisodeCosts(VectorCostVector(make()))
    stack = VectorPenalizeCost(VectorNormalizeCost(VectorCostBudget(recorded, _LIMIT)), 1)
    plain, tools, terminate, same_step = rates_in_turns(
        make(), stack, VectorTerminateOnCost(make()), VectorTerminateOnCost(make("same_step"))
    )
    return {
        "worlds": worlds,
        "tools_vs_plain": tools / plain,
        "terminate_vs_plain": terminate / plain,
        "same_step_vs_plain": same_step / plain,
    }
