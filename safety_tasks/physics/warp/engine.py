"""Every body of every world, stepped by MuJoCo Warp."""

from typing import TYPE_CHECKING

import numpy as np

from safety_tasks._util import Array, Threads
from safety_tasks._util.extras import import_extra
from safety_tasks.physics.engine import Bodies
from safety_tasks.physics.parking import can_be_parked
from safety_tasks.physics.plain import PlainEngine
from safety_tasks.physics.warp.exchange import Exchange
from safety_tasks.physics.world_models import size_parameters
from safety_tasks.scene import Scene
from safety_tasks.scene.variation import Variation

if TYPE_CHECKING:
    from safety_tasks.physics.warp.device import DeviceBatch


class WarpEngine(PlainEngine):
    """`physics="warp"`: steps in single precision, on a GPU or on Warp's CPU device.

    `refresh` stays with MuJoCo: a reset concerns a few worlds, and a graph always runs them all. So does
    the step of a world that leaves out a body which cannot be parked.
    """

    takes_device = True

    def __init__(self, scene: Scene, count: int, threads: Threads, device: str | None = None) -> None:
        """Prepare to step `count` worlds of a scene on a device: "cpu", "cuda" or one such as "cuda:1".

        Raises:
            ImportError: Without the `warp` extra.
            ValueError: If there is no such device, or the scene has a feature that MuJoCo Warp lacks.
        """
        import_extra("mujoco_warp", "warp", "physics='warp'")
        from safety_tasks.physics.warp.device import Buffers, find_device

        super().__init__(scene, count, threads)
        self.device = find_device(device)
        self._exchange = Exchange(scene)
        self._unparkable = np.flatnonzero(scene.simulated & ~can_be_parked(scene))
        self.buffers = Buffers.for_model(self._exchange.model)
        """Their sizes. They grow when a step runs out of room."""
        try:
            self._batch: DeviceBatch | None = self._new_batch()
        except (NotImplementedError, ValueError) as error:
            raise ValueError(f"physics='warp' cannot run {scene.task.name}: {error}") from error

    def check_variation(self, variation: Variation) -> None:
        if names := variation.scaled + size_parameters(self.scene, variation, self.scene.simulated):
            raise ValueError(
                f"physics='warp' has one model on the device for all worlds, so {', '.join(names)} cannot "
                "vary: give make a constant, or use physics='fast'"
            )

    def step(self, bodies: Bodies, moving: Array) -> Array:
        on_host = moving & bodies.left_out[:, self._unparkable].any(axis=1)
        diverged = self._step_on_device(bodies, moving & ~on_host)
        if on_host.any():
            diverged |= super().step(bodies, on_host)
        return diverged

    def release(self) -> None:
        super().release()
        self._batch = None

    def _step_on_device(self, bodies: Bodies, moving: Array) -> Array:
        wanted = moving.copy()
        while wanted.any():
            if self._batch is None:
                self._batch = self._new_batch()
            # The graph steps every row. The unwanted may be broken, so a wanted world stands in for them.
            ids = np.where(wanted, np.arange(self.count), wanted.argmax())
            outputs = self._batch.step(self._exchange.gather(bodies, ids))
            diverged = wanted & outputs.diverged
            wanted &= ~diverged
            overflow = int(np.bitwise_or.reduce(outputs.overflow[wanted]))
            if not overflow:
                self._exchange.scatter(outputs, bodies, np.flatnonzero(wanted))
                break
            # All worlds share the contacts' buffer. If some diverged, the others may fit without them.
            if not diverged.any():
                self.buffers = self.buffers.grown(overflow)
                self._batch = None
        return moving & ~wanted

    def _new_batch(self) -> "DeviceBatch":
        from safety_tasks.physics.warp.device import DeviceBatch

        physics_steps = self.scene.task.physics_steps
        return DeviceBatch(self._exchange, self.count, physics_steps, self.buffers, self.device)
