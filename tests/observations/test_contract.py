import itertools

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from safety_tasks.observations import (
    Lidar,
    ObservationBuilder,
    check_observation_builder,
    register_observation,
)


class Nearest(ObservationBuilder):
    """Written for one world."""

    def build(self, env):
        result = {}
        for agent in env.agents:
            offsets = env.geoms["hazards"].positions - agent.position
            nearest = min(offsets, key=np.linalg.norm)
            result[agent.name] = {
                "local": agent.position,
                "nearest": {"offset": self.params.get("scale", 1) * nearest},
            }
        return result

    def encode(self, obs, env):
        return np.concatenate([obs["local"], obs["nearest"]["offset"]]).astype(np.float32)


class BatchedNearest(ObservationBuilder):
    batched = True

    def build(self, env):
        (agent,) = env.agents
        self.calls = getattr(self, "calls", 0) + 1
        offsets = env.geoms["hazards"].positions - agent.position[:, None]
        nearest = offsets[np.arange(len(offsets)), np.linalg.norm(offsets, axis=-1).argmin(axis=-1)]
        return {agent.name: {"local": agent.position, "nearest": nearest}}

    def encode(self, obs, env):
        return np.concatenate(list(obs.values()), axis=-1)


class TimedLidar(Lidar):
    def build(self, env):
        built = super().build(env)
        built["agent"]["time"] = [float(env.time)]
        return built


register_observation("nearest_hazard", Nearest)


def test_the_base_class():
    with pytest.raises(TypeError, match="abstract"):
        type("Half", (ObservationBuilder,), {"build": Nearest.build})()
    with pytest.raises(TypeError, match="positional"):
        Nearest(2)
    assert Nearest(scale=2, anything=None).params == {"scale": 2, "anything": None}


@pytest.mark.parametrize(
    ("name", "cls", "message"),
    [
        ("lidar", Nearest, "taken by Lidar"),
        ("Nearest_Hazard", Nearest, "taken"),
        ("x", dict, "subclass"),
        ("x", ObservationBuilder, "build and encode"),
    ],
)
def test_a_bad_registration_is_refused(name, cls, message):
    with pytest.raises((ValueError, TypeError), match=message):
        register_observation(name, cls)


@pytest.mark.parametrize(
    "builder", [{"type": "nearest_hazard", "params": {"scale": 1}}, Nearest(), BatchedNearest()]
)
def test_users_builders_work_in_vector_envs(builder):
    check_observation_builder(builder)
    envs = gym.make_vec(
        "SafetyGoal1-v0", 3, observations=builder, autoreset_mode="same_step", max_episode_steps=2
    )
    envs.reset(seed=0)
    for _ in range(3):
        observations = envs.step(np.ones((3, 2)))[0]
        assert observations in envs.observation_space
        assert_allclose(observations[:, :2], envs.state.robot_position[:, :2], atol=1e-6)
        assert_allclose(
            np.linalg.norm(observations[:, 2:], axis=1), envs.state.distance("hazards").min(axis=1), atol=1e-6
        )
    assert list(envs.observation_slices.values()) == [slice(0, 2), slice(2, 4)]


def test_a_batched_builder_is_called_once_a_step():
    builder = BatchedNearest()
    envs = gym.make_vec("SafetyGoal1-v0", 50, observations=builder)
    envs.reset(seed=0)
    builder.calls = 0
    envs.step(np.ones((50, 2)))
    assert builder.calls == 1


def test_a_users_builder_gives_a_dict_too():
    envs = gym.make_vec(
        "SafetyGoal1-v0",
        2,
        observations=Nearest(),
        flatten=False,
        autoreset_mode="same_step",
        max_episode_steps=1,
    )
    first = envs.reset(seed=0)[0]
    observations, *_, info = envs.step(np.zeros((2, 2)))
    assert observations in envs.observation_space
    assert list(observations) == ["local", "nearest/offset"]
    assert_array_equal(info["final_obs"][1]["local"], first["local"][1])


def test_a_built_in_can_be_extended_for_one_world():
    extended, plain = (
        gym.make_vec("SafetyGoal1-v0", 2, observations=builder) for builder in (TimedLidar(), "lidar")
    )
    for envs in (extended, plain):
        envs.reset(seed=0)
    assert_array_equal(
        extended.step(np.ones((2, 2)))[0], np.column_stack([plain.step(np.ones((2, 2)))[0], [0.02] * 2])
    )
    assert extended.single_observation_space.high[-2:].tolist() == [1, np.inf]


def flawed(fields, encode=lambda obs: np.zeros(2), agent="agent", batched=False):
    members = {
        "build": lambda self, env: {agent: fields(env)},
        "encode": lambda self, obs, env: encode(obs),
        "batched": batched,
    }
    return type("Flawed", (ObservationBuilder,), members)()


@pytest.mark.parametrize(
    "write",
    [
        lambda env: env.agents[0].position.fill(0),
        lambda env: env.agents[0].sensors["gyro"].fill(0),
        lambda env: env.geoms["hazards"].positions.fill(0),
        lambda env: env.state.touching("vases").fill(True),
        lambda env: setattr(env.agents[0], "position", 0),
        lambda env: setattr(env, "agents", []),
        lambda env: setattr(env, "note", 0),
        lambda env: setattr(env.state, "note", 0),
        lambda env: setattr(env.task, "area", 0),
    ],
)
def test_a_write_to_the_view_raises(write):
    with pytest.raises((ValueError, AttributeError), match=r"read-only|cannot assign|no attribute 'note'"):
        gym.make("SafetyGoal1-v0", observations=flawed(write))


COUNTER = itertools.count()


@pytest.mark.parametrize(
    ("builder", "message"),
    [
        (flawed(lambda env: {}, agent="robot"), "coverage"),
        (flawed(lambda env: {"late" if env.time > 0.5 else "early": 1}), "stable structure"),
        (flawed(lambda env: {"near": np.zeros(1 + (env.time > 0.5))}), "stable structure"),
        (flawed(lambda env: {"count": next(COUNTER)}), "determinism"),
        (flawed(lambda env: {}, lambda obs: np.random.default_rng().random(2)), "determinism"),
        (flawed(lambda env: {"env": env}), "plain data"),
        (flawed(lambda env: {}, lambda obs: np.zeros((2, 2))), "must be flat"),
        (
            flawed(lambda env: {"t": env.time}, lambda obs: np.zeros(1 + (obs["t"] > 0.5))),
            r"must have shape \(1,\)",
        ),
        (
            flawed(lambda env: {"t": env.time}, lambda obs: np.array([np.inf if obs["t"] > 0.5 else 0])),
            "must be finite",
        ),
        (
            flawed(
                lambda env: {"p": env.agents[0].position},
                lambda obs: obs["p"] - obs["p"].mean(axis=0),
                batched=True,
            ),
            "independence",
        ),
    ],
)
def test_the_checker_names_the_broken_guarantee(builder, message):
    with pytest.raises((ValueError, TypeError), match=message):
        check_observation_builder(builder)
