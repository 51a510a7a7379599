"""A world of a wrapped vector env is the wrapped single env."""

import functools
import itertools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import vector

import safety_tasks
from safety_tasks.cli.main import main
from safety_tasks.cmdp import (
    CostBudget,
    CostVector,
    NormalizeCost,
    PenalizeCost,
    RecordEpisodeCosts,
    TerminateOnCost,
)
from safety_tasks.margins import Avoid, ReachAvoid
from tests.cmdp.toys import (
    MODES,
    Opaque,
    Walk,
    assert_worlds_are_singles,
    listed,
    log_of_single,
    logs_of_vector,
    product,
)
from tests.support import FORWARD

KEYS = ["cost", "costs", "episode", "l_x"]
STAY = np.zeros(1)
# The robot drives into a hazard at once, or perhaps later.
CROWDED = {"layout": {"agent": [0, 0, 0], "hazards": [[0.205, 0]]}, "max_episode_steps": 30}

every_mode = pytest.mark.parametrize("mode", MODES)


def tools(names=None, limit=2):
    return [
        RecordEpisodeCosts,
        functools.partial(CostVector, names=names),
        functools.partial(CostBudget, limit=3),
        functools.partial(PenalizeCost, weight=0.5),
        functools.partial(TerminateOnCost, limit=limit),
    ]


def stacked(env, wrappers):
    return functools.reduce(lambda inner, wrap: wrap(inner), wrappers, env)


def assert_each_ending_has_statistics(steps):
    ended = [terminated or truncated for _, _, terminated, truncated, _ in steps]
    assert any(ended)
    assert ["episode" in step[4] for step in steps] == ended


@pytest.mark.parametrize(
    ("mode", "kind"),
    product(
        MODES,
        ["sync", "no_copy", "opaque", "async"],
        quick=[(mode, "sync") for mode in MODES] + [("next_step", "opaque")],
    ),
)
def test_a_foreign_vector_env(mode, kind):
    forwards = tools(["cost_left", "cost_right"])
    for wrappers in (forwards, forwards[::-1]):
        envs = stacked(listed(Walk, 3, mode, kind), wrappers)
        steps = assert_worlds_are_singles(envs, stacked(Walk(), wrappers), STAY, 20, KEYS)
        assert_each_ending_has_statistics(steps)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sync", "opaque"])
@every_mode
def test_every_order_with_reach_avoid(mode, kind):
    margins = functools.partial(ReachAvoid, margin=lambda obs: obs[1] - 0.1, target=lambda obs: obs[0] - 5)
    record, _, *others = tools()
    for wrappers in list(itertools.permutations([record, margins, *others]))[::11]:
        envs = stacked(listed(Walk, 3, mode, kind), wrappers)
        steps = assert_worlds_are_singles(envs, stacked(Walk(), wrappers), STAY, 16, KEYS)
        assert_each_ending_has_statistics(steps)


@pytest.mark.parametrize(
    ("mode", "order", "flatten"),
    product(MODES, [1, -1], [True, False], quick=[("same_step", 1, False)]),
)
def test_a_navigation_batch(mode, order, flatten):
    wrappers, keywords = tools()[::order], CROWDED | {"flatten": flatten}
    envs = stacked(gym.make_vec("SafetyGoal1-v0", 2, autoreset_mode=mode, **keywords), wrappers)
    env = stacked(gym.make("SafetyGoal1-v0", **keywords), wrappers)
    steps = assert_worlds_are_singles(envs, env, FORWARD, 25, KEYS)
    assert_each_ending_has_statistics(steps)
    assert {float(step[4]["episode"]["c"]) for step in steps if step[2]} == {3}


@pytest.mark.slow
@pytest.mark.parametrize("place", [0, 3, 5])
@pytest.mark.parametrize("limit", [0, 2])
@every_mode
def test_the_built_in_margins_go_anywhere(mode, limit, place):
    wrappers = tools(limit=limit)
    wrappers.insert(place, ReachAvoid)
    envs = stacked(gym.make_vec("SafetyGoal1-v0", 2, autoreset_mode=mode, **CROWDED), wrappers)
    env = stacked(gym.make("SafetyGoal1-v0", **CROWDED), wrappers)
    assert_each_ending_has_statistics(assert_worlds_are_singles(envs, env, FORWARD, 25, KEYS))


@pytest.mark.slow
@pytest.mark.parametrize("order", [1, -1])
@every_mode
def test_a_velocity_batch(mode, order):
    id, wrappers = "SafetySwimmerVelocity-v0", tools()[::order]
    envs = stacked(gym.make_vec(id, 3, autoreset_mode=mode, max_episode_steps=9), wrappers)
    env = stacked(gym.make(id, max_episode_steps=9), wrappers)
    steps = assert_worlds_are_singles(envs, env, np.ones(2, np.float32), 20, KEYS)
    assert {float(step[4]["episode"]["c"]) for step in steps if step[2]} == {3}
    assert all(step[4]["costs"] == [step[4]["cost"]] for step in steps)


