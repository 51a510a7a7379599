"""The other robots and their goals, as one robot of several finds them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import mujoco
import numpy as np

from safety_tasks._util import Array
from safety_tasks.geoms import Geom, Goal, Part
from safety_tasks.physics.gaps import EPSILON
from safety_tasks.simulation import Extension, State
from safety_tasks.tasks import Task
from safety_tasks.teams.gaps import GAP, RobotGaps


@dataclass(frozen=True, kw_only=True)
class Others(Geom):
    """The other robots. Each one touched costs `cost`."""

    rgba: Sequence[float] = (0.1, 0.35, 0.8, 1.0)

    def build(self, part: Part) -> None:
        # The real robots collide; for pictures and rays, this is their likeness, with the joints at rest.
        robot = part.spec.copy()
        for body in robot.worldbody.bodies[1:]:
            robot.delete(body)
        model = robot.compile()
        data = mujoco.MjData(model)
        mujoco.mj_kinematics(model, data)
        part.body.pos[2] = model.body(1).pos[2]
        for shape in (model.geom(index) for index in range(model.ngeom) if model.geom_bodyid[index]):
            kind = mujoco.mjtGeom(int(shape.type[0]))
            pose = data.geom(shape.id)
            likeness = part.body.add_geom(size=shape.size, pos=pose.xpos - part.body.pos, rgba=self.rgba)
            likeness.type = mujoco.mjtGeom.mjGEOM_BOX if kind == mujoco.mjtGeom.mjGEOM_MESH else kind
            likeness.contype = likeness.conaffinity = 0
            mujoco.mju_mat2Quat(likeness.quat, pose.xmat)

    def compute_cost(self, state: State) -> dict[str, Array]:
        return {"contact_other": self.cost * state.touching(self).sum(axis=-1)}

    def margin(self, state: State) -> Array:
        gap = state.array(GAP)
        return np.where(
            state.touching(self).any(axis=-1), np.minimum(gap, -EPSILON), np.maximum(gap, EPSILON)
        )

    def extensions(self, task: Task) -> Sequence[type[Extension]]:
        return [RobotGaps]


@dataclass(frozen=True, kw_only=True)
class OtherGoals(Geom):
    """Their goals, which a new goal keeps clear of."""

    rgba: Sequence[float] = (0.1, 0.6, 1.0, 0.25)

    seen_by_default: ClassVar[bool] = False

    def build(self, part: Part) -> None:
        Goal(size=self.size, rgba=self.rgba).build(part)
