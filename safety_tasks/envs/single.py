"""One world as a Gymnasium environment."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils import seeding

from safety_tasks._util import checks
from safety_tasks._util.arrays import Array, finite, numbers
from safety_tasks.envs.core import SharedFace, reset_options
from safety_tasks.envs.options import parse_keywords
from safety_tasks.envs.time_limit import calling_time_limit, made_without_limit
from safety_tasks.maps.tile_map import TileMap
from safety_tasks.rendering.shot import RENDER_MODES
from safety_tasks.simulation.outcome import REWARD
from safety_tasks.simulation.saved import SavedState
from safety_tasks.simulation.worlds import TERMINATED, UNSTARTED
from safety_tasks.tasks.task import Task

_ONLY_WORLD = np.zeros(1, np.int64)
_LIVE = np.ones(1, bool)


class SafetyEnv(SharedFace, gym.Env[Any, Array]):
    """What `gym.make` returns, inside its `TimeLimit`. The cost of a step is `info["cost"]`."""

    metadata: dict[str, Any] = {"render_modes": list(RENDER_MODES), "render_fps": 50}  # noqa: RUF012

    def __init__(self, task: str | Task, **keywords: Any) -> None:
        task, options = parse_keywords(
            task, keywords | ({"max_episode_steps": -1} if made_without_limit() else {})
        )
        self._start(task, 1, options)
        self.observation_space, self.action_space = self._core.observer.space, self._core.action_space
        self._action_shape = self._core.action_space.shape
        self._out_of_step = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        core = self._core
        self._out_of_step = True  # TimeLimit has zeroed its count already, even if this reset is refused.
        seed = None if seed is None else checks.seed(seed)
        layouts = core.parse_layouts(reset_options(options, "layout").get("layout"), _ONLY_WORLD)
        if (wrapper := calling_time_limit(self)) is not None:
            core.simulation.episode_steps = wrapper._max_episode_steps
        core.reset(_ONLY_WORLD, [seed], layouts, self.np_random)
        if seed is not None:
            self._np_random, self._np_random_seed = seeding.np_random(seed)
        self._out_of_step = False
        core.show_to_human()
        return self._observe(), core.info(core.blank_outcome(), 0)

    def step(self, action: Array) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        core = self._core
        phase = core.worlds.phase.item(0)
        if phase in (UNSTARTED, TERMINATED):
            raise ResetNeeded(
                f"call reset() before step(){': the episode has ended' * (phase == TERMINATED)}"
            )
        action = finite("action", numbers("action", action, self._action_shape))
        if self._out_of_step:
            self._join_time_limit()
        outcome = core.simulation.step(action, _LIVE)
        core.show_to_human()
        _, _, terminated, truncated = outcome.flags[:, 0].tolist()
        return self._observe(), outcome.values.item(REWARD, 0), terminated, truncated, core.info(outcome, 0)

    def render(self) -> Any:
        frames = self._rendered()
        return frames and frames[0]

    def close(self) -> None:
        self._core.close()

    @property
    def layout(self) -> dict[str, Any]:
        """Where everything stands, in the form that `reset(options={"layout": ...})` takes."""
        return self._core.layout(0)

    @property
    def map(self) -> TileMap | None:
        """This episode's tile map, if the task has one."""
        return self._core.map(0)

    def to_xml(self) -> str:
        """The whole scene as it stands, as MJCF."""
        return self._core.to_xml(0)

    def set_state(self, state: SavedState) -> Any:
        """Go on from a saved state. Returns its observation."""
        self._restore(state, _ONLY_WORLD)
        self._out_of_step = True
        return self._observe()

    def _observe(self) -> Any:
        observer = self._core.observer
        return observer.present(observer.observe()[0])

    def _join_time_limit(self) -> None:
        """Set the wrapper's count so that it ends this episode when the episode itself does."""
        if (wrapper := calling_time_limit(self)) is not None:
            worlds = self._core.worlds
            wrapper._elapsed_steps = wrapper._max_episode_steps - (worlds.limit - worlds.bodies.steps).item()
            self._out_of_step = False
