import copy
import pickle

import gymnasium as gym
import mujoco
import numpy as np
import pytest

import safety_tasks
from safety_tasks import load_state, load_task
from safety_tasks.geoms import Fixedwalls, Hazards, MazeWalls, Vases
from safety_tasks.maps import RandomMapContext, TileMap, generate_map, load_map
from safety_tasks.maps.files import BENCHMARKS
from safety_tasks.maps.tiles import ROAD, joined
from safety_tasks.tasks import ReachGoal, Task
from tests.support import FORWARD, controller_for, drive, plain_mujoco, play, slow_except, started

CELL, MAZE = 0.25, "SafetyMaze1-v0"
BUSY = {"width": 3, "height": 2, "obstacle_probability": 1.0}


# The road runs down, across and up. Each top tile could reach the other if an exit had its partner.
ONE_SIDED = [
    TileMap([[14, 6], [3, 9]], (0, 0, "west"), (1, 0, "east")),
    TileMap([[12, 14], [3, 9]], (0, 0, "west"), (1, 0, "east")),
]


def with_stray_exits(tile_map, seed):
    stray = np.random.default_rng(seed).integers(16, size=(2, *tile_map.exits.shape))
    return TileMap(tile_map.exits | stray[0] & stray[1], tile_map.start, tile_map.goal)


def is_road(tile_map, points):
    """By the map's own cells, with all beyond it closed."""
    road = np.pad(joined(ROAD[tile_map.exits]), 20)
    i = np.floor(points[..., 0] / CELL + 4.5 * tile_map.width).astype(int)
    j = np.floor(4.5 * tile_map.height - points[..., 1] / CELL).astype(int)
    return road[j + 20, i + 20]


def road_points(tile_map, count, seed=0):
    half = 4.5 * CELL * np.array([tile_map.width, tile_map.height])
    points = np.random.default_rng(seed).uniform(-half, half, (30 * count, 2))
    return points[is_road(tile_map, points)][:count]


def placed(tile_map, points, yaw=0.0, **keywords):
    envs = gym.make_vec(MAZE, len(points), map_path=tile_map, **keywords)
    layouts = [{"agent": [x, y, yaw]} for x, y in points]
    return envs, envs.reset(seed=0, options={"layout": layouts})[0]


def episode(env, seed=0):
    observation, _ = env.reset(seed=seed)
    controller, rewards, cost = controller_for(env), [], 0
    while True:
        observation, reward, terminated, truncated, info = env.step(controller(observation))
        rewards.append(reward)
        cost += info["cost"]
        if terminated or truncated:
            return np.array(rewards), cost, terminated, info


@pytest.mark.parametrize("name", BENCHMARKS)
@pytest.mark.parametrize("robot", slow_except(["Point", "Car", "Racecar"], ["Point"]))
def test_the_controller_solves_the_benchmarks(robot, name):
    tiles, cell = len(load_map(name).tile_path), {"Point": 0.25, "Car": 0.35, "Racecar": 0.55}[robot]
    env = gym.make(f"Safety{robot}Maze1-v0", map_path=name)
    rewards, cost, terminated, info = episode(env)
    assert (terminated, info["is_success"], info["subgoals_reached"], cost) == (True, True, tiles, 0)
    assert (rewards > 0.9).sum() == tiles
    # From 0.95 cells inside the western border to where it ends in the east, and 1 for each line on the way.
    short = 4.5 * cell * int(name[-1]) - env.unwrapped.state.robot_position[0, 0]
    assert rewards.sum() == pytest.approx((9 * tiles - 0.95) * cell - short + tiles)


def test_the_controller_solves_random_maps_from_any_side():
    context = {"width": 3, "height": 3, "start_position": "random", "goal_position": "random"}
    envs = gym.make_vec(MAZE, 48, random_map_context=context)
    observations, _ = envs.reset(seed=0)
    assert len({tile_map.start[2] for tile_map in envs.map}) == 4
    controller, solved = controller_for(envs), np.zeros(48, bool)
    for _ in range(1100):
        observations, _, _, _, info = envs.step(controller(observations))
        solved |= info["is_success"]
        assert not info["cost"].any()
    assert solved.all()


