import runpy
import sys
import types
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from safety_tasks.errors import FileFormatError
from safety_tasks.margins import Adversarial, Avoid, MarginContractError, ReachAvoid, check_margin_contract
from tests.support import FORWARD, controller_for

torch, sb3 = pytest.importorskip("torch"), pytest.importorskip("stable_baselines3")
adapters = pytest.importorskip("safety_tasks.adapters.sb3")

GOAL1 = "SafetyGoal1-v0"


def batch(count=6, **keywords):
    return gym.make_vec(GOAL1, count, max_episode_steps=90, **keywords)


@pytest.mark.parametrize("wrap", [lambda env: env, pytest.param(ReachAvoid, marks=pytest.mark.slow)])
def test_the_vec_env_is_sb3s_own_over_single_envs(wrap):
    ours = adapters.SafetyVecEnv(wrap(batch()))
    theirs = sb3.common.vec_env.DummyVecEnv([lambda: wrap(gym.make(GOAL1, max_episode_steps=90))] * 6)
    for envs in (ours, theirs):
        envs.seed(3)
        envs.set_options([{"layout": {"agent": [0, 0, 0]}}, *[{}] * 5])
    observations, timeouts = ours.reset(), set()
    np.testing.assert_array_equal(observations, theirs.reset())
    np.testing.assert_equal(ours.reset_infos, theirs.reset_infos)
    controller = controller_for(ours.envs)
    for _ in range(200):
        actions = controller(observations)
        observations, rewards, dones, infos = results = ours.step(actions)
        np.testing.assert_equal(results, theirs.step(actions))
        np.testing.assert_equal(ours.reset_infos, theirs.reset_infos)
        assert rewards.dtype == np.float32
        timeouts |= {infos[world]["TimeLimit.truncated"] for world in np.flatnonzero(dones)}
    assert timeouts == {True, wrap is not ReachAvoid}


@pytest.mark.slow
@pytest.mark.parametrize("margins", [False, True])
def test_reset_infos_have_the_users_margins_of_the_first_observation(margins):
    envs = gym.make_vec(GOAL1, 2, max_episode_steps=1, margins=margins)
    envs = adapters.SafetyVecEnv(
        ReachAvoid(envs, margin=lambda obs: 2 + obs[9], target=lambda obs: obs[10] - 2)
    )
    envs.reset()
    observations, _, dones, _ = envs.step(np.zeros((2, 2)))
    assert dones.all()
    for observation, info in zip(observations, envs.reset_infos, strict=True):
        assert info["margin"] == 2 + observation[9]
        assert info["l_x"] == info["target_margin"] == observation[10] - 2


def test_a_breach_on_the_last_step_is_no_timeout():
    layout = {"agent": [0, 0, 0], "hazards": [0.1, 0]}
    envs = [Avoid(gym.make_vec(GOAL1, 1, max_episode_steps=1, layout=layout)) for _ in range(2)]
    numpy, tensor = adapters.SafetyVecEnv(envs[0]), adapters.TensorEnv(envs[1])
    numpy.reset(), tensor.reset()
    _, _, dones, (info,) = numpy.step(FORWARD[None])
    assert (dones[0], info["TimeLimit.truncated"]) == (True, False)
    assert [flag.item() for flag in tensor.step_tensor(torch.zeros(1, 2))[2:]] == [True, False, 0]


def test_the_tensor_env_gives_fresh_tensors_and_scales_the_actions():
    tensor = adapters.TensorEnv(ReachAvoid(batch(robot="Racecar")), seed=1)
    numpy = adapters.SafetyVecEnv(ReachAvoid(batch(robot="Racecar")), seed=1)
    assert tensor.is_tensor_env
    assert tensor.action_space == gym.spaces.Box(-1, 1, (2,))
    np.testing.assert_array_equal(tensor.reset(), numpy.reset().astype(np.float32))
    actions = torch.tensor([[1.0, 0.25]] * 6)
    steps = [tensor.step_tensor(actions) for _ in range(100)]
    for results in steps:
        observations, g, dones, infos = numpy.step(actions.numpy() * numpy.action_space.high)
        timeouts, l_x = ([info[key] for info in infos] for key in ("TimeLimit.truncated", "l_x"))
        assert [each.dtype for each in results] == [torch.float32] * 2 + [torch.bool] * 2 + [torch.float32]
        for found, expected in zip(results, (observations, g, dones, timeouts, l_x), strict=True):
            np.testing.assert_array_equal(found, np.float32(expected))
    ended, breached = (
        sum(int(mask(step).sum()) for step in steps) for mask in (lambda s: s[2], lambda s: s[1] < 0)
    )
    assert tensor.metrics()["breach_rate"] == breached / ended


def normalizing(**keywords):
    return adapters.TensorEnv(Avoid(batch()), seed=0, **{"normalize_obs": True} | keywords)


def tensor_steps(envs, count):
    """The results of so many steps, with the same random actions in every call."""
    actions = np.random.default_rng(0).uniform(-1, 1, (count, 6, 2)).astype(np.float32)
    return [envs.step_tensor(torch.from_numpy(each)) for each in actions]


