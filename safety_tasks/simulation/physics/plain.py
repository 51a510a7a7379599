"""Every body of every world, stepped by MuJoCo."""

import numpy as np

from safety_tasks._util.arrays import Array
from safety_tasks._util.threads import Threads
from safety_tasks.simulation.motion import Motion
from safety_tasks.simulation.physics.stage import Stage
from safety_tasks.simulation.physics.transfer import DIVERGED
from safety_tasks.simulation.scene import Scene
from safety_tasks.simulation.worlds import Bodies


class PlainPhysics:
    def __init__(self, scene: Scene, motion: Motion, count: int, threads: Threads) -> None:
        self._whole = Stage(scene, motion, scene.simulated, count, threads.count)

    def step(self, bodies: Bodies, live: Array) -> Array:
        diverged = np.zeros(len(live), bool)
        ids = np.flatnonzero(live)
        diverged[ids] = self._whole.step(bodies, ids) == DIVERGED
        return diverged

    def refresh(self, bodies: Bodies) -> None:
        self._whole.refresh(bodies)

    def release(self) -> None:
        self._whole.release()
