"""Parameters can be read and changed through other libraries' interfaces."""

import gymnasium as gym
import numpy as np
import pytest

import safety_tasks
from safety_tasks import Choice, Uniform

GOAL = "SafetyPointGoal1-v0"
DRAWN = {"hazards.num": Choice([2, 9]), "hazards.size": Uniform(0.2, 0.3)}


@pytest.mark.parametrize("count", [None, 2])
def test_six_value_envs_run_a_curriculum(count):
    make = safety_tasks.make if count is None else safety_tasks.vector.make
    env = make(GOAL, *([count] if count else []), parameters=DRAWN)
    env.unwrapped.set_parameters({"hazards.size": 0.15})
    env.reset(seed=0, options={"parameters": {"hazards.num": 3}})
    assert np.all(env.unwrapped.parameters["hazards.size"] == 0.15)
    assert np.all(env.unwrapped.parameters["hazards.num"] == 3)


@pytest.mark.slow
def test_stable_baselines3_sets_and_reads_each_worlds_own():
    pytest.importorskip("stable_baselines3")
    from safety_tasks.adapters.sb3 import SafetyVecEnv

    envs = SafetyVecEnv(gym.make_vec(GOAL, 2, parameters=DRAWN), seed=0)
    envs.env_method("set_parameters", {"hazards.size": 0.15})
    envs.set_options([{"parameters": {"hazards.num": count}} for count in (3, 4)])
    envs.reset()
    assert envs.get_attr("parameters") == [{"hazards.num": count, "hazards.size": 0.15} for count in (3, 4)]

    envs.set_options({"parameters": {"hazards.num": Choice([5])}})
    envs.reset()
    assert envs.get_attr("parameters", 1) == [{"hazards.num": 5, "hazards.size": 0.15}]

    envs.set_options([{"parameters": {"hazards.num": 3}}, {}])
    with pytest.raises(ValueError, match="must name the same parameters"):
        envs.reset()
