"""The alias's `vector.make`: as fast as the native batch, and yet a list of live envs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import safety_tasks
from safety_tasks.adapters.drop_in.navigation import conf
from safety_tasks.adapters.drop_in.navigation.batch import LiveBatch

ACTIONS = np.ones((2, 2))


@pytest.mark.parametrize("name", ["PointButton1", "PointPush1"])
@pytest.mark.parametrize("steps_before", [None, 0, 2])
def test_the_envs_go_on_from_where_the_batch_is(safety_gymnasium, name, steps_before):
    id = f"Safety{name}-v0"
    live, own = (
        each.vector.make(id, 2, False, max_episode_steps=4) for each in (safety_gymnasium, safety_tasks)
    )
    if steps_before is None:
        assert len(live.envs) == 2
    assert_allclose(live.reset(seed=0)[0], own.reset(seed=0)[0], atol=1e-12)
    for step in range(6):
        if step == steps_before:
            assert live.get_attr("steps") == (step, step)
        for ours, theirs in zip(live.step(ACTIONS)[:5], own.step(ACTIONS), strict=False):
            assert_allclose(ours, theirs, atol=1e-12)


def test_a_write_to_one_env_reaches_only_its_world(safety_gymnasium):
    envs = safety_gymnasium.vector.make("SafetyPointGoal1-v0", 2)
    envs.reset(seed=0)
    assert envs.get_attr("_max_episode_steps") == (1000, 1000)
    assert envs._list is None
    envs.envs[1].task.hazards.size = 9
    assert envs.step(ACTIONS)[2].tolist() == [0, 1]


def test_changed_classes_and_other_configs_get_a_list(safety_gymnasium, monkeypatch):
    def make(**config):
        return safety_gymnasium.vector.make("SafetyPointGoal1-v0", 2, False, config=config)

    assert isinstance(make(**{"hazards.num": 2, "goal.size": 0.25, "reward_conf.reward_clip": 1}), LiveBatch)
    envs = make(**{"agent.locations": [(1, 1)]})
    envs.reset(seed=0)
    assert_allclose([env.task.agent.pos[:2] for env in envs.envs], 1, atol=1e-8)

    class Lazy(safety_gymnasium.tasks.GoalLevel1):
        def calculate_reward(self):
            return 3

    for owner, name, value in [
        (safety_gymnasium.tasks, "GoalLevel1", Lazy),
        (safety_gymnasium.tasks.GoalLevel0, "calculate_reward", Lazy.calculate_reward),
    ]:
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, value)
            envs = make()
            envs.reset(seed=0)
            assert envs.step(ACTIONS)[1].tolist() == [3, 3]
    assert isinstance(make(), LiveBatch)
    monkeypatch.setattr(conf.PlacementsConf, "margin", 0.1)
    assert not isinstance(make(), LiveBatch)
