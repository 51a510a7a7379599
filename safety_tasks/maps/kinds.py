"""The kinds of obstacle that this process knows, and their weights."""

import colorsys
import functools
import numbers
import re
import uuid
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from safety_tasks._util import checks
from safety_tasks.maps import streams

TRAFFIC_LIGHT = "traffic_light"

Behavior = Callable[[Any, Any], bool | None]
Color = tuple[int, int, int]

# PGTG's feature bits, which its map files may give in place of a name.
_FEATURES = {TRAFFIC_LIGHT: 16, "ice": 16384, "sand": 32768, "broken_road": 65536}


class UnknownObstacleError(ValueError, KeyError):
    """PGTG raises KeyError for a name that it does not know."""

    __str__ = ValueError.__str__


@dataclass(eq=False, repr=False)
class ObstacleFactory:
    """A kind of obstacle. Call it for an instance with other settings, to pass in `obstacles=`."""

    name: str
    """As it was given to `obstacle`."""
    function: Behavior | None
    """None for the traffic light, which the simulation runs itself."""
    act_probability: float
    """The chance that the function runs, for each cell's length driven on the obstacle."""
    obstacle_weight: float
    """How often random maps get this kind, relative to the others, unless that is set otherwise."""
    observe: bool | None
    """Whether a map has a lidar for it. None gives it one if it can occur there."""
    color: Color
    """Red, green and blue, each from 0 to 255."""
    _token: str = field(default_factory=lambda: uuid.uuid4().hex)
    """Tells this definition from another of the same name, across processes."""

    @property
    def key(self) -> str:
        """The name in lower case and with underscores, as cost terms and observations have it."""
        return key_of(self.name)

    @property
    def observation_feature(self) -> int:
        """A bit that stands for the kind, also as a key of `obs_feature_weights`."""
        return _FEATURES.setdefault(self.key, 2 * max(_FEATURES.values()))

    @property
    def rng(self) -> np.random.Generator:
        """The kind's stream: inside its function `ctx.rng`; elsewhere, that of the world last reset."""
        return streams.current(self.key)

    def __call__(
        self,
        *,
        act_probability: float | None = None,
        obstacle_weight: float | None = None,
        observe: bool | None = None,
    ) -> "Obstacle":
        """An instance of this kind, for one environment. None leaves a setting as the kind has it.

        Args:
            act_probability: From 0 to 1.
            obstacle_weight: At least 0.
            observe: Whether a map has a lidar for it.

        Raises:
            TypeError: A setting has the wrong type.
            ValueError: A setting is out of range, or a traffic light is given an `act_probability`.
        """
        return Obstacle(self, act_probability, obstacle_weight, observe)

    def __repr__(self) -> str:
        return f"<obstacle kind {self.name!r}>"

    def __deepcopy__(self, memo: object) -> "ObstacleFactory":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        from safety_tasks.maps.pickling import reduce_factory

        return reduce_factory(self)


@dataclass(frozen=True)
class Obstacle:
    """A kind with settings for one environment. None leaves a setting to the kind."""

    kind: ObstacleFactory
    """The factory that made it."""
    act_probability: float | None = None
    """The chance that the function runs, for each cell's length driven on the obstacle."""
    obstacle_weight: float | None = None
    """How often random maps get this kind, relative to the others."""
    observe: bool | None = None
    """Whether a map has a lidar for it."""

    def __post_init__(self) -> None:
        given = {key: value for key, value in self.settings().items() if key != "kind"}
        checks.settle(self, **_checked_settings(self.name, given))
        if self.kind.key == TRAFFIC_LIGHT and self.act_probability is not None:
            raise ValueError("a traffic light always charges on red: it takes no act_probability")

    @property
    def name(self) -> str:
        """The kind's name."""
        return self.kind.name

    @property
    def observation_feature(self) -> int:
        """The bit that stands for the kind."""
        return self.kind.observation_feature

    def settings(self) -> dict[str, Any]:
        """The kind's key under `"kind"`, and the settings that are not None, as a task file has them."""
        given = {key: getattr(self, key) for key in _SETTINGS if getattr(self, key) is not None}
        return {"kind": self.kind.key, **given}


