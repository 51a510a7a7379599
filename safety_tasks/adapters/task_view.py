"""`env.task`, as Safety-Gymnasium's scripts read it. Nothing here can be written."""

from __future__ import annotations

import copy
import functools
from typing import TYPE_CHECKING, Any, NoReturn

import mujoco
import numpy as np

from safety_tasks._util.arrays import Array, read_only
from safety_tasks.geoms import Circle, Geom, Goal, PushBox
from safety_tasks.geoms.base import can_cost
from safety_tasks.physics.mjdata import Poser
from safety_tasks.robots import AGENT
from safety_tasks.scene.mjcf import model_bytes

if TYPE_CHECKING:
    from safety_tasks.adapters.builder import Builder


class _View:
    _owner: Builder

    def __init__(self, owner: Builder, **others: object) -> None:
        vars(self).update(_owner=owner, **others)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(
            f"env.task is read-only: instead of setting {name!r}, pass it to make() in config="
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._owner,)


def _kept(array: Array) -> Array:
    return read_only(array.copy())


class AgentView(_View):
    @property
    def pos(self) -> Array:
        return _kept(self._owner.native.state.robot_position[0])

    @property
    def vel(self) -> Array:
        return _kept(self._owner.native.state.robot_velocity[0])

    @property
    def mat(self) -> Array:
        return _kept(self._owner.native.state.robot_rotation[0])

    @property
    def com(self) -> Array:
        return _kept(self._owner.task.data.body(AGENT).subtree_com)

    @property
    def action_space(self) -> Any:
        return self._owner.action_space

    def dist_xy(self, pos: Array) -> float:
        return float(np.linalg.norm(np.asarray(pos)[:2] - self.pos[:2]))


class GeomView(_View):
    """The geom's own fields, such as `num` and `size`, and its present state."""

    _geom: Geom

    @property
    def pos(self) -> Array | list[Array]:
        positions = list(_kept(self._owner.native.state.position(self._geom)[0]))
        return positions[0] if isinstance(self._geom, Goal | PushBox | Circle) else positions

    @property
    def is_constrained(self) -> bool:
        return can_cost(self._geom)

    @property
    def is_lidar_observed(self) -> bool:
        return self._geom.observed

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        native = self._owner.native
        if name in native.task.objective.target_keys():
            return native.layout[name]
        memory = native.state.memory(self._geom)
        return memory[name][0].tolist() if name in memory else getattr(self._geom, name)


class TaskView(_View):
    @property
    def agent(self) -> AgentView:
        return AgentView(self._owner)

    @property
    def num_steps(self) -> int:
        simulation = self._owner.native.simulation
        return simulation.episode_steps or simulation.worlds.limit.item()

    @property
    def observation_space(self) -> Any:
        return self._owner.observation_space

    @property
    def action_space(self) -> Any:
        return self._owner.action_space

    @property
    def goal_achieved(self) -> bool:
        native = self._owner.native
        return bool(native.task.objective.goal_met(native.state)[0])

    @functools.cached_property
    def model(self) -> mujoco.MjModel:
        """A copy, since MuJoCo has no read-only model."""
        return copy.copy(self._owner.native.simulation.scene.model)

    @property
    def data(self) -> mujoco.MjData:
        """The present state, after `mj_forward`. A copy too."""
        simulation, data = self._owner.native.simulation, self._data
        Poser(simulation.scene).pose(self.model, data, simulation.worlds.bodies, 0)
        mujoco.mj_forward(self.model, data)
        return data

    @functools.cached_property
    def _data(self) -> mujoco.MjData:
        return mujoco.MjData(self.model)

    def obs(self) -> Any:
        return self._owner.native.observe()

    def refuse_changed_model(self) -> None:
        """A script that randomises the dynamics must not run on as if it had."""
        original = self._owner.native.simulation.scene.model
        if "model" in vars(self) and model_bytes(self.model) != model_bytes(original):
            del vars(self)["model"]
            raise ValueError(
                "env.task.model is a copy, so the change to it had no effect: use a robot file of your own"
            )

    def dist_goal(self) -> float:
        return self.agent.dist_xy(self.goal.pos)

    def toggle_observation_space(self) -> None:
        """Switch between flat and `Dict` observations."""
        self._owner.toggle_flatten()

    def __getattr__(self, name: str) -> Any:
        geoms = {} if name.startswith("_") else {geom.name: geom for geom in self._owner.native.task.geoms}
        if name not in geoms:
            raise AttributeError(f"env.task has no attribute {name!r}; its objects are: {', '.join(geoms)}")
        return GeomView(self._owner, _geom=geoms[name])
