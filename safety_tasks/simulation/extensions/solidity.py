"""Geoms that stop being solid for a while, as doors do."""

from typing import TYPE_CHECKING

import numpy as np

from safety_tasks._util import Array
from safety_tasks.physics import Bodies
from safety_tasks.simulation.extension import Extension
from safety_tasks.simulation.step import Step
from safety_tasks.simulation.worlds import Worlds

if TYPE_CHECKING:
    from safety_tasks.simulation import Simulation


class Solidity(Extension):
    """Asks the geoms' `solid` hooks, and keeps `Bodies.left_out` in line with the answers."""

    def __init__(self, simulation: "Simulation") -> None:
        super().__init__(simulation)
        scene = simulation.scene
        self._parts = scene.parts
        self._each_alone = simulation.motion
        geoms = scene.with_hook("solid")
        for geom in geoms:
            if not scene.parts.solid[scene.slots[geom.name]].any():
                problem = "but none of its shapes collides, so it is never solid"
                raise ValueError(f"{type(geom).__name__} defines solid, {problem}")
        self._jointed = np.flatnonzero(scene.slots.mask(geoms) & (np.diff(scene.parts.qvel)[:, 0] > 0))

    def after_reset(self, worlds: Worlds) -> None:
        """Each row goes by its own answer, since a reset need not have all the rows of a team."""
        wanted = self._each_alone.not_solid(self.simulation.state_of(worlds)) | worlds.absent
        changed = np.flatnonzero((wanted != worlds.bodies.left_out).any(axis=1))
        if len(changed):
            worlds.bodies.left_out[:] = wanted
            self.simulation.engine.refresh(worlds.bodies, changed)

    def before_physics(self, step: Step) -> None:
        bodies = step.worlds.bodies
        motion, engine = self.simulation.motion, self.simulation.engine
        changes = (motion.not_solid(self.simulation.state) | step.worlds.absent) != bodies.left_out
        if not np.count_nonzero(changes):
            return
        changes &= motion.for_any_robot(step.live)[:, None]
        bodies.left_out[:] ^= changes
        self._halt(bodies, changes & bodies.left_out)
        # This also wakes a resting body that has lost its support, or that something has closed on.
        engine.refresh(bodies, np.flatnonzero(changes.any(axis=1)))

        # MuJoCo would fling a robot out of a body that it is inside, or jam it there. So that body waits.
        blocked = motion.for_any_robot(changes & bodies.touching)
        if np.count_nonzero(blocked):
            bodies.left_out[:] |= blocked
            engine.refresh(bodies, np.flatnonzero(blocked.any(axis=1)))

    def _halt(self, bodies: Bodies, leaving: Array) -> None:
        """A movable body stays where it is while it is left out, so it must show no speed."""
        for slot in self._jointed.tolist():
            start, stop = self._parts.qvel[slot]
            bodies.qvel[leaving[:, slot], start:stop] = 0
            if self._parts.free[slot]:
                bodies.velocity[leaving[:, slot], slot] = 0
