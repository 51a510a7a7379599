"""What an objective can do when it sets a new goal."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from safety_tasks._util import checks
from safety_tasks._util.arrays import Array, finite, numbers
from safety_tasks.geoms.base import Geom
from safety_tasks.simulation import twister
from safety_tasks.simulation.motion import Motion
from safety_tasks.simulation.sampler import Sampler
from safety_tasks.simulation.scene import Scene
from safety_tasks.simulation.state import State
from safety_tasks.simulation.worlds import Worlds


class GoalDraw:
    """Handed to `Objective.draw_goal`, for the N worlds that need a goal."""

    def __init__(
        self, scene: Scene, sampler: Sampler, motion: Motion, worlds: Worlds, given: Mapping[str, Any]
    ) -> None:
        self._scene, self._sampler, self._motion, self._worlds = scene, sampler, motion, worlds
        self._state = State(scene, worlds)
        self.given: Mapping[str, Any] = MappingProxyType(given)
        """The entries of the layout that `reset` was given. Empty later in the episode."""
        self._stuck: dict[str, Array] = {}
        self._moved_a_body = False

    def scatter(self, geom: Geom | str) -> None:
        """Draw new places for a geom, clear of everything else. An episode ends if there is none."""
        geom = self._state.geom(geom)
        slots, bodies = self._scene.slots[geom.name], self._worlds.bodies
        stuck = self._stuck.setdefault(geom.name, np.zeros(len(self._worlds), bool))
        for slot in range(slots.start + len(self.given.get(geom.name, ())), slots.stop):
            if np.isnan(self._scene.fixed_poses[slot, 0]):
                places, found = self._sampler.draw_again(self._worlds, slot)
                bodies.anchor[found, slot, :2] = places[found]
                self._place(np.array([slot]))
                stuck |= ~found
            else:
                stuck |= bodies.steps > 0

    def choose(self, count: int) -> Array:
        """A whole number below `count` for each world, (N,)."""
        chosen = np.empty(len(self._worlds), np.int64)
        twister.choose(self._worlds.twister, checks.count("count", count, 1, 2**31), chosen)
        return chosen

    def aim(self, geom: Geom | str, index: ArrayLike) -> None:
        """Make one instance of a geom the target in each world, as `state.is_target` then shows."""
        geom = self._state.geom(geom)
        index = numbers("index", index, (len(self._worlds),), ())
        if index.dtype.kind not in "iu" or index.min() < 0 or index.max() >= geom.num:
            raise ValueError(f"index must be whole numbers below {geom.num}, got {checks.shown(index)}")
        self._worlds.target[:] = self._scene.slots[geom.name].start + index

    def move(self, geom: Geom | str, places: ArrayLike) -> None:
        """Put a geom at these (x, y): of shape (N, num, 2), or (N, 2) if there is one instance."""
        geom, count = self._state.geom(geom), len(self._worlds)
        if geom.scenery:
            raise ValueError(f"{geom.name!r} is scenery, which cannot be moved")
        shapes = [(count, geom.num, 2), (count, 2)] if geom.num == 1 else [(count, geom.num, 2)]
        places = finite("places", numbers("places", places, *shapes))
        slots = self._scene.slots[geom.name]
        self._worlds.bodies.anchor[:, slots, :2] = places.reshape(shapes[0])
        self._place(np.arange(slots.start, slots.stop))

    def _place(self, slots: Array) -> None:
        self._motion.place(self._worlds.bodies, slots)
        self._moved_a_body |= bool(self._scene.simulated[slots].any())
