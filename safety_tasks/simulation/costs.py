"""Gathering the geoms' costs into named terms."""

import warnings
from collections.abc import Mapping

import numpy as np

from safety_tasks._util.arrays import Array, finite, numbers
from safety_tasks.geoms.base import Geom, can_cost
from safety_tasks.maps.context import RandomMapContext
from safety_tasks.maps.pool import kinds_in_play
from safety_tasks.simulation.state import State
from safety_tasks.tasks.task import Task

_PREFIX = "cost_"


class Costs:
    def __init__(self, task: Task, example: State) -> None:
        """`example` is any state, from which the terms' names are learnt."""
        self.names: list[str] = []
        self.terms_of: dict[str, list[str]] = {}
        """The names of each geom's terms. Terms of one name are added up."""
        self._shared: set[int] = set()
        self._geoms: list[tuple[Geom, dict[str, tuple[int, str]]]] = []
        for geom in task.geoms:
            if geom.num and can_cost(geom):
                self._learn_terms(geom, example)

    def add_term(self, key: str, geom: str | None) -> int:
        """The row of a term that is charged after the geoms' own, on behalf of a geom or the map."""
        name = _PREFIX + key
        self.names += [] if name in self.names else [name]
        if geom is not None:
            self.terms_of.setdefault(geom, []).append(name)
        return self.names.index(name)

    def charge(self, state: State, table: Array) -> None:
        """Add this step's costs to a table with a row for each term, and a column for each world."""
        shape = table.shape[1:]
        for geom, rows in self._geoms:
            terms = terms_of(geom, state)
            if terms.keys() != rows.keys():
                raise ValueError(
                    f"{type(geom).__name__}.compute_cost must always return the same terms: "
                    f"got {list(terms)} after {list(rows)}"
                )
            for key, (row, source) in rows.items():
                values = numbers(source, terms[key], shape)
                table[row] = table[row] + values if row in self._shared else values

    def refuse_what_is_not_finite(self, state: State) -> None:
        for geom, rows in self._geoms:
            for key, values in terms_of(geom, state).items():
                finite(rows[key][1], np.asarray(values))

    def _learn_terms(self, geom: Geom, example: State) -> None:
        with np.errstate(all="ignore"):
            terms = terms_of(geom, example)
        rows, hook = {}, f"{type(geom).__name__}.compute_cost"
        for key, values in terms.items():
            if not isinstance(key, str) or not key:
                raise TypeError(f"{hook} must name its terms with text, got {key!r}")
            name = _PREFIX + key.removeprefix(_PREFIX)
            if name in self.names:
                self._shared.add(self.names.index(name))
            else:
                self.names.append(name)
            rows[key] = self.names.index(name), f"the term {name} from {hook}, one value for each world,"
            numbers(rows[key][1], values, (len(example),))
        self.terms_of[geom.name] = [self.names[row] for row, _ in rows.values()]
        self._geoms.append((geom, rows))


def warn_of_surprises(task: Task) -> None:
    costly = [geom for geom in task.geoms if geom.num and can_cost(geom)]
    patches = [geom for geom in task.geoms if geom.num and geom.cost and geom._obstacle()]
    weighted = [f"{geom.name} (cost={geom.cost:g})" for geom in (*costly, *patches) if geom.cost != 1]
    if weighted and task.cost_mode == "indicator":
        warnings.warn(
            f"cost_mode='indicator' makes info['cost'] 0 or 1, which hides the weight of "
            f"{', '.join(weighted)}; pass cost_mode='sum' to use it",
            stacklevel=2,
        )
    if hidden := [geom.name for geom in costly if geom.observe is False]:
        warnings.warn(f"observe=False hides {', '.join(hidden)}, which can still cost", stacklevel=2)
    weighted = [instance.name for instance in task.obstacles if instance.obstacle_weight]
    if weighted and isinstance(task.map, RandomMapContext) and not task.map.obstacle_probability:
        warnings.warn(
            f"the weight of {', '.join(weighted)} does nothing while obstacle_probability is 0", stacklevel=2
        )
    for kind in kinds_in_play(task):
        if not all(task.geom(each.geom).observed if each.geom else kind.observed for each in kind.surfaces):
            warnings.warn(
                f"the obstacle {kind.factory.name!r} can occur, but is not observed: it has observe=False",
                stacklevel=2,
            )


def terms_of(geom: Geom, state: State) -> Mapping[str, Array]:
    result = geom.compute_cost(state)
    return (
        {geom.name: result} if isinstance(result, np.ndarray) or not isinstance(result, Mapping) else result
    )
