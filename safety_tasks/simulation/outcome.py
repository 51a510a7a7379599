"""What a step brings each world, and the bookkeeping that closes it."""

import math

import numpy as np

from safety_tasks._util import Array, kernel
from safety_tasks.simulation.worlds import TERMINATED, TRUNCATED, Worlds
from safety_tasks.tasks import Task

# The rows of an outcome's two tables. The cost terms follow the cost.
_REWARD, _COST, _FIRST_TERM = range(3)
_GOAL_MET, _DIVERGED, _TERMINATED, _TRUNCATED = range(4)


class Outcome:
    """Each array has a value for each world, (N,). They are new at every step, so they can be handed out."""

    __slots__ = ("_flags", "_values", "cost", "diverged", "goal_met", "reward", "terminated", "truncated")

    def __init__(self, values: Array, flags: Array) -> None:
        self._values = values
        self._flags = flags
        self.reward = values[_REWARD]
        self.cost = values[_COST]
        self.goal_met = flags[_GOAL_MET]
        self.diverged = flags[_DIVERGED]
        self.terminated = flags[_TERMINATED]
        self.truncated = flags[_TRUNCATED]

    @classmethod
    def blank(cls, terms: int, count: int) -> "Outcome":
        """All zero, with room for so many cost terms and worlds."""
        return cls(np.zeros((_FIRST_TERM + terms, count)), np.zeros((4, count), bool))

    @property
    def terms(self) -> Array:
        """A row for each of the simulation's `costs.names`, (terms, N)."""
        return self._values[_FIRST_TERM:]

    def only(self, mask: Array) -> "Outcome":
        """A copy that is zero outside the masked worlds."""
        return Outcome(self._values * mask, self._flags & mask)

    def close(self, task: Task, worlds: Worlds, live: Array) -> bool:
        """Add the bonus, clip the reward, total the cost, and end the episodes that are over.

        Returns False, having changed nothing, if a reward or a term is not finite.
        """
        objective = task.objective
        return _close(
            self._values,
            self._flags,
            live,
            worlds.bodies.steps,
            worlds.limit,
            worlds.phase,
            worlds.pending_draws,
            objective.bonus,
            objective.reward_clip or math.inf,
            task.cost_mode == "indicator",
        )


# One kernel, because a NumPy call for each line would take a third of a single environment's step.
@kernel
def _close(
    values: Array,
    flags: Array,
    live: Array,
    steps: Array,
    limit: Array,
    phase: Array,
    pending_draws: Array,
    bonus: float,
    clip: float,
    indicator: bool,
) -> bool:
    for row in range(len(values)):
        for world in range(len(live)):
            if live[world] and not math.isfinite(values[row, world]):
                return False
    for world in range(len(live)):
        moved = live[world] and not flags[_DIVERGED, world]
        flags[_GOAL_MET, world] &= moved
        reward = values[_REWARD, world] + bonus * flags[_GOAL_MET, world]
        values[_REWARD, world] = min(max(reward, -clip), clip) if moved else 0.0
        for row in range(_FIRST_TERM, len(values)):
            if not live[world]:
                values[row, world] = 0.0
            elif not indicator:
                values[_COST, world] += values[row, world]
            elif values[row, world] > 0:
                values[_COST, world] = 1.0
        pending_draws[world] += live[world]
        if live[world] and steps[world] >= limit[world]:
            flags[_TRUNCATED, world] = True
            phase[world] = TRUNCATED
        if flags[_DIVERGED, world] or flags[_TERMINATED, world]:
            flags[_TERMINATED, world] = True
            phase[world] = TERMINATED
    return True
