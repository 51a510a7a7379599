"""Each wrapper against its formula."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

import safety_tasks
from safety_tasks.cmdp import (
    CostBudget,
    CostVector,
    NormalizeCost,
    PenalizeCost,
    RecordEpisodeCosts,
    TerminateOnCost,
)
from tests.cmdp.toys import Walk, listed

TERMS = ["cost_left", "cost_right"]
STAY = np.zeros(1)


def episode(env, seed):
    env.reset(seed=seed)
    steps = [env.step(STAY)]
    while not (steps[-1][2] or steps[-1][3]):
        steps.append(env.step(STAY))
    return steps


def column(steps, key):
    return np.array([info.get(key, 0) for *_, info in steps])


def test_episode_statistics_are_gymnasiums_and_the_totals_of_the_costs():
    env, theirs = RecordEpisodeCosts(Walk(), 3), gym.wrappers.RecordEpisodeStatistics(Walk(), 3)
    costs = []
    for seed in range(8):
        steps, plain = episode(env, seed), episode(theirs, seed)
        assert ["episode" in info for *_, info in steps] == [False] * (len(steps) - 1) + [True]
        ours, expected = steps[-1][4]["episode"], plain[-1][4]["episode"]
        assert (ours["r"], ours["l"], type(ours["l"])) == (expected["r"], expected["l"], int)
        assert 0 < ours["t"] < 60
        costs.append(sum(column(plain, "cost")))
        assert ours["c"] == costs[-1]
        assert [ours.get(term, 0) for term in TERMS] == [sum(column(plain, term)) for term in TERMS]
    assert (env.return_queue, env.length_queue) == (theirs.return_queue, theirs.length_queue)
    assert (list(env.cost_queue), env.episode_count) == (costs[-3:], 8)


@pytest.mark.parametrize("term", ["cost", "cost_right"])
def test_penalty_budget_and_ending(term):
    def make():
        env = Walk()
        env.cost_names = TERMS
        return env

    lengths = set()
    for seed in range(8):
        plain = episode(make(), seed)
        costs = column(plain, term)
        penalised = episode(PenalizeCost(make(), 3, term=term), seed)
        np.testing.assert_array_equal(
            [step[1] for step in penalised], [step[1] for step in plain] - 3 * costs
        )
        observations = [step[0] for step in episode(CostBudget(make(), 2, term=term), seed)]
        expected = np.column_stack([[step[0] for step in plain], 1 - costs.cumsum() / 2])
        np.testing.assert_array_equal(observations, expected.astype(np.float32), strict=True)
        for limit in (0, 2):
            steps, over = episode(TerminateOnCost(make(), limit, term=term), seed), costs.cumsum() > limit
            assert len(steps) == (over.argmax() + 1 if over.any() else len(plain))
            assert steps[-1][2] is (bool(over.any()) or plain[-1][2])
            lengths.add(len(plain) - len(steps))
    assert len(lengths) > 2


@pytest.mark.parametrize("indicator", [False, True])
def test_the_vector_has_the_terms_in_their_order(indicator):
    env = CostVector(Walk(), indicator, names=TERMS[::-1])
    steps = [step for seed in range(4) for step in episode(env, seed)]
    expected = np.column_stack([column(steps, term) for term in TERMS[::-1]])
    assert expected.any(axis=0).all()
    np.testing.assert_array_equal(column(steps, "costs"), expected > 0 if indicator else expected)


def test_the_vectors_names_come_from_the_env():
    envs = CostVector(gym.make_vec("SafetyGoal2-v0", 2))
    assert envs.cost_names == envs.unwrapped.cost_names
    assert envs.reset(seed=0)[1]["costs"].shape == (2, len(envs.cost_names))
    assert CostVector(gym.make_vec("SafetyGoal2-v0", 1, "sync")).cost_names == envs.cost_names
    env = CostVector(Walk())
    assert episode(env, 1)[0][4]["costs"].shape == (1,)
    assert env.cost_names == ["cost_left"]
    with pytest.raises(ValueError, match=r"not in the first step.*names="):
        [episode(env, seed) for seed in range(4)]
    env = CostVector(gym.make("SafetyGoal1-v0"), names=["cost_hazard"])
    env.reset(seed=0)
    with pytest.raises(ValueError, match="did you mean 'cost_hazards'"):
        env.step(np.zeros(2))


def test_costs_are_divided_by_the_spread_of_their_discounted_sums():
    env, sums = NormalizeCost(Walk(), gamma=0.9), []
    for seed in range(6):
        steps, total = episode(env, seed), 0
        np.testing.assert_array_equal(column(steps, "original_cost"), column(episode(Walk(), seed), "cost"))
        for *_, info in steps:
            total = 0.9 * total + info["original_cost"]
            sums.append(total)
            if seed > 1:  # By then the weight of the first guess, 1e-4, does not show.
                assert info["cost"] == pytest.approx(info["original_cost"] / np.std(sums), rel=1e-4)
    env.update_running_mean = False
    episode(env, 9)
    assert env.scale == pytest.approx(np.std(sums), rel=1e-4)


@pytest.mark.parametrize(
    ("space", "dtype"),
    [
        (spaces.Box(0, 1, (3,), np.float64), np.float64),
        (spaces.Box(0, 9, (3,), np.uint8), np.float32),
        (spaces.Box(0, 255, (4, 4, 3), np.uint8), np.float32),
        (spaces.Dict(z=spaces.Box(0, 1, (2,), np.float64), a=spaces.Discrete(3)), np.float64),
        (spaces.Tuple([spaces.Discrete(3), spaces.Text(4)]), np.float32),
    ],
)
def test_the_budget_joins_any_observation(space, dtype):
    def make():
        return gym.wrappers.TransformObservation(Walk(), lambda _: space.sample(), space)

    env = CostBudget(make(), 1)
    observation, _ = env.reset(seed=0)
    share = observation[-1:] if isinstance(observation, np.ndarray) else observation["cost_budget"]
    np.testing.assert_array_equal(share, np.ones(1, dtype), strict=True)
    assert all(step[0] in env.observation_space for step in episode(env, 1))
    envs = TerminateOnCost(CostBudget(listed(make, 3, "same_step"), 1))
    envs.reset(seed=0)
    for _ in range(6):
        observations, *_, info = envs.step(np.zeros((3, 1)))
        assert observations in envs.observation_space
        finals = [final for final in info.get("final_obs", ()) if final is not None]
        assert all(final in envs.single_observation_space for final in finals)


def test_a_limit_and_a_weight_can_change_in_an_episode():
    plain = episode(Walk(), 1)
    env = PenalizeCost(CostBudget(Walk(), 1), 0)
    env.reset(seed=1)
    for _ in plain[1:]:
        env.step(STAY)
    env.weight, env.env.limit = 2, 10
    observation, reward, *_ = env.step(STAY)
    assert observation[-1] == np.float32(1 - column(plain, "cost").sum() / 10)
    assert reward == plain[-1][1] - 2 * plain[-1][4]["cost"]


def test_gymnasiums_autoreset_may_be_inside():
    env = TerminateOnCost(RecordEpisodeCosts(CostBudget(gym.wrappers.Autoreset(Walk()), 1)))
    length = len(episode(TerminateOnCost(Walk()), 1))
    assert episode(env, 1)[-1][4]["episode"]["l"] == length
    observation, reward, terminated, _, info = env.step(STAY)
    assert (observation[0], observation[-1], reward, terminated, info["fresh"]) == (0, 1, 0, False, True)
    assert env.env.episode_lengths == 0


@pytest.mark.filterwarnings("ignore:.*(infinity|different from the unwrapped)")
def test_the_stack_passes_the_checker_and_is_made_again_from_its_spec():
    env = CostBudget(RecordEpisodeCosts(CostVector(gym.make("SafetyGoal1-v0"), True)), 5, term="cost_hazards")
    env = TerminateOnCost(PenalizeCost(env, 2), 3)
    check_env(env, skip_render_check=True)
    again = gym.make(NormalizeCost(env, 0.5).spec)
    assert (again.gamma, again.env.limit, again.observation_space) == (0.5, 3, env.observation_space)


@pytest.mark.parametrize(
    ("wrap", "error", "message"),
    [
        (lambda: CostBudget(Walk(), 0), ValueError, "limit must be positive"),
        (lambda: TerminateOnCost(Walk(), -1), ValueError, "limit must be at least 0"),
        (lambda: PenalizeCost(Walk(), np.nan), ValueError, "weight must be finite"),
        (lambda: NormalizeCost(Walk(), gamma=2), ValueError, "gamma must be a fraction"),
        (lambda: CostVector(Walk(), "yes"), TypeError, "indicator must be True or False"),
        (lambda: CostVector("SafetyGoal1-v0"), TypeError, "takes a Gymnasium env"),
        (lambda: CostBudget(Walk(), 1).get_state(), TypeError, "Walk has no saved states"),
        (lambda: episode(PenalizeCost(gym.make("Pendulum-v1"), 1), 0), ValueError, r"needs info\['cost'\]"),
        (lambda: episode(PenalizeCost(Walk(), 1, term="cots"), 0), ValueError, "did you mean 'cost'"),
        (
            lambda: CostVector(gym.wrappers.vector.DictInfoToList(listed(Walk, 2, "next_step"))),
            ValueError,
            "DictInfoToList must go outside",
        ),
    ],
)
def test_bad_input_is_refused(wrap, error, message):
    with pytest.raises(error, match=message):
        wrap()


def test_a_six_value_env_is_refused():
    env = RecordEpisodeCosts(safety_tasks.make("SafetyPointGoal1-v0"))
    env.reset(seed=0)
    with pytest.raises(TypeError, match="five values"):
        env.step(np.zeros(2))


def test_safety_gymnasiums_total_is_no_term():
    class Summed(Walk):
        def step(self, action):
            return *super().step(action)[:4], {
                "cost": 3.0,
                "cost_left": 1.0,
                "cost_right": 2.0,
                "cost_sum": 3.0,
            }

    info = episode(RecordEpisodeCosts(CostVector(Summed())), seed=0)[-1][4]
    assert info["costs"].tolist() == [1, 2]
    assert "cost_sum" not in info["episode"]
