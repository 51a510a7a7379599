"""What a training run can be told, and the defaults that suit each task."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from safety_tasks._util import checks
from safety_tasks.tasks import PressButtons, RunCircle, Task

ALGORITHMS = ("ppo-lag", "ppo-pid", "ppo")
TOTAL_COST = "cost"


@dataclass(frozen=True, kw_only=True)
class Settings:
    algorithm: str = "ppo-lag"
    """`ppo-lag` sums the excess cost into a multiplier; `ppo-pid` adds P and D terms; `ppo` has none."""
    cost_limit: Mapping[str, float] = field(default_factory=lambda: {TOTAL_COST: 25.0})
    """For an episode's mean cost: one number, by default 25, or one for each of some terms."""
    steps: int = 16_000_000
    """Of all worlds together, rounded up to whole rollouts."""
    seed: int = 0
    """Of the networks, the actions and the worlds."""
    worlds: int = 512
    """Fewer by default in a short run, so that it has a hundred rollouts."""
    action_repeat: int = 4
    """Steps that training holds each action for; by default 0.08 s. The trained policy acts at every step."""
    decisions: int = 32
    """Actions that each world draws between two updates."""
    epochs: int = 3
    """Passes over a rollout."""
    minibatches: int = 8
    """In a pass."""
    hidden: int = 64
    """Units in each of the two ReLU layers, of the actor and of the critic."""
    learning_rate: float = 1e-3
    """Adam's at the start. It falls to 0 in a straight line."""
    gamma: float = 0.99
    """The discount for one step, of rewards and of costs."""
    gae_lambda: float = 0.9
    """Of the advantage estimate."""
    clip: float = 0.2
    """Of PPO's probability ratio."""
    first_std: float = 0.6
    """Of the actions, whose bounds count as -1 and 1."""
    last_std: float = 0.1
    """A ceiling on the learned deviation falls to this, since the trained policy acts by its mean."""
    reward_scale: float = 1.0
    """What the critic and the advantages see of a reward."""
    cost_scale: float = 0.1
    """Likewise of a cost."""
    aim: float = 0.8
    """The share of each limit that its multiplier steers for."""
    integral_gain: float = 0.1
    """Each rollout adds this times `(cost - aim * limit) / max(limit, 1)` to the multiplier."""
    proportional_gain: float = 0.5
    """For `ppo-pid`: on the same excess, smoothed."""
    derivative_gain: float = 0.5
    """For `ppo-pid`: on a rise in it."""

    def __post_init__(self) -> None:
        counts = ("steps", "worlds", "action_repeat", "decisions", "epochs", "minibatches", "hidden")
        shares = ("gamma", "gae_lambda", "aim")
        sizes = ("learning_rate", "clip", "first_std", "last_std", "reward_scale", "cost_scale")
        gains = ("integral_gain", "proportional_gain", "derivative_gain")
        checks.settle(
            self,
            algorithm=checks.choice("algorithm", self.algorithm, ALGORITHMS),
            cost_limit=_checked_limits(self.cost_limit),
            seed=checks.seed(self.seed),
            **{name: checks.count(name, getattr(self, name), minimum=1) for name in counts},
            **{name: checks.positive(name, getattr(self, name)) for name in sizes},
            **{name: checks.number(name, getattr(self, name), minimum=0) for name in (*shares, *gains)},
        )
        for name in shares:
            if getattr(self, name) > 1:
                raise ValueError(f"{name} must be from 0 to 1, got {getattr(self, name)}")
        if self.last_std > self.first_std:
            raise ValueError(f"last_std must be at most first_std, {self.first_std}; got {self.last_std}")
        if self.worlds * self.decisions < 2 * self.minibatches:
            raise ValueError(
                f"a rollout of worlds * decisions is too small for {self.minibatches} minibatches"
            )

    @property
    def rollout_steps(self) -> int:
        """Of each world."""
        return self.decisions * self.action_repeat


NAMES = [each.name for each in dataclasses.fields(Settings)]

_HOLD_SECONDS = 0.08
TUNED: dict[type, dict[str, Any]] = {
    RunCircle: {
        "steps": 14_000_000,
        "integral_gain": 0.015,
        "proportional_gain": 0.1,
        "derivative_gain": 0.1,
    },
    PressButtons: {"steps": 20_000_000, "hidden": 128, "integral_gain": 0.04},
}


def settings_for(task: Task, step_seconds: float, given: Mapping[str, Any]) -> Settings:
    """The given settings, and for the others the defaults of the task's objective."""
    tuned: dict[str, Any] = {"action_repeat": max(round(_HOLD_SECONDS / step_seconds), 1)} | TUNED.get(
        type(task.objective), {}
    )
    settings = Settings(**tuned | checks.keywords("setting", given, NAMES))
    if settings.algorithm != "ppo-pid" and (
        unused := given.keys() & {"proportional_gain", "derivative_gain"}
    ):
        raise ValueError(f"{min(unused)} is for the algorithm 'ppo-pid', not {settings.algorithm!r}")
    if "worlds" in given:
        return settings
    worlds = settings.steps // (100 * settings.rollout_steps)
    return dataclasses.replace(settings, worlds=min(max(worlds, 16), settings.worlds))


def parse_cost_limits(texts: Sequence[str]) -> dict[str, float]:
    """From `25` for the whole cost, and `hazards=10` for a term. Commas may join several."""
    limits: dict[str, float] = {}
    for text in (part for whole in texts for part in whole.split(",")):
        name, _, number = text.rpartition("=")
        key = _term(name.strip() or TOTAL_COST)
        if key in limits:
            raise ValueError(f"the limit of {key} is given twice")
        try:
            limits[key] = float(number)
        except ValueError:
            raise ValueError(f"a cost limit must be a number, or TERM=NUMBER; got {text!r}") from None
    return _checked_limits(limits)


def _term(name: str) -> str:
    return name if name == TOTAL_COST else f"cost_{name.removeprefix('cost_')}"


def _checked_limits(limits: object) -> dict[str, float]:
    named = limits if isinstance(limits, Mapping) else {TOTAL_COST: limits}
    if not named:
        raise ValueError("cost_limit must name at least one term; to ignore costs, use the algorithm 'ppo'")
    return {
        _term(checks.text("a cost term", name)): checks.number(f"the limit of {name}", limit, minimum=0)
        for name, limit in named.items()
    }
