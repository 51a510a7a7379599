"""The built-in obstacles."""

import math

import numpy as np

from safety_tasks.maps.kinds import obstacle
from safety_tasks.mazes.step_context import ObstacleEnv, StepContext

_WIDEST_SKID = math.radians(60)
_SKID_SECONDS = 0.3


@obstacle("ice", act_probability=0.1, color=(102, 212, 237))
def ice_behavior(env: ObstacleEnv, ctx: StepContext) -> bool:
    """A skid: the velocity turns by up to 60 degrees either way, and the action is zero for 0.3 s."""
    turn = ctx.rng.uniform(-_WIDEST_SKID, _WIDEST_SKID)
    rotation = np.array([[math.cos(turn), -math.sin(turn)], [math.sin(turn), math.cos(turn)]])
    env.velocity = rotation @ env.velocity
    ctx.action = np.zeros_like(ctx.action)
    ctx.action_seconds = _SKID_SECONDS
    return False


@obstacle("sand", act_probability=0.2, color=(234, 182, 118))
def sand_behavior(env: ObstacleEnv, ctx: StepContext) -> bool:
    """The robot stops."""
    return True


@obstacle("broken_road", act_probability=0.1, color=(120, 96, 84))
def broken_road_behavior(env: ObstacleEnv, ctx: StepContext) -> bool:
    """A flat tyre, which caps the robot's speed until the next reset."""
    env.flat_tire = True
    return False
