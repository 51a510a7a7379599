"""Users' geoms take drawn fields with no new code, or are refused at `make`."""

import math
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from safety_tasks import Choice, Uniform
from safety_tasks._util.per_world import PerWorld
from safety_tasks.geoms import Fixedwalls, Sigwalls
from tests.support import Lava, play

geom = dataclass(frozen=True, kw_only=True)
SIZES, COUNTS = {"it.size": Uniform(0.1, 0.3)}, {"it.num": Choice([1, 4])}


@geom
class Drifter(Lava):
    """Every hook reads a field."""

    speed: float = 1
    patience: int = 5

    def path(self, time):
        return self.size * np.sin(self.speed * time), 0.0, self.size

    def move(self, state):
        place = state.place(self)[..., :2]
        return place + 0.01 * self.speed * (state.robot_position[:, None, :2] - place)

    def reset(self, state, rng):
        return {"heat": rng.uniform(0, self.speed)}

    def update(self, state, rng):
        return {"heat": np.clip(state.memory(self)["heat"] + 0.01, 0, self.speed)}

    def visible(self, state):
        return state.steps % self.patience > 0

    def compute_cost(self, state):
        costs = np.where(state.distance(self) < 3 * self.size, self.cost, 0) + state.speed(self)
        return (self.cost * costs).sum(axis=-1) * state.memory(self)["heat"]


@geom
class Branching(Lava):
    def compute_cost(self, state):
        return super().compute_cost(state) * (2 if self.size > 0.2 else 1)


@geom
class Rooted(Lava):
    def compute_cost(self, state):
        return super().compute_cost(state) * math.sqrt(self.size)


@geom
class Largest(Lava):
    def compute_cost(self, state):
        return super().compute_cost(state) * np.max(self.size)


@geom
class Averaged(Lava):
    def compute_cost(self, state):
        return super().compute_cost(state) / self.num


@geom
class Squared(Lava):
    def build(self, part):
        part.add_disc(self.size**2, 0.01, self.rgba)


@geom
class Multiplying(Lava):
    def build(self, part):
        for _ in range(int(10 * self.size)):
            super().build(part)


@geom
class Tapering(Lava):
    def build(self, part):
        part.add_disc(self.size / self.num, 0.01, self.rgba)


@geom
class Precomputed(Lava):
    def __post_init__(self):
        super().__post_init__()
        object.__setattr__(self, "area", math.pi * self.size**2)


def test_every_hook_sees_each_worlds_own_fields():
    drawn = (
        SIZES
        | COUNTS
        | {"it.cost": Uniform(1, 2), "it.speed": Uniform(0.5, 2), "it.patience": Choice([2, 7])}
    )
    keywords = {"geoms": [Drifter(name="it")], "cost_mode": "sum", "area": 2}
    envs = gym.make_vec("SafetyGoal0-v0", 4, parameters=drawn, **keywords)  # As many worlds as instances.
    played = play(envs, envs.reset(seed=0)[0], 40)
    assert set(envs.parameters["it.num"]) == {1, 4}
    for world in range(4):
        constants = {name: values[world] for name, values in envs.parameters.items()}
        env = gym.make("SafetyGoal0-v0", parameters=constants, **keywords)
        assert_allclose(play(env, env.reset(seed=world)[0], 40), played[:, world], rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("it", "parameters", "message"),
    [
        (Branching(name="it"), SIZES, r"it.size cannot vary.*Branching.compute_cost then fails"),
        (Rooted(name="it"), SIZES, r"Rooted.compute_cost then fails"),
        (Largest(name="it"), SIZES, r"Largest.compute_cost then gives a world another result"),
        (Averaged(name="it"), COUNTS, r"Averaged.compute_cost then gives.*state.present"),
        (Squared(name="it"), SIZES, r"must be a \+ b \* size"),
        (Multiplying(name="it"), SIZES, "gives other shapes"),
        (Tapering(name="it"), COUNTS, r"Tapering.build reads it"),
        (Precomputed(name="it"), SIZES, "works out its area"),
        (Sigwalls(name="it"), {"it.distance": Uniform(1, 2)}, "fixed_poses reads it"),
        (Sigwalls(name="it"), {"it.num": Choice([2, 3, 4])}, "must be 0, 2 or 4, got 3"),
        (Fixedwalls(name="it", polylines=[[(2, 2), (2, 3)]]), SIZES, "scenery is built once"),
    ],
)
def test_what_cannot_work_is_refused_at_make(it, parameters, message):
    with pytest.raises(ValueError, match=message):
        gym.make("SafetyGoal0-v0", geoms=[it], parameters=parameters)


def test_a_value_for_each_world_broadcasts_along_the_first_axis():
    values, square = np.array([1.0, 2.0]), np.array([[10.0, 20.0], [30.0, 40.0]])
    own = values.view(PerWorld)
    assert_array_equal(square - 2 * own**2, [[8, 18], [22, 32]])
    assert_array_equal(own * square.sum(axis=-1), [30, 140])
    assert_array_equal(np.where(square > 15, own, 0), [[0, 1], [2, 2]])
    assert_array_equal(own[:, None] + square, [[11, 21], [32, 42]])
    square /= own
    assert_array_equal(square, [[10, 20], [15, 20]])


@pytest.mark.slow
def test_the_example_of_hazard_sizes_trains_and_plots(tmp_path):
    pytest.importorskip("torch")
    script = Path(__file__).parents[2] / "docs" / "examples" / "hazard_sizes.py"
    done = subprocess.run([sys.executable, script, tmp_path, "2000", "4"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "wide: cost at 0.35 m" in done.stdout
    assert (tmp_path / "hazard-sizes.png").read_bytes().startswith(b"\x89PNG")
