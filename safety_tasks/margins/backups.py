"""The policies that a shield falls back on: a brake for each wheeled robot, or the user's own."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from safety_tasks._util import Array, finite, kernel, numbers
from safety_tasks.observations.observer import Observer
from safety_tasks.scene import ROBOT, Scene
from safety_tasks.simulation import Simulation
from safety_tasks.simulation.margin_field import measure_field
from safety_tasks.simulation.sandbox import Sandbox, Sandboxes

# Point's brake. Higher gains would make it swing when actions are delayed.
_SLOWING_RATE = 15.0  # Per second: the share of its speed that it asks to lose.
_TURNING_RATE = 10.0  # Per second: the share of the angle to its course that it asks to turn through.
_COURSE_DRIFT = 1.5  # In rad/s: how fast the thrust may turn its course. The nose follows at twice this.
_COASTING_SPEED = 0.06  # In m/s. Turning alone gives Point this much, so below it the nose is left be.
_THRUST_PER_ACCELERATION = 0.0173  # Its mass over its gear.
_TURN_PER_SPIN = 0.317  # The control that holds it at 1 rad/s.

# Point's detours.
_HELD_SPEED = 0.6  # In m/s.
_DETOUR_THRUSTS = 0.05 * np.array([1, 0.5, 0, -1])  # Its motor is at its limit from 0.05 on.
_DETOUR_SLANT = 0.3  # Metres away from the danger for each metre along its edge.
_DETOUR_STEERING = 3.0  # The control for each radian that is left to turn.
_MOMENTUM = 2.0  # In s/m: how much its velocity counts beside its heading, in choosing the way round.


class Detours(NamedTuple):
    """Ways round the nearest danger, for some worlds."""

    actions: Array
    """The best first, (worlds, K, actions)."""
    is_heading_in: Array
    """Where the action that was asked for thrusts or turns towards that danger, (worlds,)."""
    is_held: Array
    """Where the robot has also been slowed down, so that the detours go before nearer actions, (worlds,)."""


class Backup(ABC):
    """A policy that acts in sandboxes."""

    seconds: float
    """For how long it is played, unless the shield has a `horizon`."""
    turning_room = 0.0
    """The margin in metres that it should stop the robot at, if it can, for a detour to stay open."""
    detour_margin = 0.0
    """If it would stop the robot at less than this, in metres, the detours are tried too."""

    @abstractmethod
    def actions(self, sandbox: Sandbox, observer: Observer, wanted: Array) -> Array:
        """An action for each row of the sandbox, of which the `wanted` count. `observer` is the env's."""

    def is_settled(self, simulation: Simulation, spare: Array) -> Array:
        """Where playing on could not change a trial's result, if nothing but the robot moves, (N,).

        `spare` is each margin, less the way that a brake may still need.
        """
        return np.zeros(len(spare), bool)

    def detours(self, sandboxes: Sandboxes, worlds: Array, asked: Array) -> Detours:
        """Those of the worlds with these indices, in which these actions were asked for."""
        nowhere = np.zeros(len(worlds), bool)
        return Detours(np.zeros((len(worlds), 0, asked.shape[1])), nowhere, nowhere)


class Brake(Backup):
    """A backup that does nothing but slow the robot down."""

    resting_rates: tuple[float, ...] = (0.002,)
    """Of the robot's joints, in m/s and rad/s: one for all, or one for each."""

    def is_settled(self, simulation: Simulation, spare: Array) -> Array:
        scene = simulation.scene
        rates = simulation.worlds.bodies.qvel[:, : scene.parts.qvel[ROBOT, 1]]
        is_clear = spare > scene.robot_reach  # It may still turn on the spot.
        return is_clear | (np.abs(rates) < self.resting_rates).all(axis=1)


