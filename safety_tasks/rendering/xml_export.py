"""One world as it stands, as MJCF."""

from collections.abc import Iterable
from xml.etree import ElementTree

import mujoco
import numpy as np

from safety_tasks._util import Array
from safety_tasks.physics.mjdata import Poser, bodies_in, own_scene
from safety_tasks.rendering.boxes import AddsBoxes
from safety_tasks.rendering.look import visual_spec
from safety_tasks.scene import ROBOT
from safety_tasks.simulation import Simulation

_ALL_TILES = 10**6


def to_xml(simulation: Simulation, world: int) -> str:
    """MJCF with every body where it is now. The keyframe `now` adds the joints, velocities and controls."""
    scene = own_scene(simulation.scene, simulation.worlds.bodies.parameters[world])
    bodies = bodies_in(scene, simulation.scene, simulation.worlds.bodies, world)
    data = mujoco.MjData(scene.model)
    Poser(scene).pose(scene.model, data, bodies, 0)
    spec = visual_spec(simulation, scene.spec.copy())
    if scenery := simulation.find_extension(AddsBoxes):
        for slot in np.flatnonzero(scene.slots.placed_by_extension & scene.parts.solid):
            spec.delete(spec.body(scene.slots.body_names[slot]))
        boxes = scenery.boxes(simulation.worlds.part(world), _ALL_TILES)
        _add_boxes(spec, boxes.paint, solid=False)
        _add_boxes(spec, boxes.walls, solid=True)
    for slot in np.flatnonzero(bodies.left_out[0]):
        _take_out_of_physics(spec.body(scene.slots.body_names[slot]))
    spec.compile()
    root = ElementTree.fromstring(spec.to_xml())
    # MuJoCo writes six digits, so the poses are filled in afterwards.
    for element in root.iterfind("worldbody/body[@name]"):
        body = data.body(element.get("name"))
        element.set("pos", _written(body.xpos))
        element.set("quat", _written(body.xquat))
    qpos, qvel = data.qpos.copy(), data.qvel.copy()
    if not scene.parts.free[ROBOT]:  # Its slides have moved and turned with its body.
        qpos[:3] = 0
        qvel[:2] = qvel[:2] @ bodies.rotation[0, :2, :2]
    now = {"time": [data.time], "qpos": qpos, "qvel": qvel, "ctrl": data.ctrl}
    if scene.model.na:
        now["act"] = data.act
    keyframe = ElementTree.SubElement(root, "keyframe")
    ElementTree.SubElement(keyframe, "key", {"name": "now"} | {key: _written(now[key]) for key in now})
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"


def _take_out_of_physics(body: mujoco.MjsBody | None) -> None:
    """It collides with nothing, and if it is movable it does not fall."""
    if body is None:  # It was a block of a map's walls.
        return
    for shape in body.find_all(mujoco.mjtObj.mjOBJ_GEOM):
        shape.contype = shape.conaffinity = 0
    for part in (body, *body.find_all(mujoco.mjtObj.mjOBJ_BODY)):
        part.gravcomp = 1


def _add_boxes(spec: mujoco.MjSpec, boxes: Array, *, solid: bool) -> None:
    for centre, size, rgba in boxes[["centre", "size", "rgba"]].tolist():
        box = spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, pos=centre, size=size, rgba=rgba)
        box.contype = box.conaffinity = int(solid)


def _written(values: Iterable[float] | Array) -> str:
    return " ".join(repr(float(value)) for value in values)
