"""Avoid and reach-avoid problems: the reward is the safety margin `g`, and a breach ends the episode."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv

from safety_tasks._util import Array, checks
from safety_tasks.envs.info import Info
from safety_tasks.envs.velocity_vector import VelocityVectorEnv
from safety_tasks.envs.wrapping import undo_with_env, whole_with_env
from safety_tasks.margins.stack import EitherWrapper, VectorForm, layers, simulation_of, velocity_task_in
from safety_tasks.simulation import RUNNING
from safety_tasks.simulation.extensions import margins


def _add_margins(env: object, *, reach: bool) -> None:
    if velocity := velocity_task_in(env):
        velocity.margins = True
        return
    simulation = simulation_of(env, "ReachAvoid" if reach else "Avoid")
    objective = simulation.task.objective
    if reach and not margins.has_target(objective):
        raise ValueError(f"{simulation.task.name} has no target to reach: use Avoid instead of ReachAvoid")
    if reach and not margins.has_target_margin(objective):
        raise ValueError(
            f"ReachAvoid needs {type(objective).__name__}.target_margin(self, state), the signed "
            "distance to the target; Avoid does not"
        )
    simulation.add_extension(margins.Margins)


def _checked_end_at_goal(env: object, end_at_goal: object) -> bool:
    ends = checks.flag("end_at_goal", end_at_goal)
    if velocity_task_in(env):
        raise ValueError("a Velocity task has no target to reach: use Avoid instead of ReachAvoid")
    task = simulation_of(env, "ReachAvoid").task
    if task.end_at_goal and not ends:
        checks.warn_unused("ReachAvoid's end_at_goal=False", f"{task.name} itself ends at its goal")
    return ends


def _step_with_endings(env: Any, action: Any, at_goal: bool) -> Any:
    """The simulation ends these episodes itself, so that autoreset and the wrappers inside know of it."""
    if velocity := velocity_task_in(env):
        undo_with_env(env, velocity)
        ended_before, velocity.ends_on_breach = velocity.ends_on_breach, True
        results = env.step(action)
        velocity.ends_on_breach = ended_before
        return results
    simulation = env.unwrapped.simulation
    extension = simulation.add_extension(margins.Margins)
    before = extension.endings
    at_goal = at_goal or before.at_goal
    resumable = not isinstance(env, VectorEnv)
    endings = margins.Endings(on_breach=True, at_goal=at_goal, resumable=resumable)
    simulation.worlds.assign(extension, endings=endings)
    results = env.step(action)
    extension.endings = before
    return results


class VectorAvoid(VectorForm):
    """What `Avoid` gives for a vector env. A step that only resets a world has the reward 0.

    Args:
        env: A native vector env in any autoreset mode, perhaps wrapped.
    """

    _reaches = _end_at_goal = False

    def __init__(self, env: VectorEnv) -> None:
        _add_margins(env, reach=self._reaches)
        if any(isinstance(layer, gym.wrappers.vector.DictInfoToList) for layer in layers(env)):
            raise ValueError("DictInfoToList must go outside Avoid and ReachAvoid, which read a dict")
        super().__init__(env)

    @whole_with_env
    def step(self, actions: Array) -> tuple[Any, Array, Array, Array, Info]:
        native = self.unwrapped
        owner = native if isinstance(native, VelocityVectorEnv) else simulation_of(native, "Avoid")
        live = owner.worlds.phase == RUNNING
        observation, _, terminated, truncated, info = _step_with_endings(self.env, actions, self._end_at_goal)
        g = np.where(live.reshape(terminated.shape), info[margins.SAFETY], 0.0)
        return observation, g, terminated, truncated & ~terminated, info


class VectorReachAvoid(VectorAvoid):
    """What `ReachAvoid` gives for a vector env.

    Args:
        env: A native vector env in any autoreset mode, perhaps wrapped.
        end_at_goal: Whether meeting the goal terminates the episode.
    """

    _reaches = True

    def __init__(self, env: VectorEnv, end_at_goal: bool = True) -> None:
        self._end_at_goal = _checked_end_at_goal(env, end_at_goal)
        super().__init__(env)

    @whole_with_env
    def reset(self, **keywords: Any) -> tuple[Any, Info]:
        observations, info = self.env.reset(**keywords)
        return observations, _with_l_x(info)

    @whole_with_env
    def step(self, actions: Array) -> tuple[Any, Array, Array, Array, Info]:
        observations, g, terminated, truncated, info = super().step(actions)
        if "final_info" in info:
            _with_l_x(info["final_info"])
        return observations, g, terminated, truncated, _with_l_x(info)


def _with_l_x(info: Info) -> Info:
    info.update(l_x=info[margins.TARGET].copy(), _l_x=info[f"_{margins.TARGET}"].copy())
    return info


class Avoid(EitherWrapper):
    """The reward is the safety margin `g`, in metres, and the episode terminates when it is negative.

    A step that terminates is never also truncated.

    Args:
        env: A navigation or Velocity task from `gym.make` or `gym.make_vec`. For a vector env, the result is
            one too. In a Velocity task, `g` is in m/s.

    Raises:
        TypeError: If `env` is something else.
        ValueError: If a geom can cost but has no margin.
    """

    _vector_form: type[VectorForm] = VectorAvoid
    _end_at_goal = False

    def __init__(self, env: gym.Env) -> None:
        _add_margins(env, reach=False)
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)

    @whole_with_env
    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        observation, _, terminated, truncated, info = _step_with_endings(self.env, action, self._end_at_goal)
        g = float(info[margins.SAFETY])
        return observation, g, terminated, truncated and not terminated, info


class ReachAvoid(Avoid):
    """As `Avoid`, with the target margin in `info["l_x"]`: metres, at least 0 exactly when the goal is met.

    Args:
        env: A navigation task from `gym.make` or `gym.make_vec`. For a vector env, the result is one too.
        end_at_goal: Whether meeting the goal terminates the episode.

    Raises:
        TypeError: If `env` is something else.
        ValueError: If the task has no target, like Circle and Run; or a geom can cost but has no margin.
    """

    _vector_form = VectorReachAvoid

    def __init__(self, env: gym.Env, end_at_goal: bool = True) -> None:
        self._end_at_goal = _checked_end_at_goal(env, end_at_goal)
        _add_margins(env, reach=True)
        gym.utils.RecordConstructorArgs.__init__(self, end_at_goal=end_at_goal)
        super().__init__(env)

    @whole_with_env
    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, info | {"l_x": info[margins.TARGET]}

    @whole_with_env
    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        observation, g, terminated, truncated, info = super().step(action)
        return observation, g, terminated, truncated, info | {"l_x": info[margins.TARGET]}
