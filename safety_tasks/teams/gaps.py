"""The distance from each robot's surface to the nearest other robot's."""

import functools
from collections.abc import Mapping

import numpy as np

from safety_tasks._util import Array
from safety_tasks.physics.distances import BodyDistances, Places
from safety_tasks.robots import AGENT, OTHERS
from safety_tasks.scene import ROBOT
from safety_tasks.simulation import ArraySpec, Extension, Simulation, Worlds
from safety_tasks.simulation.extensions.margins import LARGEST_MARGIN
from safety_tasks.teams.joint_model import add_robot
from safety_tasks.teams.rows import others_of, team_size

GAP = "team.gap"
"""The array that holds it, in metres, up to `LARGEST_MARGIN`, (rows,)."""


class RobotGaps(Extension):
    """Keeps the gaps for `Others.margin`. `Team` has them measured while margins are on."""

    def __init__(self, simulation: Simulation) -> None:
        super().__init__(simulation)
        self._scene = simulation.scene
        self._size = team_size(self._scene)
        self._others = others_of(self._size)

    def arrays(self) -> Mapping[str, ArraySpec]:
        return {GAP: ArraySpec(fill=LARGEST_MARGIN, saved=False)}

    def measure(self, worlds: Worlds) -> None:
        """Fill in the gaps of whole teams."""
        position = worlds.bodies.position
        offsets = position[:, self._scene.slots[OTHERS]] - position[:, ROBOT, None]
        at_least = np.sqrt(np.square(offsets).sum(axis=-1)) - 2 * self._scene.solids.sphere[ROBOT]
        gaps = worlds.arrays[GAP]
        gaps[:] = LARGEST_MARGIN
        # The gap to the robot whose centre is nearest rules out most of the others.
        nearest = np.arange(self._size - 1) == at_least.argmin(axis=1)[:, None]
        for candidates in (nearest, ~nearest):
            self._lower(gaps, worlds.bodies.qpos, candidates & (at_least < gaps[:, None]))

    def _lower(self, gaps: Array, qpos: Array, wanted: Array) -> None:
        """Measure from each row to the others that are `wanted`, (rows, others), and keep the least gaps."""
        rows, others = wanted.nonzero()
        if not len(rows):
            return
        robots = rows % self._size
        partners = rows - robots + self._others[robots, others]
        codes = np.unique(np.minimum(rows, partners) * len(gaps) + np.maximum(rows, partners))
        pairs = np.column_stack(np.divmod(codes, len(gaps)))  # Each once, with the earlier row first.
        joints = qpos[pairs, : self._scene.robot_model.model.nq].reshape(len(pairs), -1)
        no_slots = np.zeros((len(pairs), 0, 3))
        measured = self._distances.measure(Places(joints, no_slots, no_slots))
        np.minimum.at(gaps, pairs.ravel(), measured.repeat(2))

    @functools.cached_property
    def _distances(self) -> BodyDistances:
        """They are measured in a model of two robots."""
        robot = self._scene.robot_model
        spec = robot.new_spec(looks=False)
        second = add_robot(spec, self._scene, f"{AGENT} 1/")
        return BodyDistances(
            spec, robot.root, {second: 0}, np.arange(2 * robot.model.nq), self.simulation.threads
        )
