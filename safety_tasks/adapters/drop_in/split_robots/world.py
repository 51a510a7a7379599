"""The one world of a Velocity batch in which a split robot moves."""

from types import SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np

from safety_tasks._util import Array, finite, numbers
from safety_tasks.adapters.velocity import SixValueVelocity
from safety_tasks.adapters.wrappers import SafetyGymnasium2Gymnasium
from safety_tasks.envs.velocity_vector import VelocityVectorEnv
from safety_tasks.simulation import RUNNING, UNSTARTED
from safety_tasks.velocity.patches import is_patched

_ONLY_WORLD = np.ones(1, bool)
_KEYWORDS_OF_THE_BATCH = ("robot", "version", "num_envs", "autoreset_mode", "num_threads", "dtype", "margins")
_OBSERVED_FIELDS = ("qpos", "qvel", "cinert", "cvel", "qfrc_actuator", "cfrc_ext")


class WholeRobot(SafetyGymnasium2Gymnasium):
    """Gymnasium's own five-value env, without the cost of the task for one agent."""

    def step(self, action: Any) -> Any:
        *results, info = super().step(action)
        del info["cost"]
        return *results, info


class RobotWorld:
    """Steps in the batch, until a program takes its `single_env`, which plays it from then on.

    Args:
        robot: Such as `"Ant"`.
        keywords: `max_episode_steps`, and those of Gymnasium's v4 env.
    """

    def __init__(self, robot: str, keywords: dict[str, Any]) -> None:
        for name in _KEYWORDS_OF_THE_BATCH:
            if name in keywords:
                raise TypeError(f"make_ma() got an unexpected keyword argument {name!r}")
        keywords = {"max_episode_steps": None, "disable_env_checker": True} | keywords
        self.batch = VelocityVectorEnv(robot, 1, autoreset_mode="disabled", num_threads=1, **keywords)
        self._robot_class = type(self.batch.worlds.template.unwrapped)
        self._single_env: gym.Env | None = None

    @property
    def example_data(self) -> Any:
        """An `MjData` of the robot, which is never stepped."""
        template: Any = self.batch.worlds.template.unwrapped
        return template.data

    @property
    def single_env(self) -> gym.Env:
        """Gymnasium's env. Its model and data are the simulation itself."""
        if self._single_env is None:
            self._single_env = WholeRobot(SixValueVelocity(self.batch.envs[0]))
        return self._single_env

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_single_env": None}  # The batch pickles a copy of the env inside it.

    def step(self, action: Array) -> tuple[Any, bool, bool, dict[str, Any]]:
        """Returns the reward, `terminated`, `truncated` and the `info`."""
        worlds = self.batch.worlds
        actions = finite("actions", action)[None]
        if worlds.phase[0] != UNSTARTED:
            worlds.phase[0] = RUNNING  # Gymnasium's env may be stepped past the end of an episode.
        if worlds.phase[0] == RUNNING and not worlds.single_envs and not is_patched(self._robot_class):
            reward, terminated, truncated, info = worlds.transaction(self._step_without_masks, actions)
        else:
            _, reward, terminated, truncated, info = self.batch.step(actions)
        entries = {key: values[0] for key, values in info.items() if key[0] != "_" and key != "cost"}
        return reward[0], terminated.item(), truncated.item(), entries

    def _step_without_masks(self, actions: Array) -> tuple[Array, Array, Array, dict[str, Any]]:
        """For one world, the masks and the autoreset of a vector env take longer than the physics."""
        worlds = self.batch.worlds
        worlds.steps += 1
        reward, terminated, info = worlds.step(_ONLY_WORLD, actions)
        return reward, terminated, worlds.steps >= self.batch._episode_steps, info

    def state(self) -> Array:
        """The whole robot's observation, now."""
        worlds = self.batch.worlds
        if worlds.single_envs:
            return self.batch.call("_get_obs")[0]
        return worlds.in_turn(worlds.observe)[0]

    def data(self) -> Any:
        """The single env's `MjData`; or, while there is none, the arrays that the batch keeps."""
        worlds = self.batch.worlds
        if worlds.single_envs:
            env: Any = worlds.single_envs[0].unwrapped
            return env.data
        return SimpleNamespace(**worlds.physics.data)

    def fields_in(self, state: Array) -> dict[str, Array]:
        """The arrays of `MjData` that a state holds, with zeros for the position that it leaves out."""
        kept = self.batch.worlds.physics.data
        sizes = {name: kept[name].size for name in _OBSERVED_FIELDS if name in kept}
        state = numbers("global_state", state, self.batch.single_observation_space.shape or ())
        whole = np.concatenate([np.zeros(sum(sizes.values()) - len(state)), state])
        return dict(zip(sizes, np.split(whole, np.cumsum(list(sizes.values()))), strict=False))
