"""The native batch for Stable-Baselines3, and as the tensor env of `safety_sb3`."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv

from safety_tasks._util import Array, checks
from safety_tasks.adapters.report import Info
from safety_tasks.envs import SafetyVectorEnv
from safety_tasks.envs.info import world_info
from safety_tasks.envs.velocity_vector import VelocityVectorEnv
from safety_tasks.envs.wrapping import undo_with_env, whole_with_env
from safety_tasks.margins.wrappers import VectorAvoid
from safety_tasks.simulation.extensions.margins import TARGET
from safety_tasks.wrapper_base.either import VectorForm, layers

try:
    import torch

    from safety_tasks.adapters.normalizer import ObservationNormalizer
    from safety_tasks.adapters.sb3_base import OverBatch, info_per_world
except ImportError:
    raise ImportError("this adapter needs the 'sb3' extra: in a clone, pip install '.[sb3]'") from None

__all__ = ["ObservationNormalizer", "SafetyVecEnv", "TensorEnv"]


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


def _info_of_reset(envs: VectorEnv, world: int) -> Info:
    """That of a world which has just been reset."""
    native: Any = envs.unwrapped
    if isinstance(native, VelocityVectorEnv):
        info = native.worlds.info_of_reset(world)
    else:
        info = world_info(native.simulation, native.simulation.blank_outcome(), world)
    for layer in reversed(list(layers(envs))):
        if isinstance(layer, VectorAvoid):
            info |= {key: margins[0] for key, margins in layer.present_margins(np.array([world])).items()}
    return info


class SafetyVecEnv(OverBatch):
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
        infos = info_per_world(info | {"TimeLimit.truncated": truncated & ~terminated}, self.num_envs)
        self.reset_infos = list(self.reset_infos)
        for world in np.flatnonzero(dones).tolist():
            self.reset_infos[world] = start = _info_of_reset(self.envs, world)
            if "l_x" in info and TARGET in start:
                start["l_x"] = start[TARGET]
            infos[world]["terminal_observation"] = info["final_obs"][world]
        return observations, reward.astype(np.float32), dones, infos


class _Default(str):
    """Equal to a text that a caller may pass, but told from it by its identity."""


_NO_DEVICE_GIVEN = _Default("cpu")  # The released default, which holds unless the physics runs on a GPU.


class TensorEnv(OverBatch):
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
        device: str | torch.device | None = _NO_DEVICE_GIVEN,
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
        if device is None or device is _NO_DEVICE_GIVEN:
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
        at_goal = info["l_x"] >= 0 if "l_x" in info else info.get("goal_met", False)
        reached = self._reached | (at_goal & (g >= 0))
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
