"""Which robots of a world may have met in a step, directly or through movable bodies.

Each robot and movable body is a disc round the place where it started, grown by how far it may have gone.
An island is a set of discs that overlap. What happens in one island cannot have affected another.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from safety_tasks._util import Array, helper, kernel
from safety_tasks.physics import Bodies
from safety_tasks.physics.transfer import row_in
from safety_tasks.scene import ROBOT, Scene
from safety_tasks.teams.rows import team_size

# Only the two ends of a step are known. In between, a body may stray from the straight line as far as
# this acceleration, in m/s², would take it, and so many metres more.
_ACCELERATION = 40.0
_SLACK = 0.003


class _Discs(NamedTuple):
    """Each array has an entry for each robot of a world, and then for each movable body."""

    robots: int
    qpos: Array
    """Where its x and y start in a row's qpos."""
    qvel: Array
    """Likewise in qvel."""
    radius: Array
    """Covers it however it turns or bends, with the slack, in metres. At the scene's own size."""
    step_seconds: float


class Islands:
    """Finds the islands of a scene's worlds.

    An island's label is the index of its first disc. So it is that of its first robot, if it has any.
    """

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        parts = scene.parts
        self._robots = team_size(scene)
        self.movables = np.flatnonzero(parts.free[1:]) + 1
        """The slots of the discs that follow the robots'."""
        self._slots = slots = np.concatenate([np.full(self._robots, ROBOT), self.movables])
        radius = scene.radii.built[slots]
        radius += _SLACK + _ACCELERATION * scene.step_seconds**2 / 8
        self._discs = _Discs(
            self._robots, parts.qpos[slots, 0], parts.qvel[slots, 0], radius, scene.step_seconds
        )

    def start(self, count: int) -> tuple[Array, Array]:
        """The labels and the travel of so many worlds in which nothing has moved or met, each (N, discs)."""
        labels = np.empty((count, len(self._discs.radius)), np.int64)
        labels[:] = np.arange(labels.shape[1])
        return labels, np.zeros(labels.shape)

    def grow(self, before: Bodies, after: Bodies, worlds: Array, labels: Array, travel: Array) -> Array:
        """Add an attempt at the step to the `travel` of these worlds, and join the islands that then overlap.

        Returns:
            Those of the worlds whose islands have changed, and have several robots in one.
        """
        again = np.empty(len(worlds), bool)
        radii = self._discs.radius[None]
        if len((scene_radii := self._scene.radii).slots):
            own = scene_radii.of_worlds(np.ascontiguousarray(before.parameters[:: self._robots]))
            radii = radii + (own - scene_radii.built).take(self._slots, axis=1)
        _grow(
            before.qpos,
            before.qvel,
            after.qpos,
            after.qvel,
            self._discs,
            radii,
            worlds,
            labels,
            travel,
            again,
        )
        return worlds[again]

    def groups(self, worlds: Array, labels: Array) -> Iterator[tuple[bool, Array]]:
        """The islands of these worlds that have several robots, sorted by what model they need.

        Yields:
            Whether they have movable bodies, and the rows of their robots, (islands, robots).
        """
        members = labels[worlds, None, :] == np.arange(self._robots)[:, None]  # (worlds, labels, discs)
        robots = members[..., : self._robots]
        counts = robots.sum(axis=-1)
        have_movables = members[..., self._robots :].any(axis=-1)
        several = counts > 1
        for count, movable in set(
            zip(counts[several].tolist(), have_movables[several].tolist(), strict=True)
        ):
            alike = (counts == count) & (have_movables == movable)
            world, _, robot = np.nonzero(robots & alike[..., None])
            yield movable, (self._robots * worlds[world] + robot).reshape(-1, count)

    def owners(self, worlds: Array, labels: Array) -> Array:
        """The robot whose row has the true copy of each movable body, (len(worlds), movables)."""
        of_movables = labels[worlds, self._robots :]
        return np.where(of_movables < self._robots, of_movables, 0)  # Untouched, it is the same in all rows.


@helper
def _length(x: float, y: float) -> float:
    return math.sqrt(x * x + y * y)


@helper
def _join(labels: Array, a: int, b: int) -> None:
    kept, dropped = min(labels[a], labels[b]), max(labels[a], labels[b])
    for disc in range(len(labels)):
        if labels[disc] == dropped:
            labels[disc] = kept


@kernel
def _grow(
    qpos: Array,
    qvel: Array,
    new_qpos: Array,
    new_qvel: Array,
    discs: _Discs,
    radii: Array,
    worlds: Array,
    labels: Array,
    travel: Array,
    again: Array,
) -> None:
    robots = discs.robots
    for i, world in enumerate(worlds):
        first = robots * world
        for disc in range(len(discs.radius)):
            q, v = discs.qpos[disc], discs.qvel[disc]
            # Every copy of a movable body counts: a robot must keep clear of the one in its own row too.
            start, stop = (first + disc, first + disc + 1) if disc < robots else (first, first + robots)
            for row in range(start, stop):
                shift = _length(new_qpos[row, q] - qpos[row, q], new_qpos[row, q + 1] - qpos[row, q + 1])
                speed = _length(qvel[row, v], qvel[row, v + 1])
                new_speed = _length(new_qvel[row, v], new_qvel[row, v + 1])
                # With the speeds, for a body that has bounced back to where it was.
                reach = shift + discs.step_seconds * max(speed, new_speed)
                travel[world, disc] = max(travel[world, disc], reach)

        changed = False
        radius = radii[row_in(radii, world)]
        for a in range(len(discs.radius)):
            row_a, q_a = first + (a if a < robots else 0), discs.qpos[a]
            for b in range(a):
                row_b, q_b = first + (b if b < robots else 0), discs.qpos[b]
                apart = _length(
                    qpos[row_a, q_a] - qpos[row_b, q_b], qpos[row_a, q_a + 1] - qpos[row_b, q_b + 1]
                )
                needed = radius[a] + travel[world, a] + radius[b] + travel[world, b]
                if apart <= needed and labels[world, a] != labels[world, b]:
                    _join(labels[world], a, b)
                    changed = True

        again[i] = False
        for robot in range(robots):
            again[i] |= changed and labels[world, robot] != robot
