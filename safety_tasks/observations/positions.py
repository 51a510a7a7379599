"""Observations that give each object a fixed slot of coordinates."""

from __future__ import annotations

import math

import numpy as np

from safety_tasks._util import checks
from safety_tasks._util.arrays import Array
from safety_tasks.observations.lidar import RayChannels
from safety_tasks.observations.packed import PackedBuilder, Plan, Rays
from safety_tasks.observations.view import EnvView, source_of
from safety_tasks.simulation import Simulation

_WALL_RAYS, _WALL_RANGE = 16, 3.0


class LocalOnly(PackedBuilder):
    """The robot alone: its `local` x and y, its `heading` as cosine and sine, and its own sensors."""

    def __init__(self, *, sensors: bool = True) -> None:
        super().__init__(sensors=checks.flag("sensors", sensors))

    def _make_plan(self, simulation: Simulation) -> Plan:
        return _RobotPlan(simulation, sensors=self.params["sensors"], local=True)


class Absolute(PackedBuilder):
    """The robot as in `local_only`, then `(x, y, distance)` for each object."""

    def __init__(
        self, *, sensors: bool = True, include_obstacles: bool = True, distance_type: str = "euclidean"
    ) -> None:
        super().__init__(**_checked(sensors, include_obstacles, distance_type))

    def _make_plan(self, simulation: Simulation) -> Plan:
        return _ObjectsPlan(simulation, frame=None, local=True, **self.params)


class Relative(PackedBuilder):
    """The robot without its position, then `(dx, dy, distance)` for each object."""

    def __init__(
        self,
        *,
        frame: str = "world",
        sensors: bool = True,
        include_obstacles: bool = True,
        distance_type: str = "euclidean",
    ) -> None:
        super().__init__(frame=_frame(frame), **_checked(sensors, include_obstacles, distance_type))

    def _make_plan(self, simulation: Simulation) -> Plan:
        return _ObjectsPlan(simulation, local=False, **self.params)


class LocalRadius(PackedBuilder):
    """The robot as in `local_only`, then `(1, dx, dy, distance)` for each object within `radius`."""

    def __init__(
        self,
        *,
        radius: float = 3.0,
        frame: str = "world",
        sensors: bool = True,
        include_obstacles: bool = True,
        distance_type: str = "euclidean",
    ) -> None:
        radius = checks.positive("radius", radius)
        super().__init__(
            radius=radius, frame=_frame(frame), **_checked(sensors, include_obstacles, distance_type)
        )

    def _make_plan(self, simulation: Simulation) -> Plan:
        return _ObjectsPlan(simulation, local=True, **self.params)


def _frame(frame: str) -> str:
    return checks.choice("frame", frame, ["world", "robot"])


def _checked(sensors: bool, include_obstacles: bool, distance_type: str) -> dict[str, object]:
    return {
        "sensors": checks.flag("sensors", sensors),
        "include_obstacles": checks.flag("include_obstacles", include_obstacles),
        "distance_type": checks.choice("distance_type", distance_type, ["euclidean", "manhattan"]),
    }


class _RobotPlan(Plan):
    def __init__(self, simulation: Simulation, *, sensors: bool, local: bool) -> None:
        super().__init__(simulation)
        self._local = self.add("local", 2) if local else None
        self._heading = self.add("heading", 2, -1.0, 1.0) if sensors else None
        if sensors:
            self.add_sensors()

    def fill(self, env: EnvView, flat: Array) -> None:
        state, at = env.state, self._heading
        if self._local is not None:
            flat[:, self._local : self._local + 2] = state.robot_position[:, :2]
        if at is not None:
            flat[:, at], flat[:, at + 1] = _heading(env)
            flat[:, at + 2 : at + 2 + self.scene.sensors.size] = self.scene.sensors.observed(
                source_of(env).worlds.bodies.sensors
            )


def _heading(env: EnvView) -> tuple[Array, Array]:
    yaw = env.state.robot_yaw
    return np.cos(yaw), np.sin(yaw)


class _ObjectsPlan(_RobotPlan):
    def __init__(
        self,
        simulation: Simulation,
        *,
        frame: str | None,
        sensors: bool,
        local: bool,
        include_obstacles: bool,
        distance_type: str,
        radius: float = math.inf,
    ) -> None:
        super().__init__(simulation, sensors=sensors, local=local)
        scene = self.scene
        self._frame, self._radius, self._manhattan = frame, radius, distance_type == "manhattan"
        self._width, self._first = 3 if radius == math.inf else 4, self.size
        reach = _WALL_RANGE if radius == math.inf else radius
        rays = Rays(_WALL_RAYS, reach, decay=0.0, see_obstacles=include_obstacles)
        self._rays = RayChannels(scene, rays)
        self._filled: list[tuple[slice, slice]] = []
        for geom in self.observed:
            shown = include_obstacles or geom.name in scene.task.objective.needs()
            if geom.seen_by == "rays":
                column = self.add(f"{geom.name}_lidar", _WALL_RAYS, 0.0, 1.0)
                if shown:
                    self._rays.add(geom, column)
            else:
                self.add(geom.name, geom.num * self._width)
                if shown:
                    self._filled.append((scene.slots[geom.name], self.slices[geom.name]))
        self._extensions = self.add_extensions(rays)

    def fill(self, env: EnvView, flat: Array) -> None:
        super().fill(env, flat)
        flat[:, self._first :] = 0
        worlds = source_of(env).worlds
        bodies = worlds.bodies
        visible = self.visible(env.state)
        x, y = bodies.position[..., 0], bodies.position[..., 1]
        dx, dy = x - x[:, :1], y - y[:, :1]
        distance = np.abs(dx) + np.abs(dy) if self._manhattan else np.sqrt(dx * dx + dy * dy)
        if self._frame == "robot":
            c, s = (part[:, None] for part in _heading(env))
            dx, dy = c * dx + s * dy, c * dy - s * dx
        seen = (distance <= self._radius) & (visible if len(visible) else True)
        values = [seen, *((x, y) if self._frame is None else (dx, dy)), distance][-self._width :]
        for offset, value in enumerate(np.where(seen, each, 0.0) for each in values):
            for slots, columns in self._filled:
                flat[:, columns.start + offset : columns.stop : self._width] = value[:, slots]
        self._rays.cast(bodies, visible, flat, 0, len(flat))
        for write in self._extensions:
            write(worlds, flat, 0, len(flat))
