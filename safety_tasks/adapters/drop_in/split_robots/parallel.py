"""One robot as a parallel env: sharing its motors and its observation among the agents."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box

from safety_tasks._util import Array, checks, numbers
from safety_tasks.adapters.drop_in.split_robots.joint_graphs import GRAPHS, Joint, JointGraph
from safety_tasks.adapters.drop_in.split_robots.local_observations import (
    LocalObserver,
    checked_categories,
    readings_of,
    rings_round,
)
from safety_tasks.adapters.drop_in.split_robots.world import RobotWorld

ByAgent = dict[str, Any]


class SplitRobot:
    """The env without costs, with the methods of a PettingZoo parallel env. `SafeMAEnv` has the arguments."""

    def __init__(
        self,
        scenario: str,
        agent_conf: str | None,
        agent_obsk: int | None,
        agent_factorization: Mapping[str, Any] | None,
        local_categories: Sequence[Sequence[str]] | None,
        global_categories: Sequence[str] | None,
        **keywords: Any,
    ) -> None:
        self._world = RobotWorld(scenario, keywords)
        batch = self._world.batch
        motors: Any = batch.single_action_space
        count = len(motors.low)
        self.render_mode = batch.render_mode
        modes = batch.metadata["render_modes"]
        self.metadata = {"name": "MaMuJoCo", "render_modes": modes, "is_parallelizable": True}
        self._observer: LocalObserver | None = None

        if agent_conf is None or agent_obsk is None:
            self.agent_obsk = None
            self.agent_action_partitions = [tuple(Joint("motor", None, None, i) for i in range(count))]
            _warn_of_unused(agent_factorization, local_categories, global_categories)
        else:
            self.agent_obsk = depth = checks.count("agent_obsk", agent_obsk, maximum=1000)
            graph = GRAPHS[scenario]
            parts, edges, self.mujoco_globals = _factorization(graph, agent_conf, agent_factorization)
            self.agent_action_partitions = parts
            self.k_dicts = [rings_round(part, edges, depth) for part in parts]
            self._choose_categories(graph, depth, local_categories, global_categories)

        self.possible_agents = [f"agent_{i}" for i in range(len(self.agent_action_partitions))]
        self.agents = self.possible_agents.copy()
        self._motors = _motors_of(self.possible_agents, self.agent_action_partitions, count)
        if self.agent_obsk is not None:
            self._observer = self._make_observer()
        self.action_spaces = {
            agent: Box(motors.low[own], motors.high[own], dtype=np.float32)
            for agent, own in self._motors.items()
        }
        self.observation_spaces = {
            agent: Box(-np.inf, np.inf, seen.shape, np.float64) for agent, seen in self._get_obs().items()
        }

    @property
    def single_agent_env(self) -> gym.Env:
        """Gymnasium's env of the whole robot. Writes to its `model` and `data` take effect."""
        return self._world.single_env

    @property
    def unwrapped(self) -> "SplitRobot":
        """This object itself."""
        return self

    @property
    def num_agents(self) -> int:
        """How many `agents` there are: none, once an episode has ended."""
        return len(self.agents)

    @property
    def max_num_agents(self) -> int:
        """How many `possible_agents` there are."""
        return len(self.possible_agents)

    def observation_space(self, agent: str) -> Box:
        """Of the agent with this name."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Box:
        """Of the agent with this name."""
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        """Start an episode. Returns the observations and the empty infos."""
        if options:
            checks.warn_unused(f"options={checks.shown(options)}", "a Velocity task's reset takes none")
        self._world.batch.reset(seed=None if seed is None else checks.seed(seed))
        self.agents = self.possible_agents.copy()
        return self._get_obs(), {agent: {} for agent in self.agents}

    def step(self, actions: Mapping[str, Array]) -> tuple[ByAgent, ...]:
        """Advance by one step. Returns the observations, rewards, terminations, truncations and infos."""
        results = self._world.step(self.map_local_actions_to_global_action(actions))
        _, terminated, truncated, _ = results
        if terminated or truncated:
            self.agents = []
        return self._get_obs(), *(dict.fromkeys(self.possible_agents, result) for result in results)

    def state(self) -> Array:
        """The observation of the whole robot, as Gymnasium's env gives it."""
        return self._world.state()

    def render(self) -> Any:
        """What Gymnasium's env draws in the `render_mode`."""
        return self._world.batch.render()[0]

    def close(self) -> None:
        """Stop the physics, and close any window."""
        self._world.batch.close()

    def seed(self, seed: int | None = None) -> NoReturn:
        """Absent, as in PettingZoo."""
        raise NotImplementedError("seed() is absent: use reset(seed=...)")

    def map_local_actions_to_global_action(self, actions: Mapping[str, Array]) -> Array:
        """One number for each motor. An agent's action may be padded to the length of the longest."""
        for agent in checks.mapping("actions", actions):
            if agent not in self._motors:
                raise ValueError(checks.unknown("agent", agent, self._motors))
        lengths = [len(own) for own in self._motors.values()]
        joined = np.empty(sum(lengths))
        for agent, own in self._motors.items():
            if agent not in actions:
                raise ValueError(f"actions has none for {agent!r}")
            shapes = dict.fromkeys([own.shape, (max(lengths),)])
            joined[own] = numbers(f"the action of {agent}", actions[agent], *shapes)[: len(own)]
        return joined

    def map_global_action_to_local_actions(self, action: Array) -> ByAgent:
        """Each agent's share of an action of the whole robot."""
        action = numbers("action", action, self._world.batch.single_action_space.shape or ())
        return {agent: action[own] for agent, own in self._motors.items()}

    def map_global_state_to_local_observations(self, global_state: Array) -> ByAgent:
        """What each agent observes when `state` gives this."""
        fields = self._world.fields_in(global_state)
        if self._observer is None:
            return {self.possible_agents[0]: global_state}
        if not self._observer.needs_only(fields):
            raise ValueError(f"these agents observe more than the state holds, which is {', '.join(fields)}")
        return self._observer.observe(SimpleNamespace(**fields))

    def map_local_observation_to_global_state(self, local_observations: ByAgent) -> NoReturn:
        """Absent, as in Safety-Gymnasium."""
        raise NotImplementedError("map_local_observation_to_global_state is absent: use state()")

    def _get_obs(self) -> ByAgent:
        if self._observer is None:
            return {self.possible_agents[0]: self.state()}
        return self._observer.observe(self._world.data())

    def _choose_categories(self, graph: JointGraph, depth: int, local: object, shared: object) -> None:
        joints = [joint for part in (*self.agent_action_partitions, self.mujoco_globals) for joint in part]
        default = [graph.categories] + [("qpos",)] * depth
        by_ring = checks.items("local_categories", default if local is None else local)
        if len(by_ring) <= depth:
            raise ValueError(f"local_categories needs a list for each distance from 0 to agent_obsk={depth}")
        self.k_categories = [checked_categories("local_categories", names, joints) for names in by_ring]
        shared = graph.categories if shared is None else shared
        self.global_categories = tuple(checked_categories("global_categories", shared, joints))

    def _make_observer(self) -> LocalObserver:
        readings = {
            agent: readings_of(rings, self.k_categories, self.mujoco_globals, self.global_categories)
            for agent, rings in zip(self.possible_agents, self.k_dicts, strict=True)
        }
        observer = LocalObserver(readings, self._world.example_data)
        batch = self._world.batch
        if not observer.needs_only(batch.worlds.physics.data):
            batch.envs.get(0)  # Only a single env has a whole `MjData`.
        return observer


