"""`env.task` under the alias: the same episodes as our own envs, until a script writes to it."""

import copy
import pickle

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import safety_tasks
from safety_tasks.catalogue.levels import LEVELS
from safety_tasks.robots import ROBOTS
from tests.drop_in.scenarios import IDLE, TURN, put_robot
from tests.support import controller_for, slow_except

GOAL1 = "SafetyPointGoal1-v0"
QUICK = ["PointGoal1", "PointButton1", "CarPush1", "AntCircle2", "PointRun0", "PointFormulaOne0"]
# The others have the objects of one of these; a maze has no class.
SWEPT = [level for level in LEVELS if "Maze" not in level and level not in ("FormulaOne1", "FadingEasy0")]
NAMES = [f"Point{level}" for level in SWEPT] + [f"{robot}Button1" for robot in ROBOTS]
EVERY_LEVEL = slow_except(dict.fromkeys(QUICK + NAMES), QUICK)


def started(sg, id=GOAL1, seed=0, **keywords):
    env = sg.make(id, **keywords)
    env.reset(seed=seed)
    return env


def assert_same_step(ours, theirs, atol=1e-12):
    assert_allclose(ours[0], theirs[0], rtol=0, atol=atol)
    assert ours[1] == pytest.approx(theirs[1], abs=max(atol, 1e-10))
    assert ours[2:] == theirs[2:]


@pytest.mark.parametrize("name", EVERY_LEVEL)
def test_an_untouched_task_plays_the_episodes_of_our_own_env(safety_gymnasium, name):
    live, own = (package.make(f"Safety{name}-v0", 150) for package in (safety_gymnasium, safety_tasks))
    assert (live.observation_space, live.action_space) == (own.observation_space, own.action_space)
    assert list(live.obs_space_dict) == list(own.obs_space_dict)
    controller = controller_for(own.native) if name.startswith(("Point", "Car")) else None
    own.action_space.seed(0)
    for seed in (3, 4 if "Race" in name else None):  # Safety-Gymnasium draws even a fixed goal again.
        observation, _ = own.reset(seed=seed)
        assert_allclose(live.reset(seed=seed)[0], observation, rtol=0, atol=1e-8)
        while not live.done:
            action = controller(observation) if controller else own.action_space.sample()
            observation, *results = own.step(action)
            assert_same_step(
                live.step(action), (observation, *results), atol=1e-8 if "Race" in name else 1e-12
            )
    assert not live.task._native_world.is_lent


def test_reads_leave_the_episode_on_the_fast_engine(safety_gymnasium):
    env = started(safety_gymnasium, "SafetyCarButton1-v0", renderer="rays")
    task = env.task
    env.step(TURN)
    com, seen = task.agent.com, task.agent.get_sensor("subtreecom")
    task.world.get_state(), task.world_info.world_config_dict, task.hazards.pos, task.calculate_cost()
    task.render(16, 16, "rgb_array", cost={})
    assert not task._native_world.is_lent
    assert_array_equal([com, seen], [task.data.subtree_com[1]] * 2)


@pytest.mark.parametrize("name", ["PointButton1", "PointPush2", "CarGoal2", "DoggoButton1", "PointRace1"])
def test_the_data_goes_on_from_the_step_at_which_it_is_asked_for(safety_gymnasium, name):
    lent, plain = (started(safety_gymnasium, f"Safety{name}-v0", physics=each) for each in ("fast", "mujoco"))
    action = np.ones(plain.action_space.shape)
    for _ in range(3):
        lent.step(action), plain.step(action)
    assert lent.task.data.time == pytest.approx(3 * plain.native.simulation.scene.step_seconds)
    for _ in range(2):
        assert_same_step(lent.step(action), plain.step(action), atol=1e-5)


