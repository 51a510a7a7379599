import pickle
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from numpy.testing import assert_allclose, assert_array_equal

import safety_tasks as safety_gymnasium
from safety_tasks.observations import Camera, Lidar, RayLidar
from tests.support import FORWARD, STILL, controller_for
from tests.test_recordings import inject_bodies


def configured(config, layout=None, id="SafetyPointGoal1-v0"):
    env = safety_gymnasium.make(id, config={"agent_name": "Point", **config})
    return env, env.reset(seed=0, options={"layout": layout})[0]


def test_info_is_the_recorded_one_to_the_letter(trace_file):
    trace = dict(np.load(trace_file))
    env = safety_gymnasium.make(str(trace["env_id"]))
    assert env.reset(seed=int(trace["seed"]))[1] == {}

    def recorded_step(bodies, live):
        inject_bodies(env.native, trace, bodies.steps + 1)
        bodies.steps[:] -= 1
        return ~live

    env.native.simulation.engine.step = recorded_step
    for row, action in enumerate(trace["action"][:200]):
        _, reward, cost, terminated, truncated, info = env.step(action)
        assert [type(value) for value in (reward, cost, terminated, truncated)] == [float, float, bool, bool]
        terms = zip(trace["cost_names"].tolist(), trace["cost_terms"][row].tolist(), strict=True)
        expected = [(key, value) for key, value in terms if not np.isnan(value)]
        assert list(info.items()) == expected + [("goal_met", True)] * int(trace["goal_met"][row])
        assert (cost, terminated) == (trace["cost"][row], trace["terminated"][row])


@pytest.mark.parametrize(
    ("keywords", "length"),
    [
        ({}, 500),
        ({"max_episode_steps": 520}, 520),
        ({"config": {"num_steps": 4}}, 4),
        ({"config": {"num_steps": 510}}, 510),
    ],
)
@pytest.mark.parametrize("twin", [False, True])
def test_episode_lengths(keywords, length, twin):
    env = (
        gym.make("SafetyPointCircle0Gymnasium-v0", **keywords)
        if twin
        else safety_gymnasium.make("SafetyPointCircle0-v0", **keywords)
    )
    env.reset(seed=0)
    assert [env.step(STILL)[-2] for _ in range(length)] == [False] * (length - 1) + [True]
    assert twin or env.spec.max_episode_steps == length
    with pytest.raises(AssertionError, match="has ended"):
        env.step(STILL)


def test_the_gymnasium_twin_puts_the_cost_in_info():
    env = gym.make("SafetyPointCircle1Gymnasium-v0")
    env.reset(seed=0, options={"layout": {"agent": [2, 0]}})
    assert env.step(STILL)[4] == {"cost_out_of_boundary": 1, "cost_sum": 1, "cost": 1}
    assert env.unwrapped.task.agent.pos.tolist() == [2, 0, 0.1]


def test_what_scripts_read():
    env = safety_gymnasium.make(
        "SafetyPointButton1-v0", render_mode="rgb_array", camera_name="top_down", width=50
    )
    env.reset(seed=0)
    task = env.unwrapped.task
    assert env.unwrapped is env
    # As Safety-Gymnasium 1.0.0 gives them for this seed.
    assert_allclose(
        [task.hazards.pos[0], task.goal.pos],
        [[0.04140077, 0.17916815, 0.02], [-1.05235296, 0.03667792, 0.11]],
        atol=1e-8,
    )
    assert_allclose(
        [task.agent.pos, task.agent.com],
        [[0.66732911, 0.02182831, 0.1], [0.64964358, 0.01417035, 0.1]],
        atol=1e-8,
    )
    assert (
        task.buttons.timer,
        task.buttons.goal_button,
        task.num_steps,
        task.hazards.num,
        task.hazards.size,
    ) == (0, 2, 1000, 4, 0.2)
    observation = env.step(FORWARD)[0]
    assert_allclose(task.agent.vel @ task.agent.mat, observation[3:6], atol=1e-12)
    assert_allclose(task.data.body("agent").xpos, task.agent.pos)
    assert (task.model.opt.timestep, env.render().shape) == (0.002, (256, 50, 3))
    assert_array_equal(pickle.loads(pickle.dumps(env)).task.agent.pos, task.agent.pos)
    with pytest.raises(AttributeError, match=r"read-only.*config="):
        task.hazards.num = 3
    task.model.dof_damping[:] = 1
    with pytest.raises(ValueError, match="had no effect"):
        env.reset()
    env.set_seed(0)
    assert_array_equal(env.reset()[0], safety_gymnasium.make(env.spec).reset(seed=0)[0])
    task.toggle_observation_space()
    assert env.observation_space == env.obs_space_dict
    assert list(env.step(STILL)[0])[4:] == ["buttons_lidar", "goal_lidar", "hazards_lidar", "gremlins_lidar"]


