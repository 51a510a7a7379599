"""The safety margin as a function of the robot's place, measured in sandboxes."""

from typing import NamedTuple

import numpy as np

from safety_tasks._util import Array
from safety_tasks.geoms.base import can_cost
from safety_tasks.scene import ROBOT
from safety_tasks.simulation.extensions.margins import SAFETY
from safety_tasks.simulation.sandbox import Sandbox, Sandboxes
from safety_tasks.simulation.step import Step

# In metres. Gaps to solids are good to about 1e-8, so a shorter one would only magnify their error.
_SHIFT = 1e-4
_STENCIL = _SHIFT * np.array([[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1]])


class MarginField(NamedTuple):
    """What `margin_at` finds at some positions."""

    margin: Array
    """In metres, with the shape of the positions less their last axis."""
    gradient: Array
    """Its rise per metre along the world's x and y, with the shape of the positions."""


def measure_field(sandboxes: Sandboxes, worlds: Array, places: Array) -> MarginField:
    """The margin with the robot at each of some places, (P, 2), in the world of that index, (P,)."""
    points = (places[:, None] + _STENCIL).reshape(-1, 2)
    margins = np.empty(len(points))
    for some, sandbox in sandboxes.holding(worlds.repeat(len(_STENCIL))):
        margins[some] = _measure(sandbox, points[some])
    around = margins.reshape(len(places), len(_STENCIL))
    return MarginField(around[:, 0].copy(), (around[:, 1:3] - around[:, 3:]) / (2 * _SHIFT))


def _measure(sandbox: Sandbox, places: Array) -> Array:
    """A step that takes no time, in which the first robots jump to these places."""
    sandbox.margins.check_measures_all()
    simulation = sandbox.simulation
    worlds, scene = simulation.worlds, simulation.scene
    bodies = worlds.bodies
    rows = len(places)
    nobody = np.zeros(simulation.count, bool)
    outcome = simulation.blank_outcome()
    step = Step(worlds, simulation.state, bodies.ctrl.copy(), nobody, nobody, outcome, simulation.costs.names)

    for extension in simulation.extensions:
        extension.before_physics(step)
    bodies.qpos[:rows, :2] = bodies.position[:rows, ROBOT, :2] = places
    for extension in simulation.extensions:
        extension.after_physics(step)
    if scene.parts.solid[scene.slots.mask(filter(can_cost, scene.task.geoms))].any():
        simulation.engine.refresh(bodies, np.arange(rows))  # Contacts give a gap its sign.
    sandbox.margins.add_to_outcome(step)
    return worlds.arrays[SAFETY][:rows]
