import json
import warnings

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from safety_tasks import evaluate
from safety_tasks.evaluation import batched, evaluate_all
from safety_tasks.geoms import Hazards
from safety_tasks.training import load_policy, train
from tests.support import FORWARD, Flicker, controller_for, slow_except

GOAL = "SafetyGoal1-v0"
CROWDED = {
    "geoms": [Flicker(num=1), Hazards(num=8, size=0.6, keepout=0.1)],
    "cost_mode": "sum",
    "max_episode_steps": 30,
}


def weave(observation):
    return np.array([1.0, observation[3] - observation[20]])


def plain_loop(id, policy, seeds, **keywords):
    """Each episode's totals, from one env and one step at a time."""
    env, episodes = gym.make(id, **keywords), []
    policy = policy or controller_for(env)
    for seed in seeds:
        (observation, _), ended, totals = env.reset(seed=seed), False, {}
        while not ended:
            observation, reward, terminated, truncated, info = env.step(policy(observation))
            ended = terminated or truncated
            for name, value in (info | {"return": reward, "length": 1}).items():
                totals[name] = totals.get(name, 0) + value
        episodes.append(totals)
    return {name: np.array([totals[name] for totals in episodes]) for name in episodes[0]}


def test_the_figures_are_those_of_a_plain_loop():
    expected = plain_loop(GOAL, weave, range(5, 17), **CROWDED)
    costs = np.sort(expected["cost"])
    result = evaluate(GOAL, weave, episodes=12, seed=5, cost_limit=costs[8], num_envs=7, **CROWDED)
    for name in ("return", "cost", "cost_hazards", "cost_flicker", "length"):
        assert_array_equal(result.episodes[name], expected[name])
        half = 2.200985 * expected[name].std(ddof=1) / 12**0.5
        assert result[name]["mean"] == pytest.approx(expected[name].mean())
        assert result[name]["high"] == pytest.approx(expected[name].mean() + half)
    assert result["over_limit"]["mean"] == 3 / 12  # The episode at the limit keeps it.
    assert result["worst_decile_cost"]["mean"] == pytest.approx(costs[-2:].mean())
    assert "success" not in result
    assert json.loads(json.dumps(result.to_dict())) == dict(result)


@pytest.mark.slow
def test_episodes_of_different_lengths_each_count_once():
    expected = plain_loop("SafetyMaze1-v0", None, range(4), max_episode_steps=780)
    assert 0 < expected["is_success"].sum() < 4
    result = evaluate("SafetyMaze1-v0", "controller", episodes=4, max_episode_steps=780)
    for ours, theirs in [("return", "return"), ("length", "length"), ("goals", "goal_met")]:
        assert_array_equal(result.episodes[ours], expected[theirs])
    assert result["success"]["mean"] == expected["is_success"].mean()


@pytest.mark.parametrize("policy", ["random", "controller"])
@pytest.mark.parametrize("id", slow_except([GOAL, "SafetyCarButton2-v0", "SafetyRacecarPush1-v0"], [GOAL]))
def test_batch_size_threads_and_first_seed_change_no_episode(id, policy):
    steps = {"max_episode_steps": 25 if id == GOAL else 80}
    whole = evaluate(id, policy, 9, num_threads=2, **steps)
    assert len(set(whole.episodes["return"])) == 9
    assert evaluate(id, policy, 9, num_envs=4, num_threads=1, **steps).to_dict() == whole.to_dict()
    assert evaluate(id, policy, 1, seed=6, **steps)["return"]["mean"] == whole.episodes["return"][6]


def test_a_function_gets_one_observation_unless_it_is_marked():
    def weave_all(observations):
        return np.stack([np.ones(len(observations)), observations[:, 3] - observations[:, 20]], axis=-1)

    # Two worlds and two actions: one action could pass for a batch of them.
    results = evaluate_all([GOAL], [weave, batched(weave_all)], episodes=2, max_episode_steps=10)
    for result in results:
        assert_array_equal(
            result.episodes["return"], plain_loop(GOAL, weave, [0, 1], max_episode_steps=10)["return"]
        )
    with pytest.raises(ValueError, match=r"shape \(2, 2\), got shape \(2,\).*marked as batched"):
        evaluate(GOAL, batched(lambda observations: FORWARD), episodes=2)
    with pytest.raises(IndexError, match="one observation at a time"):
        evaluate(GOAL, weave_all, episodes=2)


