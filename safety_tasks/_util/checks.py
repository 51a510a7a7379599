"""Checks of users' values.

A check takes `field`, the name by which the user knows the value, and returns the value in its plain Python
form. Otherwise it raises a TypeError or a ValueError that names the field and quotes the value.
"""

import dataclasses
import difflib
import math
import numbers
import reprlib
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

Rectangle = tuple[float, float, float, float]
"""xmin, ymin, xmax and ymax, in metres."""

# MuJoCo treats coordinates near 1e10 as divergence, and single-precision meshes blur well before that.
FARTHEST = 1e6

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 80
_brief.maxlevel = 3
shown = _brief.repr
"""Like `repr`, but cut short enough for an error message."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> str:
    """The message for a name that is not among the valid ones. It suggests the nearest, and lists them."""
    return f"unknown {kind} {_with_choices(name, valid)}"


def unexpected_keyword(name: str, valid: Iterable[str]) -> str:
    """As `unknown`, but in Python's own words, by which TorchRL learns which keywords to leave out."""
    return f"got an unexpected keyword argument {_with_choices(name, valid)}"


def _with_choices(name: object, valid: Iterable[str]) -> str:
    by_lower_case = {choice.lower(): choice for choice in valid}
    close = difflib.get_close_matches(str(name)[:100].lower(), by_lower_case, n=1)
    hint = f" (did you mean {by_lower_case[close[0]]!r}?)" if close else ""
    names = list(by_lower_case.values())
    if len(names) > 40:
        names = [*names[:5], f"and {len(names) - 5} more"]
    return f"{shown(name)}{hint}; valid: {', '.join(names) or 'none'}"


def folded(name: str) -> str:
    """What is left of a name without its letter case and separators: `PushBox` and `push_box` are alike."""
    return name.lower().replace("_", "").replace("-", "").replace(" ", "")


def choice(field: str, value: object, valid: Iterable[str]) -> str:
    """The valid name that the value spells, whatever its letter case and separators."""
    names = list(valid)
    if isinstance(value, str):
        if value in names:
            return value
        for name in names:
            if folded(name) == folded(value):
                return name
    raise ValueError(unknown(field, value, names))


def text(field: str, value: object) -> str:
    """A string."""
    if not isinstance(value, str):
        raise TypeError(f"{field} must be text, got {shown(value)}")
    return value


def flag(field: str, value: object) -> bool:
    """True or False. The numbers 0 and 1 are refused."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{field} must be True or False, got {shown(value)}")
    return bool(value)


def number(field: str, value: Any, minimum: float = -math.inf) -> float:
    """A finite real number, at least `minimum`. Booleans are refused."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{field} must be a number, got {shown(value)}")
    try:
        result = float(value)
    except OverflowError:
        result = math.inf
    if not math.isfinite(result):
        raise ValueError(f"{field} must be finite, got {result}")
    if result < minimum:
        raise ValueError(f"{field} must be at least {minimum:g}, got {value}")
    return result


def positive(field: str, value: object) -> float:
    """A finite number above zero."""
    result = number(field, value)
    if result <= 0:
        raise ValueError(f"{field} must be positive, got {value}")
    return result


def count(field: str, value: object, minimum: int = 0, maximum: int = 2**62) -> int:
    """A whole number from `minimum` to `maximum`, both included. It may be given as a float, such as 3.0."""
    result = number(field, value, minimum)
    if not result.is_integer():
        raise ValueError(f"{field} must be a whole number, got {value}")
    if result > maximum:
        raise ValueError(f"{field} must be at most {maximum}, got {value}")
    return int(result)


def fraction(field: str, value: object) -> float:
    """A number from 0 to 1."""
    result = number(field, value)
    if not 0 <= result <= 1:
        raise ValueError(f"{field} must be a fraction from 0 to 1, got {value}")
    return result


def version(value: object, newest: int) -> None:
    """Refuse a file whose format has a later version than this release reads."""
    if count("version", value, minimum=1) > newest:
        raise ValueError(f"version {value} needs a newer safety_tasks; this one reads version {newest}")


