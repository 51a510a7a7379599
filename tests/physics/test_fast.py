"""That the fast engine takes its shortcuts. `test_conformance.py` checks that they give the right results."""

import gymnasium as gym
import numpy as np
import pytest

from safety_tasks.geoms import Vases
from safety_tasks.margins import Adversarial
from safety_tasks.physics.reduced_model import DirectModel
from safety_tasks.physics.transfer import WENT_TOO_FAR
from tests.support import STILL, Chaser, drive, started


def test_bodies_that_go_further_than_allowed_are_stepped_again(monkeypatch):
    statuses = []
    run = DirectModel.run

    def spy(*arguments, **keywords):
        status = run(*arguments, **keywords)
        statuses.extend(status)
        return status

    monkeypatch.setattr(DirectModel, "run", spy)
    # The overlap throws the vases apart, into neighbours that were well clear of them.
    layout = {"agent": [-1, -1], "vases": [[0, 0, 0], [0.02, 0, 0], [0.24, 0, 0], [-0.22, 0, 0]]}
    drive(started("SafetyGoal1-v0", layout, geoms=[Vases(num=4)]), STILL, 3)
    assert WENT_TOO_FAR in statuses


def shares_needing_a_solver(id, worlds, steps, wrapper=lambda envs: envs, **keywords):
    """At each step of random driving, the share of the worlds that do not move freely."""
    envs = wrapper(gym.make_vec(id, worlds, max_episode_steps=steps, **keywords))
    envs.reset(seed=0)
    envs.action_space.seed(0)
    shares = []
    for _ in range(steps):
        envs.step(envs.action_space.sample())
        shares.append(1 - envs.unwrapped.simulation.engine._plan.moves_freely.mean())
    return shares


@pytest.mark.parametrize("id", ["SafetyGoal1-v0", "SafetyButton1-v0"])
def test_point_moves_freely_among_untouched_bodies(id):
    """A slip in a shortcut may cost only speed, since the check at make time then turns the shortcut off."""
    assert np.mean(shares_needing_a_solver(id, 8, 100)[50:]) < 0.2


@pytest.mark.parametrize("keywords", [{"wrapper": Adversarial}, {"geoms": [Chaser(num=1)]}])
def test_point_moves_freely_under_a_force_and_beside_a_solid_that_moves(keywords):
    assert np.mean(shares_needing_a_solver("SafetyGoal1-v0", 8, 40, **keywords)[20:]) < 0.2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("id", "share"), [("SafetyCircle1-v0", 0), ("SafetyGoal1-v0", 0.05), ("SafetyButton1-v0", 0.2)]
)
def test_few_steps_need_a_solver(id, share):
    shares = shares_needing_a_solver(id, 32, 1200)
    assert np.mean(shares) <= share
    assert np.mean(shares[1000:]) <= 1.5 * share  # The recorded trajectories grow with the episode.
