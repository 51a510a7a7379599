"""Copying worlds into the MuJoCo states of a reduced model, and its results back."""

import math
from typing import NamedTuple

import mujoco
import numpy as np

from safety_tasks._util import Array, helper, kernel
from safety_tasks.physics.engine import Bodies
from safety_tasks.scene import ROBOT, Parts
from safety_tasks.scene.sensors import write_rotation

STEPPED, DIVERGED, WENT_TOO_FAR, LEFT_TO_MUJOCO = range(4)
"""The status of a world after a reduced model's step."""


class Addresses(NamedTuple):
    """Where a reduced model keeps each of its bodies, which are sorted by kind; -1 for what a body lacks."""

    first_of_kind: Array
    qpos: Array
    qvel: Array
    mocap: Array
    contact_sensor: Array
    nq: int
    nv: int


class Columns(NamedTuple):
    """Where each component starts in a row of MuJoCo's state. The fields are named after `mjtState`."""

    time: int
    qpos: int
    qvel: int
    act: int
    warmstart: int
    ctrl: int
    xfrc_applied: int
    """That of the robot."""
    mocap_pos: int
    mocap_quat: int


class Rollout(NamedTuple):
    """One call of a solver, with a row for each world and a record for each physics step.

    It runs one physics step more than is wanted, which records the sensors of the state that it starts from.
    """

    worlds: Array
    times: Array
    """Seconds since each one's reset."""
    slots: Array
    """The slot that each body of the model stands for, (rows, bodies)."""
    heights: Array
    """As `Parts.height`, (rows, slots). It has one row if that serves for all."""
    path_offsets: Array
    """From one physics step before the first on, (rows, records + 1, paths, 3)."""
    mocap_pos: Array
    """(rows, records, 3 * mocaps). Like `path_offsets`, it has no records if no body has a path."""
    states: Array
    """qpos, qvel, act and qacc after each physics step, (rows, records, nq + nv + na + nv)."""
    sensors: Array
    """Before each physics step, (rows, records, readings)."""
    status: Array

    @classmethod
    def blank(cls, model: mujoco.MjModel, worlds: Array, records: int) -> "Rollout":
        """Room for the results of the worlds with these indices, with no slots and no paths."""
        count = len(worlds)
        return cls(
            worlds=worlds,
            times=np.zeros(count),
            slots=np.empty((count, 0), np.int64),
            heights=np.empty((1, 0)),
            path_offsets=np.empty((count, 0, 0, 3)),
            mocap_pos=np.empty((count, 0, 3 * model.nmocap)),
            states=np.empty((count, records, model.nq + 2 * model.nv + model.na)),
            sensors=np.empty((count, records, model.nsensordata)),
            status=np.zeros(count, np.int8),
        )


@helper
def _copy(source: Array, start: int, target: Array, at: int, count: int) -> None:
    for i in range(count):
        target[at + i] = source[start + i]


@helper
def row_in(table: Array, row: int) -> int:
    """The index of a row in a table that has only one if that serves for all."""
    return min(row, len(table) - 1)


@helper
def _span(ranges: Array, slot: int) -> tuple[int, int]:
    """Where a slot's joints start in `parts.qpos` or `parts.qvel`, and how many entries they have."""
    return ranges[slot, 0], ranges[slot, 1] - ranges[slot, 0]


@kernel
def assign_slots(nearby: Array, kinds: Array, first_of_kind: Array, rollout: Rollout) -> None:
    """Give each world's `nearby` slots to the model's bodies of their kinds, in order."""
    for row, world in enumerate(rollout.worlds):
        rollout.slots[row] = -1
        for slot, kind in enumerate(kinds):
            if nearby[world, slot]:
                body = first_of_kind[kind]
                while rollout.slots[row, body] >= 0:
                    body += 1
                rollout.slots[row, body] = slot


@helper
def _place_mocap(anchor: Array, parts: Parts, slot: int, rollout: Rollout, row: int, mocap: int) -> None:
    """Fill one mocap body's part of `mocap_pos`: its slot's anchor, and the offsets of its path."""
    records = rollout.mocap_pos.shape[1]
    for record in range(records):
        # The sensors are read with a tether where it last pulled from, a physics step behind.
        behind = parts.free[slot] and record == records - 1
        tick = record if behind else record + 1
        for axis in range(3):
            place = anchor[axis] if axis < 2 else rollout.heights[row_in(rollout.heights, row), slot]
            if parts.path[slot] >= 0:
                place += rollout.path_offsets[row, tick, parts.path[slot], axis]
            rollout.mocap_pos[row, record, 3 * mocap + axis] = place


@kernel
def gather(
    bodies: Bodies, parts: Parts, addresses: Addresses, columns: Columns, rollout: Rollout, states: Array
) -> None:
    """Fill the `states` from which MuJoCo starts, and the rollout's `mocap_pos`."""
    for row, world in enumerate(rollout.worlds):
        state = states[row]
        state[columns.time] = rollout.times[row]
        _copy(bodies.act[world], 0, state, columns.act, bodies.act.shape[1])
        _copy(bodies.ctrl[world], 0, state, columns.ctrl, bodies.ctrl.shape[1])
        _copy(bodies.wrench[world], 0, state, columns.xfrc_applied, 6)
        for body, slot in enumerate(rollout.slots[row]):
            q, nq = _span(parts.qpos, slot)
            v, nv = _span(parts.qvel, slot)
            _copy(bodies.qpos[world], q, state, columns.qpos + addresses.qpos[body], nq)
            _copy(bodies.qvel[world], v, state, columns.qvel + addresses.qvel[body], nv)
            _copy(bodies.qacc[world], v, state, columns.warmstart + addresses.qvel[body], nv)
            mocap = addresses.mocap[body]
            if mocap >= 0:
                anchor = bodies.anchor[world, slot]
                _copy(anchor, 0, state, columns.mocap_pos + 3 * mocap, 2)
                state[columns.mocap_pos + 3 * mocap + 2] = rollout.heights[row_in(rollout.heights, row), slot]
                state[columns.mocap_quat + 4 * mocap] = math.cos(anchor[2] / 2)
                state[columns.mocap_quat + 4 * mocap + 3] = math.sin(anchor[2] / 2)
                _place_mocap(anchor, parts, slot, rollout, row, mocap)


