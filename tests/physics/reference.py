"""What an engine must give: a loop of `mujoco.mj_step` on one `MjData`, using none of the engines' code."""

import mujoco
import numpy as np

from safety_tasks.physics import Bodies


def take(bodies, rows=slice(None)):
    """A copy of some worlds."""
    return Bodies(*(array[rows].copy() for array in bodies))


def join(batches):
    return Bodies(*(np.concatenate(arrays) for arrays in zip(*batches, strict=True)))


class Robot:
    """Where one robot's row of `Bodies` lies in a model, which may hold a second robot after the scene."""

    def __init__(self, scene, model, names, first_sensor):
        self.slots = np.array([model.body(name).id for name in names])
        self.body = self.slots[0]
        roots = [self.body, *(scene.model.body(name).id for name in scene.slots.body_names[1:])]
        qpos_owner = np.repeat(model.jnt_bodyid, np.diff([*model.jnt_qposadr, model.nq]))
        self.qpos = np.concatenate([np.flatnonzero(model.body_rootid[qpos_owner] == root) for root in roots])
        self.qvel = np.concatenate(
            [np.flatnonzero(model.body_rootid[model.dof_bodyid] == root) for root in roots]
        )
        self.sensors = first_sensor + np.arange(scene.sensors.raw_size)
        self.jointed_slots = np.flatnonzero(model.body_jntnum[self.slots])


class Reference:
    """Plain MuJoCo on the whole scene. Given a model with several `robots`, a world has a row for each."""

    def __init__(self, scene, model=None, robots=None):
        self.scene = scene
        self.model = model or scene.model
        self.data = mujoco.MjData(self.model)
        self.robots = robots or [Robot(scene, scene.model, scene.slots.body_names, first_sensor=0)]

    def step(self, bodies):
        """The worlds one step later, with the inputs as they were."""
        return self._run(bodies, self.scene.task.physics_steps)

    def refresh(self, bodies):
        return self._run(bodies, 0)

    def diverges(self, world):
        self.step(world)
        return self.data.warning.number.any()

    def _run(self, bodies, physics_steps):
        after = take(bodies)
        for rows in np.arange(len(bodies.steps)).reshape(-1, len(self.robots)):
            self._load(bodies, rows)
            first_tick = bodies.steps[rows[0]] * self.scene.task.physics_steps
            ticks = np.maximum(first_tick + np.arange(-1, physics_steps + 1), 0)
            mocap_pos, is_tether = self._mocaps(bodies.anchor[rows[0]], ticks)
            after.touched[rows] = False
            for index in range(physics_steps):
                self.data.mocap_pos = mocap_pos[index + 1]
                if index:  # The first contacts are those of the step before.
                    mujoco.mj_fwdPosition(self.model, self.data)
                    after.touched[rows] |= self._contacts()
                mujoco.mj_step(self.model, self.data)
            # A tether stays where it last pulled from; any other body is where its path says.
            self.data.mocap_pos = np.where(is_tether[:, None], mocap_pos[-2], mocap_pos[-1])
            mujoco.mj_forward(self.model, self.data)
            self._store(after, rows)
            if self.model.opt.integrator == int(mujoco.mjtIntegrator.mjINT_RK4):
                # Here the warm start is not the acceleration of the state, but the last one of its step.
                mujoco.mj_step(self.model, self.data)
                after.qacc[rows] = [self.data.qacc_warmstart[robot.qvel] for robot in self.robots]
        return after

    def _load(self, bodies, rows):
        mujoco.mj_resetData(self.model, self.data)
        self.data.time = bodies.steps[rows[0]] * self.scene.task.physics_steps * self.model.opt.timestep
        self.data.ctrl = bodies.ctrl[rows].ravel()
        self.data.act = bodies.act[rows].ravel()
        for row, robot in zip(rows, self.robots, strict=True):
            self.data.qpos[robot.qpos] = bodies.qpos[row]
            self.data.qvel[robot.qvel] = bodies.qvel[row]
            self.data.qacc_warmstart[robot.qvel] = bodies.qacc[row]
            self.data.xfrc_applied[robot.body] = bodies.wrench[row]

    def _mocaps(self, anchor, ticks):
        """Turn the mocap bodies. Returns where they are at these physics steps, and which are tethers."""
        names = self.scene.slots.body_names
        offsets = np.zeros((len(ticks), len(names), 3))
        for geom in self.scene.with_hook("path"):
            for axis, offset in enumerate(geom.path(ticks[:, None] * self.model.opt.timestep)):
                offsets[:, self.scene.slots[geom.name], axis] = offset
        mocaps = [self.model.body(body) for body in np.flatnonzero(self.model.body_mocapid >= 0)]
        slots = [names.index(body.name.removesuffix("_tether")) for body in mocaps]
        x, y, yaw = anchor[slots].T
        self.data.mocap_quat = np.column_stack([np.cos(yaw / 2), 0 * yaw, 0 * yaw, np.sin(yaw / 2)])
        places = np.column_stack([x, y, [body.pos[2] for body in mocaps]])
        return places + offsets[:, slots], np.array([body.name.endswith("_tether") for body in mocaps], bool)

    def _contacts(self):
        model, contact = self.model, self.data.contact
        bodies = model.geom_bodyid[contact.geom]
        of_flex = contact.geom < 0
        bodies[of_flex] = model.flex_vertbodyid[model.flex_vertadr[contact.flex[of_flex]]]
        pairs = model.body_rootid[bodies].reshape(-1, 2)
        meets = np.zeros((self.model.nbody, self.model.nbody), bool)
        meets[pairs[:, 0], pairs[:, 1]] = meets[pairs[:, 1], pairs[:, 0]] = True
        np.fill_diagonal(meets, False)
        return np.array([meets[robot.body, robot.slots] for robot in self.robots])

    def _store(self, bodies, rows):
        data = self.data
        bodies.touching[rows] = self._contacts()
        bodies.touched[rows] |= bodies.touching[rows]
        bodies.act[rows] = data.act.reshape(len(rows), self.scene.model.na)
        twist = np.zeros(6)
        for row, robot in zip(rows, self.robots, strict=True):
            bodies.qpos[row] = data.qpos[robot.qpos]
            bodies.qvel[row] = data.qvel[robot.qvel]
            bodies.qacc[row] = data.qacc[robot.qvel]
            bodies.sensors[row] = data.sensordata[robot.sensors]
            bodies.rotation[row] = data.xmat[robot.body].reshape(3, 3)
            for slot in robot.jointed_slots:
                body = robot.slots[slot]
                mujoco.mj_objectVelocity(self.model, data, mujoco.mjtObj.mjOBJ_XBODY, body, twist, 0)
                bodies.position[row, slot] = data.xpos[body]
                bodies.velocity[row, slot] = twist[3:]
