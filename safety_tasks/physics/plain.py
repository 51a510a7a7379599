"""Every body of every world, stepped by MuJoCo."""

import numpy as np

from safety_tasks._util import Array, Threads
from safety_tasks.physics.engine import Bodies, Engine
from safety_tasks.physics.reduced_model import ReducedModel, run_models
from safety_tasks.physics.transfer import DIVERGED
from safety_tasks.scene import Scene


class PlainEngine(Engine):
    """`physics="mujoco"`: one model of all that is solid or movable, on `mujoco.batch`."""

    def __init__(self, scene: Scene, count: int, threads: Threads) -> None:
        super().__init__(scene, count, threads)
        self._whole = ReducedModel(scene, scene.simulated, count)

    def step(self, bodies: Bodies, moving: Array) -> Array:
        return self._run_whole(bodies, np.flatnonzero(moving), self.scene.task.physics_steps) == DIVERGED

    def refresh(self, bodies: Bodies, ids: Array) -> None:
        self._run_whole(bodies, ids, physics_steps=0)

    def _run_whole(self, bodies: Bodies, ids: Array, physics_steps: int) -> Array:
        """Advance the worlds with these indices. Returns the status of all, (N,)."""
        return run_models([(self._whole, ids)], bodies, physics_steps, self.threads)
