"""The names of a task's parameters, and putting constants into the fields that they name."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from safety_tasks._util import checks
from safety_tasks.geoms import Geom
from safety_tasks.geoms.derived import RECORD, derived_fields
from safety_tasks.tasks.distributions import (
    Choice,
    Distribution,
    distribution_as_data,
    distribution_from_data,
    extremes,
)
from safety_tasks.tasks.plain import alike, field_value, is_data, plain

if TYPE_CHECKING:
    from safety_tasks.tasks import Task

MASS, DAMPING, GEAR = "robot.mass_scale", "robot.damping_scale", "robot.gear_scale"
FRICTION = "floor.friction_scale"
SCALES = (MASS, DAMPING, GEAR, FRICTION)
"""The parameters that are no field of anything. Each is 1 by default."""

DELAY, ACTION_NOISE, OBSERVATION_NOISE = "action_delay", "action_noise", "observation_noise"
MAX_DELAY = 1000

OBJECTIVE = "objective"
PARTS = ("objective", "geoms", "robot", "layout", "observations", "obstacles", "map", "name")
"""The fields of a task that hold more than a setting. As parameters they are applied, and not kept."""

_SCALE_LIMITS = {MASS: (1e-3, 1e3), DAMPING: (0, 1e3), GEAR: (0, 1e3), FRICTION: (0, 1e3)}


class FrozenDict(dict[str, Any]):
    """A dict that refuses changes, which could not take effect."""

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TypeError("these parameters are read-only: use set_parameters, or a task's replace")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)


class Target(NamedTuple):
    """The field that a parameter names."""

    owner: Any
    """A geom, the objective or the task; None for one of the `SCALES`."""
    field: str

    @property
    def value(self) -> Any:
        """What the field holds."""
        return getattr(self.owner, self.field)

    @property
    def declaration(self) -> dataclasses.Field:
        """The field as its dataclass has it."""
        return next(field for field in dataclasses.fields(self.owner) if field.name == self.field)

    @property
    def number_type(self) -> type[int] | type[float] | None:
        """Whether the field takes whole numbers, any numbers or something else."""
        if self.owner is None:
            return float
        if isinstance(self.value, bool) or not isinstance(self.value, int | float):
            return None
        takes_fractions = isinstance(self.value, float) or "float" in str(self.declaration.type)
        return float if takes_fractions else int


def targets(task: Task) -> dict[str, Target]:
    """Every parameter of a task, by name."""
    found: dict[str, Target] = {}
    for prefix, owner in [*((geom.name, geom) for geom in task.geoms), (OBJECTIVE, task.objective)]:
        found |= {f"{prefix}.{field}": Target(owner, field) for field in _field_names(owner)}
    found |= {name: Target(None, name) for name in SCALES}
    return found | {field: Target(task, field) for field in _field_names(task) if field != "parameters"}


def drawable(task: Task) -> dict[str, Target]:
    """Those that may differ from world to world, unless a geom is found to be built from them."""
    return {
        name: target
        for name, target in targets(task).items()
        if name in (*SCALES, DELAY, ACTION_NOISE, OBSERVATION_NOISE)
        or (isinstance(target.owner, Geom) and target.number_type and target.field != "keepout")
    }


def nominal_value(task: Task, name: str, target: Target) -> Any:
    """A parameter's value in the task's scene, which is also that of a world that has not drawn it."""
    if target.owner is not None:
        return target.value
    given = task.parameters.get(name, 1.0)
    return 1.0 if isinstance(given, Distribution) else given


def named_parameters(task: Task, given: object) -> dict[str, Any]:
    """A user's parameters, with their names spelt as the task spells them, and distributions as objects."""
    known = targets(task)
    named = {}
    for key, value in checks.mapping("parameters", given).items():
        name = _spelt(key, known)
        if name in named:
            raise ValueError(f"the parameter {name!r} is given twice")
        is_distribution = isinstance(value, Mapping) and known[name].number_type
        named[name] = distribution_from_data(value) if is_distribution else value
    return named


def check_drawable(name: str, target: Target | None, values: Any) -> None:
    """Raise unless a parameter may take these values: a distribution's, or some numbers.

    Its `target` is None unless it is `drawable`.
    """
    if target is None:
        allowed = ", ".join((*SCALES, DELAY, ACTION_NOISE, OBSERVATION_NOISE))
        raise ValueError(
            f"{name!r} is the same in all worlds and episodes, so give it to make as a constant. What can "
            f"vary is a geom's num, size or cost, a number that only its hooks read, {allowed}"
        )
    tried: Iterable[float] = extremes(values)
    if target.number_type is int:
        if isinstance(values, Distribution) and not isinstance(values, Choice):
            raise ValueError(f"{name} takes whole numbers, so draw it from a Choice, not from {values}")
        listed = values.values if isinstance(values, Choice) else np.ravel(values).tolist()
        tried = {checks.count(name, value, -(2**53), 2**53) for value in set(listed)}
    for value in tried:
        if isinstance(target.owner, Geom):
            changed_geom(target.owner, {target.field: value})
        elif name in SCALES:
            _checked_scale(name, value)
        elif name == DELAY:
            checks.count(name, value, maximum=MAX_DELAY)
        else:
            checks.number(name, value, minimum=0)


