"""NumPy's legacy `RandomState`, one per world, inside kernels. The benchmark's seeds are defined by it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from safety_tasks._util import Array, helper, kernel

_WORDS = 624
TWISTER_SIZE = _WORDS + 1
"""The generator's words, then the index of the next one."""


def seeded_twisters(seeds: Sequence[int]) -> Array:
    """A generator for each seed, (len(seeds), TWISTER_SIZE), as `RandomState(seed)` would start."""
    twisters = np.empty((len(seeds), TWISTER_SIZE), np.uint32)
    _seed(twisters, np.array([seed & 0xFFFFFFFF for seed in seeds], np.int64))
    for twister, seed in zip(twisters, seeds, strict=True):
        if seed >> 32:  # Too large for RandomState as a number, but not as a list of words.
            words = [(seed >> shift) & 0xFFFFFFFF for shift in range(0, seed.bit_length(), 32)]
            twister[:_WORDS] = np.random.RandomState(words).get_state(legacy=False)["state"]["key"]
    return twisters


@kernel
def _seed(twisters: Array, seeds: Array) -> None:
    for world in range(len(seeds)):
        word = seeds[world]
        for i in range(_WORDS):
            twisters[world, i] = word
            word = (1812433253 * (word ^ (word >> 30)) + i + 1) & 0xFFFFFFFF
        twisters[world, _WORDS] = _WORDS


@helper
def _refill(twister: Array) -> None:
    # In three runs, within which no index wraps round, so that the loop can use SIMD.
    for start, stop, following, ahead in ((0, 227, 1, 397), (227, 623, 228, 0), (623, 624, 0, 396)):
        words, nexts, aheads = twister[start:stop], twister[following:], twister[ahead:]
        for i in range(len(words)):
            joined = (words[i] & 0x80000000) | (nexts[i] & 0x7FFFFFFF)
            words[i] = aheads[i] ^ (joined >> 1) ^ (0x9908B0DF * (joined & 1))


@helper
def _next_word(twister: Array) -> int:
    index = np.int64(twister[_WORDS])
    if index >= _WORDS:
        _refill(twister)
        index = np.int64(0)
    twister[_WORDS] = index + 1
    word = int(twister[index])
    word ^= word >> 11
    word ^= (word << 7) & 0x9D2C5680
    word ^= (word << 15) & 0xEFC60000
    return word ^ (word >> 18)


@helper
def uniform(twister: Array, low: float, high: float) -> float:
    """`RandomState.uniform(low, high)`, from one world's generator."""
    upper, lower = _next_word(twister) >> 5, _next_word(twister) >> 6
    return low + (high - low) * ((upper * 67108864.0 + lower) / 9007199254740992.0)


def skip_pending(twisters: Array, pending_draws: Array) -> None:
    """Skip the one number that each step uses up. Done only before a draw, it costs a step nothing."""
    if pending_draws.any():
        _skip(twisters, pending_draws)


@kernel
def _skip(twisters: Array, pending_draws: Array) -> None:
    for world in range(len(pending_draws)):
        for _ in range(2 * pending_draws[world]):
            _next_word(twisters[world])
        pending_draws[world] = 0


def choose(twisters: Array, counts: ArrayLike, chosen: Array) -> None:
    """`RandomState.choice(count)` in each world. There is one count for all, or one for each."""
    _choose(twisters, np.full(len(chosen), counts, np.int64), chosen)


@kernel
def _choose(twisters: Array, counts: Array, chosen: Array) -> None:
    for world, count in enumerate(counts):
        mask = 0
        while mask < count - 1:
            mask = 2 * mask + 1
        chosen[world] = 0 if count == 1 else count
        while chosen[world] >= count:
            chosen[world] = _next_word(twisters[world]) & mask


@kernel
def draw_between(twisters: Array, ends: Array, drawn: Array) -> None:
    """In each world, one uniform number for each row of two ends."""
    for world in range(len(drawn)):
        for i in range(len(ends)):
            drawn[world, i] = uniform(twisters[world], ends[i, 0], ends[i, 1])
