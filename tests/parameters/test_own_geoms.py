"""Users' geoms take drawn fields with no new code, or are refused at `make`."""

import functools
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
from safety_tasks.tasks import ReachGoal
from tests.support import Lava, play, slow_except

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


def lava_with(**hooks):
    return geom(type("Own", (Lava,), hooks))(name="it", num=3)


def doubled_in_place(it, state):
    reach = it.size
    reach *= 2
    return (state.distance(it) < reach).sum(axis=-1) * it.size


def offsets(it, state):
    return state.position(it)[..., :2] - state.robot_position[:, None, :2]


NATURAL = {
    "full": {
        "reset": lambda it, state, rng: {
            "reach": np.full((len(state), it.num), 3 * it.size),
            "weight": np.full(len(state), it.cost),
        },
        "compute_cost": lambda it, state: (
            it.cost * state.memory(it)["weight"] * (state.distance(it) < state.memory(it)["reach"]).sum(-1)
        ),
    },
    "full_like": {
        "visible": lambda it, state: state.distance(it) < np.full_like(state.distance(it), 5 * it.size)
    },
    "select": {
        "compute_cost": lambda it, state: np.select(
            [state.distance(it) < it.size, state.distance(it) < 4 * it.size], [it.cost, it.cost / 2]
        ).sum(axis=-1)
    },
    "in place": {"compute_cost": doubled_in_place},
    "cached": {
        "area": functools.cached_property(lambda it: it.size**2),
        "compute_cost": lambda it, state: it.area * (state.distance(it) < 1).sum(axis=-1),
    },
    "integers": {
        "reset": lambda it, state, rng: {"wait": rng.integers(0, np.ceil(100 * it.size), each=it.num)},
        "visible": lambda it, state: state.steps[:, None] > state.memory(it)["wait"],
    },
    "beam along x": {"compute_cost": lambda it, state: (abs(offsets(it, state)[..., 1]) < it.size).sum(-1)},
}


@pytest.mark.parametrize("case", slow_except(NATURAL, ["full"]))
def test_natural_ways_to_write_a_hook_give_the_episodes_of_constants(case):
    drawn = SIZES | {"it.num": Choice([1, 2, 3]), "it.cost": Uniform(1, 2)}
    keywords = {"geoms": [lava_with(**NATURAL[case])], "cost_mode": "sum", "area": 1.3}
    options = {"layout": {"agent": [0, 0, 0], "it": [0.15, 0.05]}}
    envs = gym.make_vec("SafetyGoal0-v0", 3, parameters=drawn, **keywords)
    played = play(envs, envs.reset(seed=0, options=options)[0], 15)
    for world in range(3):
        constants = {name: values[world] for name, values in envs.parameters.items()}
        env = gym.make("SafetyGoal0-v0", parameters=constants, **keywords)
        own = play(env, env.reset(seed=world, options=options)[0], 15)
        assert_allclose(own, played[:, world], rtol=0, atol=1e-12)


def share_near(it, state):
    return (state.distance(it) < 1).mean(axis=-1)


# The hook to blame, the hooks, and what is drawn.
WRONG_IN_A_BATCH = {
    "only at speed": (
        "compute_cost",
        {"compute_cost": lambda it, state: np.max(it.size) * abs(state.robot_velocity[:, 0])},
        SIZES,
    ),
    "only later": (
        "compute_cost",
        {"compute_cost": lambda it, state: share_near(it, state) * (state.steps > 5)},
        COUNTS,
    ),
    "only when hot": (
        "compute_cost",
        {
            "reset": lambda it, state, rng: {"hot": np.zeros(len(state), bool)},
            "compute_cost": lambda it, state: share_near(it, state) * state.memory(it)["hot"],
        },
        COUNTS,
    ),
    "the task's size": (
        "compute_cost",
        {"compute_cost": lambda it, state: (state.distance(it) < state.task.geom("it").size).sum(axis=-1)},
        SIZES,
    ),
    "with none": (
        "compute_cost",
        {"compute_cost": lambda it, state: state.distance(it).min(axis=-1) > 1},
        {"it.num": Choice([0, 2])},
    ),
    "when free": (
        "compute_cost",
        {"compute_cost": lambda it, state: share_near(it, state)},
        {"it.cost": Choice([0, 1])},
    ),
    "picked": ("reset", {"reset": lambda it, state, rng: {"one": rng.integers(0, it.num)}}, COUNTS),
    "flocking": (
        "move",
        {"move": lambda it, state: (state.place(it) + state.place(it).mean(axis=1, keepdims=True)) / 2},
        COUNTS,
    ),
    "spread out": (
        "path",
        {"path": lambda it, time: (np.sin(time + np.arange(it.num) / it.num), 0, 0)},
        {"it.num": Choice([1, 2, 4])},
    ),
    "in turns": (
        "visible",
        {"visible": lambda it, state: state.steps[:, None] % it.num == np.arange(it.num)},
        COUNTS,
    ),
}


@pytest.mark.parametrize("case", slow_except(WRONG_IN_A_BATCH, ["only at speed", "flocking"]))
def test_a_hook_that_would_be_silently_wrong_is_refused(case):
    hook, hooks, parameters = WRONG_IN_A_BATCH[case]
    with pytest.raises(ValueError, match=f"Own.{hook} then gives a world another result"):
        gym.make("SafetyGoal0-v0", geoms=[lava_with(**hooks)], parameters=parameters, area=2)


def test_hooks_are_tried_again_when_a_range_widens():
    env = gym.make("SafetyGoal0-v0", geoms=[Largest(name="it", size=0.2)]).unwrapped
    env.set_parameters({"it.size": 0.2})
    with pytest.raises(ValueError, match=r"Largest\.compute_cost"):
        env.set_parameters(SIZES)


def test_an_objective_that_may_aim_at_an_absent_instance_is_refused():
    @geom
    class Visit(ReachGoal):
        def draw_goal(self, state, goals):
            goals.aim("it", goals.choose(state.geom("it").num))

    with pytest.raises(ValueError, match=r"Visit\.draw_goal then gives"):
        gym.make("SafetyGoal0-v0", objective=Visit(), geoms=[Lava(name="it")], parameters=COUNTS, area=2)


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
