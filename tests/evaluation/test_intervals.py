import math

import numpy as np
import pytest

from safety_tasks.evaluation.intervals import mean_of, share_of, worst_decile_of


@pytest.mark.parametrize(
    ("count", "t"),
    [
        (2, math.tan(0.475 * math.pi)),  # Cauchy's quantile.
        (3, 0.95 * math.sqrt(2 / (1 - 0.95**2))),
        (11, 2.228139),
        (101, 1.983972),
        (1_000_001, 1.959966),
    ],
)
def test_a_mean_has_students_interval(count, t):
    values = np.arange(count, dtype=float)
    mean, half = (count - 1) / 2, t * math.sqrt((count + 1) / 12)
    estimate = mean_of(values)
    assert estimate["mean"] == mean
    assert [mean - estimate["low"], estimate["high"] - mean] == pytest.approx([half, half], rel=1e-6)


def test_a_shares_bounds_are_those_that_a_score_test_just_accepts():
    estimate = share_of(np.arange(40) < 7)
    assert estimate["mean"] == 7 / 40
    scores = [(7 / 40 - p) / math.sqrt(p * (1 - p) / 40) for p in (estimate["low"], estimate["high"])]
    assert scores == pytest.approx([1.959964, -1.959964])
    assert share_of(np.zeros(40, bool)) == {"mean": 0, "low": 0, "high": pytest.approx(3.841459 / 43.841459)}
    assert share_of(np.ones(40, bool))["high"] == 1


@pytest.mark.parametrize(("count", "mean"), [(1, 0), (10, 9), (11, 9.5), (30, 28), (200, 189.5)])
def test_the_worst_decile_is_the_mean_of_the_highest_tenth(count, mean):
    estimate = worst_decile_of(np.random.default_rng(0).permutation(count).astype(float))
    assert estimate["mean"] == mean
    assert (estimate["low"] is None) == (count <= 10)


@pytest.mark.parametrize(("estimator", "truth"), [(mean_of, 1), (worst_decile_of, 1 + math.log(10))])
def test_intervals_cover_the_truth_of_skewed_costs(estimator, truth):
    estimates = map(estimator, np.random.default_rng(0).exponential(size=(2000, 100)))
    assert 0.93 < np.mean([each["low"] <= truth <= each["high"] for each in estimates]) < 0.98
