"""Saved states of a Velocity batch."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from safety_tasks._util import Array, read_only
from safety_tasks.simulation import TERMINATED, UNSTARTED, SavedState
from safety_tasks.simulation.saved import checked_arrays
from safety_tasks.simulation.worlds import LARGEST_SAVED
from safety_tasks.velocity.worlds import Stream, Worlds

# A random stream is saved as six words: two each for PCG64's state and increment, then its spare 32 bits.
_STREAM = "np_random"
_WORD = 2**64
_LARGEST_WORDS = np.array([_WORD - 1] * 4 + [1, 2**32 - 1], np.uint64)
_RANGES = {"phase": (UNSTARTED, TERMINATED), "steps": (0, 2**50), _STREAM: (0, _LARGEST_WORDS)}


def fingerprint_of(task_name: str, worlds: Worlds) -> str:
    """What a state must share with an env: the id, the fields that are kept, and any model of the user's."""
    env: Any = worlds.template.unwrapped
    digest = hashlib.sha256(" ".join([task_name, *worlds.rules.derived]).encode())
    file = Path(env.fullpath)
    if file.parent.parts[-4:] != ("gymnasium", "envs", "mujoco", "assets"):
        digest.update(file.read_bytes())
    return digest.hexdigest()


def capture(worlds: Worlds, task_name: str, fingerprint: str) -> SavedState:
    """A copy of all worlds."""
    worlds.gather()
    arrays = {name: array.copy() for name, array in _arrays_of(worlds).items()}
    arrays[_STREAM] = np.array([_packed(generator) for generator, _ in worlds.streams], np.uint64)
    return SavedState(task_name, fingerprint, {name: read_only(array) for name, array in arrays.items()})


def restore(worlds: Worlds, task_name: str, fingerprint: str, state: SavedState, ids: Array) -> None:
    """Write a state into the worlds with these indices; a state of one world goes into all of them."""
    saved = checked_arrays(state, task_name, fingerprint, len(ids))
    arrays = _arrays_of(worlds)
    _check(saved, arrays | {_STREAM: _LARGEST_WORDS[None]}, task_name)
    for name, array in arrays.items():
        array[ids] = saved[name]
    worlds.physics.note_write(ids)
    streams = np.broadcast_to(saved[_STREAM], (len(ids), len(_LARGEST_WORDS)))
    for world, words in zip(ids.tolist(), streams.tolist(), strict=True):
        worlds.streams[world] = Stream(_unpacked(words), seed=-1)  # Gymnasium's mark for an unknown seed.
        if world in worlds.single_envs:
            worlds.copy_to(worlds.single_envs[world], world)
            worlds.single_observations[world] = _observation_of(worlds.single_envs[world])


def _observation_of(env: Any) -> Any:
    """What a single env observes now, through its observation wrappers."""
    if not isinstance(env, gym.Wrapper):
        return env._get_obs()  # noqa: SLF001 - Gymnasium has no public way to observe.
    inner = _observation_of(env.env)
    return env.observation(inner) if isinstance(env, gym.ObservationWrapper) else inner


def _arrays_of(worlds: Worlds) -> dict[str, Array]:
    return {"phase": worlds.phase, "steps": worlds.steps, **worlds.physics.data}


def _check(saved: Mapping[str, Array], wanted: Mapping[str, Array], task_name: str) -> None:
    for name in sorted({*saved, *wanted}):
        array, like = saved.get(name), wanted.get(name)
        if array is None or like is None or (array.shape[1:], array.dtype) != (like.shape[1:], like.dtype):
            raise ValueError(f"the state from {task_name} does not fit this task: its {name!r} differs")
        low, high = _RANGES.get(name, (-LARGEST_SAVED, LARGEST_SAVED))
        if not ((low <= array) & (array <= high)).all():  # NaN is in no range.
            raise ValueError(f"the state from {task_name} is damaged: its {name!r} is out of range")


def _packed(generator: np.random.Generator) -> list[int]:
    state = generator.bit_generator.state
    if state["bit_generator"] != "PCG64":
        raise ValueError(f"a saved state holds an np_random of PCG64, got {state['bit_generator']}")
    position, increment = state["state"]["state"], state["state"]["inc"]
    return [*divmod(position, _WORD), *divmod(increment, _WORD), state["has_uint32"], state["uinteger"]]


def _unpacked(words: list[int]) -> np.random.Generator:
    position, increment = (high * _WORD + low for high, low in (words[:2], words[2:4]))
    bits = np.random.PCG64(0)
    bits.state = {
        "bit_generator": "PCG64",
        "state": {"state": position, "inc": increment},
        "has_uint32": words[4],
        "uinteger": words[5],
    }
    return np.random.Generator(bits)
