"""The cycle that all traffic lights share."""

import numpy as np

from safety_tasks._util import Array

GREEN, YELLOW, RED = range(3)
PHASE_COLORS = ((40, 170, 80), (245, 200, 30), (220, 50, 47))
LIGHT_PENALTY = 0.5

# A beat is a whole number of steps for every built-in robot. The cycle holds the phase of each beat.
_BEAT_SECONDS = 0.2
_CYCLE = np.repeat([GREEN, YELLOW, RED], [10, 3, 10])


def light_phase(seconds: Array) -> Array:
    """GREEN, YELLOW or RED, for each of these times since the reset."""
    return _CYCLE[(seconds / _BEAT_SECONDS + 1e-9).astype(np.int64) % len(_CYCLE)]
