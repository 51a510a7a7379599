"""The robot's sensors."""

from typing import Any

from safety_tasks._util import inlined
from safety_tasks._util.lanes import WIDTH, in_lanes, local_copy
from safety_tasks.physics.direct.data import Data, dofs_of
from safety_tasks.physics.direct.kinematics import motion_at, point_velocity
from safety_tasks.physics.direct.model import POSITION, Model


@in_lanes
def _move_to_site(frame: Any, site: Any) -> None:
    arm = frame.rotation @ site.position
    frame.velocity, frame.acceleration = motion_at(frame, arm)
    frame.position += arm
    frame.rotation @= site.rotation


@in_lanes
def _add_acceleration(frame: Any, triple: Any, link: Any) -> None:
    for dof, sign in zip(dofs_of(triple), link.signs, strict=True):
        frame.acceleration += point_velocity(dof, frame.position) * (sign * dof.qacc)


@in_lanes
def _read_site(readings: Any, site: Any, fields: Any) -> None:
    """In the order of `SITE_SENSORS`."""
    vectors = [site.acceleration - fields.gravity, site.velocity, site.spin, fields.magnetic]
    readings.vectors = [vector @ site.rotation for vector in vectors]


@inlined
def read_sensors(model: Model, data: Data) -> None:
    """Fill `data.sensors`, but for the contact sensors, once the accelerations are known."""
    readings = data.site_readings[0]
    for index in range(len(model.sensors)):
        sensor = model.sensors[index]
        if sensor.joint < 0:
            site = local_copy(data.frames[sensor.body])
            _move_to_site(site, sensor.site)
            links = model.bodies[sensor.body].links
            for i in range(links.size):
                link = model.links[links.start + i]
                _add_acceleration(site, data.triples[link.triple], link)
            _read_site(readings, site, model.fields[0])
        for i in range(sensor.size):
            for lane in range(WIDTH):
                if sensor.joint < 0:
                    reading = readings.vectors[sensor.reading, i, lane]
                elif sensor.reading == POSITION:
                    reading = data.joints[sensor.joint].qpos[i, lane]
                else:
                    reading = data.dofs[model.joints[sensor.joint].dof + i].qvel[lane]
                data.sensors[sensor.column + i].value[lane] = reading
