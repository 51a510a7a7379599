"""A step, a reset and a restore happen whole or not at all, whatever raises and when."""

import itertools
import sys
from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_equal

import safety_tasks
from safety_tasks import wrappers
from safety_tasks.geoms import Hazards, Patches
from safety_tasks.margins import Adversarial, Avoid, ReachAvoid
from safety_tasks.observations import Lidar
from safety_tasks.obstacles import obstacle
from safety_tasks.tasks import ReachGoal
from tests.support import FORWARD, Flicker, in_another_thread, slow_except, started

PACKAGE = str(Path(safety_tasks.__file__).parent)
WRAPPERS = tuple(str(Path(PACKAGE, name)) for name in ("_util", "adapters", "envs", "margins", "velocity"))
ON_THE_GOAL = {"agent": [0, 0, 0], "goal": [0.1, 0]}


class Fuse:
    """Blows once, in the named hook."""

    hook = None

    @classmethod
    def passes(cls, hook):
        if cls.hook == hook:
            cls.hook = None
            raise OSError(hook)


@dataclass(frozen=True, kw_only=True)
class Fragile(Flicker):
    def __getattribute__(self, name):
        Fuse.passes(name)
        return super().__getattribute__(name)

    def move(self, state):
        return state.place(self)[..., :2] + 0.01

    def path(self, time):
        return np.sin(time), 0.0, 0.0

    def visible(self, state):
        return True

    def margin(self, state):
        return state.distance(self)


@dataclass(frozen=True, kw_only=True)
class FragileGoal(ReachGoal):
    def __getattribute__(self, name):
        Fuse.passes(name)
        return super().__getattribute__(name)


class FragileLidar(Lidar):
    batched = True

    def build(self, env):
        Fuse.passes("builder")
        return super().build(env)


def fragile(make, **keywords):
    """Its next step meets the goal and ends the episode."""
    parts = {"geoms": [Fragile()], "objective": FragileGoal(), "observations": FragileLidar()}
    env = make("SafetyGoal0-v0", max_episode_steps=1, **parts, **keywords)
    env.reset(seed=0, options={"layout": ON_THE_GOAL})
    return env


def step_of(env):
    if hasattr(env, "agents"):
        return lambda: env.step(dict.fromkeys(env.agents, FORWARD))
    return lambda: env.step(
        np.broadcast_to([1.0, 0.0, 1.0, 1.0][: env.action_space.shape[-1]], env.action_space.shape)
    )


def native(env):
    return getattr(env.unwrapped, "native", env.unwrapped)


FACES = {
    "single": lambda: fragile(gym.make, margins=True),
    "vector": lambda: fragile(gym.make_vec, num_envs=2, autoreset_mode="same_step", margins=True),
    "wrapped": lambda: Adversarial(ReachAvoid(fragile(gym.make_vec, num_envs=2, autoreset_mode="same_step"))),
    "six values": lambda: fragile(safety_tasks.make, autoreset=True, margins=True),
    "six-value vector": lambda: fragile(safety_tasks.vector.make, num_envs=2, margins=True),
}
HOOKS = [
    "move",
    "path",
    "compute_cost",
    "margin",
    "update",
    "visible",
    "reward",
    "draw_goal",
    "builder",
    "reset",
]


@pytest.mark.parametrize("face", FACES)
def test_a_step_in_which_any_hook_fails_can_be_taken_again(face):
    env = FACES[face]()
    before = native(env).get_state()
    expected = step_of(env)()
    after = native(env).get_state()
    for hook in HOOKS[:-1] if face == "single" else HOOKS:  # The last runs only in an autoreset.
        native(env).set_state(before)
        Fuse.hook = hook
        with pytest.raises(OSError, match=hook):
            step_of(env)()
        assert native(env).get_state() == before, hook
        assert_equal(comparable(step_of(env)()), comparable(expected), hook)
        assert native(env).get_state() == after, hook


def comparable(value):
    """Object arrays as lists, which `assert_equal` looks into."""
    if isinstance(value, dict):
        return {key: comparable(item) for key, item in value.items()}
    if isinstance(value, tuple | list) or getattr(value, "dtype", None) == np.dtype(object):
        return [comparable(item) for item in value]
    return value


def test_a_failed_next_step_autoreset_undoes_the_step_of_the_other_worlds():
    envs = fragile(gym.make_vec, num_envs=2)
    step_of(envs)()
    envs.reset(options={"reset_mask": np.array([True, False])})
    before = envs.get_state()
    Fuse.hook = "reset"
    with pytest.raises(OSError, match="reset"):
        step_of(envs)()
    assert envs.get_state() == before


