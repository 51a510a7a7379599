"""Each lane's masses, dampings, motors and frictions: the model's, times its world's scales."""

from typing import Any

import mujoco

from safety_tasks._util import Array, inlined
from safety_tasks.physics.direct.data import Data
from safety_tasks.physics.direct.model import LEAST_FRICTION, Model

_MIN_FRICTION = float(mujoco.mjMINMU)


@inlined
def scale_lane(model: Model, data: Data, scales: Array, lane: int) -> None:
    """Fill in one lane's constants. `scales` has its world's `SCALES`."""
    mass, damping, gear, friction = scales[0], scales[1], scales[2], scales[3]
    # An armature does not grow with the mass, so only MuJoCo knows how soft the contacts then are.
    data.unsure[lane] |= model.has_armature and mass != 1
    for index in range(len(model.bodies)):
        body, own = model.bodies[index], data.masses[index]
        scale = mass if body.is_robot else 1.0
        own.mass[lane] = body.mass * scale
        for i in range(3):
            own.inertia[i, lane] = body.inertia[i] * scale
    for index in range(len(model.triples)):
        triple = model.triples[index]
        for i in range(3):
            data.dampings[index].value[i, lane] = triple.damping[i] * (damping if triple.is_robot else 1.0)
    for index in range(len(model.motors)):
        _scale_motor(model.motors[index], data.strengths[index], gear, lane)
    for index in range(len(model.contact_groups)):
        group, grip = model.contact_groups[index], data.grips[index]
        _scale_contacts(group, grip, model.impratio, mass, friction if group.on_floor else 1.0, lane)
        data.unsure[lane] |= grip.friction[0, lane] < LEAST_FRICTION


@inlined
def _scale_motor(motor: Any, strength: Any, gear: float, lane: int) -> None:
    strength.gain[lane] = motor.gain * gear
    strength.velocity_bias[lane] = motor.velocity_bias * gear
    for i in range(2):
        strength.force_range[i, lane] = motor.force_range[i] * gear if gear else 0.0  # It may be infinite.


@inlined
def _scale_contacts(group: Any, grip: Any, impratio: float, mass: float, friction: float, lane: int) -> None:
    for i in range(5):
        grip.friction[i, lane] = (
            max(group.friction[i] * friction, _MIN_FRICTION) if group.friction[i] else 0.0
        )
    inverse_mass = group.robot_inverse_mass / mass + group.other_inverse_mass
    sliding = grip.friction[0, lane] * grip.friction[0, lane]
    grip.compliance[lane] = 2 * sliding / impratio * (1 + sliding) * inverse_mass
    grip.near_tie[lane] = group.near_tie * mass
