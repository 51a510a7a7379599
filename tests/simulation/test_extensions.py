"""An extension in a user's own file gets all that the built-in ones do."""

import copy
import gc
import pickle
import weakref
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from safety_tasks import load_state
from safety_tasks.margins import Adversarial
from safety_tasks.simulation import ArraySpec, Extension
from tests.support import FORWARD, STILL, Lava, drive, plain_mujoco, started


class Battery(Extension):
    """Each step drains the size of its first control. An empty one cuts the controls, and costs."""

    def arrays(self):
        return {"battery": ArraySpec(fill=3.0), "drains": ArraySpec((100,), rarely_written=True)}

    def cost_terms(self):
        return [("cost_empty", None)]

    def before_physics(self, step):
        step.worlds.bodies.ctrl[step.state.array("battery") <= 0] = 0

    def after_physics(self, step):
        drain = np.abs(step.state.action[:, 0]) * step.live
        step.worlds.arrays["battery"] -= drain
        step.worlds.write("drains", (np.arange(len(drain)), step.state.steps), drain)

    def add_to_outcome(self, step):
        step.charge("cost_empty", step.state.array("battery") <= 0)

    def info(self, worlds, outcome):
        return {"battery": worlds.arrays["battery"]}

    def valid_ranges(self, worlds):
        return {"battery": (-1, 3)}


@dataclass(frozen=True, kw_only=True)
class Charger(Lava):
    cost: float = 0.0

    def extensions(self, task):
        return [Battery]


def test_it_changes_the_controls_charges_and_reports():
    env = started("SafetyGoal0-v0", geoms=[Charger(), Charger(name="second")])
    infos = drive(env, FORWARD, 5)
    assert [info["battery"] for info in infos] == [2, 1, 0, 0, 0]
    assert [info["cost_empty"] for info in infos] == [info["cost"] for info in infos] == [0, 0, 1, 1, 1]
    assert_array_equal(env.unwrapped.state.action, [STILL])
    assert env.reset()[1]["battery"] == 3


def test_its_arrays_are_saved_copied_and_checked(tmp_path):
    env = started("SafetyGoal0-v0", geoms=[Charger()])
    env.step([0.5, 0])
    env.unwrapped.get_state().save(tmp_path / "state")
    restored = gym.make("SafetyGoal0-v0", geoms=[Charger()])
    restored.unwrapped.set_state(load_state(tmp_path / "state"))
    for other in (restored, copy.deepcopy(env), pickle.loads(pickle.dumps(env))):
        assert other.step(FORWARD)[4]["battery"] == 1.5
    env.unwrapped.simulation.worlds.arrays["battery"][:] = 7
    with pytest.raises(ValueError, match="'battery' is out of range"):
        restored.unwrapped.set_state(env.unwrapped.get_state())


def test_its_arrays_are_undone_with_a_failed_step(monkeypatch):
    env = started("SafetyGoal0-v0", geoms=[Charger()])
    monkeypatch.setattr(Battery, "after_step", lambda self, step: 1 / 0, raising=False)
    with pytest.raises(ZeroDivisionError):
        env.step(FORWARD)
    assert env.unwrapped.state.array("battery") == 3
    assert not env.unwrapped.state.array("drains").any()


def test_hooks_run_in_the_order_that_they_are_listed_in():
    hooks = ["before_layout", "after_layout", "after_reset"]
    hooks += ["before_physics", "after_physics", "add_to_outcome", "update", "after_step"]
    calls = []
    recorder = type(
        "Recorder", (Extension,), {hook: lambda *_, hook=hook: calls.append(hook) for hook in hooks}
    )
    env = gym.make("SafetyGoal0-v0")
    env.unwrapped.simulation.add_extension(recorder)
    env.reset(seed=0)
    env.step(STILL)
    assert calls == hooks == [name for name in vars(Extension) if name in hooks]


def test_a_robot_that_is_held_does_not_move_while_its_neighbour_does():
    class HoldFirst(Extension):
        def before_physics(self, step):
            step.moving[0] = False

    envs = gym.make_vec("SafetyGoal0-v0", 2)
    envs.simulation.add_extension(HoldFirst)
    envs.reset(seed=0, options={"layout": {"agent": [0, 0, 0]}})
    drive(envs, [FORWARD, FORWARD], 5)
    assert_allclose(envs.state.robot_position[0, :2], 0)
    assert envs.state.robot_position[1, 0] > 0.005
    assert_array_equal(envs.state.steps, [5, 5])


def test_forces_add_up():
    class Wind(Extension):
        def before_physics(self, step):
            step.worlds.bodies.wrench[:, 0] += 0.002

    env = started("SafetyGoal0-v0", {"agent": [0, 0, 0]})
    env.unwrapped.simulation.add_extension(Wind)
    mass = plain_mujoco(env)[0].body("agent").subtreemass[0]
    drive(Adversarial(env, acceleration=0.2), [0, 0, 1, 0], 400)
    # At its terminal speed, the force equals that speed times the damping.
    assert env.unwrapped.state.robot_velocity[0, 0] == pytest.approx((0.002 + 0.2 * mass) / 0.01, rel=1e-4)


def test_two_extensions_cannot_share_an_array():
    class Rival(Extension):
        def arrays(self):
            return {"battery": ArraySpec()}

    @dataclass(frozen=True, kw_only=True)
    class Both(Charger):
        def extensions(self, task):
            return [Battery, Rival]

    with pytest.raises(ValueError, match="named 'battery' already"):
        gym.make("SafetyGoal0-v0", geoms=[Both()])


def test_a_dropped_env_is_freed_without_the_garbage_collector():
    envs = Adversarial(gym.make_vec("SafetyMaze2-v0", 2, margins=True, action_noise=0.1))
    envs.reset(seed=0)
    envs.step(envs.action_space.sample())
    gc.collect()  # Compiling a kernel leaves frames behind.
    simulation = weakref.ref(envs.unwrapped.simulation)
    del envs
    assert simulation() is None


def test_a_push_ends_with_its_episode():
    class ThreeSteps(gym.Wrapper):
        def step(self, action):
            return [self.env.step(action) for _ in range(3)][-1]

    env = Adversarial(ThreeSteps(gym.wrappers.Autoreset(gym.make("SafetyGoal0-v0", max_episode_steps=1))))
    env.reset(seed=0)
    env.step([0, 0, 1, 0])
    assert not env.unwrapped.state.robot_velocity.any()
