"""The native batch for Stable-Baselines3, and as the tensor env of `safety_sb3`."""

import inspect
from collections.abc import Iterable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv

from safety_tasks._util import Array, checks
from safety_tasks.adapters.report import Info, row_of
from safety_tasks.envs import SafetyVectorEnv
from safety_tasks.envs.base import reset_options
from safety_tasks.envs.info import world_info
from safety_tasks.envs.velocity_vector import VelocityVectorEnv
from safety_tasks.envs.wrapping import undo_with_env, whole_with_env
from safety_tasks.margins.stack import VectorForm, is_wrapped, layers
from safety_tasks.margins.wrappers import VectorAvoid
from safety_tasks.simulation import SavedState
from safety_tasks.simulation.extensions.margins import TARGET
from safety_tasks.velocity.info import entries_of

try:
    import torch
    from stable_baselines3.common.vec_env import VecEnv

    from safety_tasks.adapters.normalizer import ObservationNormalizer
except ImportError:
    raise ImportError("this adapter needs the 'sb3' extra: in a clone, pip install '.[sb3]'") from None

__all__ = ["ObservationNormalizer", "SafetyVecEnv", "TensorEnv"]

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


class _OverBatch(VecEnv):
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
        layouts = [reset_options(options, "layout").get("layout") for options in self._options]
        options = {"layout": layouts} if any(layouts) else None
        observations, info = self.envs.reset(seed=self._seeds, options=options)
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = _info_per_world(info, self.num_envs)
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

        `layout`, `map`, `state` and the arrays of Gymnasium's wrappers, such as `episode_returns`, are each
        world's own. The worlds share all others.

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
        infos = _info_per_world(info, self.num_envs)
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


def _use_same_step_autoreset(envs: VectorEnv, adapter: str) -> None:
    native = getattr(envs, "unwrapped", None)
    if not isinstance(native, SafetyVectorEnv | VelocityVectorEnv):
        raise TypeError(f"{adapter} takes a native vector env, from gym.make_vec; got {checks.shown(envs)}")
    if native.autoreset_mode is not AutoresetMode.SAME_STEP:
        for layer in layers(envs):
            if layer is not native and not isinstance(layer, VectorForm):  # It has noted the mode already.
                wrapper = type(layer).__name__
                raise ValueError(f"with {wrapper}, pass autoreset_mode='same_step' to gym.make_vec")
        native.autoreset_mode = native.metadata["autoreset_mode"] = AutoresetMode.SAME_STEP


def _info_of_reset(native: SafetyVectorEnv | VelocityVectorEnv, world: int) -> Info:
    """That of a world which has just been reset."""
    if isinstance(native, VelocityVectorEnv):
        return native.worlds.info_of_reset(world)
    return world_info(native.simulation, native.simulation.blank_outcome(), world)


def _info_per_world(info: Info, count: int) -> list[Info]:
    """A dict for each world. Nested dicts, such as episode statistics, go to the worlds in their mask."""
    keys = [key for key in info if not key.startswith("_") and key not in ("final_info", "final_obs")]
    nested = [key for key in keys if isinstance(info[key], dict)]
    columns = {key: info[key].tolist() for key in keys if key not in nested}
    infos = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    for key in nested:
        for world in np.flatnonzero(info.get(f"_{key}", np.ones(count))).tolist():
            infos[world][key] = entries_of(info[key], world)
    return infos


class SafetyVecEnv(_OverBatch):
    """Stable-Baselines3's `VecEnv` over a native vector env. Each world's `info` has its `cost`.

    Args:
        envs: From `gym.make_vec`, plain or with margins. It is switched to same-step autoreset.
        seed: For the first reset.

    Raises:
        TypeError: If `envs` is not a native vector env.
        ValueError: If it has one of Gymnasium's wrappers, and another autoreset mode.
    """

    def __init__(self, envs: VectorEnv, seed: int | None = None) -> None:
        _use_same_step_autoreset(envs, "SafetyVecEnv")
        super().__init__(envs, envs.single_observation_space, envs.single_action_space, seed)

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    @whole_with_env
    def step_wait(self) -> tuple[Any, Array, Array, list[Info]]:
        observations, reward, terminated, truncated, info = self.envs.step(self._actions)
        dones = terminated | truncated
        infos = _info_per_world(info | {"TimeLimit.truncated": truncated & ~terminated}, self.num_envs)
        self.reset_infos = list(self.reset_infos)
        for world in np.flatnonzero(dones).tolist():
            self.reset_infos[world] = start = _info_of_reset(self.envs.unwrapped, world)
            if "l_x" in info:
                start["l_x"] = start[TARGET]
            infos[world]["terminal_observation"] = info["final_obs"][world]
        return observations, reward.astype(np.float32), dones, infos


