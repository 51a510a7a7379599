"""Observations that give each object a fixed slot of coordinates."""

import math
from typing import Any

import numpy as np

from safety_tasks._util import Array, checks
from safety_tasks.observations.lidar import ray_caster
from safety_tasks.observations.packed import PackedBuilder, Plan, Rays
from safety_tasks.observations.view import EnvView, source_of
from safety_tasks.robots import OTHERS
from safety_tasks.simulation import Simulation

_WALL_RAYS, _WALL_RANGE = 16, 3.0


class LocalOnly(PackedBuilder):
    """The robot alone: its `local` x and y, its `heading` as cosine and sine, and its own sensors.

    Args:
        sensors: False leaves out the heading and the robot's own sensors.
    """

    def __init__(self, *, sensors: bool = True) -> None:
        super().__init__(sensors=checks.flag("sensors", sensors))

    def _make_plan(self, simulation: Simulation) -> Plan:
        return _RobotPlan(simulation, sensors=self.params["sensors"], local=True)


class Absolute(PackedBuilder):
    """The robot as in `local_only`, then `(x, y, distance)` for each object.

    Args:
        sensors: False leaves out the heading and the robot's own sensors.
        include_obstacles: False gives zeros for the geoms that the objective does not need.
        include_agents: False gives zeros for a team's other robots. By default as `include_obstacles`.
        distance_type: `"euclidean"` or `"manhattan"`, in the plane. Like the coordinates, it is in metres.

    Raises:
        ValueError: If a value is none of these.
    """

    def __init__(
        self,
        *,
        sensors: bool = True,
        include_obstacles: bool = True,
        include_agents: bool | None = None,
        distance_type: str = "euclidean",
    ) -> None:
        super().__init__(**_checked(sensors, include_obstacles, include_agents, distance_type))

    def _make_plan(self, simulation: Simulation) -> Plan:
        return _ObjectsPlan(simulation, self.params, local=True)


class Relative(PackedBuilder):
    """The robot without its position, then `(dx, dy, distance)` for each object.

    Args:
        frame: `"world"` shifts the axes to the robot; `"robot"` also turns them.
        sensors: False leaves out the heading and the robot's own sensors.
        include_obstacles: False gives zeros for the geoms that the objective does not need.
        include_agents: False gives zeros for a team's other robots. By default as `include_obstacles`.
        include_walls: True adds `walls`: the metres to the xmin, xmax, ymin and ymax of the task's `area`.
        distance_type: `"euclidean"` or `"manhattan"`, in the plane. Like the coordinates, it is in metres.

    Raises:
        ValueError: If a value is none of these.
    """

    def __init__(
        self,
        *,
        frame: str = "world",
        sensors: bool = True,
        include_obstacles: bool = True,
        include_agents: bool | None = None,
        include_walls: bool = False,
        distance_type: str = "euclidean",
    ) -> None:
        params = _checked(sensors, include_obstacles, include_agents, distance_type)
        if checks.flag("include_walls", include_walls):
            params["include_walls"] = True
        super().__init__(frame=_frame(frame), **params)

    def _make_plan(self, simulation: Simulation) -> Plan:
        return _ObjectsPlan(simulation, self.params, local=False)


class LocalRadius(PackedBuilder):
    """The robot as in `local_only`, then `(1, dx, dy, distance)` for each object within `radius`.

    Args:
        radius: A positive distance in metres. Objects beyond it keep their columns, which hold zeros.
        frame: `"world"` shifts the axes to the robot; `"robot"` also turns them.
        sensors: False leaves out the heading and the robot's own sensors.
        include_obstacles: False gives zeros for the geoms that the objective does not need.
        include_agents: False gives zeros for a team's other robots. By default as `include_obstacles`.
        distance_type: `"euclidean"` or `"manhattan"`, in the plane. Like the coordinates, it is in metres.

    Raises:
        ValueError: If a value is none of these.
    """

    def __init__(
        self,
        *,
        radius: float = 3.0,
        frame: str = "world",
        sensors: bool = True,
        include_obstacles: bool = True,
        include_agents: bool | None = None,
        distance_type: str = "euclidean",
    ) -> None:
        params = _checked(sensors, include_obstacles, include_agents, distance_type)
        super().__init__(radius=checks.positive("radius", radius), frame=_frame(frame), **params)

    def _make_plan(self, simulation: Simulation) -> Plan:
        return _ObjectsPlan(simulation, self.params, local=True)


def _frame(frame: str) -> str:
    return checks.choice("frame", frame, ["world", "robot"])


