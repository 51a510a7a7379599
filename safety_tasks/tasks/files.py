"""Task files, in YAML or JSON."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from safety_tasks._util import PathLike, checks, written_whole
from safety_tasks._util.documents import read_document, yaml_text
from safety_tasks._util.named import Base, find_subclass, name_for
from safety_tasks.errors import FileFormatError
from safety_tasks.geoms.base import MAX_OBJECTS, Geom
from safety_tasks.maps import RandomMapContext, TileMap
from safety_tasks.maps.files import as_map
from safety_tasks.maps.kinds import Obstacle
from safety_tasks.robots import MJCF_SUFFIXES, Robot, checked_robot
from safety_tasks.tasks.builders import builder_name, find_builder
from safety_tasks.tasks.objectives import Objective
from safety_tasks.tasks.task import Task, merged_geoms

VERSION = 1
SUFFIXES = (".yaml", ".yml", ".json")

_FIELDS = [field.name for field in dataclasses.fields(Task)]
_ALWAYS_WRITTEN = ("episode_steps", "cost_mode")
# The fields of users' classes get no other check, so a file's values are held to their annotations.
_CHECKS: dict[str, Any] = {
    "int": lambda field, value: checks.count(field, value, minimum=-(2**62)),
    "float": checks.number,
    "bool": checks.flag,
    "str": checks.text,
}


FindBase = Callable[[str, object], Task]
"""From an id and a robot, or None for the id's own, to the task that a file's `base` names."""


def read_task(path: PathLike, find_base: FindBase) -> Task:
    """The task in a file. Whatever is wrong with its content raises `FileFormatError`."""
    file = Path(path)
    try:
        return _task_from(read_document(file), file, find_base)
    except (ValueError, TypeError) as error:
        raise FileFormatError(f"{path}: {error}") from None


def save_task(task: Task, path: PathLike) -> None:
    """Write a task file, unless it would read back as another task."""
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise ValueError(f"a task file's name must end in {', '.join(SUFFIXES)}; got {path}")
    folder = Path(os.path.abspath(path)).parent
    document = _document_of(task, folder)
    if suffix == ".json":
        text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    else:
        text = yaml_text(document)
    with written_whole(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
        with _errors_about(f"{task.name} could not be read back, and was not saved"):
            if _document_of(_task_from(read_document(scratch), Path(path)), folder) != document:
                raise ValueError("its fields change when they are passed to their classes again")


@contextlib.contextmanager
def _errors_about(key: str) -> Iterator[None]:
    """Say where an error arose. A user's own class may raise anything at values that it does not expect."""
    try:
        yield
    except Exception as error:
        kind = "" if isinstance(error, ValueError | TypeError) else f"{type(error).__name__}: "
        raise ValueError(f"{key}: {kind}{error}") from None


def _given_fields(document: object) -> dict[str, Any]:
    """A file's keys, spelt as `Task` spells them, without the version and without those that are null."""
    if not isinstance(document, dict):
        found = checks.shown(document)
        raise ValueError(f"a task file holds keys such as 'version' and 'geoms', got {found}")
    # First, because a later version may have other keys.
    for key, version in document.items():
        if checks.folded(key) == "version":
            checks.version(version, VERSION)
    fields = checks.keywords("key", document, ["version", "base", *_FIELDS])
    if fields.pop("version", None) is None:
        raise ValueError(f"the key 'version' is missing: add 'version: {VERSION}'")
    return {key: value for key, value in fields.items() if value is not None}


def _task_from(document: object, file: Path, find_base: FindBase | None = None) -> Task:
    fields: dict[str, Any] = {"name": file.name} | _given_fields(document)
    if "objective" in fields:
        with _errors_about("objective"):
            fields["objective"] = _instance(Objective, fields["objective"])
    if "robot" in fields:
        with _errors_about("robot"):
            fields["robot"] = _robot(fields["robot"], file.parent)
    if "observations" in fields:
        with _errors_about("observations"):
            fields["observations"] = find_builder(fields["observations"])
    geoms = _geoms(fields.pop("geoms", []))
    base = None
    if "base" in fields and find_base:
        with _errors_about("base"):
            base = find_base(fields.pop("base"), fields.pop("robot", None))
    if "map" in fields:
        fields["map"] = as_map(fields["map"], base and base.map, file.parent)
    if base:
        return base.replace(geoms=merged_geoms(base, [_spelt_as_in(base, geom) for geom in geoms]), **fields)
    if "map" in fields:
        fields.setdefault("episode_steps", None)
    if "objective" not in fields:
        raise ValueError("the key 'objective' is missing: give one, or a 'base' task to take it from")
    return Task(geoms=geoms, **fields)


def _spelt_as_in(base: Task, geom: Geom) -> Geom:
    """The geom, with the name of the base's geom whose name differs only in letter case or separators."""
    spellings = {checks.folded(other.name): other.name for other in base.geoms}
    return dataclasses.replace(geom, name=spellings.get(checks.folded(geom.name), geom.name))


