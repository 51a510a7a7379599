"""Which kinds of obstacle a task has in play, where they lie, and with what settings."""

from dataclasses import dataclass
from typing import Any

from safety_tasks.maps import TileMap
from safety_tasks.maps.factory import Obstacle, ObstacleFactory
from safety_tasks.maps.generator import masks_of
from safety_tasks.maps.kinds import SuspendedWeight, as_obstacle, kind_name, known_kinds
from safety_tasks.maps.masks import Mask
from safety_tasks.maps.pool import Known, Pool
from safety_tasks.tasks import Task


@dataclass(frozen=True)
class Surface:
    """Where a kind lies: on the map's cells, or on the patches of one geom. Fingerprints hold its names."""

    geom: str | None
    act_probability: float
    cost: float
    params: tuple[tuple[str, Any], ...] = ()
    """The kind's extra keywords as they are here, sorted by name."""


@dataclass(frozen=True)
class KindInPlay:
    """A kind that can occur in a task, or is observed."""

    factory: ObstacleFactory
    weight: float
    on_map: bool
    """Whether the task's maps can have it."""
    observed: bool
    """Whether it is seen on the map. Patches are seen as other geoms are."""
    surfaces: tuple[Surface, ...]
    masks: tuple[Mask, ...] = ()
    """What random maps draw its shape from. It is empty for PGTG's rule, and where they cannot have it."""

    @property
    def key(self) -> str:
        return self.factory.key

    @property
    def drawn(self) -> bool:
        """Whether new random maps get it."""
        return self.on_map and not isinstance(self.weight, SuspendedWeight)


def with_kinds_fixed(task: Task, known: Known | None = None) -> Task:
    """The task with today's kinds and weights, or with these, whatever is defined or set later."""
    if not isinstance(task.obstacles, Pool) or task.obstacles.known:
        return task
    return task.replace(obstacles=Pool(task.obstacles, known or known_kinds()))


def patches_of(task: Task) -> dict[str, Obstacle]:
    """The kind that each geom of patches is made of, by the geom's name."""
    patches: list[Any] = [geom for geom in task.geoms if geom.task_fields == ("obstacles",)]
    return {geom.name: as_obstacle(geom.kind, "Patches kind") for geom in patches}


def kinds_in_play(task: Task) -> list[KindInPlay]:
    """Those that can occur or are observed, in the order of their keys."""
    pool = task.obstacles
    if not isinstance(pool, Pool) or not pool.known:  # The answer may still change.
        return _find_kinds(task)
    if pool.in_play is None:
        pool.in_play = _find_kinds(task)
    return pool.in_play


def _find_kinds(task: Task) -> list[KindInPlay]:
    patches = {name: patch for name, patch in patches_of(task).items() if task.geom(name).num}
    instances = {instance.kind.key: instance for instance in task.obstacles}
    context = None if isinstance(task.map, TileMap) else task.map
    table = context.obs_feature_weights if context else None
    kinds = []
    for key, (factory, usual_weight) in sorted(_candidates(task, patches).items()):
        own = instances.get(key) or factory()
        weight = _first(own.obstacle_weight, None if table is None else table.get(key, 0.0), usual_weight)
        if isinstance(task.map, TileMap):
            on_map = task.map.obstacle_cells.get(key, 0) > 0
        else:
            on_map = bool(context and context.obstacle_probability and weight)
        chance = _first(own.act_probability, factory.act_probability)
        surfaces = [Surface(None, chance, 1.0, _params(factory, own))] if on_map else []
        for name, patch in patches.items():
            if patch.kind.key == key:
                patch_chance = _first(patch.act_probability, chance)
                params = _params(factory, own, patch)
                surfaces.append(Surface(name, patch_chance, task.geom(name).cost, params))
        observed = task.map is not None and _first(own.observe, factory.observe, on_map)
        if surfaces or observed:
            masks = (own.obstacle_masks or masks_of(factory, context)) if context and on_map else ()
            kinds.append(KindInPlay(factory, weight, on_map, observed, tuple(surfaces), tuple(masks)))
    return kinds


def _candidates(task: Task, patches: dict[str, Obstacle]) -> Known:
    """Every kind that the task's maps could draw, or that it names, with its weight."""
    known = dict(task.obstacles.known or known_kinds()) if isinstance(task.obstacles, Pool) else {}
    for instance in (*patches.values(), *task.obstacles):
        kind = instance.kind
        factory, weight = known.get(kind.key, (None, 0.0))
        known[kind.key] = (kind, weight if factory is kind else kind.obstacle_weight)
    if task.map is not None:
        named = task.map.kinds if isinstance(task.map, TileMap) else task.map.obs_feature_weights or ()
        for key in sorted(set(named) - known.keys()):
            known[key] = known_kinds()[kind_name(key, "map")]
    return known


def _params(factory: ObstacleFactory, *instances: Obstacle) -> tuple[tuple[str, Any], ...]:
    """The decorator's extra keywords, overridden by each instance in turn."""
    params = dict(factory.params)
    for instance in instances:
        params.update(instance.params or {})
    return tuple(sorted(params.items()))


def _first(*values: Any) -> Any:
    return next(value for value in values if value is not None)
