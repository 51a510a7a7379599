"""What each robot observes, earns and ends on, over a batch. The numbers are those of Gymnasium's v4 envs.

Sums keep the order of Gymnasium's, and the control cost keeps the type of the actions, so every bit agrees.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from safety_tasks._util import Array

Data = Mapping[str, Array]
"""Fields of `MjData` by name, each with a first axis of worlds."""


class Motion(NamedTuple):
    """A step of each world."""

    actions: Array
    position: Array
    """After it, in metres: x, and y if the robot can leave the x axis, (N, 1 or 2)."""
    velocity: Array
    """The mean over it, in m/s, of the same shape."""


class Rules(ABC):
    """The rules of one robot, with the keywords of the env that they are made from."""

    derived: tuple[str, ...] = ()
    """What they read beside the state. After a step these lag the joints, as `mj_step` leaves them."""
    axes = 1
    """How many of the first joint coordinates say where on the floor the robot is."""
    velocity_noise_is_normal = False

    def __init__(self, env: Any) -> None:
        self._env = env

    def draw_starts(self, generators: Sequence[np.random.Generator]) -> tuple[Array, Array]:
        """The `qpos` and `qvel` at which episodes start, with a row for each generator."""
        scale = self._keyword("reset_noise_scale")
        pose, rest = self._env.init_qpos, self._env.init_qvel
        uniform_size = len(pose) if self.velocity_noise_is_normal else len(pose) + len(rest)
        uniform = np.array([generator.uniform(-scale, scale, uniform_size) for generator in generators])
        if self.velocity_noise_is_normal:
            normal = np.array([generator.standard_normal(len(rest)) for generator in generators])
            return pose + uniform, rest + scale * normal
        return pose + uniform[:, : len(pose)], rest + uniform[:, len(pose) :]

    def position(self, data: Data) -> Array:
        """A copy of the point whose velocity counts, (N, axes)."""
        return data["qpos"][:, : self.axes].copy()

    def observe(self, data: Data) -> Array:
        """The observations, (N, size)."""
        hidden = self.axes if self._keyword("exclude_current_positions_from_observation") else 0
        fields = [data["qpos"][:, hidden:], *self._observed(data)]
        return np.concatenate([field.reshape(len(field), -1) for field in fields], axis=1)

    def terminated(self, data: Data) -> Array:
        """Which worlds have ended, (N,)."""
        return np.zeros(len(data["qpos"]), bool)

    @abstractmethod
    def score(self, data: Data, motion: Motion) -> tuple[Array, dict[str, Array]]:
        """The rewards, and what the robot adds to `info` beside its position and velocity, each (N,)."""

    def _observed(self, data: Data) -> list[Array]:
        """What follows the joints' positions in an observation."""
        return [data["qvel"]]

    def _forward_reward(self, motion: Motion) -> Array:
        return self._keyword("forward_reward_weight") * motion.velocity[:, 0]

    def _control_cost(self, controls: Array) -> Array:
        return self._keyword("ctrl_cost_weight") * _sum_of_squares(controls)

    def _keyword(self, name: str) -> Any:
        return getattr(self._env, f"_{name}")


class HalfCheetah(Rules):
    velocity_noise_is_normal = True

    def score(self, data: Data, motion: Motion) -> tuple[Array, dict[str, Array]]:
        forward, control = self._forward_reward(motion), self._control_cost(motion.actions)
        return forward - control, {"reward_run": forward, "reward_ctrl": -control}


class Swimmer(Rules):
    axes = 2

    def score(self, data: Data, motion: Motion) -> tuple[Array, dict[str, Array]]:
        forward, control = self._forward_reward(motion), self._control_cost(motion.actions)
        return forward - control, {"reward_fwd": forward, "reward_ctrl": -control, "forward_reward": forward}


class _CanFall(Rules):
    """A robot that is paid for staying upright."""

    def terminated(self, data: Data) -> Array:
        return ~self._is_healthy(data) & bool(self._keyword("terminate_when_unhealthy"))

    @abstractmethod
    def _is_healthy(self, data: Data) -> Array: ...

    def _healthy_reward(self, data: Data) -> Array:
        is_paid = self._is_healthy(data) | bool(self._keyword("terminate_when_unhealthy"))
        return is_paid.astype(float) * self._keyword("healthy_reward")

    def _within(self, keyword: str, values: Array) -> Array:
        low, high = self._keyword(keyword)
        return (low < values) & (values < high)


