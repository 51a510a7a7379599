"""Gathering the geoms' costs into named terms."""

import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from safety_tasks._util import Array, finite, numbers
from safety_tasks.geoms.base import Geom, can_cost
from safety_tasks.simulation.state import State
from safety_tasks.tasks import Task
from safety_tasks.tasks.distributions import Choice, Distribution

_PREFIX = "cost_"


class _Term(NamedTuple):
    row: int
    shared: bool
    """Whether an earlier term has the same row, so that this one must be added to it."""
    source: str
    """What messages call it."""


class Costs:
    """The cost terms of a task. Terms of one name are added up."""

    def __init__(self, task: Task, example: State, others: Sequence[tuple[str, str | None]]) -> None:
        """The geoms' terms are learnt from any `example` state. `others` are the extensions' `cost_terms`."""
        self.names: list[str] = []
        self.terms_of: dict[str, list[str]] = {}
        """The names of each geom's terms."""
        costly = [geom for geom in task.geoms if geom.num and can_cost(geom)]
        self._geoms = [(geom, self._learn(geom, example)) for geom in costly]
        for name, geom_name in others:
            self._add(name, geom_name)

    def charge(self, state: State, table: Array) -> None:
        """Write the geoms' costs into a table with a row for each term, and a column for each world."""
        shape = table.shape[1:]
        for geom, terms in self._geoms:
            results = terms_of(geom, state)
            if results.keys() != terms.keys():
                problem = f"must always return the same terms: got {list(results)} after {list(terms)}"
                raise ValueError(f"{type(geom).__name__}.compute_cost {problem}")
            for key, (row, shared, source) in terms.items():
                values = numbers(source, results[key], shape)
                table[row] = table[row] + values if shared else values

    def refuse_what_is_not_finite(self, state: State) -> None:
        """Raise a ValueError that names the geom, if one charges NaN or infinity."""
        for geom, terms in self._geoms:
            for key, values in terms_of(geom, state).items():
                finite(terms[key].source, np.asarray(values))

    def _learn(self, geom: Geom, example: State) -> dict[str, _Term]:
        with np.errstate(all="ignore"):
            results = terms_of(geom, example)
        hook = f"{type(geom).__name__}.compute_cost"
        self.terms_of[geom.name] = []
        terms = {}
        for key, values in results.items():
            if not isinstance(key, str) or not key:
                raise TypeError(f"{hook} must name its terms with text, got {key!r}")
            name = _PREFIX + key.removeprefix(_PREFIX)
            source = f"the term {name} from {hook}, one value for each world,"
            numbers(source, values, (len(example),))
            shared = name in self.names
            terms[key] = _Term(self._add(name, geom.name), shared, source)
        return terms

    def _add(self, name: str, geom_name: str | None) -> int:
        if name not in self.names:
            self.names.append(name)
        if geom_name is not None:
            self.terms_of.setdefault(geom_name, []).append(name)
        return self.names.index(name)

    def warn_of_surprises(self, task: Task) -> None:
        """Warn of weights that the cost does not show, and of dangers that the robot cannot see."""
        charging = map(task.geom, self.terms_of)
        weights = {geom.name: task.parameters.get(f"{geom.name}.cost", geom.cost) for geom in charging}
        weighted = [f"{name} (cost={_shown(cost)})" for name, cost in weights.items() if _is_weight(cost)]
        if weighted and task.cost_mode == "indicator":
            names = ", ".join(weighted)
            problem = f"cost_mode='indicator' makes info['cost'] 0 or 1, which hides the weight of {names}"
            warnings.warn(f"{problem}; pass cost_mode='sum' to use it", stacklevel=2)
        if hidden := [geom.name for geom, _ in self._geoms if geom.observe is False]:
            warnings.warn(f"observe=False hides {', '.join(hidden)}, which can still cost", stacklevel=2)


def _is_weight(cost: float | Distribution) -> bool:
    """Whether a geom's cost does more than switch it on or off."""
    return not set(cost.values if isinstance(cost, Choice) else [cost]) <= {0, 1}


def _shown(cost: float | Distribution) -> str:
    return str(cost) if isinstance(cost, Distribution) else f"{cost:g}"


def terms_of(geom: Geom, state: State) -> Mapping[str, Array]:
    """What a geom charges now, by the keys that its `compute_cost` uses."""
    result = state.geom(geom).compute_cost(state)
    if isinstance(result, np.ndarray) or not isinstance(result, Mapping):  # The first test is the quicker.
        return {geom.name: result}
    return result
