"""What both adapters for Stable-Baselines3 share: a `VecEnv` whose worlds are one batch."""

import inspect
from collections.abc import Iterable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv
from stable_baselines3.common.vec_env import VecEnv

from safety_tasks._util import Array, checks
from safety_tasks.adapters.report import Info, row_of
from safety_tasks.envs import SafetyVectorEnv
from safety_tasks.envs.base import reset_options
from safety_tasks.envs.velocity_vector import VelocityVectorEnv
from safety_tasks.envs.wrapping import whole_with_env
from safety_tasks.simulation import SavedState
from safety_tasks.velocity.info import entries_of
from safety_tasks.wrapper_base.either import is_wrapped, layers

Indices = int | Iterable[int] | None

# Every vector env has these names too, but for the batch as a whole.
_OF_EACH_ENV = (
    "np_random",
    "np_random_seed",
    "_np_random",
    "_np_random_seed",
    "spec",
    "metadata",
    "unwrapped",
)


class OverBatch(VecEnv):
    """A `VecEnv` whose worlds are one native batch, `envs`, instead of separate envs."""

    def __init__(
        self, envs: VectorEnv, observations: gym.Space, actions: gym.Space, seed: int | None
    ) -> None:
        self.envs: Any = envs
        super().__init__(envs.num_envs, observations, actions)
        if seed is not None:
            self.seed(checks.seed(seed))

    @property
    def native(self) -> SafetyVectorEnv:
        """The batch, without its wrappers."""
        return self.envs.unwrapped

    @property
    def ctrl_action_dim(self) -> int:
        """How many of the actions are the control's. An AttributeError, unless `Adversarial` is inside."""
        return int(self.get_attr("ctrl_action_dim", 0)[0])

    @whole_with_env
    def reset(self) -> Any:
        observations, info = self.envs.reset(seed=self._seeds, options=_options_of_batch(self._options))
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = info_per_world(info, self.num_envs)
        return observations

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> Sequence[Array | None]:
        return self.envs.render() or [None] * self.num_envs

    def _owner(self, name: str) -> Any:
        for layer in layers(self.envs):
            if hasattr(layer, name):
                return layer
        raise AttributeError(f"the batch has no attribute {name!r}")

    @property
    def _single_envs(self) -> Any:
        """The `envs` of a Velocity batch; else None."""
        native = self.envs.unwrapped
        return native.envs if isinstance(native, VelocityVectorEnv) else None

    def _single_envs_with(self, name: str) -> Any:
        """The same, unless the name is the batch's own or a wrapper's."""
        if name in _OF_EACH_ENV or (name == "step" and self.envs is self.envs.unwrapped):
            return self._single_envs
        return None if any(hasattr(layer, name) for layer in layers(self.envs)) else self._single_envs

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        """An attribute for each world.

        `layout`, `map`, `state`, `parameters` and the arrays of Gymnasium's wrappers, such as
        `episode_returns`, are each world's own. The worlds share all others.

        Args:
            attr_name: It is looked up from the outermost wrapper inwards.
            indices: The worlds; by default all.

        Raises:
            AttributeError: If the batch has no such attribute.
            IndexError: If there is no such world.
        """
        worlds = self._worlds(indices)
        name = _name_in_batch(attr_name)
        if singles := self._single_envs_with(name):
            return [singles.attribute(world, name) for world in worlds]
        owner = self._owner(name)
        value = getattr(owner, name)
        if name == "state" and isinstance(owner, SafetyVectorEnv):
            return [owner.simulation.state_of(owner.simulation.worlds.part(world)) for world in worlds]
        if name == "parameters" and isinstance(owner, SafetyVectorEnv):
            return [owner.simulation.parameters.in_force(world) for world in worlds]
        if name in ("layout", "map") or self._has_row_per_world(owner, value):
            return [value[world] for world in worlds]
        return [value] * len(worlds)

    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        """Set an attribute that the worlds share, or their entries in an array of a Gymnasium wrapper.

        Args:
            attr_name: It is looked up from the outermost wrapper inwards.
            value: For each of the worlds.
            indices: The worlds; by default all.

        Raises:
            ValueError: If the attribute is shared, and `indices` leaves a world out.
        """
        name = _name_in_batch(attr_name)
        if singles := self._single_envs_with(name):
            for world in self._worlds(indices):
                singles.set_attribute(world, name, value)
            return
        owner = self._owner(name) if self.has_attr(name) else self.envs
        if self._has_row_per_world(owner, getattr(owner, name, None)):
            getattr(owner, name)[self._worlds(indices)] = value
        else:
            self._require_all(name, indices)
            setattr(owner, name, value)

    def env_method(self, method_name: str, *arguments: Any, indices: Indices = None, **keywords: Any) -> Any:
        """Call a method for each world, and return a list of the results.

        `reset`, `render`, `get_state`, `set_state` and any method with a `world` parameter, such as `to_xml`,
        act on each world as on a single env. `get_wrapper_attr` is `get_attr`. Any other is called once,
        for the whole batch.

        Args:
            method_name: It is looked up from the outermost wrapper inwards.
            *arguments: For the method.
            indices: The worlds; by default all.
            **keywords: For the method.

        Raises:
            ValueError: If the method is the whole batch's, and `indices` leaves a world out.
            IndexError: If there is no such world.
        """
        worlds = self._worlds(indices)
        if method_name == "get_wrapper_attr":
            return self.get_attr(keywords["name"] if "name" in keywords else arguments[0], worlds)
        sets_joints = method_name == "set_state" and not _has_saved_state(arguments, keywords)
        if singles := self._single_envs if sets_joints else self._single_envs_with(method_name):
            return [singles.call(world, method_name, *arguments, **keywords) for world in worlds]
        method = getattr(self._owner(method_name), method_name)
        if method_name == "render":
            frames = self.get_images()
            return [frames[world] for world in worlds]
        if method_name == "get_state":
            state = method(*arguments, **keywords)
            return [state[world] for world in worlds]
        if method_name == "reset" and worlds:
            return self._reset_worlds(worlds, *arguments, **keywords)
        if method_name == "set_state" and worlds and len(arguments) + len(keywords) == 1:
            observations = method(*arguments, **keywords, mask=self._mask(worlds))
            return [row_of(observations, world) for world in worlds]
        if _lacks_world(method, arguments, keywords):
            return [method(*arguments, **keywords, world=world) for world in worlds]
        self._require_all(method_name, worlds)
        return [method(*arguments, **keywords)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: Indices = None) -> list[bool]:
        wrapped = is_wrapped(self.envs, wrapper_class)
        worlds = self._worlds(indices)
        if not wrapped and (singles := self._single_envs):
            return [is_wrapped(singles.for_reading(world), wrapper_class) for world in worlds]
        return [wrapped] * len(worlds)

    def _reset_worlds(self, worlds: list[int], *, seed: Any = None, options: Any = None) -> list[Any]:
        seeds = seed if checks.is_list(seed) else [seed] * self.num_envs
        options = {"reset_mask": self._mask(worlds)} | dict(options or {})
        observations, info = self.envs.reset(seed=seeds, options=options)
        infos = info_per_world(info, self.num_envs)
        return [(row_of(observations, world), infos[world]) for world in worlds]

    def _worlds(self, indices: Indices) -> list[int]:
        """As in a list, -1 is the last."""
        given = [int(indices)] if isinstance(indices, np.integer) else list(self._get_indices(indices))
        if not all(-self.num_envs <= index < self.num_envs for index in given):
            raise IndexError(f"there are {self.num_envs} worlds, got indices={checks.shown(given)}")
        return [int(index) % self.num_envs for index in given]

    def _mask(self, worlds: list[int]) -> Array:
        return np.isin(np.arange(self.num_envs), worlds)

    def _has_row_per_world(self, owner: object, value: object) -> bool:
        is_gymnasiums = type(owner).__module__.startswith("gymnasium.")
        return is_gymnasiums and isinstance(value, np.ndarray) and value.shape == (self.num_envs,)

    def _require_all(self, name: str, indices: Indices) -> None:
        if sorted(self._worlds(indices)) != list(range(self.num_envs)):
            raise ValueError(f"the worlds are one batch, so {name} applies to all or none; got {indices=}")


