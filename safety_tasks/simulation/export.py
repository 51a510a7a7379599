"""One world as it stands, as MJCF."""

from collections.abc import Iterable
from xml.etree import ElementTree

import mujoco
import numpy as np

from safety_tasks._util.arrays import Array, yaw_quaternion
from safety_tasks.simulation.motion import Motion
from safety_tasks.simulation.scene import ROBOT, Scene
from safety_tasks.simulation.worlds import Bodies


def mocap_poses(scene: Scene, motion: Motion, anchor: Array, tick: int) -> tuple[Array, Array]:
    """Positions and quaternions of the whole scene's mocap bodies, after so many physics steps."""
    slots, position = scene.mocap_slots, np.column_stack([anchor[:, :2], scene.parts.height])
    position[scene.parts.path >= 0] += motion.offsets(np.array([tick]))[0]
    return position[slots], yaw_quaternion(anchor[slots, 2])


def pose_data(
    scene: Scene, motion: Motion, bodies: Bodies, world: int, model: mujoco.MjModel, data: mujoco.MjData
) -> None:
    """Put one world into the data of a model of the whole scene, and run its kinematics."""
    data.time = bodies.steps[world] * scene.step_seconds
    data.qpos, data.qvel, data.ctrl = bodies.qpos[world], bodies.qvel[world], bodies.ctrl[world]
    data.mocap_pos, data.mocap_quat = mocap_poses(
        scene, motion, bodies.anchor[world], bodies.steps[world] * scene.substeps
    )
    mujoco.mj_kinematics(model, data)


def to_xml(
    scene: Scene, spec: mujoco.MjSpec, motion: Motion, bodies: Bodies, world: int, boxes: tuple[Array, Array]
) -> str:
    """Every body stands where it is now. The keyframe `now` adds the joints, velocities and controls.

    `boxes` are a map's paint and its walls, which take the place of the blocks that stand in for them.
    """
    model = scene.model
    data = mujoco.MjData(model)
    pose_data(scene, motion, bodies, world, model, data)
    for slot in np.flatnonzero(scene.on_map & scene.solid):
        spec.delete(spec.body(scene.body_names[slot]))
    for solid, rows in enumerate(boxes):
        for row in rows:
            shape = {
                "pos": row[:3],
                "size": row[3:6],
                "rgba": row[6:],
                "contype": solid,
                "conaffinity": solid,
            }
            spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, **shape)
    spec.compile()
    root = ElementTree.fromstring(spec.to_xml())
    # MuJoCo writes six digits, so the poses are filled in afterwards.
    for element in root.iterfind("worldbody/body[@name]"):
        body = data.body(element.get("name"))
        element.set("pos", _written(body.xpos))
        element.set("quat", _written(body.xquat))
    qpos, qvel = data.qpos.copy(), data.qvel.copy()
    if not scene.parts.free[ROBOT]:  # Its slides have moved and turned with its body.
        qpos[:3], qvel[:2] = 0, qvel[:2] @ bodies.rotation[world, :2, :2]
    now = {"time": [data.time], "qpos": qpos, "qvel": qvel, "ctrl": data.ctrl}
    keyframe = ElementTree.SubElement(root, "keyframe")
    ElementTree.SubElement(keyframe, "key", {"name": "now"} | {key: _written(now[key]) for key in now})
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"


def _written(values: Iterable[float] | Array) -> str:
    return " ".join(repr(float(value)) for value in values)
