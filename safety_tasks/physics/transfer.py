"""Copying worlds into a stage's MuJoCo states, and its results back."""

import math
from typing import NamedTuple

from safety_tasks._util.arrays import Array
from safety_tasks._util.jit import helper, kernel
from safety_tasks.physics.engine import Bodies
from safety_tasks.scene.parts import Parts
from safety_tasks.scene.sensors import write_rotation
from safety_tasks.scene.slots import ROBOT

# What became of a world on a stage.
STEPPED, DIVERGED, STRAYED = range(3)


class Seats(NamedTuple):
    """Where a stage's model keeps each of its bodies, sorted by kind; -1 for what a body lacks."""

    first: Array
    """The first seat of each kind."""
    qpos: Array
    qvel: Array
    mocap: Array
    contact_sensor: Array
    nq: int
    nv: int


class Columns(NamedTuple):
    """Where each component starts in a row of MuJoCo's state."""

    qpos: int
    qvel: int
    qacc: int
    ctrl: int
    wrench: int
    mocap_pos: int
    mocap_quat: int


@helper
def _copy(source: Array, start: int, stop: int, target: Array, at: int) -> None:
    for i in range(stop - start):
        target[at + i] = source[start + i]


@kernel
def gather(
    bodies: Bodies,
    ids: Array,
    cast: Array,
    parts: Parts,
    seats: Seats,
    columns: Columns,
    offsets: Array,
    seated: Array,
    states: Array,
    control: Array,
) -> None:
    """Fill `states`, the mocaps' `control` for each physics step, and the slot that is `seated` in each seat.

    `offsets` holds the paths from one physics step before this step on.
    """
    for row in range(len(ids)):
        world, state = ids[row], states[row]
        for seat in range(seated.shape[1]):
            seated[row, seat] = -1
        for slot in range(len(parts.kind)):
            if parts.kind[slot] < 0 or (len(cast) > 0 and not cast[world, slot]):
                continue
            seat = seats.first[parts.kind[slot]]
            while seated[row, seat] >= 0:
                seat += 1
            seated[row, seat] = slot
            start, stop = parts.qvel[slot, 0], parts.qvel[slot, 1]
            _copy(bodies.qvel[world], start, stop, state, columns.qvel + seats.qvel[seat])
            _copy(bodies.qacc[world], start, stop, state, columns.qacc + seats.qvel[seat])
            _copy(
                bodies.qpos[world],
                parts.qpos[slot, 0],
                parts.qpos[slot, 1],
                state,
                columns.qpos + seats.qpos[seat],
            )
            mocap = seats.mocap[seat]
            if mocap < 0:
                continue
            half_yaw = bodies.anchor[world, slot, 2] / 2
            state[columns.mocap_quat + 4 * mocap] = math.cos(half_yaw)
            state[columns.mocap_quat + 4 * mocap + 3] = math.sin(half_yaw)
            for axis in range(3):
                place = bodies.anchor[world, slot, axis] if axis < 2 else parts.height[slot]
                state[columns.mocap_pos + 3 * mocap + axis] = place
                for record in range(control.shape[1]):
                    control[row, record, 3 * mocap + axis] = place
                    if parts.path[slot] >= 0:
                        # The sensors are read with a tether where it last pulled from, a physics step behind.
                        behind = parts.free[slot] and record == control.shape[1] - 1
                        tick = record if behind else record + 1
                        control[row, record, 3 * mocap + axis] += offsets[row, tick, parts.path[slot], axis]
        for i in range(bodies.ctrl.shape[1]):
            state[columns.ctrl + i] = bodies.ctrl[world, i]
        for i in range(6):
            state[columns.wrench + i] = bodies.wrench[world, i]


