"""What `mujoco.batch` does for a reduced model, for `WIDTH` worlds at a time."""

from typing import Any

import numpy as np

from safety_tasks._util import Array, inlined, kernel
from safety_tasks._util.lanes import WIDTH, in_lanes, where
from safety_tasks.physics.direct.collisions import find_contacts
from safety_tasks.physics.direct.data import Data, each, give_up_flagged
from safety_tasks.physics.direct.integrator import integrate
from safety_tasks.physics.direct.kinematics import move_frames, orient
from safety_tasks.physics.direct.linear_system import copy_system
from safety_tasks.physics.direct.model import BALL, Model
from safety_tasks.physics.direct.newton import add_terms, solve
from safety_tasks.physics.direct.scales import scale_lane
from safety_tasks.physics.direct.sensors import read_sensors
from safety_tasks.physics.direct.sizes import Sizes, start_block
from safety_tasks.physics.direct.terms import make_body_terms, make_contact_terms, make_tether_terms
from safety_tasks.physics.transfer import LEFT_TO_MUJOCO, Columns, Rollout

_ROBOT_BODY = 1
_LARGEST = 1e9  # Not far beyond it, MuJoCo calls a position, a speed or an acceleration divergence.


@inlined
def _load(model: Model, data: Data, columns: Columns, state: Array, lane: int) -> None:
    """Put a row of MuJoCo's state into a lane."""
    for dof in range(len(data.dofs)):
        data.dofs[dof].qvel[lane] = 0  # A spare one may be left over from a world that diverged.
    for j in range(len(model.joints)):
        joint = model.joints[j]
        for i in range(4 if joint.kind == BALL else 1):
            data.joints[j].qpos[i, lane] = state[columns.qpos + joint.qpos + i]
            data.unsure[lane] |= not abs(data.joints[j].qpos[i, lane]) < _LARGEST
        for i in range(3 if joint.kind == BALL else 1):
            data.dofs[joint.dof + i].qvel[lane] = state[columns.qvel + joint.qvel + i]
    for i in range(len(model.motors)):
        data.ctrl[i].value[lane] = state[columns.ctrl + i]
    for i in range(3):
        data.applied[_ROBOT_BODY].force[i, lane] = state[columns.xfrc_applied + i]
        data.applied[_ROBOT_BODY].torque[i, lane] = state[columns.xfrc_applied + 3 + i]
    for mocap in range(len(data.mocaps)):
        for i in range(4):
            data.mocaps[mocap].qpos[i, lane] = state[columns.mocap_quat + 4 * mocap + i]


@inlined
def _place_mocaps(model: Model, data: Data, positions: Array, start: int, lane: int) -> None:
    for body in range(len(model.bodies)):
        mocap = model.bodies[body].mocap
        if mocap >= 0:
            for i in range(3):
                data.frames[body].position[i, lane] = positions[start + 3 * mocap + i]


@in_lanes
def _clear(number: Any) -> None:
    number.value = 0


@in_lanes
def _is_too_fast(flag: Any, triple: Any) -> Any:
    is_moderate = np.sum(abs(each(triple, "qvel")) + abs(each(triple, "qacc"))) < _LARGEST
    flag.value = where(is_moderate, 0, 1)
    return flag.value > 0


@inlined
def _record(model: Model, data: Data, rollout: Rollout, first: int, worlds: int, record: int) -> None:
    """Copy the lanes into a record."""
    states = rollout.states
    nv = model.nv
    nq = states.shape[2] - 2 * nv
    is_wanted_whole = record >= states.shape[1] - 2
    for j in range(len(model.joints)):
        joint = model.joints[j]
        for i in range(4 if joint.kind == BALL else 1):
            for lane in range(worlds):
                states[first + lane, record, joint.qpos + i] = data.joints[j].qpos[i, lane]
        for i in range((3 if joint.kind == BALL else 1) * is_wanted_whole):
            dof = data.dofs[joint.dof + i]
            for lane in range(worlds):
                states[first + lane, record, nq + joint.qvel + i] = dof.qvel[lane]
                states[first + lane, record, nq + nv + joint.qvel + i] = dof.qacc[lane]
    for i in range(0 if is_wanted_whole else model.first_contact_sensor, len(data.sensors)):
        for lane in range(worlds):
            rollout.sensors[first + lane, record, i] = data.sensors[i].value[lane]


@kernel
def roll_out(
    model: Model, data: Data, columns: Columns, states: Array, scales: Array, sizes: Sizes, rollout: Rollout
) -> None:
    """Fill a rollout from these rows of MuJoCo's state and of `SCALES`, as far as `transfer` reads it.

    That is qpos and the contact sensors in each record, and everything in the last two. A world whose result
    might not be MuJoCo's gets the status `LEFT_TO_MUJOCO`.
    """
    count, records, _ = rollout.states.shape
    first_tether = len(model.bodies)
    first_contact = first_tether + len(model.tethers)
    first = 0
    while first < count:
        worlds = start_block(sizes, first, count)
        if len(sizes.addresses):
            data.model_address[0] = sizes.addresses[first]
        for lane in range(WIDTH):
            data.unsure[lane] = lane >= worlds
            row = first + min(lane, worlds - 1)
            state = states[row]
            scale_lane(model, data, scales[row], lane)
            _load(model, data, columns, state, lane)
            _place_mocaps(model, data, state, columns.mocap_pos, lane)
        for body in range(len(model.bodies)):
            if model.bodies[body].mocap >= 0:
                orient(data.frames[body], data.mocaps[model.bodies[body].mocap])

        for record in range(records):
            if rollout.mocap_pos.shape[1]:
                for lane in range(worlds):
                    _place_mocaps(model, data, rollout.mocap_pos[first + lane, record], 0, lane)
            for i in range(len(data.sensors)):
                _clear(data.sensors[i])
            move_frames(model, data)
            make_body_terms(model, data)
            add_terms(model, data, data.inertia, 0, first_tether)
            make_tether_terms(model, data)
            copy_system(data.system, data.inertia)
            add_terms(model, data, data.system, first_tether, first_contact)
            stop = find_contacts(model, data, first_contact)
            make_contact_terms(model, data, first_contact, stop)
            solve(model, data, first_contact, stop)
            for i in range(len(data.triples)):
                if _is_too_fast(data.flags[0], data.triples[i]):
                    give_up_flagged(data)
            if record < records - 1:
                integrate(model, data)
            else:
                read_sensors(model, data)
            _record(model, data, rollout, first, worlds, record)
            if data.unsure.all():
                break

        for lane in range(worlds):
            if data.unsure[lane]:
                rollout.status[first + lane] = LEFT_TO_MUJOCO
        first += worlds
