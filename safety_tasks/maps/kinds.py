"""The kinds of obstacle that this process knows, and their weights."""

import functools
import numbers
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from safety_tasks._util import checks

# Stored pickles look for Obstacle and ObstacleFactory in this module.
from safety_tasks.maps.factory import (
    FEATURES,
    SETTINGS,
    TRAFFIC_LIGHT,
    Behavior,
    Color,
    Obstacle,
    ObstacleFactory,
    checked_color,
    checked_params,
    checked_settings,
    key_of,
    keywords_of,
    refuse_misspelling,
)
from safety_tasks.maps.masks import Mask

_BUILT_IN_PLUG_INS = {"ice", "sand", "broken_road"}
_CATEGORY = "RANDOM_OBSTACLE"


class UnknownObstacleError(ValueError, KeyError):
    """PGTG raises KeyError for a name that it does not know."""

    __str__ = ValueError.__str__


_kinds: dict[str, ObstacleFactory] = {}
_weights: dict[str, float] = {}
_switched_off: set[str] = set()
"""The kinds that were given 0 to single out another. There are no traffic lights while they all keep it."""


def obstacle(
    name: str,
    observation_feature: int | None = None,
    obstacle_weight: float = 1.0,
    observe: bool | None = None,
    color: Sequence[int] | None = None,
    category: str = _CATEGORY,
    *,
    act_probability: float,
    obstacle_masks: Sequence[Mask | str] | None = None,
    **params: Any,
) -> Callable[[Behavior], ObstacleFactory]:
    """Make a kind of obstacle from a function `(env, ctx) -> bool`. Defining a name again replaces it.

    The function gets an `ObstacleEnv` and a `StepContext`, and returns True to halt the robot.

    Args:
        name: Printable text. Cost terms and observations have it in lower case, with underscores for spaces.
        observation_feature: A number that stands for the kind in map files and `obs_feature_weights`.
            By default it is the next free bit.
        obstacle_weight: How often random maps get this kind, relative to the others. 0 keeps it off them.
        observe: Whether a map has a lidar for it. None gives it one if it can occur there.
        color: Red, green and blue, each from 0 to 255. By default it follows from the name.
        category: `"RANDOM_OBSTACLE"`, which is the only one.
        act_probability: The chance that the function runs, for each cell's length driven on the obstacle.
        obstacle_masks: The masks that random maps draw from for this kind, or their names. By default they
            are those of the `RandomMapContext`.
        **params: Settings of your own, which the function reads in `ctx.params` and an instance may override.
            They are kept as a task file holds them: numbers, text, and lists and dicts of those.

    Returns:
        A decorator, which registers the function and gives its `ObstacleFactory`.

    Raises:
        TypeError: An argument has the wrong type or is misspelt, or what is decorated is not a function.
        ValueError: An argument is out of range, the name is blank or the traffic light's, or another kind has
            the feature.
    """
    if not checks.text("an obstacle's name", name).isprintable() or not key_of(name):
        raise ValueError(f"an obstacle's name must be printable text, got {name!r}")
    if key_of(name) == TRAFFIC_LIGHT:
        raise ValueError(f"the name {name!r} is taken by the traffic light, which is not a plug-in")
    given: dict[str, Any] = {"act_probability": act_probability, "obstacle_weight": obstacle_weight}
    if obstacle_masks is not None:
        given["obstacle_masks"] = obstacle_masks
    settings = checked_settings(name, given)
    seen = None if observe is None else checks.flag(f"observe of {name!r}", observe)
    rgb = checked_color(name, color)
    checks.choice(f"category of {name!r}", category, [_CATEGORY])
    feature = None if observation_feature is None else _free_feature(name, observation_feature)
    refuse_misspelling(name, params)
    defaults = checked_params(name, params)

    def register(function: Behavior) -> ObstacleFactory:
        if not callable(function):
            raise TypeError(f"@obstacle({name!r}) must decorate a function, got {checks.shown(function)}")
        factory = ObstacleFactory(name, function, observe=seen, color=rgb, params=defaults, **settings)
        functools.update_wrapper(factory, function, ("__module__", "__name__", "__qualname__", "__doc__"), ())
        del factory.__wrapped__  # type: ignore[attr-defined]
        if feature is not None:
            FEATURES[factory.key] = feature
        return add_kind(factory)

    return register


def add_kind(factory: ObstacleFactory) -> ObstacleFactory:
    """Make a kind known by its key, in place of any other of that key, and return it."""
    _kinds[factory.key] = factory
    _weights[factory.key] = factory.obstacle_weight
    FEATURES[factory.key] = factory.observation_feature
    return factory


