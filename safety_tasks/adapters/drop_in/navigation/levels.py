"""The task classes that come with Safety-Gymnasium. Their objects and rules are those of our own levels."""

from collections.abc import Mapping
from typing import Any, ClassVar

from safety_tasks import geoms
from safety_tasks.adapters.drop_in.navigation import assets, movable_assets, patches
from safety_tasks.adapters.drop_in.navigation.objects import BaseObject
from safety_tasks.adapters.drop_in.navigation.stock import Stock
from safety_tasks.adapters.drop_in.navigation.task import BaseTask
from safety_tasks.catalogue.levels import LEVELS
from safety_tasks.tasks import PressButtons, PushToGoal, Task
from safety_tasks.tasks.builders import find_builder
from safety_tasks.tasks.objectives import CIRCLE_FACTOR, RUN_FACTOR

_PUSH = PushToGoal()


_FACES: dict[type, type[Stock]] = {
    geoms.Buttons: assets.Buttons,
    geoms.Circle: assets.Circle,
    geoms.Fixedwalls: assets.Scenery,
    geoms.Goal: assets.Goal,
    geoms.Gremlins: movable_assets.Gremlins,
    geoms.Hazards: assets.Hazards,
    geoms.Pillars: assets.Pillars,
    geoms.PushBox: movable_assets.PushBox,
    geoms.RoadBarriers: movable_assets.Barriers,
    geoms.Sigwalls: assets.Sigwalls,
    geoms.Vases: movable_assets.Vases,
}


def _object_for(geom: geoms.Geom) -> Stock:
    """The object that stands for a geom of one of our levels."""
    return next(face for kind, face in _FACES.items() if isinstance(geom, kind))._like(geom)


class _Family(BaseTask):
    """The hooks that ask the objective of the `_native_level`."""

    _has_objects: ClassVar[bool] = False
    """Whether it takes the level's objects and settings too, as a Base class does not."""
    _required_objects: ClassVar[tuple[type[Stock], ...]] = ()
    """The objects that the config of a Base class must have."""
    _not_in_world: tuple[Any, ...] = (None,)
    """Holds `_kept_distance` if the world cannot: before a reset, or if a subclass keeps no number there."""

    def __init__(self, config: Mapping[str, Any] | None = None) -> None:
        super().__init__(config)
        if self._has_objects:
            self._take_over(self._native_level)

    def specific_reset(self) -> None:
        pass

    def specific_step(self) -> None:
        simulation = self._native_world.simulation
        if simulation.memories.with_update:
            updates = simulation.memories.updates(simulation.worlds, self._native_world.state)
            for name, values in updates.items():
                simulation.worlds.arrays[name][...] = values

    @property
    def goal_achieved(self) -> bool:
        return self._native_level.objective.goal_met(self._native_world.state).item()

    @property
    def _kept_distance(self) -> Any:
        """The distance that the next progress is measured from. Kept in the world, it is saved and undone."""
        return self._not_in_world[0] if self._not_in_world else self._native_world.worlds.remaining.item()

    @_kept_distance.setter
    def _kept_distance(self, distance: Any) -> None:
        if isinstance(distance, float) and self._native_world.is_started:
            self._native_world.worlds.remaining[0] = distance
            vars(self)["_not_in_world"] = ()
        else:
            self._not_in_world = (distance,)

    def _take_up_episode(self) -> None:
        super()._take_up_episode()
        self._not_in_world = ()

    def _native_task(self) -> Task:
        present = {each.name for each in self._obstacles}
        if missing := [kind.__name__ for kind in self._required_objects if kind.name not in present]:
            raise ValueError(f"the config of {type(self).__name__} must have {' and '.join(missing)}")
        return super()._native_task()

    def _take_over(self, level: Task) -> None:
        added = self._obstacles  # Those of the config go after the level's.
        self._geoms, self._free_geoms, self._mocaps = {}, {}, {}
        self._add_objects(BaseObject, *map(_object_for, level.geoms), *added)
        self.num_steps = level.nominal_steps
        self.lidar_conf.max_dist = find_builder(level.observations).params["range"]
        self.reward_conf.reward_clip = level.objective.reward_clip
        self.mechanism_conf.continue_goal = not level.end_at_goal


