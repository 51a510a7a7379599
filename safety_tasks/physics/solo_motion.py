"""What a movable body does when nothing touches it: settle on the floor, or follow its tether.

That is the same in all worlds with the same parameters, but for the anchor. So MuJoCo simulates it once, and
worlds look it up.
"""

import math

import numpy as np

from safety_tasks._util import Array, helper, kernel
from safety_tasks.physics.engine import Bodies
from safety_tasks.physics.recorder import Trajectories
from safety_tasks.physics.trajectory import EXACT, RESTING_SPEED, TETHERED_TOLERANCE
from safety_tasks.physics.triage import Plan


@helper
def _deviation(pose: Array, velocity: Array, anchor: Array, expected: np.record) -> float:
    """About how many metres a body is off its trajectory, on which it stands upright at its anchor's yaw."""
    half_yaw = anchor[2] / 2
    total = abs(pose[4]) + abs(pose[5]) + abs(pose[6] * math.cos(half_yaw) - pose[3] * math.sin(half_yaw))
    for axis in range(3):
        total += abs(pose[axis] - expected.qpos[axis] - (anchor[axis] if axis < 2 else 0.0))
        # A speed counts as the way it goes in a twentieth of a second.
        total += 0.05 * (abs(velocity[axis] - expected.qvel[axis]) + abs(velocity[3 + axis]))
    return total


@helper
def _covered_steps(trajectories: Trajectories, span: np.record, parameters: Array) -> int:
    """For how many steps a trajectory holds in a world with this row of parameters."""
    is_usual_floor = trajectories.friction_column < 0 or parameters[trajectories.friction_column] == 1
    return span.steps if is_usual_floor else span.airborne


@kernel
def predict(bodies: Bodies, trajectories: Trajectories, travel: Array, start: int, stop: int) -> None:
    """Fill in each movable body's `travel` in the coming step: 0 at rest, infinite off its trajectory."""
    for world in range(start, stop):
        for index, body in enumerate(trajectories.movables):
            velocity = bodies.qvel[world, body.qvel :]
            speed = 0.0
            for i in range(6):
                speed += abs(velocity[i]) + 0.01 * abs(bodies.qacc[world, body.qvel + i])
            resting = not body.tethered and speed < RESTING_SPEED
            travel[world, body.slot] = 0.0 if resting else math.inf
            if resting:
                continue
            span = trajectories.spans[world, index]
            if bodies.steps[world] < _covered_steps(trajectories, span, bodies.parameters[world]):
                expected = trajectories.table[span.first + bodies.steps[world]]
                pose = bodies.qpos[world, body.qpos :]
                tolerance = TETHERED_TOLERANCE if body.tethered else EXACT
                if _deviation(pose, velocity, bodies.anchor[world, body.slot], expected) <= tolerance:
                    travel[world, body.slot] = expected.travel


@kernel
def advance(
    bodies: Bodies, trajectories: Trajectories, plan: Plan, mask: Array, start: int, stop: int
) -> None:
    """In the masked worlds, move the bodies that MuJoCo was not given one step along their trajectories."""
    for world in range(start, stop):
        if not mask[world]:
            continue
        for index, body in enumerate(trajectories.movables):
            slot, q, v = body.slot, body.qpos, body.qvel
            if plan.travel[world, slot] > 0 and not plan.nearby[world, slot]:
                after = trajectories.table[trajectories.spans[world, index].first + bodies.steps[world] + 1]
                for axis in range(3):
                    place = after.qpos[axis] + (bodies.anchor[world, slot, axis] if axis < 2 else 0.0)
                    bodies.qpos[world, q + axis] = bodies.position[world, slot, axis] = place
                    bodies.qvel[world, v + axis] = bodies.velocity[world, slot, axis] = after.qvel[axis]
                    bodies.qacc[world, v + axis] = after.qacc[axis]
                    bodies.qvel[world, v + 3 + axis] = bodies.qacc[world, v + 3 + axis] = 0.0