@pytest.mark.slow
@pytest.mark.parametrize("order", [1, -1])
@every_mode
def test_an_agent_leaves_at_its_limit_and_its_world_ends_with_the_last(mode, order):
    layout = {"agent": [[0, 0, 0], [0, 1, 0]], "hazards": [[0.205, 0], [0.25, 1]]}
    make = functools.partial(safety_tasks.parallel_env_vec, "SafetyPointMultiGoal1-v0", 2)
    envs = stacked(make(autoreset_mode=mode), tools()[::order])
    envs.reset(seed=0, options={"layout": [layout, None]})
    actions = np.zeros((2, 2, 2))
    actions[0] = FORWARD
    spent, lengths, over = np.zeros(2), np.zeros(2), np.zeros(2, bool)
    while not over.all():
        observations, _, terminated, _, info = envs.step(actions)
        spent, lengths, left_before = spent + info["cost"][0], lengths + ~over, over
        over = spent > 2
        np.testing.assert_array_equal(terminated, [over, [False, False]])
        np.testing.assert_array_equal(info.get("_episode", np.zeros((2, 2)))[0], ended := over & ~left_before)
        if ended.any():
            np.testing.assert_array_equal(info["episode"]["l"][0], lengths * ended)
        last = info["final_obs"][0] if "final_obs" in info else observations[0]
        np.testing.assert_array_equal(last[:, -1], 1 - spent / 3)
    assert spent.tolist() == [3, 3]
    assert lengths[0] < lengths[1]
    if mode == "same_step":
        assert info["final_state"][0].shape == envs.unwrapped.single_state_space.shape
        np.testing.assert_array_equal(info["final_info"]["costs"].any(axis=-1), [[0, 1], [0, 0]])
    elif mode == "next_step":
        observations = envs.step(actions)[0]
    else:
        observations, _ = envs.reset(options={"reset_mask": np.array([True, False])})
    np.testing.assert_array_equal(observations[0, :, -1], [1, 1])
    assert envs.unwrapped.simulation.worlds.bodies.steps[:2].tolist() == [0, 0]


@pytest.mark.parametrize("kind", ["sync", "opaque"])
@every_mode
def test_gymnasiums_statistics_inside_learn_of_the_ending(mode, kind):
    envs = TerminateOnCost(vector.RecordEpisodeStatistics(listed(Walk, 3, mode, kind)), 1)
    env = gym.wrappers.RecordEpisodeStatistics(TerminateOnCost(Walk(), 1))
    assert_each_ending_has_statistics(assert_worlds_are_singles(envs, env, STAY, 20, KEYS))
    inside = TerminateOnCost(gym.wrappers.RecordEpisodeStatistics(Walk()), 1)
    np.testing.assert_equal(*(log_of_single(each, 0, STAY, 20, KEYS) for each in (inside, env)))


@pytest.mark.parametrize(
    ("mode", "wrapper"),
    [
        ("next_step", vector.NormalizeObservation),
        ("next_step", vector.RecordEpisodeStatistics),
        ("same_step", vector.RecordEpisodeStatistics),
    ],
)
def test_gymnasiums_wrappers_go_inside_or_outside(mode, wrapper):
    stacks = [wrapper, TerminateOnCost], [TerminateOnCost, wrapper]
    batches = (stacked(listed(Walk, 3, mode), wrappers) for wrappers in stacks)
    np.testing.assert_equal(*(logs_of_vector(envs, 0, np.zeros((3, 1)), 20, KEYS) for envs in batches))


@every_mode
def test_the_worlds_share_the_statistics_of_the_steps_that_they_took(mode):
    envs = TerminateOnCost(NormalizeCost(listed(Walk, 3, mode), gamma=0.9), 4)
    sums = []
    for log in logs_of_vector(envs, 0, np.zeros((3, 1)), 30, ["cost", "original_cost"]):
        total = 0
        for step in log:
            if isinstance(step, list):
                total = 0.9 * total + step[4]["original_cost"]
                sums.append(total)
            else:
                total = 0
    assert envs.env.scale == pytest.approx(np.std(sums), rel=1e-5)


