"""`make_ma`: one Velocity robot, whose motors are shared among several agents."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from safety_tasks._util import Array, checks
from safety_tasks.adapters.drop_in.split_robots.parallel import ByAgent, SplitRobot
from safety_tasks.velocity.env import cost_of, speed_of

THRESHOLDS = {
    "Ant": {"2x4": 2.522, "4x2": 2.418},
    "HalfCheetah": {"6x1": 2.932, "2x3": 3.227},
    "Hopper": {"3x1": 0.9613},
    "Humanoid": {"9|8": 0.58},
    "Swimmer": {"2x1": 0.04891},
    "Walker2d": {"2x3": 1.641},
}
"""In m/s, by robot and split. Any other split takes its robot's first."""
PLANAR = ("Ant", "Humanoid")
BACKWARDS_TOO = ("HalfCheetah", "Hopper", "Walker2d")


class UnknownScenario(ValueError, AssertionError):
    """Also an `AssertionError`, which is what Safety-Gymnasium raises."""


class SafeMAEnv:
    """One robot, driven by several agents. All get its whole reward, and the same cost and endings.

    A step costs 1 if it is faster than `_velocity_threshold`, in m/s, which may be set at any time.
    The public attributes of `env`, a `SplitRobot`, are this object's too.

    Args:
        scenario: A key of `THRESHOLDS`, such as `"Ant"`.
        agent_conf: The split, such as `"2x4"`. None gives a single agent, which observes the state.
        agent_obsk: How many edges away from its own joints an agent observes. None gives a single agent.
        agent_factorization: A split of your own: `partition`, the joints of each agent; `edges`, groups of
            neighbours; and `globals`, the joints that all observe. Gymnasium-Robotics' objects fit.
        local_categories: For each distance from 0 to `agent_obsk`, what is observed of a joint: any of
            `qpos`, `qvel`, `qfrc_actuator`, `cinert`, `cvel` and `cfrc_ext`.
        global_categories: The same for the root.
        render_mode: As for Gymnasium's env.
        **kwargs: `max_episode_steps`, and the keywords of Gymnasium's v4 env.

    Raises:
        ImportError: Without the `velocity` extra.
        TypeError: If a keyword is unknown.
        ValueError: If the scenario, the split or a category is unknown.
    """

    def __init__(
        self,
        scenario: str,
        agent_conf: str | None,
        agent_obsk: int | None = 1,
        agent_factorization: Mapping[str, Any] | None = None,
        local_categories: Sequence[Sequence[str]] | None = None,
        global_categories: Sequence[str] | None = None,
        render_mode: str | None = None,
        **kwargs: Any,
    ) -> None:
        if checks.text("scenario", scenario) not in THRESHOLDS:
            raise UnknownScenario(checks.unknown("scenario", scenario, THRESHOLDS))
        self.agent = scenario
        split = agent_conf, agent_obsk, agent_factorization, local_categories, global_categories
        self.env = SplitRobot(scenario, *split, render_mode=render_mode, **kwargs)
        self._velocity_threshold = _threshold_of(scenario, agent_conf)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "env":
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return getattr(self.env, name)

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        """Start an episode.

        Args:
            seed: A non-negative integer. Without one, the env goes on with its stream.
            options: There are none.

        Returns:
            The observations and the empty infos, by agent.
        """
        return self.env.reset(seed, options)

    def step(self, action: Mapping[str, Array]) -> tuple[ByAgent, ...]:
        """Advance by one step.

        Args:
            action: By agent, a number for each of its motors.

        Returns:
            The observations, rewards, costs, terminations, truncations and infos, each by agent.

        Raises:
            ResetNeeded: Before the first reset.
            ValueError: If an action is missing, has another shape, or is not finite.
        """
        observations, rewards, terminations, truncations, infos = self.env.step(action)
        info = next(iter(infos.values()))
        speed = speed_of(info, planar=self.agent in PLANAR, backwards_too=self.agent in BACKWARDS_TOO)
        costs = dict.fromkeys(infos, float(cost_of(speed, self._velocity_threshold)))
        return observations, rewards, costs, terminations, truncations, infos


def _threshold_of(scenario: str, split: str | None) -> float:
    published = THRESHOLDS[scenario]
    if split in published:
        return published[split]
    first, threshold = next(iter(published.items()))
    problem = f"{scenario} has no velocity threshold for agent_conf={split!r}"
    warnings.warn(f"{problem}: using that of {first!r}, {threshold} m/s", stacklevel=3)
    return threshold
