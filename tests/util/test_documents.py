import json
import math

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from safety_tasks._util.documents import read_document, yaml_text

UNICODE = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
WESTERN_NAMES = ["é", "ü", "Größe", "„Fuß“", "“CAFÉ”", "5 €", "°±²"]


@pytest.fixture
def read(tmp_path):
    def read(content, name="file.yaml"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_document(tmp_path / name)

    return read


@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["no mark", "mark"])
@pytest.mark.parametrize("encoding", UNICODE)
def test_unicode_is_read_exactly(read, encoding, mark):
    for name in [*WESTERN_NAMES, "迷宫", "лабиринт", "🙂"]:
        assert read(f"{mark}a: {name}".encode(encoding)) == {"a": name}
        assert read(f'{mark}["{name}"]\r\n\x1a'.encode(encoding), "file.json") == [name]


@pytest.mark.parametrize("name", WESTERN_NAMES)
def test_windows_1252_is_read_exactly(read, name):
    assert read(f"a: {name}".encode("cp1252")) == {"a": name}
    assert read(f'["{name}"]\r\n\x1a'.encode("cp1252"), "file.json") == [name]


@pytest.mark.parametrize("name", ["file.yaml", "file.json"])
@pytest.mark.parametrize(
    "junk", [bytes(range(256)), b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"\x81\x8d"], ids=range(3)
)
def test_binary_files_are_refused(read, junk, name):
    with pytest.raises(ValueError, match=r"not text|not valid"):
        read(junk, name)


def test_utf_16_that_lost_a_byte_is_refused(read):
    content = "a: 1  # One.\nb: 2\n".encode("utf-16")
    with pytest.raises(ValueError, match="not text"):
        read(content[:20] + content[21:])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1e-3", 0.001),
        ("+1.E-3", 0.001),
        ("010", 10),
        ("2_000", 2000),
        ("-.INF", -math.inf),
        ("yEs", True),
        ("OFF", False),
        ("~", None),
        ("", None),
        ("0x10", "0x10"),
        ("1:30", "1:30"),
        ("2024-02-01", "2024-02-01"),
        ("=", "="),
        ("'010'", "010"),
        ("!!str 010", "010"),
        ("! 010", "010"),
        ("!!int '010'", 10),
    ],
)
def test_scalars(read, text, expected):
    value = read(f"a: {text}")["a"]
    assert value == expected
    assert type(value) is type(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{1: a, no: b, ~: c, '<<': d}", {"1": "a", "no": "b", "~": "c", "<<": "d"}),
        ("[&a 1, *a, &a 2, *a]", [1, 1, 2, 2]),
        ("{x: 1, <<: {x: 2, y: 2}}", {"x": 1, "y": 2}),
        ("{<<: {x: 1}, !!merge <<: {y: 2}}", {"x": 1, "y": 2}),
        ("[&a {x: 1}, &b {<<: *a, x: 2}, {<<: [*a, *b]}]", [{"x": 1}, {"x": 2}, {"x": 1}]),
        ("---\n---\na: 1\n...\n---\n", {"a": 1}),
        ("# Nothing.", None),
    ],
)
def test_keys_anchors_and_merges(read, text, expected):
    assert read(text) == expected


def repeated(first, template, times):
    """A list in which each item refers to the one before it, wherever the template has a star."""
    items = [template.replace("*", f"*a{index}") for index in range(times)]
    return "".join(f"- &a{index} {item}\n" for index, item in enumerate([first, *items]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb:\n  c: 1\n  'c': 2", "line 4: the key 'c' is given twice"),
        ("a: 1\n[b]: 2", "line 2: a key must be text"),
        ("a: 1\n<<: [2]", "line 2: << must be followed by a mapping"),
        ("a: *b", "line 1: the alias 'b'"),
        ("a: &a\n  <<: *a", "line 2: the alias 'a'"),
        ("a: !!binary aGk=", "line 1: the tag .*binary' is not allowed"),
        ("a: !!set {b}", "line 1: the tag .*set' is not allowed"),
        (repeated("[x]", "[*, *, *]", 30), "more than 200,000 values"),
        (repeated("{x: 1}", "{<<: [*, *, *]}", 30), "more than 200,000 values"),
        (repeated("[x]", "[*]", 40), "nested more than 32"),
        ("{a: " * 500 + "}" * 500, "nested more than 32"),
        ("? " * 500, "nested more than 32"),
    ],
    ids=range(12),
)
def test_refusals(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize("name", ["file.yaml", "file.json"])
def test_the_depth_limit_is_exact(read, name):
    deepest = "[" * 32 + "1" + "]" * 32
    assert read(deepest, name) == json.loads(deepest)
    with pytest.raises(ValueError, match="nested more than 32"):
        read(f"[{deepest}]", name)


def test_the_limit_on_values_is_exact_and_counts_aliases_but_not_keys(read):
    row = {f"k{index}": 0 for index in range(999)}
    rows = f"&row {json.dumps(row)}" + ", *row" * 198  # 199,000 values.
    assert read(f"[{rows}{', 0' * 999}]") == [row] * 199 + [0] * 999
    with pytest.raises(ValueError, match="more than 200,000 values"):
        read(f"[{rows}{', 0' * 1000}]")


WORDS = st.sampled_from(["1e3", "010", "yEs", "1:30", "~", "<<", ".nan"]) | st.text(" aé:#-0\n", max_size=4)
DOCUMENTS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
)


@given(document=DOCUMENTS)
def test_what_is_written_reads_back(read, document):
    text = yaml_text(document)
    assert read(text) == document
    assert yaml.safe_load(text) == document
