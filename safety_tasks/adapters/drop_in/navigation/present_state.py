"""The state that our rules read under the alias."""

from __future__ import annotations

from typing import TYPE_CHECKING

from safety_tasks.geoms import Geom
from safety_tasks.simulation import Simulation, State

if TYPE_CHECKING:
    from safety_tasks.adapters.drop_in.navigation.underlying import Underlying


class PresentState(State):
    """Its geoms have the objects' present settings, such as `size`, and not those they were built with."""

    def __init__(self, simulation: Simulation, task: Underlying) -> None:
        super().__init__(simulation.scene, simulation.worlds, simulation.gaps)
        self._owner = task

    def geom(self, geom: Geom | str) -> Geom:
        if not isinstance(geom, str):
            return geom
        rules = getattr(self._owner, geom)._native_geom()
        return super().geom(geom) if rules is None else rules

    def _slots(self, geom: Geom | str) -> slice:
        built = super()._slots(geom)
        wanted = self.geom(geom)
        if wanted.num > built.stop - built.start:
            raise ValueError(f"{wanted.name}.num was raised during an episode: call reset() first")
        return slice(built.start, built.start + wanted.num)
