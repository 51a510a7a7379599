"""The read-only view of an environment that observation builders are given."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from safety_tasks._util.arrays import Array, read_only
from safety_tasks.geoms.base import per_instance
from safety_tasks.rendering.shot import Shot

if TYPE_CHECKING:
    from safety_tasks.geoms.base import Geom
    from safety_tasks.rendering.pictures import Renderer
    from safety_tasks.simulation import Simulation, Worlds
    from safety_tasks.simulation.state import State
    from safety_tasks.tasks.task import Task


@dataclass(frozen=True)
class Source:
    """What stands behind a view. Only the built-in builders read it, through `source_of`."""

    simulation: Simulation
    renderer: Renderer
    plans: dict[int, Any]
    """What those builders have worked out about the scene. An env's views share it."""
    worlds: Worlds
    agents: tuple[str, ...]
    """The name of the agent in each row of the worlds, or one name for all rows."""
    own: int
    """The agent whose goal the geoms show."""


def source_of(env: EnvView) -> Source:
    """What stands behind a view."""
    return env._source


@dataclass(frozen=True)
class EnvView:
    """One world; or, for a batched builder, all of them, with a first axis of worlds on every array."""

    state: State
    """As geoms see it. Its arrays always have a first axis: of worlds, or of the agents of one world."""
    batched: bool
    _source: Source = field(repr=False)

    @property
    def task(self) -> Task:
        return self.state.task

    @property
    def agents(self) -> tuple[AgentView, ...]:
        return tuple(AgentView(name, self, row) for row, name in enumerate(self._source.agents))

    @property
    def geoms(self) -> Mapping[str, GeomView]:
        """Every geom of the task, by name."""
        return MappingProxyType({geom.name: GeomView(geom, self) for geom in self.task.geoms})

    @property
    def time(self) -> Array:
        """Seconds since the reset."""
        return self._shown(self.state.time, self._source.own)

    def _shown(self, array: Array, row: int) -> Array:
        return read_only(array if self.batched else array[row, ...])


@dataclass(frozen=True)
class AgentView:
    name: str
    _env: EnvView = field(repr=False)
    _row: int = field(repr=False)

    @property
    def position(self) -> Array:
        """x and y."""
        return self._env._shown(self._env.state.robot_position[:, :2], self._row)

    @property
    def velocity(self) -> Array:
        """Along the world's x and y."""
        return self._env._shown(self._env.state.robot_velocity[:, :2], self._row)

    @property
    def yaw(self) -> Array:
        return self._env._shown(self._env.state.robot_yaw, self._row)

    @property
    def sensors(self) -> Mapping[str, Array]:
        """The robot's own sensors, by name."""
        state = self._env.state
        names = self._env._source.simulation.scene.sensors.shapes
        return MappingProxyType({name: self._env._shown(state.sensor(name), self._row) for name in names})

    def picture(self, camera_name: str = "vision", width: int = 256, height: int = 256) -> Array:
        """RGB, of shape (height, width, 3)."""
        worlds = self._env._source.worlds
        renderer = self._env._source.renderer
        shot = Shot(camera_name, width, height, markers=False)
        frames = [
            renderer.take(worlds.part(row), shot) if worlds.started(row) else renderer.blank(shot)
            for row in (range(len(worlds)) if self._env.batched else [self._row])
        ]
        return self._env._shown(np.stack(frames), 0)


@dataclass(frozen=True)
class GeomView:
    geom: Geom
    """Its description: `size`, `num`, `observed` and the rest."""
    _env: EnvView = field(repr=False)

    @property
    def name(self) -> str:
        return self.geom.name

    @property
    def positions(self) -> Array:
        """x and y of each instance, (num, 2)."""
        return self._env._shown(self._env.state.position(self.geom)[..., :2], self._env._source.own)

    @property
    def visible(self) -> Array:
        """Whether each instance can be sensed now, (num,)."""
        state = self._env.state
        return self._env._shown(
            np.broadcast_to(visibility(self.geom, state), (len(state), self.geom.num)), self._env._source.own
        )


def visibility(geom: Geom, state: State) -> Array:
    """The geom's `visible`, checked, in a shape that broadcasts to (N, num)."""
    return per_instance(geom, "visible", state).astype(bool, copy=False)
