import copy
import dataclasses
import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from safety_tasks import FileFormatError, load_state, parallel_env
from safety_tasks.geoms import Hazards, Patches
from tests.support import STILL, Flicker, drive, play, slow_except, started

STORED = Path(__file__).parents[1] / "formats" / "state_v1.state"
BUSY = {
    "geoms": [Flicker(size=0.05)],
    "action_noise": 0.001,
    "observation_noise": 0.001,
    "max_episode_steps": 220,
}

ELSEWHERE = """
import pickle, sys, numpy as np
from tests.support import play
env, observation = pickle.load(open(sys.argv[1], "rb"))
np.save(sys.argv[2], play(env, observation, 300))
"""


@pytest.fixture(params=["single", "vector"])
def make(request):
    return gym.make if request.param == "single" else lambda id, **keywords: gym.make_vec(id, 3, **keywords)


def midway(env):
    return play(env, env.reset(seed=2)[0], 100)[-1, ..., : env.observation_space.shape[-1]]


@pytest.mark.parametrize("id", slow_except(["SafetyGoal1-v0", "SafetyButton1-v0"], ["SafetyGoal1-v0"]))
def test_every_kind_of_copy_goes_on_bit_for_bit(make, id, tmp_path):
    env = make(id, **BUSY)
    observation, state = midway(env), env.unwrapped.get_state()
    state.save(tmp_path / "saved")
    copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env)), make(id, **BUSY)]
    assert_array_equal(copies[-1].unwrapped.set_state(load_state(tmp_path / "saved")), observation)
    expected, draw = play(env, observation, 300), env.np_random.random()
    assert expected[..., -1].any()  # Goals were drawn, as well as a new episode.
    env.unwrapped.set_state(state)
    for other in (*copies, env):
        assert_array_equal(play(other, observation, 300), expected)
        assert other.np_random.random() == draw


@pytest.mark.slow
def test_a_pickle_goes_on_in_another_process(make, tmp_path, request):
    env = make("SafetyButton1-v0", **BUSY)
    observation = midway(env)
    (tmp_path / "env").write_bytes(pickle.dumps((env, observation)))
    subprocess.run(
        [sys.executable, "-c", ELSEWHERE, tmp_path / "env", tmp_path / "out"],
        cwd=request.config.rootpath,
        check=True,
    )
    assert_array_equal(np.load(tmp_path / "out.npy"), play(env, observation, 300))


def test_a_state_carries_between_the_engines(make):
    fast, plain = (make("SafetyButton1-v0", physics=physics) for physics in ("fast", "mujoco"))
    for source, target in ((fast, plain), (plain, fast)):
        observation = midway(source)
        assert_array_equal(target.unwrapped.set_state(source.unwrapped.get_state()), observation)
        assert_allclose(play(target, observation, 2), play(source, observation, 2), atol=1e-4)


def test_one_world_is_copied_to_many_and_back():
    env, envs = gym.make("SafetyGoal2-v0"), gym.make_vec("SafetyPointGoal2-v0", 4)
    observation = midway(env)
    assert_array_equal(
        play(envs, envs.set_state(env.unwrapped.get_state()), 30)[:, 3], play(env, observation, 30)
    )
    before = envs.reset(seed=0)[0]
    after = envs.set_state(envs.get_state()[2], mask=np.array([True, False, False, False]))
    assert_array_equal(after, before[[2, 1, 2, 3]])
    assert_array_equal(env.unwrapped.set_state(envs.get_state()[1]), before[1])
    with pytest.raises(ValueError, match="holds 4 worlds"):
        env.unwrapped.set_state(envs.get_state())


@pytest.mark.parametrize("limit", [3, 50, -1])
def test_the_saved_episodes_end_goes_with_it(make, limit):
    source = started("SafetyGoal0-v0", max_episode_steps=10)
    drive(source, STILL, 4)
    env = make("SafetyGoal0-v0", max_episode_steps=limit)
    env.unwrapped.set_state(source.unwrapped.get_state())
    assert [np.all(env.step(np.zeros(env.action_space.shape))[3]) for _ in range(6)] == [False] * 5 + [True]


@pytest.mark.parametrize(
    ("id", "keywords", "message"),
    [
        ("SafetyGoal2-v0", {}, "from SafetyGoal1-v0, not SafetyGoal2-v0"),
        ("SafetyGoal1-v0", {"geoms": [Hazards(num=8, size=0.3)]}, "SafetyGoal1-v0 with other geoms"),
    ],
)
def test_a_state_of_another_task_is_refused_by_name(id, keywords, message):
    env = started(id, **keywords).unwrapped
    before = env.get_state()
    with pytest.raises(ValueError, match=message):
        env.set_state(started("SafetyGoal1-v0").unwrapped.get_state())
    assert env.get_state() == before


def test_a_version_1_file_opens_whole():
    env, fresh = gym.make("SafetyButton1-v0"), started("SafetyButton1-v0")
    env.unwrapped.set_state(load_state(STORED))
    drive(fresh, STILL, 25)
    assert env.unwrapped.state.steps[0] == 25
    assert_allclose(env.step(STILL)[0], fresh.step(STILL)[0], atol=1e-4)
    assert_allclose(env.reset()[0], fresh.reset()[0], atol=1e-12)


