"""`env.task` of a MultiGoal id. Its reads follow the episode, and nothing in it can be written."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from safety_tasks._util import Array, checks
from safety_tasks.adapters.task_view import GeomFlags, snapshot
from safety_tasks.geoms import Geom
from safety_tasks.simulation import State
from safety_tasks.teams.rows import GOAL, OTHER_GOALS

if TYPE_CHECKING:
    from safety_tasks.adapters.drop_in.multi_goal.env import MultiGoal

_GOALS = {"goal_red": GOAL, "goal_blue": OTHER_GOALS}
"""The geoms as which the first robot finds them."""
_ROBOT_BODIES = ("agent", "agent1")


class _View:
    _env: MultiGoal

    def __init__(self, env: MultiGoal, **others: object) -> None:
        vars(self).update(_env=env, **others)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        advice = "to change the task, pass keywords such as geoms= to safety_tasks.parallel_env"
        raise AttributeError(f"cannot set {name!r}: a MultiGoal env's task is read-only; {advice}")

    @property
    def _state(self) -> State:
        return self._env.native.started_state()


def _of_robot(reading: str, index: int) -> property:
    return property(lambda view: snapshot(getattr(view._state, reading)[index]))


class Robots(_View):
    """`task.agent`: both robots, in the world's frame. Positions are in metres, and velocities in m/s."""

    pos_0, pos_1 = _of_robot("robot_position", 0), _of_robot("robot_position", 1)
    vel_0, vel_1 = _of_robot("robot_velocity", 0), _of_robot("robot_velocity", 1)
    mat_0, mat_1 = _of_robot("robot_rotation", 0), _of_robot("robot_rotation", 1)

    def dist_xy(self, index: int, pos: Array) -> float:
        """The distance in the plane from a robot to a point, in metres.

        Args:
            index: Of the robot, 0 or 1.
            pos: The point, (2,) or (3,).
        """
        robot = self._state.robot_position[checks.count("index", index, maximum=1)]
        return float(np.linalg.norm(np.asarray(pos)[:2] - robot[:2]))


class Objects(GeomFlags, _View):
    """`task.goal_red`, `task.hazards` and the like: the geom's fields, such as `size`, and its positions."""

    name: str

    @property
    def pos(self) -> Array | list[Array]:
        """A goal's position in metres, (3,); or a list of each instance's."""
        positions = list(snapshot(self._state.position(self._geom)[0]))
        return positions[0] if self.name in _GOALS else positions

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._geom, name)


class Body(_View):
    """What `task.data.body(name)` gives."""

    name: str

    @property
    def xpos(self) -> Array:
        """Its position in metres, (3,)."""
        return snapshot(self._env.task.body_positions()[self.name])


class Data(_View):
    """`task.data`. No one `MjData` holds both robots, so it has just the bodies' positions, by name."""

    def body(self, name: str) -> Body:
        """The body `agent`, `agent1`, `goal_red` or `goal_blue`, or one such as `hazard0` or `vase0`."""
        names = self._env.task.body_positions()
        if name not in names:
            raise KeyError(checks.unknown("body", name, names))
        return Body(self._env, name=name)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a MultiGoal env's task.data has no {name!r}, but only body(name).xpos")


class MultiGoalTask(_View):
    """Each object is an attribute, and so is each field of our `Task`, such as `geoms`."""

    @property
    def agent(self) -> Robots:
        """Both robots."""
        return Robots(self._env)

    @property
    def data(self) -> Data:
        """The bodies' positions."""
        return Data(self._env)

    @property
    def num_steps(self) -> int | None:
        """The length of an episode."""
        return self._env.native.simulation.episode_steps

    @property
    def goal_achieved(self) -> tuple[bool, ...]:
        """Whether each robot is in its goal now."""
        return tuple(self._env.native.task.objective.goal_met(self._state).tolist())

    def obs(self) -> Array:
        """The joint observation of the present state."""
        return self._env.state

    def dist_goal_red(self) -> float:
        """The distance in the plane from the first robot to its goal, in metres."""
        return self._state.distance(GOAL).item(0)

    def dist_goal_blue(self) -> float:
        """The same for the second robot."""
        return self._state.distance(GOAL).item(1)

    def body_positions(self) -> dict[str, Array]:
        """By Safety-Gymnasium's name of each body, its position in metres, (3,)."""
        positions = dict(zip(_ROBOT_BODIES, snapshot(self._state.robot_position), strict=True))
        for name in self._objects():
            pos = getattr(self, name).pos
            positions |= {name: pos} if name in _GOALS else {f"{name[:-1]}{i}": p for i, p in enumerate(pos)}
        return positions

    def _objects(self) -> dict[str, Geom]:
        geoms = {geom.name: geom for geom in self._env.native.task.geoms}
        names = _GOALS | {"hazards": "hazards", "vases": "vases"}
        return {name: geoms[ours] for name, ours in names.items() if ours in geoms}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        objects = self._objects()
        if name in objects:
            return Objects(self._env, name=name, _geom=objects[name])
        if not hasattr(self._env.native.task, name):
            raise AttributeError(f"a MultiGoal task has no {name!r}; its objects are {', '.join(objects)}")
        return getattr(self._env.native.task, name)
