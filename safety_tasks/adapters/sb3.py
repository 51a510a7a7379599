"""The native batch for Stable-Baselines3, and as the tensor env of `safety_sb3`."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv

from safety_tasks._util import checks
from safety_tasks._util.arrays import Array
from safety_tasks.envs import SafetyVectorEnv
from safety_tasks.envs.info import world_info
from safety_tasks.margins.stack import VectorForm, layers
from safety_tasks.margins.wrappers import VectorAvoid
from safety_tasks.simulation.extensions.margins import TARGET

try:
    import torch
    from stable_baselines3.common.vec_env import VecEnv
except ImportError:
    raise ImportError("this adapter needs the 'sb3' extra: in a clone, pip install '.[sb3]'") from None

__all__ = ["SafetyVecEnv", "TensorEnv"]

Indices = Any


class _OverBatch(VecEnv):
    def __init__(
        self, envs: VectorEnv, observations: gym.Space, actions: gym.Space, seed: int | None
    ) -> None:
        self.envs: Any = envs
        super().__init__(envs.num_envs, observations, actions)
        if seed is not None:
            self.seed(checks.seed(seed))

    @property
    def ctrl_action_dim(self) -> int:
        return int(self.get_attr("ctrl_action_dim", 0)[0])

    def _reset_all(self) -> Any:
        layouts = [
            checks.keywords("reset option", options, ["layout"]).get("layout") for options in self._options
        ]
        observations, info = self.envs.reset(
            seed=self._seeds, options={"layout": layouts} if any(layouts) else None
        )
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = _each_world(info, self.num_envs)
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

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        """The worlds share their attributes, but for `layout` and `map`."""
        name = f"single_{attr_name}" if attr_name in ("action_space", "observation_space") else attr_name
        value = getattr(self._owner(name), name)
        return [value[index] if name in ("layout", "map") else value for index in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        self._refuse_some(indices)
        setattr(self._owner(attr_name) if self.has_attr(attr_name) else self.envs, attr_name, value)

    def env_method(
        self, method_name: str, *arguments: Any, indices: Indices = None, **keywords: Any
    ) -> list[Any]:
        """Calls the batch's method once."""
        self._refuse_some(indices)
        return [getattr(self._owner(method_name), method_name)(*arguments, **keywords)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: Indices = None) -> list[bool]:
        kind = getattr(wrapper_class, "_vector_form", wrapper_class)
        return [
            any(isinstance(layer, kind) for layer in layers(self.envs)) for _ in self._get_indices(indices)
        ]

    def _refuse_some(self, indices: Indices) -> None:
        if sorted(self._get_indices(indices)) != list(range(self.num_envs)):
            raise ValueError(
                f"the worlds are one batch, so this applies to all or none; got indices={indices}"
            )


def _resetting_in_the_same_step(envs: VectorEnv, adapter: str) -> VectorEnv:
    native = getattr(envs, "unwrapped", None)
    if not isinstance(native, SafetyVectorEnv):
        raise TypeError(f"{adapter} takes a native vector env, from gym.make_vec; got {checks.shown(envs)}")
    if native.autoreset_mode is not AutoresetMode.SAME_STEP:
        # Gymnasium's wrappers have noted the mode already.
        if others := [layer for layer in layers(envs) if not isinstance(layer, VectorForm | SafetyVectorEnv)]:
            raise ValueError(
                f"with {type(others[0]).__name__}, pass autoreset_mode='same_step' to gym.make_vec"
            )
        native.autoreset_mode = native.metadata["autoreset_mode"] = AutoresetMode.SAME_STEP
    return envs


def _each_world(info: dict[str, Any], count: int) -> list[dict[str, Any]]:
    shared = [key for key in info if not key.startswith(("_", "final_")) and not isinstance(info[key], dict)]
    infos = [
        dict(zip(shared, row, strict=True))
        for row in zip(*(info[key].tolist() for key in shared), strict=True)
    ]
    for key in info.keys() - {*shared, "final_info", "final_obs"}:
        for world in () if key.startswith("_") else np.flatnonzero(info.get(f"_{key}", np.ones(count))):
            infos[world][key] = {name: values[world] for name, values in info[key].items() if name[0] != "_"}
    return infos


