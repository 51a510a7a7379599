"""What a step brings each world, and the bookkeeping that closes it."""

import math
from typing import NamedTuple

import numpy as np

from safety_tasks._util.arrays import Array
from safety_tasks._util.jit import kernel
from safety_tasks.simulation.worlds import TERMINATED, TRUNCATED

# The rows of an outcome's two tables. The cost terms follow COST.
REWARD, COST, FIRST_TERM = range(3)
GOAL_MET, DIVERGED, TERMINATES, TRUNCATES = range(4)

NOT_FINITE = -1


class Outcome(NamedTuple):
    """Two tables with a column for each world. They are new at every step, so rows can be handed out."""

    values: Array
    flags: Array

    @classmethod
    def blank(cls, terms: int, count: int) -> "Outcome":
        return cls(np.zeros((FIRST_TERM + terms, count)), np.zeros((4, count), bool))


@kernel
def close_step(
    values: Array,
    flags: Array,
    live: Array,
    steps: Array,
    limit: Array,
    phase: Array,
    owed: Array,
    bonus: float,
    clip: float,
    indicator: bool,
) -> int:
    """Complete an outcome with the raw reward, the terms and the flags known so far, and end what is over.

    Returns how many worlds met their goal; or NOT_FINITE, having changed nothing. One kernel does all this,
    because a NumPy call for each line would take a third of a single environment's step.
    """
    for row in range(len(values)):
        for world in range(len(live)):
            if live[world] and not math.isfinite(values[row, world]):
                return NOT_FINITE
    goals = 0
    for world in range(len(live)):
        moved, cost = live[world] and not flags[DIVERGED, world], 0.0
        met = flags[GOAL_MET, world] = moved and flags[GOAL_MET, world]
        values[REWARD, world] = min(max(values[REWARD, world] + bonus * met, -clip), clip) if moved else 0.0
        for row in range(FIRST_TERM, len(values)):
            term = values[row, world] = values[row, world] if live[world] else 0.0
            cost = (1.0 if term > 0 else cost) if indicator else cost + term
        values[COST, world], owed[world], goals = cost, owed[world] + live[world], goals + met
        if live[world] and steps[world] >= limit[world]:
            flags[TRUNCATES, world], phase[world] = True, TRUNCATED
        if flags[DIVERGED, world] or flags[TERMINATES, world]:
            flags[TERMINATES, world], phase[world] = True, TERMINATED
    return goals
