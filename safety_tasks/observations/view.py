"""The read-only view of an environment that observation builders are given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

import numpy as np

from safety_tasks._util import Array, checks, read_only
from safety_tasks.geoms.base import Geom, per_instance
from safety_tasks.rendering.channels import CHANNELS
from safety_tasks.rendering.pictures import Renderer
from safety_tasks.rendering.shot import Shot
from safety_tasks.simulation import Simulation, State, Worlds
from safety_tasks.tasks import Task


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
    """What a builder's `build` and `encode` are given. Its arrays are read-only.

    It shows one world; or, to a batched builder, all of them, with a first axis of worlds on every array.
    """

    state: State
    """As geoms see it. Its arrays always have a first axis: of worlds, or of the agents of one world."""
    batched: bool
    """Whether every array has a first axis of worlds."""
    _source: Source = field(repr=False)

    @property
    def task(self) -> Task:
        """The env's task."""
        return self.state.task

    @property
    def agents(self) -> tuple[AgentView, ...]:
        """The robots: one, but in the MultiGoal tasks."""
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
    """One robot, as a builder sees it. For a batched builder, every shape gains a first axis of worlds."""

    name: str
    """Its key in what `build` returns."""
    _env: EnvView = field(repr=False)
    _row: int = field(repr=False)

    @property
    def position(self) -> Array:
        """x and y in metres, (2,)."""
        return self._env._shown(self._env.state.robot_position[:, :2], self._row)

    @property
    def velocity(self) -> Array:
        """Along the world's x and y in m/s, (2,)."""
        return self._env._shown(self._env.state.robot_velocity[:, :2], self._row)

    @property
    def yaw(self) -> Array:
        """The heading in radians, anticlockwise from the world's x."""
        return self._env._shown(self._env.state.robot_yaw, self._row)

    @property
    def sensors(self) -> Mapping[str, Array]:
        """The robot's own sensors by name, such as `gyro`, in MuJoCo's units."""
        state = self._env.state
        names = self._env._source.simulation.scene.sensors.shapes
        return MappingProxyType({name: self._env._shown(state.sensor(name), self._row) for name in names})

    def picture(
        self, camera_name: str = "vision", width: int = 256, height: int = 256, *, channel: str = "rgb"
    ) -> Array:
        """Take a picture of the robot's world, without markers.

        Args:
            camera_name: Such as `"vision"`, the robot's own, or `"top_down"`.
            width: In pixels.
            height: In pixels.
            channel: `"rgb"`, `"depth"` or `"segmentation"`.

        Returns:
            RGB as `uint8`, (height, width, 3); depths in metres as `float32`, (height, width); or indices
            into the env's `segment_names` as `int32`, (height, width). All are zero before the first reset.

        Raises:
            NoOpenGLError: If the renderer is `"opengl"`, the camera is not `"top_down"`, and no OpenGL works.
            ValueError: If the camera or the channel is unknown, or a size is out of range.
        """
        shot = Shot(camera_name, width, height, markers=False)
        channel = checks.choice("channel", channel, CHANNELS)
        return read_only(pictures_of(self, shot, [channel])[channel])


def pictures_of(agent: AgentView, shot: Shot, channels: Sequence[str]) -> dict[str, Array]:
    """By channel, what `picture` gives, but in new arrays that may be written."""
    source = agent._env._source
    if agent._env.batched:
        return source.renderer.observe(source.worlds, shot, channels)
    pictures = source.renderer.observe(source.worlds.part(agent._row), shot, channels)
    return {channel: picture[0] for channel, picture in pictures.items()}


@dataclass(frozen=True)
class GeomView:
    """One geom, as a builder sees it. For a batched builder, every shape gains a first axis of worlds."""

    _geom: Geom
    _env: EnvView = field(repr=False)

    @property
    def geom(self) -> Geom:
        """Its description: `size`, `num`, `observed` and the rest, with the world's values of those drawn.

        `num` counts the absent instances too. For a batched builder, a drawn field broadcasts to (N,).
        """
        source = self._env._source
        table = source.worlds.bodies.parameters
        own_rows = table if self._env.batched else table[source.own, None]
        return source.simulation.scene.variation.geom_in(self._geom, own_rows, flat=True)

    @property
    def name(self) -> str:
        """The geom's, such as `hazards`."""
        return self._geom.name

    @property
    def positions(self) -> Array:
        """x and y of each instance in metres, and zeros for one that is not `present`, (num, 2)."""
        state, source = self._env.state, self._env._source
        positions = state.position(self._geom)[..., :2]
        if source.simulation.scene.variation.counts:
            positions = np.where(state.present(self._geom)[..., None], positions, 0.0)
        return self._env._shown(positions, source.own)

    @property
    def present(self) -> Array:
        """Whether the world has each instance, (num,): all, unless `num` is drawn."""
        return self._env._shown(self._env.state.present(self._geom), self._env._source.own)

    @property
    def visible(self) -> Array:
        """Whether each instance is present and can be sensed now, (num,)."""
        state = self._env.state
        visible = visibility(self._geom, state) & state.present(self._geom)
        return self._env._shown(visible, self._env._source.own)


def visibility(geom: Geom, state: State) -> Array:
    """The geom's `visible`, checked, in a shape that broadcasts to (N, num)."""
    return per_instance(geom, "visible", state).astype(bool, copy=False)
