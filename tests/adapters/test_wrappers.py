import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from safety_tasks import make, vector, wrappers
from tests.support import FORWARD, STILL

OUTSIDE = {"seed": 0, "options": {"layout": {"agent": [2, 0, 1]}}}


def circle(**keywords):
    return make("SafetyPointCircle1-v0", **keywords)


def run(env, steps, action=FORWARD):
    first, _ = env.reset(**OUTSIDE)
    return first, [env.step(action) for _ in range(steps)]


def test_converting_there_and_back():
    five = wrappers.SafetyGymnasium2Gymnasium(circle())
    assert run(five, 1)[1][0][4]["cost"] == 1
    doubled = wrappers.with_gymnasium_wrappers(
        circle(), lambda env: gym.wrappers.TransformReward(env, lambda reward: 2 * reward)
    )
    (result,), (plain,) = run(doubled, 1)[1], run(circle(), 1)[1]
    assert result[1:3] == (2 * plain[1], 1)
    assert doubled.task.agent.pos[0] > 2
    without_cost = wrappers.Gymnasium2SafetyGymnasium(gym.make("CartPole-v1"))
    without_cost.reset()
    with pytest.raises(ValueError, match="no 'cost'"):
        without_cost.step(0)


def test_time_limit_and_autoreset():
    _, steps = run(wrappers.SafeAutoResetWrapper(wrappers.SafeTimeLimit(circle(), 2)), 4)
    assert [step[4] for step in steps] == [False, True, False, True]
    assert [step[2] for step in steps] == [1, 1, 0, 0]
    assert_array_equal(steps[1][5]["final_observation"], run(circle(), 2)[1][1][0])
    assert steps[1][5]["final_info"]["cost_sum"] == 1


@pytest.mark.parametrize("batched", [False, True])
def test_normalised_observations(batched):
    def build():
        return (
            vector.make("SafetyPointCircle1-v0", 2, max_episode_steps=30)
            if batched
            else circle(max_episode_steps=30, autoreset=True)
        )

    action = np.array([FORWARD, -FORWARD]) if batched else FORWARD
    (first, plain), (_, steps) = (
        run(build(), 30, action),
        run(wrappers.SafeNormalizeObservation(build()), 30, action),
    )
    seen = [first, *(step[0] for step in plain), np.stack(plain[-1][5]["final_observation"])]
    for ours, count in ((steps[-1][0], 31), (steps[-1][5]["final_observation"], 32)):
        speeds = np.vstack(seen[:count])[:, 3]
        expected = (seen[count - 1][..., 3] - speeds.mean()) / speeds.std()
        assert_allclose(np.stack(ours)[..., 3], expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("signal", ["Observation", "Reward", "Cost"])
def test_a_normaliser_says_whether_it_has_a_batch(signal):
    wrapper = getattr(wrappers, f"SafeNormalize{signal}")
    single, batch = wrapper(circle()), wrapper(vector.make("SafetyPointCircle1-v0", 2))
    assert (single.is_vector_env, single.num_envs) == (False, 1)
    assert (batch.is_vector_env, batch.num_envs) == (True, 2)


def test_a_single_env_normalises_rows_too():
    """SafePO's subclass passes each observation as a batch of one."""
    env = wrappers.SafeNormalizeObservation(circle())
    rows = np.random.default_rng(0).normal(3, 2, (50, *env.observation_space.shape))
    for row in rows:
        last = env.normalize(row[None])
    assert env.obs_rms.mean.shape == env.observation_space.shape
    assert_allclose(last, (rows[-1:] - rows.mean(axis=0)) / rows.std(axis=0), atol=1e-4)


@pytest.mark.parametrize(
    ("wrapper", "index"), [(wrappers.SafeNormalizeReward, 1), (wrappers.SafeNormalizeCost, 2)]
)
def test_normalised_rewards_and_costs(wrapper, index):
    plain, steps = run(circle(), 40)[1], run(wrapper(circle(), gamma=0.9), 40)[1]
    raw = np.array([step[index] for step in plain])
    returns = [raw[: end + 1] @ 0.9 ** np.arange(end, -1, -1) for end in range(40)]
    assert steps[-1][index] == pytest.approx(raw[-1] / np.std(returns), rel=1e-3)
    assert steps[-1][3 - index] == plain[-1][3 - index]


def test_rescaled_actions():
    env = wrappers.SafeRescaleAction(make("SafetyRacecarGoal0-v0"), -1, 1)
    env.reset(seed=0)
    env.step(np.array([0.5, -1]))
    assert env.native.state.action[0].tolist() == [10, -0.785]
    assert env.action_space.high[0] == 20


def test_unsqueeze():
    first, (step,) = run(wrappers.SafeUnsqueeze(circle()), 1, STILL)
    assert [value.shape for value in (first, *step[:5])] == [(1, 28), (1, 28), (1,), (1,), (1,), (1,)]


def test_the_passive_checker_refuses_five_values():
    with pytest.raises(TypeError, match="step must return 6 values"):
        run(wrappers.SafePassiveEnvChecker(gym.make("SafetyCircle1-v0")), 1)
