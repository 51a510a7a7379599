"""What every batch with six-value steps has."""

import math
from typing import Any

import gymnasium as gym
import numpy as np

from safety_tasks._util import Array, checks


class VectorEnv(gym.Env):
    """The base of the six-value batches.

    It is an `Env`, as vector envs were in Safety-Gymnasium's Gymnasium, so that its wrappers take one.

    Args:
        native: The Gymnasium vector env inside, whose `num_envs` and spaces it takes.
    """

    is_vector_env = True
    closed = False

    def __init__(self, native: Any) -> None:
        self.native = native
        self.num_envs = native.num_envs
        self.metadata, self.render_mode = native.metadata, native.render_mode
        self.observation_space = native.observation_space
        self.single_observation_space = native.single_observation_space
        self.action_space, self.single_action_space = native.action_space, native.single_action_space

    def reset_async(self, seed: Any = None, options: dict[str, Any] | None = None) -> None:
        """Keep the arguments for `reset_wait`, which does the work.

        Args:
            seed: As for `reset`.
            options: As for `reset`.
        """
        self._reset_arguments = {"seed": seed, "options": options}

    def reset_wait(self, **keywords: Any) -> Any:
        """Reset with the arguments of `reset_async`, and return what `reset` does.

        Args:
            **keywords: A `seed` or `options` go before those of `reset_async`. There is nothing to wait for,
                so a `timeout` is never reached.
        """
        for key in keywords.keys() - {"seed", "options", "timeout"}:
            checks.warn_unused(f"the keyword {key!r}", "reset_wait takes seed, options and timeout")
        given = {key: keywords[key] for key in ("seed", "options") if keywords.get(key) is not None}
        return self.reset(**self._reset_arguments | given)

    def step_async(self, actions: Array) -> None:
        """Keep the actions for `step_wait`, which does the work.

        Args:
            actions: Of shape (num_envs, actions).
        """
        self._actions = actions

    def step_wait(self) -> Any:
        """Step with the actions of `step_async`, and return what `step` does."""
        return self.step(self._actions)

    def render(self) -> Any:
        """The worlds' frames as the tiles of one picture, row by row; None if the mode gives no frames."""
        frames = self.native.render()
        if frames is None or frames[0] is None:
            return None
        columns = math.ceil(math.sqrt(len(frames)))
        blanks = [np.zeros_like(frames[0])] * (-len(frames) % columns)
        tiles = np.reshape([*frames, *blanks], (-1, columns, *frames[0].shape))
        return np.vstack([np.hstack(row) for row in tiles])

    def close(self, **keywords: Any) -> None:
        """Stop all threads and processes.

        Args:
            **keywords: For the `close` of Gymnasium's vector env, such as `timeout`.
        """
        self.native.close(**keywords)
        self.closed = True
