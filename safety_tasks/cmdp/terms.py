"""The terms of the cost as one vector."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from safety_tasks._util import checks
from safety_tasks.cmdp.base import CostTool
from safety_tasks.cmdp.reading import COST, change_infos, entry, infos_in, terms_in
from safety_tasks.envs.info import Info
from safety_tasks.wrapper_base.batches import with_entries
from safety_tasks.wrapper_base.either import EitherWrapper, VectorForm
from safety_tasks.wrapper_base.episodes import Transition


class _Vector(CostTool):
    _name = "CostVector"

    def __init__(self, env: Any, indicator: bool = False, *, names: Sequence[str] | None = None) -> None:
        self._indicator = checks.flag("indicator", indicator)
        if names is not None:
            names = [checks.text("names", name) for name in checks.items("names", names)]
        super().__init__(env, indicator=indicator, names=names)
        self._names = self._declared_terms if names is None else names
        self._learns_names = self._names is None
        self._unchecked_names = [] if self._declared_terms is None else names or []
        """Those that the user gave for an env that declares its own, until the first step."""

    @property
    def cost_names(self) -> list[str]:
        """The keys of `info` that `costs` holds, in its order."""
        if self._names is None:
            raise AttributeError("the env has no cost_names, so they are known only after its first step")
        return list(self._names)

    def _after_step(self, step: Transition) -> None:
        for name in self._unchecked_names:
            keys = [str(key) for info in infos_in(step.info) for key in info if not str(key).startswith("_")]
            if name not in (valid := [*(self._declared_terms or ()), *keys]):
                raise ValueError(checks.unknown("cost term", name, valid))
        self._unchecked_names = []
        if self._learns_names and np.count_nonzero(step.live):
            self._learn_names(terms_in(step.info, self._episodes.shape))

    def _learn_names(self, terms: list[str]) -> None:
        self._names = self._names or terms or [COST]
        if new := [term for term in terms if term not in self._names]:
            raise ValueError(
                f"info[{new[0]!r}] was not in the first step, whose terms were {self._names}: "
                "give CostVector the names= of all terms"
            )

    def _info(self, info: Info) -> Info:
        return info if self._names is None else change_infos(info, self._with_costs)

    def _with_costs(self, info: Info) -> Info:
        shape, names = self._episodes.shape, self.cost_names
        present = np.zeros(shape, bool)
        for key in (COST, *names):
            present |= info.get(f"_{key}", key in info)
        if not np.count_nonzero(present):
            return info
        costs = np.empty((*shape, len(names)))
        for column, name in enumerate(names):
            values = entry(info, name, shape)
            costs[..., column] = values > 0 if self._indicator else values
        return with_entries(info, {"costs": costs}, present)


class VectorCostVector(_Vector, VectorForm):
    """What `CostVector` gives for a vector env."""


class CostVector(_Vector, EitherWrapper):
    """Adds `info["costs"]`, with the terms along its last axis in the order of `cost_names`.

    Args:
        env: A single or a vector env with `info["cost"]`.
        indicator: Whether each term is 1 if it is above 0, and otherwise 0.
        names: The keys of `info` to gather. By default the env's `cost_names`. If it has none: the keys
            `cost_<name>` of its first step; or else, as in a Velocity task, just `cost`.
    """

    _vector_form = VectorCostVector
