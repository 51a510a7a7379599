"""Agreement with Safety-Gymnasium 1.0.0, at the tolerances that today's MuJoCo can reach."""

import json

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.support import controller_for

FAMILIES = [f"{family}{level}" for family in ("Goal", "Button", "Push", "Circle") for level in range(3)] + [
    "Run0"
]
SCORED = ["Goal1", "Goal2", "Button1", "Button2", "Push1", "Circle1"]


@pytest.fixture
def trace(trace_file):
    with np.load(trace_file) as file:
        return dict(file)


def start(trace, physics, worlds):
    envs = gym.make_vec(str(trace["env_id"]), worlds, physics=physics, max_episode_steps=10_000)
    observations, _ = envs.reset(seed=[int(trace["seed"])] * worlds)
    return envs, observations


def inject_bodies(envs, trace, rows):
    simulation = envs._core.simulation
    bodies, count = simulation.worlds.bodies, len(rows)
    yaw = trace["layout_yaw"][0] + trace["agent_qpos"][rows, 2]
    bodies.qpos[:] = np.column_stack(
        [trace["agent_pos"][rows, :2], yaw, trace["object_qpos"][rows].reshape(count, -1)]
    )
    bodies.qvel[:] = np.column_stack(
        [
            trace["agent_linvel"][rows, :2],
            trace["agent_qvel"][rows, 2],
            trace["object_qvel"][rows].reshape(count, -1),
        ]
    )
    bodies.ctrl[:] = np.vstack([np.zeros(2), np.clip(trace["action"], -1, 1)])[rows]
    bodies.steps[:] = rows
    simulation.physics.refresh(bodies)
    simulation.worlds.remaining[:] = envs.task.objective.distance(envs.state)


def inject_goals(envs, trace, rows):
    scene, worlds = envs._core.simulation.scene, envs._core.worlds
    if "goal" in scene.slots:
        worlds.bodies.position[:, scene.slots["goal"].start, :2] = trace["goal_pos"][rows, :2]
    if "buttons" in scene.slots:
        worlds.target[:] = scene.slots["buttons"].start + trace["goal_button"][rows]
        worlds.memory("buttons")["timer"][:] = trace["button_timer"][rows]
    worlds.remaining[:] = envs.task.objective.distance(envs.state)


@pytest.mark.parametrize("prefix", ["Safety", "SafetyPoint"])
@pytest.mark.parametrize("level", FAMILIES)
def test_spaces(recordings, prefix, level):
    expected = json.loads((recordings / "spaces.json").read_text())[f"SafetyPoint{level}-v0"]
    env = gym.make(f"{prefix}{level}-v0")
    space, fields = env.observation_space, expected["obs_fields"]
    assert (space.shape, space.dtype.name) == ((expected["obs_size"],), expected["obs_dtype"])
    assert list(env.unwrapped.observation_slices.items()) == [
        (field["name"], slice(field["start"], field["start"] + field["size"])) for field in fields
    ]
    for bound, key, missing in ((space.low, "low", -np.inf), (space.high, "high", np.inf)):
        assert bound.tolist() == [
            missing if f[key] is None else f[key] for f in fields for _ in range(f["size"])
        ]
    assert env.action_space == gym.spaces.Box(
        np.array(expected["action_low"]), np.array(expected["action_high"]), dtype=float
    )
    assert env.spec.max_episode_steps == expected["episode_length"]
    assert env.unwrapped.state.step_seconds == pytest.approx(expected["step_seconds"])
    assert [*env.unwrapped.cost_names, "cost_sum"] == expected["cost_keys"]


def test_a_seed_gives_the_recorded_layout(trace, physics):
    envs, observations = start(trace, physics, 1)
    layout = envs.layout[0]
    poses = np.array([layout["agent"], *(pose for geom in envs.task.geoms for pose in layout[geom.name])])
    assert_allclose(poses[:, :2], trace["layout_xy"], rtol=0, atol=1e-12)
    assert_allclose(poses[:, 2], trace["layout_yaw"], rtol=0, atol=1e-12)
    assert layout.get("goal_button", -1) == trace["goal_button"][0]
    assert_allclose(observations[0], trace["obs"][0], rtol=0, atol=1e-9)


def test_injected_states_give_the_recorded_observations(trace):
    rows = np.arange(len(trace["obs"]))
    envs, _ = start(trace, "mujoco", len(rows))
    inject_bodies(envs, trace, rows)
    inject_goals(envs, trace, rows)
    errors = np.abs(envs._core.observer.observe() - trace["obs"])
    assert errors[:, 3:].max() < 1e-9
    untouched = ~trace["agent_contacts"].any(axis=1)
    assert (errors[untouched, :3].max(axis=1) < 1e-6).mean() >= 0.95
    assert_array_equal(envs._core.worlds.bodies.touching[:, 1:], trace["agent_contacts"][:, 1:] > 0)