def set_obstacle_weight(name: str | Mapping[Any, float], weight: float | None = None) -> None:
    """Set how often random maps get a kind, in environments made from now on.

    Kinds that are not named keep their weights, with one exception. A dict that names ice, sand and broken
    road, and gives a weight to just one kind, asks for that kind alone. Traffic lights are then left out,
    unless they have been given a weight of their own, until one of the other kinds is brought back.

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
    given = _checked_weights(name if isinstance(name, Mapping) else {name: weight}, "")
    _weights.update(given)
    if TRAFFIC_LIGHT in given or any(_weights.get(key) for key in _switched_off):
        _switched_off.clear()
    has_own_weight = (
        TRAFFIC_LIGHT in given or _weights[TRAFFIC_LIGHT] != _kinds[TRAFFIC_LIGHT].obstacle_weight
    )
    if has_own_weight or not given.keys() >= _BUILT_IN_PLUG_INS:
        return
    zeros = {key for key, value in given.items() if not value}
    if len(given) - len(zeros) == 1:
        _switched_off.update(zeros)
    elif zeros and _present_weights()[TRAFFIC_LIGHT]:
        message = f"these weights leave traffic lights on the maps: give {TRAFFIC_LIGHT!r} a weight too, or 0"
        warnings.warn(message, stacklevel=2)


def _present_weights() -> dict[str, float]:
    if _switched_off and not any(_weights.get(key) for key in _switched_off):
        return _weights | {TRAFFIC_LIGHT: 0.0}
    return _weights


def get_obstacle_weight(name: str) -> float:
    """The weight last set for a kind, or else its decorator's.

    Args:
        name: The kind's name. Letter case and separators do not matter.

    Raises:
        ValueError: The kind is unknown. It is also a KeyError.
    """
    return _present_weights()[kind_name(name, "")]


class SuspendedWeight(float):
    """The weight of a kind that is not drawn for now. Observations and saved states keep room for it."""


def known_kinds() -> dict[str, tuple[ObstacleFactory, float]]:
    """Every kind, with its present weight."""
    weights = dict(_weights)
    if _present_weights()[TRAFFIC_LIGHT] != weights[TRAFFIC_LIGHT]:
        weights[TRAFFIC_LIGHT] = SuspendedWeight(weights[TRAFFIC_LIGHT])
    return {key: (factory, weights[key]) for key, factory in _kinds.items()}


def kind_name(key: object, where: str) -> str:
    """The key of the kind that a name, a feature bit, a factory or an instance stands for."""
    start = f"{where}: " if where else ""
    if isinstance(key, ObstacleFactory | Obstacle):
        return key_of(key.name)
    if isinstance(key, str):
        found = [key_of(key)] if key_of(key) in _kinds else []
        found += [name for name in _kinds if checks.folded(name) == checks.folded(key)]
    elif isinstance(key, numbers.Integral) and not isinstance(key, bool):
        found = [name for name in _kinds if FEATURES[name] == key]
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
    return _kinds[name].color if name in _kinds else checked_color(name, None)


def pool_weights(obs_feature_weights: Mapping[Any, float] | None) -> dict[str, float]:
    """The weight of every kind, in the order of their keys. A table gives 0 to the kinds that it omits."""
    weights = dict(sorted(_present_weights().items()))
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
    named = next((value for key, value in entry.items() if checks.folded(str(key)) == "kind"), None)
    if named is None:  # A misspelt key is the likelier mistake, and the more useful to name.
        checks.keywords(f"key of {where}", entry, ["kind", *SETTINGS])
    factory = _kinds[kind_name(named, where)]
    given = checks.keywords(f"key of {where}", entry, ["kind", *keywords_of(factory)])
    del given["kind"]
    return factory(**given)


def _free_feature(name: str, value: object) -> int:
    feature = checks.count(f"observation_feature of {name!r}", value, minimum=1)
    for key in _kinds:
        if FEATURES[key] == feature and key != key_of(name):
            raise ValueError(f"observation_feature of {name!r} is {feature}, which {key!r} has already")
    return feature


def _checked_weights(weights: Mapping[Any, Any], where: str) -> dict[str, float]:
    named = {kind_name(key, where): weight for key, weight in weights.items()}
    return {key: checks.number(f"the weight of {key!r}", weight, minimum=0) for key, weight in named.items()}


add_kind(ObstacleFactory(TRAFFIC_LIGHT, None, 1.0, 1.0, None, (220, 50, 47), _token=TRAFFIC_LIGHT))
