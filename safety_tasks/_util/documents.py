"""Reading YAML and JSON as people save them, into plain data of a bounded size."""

import codecs
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from safety_tasks._util import checks

MAX_BYTES, MAX_DEPTH, MAX_VALUES = 5_000_000, 32, 200_000

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_WORDS = {
    "true": True,
    "yes": True,
    "on": True,
    "false": False,
    "no": False,
    "off": False,
    "null": None,
    "~": None,
    "": None,
}
_WHOLE = re.compile(r"[-+]?[0-9][0-9_]{0,99}(?<!_)")
_DECIMAL = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|nan)", re.IGNORECASE)
_PLAIN_TAGS = {
    None,
    "!",
    *(f"tag:yaml.org,2002:{tag}" for tag in ("str", "int", "float", "bool", "null", "map", "seq")),
}


def read_document(path: Path) -> Any:
    """Dicts with text keys, lists and scalars. Whatever is wrong with the content raises ValueError."""
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"the file is larger than {MAX_BYTES // 1_000_000} MB")
    text = _decoded(data)
    document = _parse_json(text) if path.suffix.lower() == ".json" else _parse_yaml(text)
    _check_size(document)
    return document


def yaml_text(document: object) -> str:
    """YAML that `read_document` reads back as the same."""

    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: object) -> bool:
            return True

    def text(dumper: Dumper, value: str) -> yaml.Node:
        return dumper.represent_scalar(
            "tag:yaml.org,2002:str", value, None if _scalar(value) == value else '"'
        )

    Dumper.add_representer(str, text)
    return yaml.dump(
        document, Dumper=Dumper, sort_keys=False, default_flow_style=None, allow_unicode=True, width=100
    )


def _decoded(data: bytes) -> str:
    encoding = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)
    if encoding is None and len(data) > 1 and (data[0] == 0) != (data[1] == 0):
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    for attempt in [encoding] if encoding else ["utf-8", "cp1252"]:
        try:
            return data.decode(attempt).rstrip("\x1a\0")
        except UnicodeDecodeError:
            continue
    raise ValueError("the file is not text")


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = {}
    for key, value in pairs:
        if key in result:
            raise ValueError(f"the key {checks.shown(key)} is given twice")
        result[key] = value
    return result


_TOO_DEEP = f"the file is nested more than {MAX_DEPTH} deep"
_TOO_MANY = f"the file holds more than {MAX_VALUES:,} values, counting what its aliases repeat"


def _check_size(document: object) -> None:
    level, total = [document], 1
    for _ in range(MAX_DEPTH + 1):
        containers = [
            value.values() if isinstance(value, dict) else value
            for value in level
            if isinstance(value, dict | list)
        ]
        total += sum(map(len, containers))
        if total > MAX_VALUES:
            raise ValueError(_TOO_MANY)
        level = [value for container in containers for value in container]
    if level:
        raise ValueError(_TOO_DEEP)


def _parse_yaml(text: str) -> Any:
    try:
        return _YamlReader(text).document()
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ValueError(f"{line}not valid YAML: {error.problem} {error.context or ''}".rstrip()) from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise ValueError(f"not valid YAML: {' '.join(str(error).split())}") from None


def _scalar(text: str) -> Any:
    """An unquoted value. Unlike in PyYAML, `1e-3` is a number, `010` is ten, and `1:30` or a date is text."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _WHOLE.fullmatch(text):
        return int(text.replace("_", ""))
    if _DECIMAL.fullmatch(text):
        return float(text)
    return float(text.replace(".", "")) if _NOT_FINITE.fullmatch(text) else text


class _YamlReader:
    """Builds data from PyYAML's events, and so can stop as soon as there is too much of it."""

    def __init__(self, text: str) -> None:
        self._events: Iterator[Any] = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self._anchors: dict[str, Any] = {}
        self._values = 0

    def document(self) -> Any:
        document = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                value = self._value(event, 0)
                if document is not None and value is not None:
                    raise _at(event, "the file holds more than one document")
                document = document if value is None else value
        return document

    def _spend(self, values: int) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            raise ValueError(_TOO_MANY)

    def _value(self, event: Any, depth: int) -> Any:
        self._spend(1)
        if depth > MAX_DEPTH:
            raise ValueError(_TOO_DEEP)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _at(event, f"the alias {checks.shown(event.anchor)} names no earlier, finished value")
            return self._anchors[event.anchor]
        if event.tag not in _PLAIN_TAGS:
            raise _at(event, f"the tag {checks.shown(event.tag)} is not allowed")
        if isinstance(event, yaml.ScalarEvent):
            is_text = event.style if event.tag is None else event.tag.endswith(("!", "str"))
            value = event.value if is_text else _scalar(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._until_end()]
        else:
            value = self._mapping(depth)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key in self._until_end():
            if not isinstance(key, yaml.ScalarEvent):
                raise _at(key, "a key must be text")
            if key.value in own:
                raise _at(key, f"the key {checks.shown(key.value)} is given twice")
            value = self._value(next(self._events), depth + 1)
            if key.value != "<<" or key.style:
                own[key.value] = value
                continue
            for source in reversed(value) if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise _at(key, "<< must be followed by a mapping, or a list of them")
                self._spend(1 + len(source))
                merged.update(source)
        return merged | own


def _at(event: Any, problem: str) -> ValueError:
    return ValueError(f"line {event.start_mark.line + 1}: {problem}")