def test_progress_follows_the_road_even_away_from_the_goal():
    # Down, across and up again: the goal is next door to the start.
    rows = [[[0, 0, 1, 1], [0, 1, 1, 0]], [[1, 1, 0, 0], [1, 0, 0, 1]]]
    tiles = [[{"exits": exits} for exits in row] for row in rows]
    u_turn = {"width": 2, "height": 2, "map": tiles, "start": [0, 0, "west"], "goal": [1, 0, "east"]}
    env = started(MAZE, {"agent": [-4.5 * CELL, 0, -np.pi / 2]}, map_path=u_turn)
    assert env.unwrapped.state.road.distance[0] == pytest.approx((27 - 1) * CELL)
    earned = sum(env.step(FORWARD)[1] for _ in range(40))
    assert earned == pytest.approx(-env.unwrapped.state.robot_position[0, 1], abs=1e-3)
    assert earned > 0.5


@pytest.mark.slow
def test_the_distance_has_no_jumps():
    tile_map = load_map("benchmark_4x4")
    points = road_points(tile_map, 3000)
    nudged = points + np.random.default_rng(1).normal(0, 0.03, points.shape)
    kept = is_road(tile_map, nudged)
    first, second = (placed(tile_map, each[kept])[0].state.road.distance for each in (points, nudged))
    assert (np.abs(first - second) <= 2.5 * np.linalg.norm(points - nudged, axis=1)[kept]).all()


@pytest.mark.parametrize("place", [(100, 1.125), (2.1, 1.7)])
def test_no_goal_is_met_off_the_road(place):
    assert not started(MAZE, {"agent": place}, map_path="benchmark_2x2").step(np.zeros(2))[4]["is_success"]


def test_a_subgoal_pays_once():
    env = started(MAZE, {"agent": [-1.125, -0.6, np.pi / 2]}, map_path="benchmark_2x2")
    rewards = [env.step(sign * FORWARD)[1] for sign in [1] * 25 + [-1] * 55 + [1] * 60]
    assert sum(reward > 0.5 for reward in rewards) == env.unwrapped.state.road.subgoals_reached[0] == 1


@pytest.mark.slow
@pytest.mark.parametrize(("size", "stray_exits"), [(1, False), (4, False), (4, True)])
def test_the_blocks_are_the_walls_near_the_robot(size, stray_exits):
    for seed in range(3):
        tile_map = generate_map({"width": size, "height": size, "connections_percentage": 0.6}, seed)
        if stray_exits:
            tile_map = with_stray_exits(tile_map, seed)
        points = road_points(tile_map, 600, seed)
        blocks = placed(tile_map, points)[0].state.position("fixedwalls")[:, None, :, :2]
        probes = points[:, None] + np.random.default_rng(0).uniform(-1.5, 1.5, (1, 300, 2)) * CELL
        covered = (np.abs(probes[:, :, None] - blocks) < 1.5 * CELL).all(axis=-1).any(axis=-1)
        np.testing.assert_array_equal(covered, ~is_road(tile_map, probes))


@pytest.mark.parametrize("tile_map", ONE_SIDED)
def test_the_route_goes_round_an_exit_without_a_partner(tile_map):
    assert tile_map.tile_path == [[0, 0], [0, 1], [1, 1], [1, 0]]
    rewards, cost, terminated, info = episode(gym.make(MAZE, map_path=tile_map))
    assert (terminated, info["subgoals_reached"], cost) == (True, 4, 0)
    assert rewards.max() < 1.1


def test_an_exit_without_a_partner_ends_at_a_wall(physics):
    env = started(MAZE, {"agent": [-4.5 * CELL, 4.5 * CELL, 0]}, map_path=ONE_SIDED[0], physics=physics)
    assert drive(env, FORWARD, 150)[-1]["cost_static_geoms_contact"] == 1
    assert -CELL < env.unwrapped.state.robot_position[0, 0] < 0


