"""The engines for teams, against a plain loop of `mj_step` on a model with all the robots."""

import functools
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from safety_tasks import parallel_env_vec
from safety_tasks._util import Threads
from safety_tasks.geoms import Gremlins, Pillars, Vases
from safety_tasks.physics import Bodies
from safety_tasks.simulation.motion import Motion
from safety_tasks.teams import engine as engine_module
from safety_tasks.teams.engine import TEAM_ENGINES
from tests.physics.reference import Reference, join, take
from tests.physics.test_robot_features import CASES, REFUSED_WITH_VASES
from tests.support import Chaser, Piston, puck_file, slow_except
from tests.teams.reference import AGENTS, WORST_POSITION, assert_conforms, plain_team, rows_of

FAR = {"vases": [[9, 0, 0], [9, 1, 0]], "gremlins": [9, 3, 0], "pillars": [9, 5, 0], "piston": [9, 7, 0]}
# Each world's layout, and the speeds of its robots along x.
WORLDS = {
    "head on": ({"agent": [[0, 0, 0], [3, 3, 0], [0.45, 0.02, 3]]}, [1, 1, -1]),
    "beside a vase and a gremlin": (
        {
            "agent": [[3, 3, 0], [0, 0, 0], [0.4, 0.02, 0.1]],
            "vases": [[0.17, -0.21, 0], [9, 1, 0]],
            "gremlins": [0.15, -0.1, 0],
        },
        [0, 1, -1],
    ),
    "through two vases": (
        {"agent": [[0, 0, 0], [0.82, 0.03, 3], [3, 3, 0]], "vases": [[0.3, 0, 0], [0.52, 0.02, 0]]},
        [1.5, -1, 0],
    ),
    "each its own vase": (
        {"agent": [[3, 3, 0], [0, 0, 0], [0, 2, 0]], "vases": [[0.35, 2.03, 0.2], [0.35, 0.05, 0]]},
        [0, 1.5, 1.5],
    ),
    "between a piston and a pillar": (
        {"agent": [[0, 0, 0], [0.36, 0.01, 0], [3, 3, 0]], "piston": [-0.33, 0, 0], "pillars": [0.75, 0, 0]},
        [0, 1, 0],
    ),
}

every_engine = pytest.mark.parametrize("physics", TEAM_ENGINES)
both_kinds_of_robot = pytest.mark.parametrize("robot", slow_except(["Point", "Car"], ["Point"]))


class Case(NamedTuple):
    plain: Reference
    before: Bodies
    after: Bodies


def started(robot, layouts, **keywords):
    keywords["geoms"] = [Vases(num=2), Gremlins(num=1), Pillars(num=1), Piston(num=1)]
    id = f"Safety{robot}MultiGoal0-v0"
    envs = parallel_env_vec(id, len(layouts), AGENTS, contact_mode="any", **keywords)
    envs.reset(seed=0, options={"layout": [FAR | layout for layout in layouts]})
    return plain_team(envs.simulation.scene, AGENTS), take(envs.simulation.worlds.bodies)


@functools.cache
def collisions(robot):
    """Plain MuJoCo's episodes from `WORLDS`. Each step of each is a world of the case."""
    layouts, speeds = zip(*WORLDS.values(), strict=True)
    plain, bodies = started(robot, layouts)
    bodies.qvel[:, 0] = np.ravel(speeds)
    bodies.ctrl[:] = np.linspace([1, 0.02], [0.7, -0.02], len(bodies.ctrl))
    bodies.wrench[2] = 1e-4
    befores, afters = [], []
    for _ in range(14):
        befores.append(bodies)
        afters.append(plain.step(bodies))
        bodies = take(afters[-1])
        bodies.steps[:] += 1
        Motion(plain.scene).carry(bodies)
    return Case(plain, join(befores), join(afters))


def stepped(physics, scene, bodies, threads=1):
    bodies = take(bodies)
    engine = TEAM_ENGINES[physics](scene, len(bodies.steps), Threads(threads))
    assert not engine.step(bodies, np.ones(len(bodies.steps), bool)).any()
    return bodies


def assert_same_bits(found, expected):
    for name, ours, theirs in zip(Bodies._fields, found, expected, strict=True):
        assert ours.tobytes() == theirs.tobytes(), name


@pytest.fixture
def joint_steps(monkeypatch):
    """Gets, for each round of joint models, the rows of every group."""
    rounds = []
    run_groups = engine_module.run_groups

    def spy(jobs, *arguments):
        rounds.append(sorted(rows for _, groups in jobs for rows in groups.tolist()))
        return run_groups(jobs, *arguments)

    monkeypatch.setattr(engine_module, "run_groups", spy)
    return rounds


