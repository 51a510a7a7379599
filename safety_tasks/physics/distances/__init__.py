"""Distances between the surfaces of bodies, for many worlds at once."""

from safety_tasks.physics.distances.bodies import BodyDistances, Places

__all__ = ["BodyDistances", "Places"]
