"""Trying out the most crowded layout when parameters are given, so that none fails an hour into training."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from safety_tasks.errors import LayoutError
from safety_tasks.tasks.distributions import extremes

if TYPE_CHECKING:
    from safety_tasks.simulation import Simulation

_LAYOUT_TRIALS = 32
# If every trial succeeds within this share of the search, a whole one hardly ever fails.
_PATIENCE = 0.2


def try_layouts(simulation: Simulation, settings: Mapping[str, Any], *, amply: bool) -> None:
    """Raise a LayoutError unless the objects fit, once or `amply`, with each parameter at its greatest."""
    variation = simulation.scene.variation
    greatest = {name: extremes(value)[1] for name, value in settings.items()}
    count = _LAYOUT_TRIALS if amply else 1
    worlds = simulation.seeded_worlds(np.zeros(count, int), range(count))
    for name, value in greatest.items():
        worlds.bodies.parameters[:, variation.columns[name]] = value
    simulation.parameters.mark_absent(worlds)
    sampler = simulation.placement.sampler
    sampler.patience = _PATIENCE if amply else 1.0
    try:
        simulation.draw_layouts(worlds, simulation.own_layout)
    except LayoutError as error:
        values = ", ".join(f"{name}={value:g}" for name, value in greatest.items())
        raise LayoutError(f"with {values}, there is {error}") from None
    finally:
        sampler.patience = 1.0
