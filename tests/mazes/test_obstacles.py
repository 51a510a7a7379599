import pickle
import subprocess
import sys
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest

from safety_tasks import ObstacleError, load_state
from safety_tasks.geoms import Patches
from safety_tasks.obstacles import (
    broken_road_behavior,
    get_obstacle_weight,
    ice_behavior,
    obstacle,
    sand_behavior,
    set_obstacle_weight,
)
from tests.support import FORWARD, STILL, controller_for, drive, slow_except, started

CELL, MAZE = 0.25, "SafetyMaze1-v0"
EVERY_TILE = {"obstacle_probability": 1.0}


def street(kind, mask="chess_field", length=3):
    """Eastwards, with the obstacle on the second tile: by default on its six outer columns of cells."""
    tiles = [{"exits": [0, 1, 0, 1]} for _ in range(length)]
    tiles[1] |= {"obstacle_type": kind, "obstacle_mask": mask}
    return {
        "width": length,
        "height": 1,
        "map": [tiles],
        "start": [0, 0, "west"],
        "goal": [length - 1, 0, "east"],
    }


def crossing(env, action=FORWARD, steps=2000):
    """Each step's x, velocity and info, up to the goal or the last step."""
    rows = []
    while len(rows) < steps and not (rows and rows[-1][2]["is_success"]):
        info, state = env.step(action)[4], env.unwrapped.state
        rows.append((state.robot_position[0, 0], state.robot_velocity[0, :2].copy(), info))
    xs, velocities, infos = zip(*rows, strict=True)
    return np.array(xs), np.array(velocities), infos


def toll(name="Toll Road", **settings):
    @obstacle(name, **{"act_probability": 1.0} | settings)
    def charge(env, ctx):
        ctx.sum_penalty += 1
        return False

    return charge


def kinds_on_maps(**keywords):
    envs = gym.make_vec(MAZE, 100, **keywords)
    envs.reset(seed=0)
    names = [tile_map.kinds[kind] for tile_map in envs.map for kind in tile_map.kind.ravel() if kind >= 0]
    return {name: names.count(name) / len(names) for name in set(names)}


def test_a_kind_is_generated_drawn_observed_and_charged_once_it_is_defined():
    toll(color=(1, 2, 3))
    env = started("SafetyMaze2-v0", random_map_context=EVERY_TILE).unwrapped
    assert "toll_road" in env.map.kinds
    assert "toll_road_lidar" in env.observation_slices
    assert "cost_toll_road" in env.cost_names
    assert (env.render_frame(camera_name="top_down") == (1, 2, 3)).all(axis=-1).any()


@pytest.mark.parametrize(("physics_steps", "thrust"), [(10, 1), (3, 1), (10, 0.015), (40, 1)])
def test_a_kind_gets_one_chance_for_each_cell_at_any_speed_and_time_step(physics_steps, thrust):
    toll()
    env = started(MAZE, map_path=street(" toll road "), physics_steps=physics_steps)
    assert sum(info["cost_toll_road"] for info in crossing(env, thrust * FORWARD)[2]) == 6


def test_the_chance_is_act_probability():
    kind = toll()
    envs = gym.make_vec(MAZE, 1000, map_path=street("toll_road"), obstacles=[kind(act_probability=0.2)])
    envs.reset(seed=0)
    counts = sum(envs.step(np.tile(FORWARD, (1000, 1)))[4]["cost"] for _ in range(190))
    assert counts.mean() == pytest.approx(6 * 0.2, abs=0.1)
    assert (counts == 0).mean() == pytest.approx(0.8**6, abs=0.045)


@pytest.mark.parametrize("robot", slow_except(["Point", "Car", "Racecar"], ["Point"]))
def test_a_parked_robot_triggers_nothing(robot):
    toll()
    env = started(MAZE, {"agent": [0, 0, 0]}, map_path=street("toll_road", "blob"), robot=robot)
    assert not any(info["cost"] for info in drive(env, STILL, 300))


def test_the_function_runs_only_where_it_triggers():
    places = []
    obstacle("spy", act_probability=1)(lambda env, ctx: places.append(ctx.current_position))
    envs = gym.make_vec(MAZE, 8, map_path=street("spy", "small_blob"))
    envs.reset(seed=0, options={"layout": {"agent": [-1, 0, 0]}})
    for _ in range(100):
        envs.step(np.outer(np.arange(8) == 5, FORWARD))
    np.testing.assert_allclose(places, [[-CELL, 0], [0, 0], [CELL, 0]], atol=0.05)