@helper
def _displacement(start: Array, end: Array, free: bool, sphere: float) -> float:
    """A bound on how far any point of a body is from where it was, in the plane. The poses are its qpos."""
    dx, dy = end[0] - start[0], end[1] - start[1]
    chord = abs(end[2] - start[2])
    if free:
        cos_half_turn = end[3] * start[3] + end[4] * start[4] + end[5] * start[5] + end[6] * start[6]
        chord = 2 * math.sqrt(abs(1 - cos_half_turn * cos_half_turn))
    return math.sqrt(dx * dx + dy * dy) + chord * sphere


@kernel
def check_travel(
    qpos: Array, allowed: Array, spheres: Array, parts: Parts, addresses: Addresses, rollout: Rollout
) -> None:
    """Mark the worlds in which a body may have gone further than it was `allowed`, at any physics step.

    `spheres` has each slot's `Outlines.sphere`, in one row or in one for each of the rollout's.
    """
    for row, world in enumerate(rollout.worlds):
        sphere = spheres[row_in(spheres, row)]
        for body, slot in enumerate(rollout.slots[row]):
            if rollout.status[row] == STEPPED and (slot == ROBOT or parts.free[slot]):
                start = qpos[world, parts.qpos[slot, 0] :]
                for record in range(rollout.states.shape[1] - 1):
                    end = rollout.states[row, record, addresses.qpos[body] :]
                    if _displacement(start, end, parts.free[slot], sphere[slot]) > allowed[world, slot]:
                        rollout.status[row] = WENT_TOO_FAR


@helper
def set_planar_pose(bodies: Bodies, world: int) -> tuple[float, float]:
    """Fill the robot's rows from its slides and hinge. Returns the cosine and sine of its yaw."""
    for axis in range(2):
        bodies.position[world, ROBOT, axis] = bodies.qpos[world, axis]
        bodies.velocity[world, ROBOT, axis] = bodies.qvel[world, axis]
    c, s = math.cos(bodies.qpos[world, 2]), math.sin(bodies.qpos[world, 2])
    bodies.rotation[world, 0, 0], bodies.rotation[world, 0, 1] = c, -s
    bodies.rotation[world, 1, 0], bodies.rotation[world, 1, 1] = s, c
    return c, s


@helper
def _write_joints(bodies: Bodies, parts: Parts, addresses: Addresses, rollout: Rollout, row: int) -> None:
    world = rollout.worlds[row]
    states = rollout.states[row]
    act_start = addresses.nq + addresses.nv
    qacc_start = act_start + bodies.act.shape[1]
    if len(states) > 1:  # A refresh has only the extra physics step.
        _copy(states[-2], act_start, bodies.act[world], 0, bodies.act.shape[1])
    for body, slot in enumerate(rollout.slots[row]):
        q, nq = _span(parts.qpos, slot)
        v, nv = _span(parts.qvel, slot)
        _copy(states[-1], qacc_start + addresses.qvel[body], bodies.qacc[world], v, nv)
        if len(states) > 1:
            _copy(states[-2], addresses.qpos[body], bodies.qpos[world], q, nq)
            _copy(states[-2], addresses.nq + addresses.qvel[body], bodies.qvel[world], v, nv)
        if parts.free[slot]:
            _copy(bodies.qpos[world], q, bodies.position[world, slot], 0, 3)
            _copy(bodies.qvel[world], v, bodies.velocity[world, slot], 0, 3)


@helper
def _write_sensors(bodies: Bodies, addresses: Addresses, rollout: Rollout, row: int) -> None:
    world = rollout.worlds[row]
    sensors = rollout.sensors[row]
    _copy(sensors[-1], 0, bodies.sensors[world], 0, bodies.sensors.shape[1])
    bodies.touching[world] = bodies.touched[world] = False
    for body, slot in enumerate(rollout.slots[row]):
        sensor = addresses.contact_sensor[body]
        if sensor >= 0:
            bodies.touching[world, slot] = bodies.touched[world, slot] = sensors[-1, sensor] > 0
            for record in range(1, len(sensors)):  # The first is the end of the step before.
                bodies.touched[world, slot] |= sensors[record, sensor] > 0


@kernel
def scatter(bodies: Bodies, parts: Parts, addresses: Addresses, rollout: Rollout) -> None:
    """Write back the worlds that neither diverged nor went too far."""
    refreshing = rollout.states.shape[1] == 1
    for row, world in enumerate(rollout.worlds):
        if rollout.status[row] == LEFT_TO_MUJOCO:  # Its records mean nothing.
            continue
        for value in rollout.states[row, -1]:
            if not math.isfinite(value):
                rollout.status[row] = DIVERGED
        stepped = rollout.status[row] == STEPPED
        if stepped:
            _write_joints(bodies, parts, addresses, rollout, row)
            _write_sensors(bodies, addresses, rollout, row)
        if stepped and not parts.free[ROBOT]:
            set_planar_pose(bodies, world)
        if (stepped or refreshing) and parts.free[ROBOT]:  # A reset has no other way to set the rotation.
            write_rotation(bodies.qpos[world, 3:], bodies.rotation[world].flat)
