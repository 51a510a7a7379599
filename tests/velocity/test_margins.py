"""The margin of a Velocity task, and the wrappers that read it."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import safety_tasks
from safety_tasks.margins import Adversarial, Avoid, ReachAvoid, check_margin_contract
from tests.velocity.oracle import LIMITS, assert_same, batch, oracle, random_actions

SWIMMER = "SafetySwimmerVelocity-v1"
LIMIT, _ = LIMITS["Swimmer"][1]


def test_avoid_pays_the_margin_and_ends_above_the_limit():
    env, theirs = Avoid(gym.make(SWIMMER)), oracle("Swimmer", 1).envs[0]
    assert env.reset(seed=0)[1]["margin"] == LIMIT
    theirs.reset(seed=0)
    endings = []
    for (action,) in random_actions(batch("Swimmer", 1), 20):
        _, g, terminated, _, _ = env.step(action)
        speed = theirs.step(action)[4]["x_velocity"]
        assert (g, terminated) == (LIMIT - speed, speed > LIMIT)
        endings.append(terminated)
    assert set(endings) == {False, True}
    assert not any(env.env.step(np.ones(2) * sign)[2] for sign in (1, -1, 1, -1))


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_avoid_round_the_batch_is_avoid_round_each_env(mode):
    native = batch("Swimmer", 4, 0, mode, max_episode_steps=2)
    native.envs[3].unwrapped.model.geom_rgba[:] = 1  # So that a single env plays this world.
    ours = Avoid(native)
    keywords = {"vector_kwargs": {"autoreset_mode": mode}, "max_episode_steps": 2}
    theirs = gym.make_vec("SafetySwimmerVelocity-v0", 4, wrappers=[Avoid], **keywords)
    assert_same(ours.reset(seed=0), theirs.reset(seed=0))
    breaches = 0
    for actions in random_actions(ours, 20):
        results = ours.step(actions)
        assert_same(results[:4], theirs.step(actions)[:4])
        breaches += results[1] < 0
    assert breaches.all()


def test_an_env_that_is_put_into_a_batch_with_margins_has_them_too():
    envs = batch("Swimmer", 2, margins=True)
    envs.envs[1] = gym.make(SWIMMER)
    assert envs.reset(seed=0)[1]["margin"].tolist() == [LIMIT, LIMIT]


@pytest.mark.parametrize("make", [lambda: gym.make(SWIMMER), lambda: batch("Hopper", 3, 0, "Disabled")])
def test_the_margin_contract_holds(make):
    assert check_margin_contract(Avoid(make()), steps=200).breaches


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_what_needs_a_goal_or_a_scene_is_refused(make):
    with pytest.raises(ValueError, match="no target to reach"):
        ReachAvoid(make(SWIMMER))
    with pytest.raises(TypeError, match="takes a navigation task"):
        Adversarial(make(SWIMMER))


def test_six_value_envs_and_evaluation_are_refused():
    with pytest.raises(TypeError, match="takes a navigation task"):
        Avoid(safety_tasks.make(SWIMMER))
    with pytest.raises(ValueError, match="not a Task"):
        safety_tasks.evaluate(SWIMMER, "random")


def test_a_refused_step_of_avoid_leaves_the_endings_to_the_task():
    envs = batch("Swimmer", 2, 0)
    avoid = Avoid(envs)
    avoid.reset(seed=0)
    with pytest.raises(ValueError, match="shape"):
        avoid.step(np.ones(2))
    _, _, terminated, _, info = envs.step(np.ones((2, 2)))
    assert (info["cost"].tolist(), terminated.any()) == ([1, 1], False)


@pytest.mark.slow
def test_stable_baselines_sees_what_its_own_list_of_envs_gives():
    sb3 = pytest.importorskip("stable_baselines3.common.vec_env")
    from safety_tasks.adapters.sb3 import SafetyVecEnv

    ours = SafetyVecEnv(gym.make_vec(SWIMMER, 2, max_episode_steps=3), seed=4)
    theirs = sb3.DummyVecEnv([lambda: gym.make(SWIMMER, max_episode_steps=3)] * 2)
    theirs.seed(4)
    assert_same(ours.reset(), theirs.reset())
    ours.set_attr("limit", -9, indices=1)
    theirs.envs[1].set_wrapper_attr("limit", -9)
    for actions in random_actions(ours.envs, 7):
        (*results, infos), (*wanted, wanted_infos) = ours.step(actions), theirs.step(actions)
        assert_same(results, wanted)
        np.testing.assert_equal(infos, wanted_infos)
        assert ours.reset_infos == theirs.reset_infos
    assert ours.get_attr("limit") == [LIMIT, -9]
    assert_same(ours.env_method("state_vector"), theirs.env_method("state_vector"))


@pytest.mark.slow
@pytest.mark.parametrize("wrap", [lambda env: env, Avoid], ids=["plain", "Avoid"])
def test_the_batchs_names_do_not_hide_each_worlds_from_stable_baselines(wrap):
    sb3 = pytest.importorskip("stable_baselines3.common.vec_env")
    from safety_tasks.adapters.sb3 import SafetyVecEnv

    def use(envs):
        envs.seed(4)
        envs.reset()
        seen = [envs.get_attr("np_random_seed"), [each.random() for each in envs.get_attr("np_random")]]
        seen += [[spec.kwargs.get("num_envs") for spec in envs.get_attr("spec")], envs.get_attr("metadata")]
        seen += [envs.env_is_wrapped(kind) for kind in (gym.wrappers.TimeLimit, gym.wrappers.ClipAction)]
        envs.set_attr("np_random", np.random.default_rng(1), indices=0)
        seen += envs.env_method("set_state", np.full(5, 0.1), np.zeros(5))
        seen += envs.env_method("set_state", qpos=np.full(5, 0.2), qvel=np.zeros(5), indices=1)
        seen += [env.state_vector() for env in envs.get_attr("unwrapped")]
        if wrap is not Avoid:
            seen += envs.env_method("step", np.ones(2), indices=1)
        return [*seen, *envs.step(np.ones((2, 2)))[:3], envs.reset()]

    ours = SafetyVecEnv(wrap(gym.make_vec(SWIMMER, 2)))
    np.testing.assert_equal(use(ours), use(sb3.DummyVecEnv([lambda: wrap(gym.make(SWIMMER))] * 2)))
    first, _ = ours.env_method("get_state")
    assert_same(*ours.env_method("set_state", first))


@pytest.mark.slow
def test_the_tensor_env_gives_the_margins():
    torch = pytest.importorskip("torch")
    pytest.importorskip("stable_baselines3")
    from safety_tasks.adapters.sb3 import TensorEnv

    ours, theirs = TensorEnv(Avoid(gym.make_vec(SWIMMER, 4)), seed=0), oracle("Swimmer", 4)
    ours.reset()
    theirs.reset(seed=0)
    _, g, dones, _, _ = ours.step_tensor(torch.ones(4, 2))
    margins = LIMIT - theirs.step(np.ones((4, 2)))[4]["x_velocity"]
    assert_array_equal(g, margins.astype(np.float32))
    assert_array_equal(dones, margins < 0)
