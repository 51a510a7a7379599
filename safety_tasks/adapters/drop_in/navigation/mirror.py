"""Copying one world between our arrays and an episode's own `MjData`."""

import functools
import math
from collections.abc import Callable

import mujoco
import numpy as np

from safety_tasks._util import Array
from safety_tasks.physics import Bodies
from safety_tasks.physics.batch import keep_log_out_of_files
from safety_tasks.scene import ROBOT, Scene

_STATE = mujoco.mjtState.mjSTATE_INTEGRATION
_DIVERGENCES = [int(getattr(mujoco.mjtWarning, f"mjWARN_BAD{what}")) for what in ("QPOS", "QVEL", "QACC")]


class Mirror:
    """An episode's `model` and `data`. They share the order of their joints with our scene.

    The one frame that differs is Point's: its joints are measured from the pose of its body in the model.
    """

    def __init__(self, scene: Scene, model: mujoco.MjModel, body_ids: Array) -> None:
        """`body_ids` are those of the scene's slots in the model."""
        keep_log_out_of_files()
        self.model = model
        self.data = mujoco.MjData(model)
        self.body_ids = body_ids
        parts = scene.parts
        self._is_planar = not parts.free[ROBOT]
        self._free = np.flatnonzero(parts.free)
        self._linear_dofs = parts.qvel[self._free, :1] + np.arange(3)
        self._fixed = np.flatnonzero(~parts.free[1:]) + 1
        self._pulled = parts.path[parts.path >= 0]
        slot_of_body = np.full(model.nbody, -1)
        slot_of_body[body_ids] = np.arange(len(body_ids))
        self._slot_of_shape = slot_of_body[model.body_rootid[model.geom_bodyid]]
        of_each = [np.flatnonzero(self._slot_of_shape == slot) for slot in range(len(body_ids))]
        self._shapes = np.concatenate([[0], *of_each])
        """The id in this model of each of the scene's shapes. The first is the floor."""
        self._cameras = self._camera_settings()
        self._built_shapes = self._shape_settings()
        readings = [model.sensor(scene.model.sensor(index).name) for index in range(scene.sensors.count)]
        self._sensor_columns = np.concatenate([each.adr + np.arange(each.dim[0]) for each in readings])
        self._last_qpos = b""
        """That of our arrays, when they were last read or written."""

    def start_from(self, bodies: Bodies, scene: Scene) -> None:
        """Put the whole of a world, which our engine has stepped so far, into the data."""
        data = self.data
        ticks = bodies.steps.item() * scene.task.physics_steps
        data.time = ticks * scene.timestep
        data.ctrl, data.qacc_warmstart = bodies.ctrl[0], bodies.qacc[0]
        if ticks:  # The mocap bodies are where they last pulled from.
            data.mocap_pos = scene.path_offsets(np.array(ticks - 1))[self._pulled]
        self.write(bodies)

    def write(self, bodies: Bodies) -> None:
        """Put the joints into the data, and the places of the fixed objects into the model."""
        model, data = self.model, self.data
        data.qpos, data.qvel = bodies.qpos[0], bodies.qvel[0]
        if self._is_planar:
            origin, yaw, axes = self._start_frame(bodies)
            data.qpos[:3] = *(bodies.qpos[0, :2] - origin) @ axes, bodies.qpos[0, 2] - yaw
            data.qvel[:2] = bodies.qvel[0, :2] @ axes
        model.body_pos[self.body_ids[self._fixed], :2] = bodies.position[0, self._fixed, :2]
        self._last_qpos = bodies.qpos.tobytes()
        self.forward()

    def read(self, bodies: Bodies) -> None:
        """Put the data into our arrays, as MuJoCo has last worked it out."""
        data = self.data
        bodies.qpos[0], bodies.qvel[0], bodies.qacc[0] = data.qpos, data.qvel, data.qacc_warmstart
        bodies.ctrl[0] = data.ctrl
        position = bodies.position[0] = data.xpos[self.body_ids]
        bodies.anchor[0, self._fixed, :2] = position[self._fixed, :2]
        bodies.velocity[0, self._free] = data.qvel[self._linear_dofs]
        bodies.rotation[0] = data.xmat[self.body_ids[ROBOT]].reshape(3, 3)
        bodies.sensors[0] = data.sensordata[self._sensor_columns]
        if self._is_planar:
            origin, yaw, axes = self._start_frame(bodies)
            bodies.qpos[0, :3] = *origin + axes @ data.qpos[:2], data.qpos[2] + yaw
            bodies.qvel[0, :2] = bodies.velocity[0, ROBOT, :2] = axes @ data.qvel[:2]
        self._last_qpos = bodies.qpos.tobytes()
        bodies.touching[0] = False
        if data.ncon:
            slots = self._slot_of_shape[data.contact.geom]
            touched = slots[(slots == ROBOT).any(axis=1)].max(axis=1)
            bodies.touching[0, touched[touched > ROBOT]] = True

    def is_followed_by(self, bodies: Bodies) -> bool:
        """Whether nothing else has moved our arrays since they were last read or written."""
        return bodies.qpos.tobytes() == self._last_qpos

    def has_other_shapes(self) -> bool:
        """Whether the user has changed the size or the pose of a shape, or turned a body."""
        return not np.array_equal(self._shape_settings(), self._built_shapes)

    def looks(self, bodies: Bodies, scene: Scene) -> dict[str, Array]:
        """The model's shapes as `Renderer.restyle` takes them. The fixed objects' yaws go into `bodies`.

        Raises:
            ValueError: If a camera of the model was changed, which our pictures cannot follow.
        """
        model = self.model
        if not np.array_equal(self._camera_settings(), self._cameras):
            raise ValueError("a camera of task.model was changed: draw it with mujoco.Renderer(task.model)")
        looks = {key: getattr(model, f"geom_{key}")[self._shapes] for key in ("rgba", "size", "pos", "quat")}
        looks["rgba"][0], looks["size"][0] = scene.model.geom_rgba[0], scene.model.geom_size[0]
        fixed = self.body_ids[self._fixed]
        bodies.anchor[0, self._fixed, 2] = 2 * np.arctan2(
            model.body_quat[fixed, 3], model.body_quat[fixed, 0]
        )
        raised = np.zeros(model.nbody)
        raised[fixed] = model.body_pos[fixed, 2] - scene.parts.height[self._fixed]
        looks["pos"][:, 2] += raised[model.geom_bodyid[self._shapes]]
        return looks

    def forward(self) -> None:
        """Work out positions, contacts and sensors."""
        mujoco.mj_forward(self.model, self.data)

    def step(self, physics_steps: int, before_each: Callable[[], None] | None) -> bool:
        """Advance the data. Returns whether it diverged, in which case it is left as it was."""
        model, data = self.model, self.data
        put_back = self.undoer()
        warnings = data.warning.number
        warnings[_DIVERGENCES] = 0
        if before_each is None:
            mujoco.mj_step(model, data, physics_steps)
        else:
            for _ in range(physics_steps):
                before_each()
                mujoco.mj_step(model, data)
        if warnings[_DIVERGENCES].any():
            put_back()
            return True
        self.forward()
        return False

    def undoer(self) -> Callable[[], None]:
        """What puts the state, and the places of the fixed objects, back as they are now."""
        state = np.empty(mujoco.mj_stateSize(self.model, _STATE))
        mujoco.mj_getState(self.model, self.data, state, _STATE)
        return functools.partial(self._restore, state, self.model.body_pos.copy(), self._last_qpos)

    def _restore(self, state: Array, places: Array, last_qpos: bytes) -> None:
        self._last_qpos = last_qpos
        mujoco.mj_setState(self.model, self.data, state, _STATE)
        self.model.body_pos = places
        self.forward()

    def _shape_settings(self) -> Array:
        model = self.model
        turns = model.body_quat[model.geom_bodyid]
        return np.column_stack([model.geom_size, model.geom_pos, model.geom_quat, turns])[1:]

    def _camera_settings(self) -> Array:
        return np.column_stack([self.model.cam_pos, self.model.cam_quat, self.model.cam_fovy])

    def _start_frame(self, bodies: Bodies) -> tuple[Array, float, Array]:
        """The x and y, the yaw and the axes that Point's joints are measured from."""
        robot = self.body_ids[ROBOT]
        w, _, _, z = self.model.body_quat[robot]
        placed = bodies.anchor[0, ROBOT, 2]
        yaw = placed + math.remainder(2 * math.atan2(z, w) - placed, math.tau)  # A quaternion has no turns.
        cos, sin = math.cos(yaw), math.sin(yaw)
        return self.model.body_pos[robot, :2], yaw, np.array([[cos, -sin], [sin, cos]])
