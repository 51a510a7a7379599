import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from safety_tasks import check_observation_builder
from safety_tasks.geoms import Buttons, Hazards, Pillars
from tests.support import STILL, Lava

NAMES = ["lidar", "ray_lidar", "absolute", "relative", "local_radius", "local_only"]
LAYOUT = {"agent": [1, 1, np.pi / 2], "goal": [1, 3], "hazards": [[0, 1], [4, 5]]}
HAZARDS = [Hazards(num=2)]
coordinates = st.floats(-4, 4)


def fields(type, layout=LAYOUT, geoms=HAZARDS, **params):
    env = gym.make(
        "SafetyGoal0-v0", geoms=geoms, observations={"type": type, "params": params}, flatten=False
    )
    observation, _ = env.reset(seed=0, options={"layout": layout})
    assert observation in env.observation_space
    return observation


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("task", ["SafetyButton1-v0", "SafetyRace1-v0"])
def test_built_ins_keep_the_contract(name, task):
    assert check_observation_builder(name, task) is None


@pytest.mark.parametrize("name", NAMES)
def test_named_slices_tile_the_flat_observation_and_are_the_dict(name):
    flat, nested = (
        gym.make_vec("SafetyPush1-v0", 3, observations=name, flatten=flatten) for flatten in (True, False)
    )
    array, by_name = flat.reset(seed=0)[0], nested.reset(seed=0)[0]
    assert (array in flat.observation_space, by_name in nested.observation_space) == (True, True)
    assert list(by_name) == list(flat.observation_slices) == list(nested.single_observation_space.keys())
    assert_array_equal(np.hstack(list(by_name.values())), array)
    for field, columns in flat.observation_slices.items():
        assert_array_equal(array[:, columns], by_name[field])


@pytest.fixture(scope="module")
def lidars():
    blocks = {
        aliasing: {"type": "lidar", "params": {"bins": 10, "range": 5, "aliasing": aliasing}}
        for aliasing in (True, False)
    }
    return {aliasing: gym.make("SafetyGoal0-v0", observations=block) for aliasing, block in blocks.items()}


@given(x=coordinates, y=coordinates, yaw=coordinates, aliasing=st.booleans())
def test_the_lidar_follows_its_formula(lidars, x, y, yaw, aliasing):
    seen = lidars[aliasing].reset(options={"layout": {"agent": [0, 0, yaw], "goal": [x, y]}})[0][12:]
    bearing = (np.arctan2(y, x) - yaw) % (2 * np.pi) * 10 / (2 * np.pi)
    index, share, strength, expected = int(bearing), bearing % 1, max(0, 1 - np.hypot(x, y) / 5), np.zeros(10)
    expected[np.array([index - 1, index, index + 1]) % 10] = strength * np.array(
        [(1 - share) * aliasing, 1, share * aliasing]
    )
    assert seen.max() == pytest.approx(strength, abs=1e-12)
    if np.hypot(x, y) > 1e-6 and (aliasing or 1e-9 < share < 1 - 1e-9):  # Otherwise rounding picks the bin.
        assert_allclose(seen, expected, atol=1e-12)


def test_a_bearing_a_hair_below_zero():
    assert fields("lidar", {"agent": [0, 0, 0], "goal": [1.5, -1e-18]})["goal_lidar"][[15, 0]].tolist() == [
        0.5,
        0.5,
    ]


def test_compasses_point_in_the_robots_frame():
    assert list(fields("lidar", compass=True))[4:] == ["goal_lidar", "goal_comp", "hazards_lidar"]
    observation = fields("ray_lidar", compass=["hazards", "goal"])
    assert_allclose(observation["goal_comp"], [2 / 2.001, 0], atol=1e-12)
    assert_allclose(observation["hazards_comp"], [0, 1 / 1.001, 4 / 5.001, -3 / 5.001], atol=1e-12)


