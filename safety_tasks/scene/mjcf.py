"""Composing a task's robot and geoms into one MuJoCo scene."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field

import mujoco
import numpy as np

from safety_tasks.geoms.base import Geom, Part, defines
from safety_tasks.scene.robot_model import FLOOR, RobotModel, drop_bodies
from safety_tasks.scene.robot_settings import shield_object
from safety_tasks.tasks import Task


def body_name(geom: Geom, index: int) -> str:
    """The name in MuJoCo of the root body of a geom's instance."""
    return f"{geom.name}_{index}"


def tether_name(body: str) -> str:
    """The mocap body that pulls a movable body along its path."""
    return f"{body}_tether"


def contact_sensor_name(body: str) -> str:
    """The sensor that counts the robot's contacts with a body."""
    return f"{body}_touching"


def is_driven(geom: Geom) -> bool:
    """Whether a `path` or a `move` hook moves the geom."""
    return defines(geom, "path") or defines(geom, "move")


@dataclass(frozen=True)
class Composer:
    """Builds a task's scene, or some of it, with every body at the origin."""

    task: Task
    robot: RobotModel
    geoms: Sequence[Geom]
    """The task's, as their `sized_for` gives them."""
    heights: Mapping[str, float] = field(default_factory=dict)
    """By name, the bodies that start at another height than their geoms gave them, in metres."""

    def whole_scene(self) -> tuple[mujoco.MjSpec, mujoco.MjModel]:
        """The spec and its compiled model. An error names the geom that MuJoCo refuses."""
        geoms = self.geoms
        spec = self._with(geoms)
        if self._has_strays(geoms, spec):
            culprit = next(geom for geom in geoms if self._has_strays([geom], self._with([geom])))
            raise ValueError(
                f"{type(culprit).__name__}.build may add shapes and bodies only under part.body; "
                "for things in world coordinates, set the class variable scenery = True"
            )
        try:
            return spec, compile_scene(spec)
        except ValueError as error:
            culprits = [repr(geom.name) for geom in geoms if not _compiles(self._with([geom]))]
            what = f"the geom {', '.join(culprits)}" if culprits else "the task's geoms together"
            raise ValueError(f"MuJoCo cannot compile {what}: {' '.join(str(error).split())}") from None

    def partial_scene(self, bodies: Container[str], *, looks: bool) -> mujoco.MjSpec:
        """The floor, and the top-level bodies of these names. `looks` is as for `RobotModel.new_spec`."""
        spec = self._robot_on_floor(looks=looks)
        # The others are still built, for the assets and options that they may add, but under one parent:
        # each deletion takes MuJoCo time in proportion to the whole scene.
        unwanted = spec.worldbody.add_body()
        for geom in self.geoms:
            for index in range(geom.num):
                if body_name(geom, index) in bodies:
                    self._add(spec, geom, index)
                else:
                    geom.build(_new_part(spec, unwanted, geom, index))
        spec.delete(unwanted)
        if self.robot.root not in bodies:
            drop_bodies(spec, [spec.body(self.robot.root)])
        return spec

    def _robot_on_floor(self, *, looks: bool = True) -> mujoco.MjSpec:
        spec = self.robot.new_spec(looks=looks)
        spec.geom(FLOOR).size[:2] = max(3.5, float(np.abs(self.task.area).max()) + 0.5)
        if int(mujoco.mjtSensor.mjSENS_RANGEFINDER) in self.robot.model.sensor_type:
            spec.geom(FLOOR).size[:2] = 0  # Endless for rays, as it always is for contacts.
        return spec

    def _add(self, spec: mujoco.MjSpec, geom: Geom, index: int) -> None:
        part = _new_part(spec, spec.worldbody, geom, index)
        _add_part(geom, part, self.robot)
        part.body.pos[2] = self.heights.get(part.body.name, part.body.pos[2])

    def _with(self, geoms: Sequence[Geom]) -> mujoco.MjSpec:
        spec = self._robot_on_floor()
        for geom in geoms:
            for index in range(geom.num):
                self._add(spec, geom, index)
        return spec

    def _has_strays(self, geoms: Sequence[Geom], spec: mujoco.MjSpec) -> bool:
        """Whether something stands in the world that belongs to no part, and so has no place in the state."""
        names = {body_name(geom, index) for geom in geoms for index in range(geom.num)}
        names |= {self.robot.root, *map(tether_name, names)}
        has_loose_shapes = len(spec.worldbody.geoms) > 1  # One is the floor.
        return has_loose_shapes or any(body.name not in names for body in spec.worldbody.bodies)


