"""Distances from the robot's surface to a solid's.

The scene's own collision settings make MuJoCo's distances wrong by centimetres, so they are measured in a
copy with its exact routines. Those can disagree with the scene about a graze: contacts decide the sign.
"""

import mujoco
import numpy as np

from safety_tasks._util.arrays import Array, yaw_quaternion
from safety_tasks._util.threads import PerProcess, Threads
from safety_tasks.geoms.base import Geom
from safety_tasks.physics.batch import make_batch
from safety_tasks.physics.engine import Bodies
from safety_tasks.robots import AGENT
from safety_tasks.scene.outlines import shapes_of
from safety_tasks.scene.scene import Scene

EPSILON = 1e-9
"""Metres by which a distance is kept off zero, so that its sign is certain."""

_FARTHEST = 1e4
_WORLDS_AT_ONCE = 512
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

    def release(self) -> None:
        """Stop the threads. They start again when they are needed."""
        for gaps in self._by_geom.values():
            gaps.release()


class _GeomGaps:
    """The robot and one geom's instances, with a sensor for each pair of shapes that can collide."""

    def __init__(self, scene: Scene, geom: Geom, threads: Threads) -> None:
        slots = np.arange(len(scene.slots))[scene.slots[geom.name]]
        names = [scene.slots.body_names[slot] for slot in slots]
        spec = scene.partial_spec(np.isin(np.arange(len(scene.slots)), [0, *slots]))
        spec.option.disableflags &= ~int(_FLAGS.mjDSBL_NATIVECCD)
        spec.option.disableflags |= int(_FLAGS.mjDSBL_CONSTRAINT) | int(_FLAGS.mjDSBL_CONTACT)
        spec.option.ccd_tolerance, spec.option.ccd_iterations = 1e-8, 100
        for sensor in list(spec.sensors):
            spec.delete(sensor)
        for index, shape in enumerate(spec.geoms):
            shape.name = shape.name or f"unnamed shape {index}"
        model = spec.compile()
        own, *theirs = shapes_of(model, [model.body(name).id for name in (AGENT, *names)], solid_only=True)
        contype, conaffinity, skin = (
            model.geom_contype,
            model.geom_conaffinity,
            model.geom_margin + model.geom_gap,
        )
        pairs = [
            (instance, a, b)
            for instance, shapes in enumerate(theirs)
            for b in shapes
            for a in own
            if contype[a] & conaffinity[b] or contype[b] & conaffinity[a]
        ]
        if any(int(model.geom_type[b]) == int(mujoco.mjtGeom.mjGEOM_HFIELD) for _, _, b in pairs):
            raise ValueError(
                f"MuJoCo measures no gap to the height field of {geom.name!r}: define its margin"
            )
        for _, a, b in pairs:
            spec.add_sensor(
                type=mujoco.mjtSensor.mjSENS_GEOMDIST,
                objtype=mujoco.mjtObj.mjOBJ_GEOM,
                objname=model.geom(a).name,
                reftype=mujoco.mjtObj.mjOBJ_GEOM,
                refname=model.geom(b).name,
                cutoff=_FARTHEST,
            )
        model = spec.compile()
        self._skins = np.array([skin[a] + skin[b] for _, a, b in pairs])
        self._measured, self._firsts = np.unique([instance for instance, _, _ in pairs], return_index=True)
        self._qpos = np.concatenate([np.arange(*scene.parts.qpos[slot]) for slot in (0, *slots)])
        mocaps = np.array([model.body(name).mocapid[0] for name in names])
        self._mocaps, self._mocap_slots, self._count = mocaps[mocaps >= 0], slots[mocaps >= 0], len(slots)
        self._one = PerProcess(lambda: make_batch(model, 1, 1))
        self._many = PerProcess(lambda: make_batch(model, _WORLDS_AT_ONCE, threads.count))

    def measure(self, bodies: Bodies, touching: Array) -> Array:
        """The gap to each instance, (N, num): negative exactly where it is `touching`."""
        gaps = np.full((len(touching), self._count), _FARTHEST)
        batch = (self._one if len(gaps) == 1 else self._many).get()
        for start in range(0, len(gaps) if len(self._skins) else 0, batch.nsim):
            worlds = slice(start, start + batch.nsim)
            count, slots = len(gaps[worlds]), self._mocap_slots
            batch.bind("qpos")[:count] = bodies.qpos[worlds, self._qpos]
            if len(slots):
                batch.bind("mocap_pos")[:count, self._mocaps] = bodies.position[worlds, slots]
                batch.bind("mocap_quat")[:count, self._mocaps] = yaw_quaternion(
                    bodies.anchor[worlds, slots, 2]
                )
            distances = batch.bind("sensordata")
            batch.forward(ids=np.arange(count, dtype=np.int32), stage=int(mujoco.mjtStage.mjSTAGE_POS))
            gaps[worlds, self._measured] = np.minimum.reduceat(
                distances[:count] - self._skins, self._firsts, axis=1
            )
        return np.where(touching, np.minimum(gaps, -EPSILON), np.maximum(gaps, EPSILON))

    def release(self) -> None:
        self._many.release()
