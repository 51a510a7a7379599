"""The one mechanism by which a step, a reset or a restore happens whole or not at all."""

import copy
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from safety_tasks._util import Array, Threads
from safety_tasks._util.transactional import Transactional, Undo
from safety_tasks.simulation.worlds import ArraySpec, Worlds, joined_specs

_ALIGNMENT = 64
_BYTES_WORTH_A_THREAD = 2**20


class UndoableWorlds(Worlds, Transactional):
    """The worlds that a simulation runs.

    The arrays that every step writes lie in one block of memory, so that one copy backs them up.
    Those that are large and rarely written are spared that: `write` logs the values that it replaces.
    """

    def __init__(self, specs: Mapping[str, ArraySpec], count: int, threads: Threads) -> None:
        self.specs: dict[str, ArraySpec] = {}
        self._threads = threads
        self._blocks: list[_Block] = []
        Transactional.__init__(self)
        Worlds.__init__(self, self._allocate(specs, count))

    def add_arrays(self, specs: Mapping[str, ArraySpec]) -> None:
        """Give every world more arrays."""
        self.assign(self, specs=self.specs, _blocks=list(self._blocks))
        for name in specs.keys() - self.arrays.keys():
            self.on_undo(functools.partial(self._drop_array, name))
        self.arrays.update(self._allocate(specs, len(self)))

    def write(self, name: str, index: Any, values: Any) -> None:
        array = self.arrays[name]
        if self.specs[name].rarely_written:
            self.on_undo(functools.partial(array.__setitem__, index, copy.copy(array[index])))
        array[index] = values

    def _drop_array(self, name: str) -> None:
        self.arrays.pop(name, None)

    def _back_up(self, inner: bool) -> Undo:
        if inner:
            return functools.partial(_restore_copies, {block: block.copy() for block in self._blocks})
        for block in self._blocks:
            block.back_up(self._threads)
        return self._restore

    def _restore(self) -> None:
        for block in self._blocks:
            block.restore(block.backup)

    def _allocate(self, specs: Mapping[str, ArraySpec], count: int) -> dict[str, Array]:
        self.specs = joined_specs(self.specs, specs)
        arrays = {name: spec.new(count) for name, spec in specs.items()}
        often_written = {name: array for name, array in arrays.items() if not specs[name].rarely_written}
        if often_written:
            self._blocks.append(_Block(often_written))
            arrays.update(self._blocks[-1].arrays)
        return arrays


class _Block:
    """Copies of some arrays, one after another in memory, with room for a backup."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        starts = np.cumsum([0, *(array.nbytes + -array.nbytes % _ALIGNMENT for array in arrays.values())])
        self._bytes = np.zeros(starts[-1], np.uint8)
        self.arrays: dict[str, Array] = {}
        for (name, array), start in zip(arrays.items(), starts, strict=False):
            own_bytes = self._bytes[start : start + array.nbytes]
            self.arrays[name] = own_bytes.view(array.dtype).reshape(array.shape)
            self.arrays[name][...] = array
        self.backup = self.copy()

    def back_up(self, threads: Threads) -> None:
        if len(self._bytes) < _BYTES_WORTH_A_THREAD:
            self.backup[...] = self._bytes
        else:
            threads.spread(self._back_up_range, len(self._bytes), _BYTES_WORTH_A_THREAD)

    def _back_up_range(self, start: int, stop: int) -> None:
        self.backup[start:stop] = self._bytes[start:stop]

    def copy(self) -> Array:
        return self._bytes.copy()

    def restore(self, backup: Array) -> None:
        self._bytes[:] = backup


def _restore_copies(copies: Mapping[_Block, Array]) -> None:
    for block, backup in copies.items():
        block.restore(backup)
