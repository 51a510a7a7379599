"""A list of envs whose items are made when they are asked for."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import gymnasium as gym

from safety_tasks._util import checks


class EnvList(Sequence[gym.Env]):
    """An env for each world. It does what a `list` does, but for changing its length or sorting itself."""

    @abstractmethod
    def get(self, world: int) -> gym.Env:
        """The env of a world, which is made if need be."""

    @abstractmethod
    def put(self, envs: dict[int, gym.Env]) -> None:
        """Replace the envs of some worlds: all of these, or none if one does not fit."""

    def copy(self) -> list[gym.Env]:
        """A plain list of the same envs."""
        return list(self)

    def __getitem__(self, index: Any) -> Any:
        picked = range(len(self))[index]
        return [self.get(world) for world in picked] if isinstance(picked, range) else self.get(picked)

    def __setitem__(self, index: Any, value: Any) -> None:
        picked = range(len(self))[index]
        if not isinstance(picked, range):
            self.put({picked: value})
            return
        envs = checks.items("envs", value)
        if len(envs) != len(picked):
            raise ValueError(f"envs must have one for each of {len(picked)} worlds, got {len(envs)}")
        self.put(dict(zip(picked, envs, strict=True)))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, list | EnvList):
            return NotImplemented
        return len(self) == len(other) and list(self) == list(other)

    def __add__(self, other: Sequence[gym.Env]) -> list[gym.Env]:
        return [*self, *other]

    def __radd__(self, other: Sequence[gym.Env]) -> list[gym.Env]:
        return [*other, *self]
