"""Tile maps: mazes of roads and obstacles, generated or read from PGTG's files."""

from safety_tasks.maps.context import RandomMapContext
from safety_tasks.maps.files import load_map, load_masks
from safety_tasks.maps.generator import create_custom_map, generate_map
from safety_tasks.maps.masks import Mask, add_mask
from safety_tasks.maps.tile_map import TileMap

__all__ = [
    "Mask",
    "RandomMapContext",
    "TileMap",
    "add_mask",
    "create_custom_map",
    "generate_map",
    "load_map",
    "load_masks",
]