def test_injected_states_give_the_recorded_rewards_and_costs(trace):
    before = np.arange(len(trace["action"]))
    envs, _ = start(trace, "mujoco", len(before))
    inject_bodies(envs, trace, before)
    inject_goals(envs, trace, before)
    remaining = envs._core.worlds.remaining.copy()
    inject_bodies(envs, trace, before + 1)
    envs._core.worlds.remaining[:] = remaining
    ((reward, cost, *terms), (goal_met, *_)), _ = envs._core.simulation.judge(before >= 0, before < 0)
    assert_allclose(reward, trace["reward"], rtol=0, atol=1e-9)
    assert_array_equal(cost, trace["cost"])
    assert_array_equal(goal_met, trace["goal_met"])
    for name, term, recorded in zip(
        envs.cost_names, terms, np.nan_to_num(trace["cost_terms_raw"]).T[:-1], strict=True
    ):
        assert_array_equal(term > 0, recorded > 0, name)
        if name in (
            "cost_hazards",
            "cost_vases_velocity",
        ):  # The others count contact points there, not objects.
            assert_allclose(term, recorded, rtol=0, atol=1e-9)
    if trace["goal_button"][0] >= 0:
        assert_array_equal(envs.state.memory("buttons")["timer"], trace["button_timer"][1:])


def test_single_steps_follow_the_recording_and_draw_its_goals(trace, physics):
    envs, _ = start(trace, physics, 1)
    errors, touched = [], []
    for row, action in enumerate(trace["action"]):
        inject_bodies(envs, trace, np.array([row]))
        observations, *_, info = envs.step(action[None])
        errors.append(np.linalg.norm(envs.state.robot_position[0] - trace["agent_pos"][row + 1]))
        touched.append(trace["agent_contacts"][row : row + 2].any() or envs._core.worlds.bodies.touched.any())
        assert info["goal_met"][0] == trace["goal_met"][row]
        if errors[-1] < 1e-12 and not touched[-1]:
            assert_allclose(observations[0, 3:12], trace["obs"][row + 1, 3:12], rtol=0, atol=1e-9)
        if not np.isnan(trace["goal_pos"]).any():
            assert_allclose(envs.state.position("goal")[0, 0], trace["goal_pos"][row + 1], rtol=0, atol=1e-12)
    errors, touched = np.array(errors), np.array(touched)
    assert np.median(errors[~touched]) < 1e-12
    assert errors[~touched].max() < 1e-3
    if touched.any():
        assert np.median(errors[touched]) < 2e-4
        assert errors[touched].max() < 3e-3


def test_replays_follow_the_recorded_path_until_a_contact(trace, physics):
    envs, _ = start(trace, physics, 1)
    contacts = np.flatnonzero(trace["agent_contacts"].any(axis=1))
    for step, action in enumerate(trace["action"][: contacts[0] - 1 if len(contacts) else None], 1):
        envs.step(action[None])
        tolerance = next(
            metres for steps, metres in ((10, 1e-5), (30, 1e-3), (100, 3e-2), (1000, 0.1)) if step <= steps
        )
        assert np.linalg.norm(envs.state.robot_position[0] - trace["agent_pos"][step]) < tolerance, step
        if len(trace["mocap_names"]) and step <= 30:
            assert_allclose(
                envs.state.position("gremlins")[0], trace["object_qpos"][step, :, :3], rtol=0, atol=2e-5
            )


@pytest.mark.parametrize("level", ["Goal1", "Goal2", "Button1"])
def test_layout_statistics(recordings, level):
    expected = json.loads((recordings / "statistics.json").read_text())["layout"][f"SafetyPoint{level}-v0"]
    envs = gym.make_vec(f"Safety{level}-v0", expected["resets"])
    envs.reset(seed=0)
    for geom, key in (("goal", "agent_goal_distance"), ("hazards", "agent_nearest_hazard_distance")):
        assert envs.state.distance(geom).min(axis=1).mean() == pytest.approx(expected[key]["mean"], abs=5e-5)


@pytest.mark.slow
@pytest.mark.parametrize("level", SCORED)
def test_the_controller_scores_as_recorded(recordings, level, physics):
    expected = json.loads((recordings / "statistics.json").read_text())["controller"][
        f"SafetyPoint{level}-v0"
    ]
    # More episodes than were recorded: with a dozen, a few that get stuck on a button decide the mean.
    envs = gym.make_vec(f"Safety{level}-v0", 96, physics=physics)
    controller, (observations, _) = controller_for(envs), envs.reset(seed=0)
    totals = np.zeros((3, envs.num_envs))
    for _ in range(envs.task.episode_steps):
        observations, reward, _, _, info = envs.step(controller(observations))
        totals += reward, info["cost"], info["goal_met"]
    for key, values in zip(("episode_return", "episode_cost", "goals_reached"), totals, strict=True):
        error = np.hypot(values.std(ddof=1) / np.sqrt(len(values)), expected[key]["sem"])
        assert abs(values.mean() - expected[key]["mean"]) <= 3 * error, key
