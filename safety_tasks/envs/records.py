"""What wrappers remember of each world, and how it joins the saved states of the env inside them."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

import numpy as np

from safety_tasks._util import Array, read_only
from safety_tasks._util.transactional import Transactional
from safety_tasks.simulation import SavedState, saved

_PREFIX = "wrapper."


class Record:
    """One wrapper's numbers by name, each with a value for every world. One that was never written is 0.

    The arrays are replaced and never written into, so putting the attributes back undoes any change.

    Args:
        shape: Of the env's rewards.
        lasting: The names of those that a new episode leaves alone.
        non_negative: The names of those that only a damaged state has below 0.
    """

    def __init__(
        self, shape: tuple[int, ...], lasting: Sequence[str] = (), non_negative: Sequence[str] = ()
    ) -> None:
        self.shape = shape
        self.arrays: Mapping[str, Array] = {}
        self._lasting = lasting
        self._non_negative = non_negative

    def __getitem__(self, name: str) -> Array:
        return self.arrays[name] if name in self.arrays else np.zeros(self.shape)

    def write(self, values: Mapping[str, Array]) -> None:
        """Replace some of the arrays."""
        self.arrays = {**self.arrays, **values}

    def add(self, values: Mapping[str, Array]) -> None:
        """Add to some of the arrays."""
        self.write({name: self[name] + each for name, each in values.items()})

    def start_episodes(self, mask: Array) -> None:
        """Zero the masked worlds."""
        if np.count_nonzero(mask):
            names = [name for name in self.arrays if name not in self._lasting]
            self.write({name: np.where(mask, 0.0, self.arrays[name]) for name in names})

    def restored(self, arrays: Mapping[str, Array], rows: Array, task_name: str) -> dict[str, Array]:
        """Its arrays with saved ones in these rows. One that was not saved gets 0, unless it is lasting."""
        for name, array in arrays.items():
            is_sound = array.ndim == 1 and array.dtype == float and np.isfinite(array).all()
            if not is_sound or (name in self._non_negative and (array < 0).any()):
                raise ValueError(f"the state from {task_name} is damaged: a wrapper's {name!r} is not valid")
        result = {name: np.array(self[name]) for name in (*self.arrays, *arrays)}
        for name, array in result.items():
            if name in arrays or name not in self._lasting:
                array.reshape(-1)[rows] = arrays.get(name, 0.0)
        return result


class KeepsRecords:
    """An env whose saved states hold the records of the wrappers round it.

    A state fits the env whatever its wrappers: the record of a wrapper that it lacks is left out.
    """

    _records: Mapping[str, Record] = MappingProxyType({})

    def keep_record(self, owner: str, record: Record) -> None:
        """From now on, save and restore what a wrapper remembers.

        Args:
            owner: The name of the wrapper in saved states.
            record: With a value for each world.
        """
        self._records = {**self._records, owner: record}

    def _with_records(self, state: SavedState) -> SavedState:
        arrays = {
            _key(owner, name): read_only(np.array(array, float).reshape(-1))
            for owner, record in self._records.items()
            for name, array in record.arrays.items()
        }
        return saved.with_arrays(state, arrays)

    def _without_records(self, state: SavedState) -> SavedState:
        return saved.split_off(state, _PREFIX)[0] if isinstance(state, SavedState) else state

    def _restore_records(self, state: SavedState, rows: Array, guard: Transactional) -> None:
        for owner, record in self._records.items():
            prefix = _key(owner, "")
            own = {
                key.removeprefix(prefix): array for key, array in saved.split_off(state, prefix)[1].items()
            }
            guard.assign(record, arrays=record.restored(own, rows, state.task_name))


def _key(owner: str, name: str) -> str:
    return f"{_PREFIX}{owner}/{name}"