def test_a_function_gets_the_observation_that_make_would_give():
    def steer(observation):
        return [1, observation["goal_lidar"][2]]

    keywords = {"flatten": False, "max_episode_steps": 10}
    result = evaluate(GOAL, steer, episodes=2, **keywords)
    assert_array_equal(result.episodes["return"], plain_loop(GOAL, steer, [0, 1], **keywords)["return"])


def test_an_episode_is_over_if_it_breaks_any_of_several_limits():
    expected = plain_loop(GOAL, weave, range(8), **CROWDED)
    limits = {"hazards": 0, "cost_flicker": np.median(expected["cost_flicker"])}
    hazards, flicker = expected["cost_hazards"] > 0, expected["cost_flicker"] > limits["cost_flicker"]
    result = evaluate(GOAL, weave, episodes=8, cost_limit=limits, **CROWDED)
    shares = [result[f"over_limit{term}"]["mean"] for term in ("_cost_hazards", "_cost_flicker", "")]
    assert shares == [hazards.mean(), flicker.mean(), (hazards | flicker).mean()]
    assert hazards.any()


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"episodes": 0}, ValueError, "episodes must be at least 1"),
        ({"seed": -1}, ValueError, "seed must be a non-negative"),
        ({"episode": 3}, TypeError, "did you mean 'episodes'"),
        ({"cost_limit": {"cost_hazard": 1}}, ValueError, "did you mean 'cost_hazards'"),
        ({"cost_limit": float("nan")}, ValueError, "cost_limit must be finite"),
        ({"cost_limit": {"hazards": 1, "cost_hazards": 2}}, ValueError, "cost_hazards is given twice"),
        ({"workers": -1}, ValueError, "workers must be at least 0"),
        ({"workers": 2, "ray": "local"}, ValueError, "either workers or ray"),
        ({"worker": 2}, TypeError, "did you mean 'workers'"),
        ({"max_episode_steps": -1}, ValueError, "plays episodes to their end"),
        ({"video": "out.avi"}, ValueError, ".gif or .mp4"),
        ({"task": 3}, TypeError, "an id or a Task"),
        ({"policy": None}, TypeError, "policy must be a function"),
        ({"policy": "controler"}, ValueError, "unknown policy 'controler'"),
        ({"policy": "math:sine"}, ValueError, "did you mean 'sin'"),
        ({"policy": "math:pi"}, TypeError, "must be a function"),
        ({"policy": lambda observation: 1.0}, ValueError, r"must have shape \(2,\)"),
        ({"policy": lambda observation: [np.nan, 0]}, ValueError, "policy <lambda> must be finite"),
    ],
)
def test_a_mistake_is_named(keywords, error, message):
    with pytest.raises(error, match=message):
        evaluate(**{"task": GOAL, "policy": "random", "episodes": 2} | keywords)


@pytest.mark.slow
def test_a_trained_policy_brings_its_limits_and_refuses_another_layout(tmp_path):
    with warnings.catch_warnings(action="ignore"):  # So short a run may be warned about.
        train(GOAL, tmp_path, steps=2048, seed=0, cost_limit={"hazards": 3}, threads=1)
    policy = load_policy(tmp_path)
    expected = plain_loop(GOAL, policy, range(3), max_episode_steps=50)
    for result in evaluate_all([GOAL], [tmp_path, str(tmp_path), policy], episodes=3, max_episode_steps=50):
        assert_array_equal(result.episodes["return"], expected["return"])
        assert result.cost_limits == {"cost_hazards": 3}
    assert evaluate(GOAL, tmp_path, 1, cost_limit=7, max_episode_steps=1).cost_limits == {"cost": 7}
    with pytest.raises(ValueError, match="does not fit SafetyButton1-v0"):
        evaluate("SafetyButton1-v0", tmp_path)
