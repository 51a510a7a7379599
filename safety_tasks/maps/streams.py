"""Random streams of maps and obstacles. Each comes from an episode's key and its own name alone."""

import hashlib
import threading

import numpy as np


class _Current(threading.local):
    def __init__(self) -> None:
        self.key = 0
        self.streams: dict[str, np.random.Generator] = {}


_current = _Current()


def stream(key: int, name: str, draw: int = 0) -> np.random.Generator:
    """The generator that belongs to an episode's key, a name and the number of a draw."""
    digest = hashlib.blake2b(f"{key} {draw} {name}".encode(), digest_size=16).digest()
    return np.random.Generator(np.random.PCG64(int.from_bytes(digest, "little")))


def current(kind: str) -> np.random.Generator:
    """What a factory's `rng` gives."""
    if kind not in _current.streams:
        _current.streams[kind] = stream(_current.key, f"obstacle {kind}")
    return _current.streams[kind]


def start_episode(key: int) -> None:
    """Have the factories' `rng`, in this thread, start afresh from an episode's key."""
    _current.key = key
    _current.streams = {}


def start_call(key: int, kind: str, draw: int) -> np.random.Generator:
    """The stream for one call of a kind's function, at its `draw`-th chance to act."""
    _current.streams[kind] = stream(key, f"obstacle {kind}", draw)
    return _current.streams[kind]
