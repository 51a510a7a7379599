"""The `info` of a step or a reset."""

from typing import Any

import numpy as np

from safety_tasks._util import Array
from safety_tasks.simulation import Outcome, Simulation

Info = dict[str, Any]


def world_info(simulation: Simulation, outcome: Outcome, world: int) -> Info:
    """One world's. Its floats are NumPy's, because TorchRL's info reader refuses Python's."""
    info: Info = {"cost": outcome.cost[world]}
    terms = outcome.terms
    for row, name in enumerate(simulation.costs.names):
        info[name] = terms[row, world]
    info["goal_met"] = outcome.goal_met.item(world)
    info["diverged"] = outcome.diverged.item(world)
    for extension in simulation.extensions:
        for key, values in extension.info(simulation.worlds, outcome).items():
            info[key] = values[world] if values.dtype == float else values.item(world)
    return info


def batch_info(simulation: Simulation, outcome: Outcome, present: Array | bool) -> Info:
    """As a vector env gives it: each key has an array, and a mask of the worlds that are `present`."""
    info = {"cost": outcome.cost, **dict(zip(simulation.costs.names, outcome.terms, strict=True))}
    info.update(goal_met=outcome.goal_met, diverged=outcome.diverged)
    for extension in simulation.extensions:
        for key, values in extension.info(simulation.worlds, outcome).items():
            info[key] = values.copy()
    masks = np.empty((len(info), simulation.count), bool)
    masks[:] = present
    return info | {f"_{key}": mask for key, mask in zip(info, masks, strict=True)}