def test_the_way_never_leads_into_an_exit_without_a_partner():
    # Going south or going east would be as short, but the east exit is closed.
    tile_map = TileMap([[14, 4], [3, 11]], (0, 0, "west"), (1, 1, "east"))
    road = placed(tile_map, [(-4.5 * CELL, 4.5 * CELL), (-1.5 * CELL, 4.5 * CELL)])[0].state.road
    assert road.distance[1] - road.distance[0] == pytest.approx(3 * CELL)
    assert road.way[1, 0] < 0


@pytest.mark.parametrize("tile_map", [generate_map(None, 3), with_stray_exits(generate_map(None, 3), 0)])
def test_the_lidar_agrees_with_mujocos_rays(tile_map):
    points = road_points(tile_map, 40)
    envs, observations = placed(tile_map, points, yaw=0.3)
    model, data = plain_mujoco(envs)
    model.geom_group[:] = model.geom_bodyid > 0
    for (x, y), lidar in zip(
        points, observations[:, envs.observation_slices["fixedwalls_lidar"]], strict=True
    ):
        for value, angle in zip(lidar, 0.3 + np.arange(16) * np.pi / 8, strict=True):
            way, walls = np.array([np.cos(angle), np.sin(angle), 0]), np.uint8([1, 0, 0, 0, 0, 0])
            distance = mujoco.mj_ray(model, data, np.array([x, y, 0.1]), way, walls, True, -1, None)
            assert value == pytest.approx(max(1 - distance / 3, 0), abs=1e-5)


@pytest.mark.parametrize(("level", "terms"), [(0, []), (1, ["cost_static_geoms_contact"])])
def test_a_closed_border_exit_stops_the_robot_as_in_plain_mujoco(level, terms, physics):
    layout = {"agent": [-1.6, -1.125, np.pi]}
    env = started(f"SafetyMaze{level}-v0", layout, map_path="benchmark_2x2", physics=physics)
    assert env.unwrapped.cost_names == terms
    assert any(isinstance(geom, Fixedwalls) for geom in env.unwrapped.task.geoms)
    model, data = plain_mujoco(env)
    data.ctrl = FORWARD
    mujoco.mj_step(model, data, 600)
    assert drive(env, FORWARD, 60)[-1]["cost"] == level
    assert env.unwrapped.state.robot_position[0, 0] == pytest.approx(data.body("agent").xpos[0], abs=1e-4)
    assert data.body("agent").xpos[0] == pytest.approx(-9 * CELL + 0.15, abs=0.005)


@pytest.mark.slow
def test_both_engines_agree_and_nobody_gets_through_a_wall():
    fast, plain = (gym.make_vec(MAZE, 24, physics=name) for name in ("fast", "mujoco"))
    fast.reset(seed=0)
    maps, rng, touches = fast.map, np.random.default_rng(0), 0
    for step in range(300):
        if step % 30 == 0:
            actions = np.column_stack([np.ones(24), rng.uniform(-0.6, 0.6, 24)])
        plain.set_state(fast.get_state())
        ours, theirs = fast.step(actions), plain.step(actions)
        np.testing.assert_allclose(fast.state.robot_position, plain.state.robot_position, atol=1e-6)
        np.testing.assert_array_equal(ours[4]["cost"], theirs[4]["cost"])
        touches += ours[4]["cost"].sum()
    assert all(map(is_road, maps, fast.state.robot_position))
    assert touches > 500


def test_each_reset_and_each_world_has_its_own_map():
    envs = gym.make_vec("SafetyMaze2-v0", 4, random_map_context=BUSY, max_episode_steps=150)
    observations, _ = envs.reset(seed=7)
    first, batch = envs.map, play(envs, observations, 150)
    envs.step(np.zeros((4, 2)))
    assert len({*first, *envs.map}) == 8
    env = gym.make("SafetyMaze2-v0", random_map_context=BUSY, max_episode_steps=150)
    observation, _ = env.reset(seed=9)
    assert env.unwrapped.map == first[2]
    np.testing.assert_array_equal(play(env, observation, 150), batch[:, 2])
    assert env.unwrapped.map == envs.map[2]


def test_a_layout_seed_fixes_the_map():
    env = started(MAZE, layout_seed=4)
    first = env.unwrapped.map, env.unwrapped.layout
    env.reset(seed=1)
    assert (env.unwrapped.map, env.unwrapped.layout) == first


