"""What programs do with Gymnasium's list of envs, they can do with the native batch."""

import dataclasses
import functools
import operator
from pathlib import Path

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from gymnasium.envs.mujoco import MujocoEnv, hopper_v4
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ResetNeeded
from gymnasium.vector import SyncVectorEnv
from gymnasium.wrappers import RecordEpisodeStatistics, TransformObservation, TransformReward
from numpy.testing import assert_array_equal

import safety_tasks
from safety_tasks.envs.velocity_vector import VelocityVectorEnv
from safety_tasks.velocity.robots import HopperEnv
from tests.support import diagonal, slow_except
from tests.velocity.oracle import LIMITS, assert_same, batch, play_both, random_actions, started_pair

HOPPER = "SafetyHopperVelocity-v1"


def make_heavier(envs):
    envs.envs[1].unwrapped.model.body_mass[1] *= 2


def push(envs):
    envs.envs[-1].unwrapped.data.qvel[0] += 3


def set_state(envs):
    inner = envs.envs[0].unwrapped
    envs.call("set_state", inner.init_qpos, inner.init_qvel + 0.1)


def set_gravity(envs):
    for model in envs.get_attr("model"):
        model.opt.gravity[2] = -3


def wrap_one(envs):
    doubled = TransformReward(envs.envs[1], lambda reward: 2 * reward)
    envs.envs[1] = TransformObservation(doubled, np.negative, None)


def wrap_all(envs):
    envs.envs = [TransformReward(env, np.sign) for env in envs.envs]


def wrap_a_slice(envs):
    envs.envs[1:] = [TransformReward(env, np.sign) for env in envs.envs[1:]]


WRITES = {
    "model": make_heavier,
    "data": push,
    "set_state": set_state,
    "get_attr": set_gravity,
    "limit": lambda envs: envs.set_attr("limit", [-1, 0, 9]),
    "keyword": lambda envs: envs.set_attr("_ctrl_cost_weight", 2.0),
    "time limit": lambda envs: envs.set_attr("_max_episode_steps", (5, 6, 7)),
    "reset": lambda envs: envs.envs[0].reset(seed=9),
    "step": lambda envs: [env.step(np.ones(env.action_space.shape)) for env in envs.envs[:2]],
    "generator": lambda envs: envs.get_attr("np_random")[0].random(),
    "one wrapper": wrap_one,
    "wrappers": wrap_all,
    "slice": wrap_a_slice,
}


@pytest.mark.parametrize(("robot", "write"), diagonal(["Hopper", "Ant", "Humanoid"], WRITES))
def test_a_write_takes_effect_as_in_a_list_of_envs(robot, write):
    mode = "SameStep" if len(write) % 2 else "NextStep"
    pair = started_pair(robot, 3, 1, mode, max_episode_steps=8)
    play_both(*pair, 3)
    for envs in pair:
        WRITES[write](envs)
    play_both(*pair, 12)


@pytest.mark.parametrize("robot", slow_except(LIMITS, ["HalfCheetah", "Humanoid"]))
def test_an_env_has_the_data_that_it_would_have_had_and_keeps_it_up_to_date(robot):
    ours, theirs = started_pair(robot, 2)
    for world, steps in enumerate([0, 20]):
        play_both(ours, theirs, steps)
        held, wanted = ours.envs[world].unwrapped.data, theirs.envs[world].unwrapped.data
        for _ in range(2):
            for name in ("time", "qpos", "qacc", "geom_xpos", "subtree_com", "cfrc_ext", "efc_force"):
                assert_array_equal(getattr(held, name), getattr(wanted, name))
            play_both(ours, theirs, 1)


@functools.wraps(MujocoEnv.do_simulation)
def simulate_once(env, ctrl, n_frames):
    env._step_mujoco_simulation(ctrl, 1)


PATCHES = {
    "method": (hopper_v4.HopperEnv, "control_cost", lambda env, action: 100.0),
    "property": (hopper_v4.HopperEnv, "healthy_reward", property(lambda env: 7.0)),
    "constant": (hopper_v4.HopperEnv, "healthy_reward", 7.0),
    "base": (MujocoEnv, "do_simulation", simulate_once),
    "time limit": (gym.wrappers.TimeLimit, "step", lambda wrapper, action: wrapper.env.step(action)),
}