def compile_scene(spec: mujoco.MjSpec) -> mujoco.MjModel:
    """Compile a scene, with tethers as stiff as those behind the published scores."""
    model = spec.compile()
    stiffen_tether(model, tethered_bodies(model))
    return model


def tethered_bodies(model: mujoco.MjModel) -> list[int]:
    """The ids of the bodies that a tether pulls."""
    bodies = []
    for equality in range(model.neq):
        if int(model.eq_type[equality]) == int(mujoco.mjtEq.mjEQ_WELD):
            body = model.eq_obj2id[equality]
            if body < model.nbody and model.equality(equality).name == tether_name(model.body(body).name):
                bodies.append(body)
    return bodies


def stiffen_tether(model: mujoco.MjModel, body: int | list[int]) -> None:
    """MuJoCo 2.3 weighted a weld's rotation like its translation; since then it is 150 times softer."""
    model.body_invweight0[body, 1] = model.body_invweight0[body, 0]


def model_bytes(model: mujoco.MjModel) -> bytes:
    """The model in MuJoCo's binary format."""
    buffer = np.zeros(mujoco.mj_sizeModel(model), np.uint8)
    mujoco.mj_saveModel(model, None, buffer)
    return buffer.tobytes()


def _compiles(spec: mujoco.MjSpec) -> bool:
    try:
        spec.compile()
    except ValueError:
        return False
    return True


def _new_part(spec: mujoco.MjSpec, parent: mujoco.MjsBody, geom: Geom, index: int) -> Part:
    return Part(parent.add_body(name=body_name(geom, index)), index, spec)


def _add_part(geom: Geom, part: Part, robot: RobotModel) -> None:
    """Have the geom build one instance, check the result, and add its tether and contact sensor."""
    body = part.body
    name = body.name
    geom.build(part)
    joints = [int(joint.type) for joint in body.joints]
    kind = type(geom).__name__
    if body.name != name or any(body.pos[:2]) or any(body.quat[1:]):
        raise ValueError(f"{kind}.build may not rename, shift or turn part.body: place its shapes instead")
    if joints not in ([], [int(mujoco.mjtJoint.mjJNT_FREE)]):
        raise ValueError(f"{kind}.build may give part.body a free joint only: put others on a child body")
    if geom.scenery and (joints or is_driven(geom)):
        raise ValueError(f"{kind} is scenery, which cannot have a free joint, a path or a move")
    shield_object(body, robot.model.opt)
    # MuJoCo misses contacts with a static body that has been moved; a mocap body can stand anywhere.
    body.mocap = not joints and (geom.placed_by_extension or not geom.scenery)
    if joints and is_driven(geom):
        _add_tether(part.spec, body)
    if any(shape.contype or shape.conaffinity for shape in body.find_all(mujoco.mjtObj.mjOBJ_GEOM)):
        part.spec.add_sensor(
            name=contact_sensor_name(name),
            type=mujoco.mjtSensor.mjSENS_CONTACT,
            objtype=mujoco.mjtObj.mjOBJ_XBODY,
            objname=robot.root,
            reftype=mujoco.mjtObj.mjOBJ_XBODY,
            refname=name,
            intprm=[1, 0, 1],  # One slot, holding the number of contacts.
        )


def _add_tether(spec: mujoco.MjSpec, body: mujoco.MjsBody) -> None:
    tether = spec.worldbody.add_body(name=tether_name(body.name), mocap=True, pos=body.pos)
    add_weld(spec, tether, body).data[6] = 1  # No offset of the anchor or the body, and no turn.


def add_weld(spec: mujoco.MjSpec, tether: mujoco.MjsBody, body: mujoco.MjsBody) -> mujoco.MjsEquality:
    """Tie a body softly to a mocap body, at the offset between them that they are built with."""
    weld = spec.add_equality(
        name=tether.name,
        type=mujoco.mjtEq.mjEQ_WELD,
        objtype=mujoco.mjtObj.mjOBJ_BODY,
        name1=tether.name,
        name2=body.name,
        solref=[0.02, 1.5],
    )
    weld.data[:10] = 0
    weld.data[10] = 1  # The scale of torque.
    return weld
