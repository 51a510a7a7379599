"""`task.world`, and the `engine` of the agent and of each object."""

from collections.abc import Mapping
from typing import Any, NoReturn

import mujoco
import numpy as np

from safety_tasks._util import Array
from safety_tasks.adapters.drop_in.navigation.conf import Settings
from safety_tasks.adapters.drop_in.navigation.world import World
from safety_tasks.adapters.drop_in.utils import get_body_xvelp


class Engine(Settings):
    """The episode's `model` and `data`. Before the first reset, those of the robot alone."""

    def __init__(self, world: World) -> None:
        self._world = world

    @property
    def model(self) -> mujoco.MjModel:
        """What is written here is simulated."""
        return self._world.lend().model if self._world.is_started else self._world.task.agent._alone

    @property
    def data(self) -> mujoco.MjData:
        """The next step starts from what is written or stepped here."""
        return self._world.lend().data if self._world.is_started else mujoco.MjData(self.model)


class WorldView(Engine):
    """`task.world`."""

    @property
    def engine(self) -> Engine:
        """This object itself."""
        return self

    def __getattr__(self, name: str) -> NoReturn:
        advice = "change the task's objects and reset it, or write to task.model"
        raise AttributeError(f"task.world has no {name!r}; to build another world, {advice}")

    def get_state(self) -> dict[str, Any]:
        """Copies of MuJoCo's `time`, `qpos`, `qvel` and `act`, which is None."""
        data = self._world.peek()
        return {"time": np.array(data.time), "qpos": data.qpos.copy(), "qvel": data.qvel.copy(), "act": None}

    def set_state(self, value: Mapping[str, Any]) -> None:
        """Write the `value` of a `get_state` into the `data`."""
        data = self.data
        data.time, data.qpos, data.qvel = value["time"], value["qpos"], value["qvel"]
        self._world.forward()

    def body_pos(self, name: str) -> Array:
        """The position in metres of the body of this `name`, (3,)."""
        return self._world.peek().body(name).xpos.copy()

    def body_com(self, name: str) -> Array:
        """The centre of mass in metres of the body of this `name` and its descendants, (3,)."""
        return self._world.peek().body(name).subtree_com.copy()

    def body_mat(self, name: str) -> Array:
        """The rotation matrix of the body of this `name`, (3, 3)."""
        return self._world.peek().body(name).xmat.reshape(3, 3).copy()

    def body_vel(self, name: str) -> Array:
        """The velocity in m/s of the body of this `name`, (3,)."""
        data = self._world.peek()
        return get_body_xvelp(data.model, data, name)