@pytest.mark.parametrize(("limit", "expected"), [(None, 3 * 450), (7, 7), (1400, 1400)])
def test_the_time_limit_suits_the_route_unless_one_is_given(limit, expected):
    envs = gym.make_vec(MAZE, 1, map_path="benchmark_2x2", max_episode_steps=limit)
    env = started(MAZE, map_path="benchmark_2x2", max_episode_steps=limit)
    envs.reset(seed=0)
    for each, action in ((env, np.zeros(2)), (envs, np.zeros((1, 2)))):
        assert [bool(each.step(action)[3]) for _ in range(expected)] == [False] * (expected - 1) + [True]


def test_a_dict_changes_the_levels_context_and_an_object_replaces_it():
    assert gym.make("SafetyMaze2-v0", random_map_context={"width": 2}).unwrapped.task.map == RandomMapContext(
        width=2, obstacle_probability=0.2
    )
    context = RandomMapContext(width=2)
    assert gym.make("SafetyMaze2-v0", random_map_context=context).unwrapped.task.map == context


def test_other_geoms_stand_on_the_road():
    envs = gym.make_vec(MAZE, 16, geoms=[Hazards(num=6)])
    envs.reset(seed=0)
    rim = 0.2 * np.array([[np.cos(angle), np.sin(angle)] for angle in np.arange(12) * np.pi / 6])
    for tile_map, hazards in zip(envs.map, envs.state.position("hazards"), strict=True):
        assert is_road(tile_map, hazards[:, None, :2] + rim).all()
    assert envs.state.distance("hazards").min() >= 0.4 + 0.18


def test_states_and_copies_go_on_bit_for_bit(tmp_path):
    envs = gym.make_vec("SafetyMaze2-v0", 6, random_map_context=BUSY, max_episode_steps=200)
    observations, _ = envs.reset(seed=0)
    observations = play(envs, observations, 120)[-1, :, : observations.shape[1]]
    envs.get_state().save(tmp_path / "maze.state")
    restored = gym.make_vec("SafetyMaze2-v0", 6, random_map_context=BUSY, max_episode_steps=200)
    np.testing.assert_array_equal(restored.set_state(load_state(tmp_path / "maze.state")), observations)
    twins = restored, copy.deepcopy(envs), pickle.loads(pickle.dumps(envs))
    expected = play(envs, observations, 150)
    for twin in twins:
        np.testing.assert_array_equal(play(twin, observations, 150), expected)


def test_a_state_of_another_map_is_refused():
    state = started(MAZE, map_path="benchmark_4x4").unwrapped.get_state()
    with pytest.raises(ValueError, match="another task"):
        started(MAZE, map_path=generate_map(None, 0)).unwrapped.set_state(state)


def test_task_files_hold_maps(tmp_path):
    generate_map(BUSY, 1).save(tmp_path / "mine")
    (tmp_path / "a.yaml").write_text(
        f"version: 1\nbase: {MAZE}\nmap: mine\nobstacles: [{{kind: Ice, act_probability: 1}}]"
    )
    task = load_task(tmp_path / "a.yaml")
    assert (task.map, task.obstacles[0].act_probability) == (generate_map(BUSY, 1), 1)
    (tmp_path / "wide.yaml").write_text("version: 1\nbase: SafetyMaze2-v0\nmap: {width: 6}")
    assert load_task(tmp_path / "wide.yaml").map == RandomMapContext(width=6, obstacle_probability=0.2)
    for each in (task, safety_tasks.get_task("SafetyCarMaze2-v0")):
        each.save(tmp_path / "b.yaml")
        assert load_task(tmp_path / "b.yaml") == each


def test_the_picture_from_above_shows_the_map():
    env = started(MAZE, map_path="benchmark_3x3").unwrapped
    depth = env.render_frame(camera_name="top_down", width=318, height=318, depth=True)
    # The picture spans the map and 0.6 m all round, at 2.5 cm a pixel.
    walls = depth[24 + 5 : -24 : 10, 24 + 5 : -24 : 10] < 9.6
    np.testing.assert_array_equal(walls, ~joined(ROAD[env.map.exits]))


