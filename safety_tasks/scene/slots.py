"""The numbering of a task's objects, which indexes the arrays of a world."""

from collections.abc import Iterable

import numpy as np

from safety_tasks._util import Array, checks
from safety_tasks.geoms import Geom
from safety_tasks.scene import mjcf
from safety_tasks.tasks import Task

ROBOT = 0
"""The robot's slot."""


class Slots:
    """Every object has a slot: the robot the first, then each geom's instances in the task's order."""

    def __init__(self, task: Task, robot_body: str) -> None:
        self.geoms = {geom.name: geom for geom in task.geoms}
        self.ranges: dict[str, slice] = {}
        """The slots of each geom, by its name."""
        self.body_names = [robot_body]
        """Of each slot's root body in MuJoCo."""
        for geom in task.geoms:
            self.ranges[geom.name] = slice(len(self), len(self) + geom.num)
            self.body_names += [mjcf.body_name(geom, index) for index in range(geom.num)]
        self.fixed_poses: Array = np.full((len(self), 3), np.nan)
        """x, y and yaw of each slot, with NaN for what the layout draws."""
        for geom in task.geoms:
            poses = checks.poses(f"the result of {type(geom).__name__}.fixed_poses", geom.fixed_poses())
            write_poses(self.fixed_poses[self[geom.name]], poses)
        self.scenery = self.mask(geom for geom in task.geoms if geom.scenery)
        """Which slots are scenery, (slots,)."""
        self.placed_by_extension = self.mask(geom for geom in task.geoms if geom.placed_by_extension)
        self.driven = self.mask(geom for geom in task.geoms if mjcf.is_driven(geom))
        """The slots that a `path` or a `move` hook drives."""

    def __len__(self) -> int:
        return len(self.body_names)

    def __getitem__(self, geom_name: str) -> slice:
        return self.ranges[geom_name]

    def mask(self, geoms: Iterable[Geom]) -> Array:
        """Which slots these geoms fill, (slots,)."""
        mask = np.zeros(len(self), bool)
        for geom in geoms:
            mask[self[geom.name]] = True
        return mask

    def spread(self, of_robot: float, of_geoms: Iterable[float]) -> Array:
        """A value for each slot, from the robot's and one for each geom, (slots,)."""
        return np.repeat([of_robot, *of_geoms], [1, *(geom.num for geom in self.geoms.values())])

    def geom(self, geom: Geom | str) -> Geom:
        """The task's geom of that name, or with that geom's name."""
        name = geom if isinstance(geom, str) else geom.name
        if name not in self.geoms:
            raise ValueError(checks.unknown("geom", name, self.geoms))
        return self.geoms[name]

    def geom_at(self, slot: int) -> Geom:
        """The geom that a slot, other than the robot's, is an instance of."""
        return next(geom for name, geom in self.geoms.items() if slot < self[name].stop)


def write_poses(rows: Array, poses: Iterable[tuple[float, ...]]) -> None:
    """Write poses, with or without a yaw, into the first rows of a table of x, y and yaw."""
    for row, pose in zip(rows, poses, strict=False):
        row[: len(pose)] = pose
