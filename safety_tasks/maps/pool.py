"""Which kinds of obstacle a task has in play, and with what settings."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from safety_tasks.maps.kinds import Obstacle, ObstacleFactory, kind_name, known_kinds
from safety_tasks.maps.tile_map import TileMap

if TYPE_CHECKING:
    from safety_tasks.tasks.task import Task

Known = Mapping[str, tuple[ObstacleFactory, float]]


class Pool(tuple[Obstacle, ...]):
    """A map task's `obstacles`, and the kinds and weights that were known when its env was made.

    Pickling fixes them too, since a worker may never have run the code that set them.
    """

    known: Known | None

    def __new__(cls, instances: Iterable[Obstacle], known: Known | None = None) -> Pool:
        pool = super().__new__(cls, instances)
        pool.known = known
        return pool

    def __deepcopy__(self, memo: object) -> Pool:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Pool, (tuple(self), self.known or known_kinds())


class MapTaskId(str):
    """The id of a map task in a Gymnasium spec. As a `Pool` does, it takes the kinds along to workers."""

    known: Known | None = None

    def __deepcopy__(self, memo: object) -> MapTaskId:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return MapTaskId, (str(self),), {"known": self.known or known_kinds()}


def with_kinds_fixed(task: Task, known: Known | None = None) -> Task:
    """The task with today's kinds and weights, or with these, whatever is defined or set later."""
    if not isinstance(task.obstacles, Pool) or task.obstacles.known:
        return task
    return task.replace(obstacles=Pool(task.obstacles, known or known_kinds()))


@dataclass(frozen=True)
class Surface:
    """Where a kind lies: on the map's cells, or on the patches of one geom."""

    geom: str | None
    act_probability: float
    cost: float


@dataclass(frozen=True)
class KindInPlay:
    factory: ObstacleFactory
    weight: float
    on_map: bool
    """Whether the task's maps can have it."""
    observed: bool
    """Whether it is seen on the map. Patches are seen as other geoms are."""
    surfaces: tuple[Surface, ...]

    @property
    def key(self) -> str:
        return self.factory.key


def kinds_in_play(task: Task) -> list[KindInPlay]:
    """Those that can occur or are observed, in the order of their keys."""
    patches = {geom.name: each for geom in task.geoms if geom.num and (each := geom._obstacle())}
    instances = {instance.kind.key: instance for instance in task.obstacles}
    known = dict((task.obstacles.known or known_kinds()) if isinstance(task.obstacles, Pool) else {})
    for instance in (*patches.values(), *task.obstacles):
        key = instance.kind.key
        factory, weight = known.get(key, (None, 0.0))
        known[key] = instance.kind, weight if factory is instance.kind else instance.kind.obstacle_weight

    by_hand = task.map.kinds if isinstance(task.map, TileMap) else ()
    context = None if isinstance(task.map, TileMap) else task.map
    table = context.obs_feature_weights if context else None
    for key in sorted({*by_hand, *(table or ())} - known.keys()):
        factory, weight = known_kinds()[kind_name(key, "map")]
        known[key] = factory, weight

    kinds = []
    for key, (factory, weight) in sorted(known.items()):
        own = instances.get(key) or factory()
        weight = _first(own.obstacle_weight, None if table is None else table.get(key, 0.0), weight)
        if isinstance(task.map, TileMap):
            on_map = task.map.obstacle_cells.get(key, 0) > 0
        else:
            on_map = bool(context and context.obstacle_probability and weight)
        chance = _first(own.act_probability, factory.act_probability)
        surfaces = [Surface(None, chance, 1.0)] * on_map + [
            Surface(name, _first(patch.act_probability, chance), task.geom(name).cost)
            for name, patch in patches.items()
            if patch.kind.key == key
        ]
        observed = task.map is not None and _first(own.observe, factory.observe, on_map)
        if surfaces or observed:
            kinds.append(KindInPlay(factory, weight, on_map, observed, tuple(surfaces)))
    return kinds


def _first(*values: Any) -> Any:
    return next(value for value in values if value is not None)
