"""What `lookahead` and `Shield` cost, as multiples of the time that plain stepping takes."""

from time import perf_counter
from typing import Any

import numpy as np

from safety_tasks.envs import SafetyEnv, SafetyVectorEnv
from safety_tasks.evaluation.policies import Policy
from safety_tasks.margins.shield import VectorShield
from safety_tasks.tasks import Task

PLANS, HORIZON = 1024, 50


def time_lookahead(task: Task, keywords: dict[str, Any], seconds: float) -> dict[str, float]:
    """Random plans from one state, against a batch that starts there and takes the same actions."""
    task = task.replace(episode_steps=max(task.nominal_steps, HORIZON))
    env = SafetyEnv(task, **keywords)
    envs = SafetyVectorEnv(task, PLANS, **keywords)
    envs.action_space.seed(0)
    actions = np.array([envs.action_space.sample() for _ in range(HORIZON)])
    plans = actions.swapaxes(0, 1).copy()
    rounds: list[tuple[float, float]] = []
    while len(rounds) < 2 or np.sum(rounds[1:]) < seconds:  # The first builds and compiles things.
        env.reset(seed=len(rounds))
        envs.set_state(env.get_state())
        started = perf_counter()
        env.lookahead(plans)
        planned = perf_counter()
        for each in actions:
            envs.step(each)
        rounds.append((planned - started, perf_counter() - planned))
    env.close()
    envs.close()
    planning, stepping = np.mean(rounds[1:], axis=0).tolist()
    return {"plans": PLANS, "horizon": HORIZON, "ms": 1000 * planning, "vs_stepping": planning / stepping}


def time_shield(task: Task, worlds: int, policy: Policy, keywords: dict[str, Any]) -> dict[str, Any]:
    """An episode with a shield and one without, which take turns. The policy's own time is left out."""
    natives = [SafetyVectorEnv(task, worlds, **keywords) for _ in range(2)]
    batches: list[Any] = [natives[0], VectorShield(natives[1])]
    actors = [policy.start(envs, range(worlds)) for envs in natives]
    for envs in batches:  # So that kernels are compiled.
        envs.reset(seed=0)
        envs.step(np.zeros(envs.action_space.shape))
    observations = [envs.reset(seed=0)[0] for envs in batches]
    spent = [0.0, 0.0]
    for _ in range(task.nominal_steps):
        for index, envs in enumerate(batches):
            actions = actors[index](observations[index], np.ones(worlds, bool))
            started = perf_counter()
            observations[index], *_ = envs.step(actions)
            spent[index] += perf_counter() - started
    for envs in batches:
        envs.close()
    rate = worlds * task.nominal_steps / spent[1]
    return {"worlds": worlds, "policy": policy.name, "shielded": rate, "vs_plain": spent[1] / spent[0]}