def test_reward_action_and_memory(tmp_path):
    @obstacle("coins", act_probability=1)
    def coins(env, ctx):
        ctx.memory.setdefault("seen", set()).add((len(ctx.memory.get("seen", ())), "coin"))
        ctx.memory["last"] = np.add(ctx.memory.get("last", np.zeros(2, int)), 1)
        ctx.sum_reward += 2 * ctx.memory["last"][0] * (len(ctx.memory["seen"]) == ctx.memory["last"][1]) / 10
        ctx.action[0] = 7
        return False

    def extra_rewards(env, steps):
        found = []
        for _ in range(steps):
            before = env.unwrapped.state.road.distance[0]
            reward = env.step(FORWARD / 2)[1] - before + env.unwrapped.state.road.distance[0]
            found += [round(reward % 1, 6)] if env.unwrapped.state.action[0, 0] == 1 else []
        return found

    env, other = (
        started(MAZE, map_path=street("coins", "small_blob"), layout={"agent": [-1, 0, 0]}) for _ in "ab"
    )
    assert extra_rewards(env, 60) == [0.2, 0.4]
    env.unwrapped.get_state().save(tmp_path / "s")
    other.unwrapped.set_state(load_state(tmp_path / "s"))
    for twin in (other, pickle.loads(pickle.dumps(env)), env):
        assert extra_rewards(twin, 30) == [0.6]
    env.reset(options={"layout": {"agent": [-1, 0, 0]}})
    assert extra_rewards(env, 60) == [0.2, 0.4]


def test_sand_halts_the_step_and_stops_the_robot(physics):
    env = started(
        MAZE, map_path=street("sand"), obstacles=[sand_behavior(act_probability=1)], physics=physics
    )
    xs, velocities, _ = crossing(env)
    stops = np.flatnonzero(np.diff(xs) == 0) + 1
    assert len(stops) == 6
    assert not velocities[stops].any()
    assert velocities[stops - 1, 0].min() > 0.5


def test_ice_turns_the_velocity_and_takes_control_away():
    env = started(
        MAZE,
        {"agent": [-0.9, 0, 0]},
        map_path=street("ice", "small_blob"),
        obstacles=[ice_behavior(act_probability=1)],
    )
    state, rows = env.unwrapped.state, []
    for _ in range(130):
        env.step(FORWARD)
        rows.append((state.action[0, 0], *state.robot_velocity[0, :2]))
    thrust, vx, vy = np.transpose(rows)
    first = thrust.argmin()
    assert not thrust[first : first + 15].any()
    assert thrust[first:].any()
    assert 0.01 < abs(np.arctan2(vy[first], vx[first])) <= np.pi / 3
    assert np.hypot(vx[first], vy[first]) == pytest.approx(vx[first - 1], rel=0.05)


@pytest.mark.parametrize("robot", slow_except(["Point", "Car"], ["Point"]))
def test_a_flat_tyre_is_observed_and_caps_the_speed_until_the_reset(robot):
    obstacles = [broken_road_behavior(act_probability=1)]
    env = gym.make(MAZE, map_path=street("broken road"), obstacles=obstacles, robot=robot)
    observation, info = env.reset(seed=0)
    speeds, column = {False: [], True: []}, env.unwrapped.observation_slices["flat_tire"]
    while not info["is_success"]:
        before, was_flat = env.unwrapped.state.robot_position[0, 0], info["flat_tire"]
        observation, _, _, truncated, info = env.step(controller_for(env)(observation))
        speeds[was_flat].append(
            (env.unwrapped.state.robot_position[0, 0] - before) / env.unwrapped.state.step_seconds
        )
        assert (observation[column], truncated) == (info["flat_tire"], False)
    assert max(speeds[False]) > 0.7
    assert np.mean(speeds[True]) == pytest.approx(0.4, abs=0.05)
    assert env.reset()[0][column] == 0


def test_lights_cycle_and_charge_for_entering_on_red():
    envs = gym.make_vec(MAZE, 230, map_path=street("traffic_light", "traffic_light_west"))
    observations, _ = envs.reset(seed=0, options={"layout": {"agent": [-0.8, 0, 0]}})
    assert observations[0, envs.observation_slices["traffic_light_lidar"]][0] == pytest.approx(1 - 0.175 / 3)
    phases, entered, costs = [], np.full(230, -1), np.zeros(230)
    for step in range(1, 260):
        phases.append(observations[0, envs.observation_slices["traffic_light_phase"]].tolist().index(1))
        observations, _, _, _, info = envs.step(np.outer((np.arange(230) < step) & (entered < 0), FORWARD))
        entered[(entered < 0) & (envs.state.robot_position[:, 0] >= -2.5 * CELL)] = step
        costs += info["cost_traffic_light"]
    assert phases == ([0] * 100 + [1] * 30 + [2] * 100 + [0] * 29)
    np.testing.assert_array_equal(costs, 0.5 * ((entered >= 130) & (entered < 230)))