class SafetyVecEnv(_OverBatch):
    """A `VecEnv` over a native vector env, plain or with margins. Each world's info has its `cost`."""

    def __init__(self, envs: VectorEnv, seed: int | None = None) -> None:
        envs = _resetting_in_the_same_step(envs, "SafetyVecEnv")
        super().__init__(envs, envs.single_observation_space, envs.single_action_space, seed)

    def reset(self) -> Any:
        return self._reset_all()

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, Array, Array, list[dict[str, Any]]]:
        observations, reward, terminated, truncated, info = self.envs.step(self._actions)
        dones = terminated | truncated
        infos = _each_world(info | {"TimeLimit.truncated": truncated & ~terminated}, self.num_envs)
        simulation = self.envs.unwrapped.simulation
        for world in np.flatnonzero(dones).tolist():
            self.reset_infos[world] = start = world_info(simulation, simulation.blank_outcome(), world)
            start.update({"l_x": start[TARGET]} if "l_x" in info else {})
            infos[world]["terminal_observation"] = info["final_obs"][world]
        return observations, reward.astype(np.float32), dones, infos


class TensorEnv(_OverBatch):
    """`Avoid` or `ReachAvoid` of a native vector env, as tensors on `device`. The physics runs on the CPU.

    Actions run from -1 to 1, and are scaled to the robot's own bounds.
    """

    is_tensor_env = True

    def __init__(self, envs: VectorEnv, device: str | torch.device = "cpu", seed: int | None = None) -> None:
        if isinstance(envs, VectorEnv) and not any(isinstance(layer, VectorAvoid) for layer in layers(envs)):
            raise ValueError("TensorEnv returns margins: wrap the vector env in Avoid or ReachAvoid first")
        envs = _resetting_in_the_same_step(envs, "TensorEnv")
        observations, actions = envs.single_observation_space, envs.single_action_space
        if not isinstance(observations, Box) or not isinstance(actions, Box):
            raise ValueError("TensorEnv needs flat observations: pass flatten=True to gym.make_vec")
        if not actions.is_bounded():
            raise ValueError(f"TensorEnv scales actions to their bounds, but those of {actions} are infinite")
        try:
            self.device = torch.empty(0, device=device).device
        except (RuntimeError, AssertionError) as error:
            raise ValueError(f"torch cannot use the device {device!r}: {error}") from None
        self._middle, self._half_range = (actions.high + actions.low) / 2, (actions.high - actions.low) / 2
        self._episodes = np.zeros(3)
        single = Box(observations.low.astype(np.float32), observations.high.astype(np.float32))
        super().__init__(envs, single, Box(-1, 1, actions.shape), seed)

    def reset(self) -> Any:
        self._reached = np.zeros(self.num_envs, bool)
        return self._tensor(self._reset_all())

    def step_tensor(self, actions: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Returns `(obs, g, dones, timeouts, l_x)`. An ended world's `obs` is its next episode's first."""
        shape = (self.num_envs, len(self._middle))
        if not isinstance(actions, torch.Tensor) or actions.shape != shape:
            raise ValueError(
                f"actions must be a tensor of shape {shape}, got {getattr(actions, 'shape', type(actions))}"
            )
        scaled = self._middle + self._half_range * actions.detach().to("cpu", torch.float64).numpy()
        observations, g, terminated, truncated, info = self.envs.step(scaled)
        dones, l_x = terminated | truncated, info.get("l_x", np.zeros(self.num_envs))
        reached = self._reached | (info["goal_met"] & (g >= 0))
        self._episodes += dones.sum(), (g < 0).sum(), (dones & reached).sum()
        self._reached = reached & ~dones
        flags = (self._tensor(values, torch.bool) for values in (dones, truncated & ~terminated))
        return self._tensor(observations), self._tensor(g), *flags, self._tensor(l_x)

    def metrics(self) -> dict[str, float]:
        """The shares of episodes, since the last call, that ended in a breach and that met a goal."""
        (ended, breached, reached), self._episodes = self._episodes.tolist(), np.zeros(3)
        return {"breach_rate": breached / ended, "goal_rate": reached / ended} if ended else {}

    def step_async(self, actions: Array) -> None:
        raise RuntimeError("a tensor env is stepped with step_tensor; for NumPy, use SafetyVecEnv")

    def step_wait(self) -> Any:
        self.step_async(np.zeros(0))

    def _tensor(self, array: Array, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device, dtype, copy=True)
