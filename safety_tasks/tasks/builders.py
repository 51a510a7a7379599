"""The base class of observation builders, and the names by which a task chooses one."""

import contextlib
import hashlib
import inspect
import json
import math
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Set
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from safety_tasks._util import Array, checks
from safety_tasks._util.documents import SUFFIXES, read_document
from safety_tasks.errors import FileFormatError
from safety_tasks.tasks.plain import alike, copied, is_data, plain, with_arrays

if TYPE_CHECKING:
    from safety_tasks.observations.view import EnvView

_GIVEN = "_given_arguments"
_WORKING = "_working_state"
_ABSENT = object()


class ObservationBuilder(ABC):
    """Turns a read-only view of a world into what each agent observes.

    Subclass it and write `build` and `encode`. Builders of one class are equal if their `params` are, and the
    arguments that their own `__init__` keeps to itself.
    """

    batched: ClassVar[bool] = False
    """Set it to take all worlds in one call: every array read or returned then has a first axis of worlds."""

    flat: ClassVar[bool] = True
    """Whether an env gives the encoding, rather than a `Dict` of the fields, unless it is told which."""

    def __new__(cls, /, *arguments: Any, **params: Any) -> Self:
        """Note the arguments, since a subclass need not pass its own on as `params`."""
        builder = super().__new__(cls)
        vars(builder)[_GIVEN] = _by_name(cls, arguments, params)
        return builder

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
        working = _working_state(self) | _working_state(other)
        return alike(_settings(self, working), _settings(other, working))

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        params = getattr(self, "params", {})
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in params.items())})"


class _NotData(NamedTuple):
    """Stands for an argument such as a function. Keeping that itself could stop a builder being pickled."""

    text: str

    def __repr__(self) -> str:
        return self.text


def _parameters(cls: type[ObservationBuilder]) -> dict[str, inspect.Parameter]:
    """Those of the class's `__init__`, after `self`."""
    return dict(list(inspect.signature(cls.__init__).parameters.items())[1:])


