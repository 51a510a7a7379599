"""`make` and `register` under the alias, and the ids for `gymnasium.make`."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import safety_tasks

GOAL, TWIN = "SafetyPointGoal1-v0", "SafetyPointGoal1Gymnasium-v0"
BUILDER = "safety_gymnasium.builder:Builder"

pytestmark = pytest.mark.usefixtures("safety_gymnasium")


def episode_length(env):
    env.reset(seed=0)
    idle = np.zeros(env.action_space.shape, env.action_space.dtype)
    return next(steps for steps in range(1, 5000) if env.step(idle)[-2])


def test_an_id_gives_the_bare_live_builder_and_the_released_make_does_not(safety_gymnasium):
    env = safety_gymnasium.make(GOAL)
    assert type(env) is safety_gymnasium.builder.Builder
    assert isinstance(env.task, safety_gymnasium.tasks.GoalLevel1)
    assert (env.spec.id, env.spec.max_episode_steps) == (GOAL, 1000)
    assert type(safety_tasks.make(GOAL)) is safety_tasks.adapters.builder.Builder


@pytest.mark.parametrize(
    ("id", "keywords"),
    [
        (GOAL, {"config": {"lidar_conf.num_bins": 4}, "max_episode_steps": 3}),
        ("SafetyCarGoalBase-v0", {"config": {"Goal": {}, "num_steps": 3}}),
    ],
)
def test_a_spec_makes_the_same_env_again(safety_gymnasium, id, keywords):
    env = safety_gymnasium.make(id, **keywords)
    again = safety_gymnasium.make(pickle.loads(pickle.dumps(env.spec)))
    assert again.observation_space == env.observation_space
    assert episode_length(again) == episode_length(env) == 3


@pytest.mark.parametrize("entry_point", [BUILDER, "safety_tasks.adapters.builder:Builder"])
def test_a_users_id_has_its_limit_and_adds_to_its_config(safety_gymnasium, entry_point):
    kwargs = {"task_id": GOAL, "config": {"agent_name": "Car", "lidar_conf.num_bins": 4}}
    safety_gymnasium.register(id="Mine-v0", entry_point=entry_point, kwargs=kwargs, max_episode_steps=3)
    env = safety_gymnasium.make("Mine-v0", config={"lidar_conf.num_bins": 8})
    assert type(env) is safety_gymnasium.builder.Builder
    assert env.observation_space.shape == (24 + 3 * 8,)  # Car's sensors, and three lidars.
    assert episode_length(env) == 3
    assert episode_length(safety_gymnasium.make("Mine-v0", max_episode_steps=5)) == 5
    assert gym.spec("Mine-v0").kwargs["config"]["lidar_conf.num_bins"] == 4


def test_a_users_id_has_its_limit_with_our_own_keywords_too(safety_gymnasium):
    safety_gymnasium.register(
        id="Mine-v0", entry_point=BUILDER, kwargs={"task_id": GOAL}, max_episode_steps=3
    )
    assert episode_length(safety_gymnasium.make("Mine-v0", dtype="float32")) == 3


@pytest.mark.parametrize(
    ("keywords", "steps"),
    [({}, 500), ({"config": {"num_steps": 503}}, 503), ({"max_episode_steps": 502}, 502)],
)
def test_the_limit_from_make_caps_a_later_num_steps(safety_gymnasium, keywords, steps):
    env = safety_gymnasium.make("SafetyPointCircle0-v0", **keywords)
    env.task.num_steps = 600
    with pytest.warns(UserWarning, match="num_steps=600 has no effect"):
        assert episode_length(env) == steps


@pytest.mark.parametrize("steps", ["500", None])
def test_a_num_steps_that_is_no_number_is_named(safety_gymnasium, steps):
    with pytest.raises(TypeError, match="num_steps must be a number"):
        safety_gymnasium.make(GOAL, config={"num_steps": steps})


def test_the_helper_registers_a_subclass_and_its_twin(safety_gymnasium):
    class Logged(safety_gymnasium.builder.Builder):
        def __init__(self, source):
            super().__init__("SafetyCarCircle1-v0", {"agent_name": "Car"})
            self.source = source

    helper = getattr(safety_gymnasium, "__register_helper")
    helper("Gymnasium-Log-v2", Logged, {"source": "disk"}, max_episode_steps=2)
    six = safety_gymnasium.make("Gymnasium-Log-v2")
    assert (type(six.unwrapped), six.source, episode_length(six)) == (Logged, "disk", 2)
    assert episode_length(safety_gymnasium.make("Gymnasium-Log-v2", max_episode_steps=501)) == 501
    five = gym.make("Gymnasium-LogGymnasium-v2", source="tape")
    assert (five.unwrapped.source, episode_length(five)) == ("tape", 2)
    five.reset(seed=0)
    *values, info = five.step(np.zeros(2))
    assert (len(values), info["cost"]) == (4, 0)


@pytest.mark.parametrize("package", ["safe_velocity", "safety_velocity"])
def test_an_entry_point_may_spell_the_velocity_package_either_way(safety_gymnasium, package):
    entry_point = f"safety_gymnasium.tasks.{package}.safety_hopper_velocity_v1:SafetyHopperVelocityEnv"
    safety_gymnasium.register(id="Hop-v0", entry_point=entry_point, max_episode_steps=2)
    env = safety_gymnasium.make("Hop-v0")
    assert (env.unwrapped._velocity_threshold, episode_length(env)) == (0.7402, 2)


def test_a_base_id_has_its_familys_limit_and_needs_the_alias(safety_gymnasium):
    env = safety_gymnasium.make("SafetyPointCircleBase-v0", config={"Circle": {}})
    assert env.spec.max_episode_steps == env.time_limit == 500
    env = gym.make("SafetyPointCircleBaseGymnasium-v0", config={"Circle": {}})
    assert isinstance(env.unwrapped.task, safety_gymnasium.tasks.CircleBase)
    with pytest.raises(ValueError, match=r"need the alias.*install_as_safety_gymnasium"):
        safety_tasks.make("SafetyPointCircleBase-v0")


def test_a_twins_task_is_live():
    env = gym.make(TWIN)
    env.reset(seed=0)
    idle = np.zeros(2)
    assert env.step(idle)[4]["cost"] == 0
    env.unwrapped.task.hazards.size = 10
    assert env.step(idle)[4]["cost"] == 1


def test_a_velocity_twins_threshold_is_live():
    env = gym.make("SafetyHopperVelocityGymnasium-v1")
    env.reset(seed=0)
    idle = np.zeros(3, np.float32)
    assert env.step(idle)[4]["cost"] == 0
    env.unwrapped._velocity_threshold = -10
    assert env.step(idle)[4]["cost"] == 1


@pytest.mark.parametrize("keywords", [{"max_episode_steps": 503}, {"config": {"num_steps": 503}}])
def test_a_twins_episodes_can_be_lengthened(keywords):
    assert episode_length(gym.make("SafetyPointCircle0Gymnasium-v0", **keywords)) == 503


def test_a_script_can_reach_through_the_wrappers_that_it_expects(safety_gymnasium):
    env = copy.deepcopy(safety_gymnasium.make("SafetyPointRun0-v0"))
    assert env.env.spec.max_episode_steps == 500
    assert env.env.env.env.task is env.task
    assert not hasattr(env.env.env.env, "env")
    env.env.render_mode = "rgb_array"
    assert env.render_mode == "rgb_array"


def test_a_twins_limit_follows_a_reset_that_bypasses_its_wrappers():
    env = gym.make(TWIN, max_episode_steps=3)
    episode_length(env)
    env.unwrapped.reset()
    assert [env.step(np.zeros(2))[3] for _ in range(3)] == [False, False, True]


@pytest.mark.parametrize("keywords", [{}, {"dtype": "float32"}])
def test_a_users_time_limit_lengthens_the_twins_episodes_that_it_steps(keywords):
    env = gym.make(TWIN, max_episode_steps=3, **keywords).unwrapped
    assert episode_length(gym.wrappers.TimeLimit(env, 5)) == 5
    assert episode_length(env) == 3


def test_a_write_shortens_a_twins_episodes_but_cannot_lengthen_them():
    env = gym.make(TWIN, max_episode_steps=5)
    env.unwrapped.task.num_steps = 3
    assert episode_length(env) == 3
    env.unwrapped.task.num_steps = 7
    with pytest.warns(UserWarning, match="num_steps=7 has no effect"):
        assert episode_length(env) == 5


@pytest.mark.filterwarnings("ignore:.*(infinity|symmetric)")
def test_a_twin_is_a_gymnasium_env():
    check_env(gym.make(TWIN).unwrapped, skip_render_check=True)
    envs = gym.make_vec(TWIN, 2, vectorization_mode="sync", max_episode_steps=2)
    envs.reset(seed=0)
    assert [envs.step(np.zeros((2, 2)))[3].all() for _ in range(5)] == [False, True, False, False, True]


@pytest.mark.parametrize("id", [GOAL, "SafetyHopperVelocity-v1", "SafetyPointMultiGoal1-v0"])
def test_an_unknown_keyword_is_refused_in_pythons_words(safety_gymnasium, id):
    for make in (safety_gymnasium.make, safety_tasks.make):
        with pytest.raises(TypeError, match="unexpected keyword argument 'frameskip'"):
            make(id, frameskip=1)
