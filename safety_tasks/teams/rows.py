"""Which rows make a world, and the copying that keeps them agreed on where everything is."""

import math

import numpy as np

from safety_tasks._util import Array, helper, kernel
from safety_tasks.physics import Bodies
from safety_tasks.robots import OTHERS
from safety_tasks.scene import ROBOT, Parts, Scene

GOAL, OTHER_GOALS = "goal", "other_goals"
"""The geoms in which a robot finds its own goal, and those of the others."""


def team_size(scene: Scene) -> int:
    """How many robots each world has."""
    return scene.slots.geoms[OTHERS].num + 1


def rows_of(worlds: Array, size: int) -> Array:
    """The rows of the worlds with these indices, in order, (len(worlds) * size,)."""
    return (size * worlds[:, None] + np.arange(size)).ravel()


def whole_teams(mask: Array, size: int) -> Array:
    """A mask of rows, widened to all the rows of their worlds."""
    return mask.reshape(-1, size).any(axis=1).repeat(size)


def others_of(size: int) -> Array:
    """For each robot of a team, the others in order, (size, size - 1)."""
    return np.array([np.delete(np.arange(size), robot) for robot in range(size)])


def shared_slots(scene: Scene) -> Array:
    """Which slots hold the same object in all of a world's rows, (slots,): all but robots and their goals."""
    shared = ~scene.slots.mask(scene.slots.geoms[name] for name in (OTHERS, GOAL, OTHER_GOALS))
    shared[ROBOT] = False
    return shared


def take_rows(bodies: Bodies, rows: Array) -> Bodies:
    """A copy of the rows with these indices."""
    return Bodies(*(array[rows] for array in bodies))


@helper
def _copy_object(bodies: Bodies, parts: Parts, slot: int, source: int, row: int) -> None:
    for column in range(parts.qpos[slot, 0], parts.qpos[slot, 1]):
        bodies.qpos[row, column] = bodies.qpos[source, column]
    for column in range(parts.qvel[slot, 0], parts.qvel[slot, 1]):
        bodies.qvel[row, column] = bodies.qvel[source, column]
        bodies.qacc[row, column] = bodies.qacc[source, column]
    for axis in range(3):
        bodies.anchor[row, slot, axis] = bodies.anchor[source, slot, axis]
        bodies.position[row, slot, axis] = bodies.position[source, slot, axis]
        bodies.velocity[row, slot, axis] = bodies.velocity[source, slot, axis]


@kernel
def share_objects(
    bodies: Bodies, parts: Parts, size: int, worlds: Array, slots: Array, robots: Array
) -> None:
    """Copy objects from one row of each of these worlds to the rest of its rows.

    `robots` says whose row has the true copy of each of the `slots`, (len(worlds), len(slots)).
    """
    for i, world in enumerate(worlds):
        for j, slot in enumerate(slots):
            source = size * world + robots[i, j]
            for row in range(size * world, size * (world + 1)):
                if row != source:
                    _copy_object(bodies, parts, slot, source, row)


@kernel
def show_others(bodies: Bodies, size: int, first_other: int, worlds: Array) -> None:
    """In these worlds, copy each robot's pose and velocity to the slots in which the others find it."""
    for world in worlds:
        for robot in range(size):
            source = size * world + robot
            yaw = math.atan2(bodies.rotation[source, 1, 0], bodies.rotation[source, 0, 0])
            for observer in range(size):
                if observer == robot:
                    continue
                row = size * world + observer
                slot = first_other + robot - (robot > observer)
                for axis in range(3):
                    position = bodies.position[source, ROBOT, axis]
                    bodies.position[row, slot, axis] = position
                    bodies.anchor[row, slot, axis] = position if axis < 2 else yaw
                    bodies.velocity[row, slot, axis] = bodies.velocity[source, ROBOT, axis]