@pytest.mark.parametrize("patch", PATCHES)
def test_a_patch_to_gymnasiums_classes_takes_effect(monkeypatch, patch):
    running = started_pair("Hopper", 2, max_episode_steps=4)
    play_both(*running, 2)
    monkeypatch.setattr(*PATCHES[patch])
    for pair in (running, started_pair("Hopper", 2, max_episode_steps=4)):
        play_both(*pair, 6)


@pytest.mark.parametrize("robot", LIMITS)
def test_gymnasiums_own_code_is_not_taken_for_a_patch(robot):
    assert not batch(robot, 1).worlds.single_envs


def test_reading_leaves_the_worlds_in_the_batch():
    ours, theirs = started_pair("Hopper", 3, max_episode_steps=7)
    play_both(ours, theirs, 4)
    for name in (
        "limit",
        "dt",
        "is_healthy",
        "healthy_reward",
        "_elapsed_steps",
        "state_vector",
        "np_random_seed",
    ):
        assert_same(ours.get_attr(name), theirs.get_attr(name))
    assert_same(ours.call("control_cost", action=np.ones(3)), theirs.call("control_cost", action=np.ones(3)))
    assert [(spec.id, spec.max_episode_steps) for spec in ours.get_attr("spec")] == [(HOPPER, 7)] * 3
    for envs in (ours, theirs):
        envs.get_attr("action_space")[2].seed(3)
    with pytest.raises(AttributeError, match="nothing"):
        ours.get_attr("nothing")
    assert (len(ours.envs), ours.worlds.single_envs) == (3, {})
    assert_same(ours.envs[2].action_space.sample(), theirs.envs[2].action_space.sample())
    assert ours.envs[2] is ours.envs[-1]
    assert list(ours.worlds.single_envs) == [2]


@pytest.mark.parametrize("make", [gym.make_vec, safety_tasks.vector.make])
def test_envs_are_joined_copied_and_compared_as_a_list_is(make):
    envs = make(HOPPER, 2).envs
    first, second = envs
    assert envs == envs.copy() == [first, second]
    assert envs != [second, first]
    assert operator.add(envs, [first]) == operator.add([first], envs[::-1]) == [first, second, first]
    assert operator.add([second], envs) == [second, first, second]
    with pytest.raises(TypeError, match="the same robot"):
        envs[:] = [second, None]
    assert envs.index(second) == 1


def test_envs_may_be_reset_one_by_one_and_wrappers_add_to_the_info():
    envs = batch("Swimmer", 2, mode="SameStep", max_episode_steps=2)
    envs.envs[1] = RecordEpisodeStatistics(envs.envs[1])
    for env in envs.envs:
        env.reset(seed=0)
    *_, info = [envs.step(np.ones((2, 2))) for _ in range(2)][-1]
    assert info["final_info"]["_episode"].tolist() == [False, True]
    assert info["final_info"]["episode"]["l"].tolist() == [0, 2]


@pytest.mark.parametrize(
    ("write", "error", "message"),
    [
        (lambda envs: envs.set_attr("ctrl_cost_weight", 1), AttributeError, "reads '_ctrl_cost_weight'"),
        (lambda envs: envs.set_attr("limit", [1]), ValueError, "one for each of 2 worlds"),
        (lambda envs: envs.set_attr("render_mode", "human"), AttributeError, "render_mode"),
        (lambda envs: envs.envs.__setitem__(0, gym.make("CartPole-v1")), TypeError, "the same robot"),
        (lambda envs: setattr(envs, "envs", []), ValueError, "one for each of 2 worlds"),
    ],
)
def test_a_write_that_cannot_take_effect_raises(write, error, message):
    pair = started_pair("Hopper", 2)
    with pytest.raises(error, match=message):
        write(pair[0])
    play_both(*pair, 2)


def test_the_arguments_of_make_vec_that_need_a_list_get_one():
    wrapped = gym.make_vec(HOPPER, 2, wrappers=[RecordEpisodeStatistics])
    assert isinstance(wrapped.envs[0], RecordEpisodeStatistics)
    same_step = gym.make_vec(HOPPER, 2, vector_kwargs={"autoreset_mode": "SameStep"})
    assert same_step.autoreset_mode is gym.vector.AutoresetMode.SAME_STEP
    for envs in (wrapped, same_step, gym.make_vec(gym.make(HOPPER).spec), gym.make_vec(HOPPER, 1, "sync")):
        assert type(envs) is SyncVectorEnv


def decorated(function):
    return functools.wraps(function)(lambda *arguments, **keywords: function(*arguments, **keywords))