class Walker2d(_CanFall):
    def score(self, data: Data, motion: Motion) -> tuple[Array, dict[str, Array]]:
        earned = self._forward_reward(motion) + self._healthy_reward(data)
        return earned - self._control_cost(motion.actions), {}

    def _observed(self, data: Data) -> list[Array]:
        return [data["qvel"].clip(-10, 10)]

    def _is_healthy(self, data: Data) -> Array:
        height, pitch = data["qpos"][:, 1], data["qpos"][:, 2]
        return self._within("healthy_z_range", height) & self._within("healthy_angle_range", pitch)


class Hopper(Walker2d):
    def _is_healthy(self, data: Data) -> Array:
        others = np.concatenate([data["qpos"][:, 2:], data["qvel"]], axis=1)
        return super()._is_healthy(data) & self._within("healthy_state_range", others).all(axis=1)


class Ant(_CanFall):
    axes = 2
    velocity_noise_is_normal = True

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._torso = env.model.body("torso").id
        self._feels_contacts = self._keyword("use_contact_forces")
        self.derived = ("xpos", "cfrc_ext") if self._feels_contacts else ("xpos",)

    def position(self, data: Data) -> Array:
        return data["xpos"][:, self._torso, :2].copy()

    def score(self, data: Data, motion: Motion) -> tuple[Array, dict[str, Array]]:
        forward, healthy = motion.velocity[:, 0], self._healthy_reward(data)
        spent = reported = self._control_cost(motion.actions)
        if self._feels_contacts:  # Gymnasium then reports this cost under the name of the other.
            reported = self._keyword("contact_cost_weight") * _sum_of_squares(self._contact_forces(data))
            spent = spent + reported
        terms = {"reward_forward": forward, "reward_ctrl": -reported, "reward_survive": healthy}
        return forward + healthy - spent, terms | {"forward_reward": forward}

    def _observed(self, data: Data) -> list[Array]:
        return [data["qvel"], self._contact_forces(data)] if self._feels_contacts else [data["qvel"]]

    def _contact_forces(self, data: Data) -> Array:
        return data["cfrc_ext"].clip(*self._keyword("contact_force_range"))

    def _is_healthy(self, data: Data) -> Array:
        is_finite = np.isfinite(data["qpos"]).all(axis=1) & np.isfinite(data["qvel"]).all(axis=1)
        low, high = self._keyword("healthy_z_range")
        height = data["qpos"][:, 2]
        return is_finite & (low <= height) & (height <= high)


class Humanoid(_CanFall):
    derived = ("xipos", "cinert", "cvel", "qfrc_actuator", "cfrc_ext")
    axes = 2

    def position(self, data: Data) -> Array:
        masses = self._env.model.body_mass
        return np.einsum("b,wbj->wj", masses, data["xipos"])[:, :2] / masses.sum()

    def score(self, data: Data, motion: Motion) -> tuple[Array, dict[str, Array]]:
        forward, healthy = self._forward_reward(motion), self._healthy_reward(data)
        control = self._control_cost(data["ctrl"])
        terms = {"reward_linvel": forward, "reward_quadctrl": -control, "reward_alive": healthy}
        return forward + healthy - control, terms | {"forward_reward": forward}

    def _observed(self, data: Data) -> list[Array]:
        return [data[name] for name in ("qvel", "cinert", "cvel", "qfrc_actuator", "cfrc_ext")]

    def _is_healthy(self, data: Data) -> Array:
        return self._within("healthy_z_range", data["qpos"][:, 2])


RULES: dict[str, type[Rules]] = {
    rules.__name__: rules for rules in (Ant, HalfCheetah, Hopper, Humanoid, Swimmer, Walker2d)
}


def motion_info(motion: Motion) -> dict[str, Array]:
    """What `info` says of a robot's position and velocity."""
    position, velocity = motion.position, motion.velocity
    info = {"x_position": position[:, 0], "x_velocity": velocity[:, 0]}
    if position.shape[1] == 2:
        distance = np.sqrt(np.vecdot(position, position))
        info |= {"y_position": position[:, 1], "y_velocity": velocity[:, 1], "distance_from_origin": distance}
    return info


def _sum_of_squares(values: Array) -> Array:
    """Of each world. NumPy adds in another order unless the rows are contiguous."""
    return np.square(values, order="C").reshape(len(values), -1).sum(axis=1)
