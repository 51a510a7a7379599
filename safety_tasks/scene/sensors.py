"""The robot's sensors as they are observed, which is not always as MuJoCo gives them."""

import math

import mujoco
import numpy as np

from safety_tasks._util.arrays import Array
from safety_tasks._util.jit import helper, kernel
from safety_tasks.scene.robot_model import sensor_order

_COPY, _ANGLE, _ROTATION = range(3)


class Sensors:
    def __init__(self, robot: mujoco.MjModel) -> None:
        self.raw_size, self.count = int(robot.nsensordata), int(robot.nsensor)
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.slices: dict[str, slice] = {}
        self.size, steps = 0, []
        for index in sensor_order(robot):
            sensor = robot.sensor(index)
            kind, at = mujoco.mjtSensor(int(sensor.type[0])).name, int(sensor.adr[0])
            shape: tuple[int, ...]
            if kind == "mjSENS_BALLQUAT":
                shape, own = (3, 3), [(_ROTATION, at, self.size)]
            elif kind == "mjSENS_JOINTPOS" and int(robot.jnt_type[sensor.objid[0]]) == int(
                mujoco.mjtJoint.mjJNT_HINGE
            ):
                shape, own = (2,), [(_ANGLE, at, self.size)]
            else:
                # Of a position only the height: the benchmark's robots never sense where they are.
                columns = [2] if kind == "mjSENS_FRAMEPOS" and sensor.refid[0] < 0 else range(sensor.dim[0])
                shape, own = (
                    (len(columns),),
                    [(_COPY, at + column, self.size + i) for i, column in enumerate(columns)],
                )
            name, start, self.size = sensor.name or f"sensor_{index}", self.size, self.size + math.prod(shape)
            self.shapes[name], self.slices[name] = shape, slice(start, self.size)
            steps += own
        self._steps = np.array(steps, np.int64)
        self._unchanged = steps == [(_COPY, column, column) for column in range(self.raw_size)]

    def observed(self, raw: Array) -> Array:
        """From MuJoCo's readings, (N, raw size), to (N, size). It may be `raw` itself."""
        if self._unchanged:
            return raw
        values = np.empty((len(raw), self.size))
        _convert(raw, self._steps, values)
        return values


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