def _options_of_batch(of_worlds: Sequence[Any]) -> dict[str, Any] | None:
    """The options of one reset for all worlds, from those of each."""
    checked = [reset_options(options, "layout", "parameters") for options in of_worlds]
    layouts = [options.get("layout") for options in checked]
    joined: dict[str, Any] = {"layout": layouts} if any(layouts) else {}
    parameters = [checks.mapping("parameters", options.get("parameters") or {}) for options in checked]
    if any(own.keys() != parameters[0].keys() for own in parameters):
        raise ValueError(f"the options of all worlds must name the same parameters, got {parameters}")
    for name, first in parameters[0].items():
        values = [own[name] for own in parameters]
        joined.setdefault("parameters", {})[name] = first if values == [first] * len(values) else values
    return joined or None


def _name_in_batch(name: str) -> str:
    return f"single_{name}" if name in ("action_space", "observation_space") else name


def _has_saved_state(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
    """Whether a call of `set_state` is for the batch's method, and not for Gymnasium's `(qpos, qvel)`."""
    return any(isinstance(each, SavedState) for each in (*arguments, *keywords.values()))


def _lacks_world(method: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
    """Whether the method has a `world` parameter that these arguments leave open."""
    signature = inspect.signature(method)
    given = signature.bind_partial(*arguments, **keywords).arguments
    return "world" in signature.parameters and "world" not in given


def info_per_world(info: Info, count: int) -> list[Info]:
    """A dict for each world. Nested dicts, such as episode statistics, go to the worlds in their mask."""
    keys = [key for key in info if not key.startswith("_") and key not in ("final_info", "final_obs")]
    nested = [key for key in keys if isinstance(info[key], dict)]
    columns = {key: info[key].tolist() for key in keys if key not in nested}
    infos = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    for key in nested:
        for world in np.flatnonzero(info.get(f"_{key}", np.ones(count))).tolist():
            infos[world][key] = entries_of(info[key], world)
    return infos
