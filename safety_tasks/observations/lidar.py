"""Lidar observations: the robot's own sensors, then a ring of lidar bins for each observed geom."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from safety_tasks._util import Array, checks
from safety_tasks.geoms import Geom
from safety_tasks.observations.packed import ALL_VISIBLE, PackedBuilder, Plan, Rays
from safety_tasks.observations.scan import cast_rays, cast_rays_at_sizes, sense_centres
from safety_tasks.observations.view import EnvView, source_of
from safety_tasks.physics import Bodies
from safety_tasks.scene.resizing import Resizable
from safety_tasks.simulation import Simulation

MAX_BINS = 4096
DEFAULT_RANGE = 3.0


class Lidar(PackedBuilder):
    """The benchmark's lidar: each object's centre lights the bin of its bearing with `1 - distance / range`.

    Size and occlusion play no part. Geoms that have no useful centre, such as walls, are seen by rays.

    Args:
        bins: For each geom, up to 4,096. Bin 0 begins at the robot's nose, and the bins run anticlockwise.
        range: The distance at which a reading has fallen to 0, in metres.
        decay: Per metre. Gives `exp(-decay * distance)` instead, with no limit of range.
        aliasing: Whether an object also lights the two neighbouring bins, by how near its bearing is.
        compass: Adds `<name>_comp`, the unit vector to an object in the robot's frame. Give names of observed
            geoms; or True for the goal, box or circle.
        compass_axes: 2, or 3 to add the vector's upward component.

    Raises:
        ValueError: If a number is out of range; or, when an env is made, `compass` names no observed geom.
    """

    def __init__(
        self,
        *,
        bins: int = 16,
        range: float = DEFAULT_RANGE,
        decay: float | None = None,
        aliasing: bool = True,
        compass: bool | Sequence[str] = False,
        compass_axes: int = 2,
    ) -> None:
        params = _checked(bins, range, decay, compass, compass_axes)
        super().__init__(**params, aliasing=checks.flag("aliasing", aliasing))

    def _make_plan(self, simulation: Simulation) -> Plan:
        return _LidarPlan(simulation, self.params, all_by_rays=False)


class RayLidar(PackedBuilder):
    """Real rays in the plane: `1 - distance / range` to the nearest outline of each geom, flat ones too.

    Args:
        bins: The rays for each geom, up to 4,096. Ray i leaves at 2πi / `bins`, anticlockwise from the nose.
        range: The distance at which a reading has fallen to 0, in metres.
        decay: Per metre. Gives `exp(-decay * distance)` instead, with no limit of range.
        compass: Adds `<name>_comp`, the unit vector to an object in the robot's frame. Give names of observed
            geoms; or True for the goal, box or circle.
        compass_axes: 2, or 3 to add the vector's upward component.

    Raises:
        ValueError: If a number is out of range; or, when an env is made, `compass` names no observed geom.
    """

    def __init__(
        self,
        *,
        bins: int = 16,
        range: float = DEFAULT_RANGE,
        decay: float | None = None,
        compass: bool | Sequence[str] = False,
        compass_axes: int = 2,
    ) -> None:
        super().__init__(**_checked(bins, range, decay, compass, compass_axes))

    def _make_plan(self, simulation: Simulation) -> Plan:
        return _LidarPlan(simulation, self.params, all_by_rays=True)


def _checked(bins: object, range: object, decay: object, compass: Any, axes: object) -> dict[str, object]:
    if isinstance(compass, str):
        compass = (compass,)
    elif checks.is_list(compass):
        compass = tuple(checks.text("each name in compass", name) for name in compass)
    else:
        compass = checks.flag("compass", compass)
    params: dict[str, object] = {
        "bins": checks.count("bins", bins, 1, MAX_BINS),
        "range": checks.positive("range", range),
        "decay": None if decay is None else checks.positive("decay", decay),
        "compass": compass,
        "compass_axes": checks.count("compass_axes", axes, 2, 3),
    }
    if decay is not None and range != DEFAULT_RANGE:
        checks.warn_unused(f"the lidar's range={range}", "with a decay, it has no limit of range")
    if axes == 3 and not compass:
        checks.warn_unused("compass_axes=3", "no geom has a compass")
    return params


def _channels(plan: Plan, geoms: Sequence[Geom]) -> Array:
    """A row for each instance of these geoms: its slot, and the column at which its geom's bins start."""
    rows = []
    for geom in geoms:
        slots = plan.scene.slots[geom.name]
        first_bin = plan.slices[f"{geom.name}_lidar"].start
        rows += [(slot, first_bin) for slot in range(slots.start, slots.stop)]
    return np.array(rows, np.int64).reshape(-1, 2)


