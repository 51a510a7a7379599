"""N worlds of a Velocity task as one native Gymnasium vector environment."""

from collections.abc import Sequence
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from safety_tasks._util import Array, checks, finite, numbers
from safety_tasks.catalogue.velocity import EPISODE_STEPS
from safety_tasks.envs.options import NO_LIMIT, Options
from safety_tasks.envs.vector_checks import check_may_autoreset, checked_mask, checked_mode, checked_seeds
from safety_tasks.envs.velocity_base import VelocityBase, in_turn, whole_or_not_at_all
from safety_tasks.simulation.saved import SavedState
from safety_tasks.simulation.worlds import RUNNING, TERMINATED, TRUNCATED
from safety_tasks.velocity import saved
from safety_tasks.velocity.info import Info, add_entries, final_observations, only
from safety_tasks.velocity.patches import is_patched
from safety_tasks.velocity.single_envs import Maker


class VelocityVectorEnv(VelocityBase):
    """What `gym.make_vec` returns for a Velocity id. World i of a batch seeded s is the env seeded s + i.

    If `reset`, `step` or `set_state` raises, for any reason, every world is as it was before the call.

    Args:
        robot: Such as `"Hopper"`.
        version: The id's version, 0 or 1, which chooses the speed limit.
        num_envs: The number of worlds, N.
        autoreset_mode: `"next_step"`, `"same_step"` or `"disabled"`.
        num_threads: The size of the env's one pool. None or 0 gives one for each core.
        dtype: Of the observations: `float64` or `float32`.
        max_episode_steps: None gives 1,000, and -1 no limit. The default is -1 because `gym.make_vec`
            passes the spec's limit, and nothing for a spec that has none.
        **keywords: Those of `gym.make`: `margins`, and the keywords of Gymnasium's own env.

    Raises:
        ImportError: Without the `velocity` extra.
        TypeError: If a keyword is unknown, or its value is of the wrong type.
        ValueError: If a value is not valid.
    """

    def __init__(
        self,
        robot: str,
        version: int,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        num_threads: int | None = None,
        dtype: Any = np.float64,
        max_episode_steps: int | None = -1,
        **keywords: Any,
    ) -> None:
        self.autoreset_mode = checked_mode(autoreset_mode)
        self.ends_on_breach = False
        """Whether a step above the limit terminates the episode, as it does inside `Avoid`."""
        self._dtype = Options(dtype=dtype).dtype
        limit = EPISODE_STEPS if max_episode_steps is None else max_episode_steps
        limit = -1 if limit == -1 else checks.count("max_episode_steps", limit, minimum=1)
        self._episode_steps = NO_LIMIT if limit == -1 else limit
        self._task_name = f"Safety{robot}Velocity-v{version}"
        keywords |= {"robot": robot, "version": version, "max_episode_steps": limit}
        super().__init__(Maker(gym.spec(self._task_name), keywords), num_envs, num_threads)
        self._fingerprint = saved.fingerprint_of(self._task_name, self.worlds)
        env: Any = self.worlds.template.unwrapped
        self.metadata = env.metadata | {"autoreset_mode": self.autoreset_mode}
        self.render_mode = env.render_mode
        self.single_observation_space = Box(-np.inf, np.inf, env.observation_space.shape, self._dtype.type)
        self.single_action_space = env.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._action_shape = (self.num_envs, *env.action_space.shape)
        # A window, or a list of frames, belongs to a single env, which draws into it at every step.
        draws_every_step = self.render_mode == "human" or str(self.render_mode).endswith("_list")
        if draws_every_step or not self.worlds.physics.understands(env.model):
            self.envs = self.envs[:]
        self._hand_over_if_patched()

    @whole_or_not_at_all
    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, Info]:
        """Start new episodes.

        Args:
            seed: Of the first world, or a list with a seed or None for each. Without one, a stream goes on.
            options: May hold a boolean `reset_mask`, (N,). Other keys are for wrappers round the `envs`.

        Returns:
            The observations of all worlds, and the `info`.
        """
        others = {} if options is None else dict(checks.mapping("options", options))
        mask = checked_mask("reset_mask", others.pop("reset_mask", None), self.num_envs)
        self._hand_over_if_patched()
        info: Info = {}
        self._reset_worlds(mask, info, checked_seeds(seed, self.num_envs), others)
        return self._observations(), info

    @whole_or_not_at_all
    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, Info]:
        """Advance every world by one step, and reset those that the `autoreset_mode` says.

        Args:
            actions: (N, actions). MuJoCo clips them, but the control cost is of the values given.

        Returns:
            The observations; the rewards, `terminated` and `truncated`, each (N,); and the `info`, which has
            the `cost`, (N,).

        Raises:
            ResetNeeded: Before the first reset; and without autoreset, while a world has ended.
            ValueError: If the actions have another shape, or are not finite.
        """
        phase = self.worlds.phase
        live = phase == RUNNING
        (waiting,) = (~live).nonzero()
        if len(waiting):
            check_may_autoreset(phase, waiting, self.autoreset_mode)
        actions = finite("actions", numbers("actions", actions, self._action_shape))
        self._hand_over_if_patched()
        reward, terminated, truncated, info = self._step_worlds(live, actions)
        if self.ends_on_breach and live.any():
            terminated |= info["cost"] > 0
        phase[truncated] = TRUNCATED
        phase[terminated] = TERMINATED
        if len(waiting):
            self._reset_worlds(~live, info)
        if self.autoreset_mode is AutoresetMode.SAME_STEP:
            self._reset_ended(terminated | truncated, info)
        return self._observations(), reward, terminated, truncated, info

    @in_turn
    def get_state(self) -> SavedState:
        """A copy of each world's physics, step count and random stream, for `set_state`."""
        return self._with_records(saved.capture(self.worlds, self._task_name, self._fingerprint))

    @whole_or_not_at_all
    def set_state(self, state: SavedState, mask: Array | None = None) -> Array:
        """Go on from a saved state.

        Args:
            state: Of the same id, with a world for each that is set, or one that is copied into each.
            mask: Which worlds to set, (N,). By default all.

        Returns:
            The observations of all worlds.

        Raises:
            ValueError: If the state is of another task, holds another number of worlds, or is damaged.
        """
        ids = np.flatnonzero(checked_mask("mask", mask, self.num_envs))
        self._hand_over_if_patched()
        saved.restore(self.worlds, self._task_name, self._fingerprint, self._without_records(state), ids)
        self._restore_records(state, ids, self.worlds)
        return self._observations()

    def lookahead(self, actions: Array) -> NoReturn:
        """Refuse: a Velocity task's worlds may be Gymnasium's own envs, which cannot be copied in bulk.

        Args:
            actions: The plans.
        """
        advice = "copy get_state()[i] into a second batch with set_state, and step that"
        raise TypeError(f"lookahead() is for navigation tasks; for {self._task_name}, {advice}")

    def _hand_over_if_patched(self) -> None:
        """Only single envs run the code of Gymnasium's classes."""
        worlds = self.worlds
        if len(worlds.single_envs) < self.num_envs and is_patched(type(worlds.template.unwrapped)):
            self.envs = self.envs[:]

    def _step_worlds(self, live: Array, actions: Array) -> tuple[Array, Array, Array, Info]:
        worlds = self.worlds
        batched, handed_over = worlds.split(live)
        reward = np.zeros(self.num_envs)
        terminated, truncated = np.zeros(self.num_envs, bool), np.zeros(self.num_envs, bool)
        info: Info = {}
        worlds.steps += live
        if batched.any():
            earned, fallen, entries = worlds.step(batched, actions)
            np.copyto(reward, earned, where=batched)
            terminated = batched & fallen
            truncated = batched & (worlds.steps >= self._episode_steps)
            add_entries(info, entries, batched)
        for world in handed_over:
            observation, *results, own = worlds.single_envs[world].step(actions[world])
            worlds.single_observations[world] = observation
            reward[world], terminated[world], truncated[world] = results
            self._add_info(info, own, world)
        return reward, terminated, truncated, info

    def _reset_ended(self, ended: Array, info: Info) -> None:
        if ended.any():
            info["final_info"], info["_final_info"] = only(info, ended), ended.copy()
            info["final_obs"], info["_final_obs"] = final_observations(self._observations(), ended), ended
            self._reset_worlds(ended, {})  # `info` keeps the last cost, beside its reward.

    def _reset_worlds(
        self, mask: Array, info: Info, seeds: Sequence[int | None] = (), options: Info | None = None
    ) -> None:
        """It adds their entries to `info`."""
        worlds = self.worlds
        batched, handed_over = worlds.split(mask)
        seeds = seeds or [None] * self.num_envs
        if batched.any():
            if options:
                checks.warn_unused(
                    f"options={checks.shown(options)}", "a Velocity task takes only reset_mask"
                )
            worlds.reset(batched, seeds)
            add_entries(info, worlds.template.info_of_reset(), batched)
        for world in handed_over:
            env = worlds.single_envs[world]
            worlds.single_observations[world], own = env.reset(seed=seeds[world], options=options or None)
            self._add_info(info, own, world)
        worlds.phase[mask] = RUNNING
        worlds.steps[mask] = 0

    def _observations(self) -> Array:
        return self.worlds.observe().astype(self._dtype, copy=False)
