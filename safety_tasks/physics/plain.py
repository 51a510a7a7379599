"""Every body of every world, stepped by MuJoCo."""

import functools
import math

import numpy as np

from safety_tasks._util import Array, Threads
from safety_tasks.physics.engine import Bodies, Engine
from safety_tasks.physics.reduced_model import ReducedModel, run_models
from safety_tasks.physics.transfer import DIVERGED
from safety_tasks.physics.triage import Plan
from safety_tasks.scene import Scene

_MOST_PARTIAL_MODELS = 128  # Each holds memory.


class PlainEngine(Engine):
    """`physics="mujoco"`: one model of all that is solid or movable, on `mujoco.batch`.

    A world that leaves some bodies out gets a model without them.
    """

    def __init__(self, scene: Scene, count: int, threads: Threads) -> None:
        super().__init__(scene, count, threads)
        self._whole = ReducedModel(scene, scene.simulated, count)
        compile_model = functools.partial(_partial_model, scene, count)
        self._partial_model = functools.lru_cache(_MOST_PARTIAL_MODELS)(compile_model)

    def step(self, bodies: Bodies, moving: Array) -> Array:
        return self._run_whole(bodies, np.flatnonzero(moving), self.scene.task.physics_steps) == DIVERGED

    def refresh(self, bodies: Bodies, ids: Array) -> None:
        self._run_whole(bodies, ids, physics_steps=0)

    def release(self) -> None:
        self._partial_model.cache_clear()

    def _run_whole(self, bodies: Bodies, ids: Array, physics_steps: int) -> Array:
        """Advance the worlds with these indices. Returns the status of all, (N,)."""
        simulated = self.scene.simulated
        if not (np.count_nonzero(bodies.left_out) and (bodies.left_out[ids] & simulated).any()):
            return run_models([(self._whole, ids)], bodies, physics_steps, self.threads)
        plan = Plan.blank(*bodies.left_out.shape)
        plan.nearby[ids] = simulated & ~bodies.left_out[ids]
        plan.allowed_travel[ids] = math.inf
        return run_models(self._grouped(plan.nearby, ids), bodies, physics_steps, self.threads, plan)

    def _grouped(self, taking_part: Array, ids: Array) -> list[tuple[ReducedModel, Array]]:
        """The models that these worlds need, each with its worlds. `taking_part` is a mask, (N, slots)."""
        worlds: dict[tuple[int, ...], list[int]] = {}
        for world in ids.tolist():
            kinds = self.scene.parts.kind[taking_part[world]]
            worlds.setdefault(tuple(kinds.tolist()), []).append(world)
        return [(self._partial_model(kinds), np.array(alike)) for kinds, alike in worlds.items()]


def _partial_model(scene: Scene, count: int, kinds: tuple[int, ...]) -> ReducedModel:
    """A model with bodies of these kinds in this order, on which the last bits of a step depend."""
    slots = np.zeros(len(scene.slots), bool)
    all_kinds = scene.parts.kind.tolist()
    slot = -1
    for kind in kinds:
        slot = all_kinds.index(kind, slot + 1)
        slots[slot] = True
    return ReducedModel(scene, slots, count)