def _by_name(cls: type[ObservationBuilder], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """The arguments of a call by their names, without those that are at their defaults."""
    parameters = _parameters(cls)
    given = dict(zip(parameters, arguments, strict=False)) | keywords
    return {name: _noted(value) for name, value in given.items() if not _is_default(parameters, name, value)}


def _is_default(parameters: Mapping[str, inspect.Parameter], name: str, value: object) -> bool:
    if name not in parameters:
        return False
    default = parameters[name].default
    return value is default or (is_data(value) and alike(value, default))


def _noted(value: object) -> object:
    if is_data(value):
        return copied(value)
    if isinstance(value, ObservationBuilder):
        return _NotData(f"{type(value).__name__}({_settings(value, _working_state(value))})")
    if isinstance(value, set | frozenset):  # Its order differs between processes.
        return _NotData(f"{{{', '.join(sorted(map(repr, value)))}}}")
    try:
        return _NotData(re.sub(r" at 0x\w+", "", repr(value)))
    except AttributeError:  # It is still being made, as is a wrapper that hands itself to its env's builder.
        return _NotData(type(value).__name__)


def _attribute_for(builder: ObservationBuilder, parameter: str) -> object:
    """What the builder holds under a parameter's name, with or without an underscore; or `_ABSENT`."""
    return vars(builder).get(parameter, vars(builder).get(f"_{parameter}", _ABSENT))


def _working_state(builder: ObservationBuilder) -> Set[str]:
    """The names of the attributes that the builder changes as it runs."""
    return vars(builder).get(_WORKING, frozenset())


@contextlib.contextmanager
def learning_working_state(builder: ObservationBuilder) -> Iterator[None]:
    """Note what the builder changes in its first run, such as a counter or a cache, which is no setting."""
    if _WORKING in vars(builder):
        yield
        return
    before = copied(_comparable_data(builder))
    yield
    vars(builder)[_WORKING] = frozenset(_changed(before, _comparable_data(builder)))


def _comparable_data(builder: ObservationBuilder) -> dict[str, Any]:
    """`params` may hold any object, which need not be able to compare itself."""
    return {name: value for name, value in _held_data(builder, set()).items() if is_data(value)}


def _settings(builder: ObservationBuilder, working: Set[str]) -> dict[str, Any]:
    """Its `params`, and its other arguments as they are now, as far as its attributes tell."""
    settings = dict(vars(builder).get(_GIVEN, {}))
    for name in _parameters(type(builder)):
        value = _attribute_for(builder, name)
        if name != "params" and name not in working and is_data(value):
            settings[name] = value
    return settings | getattr(builder, "params", {})


def argument_digests(builder: ObservationBuilder) -> dict[str, str]:
    """A digest of each of the builder's `params` and other arguments, which is the same in every process."""
    digests = {}
    for name, value in (vars(builder).get(_GIVEN, {}) | getattr(builder, "params", {})).items():
        text = json.dumps(_noted(value), default=_for_json, skipkeys=True)
        numbers_alike = json.dumps(json.loads(text, parse_int=float), sort_keys=True)
        digests[name] = hashlib.sha256(numbers_alike.encode()).hexdigest()[:16]
    return digests


def _for_json(value: Any) -> object:
    return value.tolist() if hasattr(value, "tolist") else _noted(value)


def saved_arguments(builder: ObservationBuilder) -> dict[str, Any]:
    """Keywords, as plain data, from which its class makes the same builder again.

    Raises:
        ValueError: There are none. The message names the parameter or attribute that would be lost.
    """
    kind = type(builder).__name__
    params = getattr(builder, "params", {})
    given = vars(builder).get(_GIVEN, {})
    working = _working_state(builder)
    settings = _settings(builder, working)
    held = _held_data(builder, working)
    declared = {name: value for name, value in settings.items() if name in _parameters(type(builder))}
    # The last two differ from what was given if the builder was changed after it was made.
    candidates = [given | params, given, settings, declared]
    problem = "its class refuses the arguments that it was made with"
    for arguments in candidates:
        data = {name: plain(f"the parameter {name} of {kind}", value) for name, value in arguments.items()}
        with contextlib.suppress(ValueError, TypeError):
            remade = type(builder)(**with_arrays(data))
            lost = _changed(_held_data(remade, working), held)
            if not lost:
                return data
            advice = "make it an argument of __init__, or start its name with _ if it is only working state"
            problem = f"its {lost[0]!r} would be lost; {advice}"
    raise ValueError(f"the observation builder {kind} cannot be saved: {problem}")


def _held_data(builder: ObservationBuilder, working: Set[str]) -> dict[str, Any]:
    """Its settings, and those of its public attributes that are data and not working state."""
    left_out = {"params", *working}
    public = {name: value for name, value in vars(builder).items() if not name.startswith("_")}
    data = {name: value for name, value in public.items() if name not in left_out and is_data(value)}
    return data | _settings(builder, working)


def _changed(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """The names whose new values are not the old ones."""
    return [name for name, value in new.items() if not alike(value, old.get(name, _ABSENT))]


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


def find_builder(choice: object, folder: Path = Path()) -> ObservationBuilder:
    """A builder from its name, from `{"type": name, "params": {...}}`, from a file of that, or itself.

    Args:
        choice: In any of those forms. The dict may stand under the one key `observations`.
        folder: Where a file's relative path starts.
    """
    if isinstance(choice, ObservationBuilder):
        return choice
    if not names_a_file(choice):
        return _from_block(choice)
    file = folder / os.path.expanduser(choice)  # type: ignore[call-overload]
    if not file.is_file():
        raise ValueError(f"there is no observations file {file}")
    try:
        return _from_block(checks.mapping("its content", read_document(file)))
    except (ValueError, TypeError) as error:
        raise FileFormatError(f"{file}: {error}") from None


def names_a_file(choice: object) -> bool:
    """Whether a value of `observations` is a path."""
    if isinstance(choice, str):
        return choice not in BUILDERS and choice.lower().endswith(SUFFIXES)
    return isinstance(choice, os.PathLike)


def _from_block(choice: object) -> ObservationBuilder:
    if isinstance(choice, Mapping) and [checks.folded(str(key)) for key in choice] == ["observations"]:
        (choice,) = choice.values()
    if isinstance(choice, str):
        choice = {"type": choice}
    if not isinstance(choice, Mapping):
        forms = "a name, {'type': name, 'params': {...}}, a file of that or an ObservationBuilder instance"
        raise TypeError(f"observations must be {forms}, got {checks.shown(choice)}")
    if "observations" in choice:
        raise ValueError(
            f"the key 'observations' must stand alone, but the keys are {checks.shown(list(choice))}"
        )
    block = checks.keywords("observations key", choice, ["type", "params"])
    name = checks.choice("observations type", block.get("type"), BUILDERS)
    params = {} if block.get("params") is None else checks.mapping("observations params", block["params"])
    declared = _parameters(BUILDERS[name])
    if all(parameter.kind != parameter.VAR_KEYWORD for parameter in declared.values()):
        params = checks.keywords(f"{name} parameter", params, declared)
    return BUILDERS[name](**with_arrays(params))
