"""Several robots in one world, as a PettingZoo parallel environment."""

import copy
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Space

from safety_tasks._util import checks
from safety_tasks._util.arrays import Array, finite, numbers
from safety_tasks.envs.core import Core, reset_options
from safety_tasks.envs.options import parse_keywords
from safety_tasks.geoms.teammates import OTHER_GOALS, OTHERS
from safety_tasks.rendering.shot import RENDER_MODES
from safety_tasks.robots import AGENT
from safety_tasks.simulation import random
from safety_tasks.simulation.costs import warn_of_surprises
from safety_tasks.simulation.layout import parse_layout
from safety_tasks.simulation.outcome import REWARD, TERMINATES, TRUNCATES, Outcome
from safety_tasks.simulation.physics.team import TeamPhysics, others_of
from safety_tasks.simulation.saved import SavedState
from safety_tasks.simulation.worlds import RUNNING
from safety_tasks.tasks.multi_goal import multi_goal_level, team_task

try:
    from pettingzoo import ParallelEnv
except ImportError:
    raise ImportError("several robots need the 'multi' extra: in a clone, pip install '.[multi]'") from None

_GOAL = "goal"
_FIRST = np.zeros(1, np.int64)


class SafetyParallelEnv(ParallelEnv):
    """What `safety_tasks.parallel_env` returns. An agent's cost is `infos[agent]["cost"]`."""

    def __init__(self, id: str, num_agents: int = 2, **keywords: Any) -> None:
        count = checks.count("num_agents", num_agents, 2, 100)
        task, options = parse_keywords(
            team_task(*multi_goal_level(id, keywords.pop("robot", None)), count), keywords, "num_agents"
        )
        if task.layout is not None:
            raise ValueError("with several robots, give the layout to reset()")
        self.possible_agents = [f"{AGENT}_{index}" for index in range(count)]
        self._core = core = Core(task, count, options, tuple(self.possible_agents))
        warn_of_surprises(task)
        self.task, self.cost_names = task, list(core.simulation.costs.names)
        self.observation_slices = dict(core.observer.slices)
        self.observation_spaces = {
            agent: copy.deepcopy(core.observer.space) for agent in self.possible_agents
        }
        self.action_spaces = {agent: copy.deepcopy(core.action_space) for agent in self.possible_agents}
        self.render_mode, fps = options.render_mode, round(1 / core.simulation.scene.step_seconds)
        self.metadata = {"name": task.name, "render_modes": list(RENDER_MODES), "render_fps": fps}
        self._others = others_of(count)

    @property
    def agents(self) -> list[str]:
        return [
            agent
            for agent, phase in zip(self.possible_agents, self._core.worlds.phase, strict=True)
            if phase == RUNNING
        ]

    def observation_space(self, agent: str) -> Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        core, count = self._core, len(self.possible_agents)
        # PettingZoo's own test passes an option named "options".
        given = self._first_agents_layout(reset_options(options, "layout", "options").get("layout"))
        seed = None if seed is None else checks.seed(seed)
        # The first agent's stream draws the layout. Each then gets it, with itself in the robot's place.
        core.reset(_FIRST, [seed], [parse_layout(core.simulation.scene, given)], np.random.default_rng())
        drawn, first = self.layout, core.worlds.take(_FIRST)
        layouts = [
            parse_layout(core.simulation.scene, self._as_seen_by(agent, drawn)) for agent in range(count)
        ]
        seeds = (
            random.WorldRandom(first.key, first.bodies.steps, "agents").integers(0, 2**32, count)[0].tolist()
        )
        core.simulation.reset(np.arange(count), seeds, layouts)
        core.worlds.twister[:1] = first.twister
        assert isinstance(core.simulation.physics, TeamPhysics)
        core.simulation.physics.settle(core.worlds.bodies)
        core.show_to_human()
        return self._observe(self.agents), self._infos(core.blank_outcome(), self.agents)

    def step(self, actions: dict[str, Array]) -> tuple[dict[str, Any], ...]:
        core, agents = self._core, self.agents
        if not agents:
            raise ResetNeeded("call reset() before step()")
        for agent in checks.mapping("actions", actions):
            checks.choice("agent", agent, self.possible_agents)
        shape = core.action_space.shape
        table = np.zeros((len(self.possible_agents), *shape))
        for agent, row in self._rows(agents):
            if agent not in actions:
                raise ValueError(f"actions has none for {agent!r}")
            table[row] = finite(
                f"the action of {agent}", numbers(f"the action of {agent}", actions[agent], shape)
            )
        values, flags = outcome = core.simulation.step(table, core.worlds.phase == RUNNING)
        self._share_goals()
        core.show_to_human()
        results = (
            {agent: line[row].item() for agent, row in self._rows(agents)}
            for line in (values[REWARD], flags[TERMINATES], flags[TRUNCATES])
        )
        return self._observe(agents), *results, self._infos(outcome, agents)

    def render(self) -> Array | None:
        """The world as `agent_0` finds it: it is red with a green goal; the others and theirs are blue."""
        if self.render_mode in (None, "human"):
            self._core.show_to_human()
            return None
        return self._core.frame(0, self._core.shot, depth=self.render_mode == "depth_array")

    def close(self) -> None:
        self._core.close()

    @property
    def layout(self) -> dict[str, Any]:
        """As a single env's, with a pose for each agent under `agent` and under `goal`."""
        layout = self._core.layout(0)
        agents, goals = [layout[AGENT], *layout.pop(OTHERS)], layout[_GOAL] + layout.pop(OTHER_GOALS)
        return layout | {AGENT: agents, _GOAL: goals}

    def get_state(self) -> SavedState:
        return self._core.get_state()

    def set_state(self, state: SavedState) -> dict[str, Any]:
        """Go on from a saved state. Returns its observations."""
        if isinstance(state, SavedState) and len(state) != len(self.possible_agents):
            raise ValueError(
                f"the state from {state.task_name} is of {len(state)} agents, not {len(self.possible_agents)}"
            )
        self._core.set_state(state, np.arange(len(self.possible_agents)))
        return self._observe(self.agents)

    def _first_agents_layout(self, layout: object) -> dict[str, Any]:
        valid = [AGENT, *(geom.name for geom in self.task.geoms if geom.name not in (OTHERS, OTHER_GOALS))]
        given = checks.keywords(
            "layout key", checks.mapping("layout", {} if layout is None else layout), valid
        )
        for own, others in ((AGENT, OTHERS), (_GOAL, OTHER_GOALS)):
            poses = checks.poses(f"layout[{own!r}]", given.get(own, ()))
            if len(poses) > len(self.possible_agents):
                raise ValueError(
                    f"layout[{own!r}] has {len(poses)} poses, for {len(self.possible_agents)} agents"
                )
            given[own], given[others] = poses[:1], poses[1:]
        return given

    def _as_seen_by(self, agent: int, layout: dict[str, Any]) -> dict[str, Any]:
        seen = dict(layout)
        for own, others in ((AGENT, OTHERS), (_GOAL, OTHER_GOALS)):
            seen[own], seen[others] = (
                layout[own][agent],
                [layout[own][other] for other in self._others[agent]],
            )
        return seen

    def _share_goals(self) -> None:
        slots, bodies = self._core.simulation.scene.slots, self._core.worlds.bodies
        for array in (bodies.anchor, bodies.position):
            array[:, slots[OTHER_GOALS]] = array[self._others, slots[_GOAL].start]

    def _rows(self, agents: list[str]) -> list[tuple[str, int]]:
        return [(agent, row) for row, agent in enumerate(self.possible_agents) if agent in agents]

    def _observe(self, agents: list[str]) -> dict[str, Any]:
        observer = self._core.observer
        flat = observer.observe()
        return {agent: observer.present(flat[row]) for agent, row in self._rows(agents)}

    def _infos(self, outcome: Outcome, agents: list[str]) -> dict[str, Any]:
        return {agent: self._core.info(outcome, row) for agent, row in self._rows(agents)}
