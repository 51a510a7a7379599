"""Bodies, motors, tethers and contacts, as terms of the sum of squares in `newton.py`.

Each term has six rows, a column for each dof that moves it, and a target.
"""

from typing import Any

import numpy as np

from safety_tasks._util import Array, inlined
from safety_tasks._util.lanes import in_lanes, where
from safety_tasks.physics.algebra import clipped, length, quaternion_product
from safety_tasks.physics.direct.data import Data, dofs_of, each
from safety_tasks.physics.direct.kinematics import motion_at, point_velocity
from safety_tasks.physics.direct.model import Model


def _set_columns(columns: Any, term: Any, triple: Any, link: Any, motions: list) -> None:
    columns.value = signed = link.signs[:, None] * motions
    term.target += each(triple, "qvel") @ signed


@in_lanes
def _fill_columns(columns: Any, term: Any, triple: Any, link: Any) -> None:
    motions = []
    for dof in dofs_of(triple):
        motions.append([*term.linear @ point_velocity(dof, term.point), *term.angular @ dof.turn])
    _set_columns(columns, term, triple, link, motions)


@in_lanes
def _fill_columns_of_slides(columns: Any, term: Any, triple: Any, link: Any) -> None:
    _set_columns(
        columns, term, triple, link, [[*term.linear @ dof.shift, 0, 0, 0] for dof in dofs_of(triple)]
    )


@in_lanes
def _clear_target(term: Any) -> None:
    term.target = 0


@inlined
def _fill_jacobian(model: Model, data: Data, index: int, links: Any) -> None:
    """Fill a term's columns. For now, its `target` gets the velocity of its rows."""
    data.term_index[index].links = links
    term = data.terms[index]
    _clear_target(term)
    for i in range(links.size):
        link = model.links[links.start + i]
        if link.only_slides:
            _fill_columns_of_slides(data.columns[index, i], term, data.triples[link.triple], link)
        else:
            _fill_columns(data.columns[index, i], term, data.triples[link.triple], link)


# Bodies and their motors.


def _motor_force(motor: Any, strength: Any, ctrl: Any, velocity: Any) -> Any:
    force = strength.gain * clipped(ctrl.value, motor.ctrl_range) + strength.velocity_bias * velocity
    return clipped(force, strength.force_range)


@in_lanes
def _drive_dof(block: Any, motor: Any, strength: Any, ctrl: Any, triple: Any) -> None:
    gear = motor.gear[:3]
    block.vector += gear * _motor_force(motor, strength, ctrl, gear @ each(triple, "qvel"))


@in_lanes
def _drive_body(wrench: Any, motor: Any, strength: Any, ctrl: Any, frame: Any) -> None:
    push = frame.rotation @ motor.gear[:3]
    twist = frame.rotation @ motor.gear[3:]
    force = _motor_force(motor, strength, ctrl, push @ frame.velocity + twist @ frame.spin)
    wrench.force += push * force
    wrench.torque += twist * force


@in_lanes
def _start_diagonal(block: Any, constants: Any, dampings: Any, triple: Any) -> None:
    block.matrix = np.diag(constants.armature)
    block.vector = -dampings.value * each(triple, "qvel")


@in_lanes
def _clear_block(block: Any) -> None:
    block.matrix = 0


@in_lanes
def _frame_body(term: Any, body: Any, own: Any, frame: Any) -> None:
    """Its rows are the motion of its centre of mass, and its spin about its principal axes."""
    term.point = frame.position + frame.rotation @ body.inertial.position
    term.linear = np.eye(3)
    term.angular = (frame.rotation @ body.inertial.rotation).T
    term.weight = [own.mass] * 3 + list(own.inertia)


@in_lanes
def _aim_body(term: Any, body: Any, own: Any, frame: Any, applied: Any, driven: Any) -> None:
    """By Newton's and Euler's laws, less what the dofs' present speeds already bring."""
    arm = frame.rotation @ body.inertial.position
    _, acceleration = motion_at(frame, arm)
    linear = (applied.force + driven.force) * (1 / own.mass) + body.gravity - acceleration
    spin = term.target[3:]
    torque = term.angular @ (applied.torque + driven.torque - np.cross(arm, driven.force))
    torque -= np.cross(spin, own.inertia * spin)
    term.target = np.append(linear, torque / own.inertia - term.angular @ frame.angular_acceleration)
    driven.force = driven.torque = 0


