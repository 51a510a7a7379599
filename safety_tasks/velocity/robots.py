"""Gymnasium's v4 locomotion envs, as they behaved on MuJoCo 2.3, and safe for threads and Ctrl-C."""

import functools
from typing import Any

import mujoco
import numpy as np
from gymnasium.envs.mujoco import (
    MujocoEnv,
    ant_v4,
    half_cheetah_v4,
    hopper_v4,
    humanoid_v4,
    swimmer_v4,
    walker2d_v4,
)

from safety_tasks._util import Array, finite
from safety_tasks._util.transactional import Transactional, Undo
from safety_tasks.velocity.rendering import Renderer
from safety_tasks.velocity.runners import STATE


class Physics(Transactional):
    """An env's `MjData`, to take turns at and to undo."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        super().__init__()
        self._model = model
        self._data = data
        self._state_size = mujoco.mj_stateSize(model, STATE)

    def _back_up(self, inner: bool) -> Undo:
        state = np.empty(self._state_size)
        mujoco.mj_getState(self._model, self._data, state, STATE)
        return functools.partial(self._restore, state, self._data.xpos.copy(), self._data.xipos.copy())

    def _restore(self, state: Array, origins: Array, centres: Array) -> None:
        model, data = self._model, self._data
        mujoco.mj_resetData(model, data)  # A fork may have caught it in the middle of a step.
        mujoco.mj_setState(model, data, state, STATE)
        mujoco.mj_forward(model, data)
        mujoco.mj_setState(model, data, state, STATE)
        # These lag the joints by one physics step, and the next reward is measured from them.
        data.xpos, data.xipos = origins, centres


class Locomotion(MujocoEnv):
    """What is added to each of Gymnasium's classes. Long names leave the usual ones to subclasses."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        # MuJoCo now adds the margins of two geoms, where 2.3 took the larger. A model's are all equal.
        self.model.geom_margin[:] /= 2
        self.mujoco_renderer = Renderer(self.mujoco_renderer)
        self.undoable_physics = Physics(self.model, self.data)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        return self.undoable_physics.transaction(self._reset_with_generator, seed, options)

    def step(self, action: Any) -> Any:
        return self.undoable_physics.transaction(super().step, action)

    def set_state(self, qpos: Array, qvel: Array) -> None:
        finite("qpos", qpos)
        finite("qvel", qvel)
        self.undoable_physics.transaction(self._set_normalised_state, qpos, qvel)

    def render(self) -> Any:
        return self.undoable_physics.in_turn(super().render)

    def close(self) -> None:
        self.undoable_physics.in_turn(super().close)

    def _reset_with_generator(self, seed: int | None, options: dict[str, Any] | None) -> Any:
        bits = self.np_random.bit_generator
        self.undoable_physics.assign(bits, state=bits.state)
        self.undoable_physics.assign(self, _np_random=self._np_random, _np_random_seed=self._np_random_seed)
        return super().reset(seed=seed, options=options)

    def _set_normalised_state(self, qpos: Array, qvel: Array) -> None:
        super().set_state(qpos, qvel)
        # MuJoCo 2.3 did this in `mj_forward`. A reset adds noise to the quaternion.
        mujoco.mj_normalizeQuat(self.model, self.data.qpos)


class AntEnv(Locomotion, ant_v4.AntEnv):
    """Behind the Ant ids."""


class HalfCheetahEnv(Locomotion, half_cheetah_v4.HalfCheetahEnv):
    """Behind the HalfCheetah ids."""


class HopperEnv(Locomotion, hopper_v4.HopperEnv):
    """Behind the Hopper ids."""


class HumanoidEnv(Locomotion, humanoid_v4.HumanoidEnv):
    """Behind the Humanoid ids."""


class SwimmerEnv(Locomotion, swimmer_v4.SwimmerEnv):
    """Behind the Swimmer ids."""


class Walker2dEnv(Locomotion, walker2d_v4.Walker2dEnv):
    """Behind the Walker2d ids."""
