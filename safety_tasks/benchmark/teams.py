"""Steps per second of the MultiGoal tasks. A step of a world counts as one, however many robots it has."""

from typing import Any

import numpy as np

from safety_tasks.benchmark.episodes import time_alone, time_batch
from safety_tasks.benchmark.speed import BareBatch
from safety_tasks.catalogue.ids import get_task, with_robot
from safety_tasks.envs import SafetyParallelVectorEnv, parallel_env

_WARM_UP_STEPS = 300


def time_single(id: str, agents: int, keywords: dict[str, Any], seconds: float) -> dict[str, float]:
    """Whole episodes of the PettingZoo env, with random actions. It needs the `multi` extra."""
    env = parallel_env(id, agents, **keywords)
    space = env.action_spaces[env.possible_agents[0]]
    rng = np.random.default_rng(0)
    table = rng.uniform(space.low, space.high, (env.task.nominal_steps, agents, *space.shape))
    actions = [dict(zip(env.possible_agents, each, strict=True)) for each in table]

    def play(episode: int) -> int:
        length = 0
        while env.agents:
            env.step(actions[(length + episode) % len(actions)])
            length += 1
        return length

    return time_alone(env, play, seconds)


def time_vector(envs: SafetyParallelVectorEnv, threads: int, seconds: float) -> dict[str, float]:
    """Whole episodes with random actions, each with its reset, against bare Goal1 with one such robot."""
    bare = BareBatch(with_robot(get_task("SafetyGoal1-v0"), envs.task.robot), threads)
    bare.run(seconds / 2)
    rng = np.random.default_rng(0)
    rates = time_batch(envs, lambda observations, live: _random_actions(envs, rng), seconds)
    bare.run(seconds / 2)
    return rates | {"episodes_vs_bare_goal1": rates["episodes"] / bare.rate}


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
