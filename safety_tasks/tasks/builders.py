"""The base class of observation builders, and the names by which a task chooses one."""

from __future__ import annotations

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from safety_tasks._util import checks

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


BUILDERS: dict[str, type[ObservationBuilder]] = {}


def register_observation(name: str, cls: type[ObservationBuilder]) -> None:
    """Make a builder available by name, to `gym.make` and to task files."""
    if not isinstance(name, str) or not name.strip():
        raise ValueError(f"the name of an observation builder must be text, got {checks.shown(name)}")
    if not (isinstance(cls, type) and issubclass(cls, ObservationBuilder)):
        raise TypeError(f"cls must be a subclass of ObservationBuilder, got {checks.shown(cls)}")
    if inspect.isabstract(cls):
        raise TypeError(f"{cls.__name__} must define {' and '.join(sorted(cls.__abstractmethods__))}")
    for taken, other in BUILDERS.items():
        if checks.folded(taken) == checks.folded(name):
            raise ValueError(f"the observation name {name!r} is taken by {other.__name__}; choose another")
    BUILDERS[name] = cls


def builder_name(builder: ObservationBuilder) -> str:
    for name, cls in BUILDERS.items():
        if cls is type(builder):
            return name
    raise ValueError(
        f"{type(builder).__name__} has no name for files to use: call register_observation first"
    )


def find_builder(choice: object) -> ObservationBuilder:
    """A builder from its name, from `{"type": name, "params": {...}}`, or itself."""
    if isinstance(choice, ObservationBuilder):
        return choice
    if isinstance(choice, str):
        choice = {"type": choice}
    if not isinstance(choice, Mapping):
        raise TypeError(
            "observations must be a name, {'type': name, 'params': {...}} or an ObservationBuilder instance, "
            f"got {checks.shown(choice)}"
        )
    block = checks.keywords("observations key", choice, ["type", "params"])
    name = checks.choice("observations type", block.get("type"), BUILDERS)
    params = {} if block.get("params") is None else checks.mapping("observations params", block["params"])
    declared = inspect.signature(BUILDERS[name]).parameters.values()
    if all(parameter.kind != parameter.VAR_KEYWORD for parameter in declared):
        params = checks.keywords(f"{name} parameter", params, [parameter.name for parameter in declared])
    return BUILDERS[name](**params)
