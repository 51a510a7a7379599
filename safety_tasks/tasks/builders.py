"""The base class of observation builders, and the names by which a task chooses one."""

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from safety_tasks._util import Array, checks

if TYPE_CHECKING:
    from safety_tasks.observations.view import EnvView


class ObservationBuilder(ABC):
    """Turns a read-only view of a world into what each agent observes.

    Subclass it and write `build` and `encode`. Builders of one class are equal if their `params` are.
    """

    batched: ClassVar[bool] = False
    """Set it to take all worlds in one call: every array read or returned then has a first axis of worlds."""

    flat: ClassVar[bool] = True
    """Whether an env gives the encoding, rather than a `Dict` of the fields, unless it is told which."""

    def __init__(self, **params: Any) -> None:
        """Keep the builder's parameters as `self.params`.

        Args:
            **params: Its settings. A task file can hold numbers, text, and lists and dicts of them.
        """
        self.params = params

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # New code in a subclass of a batched builder was not necessarily written for batches.
        if "batched" not in vars(cls) and vars(cls).keys() & {"build", "encode"}:
            cls.batched = False

    @abstractmethod
    def build(self, env: "EnvView") -> Mapping[str, Mapping[str, Any]]:
        """Observe the world.

        Args:
            env: The world, read-only; all N worlds if the builder is `batched`.

        Returns:
            `{agent name: {field: array}}`, with the same fields and shapes at every call.
        """

    @abstractmethod
    def encode(self, obs: Mapping[str, Any], env: "EnvView") -> Array:
        """Flatten one agent's observation.

        Args:
            obs: That agent's fields, from `build`.
            env: The view that `build` was given.

        Returns:
            An array of shape (size,), or (N, size) if the builder is `batched`, with one size at every call.
        """

    def bounds(self, field: str, env: "EnvView") -> tuple[float, float]:
        """The range of a field, for the observation space.

        Args:
            field: A key of what `build` gives for an agent.
            env: The world, read-only.

        Returns:
            The lowest and the highest value. By default they are infinite.
        """
        return -math.inf, math.inf

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        own, others = getattr(self, "params", {}), getattr(other, "params", {})
        return own.keys() == others.keys() and all(_alike(own[key], others[key]) for key in own)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        params = getattr(self, "params", {})
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in params.items())})"


def _alike(one: object, other: object) -> bool:
    """Equality that also works for arrays, and takes a list to equal a tuple."""
    return np.array_equal(np.asarray(one, object), np.asarray(other, object))


BUILDERS: dict[str, type[ObservationBuilder]] = {}
"""The registered builders, by name."""


def register_observation(name: str, cls: type[ObservationBuilder]) -> None:
    """Make a builder available by name, to `gym.make` and to task files.

    Args:
        name: What `observations=` will call it. Letter case and separators do not matter.
        cls: A subclass of `ObservationBuilder` that defines `build` and `encode`.

    Raises:
        TypeError: `cls` is no such class.
        ValueError: The name is blank or taken.
    """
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
    """The name under which the builder's class is registered. Raises ValueError if it has none."""
    for name, cls in BUILDERS.items():
        if cls is type(builder):
            return name
    kind = type(builder).__name__
    raise ValueError(f"{kind} has no name for files to use: call register_observation first")


def find_builder(choice: object) -> ObservationBuilder:
    """A builder from its name, from `{"type": name, "params": {...}}`, or itself."""
    if isinstance(choice, ObservationBuilder):
        return choice
    if isinstance(choice, str):
        choice = {"type": choice}
    if not isinstance(choice, Mapping):
        forms = "a name, {'type': name, 'params': {...}} or an ObservationBuilder instance"
        raise TypeError(f"observations must be {forms}, got {checks.shown(choice)}")
    block = checks.keywords("observations key", choice, ["type", "params"])
    name = checks.choice("observations type", block.get("type"), BUILDERS)
    params = {} if block.get("params") is None else checks.mapping("observations params", block["params"])
    declared = inspect.signature(BUILDERS[name]).parameters.values()
    if all(parameter.kind != parameter.VAR_KEYWORD for parameter in declared):
        params = checks.keywords(f"{name} parameter", params, [parameter.name for parameter in declared])
    return BUILDERS[name](**params)
