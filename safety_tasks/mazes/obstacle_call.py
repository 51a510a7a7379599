"""Calling an obstacle's function, and reading from what it wrote how the robot is to move."""

import dis
import warnings
from typing import NamedTuple

import numpy as np

from safety_tasks._util import Array, checks, finite, numbers
from safety_tasks.maps.factory import Behavior
from safety_tasks.mazes.step_context import MOVE_BY_VELOCITY, ObstacleEnv, StepContext, wrote_to_position


class Motion(NamedTuple):
    """How the robot goes on."""

    velocity: Array
    """In m/s, (2,)."""
    halts: bool
    """Whether it stands still for this step."""


def call(name: str, function: Behavior, env: ObstacleEnv, ctx: StepContext) -> Motion:
    """Run the function of the kind with this name, and check the motion that it asks for."""
    before = np.array(env.velocity)
    action = np.array(ctx.action)
    result = function(env, ctx)

    halts = result is not None and checks.flag("its result", result)
    moves = _moves(ctx)
    halts = halts or not moves
    velocity = _vector("env.velocity", env.velocity)
    if np.array_equal(velocity, before):
        velocity = np.zeros(2) if halts else np.sum(moves, axis=0)

    if _looks_rounded_down(velocity, before) and _rounds_down(function):
        raise ValueError(
            f"the velocity {before.round(3).tolist()} m/s was rounded down to {velocity.tolist()}. Divide "
            "with /, or use // on env.velocity or ctx.velocity_substep itself, not on a plain copy"
        )
    if not np.array_equal(ctx.acceleration, action):
        _warn_of_lost_write(name, "ctx.acceleration", "set ctx.action or env.velocity")
    if wrote_to_position(ctx):
        _warn_of_lost_write(name, "a copy of ctx.current_position", MOVE_BY_VELOCITY)
    return Motion(velocity, halts)


def _vector(field: str, value: object) -> Array:
    return np.array(finite(field, numbers(field, value, (2,))))


def _moves(ctx: StepContext) -> list[Array]:
    queued = checks.items("ctx.remaining_substeps", ctx.remaining_substeps)
    return [_vector("each of ctx.remaining_substeps", move) for move in queued if move is not None]


def _looks_rounded_down(velocity: Array, before: Array) -> bool:
    """Whether it is in whole numbers, and a slow drift along -x or -y has become 1 m/s."""
    pairs = zip(before.tolist(), velocity.tolist(), strict=True)
    is_kicked = any(-1 < old < 0 and new == -1 for old, new in pairs)
    return is_kicked and np.array_equal(velocity, velocity.round())


def _rounds_down(function: Behavior) -> bool:
    """Whether its own code does. One that does not, such as a conveyor belt's, means its whole numbers."""
    if not hasattr(function, "__code__"):
        return False
    steps = dis.get_instructions(function)
    return any(step.argrepr in ("//", "//=") or step.argval in ("floor", "floor_divide") for step in steps)


def _warn_of_lost_write(name: str, target: str, advice: str) -> None:
    warnings.warn(f"the obstacle {name!r} changed {target}, which moves nothing; {advice}", stacklevel=1)