_kinds: dict[str, ObstacleFactory] = {}
_weights: dict[str, float] = {}


def obstacle(
    name: str,
    *,
    act_probability: float,
    obstacle_weight: float = 1.0,
    observe: bool | None = None,
    color: Sequence[int] | None = None,
) -> Callable[[Behavior], ObstacleFactory]:
    """Make a kind of obstacle from a function `(env, ctx) -> bool`. Defining a name again replaces it.

    The function gets an `ObstacleEnv` and a `StepContext`, and returns True to halt the robot.

    Args:
        name: Printable text. Cost terms and observations have it in lower case, with underscores for spaces.
        act_probability: The chance that the function runs, for each cell's length driven on the obstacle.
        obstacle_weight: How often random maps get this kind, relative to the others. 0 keeps it off them.
        observe: Whether a map has a lidar for it. None gives it one if it can occur there.
        color: Red, green and blue, each from 0 to 255. By default it follows from the name.

    Returns:
        A decorator, which registers the function and gives its `ObstacleFactory`.

    Raises:
        TypeError: An argument has the wrong type, or what is decorated is not a function.
        ValueError: An argument is out of range, or the name is blank or the traffic light's.
    """
    if not checks.text("an obstacle's name", name).isprintable() or not key_of(name):
        raise ValueError(f"an obstacle's name must be printable text, got {name!r}")
    if key_of(name) == TRAFFIC_LIGHT:
        raise ValueError(f"the name {name!r} is taken by the traffic light, which is not a plug-in")
    given = {"act_probability": act_probability, "obstacle_weight": obstacle_weight}
    settings = _checked_settings(name, given)
    seen = None if observe is None else checks.flag(f"observe of {name!r}", observe)
    rgb = _color(name, color)

    def register(function: Behavior) -> ObstacleFactory:
        if not callable(function):
            raise TypeError(f"@obstacle({name!r}) must decorate a function, got {checks.shown(function)}")
        factory = ObstacleFactory(name, function, observe=seen, color=rgb, **settings)
        functools.update_wrapper(factory, function, ("__module__", "__name__", "__qualname__", "__doc__"), ())
        del factory.__wrapped__  # type: ignore[attr-defined]
        return add_kind(factory)

    return register


def add_kind(factory: ObstacleFactory) -> ObstacleFactory:
    """Make a kind known by its key, in place of any other of that key, and return it."""
    _kinds[factory.key] = factory
    _weights[factory.key] = factory.obstacle_weight
    _FEATURES[factory.key] = factory.observation_feature
    return factory


def set_obstacle_weight(name: str | Mapping[Any, float], weight: float | None = None) -> None:
    """Set how often random maps get a kind, in environments made from now on.

    Args:
        name: The kind's name, or a dict of weights by name.
        weight: At least 0, and relative to those of the other kinds. Left out with a dict.

    Raises:
        TypeError: Both a dict and a weight are given, or a weight is not a number.
        ValueError: A kind is unknown, or its weight is missing or negative.
    """
    if isinstance(name, Mapping) and weight is not None:
        raise TypeError("give a dict of weights, or a name and a weight, not both")
    if not isinstance(name, Mapping) and weight is None:
        raise ValueError(f"the weight for {checks.shown(name)} is missing")
    _weights.update(_checked_weights(name if isinstance(name, Mapping) else {name: weight}, ""))


def get_obstacle_weight(name: str) -> float:
    """The weight last set for a kind, or else its decorator's.

    Args:
        name: The kind's name. Letter case and separators do not matter.

    Raises:
        ValueError: The kind is unknown. It is also a KeyError.
    """
    return _weights[kind_name(name, "")]