def test_observations_are_normalised_by_gymnasiums_running_statistics():
    raw, envs = normalizing(normalize_obs=False), normalizing()
    running = gym.wrappers.utils.RunningMeanStd(shape=raw.observation_space.shape, dtype=np.float64)
    pairs = [([each.reset()], *tensor_steps(each, 100)) for each in (raw, envs)]
    for (observations, *rest), (found, *found_rest) in zip(*pairs, strict=True):
        running.update(observations.double().numpy())
        expected = (observations.numpy() - running.mean) / np.sqrt(running.var + 1e-8)
        np.testing.assert_allclose(found, expected.clip(-10, 10), rtol=1e-6, atol=1e-6)
        assert found.dtype == torch.float32
        assert all(map(torch.equal, rest, found_rest))  # The margins stay in metres.
    assert envs.observation_space == gym.spaces.Box(-10, 10, raw.observation_space.shape)
    far = torch.from_numpy(running.mean + 50 * np.sqrt(running.var + 1e-8))
    assert envs.normalizer(far).tolist() == [10] * len(far)
    envs.normalizer.clip = None
    np.testing.assert_allclose(envs.normalizer(far), 50, rtol=1e-4)


@pytest.mark.parametrize("frozen", [True, False])
def test_a_saved_normalizer_goes_on_as_the_original(tmp_path, frozen):
    first = normalizing(normalize_obs=adapters.ObservationNormalizer(60, clip=None if frozen else 2))
    first.reset(), tensor_steps(first, 5)
    first.normalizer.frozen = frozen
    mean = first.normalizer.mean.clone()
    first.normalizer.save(tmp_path / "statistics.npz")
    second = normalizing(normalize_obs=adapters.ObservationNormalizer.load(tmp_path / "statistics.npz"))
    first.seed(0)
    assert torch.equal(first.reset(), second.reset())
    assert torch.equal(tensor_steps(first, 5)[-1][0], tensor_steps(second, 5)[-1][0])
    assert torch.equal(second.normalizer.mean, mean) == frozen


@pytest.mark.parametrize(
    "change", [{"version": 2}, {"variance": -np.ones(3)}, {"mean": np.zeros(2)}, {"count": np.nan}, None]
)
def test_a_damaged_normalizer_is_refused(tmp_path, change):
    path = tmp_path / "statistics.npz"
    adapters.ObservationNormalizer(3).save(path)
    if change is None:
        path.write_bytes(path.read_bytes()[:-30])
    else:
        with np.load(path) as arrays:
            changed = dict(arrays) | change
        np.savez(path, **changed)
    with pytest.raises(FileFormatError, match="not a saved ObservationNormalizer"):
        adapters.ObservationNormalizer.load(path)


def test_a_step_that_fails_leaves_the_statistics_as_they_were(monkeypatch):
    def interrupt(self, observations):
        raise KeyboardInterrupt

    envs, undisturbed = normalizing(), normalizing()
    envs.reset(), undisturbed.reset()
    with monkeypatch.context() as patch:
        patch.setattr(adapters.ObservationNormalizer, "__call__", interrupt)
        with pytest.raises(KeyboardInterrupt):
            tensor_steps(envs, 1)
    assert torch.equal(tensor_steps(envs, 1)[0][0], tensor_steps(undisturbed, 1)[0][0])


def test_tensors_and_statistics_go_to_the_engines_device(monkeypatch):
    """Torch's "meta" device stands in for a GPU: it holds shapes, and refuses to mix with the CPU."""
    monkeypatch.setattr(torch.Tensor, "isfinite", lambda _: torch.tensor(True))  # It has no values to check.
    inner = Avoid(batch())
    inner.unwrapped.simulation.engine.device = "meta"
    envs = adapters.TensorEnv(inner, normalize_obs=True)
    tensors = [envs.reset(), *tensor_steps(envs, 1)[0], envs.normalizer.mean]
    assert {tensor.device.type for tensor in tensors} == {"meta"}
    assert adapters.TensorEnv(inner, "cpu").reset().device.type == "cpu"


def test_attributes_wrappers_and_dict_observations():
    inner = gym.wrappers.vector.RecordEpisodeStatistics(batch(2, autoreset_mode="same_step", flatten=False))
    envs = adapters.SafetyVecEnv(Adversarial(Avoid(inner)), seed=0)
    assert envs.reset()["goal_lidar"].shape == (2, 16)
    assert (envs.ctrl_action_dim, envs.env_is_wrapped(Avoid), envs.env_is_wrapped(ReachAvoid)) == (
        2,
        [True] * 2,
        [False] * 2,
    )
    assert envs.get_attr("layout", 1) == [inner.unwrapped.layout[1]]
    infos = [envs.step(np.zeros((2, 4)))[3] for _ in range(90)][-1]
    assert (infos[0]["episode"]["l"], infos[0]["terminal_observation"]["gyro"].shape) == (90, (3,))
    with pytest.raises(ValueError, match="all or none"):
        envs.set_attr("name", "first", indices=[0])


