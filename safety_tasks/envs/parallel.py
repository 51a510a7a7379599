"""Several robots in one world, as a PettingZoo parallel environment."""

import copy
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Space

from safety_tasks._util import Array, checks, finite, numbers
from safety_tasks.catalogue.multi_goal import multi_goal_level, team_task, with_others_fitted
from safety_tasks.envs.base import BaseEnv, in_turn, reset_options, whole_or_not_at_all
from safety_tasks.envs.info import world_info
from safety_tasks.envs.options import parse_keywords
from safety_tasks.robots import AGENT
from safety_tasks.simulation import RUNNING, Outcome, saved
from safety_tasks.teams.engine import TeamEngine
from safety_tasks.teams.team import Team

try:
    from pettingzoo import ParallelEnv
except ImportError:
    raise ImportError("several robots need the 'multi' extra: in a clone, pip install '.[multi]'") from None


class SafetyParallelEnv(BaseEnv, ParallelEnv):
    """What `safety_tasks.parallel_env` returns. An agent's cost is `infos[agent]["cost"]`.

    If `reset`, `step` or `set_state` raises, for any reason, the env is as it was before the call.
    """

    _own_engine = TeamEngine
    _own_extensions = (Team,)

    def __init__(self, id: str, num_agents: int = 2, **keywords: Any) -> None:
        count = checks.count("num_agents", num_agents, 2, 100)
        task, level = multi_goal_level(id, keywords.pop("robot", None))
        original = team_task(task, level, count)
        task, options = parse_keywords(original, keywords, "num_agents")
        task = with_others_fitted(task, original)
        if task.layout is not None:
            raise ValueError("with several robots, give the layout to reset()")
        if options.margins:
            raise ValueError("margins are for one robot in a world, not for several")
        self.possible_agents = agents = [f"{AGENT}_{row}" for row in range(count)]
        self._start(task, count, options, tuple(agents))
        self.metadata["name"] = task.name
        self.cost_names = list(self.simulation.costs.names)
        self.observation_slices = dict(self.observer.slices)
        self.observation_spaces = {agent: copy.deepcopy(self.observer.space) for agent in agents}
        self.action_spaces = {agent: self.simulation.scene.action_space() for agent in agents}

    @property
    @in_turn
    def agents(self) -> list[str]:
        """Those whose episodes still run."""
        return list(self._running())

    def observation_space(self, agent: str) -> Space:
        """Of the agent with this name."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space:
        """Of the agent with this name."""
        return self.action_spaces[agent]

    @whole_or_not_at_all
    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Start an episode.

        Args:
            seed: A non-negative integer. Without one, the env goes on with its stream.
            options: May hold a `layout`, in which `agent` and `goal` take a pose for each agent.

        Returns:
            The observations and the infos, by agent.

        Raises:
            LayoutError: If the robots and geoms do not fit into their area.
        """
        # PettingZoo's own test passes an option named "options".
        layout = reset_options(options, "layout", "options").get("layout")
        if seed is None and not self.simulation.worlds.started(0):
            seed = int(np.random.default_rng().integers(2**63))
        self._team.reset(None if seed is None else checks.seed(seed), {} if layout is None else layout)
        self._show_to_human()
        rows = self._running()
        return self._observe(rows), self._infos(self.simulation.blank_outcome(), rows)

    @whole_or_not_at_all
    def step(self, actions: dict[str, Array]) -> tuple[dict[str, Any], ...]:
        """Advance the world by one step.

        Args:
            actions: One for each of `agents`, by name.

        Returns:
            The observations, rewards, terminations, truncations and infos of those agents.

        Raises:
            ResetNeeded: If no agent's episode runs.
            ValueError: If an action is missing, has another shape, or is not finite.
        """
        rows = self._running()
        if not rows:
            raise ResetNeeded("call reset() before step()")
        for agent in checks.mapping("actions", actions):
            checks.choice("agent", agent, self.possible_agents)
        table = np.zeros_like(self.simulation.worlds.bodies.ctrl)
        for agent, row in rows.items():
            if agent not in actions:
                raise ValueError(f"actions has none for {agent!r}")
            source = f"the action of {agent}"
            table[row] = finite(source, numbers(source, actions[agent], table.shape[1:]))
        outcome = self.simulation.step(table, self.simulation.worlds.phase == RUNNING)
        self._show_to_human()
        rewards = {agent: outcome.reward.item(row) for agent, row in rows.items()}
        terminations = {agent: outcome.terminated.item(row) for agent, row in rows.items()}
        truncations = {agent: outcome.truncated.item(row) for agent, row in rows.items()}
        return self._observe(rows), rewards, terminations, truncations, self._infos(outcome, rows)

    @in_turn
    def render(self) -> Array | None:
        """The world as `agent_0` finds it: it is red with a green goal; the others and theirs are blue."""
        if self.render_mode in (None, "human"):
            self._show_to_human()
            return None
        depth = self.render_mode == "depth_array"
        return self.display.frame(self._started(0, "rendering"), self.display.shot, depth=depth)

    def close(self) -> None:
        """Stop the env's threads, and close its window."""
        self._release()

    @property
    @in_turn
    def layout(self) -> dict[str, Any]:
        """As a single env's, with a pose for each agent under `agent` and under `goal`."""
        self._started(0, "reading the layout")
        return self._team.layout()

    @whole_or_not_at_all
    def set_state(self, state: saved.SavedState) -> dict[str, Any]:
        """Go on from a saved state.

        Args:
            state: Of the same task and number of agents.

        Returns:
            Its observations, by agent.

        Raises:
            ValueError: If the state is of another task or team, or is damaged.
        """
        count = self.simulation.count
        if isinstance(state, saved.SavedState) and len(state) != count:
            raise ValueError(f"the state from {state.task_name} is of {len(state)} agents, not {count}")
        saved.restore(self.simulation, state, np.arange(count))
        return self._observe(self._running())

    @property
    def _team(self) -> Team:
        return self.simulation.add_extension(Team)

    def _running(self) -> dict[str, int]:
        """The row of each agent whose episode still runs."""
        rows = np.flatnonzero(self.simulation.worlds.phase == RUNNING).tolist()
        return {self.possible_agents[row]: row for row in rows}

    def _observe(self, rows: dict[str, int]) -> dict[str, Any]:
        flat = self.observer.observe()
        return {agent: self.observer.present(flat[row]) for agent, row in rows.items()}

    def _infos(self, outcome: Outcome, rows: dict[str, int]) -> dict[str, Any]:
        return {agent: world_info(self.simulation, outcome, row) for agent, row in rows.items()}
