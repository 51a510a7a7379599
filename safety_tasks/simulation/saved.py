"""Saved states: copies of worlds, tied to the task that they came from."""

from __future__ import annotations

import dataclasses
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from safety_tasks._util import checks
from safety_tasks._util.arrays import Array, read_only
from safety_tasks._util.files import PathLike
from safety_tasks.maps.kinds import Obstacle
from safety_tasks.maps.pool import kinds_in_play
from safety_tasks.maps.tile_map import TileMap
from safety_tasks.maps.tiles import MASKS
from safety_tasks.robots import Robot
from safety_tasks.simulation.state_file import read_state, write_state
from safety_tasks.simulation.worlds import TERMINATED, UNSTARTED, Worlds
from safety_tasks.tasks.task import Task

# What changes how a task is reported or drawn, but not how its worlds go on.
_PRESENTATION = {
    "name",
    "cost_mode",
    "contact_mode",
    "episode_steps",
    "observations",
    "observation_noise",
    "observe",
    "rgba",
    "robot",
}


@dataclass(frozen=True, eq=False, repr=False)
class SavedState:
    """Everything about some worlds, random streams and step counts included. Index it to pick worlds."""

    task_name: str
    _fingerprint: str
    _arrays: Mapping[str, Array]
    _generator: Mapping[str, Any] | None = None
    """The state of the env's `np_random`."""

    def __len__(self) -> int:
        return len(self._arrays["phase"])

    def __getitem__(self, worlds: int | slice | Sequence[int] | Array) -> SavedState:
        ids = np.atleast_1d(np.arange(len(self))[worlds])
        arrays = {name: read_only(array[ids]) for name, array in self._arrays.items()}
        return dataclasses.replace(self, _arrays=arrays)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, SavedState)
            and (self._fingerprint, self._arrays.keys()) == (other._fingerprint, other._arrays.keys())
            and all(
                np.array_equal(array, other._arrays[name], equal_nan=True)
                for name, array in self._arrays.items()
            )
        )

    def __repr__(self) -> str:
        return f"<SavedState of {len(self)} world(s) of {self.task_name}>"

    def save(self, path: PathLike) -> None:
        """Write a file that `load_state` reads, in this release or any later one."""
        write_state(path, self.task_name, self._fingerprint, dict(self._arrays), self._generator)


def load_state(path: PathLike) -> SavedState:
    """Read what `SavedState.save` wrote. The file holds only numbers and text."""
    task_name, fingerprint, arrays, generator = read_state(path)
    return SavedState(
        task_name, fingerprint, {name: read_only(array) for name, array in arrays.items()}, generator
    )


def capture(task: Task, fingerprint: str, worlds: Worlds) -> SavedState:
    arrays = {name: _packed(a) if a.dtype == object else a.copy() for name, a in worlds.arrays.items()}
    return SavedState(task.name, fingerprint, {name: read_only(array) for name, array in arrays.items()})


def _packed(texts: Array) -> Array:
    """Bytes of any length as numbers, padded with zeros along a new last axis."""
    return texts.astype(bytes)[..., None].view(np.uint8)


def _unpacked(numbers: Array) -> Array:
    padded = np.concatenate([numbers, np.zeros((*numbers.shape[:-1], 1), np.uint8)], axis=-1)
    return padded.view(f"S{padded.shape[-1]}")[..., 0].astype(object)


def restore(state: SavedState, task: Task, fingerprint: str, worlds: Worlds, ids: Array) -> None:
    """Write the state into these worlds; a state of one world goes into all of them."""
    if not isinstance(state, SavedState):
        raise TypeError(f"state must come from get_state(), got {checks.shown(state)}")
    if state._fingerprint != fingerprint:
        variant = " with other geoms or options" if state.task_name == task.name else ""
        raise ValueError(
            f"the state is of another task: it is from {state.task_name}{variant}, not {task.name}"
        )
    if len(state) not in (1, len(ids)):
        raise ValueError(
            f"the state holds {len(state)} worlds, but must hold 1 or {len(ids)}; pick with state[i]"
        )
    arrays = dict(state._arrays)
    for name in sorted({*worlds.arrays, *arrays}):
        saved, own = arrays.get(name), worlds.arrays.get(name)
        if saved is not None and own is not None and (own.dtype, saved.dtype) == (object, np.uint8):
            saved = arrays[name] = _unpacked(saved)
        if saved is None or own is None or (saved.shape[1:], saved.dtype) != (own.shape[1:], own.dtype):
            raise ValueError(
                f"the state from {state.task_name} does not fit {task.name}: its {name!r} differs"
            )
    restored = Worlds(arrays)
    if damaged := _out_of_range(restored):
        raise ValueError(f"the state from {state.task_name} is damaged: its {damaged!r} is out of range")
    worlds.put(ids, restored)


def _out_of_range(worlds: Worlds) -> str | None:
    """Kernels index and loop by these values without further checks."""
    slots, steps = worlds.bodies.position.shape[1], worlds.bodies.steps
    limits: dict[str, Any] = {
        "steps": (0, 2**50),
        "owed": (0, np.minimum(steps, 2**31)),
        "target": (-1, slots - 1),
        "phase": (UNSTARTED, TERMINATED),
    }
    limits |= dict.fromkeys(("anchor", "position", "rotation"), (-1e11, 1e11))
    if "map.tiles" in worlds.arrays:
        _, height, width, _ = worlds.arrays["map.tiles"].shape
        limits["map.tiles"] = (0, -1, 0, -1, -1, 0), (15, 2**15, len(MASKS) - 1, width * height, 3, 1)
        limits["map.start"] = 0, (width - 1, height - 1, 3)
    if "obstacles.driven" in worlds.arrays:
        limits["obstacles.chances"] = 0, 2**50
        limits["obstacles.driven"] = 0, worlds.arrays["obstacles.chances"] + 1e4
    for name, (low, high) in limits.items():
        if not ((low <= worlds.arrays[name]) & (worlds.arrays[name] <= high)).all():
            return name
    return None


def task_fingerprint(task: Task) -> str:
    """Equal for tasks whose worlds go on alike. Defaults are left out, so a new field changes nothing."""
    described = [_described_robot(task.robot), [geom.name for geom in task.geoms], _described(task)]
    described += [
        [
            kind.key,
            0 if isinstance(task.map, TileMap) else kind.weight * kind.on_map,
            _described(kind.surfaces),
        ]
        for kind in kinds_in_play(task)
    ]
    return hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()[:32]


def _described_robot(robot: str | Robot) -> Any:
    """A user's robot goes by what its file holds, so that it may be moved."""
    if isinstance(robot, str):
        return robot
    return [hashlib.sha256(Path(robot.file).read_bytes()).hexdigest(), robot.min_height, robot.start_joints]


def _described(value: Any) -> Any:
    if isinstance(value, TileMap):
        return _described([value.exits, value.start, value.goal, value.kinds, value.kind, value.mask])
    if isinstance(value, Obstacle):
        return _described(value.kind.key)
    if dataclasses.is_dataclass(value):
        fields = {
            field.name: described
            for field in dataclasses.fields(value)
            if field.name not in _PRESENTATION
            and (described := _described(getattr(value, field.name, None))) != _described(field.default)
        }
        return [type(value).__name__, fields]
    if isinstance(value, np.ndarray | np.generic):
        return _described(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): _described(item) for key, item in value.items()}
    if checks.is_list(value):
        return [_described(item) for item in value]
    if isinstance(value, int | float):
        return float(value)
    return value if value is None or isinstance(value, str) else type(value).__name__
