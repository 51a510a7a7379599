"""What the cost wrappers share: following episodes, reading the cost, and saved states."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorObservationWrapper

from safety_tasks._util import Array, checks
from safety_tasks.cmdp.reading import COST, charged, declared_terms, infos_in
from safety_tasks.envs.info import Info
from safety_tasks.envs.records import KeepsRecords, Record
from safety_tasks.envs.wrapping import undo_with_env, whole_with_env
from safety_tasks.simulation import SavedState
from safety_tasks.wrapper_base.either import chain
from safety_tasks.wrapper_base.episodes import Episodes, Transition


class CostTool:
    """The code of a cost wrapper, which its single and its vector form both put before their base class.

    Args:
        env: A single or a vector env.
        term: The key of `info` that it reads.
        **arguments: The wrapper's others, for the env's spec.
    """

    env: Any
    _name: str
    """Of the wrapper, in messages and in saved states."""
    _episodes_class = Episodes
    _lasting: tuple[str, ...] = ()
    _non_negative: tuple[str, ...] = ()

    def __init__(self, env: Any, term: str = COST, **arguments: Any) -> None:
        self._episodes = self._episodes_class(env, self._name)
        self._term = checks.text("term", term)
        self._declared_terms = declared_terms(env)
        self._has_seen_term = term in (self._declared_terms or ())
        self._record = Record(self._episodes.shape, self._lasting, self._non_negative)
        if term != COST:
            arguments["term"] = term
        gym.utils.RecordConstructorArgs.__init__(self, **arguments)  # type: ignore[arg-type]
        super().__init__(env)  # type: ignore[call-arg]
        native = env.unwrapped
        if isinstance(native, KeepsRecords):
            alike = [layer for layer in chain(env) if isinstance(layer, CostTool) and self._is_like(layer)]
            native.keep_record(f"{self._name}.{term}.{len(alike)}", self._record)

    @whole_with_env
    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        """Start new episodes.

        Args:
            seed: As the env takes it.
            options: Likewise. With a `reset_mask`, the other worlds keep their totals.
        """
        undo_with_env(self, self._episodes, self._record)
        observation, info, mask = self._episodes.reset(seed, options)
        self._has_seen_term |= self._term in info
        self._start_episodes(mask)
        return self._observation(observation), self._info(info)

    @whole_with_env
    def step(self, action: Any) -> tuple[Any, Any, Any, Any, Info]:
        """Take a step.

        Args:
            action: As the env takes it.

        Raises:
            ValueError: If the env has never reported the cost, or that is not a finite number.
        """
        undo_with_env(self, self._episodes, self._record)
        step = self._episodes.step(action)
        self._check_for_term(step)
        self._after_step(step)
        self._start_episodes(step.restarted)
        step.observation = self._observation(step.observation)
        step.info = self._info(step.info)
        return step.results()

    def get_state(self) -> SavedState:
        """The state of the env inside, which holds what the cost wrappers round it remember.

        Raises:
            TypeError: If that env has no saved states.
        """
        state: SavedState = self._saving_env().get_state()
        return state

    @whole_with_env
    def set_state(self, *arguments: Any, **keywords: Any) -> Any:
        """Go on from a saved state, and return this wrapper's observation.

        Args:
            *arguments: As the env takes them: the state, and for a vector env perhaps a mask.
            **keywords: Likewise.

        Raises:
            TypeError: If the env has no saved states, or a wrapper in between cannot observe one.
        """
        if any(isinstance(each, SavedState) for each in (*arguments, *keywords.values())):
            self._saving_env()
        observation = _set_state(self.env, arguments, keywords)
        return None if observation is None else self._observation(observation)  # MuJoCo's envs give None.

    def ended_outside(self, ended: Array, info: Info) -> Info:
        """Called by a wrapper outside this one that has ended episodes. Returns entries for their `info`.

        Args:
            ended: Their mask.
            info: Of their last step.
        """
        self._episodes.note_ended(ended)
        return {}

    def _after_step(self, step: Transition) -> None:
        """Change the results of a step. The record is still that of the episodes that took it."""

    def _start_episodes(self, mask: Array) -> None:
        self._record.start_episodes(mask)

    def _observation(self, observation: Any) -> Any:
        """What becomes of that of a reset, a step or a saved state."""
        return observation

    def _info(self, info: Info) -> Info:
        """What becomes of that of a reset or a step."""
        return info

    def _cost(self, step: Transition) -> Array:
        return charged(step, self._term, self._episodes)

    def _is_like(self, other: "CostTool") -> bool:
        return (other._name, other._term) == (self._name, self._term)  # noqa: SLF001 - Of this class.

    def _check_for_term(self, step: Transition) -> None:
        """Once the env has shown that it has the cost, an `info` without it counts as 0."""
        if self._has_seen_term or not np.count_nonzero(step.live):
            return
        keys = [str(key) for info in infos_in(step.info) for key in info]
        if self._term not in keys:
            shown = [key for key in keys if not key.startswith("_")]
            problem = checks.unknown("key", self._term, shown)
            raise ValueError(
                f"{self._name} needs info[{self._term!r}], which the env's step lacks: {problem}"
            )
        self._has_seen_term = True

    def _saving_env(self) -> Any:
        native = self.env.unwrapped
        if not isinstance(native, KeepsRecords):
            advice = "copy.deepcopy copies an env with its wrappers"
            raise TypeError(f"a {type(native).__name__} has no saved states; {advice}")
        return native


def _set_state(layer: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Call the outermost `set_state`, and pass its observation out through the wrappers that have none."""
    if hasattr(type(layer), "set_state"):
        return layer.set_state(*arguments, **keywords)
    if layer is layer.unwrapped:
        raise TypeError(f"a {type(layer).__name__} has no saved states")
    observation = _set_state(layer.env, arguments, keywords)
    if observation is None:
        return None
    if isinstance(layer, gym.ObservationWrapper):
        return layer.observation(observation)
    if isinstance(layer, VectorObservationWrapper):
        return layer.observations(observation)
    if layer.observation_space is not layer.env.observation_space:
        raise TypeError(
            f"{type(layer).__name__} cannot give the observation of a saved state: "
            "call env.unwrapped.set_state, which restores the cost wrappers too"
        )
    return observation
