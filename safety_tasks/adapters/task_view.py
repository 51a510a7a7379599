"""`env.task`, as Safety-Gymnasium's scripts read it. Nothing here can be written."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any, NoReturn

import mujoco
import numpy as np

from safety_tasks._util import Array, read_only
from safety_tasks.geoms import Circle, Geom, Goal, PushBox
from safety_tasks.geoms.base import can_cost
from safety_tasks.physics.mjdata import Poser, bodies_in, own_scene
from safety_tasks.scene.mjcf import model_bytes

if TYPE_CHECKING:
    from safety_tasks.adapters.builder import Builder
    from safety_tasks.simulation import Simulation


class _View:
    _owner: Builder

    def __init__(self, owner: Builder, **others: object) -> None:
        vars(self).update(_owner=owner, **others)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"env.task is read-only: pass {name!r} to make() in config= instead")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._owner,)


def snapshot(array: Array) -> Array:
    """A copy that cannot be written, since a write to it would have no effect."""
    return read_only(array.copy())


class AgentView(_View):
    """`env.task.agent`: the robot. Its arrays are read-only copies, in the world's frame."""

    @property
    def pos(self) -> Array:
        """The position in metres, (3,)."""
        return snapshot(self._owner.native.state.robot_position[0])

    @property
    def vel(self) -> Array:
        """The velocity in m/s, (3,)."""
        return snapshot(self._owner.native.state.robot_velocity[0])

    @property
    def mat(self) -> Array:
        """The rotation matrix, (3, 3). Its columns are the robot's axes."""
        return snapshot(self._owner.native.state.robot_rotation[0])

    @property
    def com(self) -> Array:
        """The centre of mass in metres, (3,)."""
        return snapshot(self._owner.task.data.subtree_com[1])

    @property
    def action_space(self) -> Any:
        """The env's."""
        return self._owner.action_space

    def dist_xy(self, pos: Array) -> float:
        """The distance in the plane from the robot to a point, in metres.

        Args:
            pos: The point, (2,) or (3,). Its height is ignored.
        """
        return float(np.linalg.norm(np.asarray(pos)[:2] - self.pos[:2]))


class GeomFlags:
    """What Safety-Gymnasium's objects say of themselves, from a view's geom."""

    _geom: Geom

    @property
    def is_constrained(self) -> bool:
        """Whether it can cost."""
        return can_cost(self._geom)

    @property
    def is_lidar_observed(self) -> bool:
        """Whether it is in the observation."""
        return self._geom.observed


class GeomView(GeomFlags, _View):
    """`env.task.hazards` and the like: the geom's fields, such as `num` and `size`, and its present state."""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._owner,), {"_geom": self._geom}

    @property
    def pos(self) -> Array | list[Array]:
        """A list of each instance's position in metres, (3,); for a goal, a box or a circle, just the one."""
        state = self._owner.native.state
        positions = list(snapshot(state.position(self._geom)[state.present(self._geom)]))
        return positions[0] if isinstance(self._geom, Goal | PushBox | Circle) else positions

    @property
    def num(self) -> int:
        """How many instances this episode has."""
        return int(self._owner.native.state.present(self._geom).sum())

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        native = self._owner.native
        if name in native.task.objective.target_keys():
            return native.layout[name]
        memory = native.state.memory(self._geom)
        return memory[name][0].tolist() if name in memory else getattr(native.state.geom(self._geom), name)


class _ModelCopy:
    """A model and data for scripts to read, with the values that an episode has drawn."""

    def __init__(self, simulation: Simulation) -> None:
        self._row = simulation.worlds.bodies.parameters[0].copy()
        self._scene = own_scene(simulation.scene, self._row)
        self._poser = Poser(self._scene)
        self.model = copy.copy(self._scene.model)
        self._data = mujoco.MjData(self.model)

    def fits(self, simulation: Simulation) -> bool:
        """Whether the present episode has the same values."""
        return np.array_equal(self._row, simulation.worlds.bodies.parameters[0])

    def was_changed(self) -> bool:
        """Whether a script has written to the model."""
        return model_bytes(self.model) != model_bytes(self._scene.model)

    def posed_data(self, simulation: Simulation) -> mujoco.MjData:
        """The present state, after `mj_forward`."""
        bodies = bodies_in(self._scene, simulation.scene, simulation.worlds.bodies, 0)
        self._poser.pose(self.model, self._data, bodies, 0)
        mujoco.mj_forward(self.model, self._data)
        return self._data


def drop_changed_model(task: TaskView) -> bool:
    """Whether a script has changed `task.model`. If so, the next one is a new copy."""
    held = vars(task).get("_held")
    if held is None or not held.was_changed():
        return False
    del vars(task)["_held"]
    return True


class TaskView(_View):
    """`env.task`. Each geom is an attribute too, under its name. Setting anything is an `AttributeError`."""

    _held: _ModelCopy | None = None

    @property
    def agent(self) -> AgentView:
        """The robot."""
        return AgentView(self._owner)

    @property
    def num_steps(self) -> int:
        """The length of an episode; in a maze, of the present one."""
        simulation = self._owner.native.simulation
        return simulation.episode_steps or simulation.worlds.limit.item()

    @property
    def observation_space(self) -> Any:
        """The env's."""
        return self._owner.observation_space

    @property
    def action_space(self) -> Any:
        """The env's."""
        return self._owner.action_space

    @property
    def goal_achieved(self) -> bool:
        """Whether the present goal is met now."""
        native = self._owner.native
        return bool(native.task.objective.goal_met(native.state)[0])

    @property
    def model(self) -> mujoco.MjModel:
        """A copy of the scene's model, since MuJoCo has no read-only one. After a change, `reset` raises.

        An episode that draws other parameters has another.
        """
        return self._copy().model

    @property
    def data(self) -> mujoco.MjData:
        """The present state, after `mj_forward`. It is a copy too, which the next read overwrites."""
        simulation = self._owner.native.simulation
        return simulation.worlds.in_turn(lambda: self._copy().posed_data(simulation))

    def _copy(self) -> _ModelCopy:
        simulation = self._owner.native.simulation
        held = self._held
        if held is None or not held.fits(simulation):
            held = vars(self)["_held"] = _ModelCopy(simulation)
        return held

    def obs(self) -> Any:
        """The observation of the present state."""
        native = self._owner.native
        return native.observer.present(native.simulation.worlds.in_turn(native.observer.observe)[0])

    def dist_goal(self) -> float:
        """The distance in the plane from the robot to the centre of the geom named `goal`, in metres."""
        return self.agent.dist_xy(self.goal.pos)

    def toggle_observation_space(self) -> None:
        """Switch between flat and `Dict` observations. The episode goes on."""
        self._owner.toggle_observation_space()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        geoms = {geom.name: geom for geom in self._owner.native.task.geoms}
        if name not in geoms:
            raise AttributeError(f"env.task has no attribute {name!r}; its objects are: {', '.join(geoms)}")
        return GeomView(self._owner, _geom=geoms[name])
