"""N worlds as one native Gymnasium vector environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from safety_tasks._util import checks
from safety_tasks._util.arrays import Array, finite, numbers
from safety_tasks.envs.core import SharedFace, reset_options
from safety_tasks.envs.options import parse_keywords
from safety_tasks.maps.tile_map import TileMap
from safety_tasks.simulation.outcome import COST, DIVERGED, GOAL_MET, REWARD, TERMINATES, TRUNCATES, Outcome
from safety_tasks.simulation.saved import SavedState
from safety_tasks.simulation.worlds import RUNNING, UNSTARTED
from safety_tasks.tasks.task import Task

_MODES = {name: mode for mode in AutoresetMode for name in (mode.value, mode.name.lower())}


class SafetyVectorEnv(SharedFace, VectorEnv[Any, Array, Array]):
    """What `gym.make_vec` returns. World i of a batch seeded s is the single environment seeded s + i."""

    single_action_space: Box

    def __init__(
        self,
        task: str | Task,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **keywords: Any,
    ) -> None:
        if not isinstance(autoreset_mode, AutoresetMode):
            autoreset_mode = _MODES[checks.choice("autoreset_mode", autoreset_mode, _MODES)]
        self.autoreset_mode = autoreset_mode
        self.num_envs = checks.count("num_envs", num_envs, minimum=1, maximum=2**24)
        task, options = parse_keywords(task, keywords, "num_envs", "autoreset_mode")
        self._start(task, self.num_envs, options)
        self.metadata["autoreset_mode"] = autoreset_mode
        self.single_observation_space, self.single_action_space = (
            self._core.observer.space,
            self._core.action_space,
        )
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._action_shape = (self.num_envs, *self._core.action_space.shape)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """`options` may hold a `reset_mask`, and a `layout` for all worlds or a list with one for each."""
        core, options = self._core, reset_options(options, "layout", "reset_mask")
        mask = self._mask("reset_mask", options.get("reset_mask"))
        ids, seeds = np.flatnonzero(mask), self._seeds(seed)
        core.reset(
            ids,
            [seeds[i] for i in ids.tolist()],
            core.parse_layouts(options.get("layout"), ids),
            self.np_random,
        )
        if seed is not None and not checks.is_list(seed):
            self._np_random, self._np_random_seed = seeding.np_random(seeds[0])
        core.show_to_human()
        return self._observe(), self._info(core.blank_outcome(), mask)

    def step(self, actions: Array) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        core = self._core
        actions = finite("actions", numbers("actions", actions, self._action_shape))
        live = core.worlds.phase == RUNNING
        waiting = (~live).nonzero()[0]
        if len(waiting):
            self._check_may_autoreset(waiting)
        outcome = (
            core.simulation.step(actions, live) if len(waiting) < self.num_envs else core.blank_outcome()
        )
        if len(waiting):
            core.simulation.reset(waiting)
        observations, info = core.observer.observe(), self._info(outcome, True)
        if self.autoreset_mode is AutoresetMode.SAME_STEP:
            self._reset_ended(outcome, observations, info)
        core.show_to_human()
        values, flags = outcome
        return core.observer.present(observations), values[REWARD], flags[TERMINATES], flags[TRUNCATES], info

    def render(self) -> tuple[Any, ...] | None:
        """A frame of every world. `render_frame(world)` draws just one."""
        frames = self._rendered()
        return None if frames is None else tuple(frames)

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "_core"):  # Gymnasium 1.2 also closes an env whose keywords were refused.
            self._core.close()

    @property
    def layout(self) -> list[dict[str, Any]]:
        """Where everything stands in each world, in the form that `reset(options={"layout": ...})` takes."""
        return [self._core.layout(world) for world in range(self.num_envs)]

    @property
    def map(self) -> list[TileMap | None]:
        """Each world's tile map, if the task has one."""
        return [self._core.map(world) for world in range(self.num_envs)]

    def to_xml(self, world: int = 0) -> str:
        """One world's whole scene as it stands, as MJCF."""
        return self._core.to_xml(world)

    def set_state(self, state: SavedState, mask: Array | None = None) -> Any:
        """Go on from a saved state, in all worlds or the masked ones. Returns the observations.

        A state of one world is copied into each.
        """
        self._restore(state, np.flatnonzero(self._mask("mask", mask)))
        return self._observe()

    def _observe(self) -> Any:
        return self._core.observer.present(self._core.observer.observe())

    def _check_may_autoreset(self, waiting: Array) -> None:
        if (self._core.worlds.phase[waiting] == UNSTARTED).any():
            raise ResetNeeded("call reset() before step()")
        if self.autoreset_mode is AutoresetMode.DISABLED:
            raise ResetNeeded(
                f"autoreset is disabled and worlds {checks.shown(waiting.tolist())} have ended: "
                "call reset(options={'reset_mask': terminated | truncated}) first"
            )

    def _reset_ended(self, outcome: Outcome, observations: Array, info: dict[str, Any]) -> None:
        ended = outcome.flags[TERMINATES] | outcome.flags[TRUNCATES]
        ids = np.flatnonzero(ended)
        if not len(ids):
            return
        final = np.full(self.num_envs, None, object)
        observer, rows = self._core.observer, observations[ids]
        final[ids] = np.fromiter(rows if observer.flatten else map(observer.present, rows), object, len(ids))
        last = Outcome(outcome.values * ended, outcome.flags & ended)
        info.update(
            final_obs=final, _final_obs=ended, final_info=self._info(last, ended), _final_info=ended.copy()
        )
        self._core.simulation.reset(ids)
        observations[ids] = self._core.observer.observe(ids)

    def _info(self, outcome: Outcome, present: Array | bool) -> dict[str, Any]:
        info = dict(zip(self._core.cost_keys, outcome.values[COST:], strict=True))
        info.update(goal_met=outcome.flags[GOAL_MET], diverged=outcome.flags[DIVERGED])
        info.update({key: values.copy() for key, values in self._core.further_info(outcome).items()})
        masks = np.empty((len(info), self.num_envs), bool)
        masks[:] = present
        return info | {f"_{key}": mask for key, mask in zip(info, masks, strict=True)}

    def _mask(self, field: str, mask: object) -> Array:
        if mask is None:
            return np.ones(self.num_envs, bool)
        array = numbers(field, mask, (self.num_envs,))
        if array.dtype != bool:
            raise TypeError(f"{field} must be booleans, got {array.dtype}")
        if not array.any():
            raise ValueError(f"{field} must select at least one world")
        return array

    def _seeds(self, seed: object) -> Sequence[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if not checks.is_list(seed):
            first = checks.seed(seed)
            return range(first, first + self.num_envs)
        seeds = checks.items("seed", seed)
        if len(seeds) != self.num_envs:
            raise ValueError(
                f"seed must be one integer or a list of {self.num_envs}, got {len(seeds)} of them"
            )
        return [None if each is None else checks.seed(each) for each in seeds]
