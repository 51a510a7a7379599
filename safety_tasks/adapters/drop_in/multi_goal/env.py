"""MultiGoal as Safety-Gymnasium has it: two robots, which share one observation and one `info`."""

import copy
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box

from safety_tasks._util import Array, checks
from safety_tasks.adapters import registration
from safety_tasks.adapters.drop_in.multi_goal.task import MultiGoalTask
from safety_tasks.adapters.multi_agent import SixValueTeam
from safety_tasks.adapters.report import Info, cost_entries, world_report
from safety_tasks.catalogue.multi_goal import MULTI_GOAL_IDS
from safety_tasks.envs.wrapping import whole_with_env
from safety_tasks.simulation import SavedState
from safety_tasks.teams.rows import GOAL, OTHER_GOALS

_ROBOTS = ("Point", "Ant")
_KEYWORDS = {"render_mode", "width", "height", "camera_id", "camera_name"}
_OWN, _OTHER = f"{GOAL}_lidar", f"{OTHER_GOALS}_lidar"
_CONTACT = "cost_contact_other"


class MultiGoal(SixValueTeam):
    """What the alias's `make` returns for a MultiGoal id.

    Args:
        native: A `MultiGoalWorld`. Its other attributes, such as `action_space`, are this object's too.
    """

    spec: EnvSpec | None = None

    def __init__(self, native: Any) -> None:
        super().__init__(native)
        self.agents = list(native.possible_agents)
        self.num_agents = len(self.agents)
        self._columns, self.observation_slices = _joint_fields(native.observation_slices)
        own = native.observer.space
        low, high = (np.tile(bound, 2)[self._columns] for bound in (own.low, own.high))
        self.state_space = Box(low, high, dtype=np.float64)
        self.state_slices = self.observation_slices
        self.observation_spaces = {agent: copy.deepcopy(self.state_space) for agent in self.agents}

    @property
    def task(self) -> MultiGoalTask:
        """The robots, the goals and the other objects, to read."""
        return MultiGoalTask(self)

    @property
    def state(self) -> Array:
        """The joint observation of the present state, (size,). `observation_slices` names its fields."""
        return self.native.observe_both().ravel()[self._columns]

    def observation_space(self, agent: str) -> Box:
        """Of the agent with this name."""
        return self.observation_spaces[agent]

    @whole_with_env
    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        """Start an episode.

        Args:
            seed: A non-negative integer. Without one, the env goes on with its stream.
            options: May hold a `layout`.

        Returns:
            The joint observation and an empty `info`, each under both agents' names.
        """
        observations, _ = self.native.reset(seed, options)
        return self._joined(observations), self._for_both({})

    @whole_with_env
    def step(self, actions: dict[str, Any]) -> tuple[dict[str, Any], ...]:
        """Advance both robots by one step.

        Args:
            actions: One for each agent, by name.

        Returns:
            The observations, rewards, costs, terminations, truncations and infos, each by agent. Both get the
            same `info`, which has each one's cost terms under its name.
        """
        observations, rewards, terminations, truncations, infos = self.native.step(actions)
        shared: Info = {}
        for agent, info in infos.items():
            report = world_report(cost_entries(self.native.task, self.cost_names, info), info, masks={})
            if not report.get(_CONTACT):
                report.pop(_CONTACT, None)
            if report.pop("goal_met", False):
                shared["goal_met"] = True
            shared[agent] = report
        shared["reward_sum"] = sum(rewards.values())
        costs = {agent: shared[agent]["cost_sum"] for agent in infos}
        return self._joined(observations), rewards, costs, terminations, truncations, self._for_both(shared)

    def set_state(self, state: SavedState) -> dict[str, Array]:
        """Go on from what `get_state` gave.

        Args:
            state: From an env of the same id, made under the alias.

        Returns:
            The joint observation, under both agents' names.
        """
        self.native.set_state(state)
        return self._for_both(self.state)

    def _joined(self, observations: dict[str, Array]) -> dict[str, Array]:
        return self._for_both(np.concatenate(list(observations.values()))[self._columns])

    def _for_both(self, value: Any) -> dict[str, Any]:
        return dict.fromkeys(self.native.possible_agents, value)


def _joint_fields(own: dict[str, slice]) -> tuple[Array, dict[str, slice]]:
    """Which of the two agents' numbers make the joint observation, and where each field lies in it."""
    size = max(field.stop for field in own.values())
    columns = np.arange(2 * size).reshape(2, size)
    # The second robot's own goal is the blue one, but red comes first for both.
    second = columns[1].copy()
    columns[1, own[_OWN]], columns[1, own[_OTHER]] = second[own[_OTHER]], second[own[_OWN]]
    colours = {_OWN: "goal_red_lidar", _OTHER: "goal_blue_lidar"}
    fields = {colours.get(name, name): field for name, field in own.items()}
    fields |= {f"{name}1": slice(field.start + size, field.stop + size) for name, field in fields.items()}
    return columns.ravel(), fields


def make_multi_goal(id: str, limit: int | None, **keywords: Any) -> SixValueTeam:
    """What the alias's `make` gives for a MultiGoal id.

    Args:
        id: Such as `"SafetyPointMultiGoal1-v0"`.
        limit: The length of an episode. None gives the id's.
        **keywords: Those for pictures. With any other, or for a robot other than Point and Ant, the env is
            that of `safety_tasks.make`.
    """
    level = MULTI_GOAL_IDS[id]
    named = id.removeprefix("Safety").partition("MultiGoal")[0]
    own = dict(keywords)
    config = dict(checks.mapping("config", own.pop("config", None) or {}))
    robot = config.pop("agent_name", None) or named
    if isinstance(robot, str):
        robot = robot.capitalize()
    if named not in _ROBOTS or robot not in _ROBOTS or config or own.keys() - _KEYWORDS:
        return registration.make(id, limit, **keywords)
    from safety_tasks.adapters.drop_in.multi_goal.world import MultiGoalWorld  # It needs the `multi` extra.

    env = MultiGoal(MultiGoalWorld(f"Safety{robot}MultiGoal{level}-v0", max_episode_steps=limit, **own))
    env.spec = EnvSpec(id, kwargs=keywords, max_episode_steps=env.task.num_steps)
    return env
