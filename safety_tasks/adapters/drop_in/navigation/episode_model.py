"""One episode's MuJoCo model, with Safety-Gymnasium's names, order and frames."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np

from safety_tasks._util import Array, yaw_quaternion
from safety_tasks.geoms import Geom, Part, PushBox
from safety_tasks.physics import Bodies
from safety_tasks.rendering.look import visual_spec
from safety_tasks.robots import AGENT
from safety_tasks.scene import ROBOT, mjcf
from safety_tasks.scene.robot_model import FLOOR, RobotModel
from safety_tasks.simulation import Simulation

_OTHER_NAMES = {
    "Point": [("joint", "yaw", "z"), ("geom", "nose", "pointarrow"), ("actuator", "thrust", "x"),
              ("actuator", "turn", "z")],
    "Racecar": [("actuator", "drive", "diff_ring"), ("actuator", "steer", "steering_hinge")],
}  # fmt: skip
"""For each robot: the kind of an element, our name for it, and Safety-Gymnasium's."""

_SUBTREE_SENSORS = ("subtreecom", "subtreelinvel", "subtreeangmom")
_SENSOR_ORDER = {
    "Car": ("BALLQUAT", "BALLANGVEL", None),
    "Ant": (None, "FRAMEPOS", "JOINTPOS", "FRAMEANGVEL", "JOINTVEL"),
    "Doggo": ("TOUCH", "JOINTPOS", "JOINTVEL", None),
}
"""The kinds of a robot's sensors, as they follow each other in `sensordata`. None is those that all have."""
_SENSOR_FIELDS = ("name", "type", "objtype", "objname", "reftype", "refname", "cutoff")
_GHOST_OPACITY = 0.1


class Entry(NamedTuple):
    """One instance of an object."""

    name: str
    """In the layout."""
    group: int
    shape_names: Sequence[str | None]
    """Those that its config gives, in the order of its shapes."""


def robot_spec(robot: RobotModel, name: str) -> mujoco.MjSpec:
    """The robot of this name, alone on the floor."""
    spec = robot.new_spec()
    for kind, ours, theirs in _OTHER_NAMES.get(name, ()):
        getattr(spec, kind)(ours).name = theirs
        for actuator in spec.actuators:
            if kind == "joint" and actuator.target == ours:
                actuator.target = theirs
    for sensor in _SUBTREE_SENSORS:
        kind = getattr(mujoco.mjtSensor, f"mjSENS_{sensor.upper()}")
        spec.add_sensor(name=sensor, type=kind, objtype=mujoco.mjtObj.mjOBJ_BODY, objname=AGENT)
    _sort_sensors(spec, _SENSOR_ORDER.get(name, (None,)))
    return spec


def _sort_sensors(spec: mujoco.MjSpec, order: Sequence[str | None]) -> None:
    def rank(sensor: dict[str, Any]) -> tuple[int, str]:
        kind = sensor["type"].name.removeprefix("mjSENS_")
        return order.index(kind if kind in order else None), sensor["name"] if kind == "TOUCH" else ""

    sensors = [{field: getattr(sensor, field) for field in _SENSOR_FIELDS} for sensor in spec.sensors]
    for sensor in list(spec.sensors):
        spec.delete(sensor)
    for fields in sorted(sensors, key=rank):
        spec.add_sensor(**fields)


def compile_episode(
    simulation: Simulation, bodies: Bodies, entries: Sequence[Entry], floor_size: Sequence[float]
) -> tuple[mujoco.MjModel, Array]:
    """The model in which everything stands where it was placed, and each slot's body in it.

    Args:
        simulation: Of one world.
        bodies: That world's.
        entries: One for each slot after the robot's.
        floor_size: As MuJoCo has a plane's.
    """
    scene = simulation.scene
    spec = visual_spec(simulation, robot_spec(scene.robot_model, scene.robot.name))
    spec.delete(spec.camera("overview"))  # The others then have Safety-Gymnasium's ids.
    spec.geom(FLOOR).size = floor_size
    anchors = bodies.anchor[0]
    roots = {ROBOT: spec.body(AGENT)}
    _place(roots[ROBOT], anchors[ROBOT])

    def add(slot: int) -> None:
        geom = scene.slots.geom_at(slot)
        entry = entries[slot - 1]
        name = f"{entry.name}obj" if scene.slots.driven[slot] else entry.name
        roots[slot] = _add_body(spec, geom, slot - scene.slots[geom.name].start, entry._replace(name=name))
        _place(roots[slot], anchors[slot])

    objects = range(ROBOT + 1, len(scene.slots))
    pulled = np.flatnonzero(scene.slots.driven).tolist()
    for slot in objects:
        if scene.parts.free[slot]:
            add(slot)
    for slot in pulled:
        _add_mocap(spec, roots[slot], f"{entries[slot - 1].name}mocap")
    for slot in objects:
        if not scene.parts.free[slot]:
            add(slot)

    model = spec.compile()
    ids = np.array([model.body(roots[slot].name).id for slot in range(len(scene.slots))])
    for slot in pulled:
        mjcf.stiffen_tether(model, ids[slot])
    return model, ids


def _place(body: mujoco.MjsBody, anchor: Array) -> None:
    body.pos[:2] = anchor[:2]
    body.quat = yaw_quaternion(anchor[2])


def _add_body(spec: mujoco.MjSpec, geom: Geom, index: int, entry: Entry) -> mujoco.MjsBody:
    body = spec.worldbody.add_body(name=entry.name)
    geom.build(Part(body, index, spec))
    for joint in body.joints:
        joint.name = entry.name
    given = itertools.chain(entry.shape_names, itertools.repeat(None))
    for number, (shape, name) in enumerate(zip(body.geoms, given, strict=False)):
        if number == 0:
            shape.name = entry.name
        elif isinstance(geom, PushBox) and spec.geom(f"col{number}") is None:
            shape.name = f"col{number}"
        elif name and spec.geom(name) is None:
            shape.name = name
        shape.group = shape.group or entry.group
    return body


def _add_mocap(spec: mujoco.MjSpec, body: mujoco.MjsBody, name: str) -> None:
    """It starts at the origin, so its position is the body's offset. A ghost marks where it pulls to."""
    mocap = spec.worldbody.add_body(name=name, mocap=True)
    shape = body.geoms[0]
    ghost = mocap.add_geom(name=name, type=shape.type, size=shape.size, pos=body.pos, quat=body.quat)
    ghost.contype = ghost.conaffinity = 0
    ghost.group, ghost.rgba = shape.group, shape.rgba * (1, 1, 1, _GHOST_OPACITY)
    mjcf.add_weld(spec, mocap, body)