def seed(value: object, field: str = "seed") -> int:
    """A non-negative integer of any size. Floats are refused, since a large one has lost digits."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{field} must be a non-negative integer, got {shown(value)}")
    if int(value) < 0:
        raise ValueError(f"{field} must be a non-negative integer, got {value}")
    return int(value)


def is_list(value: object) -> bool:
    """Whether the value is a sequence other than text, or an array with at least one axis."""
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def items(field: str, value: Any) -> list[Any]:
    """The items of anything that `is_list` accepts."""
    if not is_list(value):
        raise TypeError(f"{field} must be a list, got {shown(value)}")
    return list(value)


def mapping(field: str, value: object) -> Mapping[Any, Any]:
    """A dict or another mapping, not copied."""
    if not isinstance(value, Mapping):
        raise TypeError(f"{field} must be a dict, got {shown(value)}")
    return value


def keywords(kind: str, given: Mapping[Any, Any], valid: Iterable[str]) -> dict[str, Any]:
    """A copy of the dict, with each key replaced by the valid name that it spells, as in `choice`."""
    names = list(valid)
    result = {}
    for key, value in given.items():
        name = choice(kind, key, names)
        if name in result:
            raise ValueError(f"{kind} {name!r} is given twice")
        result[name] = value
    return result


def vector(field: str, value: Any, form: str, *lengths: int) -> tuple[float, ...]:
    """A short list of coordinates, none farther than `FARTHEST` from zero.

    Args:
        field: The value's name in an error.
        value: What the user gave.
        form: What an error says is expected, such as `"[x, y]"`.
        *lengths: The numbers of coordinates that are allowed.
    """
    if not is_list(value) or len(value) not in lengths:
        raise ValueError(f"{field} must be {form}, got {shown(value)}")
    result = tuple(number(field, item) for item in value)
    if max(map(abs, result)) > FARTHEST:
        raise ValueError(f"{field} must lie within {FARTHEST:g} of the origin, got {shown(value)}")
    return result


def _one_or_many(field: str, value: object) -> list[Any]:
    rows = items(field, value)
    is_one_row = rows and not is_list(rows[0])
    return [rows] if is_one_row else rows


def poses(field: str, value: object) -> tuple[tuple[float, ...], ...]:
    """Poses, each `[x, y]` or `[x, y, yaw]`, from a list of them or from a single one."""
    return tuple(vector(field, pose, "[x, y] or [x, y, yaw]", 2, 3) for pose in _one_or_many(field, value))


def rectangle(field: str, value: object) -> Rectangle:
    """`[xmin, ymin, xmax, ymax]`. Its width or height may be zero."""
    xmin, ymin, xmax, ymax = vector(field, value, "[xmin, ymin, xmax, ymax]", 4)
    if xmin > xmax or ymin > ymax:
        raise ValueError(f"{field} must be [xmin, ymin, xmax, ymax] with min <= max, got {shown(value)}")
    return xmin, ymin, xmax, ymax


def rectangles(field: str, value: object) -> tuple[Rectangle, ...]:
    """Rectangles, from a list of them or from a single one."""
    return tuple(rectangle(field, row) for row in _one_or_many(field, value))


def settle(frozen: object, **values: object) -> None:
    """Store checked values on a frozen dataclass, from its `__post_init__`."""
    for name, value in values.items():
        object.__setattr__(frozen, name, value)


def ignored_defaults(instance: Any) -> list[str]:
    """A message for each class attribute that the dataclass overwrites with an inherited field's default."""
    problems = []
    for field in dataclasses.fields(instance):
        declared = getattr(type(instance), field.name, field.default)
        # Equal will do: cloudpickle gives a class that it has sent copies of its defaults.
        is_same = declared is field.default or declared == field.default
        if field.default is not dataclasses.MISSING and not is_same:
            problems.append(
                f"{type(instance).__name__}.{field.name} would be ignored: give it a type annotation, and "
                "decorate the class with @dataclass(frozen=True, kw_only=True)"
            )
    return problems


def warn_unused(given: str, reason: str) -> None:
    """Warn that something which the user gave has no effect, and say why."""
    warnings.warn(f"{given} has no effect: {reason}", stacklevel=3)
