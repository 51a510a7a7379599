"""Random maps, by PGTG's rules and with its distribution."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from safety_tasks._util import Array, PathLike, checks
from safety_tasks.maps.context import RandomMapContext, as_context
from safety_tasks.maps.factory import TRAFFIC_LIGHT, ObstacleFactory
from safety_tasks.maps.kinds import known_kinds, pool_weights
from safety_tasks.maps.masks import Mask, numbers_of, own_masks
from safety_tasks.maps.roads import draw_roads
from safety_tasks.maps.tile_map import TileMap, sound_map
from safety_tasks.maps.tiles import EAST, EXIT_BITS, GENERAL_MASKS, MASK_NAMES, NORTH, SOUTH, WEST


def generate_map(
    context: RandomMapContext | Mapping[str, Any] | None = None, seed: int | None = None
) -> TileMap:
    """Draw a random map.

    Args:
        context: What the map is like: a `RandomMapContext`, a dict of its fields, or None for the defaults.
        seed: A non-negative integer. The same seed gives the same map; with None, each is new.

    Raises:
        TypeError: A parameter or the seed has the wrong type.
        ValueError: A parameter is unknown or out of range, or the seed is negative.
    """
    context = as_context(context)
    roads, obstacles = np.random.default_rng(None if seed is None else checks.seed(seed)).spawn(2)
    masks = {key: masks_of(factory, context) for key, (factory, _) in known_kinds().items()}
    return draw_map(context, roads, obstacles, pool_weights(context.obs_feature_weights), masks)


def create_custom_map(
    path: PathLike, width: int = 3, height: int = 3, seed: int | None = 42, **params: Any
) -> dict[str, Any]:
    """Generate a map and save it.

    Args:
        path: The file to write. `.json` is added if it is missing.
        width: In tiles.
        height: In tiles.
        seed: As in `generate_map`.
        **params: The other fields of `RandomMapContext`.

    Returns:
        The file's content, as `TileMap.to_dict` gives it.

    Raises:
        ValueError: A parameter is unknown or out of range, or the path names a folder.
        OSError: The file cannot be written.
    """
    tile_map = generate_map({"width": width, "height": height, **params}, seed)
    tile_map.save(path)
    return tile_map.to_dict()


def masks_of(factory: ObstacleFactory, context: RandomMapContext) -> Sequence[Any]:
    """The masks that a kind is drawn with. It is empty for PGTG's rule."""
    if factory.key == TRAFFIC_LIGHT:
        return ()
    return factory.obstacle_masks or context.obstacle_masks or ()


def draw_map(
    context: RandomMapContext,
    road_rng: np.random.Generator,
    obstacle_rng: np.random.Generator,
    weights: Mapping[str, float],
    masks: Mapping[str, Sequence[Mask]] | None = None,
) -> TileMap:
    """A random map. Obstacles have a stream of their own, so that their kinds never change the roads.

    `weights` and `masks` are by the keys of the kinds.
    """
    exits, start, goal = draw_roads(context, road_rng)
    obstacles = _draw_obstacles(exits, context.obstacle_probability, weights, masks or {}, obstacle_rng)
    return sound_map(exits, start, goal, *obstacles)


def _draw_obstacles(
    exits: Array,
    probability: float,
    weights: Mapping[str, float],
    masks: Mapping[str, Sequence[Mask]],
    rng: np.random.Generator,
) -> tuple[list[str], Array | None, Array | None, tuple[Mask, ...]]:
    """The `kinds`, `kind`, `mask` and `masks` of a `TileMap`."""
    if not probability:
        return [], None, None, ()
    # Sorted, so that the order in which kinds were imported does not matter.
    kinds = sorted(name for name, weight in weights.items() if weight > 0)
    if not kinds:
        message = f"obstacle_probability is {probability:g}, but every obstacle's weight is 0: none is placed"
        warnings.warn(message, stacklevel=1)
        return [], None, None, ()
    heaviest = max(weights.values())  # Dividing by it keeps the sum finite.
    cumulative = np.cumsum([weights[name] / heaviest for name in kinds])
    placed, which_kind, which_mask = rng.random((3, *exits.shape))
    kind = (cumulative / cumulative[-1]).searchsorted(which_kind, "right")
    mask = (which_mask * GENERAL_MASKS).astype(int)
    if TRAFFIC_LIGHT in kinds:
        bars = _LIGHT_MASKS[exits, (which_mask * _LIGHT_COUNTS[exits]).astype(int)]
        mask = np.where(kind == kinds.index(TRAFFIC_LIGHT), bars, mask)
    choices = {index: masks[name] for index, name in enumerate(kinds) if masks.get(name)}
    own = own_masks(each for choice in choices.values() for each in choice) if choices else ()
    for index, choice in choices.items():
        mask = np.where(kind == index, numbers_of(choice, own)[(which_mask * len(choice)).astype(int)], mask)
    return kinds, np.where((placed < probability) & (exits > 0), kind, -1), mask, own


def _light_masks(exits: int) -> list[int]:
    """The masks among which a traffic light on such a tile chooses."""
    sides = [side for side, bit in EXIT_BITS.items() if exits & bit]
    if len(sides) >= 3:
        pairs = {"north_and_south": NORTH | SOUTH, "east_and_west": EAST | WEST}
        sides += [name for name, both in pairs.items() if exits & both == both]
    return [MASK_NAMES.index(f"traffic_light_{side}") for side in sides]


_LIGHT_COUNTS = np.array([len(_light_masks(exits)) for exits in range(16)])
_LIGHT_MASKS = np.array([np.resize(np.array(_light_masks(exits), int), 6) for exits in range(16)])
