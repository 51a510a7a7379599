"""The ray caster against plain MuJoCo's rays and against OpenGL."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from safety_tasks import NoOpenGLError, get_task, parallel_env
from safety_tasks.benchmark.camera import time_camera
from safety_tasks.cli.main import main
from safety_tasks.geoms import FadingHazards, Fixedwalls, Patches
from safety_tasks.observations import check_observation_builder
from safety_tasks.robots import ROBOTS
from tests.rendering.scenes import (
    SHAPES,
    after_some_steps,
    camera,
    exhibition,
    mujocos_rays,
    share_within_1_cm,
)
from tests.support import STILL, Chaser, Piston, puck_file, slow_except, started

ZIGZAG = [(x / 10, 0.4 * (x % 2) - 1.6) for x in range(-20, 21)]
SCENES = {
    "Button2": {},
    "Push2": {},
    "Circle2": {},
    "Race1": {},
    "Maze2": {"random_map_context": {"obstacle_probability": 0.9}},
    "Goal0": {
        "area": 2.5,
        "geoms": [Piston(), Chaser(), Patches(kind="ice"), Fixedwalls(polylines=[ZIGZAG])],
    },
}
EVERY_PAIR = [(robot, level) for robot in ROBOTS for level in SCENES]
# Each scene once, and each robot at least once.
SOME_PAIRS = list(zip([*ROBOTS, "Point"], SCENES, strict=True))

ARM = """<body pos="0.1 0 0.1">
<joint name="lift" type="hinge" axis="0 1 0" springref="-20" stiffness="0.02" damping="0.001"/>
<geom type="capsule" fromto="0 0 0 0.3 0 0" size="0.04" density="1" material="paint"/>
<camera name="vision" pos="-0.3 0.1 0.3" {camera}/></body>"""
PAINT = """<asset>
<texture name="green" type="cube" builtin="flat" rgb1="0.2 1 0.2" rgb2="0.2 1 0.2" width="8"/>
<material name="paint" texture="green" rgba="1 0.8 0 1" specular="0"/></asset>"""
FORWARDS = 'xyaxes="0 -1 0 0.5 0 1"'

ROPE = """<flexcomp name="rope" type="grid" dim="1" count="3 1 1" spacing="0.1 0.1 0.1" radius="0.02"
mass="0.001" rigid="true"/>"""
CAPE = """<deformable><skin name="cape" vertex="0 0 0 1 0 0 0 1 0" face="0 1 2">
<bone body="agent" bindpos="0 0 0" bindquat="1 0 0 0" vertid="0 1 2" vertweight="1 1 1"/>
</skin></deformable>"""
UNDRAWABLE = {
    "flex": ({"body": ROPE}, "flex 'rope'"),
    "skin": ({"end": CAPE}, "skin 'cape'"),
    "orthographic": ({"body": '<camera name="vision" projection="orthographic"/>'}, "camera 'vision'"),
}


def overlap(one, other):
    return (one & other).sum() / (one | other).sum()


def assert_looks_like_opengl(level, camera_name, **keywords):
    builder = camera(camera_name, 160, 120)
    _, expected = after_some_steps(level, builder, "opengl", **keywords)
    env, seen = after_some_steps(level, builder, "rays", **keywords)
    assert share_within_1_cm(seen["depth"], expected["depth"]) >= 0.98
    assert np.mean(seen["segmentation"] == expected["segmentation"]) >= 0.98
    # By the median, since edges and shadows differ.
    errors = np.abs(seen["vision"].astype(int) - expected["vision"]).max(axis=-1)
    for segment in np.flatnonzero(np.bincount(expected["segmentation"].ravel()) > 100):
        assert np.median(errors[expected["segmentation"] == segment]) <= 20, env.segment_names[segment]


@pytest.mark.parametrize(
    "pair", slow_except(EVERY_PAIR, [("Doggo", "Button2"), ("Point", "Maze2")]), ids="".join
)
def test_depths_agree_with_mujocos_rays(pair):
    env, observation = after_some_steps("".join(pair), camera(), **SCENES[pair[1]])
    assert share_within_1_cm(observation["depth"], mujocos_rays(env, "vision", 64, 48)[0]) >= 0.98
    from_behind = env.render_frame(camera_name="track", width=80, height=60, depth=True)
    assert share_within_1_cm(from_behind, mujocos_rays(env, "track", 80, 60)[0]) >= 0.98


@pytest.mark.parametrize("camera_name", slow_except(["track", "fixednear"], ["fixednear"]))
def test_every_kind_of_shape_is_where_mujocos_rays_find_it(camera_name):
    env, observation = after_some_steps("Goal0", camera(camera_name, 160, 120), steps=1, **exhibition())
    depths, bodies = mujocos_rays(env, camera_name, 160, 120)
    names = np.array(env.segment_names)[observation["segmentation"]]
    for shape in SHAPES:
        expected = bodies == f"{shape}_0"
        assert expected.sum() > 50
        assert overlap(names == shape, expected) > 0.99, shape
        assert np.mean(np.abs(observation["depth"] - depths)[expected] < 1e-3) > 0.99, shape


@pytest.mark.slow
@pytest.mark.parametrize("camera_name", ["vision", "track"])
@pytest.mark.parametrize("pair", SOME_PAIRS, ids="".join)
def test_every_channel_agrees_with_opengl(opengl, pair, camera_name):
    assert_looks_like_opengl("".join(pair), camera_name, **SCENES[pair[1]])


@pytest.mark.parametrize("camera_name", slow_except(["track", "vision"], ["track"]))
def test_every_kind_of_shape_looks_as_in_opengl(opengl, camera_name):
    assert_looks_like_opengl("Goal0", camera_name, **exhibition())


@pytest.mark.slow
@pytest.mark.parametrize(
    "lens",
    [
        f'{FORWARDS} fovy="70"',
        'mode="targetbodycom" target="agent"',
        f'{FORWARDS} resolution="160 120" sensorsize="4 2" focal="2 2.5" principal="0.4 -0.2"',
    ],
    ids=["fixed", "aimed", "calibrated"],
)
def test_a_users_jointed_and_textured_robot_looks_as_in_opengl(opengl, tmp_path, lens):
    robot = puck_file(tmp_path, top=PAINT, body=ARM.format(camera=lens))
    assert_looks_like_opengl("Goal1", "vision", robot=robot)


@pytest.mark.parametrize("what", UNDRAWABLE)
def test_what_rays_cannot_draw_is_refused_by_name(tmp_path, what):
    mjcf, message = UNDRAWABLE[what]
    with pytest.raises(ValueError, match=f"{message}.*renderer='opengl'"):
        gym.make("SafetyGoal0-v0", robot=puck_file(tmp_path, **mjcf), renderer="rays")


def test_a_geom_fades_into_the_floor_and_then_leaves_the_depths():
    layout = {"agent": [0, 0, 0], "goal": [-1, 0], "hazards": [0.6, 0]}
    geoms = [FadingHazards(fade_steps=4, rgba=(0, 0, 1, 1))]
    env = gym.make("SafetyGoal0-v0", geoms=geoms, observations=camera(), renderer="rays")
    seen = [env.reset(seed=0, options={"layout": layout})[0], *(env.step(STILL)[0] for _ in range(4))]
    hazard = seen[0]["segmentation"] == env.unwrapped.segment_names.index("hazards")
    reds = np.array([each["vision"][hazard, 0].mean() for each in seen])
    assert_allclose(reds / reds[-1], [0, 1 / 16, 4 / 16, 9 / 16, 1], atol=0.01)  # It is blended in twice.
    assert_array_equal(seen[3]["depth"], seen[0]["depth"])
    assert (seen[4]["depth"][hazard] > seen[0]["depth"][hazard]).all()
    assert (seen[4]["segmentation"][hazard] == env.unwrapped.segment_names.index("floor")).all()


@pytest.mark.parametrize("level", slow_except(["Button1", "Maze2", "AntFadingHard2"], ["Button1"]))
def test_a_worlds_pixels_do_not_depend_on_its_batch_or_the_threads(level):
    keywords = {
        "observations": camera(),
        "renderer": "rays",
        "render_mode": "rgb_array",
        "width": 40,
        "height": 40,
    }
    count = 260  # Each thread poses its worlds in two lots.
    envs = gym.make_vec(f"Safety{level}-v0", count, num_threads=2, **keywords)
    single = gym.make(f"Safety{level}-v0", num_threads=1, **keywords)
    envs.reset(seed=0)
    observations, frames = envs.step(envs.action_space.high)[0], envs.render()
    for world in (0, 129, count - 1):
        single.reset(seed=world)
        for name, field in single.step(single.action_space.high)[0].items():
            assert_array_equal(observations[name][world], field)
        assert_array_equal(frames[world], single.render())
    assert not np.array_equal(frames[0], frames[1])


def test_markers_are_drawn_in_colours_alone():
    env = started("SafetyGoal1-v0", {"agent": [0, 0], "hazards": [0.1, 0]}, renderer="rays").unwrapped
    bare, rings = env.render_frame(markers=False).astype(int), env.render_frame().astype(int)
    env.step(STILL)
    change = env.render_frame() - rings
    assert (np.abs(rings - bare).max(axis=-1) > 30).sum() > 50
    assert (change[..., 0] - change[..., 2] > 40).sum() > 500
    assert_array_equal(env.render_frame(depth=True), env.render_frame(depth=True, markers=False))


def test_each_robot_of_a_team_sees_the_other():
    env = parallel_env("SafetyMultiGoal0-v0", observations=camera(width=65, height=65), renderer="rays")
    layout = {"agent": [[0, 0, 0], [0.8, 0, np.pi]], "goal": [[0, 1], [0, -1]]}
    observations, _ = env.reset(seed=0, options={"layout": layout})
    for observation in observations.values():
        other = observation["segmentation"] == env.segment_names.index("others")
        assert np.argwhere(other)[:, 1].mean() == pytest.approx(32, abs=0.5)
        assert 0.6 < observation["depth"][other].min() < 0.7  # Its nose is 0.65 m ahead.


def test_a_vision_id_keeps_its_spaces_and_needs_no_opengl(monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    with pytest.raises(NoOpenGLError, match="renderer='rays'"):
        gym.make_vec("SafetyPointGoal1Vision-v0", 2)
    envs = gym.make_vec("SafetyPointGoal1Vision-v0", 2, renderer="rays", render_mode="depth_array")
    lidars = gym.make("SafetyPointGoal1-v0", flatten=False).observation_space
    expected = [*lidars.items(), ("vision", gym.spaces.Box(0, 255, (256, 256, 3), np.uint8))]
    assert list(envs.single_observation_space.items()) == expected
    observations, _ = envs.reset(seed=0)
    assert observations in envs.observation_space
    assert observations["vision"].std() > 20
    assert_array_equal(pickle.loads(pickle.dumps(envs)).render(), envs.render())


def test_an_unknown_renderer_is_named():
    with pytest.raises(ValueError, match=r"renderer 'ray'.*rays"):
        gym.make("SafetyGoal1-v0", renderer="ray")


def test_the_command_line_draws_with_rays(tmp_path, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    main(["render", "SafetyGoal1-v0", "--renderer", "rays", "-o", str(tmp_path / "goal.png")])
    env = started("SafetyGoal1-v0", renderer="rays", camera_name="overview", width=640, height=480)
    assert_array_equal(Image.open(tmp_path / "goal.png"), env.unwrapped.render_frame())


@pytest.mark.parametrize(
    "command",
    [
        "describe",
        "run --episodes 1 --steps 2",
        "evaluate --policy random --episodes 1 --steps 2",
        "render --steps 2",
        pytest.param("bench --worlds 1 --steps 1 --seconds 0 --no-memory", marks=pytest.mark.slow),
    ],
    ids=lambda command: command.split()[0],
)
def test_each_command_can_follow_the_advice_for_missing_opengl(command, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    monkeypatch.chdir(tmp_path)
    name, *flags = command.split()
    arguments = [name, "SafetyPointGoal1Vision-v0", *flags]
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert "--renderer rays" in capsys.readouterr().err
    main([*arguments, "--renderer", "rays"])
    assert capsys.readouterr().out


@pytest.mark.parametrize("id", slow_except(["SafetyGoal1-v0", "SafetyMultiGoal0-v0"], ["SafetyGoal1-v0"]))
def test_a_camera_keeps_to_the_builders_contract(id, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "disable")
    check_observation_builder(camera(width=8, height=6), id, renderer="rays")


@pytest.mark.slow
def test_the_benchmark_reports_the_renderers_that_work(opengl, monkeypatch):
    both = time_camera(get_task("SafetyGoal1-v0"), 2, 16, {}, 0.01)
    assert list(both) == ["worlds", "size", "rays", "opengl", "rays_vs_opengl"]
    monkeypatch.setenv("MUJOCO_GL", "disable")
    assert list(time_camera(get_task("SafetyGoal1-v0"), 2, 16, {}, 0.01)) == ["worlds", "size", "rays"]
