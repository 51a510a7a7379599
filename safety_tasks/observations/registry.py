"""Observation builders by name."""

import inspect
from collections.abc import Mapping

from safety_tasks._util import checks
from safety_tasks.observations.base import ObservationBuilder

_builders: dict[str, type[ObservationBuilder]] = {}


def register_observation(name: str, cls: type[ObservationBuilder]) -> None:
    """Make a builder available by name, to `gym.make` and to task files."""
    if not isinstance(name, str) or not name.strip():
        raise ValueError(f"the name of an observation builder must be text, got {checks.shown(name)}")
    if not (isinstance(cls, type) and issubclass(cls, ObservationBuilder)):
        raise TypeError(f"cls must be a subclass of ObservationBuilder, got {checks.shown(cls)}")
    if inspect.isabstract(cls):
        raise TypeError(f"{cls.__name__} must define {' and '.join(sorted(cls.__abstractmethods__))}")
    for taken, other in _builders.items():
        if checks.folded(taken) == checks.folded(name):
            raise ValueError(f"the observation name {name!r} is taken by {other.__name__}; choose another")
    _builders[name] = cls


def builder_name(builder: ObservationBuilder) -> str:
    for name, cls in _builders.items():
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
    name = checks.choice("observations type", block.get("type"), _builders)
    params = {} if block.get("params") is None else checks.mapping("observations params", block["params"])
    declared = inspect.signature(_builders[name]).parameters.values()
    if all(parameter.kind != parameter.VAR_KEYWORD for parameter in declared):
        params = checks.keywords(f"{name} parameter", params, [parameter.name for parameter in declared])
    return _builders[name](**params)
