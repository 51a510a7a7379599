"""Obstacles written in the idioms of PGTG's plug-ins."""

import operator
import pickle

import gymnasium as gym
import numpy as np
import pytest

from safety_tasks import ObstacleError, load_task
from safety_tasks.geoms import Patches
from safety_tasks.maps import generate_map
from safety_tasks.mazes import kinds_in_play
from safety_tasks.mazes.unrounded import unrounded
from safety_tasks.obstacles import get_obstacle_weight, ice_behavior, pgtg_obstacle, set_obstacle_weight
from tests.support import FORWARD, drive, started

EVERY_TILE = {"obstacle_probability": 1.0, "width": 8, "height": 8}
ICE_ONLY = {"ice": 1.0, "sand": 0.0, "broken_road": 0.0}


def before_a_patch(kind):
    """Heading a hair south of east, where rounding the velocity down would give a kick."""
    patch = Patches(kind=kind, size=0.4, locations=[(1, 0)])
    return started("SafetyGoal0-v0", {"agent": [0, 0, -0.02], "goal": [-1, -1]}, geoms=[patch])


def velocities(function):
    env = before_a_patch(pgtg_obstacle("bog", act_probability=1.0)(function))
    found = []
    for _ in range(80):
        env.step(FORWARD)
        found.append(env.unwrapped.state.robot_velocity[0, :2].copy())
    return np.array(found)


def scaled_by(factor):
    def scale(env, ctx):
        env.velocity = factor * np.array(env.velocity)

    return velocities(scale)


def halve_each_in_place(velocity):
    velocity[0] //= 2
    velocity[1] //= 2
    return velocity


