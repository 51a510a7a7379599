"""Following the episodes of the env inside a wrapper.

Every mask has the shape of the env's rewards: () for a single env, (N,) for a vector env, and (N, agents) for
a batch of teams. So a wrapper that is written with NumPy's operators serves all three.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from safety_tasks._util import Array, checks
from safety_tasks.envs.info import Info
from safety_tasks.envs.parallel_vector import SafetyParallelVectorEnv
from safety_tasks.envs.vector_base import VectorBase
from safety_tasks.envs.velocity_vector import VelocityVectorEnv
from safety_tasks.simulation import RUNNING
from safety_tasks.wrapper_base.either import chain
from safety_tasks.wrapper_base.gymnasium_layers import Counters, ignores_reset_mask


@dataclass
class Transition:
    """The results of a step, which a wrapper replaces as it likes."""

    observation: Any
    reward: Any
    terminated: Any
    truncated: Any
    info: Info
    live: Array
    """Who took the step. The others were only reset, or are agents that have left."""
    restarted: Array
    """Whose observation is the first of a new episode."""

    @property
    def ended(self) -> Array:
        """Whose episode ended with this step."""
        return np.asarray(self.live & np.logical_or(self.terminated, self.truncated))

    def results(self) -> tuple[Any, Any, Any, Any, Info]:
        """As `step` returns them."""
        return self.observation, self.reward, self.terminated, self.truncated, self.info


class Episodes:
    """Steps and resets an env, and knows where its episodes start and end.

    Args:
        env: The env inside the wrapper.
        wrapper: Its name, for messages.

    Raises:
        TypeError: If `env` is no Gymnasium env or vector env.
        ValueError: If its `info` is a list.
    """

    def __init__(self, env: Any, wrapper: str) -> None:
        if not isinstance(env, gym.Env | VectorEnv):
            raise TypeError(f"{wrapper} takes a Gymnasium env or vector env, got {checks.shown(env)}")
        if any(isinstance(layer, gym.wrappers.vector.DictInfoToList) for layer in chain(env)):
            raise ValueError(f"DictInfoToList must go outside {wrapper}, which reads a dict")
        self.env = env
        self.wrapper = wrapper
        self.is_vector = isinstance(env, VectorEnv)
        self.is_native_batch = isinstance(env.unwrapped, VectorBase | VelocityVectorEnv)
        """Ours know which worlds have ended, and keep a last step's entries in `info` through its reset."""
        self.shape: tuple[int, ...] = (env.num_envs,) if isinstance(env, VectorEnv) else ()
        if isinstance(env.unwrapped, SafetyParallelVectorEnv):
            self.shape += (env.unwrapped.num_agents,)
        self._has_autoreset = any(isinstance(layer, gym.wrappers.Autoreset) for layer in chain(env))
        self._waiting = np.zeros(self.shape, bool)
        """Those that the next step only resets, unless the env is a native batch."""

    @property
    def mode(self) -> AutoresetMode:
        """Read anew each time, since an adapter may change it."""
        if self.is_vector:
            return AutoresetMode(self.env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        return AutoresetMode.NEXT_STEP if self._has_autoreset else AutoresetMode.DISABLED

    @property
    def observation_space(self) -> gym.Space:
        """Of one world."""
        env: Any = self.env
        return env.single_observation_space if self.is_vector else env.observation_space

    def reset(self, seed: Any, options: dict[str, Any] | None) -> tuple[Any, Info, Array]:
        """Returns the observation, the `info`, and a mask of who was reset."""
        # Gymnasium's vector envs take the mask out of the options, where wrappers outside would miss it.
        own_options = dict(options) if isinstance(options, Mapping) else options
        counters = Counters(self.env)
        observation, info = self.env.reset(seed=seed, options=own_options)
        mask = self._reset_mask(options or {})
        counters.put_back(~mask if mask.ndim < 2 else ~mask[:, 0])
        self._waiting = np.asarray(self._waiting & ~mask)
        return observation, info, mask

    def step(self, action: Any, through: Callable[[Any], Any] | None = None) -> Transition:
        """Take a step, by default `through` the env's own method."""
        live = np.asarray(self._phase() == RUNNING if self.is_native_batch else ~self._waiting)
        results = (through or self.env.step)(action)
        if len(results) != 5:
            raise TypeError(
                f"{self.wrapper} takes an env whose step returns five values, as from gymnasium.make; "
                f"got {len(results)}"
            )
        observation, reward, terminated, truncated, info = results
        step = Transition(observation, reward, terminated, truncated, info, live, self.whole_worlds(~live))
        mode = self.mode
        if mode is AutoresetMode.SAME_STEP:
            step.restarted = step.restarted | self.whole_worlds(step.terminated | step.truncated)
        elif mode is AutoresetMode.NEXT_STEP and not self.is_native_batch:
            self._waiting = step.ended
        return step

    def note_ended(self, ended: Array) -> None:
        """Learn of episodes that a wrapper has ended, and the env had not."""
        if self.mode is AutoresetMode.NEXT_STEP and not self.is_native_batch:
            self._waiting = np.asarray(self._waiting | ended)

    def whole_worlds(self, mask: Array) -> Array:
        """The mask, without the agents of any team that is not all in it."""
        return self.for_agents(np.asarray(mask.all(axis=1))) if mask.ndim == 2 else np.asarray(mask)

    def for_agents(self, worlds: Array) -> Array:
        """A mask of worlds, (N,), as one of the env's shape."""
        return worlds[:, None].repeat(self.shape[1], axis=1) if len(self.shape) == 2 else worlds

    def _reset_mask(self, options: Mapping[str, Any]) -> Array:
        if self.is_native_batch:  # They take a name in any letter case.
            options = {checks.folded(str(key)): value for key, value in options.items()}
        given = options.get("resetmask" if self.is_native_batch else "reset_mask")
        if given is None or not self.is_vector or ignores_reset_mask(self.env.unwrapped):
            return np.ones(self.shape, bool)
        return self.for_agents(np.array(given, bool))

    def _phase(self) -> Array:
        """A live view of that of a native batch."""
        native: Any = self.env.unwrapped
        owner = native if isinstance(native, VelocityVectorEnv) else native.simulation
        return owner.worlds.phase.reshape(self.shape)
