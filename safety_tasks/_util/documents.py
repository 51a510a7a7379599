"""Reading YAML and JSON as people save them, into plain data of a bounded size."""

import codecs
import json
import re
from pathlib import Path
from typing import Any

import yaml
from yaml.composer import Composer

from safety_tasks._util.checks import shown

SUFFIXES = (".yaml", ".yml", ".json")
MAX_BYTES = 5_000_000
MAX_DEPTH = 32
MAX_VALUES = 200_000

_TOO_DEEP = f"the file is nested more than {MAX_DEPTH} deep"
_TOO_MANY = f"the file holds more than {MAX_VALUES:,} values, counting what its aliases repeat"

_TEXT_TAG = "tag:yaml.org,2002:str"
_ALLOWED_TAG = re.compile(r"\?|tag:yaml\.org,2002:(str|int|float|bool|null|map|seq)")

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_WORDS = {**_BOOLEANS, "null": None, "~": None, "": None}
_WHOLE = re.compile(r"[-+]?[0-9][0-9_]{0,99}(?<!_)")
_DECIMAL = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|nan)", re.IGNORECASE)


def read_document(path: Path) -> Any:
    """Read a file as JSON if its name ends in `.json`, and otherwise as YAML.

    Returns:
        Lists, dicts with text keys, and scalars; None for an empty YAML file.

    Raises:
        ValueError: The content is malformed, repeats a key, or exceeds one of the three limits above.
    """
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ValueError(f"the file is larger than {MAX_BYTES // 1_000_000} MB")
    parse = _parse_json if path.suffix.lower() == ".json" else parse_yaml
    try:
        text = data.decode(json.detect_encoding(data), errors="safety_tasks.cp1252")
        document = parse(text.rstrip("\x1a\0"))  # DOS tools end a file with Ctrl-Z.
    except UnicodeError:
        raise ValueError("the file is not text") from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    _check_size(document)
    return document


def yaml_text(document: object) -> str:
    """YAML that `read_document`, and PyYAML too, read back as the same."""
    return yaml.dump(
        document, Dumper=_Dumper, sort_keys=False, default_flow_style=None, allow_unicode=True, width=100
    )


def _rest_as_cp1252(error: Any) -> tuple[str, int]:
    """A codec error handler: from its first byte that is not UTF-8, a file is Windows-1252."""
    if error.encoding != "utf-8":
        raise error
    return error.object[error.start :].decode("cp1252"), len(error.object)


codecs.register_error("safety_tasks.cp1252", _rest_as_cp1252)


def _check_size(document: object) -> None:
    level = [document]
    total = 1
    for _ in range(MAX_DEPTH + 1):
        containers = [value for value in level if isinstance(value, dict | list)]
        total += sum(map(len, containers))
        if total > MAX_VALUES:
            raise ValueError(_TOO_MANY)
        level = []
        for container in containers:
            level += container.values() if isinstance(container, dict) else container
    if level:
        raise ValueError(_TOO_DEEP)


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno}: not valid JSON: {error.msg}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = {}
    for key, value in pairs:
        if key in result:
            raise ValueError(f"the key {shown(key)} is given twice")
        result[key] = value
    return result


def parse_yaml(text: str) -> Any:
    """The one document in a text, as plain data. Raises ValueError if it is malformed."""
    try:
        documents = [document for document in yaml.load_all(text, _Loader) if document is not None]
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ValueError(f"{line}not valid YAML: {error.problem} {error.context or ''}".rstrip()) from None
    except yaml.YAMLError as error:
        raise ValueError(f"not valid YAML: {' '.join(str(error).split())}") from None
    if len(documents) > 1:
        raise ValueError("the file holds more than one document")
    return documents[0] if documents else None


def _scalar(text: str) -> Any:
    """An unquoted value. Unlike in PyYAML, `1e-3` is a number, `010` is ten, and `1:30` or a date is text."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _WHOLE.fullmatch(text):
        return int(text.replace("_", ""))
    if _DECIMAL.fullmatch(text):
        return float(text)
    return float(text.replace(".", "")) if _NOT_FINITE.fullmatch(text) else text


def _error_at(place: Any, problem: str) -> ValueError:
    return ValueError(f"line {place.start_mark.line + 1}: {problem}")


class _BoundedComposer(Composer):
    """PyYAML's composer, made to stop as soon as a file is too deep, or too large with its aliases."""

    def __init__(self) -> None:
        Composer.__init__(self)
        self.depth = 0
        self.values = 0
        self.sizes: dict[yaml.Node, int] = {}  # How many values each finished node holds.

    def compose_node(self: Any, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        if not isinstance(event, yaml.AliasEvent):
            # Two rules of YAML that PyYAML lacks: an anchor's name may be used again, and `!` marks text.
            self.anchors.pop(event.anchor, None)
            event.tag = _TEXT_TAG if event.tag == "!" else event.tag
        elif self.anchors.get(event.anchor) not in self.sizes:
            raise _error_at(event, f"the alias {shown(event.anchor)} names no earlier, finished value")
        if self.depth > MAX_DEPTH:
            raise ValueError(_TOO_DEEP)

        before = self.values
        self.depth += 1
        node = Composer.compose_node(self, parent, index)
        self.depth -= 1
        self.values += self.sizes.get(node, 1)
        self.sizes[node] = self.values - before
        if isinstance(parent, yaml.MappingNode) and index is None:
            self.values -= 1  # A key is not a value.
        if self.values > MAX_VALUES:
            raise ValueError(_TOO_MANY)
        return node


# libyaml's parser is many times faster than PyYAML's own, and allows the tabs of indented JSON.
_BaseLoader: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class _Loader(_BoundedComposer, _BaseLoader):
    """Builds lists, dicts with text keys, and scalars. It knows no tag that makes any other object."""

    def __init__(self, text: str) -> None:
        _BaseLoader.__init__(self, text)
        _BoundedComposer.__init__(self)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if not _ALLOWED_TAG.fullmatch(node.tag):
            raise _error_at(node, f"the tag {shown(node.tag)} is not allowed")
        return super().construct_object(node, deep)

    def construct_scalar(self, node: yaml.ScalarNode) -> Any:
        return node.value if node.tag == _TEXT_TAG else _scalar(node.value)

    def construct_mapping(self, node: yaml.MappingNode) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, value_node in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _error_at(key, "a key must be text")
            if key.value in own:
                raise _error_at(key, f"the key {shown(key.value)} is given twice")
            value = self.construct_object(value_node)
            if key.value != "<<" or key.style:
                own[key.value] = value
                continue
            # Not PyYAML's own merging, which lets the wrong source win if two of them share an ancestor.
            sources = value if isinstance(value, list) else [value]
            for source in reversed(sources):
                if not isinstance(source, dict):
                    raise _error_at(key, "<< must be followed by a mapping, or a list of them")
                merged.update(source)
        return merged | own


_Loader.add_implicit_resolver("?", re.compile(""), None)  # YAML's tag for unquoted values: see `_scalar`.


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        quote = None if _scalar(data) == data else '"'
        return self.represent_scalar(_TEXT_TAG, data, quote)


_Dumper.add_representer(str, _Dumper.represent_str)
