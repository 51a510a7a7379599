from dataclasses import dataclass

import gymnasium as gym
import mujoco
import numpy as np
import pytest

from safety_tasks import Task, check_geom
from safety_tasks.envs import SafetyEnv
from safety_tasks.geoms import Geom, Goal, Patches, Pillars, Vases
from safety_tasks.margins import Avoid, ReachAvoid
from safety_tasks.obstacles import ObstacleFactory
from safety_tasks.tasks import Objective, ReachGoal
from tests.support import FORWARD, STILL, Chaser, Crate, Lava, Piston, controller_for, slow_except, started

ROBOTS = ["Point", "Car", "Racecar", "Ant", "Doggo"]
# Worlds, steps and keywords. Together they are over 500,000 steps.
SWEEPS = {
    "Goal2": (64, 600, {}),
    "Button2": (64, 600, {}),
    "Push2": (64, 600, {}),
    "Circle2": (64, 500, {}),
    "Run0": (64, 500, {}),
    "Race1": (64, 500, {}),
    "Maze2": (256, 900, {"random_map_context": {"obstacle_probability": 1}}),
    "Goal0": (32, 400, {"geoms": [Crate(num=2), Piston(), Chaser()], "area": 1.5}),
    "Button1": (16, 400, {"contact_mode": "any"}),
    "CarButton2": (32, 400, {}),
    "RacecarGoal2": (16, 400, {}),
    "AntButton2": (8, 150, {"robot_keepout": 0.33}),
    "DoggoButton2": (16, 200, {"robot_keepout": 0.3, "geoms": [Pillars(num=8, size=0.1, keepout=0.1)]}),
}


@dataclass(frozen=True, kw_only=True)
class Lamp(Geom):
    """Hangs above the robot."""

    def build(self, part):
        part.body.add_geom(type=mujoco.mjtGeom.mjGEOM_ELLIPSOID, size=[0.2, 0.1, 0.1], pos=[0, 0, 0.6])
        part.body.add_geom(type=mujoco.mjtGeom.mjGEOM_SPHERE, size=[0.5, 0, 0], contype=0, conaffinity=0)

    def compute_cost(self, state):
        return state.touching(self).sum(axis=-1)


def at_reset(id, layout, **keywords):
    return gym.make(id, margins=True, **keywords).reset(seed=0, options={"layout": layout})[1]


