"""What builders observe of a world with drawn values: what they would with those as constants."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import safety_tasks
from safety_tasks import Choice, Uniform
from safety_tasks.observations import (
    Absolute,
    Camera,
    Lidar,
    LocalRadius,
    ObservationBuilder,
    RayLidar,
    Relative,
)
from tests.parameters.seen_worlds import ID, drawn_worlds, plain_twin
from tests.support import FORWARD, slow_except

BUILDERS = {
    "lidar": Lidar(),
    "faint decay": Lidar(decay=1e-10, compass=["hazards", "goal"]),  # It would reach a parked instance.
    "rays": RayLidar(bins=64),
    "rays with decay": RayLidar(decay=0.5, compass=["vases"]),
    "absolute": Absolute(),
    "relative": Relative(frame="robot"),
    "local_radius": LocalRadius(radius=2),
}


def assert_same_fields(fields, plain_fields):
    """Where there is room for more instances than the plain env has, the rest is zero."""
    assert list(fields) == list(plain_fields)
    for name, values in fields.items():
        padding = len(values) - len(plain_fields[name])
        assert_allclose(values, np.pad(plain_fields[name], (0, padding)), rtol=0, atol=1e-9, err_msg=name)


@pytest.mark.parametrize("name", slow_except(BUILDERS, ["rays with decay"]))
def test_built_in_builders_see_each_worlds_own_sizes_and_counts(name):
    keywords = {"observations": BUILDERS[name], "flatten": False}
    envs, observations = drawn_worlds(**keywords)
    assert observations in envs.observation_space
    for world in range(envs.num_envs):
        _, expected = plain_twin(envs, world, **keywords)
        assert_same_fields({name: rows[world] for name, rows in observations.items()}, expected)


@pytest.mark.slow
def test_rays_follow_sizes_that_start_to_vary_in_a_live_env():
    envs = gym.make_vec(ID, 600, observations=RayLidar(), flatten=False, num_threads=2)
    envs.reset(seed=0)
    sizes = np.linspace(0.1, 0.22, 600)
    layout = {"agent": [0, 0, 0], "hazards": [[1, 0]]}
    observations, _ = envs.reset(options={"layout": layout, "parameters": {"hazards.size": sizes}})
    envs.set_parameters({"hazards.num": 1})
    observations, _ = envs.reset(options={"layout": layout, "parameters": {"hazards.size": sizes}})
    assert_allclose(observations["hazards_lidar"][:, 0], 1 - (1 - sizes) / 3, atol=1e-4)


class Hazardous(ObservationBuilder):
    def build(self, env):
        hazards = env.geoms["hazards"]
        size = hazards.geom.size + np.zeros(env.time.shape)
        fields = {
            "at": hazards.positions,
            "visible": hazards.visible,
            "present": hazards.present,
            "size": size,
        }
        return {agent.name: fields for agent in env.agents}

    def encode(self, obs, env):
        return np.concatenate([np.reshape(field, (*env.time.shape, -1)) for field in obs.values()], axis=-1)


class BatchedHazardous(Hazardous):
    batched = True


@pytest.mark.parametrize("builder", slow_except([Hazardous, BatchedHazardous], [BatchedHazardous]))
def test_a_users_builder_is_shown_the_drawn_size_and_no_absent_instance(builder):
    parameters = {"hazards.num": Choice(range(6)), "hazards.size": Uniform(0.1, 0.3)}
    envs = gym.make_vec(ID, 8, parameters=parameters, observations=builder(), flatten=False)
    seen, _ = envs.reset(seed=0)
    present = np.arange(5) < envs.parameters["hazards.num"][:, None]
    assert 0 < present.mean() < 1
    assert_array_equal(seen["size"], envs.parameters["hazards.size"])
    assert_array_equal(seen["present"], present)
    assert_array_equal(seen["visible"], present)
    assert not seen["at"][~present].any()
    places = [pose[:2] for world in range(8) for pose in envs.layout[world]["hazards"]]
    assert_allclose(seen["at"][present], places, atol=1e-9)


class Distances(ObservationBuilder):
    batched = True

    def build(self, env):
        return {"agent": {"distances": env.state.distance("hazards")}}

    def encode(self, obs, env):
        return obs["distances"]


@pytest.mark.slow
def test_a_builder_that_takes_an_absent_instance_for_a_distant_one_is_told():
    env = gym.make(ID, parameters={"hazards.num": Choice([2, 3])}, observations=Distances())
    with pytest.raises(ValueError, match=r"Distances.*absent instance.*`present`"):
        env.reset(seed=0, options={"parameters": {"hazards.num": 2}})
    assert env.reset(seed=0, options={"parameters": {"hazards.num": 3}})[0].max() < 10


NOISY = {"flat": {}, "with a picture": {"observations": Camera(camera_name="top_down", width=8, height=8)}}


@pytest.mark.parametrize("form", slow_except(NOISY, ["flat"]))
def test_drawn_noise_has_the_bits_of_the_constant(form):
    levels = [0.3, 0.0, 0.05]
    envs = gym.make_vec(ID, 3, parameters={"observation_noise": Uniform(0, 0.3)}, **NOISY[form])
    envs.reset(seed=5, options={"parameters": {"observation_noise": levels}})
    observations = envs.step(np.tile(FORWARD, (3, 1)))[0]
    assert envs.single_observation_space == gym.make(ID, observation_noise=1, **NOISY[form]).observation_space
    each = gym.vector.utils.iterate(envs.observation_space, observations)
    for world, (level, observation) in enumerate(zip(levels, each, strict=True)):
        env = gym.make(ID, observation_noise=level, **NOISY[form])
        env.reset(seed=5 + world)
        np.testing.assert_equal(observation, env.step(FORWARD)[0])


@pytest.mark.slow
def test_noise_that_would_leave_the_space_is_refused():
    env = gym.make(ID).unwrapped
    expected, _ = env.reset(seed=0)
    with pytest.raises(ValueError, match="name it at make"):
        env.set_parameters({"observation_noise": Uniform(0, 0.1)})
    with pytest.raises(ValueError, match="name it at make"):
        env.reset(options={"parameters": {"observation_noise": 0.1}})
    assert_array_equal(env.reset(seed=0)[0], expected)

    unbounded = gym.make(ID, observations={"type": "local_only", "params": {"sensors": False}}).unwrapped
    unbounded.set_parameters({"observation_noise": 0.1})
    assert (unbounded.reset(seed=0)[0] != unbounded.state.robot_position[0, :2]).all()


@pytest.mark.slow
def test_a_teams_central_state_has_zeros_for_absent_instances():
    parameters = {"hazards.num": Choice([1, 4]), "vases.num": Choice([0, 1])}
    env = safety_tasks.parallel_env("SafetyMultiGoal1-v0", parameters=parameters)
    env.reset(seed=0, options={"parameters": {"hazards.num": 1, "vases.num": 0}})
    fields = {name: env.state()[columns] for name, columns in env.state_slices.items()}
    assert fields["hazards.position"][:2].all()
    assert not fields["hazards.position"][2:].any()
    assert not any(fields[f"vases.{key}"].any() for key in ("position", "heading", "velocity"))


@pytest.mark.slow
def test_env_task_shows_the_episodes_own_objects_and_model():
    parameters = {"hazards.num": Choice([2, 5]), "hazards.size": Uniform(0.1, 0.3)}
    env = safety_tasks.make("SafetyPointGoal1-v0", parameters=parameters).unwrapped
    for num, size in [(2, 0.12), (5, 0.28)]:
        env.reset(seed=0, options={"parameters": {"hazards.num": num, "hazards.size": size}})
        hazards, model, data = env.task.hazards, env.task.model, env.task.data
        assert (hazards.num, len(hazards.pos), hazards.size) == (num, num, size)
        bodies = [body for body in range(model.nbody) if model.body(body).name.startswith("hazards")]
        assert_allclose(data.xpos[bodies], hazards.pos, atol=1e-9)
        assert_array_equal(model.geom_size[model.body_geomadr[bodies], 0], size)
