"""Running `mujoco.batch` on the env's own threads."""

import functools
import math

import mujoco
import mujoco.batch

_MOST_WORLDS_IN_A_SHARE = 256
_FEWEST_WORLDS_WORTH_SPLITTING = 32
_SHARES_FOR_A_THREAD = 4


@functools.cache
def keep_log_out_of_files() -> None:
    """Otherwise a diverging world would leave MUJOCO_LOG.TXT in the working directory."""
    config = mujoco.MjLogConfig.get()
    config.logto_file = False
    config.set()


def make_batch(model: mujoco.MjModel, size: int, threads: int) -> mujoco.batch.Batch:
    """A batch of `size` simulations of a model, on so many threads."""
    keep_log_out_of_files()
    return mujoco.batch.Batch(model, size, threads)


def share_size(worlds: int, threads: int) -> int:
    """How many worlds go into one call of MuJoCo. Threads take the shares in turn, since some take longer."""
    for_each_thread = math.ceil(worlds / threads)
    if threads > 1 and for_each_thread > _FEWEST_WORLDS_WORTH_SPLITTING:
        for_each_thread = max(
            math.ceil(for_each_thread / _SHARES_FOR_A_THREAD), _FEWEST_WORLDS_WORTH_SPLITTING
        )
    return min(max(for_each_thread, 1), _MOST_WORLDS_IN_A_SHARE)


class Batches:
    """Batches of one model that have no threads of their own: as many as have been in use at once."""

    def __init__(self, model: mujoco.MjModel, worlds: int = _MOST_WORLDS_IN_A_SHARE) -> None:
        """Each has room for a share of so many worlds."""
        self._model = model
        self._size = min(worlds, _MOST_WORLDS_IN_A_SHARE)
        self._idle: list[mujoco.batch.Batch] = []

    def take(self) -> mujoco.batch.Batch:
        """A batch that no other thread has."""
        try:
            return self._idle.pop()
        except IndexError:
            return make_batch(self._model, self._size, 1)

    def give_back(self, batch: mujoco.batch.Batch) -> None:
        """Let any thread take it again."""
        self._idle.append(batch)
