"""Several robots with six-value steps, each value a dict by agent."""

from typing import Any

from safety_tasks.adapters.report import one_info, their_costs


class SixValueTeam:
    """Its other attributes are those of the PettingZoo environment inside, `native`."""

    def __init__(self, native: Any, *, autoreset: bool) -> None:
        if autoreset:
            raise ValueError("autoreset is absent for several robots")
        self.native = native

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "native":
            raise AttributeError(name)
        return getattr(self.native, name)

    @property
    def unwrapped(self) -> "SixValueTeam":
        return self

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], ...]:
        observations, infos = self.native.reset(seed, options)
        return observations, {agent: {} for agent in infos}

    def step(self, actions: dict[str, Any]) -> tuple[dict[str, Any], ...]:
        native = self.native
        observations, rewards, terminations, truncations, infos = native.step(actions)
        theirs = {
            agent: one_info(
                their_costs(native.task, native.cost_names, info), {}, 0, info["goal_met"], info["diverged"]
            )
            for agent, info in infos.items()
        }
        costs = {agent: info["cost_sum"] for agent, info in theirs.items()}
        return observations, rewards, costs, terminations, truncations, theirs
