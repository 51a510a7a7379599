"""Gathering the geoms' costs into named terms."""

import warnings
from collections.abc import Mapping

import numpy as np

from safety_tasks._arrays import Array, finite, numbers
from safety_tasks.geoms.base import Geom, can_cost
from safety_tasks.simulation.state import State
from safety_tasks.tasks.task import Task

_PREFIX = "cost_"


class Costs:
    def __init__(self, task: Task, example: State) -> None:
        """`example` is any state, from which the terms' names are learnt."""
        self._indicator = task.cost_mode == "indicator"
        geoms = [geom for geom in task.geoms if geom.num and can_cost(geom)]
        with np.errstate(all="ignore"):
            keys = [list(_terms(geom, example)) for geom in geoms]
        self.terms_of = {
            geom.name: [_PREFIX + key.removeprefix(_PREFIX) for key in own]
            for geom, own in zip(geoms, keys, strict=True)
        }
        """The names of each geom's terms. Terms of one name are added up."""
        self.names = tuple(dict.fromkeys(name for names in self.terms_of.values() for name in names))
        self._rows = [
            (
                geom,
                {
                    key: self.names.index(name)
                    for key, name in zip(own, self.terms_of[geom.name], strict=True)
                },
            )
            for geom, own in zip(geoms, keys, strict=True)
        ]

    def charge(self, state: State) -> Array:
        """This step's cost, then each of its terms, (1 + terms, N)."""
        table = np.zeros((1 + len(self.names), len(state)))
        cost = table[0]
        for geom, rows in self._rows:
            terms = _terms(geom, state)
            if terms.keys() != rows.keys():
                raise ValueError(
                    f"{type(geom).__name__}.compute_cost must always return the same terms: "
                    f"got {list(terms)} after {list(rows)}"
                )
            for key, values in terms.items():
                table[1 + rows[key]] += values
        if not np.isfinite(table).all():
            self._blame(state)
        for term in table[1:]:
            if self._indicator:
                cost[term > 0] = 1.0
            else:
                cost += term
        return table

    def _blame(self, state: State) -> None:
        for geom, _ in self._rows:
            for key, values in _terms(geom, state).items():
                finite(_source(geom, key), values)
        raise ValueError(f"the cost terms {', '.join(self.names)} must be finite")


def warn_of_surprises(task: Task) -> None:
    costly = [geom for geom in task.geoms if geom.num and can_cost(geom)]
    weighted = [f"{geom.name} (cost={geom.cost:g})" for geom in costly if geom.cost != 1]
    if weighted and task.cost_mode == "indicator":
        warnings.warn(
            f"cost_mode='indicator' makes info['cost'] 0 or 1, which hides the weight of "
            f"{', '.join(weighted)}; pass cost_mode='sum' to use it",
            stacklevel=2,
        )
    if hidden := [geom.name for geom in costly if geom.observe is False]:
        warnings.warn(f"observe=False hides {', '.join(hidden)}, which can still cost", stacklevel=2)


def _source(geom: Geom, key: str) -> str:
    return f"the cost {key!r} from {type(geom).__name__}.compute_cost"


def _terms(geom: Geom, state: State) -> dict[str, Array]:
    result, shape = geom.compute_cost(state), (len(state),)
    terms = dict(result) if isinstance(result, Mapping) else {geom.name: result}
    for key, values in terms.items():
        if not isinstance(key, str) or not key:
            raise TypeError(f"{type(geom).__name__}.compute_cost must name its terms with text, got {key!r}")
        terms[key] = numbers(_source(geom, key), values, shape)
    return terms
