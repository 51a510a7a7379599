"""Gymnasium specs whose JSON makes the same env again.

Gymnasium writes a dataclass without its class, and cannot write a path or an array at all. Here the keywords
of `make` are written as a task file has them, and `make` takes them in that form too.
"""

import dataclasses
import enum
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

from safety_tasks.geoms import Geom
from safety_tasks.maps.factory import ObstacleFactory
from safety_tasks.maps.kinds import kind_name
from safety_tasks.robots import Robot
from safety_tasks.tasks import Objective, Task, files
from safety_tasks.tasks.builders import ObservationBuilder, find_builder, names_a_file
from safety_tasks.tasks.distributions import Distribution, distribution_as_data
from safety_tasks.tasks.plain import alike, plain

_ARGUMENTS = [field.name for field in dataclasses.fields(EnvSpec) if field.init]


class TaskSpec(EnvSpec):
    """An `EnvSpec` that can write tasks, geoms, objectives, robots, maps and builders as JSON."""

    @classmethod
    def like(cls, spec: EnvSpec) -> "TaskSpec":
        """A spec with the same fields."""
        return cls(**{name: getattr(spec, name) for name in _ARGUMENTS})

    def to_json(self) -> str:
        """The spec as text for `EnvSpec.from_json`. Raises ValueError for a value that JSON cannot hold."""
        fields = {name: getattr(self, name) for name in _ARGUMENTS}
        fields["kwargs"] = {key: _written(key, value) for key, value in self.kwargs.items()}
        fields["max_episode_steps"] = _written("max_episode_steps", self.max_episode_steps)
        fields["additional_wrappers"] = tuple(
            dataclasses.replace(wrapper, kwargs=_written(f"an argument of {wrapper.name}", wrapper.kwargs))
            for wrapper in self.additional_wrappers
        )
        return EnvSpec(**fields).to_json()

    def __eq__(self, other: object) -> bool:
        """A dataclass would equal only its own class, and so not the spec that `from_json` gives."""
        return alike(vars(self), vars(other)) if isinstance(other, EnvSpec) else NotImplemented


def _written(key: str, value: Any) -> Any:
    """A keyword's value, or a part of it, as plain data that `make` takes in its place."""
    if isinstance(value, Task | Geom | Objective | Robot):
        return files.as_data(value)
    if isinstance(value, ObservationBuilder) or (key == "observations" and value is not None):
        is_name = isinstance(value, str) and not names_a_file(value)
        return value if is_name else files.as_data(find_builder(value))
    if isinstance(value, Distribution):
        return distribution_as_data(value)
    if key == "dtype" and value is not None:
        return np.dtype(value).name
    if isinstance(value, ObstacleFactory):
        return value.key
    if isinstance(value, os.PathLike):
        return os.path.abspath(os.path.expanduser(value))
    if isinstance(value, enum.Enum):
        return _written(key, value.value)
    if isinstance(value, str):
        return str(value)
    if isinstance(value, np.ndarray | np.generic):
        return _written(key, value.tolist())
    if isinstance(value, list | tuple | range):
        return [_written(key, item) for item in value]
    if isinstance(value, Mapping):
        return {_written_key(key, name): _written(key, item) for name, item in value.items()}
    return plain(key, value)


def _written_key(key: str, name: object) -> object:
    """JSON's keys are text, but a table of weights may go by kinds, or by their feature bits."""
    if key == "random_map_context" and not isinstance(name, str):
        return kind_name(name, key)
    return name