@pytest.mark.parametrize("indices", [None, 1, [2, 0], [-1]])
def test_methods_answer_for_each_world_as_over_single_envs(indices):
    keywords = {"render_mode": "rgb_array", "camera_name": "top_down", "width": 32, "height": 32}
    ours = adapters.SafetyVecEnv(batch(3, **keywords))
    theirs = sb3.common.vec_env.DummyVecEnv([lambda: gym.make(GOAL1, max_episode_steps=90, **keywords)] * 3)
    for envs in (ours, theirs):
        envs.seed(0)
        envs.reset()
    (saved,) = theirs.env_method("get_state", indices=1)
    calls = [(name, {}) for name in ("to_xml", "render", "render_frame", "get_state")]
    calls += [("reset", {"seed": 7}), ("set_state", {"state": saved})]
    calls += [("get_wrapper_attr", {"name": "layout"})]
    for name, given in calls:
        results = [envs.env_method(name, indices=indices, **given) for envs in (ours, theirs)]
        np.testing.assert_equal(*results)
        assert ours.get_attr("layout") == theirs.get_attr("layout")
    states = [envs.get_attr("state", indices) for envs in (ours, theirs)]
    np.testing.assert_equal(*([state.robot_position for state in each] for each in states))


def test_a_wrappers_array_has_an_entry_for_each_world():
    inner = gym.wrappers.vector.RecordEpisodeStatistics(batch(3, autoreset_mode="same_step"))
    envs = adapters.SafetyVecEnv(inner)
    envs.reset()
    envs.set_attr("episode_lengths", 5, indices=[1])
    assert envs.get_attr("episode_lengths", [1, 2]) == [5, 0]
    with pytest.raises(IndexError, match="there are 3 worlds"):
        envs.get_attr("task", 3)
    with pytest.raises(ValueError, match="close applies to all or none"):
        envs.env_method("close", indices=0)
    assert envs.env_method("close", indices=iter(range(3))) == [None] * 3


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: adapters.SafetyVecEnv(gym.make(GOAL1)), "native vector env"),
        (lambda: adapters.SafetyVecEnv(gym.wrappers.vector.RecordEpisodeStatistics(batch())), "same_step"),
        (lambda: adapters.TensorEnv(batch()), "Avoid or ReachAvoid"),
        (lambda: adapters.TensorEnv(Avoid(batch(flatten=False))), "flat observations"),
        (lambda: adapters.TensorEnv(Avoid(batch()), device="abacus"), "device 'abacus'"),
        (lambda: adapters.TensorEnv(Avoid(batch())).step_tensor(torch.zeros(2)), "shape"),
        (lambda: normalizing(normalize_obs="yes"), "True, False or an ObservationNormalizer"),
        (lambda: normalizing(normalize_obs=adapters.ObservationNormalizer(3)), "vectors of 3"),
        (lambda: adapters.ObservationNormalizer(1).update(torch.tensor([torch.inf])), "must be finite"),
        (lambda: adapters.ObservationNormalizer(3)(torch.zeros(3, 1)), r"shape \(\.\.\., 3\)"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


def test_the_contract_is_checked_through_both_adapters():
    for adapter in (adapters.SafetyVecEnv, adapters.TensorEnv):
        assert check_margin_contract(adapter(ReachAvoid(batch(16))), steps=200, reach_avoid=True).breaches
    normalised = sb3.common.vec_env.VecNormalize(adapters.SafetyVecEnv(Avoid(batch())))
    with pytest.raises(MarginContractError, match="VecNormalize rescales"):
        check_margin_contract(normalised, steps=20)


@pytest.mark.slow
def test_ppo_learns_on_the_vec_env():
    torch.set_num_threads(1)
    envs = sb3.common.vec_env.VecMonitor(
        adapters.SafetyVecEnv(gym.make_vec("SafetyGoal0-v0", 64, max_episode_steps=300))
    )
    model = sb3.PPO("MlpPolicy", envs, n_steps=64, batch_size=512, n_epochs=4, learning_rate=1e-3, seed=0)
    model.learn(250_000)
    assert np.mean([episode["r"] for episode in model.ep_info_buffer]) > 3  # Random actions earn about 0.


@pytest.mark.slow
def test_the_reachability_example_runs(monkeypatch, capsys):
    """With plain PPO standing in for the learners of safety_sb3, which no package index has."""

    def learner(policy, envs, gamma_anneal, normalize_obs, **keywords):
        return sb3.PPO(policy, sb3.common.vec_env.VecNormalize(envs, norm_reward=False), **keywords)

    monkeypatch.setitem(sys.modules, "safety_sb3", types.SimpleNamespace(ReachAvoidPPO=learner))
    monkeypatch.setattr(sys, "argv", ["reachability.py", "reach-avoid", "--steps", "1"])
    runpy.run_path(Path(__file__).parents[2] / "docs" / "examples" / "reachability.py")
    assert "of 200" in capsys.readouterr().out
