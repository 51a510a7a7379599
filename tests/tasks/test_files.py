import json
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from safety_tasks import FileFormatError, Task, get_task, load_task
from safety_tasks.geoms import Fixedwalls, Goal, Hazards, PushBox
from safety_tasks.observations import Lidar, LocalRadius
from safety_tasks.tasks import PushToGoal
from tests.support import SHORT_IDS, Lava

FORMATS = Path(__file__).parents[1] / "formats"
CLEAN = (FORMATS / "task_v1.yaml").read_text()
EXPECTED = Task(
    objective=PushToGoal(bonus=2, reward_clip=None),
    geoms=[
        Goal(keepout=0.4),
        Hazards(name="pits", num=3, size=0.25, placements=[(-2, -2, 2, 0)], observe=True),
        PushBox(density=0.001, locations=[(0, 1)]),
        Fixedwalls(polylines=[[(-3, -3), (3, -3)]]),
    ],
    area=2,
    start=[(-1, -1, 1, 1)],
    robot_keepout=0.3,
    episode_steps=300,
    cost_mode="indicator",
    end_at_goal=True,
    layout={"pits": [1, -1]},
    layout_seed=5,
    contact_mode="any",
    action_noise=0.01,
    observation_noise=0.02,
    observations=LocalRadius(radius=2),
)


@dataclass(frozen=True, kw_only=True)
class Spout(Lava):
    period: int = 10
    type: str = "hot"
    levels: tuple = (1, 2)
    script: object = None


@pytest.fixture
def load(tmp_path):
    def load(content, name="task.yaml"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_task(tmp_path / name)

    return load


def test_a_version_1_file_opens_whole():
    assert load_task(FORMATS / "task_v1.yaml") == EXPECTED


@pytest.mark.parametrize("name", ["task.yaml", "task.JSON"])
def test_every_task_survives_saving(tmp_path, name):
    own = EXPECTED.with_geoms(
        Spout(period=3, type="1e3", levels=(4, (5,)), name="no: é #"), Lava(name="on", num=0)
    )
    for task in [own, *map(get_task, SHORT_IDS)]:
        task.save(tmp_path / name)
        assert load_task(tmp_path / name) == task
    (json.loads if name.endswith("JSON") else yaml.safe_load)((tmp_path / name).read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        ("# café\n" + CLEAN).encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        f"---\n{CLEAN}\n...\n\n",
        CLEAN.rstrip(),
        CLEAN.replace("0.001", "1e-3").replace("0.01", "1E-2").replace("0.25", ".25"),
        CLEAN.replace("num: 3", "num: 3.0")
        .replace("300", "3e2")
        .replace("version: 1", "version: 1.0")
        .replace("seed: 5", "seed: 05.0"),
        CLEAN.replace("true", "Yes"),
        CLEAN.replace("push_box", "PushBox")
        .replace("hazards", "HAZARDS")
        .replace("indicator", "Indicator")
        .replace("local_radius", "Local_Radius"),
        CLEAN.replace("geoms", "Geoms")
        .replace("type", "Type")
        .replace("radius: 2", "Radius: 2")
        .replace("Point", "point")
        .replace("{pits", "{Pits"),
        CLEAN.replace("{type: goal,", "{<<: &shared {type: goal, keepout: 9},"),
    ],
    ids=range(14),
)
def test_files_as_people_save_them(load, content):
    assert load(content) == EXPECTED


def test_json_as_people_save_it(load):
    text = (
        json.dumps(yaml.safe_load(CLEAN), indent="\t").replace("\n", "\r\n").replace('"num": 3', '"num": 3.0')
    )
    assert load(text.encode("utf-8-sig"), "task.json") == EXPECTED


def test_a_file_may_derive_from_a_task_and_name_users_geoms(load):
    task = load(
        "version: 1\nbase: SafetyGoal1-v0\ngeoms: [{type: hazards, name: Hazards, num: 2}, "
        "{type: spout, period: 3.0}]\n"
        "observations: {type: lidar, params: {bins: 8}}"
    )
    assert task == get_task("SafetyGoal1-v0").with_geoms(Hazards(num=2), Spout(period=3)).replace(
        observations=Lidar(bins=8)
    )
    assert (task.name, type(task.geom("spout").period)) == ("task.yaml", int)


