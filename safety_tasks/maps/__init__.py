"""Tile maps: mazes of roads and obstacles, generated or read from PGTG's files."""

from safety_tasks.maps.context import RandomMapContext
from safety_tasks.maps.files import load_map
from safety_tasks.maps.generator import create_custom_map, generate_map
from safety_tasks.maps.tile_map import TileMap

__all__ = ["RandomMapContext", "TileMap", "create_custom_map", "generate_map", "load_map"]
