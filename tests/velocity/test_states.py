"""Saved states, copies and forks of the native batch, and calls that are undone."""

import copy
import dataclasses
import multiprocessing
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.wrappers import TransformObservation

from safety_tasks import load_state
from tests.support import slow_except
from tests.velocity.oracle import LIMITS, assert_same, batch, play_both, random_actions, started_pair


@pytest.mark.parametrize("robot", slow_except(LIMITS, ["Hopper", "Ant", "Humanoid"]))
def test_a_state_from_a_file_goes_on_as_gymnasium_does(robot, tmp_path):
    ours, theirs = started_pair(robot, 3, max_episode_steps=12)
    ours.envs[0].unwrapped.model.geom_rgba[:] = 1  # So that a single env plays this world.
    play_both(ours, theirs, 8)
    ours.get_state().save(tmp_path / "state")
    fresh = batch(robot, 3, max_episode_steps=12)
    fresh.envs[1].unwrapped.model.geom_rgba[:] = 1
    assert_same(fresh.set_state(load_state(tmp_path / "state")), np.array(theirs.call("_get_obs")))
    assert fresh.get_state() == ours.get_state()
    play_both(fresh, theirs, 20)


def test_one_world_is_copied_into_those_of_a_mask():
    ours, theirs = started_pair("Ant", 3, max_episode_steps=4)
    play_both(ours, theirs, 4)
    ours.set_state(ours.get_state()[2], mask=np.array([True, False, False]))
    for actions in random_actions(ours, 7):
        actions[0] = actions[2]
        assert_same(ours.step(actions)[0], theirs.step(actions)[0][[2, 1, 2]])


def test_a_state_of_another_task_is_refused():
    state = batch("Ant", 2).get_state()
    others = [batch("Ant", 2, 0), batch("Ant", 2, use_contact_forces=True), gym.make_vec("SafetyGoal0-v0", 2)]
    for envs in others:
        with pytest.raises(ValueError, match="another task: from SafetyAntVelocity-v1"):
            envs.set_state(state)
    with pytest.raises(ValueError, match="holds 2 worlds"):
        batch("Ant", 3).set_state(state)


@pytest.mark.parametrize(
    ("name", "value"), [("qvel", np.nan), ("xpos", np.inf), ("steps", -1), ("phase", 9), ("np_random", 2**40)]
)
def test_a_damaged_state_is_refused(name, value):
    envs = batch("Ant", 2)
    state = envs.get_state()
    for array, message in [
        (np.full_like(state._arrays[name], value), "damaged"),
        (np.zeros((2, 1)), "not fit"),
    ]:
        with pytest.raises(ValueError, match=f"{message}.*{name}"):
            envs.set_state(dataclasses.replace(state, _arrays=state._arrays | {name: array}))
    assert envs.get_state() == state


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))])
def test_a_copy_goes_on_by_itself_with_what_was_written_to_its_envs(duplicate):
    ours, theirs = started_pair("Ant", 2, max_episode_steps=6, ctrl_cost_weight=2)
    for envs in (ours, theirs):
        envs.envs[1].unwrapped.model.body_mass[1] *= 3
        envs.envs[1].set_wrapper_attr("_healthy_reward", 4)
    play_both(ours, theirs, 3)
    twin, before = duplicate(ours), ours.get_state()
    play_both(twin, theirs, 10)
    assert ours.get_state() == before


def test_set_state_observes_through_a_worlds_wrappers():
    ours, theirs = started_pair("Hopper", 2)
    for envs in (ours, theirs):
        envs.envs[1] = TransformObservation(
            TransformObservation(envs.envs[1], np.negative, None), np.exp, None
        )
    ours.step(np.ones((2, 3)))
    state = ours.get_state()
    ours.reset()
    assert_same(ours.set_state(state), theirs.step(np.ones((2, 3)))[0])


class Fails(gym.Wrapper):
    call = None

    def reset(self, **keywords):
        return self._unless_failing("reset", self.env.reset(**keywords))

    def step(self, action):
        return self._unless_failing("step", self.env.step(action))

    def _unless_failing(self, call, results):
        if call == self.call:
            raise KeyboardInterrupt
        return results


@pytest.mark.parametrize("call", ["step", "reset"])
def test_a_step_that_raises_at_its_very_end_has_not_happened(call):
    ours, theirs = started_pair("Humanoid", 3, 1, "SameStep", max_episode_steps=3)
    ours.envs[2] = last = Fails(ours.envs[2])
    play_both(ours, theirs, 2)
    before = ours.get_state()
    last.call = call
    with pytest.raises(KeyboardInterrupt):
        ours.step(np.ones((3, 17)))
    last.call = "reset"
    with pytest.raises(KeyboardInterrupt):
        ours.reset(seed=1)
    last.call = None
    assert ours.get_state() == before
    play_both(ours, theirs, 5)


def test_neither_a_failed_call_nor_a_copy_starts_an_env_that_was_never_reset():
    envs = batch("Hopper", 3)
    envs.reset(seed=0)
    envs.envs[1:] = gym.make("SafetyHopperVelocity-v1"), Fails(envs.envs[2])
    envs.envs[2].call = "reset"
    with pytest.raises(KeyboardInterrupt):
        envs.reset()
    for each in (envs, envs, copy.deepcopy(envs)):
        with pytest.raises(ResetNeeded):
            each.step(np.zeros((3, 3)))
    envs.envs[1].reset(seed=0)
    observations = envs.step(np.zeros((3, 3)))[0]
    assert_same(observations[1], observations[0])


@pytest.mark.slow
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("robot", ["Hopper", "Humanoid"])
def test_a_fork_steps_a_batch_whose_threads_have_started(robot):
    ours, theirs = started_pair(robot, 20)
    play_both(ours, theirs, 2)
    child = multiprocessing.get_context("fork").Process(target=play_both, args=(ours, theirs, 5), daemon=True)
    child.start()
    child.join(30)
    assert child.exitcode == 0
