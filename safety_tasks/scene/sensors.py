"""The robot's sensors as they are observed, which is not always as MuJoCo gives them."""

import math

import mujoco
import numpy as np

from safety_tasks._util import Array, helper, kernel
from safety_tasks.scene.robot_model import sensor_order

_COPY, _ANGLE, _ROTATION = range(3)
_HINGE = int(mujoco.mjtJoint.mjJNT_HINGE)


class Sensors:
    """The names and shapes of a robot's sensors, and the conversion of their readings."""

    def __init__(self, robot: mujoco.MjModel) -> None:
        self.count = int(robot.nsensor)
        self.raw_size = int(robot.nsensordata)
        """How many numbers MuJoCo gives."""
        self.size = 0
        """How many numbers are observed."""
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.slices: dict[str, slice] = {}
        steps = []  # Each is a conversion, its column in MuJoCo's readings, and its column in ours.
        for index in sensor_order(robot):
            conversion, columns, shape = _conversion(robot, index)
            steps += [(conversion, column, self.size + i) for i, column in enumerate(columns)]
            name = robot.sensor(index).name or f"sensor_{index}"
            self.shapes[name] = shape
            self.slices[name] = slice(self.size, self.size + math.prod(shape))
            self.size += math.prod(shape)
        self._steps = np.array(steps, np.int64)
        self._unchanged = steps == [(_COPY, column, column) for column in range(self.raw_size)]

    def observed(self, raw: Array) -> Array:
        """From MuJoCo's readings, (N, raw size), to (N, size). It may be `raw` itself."""
        if self._unchanged:
            return raw
        values = np.empty((len(raw), self.size))
        _convert(raw, self._steps, values)
        return values


def _conversion(robot: mujoco.MjModel, sensor: int) -> tuple[int, list[int], tuple[int, ...]]:
    """How a sensor is converted, the columns of MuJoCo's readings that this starts at, and the new shape."""
    kind = mujoco.mjtSensor(int(robot.sensor_type[sensor])).name
    first = int(robot.sensor_adr[sensor])
    if kind == "mjSENS_BALLQUAT":
        return _ROTATION, [first], (3, 3)
    if kind == "mjSENS_JOINTPOS" and robot.jnt_type[robot.sensor_objid[sensor]] == _HINGE:
        return _ANGLE, [first], (2,)
    if kind == "mjSENS_FRAMEPOS" and robot.sensor_refid[sensor] < 0:
        return _COPY, [first + 2], (1,)  # Only the height: the benchmark's robots never sense where they are.
    size = int(robot.sensor_dim[sensor])
    return _COPY, list(range(first, first + size)), (size,)


@helper
def write_rotation(quaternion: Array, matrix: Array) -> None:
    """The nine numbers of a unit quaternion's matrix, row by row."""
    w, x, y, z = quaternion[:4]
    entries = (
        1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y),
        2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x),
        2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y),
    )  # fmt: skip
    for i in range(9):
        matrix[i] = entries[i]


@kernel
def _convert(raw: Array, steps: Array, values: Array) -> None:
    for world in range(len(raw)):
        for step in range(len(steps)):
            how, source, target = steps[step]
            value = raw[world, source]
            if how == _ROTATION:
                write_rotation(raw[world, source:], values[world, target:])
            elif how == _ANGLE:
                values[world, target], values[world, target + 1] = math.sin(value), math.cos(value)
            else:
                values[world, target] = value