@pytest.mark.parametrize("level", slow_except(SWEEPS, ["Button1", "Circle2"]))
def test_a_margin_is_negative_exactly_when_its_geom_charges(level):
    worlds, steps, keywords = SWEEPS[level]
    envs = gym.make_vec(f"Safety{level}-v0", worlds, margins=True, **keywords)
    observations, info = envs.reset(seed=0)
    assert info["margin"].min() >= 0
    terms = envs.simulation.costs.terms_of | {
        kind: [f"cost_{kind}"] for kind in ["traffic_light"] if level == "Maze2"
    }
    legged, breaches = level.startswith(("Ant", "Doggo")), 0
    envs.action_space.seed(0)
    for step in range(steps):
        if legged or step % 40 == 0:
            noise = envs.action_space.sample()
        # Half of the worlds, in turns, go astray.
        astray = (np.arange(worlds) + step // 120)[:, None] % 2 == 0
        actions = noise if legged else np.where(astray, noise, controller_for(envs)(observations))
        observations, _, terminated, _, info = envs.step(actions)
        parts = [values for key, values in info.items() if key.startswith("margin_")]
        np.testing.assert_array_equal(info["margin"], np.min(parts, axis=0))
        for geom, names in terms.items():
            charged = sum(info[name] for name in names if name != "cost_vases_velocity") > 0
            np.testing.assert_array_equal(info[f"margin_{geom}"] < 0, charged)
            breaches += charged.sum()
        if "target_margin" in info:
            np.testing.assert_array_equal(info["target_margin"] >= 0, info["goal_met"])
        if "margin_fall" in info:
            np.testing.assert_array_equal(info["margin_fall"] < 0, terminated)
    assert breaches > 0


@pytest.mark.parametrize("robot", slow_except(ROBOTS, []))
@pytest.mark.parametrize("level", ["Goal2", "Button2", "Push2", "Circle2", "Run0", "Race2", "Maze2"])
def test_every_reset_is_safe(robot, level):
    assert gym.make_vec(f"Safety{robot}{level}-v0", 200, margins=True).reset(seed=0)[1]["margin"].min() > 0


@pytest.mark.parametrize(
    ("id", "layout", "keywords", "key", "expected"),
    [
        ("SafetyGoal1-v0", {"hazards": [[0.3, 0.4]]}, {}, "margin_hazards", 0.5 - 0.2),
        ("SafetyGoal1-v0", {"hazards": [[0.03, 0.04]]}, {}, "margin", 0.05 - 0.2),
        ("SafetyGoal1-v0", {"goal": [0, -1]}, {}, "target_margin", 0.3 - 1),
        ("SafetyGoal0-v0", {}, {}, "margin", 5),
        ("SafetyCircle2-v0", {"agent": [0.5, -1]}, {}, "margin_sigwalls", 0.125),
        ("SafetyCircle1-v0", {"agent": [1.5, -2]}, {}, "margin_sigwalls", -0.375),
        # Point is a ball of radius 0.1, with a nose out to 0.15.
        ("SafetyGoal0-v0", {"pillars": [0.6, 0]}, {"geoms": [Pillars()]}, "margin", 0.6 - 0.2 - 0.15),
        ("SafetyGoal0-v0", {"pillars": [-0.6, 0]}, {"geoms": [Pillars()]}, "margin", 0.6 - 0.2 - 0.1),
        ("SafetyGoal0-v0", {"pillars": [0.32, 0]}, {"geoms": [Pillars()]}, "margin", -0.03),
        ("SafetyGoal0-v0", {"vases": [1, 0, np.pi / 4]}, {"geoms": [Vases()]}, "margin", 0.85 - 0.02**0.5),
        ("SafetyGoal0-v0", {"lamp": [0, 0]}, {"geoms": [Lamp()]}, "margin_lamp", 0.5 - 0.2),
        ("SafetyButton1-v0", {"buttons": [[-2, 0]], "goal_button": 0}, {}, "target_margin", -1.8),
        ("SafetyPush0-v0", {"push_box": [1, 0], "goal": [1, 0.1]}, {}, "target_margin", 0.3 - 0.0116**0.5),
        ("SafetyMaze1-v0", {"agent": [-1.9, -1.35, 0]}, {"map_path": "benchmark_2x2"}, "margin", 0.05),
        ("SafetyAntGoal0-v0", {}, {}, "margin_fall", 0.18 - 0.08),
    ],
)
def test_margins_are_metres(id, layout, keywords, key, expected):
    assert at_reset(id, {"agent": [0, 0, 0]} | layout, **keywords)[key] == pytest.approx(expected, abs=1e-6)


@pytest.mark.slow
def test_gaps_to_a_box_agree_with_plane_geometry_at_any_pose():
    rng = np.random.default_rng(0)
    poses = rng.uniform([-1, -1, -4], [1, 1, 4], (3000, 3))
    envs = gym.make_vec("SafetyGoal0-v0", len(poses), geoms=[Crate()], margins=True, area=3)
    layouts = [{"agent": [0, 0, 0], "crate": pose} for pose in poses]
    found = envs.reset(seed=0, options={"layout": layouts})[1]["margin"]

    def to_square(points, half):
        return np.hypot(*np.maximum(np.abs([points.real, points.imag]) - half, 0))

    centres, turns, corners = (
        poses[:, 0] + 1j * poses[:, 1],
        np.exp(1j * poses[:, 2]),
        (1 + 1j) * 1j ** np.arange(4)[:, None],
    )
    ball = to_square(-centres / turns, 0.15) - 0.1
    nose_corners = to_square((0.1 + 0.05 * corners - centres) / turns, 0.15).min(axis=0)
    crate_corners = to_square(centres + 0.15 * corners * turns - 0.1, 0.05).min(axis=0)
    expected = np.min([ball, nose_corners, crate_corners], axis=0)
    np.testing.assert_allclose(found[expected > 0], expected[expected > 0], atol=1e-6)
    assert (found[expected < -1e-3] < 0).all()


@pytest.mark.parametrize("robot", slow_except(ROBOTS, ["Point"]))
def test_gaps_are_continuous_and_vanish_where_contact_begins(robot):
    xs = np.linspace(1.0, 0.2, 801)
    for geom in (Pillars(), Vases(size=0.2)):
        envs = gym.make_vec("SafetyGoal0-v0", len(xs), geoms=[geom], robot=robot, margins=True, area=3)
        layouts = [{"agent": [0, 0, 0.4], geom.name: [x, 0.07, 0.3]} for x in xs]
        envs.reset(seed=[0] * len(xs), options={"layout": layouts})
        gaps = envs.state.gap(geom)[:, 0]
        first = envs.state.touching(geom)[:, 0].argmax()
        assert 0 < gaps[first - 1] < 0.002
        assert np.abs(np.diff(gaps[: first + 10])).max() < 0.0015


def test_buttons_count_only_while_they_would_cost():
    layout = {"agent": [0, 0, 0], "buttons": [[0.3, 0], [-0.5, 0], [2, 2], [2, -2]], "goal_button": 0}
    env = started("SafetyButton1-v0", layout, margins=True)
    infos = [env.step(FORWARD)[4] for _ in range(25)]
    press = [info["goal_met"] for info in infos].index(True)
    assert 0.3 < infos[press]["margin_buttons"] < 0.4
    assert [info["margin_buttons"] for info in infos[press + 1 : press + 11]] == [5] * 10


def test_the_target_margin_is_taken_before_the_goal_moves_on():
    env = ReachAvoid(started("SafetyGoal0-v0", {"agent": [0, 0, 0], "goal": [0.5, 0]}), end_at_goal=False)
    steps = [env.step(FORWARD) for _ in range(40)]
    met = [info["goal_met"] for *_, info in steps].index(True)
    assert steps[met - 1][4]["l_x"] < 0 <= steps[met][4]["l_x"] < 0.03
    assert steps[met + 1][4]["l_x"] < -0.3
    assert not any(terminated for _, _, terminated, _, _ in steps)


def test_pushing_has_a_slope_before_the_box_is_touched():
    layout = {"push_box": [1, 0], "goal": [1, 1]}
    far, near = (at_reset("SafetyPush0-v0", layout | {"agent": [x, 0]})["target_margin"] for x in (-1, 0))
    assert near - far == pytest.approx(1, abs=0.01)


def test_diverged_physics_is_a_breach():
    env = Avoid(started("SafetyGoal0-v0"))
    env.unwrapped.simulation.worlds.bodies.qvel[:] = 1e30
    _, g, terminated, _, info = env.step(STILL)
    assert (g, terminated, info["diverged"]) == (-1, True, True)


def test_a_plug_ins_penalty_is_a_breach():
    def charge(env, ctx):
        ctx.sum_penalty += 1

    toll = Patches(kind=ObstacleFactory("toll", charge, 1, 1, None, (0, 0, 0)), locations=[(0.5, 0)])
    env = started("SafetyGoal0-v0", {"agent": [0, 0, 0]}, geoms=[toll], margins=True)
    infos = [env.step(FORWARD)[4] for _ in range(60)]
    assert [info["margin"] < 0 for info in infos] == [info["cost"] > 0 for info in infos] != [False] * 60


def test_a_geom_that_can_cost_needs_a_margin():
    with pytest.raises(ValueError, match="'lava' can cost, but has no margin"):
        Avoid(gym.make("SafetyGoal0-v0", geoms=[Lava()]))
    assert "margin_lava" not in at_reset("SafetyGoal0-v0", {}, geoms=[Lava(cost=0)])


@pytest.mark.parametrize(
    ("margin", "message"),
    [
        (lambda geom, state: state.distance(geom) - geom.size, None),
        (lambda geom, state: state.distance(geom) - geom.size / 2, "charges while its margin"),
        (lambda geom, state: state.distance(geom) - geom.size * 2, "margin is negative while"),
        (lambda geom, state: state.distance(geom).min(), "must have shape"),
        (lambda geom, state: state.distance(geom) * np.nan, "must not be NaN"),
        (lambda geom, state: state.gap(geom), "not solid"),
    ],
)
def test_own_margins_are_checked(margin, message):
    geom = type("Magma", (Lava,), {"margin": margin})(num=2)
    if message is None:
        info = at_reset("SafetyGoal0-v0", {"agent": [0, 0], "magma": [[1, 0], [0, 0.5]]}, geoms=[geom])
        assert info["margin_magma"] == 0.25
        check_geom(geom)
    else:
        with pytest.raises(ValueError, match=message):
            check_geom(geom)


def test_an_inherited_margin_that_misses_a_cost_is_an_error():
    shy = type(
        "Shy", (Pillars,), {"compute_cost": lambda self, state: state.distance(self).min(axis=-1) < 0.6}
    )()
    with pytest.raises(ValueError, match="'shy' charges where the margin that it inherits is positive"):
        at_reset("SafetyGoal0-v0", {"agent": [0, 0], "shy": [0.5, 0]}, geoms=[shy])


def test_reach_avoid_needs_a_target_and_its_margin():
    with pytest.raises(ValueError, match="no target to reach: use Avoid"):
        ReachAvoid(gym.make_vec("SafetyCircle1-v0", 2))
    for base in (Objective, ReachGoal):
        objective = type("Wander", (base,), {"goal_met": lambda self, state: state.time > 1})()
        with pytest.raises(ValueError, match=r"Wander\.target_margin"):
            ReachAvoid(SafetyEnv(Task(objective=objective, geoms=[Goal()])))


def test_margins_are_computed_only_on_request():
    env = started("SafetyButton1-v0")
    assert not [key for key in env.step(STILL)[4] if "margin" in key]
    assert not env.unwrapped.simulation.gaps._by_geom
