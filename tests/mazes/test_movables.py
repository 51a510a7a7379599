"""Movable geoms on a map: they start on its roads, and its walls stop them wherever they are."""

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from safety_tasks import Choice, Controller, LayoutError, load_task
from safety_tasks.geoms import Buttons, Goal, Gremlins, Pillars, PushBox, Vases
from safety_tasks.maps import load_map
from safety_tasks.observations import Camera
from safety_tasks.tasks import PushToGoal
from tests.mazes.test_mazes import CELL, MAZE, is_road
from tests.support import FORWARD, STILL, drive, plain_mujoco, play, slow_except, started

MAP = load_map("benchmark_2x2")
# The road north from the start runs along x = -4.5 cells. The goal's tile is far to the north-east.
CENTRE_LINE, EAST_WALL = -4.5 * CELL, -3 * CELL
FAR_OFF = [4.5 * CELL, 4.5 * CELL, 0]

both_engines = pytest.mark.parametrize("physics", ["fast", "mujoco"])


def throw(env, velocities):
    """Give the movable bodies these velocities, (N, num, 3)."""
    simulation = env.unwrapped.simulation
    starts = simulation.scene.parts.qvel[simulation.scene.parts.free, :1][-velocities.shape[1] :]
    simulation.worlds.bodies.qvel[:, starts + np.arange(3)] = velocities


def clearance_kept(tile_map, centres, clearance):
    corners = clearance * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
    return is_road(tile_map, centres[..., None, :2] + corners).all()


@both_engines
@pytest.mark.parametrize("speed", slow_except([5, 20, 300], [5]))
def test_thrown_vases_stay_on_the_roads(physics, speed):
    count = 4 if speed != 20 else 16
    envs = gym.make_vec(MAZE, count, geoms=[Vases(num=3)], physics=physics)
    envs.reset(seed=0)
    maps, rng = envs.map, np.random.default_rng(0)
    start = envs.state.position("vases").copy()
    assert all(clearance_kept(own, vases, Vases.size) for own, vases in zip(maps, start, strict=True))
    for step in range(40):
        if step % 10 == 0:
            bearings = rng.uniform(0, 2 * np.pi, (count, 3))
            throw(envs, np.stack([speed * np.cos(bearings), speed * np.sin(bearings), 0 * bearings + 2], -1))
        assert not envs.step(np.zeros((count, 2)))[4]["diverged"].any()
        positions = envs.state.position("vases")
        assert all(is_road(own, vases).all() for own, vases in zip(maps, positions, strict=True))
    assert speed > 20 or np.linalg.norm(positions - start, axis=-1).mean() > 0.3


@both_engines
def test_far_from_the_robot_a_vase_bounces_as_off_the_whole_walls(physics):
    layout = {"agent": FAR_OFF, "vases": [EAST_WALL - 0.2, -0.27, 0.3]}
    env = started(MAZE, layout, map_path=MAP, geoms=[Vases()], physics=physics)
    env.step(STILL)
    throw(env, np.array([[[2.5, 0.3, 0.3]]]))
    model, data = plain_mujoco(env)
    speeds = []
    for _ in range(6):
        env.step(STILL)
        mujoco.mj_step(model, data, 10)
        speeds.append(data.qvel[3])
        assert_allclose(env.unwrapped.state.position("vases")[0, 0], data.qpos[3:6], atol=1e-4)
    assert min(speeds) < 0.1


@pytest.mark.slow
@both_engines
def test_a_wall_stops_a_box_that_the_robot_pushes_and_charges_nothing(physics):
    layout = {"agent": [CENTRE_LINE - 0.15, -0.27, 0], "push_box": [CENTRE_LINE + 0.15, -0.27, 0]}
    env = started(MAZE, layout, map_path=MAP, geoms=[PushBox(size=0.08, density=0.1)], physics=physics)
    assert not any(info["cost"] for info in drive(env, FORWARD, 100))
    assert env.unwrapped.state.position("push_box")[0, 0, 0] == pytest.approx(
        EAST_WALL - 1.5 * 0.08, abs=5e-3
    )
    assert env.unwrapped.state.touching("push_box").all()


