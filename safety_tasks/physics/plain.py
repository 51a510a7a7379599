"""Every body of every world, stepped by MuJoCo."""

import numpy as np

from safety_tasks._util import Array, Threads
from safety_tasks.physics.engine import Bodies, Engine
from safety_tasks.physics.reduced_model import ReducedModel
from safety_tasks.physics.transfer import DIVERGED
from safety_tasks.scene import Scene


class PlainEngine(Engine):
    """`physics="mujoco"`: one model of all that is solid or movable, on `mujoco.batch`."""

    def __init__(self, scene: Scene, count: int, threads: Threads) -> None:
        super().__init__(scene, count, threads)
        self._whole = ReducedModel(scene, scene.simulated, count, threads.count)

    def step(self, bodies: Bodies, moving: Array) -> Array:
        diverged = np.zeros(len(moving), bool)
        ids = np.flatnonzero(moving)
        diverged[ids] = self._whole.run(bodies, ids, self.scene.task.physics_steps) == DIVERGED
        return diverged

    def refresh(self, bodies: Bodies, ids: Array) -> None:
        self._whole.run(bodies, ids, physics_steps=0)

    def release(self) -> None:
        self._whole.release()
