"""Carrying the kinds of obstacle that were known when an env was made, to wherever it is sent."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from safety_tasks.maps.factory import Obstacle, ObstacleFactory
from safety_tasks.maps.kinds import known_kinds
from safety_tasks.maps.masks import add_mask, added_masks

Known = Mapping[str, tuple[ObstacleFactory, float]]
"""Each kind's factory and weight, by its key."""


class Pool(tuple[Obstacle, ...]):
    """A map task's `obstacles`, and the kinds and weights that were known when its env was made.

    Pickling fixes them too, since a worker may never have run the code that set them.
    """

    known: Known | None
    in_play: list[Any] | None = None
    """What `kinds_in_play` has found for the task. Each task has a pool of its own."""

    def __new__(cls, instances: Iterable[Obstacle], known: Known | None = None) -> Self:
        pool = super().__new__(cls, instances)
        pool.known = known
        return pool

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Pool, (tuple(self), self.known or known_kinds())


class MapTaskId(str):
    """The id of a map task in a Gymnasium spec. As a `Pool` does, it takes the kinds along to workers.

    It takes the added masks too, since the spec's keywords may name them.
    """

    known: Known | None = None

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return MapTaskId, (str(self),), {"known": self.known or known_kinds(), "masks": added_masks()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.known = state["known"]
        keys = {mask.key for mask in added_masks()}
        for mask in state.get("masks", ()):
            if mask.key not in keys:
                add_mask(mask.name, mask.rows)
