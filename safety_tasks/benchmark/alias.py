"""What a single env costs under the alias, used as a script would use it."""

import importlib
from time import perf_counter

import numpy as np

from safety_tasks import adapters
from safety_tasks.adapters.registration import make

_STEPS_IN_A_TURN = 50


def time_alias(id: str, episode_steps: int, **keywords: str) -> dict[str, float]:
    """Steps per second of `safety_tasks.make`, of the alias, and of the alias with `task.data` in hand.

    Each plays random actions for an episode's length, resets included, after doing so once to warm up.
    They take turns, so that the machine's drift evens out.
    """
    adapters.install_as_safety_gymnasium()
    aliased = importlib.import_module("safety_gymnasium").make
    makers = {"own": make, "alias": aliased, "data": aliased}
    envs = {name: maker(id, episode_steps, **keywords) for name, maker in makers.items()}
    space = envs["own"].action_space
    actions = np.random.default_rng(0).uniform(space.low, space.high, (episode_steps, *space.shape))
    for seed in range(2):
        spent = dict.fromkeys(envs, 0.0)
        ended = dict.fromkeys(envs, True)
        for first in range(0, episode_steps, _STEPS_IN_A_TURN):
            for name, env in envs.items():
                started = perf_counter()
                for action in actions[first : first + _STEPS_IN_A_TURN]:
                    if ended[name]:
                        env.reset(seed=None if first else seed)
                        if name == "data":
                            _ = env.task.data
                    ended[name] = any(env.step(action)[3:5])
                spent[name] += perf_counter() - started
    rates = {name: episode_steps / seconds for name, seconds in spent.items()}
    return rates | {"alias_vs_own": rates["alias"] / rates["own"]}
