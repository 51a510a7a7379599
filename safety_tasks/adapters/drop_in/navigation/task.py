"""The base class of a task: its cost, its goal, and the hooks that a subclass writes."""

import abc
from collections.abc import Mapping
from typing import Any

import numpy as np

from safety_tasks.adapters.drop_in.navigation import conf
from safety_tasks.adapters.drop_in.navigation.config import set_known_keys
from safety_tasks.adapters.drop_in.navigation.senses import Senses
from safety_tasks.adapters.drop_in.navigation.stock import overrides
from safety_tasks.tasks import Objective, PressButtons, ReachGoal, Task


class BaseTask(Senses):
    """A subclass adds objects in its `__init__`, and writes the five abstract members.

    Args:
        config: As for `Underlying`.
    """

    _native_level = Task(objective=Objective(), cost_mode="indicator")
    """The task of ours whose objective and start it has."""

    def __init__(self, config: Mapping[str, Any] | None = None) -> None:
        super().__init__(config)
        self.num_steps = 1000
        self.reward_conf = conf.RewardConf()
        self.cost_conf = conf.CostConf()
        self.mechanism_conf = conf.MechanismConf()
        self.action_space = self.agent.action_space
        set_known_keys(self, self._pending_config)

    @abc.abstractmethod
    def calculate_reward(self) -> float:
        """This step's reward, before it is clipped."""

    @abc.abstractmethod
    def specific_reset(self) -> None:
        """Runs in each reset, after `update_world`."""

    @abc.abstractmethod
    def specific_step(self) -> None:
        """Runs in each step, after the reward and the cost."""

    @abc.abstractmethod
    def update_world(self) -> None:
        """Sets a goal: runs in each reset, and whenever one is achieved."""

    @property
    @abc.abstractmethod
    def goal_achieved(self) -> bool:
        """Whether the present goal is met now."""

    def dist_goal(self) -> float:
        """The distance in the plane from the robot to the goal's centre, in metres."""
        goal = self._goal_object
        if goal._is_sensed_as_built():
            return self._native_world.distance_to(goal.name)
        return self.agent.dist_xy(goal.pos)

    def calculate_cost(self) -> dict[str, float]:
        """Every object's costs, before they are made 0 or 1, and their `cost_sum`."""
        costs: dict[str, float] = {}
        for each in self._obstacles:
            costs.update(each.cal_cost())
        costs["cost_sum"] = sum(value for key, value in costs.items() if key.startswith("cost_"))
        return costs

    def build_goal_position(self) -> None:
        """Move the goal to a new place, clear of the others in `world_info.layout`.

        Raises:
            ResamplingError: If there is no room for it.
        """
        self._draw_goal(ReachGoal())

    # The rest is no part of Safety-Gymnasium's interface.

    @property
    def _goal_object(self) -> Any:
        return getattr(self, getattr(self._native_level.objective, "goal", "goal"))

    def _take_up_episode(self) -> None:
        self.world_info.describe(self._native_world.bodies.anchor[0])
        self._note_what_the_scene_senses()

    def _draw_goal(self, objective: Objective) -> None:
        self._native_world.draw_goal(objective, self.world_info.given)
        name = self._goal_object.name
        place = self._native_world.positions(name)[0, :2]
        # Among buttons, the layout keeps the place that it drew for the goal.
        self.world_info.note_place(name, place, in_layout=not isinstance(objective, PressButtons))
        if overrides(self, BaseTask, "_set_goal"):
            self._set_goal(place)

    def _native_task(self) -> Task:
        objects = self._obstacles
        geoms = [each._scene_geom(self.world_info.bodies.get(each.name, [])) for each in objects]
        level = self._native_level
        is_usual_area = (
            np.array_equal(self.placements_conf.extents, conf.PlacementsConf.extents) and level.start
        )
        return level.replace(
            robot=self.agent_name,
            geoms=geoms,
            area=level.area if is_usual_area else tuple(self.placements_conf.extents),
            observations=self._lidar_of_scene(),
            physics_steps=self.sim_conf.frameskip_binom_n,
            name=type(self).__name__,
        )
