"""Starting `mujoco.batch`."""

import functools

import mujoco
import mujoco.batch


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