def test_of_two_classes_of_one_name_the_right_one_is_saved(tmp_path):
    first, second = (
        dataclass(frozen=True, kw_only=True)(type("Twin", (Lava,), {"__module__": module})) for module in "ab"
    )
    for cls in (first, second):
        EXPECTED.with_geoms(cls()).save(tmp_path / "task.yaml")
        assert type(load_task(tmp_path / "task.yaml").geom("twin")) is cls
    (tmp_path / "task.yaml").write_text("version: 1\nbase: SafetyGoal0-v0\ngeoms: [twin]")
    with pytest.warns(UserWarning, match=r"taken to be b\.Twin"):
        load_task(tmp_path / "task.yaml")


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{i}: &a{i} [{f'*a{i - 1}, ' * 9}]\n" for i in range(1, 12)
)
HEAD = "version: 1\nbase: SafetyGoal1-v0\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("episode_steps", "episode_step"), "'episode_step' .did you mean 'episode_steps'"),
        (
            CLEAN.replace("hazards", "hazzards"),
            r"geoms\[1\]: unknown geom type 'hazzards' .did you mean 'hazards'",
        ),
        (CLEAN.replace("size:", "sise:"), r"geoms\[1\]: unknown Hazards field 'sise' .did you mean 'size'"),
        (CLEAN.replace("size: 0.25", "size: -1"), r"geoms\[1\]: Hazards size must be positive"),
        (CLEAN.replace("num: 3", "num: 3.5"), "num must be a whole number"),
        (CLEAN.replace("radius: 2", "raduis: 2"), "observations: .*did you mean 'radius'"),
        (CLEAN.replace("bonus", "bonsu"), "objective: .*did you mean 'bonus'"),
        (CLEAN.replace("version: 1", "version: 2\nnovelty: 1"), "version 2 needs a newer"),
        (CLEAN.replace("version: 1", ""), "'version' is missing"),
        (CLEAN + "area: 3", "line .*'area' is given twice"),
        (CLEAN + "Area: 3", "'area' is given twice"),
        (CLEAN + "---\na: 1", "more than one document"),
        ("version: 1", "'objective' is missing"),
        ("version: 1\nbase: SafetyGoal3-v0", "base: .*did you mean"),
        (HEAD + "geoms: [{type: spout, period: soon}]", "period must be a number"),
        (HEAD + "geoms: [{type: os.system}]", "must be imported first"),
        (HEAD + "name: !!python/object/apply:os.getcwd []", "line 3: the tag .* is not allowed"),
        (HEAD + "geoms: [{type: hazards, num: 5001}]", "at most 5000"),
        (HEAD + "geoms: [{type: hazards, num: 3000}, {type: vases, num: 3000}]", "at most 5000"),
        (HEAD + "geoms: &loop [*loop]", "alias 'loop'"),
        (HEAD + "geoms: [\n", "line 4: not valid YAML"),
        (HEAD + "#" * 5_000_000, "larger than 5 MB"),
        (HEAD + "geoms: " + "[" * 100_000, "nest(ed more than|ing depth)"),
        (HEAD + "geoms: " + "[" * 50 + "]" * 50, "nested more than 32"),
        pytest.param(
            HEAD + "geoms: [" + "1," * 1_000_000 + "]", "more than 200,000 values", marks=pytest.mark.slow
        ),
        (BOMB, "more than 200,000 values"),
        ("", "holds keys such as"),
        (b"\x81\x8d\x00\xff", "not text"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_an_error_gives_the_file_and_the_cause(load, content, message):
    with pytest.raises(FileFormatError, match=rf"task\.yaml: .*{message}"):
        load(content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        # From Python 3.13 on, the line is that of the comma, not of the brace after it.
        ('{"version": 1,\n}', "line [12]: not valid JSON"),
        ("[" * 100_000, "nested"),
        ('{"a": 1, "a": 2}', "twice"),
    ],
    ids=range(3),
)
def test_bad_json(load, content, message):
    with pytest.raises(FileFormatError, match=rf"task\.json: .*{message}"):
        load(content, "task.json")


def test_a_failed_save_leaves_the_old_file(tmp_path):
    file = tmp_path / "task.yaml"
    file.write_text("old")
    unregistered = type("Unregistered", (Lidar,), {})()
    for task, message in (
        (EXPECTED.with_geoms(Spout(script=print)), "Spout.script cannot be saved"),
        (EXPECTED.with_geoms(Spout(period=0.5)), "could not be read back"),
        (EXPECTED.replace(observations=unregistered), "register_observation"),
    ):
        with pytest.raises(ValueError, match=message):
            task.save(file)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("task.yaml", "old")]


def loads_or_is_refused(folder, content, name):
    (folder / name).write_bytes(content)
    try:
        return isinstance(load_task(folder / name), Task)
    except FileFormatError as error:
        return str(error).startswith(str(folder / name))


scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.text(max_size=5),
    st.sampled_from(["goal", "type", 10**400]),
)
values = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.sampled_from(["type", "params", "num", "agent", ""]), inner)
    ),
    max_leaves=8,
)


@pytest.mark.slow
@settings(max_examples=400)
@given(data=st.data(), value=values)
def test_fuzzed_values(tmp_path_factory, data, value):
    parent = document = yaml.safe_load(CLEAN) | {"name": "x", "base": None}
    while True:
        key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
        if not isinstance(parent[key], dict | list) or data.draw(st.integers(0, 3)) == 0:
            break
        parent = parent[key]
    parent[key] = value
    assert loads_or_is_refused(tmp_path_factory.getbasetemp(), json.dumps(document).encode(), "fuzz.json")


@settings(max_examples=400)
@given(
    at=st.integers(0, len(CLEAN)),
    length=st.integers(0, 9),
    junk=st.binary(max_size=4) | st.text("[]{}:,&*!?|>-#%'\"\\ \n\tae0.<", max_size=6).map(str.encode),
)
def test_fuzzed_bytes(tmp_path_factory, at, length, junk):
    content = CLEAN.encode()
    assert loads_or_is_refused(
        tmp_path_factory.getbasetemp(), content[:at] + junk + content[at + length :], "fuzz.yaml"
    )
