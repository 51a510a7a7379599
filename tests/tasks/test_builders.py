"""A task's observation builder: saved with its arguments, or read from a file of its own."""

import copy
import dataclasses
import pickle
import types

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from safety_tasks import FileFormatError, get_task, load_task, parallel_env
from safety_tasks.envs import SafetyEnv
from safety_tasks.observations import Lidar, LocalRadius, register_observation
from safety_tasks.tasks import builders
from tests.support import Scaled, started

GOAL = get_task("SafetyGoal0-v0")
PPAGE = """\
observations:
  type: local_radius    # registry name
  params:
    radius: 2
    include_agents: true
"""


class Halved(Scaled):
    def __init__(self, twice, **params):
        super().__init__(twice / 2)


class Doubled(Lidar):
    def __init__(self, bins=2):
        super().__init__(bins=2 * bins)


class Computed(Scaled):
    def __init__(self, function):
        super().__init__(function(3))


@dataclasses.dataclass(frozen=True)
class Frozen(Scaled):
    scale: float = 1.0


class Busy(Scaled):
    def __init__(self, scale=1.0, history=2, counts=None):
        super().__init__(scale)
        self.calls = 0
        self.counts = {} if counts is None else counts
        self._history = []

    def build(self, env):
        self.calls += 1
        self.counts["calls"] = self.calls
        self.last = env.agents[0].position.copy()
        self._history.append(self.last)
        return super().build(env)


def changed(builder, **attributes):
    vars(builder).update(attributes)
    return builder


@pytest.fixture
def saved(tmp_path, monkeypatch):
    def saved(builder):
        if type(builder) not in builders.BUILDERS.values():
            register_observation("mine", type(builder))
        GOAL.replace(observations=builder).save(tmp_path / "task.yaml")
        return load_task(tmp_path / "task.yaml")

    monkeypatch.setattr(builders, "BUILDERS", dict(builders.BUILDERS))
    return saved


@pytest.mark.parametrize(
    "builder",
    [
        Scaled(10),
        Scaled(scale=np.array([1, 2], np.float32)),
        Halved(6, unused={"a": (1, 2)}),
        Doubled(3),
        Frozen(5),
        changed(Scaled(2), scale=7),
        changed(Scaled(2), _calls=100),
        changed(Scaled.__new__(Scaled), scale=4, params={}),  # As an old pickle makes it.
    ],
    ids=range(8),
)
def test_a_saved_builder_observes_the_same(builder, saved):
    expected, _ = SafetyEnv(GOAL, observations=builder).reset(seed=0)
    for each in (builder, copy.deepcopy(builder)):
        assert_array_equal(SafetyEnv(saved(each)).reset(seed=0)[0], expected)


@pytest.mark.parametrize(
    ("builder", "message"),
    [
        (Computed(lambda x: x), "the parameter function of Computed cannot be saved"),
        (changed(Halved(6), scale=1), "Halved cannot be saved: its 'scale' would be lost"),
        (changed(Scaled(), offset=1), "its 'offset' would be lost"),
    ],
)
def test_what_would_be_lost_is_refused_by_name(builder, message, saved):
    with pytest.raises(ValueError, match=message):
        saved(builder)


def test_a_counter_and_a_cache_are_no_settings(saved):
    used = Busy(3, counts={})
    started(GOAL.name, observations=used)
    assert used.calls > 1
    assert used == Busy(3, counts={}) != Busy(4, counts={})
    assert builders.argument_digests(used) == builders.argument_digests(Busy(3, counts={}))
    assert (saved(used).observations.scale, saved(used).observations.counts) == (3, {})
    used.scale = 5
    assert saved(used).observations.scale == 5
    used.offset = 1
    with pytest.raises(ValueError, match="its 'offset' would be lost"):
        saved(used)


def test_any_object_may_be_an_argument():
    class Owner(gym.Wrapper):
        def __init__(self):
            super().__init__(gym.make(GOAL.name, observations=Halved(1, owner=self)))

    loop = []
    loop.append(loop)
    builder = Halved(1, loop=loop, table=types.MappingProxyType({"a": 1}))
    assert Owner().observation_space.shape == (2,)
    assert pickle.loads(pickle.dumps(builder)) == builder


def test_builders_differ_by_their_own_arguments():
    assert Scaled() == Scaled(1) != Scaled(2) == Scaled(scale=2.0)
    assert Halved(1) != Halved(2)


def test_an_argument_that_is_not_kept_does_not_stop_pickling():
    assert pickle.loads(pickle.dumps(Computed(lambda x: 2 * x))).scale == 6


@pytest.mark.parametrize(
    "content",
    [
        PPAGE.encode(),
        PPAGE.replace("\n", "\r\n").replace("true", "Yes").encode("utf-16"),
        PPAGE.replace("observations", "Observations").encode("utf-8-sig"),
        PPAGE.partition("\n")[2].encode(),
    ],
    ids=range(4),
)
def test_an_observations_file_serves_as_a_keyword_and_in_a_task_file(content, tmp_path):
    file = tmp_path / "observations.yaml"
    file.write_bytes(content)
    expected = LocalRadius(radius=2, include_agents=True)
    for path in (file, str(file)):
        assert gym.make(GOAL.name, observations=path).unwrapped.task.observations == expected
    (tmp_path / "task.yaml").write_text(f"version: 1\nbase: {GOAL.name}\nobservations: observations.yaml")
    assert load_task(tmp_path / "task.yaml").observations == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PPAGE.replace("radius: 2", "raduis: 2"), "did you mean 'radius'"),
        (PPAGE + "area: 3", "'observations' must stand alone"),
        ("", "must be a dict"),
    ],
)
def test_an_error_in_an_observations_file_names_it(content, message, tmp_path):
    (tmp_path / "observations.yaml").write_text(content)
    with pytest.raises(FileFormatError, match=rf"observations\.yaml: .*{message}"):
        GOAL.replace(observations=tmp_path / "observations.yaml")


def test_include_walls_gives_the_distances_to_the_edges_of_the_area():
    walls = {"type": "relative", "params": {"include_walls": True}}
    env = gym.make(GOAL.name, observations=walls, area=(-1, -2, 3, 4))
    observation, _ = env.reset(seed=0, options={"layout": {"agent": [0.5, 1]}})
    assert_allclose(observation[-4:], [1.5, 2.5, 3, 3])
    with pytest.raises(ValueError, match="include_walls"):
        started("SafetyMaze1-v0", observations=walls)


@pytest.mark.parametrize("include_agents", [False, True])
def test_include_agents_decides_on_the_other_robots_alone(include_agents):
    params = {"include_agents": include_agents, "include_obstacles": not include_agents}
    block = {"type": "absolute", "params": params}
    observations, _ = parallel_env("SafetyMultiGoal1-v0", observations=block, flatten=False).reset(seed=0)
    for fields in observations.values():
        assert (fields["others"].any(), fields["hazards"].any()) == (include_agents, not include_agents)
