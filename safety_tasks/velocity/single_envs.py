"""The `envs` of a Velocity batch: Gymnasium's own env for each world, made when a program asks for it.

Whoever holds an env can change its model, its data or its methods at any time, and no batch could notice.
So a world whose env is given out is handed over to that env, which plays it from then on.
"""

import copy
import dataclasses
import numbers
from typing import Any

import gymnasium as gym
import mujoco
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ResetNeeded

from safety_tasks._util import Array, checks
from safety_tasks.simulation import UNSTARTED
from safety_tasks.velocity.env_list import EnvList
from safety_tasks.velocity.runners import STATE
from safety_tasks.velocity.worlds import Worlds

# These hand no world over, since nothing that the batch would miss can be changed through them.
_VALUES = (numbers.Number, str, tuple, type(None))
_SHARED = ("spec", "metadata", "np_random")
_SPACES = ("action_space", "observation_space")
_READING_METHODS = ("render", "state_vector", "_get_obs", "control_cost", "has_wrapper_attr", "close")


@dataclasses.dataclass
class Maker:
    """Makes the single env of a world."""

    spec: EnvSpec
    keywords: dict[str, Any]

    def __call__(self) -> gym.Env:
        return gym.make(dataclasses.replace(self.spec, kwargs={}), **self.keywords)


class SingleEnvs(EnvList):
    """Reads as the list of a `SyncVectorEnv`."""

    def __init__(self, worlds: Worlds, make: Maker) -> None:
        self._worlds = worlds
        self._make = make
        self._stand_in: gym.Env | None = None
        """One env that answers questions for each world of the batch in turn."""
        self._spaces: dict[tuple[int, str], gym.Space] = {}
        """Those that were given out, by world and name. Each has a random stream of its own."""
        self._aims: dict[int, dict[str, Array]] = {}
        """Where each world's camera looks."""

    def __len__(self) -> int:
        return len(self._worlds.phase)

    def __repr__(self) -> str:
        return f"<{len(self)} envs of {self._make.spec.id}, {len(self._worlds.single_envs)} of them made>"

    def get(self, world: int) -> gym.Env:
        return self._worlds.in_turn(self._hand_over, world)

    def put(self, envs: dict[int, gym.Env]) -> None:
        for env in envs.values():
            self.check_fits(env)
        if self._worlds.template.margins:
            for env in envs.values():
                env.set_wrapper_attr("margins", True)
        self._worlds.in_turn(self._worlds.single_envs.update, envs)

    def check_fits(self, env: Any) -> None:
        """Raise a TypeError unless an env can play a world of this batch."""
        model = getattr(getattr(env, "unwrapped", None), "model", None)
        template: Any = self._worlds.template.unwrapped
        size = mujoco.mj_stateSize(model, STATE) if isinstance(model, mujoco.MjModel) else None
        if size != mujoco.mj_stateSize(template.model, STATE):
            advice = "for others, make the vector env with vectorization_mode='sync'"
            raise TypeError(f"envs takes MuJoCo envs of the same robot, got {checks.shown(env)}; {advice}")

    def for_reading(self, world: int) -> gym.Env:
        """An env that is where the world is, until the next call. Writes to it may be lost."""
        if world in self._worlds.single_envs:
            return self._worlds.single_envs[world]
        env = self._spare()
        env.set_wrapper_attr("margins", self._worlds.template.margins)
        self._bring_to(env, world)
        return env

    def attribute(self, world: int, name: str) -> Any:
        """An attribute of a world's env, from the outermost wrapper inwards."""
        if world in self._worlds.single_envs:
            return self[world].get_wrapper_attr(name)
        value = self.for_reading(world).get_wrapper_attr(name)
        if name in _SPACES:
            return self._spaces.setdefault((world, name), copy.deepcopy(value))
        if name in _SHARED or isinstance(value, _VALUES) or getattr(value, "shape", None) == ():
            return value
        return self[world].get_wrapper_attr(name)

    def call(self, world: int, name: str, /, *arguments: Any, **keywords: Any) -> Any:
        """Call a method of a world's env. An attribute that cannot be called is just read."""
        if name in _READING_METHODS:
            found = self.for_reading(world).get_wrapper_attr(name)
        else:
            found = self.attribute(world, name)
        return found(*arguments, **keywords) if callable(found) else found

    def set_attribute(self, world: int, name: str, value: Any) -> None:
        """Set an attribute of a world's env."""
        env = self._worlds.single_envs.get(world) or self._spare()
        if not env.has_wrapper_attr(name) and hasattr(env.unwrapped, f"_{name}"):
            raise AttributeError(f"setting {name!r} would have no effect: Gymnasium's env reads '_{name}'")
        self[world].set_wrapper_attr(name, value)

    def frame(self, world: int, depth: bool) -> Array:
        """A picture of a world, whatever the render mode."""
        mode = "depth_array" if checks.flag("depth", depth) else "rgb_array"
        self._worlds.gather()
        if self._worlds.phase[world] == UNSTARTED:
            raise ResetNeeded("call reset() before rendering")
        env: Any = self.for_reading(world).unwrapped
        return env.mujoco_renderer.render(mode)

    def close(self) -> None:
        """Close those that have been made."""
        for env in (self._stand_in, *self._worlds.single_envs.values()):
            if env is not None:
                env.close()

    def _spare(self) -> gym.Env:
        if self._stand_in is None:
            self._stand_in = self._make()
        return self._stand_in

    def _bring_to(self, env: Any, world: int) -> None:
        self._worlds.copy_to(env, world)
        env.unwrapped.mujoco_renderer.use_aims(self._aims.setdefault(world, {}))

    def _hand_over(self, world: int) -> gym.Env:
        worlds = self._worlds
        if world not in worlds.single_envs:
            env = self._make()
            self._bring_to(env, world)
            for name in _SPACES:
                if (world, name) in self._spaces:
                    setattr(env.unwrapped, name, self._spaces[world, name])
            worlds.single_envs[world] = env
        return worlds.single_envs[world]
