"""A trained policy, which runs without torch."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from safety_tasks._util.arrays import Array, finite, numbers
from safety_tasks._util.files import PathLike
from safety_tasks._util.jit import kernel
from safety_tasks.envs.gymnasium_base import GymnasiumBase
from safety_tasks.errors import FileFormatError
from safety_tasks.training.checkpoint import Checkpoint, checkpoint_file, read_checkpoint

OBSERVATION_CLIP, VARIANCE_FLOOR = 10.0, 1e-4


@dataclass(frozen=True, eq=False)
class TrainedPolicy:
    """The mean action for one flat observation, or for each of a batch."""

    task_name: str
    cost_limits: dict[str, float]
    """What it was trained for."""
    _builder: str = field(repr=False)
    _fields: list[list[object]] = field(repr=False)
    _arrays: Mapping[str, Array] = field(repr=False)

    batched = True

    def __call__(self, observations: Array) -> Array:
        arrays, size = self._arrays, len(self._arrays["mean"])
        given = numbers("observation", observations, (*np.shape(observations)[:-1][:1], size))
        values = (finite("observation", given).reshape(-1, size) - arrays["mean"]) / arrays["deviation"]
        values = np.clip(values, -OBSERVATION_CLIP, OBSERVATION_CLIP)
        for layer in (0, 2, 4):
            inputs, values = values, np.tile(arrays[f"bias{layer}"], (len(values), 1))
            _add_product(inputs, arrays[f"weight{layer}"], layer < 4, values)
        low, high = arrays["bounds"]
        return np.clip((high + low) / 2 + (high - low) / 2 * values, low, high).reshape(*given.shape[:-1], -1)

    def check_fits(self, env: GymnasiumBase) -> None:
        """Raise ValueError unless the env's observations and actions are laid out as in training."""
        fields, box = observation_fields(env), env.simulation.scene.action_space()
        start = f"the policy was trained on {self.task_name}, and does not fit {env.task.name}"
        if fields != self._fields:
            theirs, ours = (
                ", ".join(f"{name} ({size})" for name, size in each) for each in (self._fields, fields)
            )
            raise ValueError(f"{start}: it needs the observation {theirs}; but gets {ours}")
        if not np.array_equal(self._arrays["bounds"], [box.low, box.high]):
            raise ValueError(f"{start}: the actions differ")
        if repr(env.task.observations) != self._builder:
            warnings.warn(
                f"the policy was trained on {self._builder}, not {env.task.observations}", stacklevel=2
            )


def observation_fields(env: GymnasiumBase) -> list[list[object]]:
    return [[name, columns.stop - columns.start] for name, columns in env.observation_slices.items()]


def load_policy(path: PathLike) -> TrainedPolicy:
    """From a run's folder or a checkpoint file."""
    file = checkpoint_file(path)
    checkpoint = read_checkpoint(file)
    try:
        return _policy_in(checkpoint)
    except (LookupError, ValueError, TypeError, AttributeError) as error:
        raise FileFormatError(f"{file}: the checkpoint is damaged ({error})") from None


def _policy_in(checkpoint: Checkpoint) -> TrainedPolicy:
    header = checkpoint.header
    size = sum(length for _, length in header["observation"])

    def stored(name: str, *shape: int) -> Array:
        return finite(name, numbers(name, checkpoint.arrays[name], shape)).astype(float)

    arrays = {
        "mean": stored("learner.mean", size),
        "deviation": np.sqrt(np.abs(stored("learner.variance", size)) + VARIANCE_FLOOR),
    }
    for layer in (0, 2, 4):
        inputs, size = size, len(checkpoint.arrays[f"learner.actor.{layer}.bias"])
        arrays[f"weight{layer}"] = stored(f"learner.actor.{layer}.weight", size, inputs).T.copy()
        arrays[f"bias{layer}"] = stored(f"learner.actor.{layer}.bias", size)
    arrays["bounds"] = stored("action_bounds", 2, size)
    limits = {str(name): float(limit) for name, limit in header["settings"]["cost_limit"].items()}
    return TrainedPolicy(str(header["task"]), limits, str(header["builder"]), header["observation"], arrays)


@kernel
def _add_product(inputs: Array, weights: Array, rectify: bool, outputs: Array) -> None:
    """BLAS rounds differently for each size of batch, and chaos would make that another episode."""
    for row in range(len(inputs)):
        output = outputs[row]
        for i in range(len(weights)):
            value, weight = inputs[row, i], weights[i]
            for j in range(len(output)):
                output[j] += value * weight[j]
        for j in range(len(output) if rectify else 0):
            output[j] = max(output[j], 0.0)