def through_json(spec):
    return EnvSpec.from_json(spec.to_json())


@pytest.mark.parametrize("replace", [functools.partial, decorated])
def test_make_and_make_vec_may_be_replaced(monkeypatch, replace):
    for module in (gym, gym.envs.registration):
        for name in ("make", "make_vec"):
            monkeypatch.setattr(module, name, replace(getattr(module, name)))
    assert type(gym.make_vec(HOPPER, wrappers=[RecordEpisodeStatistics]).envs[0]) is RecordEpisodeStatistics
    assert type(gym.make_vec(gym.make(HOPPER).spec)) is SyncVectorEnv
    assert type(gym.make_vec(HOPPER)) is VelocityVectorEnv


@pytest.mark.parametrize(
    "spec_of",
    [
        lambda id: gym.make_vec(id, 2).spec,
        lambda id: through_json(gym.spec(id)),
        lambda id: gym.make_vec(through_json(gym.make_vec(id, 2).spec)).spec,
    ],
)
def test_a_spec_takes_the_arguments_that_need_a_list(spec_of):
    spec = spec_of(HOPPER)
    wrapped = gym.make_vec(spec, 2, wrappers=[RecordEpisodeStatistics])
    assert [type(env) for env in wrapped.envs] == [RecordEpisodeStatistics] * 2
    assert gym.make_vec(spec, vector_kwargs={"copy": False}).copy is False


def test_the_json_of_a_batch_gives_a_list_only_if_asked():
    assert through_json(gym.spec(HOPPER)) == gym.spec(HOPPER) != gym.spec("SafetyHopperVelocity-v0")
    spec = gym.make_vec(HOPPER, 2).spec
    assert type(gym.make_vec(spec)) is type(gym.make_vec(through_json(spec))) is VelocityVectorEnv
    wrapped = gym.make_vec(through_json(spec), vectorization_mode="sync", wrappers=[RecordEpisodeStatistics])
    assert [type(env) for env in wrapped.envs] == [RecordEpisodeStatistics] * 2


def test_a_physics_callback_in_python_is_refused_and_the_batch_goes_on():
    pair = started_pair("Hopper", 2)
    mujoco.set_mjcb_control(lambda model, data: None)
    try:
        with pytest.raises(ValueError, match="mjcb_control is a Python function"):
            pair[0].step(np.ones((2, 3)))
    finally:
        mujoco.set_mjcb_control(None)
    play_both(*pair, 2)


def test_a_batchs_spec_makes_it_again():
    envs = batch("Hopper", 2, dtype=np.float32, ctrl_cost_weight=1.0)
    again = gym.make_vec(EnvSpec.from_json(envs.spec.to_json()))
    assert_same(again.reset(seed=0), envs.reset(seed=0))
    assert_same(again.step(np.ones((2, 3))), envs.step(np.ones((2, 3))))


class Unpaid(HopperEnv):
    def __init__(self, robot, version):
        super().__init__(healthy_reward=0, forward_reward_weight=0, ctrl_cost_weight=0)


def test_a_spec_with_another_entry_point_never_gets_our_batch():
    envs = gym.make_vec(dataclasses.replace(gym.spec(HOPPER), id="Unpaid-v0", entry_point=Unpaid))
    envs.reset(seed=0)
    assert envs.step(np.ones((1, 3)))[1].tolist() == [0]
    ours = gym.spec(HOPPER)
    copied = EnvSpec("Unpaid-v0", Unpaid, kwargs=ours.kwargs, vector_entry_point=ours.vector_entry_point)
    with pytest.raises(ValueError, match="would ignore the entry point"):
        gym.make_vec(copied)


@pytest.mark.parametrize("option", ['gravity="0 0 -3">', '><flag sleep="enable"/>'])
def test_ant_takes_a_model_of_the_users(tmp_path, option):
    text = Path(gym.make("SafetyAntVelocity-v1").unwrapped.fullpath).read_text()
    (tmp_path / "ant.xml").write_text(
        text.replace('integrator="RK4" timestep="0.01"/>', f'timestep="0.01" {option}</option>')
    )
    ours, theirs = started_pair("Ant", 2, xml_file=str(tmp_path / "ant.xml"))
    play_both(ours, theirs, 10)
    with pytest.raises(ValueError, match="another task"):
        batch("Ant", 2).set_state(ours.get_state())


