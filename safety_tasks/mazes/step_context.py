"""What an obstacle's function is given."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from safety_tasks._util import Array
from safety_tasks.simulation import State


@dataclass(slots=True)
class ObstacleEnv:
    """The one world in which the obstacle has triggered."""

    velocity: Array
    """The robot's, along the world's x and y, in m/s, of shape (2,). Writable."""
    flat_tire: bool
    """Whether the robot's speed is capped until the next reset. Writable."""
    _state: State = field(repr=False)

    @property
    def state(self) -> State:
        """Everything else, read-only, as a batch of one world."""
        return self._state


@dataclass(slots=True)
class StepContext:
    """The step that the robot is about to take."""

    action: Array
    """What the robot will do, with one number for each actuator. Writable."""
    memory: dict[Any, Any]
    """This kind's own, in this world and episode: numbers, text, arrays, and containers of them."""
    rng: np.random.Generator
    """This kind's random stream."""
    _env: ObstacleEnv = field(repr=False)
    action_seconds: float = 0.0
    """Set it to hold `action` for this many seconds, whatever the policy does."""
    sum_reward: float = 0.0
    """Add to it to reward the step."""
    sum_penalty: float = 0.0
    """Add to it to charge the step, in the term `cost_<name>`."""

    @property
    def current_position(self) -> Array:
        """A copy of the robot's x and y, in metres, of shape (2,)."""
        return self._env.state.robot_position[0, :2].copy()

    @property
    def velocity_substep(self) -> Array:
        """The velocity that the step starts with, in m/s. Writable, and the same as `env.velocity`."""
        return self._env.velocity

    @velocity_substep.setter
    def velocity_substep(self, velocity: ArrayLike) -> None:
        self._env.velocity = np.array(velocity, float)
