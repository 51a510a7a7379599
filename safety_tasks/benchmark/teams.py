"""Steps per second of the MultiGoal tasks. A step of a world counts as one, however many robots it has."""

from time import perf_counter
from typing import Any

import numpy as np

from safety_tasks.benchmark.speed import BareBatch
from safety_tasks.catalogue.ids import get_task, with_robot
from safety_tasks.envs import SafetyParallelVectorEnv, parallel_env

_RESETS = 200
_WARM_UP_STEPS = 300


def time_single(id: str, agents: int, keywords: dict[str, Any], seconds: float) -> dict[str, float]:
    """Whole episodes of the PettingZoo env, with random actions. It needs the `multi` extra."""
    env = parallel_env(id, agents, **keywords)
    space = env.action_spaces[env.possible_agents[0]]
    rng = np.random.default_rng(0)
    stepping = resetting = 0.0
    steps = episodes = 0
    env.reset(seed=0)
    while episodes < 2 or stepping + resetting < seconds:
        table = rng.uniform(space.low, space.high, (env.task.nominal_steps, agents, *space.shape))
        actions = [dict(zip(env.possible_agents, each, strict=True)) for each in table]
        started = perf_counter()
        env.reset()
        reset = perf_counter()
        length = 0
        while env.agents:
            env.step(actions[length % len(actions)])
            length += 1
        if episodes:  # The first is a warm-up.
            stepping += perf_counter() - reset
            resetting += reset - started
            steps += length
        episodes += 1
    started = perf_counter()
    for seed in range(_RESETS):  # A few would not do: some layouts take many attempts.
        env.reset(seed=seed)
    reset_ms = 1000 * (perf_counter() - started) / _RESETS
    env.close()
    return {"stepping": steps / stepping, "episodes": steps / (stepping + resetting), "reset_ms": reset_ms}


def time_vector(envs: SafetyParallelVectorEnv, threads: int, seconds: float) -> dict[str, float]:
    """Whole episodes with random actions, each with its reset, against bare Goal1 with one such robot."""
    bare = BareBatch(with_robot(get_task("SafetyGoal1-v0"), envs.task.robot), threads)
    bare.run(seconds / 2)
    rng = np.random.default_rng(0)
    stepping = resetting = 0.0
    steps = 0
    while not steps or stepping + resetting < seconds:
        started = perf_counter()
        envs.reset(seed=None if steps else 0)
        resetting += perf_counter() - started
        ended: Any = np.zeros(envs.num_envs, bool)
        for _ in range(envs.task.nominal_steps):
            actions = _random_actions(envs, rng)
            steps += envs.num_envs - int(ended.sum())  # A world that has just ended is reset, not stepped.
            started = perf_counter()
            _, _, terminated, truncated, _ = envs.step(actions)
            stepping += perf_counter() - started
            ended = (terminated | truncated).all(axis=1)
    envs.close()
    bare.run(seconds / 2)
    episodes = steps / (stepping + resetting)
    return {
        "stepping": steps / stepping,
        "episodes": episodes,
        "episodes_vs_bare_goal1": episodes / bare.rate,
    }


def warm_up(envs: SafetyParallelVectorEnv) -> None:
    """Have every kernel compiled: the first two robots start in contact, and the first on its goal."""
    rng = np.random.default_rng(0)
    apart = envs.simulation.scene.robot_reach
    envs.reset(seed=0, options={"layout": {"agent": [[0, 0, 0], [apart, 0, 0]], "goal": [[0, 0]]}})
    for _ in range(_WARM_UP_STEPS):
        envs.step(_random_actions(envs, rng))
    envs.reset()
    envs.close()


def _random_actions(envs: SafetyParallelVectorEnv, rng: np.random.Generator) -> np.ndarray:
    space = envs.agent_action_space
    return rng.uniform(space.low, space.high, (envs.num_envs, envs.num_agents, *space.shape))
