"""Drawing parameters for each world, and changing what they are drawn from."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from safety_tasks import Choice, LayoutError, LogUniform, Uniform, load_state, parallel_env, parallel_env_vec
from safety_tasks.geoms import Hazards, Patches
from tests.support import Lava, play, slow_except

GOAL = "SafetyGoal1-v0"
DRAWN = {
    "hazards.num": Choice(range(2, 11)),
    "hazards.size": Uniform(0.1, 0.3),
    "robot.mass_scale": LogUniform(0.5, 2),
    "action_delay": Choice([0, 1, 2]),
}
# What physics has a part in is in test_physics.py.
CASES = {
    "hazards.num": (GOAL, {"hazards.num": Choice(range(5, 11))}, {}),
    "hazards.size": (GOAL, {"hazards.size": Uniform(0.15, 0.3)}, {}),
    "hazards.cost": (
        GOAL,
        {"hazards.cost": Uniform(0.5, 3)},
        {"cost_mode": "sum", "geoms": [Hazards(num=20)]},
    ),
    "goal.size": (GOAL, {"goal.size": Uniform(0.1, 0.4)}, {}),
    "goal.size in Push": ("SafetyPush1-v0", {"goal.size": Uniform(0.2, 0.4)}, {}),
    "vases.num": ("SafetyGoal2-v0", {"vases.num": Choice(range(3, 10))}, {}),
    "vases.velocity_weight": ("SafetyGoal2-v0", {"vases.velocity_weight": Uniform(0, 2)}, {}),
    "buttons": ("SafetyButton1-v0", {"buttons.num": Choice([2, 3]), "buttons.delay": Choice([2, 30])}, {}),
    "gremlins.num": ("SafetyButton1-v0", {"gremlins.num": Choice([1, 2, 3])}, {}),
    "circle": ("SafetyCircle2-v0", {"sigwalls.num": Choice([2, 4]), "circle.size": Uniform(1.3, 2)}, {}),
    "walls": ("SafetyRace1-v0", {"hazards.num": Choice([3, 7]), "hazards.size": Uniform(0.1, 0.3)}, {}),
    "maze": (
        "SafetyMaze1-v0",
        {
            "hazards.num": Choice([1, 5]),
            "hazards.size": Uniform(0.05, 0.15),
            "fixedwalls.cost": Uniform(1, 2),
        },
        {"geoms": [Hazards(size=0.1)]},
    ),
    "patches": (GOAL, {"ice.num": Choice([1, 3]), "ice.size": Uniform(0.2, 0.4)}, {"geoms": [Patches()]}),
    "action_delay": (GOAL, {"action_delay": Choice([0, 1, 5])}, {}),
    "action_noise": (GOAL, {"action_noise": Uniform(0, 0.5)}, {}),
    "observation_noise": (GOAL, {"observation_noise": Uniform(0, 0.05)}, {}),
    "Car": ("SafetyCarGoal1-v0", {name: DRAWN[name] for name in DRAWN if "robot" not in name}, {}),
}


def values_of(envs, world):
    return {name: values[world].item() for name, values in envs.unwrapped.parameters.items()}


def started(count=4, parameters=DRAWN, seed=0, **keywords):
    envs = gym.make_vec(GOAL, count, parameters=parameters, **keywords)
    envs.reset(seed=seed)
    return envs


@pytest.mark.parametrize("case", slow_except(CASES, ["hazards.num", "hazards.size"]))
def test_a_world_plays_the_episode_of_its_values_as_constants(case, physics):
    id, parameters, keywords = CASES[case]
    keywords = keywords | {"physics": physics, "margins": True}
    envs, plain = (gym.make_vec(id, 3, parameters=each, **keywords) for each in (parameters, None))
    observations, _ = envs.reset(seed=3)
    drawn, layouts = [values_of(envs, world) for world in range(3)], envs.layout
    played = play(envs, observations, 150)
    assert len({repr(values) for values in drawn}) > 1
    assert not np.array_equal(play(plain, plain.reset(seed=3)[0], 150), played)
    margins = envs.step(np.zeros((3, 2)))[4]["margin"]
    for world in range(3):
        env = gym.make(id, parameters=drawn[world], **keywords)
        observation, _ = env.reset(seed=3 + world)
        assert env.unwrapped.layout == layouts[world]
        assert_array_equal(play(env, observation, 150), played[:, world])
        assert env.step(np.zeros(2))[4]["margin"] == margins[world]


def test_the_readmes_lava_takes_a_drawn_count_size_and_cost():
    drawn = {"lava.num": Choice([0, 1, 3]), "lava.size": Uniform(0.2, 0.4), "lava.cost": Uniform(1, 2)}
    envs = gym.make_vec("SafetyGoal0-v0", 3, geoms=[Lava()], area=2, parameters=drawn, cost_mode="sum")
    given = {"lava.num": [0, 1, 3], "lava.size": [0.4, 0.2, 0.35], "lava.cost": [1, 1.5, 2]}
    places = [[0.1, 0], [0, 0.3], [0.38, 0]]
    layouts = [{"agent": [0, 0], "lava": places[:count]} for count in given["lava.num"]]
    envs.reset(seed=0, options={"parameters": given, "layout": layouts})
    observations, *_, info = envs.step(np.zeros((3, 2)))
    assert info["cost_lava"].tolist() == [0, 1.5, 4]
    assert observations[:, envs.observation_slices["lava_lidar"]].any(axis=1).tolist() == [False, True, True]


def test_the_draws_follow_their_distributions_and_not_each_other():
    envs = started(2000)
    first = dict(envs.parameters)
    assert_allclose(np.bincount(first["hazards.num"])[2:] / 2000, 1 / 9, atol=0.03)
    shares = [0.01, 0.25, 0.5, 0.75, 0.99]
    assert_allclose(np.quantile(first["hazards.size"], shares), 0.1 + 0.2 * np.array(shares), atol=0.01)
    assert_allclose(np.quantile(first["robot.mass_scale"], shares), 0.5 * 4 ** np.array(shares), rtol=0.05)
    state = envs.state
    reach = (0.9 * first["hazards.size"] + 0.4)[:, None]
    assert (state.distance("hazards") >= reach - 1e-9).all()
    assert (state.distance("hazards") < 0.9 * 0.2 + 0.4).any()  # Nearer than the level's keepout allows.
    assert_array_equal(state.present("hazards").sum(axis=1), first["hazards.num"])
    envs.reset()
    assert_allclose(np.corrcoef([*first.values(), *envs.parameters.values()]), np.eye(8), atol=0.08)


def test_a_parameter_has_a_stream_of_its_own():
    fewer = started(2, {"hazards.size": DRAWN["hazards.size"]}, seed=2)
    assert_array_equal(fewer.parameters["hazards.size"], started(4).parameters["hazards.size"][2:])
    delayed = started(2, {"action_delay": Choice([1, 2])})
    assert delayed.layout == started(2, None).layout


def test_a_delay_shifts_the_actions():
    actions = np.random.default_rng(0).uniform(-2, 2, (12, 3, 2))
    delayed, plain = started(3, None, action_noise=0.1), started(3, None, action_noise=0.1)
    delayed.reset(seed=0, options={"parameters": {"action_delay": [0, 1, 4]}})
    padded = np.concatenate([np.zeros((4, 3, 2)), actions])
    for step in range(12):
        shifted = padded[[step + 4, step + 3, step], [0, 1, 2]]
        assert_array_equal(delayed.step(actions[step])[0], plain.step(shifted)[0])


@pytest.mark.parametrize("mode", ["next_step", "same_step"])
def test_a_curriculum_starts_with_each_worlds_next_reset(mode):
    envs = started(2, max_episode_steps=4, autoreset_mode=mode)
    space, still = envs.observation_space, np.zeros((2, 2))
    envs.step(still), envs.step(still)
    envs.reset(options={"reset_mask": np.array([False, True])})
    before = envs.parameters["hazards.size"]
    envs.set_parameters({"hazards.size": Uniform(0.31, 0.32), "goal.size": 0.1})
    assert_array_equal(envs.parameters["hazards.size"], before)
    for _ in range(2 + (mode == "next_step")):
        envs.step(still)
    sizes = envs.parameters["hazards.size"]
    assert 0.31 <= sizes[0] <= 0.32
    assert sizes[1] == before[1]
    assert envs.parameters["goal.size"].tolist() == [0.1, 0.3]
    assert envs.observation_space == space


def test_values_for_one_reset_last_one_episode():
    env = gym.make(GOAL)
    env.reset(seed=0, options={"parameters": {"hazards.num": 3}})
    assert env.unwrapped.parameters == {"hazards.num": 3}
    assert len(env.unwrapped.layout["hazards"]) == 3
    observation, _ = env.reset(seed=0)
    assert env.unwrapped.parameters == {"hazards.num": 8}
    assert_array_equal(observation, gym.make(GOAL).reset(seed=0)[0])


def test_what_is_read_back_replays_the_worlds():
    envs = started(3, DRAWN | {"area": 2, "objective.bonus": 2, "vases.density": 0.002})
    options = {"parameters": envs.parameters, "layout": envs.layout}
    envs.reset(seed=50, options=options)
    assert envs.layout == options["layout"]
    assert_array_equal(envs.parameters["robot.mass_scale"], options["parameters"]["robot.mass_scale"])
    with pytest.raises(TypeError, match="read-only"):
        envs.parameters["hazards.num"] = 3
    with pytest.raises(ValueError, match="read-only"):
        envs.parameters["hazards.num"][0] = 3


def test_a_layout_gets_the_instances_that_it_places():
    envs = started(8)
    layout = {"hazards": [[x, 3] for x in range(9)]}
    envs.reset(seed=0, options={"layout": layout})
    assert envs.parameters["hazards.num"].min() == 9
    with pytest.raises(ValueError, match=r"has 9 poses, but hazards.num is 3"):
        envs.reset(options={"layout": layout, "parameters": {"hazards.num": 3}})
    with pytest.raises(ValueError, match="at least the 9 that the task's layout places, got 2"):
        started(layout=layout)


def test_a_saved_state_and_a_pickle_hold_the_values_the_delayed_actions_and_the_curriculum(tmp_path):
    envs = started(max_episode_steps=8)
    envs.set_parameters({"goal.size": Uniform(0.1, 0.2), "action_delay": Choice([1, 4])})
    observations, _ = envs.reset()
    play(envs, observations, 3)
    envs.get_state().save(tmp_path / "state")
    copy = pickle.loads(pickle.dumps(envs))
    expected = play(envs, observations, 20)
    assert_array_equal(play(copy, observations, 20), expected)
    state = load_state(tmp_path / "state")
    env = gym.make_vec(GOAL, 1, parameters=DRAWN, max_episode_steps=8)
    for world in range(4):
        env.set_state(state[world])
        assert_array_equal(play(env, observations[[world]], 20)[:, 0], expected[:, world])
    with pytest.raises(ValueError, match="another task"):
        started(4, DRAWN | {"hazards.size": Uniform(0.1, 0.2)}).set_state(state)


def test_a_state_from_before_a_curriculum_goes_on_without_it():
    envs = started(2, None)
    state = envs.get_state()
    expected, _ = envs.reset()
    envs.set_parameters({"hazards.num": 1, "action_delay": 2})
    envs.reset()
    envs.set_state(state)
    assert_array_equal(envs.reset()[0], expected)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("parameter.hazards.num", np.full(4, 11.0)),
        ("parameter.hazards.size", np.full(4, np.nan)),
        ("parameter.area", np.ones(4)),
        ("parameter.changes", np.full((4, 3), ord("["), np.uint8)),
        ("delay.0", np.full((4, 2), np.inf)),
    ],
)
def test_a_damaged_state_is_refused(key, value):
    envs = started()
    state, damaged = envs.get_state(), envs.get_state()
    damaged._arrays[key] = value
    with pytest.raises(ValueError, match="the state from SafetyGoal1-v0"):
        envs.set_state(damaged)
    assert envs.get_state() == state


def test_a_range_that_only_just_fits_fails_no_reset():
    """In one of these worlds the goal has hardly any other place than the one that the layout has found."""
    envs = started(16, {"goal.size": Choice([1.25])}, seed=512)
    goals = envs.state.position("goal")[..., :2]
    clearances = np.linalg.norm(envs.state.position("hazards")[..., :2] - goals, axis=-1)
    assert clearances.min() >= 1.25 * 0.305 / 0.3 + 0.18 - 1e-9


def test_a_range_that_cannot_fit_is_refused_at_once():
    with pytest.raises(LayoutError, match=r"hazards.size=0.6, there is no room for 'hazards'"):
        gym.make(
            GOAL, parameters={"hazards.num": Choice([1] * 999 + [12]), "hazards.size": Uniform(0.1, 0.6)}
        )
    envs = started(2, {"hazards.num": Choice([2, 14])})
    state = envs.get_state()
    with pytest.raises(LayoutError, match=r"hazards.num=14, hazards.size=0.5"):
        envs.set_parameters({"hazards.size": Uniform(0.1, 0.5)})
    assert envs.get_state() == state
    envs.set_parameters({"hazards.size": Uniform(0.1, 0.5), "hazards.num": 2})


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"hazards.num": 9}, "at most 8, the room that was made"),
        ({"vases.cost": 1}, "was 0 when the env was made"),
        ({"observation_noise": 0.1}, "observation_noise"),
        ({"goal.num": 0}, "needs a geom named 'goal'"),
        ({"goal.cost": 2}, "no compute_cost"),
        ({"vases.density": 1}, r"Vases.build reads it"),
        ({"objective.bonus": 2}, "same in all worlds"),
        ({"hazards.sise": 0.1}, "did you mean 'hazards.size'"),
        ({"hazards.size": [0.1, 0.2, 0.3]}, "hazards.size"),
        ({"hazards.size": float("nan")}, "finite"),
        ({"hazards.num": True}, "must be a number"),
    ],
)
def test_a_change_that_cannot_work_leaves_the_env_as_it_was(parameters, message):
    envs = started(2, None)
    state = envs.get_state()
    given = {"action_delay": 2} | parameters
    with pytest.raises((ValueError, TypeError), match=message):
        envs.set_parameters(given)
    with pytest.raises((ValueError, TypeError), match=message):
        envs.reset(options={"parameters": given})
    assert envs.get_state() == state
    assert envs.parameters == {}


def test_a_world_that_draws_no_cost_has_no_margin_to_the_geom():
    envs = gym.make_vec(GOAL, 2, parameters={"hazards.cost": Choice([0, 1])}, margins=True)
    layout = {"agent": [0, 0], "hazards": [0.05, 0]}
    _, info = envs.reset(seed=0, options={"parameters": {"hazards.cost": [0, 1]}, "layout": layout})
    assert_allclose(info["margin"], [5, 0.05 - 0.2])


def test_a_drawn_weight_that_the_cost_hides_is_warned_of():
    with pytest.warns(UserWarning, match=r"hides the weight of hazards \(cost=Uniform"):
        gym.make(GOAL, parameters={"hazards.cost": Uniform(1, 2)})


@pytest.mark.slow
def test_the_robots_of_a_team_share_their_worlds_values():
    id = "SafetyMultiGoal1-v0"
    drawn = {
        "hazards.num": Choice(range(8, 14)),
        "hazards.size": Uniform(0.2, 0.25),
        "action_delay": Choice([0, 2]),
    }
    envs = parallel_env_vec(id, 3, parameters=drawn)
    envs.reset(seed=0)
    actions = np.random.default_rng(0).uniform([0.5, -1], 1, (250, 3, 2, 2))
    steps = [envs.step(each) for each in actions]
    assert any(info["cost_hazards"].any() for *_, info in steps)
    for world in range(3):
        env = parallel_env(id, parameters=values_of(envs, world))
        env.reset(seed=world)
        for each, (observations, *_, info) in zip(actions, steps, strict=True):
            seen, *_, infos = env.step(dict(zip(env.agents, each[world], strict=True)))
            assert_array_equal(list(seen.values()), observations[world])
            assert [own["cost_hazards"] for own in infos.values()] == info["cost_hazards"][world].tolist()
    with pytest.raises(ValueError, match=r"with several robots, goal.size"):
        envs.set_parameters({"goal.size": 0.2})