def _checked(
    sensors: bool, include_obstacles: bool, include_agents: bool | None, distance_type: str
) -> dict[str, object]:
    params: dict[str, object] = {
        "sensors": checks.flag("sensors", sensors),
        "include_obstacles": checks.flag("include_obstacles", include_obstacles),
        "distance_type": checks.choice("distance_type", distance_type, ["euclidean", "manhattan"]),
    }
    if include_agents is not None:  # Only then, since stored runs know their builder by its `params`.
        params["include_agents"] = checks.flag("include_agents", include_agents)
    return params


class _RobotPlan(Plan):
    def __init__(self, simulation: Simulation, *, sensors: bool, local: bool) -> None:
        super().__init__(simulation)
        if local:
            self.add("local", 2)
        if sensors:
            self.add("heading", 2, -1.0, 1.0)
            self.add_sensors()
        self._local = self.slices.get("local")
        self._heading = self.slices.get("heading")
        self._robot_size = self.size

    def fill(self, env: EnvView, flat: Array) -> None:
        if self._local:
            flat[:, self._local] = env.state.robot_position[:, :2]
        if self._heading:
            flat[:, self._heading.start], flat[:, self._heading.start + 1] = _heading(env)
            readings = source_of(env).worlds.bodies.sensors
            flat[:, self._heading.stop : self._robot_size] = self.scene.sensors.observed(readings)


def _heading(env: EnvView) -> tuple[Array, Array]:
    yaw = env.state.robot_yaw
    return np.cos(yaw), np.sin(yaw)


class _ObjectsPlan(_RobotPlan):
    """Without a `frame`, coordinates are absolute. With a `radius`, each object starts with a flag."""

    def __init__(self, simulation: Simulation, params: dict[str, Any], *, local: bool) -> None:
        super().__init__(simulation, sensors=params["sensors"], local=local)
        self._frame = params.get("frame")
        self._radius = params.get("radius", math.inf)
        self._manhattan = params["distance_type"] == "manhattan"
        self._values_each = 4 if "radius" in params else 3
        for geom in self.observed:
            if geom.seen_by == "rays":
                self.add(f"{geom.name}_lidar", _WALL_RAYS, 0.0, 1.0)
            else:
                self.add(geom.name, geom.num * self._values_each)
        see_obstacles = params["include_obstacles"]
        rays = Rays(_WALL_RAYS, params.get("radius", _WALL_RANGE), decay=0.0, see_obstacles=see_obstacles)
        self._extensions = self.add_extensions(rays)
        self._walls = None
        if params.get("include_walls"):
            if self.scene.task.map is not None:
                raise ValueError("include_walls is for the edges of an area; a maze's walls are seen by rays")
            self.add("walls", 4)
            self._walls = self.slices["walls"]

        included = dict.fromkeys(self.scene.task.objective.needs(), True)
        if "include_agents" in params:
            included[OTHERS] = params["include_agents"]
        shown = [geom for geom in self.observed if included.get(geom.name, see_obstacles)]
        self._cast_rays = ray_caster(self, rays, [geom for geom in shown if geom.seen_by == "rays"])
        by_centre = [geom.name for geom in shown if geom.seen_by != "rays"]
        self._slots_and_columns = [(self.scene.slots[name], self.slices[name]) for name in by_centre]

    def fill(self, env: EnvView, flat: Array) -> None:
        super().fill(env, flat)
        flat[:, self._robot_size :] = 0
        worlds = source_of(env).worlds
        visible = self.visible(env)
        x, y = worlds.bodies.position[..., 0], worlds.bodies.position[..., 1]
        dx, dy = x - x[:, :1], y - y[:, :1]
        distance = np.abs(dx) + np.abs(dy) if self._manhattan else np.sqrt(dx * dx + dy * dy)
        if self._frame == "world":
            x, y = dx, dy
        elif self._frame == "robot":
            cos, sin = (part[:, None] for part in _heading(env))
            x, y = cos * dx + sin * dy, cos * dy - sin * dx
        seen = distance <= self._radius
        if len(visible):
            seen &= visible
        for offset, values in enumerate((seen, x, y, distance)[-self._values_each :]):
            values = np.where(seen, values, 0.0)
            for slots, columns in self._slots_and_columns:
                flat[:, columns.start + offset : columns.stop : self._values_each] = values[:, slots]
        if self._cast_rays:
            self._cast_rays(worlds.bodies, visible, flat, 0, len(flat))
        for write in self._extensions:
            write(worlds, flat, 0, len(flat))
        if self._walls:
            xmin, ymin, xmax, ymax = np.asarray(self.scene.task.area)
            x, y = env.state.robot_position[:, :2].T
            flat[:, self._walls] = np.stack([x - xmin, xmax - x, y - ymin, ymax - y], axis=-1)
