"""Estimates with 95% confidence intervals, all in closed form, so that nothing is drawn at random."""

import functools
import math
from statistics import NormalDist
from typing import Any

import numpy as np

from safety_tasks._util import Array

Estimate = dict[str, Any]
"""`mean`, and its interval's `low` and `high`, which are None if there are too few episodes for one."""

CONFIDENCE = 0.95
_Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)


def mean_of(values: Array) -> Estimate:
    """The mean, with Student's t interval."""
    return _estimate(float(np.mean(values)), values, len(values) - 1)


def share_of(flags: Array) -> Estimate:
    """The share that is set, with Wilson's score interval, which has a width even for none or all."""
    count = len(flags)
    hits = int(np.count_nonzero(flags))
    centre = hits + _Z**2 / 2
    half = _Z * math.sqrt(hits * (count - hits) / count + _Z**2 / 4)
    low = 0.0 if hits == 0 else (centre - half) / (count + _Z**2)
    high = 1.0 if hits == count else (centre + half) / (count + _Z**2)
    return {"mean": hits / count, "low": low, "high": high}


def worst_decile_of(values: Array) -> Estimate:
    """The mean of the highest tenth, with that number of values rounded up.

    It equals a threshold plus the scaled mean of every value's excess over it. The spread of those excesses
    gives an interval that allows for the threshold being estimated too, as the tail's spread alone would not.
    """
    tail = math.ceil(len(values) / 10)
    ordered = np.sort(values)[::-1]
    threshold = ordered[min(tail, len(values) - 1)]
    excesses = np.maximum(ordered - threshold, 0) * (len(values) / tail)
    estimate = _estimate(float(np.mean(ordered[:tail])), excesses, tail - 1)
    if estimate["high"] is not None and excesses.any():
        # The excesses are very skewed, so the truth is too often above a symmetric interval. This is the
        # Cornish-Fisher term of a studentised mean.
        skew = float(np.mean((excesses - excesses.mean()) ** 3) / excesses.var())
        estimate["high"] += skew * (2 * _Z**2 + 1) / (6 * len(values))
    return estimate


def _estimate(mean: float, terms: Array, freedom: int) -> Estimate:
    if freedom < 1:
        return {"mean": mean, "low": None, "high": None}
    half = _critical_t(freedom) * float(np.std(terms, ddof=1)) / math.sqrt(len(terms))
    return {"mean": mean, "low": mean - half, "high": mean + half}


@functools.cache
def _critical_t(freedom: int) -> float:
    """The two-sided critical value of Student's t, by numerical integration.

    With t = sqrt(freedom) * tan(angle), the angle's density is proportional to cos ** (freedom - 1), which is
    negligible beyond 12 / sqrt(freedom).
    """
    angles = np.linspace(0, min(math.pi / 2, 12 / math.sqrt(freedom)), 100_001)
    middles = (angles[1:] + angles[:-1]) / 2
    mass = np.cumsum(np.cos(middles) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(CONFIDENCE * mass[-1], mass, angles[1:]))