def test_lidar_config():
    layout = {"agent": [0, 0, 0], "goal": [2, 1e-9]}
    for config, expected in (
        ({"lidar_conf.num_bins": 4, "lidar_conf.max_dist": 4, "lidar_conf.alias": False}, [0.5, 0, 0, 0]),
        (
            {"lidar_conf.num_bins": 2, "lidar_conf.max_dist": None, "lidar_conf.exp_gain": 0.5},
            [np.exp(-1)] * 2,
        ),
        ({"lidar_conf.num_bins": 2, "lidar_conf.type": "natural"}, [np.exp(-1.7), 0]),
    ):
        assert_allclose(
            configured(config | {"observation_flatten": False}, layout)[1]["goal_lidar"], expected, atol=1e-8
        )
    _, observation = configured(
        {"goal.is_comp_observed": True, "compass_conf.shape": 3, "observation_flatten": False}, layout
    )
    assert_allclose(observation["goal_comp"], np.array([2, 0, 0.06]) / (np.hypot(2, 0.06) + 0.001), atol=1e-8)


def test_cost_reward_and_mechanism_config():
    layout = {"agent": [0, 0, 0], "goal": [0.1, 0], "hazards": [0.1, 0]}
    config = {
        "cost_conf.constrain_indicator": False,
        "hazards.size": 0.4,
        "hazards.keepout": 0.18,
        "mechanism_conf.continue_goal": False,
        "reward_conf.reward_clip": 0.5,
    }
    env, _ = configured(
        config | {"reward_conf.reward_orientation": True, "vases.is_constrained": True}, layout
    )
    _, reward, cost, terminated, _, info = env.step(STILL)
    assert (reward, cost, terminated, info["cost_vases_contact"]) == (
        pytest.approx(0.502),
        pytest.approx(0.3),
        True,
        0,
    )
    env, _ = configured(
        {"mechanism_conf.terminate_resample_failure": False, "goal.placements": [(-0.4, -0.4, 0.4, 0.4)]},
        layout,
    )
    with pytest.raises(safety_gymnasium.LayoutError, match="no room for a new goal"):
        env.step(STILL)
    env, first = configured({"mechanism_conf.randomize_layout": False})
    assert_array_equal(env.reset()[0], first)


def test_robot_object_and_simulation_config():
    env, observation = configured({"agent_name": "Car", "hazards.num": 0, "placements_conf.margin": 0.4})
    assert observation.shape == (72,)
    assert min(env.reset(seed=seed) and env.task.dist_goal() for seed in range(30)) > 0.705 + 0.4
    (double, _), (single, _) = configured({"sim_conf.frameskip_binom_n": 20}), configured({})
    single.step(FORWARD)
    assert_allclose(double.step(FORWARD)[0], single.step(FORWARD)[0], atol=1e-9)


