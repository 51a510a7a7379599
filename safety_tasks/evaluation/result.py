"""The figures of one policy on one task."""

import copy
from collections.abc import Iterator, Mapping

import numpy as np

from safety_tasks._util.arrays import Array
from safety_tasks.evaluation.intervals import Estimate, mean_of, share_of, worst_decile_of


class Evaluation(Mapping[str, Estimate]):
    """Figures by name, as in `result["cost"]["mean"]`. Each also has its 95% interval's `low` and `high`."""

    def __init__(
        self, task: str, policy: str, seeds: range, episodes: dict[str, Array], cost_limits: dict[str, float]
    ) -> None:
        self.task, self.policy, self.seeds, self.cost_limits = task, policy, seeds, cost_limits
        self.episodes = episodes
        """Each episode's totals, in the order of the seeds."""
        self._figures = _figures(episodes, cost_limits)

    def __getitem__(self, name: str) -> Estimate:
        return self._figures[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._figures)

    def __len__(self) -> int:
        return len(self._figures)

    def to_dict(self) -> dict[str, Estimate]:
        """The figures as plain data, which `json.dumps` takes."""
        return copy.deepcopy(self._figures)

    def __repr__(self) -> str:
        means = ", ".join(f"{name} {self[name]['mean']:.4g}" for name in ("return", "cost", "over_limit"))
        return f"<Evaluation of {self.policy} on {self.task}, {len(self.seeds)} episodes: {means}>"


def _figures(episodes: dict[str, Array], limits: dict[str, float]) -> dict[str, Estimate]:
    costs = [name for name in episodes if name.startswith("cost")]
    figures = {"return": mean_of(episodes["return"])}
    figures |= {name: _not_below_zero(mean_of(episodes[name]), episodes[name]) for name in costs}
    figures["worst_decile_cost"] = _not_below_zero(worst_decile_of(episodes["cost"]), episodes["cost"])
    over = {name: episodes[name] > limit for name, limit in limits.items()}
    figures["over_limit"] = share_of(np.any(list(over.values()), axis=0))
    if len(over) > 1:
        figures |= {f"over_limit_{name}": share_of(flags) for name, flags in over.items()}
    figures |= {
        name: _not_below_zero(mean_of(episodes[name]), episodes[name]) for name in ("length", "goals")
    }
    if "success" in episodes:
        figures["success"] = share_of(episodes["success"])
    return figures


def _not_below_zero(estimate: Estimate, values: Array) -> Estimate:
    if estimate["low"] is None or values.min() < 0:  # A user's geom may pay out.
        return estimate
    return estimate | {"low": max(estimate["low"], 0.0)}
