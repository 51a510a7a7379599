"""The distance from each robot's surface to the nearest other robot's."""

import itertools
from collections.abc import Mapping

import mujoco
import numpy as np

from safety_tasks._util import Array
from safety_tasks.physics.batch import Batches, share_size
from safety_tasks.robots import AGENT, OTHERS
from safety_tasks.scene import ROBOT, Scene, shapes_of
from safety_tasks.simulation import ArraySpec, Extension, Simulation, Worlds
from safety_tasks.simulation.extensions.margins import LARGEST_MARGIN
from safety_tasks.teams.joint_model import add_robot
from safety_tasks.teams.rows import others_of, team_size

GAP = "team.gap"
"""The array that holds it, in metres, up to `LARGEST_MARGIN`, (rows,)."""

_PAIRS_WORTH_A_THREAD = 32
_FLAGS = mujoco.mjtDisableBit


class RobotGaps(Extension):
    """Keeps the gaps for `Others.margin`. `Team` has them measured while margins are on."""

    def __init__(self, simulation: Simulation) -> None:
        super().__init__(simulation)
        self._scene = simulation.scene
        self._size = team_size(self._scene)
        self._others = others_of(self._size)
        self._model: _PairModel | None = None

    def arrays(self) -> Mapping[str, ArraySpec]:
        return {GAP: ArraySpec(fill=LARGEST_MARGIN, saved=False)}

    def measure(self, worlds: Worlds) -> None:
        """Fill in the gaps of whole teams."""
        position = worlds.bodies.position
        offsets = position[:, self._scene.slots[OTHERS]] - position[:, ROBOT, None]
        at_least = np.sqrt(np.square(offsets).sum(axis=-1)) - 2 * self._scene.solids.sphere[ROBOT]
        gaps = worlds.arrays[GAP]
        gaps[:] = LARGEST_MARGIN
        # The gap to the robot whose centre is nearest rules out most of the others.
        nearest = np.arange(self._size - 1) == at_least.argmin(axis=1)[:, None]
        for candidates in (nearest, ~nearest):
            self._lower(gaps, worlds.bodies.qpos, candidates & (at_least < gaps[:, None]))

    def _lower(self, gaps: Array, qpos: Array, wanted: Array) -> None:
        """Measure from each row to the others that are `wanted`, (rows, others), and keep the least gaps."""
        rows, others = wanted.nonzero()
        if not len(rows):
            return
        robots = rows % self._size
        partners = rows - robots + self._others[robots, others]
        codes = np.unique(np.minimum(rows, partners) * len(gaps) + np.maximum(rows, partners))
        pairs = np.column_stack(np.divmod(codes, len(gaps)))  # Each once, with the earlier row first.
        model = self._model = self._model or _PairModel(self._scene)
        measured = np.empty(len(pairs))

        def measure_share(share: slice) -> None:
            measured[share] = model.gaps(qpos, pairs[share])

        threads = self.simulation.threads
        size = max(share_size(len(pairs), threads.count), _PAIRS_WORTH_A_THREAD)
        threads.run_all(measure_share, [(slice(at, at + size),) for at in range(0, len(pairs), size)])
        np.minimum.at(gaps, pairs.ravel(), measured.repeat(2))


class _PairModel:
    """Two robots with MuJoCo's exact collision routines, and a sensor for each pair of shapes."""

    def __init__(self, scene: Scene) -> None:
        spec = scene.robot_model.new_spec(looks=False)
        roots = [scene.robot_model.root, add_robot(spec, scene, f"{AGENT} 1/")]
        spec.option.disableflags &= ~int(_FLAGS.mjDSBL_NATIVECCD)
        spec.option.disableflags |= int(_FLAGS.mjDSBL_CONSTRAINT) | int(_FLAGS.mjDSBL_CONTACT)
        spec.option.ccd_tolerance = 1e-8
        spec.option.ccd_iterations = 100
        for sensor in list(spec.sensors):
            spec.delete(sensor)
        for index, shape in enumerate(spec.geoms):
            shape.name = shape.name or f"unnamed shape {index}"

        model = spec.compile()
        shapes = shapes_of(model, [model.body(root).id for root in roots], solid_only=True)
        overridden = model.opt.enableflags & int(mujoco.mjtEnableBit.mjENBL_OVERRIDE)
        margins = []
        for a, b in itertools.product(*(map(model.geom, own) for own in shapes)):
            if a.contype & b.conaffinity or b.contype & a.conaffinity:
                sensor = spec.add_sensor(type=mujoco.mjtSensor.mjSENS_GEOMDIST, cutoff=2 * LARGEST_MARGIN)
                sensor.objtype = sensor.reftype = mujoco.mjtObj.mjOBJ_GEOM
                sensor.objname, sensor.refname = a.name, b.name
                margin = model.opt.o_margin if overridden else a.margin[0] + b.margin[0]
                margins.append(margin + a.gap[0] + b.gap[0])
        self._margins = np.array(margins)
        """For each sensor, the distance at which MuJoCo starts to report a contact."""
        self._joints = scene.robot_model.model.nq
        self._batches = Batches(spec.compile())

    def gaps(self, qpos: Array, pairs: Array) -> Array:
        """The metres between the robots of these rows, (pairs, 2). Several threads may ask at once."""
        count = len(pairs)
        batch = self._batches.take()
        batch.bind("qpos")[:count] = qpos[pairs, : self._joints].reshape(count, -1)
        distances = batch.bind("sensordata")
        batch.forward(ids=np.arange(count, dtype=np.int32), stage=int(mujoco.mjtStage.mjSTAGE_POS))
        gaps = (distances[:count] - self._margins).min(axis=1, initial=LARGEST_MARGIN)
        self._batches.give_back(batch)
        return gaps
