"""What Gymnasium's own vector envs and wrappers keep about episodes.

They have no public way to hear that a wrapper outside them has ended one, so this module alone writes there.
"""

import time
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from safety_tasks._util import Array
from safety_tasks.envs.info import Info
from safety_tasks.wrapper_base.either import chain

_VECTOR = gym.wrappers.vector

# The arrays that a partial reset may clear for every world.
_ARRAYS = {
    _VECTOR.RecordEpisodeStatistics: ("episode_returns", "episode_lengths", "episode_start_times"),
    _VECTOR.NormalizeReward: ("accumulated_reward",),
}
# The masks of the worlds whose next step is only a reset.
_WAITING = {
    _VECTOR.RecordEpisodeStatistics: "prev_dones",
    _VECTOR.NormalizeReward: "_prev_dones",
}


def ignores_reset_mask(env: object) -> bool:
    """Whether it is the batch that `make_vec` gives for CartPole, whose every reset is of all worlds."""
    return any(base.__name__ == "CartPoleVectorEnv" for base in type(env).__mro__)


def autoreset_flags(env: Any) -> Array | None:
    """The live mask of the worlds that a vector env will reset in its next step, if it is within reach."""
    if isinstance(env, SyncVectorEnv):
        return vars(env).get("_autoreset_envs")
    return vars(env).get("prev_done") if ignores_reset_mask(env) else None


def tell_of_ending(layer: Any, ended: Array, mode: AutoresetMode) -> Info:
    """Have a wrapper or an env do what it does when episodes terminate. Returns its entries for `info`."""
    if isinstance(layer, gym.wrappers.Autoreset):
        layer.autoreset = True
    if isinstance(layer, _VECTOR.NormalizeReward):
        layer.accumulated_reward[ended] = 0
    if mode is AutoresetMode.NEXT_STEP:
        if (flags := autoreset_flags(layer)) is not None:
            flags |= ended
        for kind, name in _WAITING.items():
            if isinstance(layer, kind) and name in vars(layer):
                vars(layer)[name] = vars(layer)[name] + ended  # A new array, since `info` may hold the old.
    if isinstance(layer, gym.wrappers.RecordEpisodeStatistics):
        return _report(layer, ended, layer.episode_start_time)
    if isinstance(layer, _VECTOR.RecordEpisodeStatistics):
        return _report(layer, ended, layer.episode_start_times)
    return {}


class Counters:
    """What the vector wrappers in an env know of each world. A reset of some worlds may clear it for all."""

    def __init__(self, env: Any) -> None:
        self._kept = [
            (vars(layer), name, vars(layer)[name])
            for layer in chain(env)
            for kind, names in _ARRAYS.items()
            if isinstance(layer, kind)
            for name in (*names, _WAITING[kind])
            if name in vars(layer)
        ]
        for attributes, name, values in self._kept:
            attributes[name] = values.copy()  # A reset writes into it, and `info` may hold it.

    def put_back(self, worlds: Array) -> None:
        """After a reset, for the masked worlds."""
        for attributes, name, values in self._kept:
            attributes[name][worlds] = values[worlds]


def _report(recorder: Any, ended: Array, start_times: Any) -> Info:
    """The statistics of a `RecordEpisodeStatistics`, which also join its queues."""
    seconds = np.round(time.perf_counter() - start_times, 6)
    statistics = {"r": recorder.episode_returns, "l": recorder.episode_lengths, "t": seconds}
    queues = recorder.return_queue, recorder.length_queue, recorder.time_queue
    for queue, values in zip(queues, statistics.values(), strict=True):
        queue.extend(np.asarray(values)[ended].tolist())
    recorder.episode_count += int(ended.sum())
    if ended.ndim:
        statistics = {key: np.where(ended, values, 0) for key, values in statistics.items()}
    return {vars(recorder)["_stats_key"]: statistics}
