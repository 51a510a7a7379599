"""A batch of worlds on one of Warp's devices, whose whole step is one captured graph.

The same lines serve a GPU and the CPU, where Warp records and replays graphs too.
"""

import contextlib
import threading
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import mujoco
import mujoco_warp as mjw
import numpy as np
import warp as wp

from safety_tasks._util import Array, checks
from safety_tasks.physics.warp.exchange import Exchange, Inputs, Outputs

_OVERFLOW = mjw.OverflowType
# These only say that the solver stopped early or diverged. Any other bit, known or not, is a full buffer.
_BUFFER_BITS = ~int(_OVERFLOW.ITERATIONS | _OVERFLOW.LS_ITERATIONS | _OVERFLOW.BADQACC)
_BITS_OF_BUFFER = {
    "contacts": _OVERFLOW.BROADPHASE | _OVERFLOW.NARROWPHASE | _OVERFLOW.CCD,
    "constraints": _OVERFLOW.NEFC | _OVERFLOW.NJMAX_NNZ,
    "sensor_matches": _OVERFLOW.CONTACT_MATCH,
}
_LARGEST_BUFFER = 2**16
_LARGEST_VALUE = float(mujoco.mjMAXVAL)
_ROBOT_BODY = 1

_lock = threading.RLock()  # Warp's current device, and a capture on the CPU, belong to the whole process.


class Buffers(NamedTuple):
    """The room that Warp has for each world. It sizes its other buffers from these."""

    contacts: int
    constraints: int
    sensor_matches: int

    @classmethod
    def for_model(cls, model: mujoco.MjModel) -> "Buffers":
        """A first guess: a box on the floor has four contacts of ten constraint rows each."""
        return cls(contacts=32 + 8 * model.ntree, constraints=64 * (2 + model.ntree), sensor_matches=32)

    def grown(self, overflow: int) -> "Buffers":
        """With twice the room where these `OverflowType` bits say that it ran out.

        Raises:
            RuntimeError: If a buffer that ran out cannot grow.
        """
        sizes = self._asdict()
        for name, bits in _BITS_OF_BUFFER.items():
            if overflow & bits and sizes[name] < _LARGEST_BUFFER:
                sizes[name] *= 2
                overflow &= ~int(bits)
        if overflow:
            raise RuntimeError(
                f"MuJoCo Warp ran out of a buffer that cannot grow ({_OVERFLOW(overflow).name}), so the step "
                "would lose contacts; simplify the shapes that collide, or use physics='fast'"
            )
        return Buffers(**sizes)


@contextlib.contextmanager
def _using(device: str) -> Iterator[None]:
    """Make a device Warp's current one, and keep Warp's greeting and its log of compilations off stdout."""
    with _lock, wp.ScopedLogLevel(max(wp.config.log_level, wp.LOG_WARNING)), wp.ScopedDevice(device):
        yield


def find_device(name: str | None) -> str:
    """The full name of a device, such as "cuda:0". None asks for the first GPU, or else the CPU."""
    with _using("cpu"):
        gpus = [gpu.alias for gpu in wp.get_cuda_devices()]
        if name is None and not gpus:
            advice = "device='cpu' silences this warning"
            warnings.warn(f"physics='warp' has no GPU, and is very slow on the CPU; {advice}", stacklevel=2)
        valid = [*gpus, "cuda", "cpu"] if gpus else ["cpu"]
        device = wp.get_device(valid[0] if name is None else checks.choice("device", str(name), valid))
        # MuJoCo Warp's graphs have loops, and allocate memory.
        if device.is_cuda and not (wp.is_conditional_graph_supported() and wp.is_mempool_enabled(device)):
            raise ValueError(f"device {device.alias!r} needs a driver for CUDA 12.4, and memory pools")
        return str(device.alias)


@wp.kernel(enable_backward=False)
def _apply_wrench(wrench: wp.array[wp.spatial_vector], xfrc_applied: wp.array2d[wp.spatial_vector]) -> None:
    world = wp.tid()
    xfrc_applied[world, _ROBOT_BODY] = wrench[world]


@wp.kernel(enable_backward=False)
def _follow_paths(
    waypoints: wp.array3d[wp.vec3], tick: int, mocaps: wp.array[int], mocap_pos: wp.array2d[wp.vec3]
) -> None:
    world, path = wp.tid()
    mocap_pos[world, mocaps[path]] = waypoints[world, tick, path]


@wp.kernel(enable_backward=False)
def _note_touches(sensordata: wp.array2d[float], columns: wp.array[int], touched: wp.array2d[bool]) -> None:
    world, sensor = wp.tid()
    if sensordata[world, columns[sensor]] > 0.0:
        touched[world, sensor] = True