@every_engine
@both_kinds_of_robot
def test_a_team_steps_as_in_mujoco(physics, robot):
    plain, before, after = collisions(robot)
    found = stepped(physics, plain.scene, before)
    assert_conforms(physics, plain, before, found, after)
    for name in ("others", "vases", "gremlins", "pillars", "piston"):
        assert after.touched[:, plain.scene.slots[name]].any(), name
    objects = found.qpos[:, plain.scene.parts.qpos[0, 1] :].reshape(len(found.qpos) // AGENTS, AGENTS, -1)
    assert (objects == objects[:, :1]).all()


def test_only_the_robots_that_may_meet_step_together(joint_steps):
    plain, before, _ = collisions("Point")
    joint_steps.clear()
    stepped("fast", plain.scene, take(before, rows_of(5 * len(WORLDS) + np.arange(4))))
    assert joint_steps == [[[0, 2], [4, 5], [6, 7]]]


def test_a_robot_that_is_knocked_into_a_third_meets_it(joint_steps):
    """The first two start deep in each other. Alone, all three would stand still."""
    plain, before = started(
        "Point", [{"agent": [[-0.14, 0, 0], [0, 0, 0], [0.36, 0, np.pi + 0.32]]}], physics_steps=30
    )
    expected = plain.step(before)
    joint_steps.clear()
    found = stepped("fast", plain.scene, before)
    assert joint_steps == [[[0, 1]], [[0, 1, 2]]]
    assert expected.touched[2].any()
    assert_conforms("fast", plain, before, found, expected)


@every_engine
def test_a_world_has_the_same_bits_in_any_batch_and_on_any_threads(physics):
    plain, before, _ = collisions("Point")
    together = stepped(physics, plain.scene, before, threads=3)
    for worlds in ([27], np.arange(69, 0, -3)):
        rows = rows_of(worlds)
        assert_same_bits(stepped(physics, plain.scene, take(before, rows)), take(together, rows))


@every_engine
@both_kinds_of_robot
def test_a_refresh_works_out_sensors_and_contacts_and_moves_nothing(physics, robot):
    plain, before, _ = collisions(robot)
    expected = plain.refresh(before)
    bodies = take(before)
    bodies.sensors[:] = bodies.position[:, 0, :2] = bodies.position[:, plain.scene.slots["others"]] = 7
    bodies.touching[:] = bodies.touched[:] = ~bodies.touching
    TEAM_ENGINES[physics](plain.scene, len(bodies.steps), Threads(1)).refresh_teams(bodies)
    assert_conforms(physics, plain, before, bodies, expected)
    assert_array_equal(bodies.qpos, before.qpos)


@every_engine
def test_a_world_that_diverges_or_is_not_moving_is_left_whole(physics):
    plain, before, _ = collisions("Point")
    before = take(before, rows_of([25, 26, 27, 28]))
    expected = stepped(physics, plain.scene, before)
    broken = take(before)
    broken.qvel[[1, 5], 0] = 1e11  # One robot is alone, and the other beside a second.
    assert plain.diverges(take(broken, rows_of([0])))
    bodies = take(broken)
    engine = TEAM_ENGINES[physics](plain.scene, 12, Threads(1))
    assert engine.step(bodies, np.arange(12) // AGENTS != 2).tolist() == [True] * 6 + [False] * 6
    assert_same_bits(take(bodies, slice(9)), take(broken, slice(9)))
    assert_same_bits(take(bodies, slice(9, 12)), take(expected, slice(9, 12)))
    engine.step(before, np.ones(12, bool))
    assert_same_bits(before, expected)


# The plain model would lose a sensor of the world's body, so those have a test of their own.
FEATURES = [case for case in CASES if case not in REFUSED_WITH_VASES and "of the world" not in case]


@pytest.mark.parametrize(
    "case", slow_except(sorted({*FEATURES[::3], "muscle", "flex", "rangefinder"}), ["muscle"])
)
def test_a_team_of_robots_with_any_feature_steps_as_in_mujoco(case, tmp_path):
    robot = puck_file(tmp_path, **CASES[case])
    envs = parallel_env_vec(
        "SafetyMultiGoal0-v0", 1, 3, robot=robot, geoms=[Vases(num=1)], contact_mode="any"
    )
    layout = {"agent": [[2, 2, 0], [0, 0, 0], [0.2, 0.02, 3]], "vases": [2.22, 2, 0]}
    envs.reset(seed=0, options={"layout": layout})
    bodies = envs.simulation.worlds.bodies
    bodies.qvel[:, 0] = [1, 1, -1]
    plain = plain_team(envs.simulation.scene, AGENTS)
    befores, afters = [], []
    for _ in range(6):
        before = take(bodies)
        envs.step(envs.action_space.high * [[1], [0.8], [0.6]])
        before.ctrl[:] = bodies.ctrl
        befores.append(before)
        afters.append(take(bodies))
    found, expected = join(afters), plain.step(join(befores))
    assert expected.touched[:, plain.scene.slots["others"]].any()
    assert_conforms("fast", plain, join(befores), found, expected)
    assert_allclose(found.act, expected.act, rtol=0, atol=1e-9)


def test_every_robot_keeps_its_sensors_of_the_worlds_body(tmp_path):
    sensors = """<sensor>
      <framepos name="place" objtype="site" objname="agent" reftype="body" refname="world"/>
      <subtreecom name="centre" body="world"/>
    </sensor>"""
    envs = parallel_env_vec("SafetyMultiGoal0-v0", 1, robot=puck_file(tmp_path, end=sensors))
    envs.reset(seed=0, options={"layout": {"agent": [[1, 2], [3, 4]]}})
    state = envs.simulation.state
    assert_allclose(state.sensor("place"), [[1, 2, 0.1], [3, 4, 0.1]])
    assert_array_equal(*state.sensor("centre"))


def ramming(envs, rng):
    """Point and Car drive at the nearest other robot, with noise. The rest are thrown at it."""
    space = envs.agent_action_space
    noise = rng.uniform(space.low, space.high, envs.action_space.shape)
    state = envs.simulation.state
    nearest = state.position("others")[np.arange(len(state)), state.distance("others").argmin(axis=1)]
    x, y, _ = (nearest - state.robot_position).T
    turn = (np.arctan2(y, x) - state.robot_yaw + np.pi) % (2 * np.pi) - np.pi
    if envs.task.robot == "Point":
        return np.column_stack([np.cos(turn), 2 * turn]).reshape(noise.shape) + 0.1 * noise
    if envs.task.robot == "Car":
        turn = (turn + 1.5 * np.pi) % (2 * np.pi) - np.pi  # Its front is along -y.
        return 0.02 * np.column_stack([1 + turn, 1 - turn]).reshape(noise.shape) + 0.005 * noise
    thrown = rng.random(len(state)) < 0.3
    towards = np.column_stack([x, y]) / np.hypot(x, y)[:, None]
    envs.simulation.worlds.bodies.qvel[thrown, :2] = 1.5 * towards[thrown]
    return noise


CROWDS = {
    "Point": ("Point", 5, 16, 250, {"geoms": [Vases(num=4), Gremlins(num=1), Pillars(num=1)]}),
    "Point with long steps": (
        "Point",
        4,
        8,
        60,
        {"geoms": [Vases(num=4), Pillars(num=1)], "physics_steps": 60},
    ),
    "Point with a chaser": ("Point", 3, 8, 150, {"geoms": [Vases(num=2), Chaser(num=2)]}),
    "Car": ("Car", 4, 6, 100, {"geoms": [Vases(num=3), Piston(num=1)]}),
    "Racecar": ("Racecar", 3, 4, 40, {"robot_keepout": 0.2, "area": 0.8}),
    "Ant": ("Ant", 3, 4, 40, {"robot_keepout": 0.2, "area": 0.8}),
    "Doggo": ("Doggo", 3, 4, 40, {"robot_keepout": 0.2, "area": 0.8}),
}


def is_a_matter_of_rounding(plain, before, touching):
    """Whether MuJoCo itself ends a step with these contacts, from a start that differs in its last bits.

    Two Points that rub through a long step can magnify those bits to a tenth of a millimetre.
    """
    rng = np.random.default_rng(0)
    for _ in range(20):
        nudged = take(before)
        nudged.qpos[:, :3] += np.spacing(nudged.qpos[:, :3]) * rng.integers(-1, 2, (len(touching), 3))
        if (plain.step(nudged).touching == touching).all():
            return True
    return False


@pytest.mark.slow
@pytest.mark.parametrize("crowd", CROWDS)
def test_no_contact_is_missed_in_a_crowd(crowd):
    """The fast engine's step against the other's in every world, and against the plain loop in one."""
    robot, agents, worlds, steps, keywords = CROWDS[crowd]
    keywords = {"area": 1.6, "contact_mode": "any"} | keywords
    envs = parallel_env_vec(f"Safety{robot}MultiGoal0-v0", worlds, agents, **keywords)
    envs.reset(seed=0)
    scene = envs.simulation.scene
    plain = plain_team(scene, agents)
    whole = TEAM_ENGINES["mujoco"](scene, worlds * agents, Threads(2))
    fast_step = envs.simulation.engine.step
    samples, undecided = [], []

    def step_both(bodies, moving):
        before, expected = take(bodies), take(bodies)
        diverged = fast_step(bodies, moving)
        assert_array_equal(whole.step(expected, moving), diverged)
        assert_array_equal(bodies.touched, expected.touched)
        differing = np.unique(np.flatnonzero((bodies.touching != expected.touching).any(axis=1)) // agents)
        for world in differing:
            own = rows_of([world], agents)
            undecided.append(world)
            assert is_a_matter_of_rounding(plain, take(before, own), bodies.touching[own])
        assert_allclose(bodies.position, expected.position, rtol=0, atol=WORST_POSITION)
        contacts = bodies.touched[:, scene.slots["others"]].sum(axis=1) * moving
        rows = rows_of([np.argmax(moving + contacts) // agents], agents)
        samples.append((take(before, rows), take(bodies, rows)))
        return diverged

    envs.simulation.engine.step = step_both
    rng = np.random.default_rng(0)
    for _ in range(steps):
        envs.step(ramming(envs, rng))
    before, found = map(join, zip(*samples, strict=True))
    assert found.touched[:, scene.slots["others"]].sum() > 10
    assert len(undecided) <= 1
    assert_conforms("fast", plain, before, found, plain.step(before))
