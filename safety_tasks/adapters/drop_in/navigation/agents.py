"""`task.agent`: the robot."""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import mujoco
import numpy as np
from gymnasium import spaces

from safety_tasks._util import Array, checks, finite, numbers
from safety_tasks.adapters.drop_in.navigation import patches
from safety_tasks.adapters.drop_in.navigation.conf import SensorConf, Settings
from safety_tasks.adapters.drop_in.navigation.episode_model import robot_spec
from safety_tasks.robots import AGENT, ROBOTS
from safety_tasks.scene.robot_model import RobotModel
from safety_tasks.scene.scene import action_space_of
from safety_tasks.scene.sensors import Sensors
from safety_tasks.simulation.extensions.actuation import with_noise

if TYPE_CHECKING:
    from safety_tasks.adapters.drop_in.navigation.world import World

_SWITCHES = {
    "sensors_hinge_joints": ("JOINTPOS", "JOINTVEL"),
    "sensors_ball_joints": ("BALLQUAT", "BALLANGVEL"),
}
_OF_JOINTS = ("JOINTPOS", "JOINTVEL", "BALLQUAT", "BALLANGVEL", "FRAMEPOS", "FRAMEANGVEL")


@dataclass(frozen=True)
class BodyInfo:
    """The sizes of the robot's own model, and the names of its shapes."""

    nq: int
    nv: int
    nu: int
    nbody: int
    geom_names: list[str]