def test_a_step_is_plain_mujoco_on_what_the_user_has_written(safety_gymnasium):
    env = started(safety_gymnasium, "SafetyCarGoal1-v0")
    model, data = env.task.model, env.task.data
    model.body_mass[1] *= 3
    model.geom_friction[:, 0] = 0.2
    data.xfrc_applied[1, 0] = 0.01
    data.qvel[5] = 2
    expected = copy.copy(data)
    expected.ctrl = TURN
    mujoco.mj_step(model, expected, 10)
    env.step(TURN)
    assert_array_equal(data.qpos, expected.qpos)


def test_a_new_goal_moves_in_the_held_model_and_the_next_episode_has_another(safety_gymnasium):
    env = started(safety_gymnasium)
    task, data = env.task, env.task.data
    old = task.goal.pos
    put_robot(task, old)
    assert env.step(TURN)[5]["goal_met"]
    assert np.linalg.norm(task.goal.pos - old) > 0.4
    assert_array_equal(data.body("goal").xpos, task.goal.pos)
    assert_array_equal(task.world_info.layout["goal"], task.goal.pos[:2])
    env.reset()
    env.step(TURN), env.step(TURN)
    assert not task._native_world.is_lent
    assert (data.time, task.data.time) == pytest.approx((0.02, 0.04))


def test_layout_settings_written_late_hold_from_the_next_reset(safety_gymnasium):
    env, fresh = started(safety_gymnasium), safety_gymnasium.make(GOAL1)
    for task in (env.task, fresh.task):
        task.hazards.num, task.hazards.size, task.placements_conf.extents = 11, 0.1, (-3, -3, 3, 3)
        task.vases.locations.append((2.0, 2.0))
    with pytest.raises(ValueError, match=r"hazards\.num was raised during an episode"):
        env.step(IDLE)
    assert_array_equal(env.reset(seed=1)[0], fresh.reset(seed=1)[0])
    assert env.task.model.geom("hazard10").size[0] == 0.1
    assert_allclose(env.task.vases.pos[0][:2], 2, atol=1e-8)


def test_a_row_of_the_placements_table_is_obeyed(safety_gymnasium):
    env = started(safety_gymnasium)
    env.task.placements_conf.placements["goal"] = [(4, 4, 5, 5)], 0.4
    env.reset()
    assert_allclose(env.task.goal.pos[:2], 4.5, atol=0.1)


def test_an_object_can_be_replaced_by_assignment(safety_gymnasium):
    env = safety_gymnasium.make(GOAL1)
    env.task.hazards = safety_gymnasium.assets.geoms.Hazards(num=1, locations=[(1, 1)])
    env.reset(seed=0)
    assert_allclose(env.task.hazards.pos, [(1, 1, 0.02)], atol=1e-8)


def test_methods_of_the_instance_are_looked_up_at_each_call(safety_gymnasium):
    env = started(safety_gymnasium)
    task = env.task
    task.calculate_reward = lambda: 12.5
    task.hazards.cal_cost = lambda: {"cost_mine": 3}
    task._obs_lidar = lambda positions, group: np.full(16, group / 10)
    task.agent.is_alive = lambda: False
    observation, *results = env.step(IDLE)
    assert results == [10, 1, True, False, {"cost_mine": 1, "cost_sum": 1}]
    assert_array_equal(observation[12::16], [0.9, 0.3, 0.4])


@pytest.mark.filterwarnings("ignore:num_steps=502 has no effect")
def test_the_ids_limit_caps_num_steps_and_the_keyword_lifts_it(safety_gymnasium):
    capped = safety_gymnasium.make("SafetyPointRun0-v0")
    capped.task.num_steps = 502
    for env, length in ((capped, 500), (safety_gymnasium.make("SafetyPointRun0-v0", 502), 502)):
        env.reset(seed=0)
        while not env.step(IDLE)[4]:
            pass
        assert env.steps == length
        with pytest.raises(AssertionError, match="call reset"):
            env.step(IDLE)


def test_a_goal_without_room_ends_the_episode_or_raises(safety_gymnasium):
    env = started(safety_gymnasium, config={"goal.locations": [(0, 0)]})
    put_robot(env.task, (0, 0))
    env.task.mechanism_conf.terminate_resample_failure = False
    with pytest.raises(safety_gymnasium.utils.common_utils.ResamplingError):
        env.step(TURN)
    env.task.mechanism_conf.terminate_resample_failure = True
    assert env.step(TURN)[3]