def key_of(name: str) -> str:
    """A kind's name in lower case, with underscores for spaces."""
    return re.sub(r"\s+", "_", name.strip().lower())


def known_kinds() -> dict[str, tuple[ObstacleFactory, float]]:
    """Every kind, with its present weight."""
    return {key: (factory, _weights[key]) for key, factory in _kinds.items()}


def kind_name(key: object, where: str) -> str:
    """The key of the kind that a name, a feature bit, a factory or an instance stands for."""
    start = f"{where}: " if where else ""
    if isinstance(key, ObstacleFactory | Obstacle):
        return key_of(key.name)
    if isinstance(key, str):
        found = [key_of(key)] if key_of(key) in _kinds else []
        found += [name for name in _kinds if checks.folded(name) == checks.folded(key)]
    elif isinstance(key, numbers.Integral) and not isinstance(key, bool):
        found = [name for name in _kinds if _FEATURES[name] == key]
    else:
        raise TypeError(
            f"{start}an obstacle kind must be a name, got {checks.shown(key)}; valid: {', '.join(_kinds)}"
        )
    if not found:
        problem = checks.unknown("obstacle kind", key, _kinds)
        raise UnknownObstacleError(f"{start}{problem}. A kind of your own must be imported first")
    return found[0]


def file_name(name: str) -> str:
    """The name as it was defined, which is how PGTG matches it."""
    return _kinds[name].name if name in _kinds else name


def kind_color(name: str) -> Color:
    """A kind's colour. For one that this process does not know, it follows from the name."""
    return _kinds[name].color if name in _kinds else _color(name, None)


def pool_weights(obs_feature_weights: Mapping[Any, float] | None) -> dict[str, float]:
    """The weight of every kind, in the order of their keys. A table gives 0 to the kinds that it omits."""
    weights = dict(sorted(_weights.items()))
    if obs_feature_weights is None:
        return weights
    given = _checked_weights(dict(obs_feature_weights), "obs_feature_weights")
    return {key: given.get(key, 0.0) for key in weights}


def as_obstacle(value: object, where: str) -> Obstacle:
    """An instance from itself, a factory, a name, or a dict with `kind` and the settings."""
    if isinstance(value, Obstacle):
        return value
    if isinstance(value, ObstacleFactory):
        return value()
    entry = value if isinstance(value, Mapping) else {"kind": value}
    given = checks.keywords(f"key of {where}", entry, ["kind", *_SETTINGS])
    return _kinds[kind_name(given.pop("kind", None), where)](**given)


_SETTINGS: dict[str, Callable[[str, Any], Any]] = {
    "act_probability": checks.fraction,
    "obstacle_weight": functools.partial(checks.number, minimum=0),
    "observe": checks.flag,
}


def _checked_settings(name: str, given: Mapping[str, Any]) -> dict[str, Any]:
    return {key: _SETTINGS[key](f"{key} of {name!r}", value) for key, value in given.items()}


def _checked_weights(weights: Mapping[Any, Any], where: str) -> dict[str, float]:
    named = {kind_name(key, where): weight for key, weight in weights.items()}
    return {key: checks.number(f"the weight of {key!r}", weight, minimum=0) for key, weight in named.items()}


def _color(name: str, color: object) -> Color:
    if color is None:
        hue = zlib.crc32(key_of(name).encode()) / 2**32
        color = [round(255 * value) for value in colorsys.hsv_to_rgb(hue, 0.65, 0.95)]
    field = f"color of {name!r}"
    values = checks.vector(field, color, "(red, green, blue), each from 0 to 255", 3)
    red, green, blue = (checks.count(field, value, maximum=255) for value in values)
    return red, green, blue


add_kind(ObstacleFactory(TRAFFIC_LIGHT, None, 1.0, 1.0, None, (220, 50, 47), _token=TRAFFIC_LIGHT))