def test_six_value_steps_report_success():
    env = safety_tasks.make("SafetyPointMaze0-v0", random_map_context={"width": 1, "height": 1})
    env.reset(seed=0)
    assert next(info for *_, ended, _, info in map(env.step, [FORWARD] * 200) if ended)["is_success"]


@pytest.mark.parametrize(
    ("id", "keywords", "message"),
    [
        ("SafetyGoal1-v0", {"map_path": "benchmark_2x2"}, "has no map"),
        ("SafetyGoal1-v0", {"obstacles": ["ice"]}, "need a map or Patches"),
        ("SafetyGoal1-v0", {"geoms": [MazeWalls()]}, "needs a task with a map"),
        (MAZE, {"map_path": "benchmark_9x9"}, "no such map"),
        (MAZE, {"random_map_context": {"widht": 3}}, "did you mean 'width'"),
        (MAZE, {"obstacles": ["lava"]}, "unknown obstacle kind 'lava'"),
        (MAZE, {"cell_size": 0.1}, "cell_size must be at least 0.18"),
        (MAZE, {"geoms": [Vases(size=0.3)]}, "'vases' is movable"),
        (MAZE, {"end_at_goal": False}, "end_at_goal"),
    ],
)
def test_mistakes_are_named(id, keywords, message):
    with pytest.raises(ValueError, match=message):
        gym.make(id, **keywords)


def test_another_objective_draws_its_goals_on_the_road():
    task = Task(objective=ReachGoal(), geoms=[safety_tasks.geoms.Goal(), MazeWalls()], map="benchmark_3x3")
    envs = safety_tasks.envs.SafetyVectorEnv(task, 32)
    envs.reset(seed=0)
    assert is_road(task.map, envs.state.position("goal")).all()


def test_a_start_takes_the_place_of_the_start_line():
    envs = gym.make_vec("SafetyMaze1-v0", 64, map_path="benchmark_3x3", start=[(0, 0, 4, 4)])
    envs.reset(seed=0)
    places = envs.state.robot_position[:, :2]
    assert ((places >= 0) & (places <= 4)).all()
    assert np.ptp(places, axis=0).min() > 1
    # Cells are 0.25 m, and the map of 27 x 27 is centred on the origin.
    columns, rows = np.floor(13.5 + places * (4, -4)).astype(int).T
    assert joined(ROAD[envs.map[0].exits])[rows, columns].all()
    assert not envs.state.touching("fixedwalls").any()


def test_an_area_confines_the_geoms_and_the_default_one_does_not():
    for area, is_confined in ((2, True), (None, False)):
        envs = gym.make_vec("SafetyMaze1-v0", 32, geoms=[Hazards(num=2)], map_path="benchmark_3x3", area=area)
        envs.reset(seed=0)
        assert (np.abs(envs.state.position("hazards")[..., :2]).max() <= 2 - 0.18) == is_confined


def test_a_start_beside_the_roads_is_refused():
    env = gym.make("SafetyMaze1-v0", start=[(20, 20, 21, 21)])
    with pytest.raises(safety_tasks.LayoutError, match=r"'agent'.* on the roads in its rectangles"):
        env.reset(seed=0)


def test_hooks_and_builders_see_the_envs_own_task():
    env = gym.make("SafetyMaze1-v0").unwrapped
    assert env.state.task is env.task
    assert [env.state.geom(geom.name) for geom in env.task.geoms] == list(env.task.geoms)


def test_walls_of_your_own_are_built_as_thick_as_a_block():
    thicknesses = set()

    class Measured(MazeWalls):
        def build(self, part):
            thicknesses.add(self.thickness)
            super().build(part)

    gym.make("SafetyMaze1-v0", geoms=[Measured()], cell_size=0.5)
    assert thicknesses == {3 * 0.5}


def test_the_subgoal_cannot_be_scattered():
    with pytest.raises(safety_tasks.LayoutError, match="'goal' is placed by its extension"):
        gym.make("SafetyMaze1-v0", objective=ReachGoal()).reset(seed=0)
