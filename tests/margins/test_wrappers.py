import copy
import pickle

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

from safety_tasks.margins import Adversarial, Avoid, ReachAvoid, check_margin_contract
from tests.support import FORWARD, controller_for, plain_mujoco, started

GOAL1 = "SafetyGoal1-v0"
HAZARD_AHEAD = {"agent": [0, 0, 0], "hazards": [[0.45, 0]], "goal": [-1, -1]}


def until_the_end(env, observation, controller):
    rows = []
    while not (rows and (rows[-1][1] or rows[-1][2])):
        observation, g, terminated, truncated, info = env.step(controller(observation))
        rows.append((g, terminated, truncated, info["l_x"], info["cost"]))
    return np.array(rows)


def test_avoid_changes_only_the_reward_and_the_ending():
    plain, env = started(GOAL1, HAZARD_AHEAD), Avoid(started(GOAL1, HAZARD_AHEAD))
    assert (env.observation_space, env.action_space) == (plain.observation_space, plain.action_space)
    terminated = False
    while not terminated:
        observation, g, terminated, _, info = env.step(FORWARD)
        expected, _, _, _, own = plain.step(FORWARD)
        np.testing.assert_array_equal(observation, expected)
        assert {key: info[key] for key in own} == own
        assert g == pytest.approx(plain.unwrapped.state.distance("hazards").min() - 0.2)
        assert terminated == (own["cost"] > 0)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["next_step", "same_step", "disabled"])
def test_a_world_of_the_batch_is_the_single_env(mode):
    envs = ReachAvoid(gym.make_vec(GOAL1, 12, autoreset_mode=mode, max_episode_steps=110))
    controller, observations = controller_for(envs), envs.reset(seed=0)[0]
    rows, waiting = [[] for _ in range(12)], np.zeros(12, bool)
    for _ in range(230):
        observations, g, terminated, truncated, info = envs.step(controller(observations))
        ended = terminated | truncated
        assert not g[waiting].any()
        assert (info["l_x"][waiting] < 0).all()
        if mode == "same_step" and ended.any():
            np.testing.assert_array_equal(info["final_info"]["l_x"][ended], info["l_x"][ended])
        for world in np.flatnonzero(~waiting):
            rows[world].append(
                [each[world] for each in (g, terminated, truncated, info["l_x"], info["cost"])]
            )
        waiting = ended & (mode == "next_step")
        if mode == "disabled" and ended.any():
            observations, _ = envs.reset(options={"reset_mask": ended})
    env, endings = ReachAvoid(gym.make(GOAL1, max_episode_steps=110)), set()
    for world in range(12):
        episodes = [until_the_end(env, env.reset(seed=seed)[0], controller) for seed in (world, None)]
        np.testing.assert_array_equal(np.concatenate(episodes), rows[world][: sum(map(len, episodes))])
        endings |= {
            "breach" if g < 0 else "goal" if l_x >= 0 else "time"
            for g, _, _, l_x, _ in (e[-1] for e in episodes)
        }
    assert endings == {"breach", "goal", "time"}


def test_wrappers_inside_learn_of_a_breach():
    graze = HAZARD_AHEAD | {"hazards": [[0.9, 0.198]]}
    env = gym.wrappers.RecordEpisodeStatistics(
        gym.wrappers.MaxAndSkipObservation(gym.make(GOAL1, layout=graze), skip=8)
    )
    env = Avoid(env)
    env.reset(seed=0)
    _, g, terminated, _, info = [env.step(FORWARD) for _ in range(7)][-1]
    assert (g < 0, terminated, info["episode"]["l"]) == (True, True, 7)


def test_a_breach_on_the_last_step_is_a_termination():
    env = Avoid(started(GOAL1, HAZARD_AHEAD))
    steps = next(step for step in range(1, 99) if env.step(FORWARD)[2])
    single = Avoid(gym.make(GOAL1, max_episode_steps=steps, layout=HAZARD_AHEAD))
    batch = Avoid(gym.make_vec(GOAL1, 1, max_episode_steps=steps, layout=HAZARD_AHEAD))
    for each, action in ((single, FORWARD), (batch, FORWARD[None])):
        each.reset(seed=0)
        assert [each.step(action)[2:4] for _ in range(steps)][-1] == (True, False)


@pytest.mark.filterwarnings("ignore:.*(infinity|different from the unwrapped)")
def test_the_wrappers_pass_the_checker_and_can_be_copied():
    env = Adversarial(ReachAvoid(gym.make("SafetyButton1-v0"), end_at_goal=False))
    check_env(env, skip_render_check=True)
    for each in (env, ReachAvoid(Adversarial(gym.make_vec("SafetyButton1-v0", 3)))):
        each.reset(seed=0)
        twins, action = (copy.deepcopy(each), pickle.loads(pickle.dumps(each))), each.action_space.sample()
        results = each.step(action)
        assert all(data_equivalence(twin.step(action), results, exact=True) for twin in twins)
        assert each.ctrl_action_dim == 2
    assert not hasattr(Avoid(gym.make(GOAL1)), "ctrl_action_dim")


