"""The radius of each solid at the sizes that a world has drawn."""

import math
from typing import NamedTuple

import mujoco
import numpy as np

from safety_tasks._util import Array, kernel
from safety_tasks.scene.outlines import covering_balls
from safety_tasks.scene.parts import Parts


class Radii(NamedTuple):
    """Of the discs round the slots' origins that cover their objects, however they turn or tumble."""

    built: Array
    """At the scene's own sizes, in metres, (slots,)."""
    slots: Array
    """Those whose size varies. The next two have an entry for each."""
    columns: Array
    """That of its size in the parameters."""
    first_ball: Array
    """Its rows in the next two start here, and stop at the next entry."""
    at_zero: Array
    """The x, y, z and radius of the balls that cover it are `at_zero + slope * size`."""
    slope: Array

    def of_worlds(self, table: Array) -> Array:
        """From their parameters, (N, slots). It has one row for all if no solid varies in size."""
        if not len(self.slots):
            return self.built[None]
        radii = np.empty((len(table), len(self.built)))
        write_radii(self, table, radii, 0, len(table))
        return radii


def find_radii(parts: Parts, built: Array, columns: Array, *builds: tuple[mujoco.MjModel, Array]) -> Radii:
    """Learn them from two builds of the whole scene.

    Args:
        parts: The scene's.
        built: Its own radii, (slots,).
        columns: That of each slot's size in the parameters, or -1 if it does not vary, (slots,).
        *builds: Each is a model and the row of parameters that it has. With none, no size may vary.
    """
    slots = np.flatnonzero((columns >= 0) & parts.solid)
    at_zero, slope = [np.zeros((0, 4))], [np.zeros((0, 4))]
    if len(slots):
        (model, row), (other_model, other_row) = builds
        roots = parts.body[slots]
        balls = covering_balls(model, roots), covering_balls(other_model, roots)
        for slot, own, other in zip(slots, *balls, strict=True):
            size, other_size = row[columns[slot]], other_row[columns[slot]]
            if not parts.free[slot]:  # It stays upright, so its height does not count.
                own[:, 2] = other[:, 2] = 0
            slope.append((other - own) / (other_size - size))
            at_zero.append(own - slope[-1] * size)
    first_ball = np.cumsum([len(rows) for rows in slope])
    return Radii(built, slots, columns[slots], first_ball, np.concatenate(at_zero), np.concatenate(slope))


@kernel
def write_radii(radii: Radii, table: Array, result: Array, start: int, stop: int) -> None:
    """Fill some worlds' rows of the `result`, (N, slots), from the `table` of their parameters."""
    for world in range(start, stop):
        for slot, radius in enumerate(radii.built):
            result[world, slot] = radius
        for index, slot in enumerate(radii.slots):
            size = table[world, radii.columns[index]]
            radius = 0.0
            for ball in range(radii.first_ball[index], radii.first_ball[index + 1]):
                squares = 0.0
                for axis in range(3):
                    squares += (radii.at_zero[ball, axis] + radii.slope[ball, axis] * size) ** 2
                reach = math.sqrt(squares) + radii.at_zero[ball, 3] + radii.slope[ball, 3] * size
                radius = max(radius, reach)
            result[world, slot] = radius
