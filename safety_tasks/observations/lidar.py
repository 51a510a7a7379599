"""Lidar observations: the robot's own sensors, then a ring of lidar bins for each observed geom."""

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
    from safety_tasks.geoms.base import Geom
    from safety_tasks.simulation.scene import Scene
    from safety_tasks.simulation.worlds import Bodies

MAX_BINS = 4096


class Lidar(PackedBuilder):
    """The benchmark's lidar: each object's centre lights the bin of its bearing with `1 - distance / range`.

    Size and occlusion play no part. Geoms that have no useful centre, such as walls, are seen by rays.
    """

    def __init__(
        self,
        *,
        bins: int = 16,
        range: float = 3.0,
        aliasing: bool = True,
        compass: bool | Sequence[str] = False,
    ) -> None:
        super().__init__(**_checked(bins, range, compass), aliasing=_checks.flag("aliasing", aliasing))

    def _make_plan(self, scene: Scene) -> Plan:
        return _LidarPlan(scene, all_by_rays=False, **self.params)


class RayLidar(PackedBuilder):
    """Real rays in the plane: `1 - distance / range` to the nearest outline of each geom, flat ones too."""

    def __init__(self, *, bins: int = 16, range: float = 3.0, compass: bool | Sequence[str] = False) -> None:
        super().__init__(**_checked(bins, range, compass))

    def _make_plan(self, scene: Scene) -> Plan:
        return _LidarPlan(scene, all_by_rays=True, aliasing=False, **self.params)


def _checked(bins: int, range: float, compass: bool | Sequence[str]) -> dict[str, object]:
    if isinstance(compass, str) or _checks.is_list(compass):
        names = [compass] if isinstance(compass, str) else _checks.items("compass", compass)
        compass = tuple(_checks.text("each name in compass", name) for name in names)
    else:
        compass = _checks.flag("compass", compass)
    return {
        "bins": _checks.count("bins", bins, 1, MAX_BINS),
        "range": _checks.positive("range", range),
        "compass": compass,
    }


def _channels(scene: Scene, geom: Geom, column: int) -> Array:
    slots = scene.slots[geom.name]
    return np.column_stack([np.arange(slots.start, slots.stop), np.full(geom.num, column)])


class RayChannels:
    """The geoms that a plan sees by rays."""

    def __init__(self, scene: Scene, bins: int, reach: float) -> None:
        self._scene, self._reach, self._channels = scene, reach, np.zeros((0, 2), np.int64)
        angles = 2 * np.pi * np.arange(bins) / bins
        self._directions = np.column_stack([np.cos(angles), np.sin(angles)])

    def add(self, geom: Geom, column: int) -> None:
        self._channels = np.concatenate([self._channels, _channels(self._scene, geom, column)])

    def cast(self, bodies: Bodies, visible: Array, flat: Array, start: int, stop: int) -> None:
        if len(self._channels):
            shapes = self._scene.parts.free, self._scene.parts.qpos, self._scene.drawn
            cast_rays(
                bodies, visible, *shapes, self._channels, self._directions, self._reach, flat, start, stop
            )


class _LidarPlan(Plan):
    def __init__(
        self,
        scene: Scene,
        *,
        all_by_rays: bool,
        bins: int,
        range: float,
        aliasing: bool,
        compass: bool | Sequence[str],
    ) -> None:
        super().__init__(scene)
        self._settings = bins, range, aliasing
        self._centres, self._rays = np.zeros((0, 2), np.int64), RayChannels(scene, bins, range)
        self._compasses: list[tuple[slice, slice]] = []
        if isinstance(compass, bool):
            compass = [
                geom.name
                for geom in self.observed
                if compass and geom.num == 1 and geom.name in scene.task.objective.needs()
            ]
        pointed_at = [
            _checks.choice("compass geom", name, (geom.name for geom in self.observed)) for name in compass
        ]
        self.add_sensors()
        for geom in self.observed:
            column = self.add(f"{geom.name}_lidar", bins, 0.0, 1.0)
            if all_by_rays or geom.seen_by == "rays":
                self._rays.add(geom, column)
            else:
                self._centres = np.concatenate([self._centres, _channels(scene, geom, column)])
            if geom.name in pointed_at:
                self.add(f"{geom.name}_comp", 2 * geom.num, -1.0, 1.0)
                self._compasses.append((scene.slots[geom.name], self.slices[f"{geom.name}_comp"]))

    def fill(self, env: EnvView, flat: Array) -> None:
        bodies, visible = env.state._bodies, self.visible(env.state)

        def scan(start: int, stop: int) -> None:
            seen = bodies.sensors, bodies.position, bodies.rotation, visible
            sense_centres(*seen, self._centres, *self._settings, flat, start, stop)
            self._rays.cast(bodies, visible, flat, start, stop)

        env._threads.spread(scan, len(flat))
        for slots, columns in self._compasses:
            offset = bodies.position[:, slots] - bodies.position[:, :1]
            x, y = (
                sum(bodies.rotation[:, None, i, axis] * offset[..., i] for i in range(3)) for axis in range(2)
            )
            scale = (visible[:, slots] if len(visible) else 1) / (np.sqrt(x * x + y * y) + 0.001)
            flat[:, columns] = np.stack([x * scale, y * scale], axis=-1).reshape(len(flat), -1)
