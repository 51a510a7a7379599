import gymnasium as gym
import numpy as np
import pytest

from safety_tasks.margins import Avoid, MarginContractError, ReachAvoid, check_margin_contract


class Ledge(gym.Env):
    """Walk along a line, from 0 towards 2, and not beyond -1."""

    observation_space, action_space = gym.spaces.Box(-99, 99, (1,)), gym.spaces.Box(-1, 1, (1,))

    def __init__(self, fault=None):
        self.fault = fault

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.steps = -1.2 if self.fault == "unsafe" and self.np_random.random() < 0.2 else 0.0, 0
        return np.float32([self.x]), {}

    def step(self, action):
        self.x, self.steps = self.x + 0.1 * action.item(), self.steps + 1
        g, info = (
            1.0 if self.fault == "harmless" else self.x + 1,
            {"l_x": -1.0 if self.fault == "flat" else self.x - 2},
        )
        if self.fault == "no target" or (self.fault == "gaps" and self.steps == 3):
            info = {}
        terminated = g < 0 and self.fault not in ("goes on", "timeout")
        truncated = self.steps >= 60 or (g < 0 and self.fault == "timeout")
        return (
            np.float32([self.x]),
            {"array": np.array([g]), "nan": np.nan}.get(self.fault, g),
            terminated,
            truncated,
            info,
        )


def batch(mode):
    return lambda fault: gym.vector.SyncVectorEnv([lambda: Ledge(fault)] * 3, autoreset_mode=mode)


FORMS = [Ledge, *map(batch, gym.vector.AutoresetMode)]
FAULTS = {
    "nan": "one finite scalar",
    "goes on": "went on after",
    "timeout": "reported as a timeout",
    "gaps": "l_x is missing",
    "flat": "l_x is constant",
    "unsafe": "resets were unsafe",
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("make", FORMS)
def test_a_sound_env_passes(make):
    report = check_margin_contract(make(None), steps=600)
    assert report.has_target
    assert 0 < report.breaches < report.episodes < report.steps


@pytest.mark.parametrize("make", FORMS)
@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_named(make, fault):
    with pytest.raises(MarginContractError, match=FAULTS[fault]) as caught:
        check_margin_contract(make(fault), steps=600)
    assert str(caught.value).count("\n- ") == 1


def test_resets_without_a_seed_are_judged_too():
    class Careless(gym.Wrapper):
        def reset(self, *, seed=None, options=None):
            return self.env.reset(seed=seed)[0], {"margin": -0.5 if seed is None else 1.0}

    for env in (
        Careless(Ledge()),
        gym.wrappers.vector.DictInfoToList(gym.vector.SyncVectorEnv([lambda: Careless(Ledge())])),
    ):
        with pytest.raises(MarginContractError, match="resets were unsafe"):
            check_margin_contract(env, steps=200)


def test_a_reward_must_be_a_scalar():
    with pytest.raises(MarginContractError, match="one finite scalar"):
        check_margin_contract(Ledge("array"))


def test_l_x_may_be_absent_unless_it_is_demanded():
    assert not check_margin_contract(Ledge("no target")).has_target
    with pytest.raises(MarginContractError, match="l_x is missing"):
        check_margin_contract(Ledge("no target"), reach_avoid=True)


def test_it_warns_if_it_saw_no_breach():
    with pytest.warns(UserWarning, match="no breach"):
        assert check_margin_contract(Ledge("harmless")).breaches == 0


def test_a_reward_normaliser_is_found_anywhere_in_the_stack():
    inside = gym.vector.SyncVectorEnv([lambda: gym.wrappers.NormalizeReward(Ledge())])
    around = gym.wrappers.vector.NormalizeReward(Avoid(gym.make_vec("SafetyGoal1-v0", 2)))
    apart = gym.vector.AsyncVectorEnv([lambda: gym.wrappers.NormalizeReward(Ledge())])
    for env in (
        apart,
        gym.wrappers.RecordEpisodeStatistics(gym.wrappers.NormalizeReward(Ledge())),
        inside,
        around,
    ):
        with pytest.raises(MarginContractError, match="NormalizeReward rescales"):
            check_margin_contract(env, steps=50)


@pytest.mark.filterwarnings("error")
def test_our_own_envs_pass():
    assert check_margin_contract(ReachAvoid(gym.make("SafetyGoal1-v0"))).has_target
    assert not check_margin_contract(Avoid(gym.make_vec("SafetyCircle1-v0", 4)), steps=300).has_target


def test_an_env_without_the_wrapper_or_with_an_unsafe_layout_fails():
    with pytest.raises(MarginContractError, match="went on after"):
        check_margin_contract(gym.make("SafetyGoal1-v0"), steps=300)
    with pytest.raises(MarginContractError, match=r"(\d+) of \1 resets were unsafe"):
        check_margin_contract(
            Avoid(gym.make("SafetyGoal1-v0", layout={"agent": [0, 0], "hazards": [0, 0.1]})), steps=9
        )
