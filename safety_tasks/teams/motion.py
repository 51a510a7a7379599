"""Geoms that a `path` or a `move` drives, in a world that has several robots."""

import numpy as np

from safety_tasks._util import Array
from safety_tasks.geoms import Geom
from safety_tasks.geoms.base import defines
from safety_tasks.physics import Bodies
from safety_tasks.scene import Scene
from safety_tasks.simulation import RUNNING, State, Worlds
from safety_tasks.simulation.motion import Motion
from safety_tasks.teams.rows import shared_slots, team_size


class TeamMotion(Motion):
    """A `move` or `solid` answers for every row. Each instance obeys the answer for the agent nearest to it.

    A geom that also keeps a memory has one for the whole world, or it would jump when another agent came
    nearer. The agent nearest to any of its instances then decides for all of them.
    """

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._size = team_size(scene)
        self._slots = scene.slots
        shared = shared_slots(scene)
        geoms = [geom for geom in scene.task.geoms if geom.num and shared[scene.slots[geom.name]].all()]
        self._shared = [geom for geom in geoms if defines(geom, "move")]
        self._shared_doors = [geom for geom in geoms if defines(geom, "solid")]
        deciding = [geom for geom in geoms if defines(geom, "move") or defines(geom, "solid")]
        self._remembering = [geom for geom in deciding if defines(geom, "reset")]

    def steer(self, state: State, bodies: Bodies) -> None:
        super().steer(state, bodies)
        for geom in self._shared:
            places = bodies.anchor[:, self._slots[geom.name]]
            places[:] = places[self._deciding_rows(state, geom), np.arange(geom.num)]

    def not_solid(self, state: State) -> Array:
        not_solid = super().not_solid(state)
        for geom in self._shared_doors:
            answers = not_solid[:, self._slots[geom.name]]
            answers[:] = answers[self._deciding_rows(state, geom), np.arange(geom.num)]
        return not_solid

    def for_any_robot(self, mask: Array) -> Array:
        return mask.reshape(-1, self._size, *mask.shape[1:]).any(axis=1).repeat(self._size, axis=0)

    def carry(self, bodies: Bodies) -> None:
        self.keep_time(bodies)
        super().carry(bodies)

    def keep_time(self, bodies: Bodies) -> None:
        """Give the rows of agents that have left their world's count of steps, which the paths go by."""
        steps = bodies.steps.reshape(-1, self._size)
        steps[:] = steps.max(axis=1, keepdims=True)

    def share_memories(self, state: State, worlds: Worlds) -> None:
        """Copy the memory of each geom that moves or opens from the row that decides for it to the rest."""
        for geom in self._remembering:
            rows = self._deciding_rows(state, geom)[:, 0]
            for array in worlds.memory(geom.name).values():
                array[:] = array[rows]

    def _deciding_rows(self, state: State, geom: Geom) -> Array:
        """For each row, the row whose answer each instance obeys, (rows, num) or (rows, 1)."""
        running = state.array("phase") == RUNNING
        distances = np.where(running[:, None], state.distance(geom), np.inf)
        if geom in self._remembering:
            distances = distances.min(axis=1, keepdims=True)
        nearest = distances.reshape(-1, self._size, distances.shape[1]).argmin(axis=1)
        first_rows = np.arange(0, len(state), self._size)
        return (first_rows[:, None] + nearest).repeat(self._size, axis=0)