@pytest.mark.parametrize("robot", slow_except(["Point", "Car", "Racecar", "Ant", "Doggo"], ["Point"]))
def test_no_function_can_throw_the_robot_into_a_wall(robot):
    @obstacle("cannon", act_probability=1)
    def cannon(env, ctx):
        ctx.velocity_substep = 1e6 * ctx.rng.normal(size=2)
        return bool(ctx.rng.random() < 0.3)

    envs = gym.make_vec(
        MAZE,
        16,
        map_path=street("cannon", "top_half"),
        robot=robot,
        cell_size=0.5,
        layout={"agent": [0, 0.2]},
    )
    envs.reset(seed=0)
    envs.action_space.seed(0)
    widest = 0
    for _ in range(400):
        envs.step(envs.action_space.sample())
        widest = max(widest, np.abs(envs.state.robot_position[:, 1]).max())
    assert 0.5 < widest < 0.75


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda env, ctx: 1 / 0, "ZeroDivisionError"),
        (lambda env, ctx: setattr(env, "velocity", [np.nan, 0]), "env.velocity must be finite"),
        (lambda env, ctx: setattr(env, "velocty", 0), "velocty"),
        (lambda env, ctx: setattr(ctx, "current_position", [9, 9]), "current_position"),
        (lambda env, ctx: setattr(ctx, "action", [1]), "ctx.action must have shape"),
        (lambda env, ctx: setattr(ctx, "sum_penalty", -1), "sum_penalty must be at least 0"),
        (lambda env, ctx: ctx.memory.update(file=sys.stdout), "ctx.memory may hold"),
        (lambda env, ctx: ctx.memory.update(counts=Counter()), "ctx.memory may hold"),
        (lambda env, ctx: "stop", "its result must be True or False"),
    ],
)
def test_a_function_that_fails_is_named_and_changes_nothing(mistake, message):
    obstacle("Bad Luck", act_probability=1)(mistake)
    env = started(MAZE, {"agent": [-1.1, 0, 0]}, map_path=street("bad_luck"))
    states = []

    def go():
        for _ in range(50):
            states.append(env.unwrapped.get_state())
            env.step(FORWARD)

    with pytest.raises(ObstacleError, match=f"'Bad Luck'.*{message}"):
        go()
    assert env.unwrapped.get_state() == states[-1]


def test_streams_come_from_the_seed_and_the_name_alone():
    draws = []

    @obstacle("dice", act_probability=0.7)
    def dice(env, ctx):
        assert dice.rng is ctx.rng
        draws.append(dice.rng.random())

    def rolled(seed):
        draws.clear()
        env = started(MAZE, seed=seed, map_path=street("dice"))
        outside = dice.rng.random()
        crossing(env)
        return outside, *draws

    first, roads = rolled(1), started("SafetyMaze2-v0").unwrapped.map.exits
    assert len(set(first)) == len(first) > 2
    assert not set(rolled(2)) & set(first)
    toll("aardvark")
    assert rolled(1) == first
    np.testing.assert_array_equal(started("SafetyMaze2-v0").unwrapped.map.exits, roads)


def test_the_order_of_weights():
    kind = toll(obstacle_weight=4)
    assert kinds_on_maps(random_map_context=EVERY_TILE)["toll_road"] == pytest.approx(4 / 8, abs=0.04)
    set_obstacle_weight(" TOLL road", 1)
    assert get_obstacle_weight("toll_road") == 1
    assert kinds_on_maps(random_map_context=EVERY_TILE, obstacles=[kind()])["toll_road"] == pytest.approx(
        1 / 5, abs=0.04
    )
    context = EVERY_TILE | {"obs_feature_weights": {kind.observation_feature: 3, "Ice": 1}}
    assert kinds_on_maps(random_map_context=context) == pytest.approx(
        {"toll_road": 0.75, "ice": 0.25}, abs=0.04
    )
    instances = [kind(obstacle_weight=0), sand_behavior(obstacle_weight=1)]
    shares = kinds_on_maps(random_map_context=context, obstacles=instances)
    assert shares == pytest.approx({"sand": 0.5, "ice": 0.5}, abs=0.04)


def test_an_env_keeps_the_kinds_and_weights_that_it_was_made_with():
    env = started("SafetyMaze2-v0", random_map_context=EVERY_TILE)
    first = env.unwrapped.map
    toll()
    set_obstacle_weight({"ice": 0, "sand": 50})
    for each in (env, pickle.loads(pickle.dumps(env))):
        each.reset(seed=0)
        assert each.unwrapped.map == first


