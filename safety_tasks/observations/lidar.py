"""Lidar observations: the robot's own sensors, then a ring of lidar bins for each observed geom."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from safety_tasks._util import checks
from safety_tasks._util.arrays import Array
from safety_tasks.observations.packed import PackedBuilder, Plan, Rays
from safety_tasks.observations.scan import cast_rays, sense_centres
from safety_tasks.observations.view import EnvView, source_of
from safety_tasks.simulation import Simulation

if TYPE_CHECKING:
    from safety_tasks.geoms.base import Geom
    from safety_tasks.physics.engine import Bodies
    from safety_tasks.scene.scene import Scene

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
        decay: float | None = None,
        aliasing: bool = True,
        compass: bool | Sequence[str] = False,
        compass_axes: int = 2,
    ) -> None:
        super().__init__(
            **_checked(bins, range, decay, compass, compass_axes), aliasing=checks.flag("aliasing", aliasing)
        )

    def _make_plan(self, simulation: Simulation) -> Plan:
        return _LidarPlan(simulation, self.params, all_by_rays=False)


class RayLidar(PackedBuilder):
    """Real rays in the plane: `1 - distance / range` to the nearest outline of each geom, flat ones too."""

    def __init__(
        self,
        *,
        bins: int = 16,
        range: float = 3.0,
        decay: float | None = None,
        compass: bool | Sequence[str] = False,
        compass_axes: int = 2,
    ) -> None:
        super().__init__(**_checked(bins, range, decay, compass, compass_axes))

    def _make_plan(self, simulation: Simulation) -> Plan:
        return _LidarPlan(simulation, self.params, all_by_rays=True)


def _checked(
    bins: int, range: float, decay: float | None, compass: bool | Sequence[str], compass_axes: int
) -> dict[str, object]:
    if isinstance(compass, str) or checks.is_list(compass):
        names = [compass] if isinstance(compass, str) else checks.items("compass", compass)
        compass = tuple(checks.text("each name in compass", name) for name in names)
    else:
        compass = checks.flag("compass", compass)
    return {
        "bins": checks.count("bins", bins, 1, MAX_BINS),
        "range": checks.positive("range", range),
        "decay": None if decay is None else checks.positive("decay", decay),
        "compass": compass,
        "compass_axes": checks.count("compass_axes", compass_axes, 2, 3),
    }


def _channels(scene: Scene, geom: Geom, column: int) -> Array:
    slots = scene.slots[geom.name]
    return np.column_stack([np.arange(slots.start, slots.stop), np.full(geom.num, column)])


class RayChannels:
    """The geoms that a plan sees by rays."""

    def __init__(self, scene: Scene, rays: Rays) -> None:
        self._scene = scene
        self._fading = rays.reach, rays.decay
        self._directions = rays.directions()
        self._channels = np.zeros((0, 2), np.int64)

    def add(self, geom: Geom, column: int) -> None:
        # Such a geom stands for more than its own outlines, so its extension casts the rays.
        if not (geom.placed_by_extension and geom.seen_by == "rays"):
            self._channels = np.concatenate([self._channels, _channels(self._scene, geom, column)])

    def cast(self, bodies: Bodies, visible: Array, flat: Array, start: int, stop: int) -> None:
        if len(self._channels):
            shapes = self._scene.parts.free, self._scene.parts.qpos, self._scene.drawn
            cast_rays(
                bodies, visible, *shapes, self._channels, self._directions, *self._fading, flat, start, stop
            )


class _LidarPlan(Plan):
    def __init__(self, simulation: Simulation, params: Mapping[str, Any], *, all_by_rays: bool) -> None:
        super().__init__(simulation)
        scene = self.scene
        bins, compass, self._axes = params["bins"], params["compass"], params["compass_axes"]
        fading: tuple[float, float] = (
            (params["range"], 0.0) if params["decay"] is None else (np.inf, params["decay"])
        )
        self._settings = bins, *fading, params.get("aliasing", False)
        self._centres, self._rays = np.zeros((0, 2), np.int64), RayChannels(scene, Rays(bins, *fading))
        self._compasses: list[tuple[slice, slice]] = []
        if isinstance(compass, bool):
            compass = [
                geom.name
                for geom in self.observed
                if compass and geom.num == 1 and geom.name in scene.task.objective.needs()
            ]
        pointed_at = [
            checks.choice("compass geom", name, (geom.name for geom in self.observed)) for name in compass
        ]
        self.add_sensors()
        for geom in self.observed:
            column = self.add(f"{geom.name}_lidar", bins, 0.0, 1.0)
            if all_by_rays or geom.seen_by == "rays":
                self._rays.add(geom, column)
            else:
                self._centres = np.concatenate([self._centres, _channels(scene, geom, column)])
            if geom.name in pointed_at:
                self.add(f"{geom.name}_comp", self._axes * geom.num, -1.0, 1.0)
                self._compasses.append((scene.slots[geom.name], self.slices[f"{geom.name}_comp"]))
        self._extensions = self.add_extensions(Rays(bins, *fading))

    def fill(self, env: EnvView, flat: Array) -> None:
        worlds = source_of(env).worlds
        bodies = worlds.bodies
        visible = self.visible(env.state)
        seen = self.scene.sensors.observed(bodies.sensors), bodies.position, bodies.rotation, visible

        def scan(start: int, stop: int) -> None:
            sense_centres(*seen, self._centres, *self._settings, flat, start, stop)
            self._rays.cast(bodies, visible, flat, start, stop)
            for write in self._extensions:
                write(worlds, flat, start, stop)

        self.simulation.threads.spread(scan, len(flat))
        for slots, columns in self._compasses:
            offset = bodies.position[:, slots] - bodies.position[:, :1]
            way = (bodies.rotation[:, None, :, : self._axes] * offset[..., None]).sum(axis=2)
            way /= np.sqrt(np.square(way).sum(axis=-1, keepdims=True)) + 0.001
            flat[:, columns] = (way * visible[:, slots, None] if len(visible) else way).reshape(len(flat), -1)