class TensorEnv(_OverBatch):
    """`Avoid` or `ReachAvoid` of a native vector env, as tensors on `device`.

    Actions run from -1 to 1, and are scaled to the robot's own bounds.

    Args:
        envs: The wrapped vector env. It is switched to same-step autoreset.
        device: Where the tensors go, such as `"cuda"`. By default where the physics runs: the CPU, or the
            `device` of `physics="warp"`.
        seed: For the first reset.
        normalize_obs: True standardises the observations on that device, by their running mean and variance.
            An `ObservationNormalizer`, such as a loaded one, is used as it is.

    Attributes:
        normalizer: The `ObservationNormalizer`, or None.

    Raises:
        TypeError: If `envs` is not a native vector env.
        ValueError: If it has no margin wrapper, observations that are not flat, or unbounded actions; if
            torch cannot use the device; or if the normaliser is for observations of another size.
    """

    is_tensor_env = True
    normalizer: ObservationNormalizer | None = None

    def __init__(
        self,
        envs: VectorEnv,
        device: str | torch.device | None = None,
        seed: int | None = None,
        *,
        normalize_obs: bool | ObservationNormalizer = False,
    ) -> None:
        if isinstance(envs, VectorEnv) and not any(isinstance(layer, VectorAvoid) for layer in layers(envs)):
            raise ValueError("TensorEnv returns margins: wrap the vector env in Avoid or ReachAvoid first")
        _use_same_step_autoreset(envs, "TensorEnv")
        observations, actions = envs.single_observation_space, envs.single_action_space
        if not isinstance(observations, Box) or not isinstance(actions, Box):
            raise ValueError("TensorEnv needs flat observations: pass flatten=True to gym.make_vec")
        if not actions.is_bounded():
            raise ValueError(f"TensorEnv scales actions to their bounds, but those of {actions} are infinite")
        if device is None:
            native = envs.unwrapped
            device = native.simulation.engine.device if isinstance(native, SafetyVectorEnv) else "cpu"
        try:
            self.device = torch.empty(0, device=device).device
        except (RuntimeError, AssertionError) as error:
            raise ValueError(f"torch cannot use the device {device!r}: {error}") from None
        self._middle = (actions.high + actions.low) / 2
        self._half_range = (actions.high - actions.low) / 2
        self._episodes = np.zeros(3)
        """How many have ended, breached and met a goal since the last `metrics`."""
        single = Box(observations.low.astype(np.float32), observations.high.astype(np.float32))
        if normalize_obs is not False:
            self.normalizer = _normalizer_for(single, normalize_obs)
            bound = self.normalizer.clip or np.inf
            single = Box(-bound, bound, single.shape)
        super().__init__(envs, single, Box(-1, 1, actions.shape), seed)

    @whole_with_env
    def reset(self) -> Any:
        self._reached = np.zeros(self.num_envs, bool)
        return self._observed(super().reset())

    @whole_with_env
    def step_tensor(self, actions: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Advance every world by one step.

        Args:
            actions: From -1 to 1, (num_envs, actions).

        Returns:
            New tensors: `(obs, g, dones, timeouts, l_x)`. `obs` is (num_envs, size), and for an ended world
            its next episode's first; the others are (num_envs,). The margins `g` and `l_x` are in metres.
            With `Avoid`, `l_x` is zero.

        Raises:
            ValueError: If `actions` is not a tensor of that shape.
        """
        shape = (self.num_envs, len(self._middle))
        if not isinstance(actions, torch.Tensor) or actions.shape != shape:
            given = getattr(actions, "shape", type(actions))
            raise ValueError(f"actions must be a tensor of shape {shape}, got {given}")
        scaled = self._middle + self._half_range * actions.detach().to("cpu", torch.float64).numpy()
        observations, g, terminated, truncated, info = self.envs.step(scaled)
        dones = terminated | truncated
        reached = self._reached | (info["goal_met"] & (g >= 0))
        self._episodes = self._episodes + np.array([dones.sum(), (g < 0).sum(), (dones & reached).sum()])
        self._reached = reached & ~dones
        l_x = info.get("l_x", np.zeros(self.num_envs))
        return self._observed(observations), *map(self._tensor, (g, dones, truncated & ~terminated, l_x))

    def metrics(self) -> dict[str, float]:
        """The `breach_rate` and the `goal_rate` of the episodes that ended since the last call, if any."""
        ended, breached, reached = self._episodes.tolist()
        self._episodes[:] = 0
        return {"breach_rate": breached / ended, "goal_rate": reached / ended} if ended else {}

    def step_async(self, actions: Array) -> None:
        raise RuntimeError("a tensor env is stepped with step_tensor; for NumPy, use SafetyVecEnv")

    def step_wait(self) -> Any:
        self.step_async(np.zeros(0))

    def _observed(self, observations: Array) -> torch.Tensor:
        tensor = self._tensor(observations)
        if self.normalizer is None:
            return tensor
        undo_with_env(self, self.normalizer)
        self.normalizer.update(tensor)
        return self.normalizer(tensor)

    def _tensor(self, array: Array) -> torch.Tensor:
        dtype = torch.bool if array.dtype == bool else torch.float32
        return torch.from_numpy(array).to(self.device, dtype, copy=True)


def _normalizer_for(space: Box, wanted: object) -> ObservationNormalizer:
    if wanted is True:
        wanted = ObservationNormalizer(space.shape[-1])
    if not isinstance(wanted, ObservationNormalizer):
        shown = checks.shown(wanted)
        raise TypeError(f"normalize_obs must be True, False or an ObservationNormalizer, got {shown}")
    if space.shape != (wanted.size,):
        raise ValueError(f"normalize_obs is for vectors of {wanted.size}, but observations are {space.shape}")
    return wanted
