"""Keeping up to date those of a robot's sensors that read the scene beyond what it touches."""

from abc import abstractmethod
from typing import TYPE_CHECKING

import mujoco
import numpy as np

from safety_tasks._util import Array
from safety_tasks.physics import Bodies
from safety_tasks.simulation.extension import Extension
from safety_tasks.simulation.step import Step
from safety_tasks.simulation.worlds import Worlds

if TYPE_CHECKING:
    from safety_tasks.simulation import Simulation

_DISTANCE_ONLY = 1 << int(mujoco.mjtRayDataField.mjRAYDATA_DIST)


class StopsRays(Extension):
    """An extension with walls that are not in MuJoCo's model."""

    @abstractmethod
    def ray_lengths(self, worlds: Worlds, origins: Array, directions: Array) -> Array:
        """The metres to the first wall along rays of shape (N, rays, 3), or infinity, (N, rays)."""


class SceneSensors(Extension):
    """Reads the sensors again once goals and markers have moved, and shows rangefinders a map's walls."""

    def __init__(self, simulation: "Simulation") -> None:
        super().__init__(simulation)
        self._robot = robot = simulation.scene.robot_model.model
        self._rangefinders = np.flatnonzero(robot.sensor_type == int(mujoco.mjtSensor.mjSENS_RANGEFINDER))
        self._data = mujoco.MjData(robot)

    def after_reset(self, worlds: Worlds) -> None:
        self._read_again(worlds, np.arange(len(worlds)))

    def after_physics(self, step: Step) -> None:
        if self.simulation.scene.slots.placed_by_extension.any():
            self._read_again(step.worlds, np.flatnonzero(step.live))

    def after_step(self, step: Step) -> None:
        if step.outcome.goal_met.any():
            self._read_again(step.worlds, np.flatnonzero(step.outcome.goal_met))

    def _read_again(self, worlds: Worlds, ids: Array) -> None:
        copy = Bodies(*(array.copy() for array in worlds.bodies))  # A refresh would forget what was touched.
        self.simulation.engine.refresh(copy, ids)
        walls = self.simulation.find_extension(StopsRays)
        if walls and len(self._rangefinders):
            self._stop_rays(copy.sensors, walls.ray_lengths(worlds, *self._rays(copy)))
        worlds.bodies.sensors[ids] = copy.sensors[ids]

    def _rays(self, bodies: Bodies) -> tuple[Array, Array]:
        """The rangefinders' origins and directions, each (N, rangefinders, 3)."""
        sites = self._robot.sensor_objid[self._rangefinders]
        origins, directions = np.empty((2, len(bodies.qpos), len(sites), 3))
        for world, qpos in enumerate(bodies.qpos):
            self._data.qpos = qpos[: self._robot.nq]
            mujoco.mj_kinematics(self._robot, self._data)
            origins[world] = self._data.site_xpos[sites]
            directions[world] = self._data.site_xmat[sites, 2::3]
        return origins, directions

    def _stop_rays(self, sensors: Array, lengths: Array) -> None:
        columns = self._robot.sensor_adr[self._rangefinders]
        cutoffs = self._robot.sensor_cutoff[self._rangefinders]
        readings = sensors[:, columns]
        nearer = lengths < np.where(readings < 0, np.inf, readings)
        lengths = np.minimum(lengths, np.where(cutoffs > 0, cutoffs, np.inf))
        sensors[:, columns] = np.where(nearer, lengths, readings)


def check_rangefinders(robot: mujoco.MjModel) -> None:
    """Raise ValueError unless `StopsRays` can serve all of a robot's rangefinders."""
    for sensor in np.flatnonzero(robot.sensor_type == int(mujoco.mjtSensor.mjSENS_RANGEFINDER)).tolist():
        on_site = robot.sensor_objtype[sensor] == int(mujoco.mjtObj.mjOBJ_SITE)
        if not on_site or robot.sensor_intprm[sensor, 0] != _DISTANCE_ONLY:
            name = robot.sensor(sensor).name or sensor
            raise ValueError(f'on a map, the rangefinder {name!r} must have a site, and only data="dist"')
