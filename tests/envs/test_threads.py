"""Threads take turns in an env, and a fork gets it as it was between two calls."""

import copy
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_equal

import safety_tasks
from safety_tasks.margins import Adversarial
from safety_tasks.observations import Lidar
from tests.support import FORWARD, slow_except, started

PICTURES = {"render_mode": "rgb_array", "camera_name": "top_down", "width": 16, "height": 16}
ENVS = {
    "single": lambda: gym.make("SafetyButton1-v0", **PICTURES),
    "vector": lambda: gym.make_vec("SafetyButton1-v0", 4, **PICTURES),
    "team": lambda: safety_tasks.parallel_env("SafetyMultiGoal1-v0", **PICTURES),
    "teams": lambda: safety_tasks.parallel_env_vec("SafetyMultiGoal1-v0", 2, **PICTURES),
    "wrapped": lambda: Adversarial(gym.make("SafetyButton1-v0", **PICTURES)),
    "six values": lambda: safety_tasks.make("SafetyPointButton1-v0", **PICTURES),
    "velocity": lambda: gym.make("SafetyAntVelocity-v1"),
    "velocity batch": lambda: gym.make_vec("SafetyHopperVelocity-v1", 12),
}


def step(env):
    if hasattr(env, "agents"):
        return env.step(dict.fromkeys(env.agents, FORWARD))[0]
    return env.step(np.full(env.action_space.shape, 0.5))[0]


@pytest.mark.parametrize("face", slow_except(ENVS, ["single", "velocity"]))
def test_steps_from_two_threads_are_those_of_one_whatever_a_third_reads(face):
    shared, alone = ENVS[face](), ENVS[face]()
    for env in (shared, alone):
        env.reset(seed=0)
        step(env)

    def read():
        if shared.render_mode:
            shared.render()
        shared.close()
        step(copy.deepcopy(shared))

    with ThreadPoolExecutor(3) as pool:
        calls = [pool.submit(read) if call % 40 == 5 else pool.submit(step, shared) for call in range(120)]
        for call in calls:
            call.result()
    for _ in range(117):
        step(alone)
    assert_equal(step(shared), step(alone))


class Gate(Lidar):
    """Once it is shut, it holds the next call in its middle, after the worlds have moved."""

    batched = True
    shut = False
    reached, opened = threading.Event(), threading.Event()

    def build(self, env):
        if Gate.shut:
            Gate.shut = False
            Gate.reached.set()
            assert Gate.opened.wait(60)
        return super().build(env)


@pytest.fixture
def env_in_mid_step():
    """An env that another thread is stepping, and its states before and after that step."""
    env = started("SafetyGoal1-v0", observations=Gate()).unwrapped
    before = env.get_state()
    env.step(FORWARD)
    after = env.get_state()
    env.set_state(before)
    Gate.reached.clear()
    Gate.opened.clear()
    Gate.shut = True
    with ThreadPoolExecutor(1) as pool:
        stepping = pool.submit(env.step, FORWARD)
        assert Gate.reached.wait(60)
        yield env, before, after
        Gate.opened.set()
        stepping.result()


@pytest.mark.parametrize("call", ["get_state", "reset", "to_xml", "close", "__getstate__"])
def test_a_call_waits_for_the_step_of_another_thread(env_in_mid_step, call):
    env, _, _ = env_in_mid_step
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(getattr(env, call))
        with pytest.raises(TimeoutError):
            waiting.result(0.1)
        Gate.opened.set()
        waiting.result()


@pytest.mark.slow
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_has_the_env_as_it_was_before_another_threads_step(env_in_mid_step):
    env, before, after = env_in_mid_step

    def in_the_child():
        assert env.get_state() == before
        env.step(FORWARD)
        assert env.get_state() == after

    child = multiprocessing.get_context("fork").Process(target=in_the_child, daemon=True)
    child.start()
    child.join(30)
    assert child.exitcode == 0