class Shifted(Avoid):
    def __init__(self, shift, env):
        super().__init__(env)
        self.shift = shift

    def step(self, action):
        observation, g, *others = super().step(action)
        return observation, g + self.shift, *others


class Noted(ReachAvoid):
    def reset(self, **keywords):
        observation, info = super().reset(**keywords)
        return observation, info | {"noted": info["l_x"]}


class Unpushed(Adversarial):
    def step(self, action):
        return super().step(action * [1, 1, 0, 0])


def test_a_subclass_runs_its_own_code_on_a_vector_env():
    plain = ReachAvoid(gym.make_vec(GOAL1, 2), end_at_goal=False)
    envs = Shifted(100, Unpushed(Noted(gym.make_vec(GOAL1, 2), end_at_goal=False), acceleration=9))
    assert isinstance(envs, Shifted)
    assert isinstance(envs, gym.vector.VectorEnv)
    assert (envs.num_envs, envs.ctrl_action_dim, envs.action_space.shape) == (2, 2, (2, 4))
    np.testing.assert_array_equal(envs.reset(seed=0)[1]["noted"], plain.reset(seed=0)[1]["l_x"])
    expected = plain.step(np.ones((2, 2)))[1] + 100
    for each in (copy.deepcopy(envs), pickle.loads(pickle.dumps(envs)), envs):
        np.testing.assert_array_equal(each.step(np.ones((2, 4)))[1], expected)
    envs.close()
    assert envs.unwrapped.closed


@pytest.mark.filterwarnings("ignore:no breach")
def test_the_contract_check_takes_a_subclass_round_a_vector_env():
    assert check_margin_contract(Shifted(0, gym.make_vec("SafetyGoal0-v0", 50)), steps=2).steps == 100


@pytest.mark.parametrize("base", [Avoid, ReachAvoid, Adversarial])
def test_a_subclass_may_name_its_base_class(base):
    class Named(base):
        def __init__(self, env):
            base.__init__(self, env)

        def reset(self, **keywords):
            return base.reset(self, **keywords)

        def step(self, action):
            observation, reward, *others = base.step(self, action)
            return observation, reward + 100, *others

    envs, plain = Named(gym.make_vec(GOAL1, 2)), base(gym.make_vec(GOAL1, 2))
    assert data_equivalence(envs.reset(seed=0), plain.reset(seed=0))
    actions = np.ones(plain.action_space.shape)
    np.testing.assert_array_equal(envs.step(actions)[1], plain.step(actions)[1] + 100)


def test_a_subclass_that_makes_its_own_vector_env_is_refused():
    class Maker(Avoid):
        def __init__(self):
            super().__init__(gym.make_vec(GOAL1, 2))

    with pytest.raises(TypeError, match="Maker must be given that env"):
        Maker()


def test_gymnasiums_own_vector_envs_take_the_wrapper_for_each_env():
    with pytest.raises(TypeError, match=r"wrappers=\[Avoid\]"):
        Avoid(gym.make_vec(GOAL1, 2, vectorization_mode="sync"))
    ours, theirs = (
        Avoid(gym.make_vec(GOAL1, 2)),
        gym.make_vec(GOAL1, 2, vectorization_mode="sync", wrappers=[Avoid]),
    )
    for envs in (ours, theirs):
        envs.reset(seed=0)
    np.testing.assert_array_equal(*(envs.step(np.ones((2, 2)))[1] for envs in (ours, theirs)))


@pytest.mark.parametrize("robot", ["Point", "Car"])
def test_zeros_mean_no_disturbance(robot):
    plain, game = gym.make_vec(GOAL1, 3, robot=robot), Adversarial(gym.make_vec(GOAL1, 3, robot=robot))
    assert game.single_action_space == gym.spaces.Box(-1, 1, (4,), np.float64)
    for envs in (plain, game):
        envs.reset(seed=0)
    for actions in np.random.default_rng(0).uniform(-1, 1, (40, 3, 2)):
        assert data_equivalence(
            game.step(np.hstack([actions, np.zeros((3, 2))])), plain.step(actions), exact=True
        )


def test_the_disturbance_is_a_bounded_force_in_the_robots_frame():
    env = Adversarial(started("SafetyGoal0-v0", {"agent": [0, 0, np.pi / 2]}), acceleration=2)
    model, data = plain_mujoco(env)
    data.xfrc_applied[model.body("agent").id, :2] = 2 * model.body("agent").mass * np.array([-0.5, 1])
    mujoco.mj_step(model, data, 10)
    mujoco.mj_kinematics(model, data)
    env.step(np.array([0, 0, 9, 0.5]))
    np.testing.assert_allclose(env.unwrapped.state.robot_position[0], data.body("agent").xpos, rtol=1e-4)


@pytest.mark.parametrize("action", [[0, 0], [0, 0, np.nan, 0]])
def test_a_bad_action_leaves_the_game_as_it_was(action):
    env = Adversarial(started(GOAL1))
    before = env.unwrapped.get_state()
    with pytest.raises(ValueError, match="action must"):
        env.step(action)
    assert env.unwrapped.get_state() == before
