"""Following a route: a goal that moves from each waypoint to the next."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from safety_tasks._util import Array, checks
from safety_tasks.tasks.objectives import ReachGoal

if TYPE_CHECKING:
    from safety_tasks import GoalDraw, State, Task

_STARTS = ("random", "first")
_MOST_WAYPOINTS = 10_000
_SHIFT = 1e-6  # Metres between two visits to one point.


@dataclass(frozen=True, kw_only=True)
class FollowWaypoints(ReachGoal):
    """Drive into the goal, which then moves to the next waypoint. Progress is measured in a straight line.

    The robot starts on a waypoint, with the goal on the next. If the task's `start` or a layout puts it
    elsewhere, the goal is the first waypoint, or with `start="random"` the nearest. A layout that gives the
    goal chooses the waypoint nearest to that place.

    Raises:
        TypeError: A field has the wrong type.
        ValueError: There are fewer than two waypoints, one repeats the one before, or `start` is unknown.
    """

    waypoints: Sequence[Sequence[float]]
    """Each `(x, y)`, in metres, in the order of the route. It may come back to a point."""
    closed: bool = True
    """Whether the first waypoint follows the last. If not, reaching the last terminates the episode."""
    start: str = "random"
    """The waypoint that the robot starts on: the `"first"`, or a `"random"` one that has a next."""

    def __post_init__(self) -> None:
        super().__post_init__()
        kind = type(self).__name__
        rows = checks.items(f"{kind} waypoints", self.waypoints)
        if not 2 <= len(rows) <= _MOST_WAYPOINTS:
            raise ValueError(f"{kind} needs from 2 to {_MOST_WAYPOINTS} waypoints, got {len(rows)}")
        points = [checks.vector(f"{kind} waypoints[{i}]", row, "[x, y]", 2) for i, row in enumerate(rows)]
        checks.settle(
            self,
            waypoints=tuple(points),
            closed=checks.flag(f"{kind} closed", self.closed),
            start=checks.choice(f"{kind} start", self.start, _STARTS),
        )
        for index, (before, point) in enumerate(pairwise(points), 1):
            if math.dist(before, point) < _SHIFT:
                raise ValueError(f"{kind} waypoints[{index}] repeats the one before it, {point}")
        if self.closed and math.dist(points[-1], points[0]) < _SHIFT:
            raise ValueError(
                f"{kind} returns to the first waypoint by itself: drop the last, or set closed=False"
            )

    def check_task(self, task: Task) -> None:
        kind = type(self).__name__
        if task.map is not None:
            raise ValueError(f"{kind} cannot be used with a map, which has a route of its own")
        for geom in task.geoms:
            if geom.name == self.goal and (geom.num > 1 or geom.locations or geom.placements):
                raise ValueError(
                    f"{kind} places {self.goal!r}: give it num=1, and no locations or placements"
                )

    def start_rectangles(self) -> Sequence[Sequence[float]]:
        return [(x, y, x, y) for x, y in self._start_places()]

    def draw_goal(self, state: State, goals: GoalDraw) -> None:
        places = self._places()
        index, off_route = _nearest(places, state.place(self.goal)[:, 0, :2])
        if self.goal not in goals.given:
            # A reset leaves the goal wherever the layout drew it.
            is_new = (state.steps == 0) & (off_route > 0)
            index = np.where(is_new, self._first_target(state), index + 1)
        if self.closed:
            index %= len(places)
        else:
            goals.end(index == len(places))
            index = np.minimum(index, len(places) - 1)
        goals.move(self.goal, places[index])

    def _places(self) -> Array:
        """The waypoints, with repeats a hair apart. The goal's place is then all the memory a world needs."""
        places = np.array(self.waypoints, float)
        visits: Counter[Sequence[float]] = Counter()
        for place, waypoint in zip(places, self.waypoints, strict=True):
            place[0] += _SHIFT * visits[waypoint]
            visits[waypoint] += 1
        return places

    def _start_places(self) -> Array:
        if self.start == "first":
            return self._places()[:1]
        return self._places() if self.closed else self._places()[:-1]

    def _first_target(self, state: State) -> Array:
        index, distance = _nearest(self._start_places(), state.robot_position[:, :2])
        return index + (distance <= state.geom(self.goal).size)


def _nearest(places: Array, points: Array) -> tuple[Array, Array]:
    """For each of N points, the index of the nearest place, and the distance to it."""
    distances = np.linalg.norm(points[:, None] - places, axis=-1)
    return distances.argmin(axis=1), distances.min(axis=1)
