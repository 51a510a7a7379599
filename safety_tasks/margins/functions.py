"""Margins that a user gives as functions of the observation."""

import copy
import pickle
from collections.abc import Callable
from typing import Any

import cloudpickle
import numpy as np
from gymnasium import Space, spaces

from safety_tasks._util import Array, checks, finite, numbers
from safety_tasks.envs.info import Info
from safety_tasks.simulation.extensions.margins import SAFETY, TARGET
from safety_tasks.wrapper_base.batches import map_leaves, pick, row_of, with_entries, with_rows
from safety_tasks.wrapper_base.endings import EndableEpisodes
from safety_tasks.wrapper_base.episodes import Transition

Function = Callable[[Any], Any]


class MarginFunction:
    """A user's function, called so that each observation gets its own margin.

    Args:
        name: The keyword that it was given as.
        function: Of one observation, or of a batch.
        batched: Which of the two. With None it is given one, and a batch if that does not bring a number.
    """

    def __init__(self, name: str, function: Function, batched: bool | None) -> None:
        if not callable(function):
            raise TypeError(f"{name} must be a function of the observation, got {checks.shown(function)}")
        self._source = f"the result of {name}"
        self._function = function
        self._batched = batched
        self._is_checked = False

    def __call__(self, observation: Any) -> Any:
        return self._function(observation)

    def __deepcopy__(self, memo: dict[int, Any]) -> "MarginFunction":
        twin = object.__new__(MarginFunction)
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def __getstate__(self) -> bytes:
        return bytes(cloudpickle.dumps(vars(self)))  # Plain pickle refuses a lambda.

    def __setstate__(self, pickled: bytes) -> None:
        vars(self).update(pickle.loads(pickled))

    def measure(self, space: Space, observations: Any, shape: tuple[int, ...]) -> Array:
        """The margins, of the shape of the env's rewards. `space` is that of one world."""
        if self._batched is None:
            margins = self._try_both(space, observations, shape)
        elif self._batched:
            margins = self._of_batch(space, observations, shape)
        else:
            margins = self._of_each(space, observations, shape)
        return finite(self._source, margins.astype(float).reshape(shape))

    def _try_both(self, space: Space, observations: Any, shape: tuple[int, ...]) -> Array:
        try:
            margins = self._of_each(space, observations, shape)
            self._batched = False
        except (IndexError, TypeError, ValueError) as first_error:
            try:
                margins = self._of_batch(space, observations, shape)
            except Exception as second_error:
                first_error.add_note(f"With a batch of observations it fails too: {second_error}")
                raise first_error from None
            self._batched = True
        return margins

    def _of_each(self, space: Space, observations: Any, shape: tuple[int, ...]) -> Array:
        each = _rows(space, _as_batch(space, observations, shape)) if shape else [observations]
        results = list(map(self._function, each))
        self._numbers(f"{self._source} for one observation", results[0], ())
        return self._numbers(self._source, results, (len(results),))

    def _of_batch(self, space: Space, observations: Any, shape: tuple[int, ...]) -> Array:
        batch, count = _as_batch(space, observations, shape), int(np.prod(shape))
        source = f"{self._source} for a batch of {count}"
        margins = self._numbers(source, self._function(batch), (count,))
        if not self._is_checked:
            # `obs[0]` has the right shape by chance, with as many worlds as numbers in an observation.
            more = map_leaves(space, lambda leaf: np.concatenate([leaf, leaf[:1]]), batch)
            self._numbers(f"{self._source} for a batch of {count + 1}", self._function(more), (count + 1,))
            self._is_checked = True
        return margins

    def _numbers(self, source: str, result: Any, shape: tuple[int, ...]) -> Array:
        margins = numbers(source, result, shape)
        if margins.dtype == bool:
            raise TypeError(f"{self._source} must be a signed distance, got True or False")
        return margins


def _as_batch(space: Space, observations: Any, shape: tuple[int, ...]) -> Any:
    """With one first axis: a single env's is a batch of one, and a team's has a row for each agent."""
    if len(shape) == 1:
        return observations
    return map_leaves(space, lambda leaf: np.reshape(leaf, (-1, *np.shape(leaf)[len(shape) :])), observations)