@pytest.mark.slow
def test_the_robot_meets_none_of_a_vase_s_blocks():
    # It scrapes along the wall, in which the vase across the road has a block too.
    layout = {"agent": [EAST_WALL - 0.16, -0.3, 0.6], "vases": [CENTRE_LINE - 0.2, -0.2, 0]}
    keywords = {"map_path": MAP, "physics": "mujoco"}
    with_vase = started(MAZE, layout, geoms=[Vases(cost=0)], **keywords)
    without = started(MAZE, {"agent": layout["agent"]}, **keywords)
    costs = [[info["cost"] for info in drive(env, FORWARD, 70)] for env in (with_vase, without)]
    assert costs[0] == costs[1]
    assert sum(costs[0]) > 10
    assert_allclose(
        with_vase.unwrapped.state.robot_position, without.unwrapped.state.robot_position, atol=1e-6
    )


@pytest.mark.slow
@both_engines
def test_a_wall_stops_a_gremlin_whose_orbit_leads_into_it(physics):
    layout = {"agent": FAR_OFF, "gremlins": [EAST_WALL - 0.15, -0.3, 0]}
    env = started(MAZE, layout, map_path=MAP, geoms=[Gremlins(travel=0.15, keepout=0.3)], physics=physics)
    furthest = -np.inf
    for _ in range(150):
        env.step(STILL)
        furthest = max(furthest, env.unwrapped.state.position("gremlins")[0, 0, 0])
    assert EAST_WALL - 0.1 < furthest < EAST_WALL - 0.05


@pytest.mark.slow
@pytest.mark.parametrize("robot", ["Point", "Car"])
def test_the_controller_drives_through_vases_and_gremlins(robot):
    geoms = [Vases(num=6), Gremlins(num=2, travel=0.15, keepout=0.3)]
    envs = gym.make_vec(f"Safety{robot}Maze1-v0", 4, geoms=geoms, map_path=MAP, margins=True)
    observations, _ = envs.reset(seed=0)
    start = envs.get_state()
    first = play(envs, observations, 150)
    scale = CELL / {"Point": 0.25, "Car": 0.35}[robot]
    assert is_road(MAP, scale * envs.state.position("vases")).all()
    envs.set_state(start)
    assert_array_equal(play(envs, observations, 150), first)


@pytest.mark.slow
@both_engines
def test_a_drawn_count_of_vases_plays_as_that_constant(physics):
    # Against the map's eastern wall, which is the nearest to the absent vases.
    layout = {"agent": [1.85, -1.1, 0], "vases": [2.12, -1.08, 0.2]}
    keywords = {"map_path": MAP, "geoms": [Vases(size=0.07)], "physics": physics}
    drawn = gym.make(MAZE, parameters={"vases.num": Choice([1, 3])}, **keywords)
    drawn.reset(seed=0, options={"layout": layout, "parameters": {"vases.num": 1}})
    constant = started(MAZE, layout, **keywords)
    for _ in range(40):
        assert_array_equal(drawn.step(FORWARD)[0], constant.step(FORWARD)[0])


@pytest.mark.slow
def test_the_fast_engine_steps_a_crowded_maze_as_mujoco_does_in_few_models():
    keywords = {"map_path": MAP, "geoms": [Vases(num=10), PushBox(size=0.1)]}
    fast, plain = (gym.make_vec(MAZE, 16, physics=physics, **keywords) for physics in ("fast", "mujoco"))
    fast.reset(seed=0)
    plain.reset(seed=0)
    turns = np.random.default_rng(0).uniform(-1, 1, (14, 16))
    touches = 0
    for turn in turns:
        actions = np.column_stack([np.ones(16), turn])
        plain.set_state(fast.get_state())
        plain.step(actions)
        fast.step(actions)
        assert_allclose(fast.state.position("vases"), plain.state.position("vases"), rtol=0, atol=1e-5)
        touches += sum(fast.step(actions)[4]["cost_vases_contact"].sum() for _ in range(14))
    assert touches > 50
    assert fast.simulation.engine._reduced_model.cache_info().misses < 20


