"""The benchmark counts the steps that were taken, and its baseline does the same physics."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from safety_tasks.benchmark import episodes, features, velocity
from tests.velocity.oracle import batch, oracle, random_actions

CHEETAH = "SafetyHalfCheetahVelocity-v1"


def test_the_figures_with_a_clock_on_which_every_call_takes_a_second(monkeypatch):
    for module in (episodes, features, velocity):
        monkeypatch.setattr(module, "perf_counter", itertools.count().__next__)
    assert velocity.time_single(CHEETAH, 4, 0) == {"stepping": 4, "episodes": 2, "reset_ms": 1000 / 200}
    steps = 3 * 8  # Of ten calls, two only reset.
    wanted = {"stepping": steps / 10, "episodes": steps / 11, "bare": steps / 10, "episodes_vs_bare": 10 / 11}
    assert velocity.time_vector(CHEETAH, 4, 3, 1, 0) == pytest.approx(wanted)
    margins = velocity.time_margins("SafetySwimmerVelocity-v0", 10, 3, 1)
    assert margins["margins_vs_plain"] == 1 > margins["avoid_vs_plain"] >= 0.5


def test_the_bare_batch_takes_gymnasiums_steps():
    ours, theirs = batch("Hopper", 3), oracle("Hopper", 3)
    bare = velocity._BareBatch(ours, 2)
    for envs in (ours, theirs):
        envs.reset(seed=0)
    for actions in random_actions(ours, 5):
        bare.note(np.ones(3, bool), actions)
        ours.step(actions)
        theirs.step(actions)
    bare.catch_up()
    assert_array_equal(bare._batch.qpos, [data.qpos for data in theirs.get_attr("data")])
