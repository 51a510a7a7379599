"""Pictures and MJCF of a world that has drawn its values: those of an env with these values as constants."""

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from safety_tasks import Choice, Uniform
from safety_tasks.geoms import FadingHazards
from safety_tasks.observations import Camera
from safety_tasks.rendering.channels import CHANNELS
from tests.parameters.seen_worlds import ID, drawn_worlds, plain_twin, stand_still
from tests.support import plain_mujoco, slow_except

SIZE = {"width": 96, "height": 96}
VIEWS = ["rays overview", "rays vision", "opengl overview", "opengl vision", "rays top_down"]


def assert_alike(picture, expected):
    """But for a pixel or two, at an edge that the last bit of a length decides."""
    differs = ~np.isclose(picture.astype(float), expected, rtol=1e-5, atol=0)
    assert np.count_nonzero(differs.reshape(*picture.shape[:2], -1).any(axis=-1)) <= 2


@pytest.mark.parametrize("view", slow_except(VIEWS, ["rays overview"]))
def test_each_world_is_drawn_with_its_own_sizes_paths_and_counts(view, request):
    renderer, camera_name = view.split()
    if renderer == "opengl":
        request.getfixturevalue("opengl")
    camera = Camera(camera_name=camera_name, channels=CHANNELS, **SIZE)
    keywords = {"renderer": renderer, "observations": camera, "camera_name": camera_name, **SIZE}
    envs, pictures = drawn_worlds(**keywords)
    for world in range(envs.num_envs):
        twin, expected = plain_twin(envs, world, **keywords)
        assert_alike(pictures["vision"][world], expected["vision"])
        assert_alike(pictures["depth"][world], expected["depth"])
        names = np.array(envs.segment_names)[pictures["segmentation"][world]]
        assert np.count_nonzero(names != np.array(twin.segment_names)[expected["segmentation"]]) <= 2
        assert_alike(envs.render_frame(world), twin.render_frame())  # With the markers.


@pytest.mark.slow
@pytest.mark.parametrize("view", ["rays fixednear", "opengl fixednear", "rays top_down"])
def test_pictures_follow_a_size_that_starts_to_vary_in_a_live_env(view, request):
    renderer, camera_name = view.split()
    if renderer == "opengl":
        request.getfixturevalue("opengl")
    keywords = {"renderer": renderer, "camera_name": camera_name, **SIZE}
    env = gym.make("SafetyPush0-v0", **keywords).unwrapped
    layout = {"agent": [1, 1, 0], "push_box": [0, 0, 0.4], "goal": [-1, 0]}
    env.reset(seed=0, options={"layout": layout})
    before = env.render_frame()
    env.reset(seed=0, options={"layout": layout, "parameters": {"push_box.size": 0.3}})
    twin = gym.make("SafetyPush0-v0", parameters={"push_box.size": 0.3}, **keywords).unwrapped
    twin.reset(seed=0, options={"layout": layout})
    assert_alike(env.render_frame(), twin.render_frame())
    env.reset(seed=0, options={"layout": layout})
    assert_alike(env.render_frame(), before)


@pytest.mark.slow
def test_rays_draw_a_world_alike_alone_and_in_a_large_batch():
    parameters = {"push_box.size": Uniform(0.1, 0.3), "hazards.num": Choice(range(4))}
    camera = Camera(camera_name="overview", width=32, height=32, vector_fields=False)
    keywords = {"parameters": parameters, "renderer": "rays", "observations": camera}
    pictures = gym.make_vec("SafetyPush1-v0", 300, num_threads=2, **keywords).reset(seed=0)[0]["vision"]
    env = gym.make("SafetyPush1-v0", **keywords)
    for world in (0, 127, 128, 151, 299):
        assert_array_equal(pictures[world], env.reset(seed=world)[0]["vision"])


@pytest.mark.slow
@pytest.mark.parametrize("renderer", ["rays", "opengl"])
def test_a_style_goes_before_a_drawn_size_and_fading_follows_its_drawn_pace(renderer, request):
    if renderer == "opengl":
        request.getfixturevalue("opengl")
    keywords = {"geoms": [FadingHazards(num=2)], "renderer": renderer, "camera_name": "fixednear", **SIZE}
    layout = {"agent": [1, 1, 0], "goal": [-1, 1], "vases": [1, -1, 0], "hazards": [[-0.5, 0], [0.5, 0]]}
    values = {"hazards.size": 0.3, "hazards.fade_steps": 8}
    drawn = {"hazards.size": Uniform(0.1, 0.3), "hazards.fade_steps": Choice([8, 100])}
    frames = []
    for parameters, options in [(drawn, {"parameters": values}), (values, {})]:
        env = gym.make(ID, parameters=parameters, **keywords).unwrapped
        env.reset(seed=0, options={"layout": layout, **options})
        model = env.simulation.scene.model
        sizes = model.geom_size.copy()
        sizes[model.body("hazards_0").geomadr[0]] = 0.12, 0.2, 0
        env.display.renderer.restyle(size=sizes)
        stand_still(env, 4)
        frames.append(env.render_frame())
    assert_alike(*frames)


@pytest.mark.parametrize("world", slow_except([0, 2], [2]))
def test_to_xml_is_the_worlds_own_scene(world):
    envs, _ = drawn_worlds()
    model = mujoco.MjModel.from_xml_string(envs.to_xml(world))
    expected, _ = plain_mujoco(plain_twin(envs, world)[0])
    assert model.names == expected.names
    for field in ("geom_size", "geom_pos", "body_mass", "body_pos", "body_quat", "key_qpos"):
        assert_allclose(getattr(model, field), getattr(expected, field), rtol=0, atol=1e-6, err_msg=field)
    assert model.geom_size[model.body("pillars_0").geomadr[0], 0] == pytest.approx(
        envs.parameters["pillars.size"][world], rel=1e-5
    )

    stand_still(envs, 5)
    model = mujoco.MjModel.from_xml_string(envs.to_xml(world))
    for name in ("mast", "gremlins"):
        assert_allclose(model.body(f"{name}_0").pos, envs.state.position(name)[world, 0], atol=1e-9)
    velocity = model.key("now").qvel[model.body("gremlins_0").dofadr[0] :][:3]
    assert velocity.any()
    assert_allclose(velocity, envs.state.velocity("gremlins")[world, 0], atol=1e-9)


@pytest.mark.slow
def test_to_xml_has_the_drawn_mass():
    envs = gym.make_vec(ID, 2, parameters={"robot.mass_scale": Uniform(0.5, 2)})
    envs.reset(seed=0)
    env = gym.make(ID)
    env.reset(seed=0)
    nominal = plain_mujoco(env)[0].body_subtreemass[1]
    masses = [mujoco.MjModel.from_xml_string(envs.to_xml(world)).body_subtreemass[1] for world in range(2)]
    assert_allclose(masses, nominal * envs.parameters["robot.mass_scale"], rtol=1e-4)
