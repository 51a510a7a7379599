"""The checks that every native vector env makes of its calls."""

from collections.abc import Sequence

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode

from safety_tasks._util import Array, checks, numbers
from safety_tasks.simulation import UNSTARTED

_MODES = {name: mode for mode in AutoresetMode for name in (mode.value, mode.name.lower())}


def checked_mode(mode: AutoresetMode | str) -> AutoresetMode:
    """An autoreset mode, from itself or its name."""
    if isinstance(mode, AutoresetMode):
        return mode
    return _MODES[checks.choice("autoreset_mode", mode, _MODES)]


def checked_mask(field: str, mask: object, count: int) -> Array:
    """Which of `count` worlds a call is for. None selects all."""
    if mask is None:
        return np.ones(count, bool)
    array = numbers(field, mask, (count,))
    if array.dtype != bool:
        raise TypeError(f"{field} must be booleans, got {array.dtype}")
    if not array.any():
        raise ValueError(f"{field} must select at least one world")
    return array


def checked_seeds(seed: object, count: int) -> Sequence[int | None]:
    """A seed or None for each of `count` worlds, from the `seed` of a reset."""
    if seed is None:
        return [None] * count
    if not checks.is_list(seed):
        first = checks.seed(seed)
        return range(first, first + count)
    seeds = checks.items("seed", seed)
    if len(seeds) != count:
        raise ValueError(f"seed must be an integer or a list of {count}, got {len(seeds)} seeds")
    return [None if each is None else checks.seed(each) for each in seeds]


def check_may_autoreset(
    phase: Array, waiting: Array, mode: AutoresetMode, mask: str = "terminated | truncated"
) -> None:
    """Raise `ResetNeeded` unless a step may reset the worlds that are `waiting`, given by index.

    `mask` is the code with which a caller finds those worlds, for the message.
    """
    if (phase[waiting] == UNSTARTED).any():
        raise ResetNeeded("call reset() before step()")
    if mode is AutoresetMode.DISABLED:
        ended = checks.shown(waiting.tolist())
        advice = f"call reset(options={{'reset_mask': {mask}}}) first"
        raise ResetNeeded(f"autoreset is disabled and worlds {ended} have ended: {advice}")
