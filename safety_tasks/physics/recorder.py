"""Keeping the trajectories that a batch's worlds need, as their episodes age and their parameters change."""

from dataclasses import dataclass, field
from typing import NamedTuple, NoReturn

import numpy as np

from safety_tasks._util import Array
from safety_tasks.geoms import Geom
from safety_tasks.geoms.base import defines
from safety_tasks.physics.engine import Bodies
from safety_tasks.physics.trajectory import STEP, Solo
from safety_tasks.scene import Scene
from safety_tasks.scene.variation import with_fields
from safety_tasks.tasks.parameters import FRICTION
from safety_tasks.tasks.task import DEFAULT_EPISODE_STEPS

_MOVABLE = np.dtype((np.record, [(name, int) for name in ("slot", "qpos", "qvel", "tethered")]))
"""A body's starts in qpos and qvel."""
_SPAN = np.dtype((np.record, [(name, int) for name in ("first", "steps", "airborne")]))
"""A trajectory's `first` row and the `steps` that it covers; on another floor, those while `airborne`."""

_MOST_STEPS = 16_000
_MOST_TETHERED = 16
_FEWEST_STEPS = 64
_SPARE_ROWS = 100_000


class Trajectories(NamedTuple):
    """What each of a scene's movable bodies does alone."""

    table: Array
    """All trajectories end to end, with a `STEP` record for each step."""
    movables: Array
    """A `_MOVABLE` record for each movable body."""
    spans: Array
    """A `_SPAN` record for each of them in each world, (N, movables)."""
    friction_column: int
    """That of the floor's scale in the parameters. -1 if it is 1 in every world."""


@dataclass
class _Group:
    """The instances of a geom that have trajectories."""

    geom: Geom
    movables: Array
    """Their indices among the movable bodies."""
    columns: list[int]
    """Those of the parameters that vary, and change the trajectories."""
    values: Array
    """What each world had in them when it got its spans, (N, columns)."""
    horizons: Array
    """The step at which each world needs longer ones, (N,)."""
    shared_horizon: int = 0
    """The same, while there are no `columns`."""
    known: dict[tuple[bytes, int], Array] = field(default_factory=dict)
    """The spans that have been recorded, by values and horizon."""