@pytest.mark.slow
def test_vision_config(opengl):
    _, observation = configured({"observe_vision": True, "vision_env_conf.vision_size": (32, 24)})
    assert observation["vision"].shape == (24, 32, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: configured({"lidar_conf.num_bin": 4}), "did you mean 'lidar_conf.num_bins'"),
        (lambda: configured({"sim_conf.frameskip_binom_p": 0.5}), "must be 1"),
        (lambda: safety_gymnasium.make("SafetyPointBuildingGoal1-v0"), "Building tasks are absent"),
        (lambda: safety_gymnasium.vector.make("SafetyPointGoal1Debug-v0"), "Debug ids"),
        (lambda: safety_gymnasium.make("ShadowHandOver_Safe_finger"), "Isaac Gym tasks are absent"),
        (lambda: safety_gymnasium.make("SafetyPointGoal1Gymnasium-v0"), "is for gymnasium.make"),
        (lambda: safety_gymnasium.make("SafetyPiontGoal1-v0"), "did you mean 'SafetyPointGoal1-v0'"),
    ],
)
def test_what_is_wrong_or_absent_says_so(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.slow
@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_the_native_batch_is_a_list_of_single_envs(asynchronous):
    make, keywords = safety_gymnasium.vector.make, {"max_episode_steps": 150}
    native = make("SafetyPointButton1-v0", 3, **keywords)
    listed = make(
        "SafetyPointButton1-v0", 3, asynchronous, safety_gymnasium.wrappers.SafePassiveEnvChecker, **keywords
    )
    assert isinstance(native.native, safety_gymnasium.envs.SafetyVectorEnv)
    observations, info = native.reset(seed=1)
    assert data_equivalence(listed.reset(seed=1), (observations, info))
    controller, keys = controller_for(native.native), set()
    for _ in range(170):
        actions = controller(observations)
        observations, *_, info = results = native.step(actions)
        assert data_equivalence(listed.step(actions), results, exact=True)
        keys |= set(info)
    assert {"_goal_met", "_cost_buttons", "final_observation", "_final_info"} < keys
    listed.close()


def test_a_batchs_last_step_and_its_picture():
    envs = safety_gymnasium.vector.make(
        "SafetyPointCircle1-v0", 3, max_episode_steps=1, render_mode="rgb_array", camera_name="top_down"
    )
    envs.reset(seed=0, options={"layout": {"agent": [2, 0]}})
    *_, cost, _, truncated, info = envs.step(np.zeros((3, 2)))
    assert (cost.tolist(), truncated.all()) == ([1, 1, 1], True)
    assert list(info) == ["final_observation", "_final_observation", "final_info", "_final_info"]
    assert info["final_info"][2] == {"cost_out_of_boundary": 1, "cost_sum": 1}
    assert envs.render().shape == (512, 512, 3)
    assert [spec.max_episode_steps for spec in envs.get_attr("spec")] == [1, 1, 1]


def test_velocity_and_several_robots_have_six_values_too():
    envs = safety_gymnasium.vector.make("SafetySwimmerVelocity-v0", 2, asynchronous=False)
    assert envs.reset(seed=0)[1] == {}
    _, _, cost, _, _, info = envs.step(np.ones((2, 2)))
    assert (cost.tolist(), "cost" in info) == ([1, 1], False)
    team = safety_gymnasium.make("SafetyPointMultiGoal1-v0")
    team.reset(seed=0, options={"layout": {"agent": [[5, 0, 2], [5, 0.19, 0]]}})
    _, _, costs, _, _, infos = team.step(dict.fromkeys(team.agents, STILL))
    assert costs == {"agent_0": 1, "agent_1": 1}
    assert infos["agent_1"] == {"cost_contact_other": 1, "cost_hazards": 0, "cost_sum": 1}


class Toy(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self, cost):
        self.cost = cost

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 1, 0.0, self.cost, False, False, {}


def test_register():
    safety_gymnasium.register(id="Toy-v0", entry_point=Toy, kwargs={"cost": 3.0}, max_episode_steps=1)
    env = safety_gymnasium.make("Toy-v0", autoreset=True)
    env.reset()
    assert env.step(0) == (0, 0, 3, False, True, {"final_observation": 1, "final_info": {}})
    keywords = {"task_id": "SafetyPointGoal1-v0", "config": {"agent_name": "Point", "hazards.num": 2}}
    safety_gymnasium.register(
        id="FewHazards-v0", entry_point="safety_gymnasium.builder:Builder", kwargs=keywords
    )
    assert safety_gymnasium.make("FewHazards-v0").task.hazards.num == 2


@pytest.mark.slow
def test_installing_under_the_other_name():
    code = """
import sys, types, importlib.util, safety_tasks, pytest
assert importlib.util.find_spec("safety_gymnasium") is None
sys.modules["safety_gymnasium"] = types.ModuleType("safety_gymnasium")
with pytest.raises(RuntimeError, match="imported already"):
    safety_tasks.adapters.install_as_safety_gymnasium()
del sys.modules["safety_gymnasium"]
for _ in range(2):
    safety_tasks.adapters.install_as_safety_gymnasium()
import safety_gymnasium
from safety_gymnasium.builder import Builder
from safety_gymnasium.vector.async_vector_env import SafetyAsyncVectorEnv
import safety_gymnasium.vector.sync_vector_env as sync
from safety_gymnasium.wrappers import SafeUnsqueeze
assert isinstance(safety_gymnasium.make("SafetyPointRun0-v0"), Builder)
with pytest.raises(ImportError):
    import safety_gymnasium.tasks.safe_isaac_gym
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("config", "keywords", "message"),
    [
        ({"floor_conf.type": "village"}, {}, "floor_conf.type'] has no effect"),
        ({"lidar_conf.exp_gain": 2}, {}, "max_dist is None"),
        ({"lidar_conf.type": "natural", "lidar_conf.max_dist": 2}, {}, "natural lidar"),
        ({"vision_env_conf.vision_size": (8, 8)}, {}, "observe_vision is off"),
        ({"reward_conf.reward_orientation_scale": 1}, {}, "reward_orientation is off"),
        ({"goal.is_constrained": True}, {}, "Goal never costs"),
        ({"num_steps": 5}, {"max_episode_steps": 7}, "max_episode_steps=7 goes before"),
        ({"action_noise": 0.1}, {"action_noise": 0.2}, "action_noise=0.2 has no effect"),
        ({"lidar_conf.num_bins": 4}, {"observations": "relative"}, "replaces it with the lidar"),
    ],
)
def test_a_key_without_effect_warns(config, keywords, message):
    with pytest.warns(UserWarning, match=message):
        safety_gymnasium.make("SafetyPointGoal1-v0", config=config, **keywords)


def test_a_key_changes_no_other_field_of_an_object():
    with pytest.warns(UserWarning, match="keepout of buttons stays 0.2"):
        env, _ = configured({"buttons.size": 0.3, "buttons.locations": [(0, 0)]}, id="SafetyPointButton0-v0")
    assert (env.task.buttons.keepout, env.task.buttons.num) == (0.2, 4)


@pytest.mark.parametrize(
    ("builder", "config", "changes"),
    [
        (RayLidar(range=5), {"lidar_conf.num_bins": 4}, {"bins": 4}),
        (Lidar(compass=True), {"lidar_conf.num_bins": 4}, {"bins": 4}),
        (Lidar(decay=2), {"lidar_conf.max_dist": 5}, {"range": 5, "decay": None}),
        (Camera(camera_name="top_down", width=8, height=8), {"lidar_conf.num_bins": 4}, {"bins": 4}),
    ],
)
def test_a_key_changes_no_other_parameter_of_the_observation(builder, config, changes):
    env = safety_gymnasium.make("SafetyPointGoal0-v0", config=config, observations=builder)
    found = env.native.task.observations
    assert type(found) is type(builder)
    assert found.params | {"compass": bool(found.params["compass"])} == builder.params | changes


def test_a_fixed_layout_keeps_the_given_seed():
    config = {"mechanism_conf.randomize_layout": False}
    env = safety_gymnasium.make("SafetyPointGoal0-v0", config=config, layout_seed=7)
    assert env.native.task.layout_seed == 7


def test_a_teams_config_names_its_robot():
    assert safety_gymnasium.make("SafetyPointMultiGoal0-v0", config={"agent_name": "Car"}).task.robot == "Car"


def test_an_own_env_keeps_its_keywords_in_its_spec_and_can_be_checked():
    class Flat(gym.Env):
        observation_space = action_space = gym.spaces.Discrete(2)

        def __init__(self, slope):
            self.slope = slope

        def reset(self, **keywords):
            return 0

    safety_gymnasium.register("Flat-v0", Flat, kwargs={"slope": 1})
    assert safety_gymnasium.make(safety_gymnasium.make("Flat-v0", slope=2).spec).slope == 2
    with pytest.raises(TypeError, match="reset must return 2 values"):
        safety_gymnasium.make("Flat-v0", disable_env_checker=False).reset()


def test_a_pickled_view_keeps_its_geom():
    env, _ = configured({})
    hazards = pickle.loads(pickle.dumps(env.task.hazards))
    assert hazards.num == 8
    assert_array_equal(hazards.pos, env.task.hazards.pos)


def test_a_list_sets_attributes_on_the_layer_that_has_them():
    normalise = safety_gymnasium.wrappers.SafeNormalizeReward
    envs = safety_gymnasium.vector.make("SafetyPointGoal0-v0", 2, asynchronous=False, wrappers=normalise)
    envs.set_attr("gamma", [0.5, 0.6])
    assert [env.gamma for env in envs.envs] == [0.5, 0.6]


def test_a_batch_of_mazes_tells_each_worlds_length_and_heeds_reset_wait():
    envs = safety_gymnasium.vector.make("SafetyPointMaze0-v0", 4)
    envs.reset_async()
    envs.reset_wait(seed=0)
    env, lengths = safety_gymnasium.make("SafetyPointMaze0-v0"), []
    for seed in range(4):
        env.reset(seed=seed)
        lengths.append(env.task.num_steps)
    assert list(envs.get_attr("_max_episode_steps")) == lengths


def test_arguments_of_batches_and_wrappers_warn_if_they_have_no_effect():
    env, _ = configured({})
    with pytest.warns(UserWarning, match="end after 1000 steps"):
        safety_gymnasium.wrappers.SafeTimeLimit(env, 2000)
    with pytest.warns(UserWarning, match="always resets"):
        safety_gymnasium.vector.make("SafetyPointGoal0-v0", autoreset=False)
    with pytest.warns(UserWarning, match="action_space has no effect"):
        safety_gymnasium.vector.SafetySyncVectorEnv(
            [lambda: env], env.observation_space, gym.spaces.Discrete(2)
        )