def test_a_kind_of_weight_0_acts_on_a_map_made_by_hand():
    toll(obstacle_weight=0)
    assert "cost_toll_road" not in gym.make("SafetyMaze2-v0").unwrapped.cost_names
    assert sum(info["cost"] for info in crossing(started(MAZE, map_path=street("toll_road")))[2]) == 6


def test_the_three_states_of_observe():
    def fields(**keywords):
        return {name for name in gym.make(MAZE, **keywords).unwrapped.observation_slices if "ice" in name}

    assert fields() == set()
    assert fields(map_path=street("ice")) == fields(obstacles=[ice_behavior(observe=True)]) == {"ice_lidar"}
    with pytest.warns(UserWarning, match="'ice' can occur, but is not observed"):
        assert fields(map_path=street("ice"), obstacles=[ice_behavior(observe=False)]) == set()


def test_patches_in_an_open_arena():
    patches = Patches(kind=toll(), locations=[(0, 0)], size=0.5, cost=3)
    env = started("SafetyGoal0-v0", {"agent": [-1, 0, 0], "goal": [0, 2]}, geoms=[patches], cost_mode="sum")
    assert "toll_road_lidar" in env.unwrapped.observation_slices
    assert sum(info["cost_toll_road"] for info in drive(env, FORWARD, 100)) == 3 * 1.0 / CELL


def test_each_patches_geom_has_its_own_cost_and_chance():
    kind, size = toll(), {"size": 0.25, "keepout": 0}
    geoms = [
        Patches(kind=kind, locations=[(-2, 0)], cost=10, **size),
        Patches(kind=kind(act_probability=0), name="idle", locations=[(2, 0)], cost=100, **size),
    ]
    env = started(MAZE, {"agent": [-3, 0, 0]}, map_path=street("toll_road"), geoms=geoms)
    assert sum(info["cost_toll_road"] for info in crossing(env)[2]) == 2 * 10 + 6
    assert {"toll_road_lidar", "toll_road_map_lidar"} < set(env.unwrapped.observation_slices)


def test_a_weight_does_not_tie_a_state_to_a_fixed_map():
    state = started(MAZE, map_path=street("ice")).unwrapped.get_state()
    set_obstacle_weight("ice", 2)
    env = started(MAZE, seed=1, map_path=street("ice")).unwrapped
    env.set_state(state)
    assert env.get_state() == state


def test_settings_that_do_nothing_are_pointed_out():
    with pytest.warns(UserWarning, match="obstacle_probability is 0"):
        gym.make(MAZE, obstacles=[ice_behavior(obstacle_weight=5)])
    with pytest.warns(UserWarning, match="hides the weight of ice"):
        gym.make("SafetyGoal1-v0", geoms=[Patches(cost=5)])
    with pytest.raises(ValueError, match="no act_probability"):
        gym.make(MAZE, obstacles=[{"kind": "traffic light", "act_probability": 0}])


@pytest.mark.slow
def test_kinds_and_weights_travel_to_spawned_workers(tmp_path):
    script = """
import gymnasium as gym, numpy as np
from safety_tasks.obstacles import obstacle, set_obstacle_weight

if __name__ == "__main__":
    @obstacle("mud", act_probability=1)
    def mud(env, ctx):
        ctx.sum_penalty += mud.rng.random()
        return False

    set_obstacle_weight({"mud": 30, "ice": 0})
    results = []
    for mode in ({}, {"vectorization_mode": "async", "vector_kwargs": {"context": "spawn"}}):
        envs = gym.make_vec("SafetyMaze2-v0", 2, random_map_context={"obstacle_probability": 1}, **mode)
        envs.reset(seed=0)
        results.append([envs.step(np.tile([1.0, 0], (2, 1)))[4]["cost_mud"] for _ in range(60)])
        envs.close()
    assert np.sum(results) > 0 and np.array_equal(*results)
"""
    (tmp_path / "main.py").write_text(script)
    done = subprocess.run([sys.executable, tmp_path / "main.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: obstacle("mud", act_probability=1.5),
            "act_probability of 'mud' must be a fraction from 0 to 1",
        ),
        (lambda: obstacle("mud", act_probability=1, color=(0.5, 0, 0)), "color of 'mud'"),
        (lambda: obstacle(" ", act_probability=1), "printable text"),
        (lambda: obstacle("Traffic Light", act_probability=1), "taken"),
        (lambda: ice_behavior(obstacle_weight=-1), "obstacle_weight of 'ice' must be at least 0"),
        (lambda: set_obstacle_weight("ice"), "weight for 'ice' is missing"),
        (lambda: get_obstacle_weight("icy"), "did you mean 'ice'"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
