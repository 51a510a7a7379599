"""The read-only view of an environment that observation builders are given."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from safety_tasks._arrays import Array, numbers, read_only
from safety_tasks.robots import AGENT

if TYPE_CHECKING:
    from safety_tasks.geoms.base import Geom
    from safety_tasks.simulation.state import State
    from safety_tasks.simulation.threads import Threads
    from safety_tasks.tasks.task import Task


@dataclass(frozen=True)
class EnvView:
    """One world; or, for a batched builder, all of them, with a first axis of worlds on every array."""

    state: State
    """The same world or worlds as geoms see them. Its arrays always have the first axis."""
    batched: bool
    _threads: Threads = field(repr=False)
    _plans: dict[int, Any] = field(repr=False)
    """What built-in builders have worked out about this scene."""

    @property
    def task(self) -> Task:
        return self.state._scene.task

    @property
    def agents(self) -> tuple[AgentView, ...]:
        return (AgentView(AGENT, self),)

    @property
    def geoms(self) -> Mapping[str, GeomView]:
        """Every geom of the task, by name."""
        return MappingProxyType({geom.name: GeomView(geom, self) for geom in self.task.geoms})

    @property
    def time(self) -> Array:
        """Seconds since the reset."""
        return self._shown(self.state.time)

    def _shown(self, array: Array) -> Array:
        return read_only(array if self.batched else array[0, ...])


@dataclass(frozen=True)
class AgentView:
    name: str
    _env: EnvView = field(repr=False)

    @property
    def position(self) -> Array:
        """x and y."""
        return self._env._shown(self._env.state.robot_position[:, :2])

    @property
    def velocity(self) -> Array:
        """Along the world's x and y."""
        return self._env._shown(self._env.state.robot_velocity[:, :2])

    @property
    def yaw(self) -> Array:
        return self._env._shown(self._env.state.robot_yaw)

    @property
    def sensors(self) -> Mapping[str, Array]:
        """The robot's own sensors, by name."""
        state = self._env.state
        return MappingProxyType({name: self._env._shown(state.sensor(name)) for name in state._scene.sensors})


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
        return self._env._shown(self._env.state.position(self.geom)[..., :2])

    @property
    def visible(self) -> Array:
        """Whether each instance can be sensed now, (num,)."""
        state = self._env.state
        return self._env._shown(np.broadcast_to(visibility(self.geom, state), (len(state), self.geom.num)))


def visibility(geom: Geom, state: State) -> Array:
    """The geom's `visible`, checked, in a shape that broadcasts to (N, num)."""
    source, count = f"the result of {type(geom).__name__}.visible", len(state)
    visible = numbers(source, geom.visible(state) if geom.num else True, (count,), (count, geom.num), ())
    return (visible[:, None] if visible.ndim == 1 else visible).astype(bool, copy=False)
