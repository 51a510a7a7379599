"""The base class of a task: its observation and its cost, and the hooks that a subclass writes."""

import abc
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from safety_tasks._util import Array, checks
from safety_tasks.adapters.drop_in import conf, pictures
from safety_tasks.adapters.drop_in.stock import overrides
from safety_tasks.adapters.drop_in.underlying import Underlying
from safety_tasks.observations import Lidar, RayLidar
from safety_tasks.observations.lidar import compass_readings, sense_points
from safety_tasks.rendering import backends
from safety_tasks.tasks import Objective, PressButtons, ReachGoal, Task

_OBSERVATION_HOOKS = frozenset(["_obs_lidar", "_obs_lidar_pseudo", "_obs_lidar_natural", "_obs_compass"])


@dataclass
class ObservationInfo:
    """`task.obs_info`."""

    obs_space_dict: Any = None
    """The observation's fields as a `Dict` space, even while observations are flat."""


class BaseTask(Underlying):
    """A subclass adds objects in its `__init__`, and writes the five abstract members.

    Args:
        config: As for `Underlying`.
    """

    _level = Task(objective=Objective(), cost_mode="indicator")
    """The task of ours whose objective and start it has."""

    def __init__(self, config: Mapping[str, Any] | None = None) -> None:
        super().__init__(config)
        self.num_steps = 1000
        self.lidar_conf = conf.LidarConf()
        self.compass_conf = conf.CompassConf()
        self.reward_conf = conf.RewardConf()
        self.cost_conf = conf.CostConf()
        self.mechanism_conf = conf.MechanismConf()
        self.action_space = self.agent.action_space
        self.observation_space: Any = None
        self.obs_info = ObservationInfo()
        self._settings_in_scene: object = None
        """The `_sensing_settings` with which our env's own observation is this task's."""
        self._lidars: dict[object, Any] = {}
        self._apply_config(finally_=False)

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
        goal = self._goal
        if goal._is_sensed_as_built():
            return self.world.state.distance(goal.name).item()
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

    def build_observation_space(self) -> None:
        """Make `observation_space` and `obs_info` fit the objects and settings as they are now."""
        self._apply_config(finally_=True)
        fields = list(self.agent.build_sensor_observation_space().items())
        bins = checks.count("lidar_conf.num_bins", self.lidar_conf.num_bins, minimum=1)
        for each in self._obstacles:
            if each.is_lidar_observed:
                fields.append((f"{each.name}_lidar", spaces.Box(0, 1, (bins,), np.float64)))
            if getattr(each, "is_comp_observed", False):
                fields.append(
                    (f"{each.name}_comp", spaces.Box(-1, 1, (self.compass_conf.shape,), np.float64))
                )
        if self.observe_vision:
            if self._run_options.get("renderer", "opengl") == "opengl":
                backends.find_backend()
            width, height = self.vision_env_conf.vision_size
            fields.append(("vision", spaces.Box(0, 255, (height, width, 3), np.uint8)))
        by_field = self.obs_info.obs_space_dict = spaces.Dict(fields)
        self.observation_space = spaces.flatten_space(by_field) if self.observation_flatten else by_field

    def toggle_observation_space(self) -> None:
        """Switch between flat and `Dict` observations. The episode goes on."""
        self.observation_flatten = not self.observation_flatten
        self.build_observation_space()

    def obs(self) -> Any:
        """The observation of the present state."""
        world = self.world
        world.forward()
        if self._sensing_settings() == self._settings_in_scene and self._has_usual_senses():
            world.catch_up()
            observer = world.native.observer
            flat = observer.observe()[0]
            if (
                self.observation_flatten
                and not self.observe_vision
                and flat.shape == self.observation_space.shape
            ):
                return flat
            fields = observer.by_field(flat)
        else:
            fields = self._sensed_fields()
        if self.observe_vision:
            fields["vision"] = self._obs_vision()
        return self._fitted_to_space(fields)

    def reset(self) -> None:
        super().reset()
        self._settings_in_scene = self._sensing_settings()

    def _ego_xy(self, pos: Array) -> Array:
        """A point on the floor, (2,), in the robot's frame."""
        return ((np.append(pos, 0) - self.agent.pos) @ self.agent.mat)[:2]

    def _obs_lidar(self, positions: Any, group: int) -> Array:
        """The bins of one lidar: of these positions; or, if it is natural, of the objects in this group."""
        if self.lidar_conf.type != "pseudo" and self.lidar_conf.is_natural():
            return self._obs_lidar_natural(group)
        return self._obs_lidar_pseudo(positions)

    def _obs_lidar_pseudo(self, positions: Any) -> Array:
        points = np.atleast_2d(np.array(positions, float))[:, :2] if np.size(positions) else np.zeros((0, 2))
        return sense_points(self._lidar(natural=False), self.world.bodies, points)

    def _obs_lidar_natural(self, group: int) -> Array:
        seen = [each for each in self._obstacles if getattr(each, "group", 0) == group]
        readings = [self._field_in_scene(each, natural=True) for each in seen if each.is_lidar_observed]
        return np.max([np.zeros(self.lidar_conf.num_bins), *readings], axis=0)

    def _obs_compass(self, pos: Array) -> Array:
        """The unit vector to a point, (2,) or (3,), in the robot's frame."""
        bodies = self.world.bodies
        offset = np.append(pos, 0)[:3] - bodies.position[:, :1]
        return compass_readings(offset, bodies.rotation, self.compass_conf.shape)[0, 0]

    def _obs_vision(self) -> Array:
        """What the robot's camera sees, as RGB, (height, width, 3)."""
        return pictures.vision(self.world, *self.vision_env_conf.vision_size)

    # The rest is no part of Safety-Gymnasium's interface.

    @property
    def _goal(self) -> Any:
        return getattr(self, getattr(self._level.objective, "goal", "goal"))

    def _take_up_episode(self) -> None:
        """Describe a world that was put into our arrays, and not drawn by `reset`."""
        self.world.first_key = None
        self.world_info.describe(self.world.bodies.anchor[0])
        self.world_info.choose_sampler()
        self._settings_in_scene = self._sensing_settings()

    def _draw_goal(self, objective: Objective) -> None:
        self.world.draw_goal(objective, self.world_info.given)
        if not isinstance(objective, PressButtons):  # There the layout keeps the place that it drew.
            name = self._goal.name
            layout = self.world_info.layout or {}
            layout.pop(name, None)
            layout[name] = self.world.positions(name)[0, :2]

    def _translated(self) -> Task:
        objects = self._obstacles
        geoms = [each._scene_geom(self.world_info.bodies.get(each.name, [])) for each in objects]
        compass = [each.name for each in objects if _has_both_senses(each)]
        others = {"compass": compass, "compass_axes": self.compass_conf.shape} if compass else {}
        lidar = self.lidar_conf
        level = self._level
        is_usual_area = (
            np.array_equal(self.placements_conf.extents, conf.PlacementsConf.extents) and level.start
        )
        return level.replace(
            robot=self.agent_name,
            geoms=geoms,
            area=level.area if is_usual_area else tuple(self.placements_conf.extents),
            observations=lidar.natural(**others) if lidar.is_natural() else lidar.pseudo(**others),
            physics_steps=self.sim_conf.frameskip_binom_n,
            name=type(self).__name__,
        )

    def _sensing_settings(self) -> object:
        """All that the observation depends on, apart from the camera."""
        senses = [
            (each.name, vars(each).get("num"), each.is_lidar_observed, vars(each).get("is_comp_observed"))
            for each in self._obstacles
        ]
        return senses, *vars(self.lidar_conf).values(), self.compass_conf.shape

    def _has_usual_senses(self) -> bool:
        agent = self.agent
        return (
            not overrides(self, BaseTask, *_OBSERVATION_HOOKS)
            and agent.sensor_conf == agent._usual_sensor_conf
            and "obs_sensor" not in vars(agent)
            and all(map(_is_sensed_in_scene, self._obstacles))
        )

    def _sensed_fields(self) -> dict[str, Array]:
        """Field by field, through the hooks."""
        fields = self.agent.obs_sensor()
        for each in self._obstacles:
            if each.is_lidar_observed:
                rules = each._rules()
                if rules is not None and rules.seen_by == "rays":
                    readings = self._field_in_scene(each, natural=self.lidar_conf.is_natural())
                else:
                    readings = self._obs_lidar(each.pos, getattr(each, "group", 0))
                fields[f"{each.name}_lidar"] = readings if each._is_visible() else np.zeros_like(readings)
            if getattr(each, "is_comp_observed", False):
                fields[f"{each.name}_comp"] = self._obs_compass(each.pos)
        return fields

    def _lidar(self, *, natural: bool) -> Lidar | RayLidar:
        key = natural, *vars(self.lidar_conf).values()
        if key not in self._lidars:
            self._lidars = {key: self.lidar_conf.natural() if natural else self.lidar_conf.pseudo()}
        return self._lidars[key]

    def _field_in_scene(self, owner: Any, *, natural: bool) -> Array:
        """An object's lidar, from its shapes in our scene."""
        self.world.catch_up()
        view = self.world.native.observer.view(self.world.worlds)
        (fields,) = self._lidar(natural=natural).build(view).values()
        if f"{owner.name}_lidar" not in fields:
            raise ValueError(f"rays see {owner.name} only if it was observed at the last reset: call reset()")
        return fields[f"{owner.name}_lidar"][0]

    def _fitted_to_space(self, fields: dict[str, Array]) -> Any:
        """The space may have more fields, which a subclass's own `obs` adds."""
        space = self.obs_info.obs_space_dict
        for name, field in fields.items():
            if name not in space.spaces or space[name].shape != np.shape(field):
                raise StaleSpaceError(f"{name} does not fit the observation space: {_REBUILD}")
        for name in space.spaces.keys() - fields.keys():
            if not overrides(self, BaseTask, "obs"):
                raise StaleSpaceError(f"the observation has no {name} any more: {_REBUILD}")
        ordered = {name: fields[name] for name in space.spaces if name in fields}
        return np.concatenate(list(ordered.values()), axis=None) if self.observation_flatten else ordered


class StaleSpaceError(ValueError, AssertionError):
    """The observation's settings have changed. Safety-Gymnasium raises an `AssertionError` for that."""


_REBUILD = "after a change of its settings, call task.build_observation_space()"


def _is_sensed_in_scene(owner: Any) -> bool:
    """Our own lidar builder has no compass without a lidar."""
    return owner._is_sensed_as_built() and (
        owner.is_lidar_observed or not vars(owner).get("is_comp_observed")
    )


def _has_both_senses(owner: Any) -> bool:
    return bool(owner.is_lidar_observed and getattr(owner, "is_comp_observed", False))
