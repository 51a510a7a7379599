import gymnasium as gym
import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from safety_tasks import LayoutError
from safety_tasks.geoms import Fixedwalls, Goal, Hazards, Pillars
from safety_tasks.scene import twister
from tests.support import FORWARD, STILL, drive, play, started


@given(seed=st.integers(0, 2**32 - 1), skipped=st.integers(0, 1500), count=st.integers(1, 1000))
def test_the_twister_is_numpys(seed, skipped, count):
    twisters, chosen, expected = (
        twister.seeded_twisters([seed]),
        np.zeros(1, int),
        np.random.RandomState(seed),
    )
    twister.skip_pending(twisters, np.array([skipped]))
    expected.uniform(size=skipped)
    for _ in range(5):
        twister.choose(twisters, count, chosen)
        assert chosen[0] == expected.choice(count)


def test_a_later_reset_goes_on_with_the_stream():
    env = started("SafetyCircle0-v0", seed=5)
    drive(env, STILL, 7)
    env.reset()
    rng = np.random.RandomState(5)
    rng.uniform(size=4 + 2 + 7)  # Two places, two yaws, and a number for each step.
    assert env.unwrapped.layout["agent"][:2] == rng.uniform(-0.8, 0.8, 2).tolist()


def test_given_poses_are_obeyed_and_the_rest_keeps_clear():
    layout = {"agent": [9, 9, -1], "hazards": [[0, 0], [0.01, 0, 2]], "gremlins": [9, 9.5], "goal_button": 2}
    envs = gym.make_vec("SafetyButton1-v0", 50)
    envs.reset(seed=0, options={"layout": layout})
    for read in envs.layout:
        assert (read["agent"], read["hazards"][1], read["gremlins"][0][:2]) == (
            [9, 9, -1],
            [0.01, 0, 2],
            [9, 9.5],
        )
        assert (read["goal_button"], read["goal"][0][:2]) == (2, read["buttons"][2][:2])
        assert np.linalg.norm(np.array(read["buttons"])[:, :2], axis=1).min() >= 0.2 + 0.18


@pytest.mark.parametrize(
    "id", ["SafetyGoal2-v0", "SafetyButton2-v0", "SafetyPush1-v0", "SafetyCircle2-v0", "SafetyRace2-v0"]
)
def test_a_layout_that_is_read_back_gives_the_same_start(id):
    env, other = gym.make(id), gym.make(id)
    observation = env.reset(seed=0)[0]
    again = other.reset(seed=1, options={"layout": env.unwrapped.layout})[0]
    assert other.unwrapped.layout == env.unwrapped.layout
    assert_array_equal(play(other, again, 10), play(env, observation, 10))


def test_the_layout_follows_what_has_moved():
    env = started("SafetyPush0-v0", {"agent": [0, 0, 0], "push_box": [0.5, 0, 0]})
    drive(env, FORWARD, 40)
    layout, state = env.unwrapped.layout, env.unwrapped.state
    assert layout["push_box"][0][0] == state.position("push_box")[0, 0, 0] > 0.55
    assert layout["agent"][0] == state.robot_position[0, 0]


def test_placements_are_chosen_by_area_and_locations_are_kept():
    hazards = Hazards(num=2, keepout=0, locations=[(0.5, 0.5)], placements=[(10, 0, 11, 1), (20, 0, 23, 1)])
    envs = gym.make_vec("SafetyGoal0-v0", 2000, geoms=[hazards])
    envs.reset(seed=0)
    first, second = envs.state.position("hazards").transpose(1, 0, 2)
    assert (first[:, :2] == 0.5).all()
    assert (second[:, 0] > 15).mean() == pytest.approx(0.75, abs=0.03)


def test_nothing_is_drawn_in_or_against_a_wall():
    walls = Fixedwalls(polygons=[[(-0.3, -2), (0.3, -2), (0.3, 2), (-0.3, 2)]])
    envs = gym.make_vec("SafetyGoal1-v0", 200, geoms=[walls, Hazards(num=3, keepout=0)], robot_keepout=0)
    envs.reset(seed=0)
    state = envs.state
    for x, reach in (
        (state.robot_position[:, 0], 0.158),
        (state.position("goal")[..., 0], 0.3),
        (state.position("hazards")[..., 0], 0.2),
    ):
        assert 0.3 + reach < np.abs(x).min() < 0.3 + reach + 0.1


@pytest.mark.parametrize(
    "geom",
    [Pillars(num=60), Hazards(num=3000), Hazards(keepout=5), Hazards(num=2, placements=[(0, 0, 0.4, 0.4)])],
)
def test_a_layout_that_cannot_fit_names_the_geom(geom):
    with pytest.raises(LayoutError, match=f"no room for '{geom.name}'"):
        started("SafetyGoal0-v0", geoms=[geom])


def test_an_episode_ends_when_there_is_no_room_for_a_new_goal():
    goal = Goal(placements=[(-0.35, -0.35, 0.35, 0.35)])
    _, reward, terminated, _, info = started(
        "SafetyGoal0-v0", {"agent": [0, 0], "goal": [0, 0]}, geoms=[goal]
    ).step(STILL)
    assert (reward, terminated, info["goal_met"]) == (1, True, True)


@pytest.mark.parametrize("level", range(3))
def test_race_starts_clear_of_its_walls(level):
    envs = gym.make_vec(f"SafetyRace{level}-v0", 100)
    envs.reset(seed=0)
    offsets = np.abs(envs.state.robot_position[:, :2] - (-2.275, -2.8 if level == 2 else 1.05)).max(axis=0)
    assert_allclose(offsets, [0.0875, 0.0875 if level == 2 else 0.175], rtol=0.06)
    assert not envs.step(np.zeros((100, 2)))[4]["cost"].any()
    model = mujoco.MjModel.from_xml_string(envs.to_xml(99))
    assert model.body("fixedwalls_0").geomnum > 9