DIVISIONS = [
    (lambda v: v // 2, 1 / 2),
    (lambda v: v // 3, 1 / 3),
    (lambda v: v // 1.6, 1 / 1.6),
    (lambda v: v // np.array([2, 2]), 1 / 2),
    (lambda v: operator.ifloordiv(v, 2), 1 / 2),
    (lambda v: np.floor_divide(v, 2), 1 / 2),
    (lambda v: np.floor_divide(v, 2, out=v), 1 / 2),
    (lambda v: 3 * v // 4, 3 / 4),
    (lambda v: v - v // 4, 3 / 4),
    (lambda v: -v // 2, -1 / 2),
    (lambda v: v.copy() // 2, 1 / 2),
    (lambda v: np.clip(v, -9, 9) // 2, 1 / 2),
    (lambda v: np.sign(v) * (abs(v) // 2), 1 / 2),
    (lambda v: np.array([v[0] // 2, v[1] // 2]), 1 / 2),
    (lambda v: [3 * part // 4 for part in v], 3 / 4),
    (lambda v: [np.floor_divide(part, 2) for part in v], 1 / 2),
    (lambda v: [part // 2 for part in v.tolist()], 1 / 2),
    (halve_each_in_place, 1 / 2),
]


@pytest.mark.parametrize(("divide", "factor"), DIVISIONS)
def test_floor_division_of_a_velocity_does_not_round(divide, factor):
    result = divide(unrounded(np.array([0.9, -0.02])))
    np.testing.assert_allclose(result, [0.9 * factor, -0.02 * factor])


def test_other_arithmetic_on_a_velocity_is_numpys():
    velocity = unrounded(np.array([0.9, -0.02]))
    assert velocity[0] // 0.25 == 3
    assert np.arctan2(velocity[1], velocity[0]) // (np.pi / 2) == -1
    assert (velocity > 0).tolist() == [True, False]
    assert velocity.astype(int).tolist() == [0, 0]
    assert {velocity[0]: "hashable"}[0.9] == "hashable"
    assert (f"{velocity[0]:.1f}", repr(velocity)) == ("0.9", "array([ 0.9 , -0.02])")


def halve_substep(env, ctx):
    ctx.velocity_substep = ctx.velocity_substep // 2


def halve_velocity(env, ctx):
    env.velocity //= 2


def halve_twice_and_double(env, ctx):
    ctx.velocity_substep = [2 * part for part in ctx.velocity_substep]
    ctx.velocity_substep //= 4


def halve_what_remains(env, ctx):
    ctx.remaining_substeps = [None if move is None else move // 2 for move in ctx.remaining_substeps]


def halve_and_remember(env, ctx):
    ctx.memory.update(velocity=env.velocity, east=env.velocity[0])
    env.velocity = ctx.memory["velocity"] // 2


@pytest.mark.parametrize(
    "halve", [halve_substep, halve_velocity, halve_twice_and_double, halve_what_remains, halve_and_remember]
)
def test_halving_slows_the_robot_along_its_line(halve):
    found = velocities(halve)
    np.testing.assert_array_equal(found, scaled_by(0.5))
    assert np.diff(found[:, 0]).min() < -0.3
    assert np.abs(found[:, 1]).max() < 0.05


def test_rounding_a_plain_copy_down_is_refused_but_whole_numbers_are_not():
    def halve_a_copy(env, ctx):
        env.velocity = np.array(env.velocity) // 2

    def conveyor(env, ctx):
        env.velocity = np.array([0, -1])

    with pytest.raises(ObstacleError, match=r"rounded down to \[0.0, -1.0\].*velocity_substep"):
        velocities(halve_a_copy)
    assert velocities(conveyor)[:, 1].min() < -0.9


def stop_dead(env, ctx):
    env.velocity = np.array([0, 0])
    ctx.remaining_substeps = [None]
    return False


@pytest.mark.parametrize(
    "stop",
    [
        stop_dead,
        lambda env, ctx: setattr(ctx, "remaining_substeps", [None]),
        lambda env, ctx: ctx.remaining_substeps.clear(),
    ],
)
def test_dropping_the_remaining_substeps_halts_the_robot(stop):
    found = velocities(stop)
    np.testing.assert_array_equal(found, velocities(lambda env, ctx: True))
    assert not found[20:].any(axis=1).all()


def test_one_more_substep_doubles_the_speed():
    found = velocities(lambda env, ctx: ctx.remaining_substeps.insert(0, ctx.velocity_substep))
    np.testing.assert_array_equal(found, scaled_by(2))


def test_the_fields_that_are_only_read():
    seen = []

    def look(env, ctx):
        ctx.action[:] = 0
        seen.append((ctx.acceleration.tolist(), ctx.is_success, env.position - ctx.current_position))

    velocities(look)
    np.testing.assert_equal(seen[0], ([1, 0], False, [0, 0]))


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda env, ctx: setattr(ctx, "acceleration", np.zeros(2)), r"ctx\.acceleration.*ctx\.action"),
        (lambda env, ctx: ctx.acceleration.fill(0), r"ctx\.acceleration.*ctx\.action"),
        (lambda env, ctx: ctx.current_position.fill(0), r"ctx\.current_position.*env\.velocity"),
    ],
)
def test_a_write_that_moves_nothing_is_pointed_out(write, message):
    with pytest.warns(UserWarning, match=f"'bog'.*{message}"):
        found = velocities(write)
    np.testing.assert_array_equal(found, velocities(lambda env, ctx: False))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda env, ctx: setattr(ctx, "remaining_substep", [None]), "did you mean 'remaining_substeps'"),
        (lambda env, ctx: setattr(env, "visits", 1), r"'visits'.*ctx\.memory"),
        (lambda env, ctx: setattr(env, "position", [0, 0]), r"env\.position.*env\.velocity"),
        (lambda env, ctx: env.position.fill(0), "read-only"),
        (lambda env, ctx: setattr(ctx, "is_success", True), r"is_success.*ctx\.sum_reward"),
        (lambda env, ctx: env.noise_path, r"noise_path.*ctx\.memory"),
        (lambda env, ctx: setattr(ctx, "remaining_substeps", None), "remaining_substeps must be a list"),
        (lambda env, ctx: ctx.remaining_substeps.append([np.nan, 0]), "remaining_substeps must be finite"),
        (lambda env, ctx: operator.setitem(ctx.params, "depth", 1), "does not support item assignment"),
    ],
)
def test_what_cannot_work_here_says_what_does(mistake, message):
    with pytest.raises(ObstacleError, match=message):
        velocities(mistake)


def test_the_decorator_takes_pgtgs_arguments_in_their_order():
    decorator = pgtg_obstacle("bog", 1 << 40, 2.0, True, (1, 2, 3), "RANDOM_OBSTACLE", act_probability=0.5)
    bog = decorator(stop_dead)
    assert (bog.observation_feature, bog.obstacle_weight, bog.observe, bog.color) == (
        1 << 40,
        2,
        True,
        (1, 2, 3),
    )
    assert generate_map(EVERY_TILE | {"obs_feature_weights": {1 << 40: 1}}, 0).kinds == ("bog",)
    assert pgtg_obstacle("bog", act_probability=1)(stop_dead).observation_feature == 1 << 40


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"observation_feature": ice_behavior.observation_feature}, ValueError, "'ice' has already"),
        ({"category": "WALL"}, ValueError, "category.*RANDOM_OBSTACLE"),
        ({"colour": (1, 2, 3)}, TypeError, "did you mean 'color'"),
        ({"obstacle_wieght": 2}, TypeError, "did you mean 'obstacle_weight'"),
        ({"kind": "deep"}, TypeError, "taken"),
        ({"depth": print}, TypeError, "depth of 'bog' must be a number"),
    ],
)
def test_the_decorator_names_a_bad_argument(keywords, error, message):
    with pytest.raises(error, match=message):
        pgtg_obstacle("bog", act_probability=1, **keywords)


def test_extra_keywords_are_defaults_that_an_instance_overrides(tmp_path):
    @pgtg_obstacle("toll", act_probability=1, fee=2, tax=0.5)
    def toll(env, ctx):
        ctx.sum_penalty += ctx.params["fee"] + ctx.params["tax"]

    def charges(env):
        return {info["cost_toll"] for info in drive(env, FORWARD, 80)} - {0}

    usual, dear = before_a_patch(toll), before_a_patch(toll(fee=7))
    dear.unwrapped.task.save(tmp_path / "task.yaml")
    assert load_task(tmp_path / "task.yaml").geom("toll").kind == toll(fee=7) != toll()
    assert charges(pickle.loads(pickle.dumps(dear))) == charges(dear) == {7.5}
    assert charges(usual) == {2.5}
    with pytest.raises(ValueError, match="task"):
        usual.unwrapped.set_state(dear.unwrapped.get_state())
    with pytest.raises(TypeError, match="did you mean 'fee'"):
        toll(fees=1)


def test_act_penalty_is_kept_and_said_not_to_be_charged():
    with pytest.warns(UserWarning, match="act_penalty of 'ice'.*not charged"):
        assert ice_behavior(act_penalty=3).params == {"act_penalty": 3}


def kinds_on_a_map():
    return set(started("SafetyMaze0-v0", random_map_context=EVERY_TILE).unwrapped.map.kinds)


def test_a_stage_of_one_kind_has_no_traffic_lights_until_it_ends():
    set_obstacle_weight(ICE_ONLY)
    set_obstacle_weight("ice", 2)
    assert kinds_on_a_map() == set(generate_map(EVERY_TILE, 0).kinds) == {"ice"}
    assert get_obstacle_weight("traffic_light") == 0
    set_obstacle_weight({"ice": 0, "sand": 1, "broken road": 0})
    assert kinds_on_a_map() == {"sand"}
    set_obstacle_weight({"ice": 1, "sand": 1, "broken road": 1})
    assert kinds_on_a_map() == {"ice", "sand", "broken_road", "traffic_light"}


def test_such_a_stage_takes_the_states_and_policies_of_one_with_lights():
    set_obstacle_weight(ICE_ONLY | {"traffic_light": 1})
    with_lights = started("SafetyMaze2-v0").unwrapped
    set_obstacle_weight(ICE_ONLY)
    without = pickle.loads(pickle.dumps(gym.make("SafetyMaze2-v0").unwrapped))
    assert without.observation_space == with_lights.observation_space
    without.set_state(with_lights.get_state())
    assert "traffic_light" in without.map.kinds
    without.reset(seed=0)
    assert set(without.map.kinds) == {"ice"}


@pytest.mark.parametrize("weights", [{"sand": 0, "broken_road": 0}, ICE_ONLY | {"traffic_light": 1}])
def test_other_weights_keep_the_traffic_lights(weights):
    set_obstacle_weight(weights)
    assert kinds_on_a_map() == {"ice", "traffic_light"}


def test_a_mixture_that_forgets_the_traffic_lights_is_pointed_out():
    with pytest.warns(UserWarning, match="leave traffic lights"):
        set_obstacle_weight(ICE_ONLY | {"sand": 1})
    assert kinds_on_a_map() == {"ice", "sand", "traffic_light"}


def test_the_kinds_in_play_are_worked_out_once_for_an_env(monkeypatch):
    tasks = []
    find = kinds_in_play._find_kinds
    monkeypatch.setattr(kinds_in_play, "_find_kinds", lambda task: tasks.append(task) or find(task))
    gym.make("SafetyMaze2-v0")
    assert len(tasks) == 1