def test_rays_see_flat_and_solid_outlines_and_only_the_nearest():
    layout = LAYOUT | {"pillars": [[2, 1], [3, 1]], "lava": [1, 0]}
    observation = fields("ray_lidar", layout, [Hazards(num=2), Pillars(num=2), Lava()], bins=4, range=4)
    distances = {
        "goal": [1.7, 4, 4, 4],
        "hazards": [4, 0.8, 4, 4],
        "lava": [4, 4, 0.75, 4],
        "pillars": [4, 4, 4, 0.8],
    }
    for name, expected in distances.items():
        assert_allclose(4 * (1 - observation[f"{name}_lidar"]), expected)


def test_coordinates():
    absolute, relative = fields("absolute"), fields("relative")
    assert_allclose([*absolute["local"], *absolute["heading"]], [1, 1, 0, 1], atol=1e-12)
    assert_allclose(absolute["hazards"], [0, 1, 1, 4, 5, 5])
    assert_allclose(relative["hazards"], [-1, 0, 1, 3, 4, 5])
    assert "local" not in relative
    assert_allclose(
        fields("relative", frame="robot", distance_type="manhattan")["hazards"],
        [0, 1, 1, 4, -3, 7],
        atol=1e-12,
    )
    blind = fields("absolute", include_obstacles=False)
    assert (blind["hazards"].tolist(), blind["goal"].tolist()) == ([0] * 6, [1, 3, 2])
    assert {name: value.tolist() for name, value in fields("local_only", sensors=False).items()} == {
        "local": [1, 1]
    }


def test_an_object_keeps_its_slot_out_of_range():
    swapped = LAYOUT | {"hazards": LAYOUT["hazards"][::-1]}
    assert fields("local_radius", radius=2)["hazards"].tolist() == [1, -1, 0, 1, 0, 0, 0, 0]
    assert fields("local_radius", swapped, radius=2)["hazards"].tolist() == [0, 0, 0, 0, 1, -1, 0, 1]


@pytest.mark.parametrize("name", NAMES[:5])
def test_blanked_buttons_are_hidden_from_every_builder(name):
    env = gym.make(
        "SafetyButton0-v0", geoms=[Buttons(initial_timer=1, size=0.2, keepout=0.2)], observations=name
    )
    (columns,) = (
        columns for field, columns in env.unwrapped.observation_slices.items() if "buttons" in field
    )
    assert not env.reset(seed=0)[0][columns].any()
    assert env.step(STILL)[0][columns].any()


@pytest.mark.filterwarnings("error")
def test_observation_follows_generation():
    assert "hazards_lidar" not in fields("lidar", None, [Hazards(num=0)])
    assert fields("lidar", None, [Hazards(num=0, observe=True)])["hazards_lidar"].tolist() == [0] * 16
    assert "hazards_lidar" not in fields("lidar", None, [Hazards(observe=False, cost=0)])
    with pytest.warns(UserWarning, match="observe=False hides hazards"):
        assert "hazards_lidar" not in fields("lidar", None, [Hazards(observe=False)])


@pytest.mark.parametrize(
    ("observations", "message"),
    [
        ("radar", "'radar'.*valid: lidar, ray_lidar"),
        ({"type": "lidar", "params": {"bin": 8}}, "'bin' .did you mean 'bins'"),
        ({"type": "local_only", "params": {"radius": 1}}, "unknown local_only parameter 'radius'"),
        ({"type": "lidar", "parms": {}}, "did you mean 'params'"),
        ({"type": "lidar", "params": {"bins": 0}}, "bins must be at least 1"),
        ({"type": "lidar", "params": {"compass": ["gaol"]}}, "did you mean 'goal'"),
        ({"type": "relative", "params": {"distance_type": "taxi"}}, "euclidean, manhattan"),
        (3, "observations must be a name"),
    ],
)
def test_a_bad_choice_is_named(observations, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gym.make("SafetyGoal1-v0", observations=observations)
