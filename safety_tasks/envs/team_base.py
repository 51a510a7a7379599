"""What the PettingZoo environment and the batch of team worlds share."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box

from safety_tasks._util import Array, checks
from safety_tasks.catalogue.multi_goal import check_team, multi_goal_level, team_task, with_others_fitted
from safety_tasks.envs.base import BaseEnv
from safety_tasks.envs.options import parse_keywords
from safety_tasks.physics import Engine
from safety_tasks.robots import AGENT
from safety_tasks.simulation import UNSTARTED, SavedState, saved
from safety_tasks.teams.central_state import central_fields
from safety_tasks.teams.engine import TEAM_ENGINES
from safety_tasks.teams.layouts import team_layout, team_velocities
from safety_tasks.teams.rows import rows_of
from safety_tasks.teams.team import Team


class TeamBase(BaseEnv):
    """The simulation has a row for each agent of each world."""

    possible_agents: list[str]

    @property
    def state_slices(self) -> Mapping[str, slice]:
        """Where each field lies in the vector that `state` gives for a world."""
        return MappingProxyType(self._state_slices)

    def _start_teams(
        self, id: str, worlds: int, agents: object, keywords: dict[str, Any], *others: str
    ) -> None:
        """Make so many worlds of so many agents. The `others` are keywords that the caller has taken."""
        size = checks.count("num_agents", agents, 2, 100)
        task, level = multi_goal_level(id, keywords.pop("robot", None))
        original = team_task(task, level, size)
        task, options = parse_keywords(original, keywords, "num_agents", *others)
        if options.device is not None:
            raise ValueError(f"several robots in a world run on the CPU: leave out device={options.device!r}")
        check_team(task, size)
        self.possible_agents = [f"{AGENT}_{robot}" for robot in range(size)]
        self._start(with_others_fitted(task, original), worlds * size, options, tuple(self.possible_agents))
        self.metadata["name"] = task.name
        self.cost_names = list(self.simulation.costs.names)
        self.observation_slices = dict(self.observer.slices)

    def _compile(self, *arguments: Any, **keywords: Any) -> None:
        super()._compile(*arguments, **keywords)
        simulation = self.simulation
        simulation.add_extension(Team)
        fields = central_fields(simulation.scene, simulation.worlds.part(0, len(self.possible_agents)))
        self._state_slices: dict[str, slice] = {}
        start = 0
        for name, field in fields.items():
            self._state_slices[name] = slice(start, start + field.size)
            start += field.size

    def _engine_named(self, physics: str) -> type[Engine]:
        super()._engine_named(physics)
        if physics not in TEAM_ENGINES:
            choices = " or ".join(map(repr, TEAM_ENGINES))
            raise ValueError(f"physics={physics!r} steps one robot in a world; for several, use {choices}")
        return TEAM_ENGINES[physics]

    @property
    def _team(self) -> Team:
        return self.simulation.add_extension(Team)

    def _world_state_space(self) -> Box:
        size = max(field.stop for field in self._state_slices.values())
        return Box(-np.inf, np.inf, (size,), self._run_options.dtype.type)

    def _central_state(self) -> Array:
        """A new array with a row for each world."""
        worlds = self.simulation.worlds
        if (worlds.phase == UNSTARTED).any():
            raise ResetNeeded("call reset() before state()")
        fields = central_fields(self.simulation.scene, worlds)
        return np.concatenate(list(fields.values()), axis=1, dtype=self._run_options.dtype)

    def _first_row(self, world: object, wanted: str) -> int:
        """Of a world that has been reset, whose index is checked."""
        size = len(self.possible_agents)
        index = checks.count("world", world, maximum=self.simulation.count // size - 1)
        return self._started(size * index, wanted)

    def _layout_of(self, world: int) -> dict[str, Any]:
        first_row = self._first_row(world, "reading the layout")
        scene, worlds = self.simulation.scene, self.simulation.worlds
        return team_layout(scene, worlds, first_row) | team_velocities(scene, worlds, first_row)

    def _restore(self, state: SavedState, worlds: Array) -> np.random.Generator | None:
        """Write a state of either env into these worlds. Returns the `np_random` saved with it, if any."""
        size = len(self.possible_agents)
        if isinstance(state, SavedState):
            state, agents = saved.ungrouped(state)
            if agents != size:
                raise ValueError(f"the state from {state.task_name} is of {agents} agents, not {size}")
            count = len(state) // size
            if count not in (1, len(worlds)):
                raise ValueError(
                    f"the state holds {count} worlds, not 1 or {len(worlds)}; pick with state[i]"
                )
            state = state[np.arange(len(worlds) * size) % len(state)]
        return self._restore_rows(state, rows_of(worlds, size))
