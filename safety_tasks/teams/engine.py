"""The engine that joins a team's rows into one MuJoCo model, steps it, and splits them again."""

import mujoco
import numpy as np

from safety_tasks._util import Array, Threads
from safety_tasks.physics import Bodies, PlainEngine
from safety_tasks.physics.batch import keep_log_out_of_files
from safety_tasks.physics.mjdata import Poser
from safety_tasks.robots import AGENT, OTHERS
from safety_tasks.scene import ROBOT, Scene, mjcf
from safety_tasks.scene.robot_model import FLOOR, redirect_to_floor


def others_of(count: int) -> Array:
    """For each robot, the rows of the others in order, (count, count - 1)."""
    return np.array([np.delete(np.arange(count), row) for row in range(count)])


def _team_model(scene: Scene, prefixes: list[str]) -> mujoco.MjModel:
    """The scene, and one more robot for each prefix."""
    spec = scene.spec.copy()
    for name in scene.slots.body_names[scene.slots[OTHERS]]:
        for likeness in spec.body(name).geoms:
            likeness.rgba[3] = 0  # Rangefinders skip it, and see the real robot.
    for prefix in prefixes:
        robot = scene.robot_model.new_spec()
        robot.option = spec.option
        spec.attach(robot, prefix=prefix, frame=spec.worldbody.add_frame())
        redirect_to_floor(spec, {prefix + FLOOR})
        spec.delete(spec.geom(prefix + FLOOR))
    return mjcf.compile_scene(spec)


class TeamEngine(PlainEngine):
    """Its `count` rows are one world. So a robot that is not `moving` is still there, with no controls."""

    def __init__(self, scene: Scene, count: int, threads: Threads) -> None:
        if steered := scene.with_hook("move"):
            raise ValueError(f"{steered[0].name!r} has a move hook, which cannot follow several robots")
        super().__init__(scene, count, threads)
        keep_log_out_of_files()
        self._others = others_of(count)
        self._poser = Poser(scene)
        prefixes = ["", *(f"{AGENT} {row}/" for row in range(1, count))]
        self._model = _team_model(scene, prefixes[1:])
        self._data = mujoco.MjData(self._model)
        self._robots = np.array([self._model.body(prefix + scene.robot_model.root).id for prefix in prefixes])
        self._qpos = self._columns(scene.parts.qpos[ROBOT, 1], scene.model.nq)
        self._qvel = self._columns(scene.parts.qvel[ROBOT, 1], scene.model.nv)
        readings = scene.sensors.raw_size
        self._sensors = self._columns(readings, scene.model.nsensordata)[:, :readings]
        self._bodies = np.tile(scene.parts.body, (count, 1))
        """The top-level body that each robot finds in each of its slots."""
        self._bodies[:, ROBOT] = self._robots
        self._bodies[:, scene.slots[OTHERS]] = self._robots[self._others]
        self._movable = scene.parts.free.copy()
        self._movable[ROBOT] = self._movable[scene.slots[OTHERS]] = True

    def step(self, bodies: Bodies, moving: Array) -> Array:
        task = self.scene.task
        data = self._data
        first_tick = int(bodies.steps.max()) * task.physics_steps
        self._join(bodies, moving)
        touched = np.zeros_like(bodies.touched)
        for substep in range(task.physics_steps):
            self._poser.place_mocaps(data, bodies.anchor[0], first_tick + substep)
            mujoco.mj_step(self._model, data)
            if substep and task.contact_mode == "any":
                touched |= self._contacts()
        mujoco.mj_forward(self._model, data)
        if data.warning.number.any() or not np.isfinite(data.qacc).all():
            return moving.copy()
        self._split(bodies)
        bodies.touched[:] |= touched
        return np.zeros(len(moving), bool)

    def refresh(self, bodies: Bodies, ids: Array) -> None:
        if len(bodies.steps) < self.count:  # Rows that are being laid out, each without its team.
            super().refresh(bodies, ids)
            return
        self._join(bodies, np.ones(self.count, bool))
        tick = bodies.steps.max() * self.scene.task.physics_steps
        self._poser.place_mocaps(self._data, bodies.anchor[0], tick)
        mujoco.mj_forward(self._model, self._data)
        refreshed = Bodies(*(array.copy() for array in bodies))
        self._split(refreshed)
        for array, values in zip(bodies, refreshed, strict=True):
            array[ids] = values[ids]

    def _columns(self, own: int, width: int) -> Array:
        """Where each robot's row of this width lies in the joint model: its `own` entries, then shared."""
        starts = [0, *(width + own * np.arange(self.count - 1))]
        return np.array([[*range(start, start + own), *range(own, width)] for start in starts])

    def _join(self, bodies: Bodies, controlled: Array) -> None:
        data = self._data
        mujoco.mj_resetData(self._model, data)
        data.qpos[self._qpos] = bodies.qpos
        data.qvel[self._qvel] = bodies.qvel
        data.qacc_warmstart[self._qvel] = bodies.qacc
        data.time = bodies.steps.max() * self.scene.step_seconds
        data.act = bodies.act.ravel()
        data.ctrl = (bodies.ctrl * controlled[:, None]).ravel()
        data.xfrc_applied[self._robots] = bodies.wrench

    def _split(self, bodies: Bodies) -> None:
        data = self._data
        parts = self.scene.parts
        others = self.scene.slots[OTHERS]
        bodies.qpos[:] = data.qpos[self._qpos]
        bodies.qvel[:] = data.qvel[self._qvel]
        bodies.qacc[:] = data.qacc[self._qvel]
        bodies.act[:] = data.act.reshape(bodies.act.shape)
        bodies.sensors[:] = data.sensordata[self._sensors]
        bodies.rotation[:] = data.xmat[self._robots].reshape(-1, 3, 3)
        bodies.position[:, self._movable] = data.xpos[self._bodies[:, self._movable]]
        bodies.velocity[:, parts.free] = bodies.qvel[:, parts.qvel[parts.free, :1] + np.arange(3)]
        bodies.velocity[:, ROBOT, :2] = bodies.qvel[:, :2]
        bodies.velocity[:, others] = bodies.velocity[self._others, ROBOT]
        yaws = np.arctan2(bodies.rotation[:, 1, 0], bodies.rotation[:, 0, 0])
        bodies.anchor[:, others] = np.column_stack([bodies.position[:, ROBOT, :2], yaws])[self._others]
        bodies.touching[:] = bodies.touched[:] = self._contacts()

    def _contacts(self) -> Array:
        """Which of its slots each robot touches, (count, slots)."""
        model = self._model
        contact = self._data.contact
        bodies = model.geom_bodyid[contact.geom]
        of_flex = contact.geom < 0
        bodies[of_flex] = model.flex_vertbodyid[model.flex_vertadr[contact.flex[of_flex]]]
        first, second = model.body_rootid[bodies].reshape(-1, 2).T
        meet = np.zeros((model.nbody, model.nbody), bool)
        meet[first, second] = meet[second, first] = first != second
        return meet[self._robots[:, None], self._bodies]