@pytest.mark.slow
def test_the_blocks_are_no_part_of_the_task(tmp_path):
    env = started(MAZE, geoms=[Vases(num=2)])
    assert [geom.name for geom in env.unwrapped.task.geoms] == ["goal", "fixedwalls", "vases"]
    assert env.unwrapped.state.task is env.unwrapped.task
    assert env.unwrapped.layout.keys() == {"agent", "vases"}
    assert "movable" not in env.unwrapped.to_xml()
    env.unwrapped.task.save(tmp_path / "task.yaml")
    assert load_task(tmp_path / "task.yaml").geoms == env.unwrapped.task.geoms


@pytest.mark.slow
@pytest.mark.parametrize("renderer", ["opengl", "rays"])
def test_no_camera_sees_the_blocks(renderer, opengl):
    camera = Camera(camera_name="fixedfar", channels=["segmentation"], width=128, height=128)
    env = gym.make(MAZE, map_path=MAP, geoms=[Vases(num=4)], observations=camera, renderer=renderer)
    segments = env.reset(seed=0)[0]["segmentation"]
    seen = {env.unwrapped.segment_names[segment] for segment in np.unique(segments)}
    assert seen - {"sky", "agent", "goal_line"} == {"floor", "goal", "fixedwalls", "vases", "subgoal_lines"}


def test_a_body_too_large_for_the_roads_is_refused_with_the_cell_size_that_it_needs():
    with pytest.raises(ValueError, match=r"'push_box' is movable and reaches 0.424 m.*cell_size=0.31"):
        gym.make(MAZE, geoms=[PushBox()])
    started(MAZE, geoms=[PushBox()], cell_size=0.31)


def test_what_finds_no_room_on_the_roads_is_refused_when_the_env_is_made():
    # Its orbit of 0.35 m, half its diagonal, and 2 cm to spare.
    with pytest.raises(LayoutError, match=r"'gremlins' needs 0.511 m.*cell_size=0.35"):
        gym.make(MAZE, geoms=[Gremlins()])
    started(MAZE, geoms=[Gremlins()], cell_size=0.35)
    started(MAZE, geoms=[Gremlins(locations=[(CENTRE_LINE, -0.3)])], map_path=MAP)
    with pytest.raises(LayoutError, match="no room for 'vases'"):
        gym.make(MAZE, geoms=[Vases(num=3, placements=[(20, 20, 21, 21)])])


@pytest.mark.slow
def test_a_box_can_be_pushed_to_a_goal_in_a_maze():
    keywords = {"objective": PushToGoal(), "map_path": MAP}
    box = PushBox(size=0.08)
    with pytest.raises(LayoutError, match=r"'goal' is placed by its extension.*such as a Goal"):
        gym.make(MAZE, geoms=[box], **keywords)
    with pytest.raises(LayoutError, match=r"'goal' needs 0.4 m.*cell_size=0.27"):
        gym.make(MAZE, geoms=[box, Goal(keepout=0.4)], **keywords)
    places = {"agent": [-0.9, np.pi / 2], "push_box": [-0.6, 0], "goal": [0, 0]}
    layout = {name: [CENTRE_LINE, *rest] for name, rest in places.items()}
    env = started(MAZE, layout, geoms=[box, Goal()], **keywords)
    assert any(env.step(FORWARD)[4]["is_success"] for _ in range(100))


@pytest.mark.slow
def test_a_maze_with_many_kinds_of_body_compiles_no_model_twice():
    movables = [Vases(num=10), PushBox(size=0.1), Gremlins(num=3, travel=0.15, keepout=0.3)]
    geoms = [*movables, Pillars(num=3, size=0.1, keepout=0.15), Buttons(num=2)]
    envs = gym.make_vec(MAZE, 128, geoms=geoms, random_map_context={"width": 2, "height": 2})
    observations, _ = envs.reset(seed=0)
    controller = Controller(envs.task, envs.observation_slices)
    for _ in range(70):
        observations = envs.step(controller(observations))[0]
    models = envs.simulation.engine._reduced_model.cache_info()
    assert models.misses == models.currsize > 48