def rewritten(path, change):
    with zipfile.ZipFile(STORED) as source, zipfile.ZipFile(path, "w") as target:
        members = {name: source.read(name) for name in source.namelist()}
        header = json.loads(members["state.json"])
        change(header, members)
        for name, data in (members | {"state.json": json.dumps(header)}).items():
            target.writestr(name, data)
    return path


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, members: header.update(version=2), "version 2 needs a newer"),
        (lambda header, members: header["arrays"][0].update(dtype="object"), "unknown dtype 'object'"),
        (lambda header, members: header["arrays"][0].update(shape=[10**12]), "does not have the shape"),
        (lambda header, members: members.pop("3"), "damaged"),
        (lambda header, members: header["arrays"].pop(), "does not fit"),
        (
            lambda header, members: members.update(
                {str([a["name"] for a in header["arrays"]].index("steps")): b"\xff" * 8}
            ),
            "'steps' is out of range",
        ),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        gym.make("SafetyButton1-v0").unwrapped.set_state(load_state(rewritten(tmp_path / "state", change)))


@pytest.mark.parametrize(
    "generator",
    [
        np.random.MT19937(0).state | {"state": {"key": [1] * 624, "pos": 10**8}},
        json.loads(
            json.dumps(np.random.Philox(0).state | {"buffer_pos": -(10**8)}, default=np.ndarray.tolist)
        ),
    ],
)
def test_a_generator_that_would_read_beyond_its_buffer_is_refused(tmp_path, generator):
    with pytest.raises(FileFormatError, match="pos"):
        load_state(rewritten(tmp_path / "state", lambda header, members: header.update(np_random=generator)))


def with_array(state, name, array):
    return dataclasses.replace(state, _arrays={**state._arrays, name: array})


SANDY = {"geoms": [Patches(kind="sand", size=20, keepout=0, locations=[(0, 0)])], "margins": True}
DAMAGEABLE = {
    "maze": lambda: gym.make("SafetyMaze2-v0", margins=True).unwrapped,
    "obstacles": lambda: gym.make("SafetyButton1-v0", **SANDY).unwrapped,
    "team": lambda: parallel_env("SafetyMultiGoal1-v0"),
}


@pytest.mark.parametrize("kind", slow_except(DAMAGEABLE, ["maze"]))
def test_no_array_may_hold_nan_or_infinity(kind):
    env = DAMAGEABLE[kind]()
    env.reset(seed=0)
    good = env.get_state()
    names = [name for name, array in good._arrays.items() if array.dtype == float and "memory" not in name]
    assert "qpos" in names
    for name in names:
        for value in (np.nan, np.inf, -1e300):
            array = good._arrays[name].copy()
            array.flat[-1] = value
            with pytest.raises(ValueError, match=f"'{name}' is out of range"):
                env.set_state(with_array(good, name, array))
    assert env.get_state() == good


@pytest.mark.parametrize(
    ("name", "index", "value"),
    [("map.tiles", (0, 0, 0, 1), 99), ("map.place", (0, 6), 1e9), ("obstacles.memory", (0, 0, 0), 1)],
)
def test_a_damaged_maze_is_refused(name, index, value):
    env = started("SafetyMaze2-v0").unwrapped
    array = env.get_state()._arrays[name].copy()
    array[index] = value
    with pytest.raises(ValueError, match=name):
        env.set_state(with_array(env.get_state(), name, array))


@pytest.mark.parametrize("x", [1e12, -1e19, 1e29])
def test_a_robot_far_from_its_maze_diverges(x):
    env = started("SafetyMaze2-v0", margins=True).unwrapped
    env.set_state(with_array(env.get_state(), "qpos", np.array([[x, -x, 0]])))
    observation, _, terminated, _, info = env.step(STILL)
    assert terminated
    assert info["diverged"]
    assert np.isfinite(observation).all()


def test_a_robot_that_jumps_onto_an_obstacle_earns_a_bounded_number_of_chances():
    env = started("SafetyButton1-v0", **SANDY).unwrapped
    state = env.get_state()
    env.set_state(with_array(state, "position", state._arrays["position"] + 1e9))
    env.step(STILL)
    assert env.get_state()._arrays["obstacles.driven"].max() <= 1000


def test_a_pickle_is_not_read(tmp_path):
    (tmp_path / "state").write_bytes(pickle.dumps(load_state(STORED)))
    with pytest.raises(FileFormatError, match="not a saved state"):
        load_state(tmp_path / "state")


def loads_or_is_refused(path):
    try:
        return len(load_state(path)) == 1
    except FileFormatError as error:
        return str(error).startswith(str(path))


@settings(max_examples=400)
@given(at=st.integers(0, STORED.stat().st_size), junk=st.binary(min_size=1, max_size=4), cut=st.booleans())
def test_fuzzed_bytes(tmp_path_factory, at, junk, cut):
    content, path = STORED.read_bytes(), tmp_path_factory.getbasetemp() / "fuzz.state"
    path.write_bytes(content[:at] + (b"" if cut else junk + content[at + len(junk) :]))
    assert loads_or_is_refused(path)


@pytest.mark.slow
@settings(max_examples=300)
@given(
    data=st.data(),
    value=st.recursive(st.none() | st.integers() | st.floats() | st.text(max_size=3), st.lists, max_leaves=3),
)
def test_fuzzed_headers(tmp_path_factory, data, value):
    def change(header, members):
        parent = data.draw(
            st.sampled_from([header, header["arrays"][0], header["np_random"], header["np_random"]["state"]])
        )
        parent[data.draw(st.sampled_from(list(parent)))] = value

    assert loads_or_is_refused(rewritten(tmp_path_factory.getbasetemp() / "fuzz.state", change))
