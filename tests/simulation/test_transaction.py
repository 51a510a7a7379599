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
from safety_tasks.geoms import Hazards, Patches
from safety_tasks.margins import Adversarial, ReachAvoid
from safety_tasks.observations import Lidar
from safety_tasks.obstacles import obstacle
from safety_tasks.tasks import ReachGoal
from tests.support import FORWARD, Flicker

PACKAGE = str(Path(safety_tasks.__file__).parent)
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
    if isinstance(value, tuple) or getattr(value, "dtype", None) == np.dtype(object):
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


def interrupted(call, line):
    """Whether the call got as far as the package's nth line, at which Ctrl-C then landed."""
    lines = itertools.count()

    def trace(frame, event, argument):
        if not frame.f_code.co_filename.startswith(PACKAGE):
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


@pytest.mark.parametrize("stride", [37, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "prepare",
    [
        step_that_meets_a_goal,
        step_that_pays_a_subgoal_triggers_an_obstacle_and_resets,
        step_of_a_team,
        reset_of_a_team,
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
        assert env.get_state() == before, line
        line += stride
    assert line > 100
    assert env.get_state() == after
