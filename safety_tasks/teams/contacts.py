"""What each robot of a joint model touches.

A batch tells of contacts only through sensors. One for each pair of robots would soon take longer than the
physics, so MuJoCo's collision test is run again on the poses that the batch has recorded.
"""

import mujoco
import numpy as np

from safety_tasks._util import Array
from safety_tasks.robots import OTHERS
from safety_tasks.scene import ROBOT, Scene
from safety_tasks.teams.rows import team_size

_NONE = -1


class Contacts:
    """Finds the contacts in a model of several robots."""

    def __init__(self, scene: Scene, model: mujoco.MjModel, robots: Array, objects: Array) -> None:
        """`robots` are the ids of their top-level bodies, and `objects` the slots that the model has."""
        self._model = model
        self._team_size = team_size(scene)
        self._first_other = scene.slots[OTHERS].start
        robot_of_root, slot_of_root = np.full((2, model.nbody), _NONE)
        robot_of_root[robots] = np.arange(len(robots))
        slot_of_root[robots] = ROBOT
        for slot in objects:
            slot_of_root[model.body(scene.slots.body_names[slot]).id] = slot
        of_shapes = np.concatenate([model.geom_bodyid, model.flex_vertbodyid[model.flex_vertadr]])
        self._robot_of = robot_of_root[model.body_rootid[of_shapes]]
        """For each geom and then each flex, which of the robots it is part of."""
        self._slot_of = slot_of_root[model.body_rootid[of_shapes]]
        self._idle: list[mujoco.MjData] = []

    def find(
        self, groups: Array, models: list[mujoco.MjModel], qpos: Array, mocap_pos: Array, mocap_quat: Array
    ) -> tuple[Array, Array]:
        """The contacts of some groups of robots. Several threads may ask at once.

        Args:
            groups: The robots' rows, (groups, robots).
            models: For each group, the model with its world's sizes.
            qpos: Of the model, (groups, nq).
            mocap_pos: (groups, mocaps, 3).
            mocap_quat: (groups, mocaps, 4).

        Returns:
            The row of a robot and the slot that it touches, each (contacts,).
        """
        shapes = self._colliding_shapes(models, qpos, mocap_pos, mocap_quat)
        group = np.arange(len(groups)).repeat([len(pairs) for pairs in shapes])
        pairs = np.concatenate(shapes)
        group = np.concatenate([group, group])
        ours, theirs = np.concatenate([pairs, pairs[:, ::-1]]).T
        robot, other, slots = self._robot_of[ours], self._robot_of[theirs], self._slot_of[theirs]
        counts = (robot != _NONE) & (slots != _NONE) & (robot != other)
        rows, other_rows = groups[group, robot], groups[group, other]
        of_other = self._first_other + other_rows % self._team_size - (other_rows > rows)
        return rows[counts], np.where(slots == ROBOT, of_other, slots)[counts]

    def _colliding_shapes(
        self, models: list[mujoco.MjModel], qpos: Array, mocap_pos: Array, mocap_quat: Array
    ) -> list[Array]:
        """For each pose, the two shapes of every contact, (contacts, 2)."""
        try:
            data = self._idle.pop()
        except IndexError:
            data = mujoco.MjData(self._model)
        shapes = []
        for model, *pose in zip(models, qpos, mocap_pos, mocap_quat, strict=True):
            data.qpos, data.mocap_pos, data.mocap_quat = pose
            mujoco.mj_fwdKinematics(model, data)
            mujoco.mj_collision(model, data)
            geoms = data.contact.geom.copy()
            shapes.append(
                np.where(geoms < 0, model.ngeom + data.contact.flex, geoms) if model.nflex else geoms
            )
        self._idle.append(data)
        return shapes