def ray_caster(plan: Plan, rays: Rays, geoms: Sequence[Geom]) -> Callable[..., None] | None:
    """`cast_rays` for these geoms, from its argument `bodies` on; None if there is nothing to see."""
    # Walls that an extension places stand for more than their own outlines, so it casts those rays itself.
    geoms = [geom for geom in geoms if not (geom.placed_by_extension and geom.seen_by == "rays")]
    channels = _channels(plan, geoms)
    if not len(channels):
        return None
    scene = plan.scene
    settings = scene.parts.free, scene.parts.qpos, channels, rays.directions(), rays.reach, rays.decay

    def cast(bodies: Bodies, visible: Array, flat: Array, start: int, stop: int) -> None:
        variation = scene.variation
        if variation.growth is None or not variation.sized[channels[:, 0]].any():
            cast_rays(scene.drawn, *settings, bodies, visible, flat, start, stop)
        else:
            sizes = variation.sizes(bodies.parameters[start:stop])
            cast_rays_at_sizes(Resizable.of(scene), sizes, settings, bodies, visible, flat, start)

    return cast


def compass_readings(offsets: Array, rotation: Array, axes: int) -> Array:
    """From the world's offsets to some objects, (N, num, 3), their unit vectors in the robot's frame."""
    direction = (rotation[:, None, :, :axes] * offsets[..., None]).sum(axis=2)
    return direction / (np.sqrt(np.square(direction).sum(axis=-1, keepdims=True)) + 0.001)


def sense_points(lidar: Lidar, bodies: Bodies, points: Array) -> Array:
    """What a lidar's bins would show of objects at these x and y, (num, 2), in a batch of one world."""
    position = np.zeros((1, 1 + len(points), 3))
    position[0, 0] = bodies.position[0, 0]
    position[0, 1:, :2] = points
    channels = np.zeros((len(points), 2), np.int64)
    channels[:, 0] = np.arange(len(points)) + 1
    rays = _rays(lidar.params)
    readings = np.empty((1, rays.bins))
    sense = partial(sense_centres, channels, rays.bins, rays.reach, rays.decay, lidar.params["aliasing"])
    sense(np.zeros((1, 0)), position, bodies.rotation, ALL_VISIBLE, readings, 0, 1)
    return readings[0]


def _rays(params: Mapping[str, Any]) -> Rays:
    decay = params["decay"] or 0.0
    return Rays(params["bins"], reach=np.inf if decay else params["range"], decay=decay)


class _LidarPlan(Plan):
    def __init__(self, simulation: Simulation, params: Mapping[str, Any], *, all_by_rays: bool) -> None:
        super().__init__(simulation)
        rays = _rays(params)
        self._compass_axes = params["compass_axes"]
        with_compass = self._compass_geoms(params["compass"])
        self._compasses: list[tuple[slice, slice]] = []
        """The slots and the columns of each geom that has one."""
        self.add_sensors()
        for geom in self.observed:
            self.add(f"{geom.name}_lidar", rays.bins, 0.0, 1.0)
            if geom.name in with_compass:
                self.add(f"{geom.name}_comp", self._compass_axes * geom.num, -1.0, 1.0)
                self._compasses.append((self.scene.slots[geom.name], self.slices[f"{geom.name}_comp"]))
        self._extensions = self.add_extensions(rays)

        by_rays = [geom for geom in self.observed if all_by_rays or geom.seen_by == "rays"]
        self._cast_rays = ray_caster(self, rays, by_rays)
        centres = _channels(self, [geom for geom in self.observed if geom not in by_rays])
        aliasing = params.get("aliasing", False)
        self._sense_centres = partial(sense_centres, centres, rays.bins, rays.reach, rays.decay, aliasing)

    def _compass_geoms(self, compass: bool | Sequence[str]) -> list[str]:
        if compass is True:
            needed = self.scene.task.objective.needs()
            names = [geom.name for geom in self.observed if geom.num == 1 and geom.name in needed]
            if not names:
                checks.warn_unused("compass=True", "the objective needs no observed geom, so give names")
            return names
        names = [geom.name for geom in self.observed]
        return [checks.choice("compass geom", name, names) for name in compass or ()]

    def fill(self, env: EnvView, flat: Array) -> None:
        worlds = source_of(env).worlds
        bodies = worlds.bodies
        visible = self.visible(env)
        sensors = self.scene.sensors.observed(bodies.sensors)

        def scan(start: int, stop: int) -> None:
            self._sense_centres(sensors, bodies.position, bodies.rotation, visible, flat, start, stop)
            if self._cast_rays:
                self._cast_rays(bodies, visible, flat, start, stop)
            for write in self._extensions:
                write(worlds, flat, start, stop)

        self.simulation.threads.spread(scan, len(flat))
        for slots, columns in self._compasses:
            offsets = bodies.position[:, slots] - bodies.position[:, :1]
            direction = compass_readings(offsets, bodies.rotation, self._compass_axes)
            if len(visible):
                direction *= visible[:, slots, None]
            flat[:, columns] = direction.reshape(len(flat), -1)
