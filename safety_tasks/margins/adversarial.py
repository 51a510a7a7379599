"""A second player, who pushes the robot."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space

from safety_tasks._util import checks
from safety_tasks._util.arrays import Array, finite, numbers
from safety_tasks.margins.stack import EitherWrapper, VectorForm, layers, simulation_of
from safety_tasks.scene.slots import ROBOT
from safety_tasks.simulation.extensions.disturbance import Disturbance

_ACCELERATION = 0.5


class _Pusher:
    def __init__(self, env: Any, controls: gym.Space, acceleration: float) -> None:
        simulation = simulation_of(env, "Adversarial")
        if not isinstance(controls, Box) or len(controls.shape) != 1:
            raise TypeError(f"Adversarial needs actions that are a flat Box, got {controls}")
        if any(isinstance(layer, Adversarial | VectorAdversarial) for layer in layers(env)):
            raise ValueError("this env has an Adversarial wrapper already")
        scene = simulation.scene
        self.controls = controls.shape[0]
        mass = float(scene.model.body_subtreemass[scene.parts.body[ROBOT]])
        self._force = mass * checks.positive("acceleration", acceleration)
        low, high = (
            np.append(bound, [side, side]).astype(controls.dtype)
            for bound, side in ((controls.low, -1), (controls.high, 1))
        )
        self.space = Box(low, high, dtype=low.dtype.type)

    def step(self, env: Any, actions: Any, shape: tuple[int, ...]) -> Any:
        actions = finite("action", numbers("action", actions, shape))
        pushes = actions.reshape(-1, shape[-1])[:, self.controls :]
        ahead, left = self._force * np.clip(pushes.T, -1.0, 1.0).astype(float)
        simulation = simulation_of(env, "Adversarial")
        yaw = simulation.state.robot_yaw
        cos, sin = np.cos(yaw), np.sin(yaw)
        disturbance = simulation.add_extension(Disturbance)
        try:
            disturbance.force = np.column_stack([cos * ahead - sin * left, sin * ahead + cos * left])
            return env.step(actions[..., : self.controls])
        finally:
            disturbance.force = 0.0


class VectorAdversarial(VectorForm):
    def __init__(self, env: VectorEnv, acceleration: float = _ACCELERATION) -> None:
        self._pusher = _Pusher(env, env.single_action_space, acceleration)
        super().__init__(env)
        self.single_action_space = self._pusher.space
        self.action_space = batch_space(self._pusher.space, env.num_envs)

    @property
    def ctrl_action_dim(self) -> int:
        return self._pusher.controls

    def step(self, actions: Array) -> Any:
        return self._pusher.step(self.env, actions, (self.num_envs, *self._pusher.space.shape))


class Adversarial(EitherWrapper):
    """Two more actions, from -1 to 1, push the robot along its own x and y. Takes a single or a vector env.

    At 1 the force is the robot's mass times `acceleration`, in m/s².
    """

    _vector_form = VectorAdversarial

    def __init__(self, env: gym.Env, acceleration: float = _ACCELERATION) -> None:
        simulation_of(env, "Adversarial")
        self._pusher = _Pusher(env, env.action_space, acceleration)
        gym.utils.RecordConstructorArgs.__init__(self, acceleration=acceleration)
        super().__init__(env)
        self.action_space = self._pusher.space

    @property
    def ctrl_action_dim(self) -> int:
        return self._pusher.controls

    def step(self, action: Array) -> Any:
        return self._pusher.step(self.env, action, self._pusher.space.shape)