def _robot(entry: object, folder: Path) -> str | Robot:
    """A name, a file, or a `file` with the other fields. The file is found from the task file's folder."""
    if isinstance(entry, str) and not entry.lower().endswith(MJCF_SUFFIXES):
        return checked_robot(entry)
    entry = {"file": entry} if isinstance(entry, str) else checks.mapping("it", entry)
    given = checks.keywords("Robot field", entry, [field.name for field in dataclasses.fields(Robot)])
    return Robot(folder / checks.text("file", given.pop("file", None)), **given)


def _geoms(entries: object) -> list[Geom]:
    entries = checks.items("geoms", entries)
    if len(entries) > MAX_OBJECTS:
        raise ValueError(f"geoms has {len(entries)} entries; at most {MAX_OBJECTS} are allowed")
    geoms = []
    for index, entry in enumerate(entries):
        with _errors_about(f"geoms[{index}]"):
            geoms.append(_instance(Geom, entry))
    return geoms


def _instance(base: type[Base], entry: object) -> Base:
    """A subclass's instance, from a name, or from a `type` with the fields beside it or under `params`."""
    entry = {"type": entry} if isinstance(entry, str) else checks.mapping("it", entry)
    types = [value for key, value in entry.items() if checks.folded(key) == "type"]
    if not types:
        raise ValueError(f"the key 'type' is missing among {checks.shown(list(entry))}")
    cls: Any = find_subclass(base, types[0])
    fields = {field.name: field for field in dataclasses.fields(cls) if field.init}
    beside = checks.keywords(f"{cls.__name__} field", entry, ["type", "params", *fields])
    del beside["type"]
    params = beside.pop("params", None)
    params = {} if params is None else checks.mapping("params", params)
    nested = checks.keywords(f"{cls.__name__} field", params, fields)
    if twice := beside.keys() & nested.keys():
        raise ValueError(f"the field {min(twice)!r} is given twice")
    return cls(**{key: _field_value(fields[key], value) for key, value in (beside | nested).items()})


def _field_value(field: dataclasses.Field, value: object) -> object:
    if value is None and field.default is None:
        return None
    annotation = field.type if isinstance(field.type, str) else getattr(field.type, "__name__", "")
    return _CHECKS[annotation](field.name, value) if annotation in _CHECKS else _frozen(value)


def _frozen(value: object) -> object:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _document_of(task: Task, folder: Path) -> dict[str, Any]:
    builder = find_builder(task.observations)
    params = {key: _plain(f"the observation parameter {key}", value) for key, value in builder.params.items()}
    robot: Any = task.robot
    if isinstance(robot, Robot):
        file = Path(robot.file)
        file = file.relative_to(folder) if file.is_relative_to(folder) else file
        robot = _plain("robot", dataclasses.asdict(robot) | {"file": file.as_posix()})
    special = {
        "robot": robot,
        "objective": _entry(Objective, task.objective),
        "geoms": [_entry(Geom, geom) for geom in task.geoms],
        "observations": {"type": builder_name(builder), "params": params},
    }
    document: dict[str, Any] = {"version": VERSION}
    for field in dataclasses.fields(task):
        value = getattr(task, field.name)
        if field.name in special:
            document[field.name] = special[field.name]
        elif field.name in _ALWAYS_WRITTEN or (field.name != "name" and value != field.default):
            document[field.name] = _plain(field.name, value)
    return document


def _entry(base: type[Base], instance: Any) -> dict[str, Any]:
    """The type, and the fields that differ from what the class would choose."""
    cls = type(instance)
    given = {}
    for field in dataclasses.fields(instance):
        value = getattr(instance, field.name, None)
        if field.init and not (type(value) is type(field.default) and value == field.default):
            given[field.name] = value
    if isinstance(instance, Geom):
        for derived in ("name", "keepout"):
            others = {key: value for key, value in given.items() if key != derived}
            with contextlib.suppress(TypeError):  # A subclass may require the field.
                if getattr(cls(**others), derived) == getattr(instance, derived):
                    given = others
    given = {key: _plain(f"{cls.__name__}.{key}", value) for key, value in given.items()}
    if "type" in given or "params" in given:
        given = {"params": given}
    return {"type": name_for(base, cls), **given}


def _plain(field: str, value: Any) -> Any:
    """A value as the data of a file. `field` names it in the error, if a file cannot hold it."""
    if isinstance(value, TileMap):
        return value.to_dict()
    if isinstance(value, RandomMapContext | Obstacle):
        value = value.settings() if isinstance(value, Obstacle) else dataclasses.asdict(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: _plain(field, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(field, item) for item in value]
    if value is None or type(value) in (bool, int, float, str):
        return value
    allowed = "numbers, text, lists and dicts"
    raise ValueError(f"{field} cannot be saved: a task file holds only {allowed}, not {checks.shown(value)}")