@wp.kernel(enable_backward=False)
def _note_divergence(values: wp.array2d[float], overflow: wp.array[int], diverged: wp.array[bool]) -> None:
    world, column = wp.tid()
    value = values[world, column]
    out_of_bounds = not wp.isfinite(value) or wp.abs(value) > _LARGEST_VALUE
    # After an overflow, the lost contacts may be to blame.
    if out_of_bounds and (overflow[world] & _BUFFER_BITS) == 0:
        diverged[world] = True


class DeviceBatch:
    """Warp's model and data for `count` worlds, with buffers of fixed sizes."""

    def __init__(
        self, exchange: Exchange, count: int, physics_steps: int, buffers: Buffers, device: str
    ) -> None:
        """Copy the model to the device, and capture a step. Warp compiles the kernels that it has not cached.

        Raises:
            NotImplementedError: If the model has a feature that Warp lacks. For some it is a ValueError.
        """
        self._device = device
        model = exchange.model
        with _using(device):
            self._model = mjw.put_model(model)
            # Warp raises it to 1e-6, at which the solver neglects a vase beside a robot of some weight.
            self._model.opt.tolerance.fill_(model.opt.tolerance)
            self._model.opt.warn_overflow = False  # It would print.
            self._model.opt.contact_sensor_maxmatch = buffers.sensor_matches
            self._data = mjw.make_data(model, count, nconmax=buffers.contacts, njmax=buffers.constraints)
            self._on_path = wp.array(exchange.on_path, dtype=int)
            self._contact_sensors = wp.array(exchange.contact_sensors, dtype=int)
            self._wrench = wp.zeros(count, wp.spatial_vector)
            self._waypoints = wp.zeros((count, physics_steps + 1, len(self._on_path)), wp.vec3)
            self._touched = wp.zeros((count, len(self._contact_sensors)), bool)
            self._diverged = wp.zeros(count, bool)
            with wp.ScopedCapture() as capture:
                self._launch_step(physics_steps)
            self._graph = capture.graph

    def step(self, inputs: Inputs) -> Outputs:
        """Copy the inputs to the device, replay the graph, and copy the results back."""
        data = self._data
        own = {"wrench": self._wrench, "waypoints": self._waypoints}
        with _using(self._device):
            if self._diverged.numpy().any():
                mjw.reset_data(self._model, data)  # The last step left NaN in its work arrays.
            for name, values in inputs._asdict().items():
                if values.size:
                    target = own[name] if name in own else getattr(data, name)
                    target.assign(_single_precision(values))
            wp.capture_launch(self._graph)
            return Outputs(
                qpos=data.qpos.numpy(),
                qvel=data.qvel.numpy(),
                qacc=data.qacc.numpy(),
                act=data.act.numpy(),
                sensordata=data.sensordata.numpy(),
                touched=self._touched.numpy(),
                diverged=self._diverged.numpy(),
                overflow=data.overflow.numpy() & _BUFFER_BITS,
            )

    def _launch_step(self, physics_steps: int) -> None:
        """What the graph records. Nothing here may read from the device, or write to it from the host."""
        data = self._data
        for flags in (data.overflow, self._touched, self._diverged):
            flags.zero_()
        wp.launch(_apply_wrench, data.nworld, [self._wrench, data.xfrc_applied])
        self._launch_checks(data.qpos, data.qvel)
        for tick in range(physics_steps):
            self._launch_paths(tick)
            mjw.step(self._model, data)
            self._launch_checks(data.qpos, data.qvel, data.qacc)
            if tick > 0:  # The first contacts are those of the step before.
                self._launch_touches()
        self._launch_paths(physics_steps)
        mjw.forward(self._model, data)
        self._launch_checks(data.qacc, data.sensordata)
        self._launch_touches()

    def _launch_paths(self, tick: int) -> None:
        arguments = [self._waypoints, tick, self._on_path, self._data.mocap_pos]
        wp.launch(_follow_paths, (self._data.nworld, len(self._on_path)), arguments)

    def _launch_touches(self) -> None:
        arguments = [self._data.sensordata, self._contact_sensors, self._touched]
        wp.launch(_note_touches, self._touched.shape, arguments)

    def _launch_checks(self, *arrays: wp.array) -> None:
        for values in arrays:
            wp.launch(_note_divergence, values.shape, [values, self._data.overflow, self._diverged])


def _single_precision(values: Array) -> Array:
    with np.errstate(over="ignore"):  # An infinity is then reported as a divergence.
        return np.ascontiguousarray(values, np.float32)
