"""What the batches of lone robots and of teams share."""

from collections.abc import Callable
from typing import Any

from gymnasium.vector import AutoresetMode, VectorEnv

from safety_tasks._util import Array, checks
from safety_tasks.envs.base import BaseEnv, in_turn
from safety_tasks.envs.vector_checks import checked_mode


class VectorBase(BaseEnv, VectorEnv[Any, Array, Array]):
    """A Gymnasium vector env whose worlds are those of one simulation."""

    _layout_of: Callable[[int], dict[str, Any]]

    def __init__(self, num_envs: int, autoreset_mode: AutoresetMode | str) -> None:
        self.autoreset_mode = checked_mode(autoreset_mode)
        self.num_envs = checks.count("num_envs", num_envs, minimum=1, maximum=2**24)

    def close_extras(self, **kwargs: Any) -> None:
        """Stop the env's threads, and close its window. `close` calls it.

        Args:
            **kwargs: Those of `close`, which have no effect.
        """
        if hasattr(self, "display"):  # Gymnasium 1.2 also closes an env whose keywords were refused.
            self._release()

    @property
    @in_turn
    def layout(self) -> list[dict[str, Any]]:
        """Where everything stands in each world, in the form that `reset(options={"layout": ...})` takes."""
        return [self._layout_of(world) for world in range(self.num_envs)]