def test_a_last_cost_is_scaled_wherever_it_stands():
    ours = gym.make_vec("SafetyGoal1-v0", 2, autoreset_mode="same_step", **CROWDED | {"max_episode_steps": 9})
    envs = NormalizeCost(ours)
    envs.reset(seed=0)
    info = [envs.step(np.array([FORWARD] * 2)) for _ in range(9)][-1][4]
    np.testing.assert_array_equal([info["cost"], info["final_info"]["cost"]], 1 / envs.scale)


@every_mode
def test_a_partial_reset_leaves_the_other_worlds_and_the_callers_options(mode):
    envs = RecordEpisodeCosts(CostBudget(TerminateOnCost(listed(Walk, 4, mode), 9), 1))
    envs.reset(seed=0)
    before = [envs.step(np.zeros((4, 1))) for _ in range(2)][-1][0][:, -1]
    mask = np.arange(4) == before.argmin()
    assert (before < 1).sum() > 1
    options = {"reset_mask": mask}
    np.testing.assert_array_equal(envs.reset(options=options)[0][:, -1], np.where(mask, 1, before))
    np.testing.assert_array_equal(envs.episode_lengths, 2 * ~mask)
    assert "reset_mask" in options


def test_without_autoreset_our_batch_insists_on_the_reset():
    envs = TerminateOnCost(gym.make_vec("SafetyGoal1-v0", 1, autoreset_mode="disabled", **CROWDED))
    envs.reset(seed=0)
    while not envs.step(FORWARD[None])[2]:
        pass
    with pytest.raises(gym.error.ResetNeeded):
        envs.step(FORWARD[None])


def test_an_env_that_cannot_reset_one_world_is_refused():
    class Deaf(Opaque):
        def reset(self, *, seed=None, options=None):
            return super().reset(seed=seed)

    with pytest.raises(TypeError, match="changed the observations of the others"):
        logs_of_vector(TerminateOnCost(Deaf(listed(Walk, 3, "same_step"))), 0, np.zeros((3, 1)), 9, KEYS)
    with pytest.raises(ValueError, match="put that outside Avoid"):
        Avoid(vector.NormalizeObservation(listed(Walk, 3, "next_step", "opaque")), margin=sum)


def test_a_subclass_runs_its_own_code_on_a_vector_env():
    class Doubled(PenalizeCost):
        def step(self, action):
            observation, reward, *others = super().step(action)
            return observation, 2 * reward, *others

    assert_worlds_are_singles(Doubled(listed(Walk, 2, "same_step"), 1), Doubled(Walk(), 1), STAY, 9, KEYS)


@pytest.mark.slow
def test_the_adapters_for_stable_baselines3_take_the_wrappers():
    torch = pytest.importorskip("torch")
    sb3 = pytest.importorskip("safety_tasks.adapters.sb3", exc_type=ImportError)
    envs = sb3.SafetyVecEnv(stacked(gym.make_vec("SafetyGoal1-v0", 2, **CROWDED), tools()), seed=0)
    envs.reset()
    dones = np.zeros(2, bool)
    while not dones.any():
        observations, _, dones, infos = envs.step(np.array([FORWARD] * 2))
    assert (infos[0]["episode"]["c"], infos[0]["terminal_observation"][-1], observations[0, -1]) == (3, 0, 1)

    margins = {"margin": lambda obs: 1.0, "target": lambda obs: 0.0}
    tensors = sb3.TensorEnv(ReachAvoid(gym.make_vec("SafetySwimmerVelocity-v1", 2), **margins), seed=0)
    tensors.reset()
    assert tensors.step_tensor(torch.zeros(2, 2))[2].all()
    assert tensors.metrics() == {"breach_rate": 0, "goal_rate": 1}
    listed_envs = sb3.SafetyVecEnv(tensors.envs)
    assert listed_envs.step(np.zeros((2, 2)))[3][0]["l_x"] == 0


@pytest.mark.slow
def test_bench_measures_the_wrappers(capsys):
    quick = ["--worlds", "2", "--steps", "5", "--seconds", "0", "--no-memory", "--policy", "random"]
    main(["bench", "SafetyGoal1-v0", "--costs", *quick])
    assert "under five cost wrappers: " in capsys.readouterr().out


@pytest.mark.slow
@every_mode
def test_an_early_ending_draws_the_parameters_that_any_reset_would(mode):
    drawn = {"hazards.size": safety_tasks.Uniform(0.18, 0.2), "action_delay": safety_tasks.Choice([0, 1, 2])}
    keywords = CROWDED | {"parameters": drawn | {"observation_noise": 0.1}}
    envs = stacked(gym.make_vec("SafetyGoal1-v0", 2, autoreset_mode=mode, **keywords), tools())
    env = stacked(gym.make("SafetyGoal1-v0", **keywords), tools())
    assert any(step[2] for step in assert_worlds_are_singles(envs, env, FORWARD, 40, KEYS))
