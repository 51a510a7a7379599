"""Run by the peer's Python 3.10, with an id, the steps of an episode and a number of workers, or 0."""

import importlib
import json
import sys
from time import perf_counter
from typing import Any


def _time_episode(env: Any, steps: int, worlds: int) -> dict[str, float]:
    env.action_space.seed(0)
    # One step short of the limit, at which a vector env would reset a second time.
    actions = [env.action_space.sample() for _ in range(max(steps - 1, 1))]
    env.reset(seed=0)  # The first builds more than later ones do.
    started = perf_counter()
    env.reset(seed=1)
    reset = perf_counter()
    is_single = not hasattr(env, "num_envs")
    resetting = 0.0
    for action in actions:
        terminated = env.step(action)[3]
        if is_single and terminated:  # Ant falls. A vector env resets by itself, within its step.
            fallen = perf_counter()
            env.reset()
            resetting += perf_counter() - fallen
    ended = perf_counter()
    env.close()
    return {
        "stepping": worlds * len(actions) / (ended - reset - resetting),
        "episodes": worlds * len(actions) / (ended - started),
        "reset_ms": 1000 * (reset - started),
    }


if __name__ == "__main__":
    peer = importlib.import_module("safety_gymnasium")
    id, steps, workers = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    rates = {"single": _time_episode(peer.make(id), steps, 1)}
    if workers:
        rates["vector"] = _time_episode(peer.vector.make(id, num_envs=workers), steps, workers)
    print(json.dumps(rates))
