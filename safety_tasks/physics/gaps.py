"""Distances from the robot's surface to a solid's.

The scene's own collision settings make MuJoCo's distances wrong by centimetres, so they are measured in a
copy with its exact routines. Those can disagree with the scene about a graze: contacts decide the sign.
"""

import itertools
from typing import Any

import mujoco
import numpy as np

from safety_tasks._util import Array, Threads, yaw_quaternion
from safety_tasks.geoms import Geom
from safety_tasks.physics.batch import Batches, share_size
from safety_tasks.physics.engine import Bodies
from safety_tasks.scene import ROBOT, Scene, shapes_of

EPSILON = 1e-9
"""Metres by which a distance is kept off zero, so that its sign is certain."""

_FARTHEST = 1e4
_WORLDS_WORTH_A_THREAD = 32
_FLAGS = mujoco.mjtDisableBit


class Gaps:
    """Measures the gaps to a scene's solid geoms. The model for each is compiled when it is first needed."""

    def __init__(self, scene: Scene, threads: Threads) -> None:
        self._scene = scene
        self._threads = threads
        self._by_geom: dict[str, _GeomGaps] = {}

    def measure(self, geom: Geom, bodies: Bodies, touching: Array) -> Array:
        """The gap to each instance in metres, (N, num): negative exactly where it is `touching`."""
        if geom.name not in self._by_geom:
            if not (geom.num and self._scene.parts.solid[self._scene.slots[geom.name]].all()):
                raise ValueError(f"{geom.name!r} is not solid, so there is no gap to it; use state.distance")
            self._by_geom[geom.name] = _GeomGaps(self._scene, geom, self._threads)
        return self._by_geom[geom.name].measure(bodies, touching)


class _GeomGaps:
    """The robot and one geom's instances, with a sensor for each pair of shapes that can collide."""

    def __init__(self, scene: Scene, geom: Geom, threads: Threads) -> None:
        slots = np.flatnonzero(scene.slots.mask([geom]))
        spec = _measuring_spec(scene, slots)
        model = spec.compile()
        roots = [model.body(scene.slots.body_names[slot]).id for slot in slots]
        (robot_shapes,) = shapes_of(model, [model.body(scene.robot_model.root).id], solid_only=True)
        instances = []
        margins = []
        for instance, shapes in enumerate(shapes_of(model, roots, solid_only=True)):
            for theirs, ours in itertools.product(map(model.geom, shapes), map(model.geom, robot_shapes)):
                if not (ours.contype & theirs.conaffinity or theirs.contype & ours.conaffinity):
                    continue
                if theirs.type[0] == int(mujoco.mjtGeom.mjGEOM_HFIELD):
                    raise ValueError(
                        f"MuJoCo measures no gap to the height field of {geom.name!r}: define its margin"
                    )
                sensor = spec.add_sensor(type=mujoco.mjtSensor.mjSENS_GEOMDIST, cutoff=_FARTHEST)
                sensor.objtype = sensor.reftype = mujoco.mjtObj.mjOBJ_GEOM
                sensor.objname, sensor.refname = ours.name, theirs.name
                instances.append(instance)
                margins.append(_contact_margin(model, ours, theirs))
        model = spec.compile()
        self._margins = np.array(margins)
        """For each sensor, the distance at which MuJoCo starts to report a contact."""
        self._measured, self._first_sensors = np.unique(instances, return_index=True)
        self._qpos = np.concatenate([np.arange(*scene.parts.qpos[slot]) for slot in (ROBOT, *slots)])
        mocaps = model.body_mocapid[roots]
        self._mocaps = mocaps[mocaps >= 0]
        self._mocap_slots = slots[mocaps >= 0]
        self._batches = Batches(model)
        self._threads = threads

    def measure(self, bodies: Bodies, touching: Array) -> Array:
        """The gap to each instance, (N, num): negative exactly where it is `touching`."""
        gaps = np.full(touching.shape, _FARTHEST)

        def measure_share(worlds: slice) -> None:
            distances = self._distances(bodies, worlds) - self._margins
            gaps[worlds, self._measured] = np.minimum.reduceat(distances, self._first_sensors, axis=1)

        if len(self._measured):
            size = max(share_size(len(gaps), self._threads.count), _WORLDS_WORTH_A_THREAD)
            self._threads.run_all(
                measure_share, [(slice(at, at + size),) for at in range(0, len(gaps), size)]
            )
        return np.where(touching, np.minimum(gaps, -EPSILON), np.maximum(gaps, EPSILON))

    def _distances(self, bodies: Bodies, worlds: slice) -> Array:
        count = len(bodies.qpos[worlds])
        batch = self._batches.take()
        batch.bind("qpos")[:count] = bodies.qpos[worlds, self._qpos]
        if len(self._mocaps):
            yaws = bodies.anchor[worlds, self._mocap_slots, 2]
            batch.bind("mocap_pos")[:count, self._mocaps] = bodies.position[worlds, self._mocap_slots]
            batch.bind("mocap_quat")[:count, self._mocaps] = yaw_quaternion(yaws)
        distances = batch.bind("sensordata")
        batch.forward(ids=np.arange(count, dtype=np.int32), stage=int(mujoco.mjtStage.mjSTAGE_POS))
        measured = distances[:count].copy()
        self._batches.give_back(batch)
        return measured


def _contact_margin(model: mujoco.MjModel, ours: Any, theirs: Any) -> float:
    if model.opt.enableflags & int(mujoco.mjtEnableBit.mjENBL_OVERRIDE):
        return model.opt.o_margin + ours.gap[0] + theirs.gap[0]
    return (ours.margin[0] + ours.gap[0]) + (theirs.margin[0] + theirs.gap[0])


def _measuring_spec(scene: Scene, slots: Array) -> mujoco.MjSpec:
    """The robot and these slots, with exact collision routines, no sensors, and a name for every shape."""
    spec = scene.partial_spec(np.isin(np.arange(len(scene.slots)), [ROBOT, *slots]))
    spec.option.disableflags &= ~int(_FLAGS.mjDSBL_NATIVECCD)
    spec.option.disableflags |= int(_FLAGS.mjDSBL_CONSTRAINT) | int(_FLAGS.mjDSBL_CONTACT)
    spec.option.ccd_tolerance = 1e-8
    spec.option.ccd_iterations = 100
    for sensor in list(spec.sensors):
        spec.delete(sensor)
    for index, shape in enumerate(spec.geoms):
        shape.name = shape.name or f"unnamed shape {index}"
    return spec