def _rows(space: Space, batch: Any) -> Any:
    """The observations of a batch, one by one."""
    if isinstance(space, spaces.Dict):
        columns = zip(*(_rows(space[key], values) for key, values in batch.items()), strict=True)
        return (dict(zip(batch, row, strict=True)) for row in columns)
    if isinstance(space, spaces.Tuple):
        return zip(*map(_rows, space.spaces, batch), strict=True)
    return batch


class GivenMargins:
    """The reset and the step of `Avoid` or `ReachAvoid` with a user's `margin`, `target`, or both.

    Args:
        env: The env inside the wrapper.
        wrapper: Its name, for messages.
        margin: None leaves `g` to the env.
        target: None leaves any `l` to the env.
        batched: As for `MarginFunction`.
    """

    def __init__(
        self, env: Any, wrapper: str, margin: Function | None, target: Function | None, batched: bool | None
    ) -> None:
        batched = None if batched is None else checks.flag("batched", batched)
        self.margin = None if margin is None else MarginFunction("margin", margin, batched)
        self.target = None if target is None else MarginFunction("target", target, batched)
        self.episodes = EndableEpisodes(env, wrapper)
        named = {"margin": self.margin, "target": self.target, "batched": batched}
        self.arguments: dict[str, Any] = {name: value for name, value in named.items() if value is not None}
        """For the env's spec."""
        self._observation: Any = None
        """The latest that the env gave."""

    def reset(self, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        """Returns the observation and the `info`."""
        observation, info, mask = self.episodes.reset(seed, options)
        self._observation = observation
        return observation, with_entries(info, self._measure(observation, mask.shape), mask)

    def step(self, action: Any, through: Function, end_at_target: bool) -> tuple[Any, Any, Any, Any, Info]:
        """Step the env `through` a function. The reward is `g`."""
        episodes = self.episodes
        step = episodes.step(action, through)
        margins = self._measure(self._last_observations(step), episodes.shape)
        g = margins[SAFETY] if self.margin else step.info[SAFETY]
        ending = np.asarray(g < 0)
        if self.target and end_at_target:
            ending = ending | (margins[TARGET] >= 0)
        episodes.terminate(step, ending)
        self._observation = step.observation

        info = with_entries(step.info, margins, step.live | step.restarted)
        if episodes.is_vector and "final_info" in info:
            final = step.live & episodes.for_agents(info["_final_info"])
            last = {key: pick(final, values, 0.0) for key, values in margins.items()}
            info["final_info"] = with_entries(info["final_info"], last, final)
        reward = np.where(step.live, g, 0.0)
        truncated = np.logical_and(step.truncated, np.logical_not(step.terminated))
        if episodes.is_vector:
            return step.observation, reward, step.terminated, truncated, info
        return step.observation, float(reward), bool(step.terminated), bool(truncated), info

    def ended_outside(self, ended: Array, info: Info) -> Info:
        """The margins stay in `info`, beside the reward, if a wrapper outside resets these worlds."""
        self.episodes.note_ended(ended)
        return {key: info[key] for key in (SAFETY, TARGET, "l_x") if key in info}

    def present_margins(self, worlds: Array) -> Info:
        """Those of the latest observations of a vector env's worlds with these indices."""
        observations = row_of(self.episodes.observation_space, self._observation, worlds)
        return self._measure(observations, (len(worlds), *self.episodes.shape[1:]))

    def _measure(self, observations: Any, shape: tuple[int, ...]) -> Info:
        space = self.episodes.observation_space
        functions = {SAFETY: self.margin, TARGET: self.target}
        # Indexing with () makes a number of a single env's.
        return {key: each.measure(space, observations, shape)[()] for key, each in functions.items() if each}

    def _last_observations(self, step: Transition) -> Any:
        """Those after the step, before any reset in the same step."""
        if not self.episodes.is_vector or "final_obs" not in step.info:
            return step.observation
        ended = step.info["_final_obs"]
        if not np.count_nonzero(ended):
            return step.observation
        return with_rows(
            self.episodes.observation_space, step.observation, ended, step.info["final_obs"][ended]
        )