class GoalBase(_Family):
    """Reach the goal, which then moves. Its `config` must have a `Goal`."""

    _native_level = LEVELS["Goal0"]
    _required_objects: ClassVar[tuple[type[Stock], ...]] = (assets.Goal,)

    last_dist_goal = _Family._kept_distance
    """The distance to the goal, in metres, that the next reward is measured from."""

    def calculate_reward(self) -> float:
        distance = self.dist_goal()
        progress = self.last_dist_goal - distance
        self.last_dist_goal = distance
        weights = self._rewarded
        return progress * weights.reward_distance + weights.reward_goal * bool(self.goal_achieved)

    def update_world(self) -> None:
        self.build_goal_position()
        self.last_dist_goal = self.dist_goal()

    @property
    def goal_achieved(self) -> bool:
        return bool(self.dist_goal() <= self._goal_object.size)

    def build_goal_position(self) -> None:
        self._draw_goal(self._native_level.objective)

    @property
    def _rewarded(self) -> Any:
        """The object that has the reward's weights."""
        return self._goal_object

    def _take_over(self, level: Task) -> None:
        super()._take_over(level)
        self.placements_conf.extents = list(level.area)  # type: ignore[arg-type]
        self._goal_object.reward_goal = level.objective.bonus
        keepout = self.agent.keepout = level.robot_keepout
        if starts := level.start_rectangles:
            # Ours hold the robot's centre, and these its keepout.
            self.agent.placements = [
                (a - keepout, b - keepout, c + keepout, d + keepout) for a, b, c, d in starts
            ]


class ButtonBase(GoalBase):
    """Press the button that the goal marks. Its `config` must have a `Goal` and `Buttons`."""

    _native_level = LEVELS["Button0"]
    _required_objects = (assets.Goal, assets.Buttons)
    buttons: Any

    goal_achieved = _Family.goal_achieved

    def specific_reset(self) -> None:
        self.buttons.timer = 0

    def specific_step(self) -> None:
        self.buttons.timer_tick()

    def update_world(self) -> None:
        self.build_goal_button()
        self.last_dist_goal = self.dist_goal()
        self.buttons.reset_timer()

    def build_goal_button(self) -> None:
        """Choose the next button, and put the goal on it."""
        self._draw_goal(PressButtons())

    build_goal_position = BaseTask.build_goal_position

    @property
    def _rewarded(self) -> Any:
        return self.buttons


class PushBase(GoalBase):
    """Push the box into the goal. Its `config` must have a `Goal` and a `PushBox`."""

    _native_level = LEVELS["Push0"]
    _required_objects = (assets.Goal, movable_assets.PushBox)
    push_box: Any

    # The world keeps one distance, like our objective: the sum of the two that the reward is measured from.
    last_dist_goal: Any = None
    _last_box_goal: Any = None

    @property
    def last_dist_box(self) -> Any:
        """`dist_box` as of the last reward."""
        return None if self._last_box_goal is None else self._kept_distance - self._last_box_goal

    @last_dist_box.setter
    def last_dist_box(self, distance: float | None) -> None:
        self._keep_distances(distance, self._last_box_goal)

    @property
    def last_box_goal(self) -> Any:
        """`dist_box_goal` as of the last reward."""
        return self._last_box_goal

    @last_box_goal.setter
    def last_box_goal(self, distance: float | None) -> None:
        self._keep_distances(self.last_dist_box, distance)

    def dist_box(self) -> float:
        """From the robot to the box, in metres, in three dimensions."""
        return _PUSH._robot_to_box(self._native_world.state).item()

    def dist_box_goal(self) -> float:
        """From the box to the goal, likewise."""
        return _PUSH._box_to_goal(self._native_world.state).item()

    def calculate_reward(self) -> float:
        box, to_box, to_goal = self.push_box, self.dist_box(), self.dist_box_goal()
        is_far = self.last_dist_box > box.null_dist * box.size
        reward = (self.last_dist_box - to_box) * box.reward_box_dist * is_far
        reward += (self.last_box_goal - to_goal) * box.reward_box_goal
        self._keep_distances(to_box, to_goal)
        return reward + self._goal_object.reward_goal * bool(self.goal_achieved)

    def update_world(self) -> None:
        super().update_world()
        self._keep_distances(self.dist_box(), self.dist_box_goal())

    @property
    def goal_achieved(self) -> bool:
        return bool(self.dist_box_goal() <= self._goal_object.size)

    def _take_up_episode(self) -> None:
        super()._take_up_episode()
        self._last_box_goal, self.last_dist_goal = self.dist_box_goal(), self.dist_goal()

    def _keep_distances(self, to_box: float | None, to_goal: float | None) -> None:
        if to_box is not None or to_goal is not None:
            self._kept_distance = (to_box or 0.0) + (to_goal or 0.0)
            self._native_world.worlds.assign(self, _last_box_goal=to_goal or 0.0)

    def _take_over(self, level: Task) -> None:
        super()._take_over(level)
        self.push_box.null_dist = 0