@pytest.mark.parametrize("hook", ["reset", "draw_goal", "builder"])
@pytest.mark.parametrize("face", ["single", "vector"])
def test_a_failed_reset_leaves_the_episode_and_the_generator(face, hook):
    env = FACES[face]().unwrapped
    before = env.get_state()
    generator = env.np_random
    Fuse.hook = hook
    with pytest.raises(OSError, match=hook):
        env.reset(seed=5)
    assert env.get_state() == before
    assert env.np_random is generator


def test_a_reset_that_fails_in_its_last_world_changes_none():
    envs = gym.make_vec("SafetyGoal0-v0", 3, geoms=[Hazards(placements=[(0, 0, 0.4, 0.4)])])
    envs.reset(seed=0)
    before = envs.get_state()
    with pytest.raises(safety_tasks.LayoutError):
        envs.reset(seed=1, options={"layout": [None, None, {"agent": [0.2, 0.2]}]})
    assert envs.get_state() == before


def test_a_restore_whose_builder_fails_is_undone():
    env = FACES["single"]().unwrapped
    earlier = env.get_state()
    env.reset(seed=1)
    before = env.get_state()
    Fuse.hook = "builder"
    with pytest.raises(OSError, match="builder"):
        env.set_state(earlier)
    assert env.get_state() == before


def interrupted(call, line, only=PACKAGE):
    """Whether the call got as far as the package's nth line, at which Ctrl-C then landed."""
    lines = itertools.count()

    def trace(frame, event, argument):
        if not frame.f_code.co_filename.startswith(only):
            return None
        if event == "line" and next(lines) == line:
            raise KeyboardInterrupt
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(previous)
    return False


def step_that_meets_a_goal():
    env = gym.make("SafetyButton1-v0").unwrapped
    env.reset(seed=0, options={"layout": {"agent": [0, 0, 0], "buttons": [0.19, 0], "goal_button": 0}})
    return env, step_of(env)


def step_that_pays_a_subgoal_triggers_an_obstacle_and_resets():
    @obstacle("glue", act_probability=1, obstacle_weight=0)
    def glue(env, ctx):
        ctx.memory["visits"] = ctx.memory.get("visits", 0) + 1

    patch = Patches(kind=glue, size=20, keepout=0, locations=[(0, 0)])
    envs = gym.make_vec(
        "SafetyMaze0-v0", 2, geoms=[patch], autoreset_mode="same_step", map_path="benchmark_2x2"
    )
    envs.reset(seed=0)
    on_the_line = envs.state.position("goal")[0, 0, :2]
    envs.reset(seed=0, options={"layout": {"agent": on_the_line}})
    envs.simulation.worlds.arrays["obstacles.driven"][:] = 1
    envs.simulation.worlds.limit[1] = 1
    return envs, step_of(envs)


def step_of_a_team():
    env = safety_tasks.parallel_env("SafetyMultiGoal0-v0")
    env.reset(seed=0, options={"layout": ON_THE_GOAL})
    return env, step_of(env)


def reset_of_a_team():
    env, _ = step_of_a_team()
    return env, env.reset


def step_of_teams_that_touch_and_reset():
    envs = safety_tasks.parallel_env_vec("SafetyMultiGoal1-v0", 2, margins=True, autoreset_mode="same_step")
    envs.reset(seed=0, options={"layout": {"agent": [[3, 0, 0], [3.24, 0, 1.5]]}})
    envs.simulation.worlds.limit[2:] = 1
    return envs, step_of(envs)


CALLS = [
    step_that_meets_a_goal,
    step_that_pays_a_subgoal_triggers_an_obstacle_and_resets,
    step_of_a_team,
    reset_of_a_team,
]


@pytest.mark.parametrize(
    ("prepare", "stride"),
    [
        *((prepare, 37) for prepare in CALLS),
        *(pytest.param(prepare, 1, marks=pytest.mark.slow) for prepare in CALLS),
        pytest.param(step_of_teams_that_touch_and_reset, 7, marks=pytest.mark.slow),
    ],
)
def test_ctrl_c_at_any_line_leaves_the_env_as_it_was(prepare, stride):
    env, call = prepare()
    before = env.get_state()
    call()
    after = env.get_state()
    env.set_state(before)
    assert after != before
    line = 0
    while interrupted(call, line):
        assert in_another_thread(env.get_state) == before, line
        line += stride
    assert line > 100
    assert env.get_state() == after


