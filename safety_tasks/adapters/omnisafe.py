"""The native batch for OmniSafe. Import this module before `omnisafe`, which then knows every task's id."""

import importlib.util
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from safety_tasks._util import Array, checks
from safety_tasks.adapters import install_as_safety_gymnasium
from safety_tasks.adapters.report import Info
from safety_tasks.catalogue.ids import task_ids
from safety_tasks.envs import SafetyVectorEnv
from safety_tasks.envs.wrapping import whole_with_env

__all__ = ["SafetyCMDP"]

_HOW_TO_INSTALL = """this adapter needs OmniSafe, whose own pins cannot be met beside MuJoCo 4. Install it so:
pip install torch gdown matplotlib moviepy pandas rich seaborn tensorboard typer wandb
pip install --no-deps omnisafe==0.5.0"""

if importlib.util.find_spec("omnisafe") is None:
    raise ImportError(_HOW_TO_INSTALL)
if "safety_gymnasium" not in sys.modules:  # OmniSafe imports it, whichever id is used.
    install_as_safety_gymnasium()
try:
    import torch
    from omnisafe.envs.core import CMDP, env_register
except ModuleNotFoundError as error:
    raise ImportError(f"{error.name} is missing: {_HOW_TO_INSTALL}") from error


class _TaskIds:
    """OmniSafe keeps the ids that a class has at registration. This view also has later tasks."""

    def __iter__(self) -> Iterator[str]:
        return iter(task_ids())


@env_register
class SafetyCMDP(CMDP):
    """A task as OmniSafe's `CMDP`.

    A world that ends is reset in the same step. With one world, nothing has a batch axis.

    Args:
        env_id: Any of `task_ids()`.
        num_envs: The number of worlds.
        device: Where the tensors go. The physics runs on the CPU; with `physics="warp"`, on the first GPU.
        **keywords: Those of `gym.make`. `render_mode` may also be `"rgb_array_list"`.

    Raises:
        ValueError: If the id is unknown, or the observations are not flat.
    """

    _support_envs = _TaskIds()
    # OmniSafe's wrappers take one world only, and its time limit would hide a maze's own.
    need_auto_reset_wrapper = need_time_limit_wrapper = False

    def __init__(
        self, env_id: str, num_envs: int = 1, device: str | torch.device = "cpu", **keywords: Any
    ) -> None:
        super().__init__(checks.choice("env_id", env_id, task_ids()))
        self._device = torch.device(device)
        self._collects_frames = keywords.get("render_mode") == "rgb_array_list"
        if self._collects_frames:
            keywords["render_mode"] = "rgb_array"
        self._frames: list[Array] = []
        keywords = {"dtype": "float32", "flatten": True} | keywords
        self.native = SafetyVectorEnv(env_id, num_envs, autoreset_mode="same_step", **keywords)
        if not isinstance(self.native.single_observation_space, Box):
            self.native.close()
            raise ValueError(f"OmniSafe needs flat observations, got flatten={keywords.get('flatten')}")
        self._observation_space = self.native.single_observation_space
        self._action_space = self.native.single_action_space
        self._num_envs = self.native.num_envs
        self._metadata = self.native.metadata
        self._worlds = 0 if self._num_envs == 1 else slice(None)

    @property
    def max_episode_steps(self) -> int | None:
        """The length of an episode. None for a maze, where each route has a limit of its own."""
        return self.native.simulation.episode_steps

    def set_seed(self, seed: int) -> None:
        """Reset with a seed.

        Args:
            seed: A non-negative integer. World i gets `seed + i`.
        """
        self.reset(seed=seed)

    @whole_with_env
    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        """Start new episodes.

        Args:
            seed: A non-negative integer. Without one, the worlds go on with their streams.
            options: As for the native vector env.

        Returns:
            The observations as a `float32` tensor, (num_envs, size), and the `info`.
        """
        observations, info = self.native.reset(seed=seed, options=options)
        self._frames = [self.native.render_frame()] if self._collects_frames else []
        return self._tensor(observations), self._info(info)

    @whole_with_env
    def step(self, action: torch.Tensor) -> tuple[Any, ...]:
        """Advance every world by one step.

        Args:
            action: Of shape (num_envs, actions).

        Returns:
            `(obs, reward, cost, terminated, truncated, info)`, all but the last as tensors. If a world has
            ended, `info` has `final_observation` and its mask, `_final_observation`.
        """
        actions = torch.as_tensor(action).detach().to("cpu", torch.float64).numpy()
        if self._num_envs == 1:
            actions = actions.reshape(1, -1)
        observations, reward, terminated, truncated, native_info = self.native.step(actions)
        info = self._info(native_info)
        ended = terminated | truncated
        if ended.any():
            final = observations.copy()
            final[ended] = np.stack(native_info["final_obs"][ended])
            info["final_observation"] = self._tensor(final)
            info["_final_observation"] = self._tensor(ended)
        if self._collects_frames and not ended[0]:  # An ended world shows its next episode already.
            self._frames = [*self._frames, self.native.render_frame()]
        arrays = observations, reward, native_info["cost"], terminated, truncated
        return *map(self._tensor, arrays), info

    def render(self) -> Any:
        """The first world's frame; with `rgb_array_list`, its frames since the last call or reset."""
        if self._collects_frames:
            frames, self._frames = self._frames, []
            return frames
        if self.native.render_mode == "human":
            return self.native.render()
        return self.native.render_frame(depth=self.native.render_mode == "depth_array")

    def close(self) -> None:
        """Stop the threads, and free what pictures need."""
        self.native.close()

    def _tensor(self, array: Array) -> torch.Tensor:
        """A copy, because OmniSafe's wrappers write into what they get."""
        dtype = torch.bool if array.dtype == bool else torch.float32
        return torch.tensor(array[self._worlds], dtype=dtype, device=self._device)

    def _info(self, info: Info) -> Info:
        return {key: info[key][self._worlds] for key in info if not key.startswith(("_", "final_"))}