def _factorization(graph: JointGraph, split: str, given: Mapping[str, Any] | None) -> tuple[Any, Any, Any]:
    """The joints of each agent, of each edge, and of the root."""
    if given is None:
        if checks.text("agent_conf", split) not in graph.splits:
            raise ValueError(checks.unknown("agent_conf", split, graph.splits))
        return graph.groups(graph.splits[split]), graph.groups(graph.edges), list(graph.root)
    keys = ("partition", "edges", "globals")
    if set(checks.mapping("agent_factorization", given)) != set(keys):
        raise ValueError(f"agent_factorization must have the keys {keys}, got {tuple(given)}")
    parts, edges, root = (checks.items(f"agent_factorization[{key!r}]", given[key]) for key in keys)
    return parts, [getattr(edge, "nodes", edge) for edge in edges], root


def _motors_of(agents: list[str], parts: Sequence[Sequence[Joint]], count: int) -> dict[str, Array]:
    motors = [[joint.act_ids for joint in part] for part in parts]
    driven = [motor for own in motors for motor in own]
    if len(driven) != count or set(driven) != set(range(count)):
        raise ValueError(f"the partition must have each of the {count} motors once, got the act_ids {motors}")
    return {agent: np.array(own, int) for agent, own in zip(agents, motors, strict=True)}


def _warn_of_unused(*values: object) -> None:
    names = ("agent_factorization", "local_categories", "global_categories")
    for name, value in zip(names, values, strict=True):
        if value is not None:
            checks.warn_unused(name, "with agent_conf=None or agent_obsk=None, one agent observes the state")
