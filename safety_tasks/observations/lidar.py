"""The default observation: the robot's own sensors, then a ring of lidar bins for each observed geom."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from safety_tasks import _checks
from safety_tasks._arrays import Array
from safety_tasks.observations.packed import PackedBuilder, Plan
from safety_tasks.observations.scan import cast_rays, sense_centres
from safety_tasks.observations.view import EnvView

if TYPE_CHECKING:
    from safety_tasks.simulation.scene import Scene

MAX_BINS = 4096


class Lidar(PackedBuilder):
    """The benchmark's lidar: each object's centre lights the bin of its bearing with `1 - distance / range`.

    Size and occlusion play no part. Geoms that have no useful centre, such as walls, are seen by rays.
    """

    def __init__(self, *, bins: int = 16, range: float = 3.0, aliasing: bool = True) -> None:
        super().__init__(
            bins=_checks.count("lidar bins", bins, 1, MAX_BINS),
            range=_checks.positive("lidar range", range),
            aliasing=_checks.flag("lidar aliasing", aliasing),
        )

    def _make_plan(self, scene: Scene) -> Plan:
        rays = [geom.name for geom in scene.task.geoms if geom.seen_by == "rays"]
        return _LidarPlan(scene, rays=rays, **self.params)


class _LidarPlan(Plan):
    def __init__(self, scene: Scene, *, rays: Sequence[str], bins: int, range: float, aliasing: bool) -> None:
        super().__init__(scene)
        self._bins, self._range, self._aliasing = bins, range, aliasing
        self.add_sensors()
        by_centre, by_rays = list[tuple[int, int]](), list[tuple[int, int]]()
        for geom in self.observed:
            column, slots = self.add(f"{geom.name}_lidar", bins, 0.0, 1.0), scene.slots[geom.name]
            channels = by_rays if geom.name in rays else by_centre
            channels += [(slot, column) for slot in np.arange(slots.start, slots.stop).tolist()]
        self._by_centre = np.array(by_centre, np.int64).reshape(-1, 2)
        self._by_rays = np.array(by_rays, np.int64).reshape(-1, 2)
        angles = 2 * np.pi * np.arange(bins) / bins
        self._directions = np.column_stack([np.cos(angles), np.sin(angles)])

    def fill(self, env: EnvView, flat: Array) -> None:
        bodies, visible, scene = env.state._bodies, self.visible(env.state), self.scene
        seen = bodies.sensors, bodies.position, bodies.rotation, visible

        def scan(start: int, stop: int) -> None:
            sense_centres(*seen, self._by_centre, self._bins, self._range, self._aliasing, flat, start, stop)
            if len(self._by_rays):
                shapes = scene.parts.free, scene.parts.qpos, scene.drawn
                cast_rays(
                    bodies, visible, *shapes, self._by_rays, self._directions, self._range, flat, start, stop
                )

        env._threads.spread(scan, len(flat))