@kernel
def check_leashes(
    qpos: Array,
    ids: Array,
    seated: Array,
    leash: Array,
    sphere: Array,
    parts: Parts,
    seat_qpos: Array,
    states: Array,
    verdicts: Array,
) -> None:
    """Mark the worlds in which any point of a body may have gone further, in the plane, than its leash."""
    for row in range(len(ids)):
        for seat in range(seated.shape[1] if verdicts[row] == STEPPED else 0):
            slot = seated[row, seat]
            start, free = qpos[ids[row], parts.qpos[slot, 0] :], parts.free[slot]
            for record in range(states.shape[1] - 1 if free or slot == ROBOT else 0):
                pose = states[row, record, seat_qpos[seat] :]
                dx, dy, chord = pose[0] - start[0], pose[1] - start[1], abs(pose[2] - start[2])
                if free:
                    alike = 0.0
                    for i in range(3, 7):
                        alike += pose[i] * start[i]
                    chord = 2 * math.sqrt(abs(1 - alike * alike))
                if math.sqrt(dx * dx + dy * dy) + chord * sphere[slot] > leash[ids[row], slot]:
                    verdicts[row] = STRAYED


@helper
def set_planar_pose(
    position: Array, velocity: Array, rotation: Array, qpos: Array, qvel: Array
) -> tuple[float, float]:
    """Fill the robot's rows from its slides and hinge. Returns the cosine and sine of its yaw."""
    position[ROBOT, 0], position[ROBOT, 1] = qpos[0], qpos[1]
    velocity[ROBOT, 0], velocity[ROBOT, 1] = qvel[0], qvel[1]
    c, s = math.cos(qpos[2]), math.sin(qpos[2])
    rotation[0, 0], rotation[0, 1], rotation[1, 0], rotation[1, 1] = c, -s, s, c
    return c, s


@kernel
def set_free_rotations(qpos: Array, ids: Array, rotation: Array) -> None:
    """The matrices, as rows of nine, of a robot with a free joint."""
    for world in ids:
        write_rotation(qpos[world, 3:], rotation[world])


@kernel
def scatter(
    bodies: Bodies,
    ids: Array,
    seated: Array,
    parts: Parts,
    seats: Seats,
    states: Array,
    sensors: Array,
    verdicts: Array,
) -> None:
    """Write back the worlds that neither diverged nor strayed. With a single record, they have not moved."""
    last = states.shape[1] - 1
    for row in range(len(ids)):
        world = ids[row]
        qpos, qvel = bodies.qpos[world], bodies.qvel[world]
        for value in states[row, last]:
            if not math.isfinite(value):
                verdicts[row] = DIVERGED
        if verdicts[row] != STEPPED:
            continue
        for slot in range(len(parts.kind)):
            bodies.touching[world, slot] = bodies.touched[world, slot] = False
        for seat in range(seated.shape[1]):
            slot = seated[row, seat]
            q, v = parts.qpos[slot, 0], parts.qvel[slot, 0]
            nq, nv = parts.qpos[slot, 1] - q, parts.qvel[slot, 1] - v
            at = seats.nq + seats.qvel[seat]
            _copy(states[row, last], at + seats.nv, at + seats.nv + nv, bodies.qacc[world], v)
            if last > 0:
                _copy(states[row, last - 1], at, at + nv, qvel, v)
                _copy(states[row, last - 1], seats.qpos[seat], seats.qpos[seat] + nq, qpos, q)
            for axis in range(3 if parts.free[slot] else 0):
                bodies.position[world, slot, axis] = qpos[q + axis]
                bodies.velocity[world, slot, axis] = qvel[v + axis]
            sensor = seats.contact_sensor[seat]
            if sensor >= 0:
                bodies.touching[world, slot] = sensors[row, last, sensor] > 0
                for record in range(min(last, 1), last + 1):
                    bodies.touched[world, slot] |= sensors[row, record, sensor] > 0
        for i in range(bodies.sensors.shape[1]):
            bodies.sensors[world, i] = sensors[row, last, i]
        if not parts.free[ROBOT]:
            set_planar_pose(
                bodies.position[world], bodies.velocity[world], bodies.rotation[world], qpos, qvel
            )