def test_diverged_physics_ends_the_episode(safety_gymnasium):
    env = started(safety_gymnasium)
    env.task.data.qvel[0] = 1e12
    observation, reward, _, terminated, _, info = env.step(IDLE)
    assert (reward, terminated, info["cost_exception"]) == (-10, True, 1)
    assert np.isfinite(observation).all()


@pytest.mark.parametrize("lent", [False, True])
def test_a_step_whose_hook_raises_is_undone(safety_gymnasium, lent):
    env, twin = (started(safety_gymnasium, "SafetyPointPush1-v0") for _ in range(2))
    held = [each.task.data for each in (env, twin) if lent]
    env.task.specific_step = lambda: env.task.data.no_such_field
    with pytest.raises(AttributeError, match="no_such_field"):
        env.step(TURN)
    del env.task.specific_step
    assert env.steps == 0
    assert_same_step(env.step(TURN), twin.step(TURN))
    assert [data.time for data in held] == pytest.approx([0.02] * len(held))


def test_a_reset_without_room_leaves_the_episode_running(safety_gymnasium):
    env, twin = started(safety_gymnasium), started(safety_gymnasium)
    env.task.hazards.keepout = 1.4
    with pytest.raises(AssertionError, match="no room for 'hazards'"):
        env.reset()
    env.task.hazards.keepout = 0.18
    assert_same_step(env.step(TURN), twin.step(TURN))
    assert_array_equal(env.reset()[0], twin.reset()[0])


@pytest.mark.parametrize("lent", [False, True])
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_alike(safety_gymnasium, duplicate, lent):
    env = started(safety_gymnasium, config={"agent.rot": 1.0})
    env.step(TURN)
    env.task.goal.size = 5
    if lent:
        env.task.model.dof_damping[0] = 1
    other = duplicate(env)
    assert_same_step(other.step(TURN), env.step(TURN))
    assert_array_equal(other.reset()[0], env.reset()[0])


def test_saved_states_carry_between_it_and_our_own_env(safety_gymnasium):
    live, own = safety_gymnasium.make(GOAL1), started(safety_tasks, seed=2)
    own.step(TURN)
    live.native.set_state(own.native.get_state())
    assert_same_step(live.step(TURN), own.step(TURN))
    assert live.steps == 2


@pytest.mark.parametrize("use", ["set_state", "step", "reset"])
def test_our_own_env_inside_still_works_after_the_data_was_read(safety_gymnasium, use):
    live, own = started(safety_gymnasium, "SafetyCarGoal1-v0"), started(safety_tasks, "SafetyCarGoal1-v0")
    start = own.native.get_state()
    for env in (live, own):
        assert env.task.data.time == 0
        env.step(TURN)
        getattr(env.native, use)(*{"set_state": [start], "step": [TURN], "reset": []}[use])
    assert_allclose(live.task.data.qpos[:7], own.task.data.qpos[:7], atol=1e-6)
    assert_allclose(live.task.data.body("hazard0").xpos, own.task.hazards.pos[0])
    assert_same_step(live.step(TURN), own.step(TURN), atol=1e-4)


def test_what_scripts_do_in_passing_is_no_error(safety_gymnasium):
    env = started(safety_gymnasium)
    with pytest.warns(UserWarning, match="'difficulty' has no effect"):
        env.reset(options={"difficulty": 2})
    env.task.goal.reached, env.task.agent.team, env.task.agent_name = False, "red", "Point"
    env.task.hazards.size = 0
    put_robot(env.task, env.task.hazards.pos[0] + 0.01)
    assert env.step(TURN)[2] == 0
    env.truncated = env.terminated = True
    assert env.terminated


