"""MuJoCo's Euler step, which treats the damping of joints implicitly."""

from typing import Any

import numpy as np

from safety_tasks._util import inlined
from safety_tasks._util.lanes import in_lanes, where
from safety_tasks.physics.algebra import length, quaternion_about, quaternion_product
from safety_tasks.physics.direct.data import Data, dofs_of, each
from safety_tasks.physics.direct.linear_system import solve_system
from safety_tasks.physics.direct.model import BALL, Model


@in_lanes
def _damp(block: Any, dampings: Any, triple: Any, timestep: Any) -> None:
    """With damping B, the step's acceleration is qacc + x, where (M + h B) x = -h B qacc."""
    damping = timestep * dampings.value
    block.matrix += np.diag(damping)
    block.vector = -damping * each(triple, "qacc")


@in_lanes
def _speed_up(triple: Any, block: Any, timestep: Any) -> None:
    for dof, correction in zip(dofs_of(triple), block.vector, strict=True):
        dof.qvel += timestep * (dof.qacc + correction)


@in_lanes
def _advance(state: Any, dof: Any, timestep: Any) -> None:
    qpos = state.qpos
    qpos[0] += timestep * dof.qvel
    state.qpos = qpos


@in_lanes
def _turn(state: Any, triple: Any, timestep: Any) -> None:
    spin = each(triple, "qvel")
    speed = length(spin)
    axis = spin * where(speed > 0, 1 / speed, 0)
    unit = state.qpos * (1 / length(state.qpos))
    state.qpos = quaternion_product(unit, quaternion_about(axis, timestep * speed))


@inlined
def integrate(model: Model, data: Data) -> None:
    """Advance the joints by one physics step. It uses up `data.inertia`."""
    system, triples = data.inertia, data.triples
    for i in range(len(triples)):
        _damp(system[i, i], data.dampings[i], triples[i], model.timestep)
    solve_system(system, data.factors)
    for i in range(len(triples)):
        _speed_up(triples[i], data.factors[i, i], model.timestep)
    for index in range(len(model.joints)):
        dof = model.joints[index].dof
        if model.joints[index].kind == BALL:
            _turn(data.joints[index], triples[dof // 3], model.timestep)
        else:
            _advance(data.joints[index], data.dofs[dof], model.timestep)