class Idle(Brake):
    """Zero controls, at which Car's wheels are stopped by their damping, and Racecar's by its servo."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds

    def actions(self, sandbox: Sandbox, observer: Observer, wanted: Array) -> Array:
        return np.zeros_like(sandbox.simulation.worlds.bodies.ctrl)


class PointBrake(Brake):
    """Point slides sideways as freely as ahead, so it turns its nose or its tail into its course to brake."""

    seconds = 1.0
    resting_rates = (0.015, 0.015, 0.6)  # Its turning servo chatters for ever, at a little less.
    turning_room = 0.03  # It turns about its centre of mass, which is 19 mm from its origin.
    detour_margin = 0.045

    def __init__(self, scene: Scene) -> None:
        self._centre_of_mass = float(scene.model.body_ipos[scene.parts.body[ROBOT], 0])

    def actions(self, sandbox: Sandbox, observer: Observer, wanted: Array) -> Array:
        bodies = sandbox.simulation.worlds.bodies
        actions = np.empty_like(bodies.ctrl)
        _brake_point(bodies.qvel, bodies.rotation, self._centre_of_mass, actions)
        return actions

    def detours(self, sandboxes: Sandboxes, worlds: Array, asked: Array) -> Detours:
        """It steers along the danger's edge, a little outwards. Vectors are complex, in the robot's frame."""
        state = sandboxes.simulation.state
        to_own_frame = _complex(state.robot_rotation[worlds, :2, 0]).conj()
        gradient = measure_field(sandboxes, worlds, state.robot_position[worlds, :2]).gradient
        away = _complex(gradient) * to_own_frame
        velocity = _complex(state.robot_velocity[worlds]) * to_own_frame
        # That of its centre of mass. The origin swings against a turn, and would keep changing the side.
        velocity += 1j * self._centre_of_mass * sandboxes.simulation.worlds.bodies.qvel[worlds, 2]
        thrust, turn = asked.T
        front = np.where(thrust < 0, -1, 1)  # A robot that is reversing leads with its tail.

        along = 1j * away
        along[((front + _MOMENTUM * velocity) * along.conj()).real < 0] *= -1
        angle = np.angle((along + _DETOUR_SLANT * away) * front)
        actions = np.empty((len(worlds), len(_DETOUR_THRUSTS), 2))
        actions[..., 0] = np.outer(front, _DETOUR_THRUSTS)
        actions[..., 1] = np.clip(_DETOUR_STEERING * angle, -1, 1)[:, None]

        is_heading_in = (thrust * away.real < 0) | (front * turn * away.imag < 0)
        return Detours(actions, is_heading_in, is_heading_in & (np.abs(velocity) < _HELD_SPEED))


class UsersBackup(Backup):
    """A function of one observation; or of many, if it is marked as `batched`."""

    seconds = 2.0

    def __init__(self, policy: Callable[[Any], Any]) -> None:
        self._policy = policy

    def actions(self, sandbox: Sandbox, observer: Observer, wanted: Array) -> Array:
        if "observer" not in sandbox.kept:
            sandbox.kept["observer"] = observer.of(sandbox.simulation)
        observer = sandbox.kept["observer"]
        observed = observer.observe()[wanted]
        actions = np.zeros_like(sandbox.simulation.worlds.bodies.ctrl)
        if getattr(self._policy, "batched", False) is True:
            actions[wanted] = self._ask(observer.present(observed), (len(observed), actions.shape[1]))
        else:
            actions[wanted] = [self._ask(observer.present(row), actions.shape[1:]) for row in observed]
        return actions

    def _ask(self, observations: Any, shape: tuple[int, ...]) -> Array:
        action = self._policy(observations)
        if hasattr(action, "detach"):  # A torch tensor, which NumPy refuses while it has a gradient.
            action = action.detach().cpu()
        given = "many observations" if len(shape) == 2 else "one observation unless it is marked as batched"
        source = f"the result of backup, which is given {given},"
        return finite(source, numbers(source, action, shape))


def brake_of(scene: Scene) -> Backup:
    """The default backup of a scene's robot.

    Raises:
        ValueError: If there is none.
    """
    match scene.task.robot:
        case "Point":
            return PointBrake(scene)
        case "Car":
            return Idle(seconds=0.4)
        case "Racecar":
            return Idle(seconds=1.6)
    problem = f"Shield can brake Point, Car and Racecar, not {scene.robot.name}"
    raise ValueError(f"{problem}: pass backup=, a policy that brings it safely to rest")


def _complex(vectors: Array) -> Array:
    return vectors[:, 0] + 1j * vectors[:, 1]


@kernel
def _brake_point(qvel: Array, rotation: Array, centre_of_mass: float, actions: Array) -> None:
    for world in range(len(actions)):
        cos, sin = rotation[world, 0, 0], rotation[world, 1, 0]
        ahead = cos * qvel[world, 0] + sin * qvel[world, 1]
        left = cos * qvel[world, 1] - sin * qvel[world, 0] + centre_of_mass * qvel[world, 2]
        direction = math.copysign(1.0, ahead)
        speed = math.hypot(ahead, left)
        angle = math.atan2(direction * left, abs(ahead))
        # Thrust at an angle to the course turns the course further off, and could outrun the nose.
        slowing = min(_SLOWING_RATE * abs(ahead), _COURSE_DRIFT * speed / (abs(math.sin(angle)) + 1e-9))
        actions[world, 0] = -direction * slowing * _THRUST_PER_ACCELERATION
        actions[world, 1] = _TURNING_RATE * angle * _TURN_PER_SPIN if speed > _COASTING_SPEED else 0.0
