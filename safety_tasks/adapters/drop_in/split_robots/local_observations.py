"""What each agent of a split robot observes: its own joints, those near them, and the root."""

import functools
import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import mujoco
import numpy as np

from safety_tasks._util import Array, checks
from safety_tasks.adapters.drop_in.split_robots.joint_graphs import Entries, Field, Joint

Reading = Callable[[Any], Any]
"""Gives some numbers of an `MjData`."""

Rings = dict[int, list[Joint]]
"""By their distance from an agent, the joints that it observes. Its own are at 0."""

_INDEX_OF = {"qpos": "qpos_ids", "qvel": "qvel_ids", "qfrc_actuator": "qvel_ids"}
_BODY_WIDTHS = {"cinert": 10, "cvel": 6, "cfrc_ext": 6}


def rings_round(own: Iterable[Joint], edges: Sequence[Collection[Joint]], depth: int) -> Rings:
    """The joints within so many edges of an agent's own. Each ring is in the order of the labels."""
    rings = {}
    ring, seen = set(own), set(own)
    for distance in range(depth + 1):
        rings[distance] = sorted(ring, key=lambda joint: joint.label)
        ring = {joint for edge in edges if ring.intersection(edge) for joint in edge} - seen
        seen |= ring
    return rings


def checked_categories(field: str, categories: object, joints: Iterable[Joint]) -> list[str]:
    """A user's list, in which each name is MuJoCo's, or one that a joint has in its `extra_obs`."""
    valid = [*_INDEX_OF, *_BODY_WIDTHS, *(name for joint in joints for name in joint.extra_obs)]
    return [checks.choice(f"category in {field}", name, valid) for name in checks.items(field, categories)]


def readings_of(
    rings: Rings, categories: Sequence[Sequence[str]], root: Sequence[Joint], root_categories: Sequence[str]
) -> list[Reading]:
    """An agent's observation: the rings joint by joint, and then the root category by category."""
    local = [(joint, name) for k, ring in rings.items() for joint in ring for name in categories[k]]
    shared = [(joint, name) for name in root_categories for joint in root]
    return _readings(local) + _readings(shared)


def _readings(wanted: Iterable[tuple[Joint, str]]) -> list[Reading]:
    readings: list[Reading] = []
    seen: set[tuple[str, int]] = set()  # A body that several joints have is observed once.
    for joint, category in wanted:
        if category in joint.extra_obs:
            readings.append(joint.extra_obs[category])
        elif category in _INDEX_OF:
            index = getattr(joint, _INDEX_OF[category])
            if index is None:
                raise ValueError(f"{category} cannot be read: {joint.label} has no {_INDEX_OF[category]}")
            readings.append(Entries(Field(category), np.ravel(index).tolist()))
        elif category in _BODY_WIDTHS:
            bodies = [body for body in joint.bodies or () if (category, body) not in seen]
            seen.update((category, body) for body in bodies)
            readings += [_body_reading(category, body, joint.body_fn) for body in bodies]
    return readings


def _body_reading(category: str, body: int, change: Callable[[int, Any], Any] | None) -> Reading:
    width = _BODY_WIDTHS[category]
    entries = Entries(Field(category), range(width * body, width * (body + 1)))
    return entries if change is None else functools.partial(_changed, entries, body, change)


def _changed(entries: Entries, body: int, change: Callable[[int, Any], Any], data: Any) -> Any:
    return change(body, entries(data).tolist())


class LocalObserver:
    """Joins all that is read into one array, from which each agent's observation is one look-up.

    Args:
        readings: By agent.
        example: The robot's data, in any state.
    """

    def __init__(self, readings: dict[str, list[Reading]], example: mujoco.MjData) -> None:
        self._sources = list(dict.fromkeys(map(_source_of, itertools.chain(*readings.values()))))
        sizes = [np.size(source(example)) for source in self._sources]
        parts = np.split(np.arange(sum(sizes)), np.cumsum(sizes))
        columns = dict(zip(self._sources, parts, strict=False))
        self._indices = {agent: _indices_of(own, columns) for agent, own in readings.items()}

    def needs_only(self, fields: Collection[str]) -> bool:
        """Whether these arrays will do in the place of a whole `MjData`."""
        return all(isinstance(source, Field) and source.name in fields for source in self._sources)

    def observe(self, data: Any) -> dict[str, Array]:
        """A new array for each agent."""
        joined = np.concatenate([(), *(source(data) for source in self._sources)], axis=None)
        return {agent: joined[indices] for agent, indices in self._indices.items()}


def _source_of(reading: Reading) -> Reading:
    return reading.field if isinstance(reading, Entries) else reading


def _indices_of(readings: list[Reading], columns: dict[Reading, Array]) -> Array:
    """Where the numbers of some readings lie in the joined array, given the columns of each source."""
    indices: list[int] = []
    for reading in readings:
        if isinstance(reading, Entries):
            indices.extend(columns[reading.field][list(reading.indices)])
        else:
            indices.extend(columns[reading])
    return np.array(indices, int)
