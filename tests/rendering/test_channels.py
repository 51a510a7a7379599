"""The camera builder's channels, and how pictures travel through an env."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box
from numpy.testing import assert_array_equal

from safety_tasks import get_task, load_task
from safety_tasks.geoms import Hazards
from safety_tasks.maps.kinds import as_obstacle
from safety_tasks.observations import Camera, ObservationBuilder
from tests.rendering.scenes import after_some_steps, camera
from tests.support import STILL, puck_file, slow_except

LAYOUT = {"agent": [0, 0, 0], "goal": [-1, 0], "hazards": [[0, 0.7], [0.7, 0]]}


def rays(builder, worlds=3, **keywords):
    return gym.make_vec("SafetyGoal1-v0", worlds, observations=builder, renderer="rays", **keywords)


def test_each_channel_is_a_field_of_its_own_type():
    envs = rays(camera(width=8, height=6, channels=["segmentation", "rgb", "depth"], vector_fields=False))
    assert envs.segment_names == ("sky", "floor", "agent", "goal", *["hazards"] * 8, "vases")
    assert list(envs.single_observation_space.items()) == [
        ("vision", Box(0, 255, (6, 8, 3), np.uint8)),
        ("depth", Box(0, np.inf, (6, 8), np.float32)),
        ("segmentation", Box(0, 12, (6, 8), np.int32)),
    ]
    together, _ = envs.reset(seed=0)
    assert together in envs.observation_space
    for channel, field in zip(("rgb", "depth", "segmentation"), together, strict=True):
        alone, _ = rays(camera(width=8, height=6, channels=channel, vector_fields=False)).reset(seed=0)
        assert list(alone) == [field]
        assert_array_equal(alone[field], together[field], strict=True)


@pytest.mark.parametrize(
    "way",
    slow_except(
        [("rays", "fixednear"), ("opengl", "top_down"), ("opengl", "fixednear")], [("opengl", "top_down")]
    ),
    ids="-".join,
)
def test_each_instance_has_its_own_segment(way, request):
    renderer, camera_name = way
    if way == ("opengl", "fixednear"):
        request.getfixturevalue("opengl")
    builder = camera(camera_name, 101, 101)
    _, observation = after_some_steps("Goal0", builder, renderer, 1, geoms=[Hazards(num=2)], layout=LAYOUT)
    floor, robot, goal, north, east = (
        np.argwhere(observation["segmentation"] == each) for each in range(1, 6)
    )
    assert len(floor) > 101 * 101 / 2
    assert robot.mean(axis=0) == pytest.approx([50, 50], abs=4)
    assert goal[:, 1].max() < 45
    assert north[:, 0].max() < 45
    assert east[:, 1].min() > 55


def test_a_mazes_walls_lines_and_obstacles_have_segments():
    context = {"width": 2, "height": 2, "obstacle_probability": 1.0}
    env, observation = after_some_steps(
        "Maze2", camera("overview", 300, 300), steps=1, random_map_context=context
    )
    names = np.array(env.segment_names)[observation["segmentation"]]
    kinds = set(names.ravel()) - {"sky", "floor", "agent", "goal", "fixedwalls", "goal_line", "subgoal_lines"}
    assert {"fixedwalls", "goal_line", "subgoal_lines"} <= set(names.ravel())
    assert kinds == {env.map.kinds[kind] for kind in env.map.kind.ravel() if kind >= 0}
    for kind in kinds - {"traffic_light"}:
        colour = np.median(observation["vision"][names == kind], axis=0)
        assert colour == pytest.approx(as_obstacle(kind, "kind").kind.color, rel=0.1, abs=2)


@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_dict_holds_what_the_flat_observation_does_and_pictures_get_no_noise(noise):
    builder = camera(width=8, height=6)
    fields, _ = rays(builder, observation_noise=noise).reset(seed=0)
    envs = rays(builder, observation_noise=noise, flatten=True)
    flat, _ = envs.reset(seed=0)
    clean, _ = rays(builder).reset(seed=0)
    for name, columns in envs.observation_slices.items():
        assert_array_equal(fields[name].reshape(3, -1), flat[:, columns])
        is_picture = name in ("vision", "depth", "segmentation")
        assert np.array_equal(fields[name], clean[name]) == (is_picture or not noise)


def test_same_step_autoreset_keeps_the_last_pictures():
    same, later = (
        rays(camera(), max_episode_steps=1, autoreset_mode=mode) for mode in ("same_step", "next_step")
    )
    for envs in (same, later):
        envs.reset(seed=0)
    first, *_, info = same.step(same.action_space.high)
    last, expected_first = (later.step(later.action_space.high)[0] for _ in range(2))
    for name in first:
        assert_array_equal(info["final_obs"][2][name], last[name][2], strict=True)
        assert_array_equal(first[name], expected_first[name], strict=True)


def test_rows_with_pictures_are_grouped_and_written_as_flat_ones_are():
    results = []
    for flatten in (False, True):
        envs = rays(camera(width=8, height=6), 6, flatten=flatten)
        envs.reset(seed=0)
        rows = envs.observer.observe()
        pairs = rows.reshape(3, 2, *rows.shape[1:])
        pairs[np.array([0])] = pairs[np.array([2])]
        results.append(envs.observer.by_field(next(iter(pairs))))
    for name, field in results[1].items():
        assert_array_equal(results[0][name], field, strict=True)


def test_a_world_that_was_never_reset_is_blank():
    observations, _ = rays(camera()).reset(seed=0, options={"reset_mask": np.array([False, True, False])})
    assert observations["depth"].any(axis=(1, 2)).tolist() == [False, True, False]


def test_a_users_builder_gets_any_channel_and_may_reuse_its_arrays():
    class Nearness(ObservationBuilder):
        flat = False
        _buffer = np.zeros((6, 8), np.uint8)

        def build(self, env):
            (agent,) = env.agents
            self._buffer[:] = np.minimum(100 * agent.picture("vision", 8, 6, channel="depth"), 255)
            return {agent.name: {"centimetres": self._buffer}}

        def encode(self, obs, env):
            return obs["centimetres"].ravel()

    envs, cameras = rays(Nearness()), rays(camera(width=8, height=6), max_episode_steps=9)
    first, _ = envs.reset(seed=0)
    envs.step(np.tile(STILL + 1, (3, 1)))
    expected = np.minimum(100 * cameras.reset(seed=0)[0]["depth"], 255).astype(np.uint8)
    assert_array_equal(first["centimetres"], expected)


def test_the_new_parameters_are_saved_only_if_they_are_set(tmp_path):
    released = [
        "camera_name",
        "width",
        "height",
        "bins",
        "range",
        "decay",
        "compass",
        "compass_axes",
        "aliasing",
    ]
    assert list(Camera().params) == released
    task = get_task("SafetyGoal1-v0").replace(observations=camera(vector_fields=False))
    task.save(tmp_path / "task.yaml")
    assert load_task(tmp_path / "task.yaml").observations == task.observations != camera()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"channels": ["rgb", "deep"]}, "'deep'.*depth"),
        ({"channels": []}, "channels must be some of"),
        ({"channels": ["rgb", "rgb"]}, "each once"),
        ({"channels": 3}, "channels must be a list"),
        ({"vector_fields": "no"}, "vector_fields"),
    ],
)
def test_bad_parameters_are_named(params, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Camera(**params)


def test_a_lidar_setting_without_the_lidar_brings_a_warning():
    with pytest.warns(UserWarning, match="bins=8 has no effect"):
        Camera(vector_fields=False, bins=8)


def test_a_sensor_may_not_share_a_pictures_name(tmp_path):
    robot = puck_file(tmp_path, end='<sensor><jointvel name="depth" joint="x"/></sensor>')
    with pytest.raises(ValueError, match=r"two fields.*'depth'"):
        rays(camera(), robot=robot)