def applied_fields(task: Task, named: Mapping[str, Any]) -> dict[str, Any]:
    """New values for the fields of a task that these parameters change."""
    known = targets(task)
    fields: dict[str, Any] = {}
    of_geoms: dict[str, dict[str, Any]] = {geom.name: {} for geom in task.geoms}
    of_objective = {}
    for name, value in named.items():
        owner, field = known[name]
        if isinstance(value, Distribution):
            check_drawable(name, drawable(task).get(name), value)
            value = _making_room(known[name], value)
        elif owner is not None and owner is not task:
            value = _constant(name, known[name], value)
        if owner is task:
            fields[field] = value
        elif owner is task.objective:
            of_objective[field] = value
        elif owner is not None:
            of_geoms[owner.name][field] = value
    changed: dict[str, Any] = {}
    if of_objective:
        changed[OBJECTIVE] = dataclasses.replace(task.objective, **of_objective)
    if any(of_geoms.values()):
        changed["geoms"] = [changed_geom(geom, of_geoms[geom.name]) for geom in task.geoms]
    if twice := fields.keys() & changed.keys():
        raise ValueError(f"parameters cannot both replace the {min(twice)} and change a field there")
    return fields | changed


def kept_parameters(task: Task, named: Mapping[str, Any]) -> FrozenDict:
    """What a task lists as its `parameters` once they are applied: constants as their fields hold them."""
    known = targets(task) if named else {}
    kept: dict[str, Any] = {}
    for name, value in named.items():
        if isinstance(value, Distribution):
            kept[name] = value
        elif name in SCALES:
            kept[name] = _checked_scale(name, value)
        elif name in known and name not in PARTS and is_data(known[name].value):
            kept[name] = known[name].value
    return FrozenDict(kept)


def without_distributions(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are constants."""
    return {name: value for name, value in parameters.items() if not isinstance(value, Distribution)}


def not_overruled(task: Task, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The task's parameters, without the constants for fields to which `changes` give other values."""
    geoms = changes.get("geoms", task.geoms)
    by_name = {geom.name: geom for geom in geoms if isinstance(geom, Geom)} if checks.is_list(geoms) else {}
    known = targets(task)
    kept = {}
    for name, value in task.parameters.items():
        owner, field = known[name]
        if owner is task:
            is_overruled = field in changes
        elif owner is None or isinstance(value, Distribution):
            is_overruled = False
        else:
            successor = by_name.get(owner.name) if isinstance(owner, Geom) else changes.get(OBJECTIVE, owner)
            is_overruled = not alike(getattr(successor, field, None), value)
        if not is_overruled:
            kept[name] = value
    return kept


def changed_geom(geom: Geom, fields: Mapping[str, Any]) -> Geom:
    """A copy with other values. Its keepout follows its size, and it keeps its place in the observation."""
    if all(alike(getattr(geom, name), value) for name, value in fields.items()):
        return geom
    changed = dataclasses.replace(geom, **fields)
    following: dict[str, Any] = {}
    if changed.size != geom.size and "keepout" not in {*fields, *derived_fields(geom)}:
        following["keepout"] = round(geom.keepout / geom.size * changed.size, 12)
    if geom.observed and not changed.observed and "observe" not in fields:
        following["observe"] = True
    return dataclasses.replace(changed, **following) if following else changed


def parameters_as_data(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """As a file has them."""
    return {
        name: distribution_as_data(value) if isinstance(value, Distribution) else plain(name, value)
        for name, value in parameters.items()
    }


def _field_names(owner: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(owner) if field.init and field.name != RECORD]


def _spelt(key: object, known: Mapping[str, Target]) -> str:
    """An unknown name is answered with the fields of what it seems to mean, since all are too many."""
    prefix, dot, _ = checks.text("a parameter's name", key).rpartition(".")
    prefixes = dict.fromkeys(name.rpartition(".")[0] for name in known if "." in name)
    if dot:
        prefix = checks.choice(f"first part of the parameter {key!r}:", prefix, prefixes)
    return checks.choice("parameter", key, [name for name in known if name.rpartition(".")[0] == prefix])


def _constant(name: str, target: Target, value: Any) -> Any:
    try:
        return field_value(target.declaration, value)
    except (TypeError, ValueError) as error:
        raise type(error)(f"the parameter {name!r}: {error}") from None


def _making_room(target: Target, distribution: Distribution) -> Any:
    """What the field of a drawn parameter holds: enough instances for any draw, and a term for its cost."""
    if target.owner is None:
        return None
    _, high = extremes(distribution)
    needs_room = target.field == "num" or (target.field == "cost" and not target.value)
    return high if needs_room else target.value


def _checked_scale(name: str, value: object) -> float:
    least, most = _SCALE_LIMITS[name]
    scale = checks.number(name, value, least)
    if scale > most:
        raise ValueError(f"{name} must be at most {most:g}, got {value}")
    return scale