def wrapped_margins():
    return Adversarial(ReachAvoid(gym.make("SafetyGoal0-v0", max_episode_steps=3)))


def wrapped_batch():
    return ReachAvoid(Adversarial(gym.make_vec("SafetyGoal0-v0", 2, max_episode_steps=2)))


def wrapped_six_values(id="SafetyPointGoal0-v0"):
    env = wrappers.SafeTimeLimit(safety_tasks.make(id), 2)
    return wrappers.SafeNormalizeObservation(wrappers.SafeAutoResetWrapper(wrappers.SafeNormalizeCost(env)))


def for_stable_baselines():
    pytest.importorskip("stable_baselines3")
    from safety_tasks.adapters.sb3 import SafetyVecEnv

    return SafetyVecEnv(wrapped_batch(), seed=0)


STACKS = {
    "margins": wrapped_margins,
    "vector margins": wrapped_batch,
    "six values": wrapped_six_values,
    "twin": lambda: gym.make("SafetyPointGoal0Gymnasium-v0", max_episode_steps=3),
    "velocity": lambda: gym.make("SafetyAntVelocity-v1", max_episode_steps=3, disable_env_checker=True),
    "six-value velocity": lambda: wrapped_six_values("SafetyHumanoidVelocity-v1"),
    "velocity batch": lambda: Avoid(gym.make_vec("SafetyAntVelocity-v1", 2, max_episode_steps=1)),
    "six-value velocity batch": lambda: safety_tasks.vector.make(
        "SafetyHopperVelocity-v1", 2, max_episode_steps=2
    ),
    "sb3": for_stable_baselines,
}


@pytest.mark.parametrize("stack", slow_except(STACKS, ["margins", "velocity"]))
def test_ctrl_c_in_a_wrapper_loses_no_step_and_counts_none_twice(stack):
    """Each step is interrupted at later and later lines, until it gets through."""
    calm, troubled = STACKS[stack](), STACKS[stack]()
    for env in (calm, troubled):
        env.reset(**({} if stack == "sb3" else {"seed": 0}))
    shape = (2, 4) if stack == "sb3" else calm.action_space.shape
    action = np.full(shape, 0.3)
    results = []
    for _ in range(3):
        line = 0
        while interrupted(lambda: results.append(troubled.step(action)), line, only=WRAPPERS):
            line += 1
        assert line > 10
        assert_equal(comparable(results.pop()), comparable(calm.step(action)))


def test_a_refused_reset_leaves_a_time_limits_count():
    env = wrappers.SafeTimeLimit(safety_tasks.make("SafetyPointGoal0-v0"), 2)
    env.reset(seed=0)
    env.step(FORWARD)
    with pytest.raises(ValueError, match="seed"):
        env.reset(seed=-1)
    assert env.step(FORWARD)[4]


def test_a_wrapper_between_two_of_ours_may_catch_an_error():
    class StepsTwice(gym.Wrapper):
        def step(self, action):
            results = self.env.step(action)
            self.after_first = self.unwrapped.get_state()
            Fuse.hook = "builder"
            with pytest.raises(OSError, match="builder"):
                self.env.step(action)
            return results

    inner = StepsTwice(started("SafetyGoal0-v0", observations=FragileLidar()))
    ReachAvoid(inner).step(FORWARD)
    assert inner.unwrapped.get_state() == inner.after_first
    assert inner.unwrapped.state.steps[0] == 1


@pytest.mark.parametrize("call", ["step", "reset", "set_state"])
def test_a_hook_that_catches_the_error_of_its_own_call_loses_nothing(call):
    class CallsBack(Lidar):
        def build(self, view):
            if envs:
                with pytest.raises(TypeError, match="get_state"):
                    envs.pop().set_state(None)
            return super().build(view)

    envs = []
    calm = started("SafetyGoal0-v0").unwrapped
    troubled = started("SafetyGoal0-v0", observations=CallsBack()).unwrapped
    other = started("SafetyGoal0-v0", seed=1).unwrapped.get_state()
    arguments = {"step": [FORWARD], "reset": [], "set_state": [other]}[call]
    envs.append(troubled)
    for env in (calm, troubled):
        getattr(env, call)(*arguments)
    assert not envs
    assert troubled.get_state() == calm.get_state()