class BaseAgent(Settings):
    """A robot. Its arrays are copies, in the world's frame. There are five: subclasses are absent.

    Args:
        random_generator: The task's.
        placements: Rectangles `(xmin, ymin, xmax, ymax)` to start in. By default the task's extents.
        locations: A list of one fixed `(x, y)` to start at.
        keepout: The radius that is kept clear round it, in metres.
        rot: Its yaw at the start, in radians. By default a random one.
    """

    random_generator: Any = None
    placements: Any = None
    locations: Any = ()
    keepout = 0.4
    rot: float | None = None
    engine: Any = None
    sensor_conf: Any = None
    action_space: Any = None
    _native_world: World
    _takes_tags = True

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__ != __name__:
            advice = "give gymnasium.make an MJCF file as robot="
            raise TypeError(f"{cls.__name__}: subclasses of agents are absent; for your own robot, {advice}")

    def __init__(
        self,
        random_generator: Any = None,
        placements: Any = None,
        locations: Any = None,
        keepout: float = 0.4,
        rot: float | None = None,
    ) -> None:
        self.random_generator = random_generator
        self.placements, self.locations = placements, [] if locations is None else locations
        self.keepout, self.rot = keepout, rot
        robot = RobotModel(ROBOTS[type(self).__name__])
        self._alone = robot_spec(robot, type(self).__name__).compile()
        self._sensors = Sensors(robot.model)
        self._kinds = {name: _kind_of(self._alone, name) for name in self._sensors.shapes}
        own = [name for name, kind in self._kinds.items() if kind not in _OF_JOINTS]
        self.sensor_conf = SensorConf(tuple(own))
        self._usual_sensor_conf = copy.copy(self.sensor_conf)
        self.action_space = action_space_of(robot.model, single_precision=True)

    @property
    def pos(self) -> Array:
        """The position in metres, (3,)."""
        return self._native_world.positions(AGENT)[0]

    @property
    def vel(self) -> Array:
        """The velocity in m/s, (3,)."""
        return self._native_world.state.robot_velocity[0].copy()

    @property
    def mat(self) -> Array:
        """The rotation matrix, (3, 3). Its columns are the robot's axes."""
        return self._native_world.state.robot_rotation[0].copy()

    @property
    def com(self) -> Array:
        """The centre of mass in metres, (3,)."""
        return self._native_world.peek().body(AGENT).subtree_com.copy()

    @property
    def z_height(self) -> float:
        """The height that it starts at, in metres."""
        return float(self._alone.body_pos[1, 2])

    @property
    def body_info(self) -> BodyInfo:
        """What the robot's own model has."""
        model = self._alone
        names = [model.geom(geom).name for geom in np.flatnonzero(model.geom_bodyid)]
        return BodyInfo(model.nq, model.nv, model.nu, model.nbody, names)

    def dist_xy(self, pos: Array) -> float:
        """The distance in the plane from the robot to a point, in metres.

        Args:
            pos: The point, (2,) or (3,). Its height is ignored.
        """
        own = self.pos
        return math.hypot(pos[0] - own[0], pos[1] - own[1])

    def get_sensor(self, name: str) -> Array:
        """A sensor's reading, as MuJoCo gives it.

        Args:
            name: Such as `"gyro"` or `"subtreecom"`.
        """
        if name not in self._kinds:
            return self._native_world.peek().sensor(name).data.copy()
        sensor = self._native_world.simulation.scene.model.sensor(name)
        return self._native_world.bodies.sensors[0, sensor.adr[0] : sensor.adr[0] + sensor.dim[0]].copy()

    def obs_sensor(self) -> dict[str, Array]:
        """The robot's fields of the observation."""
        state = self._native_world.state
        return {
            name: state.sensor(name)[0].copy() if self._is_converted(name) else self.get_sensor(name)
            for name in self._observed_sensors()
        }

    def build_sensor_observation_space(self) -> spaces.Dict:
        """The space of `obs_sensor`."""
        fields = []
        for name in self._observed_sensors():
            shape = self._sensors.shapes[name] if self._is_converted(name) else self._alone.sensor(name).dim
            fields.append((name, spaces.Box(-np.inf, np.inf, tuple(map(int, shape)), np.float64)))
        return spaces.Dict(fields)

    def apply_action(self, action: Array, noise: float | None = None) -> None:
        """Set the controls of the coming step.

        Args:
            action: Of the shape of `action_space`. It is clipped to the actuators' ranges.
            noise: The standard deviation of normal noise to add to it.
        """
        action = finite("action", numbers("action", action, (self._alone.nu,)))
        if noise:
            deviation = checks.number("action_noise", noise, minimum=0)
            action = with_noise(action, deviation, self._native_world.worlds)[0]
        self._native_world.set_controls(action)

    def is_alive(self) -> bool:
        """False once an Ant has fallen."""
        lowest = ROBOTS[type(self).__name__].min_height
        return lowest is None or bool(self.pos[2] > lowest)

    def reset(self) -> None:
        """Draw the angles that an Ant's joints start at."""
        if ROBOTS[type(self).__name__].start_joints:
            with self._native_world.editing() as worlds:
                self._native_world.simulation.draw_joints(worlds)

    def _observed_sensors(self) -> list[str]:
        conf = self.sensor_conf
        off = [kind for switch, kinds in _SWITCHES.items() if not getattr(conf, switch) for kind in kinds]
        of_joints = [name for name, kind in self._kinds.items() if kind in _OF_JOINTS and kind not in off]
        return [*conf.sensors, *of_joints]

    def _is_converted(self, name: str) -> bool:
        """Whether a sensor is observed as our own envs observe it, and not raw."""
        if self._kinds.get(name) in ("JOINTPOS", "BALLQUAT"):
            return bool(self.sensor_conf.sensors_angle_components)
        return name in self._kinds


def _kind_of(model: mujoco.MjModel, sensor: str) -> str:
    return str(mujoco.mjtSensor(int(model.sensor(sensor).type[0])).name.removeprefix("mjSENS_"))


class Point(BaseAgent):
    """A puck that thrusts along its nose, and turns on the spot."""


class Car(BaseAgent):
    """Two driven wheels and a ball."""


class Racecar(BaseAgent):
    """A car that steers with its front wheels."""


class Ant(BaseAgent):
    """Four legs of two joints. It can fall."""


class Doggo(BaseAgent):
    """Four legs of three joints."""


AGENTS = {kind.__name__: kind for kind in (Point, Car, Racecar, Ant, Doggo)}
patches.watch(AGENTS.values())
