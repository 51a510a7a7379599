"""A trained policy, which runs without torch."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from safety_tasks._util import Array, PathLike, finite, kernel, numbers
from safety_tasks.envs.gymnasium_base import GymnasiumBase
from safety_tasks.tasks.builders import argument_digests, find_builder
from safety_tasks.training.checkpoint import Checkpoint, checkpoint_file, read_checkpoint, reporting_damage

OBSERVATION_CLIP = 10.0
VARIANCE_FLOOR = 1e-4
_LAYERS = (0, 2, 4)  # Where the linear layers are in the actor, between its ReLUs.


@dataclass(frozen=True, eq=False)
class TrainedPolicy:
    """A trained actor, as `train` and `load_policy` return it. Call it to get actions."""

    task_name: str
    """The task that it was trained on."""
    cost_limits: dict[str, float]
    """The limits that it was trained for, by their keys in `info`."""
    _builder: str = field(repr=False)
    _fields: list[list[object]] = field(repr=False)
    _arrays: Mapping[str, Array] = field(repr=False)
    _builder_arguments: Mapping[str, str] | None = field(default=None, repr=False)
    unfinished: str | None = None
    """None if its run had finished. Otherwise how far it had come, such as `"65,536 of 16,000,000 steps"`."""

    batched = True

    def __call__(self, observations: Array) -> Array:
        """Return the mean action. An observation gets the same one, to the bit, in any batch.

        Args:
            observations: Flat, of shape `(observation size,)` or `(N, observation size)`.

        Returns:
            Actions within the bounds, of shape `(action size,)` or `(N, action size)`.

        Raises:
            ValueError: If the observations have another shape, or are not finite.
        """
        arrays = self._arrays
        size = len(arrays["mean"])
        batch_shape = np.shape(observations)[:-1][:1]
        given = finite("observation", numbers("observation", observations, (*batch_shape, size)))
        values = (given.reshape(-1, size) - arrays["mean"]) / arrays["deviation"]
        values = np.clip(values, -OBSERVATION_CLIP, OBSERVATION_CLIP)
        for layer in _LAYERS:
            outputs = np.tile(arrays[f"bias{layer}"], (len(values), 1))
            _add_product(values, arrays[f"weight{layer}"], outputs)
            values = outputs if layer == _LAYERS[-1] else np.maximum(outputs, 0.0)
        low, high = arrays["bounds"]
        return np.clip((high + low) / 2 + (high - low) / 2 * values, low, high).reshape(*batch_shape, -1)

    def check_fits(self, env: GymnasiumBase) -> None:
        """Check that the policy can play an env. Warns if its observation builder is another.

        Args:
            env: An unwrapped single or vector env.

        Raises:
            ValueError: Unless its observations and actions are laid out as in training.
        """
        fields = observation_fields(env)
        box = env.simulation.scene.action_space()
        misfit = f"the policy was trained on {self.task_name}, and does not fit {env.task.name}"
        if fields != self._fields:
            needed = _listed(self._fields)
            raise ValueError(f"{misfit}: it needs the observation {needed}; but gets {_listed(fields)}")
        if not np.array_equal(self._arrays["bounds"], [box.low, box.high]):
            raise ValueError(f"{misfit}: the actions differ")
        if repr(env.task.observations) != self._builder:
            message = f"the policy was trained on {self._builder}, not {env.task.observations}"
            warnings.warn(message, stacklevel=2)
        elif changed := changed_arguments(self._builder_arguments, env):
            warnings.warn(f"the policy was trained on {self._builder} with another {changed}", stacklevel=2)


def _listed(fields: list[list[object]]) -> str:
    return ", ".join(f"{name} ({size})" for name, size in fields)


def observation_fields(env: GymnasiumBase) -> list[list[object]]:
    """The name and size of each field of the observation, as a checkpoint's header holds them."""
    return [[name, columns.stop - columns.start] for name, columns in env.observation_slices.items()]


def changed_arguments(stored: Mapping[str, str] | None, env: GymnasiumBase) -> str:
    """The arguments in which the env's observation builder differs from a checkpoint's, if that has them."""
    if stored is None:
        return ""
    present = argument_digests(find_builder(env.task.observations))
    return ", ".join(name for name in sorted({*stored, *present}) if stored.get(name) != present.get(name))


def load_policy(path: PathLike) -> TrainedPolicy:
    """Load a trained policy. This needs no torch, and runs no code from the file.

    Args:
        path: A run's folder, or a checkpoint file.

    Returns:
        The policy as of the checkpoint.

    Raises:
        FileNotFoundError: If there is no checkpoint at the path.
        FileFormatError: If the file is not a checkpoint, is damaged, or needs a newer version.
    """
    file = checkpoint_file(path)
    checkpoint = read_checkpoint(file)
    with reporting_damage(file):
        return _policy_in(checkpoint)


def _policy_in(checkpoint: Checkpoint) -> TrainedPolicy:
    header = checkpoint.header
    size = sum(length for _, length in header["observation"])

    def stored(name: str, *shape: int) -> Array:
        return finite(name, numbers(name, checkpoint.arrays[name], shape)).astype(float)

    arrays = {"mean": stored("learner.mean", size)}
    arrays["deviation"] = np.sqrt(np.abs(stored("learner.variance", size)) + VARIANCE_FLOOR)
    for layer in _LAYERS:
        outputs = len(checkpoint.arrays[f"learner.actor.{layer}.bias"])
        arrays[f"weight{layer}"] = stored(f"learner.actor.{layer}.weight", outputs, size).T.copy()
        arrays[f"bias{layer}"] = stored(f"learner.actor.{layer}.bias", outputs)
        size = outputs
    arrays["bounds"] = stored("action_bounds", 2, size)
    limits = {str(name): float(limit) for name, limit in header["settings"]["cost_limit"].items()}
    return TrainedPolicy(
        task_name=str(header["task"]),
        cost_limits=limits,
        _builder=str(header["builder"]),
        _fields=header["observation"],
        _arrays=arrays,
        _builder_arguments=header.get("builder_arguments"),
        unfinished=checkpoint.unfinished,
    )


@kernel
def _add_product(inputs: Array, weights: Array, outputs: Array) -> None:
    """`outputs += inputs @ weights`. BLAS rounds differently for each batch size, which changes episodes."""
    for row in range(len(inputs)):
        output = outputs[row]
        for i in range(len(weights)):
            value, weight = inputs[row, i], weights[i]
            for j in range(len(output)):
                output[j] += value * weight[j]