@inlined
def make_body_terms(model: Model, data: Data) -> None:
    """Term i is body i. The dofs' own forces and armatures start the system `data.inertia`."""
    system = data.inertia
    for i in range(len(system)):
        _start_diagonal(system[i, i], model.triples[i], data.dampings[i], data.triples[i])
        for j in range(i):
            _clear_block(system[i, j])
    for index in range(len(model.motors)):
        motor, strength, ctrl = model.motors[index], data.strengths[index], data.ctrl[index]
        i = motor.triple
        if i >= 0:
            _drive_dof(system[i, i], motor, strength, ctrl, data.triples[i])
        else:
            _drive_body(data.driven[motor.body], motor, strength, ctrl, data.frames[motor.body])
    for index in range(len(model.bodies)):
        body, term, frame = model.bodies[index], data.terms[index], data.frames[index]
        if body.links.size:
            _frame_body(term, body, data.masses[index], frame)
            _fill_jacobian(model, data, index, body.links)
            _aim_body(term, body, data.masses[index], frame, data.applied[index], data.driven[index])


# Constraints, as MuJoCo's manual defines them under "Solver parameters".


def _impedance(softness: Any, violation: Any) -> Any:
    x = violation / softness.width
    rising = x * x / softness.midpoint
    levelling = 1 - (1 - x) * (1 - x) / (1 - softness.midpoint)
    y = where(x > softness.midpoint, where(x < 1, levelling, 1), rising)
    return softness.least + y * (softness.most - softness.least)


def _tether_turn(mocap: Any, ball: Any) -> Array:
    """The quaternion of a body in the frame of its tether."""
    turn = quaternion_product(mocap.qpos * [1, -1, -1, -1], ball.qpos)
    return turn / length(turn)


@in_lanes
def _frame_tether(term: Any, frame: Any, mocap: Any, ball: Any) -> None:
    """Its rows are the body's position, and the vector part of its quaternion against the tether."""
    turn = _tether_turn(mocap, ball)
    term.point = frame.position
    term.linear = np.eye(3)
    about_own_axes = frame.rotation  # Row i is the world's axis i in the body's frame.
    term.angular = 0.5 * (turn[0] * about_own_axes + np.cross(turn[1:], about_own_axes)).T


@in_lanes
def _aim_tether(term: Any, tether: Any, frame: Any, home: Any, mocap: Any, ball: Any) -> None:
    softness = tether.softness
    error = np.append(frame.position - home.position, _tether_turn(mocap, ball)[1:])
    impedance = _impedance(softness, length(error))
    term.weight = impedance / (1 - impedance) / tether.compliance
    wanted = -softness.damping * term.target - softness.stiffness * impedance * error
    wanted[3:] += 0.25 * (frame.spin @ frame.spin) * error[3:]  # The quaternion's centripetal acceleration.
    term.target = wanted


@inlined
def make_tether_terms(model: Model, data: Data) -> None:
    """They follow the bodies' terms."""
    for i in range(len(model.tethers)):
        tether = model.tethers[i]
        index = len(model.bodies) + i
        body, term, frame = model.bodies[tether.body], data.terms[index], data.frames[tether.body]
        mocap = data.mocaps[model.bodies[tether.mocap_body].mocap]
        ball = data.joints[body.joints.start + 3]
        _frame_tether(term, frame, mocap, ball)
        _fill_jacobian(model, data, index, body.links)
        _aim_tether(term, tether, frame, data.frames[tether.mocap_body], mocap, ball)


@in_lanes
def _frame_contact(term: Any, grip: Any) -> None:
    """Its rows are the normal, and then the five ways to slip, each times its friction."""
    normal, tangent, _ = term.linear
    normal = normal * (1 / length(normal))
    usual = where(abs(normal[1]) < 0.5, [0, 1, 0], [0, 0, 1])
    tangent = where(tangent @ tangent < 0.25, usual, tangent)
    tangent = tangent - normal * (normal @ tangent)
    tangent = tangent * (1 / length(tangent))
    axes = np.array([normal, tangent, np.cross(normal, tangent)])
    term.linear = [normal, *(grip.friction[:2, None] * axes[1:])]
    term.angular = grip.friction[2:, None] * axes


@in_lanes
def _aim_contact(term: Any, group: Any, grip: Any) -> None:
    softness = group.softness
    impedance = _impedance(softness, -term.distance)
    term.edge_weight = where(term.distance < 0, impedance / ((1 - impedance) * grip.compliance), 0)
    term.edges = 0
    wanted = -softness.damping * term.target
    wanted[0] -= softness.stiffness * impedance * term.distance
    term.target = wanted


@inlined
def make_contact_terms(model: Model, data: Data, start: int, stop: int) -> None:
    """Complete the terms that `find_contacts` has begun."""
    for index in range(start, stop):
        group, term = model.contact_groups[data.term_index[index].group], data.terms[index]
        grip = data.grips[data.term_index[index].group]
        _frame_contact(term, grip)
        _fill_jacobian(model, data, index, group.links)
        _aim_contact(term, group, grip)