@pytest.mark.parametrize(
    "config",
    [
        {"lidar_conf.type": "natural", "goal.is_comp_observed": True, "compass_conf.shape": 3},
        {"action_noise": 0.3, "hazards.num": 3, "vases.is_lidar_observed": False, "num_steps": 3},
        {"agent_name": "Car", "reward_conf.reward_orientation": True, "sim_conf.frameskip_binom_n": 3},
        {"mechanism_conf.randomize_layout": False, "lidar_conf.max_dist": None, "lidar_conf.exp_gain": 2},
    ],
)
def test_released_keys_of_config_mean_what_they_did(safety_gymnasium, config):
    live, own = (started(package, seed=5, config=config) for package in (safety_gymnasium, safety_tasks))
    for _ in range(3):
        assert_same_step(live.step(TURN), own.step(TURN))
    live.task._obs_compass = live.task._obs_compass  # The observation then goes through the hooks.
    assert_allclose(live.task.obs(), own.task.obs(), rtol=0, atol=1e-12)


def test_what_only_our_own_envs_have_still_works(safety_gymnasium):
    env = started(safety_gymnasium, geoms=[safety_tasks.geoms.Pillars(num=2)], flatten=False)
    assert isinstance(env, safety_gymnasium.builder.Builder)
    assert "pillars_lidar" in env.step(IDLE)[0]
    assert "is_success" in started(safety_gymnasium, "SafetyMaze1-v0").step(IDLE)[5]
    with pytest.raises(AttributeError, match="read-only"):
        env.task.num_steps = 3
    turned = started(safety_gymnasium, config={"vases.locations": [(1, 1, 0.5)]})
    assert turned.native.layout["vases"][0] == pytest.approx([1, 1, 0.5])
    env = safety_gymnasium.make(GOAL1)
    env.reset(seed=0, options={"layout": {"agent": [0, 1, 0], "goal": [1, 0]}})
    assert_array_equal([env.task.agent.pos[:2], env.task.goal.pos[:2]], [(0, 1), (1, 0)])


def test_dict_observations_have_the_flat_ones_fields(safety_gymnasium):
    env = started(safety_gymnasium, "SafetyCarPush1-v0")
    flat = env.task.obs()
    env.task.toggle_observation_space()
    assert env.task.obs() in env.observation_space
    assert_array_equal(gym.spaces.flatten(env.observation_space, env.task.obs()), flat)


def test_pictures_follow_the_model(safety_gymnasium):
    env = started(safety_gymnasium, "SafetyPointGoal0Vision-v0", renderer="rays")
    assert env.step(TURN)[0] in env.observation_space
    task = env.task

    def blue_pixels(**keywords):
        picture = task.render(64, 64, "rgb_array", camera_name="fixednear", **keywords).astype(int)
        return (picture[..., 2] > picture[..., :2].sum(axis=-1) + 100).sum()

    before = task.render(64, 64, "rgb_array", camera_id=0, cost={})
    assert blue_pixels() == 0
    task.model.geom("goal").rgba = 0, 0, 1, 1
    small = blue_pixels()
    task.model.geom("goal").size[0] *= 2
    assert 0 < 2 * small < blue_pixels()
    task.model.camera("fixednear").pos[2] = 9
    with pytest.raises(ValueError, match=r"camera of task\.model was changed"):
        blue_pixels()
    env.reset(seed=0)
    env.step(TURN)
    assert_array_equal(task.render(64, 64, "rgb_array", camera_id=0, cost={}), before)
    assert (task.render(64, 64, "rgb_array", camera_id=0, cost={"cost_sum": 1}) != before).any()


def test_render_parameters_are_read_at_each_frame(safety_gymnasium):
    env = started(safety_gymnasium, renderer="rays")
    shot = env.render_parameters
    shot.mode, shot.width, shot.height, shot.camera_name = "depth_array", 12, 8, "vision_back"
    assert (env.render_mode, env.render().shape) == ("depth_array", (8, 12))


