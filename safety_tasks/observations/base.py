"""The base class of observation builders."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

if TYPE_CHECKING:
    from safety_tasks._util.arrays import Array
    from safety_tasks.observations.view import EnvView


class ObservationBuilder(ABC):
    """Turns a read-only view of a world into what each agent observes."""

    batched: ClassVar[bool] = False
    """Set it to take all worlds in one call: every array read or returned then has a first axis of worlds."""

    flat: ClassVar[bool] = True
    """Whether an env gives the encoding, rather than a `Dict` of the fields, unless it is told which."""

    def __init__(self, **params: Any) -> None:
        self.params = params

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # New code in a subclass of a batched builder was not necessarily written for batches.
        if "batched" not in vars(cls) and vars(cls).keys() & {"build", "encode"}:
            cls.batched = False

    @abstractmethod
    def build(self, env: EnvView) -> Mapping[str, Mapping[str, Any]]:
        """`{agent name: {field: array}}`, with the same fields at every call."""

    @abstractmethod
    def encode(self, obs: Mapping[str, Any], env: EnvView) -> Array:
        """One agent's fields as a flat array, of the same length at every call."""

    def bounds(self, field: str, env: EnvView) -> tuple[float, float]:
        """The lowest and highest value of a field, for the observation space."""
        return -math.inf, math.inf

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        own, others = getattr(self, "params", {}), getattr(other, "params", {})
        return own.keys() == others.keys() and all(
            np.array_equal(np.asarray(own[key], object), np.asarray(others[key], object)) for key in own
        )

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        params = getattr(self, "params", {})
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in params.items())})"
