"""Several robots in one world.

The rules see it as a batch with a row for each robot, in which that robot has slot 0 and the others are the
geom `others`. This engine joins the rows into one MuJoCo model, steps it, and parts them again.
"""

import mujoco
import numpy as np

from safety_tasks._util.arrays import Array
from safety_tasks._util.threads import Threads, keep_log_out_of_files
from safety_tasks.geoms.teammates import OTHERS
from safety_tasks.robots import AGENT
from safety_tasks.simulation import mjcf
from safety_tasks.simulation.export import mocap_poses
from safety_tasks.simulation.motion import Motion
from safety_tasks.simulation.physics.plain import PlainPhysics
from safety_tasks.simulation.scene import ROBOT, Scene
from safety_tasks.simulation.worlds import Bodies


def others_of(count: int) -> Array:
    """For each agent, the others in order, (count, count - 1)."""
    return np.array([np.delete(np.arange(count), agent) for agent in range(count)])


class TeamPhysics(PlainPhysics):
    def __init__(self, scene: Scene, motion: Motion, count: int, threads: Threads) -> None:
        if motion.steered:
            raise ValueError(
                f"{motion.steered[0].name!r} has a move hook, which cannot follow several robots at once"
            )
        super().__init__(scene, motion, count, threads)
        keep_log_out_of_files()
        self._scene, self._motion, self._others = scene, motion, others_of(count)
        spec, prefixes = scene.spec.copy(), ["", *(f"{AGENT} {agent}/" for agent in range(1, count))]
        for prefix in prefixes[1:]:
            mjcf.add_robot(spec, scene.task, prefix)
        self._model = model = mjcf.compile_scene(spec)
        self._data = mujoco.MjData(model)
        self._robots = np.array([model.body(prefix + AGENT).id for prefix in prefixes])

        def columns(own: int, row: int) -> Array:
            """Where each robot's row lies in the joint model: its own entries, then the shared ones."""
            starts = [0, *(row + own * np.arange(count - 1))]
            return np.array([[*range(start, start + own), *range(own, row)] for start in starts])

        self._qpos = columns(scene.parts.qpos[ROBOT, 1], scene.model.nq)
        self._qvel = columns(scene.parts.qvel[ROBOT, 1], scene.model.nv)
        self._sensors = columns(scene.sensors.raw_size, scene.model.nsensordata)[:, : scene.sensors.raw_size]
        # The top-level body that each robot finds in each of its slots.
        self._bodies = np.tile(scene.bodies, (count, 1))
        self._bodies[:, ROBOT], self._bodies[:, scene.slots[OTHERS]] = (
            self._robots,
            self._robots[self._others],
        )
        self._moving = scene.parts.free | scene.slots_of([scene.geoms[OTHERS]])
        self._moving[ROBOT] = True

    def step(self, bodies: Bodies, live: Array) -> Array:
        scene, model, data = self._scene, self._model, self._data
        tick = int(bodies.steps.max()) * scene.substeps
        self._join(bodies, live)
        touched = np.zeros_like(bodies.touched)
        for substep in range(scene.substeps):
            data.mocap_pos, data.mocap_quat = mocap_poses(
                scene, self._motion, bodies.anchor[0], tick + substep
            )
            mujoco.mj_step(model, data)
            if substep and scene.task.contact_mode == "any":
                touched |= self._contacts()
        mujoco.mj_forward(model, data)
        if data.warning.number.any() or not np.isfinite(data.qacc).all():
            return live.copy()
        self._part(bodies)
        bodies.touched[:] |= touched
        return np.zeros(len(live), bool)

    def settle(self, bodies: Bodies) -> None:
        """As `refresh`, once every robot has its place."""
        self._join(bodies, np.ones(len(bodies.steps), bool))
        self._data.mocap_pos, self._data.mocap_quat = mocap_poses(
            self._scene, self._motion, bodies.anchor[0], 0
        )
        mujoco.mj_forward(self._model, self._data)
        self._part(bodies)

    def _join(self, bodies: Bodies, live: Array) -> None:
        data = self._data
        mujoco.mj_resetData(self._model, data)
        data.qpos[self._qpos], data.qvel[self._qvel], data.qacc_warmstart[self._qvel] = (
            bodies.qpos,
            bodies.qvel,
            bodies.qacc,
        )
        data.ctrl = (bodies.ctrl * live[:, None]).ravel()
        data.xfrc_applied[self._robots] = bodies.wrench

    def _part(self, bodies: Bodies) -> None:
        scene, data, others = self._scene, self._data, self._scene.slots[OTHERS]
        bodies.qpos[:], bodies.qvel[:], bodies.qacc[:] = (
            data.qpos[self._qpos],
            data.qvel[self._qvel],
            data.qacc[self._qvel],
        )
        bodies.sensors[:], bodies.rotation[:] = (
            data.sensordata[self._sensors],
            data.xmat[self._robots].reshape(-1, 3, 3),
        )
        bodies.position[:, self._moving] = data.xpos[self._bodies[:, self._moving]]
        free = scene.parts.free
        bodies.velocity[:, free] = bodies.qvel[:, scene.parts.qvel[free, :1] + np.arange(3)]
        bodies.velocity[:, ROBOT, :2] = bodies.qvel[:, :2]
        bodies.velocity[:, others] = bodies.velocity[self._others, ROBOT]
        yaws = np.arctan2(bodies.rotation[:, 1, 0], bodies.rotation[:, 0, 0])
        bodies.anchor[:, others] = np.column_stack([bodies.position[:, ROBOT, :2], yaws])[self._others]
        bodies.touching[:] = bodies.touched[:] = self._contacts()

    def _contacts(self) -> Array:
        model = self._model
        first, second = model.body_rootid[model.geom_bodyid[self._data.contact.geom]].reshape(-1, 2).T
        meet = np.zeros((model.nbody, model.nbody), bool)
        meet[first, second] = meet[second, first] = first != second
        return meet[self._robots[:, None], self._bodies]
