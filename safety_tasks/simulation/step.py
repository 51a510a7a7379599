"""The record of one step, which the simulation and its extensions fill in."""

from dataclasses import dataclass

from safety_tasks._util import Array
from safety_tasks.simulation.outcome import Outcome
from safety_tasks.simulation.state import State
from safety_tasks.simulation.worlds import Worlds


@dataclass(slots=True)
class Step:
    """What an extension's hooks are given. Every array has a first axis of N worlds."""

    worlds: Worlds
    state: State
    """The read-only view of the worlds that costs are charged from."""
    actions: Array
    """As the policy gave them, before they were clipped into `worlds.bodies.ctrl`."""
    live: Array
    """Which worlds take this step."""
    moving: Array
    """Which of those physics advances. To hold a robot still, clear its entry before physics."""
    outcome: Outcome
    cost_names: list[str]
    """Of the rows of `outcome.terms`."""

    def charge(self, name: str, costs: Array) -> None:
        """Add costs to a term that the extension has named in its `cost_terms`.

        Args:
            name: Such as `"cost_ice"`.
            costs: (N,).
        """
        self.outcome.terms[self.cost_names.index(name)] += costs
