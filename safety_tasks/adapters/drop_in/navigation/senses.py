"""A task's observation: our lidar builder's, or field by field through hooks that a user has changed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from safety_tasks._util import Array, checks
from safety_tasks.adapters.drop_in.navigation import conf, pictures
from safety_tasks.adapters.drop_in.navigation.config import set_all_keys
from safety_tasks.adapters.drop_in.navigation.stock import overrides
from safety_tasks.adapters.drop_in.navigation.underlying import Underlying
from safety_tasks.observations import Lidar, RayLidar
from safety_tasks.observations.lidar import compass_readings, sense_points
from safety_tasks.rendering import backends

_OBSERVATION_HOOKS = ("_obs_lidar", "_obs_lidar_pseudo", "_obs_lidar_natural", "_obs_compass")


@dataclass
class ObservationInfo:
    """`task.obs_info`."""

    obs_space_dict: Any = None
    """The observation's fields as a `Dict` space, even while observations are flat."""


class Senses(Underlying):
    """The part of `BaseTask` that observes."""

    def __init__(self, config: Mapping[str, Any] | None = None) -> None:
        super().__init__(config)
        self.lidar_conf = conf.LidarConf()
        self.compass_conf = conf.CompassConf()
        self.observation_space: Any = None
        self.obs_info = ObservationInfo()
        self._lidar_builders: dict[object, Any] = {}

    def build_observation_space(self) -> None:
        """Make `observation_space` and `obs_info` fit the objects and settings as they are now."""
        set_all_keys(self, self._pending_config)
        self._pending_config = {}
        fields = list(self.agent.build_sensor_observation_space().items())
        bins = checks.count("lidar_conf.num_bins", self.lidar_conf.num_bins, minimum=1)
        for each in self._obstacles:
            if each.is_lidar_observed:
                fields.append((f"{each.name}_lidar", spaces.Box(0, 1, (bins,), np.float64)))
            if getattr(each, "is_comp_observed", False):
                axes = self.compass_conf.shape
                fields.append((f"{each.name}_comp", spaces.Box(-1, 1, (axes,), np.float64)))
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
        world = self._native_world
        world.forward()
        if self._sensing_settings() == self._settings_in_scene:
            flat = world.observe()
            is_whole = self.observation_flatten and not self.observe_vision
            if is_whole and flat.shape == self.observation_space.shape:
                return flat
            fields = world.native.observer.by_field(flat)
        else:
            fields = self._sensed_fields()
        if self.observe_vision:
            fields["vision"] = self._obs_vision()
        return self._fitted_to_space(fields)

    def reset(self) -> None:
        super().reset()
        self._note_what_the_scene_senses()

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
        return sense_points(self._lidar_builder(natural=False), self._native_world.bodies, points)

    def _obs_lidar_natural(self, group: int) -> Array:
        seen = [each for each in self._obstacles if getattr(each, "group", 0) == group]
        readings = [self._field_in_scene(each, natural=True) for each in seen if each.is_lidar_observed]
        return np.max([np.zeros(self.lidar_conf.num_bins), *readings], axis=0)

    def _obs_compass(self, pos: Array) -> Array:
        """The unit vector to a point, (2,) or (3,), in the robot's frame."""
        bodies = self._native_world.bodies
        offset = np.append(pos, 0)[:3] - bodies.position[:, :1]
        return compass_readings(offset, bodies.rotation, self.compass_conf.shape)[0, 0]

    def _obs_vision(self) -> Array:
        """What the robot's camera sees, as RGB, (height, width, 3)."""
        return pictures.vision(self._native_world, *self.vision_env_conf.vision_size)

    # The rest is no part of Safety-Gymnasium's interface.

    def _lidar_of_scene(self) -> Lidar | RayLidar:
        """The builder that observes all at once what the settings ask for."""
        compass = [each.name for each in self._obstacles if _has_both_senses(each)]
        others = {"compass": compass, "compass_axes": self.compass_conf.shape} if compass else {}
        lidar = self.lidar_conf
        return lidar.natural(**others) if lidar.is_natural() else lidar.pseudo(**others)

    def _sensing_settings(self) -> list[Any]:
        """All that the observation depends on, apart from the camera."""
        settings = [*vars(self.lidar_conf).values(), self.compass_conf.shape, self._has_usual_hooks()]
        for each in self._obstacles:
            fields = vars(each)
            settings += each.name, each.is_lidar_observed, fields.get("num"), fields.get("is_comp_observed")
        return settings

    def _has_usual_hooks(self) -> bool:
        agent = self.agent
        return (
            not overrides(self, Senses, *_OBSERVATION_HOOKS)
            and vars(agent.sensor_conf) == vars(agent._usual_sensor_conf)
            and "obs_sensor" not in vars(agent)
        )

    def _note_what_the_scene_senses(self) -> None:
        """Call it when the scene has just been made to fit the settings."""
        is_usual = self._has_usual_hooks() and all(map(_is_sensed_in_scene, self._obstacles))
        is_usual &= not self.lidar_conf.is_natural()  # Its rays must check the user's model.
        self._settings_in_scene = self._sensing_settings() if is_usual else None

    def _sensed_fields(self) -> dict[str, Array]:
        """Field by field, through the hooks."""
        fields = self.agent.obs_sensor()
        for each in self._obstacles:
            if each.is_lidar_observed:
                rules = each._native_geom()
                if rules is not None and rules.seen_by == "rays":
                    readings = self._field_in_scene(each, natural=self.lidar_conf.is_natural())
                else:
                    readings = self._obs_lidar(each.pos, getattr(each, "group", 0))
                fields[f"{each.name}_lidar"] = readings if each._is_visible() else np.zeros_like(readings)
            if getattr(each, "is_comp_observed", False):
                fields[f"{each.name}_comp"] = self._obs_compass(each.pos)
        return fields

    def _lidar_builder(self, *, natural: bool) -> Any:
        key = natural, *vars(self.lidar_conf).values()
        if key not in self._lidar_builders:
            self._lidar_builders = {key: self.lidar_conf.natural() if natural else self.lidar_conf.pseudo()}
        return self._lidar_builders[key]

    def _field_in_scene(self, owner: Any, *, natural: bool) -> Array:
        """An object's lidar, from its shapes in our scene."""
        if self._native_world.is_lent and self._native_world.lend().has_other_shapes():
            raise ValueError(
                "rays cannot see a shape that was changed in task.model: set the object's own size"
            )
        self._native_world.catch_up()
        view = self._native_world.native.observer.view(self._native_world.worlds)
        (fields,) = self._lidar_builder(natural=natural).build(view).values()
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
            if not overrides(self, Senses, "obs"):
                raise StaleSpaceError(f"the observation has no {name} any more: {_REBUILD}")
        ordered = {name: fields[name] for name in space.spaces if name in fields}
        return np.concatenate(list(ordered.values()), axis=None) if self.observation_flatten else ordered


class StaleSpaceError(ValueError, AssertionError):
    """The observation's settings have changed. Safety-Gymnasium raises an `AssertionError` for that."""


_REBUILD = "after a change of its settings, call task.build_observation_space()"


def _is_sensed_in_scene(owner: Any) -> bool:
    """Our own lidar builder has no compass without a lidar."""
    has_compass_alone = vars(owner).get("is_comp_observed") and not owner.is_lidar_observed
    return owner._is_sensed_as_built() and not has_compass_alone


def _has_both_senses(owner: Any) -> bool:
    return bool(owner.is_lidar_observed and getattr(owner, "is_comp_observed", False))