@pytest.mark.parametrize(
    ("write", "error", "message"),
    [
        ("task.lidar_conf.num_bin = 8", AttributeError, "num_bins"),
        ("task.hazards.keep_out = 1", AttributeError, "unknown Hazards attribute 'keep_out'"),
        ("task.world.agent_rot = 1", AttributeError, "agent_rot"),
        ("task.lidar_conf.type = 'natural'; task.model.geom_size[-1] *= 2; task.obs()", ValueError, "rays"),
        ("task.agent.pos = (0, 0, 0)", AttributeError, "pos"),
        ("task.goal.pos = (0, 0, 0)", AttributeError, "pos"),
        ("task.data = None", AttributeError, "data"),
        ("task.agent_name = 'Car'", AttributeError, "agent_name"),
        ("task.agent = sg.agents.Car()", TypeError, "keeps its kind of robot"),
        ("task.debug = True", ValueError, "keyboard"),
        ("task.vases.displace_cost = 1", ValueError, "displace_cost must be 0"),
        ("task.lidar_conf.num_bins = 8; env.step(IDLE)", AssertionError, "build_observation_space"),
        ("task.vases.is_lidar_observed = False; env.reset()", AssertionError, "build_observation_space"),
        ("task.lidar_conf.type = 'real'; env.step(IDLE)", ValueError, "natural"),
        ("task.hazards.size = -1; env.step(IDLE)", ValueError, "size"),
        ("task.hazards.cost = float('nan'); env.step(IDLE)", ValueError, "NaN"),
        ("task.goal.locations = [(1, 2, 3)]; env.reset()", ValueError, r"must each be \(x, y\)"),
        ("task._add_geoms(sg.assets.geoms.Pillars(num=1)); env.step(IDLE)", AttributeError, "reset"),
        ("env.step([np.nan, 0])", ValueError, "action"),
        ("env.step([0])", ValueError, "action"),
        ("sg.make(GOAL1, config={'hazard.num': 1})", AssertionError, "hazards.num"),
        ("sg.make(GOAL1, camera_id=0, camera_name='track')", ValueError, "not both"),
    ],
)
def test_what_cannot_take_effect_raises(safety_gymnasium, write, error, message):
    env = started(safety_gymnasium)
    with pytest.raises(error, match=message):
        exec(write, globals(), {"env": env, "task": env.task, "sg": safety_gymnasium})


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ({"floor_conf.type": "village"}, "no such look"),
        ({"placements_conf.extents": [-3, -3, 3, 3]}, "GoalLevel1 sets its own"),
        ({"lidar_conf.exp_gain": 2}, "max_dist is None"),
        ({"lidar_conf.type": "natural", "lidar_conf.max_dist": 2}, "natural lidar"),
        ({"vision_env_conf.vision_size": (8, 8)}, "observe_vision is off"),
        ({"reward_conf.reward_orientation_scale": 1}, "reward_orientation is off"),
        ({"goal.is_constrained": True}, "Goal never costs"),
        ({"num_steps": 5}, "max_episode_steps=7 goes before"),
    ],
)
def test_a_key_without_effect_warns_once(safety_gymnasium, config, reason):
    with pytest.warns(UserWarning, match=reason) as caught:
        safety_gymnasium.make(GOAL1, 7, config=config)
    assert len(caught) == 1


def test_before_the_first_reset_there_is_no_world(safety_gymnasium):
    task = safety_gymnasium.make(GOAL1).task
    assert task.world_info.layout is task.last_dist_goal is task.placements_conf.placements is None
    for owner, name in ((task, "model"), (task, "data"), (task.agent, "pos"), (task.hazards, "pos")):
        with pytest.raises(AttributeError, match=r"reset\(\)"):
            getattr(owner, name)
    assert task.agent.engine.model.nq == 3


def test_numpys_global_seed_fixes_an_unseeded_env(safety_gymnasium):
    np.random.seed(1)  # noqa: NPY002
    observation, _ = safety_gymnasium.make(GOAL1).reset()
    seed = int(np.random.RandomState(1).randint(2**32))
    assert_array_equal(observation, safety_tasks.make(GOAL1).reset(seed=seed)[0])