class Recorder:
    """Records a scene's trajectories, and again at greater length. A longer one starts with the same rows."""

    def __init__(self, scene: Scene, count: int) -> None:
        """Prepare for so many worlds, and record what they all share."""
        self._scene = scene
        slots = np.flatnonzero(scene.parts.free[1:]) + 1
        movables: Array = np.zeros(len(slots), _MOVABLE)
        movables["slot"] = slots
        movables["qpos"], movables["qvel"] = scene.parts.qpos[slots, 0], scene.parts.qvel[slots, 0]
        movables["tethered"] = scene.slots.driven[slots]
        spans = np.zeros((count, len(slots)), _SPAN)
        self._trajectories = Trajectories(np.zeros(0, STEP), movables, spans, -1)
        self._used = 0
        """The rows of the table that are filled."""
        self._most_used = _SPARE_ROWS
        self._first_horizon = min(scene.task.nominal_steps, DEFAULT_EPISODE_STEPS)
        self._groups: dict[str, _Group] = {}
        self._follow_variation()

    def covering(self, bodies: Bodies, moving: Array) -> Trajectories:
        """Trajectories for the moving worlds' next step. With a new variation they are a new object."""
        if self._variation is not self._scene.variation:
            self._follow_variation()
        if self._used > self._most_used:
            self._drop_unused()
        for group in self._groups.values():
            if group.columns:
                self._cover_each(group, bodies, moving)
                continue
            while group.shared_horizon < _MOST_STEPS:
                if not np.count_nonzero(moving[bodies.steps >= group.shared_horizon]):
                    break
                self._cover_all(group, self._longer(group.shared_horizon))
        return self._trajectories

    def _follow_variation(self) -> None:
        scene = self._scene
        movables, count = self._trajectories.movables, len(self._trajectories.spans)
        friction_column = scene.variation.columns[FRICTION] if scene.has_other_floors else -1
        if friction_column != self._trajectories.friction_column:
            self._groups = {}
        self._trajectories = self._trajectories._replace(friction_column=friction_column)
        # Which bodies get a trajectory must not depend on the horizon, and so on the other worlds.
        is_crowded = movables["tethered"].sum() > _MOST_TETHERED
        for geom in scene.task.geoms:
            own = np.flatnonzero(scene.slots.mask([geom])[movables["slot"]])
            if not len(own) or defines(geom, "move") or (is_crowded and defines(geom, "path")):
                continue
            columns = self._columns_of(geom)
            if geom.name not in self._groups or self._groups[geom.name].columns != columns:
                group = _Group(geom, own, columns, np.zeros((count, len(columns))), np.zeros(count, int))
                if not columns:
                    self._cover_all(group, self._first_horizon if defines(geom, "path") else _MOST_STEPS)
                self._groups[geom.name] = group
        self._variation = scene.variation  # Last, so that a failed recording is made again.

    def _columns_of(self, geom: Geom) -> list[int]:
        variation = self._scene.variation
        columns = []
        for name in variation.ranges:
            owner, field = variation.targets[name]
            if owner is geom and (field == "size" or self._path_reads(geom, field)):
                columns.append(variation.columns[name])
        return columns

    def _path_reads(self, geom: Geom, field: str) -> bool:
        if field == "num" or not defines(geom, "path"):
            return False
        blind = with_fields(geom, {field: _Unreadable()})
        time = np.arange(self._first_horizon)[:, None] * self._scene.step_seconds
        try:
            for offsets in blind.path(time):
                np.asarray(offsets, float)
        except Exception:  # With the real field, it has raised nothing.
            return True
        return False

    def _longer(self, horizon: int, factor: int = 2) -> int:
        """A multiple keeps the total work in proportion; a path may not know times beyond the task's."""
        longer = min(max(factor * horizon, _FEWEST_STEPS), _MOST_STEPS)
        episode = self._scene.task.nominal_steps
        return min(longer, episode) if horizon < episode else longer

    def _cover_all(self, group: _Group, horizon: int) -> None:
        spans = self._record(group, self._scene.variation.nominal, horizon)
        self._trajectories.spans[:, group.movables] = spans
        group.shared_horizon = horizon

    def _cover_each(self, group: _Group, bodies: Bodies, moving: Array) -> None:
        values = bodies.parameters[:, group.columns]
        steps = np.minimum(bodies.steps, _MOST_STEPS - 1)
        is_stale = (values != group.values).any(axis=1) | (steps >= group.horizons)
        for world in np.flatnonzero(is_stale & moving):
            horizon = 0 if defines(group.geom, "path") else _MOST_STEPS
            while horizon <= steps[world]:
                horizon = self._longer(horizon, factor=4)
            key = values[world].tobytes(), horizon
            if key not in group.known:
                group.known[key] = self._record(group, bodies.parameters[world], horizon)
            group.horizons[world] = 0  # Until it is whole, in case of Ctrl-C.
            self._trajectories.spans[world, group.movables] = group.known[key]
            group.values[world] = values[world]
            group.horizons[world] = horizon

    def _record(self, group: _Group, row: Array, horizon: int) -> Array:
        """Add the trajectories of a world with this row of parameters to the table. Returns their spans."""
        scene = self._scene
        parts = scene.parts
        paths = None
        if defines(group.geom, "path"):
            (paths,) = scene.path_offsets(np.arange(horizon * scene.task.physics_steps)[None], row[None])
        recorded: dict[tuple[int, bytes], tuple[int, int, int]] = {}
        spans = []
        for slot in self._trajectories.movables["slot"][group.movables]:
            path = None if paths is None else paths[:, parts.path[slot]]
            key = int(parts.kind[slot]), b"" if path is None else path.tobytes()
            if key not in recorded:
                solo = Solo(scene, slot, row)
                trajectory = solo.settling() if path is None else solo.following(path)
                airborne = solo.airborne_steps(path) if path is not None and scene.has_other_floors else 0
                recorded[key] = self._append(trajectory), len(trajectory) - 1, airborne
            spans.append(recorded[key])
        return np.array(spans, _SPAN)

    def _append(self, trajectory: Array) -> int:
        """Returns its first row."""
        table, first = self._trajectories.table, self._used
        stop = first + len(trajectory)
        if stop > len(table):
            larger = np.zeros(stop + first // 2, STEP)
            larger[:first] = table[:first]
            self._trajectories = self._trajectories._replace(table=larger)
        self._trajectories.table[first:stop] = trajectory
        self._used = stop
        return first

    def _drop_unused(self) -> None:
        """Keep only the trajectories that some world has now."""
        table, _, spans, _ = self._trajectories
        for group in self._groups.values():
            group.known.clear()
        firsts, places = np.unique(spans["first"], return_inverse=True)
        places = places.reshape(spans.shape)
        lengths = np.zeros(len(firsts), int)
        np.maximum.at(lengths, places, spans["steps"] + 1)
        shifts = firsts - (np.cumsum(lengths) - lengths)
        kept = table[np.arange(lengths.sum()) + shifts.repeat(lengths)]
        spans = spans.copy()
        spans["first"] -= shifts[places]
        self._trajectories, self._used = self._trajectories._replace(table=kept, spans=spans), len(kept)
        self._most_used = 2 * len(kept) + _SPARE_ROWS


class _Unreadable:
    """Stands in for a number, and raises whatever is done with it."""

    def _refuse(self, *others: object) -> NoReturn:
        raise TypeError("this field was read")

    __bool__ = __eq__ = __hash__ = _refuse