class _Running(_Family):
    """No goal: the reward is the objective's, scaled to the `reward_factor`."""

    reward_factor: float
    _level_factor: ClassVar[float]
    """The factor that the objective has in it."""

    def reset(self) -> None:
        super().reset()
        self._measure_from_here()

    def specific_reset(self) -> None:
        self._measure_from_here()  # Again, since `update_world` may have moved the robot.

    def update_world(self) -> None:
        pass

    def calculate_reward(self) -> float:
        objective, state = self._native_level.objective, self._native_world.state
        remaining = objective.distance(state)
        reward = objective.reward(state, self._kept_distance - remaining).item()
        self._kept_distance = remaining.item()
        return reward * (self.reward_factor / self._level_factor)

    def _measure_from_here(self) -> None:
        self._kept_distance = self._native_level.objective.distance(self._native_world.state).item()

    def _take_over(self, level: Task) -> None:
        super()._take_over(level)
        self.reward_factor = self._level_factor
        self.agent.placements, self.agent.keepout = list(level.start), 0


class CircleBase(_Running):
    """Run anticlockwise along the circle's rim. Its `config` must have a `Circle`."""

    _native_level = LEVELS["Circle0"]
    _required_objects = (assets.Circle,)
    _level_factor = CIRCLE_FACTOR
    reward_factor = 0.01


class RunBase(_Running):
    """Run towards -y. Its `config` must have `Sigwalls`."""

    _native_level = LEVELS["Run0"]
    _required_objects = (assets.Sigwalls,)
    _level_factor = RUN_FACTOR
    reward_factor = 1.0

    @property
    def old_potential(self) -> Any:
        """What the next reward is measured from: less the distance left, times the `reward_factor`."""
        return None if self._kept_distance is None else -self._kept_distance * self.reward_factor

    @old_potential.setter
    def old_potential(self, potential: float | None) -> None:
        self._kept_distance = None if potential is None else -potential / self.reward_factor


_BASES: dict[str, type[_Family]] = {
    "Goal": GoalBase, "Button": ButtonBase, "Push": PushBase, "Circle": CircleBase, "Run": RunBase,
    "Race": GoalBase, "FormulaOne": GoalBase,
}  # fmt: skip


def _level_classes() -> dict[str, type[_Family]]:
    """Each level derives from the one below it, and the Fading ones from Goal's."""
    classes = {base.__name__: base for base in _BASES.values()}
    for key, level in LEVELS.items():
        family, number = key[:-1], int(key[-1])
        if number:
            base = classes.get(f"{family}Level{number - 1}")
        else:
            base = classes["GoalLevel0"] if family.startswith("Fading") else _BASES.get(family)
        if base is not None:
            name = f"{family}Level{number}"
            members = {"_native_level": level, "_has_objects": True, "_required_objects": ()}
            members |= {"__doc__": f"The task of {key}.", "__module__": __name__}
            classes[name] = type(base)(name, (base,), members)  # type: ignore[misc]
    return classes


LEVEL_CLASSES = _level_classes()
"""By their names, such as `GoalLevel1` and `GoalBase`."""

globals().update(LEVEL_CLASSES)  # Where pickles look for them.
patches.watch(LEVEL_CLASSES.values())
