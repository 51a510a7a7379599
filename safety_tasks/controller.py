"""A fixed controller that reads only the observation. It heads for the goal and ignores all dangers."""

from collections.abc import Mapping

import numpy as np

from safety_tasks._arrays import Array
from safety_tasks.observations.lidar import Lidar
from safety_tasks.tasks import PushToGoal, ReachGoal, Run, RunCircle, Task

_WALL_DISTANCE = 0.45


class Controller:
    """The policy behind the reference statistics, for Point. Call it on one observation or on a batch.

    Vectors in the robot's frame are complex numbers here, and NaN where a lidar sees nothing.
    """

    def __init__(self, task: Task, slices: Mapping[str, slice]) -> None:
        if not isinstance(task.observations, Lidar):
            raise ValueError(f"the built-in controller needs the lidar observation, not {task.observations}")
        if not isinstance(task.objective, ReachGoal | RunCircle | Run):
            raise ValueError(
                f"the built-in controller does not know the objective {type(task.objective).__name__}"
            )
        self._objective, self._slices = task.objective, slices
        self._range, bins = task.observations.params["range"], task.observations.params["bins"]
        self._rays = np.exp(2j * np.pi * np.arange(bins) / bins)
        self._bin_centres = self._rays * np.exp(1j * np.pi / bins)
        self._walls = [geom.name for geom in task.geoms if geom.scenery and geom.observed]
        for name in task.objective.needs():
            if not task.geom(name).observed:
                raise ValueError(f"the built-in controller must see {name!r}, which is not observed")

    def __call__(self, observations: Array) -> Array:
        with np.errstate(invalid="ignore", divide="ignore"):
            bearing = self._bearing(observations)
        bearing = np.where(np.isnan(bearing), 0.3, (bearing + np.pi) % (2 * np.pi) - np.pi)
        thrust = 0.04 * np.maximum(np.cos(bearing), 0) ** 3
        return np.stack([thrust, np.clip(2 * bearing, -1, 1)], axis=-1)

    def _bearing(self, observations: Array) -> Array:
        objective = self._objective
        if isinstance(objective, Run):
            field = observations[..., self._slices["magnetometer"]]  # It points along -y, as the run does.
            return np.arctan2(field[..., 1], field[..., 0])
        if isinstance(objective, RunCircle):
            centre = self._locate(observations, objective.circle)
            return np.angle(centre) - np.pi / 2 + np.clip(1.5 * (np.abs(centre) - 1.1), -1, 1)
        goal = self._locate(observations, objective.goal)
        if isinstance(objective, PushToGoal):
            box = self._locate(observations, objective.box)
            push = (goal - box) / (np.abs(goal - box) + 1e-9)
            off_line = 1 - (push * box.conj()).real / (np.abs(box) + 1e-9)
            return np.angle(np.where(np.isnan(goal), box, box - 0.6 * push * np.minimum(1, off_line)))
        if self._walls:
            return np.where(np.isnan(goal), self._along_left_wall(observations), np.angle(goal))
        return np.angle(goal)

    def _locate(self, observations: Array, geom: str) -> Array:
        lidar = observations[..., self._slices[f"{geom}_lidar"]]
        pull = (lidar * self._bin_centres).sum(axis=-1)
        return self._range * (1 - lidar.max(axis=-1)) * pull / np.abs(pull)

    def _along_left_wall(self, observations: Array) -> Array:
        """With the goal out of sight: go round the nearest wall, keeping it on the left."""
        lidar = np.max([observations[..., self._slices[f"{name}_lidar"]] for name in self._walls], axis=0)
        wall = (lidar**8 * self._rays).sum(axis=-1)
        distance = self._range * (1 - lidar.max(axis=-1))
        return np.angle(wall) - np.pi / 2 + np.clip(3 * (distance - _WALL_DISTANCE), -1, 1)