@pytest.mark.slow
@pytest.mark.usefixtures("opengl")
@pytest.mark.parametrize("mode", ["rgb_array", "depth_array"])
def test_frames_are_those_of_single_envs(mode):
    make = functools.partial(
        gym.make_vec, "SafetyHalfCheetahVelocity-v1", 2, render_mode=mode, width=48, height=32
    )
    ours, theirs = make(), make("sync")
    for call in (ours.render, ours.render_frame):
        with pytest.raises(ResetNeeded):
            call()
    for envs in (ours, theirs):
        envs.reset(seed=0)
    play_both(ours, theirs, 9)
    frames = theirs.render()
    assert (frames[0] != frames[1]).any()
    assert_same(ours.render(), frames)
    assert_same(ours.render_frame(1, depth=mode == "depth_array"), frames[1])
    assert not ours.worlds.single_envs


@pytest.mark.slow
@pytest.mark.usefixtures("opengl")
def test_a_list_of_frames_has_one_for_every_step():
    keywords = {"render_mode": "rgb_array_list", "width": 16, "height": 16}
    ours, theirs = (gym.make_vec(HOPPER, 2, mode, **keywords) for mode in (None, "sync"))
    assert_same(ours.reset(seed=0), theirs.reset(seed=0))
    play_both(ours, theirs, 2)
    frames = ours.render()
    assert [len(each) for each in frames] == [3, 3]
    assert_same(frames, theirs.render())


def test_a_six_value_wrapper_that_is_put_into_envs_takes_effect():
    class Costly(gym.Wrapper):
        def step(self, action):
            observation, reward, _, *others = self.env.step(action)
            return observation, reward, 7.0, *others

    envs = safety_tasks.vector.make(HOPPER, 2)
    envs.reset(seed=0)
    envs.envs[1] = Costly(envs.envs[1])
    assert envs.step(np.zeros((2, 3)))[2].tolist() == [0, 7]
    envs.envs = [Costly(env) for env in envs.envs]
    assert envs.step(np.zeros((2, 3)))[2].tolist() == [7, 7]


@pytest.mark.parametrize("robot", slow_except(LIMITS, ["Ant"]))
def test_the_six_value_batch_is_a_list_of_six_value_envs(robot):
    id = f"Safety{robot}Velocity-v0"
    ours = safety_tasks.vector.make(id, 3, max_episode_steps=5)
    theirs = safety_tasks.vector.SafetySyncVectorEnv([lambda: safety_tasks.make(id, 5)] * 3)
    assert isinstance(ours.native, VelocityVectorEnv)
    assert_same(ours.reset(seed=1), theirs.reset(seed=1))
    for step, actions in enumerate(random_actions(ours, 12)):
        if step == 2:
            assert_same(ours.envs[1].step(actions[0]), theirs.envs[1].step(actions[0]))
        if step == 7:
            for envs in (ours, theirs):
                envs.set_attr("limit", -9)
        assert_same(ours.step(actions), theirs.step(actions))
    assert ours.get_attr("limit") == ours.call("limit") == (-9, -9, -9)
    assert ours.envs[0] is ours.envs[0]


class Notes(gym.Wrapper):
    def step(self, action):
        *results, info = self.env.step(action)
        return *results, info | {
            "notes": {"sum": action.sum(), "inner": {"one": 1}},
            "action": action,
            "two": 2,
        }


def test_the_six_value_batch_passes_on_whatever_a_wrapper_adds_to_the_info():
    def single():
        return safety_tasks.make(HOPPER, 3)

    ours = safety_tasks.vector.make(HOPPER, 2, max_episode_steps=3)
    ours.envs[0] = Notes(ours.envs[0])
    theirs = safety_tasks.vector.SafetySyncVectorEnv([lambda: Notes(single()), single])
    assert_same(ours.reset(seed=0), theirs.reset(seed=0))
    for actions in random_actions(ours, 7):
        assert_same(ours.step(actions), theirs.step(actions))


def test_the_six_value_batch_reports_the_statistics_of_an_episode():
    envs = safety_tasks.vector.make(HOPPER, 2, max_episode_steps=2)
    envs.envs[0] = safety_tasks.wrappers.with_gymnasium_wrappers(envs.envs[0], RecordEpisodeStatistics)
    envs.reset(seed=0)
    first, last = (envs.step(np.zeros((2, 3))) for _ in range(2))
    recorded, plain = last[5]["final_info"]
    assert (recorded["episode"]["l"], recorded["episode"]["r"]) == (2, first[1][0] + last[1][0])
    assert "episode" not in plain
