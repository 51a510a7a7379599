"""What happens to an action on its way to the motors: first a delay, then noise."""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from safety_tasks._util import Array, kernel
from safety_tasks.simulation.extension import Extension
from safety_tasks.simulation.random import WorldRandom
from safety_tasks.simulation.step import Step
from safety_tasks.simulation.worlds import ArraySpec, Worlds
from safety_tasks.tasks.parameters import ACTION_NOISE, DELAY

_CELL = "delay."


class Actuation(Extension):
    """The delay is a shift register: each step, an action moves on by one cell."""

    runs_first = True
    _cells: tuple[str, ...] = ()

    def make_room(self, delay: int) -> None:
        """Have the worlds hold a cell for each step of this delay."""
        worlds = self.simulation.worlds
        more = [f"{_CELL}{index}" for index in range(len(self._cells), delay)]
        worlds.add_arrays(dict.fromkeys(more, ArraySpec(worlds.bodies.ctrl.shape[1:], if_absent=0)))
        worlds.assign(self, _cells=(*self._cells, *more))

    def before_physics(self, step: Step) -> None:
        variation = self.simulation.scene.variation
        table = step.worlds.bodies.parameters
        actions = step.actions
        if self._cells:
            delays = variation.values(table, DELAY) * step.live
            actions = np.array(actions, float, order="C", ndmin=2)
            for index, name in enumerate(self._cells):
                _swap(actions, step.worlds.arrays[name], delays, index)
        if self.simulation.task.action_noise or ACTION_NOISE in variation.ranges:
            actions = with_noise(actions, variation.values(table, ACTION_NOISE)[:, None], step.worlds)
        self.simulation.set_controls(actions)

    def valid_ranges(self, worlds: Worlds) -> Mapping[str, tuple[Any, Any]]:
        # Actions are clipped only when they take effect.
        return dict.fromkeys(self._cells, (-sys.float_info.max, sys.float_info.max))


def count_cells(names: Iterable[str]) -> int:
    """How many of these arrays hold delayed actions."""
    return sum(name.startswith(_CELL) for name in names)


def with_noise(actions: Array, deviation: ArrayLike, worlds: Worlds) -> Array:
    """The actions of the worlds' coming step, with normal noise added, (N, actions)."""
    bodies = worlds.bodies
    stream = WorldRandom(worlds.key, bodies.steps, "action noise")
    return stream.normal(actions, deviation, bodies.ctrl.shape[1])


@kernel
def _swap(actions: Array, cell: Array, delays: Array, index: int) -> None:
    for world in range(len(delays)):
        if index < delays[world]:
            for i in range(actions.shape[1]):
                actions[world, i], cell[world, i] = cell[world, i], actions[world, i]
