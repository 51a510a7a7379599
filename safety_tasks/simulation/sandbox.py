"""Second simulations, in which copies of an env's worlds can be played without changing it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from safety_tasks._util import Array
from safety_tasks.simulation.extensions.margins import Margins, RoughMargins
from safety_tasks.simulation.simulation import Simulation
from safety_tasks.simulation.worlds import UNSTARTED

# More copies than this are played in turns. Larger batches are no faster, since they leave the cache.
_MOST_ROWS = 4096
_MOST_BYTES = 2**26


@dataclass
class Sandbox:
    """A simulation with the scene and the extensions of another, and with margins."""

    simulation: Simulation
    margins: Margins
    kept: dict[str, Any] = field(default_factory=dict)
    """What its users have built for it, and want to last as long as it does."""


class Sandboxes:
    """The sandboxes of one simulation, built when first needed. Their sizes are powers of two."""

    def __init__(self, simulation: Simulation, rows_per_world: int = 1) -> None:
        self.simulation = simulation
        self.rows_per_world = rows_per_world
        self._idle: dict[int, Sandbox] = {}
        self._built_for: object = None

    def holding(self, worlds: Array) -> Iterator[tuple[slice, Sandbox]]:
        """Copies of the worlds with these indices, as many at a time as memory allows.

        Yields:
            A range of `worlds`, and a sandbox whose first rows are copies of them. Its other rows are
            `UNSTARTED`. It serves until the next is asked for.
        """
        self._forget_outdated()
        most = self._most_worlds()
        for start in range(0, len(worlds), most):
            some = slice(start, min(start + most, len(worlds)))
            size = 1 << (some.stop - start - 1).bit_length()
            # Taken out while in use, since a user's hook may look ahead too.
            sandbox = self._idle.pop(size, None) or _build(self.simulation, size * self.rows_per_world)
            self._copy(worlds[some], sandbox.simulation)
            yield some, sandbox
            self._idle[size] = sandbox

    def release(self) -> None:
        """Drop them all. They are built again when they are needed."""
        for sandbox in self._idle.values():
            sandbox.simulation.engine.release()
        self._idle = {}

    def _forget_outdated(self) -> None:
        """Wrappers and parameters give a running simulation more extensions and arrays."""
        simulation = self.simulation
        kinds = [type(extension) for extension in simulation.extensions]
        makeup = kinds, list(simulation.worlds.specs), simulation.scene.variation
        if makeup != self._built_for:
            self.release()
            self._built_for = makeup

    def _most_worlds(self) -> int:
        row_bytes = (
            sum(array.nbytes for array in self.simulation.worlds.arrays.values()) // self.simulation.count
        )
        worlds = min(_MOST_ROWS, _MOST_BYTES // row_bytes) // self.rows_per_world
        return 1 << (max(worlds, 1).bit_length() - 1)

    def _copy(self, worlds: Array, target: Simulation) -> None:
        rows = (self.rows_per_world * worlds[:, None] + np.arange(self.rows_per_world)).ravel()
        padded = np.resize(rows, target.count)  # Hooks run on every row, so each must hold a sound world.
        for name, array in self.simulation.worlds.arrays.items():
            array.take(
                padded, axis=0, out=target.worlds.arrays[name], mode="clip"
            )  # Unbuffered in this mode.
        target.worlds.phase[len(rows) :] = UNSTARTED


def _build(original: Simulation, rows: int) -> Sandbox:
    engine = original.engine
    simulation = Simulation(
        original.task,
        rows,
        type(engine),
        original.threads,
        device=engine.device if engine.takes_device else None,
        scene=original.scene,
    )
    for extension in original.extensions:
        simulation.add_extension(type(extension))
    margins = simulation.find_extension(Margins) or simulation.add_extension(RoughMargins)
    return Sandbox(simulation, margins)
