"""Telling the author of a geom or of an observation builder what is wrong with it."""

from safety_tasks.checkers.builders import check_observation_builder
from safety_tasks.checkers.geoms import check_geom

__all__ = ["check_geom", "check_observation_builder"]
